"""The names of parameter-server mode, which say that they are out of scope when called."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

_NAMES = """
    CountFilterEntry DistributedInfer HDFSClient InMemoryDataset MultiSlotDataGenerator MultiSlotStringDataGenerator
    ProbabilityEntry QueueDataset ShowClickEntry gloo_barrier gloo_init_parallel_env gloo_release init_server
    init_worker run_server stop_worker
"""


def refusal(name: str) -> Callable[..., NoReturn]:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(
            f"{name}: parameter-server mode and RPC are out of yuloh's scope; train in collective mode"
        )

    refuse.is_out_of_scope = True  # type: ignore[attr-defined]
    return refuse


globals().update({name: refusal(name) for name in _NAMES.split()})
