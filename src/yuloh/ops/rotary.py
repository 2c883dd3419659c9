"""Rotary position embedding (Su et al., 2021)."""

from __future__ import annotations

from yuloh.core.kinds import EACH_TOKEN
from yuloh.core.op import composite
from yuloh.core.sizes import provably_unequal
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import iota
from yuloh.ops.movement import expand, flip, reshape


@composite(kind=EACH_TOKEN, derives=True)
def rotate_pairs(x: Tensor, cos: Tensor, sin: Tensor, *, adjacent: bool) -> Tensor:
    """Turn pairs of features: neighbours, or else one from each half of the last axis."""
    width = x.dims[-1]
    if provably_unequal(width % 2, 0):
        raise ValueError(f"rotary embedding: the last axis of {list(x.dims)} must be even")
    wide = ew.widened(x)

    def in_pairs(features: Tensor) -> Tensor:
        whole, pairs = features.dims[:-1], (width // 2, 2) if adjacent else (2, width // 2)
        return reshape(expand(ew.to(features, wide.dtype), shape=(*whole, width)), shape=(*whole, *pairs))

    signs = reshape(iota(size=2, dtype=wide.dtype) * 2 - 1, shape=(2,) if adjacent else (2, 1))
    partners = flip(in_pairs(wide), axis=(x.ndim if adjacent else x.ndim - 1,))
    turned = in_pairs(wide) * in_pairs(cos) + partners * signs * in_pairs(sin)
    return reshape(ew.to(turned, x.dtype), shape=(*turned.dims[:-2], width))
