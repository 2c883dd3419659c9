"""Products of vectors and matrices."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddle.base.arguments import Name, Tensors, api, export, in_place, size_of, tensor_list, write_to
from paddle.tensor.creation import meshgrid
from yuloh.core import dtypes
from yuloh.core.errors import ArgumentError, UnknownValueError
from yuloh.core.promotion import promote_types
from yuloh.core.sizes import is_known, provably_less, provably_unequal
from yuloh.core.spec import normalize_axis
from yuloh.core.state import STATE
from yuloh.core.tensor import Tensor
from yuloh.ops import creation, diagonals, indexing, movement, reduce
from yuloh.ops import elementwise as ew
from yuloh.ops import matmul as matrices


def _require_ranks(op: str, x: Tensor, y: Tensor, *ranks: tuple[int, int]) -> None:
    if (len(x.dims), len(y.dims)) not in ranks:
        wanted = ", or ".join(f"{left} and {right}" for left, right in ranks)
        raise ArgumentError(f"{op}: the operands must have {wanted} axes, not shapes {list(x.dims)} and {list(y.dims)}")


@api
def matmul(
    x: Tensor,
    y: Tensor,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: Name = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The matrix product over the last two axes, broadcast over the others. A vector is a row or column as needed.

    >>> paddle.matmul(paddle.ones([2, 3]), paddle.ones([3])).tolist()
    [3.0, 3.0]
    """
    return write_to(out, matrices.matmul(x, y, transpose_x=bool(transpose_x), transpose_y=bool(transpose_y)))


@api
def mm(input: Tensor, mat2: Tensor, name: Name = None, *, out: Tensor | None = None) -> Tensor:
    """`matmul`.

    >>> paddle.mm(paddle.ones([1, 2]), paddle.ones([2, 1])).tolist()
    [[2.0]]
    """
    return matmul(input, mat2, out=out)


@api(mat2="y")
def bmm(x: Tensor, y: Tensor, name: Name = None, *, out: Tensor | None = None) -> Tensor:
    """`matmul` of two equally long batches of matrices.

    >>> paddle.bmm(paddle.ones([5, 2, 3]), paddle.ones([5, 3, 4])).shape
    paddle.Size([5, 2, 4])
    """
    _require_ranks("bmm", x, y, (3, 3))
    if provably_unequal(x.dims[0], y.dims[0]):
        raise ArgumentError(f"bmm: the batches {list(x.dims)} and {list(y.dims)} must be equally long")
    return matmul(x, y, out=out)


@api
def mv(x: Tensor, vec: Tensor, name: Name = None) -> Tensor:
    """A matrix times a vector.

    >>> paddle.mv(paddle.to_tensor([[1.0, 2.0], [3.0, 4.0]]), paddle.ones([2])).tolist()
    [3.0, 7.0]
    """
    _require_ranks("mv", x, vec, (2, 1))
    return matmul(x, vec)


@api(tensor="y")
def dot(x: Tensor, y: Tensor, name: Name = None, *, out: Tensor | None = None) -> Tensor:
    """The dot product of two vectors, or of each pair of rows of two matrices.

    >>> paddle.dot(paddle.to_tensor([1, 2]), paddle.to_tensor([3, 4])).item()
    11
    """
    _require_ranks("dot", x, y, (1, 1), (2, 2))
    if any(map(provably_unequal, x.dims, y.dims)):
        raise ArgumentError(f"dot: the shapes {list(x.dims)} and {list(y.dims)} must be equal")
    total = reduce.sum(ew.multiply(ew.widened(x), ew.widened(y)), axis=(x.ndim - 1,), keepdim=False)
    return write_to(out, ew.to(total, promote_types(x.dtype, y.dtype)))


@api
def vecdot(x: Tensor, y: Tensor, axis: int = -1, name: Name = None) -> Tensor:
    """The dot product along `axis`, with `x` conjugated.

    >>> paddle.vecdot(paddle.to_tensor([[1.0, 2.0], [3.0, 4.0]]), paddle.ones([2])).tolist()
    [3.0, 7.0]
    """
    product = ew.conjugated(x) * y
    return reduce.sum(product, axis=(normalize_axis("vecdot", axis, product.ndim),), keepdim=False)


def _add_product(
    op: str, multiply: Callable[..., Tensor], input: Tensor, x: Tensor, y: Tensor, beta: float, alpha: float
) -> Tensor:
    """Narrow floats are rounded once, since the product may overflow them or cancel where the result does not."""
    is_narrow = x.dtype.is_narrow and x.dtype is y.dtype and STATE.casting is None
    product = multiply(ew.widened(x), ew.widened(y)) if is_narrow else multiply(x, y)
    indexing.check_fits(op, input.dims, product.dims)
    terms = [
        ew.widened(term) * factor if factor else ew.where(False, term, 0)
        for term, factor in ((product, alpha), (input, beta))
    ]
    return ew.to(terms[0] + terms[1], x.dtype if is_narrow else product.dtype)


@api(mat1="x", mat2="y")
def addmm(input: Tensor, x: Tensor, y: Tensor, beta: float = 1.0, alpha: float = 1.0, name: Name = None) -> Tensor:
    """`beta * input + alpha * (x @ y)`, for matrices.

    >>> paddle.addmm(paddle.ones([1, 1]), paddle.ones([1, 2]), paddle.ones([2, 1]), beta=10).tolist()
    [[12.0]]
    """
    _require_ranks("addmm", x, y, (2, 2))
    return _add_product("addmm", matmul, input, x, y, beta, alpha)


@api(batch1="x", batch2="y")
def baddbmm(input: Tensor, x: Tensor, y: Tensor, beta: float = 1.0, alpha: float = 1.0, name: Name = None) -> Tensor:
    """`beta * input + alpha * bmm(x, y)`.

    >>> paddle.baddbmm(paddle.ones([1, 1, 1]), paddle.ones([1, 1, 2]), paddle.ones([1, 2, 1])).tolist()
    [[[3.0]]]
    """
    return _add_product("baddbmm", bmm, input, x, y, beta, alpha)


addmm_ = in_place(addmm)
baddbmm_ = in_place(baddbmm)


@api
def inner(x: Tensor, y: Tensor, name: Name = None) -> Tensor:
    """The dot product of each vector along the last axis of `x` with each of `y`.

    >>> paddle.inner(paddle.ones([2, 3]), paddle.ones([4, 3])).shape
    paddle.Size([2, 4])
    """
    if not x.dims or not y.dims:
        return x * y
    rows, columns = (
        movement.flatten(movement.unsqueeze(z, axis=(0,)), start_axis=0, stop_axis=z.ndim - 1) for z in (x, y)
    )
    return movement.reshape(matmul(rows, columns, transpose_y=True), shape=x.dims[:-1] + y.dims[:-1])


@api(vec2="y")
def outer(x: Tensor, y: Tensor, name: Name = None, *, out: Tensor | None = None) -> Tensor:
    """Each element of `x` times each of `y`, as a matrix.

    >>> paddle.outer(paddle.to_tensor([1, 2]), paddle.to_tensor([3, 4])).tolist()
    [[3, 4], [6, 8]]
    """
    return write_to(out, movement.unsqueeze(movement.flat(x), axis=(1,)) * movement.flat(y))


ger = export(outer, "ger")


@api
def kron(x: Tensor, y: Tensor, name: Name = None) -> Tensor:
    """The Kronecker product: a block `x[i, j] * y` for each element of `x`.

    >>> paddle.kron(paddle.to_tensor([1, 10]), paddle.to_tensor([1, 2])).tolist()
    [1, 2, 10, 20]
    """
    ndim = max(len(x.dims), len(y.dims))
    left, right = ((1,) * (ndim - z.ndim) + z.dims for z in (x, y))
    blocks = movement.reshape(x, shape=tuple(part for size in left for part in (size, 1)))
    block = movement.reshape(y, shape=tuple(part for size in right for part in (1, size)))
    return movement.reshape(blocks * block, shape=tuple(a * b for a, b in zip(left, right)))


def _cross_along(x: Tensor, y: Tensor, axis: int) -> Tensor:
    x1, x2, y1, y2 = (movement.roll(z, shifts=(shift,), axis=(axis,)) for z in (x, y) for shift in (-1, -2))
    return x1 * y2 - x2 * y1


@api
def cross(x: Tensor, y: Tensor, axis: int | None = 9, name: Name = None) -> Tensor:
    """The cross product along `axis`. The default, 9, means the first axis of size 3.

    >>> paddle.cross(paddle.to_tensor([1, 0, 0]), paddle.to_tensor([0, 1, 0])).tolist()
    [0, 0, 1]
    """
    if axis in (9, None) and 3 in x.dims:
        axis = x.dims.index(3)
        out = cross(x, y, axis)
        for earlier in reversed(range(axis)):
            if not is_known(x.dims[earlier]):  # which may turn out to be 3
                out = ew.where(ew.equal(x.dims[earlier], 3), _cross_along(x, y, earlier), out)
        return out
    if axis in (9, None) and not is_known(*x.dims):
        raise UnknownValueError(f"cross: no axis of {list(x.dims)} is known to have size 3; name one")
    axis = normalize_axis("cross", axis if axis is not None else 9, len(x.dims))
    if len(y.dims) != x.ndim or not x.ndim or any(provably_unequal(z.dims[axis], 3) for z in (x, y)):
        raise ArgumentError(f"cross: axis {axis} of both {list(x.dims)} and {list(y.dims)} must have size 3")
    return _cross_along(x, y, axis)


@api(dim1="axis1", dim2="axis2")
def diagonal(x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: Name = None) -> Tensor:
    """A view of a diagonal of the matrices over two axes, as a new last axis.

    >>> paddle.diagonal(paddle.arange(6).reshape([2, 3]), 1).tolist()
    [1, 5]
    """
    axis1, axis2 = diagonals.plane("diagonal", len(x.dims), axis1, axis2)
    return diagonals.diagonal(x, offset=size_of(offset), axis1=axis1, axis2=axis2)


@api
def trace(x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: Name = None) -> Tensor:
    """The sum of a `diagonal`.

    >>> paddle.trace(paddle.eye(3)).item()
    3.0
    """
    return ew.to(reduce.sum(diagonal(x, offset, axis1, axis2), axis=(x.ndim - 2,), keepdim=False), x.dtype)


@api
def vander(x: Tensor, n: int | None = None, increasing: bool = False, name: Name = None) -> Tensor:
    """The first `n` powers of each element of a vector, as a row: from the highest down, unless `increasing`.

    >>> paddle.vander(paddle.to_tensor([2, 3]), 3).tolist()
    [[4, 2, 1], [9, 3, 1]]
    """
    if len(x.dims) != 1 or (n is not None and n < 0):
        raise ValueError(f"vander: x {list(x.dims)} must be a vector, and n ({n}) must not be negative")
    count = x.dims[0] if n is None else n
    powers = creation.iota(size=count, dtype=x.dtype)
    return ew.elementwise_pow(movement.unsqueeze(x, axis=(1,)), powers if increasing else count - 1 - powers)


@api
def cartesian_prod(x: Tensors, name: Name = None) -> Tensor:
    """A row for each way to take one element of every vector. A single vector is returned as it is.

    >>> paddle.cartesian_prod([paddle.to_tensor([1, 2]), paddle.to_tensor([7])]).tolist()
    [[1, 7], [2, 7]]
    """
    if len(tensor_list("cartesian_prod", x)) == 1 and x[0].ndim == 1:
        return x[0]
    return movement.stack(*map(movement.flat, meshgrid(x)), axis=1)


@api
def combinations(x: Tensor, r: int = 2, with_replacement: bool = False, name: Name = None) -> Tensor:
    """A row for each way to choose `r` elements of a vector, in the order of `itertools`.

    >>> paddle.combinations(paddle.to_tensor([1, 2, 3])).tolist()
    [[1, 2], [1, 3], [2, 3]]
    """
    if len(x.dims) != 1 or not isinstance(r, int) or r < 0:
        raise ValueError(
            f"combinations: x {list(x.dims)} must be a vector, and r ({r}) an integer that is not negative"
        )
    if r == 0:
        return creation.full(shape=(0,), value=0, dtype=x.dtype)
    if not with_replacement and provably_less(x.dims[0], r):
        return movement.reshape(x[:0], shape=(0, r))
    positions = creation.iota(size=x.dims[0], dtype=dtypes.int64)
    chosen: Any = movement.unsqueeze(positions, axis=(1,))
    for _ in range(r - 1):
        last = chosen[:, -1:]
        pairs = indexing.nonzero(positions >= last if with_replacement else positions > last)
        chosen = movement.concat(chosen[pairs[:, 0]], pairs[:, 1:], axis=1)
    return x[chosen]
