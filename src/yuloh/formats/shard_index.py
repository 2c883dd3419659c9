"""The index of a sharded checkpoint: which pieces each tensor has, and the file of each."""

from __future__ import annotations

from dataclasses import dataclass, field
from numbers import Integral

Sizes = tuple[int, ...]


@dataclass
class LocalTensorMetadata:
    """A block of a tensor. If `is_flattened`, the piece is only a range of the block's elements."""

    global_offset: Sizes
    local_shape: Sizes
    dtype: str
    global_shape: Sizes | None = None
    is_flattened: bool = False
    flattened_range: Sizes | None = None


@dataclass(frozen=True)
class LocalTensorIndex:
    tensor_key: str
    global_offset: Sizes
    is_flattened: bool = False
    flattened_range: Sizes | None = None
    replica_id: int | None = None
    local_shape: Sizes | None = None

    def __post_init__(self) -> None:
        """It is hashed, by unguarded recursion, so what a file puts in it must be plain."""
        for value in vars(self).values():
            if not all(
                isinstance(x, (str, Integral, type(None))) for x in (value if type(value) is tuple else [value])
            ):
                raise ValueError(f"the index of a piece cannot hold a {type(value).__name__} of other than numbers")


@dataclass
class Metadata:
    state_dict_metadata: dict[str, list[LocalTensorMetadata]] = field(default_factory=dict)
    storage_metadata: dict[LocalTensorIndex, str] = field(default_factory=dict)
    flat_mapping: dict[str, tuple[str, ...]] = field(default_factory=dict)


# Pickles name the classes by the module that Paddle 3.3 has them in, or by that of earlier releases.
MODULES = ("paddle.distributed.flex_checkpoint.dcp.metadata", "paddle.distributed.checkpoint.metadata")
RECORDS = (LocalTensorMetadata, LocalTensorIndex, Metadata)
for _record in RECORDS:
    _record.__module__ = MODULES[0]
