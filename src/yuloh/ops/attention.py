"""Scaled dot-product attention, a block of queries at a time, so that its memory is linear in the length."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from yuloh.core import dtypes
from yuloh.core.op import composite
from yuloh.core.sizes import Dim, floordiv, is_known, numel, provably_unequal
from yuloh.core.spec import broadcast_shapes
from yuloh.core.tensor import Tensor
from yuloh.core.variates import LARGEST_MASK
from yuloh.ops import elementwise as ew
from yuloh.ops import random, reduce
from yuloh.ops.creation import iota
from yuloh.ops.dropout import keep_mask, masked
from yuloh.ops.elementwise import Grads, Needs
from yuloh.ops.matmul import gemm, swapped
from yuloh.ops.movement import concat, expand, narrow, pad, reshape, unsqueeze
from yuloh.ops.rerun import run_by_parts
from yuloh.ops.softmax import softmax
from yuloh.ops.weighting import weighted_sum

QUERIES = 256  # in a block


class _Block(NamedTuple):
    start: Dim
    queries: Dim
    keys: Dim  # that these queries can see
    scores: Tensor
    chances: Tensor
    keep: Tensor | None

    def rows(self, x: Tensor) -> Tensor:
        return narrow(x, 2, self.start, self.queries)

    def seen(self, x: Tensor) -> Tensor:
        return narrow(x, 2, 0, self.keys)

    def dropped(self, x: Tensor, dropout: float) -> Tensor:
        return x if self.keep is None else masked(x, self.keep, dropout, "upscale_in_train")


def spans(length: Dim, total: Dim, causal: bool) -> list[tuple[Any, Any, Any]]:
    """Each block's first query, its number of them, and how many keys it sees. Unknown lengths make one block."""
    if not is_known(length, total) or length <= QUERIES:
        return [(0, length, total)]
    ends = [min(start + QUERIES, length) for start in range(0, length, QUERIES)]
    return [(start, end - start, min(total, end) if causal else total) for start, end in zip([0, *ends], ends)]


def dropout_key(q: Tensor, k: Tensor) -> Tensor:
    """Each block has a mask of its own, so the scores of several count as too many to be drawn in order."""
    blocks_after_first = floordiv(q.dims[2] - 1, QUERIES)
    return random.key(0, "mask", numel(q.dims[:3]) * (k.dims[2] + blocks_after_first * LARGEST_MASK))


def _check_heads(own: Dim, heads: Dim) -> None:
    if own != heads and (own == 0 or provably_unequal(heads % own, 0)):
        raise ValueError(f"attention: {own} heads of keys do not divide the {heads} heads of queries")


def for_heads(x: Tensor, heads: Dim) -> Tensor:
    """[batch, heads, ...] from fewer heads, each of which serves a run of the queries' heads. One is broadcast."""
    batch, own, *rest = x.dims
    if own in (1, heads):
        return x
    _check_heads(own, heads)
    runs = expand(unsqueeze(x, axis=(2,)), shape=(batch, own, heads // own, *rest))
    return reshape(runs, shape=(batch, heads, *rest))


def _by_own_heads(grad: Tensor, own: Dim) -> Tensor:
    batch, heads, *rest = grad.dims
    if own == heads:
        return grad
    return reduce.sum(reshape(grad, shape=(batch, own, heads // own, *rest)), axis=(2,), keepdim=False)


def _by_heads(x: Tensor, y: Tensor, multiply: Callable[[Tensor, Tensor], Tensor] = gemm) -> Tensor:
    """The product, where `y` may have fewer heads. The rows of all that share one meet it together."""
    (batch, heads, rows, size), own = x.dims, y.dims[1]
    if own == heads:
        return multiply(x, y)
    product = multiply(reshape(x, shape=(batch, own, heads // own * rows, size)), y)
    return reshape(product, shape=(batch, heads, rows, y.dims[3]))


def masked_softmax(scores: Tensor) -> Tensor:
    """Along the last of four axes. A query from which every key is hidden gets zeros."""
    if 0 in scores.dims:
        return scores
    peak = ew.detach(reduce.max(scores, axis=(3,), keepdim=True))
    is_blind = ew.equal(peak, -math.inf)
    weights = ew.exp(scores - ew.where(is_blind, 0, peak))
    return weights / ew.where(is_blind, 1, reduce.sum(weights, axis=(3,), keepdim=True))


def visible_weights(scores: Tensor) -> Tensor:
    """`masked_softmax`, in which a hidden key gets zero and passes no gradient, even in a row that holds a NaN."""
    return ew.where(ew.equal(scores, -math.inf), 0, masked_softmax(scores))


def with_mask(scores: Tensor, mask: Tensor) -> Tensor:
    """Floats are added to the scores, and minus infinity hides even a NaN. Other types say where to attend."""
    if not mask.dtype.is_inexact:
        return ew.where(mask, scores, -math.inf)
    bias = ew.to(mask, scores.dtype)
    return ew.where(ew.equal(bias, -math.inf), -math.inf, scores + bias)


def _blocks(
    q: Tensor, k: Tensor, mask: Any, key: Any, *, scale: float, causal: bool, dropout: float, spares_blind: bool
) -> Iterator[_Block]:
    blocks = spans(q.dims[2], k.dims[2], causal)
    for start, queries, keys in blocks:
        scores = _by_heads(narrow(q, 2, start, queries), swapped(narrow(k, 2, 0, keys))) * scale
        if mask is not None:
            part = reshape(mask, shape=(1,) * (4 - mask.ndim) + mask.dims)
            for axis, first, count in ((2, start, queries), (3, 0, keys)) if blocks[1:] else ():
                part = part if part.dims[axis] == 1 else narrow(part, axis, first, count)
            scores = with_mask(scores, part)
        if causal:
            position = reshape(iota(size=queries, dtype=dtypes.int32), shape=(queries, 1)) + start
            scores = ew.where(iota(size=keys, dtype=dtypes.int32) <= position, scores, -math.inf)
        keep = keep_mask(key ^ (start << 32), shape=scores.dims, p=dropout) if dropout and key is not None else None
        chances = masked_softmax(scores) if spares_blind else softmax(scores, axis=3)
        yield _Block(start, queries, keys, scores, chances, keep)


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
    """On [batch, heads, length, size]. The keys and values may have fewer heads.

    `mask` is as in `with_mask`, and a query that it leaves no key gives zeros. With `causal`, query i sees keys 0 to i.
    A query and a key that is hidden from it do not affect each other's results or gradients, whatever they hold.
    """
    ew.require_kinds("attention", q.dtype, "f")
    sizes = zip((*q.dims[:1], *q.dims[3:], *k.dims[:3:2]), (*k.dims[:1], *k.dims[3:], *v.dims[:3:2]))
    if not q.ndim == k.ndim == v.ndim == 4 or any(provably_unequal(*pair) for pair in sizes):
        raise ValueError(
            f"attention: query {list(q.dims)}, key {list(k.dims)} and value {list(v.dims)} must each be "
            "[batch, heads, length, size]; query and key share their size, and key and value their length"
        )
    if mask is not None:
        scores = (*q.dims[:3], k.dims[2])
        expand.infer(mask._spec._replace(shape=broadcast_shapes("attention", mask.dims, scores)), shape=scores)
    for x in (k, v):
        _check_heads(x.dims[1], q.dims[1])
    return attend(q, k, v, mask, key, scale=scale, causal=causal, dropout=dropout, spares_blind=mask is not None)


@attention.gradient
def _attention_vjp(
    grad: Tensor, q: Tensor, k: Tensor, v: Tensor, mask: Any, key: Any, *, needs: Needs, **attrs: Any
) -> Grads:
    attrs["spares_blind"] = mask is not None
    if needs[3]:
        return *_gradients(grad, q, k, v, mask, key, True, attrs), None
    return *attend_back(q, k, v, mask, key, grad, **attrs), None, None


@composite()
def attend(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, key: Tensor | None, **attrs: Any) -> Tensor:
    """`attention` on operands that fit, which the host runs whole. Without `spares_blind`, seeing no key gives NaN."""
    wide = ew.widened(q)
    k, v = (ew.to(x, wide.dtype) for x in (k, v))
    blocks, mix = _blocks(wide, k, mask, key, **attrs), gemm if mask is None and not attrs["causal"] else weighted_sum
    mixed = [_by_heads(block.dropped(block.chances, attrs["dropout"]), block.seen(v), mix) for block in blocks]
    return ew.to(_joined(mixed), q.dtype)


@composite()
def attend_back(q: Tensor, k: Tensor, v: Tensor, mask: Any, key: Any, grad: Tensor, **attrs: Any) -> list[Tensor]:
    """The gradients of the queries, keys and values."""
    found = _gradients(grad, q, k, v, mask, key, False, attrs)
    return [ew.to(each, x.dtype) for each, x in zip(found, (q, k, v))]


run_by_parts(attend)
run_by_parts(attend_back)


def _gradients(
    grad: Tensor, q: Tensor, k: Tensor, v: Tensor, mask: Any, key: Any, of_mask: bool, attrs: dict[str, Any]
) -> list[Tensor]:
    """Each block's probabilities are computed again, not saved."""
    grad, q = ew.widened(grad), ew.widened(q)
    heads, dropout = (k.dims[1], v.dims[1]), attrs["dropout"]
    k, v = (ew.to(x, q.dtype) for x in (k, v))
    by_q, by_mask, totals = list[Tensor](), list[Tensor](), list[Tensor]()
    hides = mask is not None or attrs["causal"]
    mix = weighted_sum if hides else gemm

    def cleared(x: Tensor, test: Tensor, hidden: float) -> Tensor:
        return ew.where(ew.equal(test, hidden), 0, x) if hides else x

    for block in _blocks(q, k, mask, key, **attrs):

        def filled_out(x: Tensor, axis: int, unseen: Dim = k.dims[2] - block.keys) -> Tensor:
            paddings = tuple((0, unseen if each == axis else 0) for each in range(4))
            return x if unseen == 0 else pad(x, paddings=paddings, pad_value=0.0)

        rows, chances = block.rows(grad), cleared(block.chances, block.scores, -math.inf)
        by_chances = cleared(block.dropped(_by_heads(rows, swapped(block.seen(v))), dropout), chances, 0)
        center = reduce.sum(by_chances * chances, axis=(3,), keepdim=True)
        by_scores = cleared(chances * (by_chances - center), chances, 0)
        by_q.append(_by_heads(by_scores, block.seen(k), mix) * attrs["scale"])
        by_k = filled_out(mix(swapped(by_scores), block.rows(q)) * attrs["scale"], 2)
        by_v = filled_out(mix(swapped(block.dropped(chances, dropout)), rows), 2)
        totals = [by_k + totals[0], by_v + totals[1]] if totals else [by_k, by_v]
        if of_mask:
            by_mask.append(filled_out(by_scores, 3))
    return [_joined(by_q), *map(_by_own_heads, totals, heads), *([_joined(by_mask)] if of_mask else [])]
