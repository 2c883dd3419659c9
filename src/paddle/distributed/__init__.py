"""A process's place in a job, and the ways to lay a tensor out over one. Nothing here communicates."""

import os
from dataclasses import dataclass
from typing import Any

__all__ = ["Replicate", "Shard", "get_rank", "get_world_size"]


def get_rank(group: Any = None) -> int:
    """This process's number, as its launcher gave it."""
    return int(os.environ.get("PADDLE_TRAINER_ID", "0")) if group is None else group.rank


def get_world_size(group: Any = None) -> int:
    """How many processes the launcher started."""
    return int(os.environ.get("PADDLE_TRAINERS_NUM", "1")) if group is None else group.nranks


@dataclass(frozen=True)
class Replicate:
    """Each process holds the whole tensor."""


@dataclass(frozen=True)
class Shard:
    """Each process holds one part of the axis `dim`."""

    dim: int
