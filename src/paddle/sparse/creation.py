"""Making sparse tensors from their parts."""

from __future__ import annotations

import warnings
from typing import Any

import paddle
from paddle.base.arguments import DTypeLike, ShapeLike, api, in_program, size_of, sizes_of
from paddle.base.stages import program_recorder
from paddle.sparse._entries import coordinates_of
from paddle.sparse.tensor import SparseTensor
from yuloh.core import dtypes
from yuloh.core.errors import DTypeError
from yuloh.core.sizes import Shape, is_known, numel, provably_unequal
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import movement, sparse
from yuloh.ops.creation import check_shape


def _integers(op: str, name: str, data: Any, ndim: int, place: Any) -> Tensor:
    tensor = paddle.to_tensor(data, place=place)
    if tensor.spec.size == 0 and not tensor.dtype.is_integer:
        tensor = ew.to(tensor, dtypes.int64)
    if not tensor.dtype.is_integer or tensor.ndim != ndim:
        raise DTypeError(f"{op}: {name} must be a {'matrix' if ndim == 2 else 'vector'} of integers, not {tensor.spec}")
    return tensor


def _values(data: Any, dtype: DTypeLike, place: Any, stop_gradient: bool) -> Tensor:
    """As in Paddle, a tensor of values starts to need a gradient if the sparse tensor does."""
    dtype = dtype or None
    if not isinstance(data, Tensor) or (stop_gradient and not in_program()):
        return paddle.to_tensor(data, dtype, place, stop_gradient)
    data.stop_gradient = data.stop_gradient and stop_gradient
    values = data.to(place, dtype, copy=True)
    values.retain_grads()
    return values


def _declare_as(op: str, values: Any, shape: Shape) -> None:
    """To Paddle, the shape that a Program declares for an input is a hint. Here the other arguments settle it."""
    recorder = program_recorder()
    if recorder is None or not isinstance(values, Tensor) or not is_known(*shape):
        return
    declared = list(values.shape)
    fits = values.ndim == len(shape) and not any(map(provably_unequal, values.dims, shape))
    if not fits and recorder.program._builder.redeclare(values, shape):
        warnings.warn(
            f"{op}: the input {values.name!r} is declared as {declared}, but must be fed as {list(shape)}", stacklevel=3
        )


def _extent(positions: Tensor) -> Any:
    return size_of(movement.pad(positions, paddings=((0, 1),), pad_value=-1).max()) + 1


@api
def sparse_coo_tensor(
    indices: Any,
    values: Any,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    place: Any = None,
    stop_gradient: bool = True,
) -> SparseTensor:
    """The tensor that holds `values[i]` at `indices[:, i]`. By default, `shape` is the smallest that fits.

    >>> paddle.sparse.sparse_coo_tensor([[0, 1], [1, 0]], [5, 7]).to_dense().tolist()
    [[0, 5], [7, 0]]
    """
    op = "sparse_coo_tensor"
    indices = _integers(op, "indices", indices, 2, place)
    rank, count = indices.dims
    if shape is not None:
        _declare_as(op, values, (count, *sizes_of(shape)[rank:]))
    values = _values(values, dtype, place, stop_gradient)
    if not rank or not values.ndim or provably_unequal(values.dims[0], count):
        raise ValueError(
            f"{op}: values {list(values.dims)} must hold one for each column of indices {list(indices.dims)}"
        )
    sizes = (*map(_extent, indices.unbind(0)), *values.dims[1:]) if shape is None else check_shape(op, sizes_of(shape))
    if values.ndim == 1 and sizes[rank:] == (1,):
        values = values[:, None]
    if len(sizes) != rank + values.ndim - 1 or any(map(provably_unequal, sizes[rank:], values.dims[1:])):
        raise ValueError(f"{op}: shape {list(sizes)} must have {rank} sparse axes, and then {list(values.dims[1:])}")
    return SparseTensor(sparse.sparse_coordinates(indices, shape=sizes[:rank]), values, sizes)


@api
def sparse_csr_tensor(
    crows: Any,
    cols: Any,
    values: Any,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    place: Any = None,
    stop_gradient: bool = True,
) -> SparseTensor:
    """The matrix whose row `i` holds `values[j]` in column `cols[j]`, for `j` from `crows[i]` up to `crows[i + 1]`.

    For a batch, the three vectors of one matrix follow those of another.

    >>> paddle.sparse.sparse_csr_tensor([0, 1, 2], [1, 0], [5, 7], [2, 2]).to_dense().tolist()
    [[0, 5], [7, 0]]
    """
    op = "sparse_csr_tensor"
    crows, cols = _integers(op, "crows", crows, 1, place), _integers(op, "cols", cols, 1, place)
    _declare_as(op, values, cols.dims)
    values = _values(values, dtype, place, stop_gradient)
    if values.ndim != 1 or provably_unequal(values.dims[0], cols.dims[0]):
        raise ValueError(f"{op}: values {list(values.dims)} must be a vector as long as cols {list(cols.dims)}")
    sizes = _guess_shape(crows, cols) if shape is None else check_shape(op, sizes_of(shape))
    if len(sizes) not in (2, 3) or provably_unequal(crows.dims[0], numel(sizes[:-2]) * (sizes[-2] + 1)):
        raise ValueError(
            f"{op}: shape {list(sizes)} must have 2 or 3 axes, and crows {list(crows.dims)} "
            "hold an offset for each row and one more for each matrix"
        )
    rows = sparse.sparse_rows(movement.reshape(crows, shape=(numel(sizes[:-2]), sizes[-2] + 1)), count=cols.dims[0])
    indices = movement.concat(coordinates_of(rows, sizes[:-1], cols.dtype), cols[None], axis=0)
    return SparseTensor(sparse.sparse_coordinates(indices, shape=sizes), values, sizes, csr=True)


def _guess_shape(crows: Tensor, cols: Tensor) -> tuple[int, ...]:
    """The fewest matrices among which `crows` divides so that each starts at 0 and does not fall."""
    offsets = crows.numpy()
    for count in range(1, len(offsets) + 1):
        if len(offsets) % count == 0:
            matrices = offsets.reshape(count, -1)
            if not matrices[:, 0].any() and (matrices[:, 1:] >= matrices[:, :-1]).all():
                matrix = (matrices.shape[1] - 1, _extent(cols))
                return (count, *matrix) if count > 1 else matrix
    raise ValueError("sparse_csr_tensor: crows must rise from 0 for each matrix")
