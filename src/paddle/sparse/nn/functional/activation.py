"""Activations of the stored values, and attention through a sparse mask."""

from __future__ import annotations

import math

from paddle.base.arguments import Name, api
from paddle.nn import functional as dense
from paddle.sparse._entries import groups_of, keys_of, take, totals
from paddle.sparse.products import masked_matmul, matmul
from paddle.sparse.tensor import SparseTensor, require_sparse
from paddle.sparse.unary import on_values
from yuloh.core.spec import Spec, normalize_axis
from yuloh.core.tensor import Tensor
from yuloh.ops import creation, indexing, movement
from yuloh.ops import elementwise as ew


@api
def relu(x: Tensor, name: Name = None) -> SparseTensor:
    """`max(x, 0)`."""
    return on_values("relu", x, dense.relu)


@api
def relu6(x: Tensor, name: Name = None) -> SparseTensor:
    """`min(max(x, 0), 6)`."""
    return on_values("relu6", x, dense.relu6)


@api
def leaky_relu(x: Tensor, negative_slope: float = 0.01, name: Name = None) -> SparseTensor:
    """`x`, times `negative_slope` where it is negative."""
    return on_values("leaky_relu", x, lambda values: dense.leaky_relu(values, negative_slope))


@api
def softmax(x: Tensor, axis: int = -1, name: Name = None) -> SparseTensor:
    """The softmax of the stored values along `axis`. The other elements count as minus infinity.

    >>> paddle.sparse.nn.functional.softmax(paddle.to_tensor([[2.0, 0.0, 2.0]]).to_sparse_csr()).to_dense().tolist()
    [[0.5, 0.0, 0.5]]
    """
    x = require_sparse("softmax", x).coalesce()
    axis, rank = normalize_axis("softmax", axis, x.ndim), x._sparse_rank
    if axis >= rank:
        return x._with(dense.softmax(x._values, axis - rank + 1))
    others = movement.concat(x._indices[:axis], x._indices[axis + 1 :], axis=0)
    first, lines = groups_of(keys_of(others, x.dims[:axis] + x.dims[axis + 1 :]))
    values = ew.widened(x._values)
    peaks = creation.filled(Spec(first.dims + values.dims[1:], values.dtype), -math.inf)
    peaks = take(indexing.put_at(peaks, ew.detach(values), lines, axis=0, combine="max", name="softmax"), lines)
    weights = ew.exp(values - ew.where(ew.isinf(peaks), 0, peaks))
    total = take(totals(weights, lines, first.dims[0]), lines)
    return x._with(ew.to(weights / ew.where(ew.equal(total, 0), 1, total), x.dtype))


@api
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_mask: Tensor,
    key_padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    name: Name = None,
) -> Tensor:
    """Scaled dot-product attention on [batch, heads, length, width], only at the entries of `sparse_mask`.

    That has shape [batch * heads, length, length]. A zero in `key_padding_mask` [batch, length], or in `attn_mask`
    [length, length], hides an entry too. A query that sees no key gives zeros.
    """
    if not query.ndim == key.ndim == value.ndim == 4:
        raise ValueError(
            f"sparse attention: query, key and value must have 4 axes, not {[x.spec for x in (query, key, value)]}"
        )
    queries, keys, values = (x.flatten(0, 1) for x in (query, key, value))
    scores = masked_matmul(queries * ew.rsqrt(query.dims[-1] + query.new_zeros([])), keys.mT, sparse_mask)
    logits, (matrix, row, column) = scores._values, scores._indices.unbind(0)
    if key_padding_mask is not None:
        logits = ew.where(key_padding_mask[matrix // query.dims[1], column] == 0, -math.inf, logits)
    if attn_mask is not None:
        logits = ew.where(attn_mask[row, column] == 0, -math.inf, logits)
    return movement.reshape(matmul(softmax(scores._with(logits)), values), shape=query.dims[:-1] + value.dims[-1:])
