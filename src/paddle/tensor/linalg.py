"""Factorizations and solvers. Matrices are the last two axes, and any before them are a batch."""

from __future__ import annotations

import itertools
import math
from typing import Any

from paddle._lazy import lazy_attributes
from paddle.base.arguments import Name, Tensors, api, as_operand, one_of, tensor_list, write_to
from paddle.framework.dtype import finfo
from paddle.tensor.einsum import contract
from paddle.tensor.norms import matrix_norm, vector_norm
from paddle.tensor.random import randn
from yuloh.core import dtypes, sizes
from yuloh.core.errors import ArgumentError, DTypeError
from yuloh.core.tensor import Tensor
from yuloh.ops import creation, diagonals, linalg, movement
from yuloh.ops import elementwise as ew
from yuloh.ops import math as functions
from yuloh.ops.linalg import adjoint

__getattr__ = lazy_attributes(
    __name__,
    {
        "paddle.tensor": """
            bincount bmm cdist corrcoef cov cross diagonal dist dot histogram histogram_bin_edges histogramdd matmul
            matrix_transpose mv norm pdist t t_ transpose transpose_ vecdot
        """
    },
)


@api
def cond(x: Tensor, p: Any = None, name: Name = None) -> Tensor:
    """The condition number in a `matrix_norm`, by default the 2-norm.

    >>> paddle.linalg.cond(paddle.diag(paddle.to_tensor([4.0, 2.0]))).item()
    2.0
    """
    if p in (None, 2, -2):
        ratio = matrix_norm(x, 2) / matrix_norm(x, -2)
        return 1 / ratio if p == -2 else ratio
    return matrix_norm(x, p) * matrix_norm(linalg.inverse(x), p)


@api
def cholesky(x: Tensor, upper: bool = False, name: Name = None) -> Tensor:
    """The lower triangular L for which `x == L @ L.T`, or with `upper` its transpose.

    >>> paddle.linalg.cholesky(paddle.to_tensor([[4.0, 2.0], [2.0, 2.0]])).tolist()
    [[2.0, 0.0], [1.0, 1.0]]
    """
    return linalg.cholesky(x, upper=bool(upper))


@api
def cholesky_solve(x: Tensor, y: Tensor, upper: bool = False, name: Name = None) -> Tensor:
    """`solve(A, x)`, given the `cholesky` factor `y` of A.

    >>> paddle.linalg.cholesky_solve(paddle.ones([2, 1]), 2 * paddle.eye(2)).tolist()
    [[0.25], [0.25]]
    """
    linalg.require_matrices("cholesky_solve", y.spec, square=True)
    lower = adjoint(y) if upper else y
    return linalg.left_divide(adjoint(lower), linalg.left_divide(lower, x, False), True)


@api
def cholesky_inverse(x: Tensor, upper: bool = False, name: Name = None) -> Tensor:
    """The inverse of the matrix whose `cholesky` factor is `x`.

    >>> paddle.linalg.cholesky_inverse(2 * paddle.eye(2)).tolist()
    [[0.25, 0.0], [0.0, 0.25]]
    """
    if len(x.dims) != 2:
        raise ValueError(f"cholesky_inverse: x must be one matrix, not of shape {list(x.dims)}")
    return cholesky_solve(linalg.identity(x), x, upper)


@api(A="x")
def inverse(x: Tensor, name: Name = None) -> Tensor:
    """The inverse. A singular matrix is an error.

    >>> paddle.inverse(paddle.to_tensor([[1.0, 2.0], [0.0, 4.0]]))[0].tolist()
    [1.0, -0.5]
    """
    return linalg.inverse(x)


@api(A="x", B="y")
def solve(x: Tensor, y: Tensor, left: bool = True, name: Name = None, *, out: Tensor | None = None) -> Tensor:
    """The z for which `x @ z == y`, or without `left`, `z @ x == y`. `y` may be a vector for each matrix.

    >>> paddle.linalg.solve(paddle.eye(2) * 2, paddle.ones([2])).tolist()
    [0.5, 0.5]
    """
    if not left:
        if min(len(x.dims), len(y.dims)) < 2:
            raise ValueError(f"solve: with left=False, {list(x.dims)} and {list(y.dims)} must both be matrices")
        return write_to(out, linalg.solve(x.mT, y.mT).mT)
    is_vector = len(y.dims) == 1 or y.dims == x.dims[:-1]
    return write_to(out, linalg.solve(x, y[..., None])[..., 0] if is_vector else linalg.solve(x, y))


@api
def triangular_solve(
    x: Tensor, y: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False, name: Name = None
) -> Tensor:
    """`solve`, reading one triangle of `x`. With `unitriangular`, its diagonal is taken as ones.

    >>> paddle.linalg.triangular_solve(paddle.ones([2, 2]), paddle.to_tensor([[3.0], [2.0]])).tolist()
    [[1.0], [2.0]]
    """
    return linalg.left_divide(x.mT if transpose else x, y, bool(upper) != bool(transpose), bool(unitriangular))


@api(A="x")
def det(x: Tensor, name: Name = None) -> Tensor:
    """The determinant.

    >>> paddle.linalg.det(paddle.to_tensor([[0.0, 1.0], [1.0, 0.0]])).item()
    -1.0
    """
    return linalg.det(x)


@api
def slogdet(x: Tensor, name: Name = None) -> Tensor:
    """The determinant's sign and the logarithm of its magnitude, stacked along a new first axis.

    >>> paddle.linalg.slogdet(-paddle.eye(3)).tolist()
    [-1.0, 0.0]
    """
    return movement.stack(*linalg.sign_and_logdet(x), axis=0)


@api
def eigh(x: Tensor, UPLO: str = "L", name: Name = None) -> tuple[Tensor, Tensor]:
    """The ascending eigenvalues of a Hermitian matrix, read from one triangle, and its eigenvectors as columns.

    >>> paddle.linalg.eigh(paddle.diag(paddle.to_tensor([3.0, 2.0])))[0].tolist()
    [2.0, 3.0]
    """
    return linalg.eigh(x, UPLO=UPLO)


@api
def eigvalsh(x: Tensor, UPLO: str = "L", name: Name = None) -> Tensor:
    """The eigenvalues of `eigh`.

    >>> paddle.linalg.eigvalsh(paddle.diag(paddle.to_tensor([3.0, 2.0]))).tolist()
    [2.0, 3.0]
    """
    return eigh(x, UPLO)[0]


@api
def eig(x: Tensor, name: Name = None) -> tuple[Tensor, Tensor]:
    """The eigenvalues, and the eigenvectors as columns, both complex.

    >>> paddle.linalg.eig(paddle.to_tensor([[2.0, 1.0], [0.0, 3.0]]))[0].tolist()
    [(2+0j), (3+0j)]
    """
    return linalg.eig(x)


@api
def eigvals(x: Tensor, name: Name = None) -> Tensor:
    """The eigenvalues of `eig`.

    >>> paddle.linalg.eigvals(paddle.to_tensor([[2.0, 1.0], [0.0, 3.0]])).tolist()
    [(2+0j), (3+0j)]
    """
    return eig(x)[0]


@api(A="x")
def svd(x: Tensor, full_matrices: bool = False, name: Name = None, *, out: Any = None) -> tuple[Tensor, Tensor, Tensor]:
    """U, S and VH, for which `x == U @ diag(S) @ VH`, with S descending.

    >>> [list(part.shape) for part in paddle.linalg.svd(paddle.rand([4, 2]))]
    [[4, 2], [2], [2, 2]]
    """
    return write_to(out, linalg.svd(x, full_matrices=bool(full_matrices)))


@api
def svdvals(x: Tensor, name: Name = None) -> Tensor:
    """The singular values of `svd`.

    >>> paddle.linalg.svdvals(paddle.diag(paddle.to_tensor([2.0, -3.0]))).tolist()
    [3.0, 2.0]
    """
    return linalg.svdvals(x)


@api
def svd_lowrank(
    x: Tensor, q: int | None = None, niter: int = 2, M: Tensor | None = None, name: Name = None
) -> tuple[Tensor, Tensor, Tensor]:
    """U, S and V, not VH, of rank `q` that approximate `x - M`, by `niter` rounds of randomized subspace iteration.

    >>> [list(part.shape) for part in paddle.linalg.svd_lowrank(paddle.rand([6, 4]), q=2)]
    [[6, 2], [2], [4, 2]]
    """
    linalg.require_matrices("svd_lowrank", x.spec, square=False)
    q = min(6, *x.dims[-2:]) if q is None else q
    if not 0 <= q <= min(x.dims[-2:]) or niter < 0:
        raise ValueError(f"svd_lowrank: q ({q}) must be from 0 to {min(x.dims[-2:])}, and niter ({niter}) not negative")
    x = x if M is None else x - M
    basis = qr(x @ randn([x.dims[-1], q], x.dtype))[0]
    for _ in range(niter):
        basis = qr(x @ qr(adjoint(x) @ basis)[0])[0]
    u, s, vh = svd(adjoint(basis) @ x)
    return basis @ u, s, adjoint(vh)


@api
def pca_lowrank(
    x: Tensor, q: int | None = None, center: bool = True, niter: int = 2, name: Name = None
) -> tuple[Tensor, Tensor, Tensor]:
    """`svd_lowrank`, by default after taking the mean from each column.

    >>> [list(part.shape) for part in paddle.linalg.pca_lowrank(paddle.rand([6, 4]), q=2)]
    [[6, 2], [2], [4, 2]]
    """
    linalg.require_matrices("pca_lowrank", x.spec, square=False)
    return svd_lowrank(x, q, niter, x.mean(-2, keepdim=True) if center else None)


@api(A="x")
def qr(x: Tensor, mode: str = "reduced", name: Name = None) -> Any:
    """Orthonormal Q and triangular R for which `x == Q @ R`. "complete" makes Q square, and "r" gives R alone.

    >>> [list(part.shape) for part in paddle.linalg.qr(paddle.rand([4, 2]))]
    [[4, 2], [2, 2]]
    """
    one_of("qr", "mode", mode, ("reduced", "complete", "r"))
    return linalg.qr(x, mode="reduced")[1] if mode == "r" else linalg.qr(x, mode=mode)


@api
def lu(x: Tensor, pivot: bool = True, get_infos: bool = False, name: Name = None) -> tuple[Tensor, ...]:
    """L and U in one matrix, and the rows exchanged, from 1. `get_infos` adds the first zero pivot, from 1, or 0.

    >>> [part.tolist() for part in paddle.linalg.lu(paddle.to_tensor([[1.0, 3.0], [2.0, 4.0]]))]
    [[[2.0, 4.0], [0.5, 1.0]], [2, 2]]
    """
    if not pivot:
        raise ValueError("lu: pivot=False is not supported, as in Paddle on the CPU")
    return linalg.lu(x)[: 3 if get_infos else 2]


@api
def lu_unpack(
    x: Tensor, y: Tensor, unpack_ludata: bool = True, unpack_pivots: bool = True, name: Name = None
) -> tuple[Any, Any, Any]:
    """P, L and U, from the factors and pivots of `lu`. What is not asked for is None.

    >>> x = paddle.to_tensor([[1.0, 3.0], [2.0, 4.0]])
    >>> p, lower, upper = paddle.linalg.lu_unpack(*paddle.linalg.lu(x))
    >>> (p @ lower @ upper).tolist()
    [[1.0, 3.0], [2.0, 4.0]]
    """
    p, lower, upper = linalg.lu_unpack(x, y)
    return p if unpack_pivots else None, lower if unpack_ludata else None, upper if unpack_ludata else None


@api
def lu_solve(b: Tensor, lu: Tensor, pivots: Tensor, trans: str = "N", name: Name = None) -> Tensor:
    """`solve(A, b)` from the results of `lu(A)`; with "T", for the transpose of A, and with "C", its adjoint.

    >>> paddle.linalg.lu_solve(paddle.ones([2, 1]), *paddle.linalg.lu(2 * paddle.eye(2))).tolist()
    [[0.5], [0.5]]
    """
    p = linalg.lu_unpack(lu, pivots)[0]
    if one_of("lu_solve", "trans", trans, ("N", "T", "C")) == "N":
        return linalg.left_divide(lu, linalg.left_divide(lu, p.mT @ b, False, True), True)
    flipped = lu.mT if trans == "T" else adjoint(lu)
    return p @ linalg.left_divide(flipped, linalg.left_divide(flipped, b, False), True, True)


def _above(values: Tensor, atol: Any, rtol: Any) -> Tensor:
    """Which singular values count as more than zero."""
    atol, rtol = (as_operand(tolerance, values.dtype)[..., None] for tolerance in (atol, rtol))
    return values > ew.maximum(atol, rtol * vector_norm(ew.detach(values), math.inf, -1, keepdim=True))


def _usual_tolerance(x: Tensor) -> Tensor:
    return as_operand(sizes.maximum(*x.dims[-2:]), dtypes.float64) * finfo(x.dtype).eps


@api
def matrix_rank(
    x: Tensor, tol: Any = None, hermitian: bool = False, atol: Any = None, rtol: Any = None, name: Name = None
) -> Tensor:
    """How many singular values are above `atol` (or `tol`), and above `rtol` times the largest.

    >>> paddle.linalg.matrix_rank(paddle.ones([3, 3])).item()
    1
    """
    linalg.require_matrices("matrix_rank", x.spec, square=hermitian)
    if tol is not None and (atol is not None or rtol is not None):
        raise ValueError("matrix_rank: takes tol, or atol and rtol, not both")
    atol = tol if atol is None else atol
    absolute = as_operand(0 if atol is None else atol, dtypes.float64)
    if rtol is None:
        rtol = 0 if tol is not None else ew.where(absolute > 0, 0, _usual_tolerance(x))
    return _above(ew.abs(eigvalsh(x)) if hermitian else svdvals(x), absolute, rtol).sum(-1)


@api(A="x")
def pinv(x: Tensor, rcond: Any = 1e-15, hermitian: bool = False, name: Name = None) -> Tensor:
    """The pseudo-inverse, without the singular values below `rcond` times the largest.

    >>> paddle.linalg.pinv(paddle.to_tensor([[2.0, 0.0]]))[0].tolist()
    [0.5]
    """
    if hermitian:
        values, vectors = eigh(x)
        mean, lower = (x + adjoint(x)) / 2, linalg.triangle(x, False, strict=True)
        read = lower + adjoint(lower) + linalg.identity(x) * functions.real(x)
        x = mean - ew.detach(mean) + ew.detach(read)  # what `eigh` reads, with its Hermitian gradient
        return linalg.pseudo_inverse(x, vectors, values, adjoint(vectors), _above(ew.abs(values), 0, rcond))
    u, s, vh = svd(x)
    return linalg.pseudo_inverse(x, u, s, vh, _above(s, 0, rcond))


@api
def lstsq(
    x: Tensor, y: Tensor, rcond: float | None = None, driver: str | None = None, name: Name = None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The least-squares solution of least norm, its squared residuals, the rank, and the singular values.

    Every `driver` solves by `svd`. It only decides, as in Paddle, which of the last three are left empty.

    >>> paddle.linalg.lstsq(paddle.to_tensor([[2.0], [0.0]]), paddle.to_tensor([[4.0], [1.0]]))[0].tolist()
    [[2.0]]
    """
    driver = one_of("lstsq", "driver", driver or "gelsy", ("gels", "gelsy", "gelsd", "gelss"))
    if (
        len(x.dims) != len(y.dims)
        or x.dtype is not y.dtype
        or x.ndim < 2
        or sizes.provably_unequal(x.dims[-2], y.dims[-2])
    ):
        raise ValueError(f"lstsq: x {x.spec} and y {y.spec} must be equally tall matrices of one type")
    u, s, vh = svd(x)
    kept = _above(s, 0, _usual_tolerance(x) if rcond is None else rcond)
    solution = linalg.pseudo_inverse(x, u, s, vh, kept) @ y
    nothing = creation.full(shape=(0,), value=0, dtype=s.dtype)
    has_residuals = driver != "gelsy" and sizes.provably_less(x.dims[-1], x.dims[-2])
    residuals = (ew.abs(x @ solution - y) ** 2).sum(-2) if has_residuals else nothing
    rank = ew.to(nothing, dtypes.int64) if driver == "gels" else ew.to(kept.sum(-1), dtypes.int32)
    return solution, residuals, rank, s if driver in ("gelsd", "gelss") else nothing


@api
def matrix_power(x: Tensor, n: int, name: Name = None) -> Tensor:
    """`x` multiplied by itself `n` times, or its inverse `-n` times.

    >>> paddle.linalg.matrix_power(paddle.to_tensor([[1.0, 1.0], [0.0, 1.0]]), 5).tolist()
    [[1.0, 5.0], [0.0, 1.0]]
    """
    linalg.require_matrices("matrix_power", x.spec, square=True)
    if not isinstance(n, int):
        raise DTypeError(f"matrix_power: n must be an integer, not {n!r}")
    if n == 0:
        return ew.where(False, x, linalg.identity(x))
    out = x = inverse(x) if n < 0 else ew.assign(x)
    for bit in bin(abs(n))[3:]:
        out = out @ out @ x if bit == "1" else out @ out
    return out


@api
def matrix_exp(x: Tensor, name: Name = None) -> Tensor:
    """The matrix exponential.

    >>> paddle.linalg.matrix_exp(paddle.eye(2))[0, 0].item()
    2.718...
    """
    return ew.exp(x) if x.spec.size == 1 else linalg.matrix_exp(x)


@api
def multi_dot(x: Tensors, name: Name = None) -> Tensor:
    """The product of a chain of matrices, in the cheapest order. The first and last may be vectors.

    >>> paddle.linalg.multi_dot([paddle.ones([1, 2]), paddle.ones([2, 3]), paddle.ones([3, 1])]).tolist()
    [[6.0]]
    """
    chain = tensor_list("multi_dot", x)
    if len(chain) < 2 or any(z.ndim != 2 for z in chain[1:-1]) or not {chain[0].ndim, chain[-1].ndim} <= {1, 2}:
        raise ValueError(f"multi_dot: takes two or more matrices, not {[list(z.dims) for z in chain]}")
    if len({z.dtype for z in chain}) > 1 or any(
        sizes.provably_unequal(a.dims[-1], b.dims[0]) for a, b in itertools.pairwise(chain)
    ):
        raise DTypeError(f"multi_dot: {[z.spec for z in chain]} must have one type, and sizes that follow on")
    labels = [[i, i + 1] for i in range(len(chain))]
    labels[0], labels[-1] = labels[0][-chain[0].ndim :], labels[-1][: chain[-1].ndim]
    return contract(chain, labels, labels[0][:-1] + labels[-1][1:])


@api
def householder_product(x: Tensor, tau: Tensor, name: Name = None) -> Tensor:
    """The first columns of the product of Householder reflections, given as LAPACK's `geqrf` leaves them.

    >>> paddle.linalg.householder_product(paddle.ones([2, 1]), paddle.ones([1])).tolist()
    [[0.0], [-1.0]]
    """
    linalg.require_matrices("householder_product", x.spec, square=False)
    *batch, m, n = x.dims
    if m < n or tau.dtype is not x.dtype or tau.dims[:-1] != tuple(batch) or not tau.ndim or tau.dims[-1] > n:
        raise ArgumentError(
            f"householder_product: x {x.spec} must be no wider than tall, "
            f"and tau {tau.spec} hold at most a factor for each column"
        )
    out = movement.expand(diagonals.eye(m, n, x.dtype), shape=x.dims)
    vectors = linalg.triangle(x, False, strict=True) + out
    for i in reversed(range(tau.dims[-1])):
        vector = vectors[..., i : i + 1]
        out = out - (vector * tau[..., i, None, None]) @ (adjoint(vector) @ out)
    return out


@api
def ormqr(x: Tensor, tau: Tensor, y: Tensor, left: bool = True, transpose: bool = False, name: Name = None) -> Tensor:
    """`y` times the `householder_product`, or its transpose: from the left, or else from the right.

    >>> tau, y = paddle.to_tensor([1.0, 0.0]), paddle.to_tensor([[1.0], [2.0]])
    >>> paddle.linalg.ormqr(paddle.ones([2, 2]), tau, y).tolist()
    [[-2.0], [-1.0]]
    """
    q = householder_product(x, tau).mT if transpose else householder_product(x, tau)
    first, second = (q, y) if left else (y, q)
    if (
        len(y.dims) != x.ndim
        or y.dtype is not x.dtype
        or y.dims[:-2] != x.dims[:-2]
        or first.dims[-1] != second.dims[-2]
    ):
        raise ArgumentError(f"ormqr: y {y.spec} does not fit the product {q.spec} of the reflections")
    return first @ second
