"""`fleet.util`: collectives on plain values."""

from __future__ import annotations

from typing import Any

import numpy as np

from paddle.base.arguments import one_of
from paddle.distributed.communication.group import resolve


class UtilBase:
    """Every process is a worker, so each `comm_world` is the whole job."""

    def all_reduce(self, input: Any, mode: str = "sum", comm_world: str = "worker") -> np.ndarray:
        mode = one_of("all_reduce", "mode", mode, ("sum", "max", "min"))
        return resolve(None).process_group.all_reduce(np.array(input, order="C"), mode).wait()

    def all_gather(self, input: Any, comm_world: str = "worker") -> list[Any]:
        return resolve(None).process_group.all_gather_object(input)

    def barrier(self, comm_world: str = "worker") -> None:
        resolve(None).process_group.barrier().wait()

    def get_file_shard(self, files: list[str]) -> list[str]:
        """This rank's run of `files`."""
        everyone = resolve(None)
        return [files[index] for index in np.array_split(np.arange(len(files)), everyone.nranks)[everyone.rank]]

    def print_on_rank(self, message: str, rank_id: int) -> None:
        if resolve(None).rank == rank_id:
            print(message)
