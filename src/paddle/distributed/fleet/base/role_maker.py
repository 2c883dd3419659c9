"""A process's role. In collective mode each one is a worker, and its launcher gives it its number."""

from __future__ import annotations

from typing import Any

from paddle.distributed.out_of_scope import refusal
from yuloh.collectives import job


class Role:
    WORKER, SERVER, HETER_WORKER, ALL, COORDINATOR = range(1, 6)


class PaddleCloudRoleMaker:
    """Takes the role from the environment."""

    def __init__(self, is_collective: bool = False, **kwargs: Any) -> None:
        self._is_collective = is_collective

    def _worker_index(self) -> int:
        return job.current().rank

    def _worker_num(self) -> int:
        return job.current().size


class UserDefinedRoleMaker(PaddleCloudRoleMaker):
    """Takes the role from its arguments, which must agree with the launcher."""

    def __init__(self, is_collective: bool = False, init_gloo: bool = False, **kwargs: Any) -> None:
        super().__init__(is_collective)
        if kwargs.get("role", Role.WORKER) != Role.WORKER or kwargs.get("server_endpoints"):
            refusal("UserDefinedRoleMaker")()
        actual = self._worker_index(), self._worker_num()
        if (kwargs.get("current_id", actual[0]), kwargs.get("worker_num", actual[1])) != actual:
            raise ValueError(f"UserDefinedRoleMaker: this process was started as rank {actual[0]} of {actual[1]}")
