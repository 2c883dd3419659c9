"""Linear maps, lookups and label encodings."""

from __future__ import annotations

from typing import Any

from paddle.base.arguments import aliases
from paddle.nn.functional.geometry import sizes_of
from paddle.nn.functional.norm import vector_norm
from paddle.nn.functional.vision import interpolate, upsample  # noqa: F401
from yuloh.core import dtypes, mutation
from yuloh.core.state import using
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import lookup, loss, matmul, reduce, sequence
from yuloh.ops.creation import full
from yuloh.ops.movement import flat, move_axis
from yuloh.ops.partial_writes import store_rows


@aliases(input="x")
def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None) -> Tensor:
    """`x @ weight + bias`, with `weight` [in, out].

    >>> paddle.nn.functional.linear(paddle.ones([1, 2]), paddle.ones([2, 3])).tolist()
    [[2.0, 2.0, 2.0]]
    """
    return matmul.linear(x, weight, bias)


def bilinear(x1: Tensor, x2: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None) -> Tensor:
    """`x1 @ weight[k] @ x2` for each sample and each output k, plus `bias`."""
    if (x1.ndim, x2.ndim, weight.ndim) != (2, 2, 3):
        raise ValueError(f"bilinear: x1 {list(x1.dims)} and x2 {list(x2.dims)} need 2 axes, and the weight 3")
    out = move_axis(reduce.sum(matmul.linear(x1, weight, None) * x2, axis=(2,), keepdim=False), 0, 1)
    return ew.assign(out) if bias is None else out + bias


def _shrink_rows(weight: Tensor, ids: Tensor, max_norm: float, norm_type: float) -> None:
    with using(grad_enabled=False):
        rows = lookup.take(weight, ids, axis=0)
        norms = vector_norm(rows, norm_type, 1, True)
        store_rows(weight, ids, ew.where(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows))


def _frequencies(ids: Tensor, size: Any) -> Tensor:
    """How often each id occurs, with a last axis of size 1."""
    ones = full(shape=(*ids.dims, 1), value=1, dtype=dtypes.float32)
    return lookup.take(lookup.untake(ones, ids, axis=0, size=size), ids, axis=0)


@aliases(input="x")
def embedding(
    x: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    sparse: bool = False,
    scale_grad_by_freq: bool = False,
    name: str | None = None,
) -> Tensor:
    """The rows of `weight` at the ids `x`, and zeros for `padding_idx`.

    With `max_norm`, the rows that are read are first shrunk in place to that norm. With `sparse`, the gradient
    holds only those rows.
    """
    rows = weight.dims[0] if weight.ndim else 0
    if padding_idx is not None and not -rows <= padding_idx < rows:
        raise ValueError(f"embedding: padding_idx ({padding_idx}) must be in [{-rows}, {rows})")
    if max_norm is not None:
        _shrink_rows(
            weight, flat(lookup.checked_ids(x, size=rows, ignored=None, name="embedding")), max_norm, norm_type
        )
    padding = -1 if padding_idx is None else padding_idx % rows
    if sparse:
        out = lookup.sparse_embedding(x, weight, padding_idx=padding)
    else:
        out = lookup.embedding(x, weight, padding_idx=padding, sparse=False)
    if not scale_grad_by_freq:
        return out
    fixed, ids = ew.detach(out), lookup.checked_ids(x, size=rows, ignored=None, name="embedding")
    return fixed + (out - fixed) / ew.to(_frequencies(ids, rows), out.dtype)


def _largest(x: Tensor) -> Any:
    return mutation.read_sizes(reduce.max(x, axis=tuple(range(x.ndim)), keepdim=False))[0]


@aliases(input="x")
def one_hot(x: Tensor, num_classes: Any = -1, name: str | None = None) -> Tensor:
    """Each id as a float32 vector that is 1 at that position. By default it is as long as the largest id needs."""
    (count,) = sizes_of("one_hot: num_classes", num_classes)
    return lookup.one_hot(x, num_classes=_largest(x) + 1 if count == -1 else count)


def sequence_mask(x: Tensor, maxlen: Any = None, dtype: Any = "int64", name: str | None = None) -> Tensor:
    """For each length in `x`, that many ones, then zeros up to `maxlen` or the largest length."""
    (length,) = sizes_of("sequence_mask: maxlen", maxlen)
    length = _largest(x) if length in (None, -1) else length
    return lookup.sequence_mask(x, max_len=length, out_dtype=dtypes.as_dtype(dtype))


def label_smooth(
    label: Tensor, prior_dist: Tensor | None = None, epsilon: float = 0.1, name: str | None = None
) -> Tensor:
    """Mix a share `epsilon` of `prior_dist`, uniform by default, into one-hot labels."""
    if not 0 <= epsilon <= 1:
        raise ValueError(f"label_smooth: epsilon ({epsilon}) must be between 0 and 1")
    return loss.label_smooth(label, prior_dist, epsilon=float(epsilon))


def gather_tree(ids: Tensor, parents: Tensor) -> Tensor:
    """The sequences that beam search found, from the ids [time, batch, beams] of each step and their parent beams."""
    return sequence.gather_tree(ids, parents)
