"""A split model's tensors, made whole one at a time."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from paddle.distributed.communication.group import resolve
from paddle.distributed.flex_checkpoint.aoa.engine import Source, convert
from paddle.distributed.flex_checkpoint.dcp import utils
from yuloh.core.tensor import Tensor, from_array


def full_param(
    sharded_state_dict: Mapping[str, Any],
    aoa_config: dict[str, Any] | None = None,
    *,
    num_splits: int = 1,
    shard_idx: int = 0,
    **hints: Any,
) -> Iterator[tuple[str, Tensor]]:
    """Each whole tensor after `aoa_config`, or with `num_splits` a share of them. Every rank must go through it all."""
    ranks, shards = resolve(None).process_group, utils.as_shards(sharded_state_dict)
    held = ranks.all_gather_object({key: utils.described(shard) for key, shard in shards.items()})

    def whole(key: str, pieces: list[Any]) -> np.ndarray:
        def fetch(piece: Any) -> np.ndarray:
            owner = next(rank for rank, own in enumerate(held) if own.get(key) == piece)
            array = utils.elements(shards[key]) if owner == ranks.rank else None
            return array if ranks.size == 1 else ranks.broadcast_object(array, owner)  # type: ignore[return-value]

        return utils.assemble(key, pieces, fetch)

    sources = {
        key: Source(functools.partial(whole, key, pieces), utils.block_count(pieces))
        for key, pieces in utils.merge_state_dict_metadata(held).items()
    }
    for position, (key, source) in enumerate(convert(sources, aoa_config).items()):
        if source is not None:
            array = source.read()
            if position % num_splits == shard_idx:
                yield key, from_array(np.array(array, order="C"))
