"""Scaled dot-product attention, a block of queries at a time, so that its memory is linear in the length."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from yuloh.core import dtypes
from yuloh.core.op import composite
from yuloh.core.sizes import Dim, is_known, provably_unequal
from yuloh.core.spec import broadcast_shapes
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce
from yuloh.ops.creation import iota
from yuloh.ops.dropout import keep_mask, masked
from yuloh.ops.elementwise import Grads, Needs
from yuloh.ops.matmul import gemm, swapped
from yuloh.ops.movement import concat, expand, narrow, pad, reshape
from yuloh.ops.softmax import softmax

_QUERIES = 256


class _Block(NamedTuple):
    start: Dim
    queries: Dim
    keys: Dim  # that these queries can see
    chances: Tensor
    keep: Tensor | None

    def rows(self, x: Tensor) -> Tensor:
        return narrow(x, 2, self.start, self.queries)

    def seen(self, x: Tensor) -> Tensor:
        return narrow(x, 2, 0, self.keys)

    def dropped(self, x: Tensor, dropout: float) -> Tensor:
        return x if self.keep is None else masked(x, self.keep, dropout, "upscale_in_train")


def _blocks(
    q: Tensor, k: Tensor, mask: Tensor | None, key: Tensor | None, scale: float, causal: bool, dropout: float
) -> Iterator[_Block]:
    """Where the lengths are not known, there is one block."""
    length, total = q.dims[2], k.dims[2]
    cut = is_known(length, total) and length > _QUERIES
    for start in range(0, length, _QUERIES) if cut else [0]:
        queries = min(_QUERIES, length - start) if cut else length
        keys = min(total, start + queries) if cut and causal else total
        scores = gemm(narrow(q, 2, start, queries), swapped(narrow(k, 2, 0, keys))) * scale
        if mask is not None:
            whole = reshape(mask, shape=(1,) * (4 - mask.ndim) + mask.dims)
            part = whole if whole.dims[2] == 1 or not cut else narrow(whole, 2, start, queries)
            scores = scores + ew.to(part if part.dims[3] == 1 or not cut else narrow(part, 3, 0, keys), q.dtype)
        if causal:
            position = reshape(iota(size=queries, dtype=dtypes.int32), shape=(queries, 1)) + start
            scores = ew.where(iota(size=keys, dtype=dtypes.int32) <= position, scores, -math.inf)
        keep = keep_mask(key ^ (start << 32), shape=scores.dims, p=dropout) if dropout and key is not None else None
        yield _Block(start, queries, keys, softmax(scores, axis=3), keep)


def _joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else concat(*parts, axis=2)


@composite()
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    key: Tensor | None,
    *,
    scale: float,
    causal: bool,
    dropout: float,
) -> Tensor:
    """On [batch, heads, length, size]. `mask` is added to the scores. With `causal`, query i sees keys 0 to i."""
    ew.require_kinds("attention", q.dtype, "f")
    sizes = zip((*q.dims[:2], *q.dims[3:], *k.dims[:3]), (*k.dims[:2], *k.dims[3:], *v.dims[:3]))
    if not q.ndim == k.ndim == v.ndim == 4 or any(provably_unequal(*pair) for pair in sizes):
        raise ValueError(
            f"attention: query {list(q.dims)}, key {list(k.dims)} and value {list(v.dims)} must each be "
            "[batch, heads, length, size]; query and key share their size, and key and value their length"
        )
    if mask is not None:
        scores = (*q.dims[:3], k.dims[2])
        expand.infer(mask._spec._replace(shape=broadcast_shapes("attention", mask.dims, scores)), shape=scores)
    wide = ew.widened(q)
    k, v = ew.to(k, wide.dtype), ew.to(v, wide.dtype)
    blocks = _blocks(wide, k, mask, key, scale, causal, dropout)
    return ew.to(_joined([gemm(block.dropped(block.chances, dropout), block.seen(v)) for block in blocks]), q.dtype)


@attention.gradient
def _attention_vjp(
    grad: Tensor, q: Tensor, k: Tensor, v: Tensor, mask: Any, key: Any, *, needs: Needs, **attrs: Any
) -> Grads:
    """Each block's probabilities are computed again, not saved."""
    grad, q = ew.widened(grad), ew.widened(q)
    k, v, dropout = ew.to(k, q.dtype), ew.to(v, q.dtype), attrs["dropout"]
    by_q, by_mask, totals = list[Tensor](), list[Tensor](), list[Tensor]()
    for block in _blocks(q, k, mask, key, **attrs):

        def filled_out(x: Tensor, axis: int, unseen: Dim = k.dims[2] - block.keys) -> Tensor:
            paddings = tuple((0, unseen if each == axis else 0) for each in range(4))
            return x if unseen == 0 else pad(x, paddings=paddings, pad_value=0.0)

        rows, chances = block.rows(grad), block.chances
        by_chances = block.dropped(gemm(rows, swapped(block.seen(v))), dropout)
        by_scores = chances * (by_chances - reduce.sum(by_chances * chances, axis=(3,), keepdim=True))
        by_q.append(gemm(by_scores, block.seen(k)) * attrs["scale"])
        by_k = filled_out(gemm(swapped(by_scores), block.rows(q)) * attrs["scale"], 2)
        by_v = filled_out(gemm(swapped(block.dropped(chances, dropout)), rows), 2)
        totals = [by_k + totals[0], by_v + totals[1]] if totals else [by_k, by_v]
        if needs[3]:
            by_mask.append(filled_out(by_scores, 3))
    return _joined(by_q), *totals, _joined(by_mask) if by_mask else None, None
