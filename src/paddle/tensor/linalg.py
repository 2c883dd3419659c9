"""Norms, factorizations and solvers. Matrices are the last two axes, and any before them are a batch."""

from __future__ import annotations

import itertools
import math
from typing import Any

from paddle._lazy import lazy_attributes
from paddle.base.arguments import Axes, DTypeLike, Name, Tensors, api, as_operand, one_of, tensor_list, write_to
from paddle.framework.dtype import finfo
from paddle.tensor.einsum import contract
from paddle.tensor.random import randn
from paddle.tensor.reduction import in_dtype
from yuloh.core import dtypes, sizes
from yuloh.core.errors import ArgumentError, DTypeError
from yuloh.core.spec import normalize_axes
from yuloh.core.tensor import Tensor, array_of
from yuloh.ops import creation, diagonals, linalg, movement, reduce
from yuloh.ops import elementwise as ew
from yuloh.ops import math as functions
from yuloh.ops.linalg import adjoint, row

__getattr__ = lazy_attributes(
    __name__,
    {
        "paddle.tensor": """
            bincount bmm cross diagonal dot histogram histogram_bin_edges histogramdd matmul matrix_transpose mv t t_
            transpose transpose_ vecdot
        """
    },
)


@api(ord="p")
def vector_norm(
    x: Tensor,
    p: float = 2.0,
    axis: Axes = None,
    keepdim: bool = False,
    name: Name = None,
    *,
    dtype: DTypeLike = None,
    out: Tensor | None = None,
) -> Tensor:
    """`sum(abs(x) ** p) ** (1 / p)` over the axes. 0 counts what is not zero, and the infinities take an extreme.

    >>> paddle.linalg.vector_norm(paddle.to_tensor([3.0, 4.0])).item()
    5.0
    """
    if not isinstance(p, (int, float)):
        raise DTypeError(f"vector_norm: p must be a number, not {p!r}")
    x = in_dtype(x, dtype)
    ew.require_kinds("vector_norm", x._spec.dtype, "fc")
    return write_to(out, linalg.vector_norm(x, p=p, axis=normalize_axes("norm", axis, x.ndim), keepdim=bool(keepdim)))


@api(ord="p")
def matrix_norm(x: Tensor, p: Any = "fro", axis: Axes = (-2, -1), keepdim: bool = False, name: Name = None) -> Tensor:
    """A norm over two axes: "fro", "nuc", or the largest (if negative, smallest) gain in the 1, 2 or infinity norm.

    >>> paddle.linalg.matrix_norm(paddle.to_tensor([[1.0, 2.0], [3.0, 4.0]]), 1).item()
    6.0
    """
    one_of("matrix_norm", "p", p, ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf))
    if not isinstance(axis, (list, tuple)) or len(axis) != 2:
        raise ValueError(f"matrix_norm: axis must name two axes, not {axis}")
    axes = diagonals.plane("matrix_norm", len(x.dims), *axis)
    if p == "fro":
        return vector_norm(x, 2, axes, keepdim)
    moved = movement.transpose(x, perm=(*[i for i in range(x.ndim) if i not in axes], *axes))
    gains = linalg.svdvals(moved) if p in ("nuc", 2, -2) else vector_norm(moved, 1, -2 if abs(p) == 1 else -1)
    norm = vector_norm(gains, 1 if p == "nuc" else math.copysign(math.inf, p), -1)
    return movement.reshape(norm, shape=reduce.reduced_shape(x.dims, axes, keepdim))


@api(ord="p", A="x")
def norm(
    x: Tensor,
    p: Any = None,
    axis: Axes = None,
    keepdim: bool = False,
    out: Tensor | None = None,
    dtype: DTypeLike = None,
    name: Name = None,
) -> Tensor:
    """`matrix_norm` if `axis` names two axes, and otherwise `vector_norm`. By default, the root of the squares' sum.

    >>> paddle.linalg.norm(paddle.to_tensor([[3.0, 4.0], [6.0, 8.0]]), axis=1).tolist()
    [5.0, 10.0]
    """
    x = in_dtype(x, dtype)
    count = len(axis) if isinstance(axis, (list, tuple)) else 1
    if count > 2 or (p == "nuc" and axis is not None and count != 2):
        raise ValueError(f"norm: axis {axis} does not suit p={p!r}; name one axis for a vector, or two for a matrix")
    if count == 2 or p == "nuc":
        return write_to(out, matrix_norm(x, "fro" if p is None else p, axis or (-2, -1), keepdim))
    return write_to(out, vector_norm(x, 2 if p in (None, "fro") else p, axis, keepdim))


@api
def dist(x: Tensor, y: Tensor, p: float = 2, name: Name = None) -> Tensor:
    """The `vector_norm` of `x - y`.

    >>> paddle.dist(paddle.to_tensor([3.0, 4.0]), paddle.zeros([2])).item()
    5.0
    """
    return vector_norm(ew.subtract(x, y), p)


@api(x1="x", x2="y")
def cdist(
    x: Tensor, y: Tensor, p: float = 2.0, compute_mode: str = "use_mm_for_euclid_dist_if_necessary", name: Name = None
) -> Tensor:
    """The distance of each row of `x` from each of `y`. A matrix product is quicker for p=2, but less exact.

    >>> paddle.cdist(paddle.zeros([1, 2]), paddle.to_tensor([[3.0, 4.0], [0.0, 1.0]])).tolist()
    [[5.0, 1.0]]
    """
    modes = ("use_mm_for_euclid_dist_if_necessary", "use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist")
    one_of("cdist", "compute_mode", compute_mode, modes)
    if min(len(x.dims), len(y.dims)) < 2 or sizes.provably_unequal(x.dims[-1], y.dims[-1]) or p < 0:
        raise ArgumentError(f"cdist: {list(x.dims)} and {list(y.dims)} must hold equally long rows, and p={p} be >= 0")
    few = all(sizes.provably_less(z.dims[-2], 26) for z in (x, y))
    if p != 2 or compute_mode == modes[2] or (compute_mode == modes[0] and few):
        return vector_norm(x[..., None, :] - y[..., None, :, :], p, -1)
    squares = (x * x).sum(-1)[..., None] + row((y * y).sum(-1)) - 2 * (x @ adjoint(y))
    return ew.where(squares <= 0, 0, ew.sqrt(ew.where(squares <= 0, 1, squares)))


@api
def pdist(x: Tensor, p: float = 2.0, name: Name = None) -> Tensor:
    """The distance of each row of a matrix from each later one, as a vector.

    >>> paddle.pdist(paddle.to_tensor([[0.0], [1.0], [3.0]])).tolist()
    [1.0, 3.0, 2.0]
    """
    if len(x.dims) != 2:
        raise ArgumentError(f"pdist: x must be a matrix, not of shape {list(x.dims)}")
    return cdist(x, x, p, "donot_use_mm_for_euclid_dist")[diagonals.offsets(x.dims[0], x.dims[0]) > 0]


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


def _check_weights(name: str, weights: Tensor, count: Any) -> Tensor:
    values = None if weights._storage.symbolic else array_of(weights)
    bad = values is not None and ((values < 0).any() or (name == "fweights" and (values % 1).any()))
    if weights.ndim != 1 or sizes.provably_unequal(weights.dims[0], count) or bad:
        raise ValueError(f"cov: {name} must be {count} {'whole ' * (name == 'fweights')}numbers, none negative")
    return weights


@api
def cov(
    x: Tensor,
    rowvar: bool = True,
    ddof: bool = True,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
    name: Name = None,
) -> Tensor:
    """The covariances of the rows, or columns. Each observation comes `fweights` times and counts `aweights`.

    >>> paddle.linalg.cov(paddle.to_tensor([[0.0, 2.0], [4.0, 0.0]])).tolist()
    [[2.0, -4.0], [-4.0, 8.0]]
    """
    if len(x.dims) not in (1, 2):
        raise ValueError(f"cov: x must be a vector or a matrix, not of shape {list(x.dims)}")
    x = row(x) if x.ndim == 1 else x if rowvar else x.T
    ones = creation.full(shape=x.dims[1:], value=1, dtype=x.dtype)
    counts, importance = (
        ones if given is None else ew.to(_check_weights(label, given, x.dims[1]), x.dtype)
        for label, given in (("fweights", fweights), ("aweights", aweights))
    )
    weights = counts * importance
    total = weights.sum()
    centered = x - (x * weights).sum(1, keepdim=True) / total
    freedom = total - (weights * importance).sum() / total if ddof else total
    return ((centered * weights) @ adjoint(centered) / ew.where(functions.real(freedom) > 0, freedom, 0)).squeeze()


@api
def corrcoef(x: Tensor, rowvar: bool = True, name: Name = None) -> Tensor:
    """Pearson's correlations of the rows, or columns.

    >>> paddle.linalg.corrcoef(paddle.to_tensor([[0.0, 1.0, 2.0], [4.0, 2.0, 0.0]])).tolist()
    [[1.0, -1.0], [-1.0, 1.0]]
    """
    ew.require_kinds("corrcoef", x._spec.dtype, "f")
    covariance = cov(x, rowvar)
    if not covariance.ndim:
        return covariance / covariance
    spread = ew.sqrt(linalg.diagonal_of(covariance))
    return functions.clip(covariance / spread[:, None] / spread, -1, 1)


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
    linalg.require_matrices("cholesky_solve", y._spec, square=True)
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
    linalg.require_matrices("svd_lowrank", x._spec, square=False)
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
    linalg.require_matrices("pca_lowrank", x._spec, square=False)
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
    linalg.require_matrices("matrix_rank", x._spec, square=hermitian)
    if tol is not None and (atol is not None or rtol is not None):
        raise ValueError("matrix_rank: takes tol, or atol and rtol, not both")
    atol = tol if atol is None else atol
    absolute = as_operand(0 if atol is None else atol, dtypes.float64)
    if rtol is None:
        rtol = 0 if tol is not None else ew.where(absolute > 0, 0, _usual_tolerance(x))
    return _above(ew.abs(eigvalsh(x)) if hermitian else svdvals(x), absolute, rtol).sum(-1)


def _pseudo_inverse(u: Tensor, values: Tensor, vh: Tensor, kept: Tensor) -> Tensor:
    return (adjoint(vh) * row(ew.where(kept, 1 / ew.where(kept, values, 1), 0))) @ adjoint(u)


@api(A="x")
def pinv(x: Tensor, rcond: Any = 1e-15, hermitian: bool = False, name: Name = None) -> Tensor:
    """The pseudo-inverse, without the singular values below `rcond` times the largest.

    >>> paddle.linalg.pinv(paddle.to_tensor([[2.0, 0.0]]))[0].tolist()
    [0.5]
    """
    if hermitian:
        values, vectors = eigh(x)
        return _pseudo_inverse(vectors, values, adjoint(vectors), _above(ew.abs(values), 0, rcond))
    u, s, vh = svd(x)
    return _pseudo_inverse(u, s, vh, _above(s, 0, rcond))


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
        raise ValueError(f"lstsq: x {x._spec} and y {y._spec} must be equally tall matrices of one type")
    u, s, vh = svd(x)
    kept = _above(s, 0, _usual_tolerance(x) if rcond is None else rcond)
    solution = _pseudo_inverse(u, s, vh, kept) @ y
    nothing = creation.full(shape=(0,), value=0, dtype=s.dtype)
    has_residuals = driver != "gelsy" and sizes.provably_less(x.dims[-1], x.dims[-2])
    residuals = (ew.abs(x @ solution - y) ** 2).sum(-2) if has_residuals else nothing
    rank = ew.to(nothing if driver == "gels" else kept.sum(-1), dtypes.int32)
    return solution, residuals, rank, s if driver in ("gelsd", "gelss") else nothing


@api
def matrix_power(x: Tensor, n: int, name: Name = None) -> Tensor:
    """`x` multiplied by itself `n` times, or its inverse `-n` times.

    >>> paddle.linalg.matrix_power(paddle.to_tensor([[1.0, 1.0], [0.0, 1.0]]), 5).tolist()
    [[1.0, 5.0], [0.0, 1.0]]
    """
    linalg.require_matrices("matrix_power", x._spec, square=True)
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
    return ew.exp(x) if x._spec.size == 1 else linalg.matrix_exp(x)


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
        raise DTypeError(f"multi_dot: {[z._spec for z in chain]} must have one type, and sizes that follow on")
    labels = [[i, i + 1] for i in range(len(chain))]
    labels[0], labels[-1] = labels[0][-chain[0].ndim :], labels[-1][: chain[-1].ndim]
    return contract(chain, labels, labels[0][:-1] + labels[-1][1:])


@api
def householder_product(x: Tensor, tau: Tensor, name: Name = None) -> Tensor:
    """The first columns of the product of Householder reflections, given as LAPACK's `geqrf` leaves them.

    >>> paddle.linalg.householder_product(paddle.ones([2, 1]), paddle.ones([1])).tolist()
    [[0.0], [-1.0]]
    """
    linalg.require_matrices("householder_product", x._spec, square=False)
    *batch, m, n = x.dims
    if m < n or tau._spec.dtype is not x.dtype or tau.dims[:-1] != tuple(batch) or not tau.ndim or tau.dims[-1] > n:
        raise ArgumentError(
            f"householder_product: x {x._spec} must be no wider than tall, "
            f"and tau {tau._spec} hold at most a factor for each column"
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
        raise ArgumentError(f"ormqr: y {y._spec} does not fit the product {q._spec} of the reflections")
    return first @ second
