"""Reading tables by id: embeddings and one-hot codes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from yuloh.core import dtypes, tape
from yuloh.core.dtypes import DType
from yuloh.core.errors import OutOfRangeError
from yuloh.core.kinds import PICK
from yuloh.core.op import composite, primitive
from yuloh.core.sizes import Dim
from yuloh.core.sparse_gradient import Rows, SparseGradient
from yuloh.core.spec import Spec
from yuloh.core.state import STATE, using
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import iota
from yuloh.ops.elementwise import Grads
from yuloh.ops.movement import flat, reshape, unsqueeze


@primitive()
def checked_ids(ids: Spec, *, size: Dim, ignored: int | None, name: str) -> Spec:
    """`ids` as int64, each known to be below `size` and not negative, or else -1 where it was `ignored`."""
    ew.require_kinds(name, ids.dtype, "iu")
    return Spec(ids.shape, dtypes.int64)


@checked_ids.kernel
def _checked_ids_numpy(ids: np.ndarray, *, size: int, ignored: int | None, name: str) -> np.ndarray:
    ids = ids.astype(np.int64)
    bad = ids.view(np.uint64) >= size
    if bad.any() and (ignored is None or (bad := bad & (ids != ignored)).any()):
        raise OutOfRangeError(f"{name}: id {ids[bad].flat[0]} is outside [0, {size}), the range of rows or classes")
    return ids if ignored is None else np.where(ids == ignored, -1, ids)


@primitive(kind=PICK)
def take(x: Spec, ids: Spec, *, axis: int) -> Spec:
    """The entries of `x` along `axis`, at ids that the caller knows to be in range."""
    return Spec((*x.shape[:axis], *ids.shape, *x.shape[axis + 1 :]), x.dtype)


@take.kernel
def _take_numpy(x: np.ndarray, ids: np.ndarray, *, axis: int) -> np.ndarray:
    if x.flags.c_contiguous:  # or else NumPy's `take` copies all of it first
        return x.take(ids, axis)
    return np.array(x[(slice(None),) * axis + (ids,)], order="C")


def sum_dtype(dtype: np.dtype) -> np.dtype:
    """The type in which a long chain of additions does not drift."""
    return np.promote_types(dtype, np.float64) if dtype.kind in "fc" else dtype


@primitive(widen=True)
def untake(values: Spec, ids: Spec, *, axis: int, size: Dim) -> Spec:
    """Sum `values` into the places that `take` would read, along an axis of `size`."""
    return Spec((*values.shape[:axis], size, *values.shape[axis + ids.ndim :]), values.dtype)


@untake.kernel
def _untake_numpy(values: np.ndarray, ids: np.ndarray, *, axis: int, size: int) -> np.ndarray:
    before, after = values.shape[:axis], values.shape[axis + ids.ndim :]
    out = np.zeros((*before, size, *after), values.dtype)
    if ids.size:
        # Sorted runs are summed at once, which is many times faster than `np.add.at`.
        order = np.argsort(ids, axis=None, kind="stable")
        places, starts = np.unique(ids.ravel()[order], return_index=True)
        runs = values.reshape(*before, ids.size, *after).take(order, axis)
        out[(slice(None),) * axis + (places,)] = np.add.reduceat(runs, starts, axis, sum_dtype(values.dtype))
    return out


@take.gradient
def _take_vjp(grad: Tensor, x: Spec, ids: Tensor, *, axis: int) -> Grads:
    return untake(grad, ids, axis=axis, size=x.shape[axis]), None


@untake.gradient
def _untake_vjp(grad: Tensor, values: Spec, ids: Tensor, *, axis: int, size: Dim) -> Grads:
    return take(grad, ids, axis=axis), None


@composite()
def embedding(x: Tensor, weight: Tensor, *, padding_idx: int, sparse: bool) -> Tensor:
    """The rows of `weight`, and zeros for `padding_idx` unless it is -1. `sparse` is only stored."""
    if weight.ndim != 2:
        raise ValueError(f"embedding: the weight of shape {list(weight.dims)} must have two axes")
    ids = checked_ids(x, size=weight.dims[0], ignored=None, name="embedding")
    return _without_padding(take(weight, ids, axis=0), ids, padding_idx)


class _RowsRead(tape.Node):
    """A lookup whose table gets a sparse gradient."""

    name = "embedding"

    def __init__(self, table: Tensor, ids: Tensor) -> None:
        super().__init__([tape.edge_of(table)])
        self.spec, self.ids = table._spec, ids

    def backward(self, grads: dict[int, Tensor], needs: tuple[bool, ...]) -> Sequence[Tensor | None]:
        grad = grads[0]
        if STATE.grad_enabled or STATE.recorder is not None:
            return [untake(grad, self.ids, axis=0, size=self.spec.shape[0])]
        rows = reshape(grad, shape=(self.ids._spec.size, self.spec.shape[1]))
        return [SparseGradient(self.spec, [Rows(flat(self.ids), rows)])]


def sparse_embedding(x: Tensor, weight: Tensor, *, padding_idx: int) -> Tensor:
    """`embedding`, marking the table for lazy optimizers. In eager mode, a leaf's gradient holds only the rows read."""
    weight._has_sparse_grad = True
    is_leaf = weight._origin is None and (weight._node is None or weight._node.is_leaf)
    if STATE.recorder is not None or not STATE.grad_enabled or weight.stop_gradient or not is_leaf or weight.ndim != 2:
        return embedding(x, weight, padding_idx=padding_idx, sparse=True)
    with using(grad_enabled=False, autocast=None):
        ids = checked_ids(x, size=weight.dims[0], ignored=None, name="embedding")
        rows = take(weight, ids, axis=0)
    tape.attach(rows, (_RowsRead(weight, ids), 0))
    return _without_padding(rows, ids, padding_idx)


def _without_padding(rows: Tensor, ids: Tensor, padding_idx: int) -> Tensor:
    return rows if padding_idx == -1 else ew.where(unsqueeze(ew.equal(ids, padding_idx), axis=(ids.ndim,)), 0, rows)


def matches(ids: Tensor, size: Dim, axis: int) -> Tensor:
    """Where each position along `axis` equals `ids`, which has size 1 there."""
    shape = tuple(size if i == axis else 1 for i in range(ids.ndim))
    return ew.equal(reshape(iota(size=size, dtype=dtypes.int64), shape=shape), ids)


@composite()
def one_hot(x: Tensor, *, num_classes: Dim) -> Tensor:
    ids = unsqueeze(checked_ids(x, size=num_classes, ignored=None, name="one_hot"), axis=(x.ndim,))
    return ew.cast(matches(ids, num_classes, x.ndim), dtype=dtypes.float32)


@composite()
def sequence_mask(x: Tensor, *, max_len: Dim, out_dtype: DType) -> Tensor:
    return ew.cast(iota(size=max_len, dtype=dtypes.int64) < unsqueeze(x, axis=(x.ndim,)), dtype=out_dtype)
