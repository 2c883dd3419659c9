"""Matrix products. A batch of matrices is one block-diagonal matrix to SciPy."""

from __future__ import annotations

import paddle
from paddle.base.arguments import Name, api, require_tensor
from paddle.sparse._entries import coordinates_of, keys_of
from paddle.sparse.binary import add, multiply
from paddle.sparse.shapes import sum, transpose
from paddle.sparse.tensor import SparseTensor, require_sparse
from yuloh.core.errors import ArgumentError
from yuloh.core.promotion import promote_types
from yuloh.core.sizes import Shape, numel, provably_unequal
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import movement, sparse


def _product_shape(op: str, x: Tensor, y: Tensor) -> Shape:
    for name, value in (("x", x), ("y", y)):
        require_tensor(f"sparse.{op}", name, value)
    if not 2 <= x.ndim == y.ndim or any(map(provably_unequal, (*x.dims[:-2], x.dims[-1]), y.dims[:-1])):
        raise ArgumentError(
            f"sparse.{op}: x {list(x.dims)} and y {list(y.dims)} must be equal batches of matrices, "
            "and x have as many columns as y has rows"
        )
    return (*x.dims[:-1], y.dims[-1])


def _blocks(x: SparseTensor) -> tuple[Tensor, Tensor]:
    """The row and the column of each entry in the block-diagonal matrix."""
    batch = keys_of(x._indices[:-2], x.dims)
    return batch * x.dims[-2] + x._indices[-2], batch * x.dims[-1] + x._indices[-1]


def _stacked(x: Tensor) -> Tensor:
    return movement.reshape(x, shape=(numel(x.dims[:-1]), x.dims[-1]))


def _flipped(x: Tensor) -> SparseTensor:
    return transpose(x, [*range(x.ndim - 2), -1, -2])


@api
def matmul(x: Tensor, y: Tensor, name: Name = None) -> Tensor:
    """`x @ y`, which is sparse if both are, and otherwise dense.

    >>> paddle.sparse.matmul(paddle.eye(2).to_sparse_csr(), paddle.full([2, 1], 3.0)).tolist()
    [[3.0], [3.0]]
    """
    shape, dtype = _product_shape("matmul", x, y), promote_types(x.dtype, y.dtype)
    if not isinstance(x, SparseTensor):
        return matmul(_flipped(require_sparse("matmul", y)), x.mT).mT
    left = x._with_rank(x.ndim)
    values, at, height = ew.to(left._values, dtype), _blocks(left), numel(shape[:-1])
    if not isinstance(y, SparseTensor):
        return movement.reshape(
            sparse.sparse_times_dense(values, *at, _stacked(ew.to(y, dtype)), height=height), shape=shape
        )
    right = y._with_rank(y.ndim)
    given, sizes = at + _blocks(right), (height, numel(y.dims[:-1]), numel(shape[:-2]) * shape[-1])
    rows, columns = sparse.sparse_product_pattern(*given, sizes=sizes)
    values = sparse.sparse_times_sparse(values, ew.to(right._values, dtype), *given, rows, columns, sizes=sizes)
    indices = coordinates_of(rows * shape[-1] + columns % shape[-1], shape, x._indices.dtype)
    return SparseTensor(indices, values, shape, x._csr, True)


@api
def masked_matmul(x: Tensor, y: Tensor, mask: Tensor, name: Name = None) -> SparseTensor:
    """The product of two dense tensors, computed only at the entries of the sparse `mask`.

    >>> ones = paddle.ones([2, 2])
    >>> paddle.sparse.masked_matmul(ones, ones, paddle.eye(2).to_sparse_csr()).values().tolist()
    [2.0, 2.0]
    """
    shape, dtype = _product_shape("masked_matmul", x, y), promote_types(x.dtype, y.dtype)
    mask = require_sparse("masked_matmul", mask)._with_rank(mask.ndim).coalesce()
    if mask.ndim != len(shape) or any(map(provably_unequal, mask.dims, shape)):
        raise ArgumentError(
            f"sparse.masked_matmul: mask {list(mask.dims)} must have the product's shape, {list(shape)}"
        )
    return mask._with(sparse.row_products(_stacked(ew.to(x, dtype)), _stacked(ew.to(y, dtype).mT), *_blocks(mask)))


@api
def mv(x: Tensor, vec: Tensor, name: Name = None) -> Tensor:
    """A sparse matrix times a dense vector.

    >>> paddle.sparse.mv(paddle.eye(2).to_sparse_coo(2), paddle.to_tensor([3.0, 4.0])).tolist()
    [3.0, 4.0]
    """
    return matmul(require_sparse("mv", x), vec[:, None])[:, 0]


@api
def addmm(input: Tensor, x: Tensor, y: Tensor, beta: float = 1.0, alpha: float = 1.0, name: Name = None) -> Tensor:
    """`beta * input + alpha * (x @ y)`, which is sparse if all three are."""
    product = matmul(x, y)
    if product.is_sparse() and input.is_sparse():
        return add(multiply(input, beta), multiply(product, alpha))
    return beta * input.to_dense() + alpha * product.to_dense()


@api
def pca_lowrank(
    x: Tensor, q: int | None = None, center: bool = True, niter: int = 2, name: Name = None
) -> tuple[Tensor, Tensor, Tensor]:
    """`paddle.linalg.pca_lowrank` of a sparse matrix. The means are taken from each product, so it stays sparse."""
    x = require_sparse("pca_lowrank", x)
    q = min(6, *x.dims) if q is None else q
    if x.ndim != 2 or not 0 <= q <= min(x.dims) or niter < 0:
        raise ValueError(
            f"sparse.pca_lowrank: x {list(x.dims)} must be a matrix, q ({q}) from 0 to its shorter side, "
            f"and niter ({niter}) not negative"
        )
    flipped, means = _flipped(x), sum(x, 0, keepdim=True).to_dense() * (bool(center) / x.dims[0])

    def forward(z: Tensor) -> Tensor:
        return paddle.linalg.qr(matmul(x, z) - means @ z)[0]

    def back(z: Tensor) -> Tensor:
        return matmul(flipped, z) - means.T * z.sum(0)

    basis = forward(paddle.randn([x.dims[1], q], x.dtype))
    for _ in range(niter):
        basis = forward(paddle.linalg.qr(back(basis))[0])
    u, s, vh = paddle.linalg.svd(back(basis).T)
    return basis @ u, s, vh.T
