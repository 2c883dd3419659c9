"""The sparse tensor: coordinates and values, each an ordinary tensor, so that every mode and gradient follows."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

import paddle
from paddle.base.arguments import DTypeLike, named
from paddle.sparse._entries import coordinates_of, find, groups_of, keys_of, take, totals
from paddle.tensor.attribute import Size, shown
from paddle.tensor.to_string import format_elements
from yuloh.core import dtypes
from yuloh.core.errors import DTypeError
from yuloh.core.sizes import Shape, numel, provably_unequal
from yuloh.core.spec import Spec
from yuloh.core.tensor import NotDense, Tensor, array_of
from yuloh.ops import creation, indexing, movement, scan
from yuloh.ops import elementwise as ew


def _of_values(name: str) -> Any:
    return property(lambda x: getattr(x._values, name), lambda x, value: setattr(x._values, name, value))


def _function(name: str) -> Any:
    return named(lambda x, other: getattr(paddle.sparse, name)(x, other), name, f"`paddle.sparse.{name}`.")


class SparseTensor(NotDense):
    """Entry `i` is at `_indices[:, i]` of the leading axes, and holds `_values[i]`, which spans the others.

    A CSR tensor is one whose entries are single numbers in the order of their rows; `crows` is worked out on request.
    The history is that of `_values`.
    """

    stop_gradient, place, is_leaf, grad_fn = map(_of_values, ("stop_gradient", "place", "is_leaf", "grad_fn"))
    __add__, __sub__, __mul__, __truediv__ = map(_function, ("add", "subtract", "multiply", "divide"))
    __radd__, __rmul__, __matmul__ = __add__, __mul__, _function("matmul")

    def __init__(
        self, indices: Tensor, values: Tensor, shape: Shape, csr: bool = False, coalesced: bool = False
    ) -> None:
        self._indices, self._values, self._csr, self._coalesced = indices, values, csr, coalesced
        super().__init__(Spec(shape, values.dtype))

    def _with(self, values: Tensor) -> SparseTensor:
        """Other values at the same coordinates."""
        shape = self.dims[: self._sparse_rank] + values.dims[1:]
        return SparseTensor(self._indices, values, shape, self._csr, self._coalesced)

    def _in_format(self, csr: bool) -> SparseTensor:
        """As CSR, in which entries are coalesced, or as COO."""
        if csr == self._csr:
            return self
        if csr and self.ndim not in (2, 3):
            raise ValueError(f"a CSR tensor has 2 or 3 axes, not shape {list(self.dims)}")
        x = self._with_rank(self.ndim).coalesce() if csr else self
        return SparseTensor(x._indices, x._values, x.dims, csr, x._coalesced)

    @property
    def _sparse_rank(self) -> int:
        return self._indices.dims[0]

    @property
    def _keys(self) -> Tensor:
        return keys_of(self._indices, self.dims)

    def _with_rank(self, rank: int) -> SparseTensor:
        """With at least `rank` sparse axes: each entry becomes one for every position on the axes gained."""
        if rank <= self._sparse_rank:
            return self
        block = numel(self.dims[self._sparse_rank : rank])
        keys = movement.flat(self._keys[:, None] * block + creation.iota(size=block, dtype=dtypes.int64))
        values = movement.reshape(self._values, shape=keys.dims + self.dims[rank:])
        indices = coordinates_of(keys, self.dims[:rank], self._indices.dtype)
        return SparseTensor(indices, values, self.dims, False, self._coalesced)

    def _read(self, source: Tensor) -> Tensor:
        """What a dense or sparse tensor of this shape holds at these coordinates, laid out like `_values`."""
        if source.ndim != self.ndim or any(map(provably_unequal, source.dims, self.dims)):
            raise ValueError(f"the shapes {list(source.dims)} and {list(self.dims)} must be equal")
        if not isinstance(source, SparseTensor):
            return indexing.take_at(source, *movement.unbind(self._indices, axis=0), axis=0, name="sparse")
        if source._indices is self._indices:
            return source._values
        source = source._with_rank(self._sparse_rank).coalesce()
        places, found = find(source._keys, self._with_rank(source._sparse_rank)._keys)
        margins = ((0, 1),) + ((0, 0),) * (source._values.ndim - 1)
        padded = movement.pad(source._values, paddings=margins, pad_value=0)
        return movement.reshape(take(padded, ew.where(found, places, -1)), shape=self._values.dims)

    def _require_format(self, method: str, csr: bool) -> None:
        if csr != self._csr:
            raise DTypeError(f"{method}: only a {'CSR' if csr else 'COO'} tensor has this; convert it first")

    @property
    def shape(self) -> Size:
        return Size(map(shown, self.dims))

    @property
    def size(self) -> Any:
        return shown(self.spec.size)

    def is_dense(self) -> bool:
        return False

    def is_sparse(self) -> bool:
        return True

    def is_sparse_coo(self) -> bool:
        return not self._csr

    def is_sparse_csr(self) -> bool:
        return self._csr

    def is_coalesced(self) -> bool:
        """Whether the entries are known to be in order, with none repeated."""
        self._require_format("is_coalesced", False)
        return self._coalesced

    def sparse_dim(self) -> int:
        return 2 if self._csr else self._sparse_rank

    def dense_dim(self) -> int:
        return self.ndim - self._sparse_rank

    def nnz(self) -> Any:
        """The number of entries."""
        return shown(self._values.dims[0])

    def values(self) -> Tensor:
        """A view of the values."""
        return movement.reshape(self._values, shape=self._values.dims)

    def indices(self) -> Tensor:
        """A column of coordinates for each entry."""
        self._require_format("indices", False)
        return ew.assign(self._indices)

    def cols(self) -> Tensor:
        """The column of each entry."""
        self._require_format("cols", True)
        return ew.assign(self._indices[-1])

    def crows(self) -> Tensor:
        """Where each row's entries start, and last their number: for one matrix of the batch after another."""
        self._require_format("crows", True)
        rows = keys_of(self._indices[:-1], self.dims)
        lengths = totals(creation.filled(rows, 1), rows, numel(self.dims[:-1]))
        lengths = movement.reshape(lengths, shape=(numel(self.dims[:-2]), self.dims[-2]))
        lengths = movement.pad(lengths, paddings=((0, 0), (1, 0)), pad_value=0)
        return ew.to(movement.flat(scan.cumsum(lengths, axis=1, exclusive=False, reverse=False)), self._indices.dtype)

    def coalesce(self, name: str | None = None) -> SparseTensor:  # type: ignore[override]
        """With the entries in order, and those at the same coordinates added up."""
        if self._coalesced:
            return self
        first, groups = groups_of(self._keys)
        values = totals(self._values, groups, first.dims[0])
        return SparseTensor(take(self._indices, first, 1), values, self.dims, self._csr, True)

    def to_dense(self) -> Tensor:
        at = movement.unbind(self._indices, axis=0)
        return indexing.put_at(creation.filled(self.spec, 0), self._values, *at, axis=0, combine="add", name="to_dense")

    def numpy(self, force: bool = True) -> np.ndarray:
        """The dense array."""
        return self.to_dense().numpy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("a sparse tensor has no dense memory to share with NumPy; use numpy.asarray, which copies")
        return self.to_dense().__array__(dtype)

    def astype(self, dtype: DTypeLike) -> SparseTensor:
        return self._with(self.values().astype(dtype))

    cast: Any = astype

    def to(self, *args: Any, **kwargs: Any) -> SparseTensor:
        values = self.values().to(*args, **kwargs)
        indices = self._indices if values.is_symbolic else self._indices.to(values.place)
        return SparseTensor(indices, values, self.dims, self._csr, self._coalesced)

    def cpu(self) -> SparseTensor:
        return self.to("cpu")

    def clone(self, name: str | None = None) -> SparseTensor:  # type: ignore[override]
        return self._with(ew.assign(self._values))

    def detach(self) -> SparseTensor:
        return self._with(self._values.detach())

    def copy_(self, other: Any, blocking: bool = True, non_blocking: bool = False) -> SparseTensor:
        """Take copies of the entries of another sparse tensor."""
        source, tracked = require_sparse("copy_", other)._in_format(self._csr), not self.stop_gradient
        vars(self).update(vars(source._with(ew.assign(source._values.detach()).requires_grad_(tracked))))
        return self

    def __neg__(self) -> SparseTensor:
        return self._with(-self._values)

    @property
    def grad(self) -> SparseTensor | None:
        grad = self._values.grad
        return None if grad is None else self._with(grad)

    def retain_grads(self) -> None:
        self._values.retain_grads()

    def clear_gradient(self, set_to_zero: bool = True) -> None:
        self._values.clear_gradient(set_to_zero)

    clear_grad = clear_gradient

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> Any:
        def on_values(grad: Tensor) -> Tensor | None:
            replaced = hook(self._with(grad))
            return None if replaced is None else self._read(replaced)

        return self._values.register_hook(on_values)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return SparseTensor, (self._indices, self._values, self.dims, self._csr, self._coalesced)

    def __deepcopy__(self, memo: dict[int, Any]) -> SparseTensor:
        return self._with(copy.deepcopy(self._values, memo))

    def __repr__(self) -> str:
        head = f"Tensor(shape={list(self.shape)}, dtype={self.dtype}"
        if self._values.is_symbolic or self._indices.is_symbolic:
            return f"{head}, stop_gradient={self.stop_gradient})"
        parts = {"crows": self.crows(), "cols": self.cols()} if self._csr else {"indices": self._indices}
        lines = [f"{head}, place={self.place}, stop_gradient={self.stop_gradient}"]
        for label, part in (parts | {"values": self._values}).items():
            lines.append(f"       {label}={format_elements(array_of(part), len(label) + 8)}")
        return ", \n".join(lines) + ")"

    __str__ = __repr__


def require_sparse(op: str, x: Any) -> SparseTensor:
    if not isinstance(x, SparseTensor):
        kind = "a dense one" if isinstance(x, Tensor) else type(x).__name__
        raise DTypeError(f"sparse.{op}: takes a sparse tensor, not {kind}; convert it with to_sparse_coo")
    return x


def _from_dense(x: Tensor, rank: int) -> SparseTensor:
    held = ew.not_equal(x, 0)
    indices = indexing.nonzero(held.any(list(range(rank, x.ndim))) if rank < x.ndim else held)
    at = movement.unbind(indices, axis=1)
    values = indexing.take_at(x, *at, axis=0, name="to_sparse_coo")
    values.retain_grads()
    return SparseTensor(movement.stack(*at, axis=0), values, x.dims, False, True)


def to_sparse_coo(self: Tensor, sparse_dim: int) -> SparseTensor:
    """A COO tensor with an entry for each position on the first `sparse_dim` axes that holds more than zeros.

    >>> paddle.to_tensor([[0, 5], [7, 0]]).to_sparse_coo(2).indices().tolist()
    [[0, 1], [1, 0]]
    """
    if not 1 <= sparse_dim <= self.ndim:
        raise ValueError(f"to_sparse_coo: sparse_dim ({sparse_dim}) must be from 1 to {self.ndim}, the number of axes")
    if not isinstance(self, SparseTensor):
        return _from_dense(self, sparse_dim)
    return self._in_format(False)._with_rank(sparse_dim)


def to_sparse_csr(self: Tensor) -> SparseTensor:
    """A CSR tensor, of a matrix or a batch of them.

    >>> paddle.to_tensor([[0, 5], [7, 0]]).to_sparse_csr().crows().tolist()
    [0, 1, 2]
    """
    return (self if isinstance(self, SparseTensor) else to_sparse_coo(self, self.ndim))._in_format(True)
