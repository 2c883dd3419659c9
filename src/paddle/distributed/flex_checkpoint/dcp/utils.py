"""Nested state dicts as flat pieces, and pieces as whole tensors."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from paddle.distributed.flex_checkpoint.dcp.sharded_weight import ShardedWeight, make_replicated_sharded_weight
from yuloh.core.tensor import Tensor, array_of
from yuloh.formats.shard_index import LocalTensorIndex, LocalTensorMetadata


def flatten_state_dict(state_dict: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, tuple[str, ...]]]:
    """The leaves by dotted key, and each one's path."""
    flat, paths = {}, {}
    for key, value in state_dict.items():
        leaves, below = flatten_state_dict(value) if isinstance(value, Mapping) else ({None: value}, {None: ()})
        for name, leaf in leaves.items():
            dotted = key if name is None else f"{key}.{name}"
            flat[dotted], paths[dotted] = leaf, (key, *below[name])  # type: ignore[index]
    return flat, paths


def merge_state_dict_metadata(global_state_dict_metadata: Iterable[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Each key's distinct pieces, from each rank's piece or pieces of it."""
    merged: dict[str, list[Any]] = {}
    for pieces in global_state_dict_metadata:
        for key, value in pieces.items():
            known = merged.setdefault(key, [])
            known += [piece for piece in (value if isinstance(value, list) else [value]) if piece not in known]
    return merged


def as_shards(flat: Mapping[str, Any]) -> dict[str, ShardedWeight]:
    """The tensors among a flat state dict's values that this rank holds any of."""
    shards = {
        key: value if isinstance(value, ShardedWeight) else make_replicated_sharded_weight(key, value)
        for key, value in flat.items()
        if isinstance(value, (ShardedWeight, Tensor))
    }
    return {key: shard for key, shard in shards.items() if shard.local_tensor is not None}


def described(shard: ShardedWeight) -> LocalTensorMetadata:
    span = shard.flattened_range if shard.is_flattened else None
    offset, local, whole = (tuple(map(int, x)) for x in (shard.global_offset, shard.local_shape, shard.global_shape))
    label = shard.local_tensor.dtype.label
    return LocalTensorMetadata(offset, local, label, whole, span is not None, span and (span.start, span.stop))


def index_of(key: str, piece: LocalTensorMetadata) -> LocalTensorIndex:
    return LocalTensorIndex(
        key, piece.global_offset, piece.is_flattened, piece.flattened_range, None, piece.local_shape
    )


def elements(shard: ShardedWeight) -> np.ndarray:
    """The piece's data, without any padding."""
    array, span = array_of(shard.local_tensor), described(shard).flattened_range
    return array if span is None else array.reshape(-1)[: span[1] - span[0]]


def region(piece: LocalTensorMetadata) -> tuple[Any, ...]:
    return (*[slice(start, start + size) for start, size in zip(piece.global_offset, piece.local_shape)], ...)


def whole_shape(pieces: Sequence[LocalTensorMetadata]) -> tuple[int, ...]:
    ends = [[start + size for start, size in zip(piece.global_offset, piece.local_shape)] for piece in pieces]
    return tuple(pieces[0].global_shape or map(max, zip(*ends)))


def block_count(pieces: Sequence[LocalTensorMetadata]) -> int:
    return len({piece.global_offset for piece in pieces})


def assemble(
    key: str, pieces: Sequence[LocalTensorMetadata], fetch: Callable[[LocalTensorMetadata], np.ndarray]
) -> np.ndarray:
    shape, arrays = whole_shape(pieces), list(map(fetch, pieces))
    if sum(array.size for array in arrays) != math.prod(shape):
        raise ValueError(f"the pieces of {key} do not make up its shape, {list(shape)}")
    if len(pieces) == 1:
        return arrays[0].reshape(shape)
    whole = np.zeros(shape, arrays[0].dtype)
    for piece, array in zip(pieces, arrays):
        if piece.flattened_range is None:
            whole[region(piece)] = array.reshape(piece.local_shape)
        else:
            whole[region(piece)].flat[slice(*piece.flattened_range)] = array
    return whole
