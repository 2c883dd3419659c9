"""What the ranks along one axis of a mesh each hold of a tensor."""

from __future__ import annotations

import enum
from dataclasses import dataclass

ReduceType = enum.IntEnum("ReduceType", "kRedSum kRedMax kRedMin kRedProd kRedAvg kRedAny kRedAll", start=0)


class Placement:
    def is_shard(self, dim: int | None = None) -> bool:
        return isinstance(self, Shard) and dim in (None, self.dim)

    def is_replicated(self) -> bool:
        return isinstance(self, Replicate)

    def is_partial(self) -> bool:
        return isinstance(self, Partial)


@dataclass(frozen=True)
class Replicate(Placement):
    """Each rank holds the whole tensor."""


@dataclass(frozen=True)
class Shard(Placement):
    """Each rank holds one run of the axis `dim`."""

    dim: int

    def get_dim(self) -> int:
        return self.dim


@dataclass(frozen=True)
class Partial(Placement):
    """Each rank holds a term, and the tensor is their reduction."""

    reduce_type: ReduceType = ReduceType.kRedSum
