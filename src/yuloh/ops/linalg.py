"""Factorizations and solvers, by LAPACK, over the last two axes. Their gradients are the textbook ones."""

from __future__ import annotations

import importlib
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.errors import ArgumentError, DTypeError
from yuloh.core.op import composite, primitive
from yuloh.core.sizes import minimum, provably_less, provably_unequal
from yuloh.core.spec import Spec, broadcast_shapes
from yuloh.core.tensor import Tensor
from yuloh.ops import diagonals
from yuloh.ops import elementwise as ew
from yuloh.ops import math as functions
from yuloh.ops.creation import filled
from yuloh.ops.elementwise import Grads, Needs
from yuloh.ops.matmul import swapped
from yuloh.ops.movement import concat, pad, unsqueeze
from yuloh.ops.vectors import vector_norm


def require_matrices(name: str, x: Spec, *, square: bool) -> None:
    if x.ndim < 2 or (square and provably_unequal(*x.shape[-2:])):
        raise ArgumentError(f"{name}: the last two axes of {list(x.shape)} must hold {'square ' * square}matrices")
    ew.require_kinds(name, x.dtype, "fc")


def _scipy() -> Any:
    return importlib.import_module("scipy.linalg")


def adjoint(x: Tensor) -> Tensor:
    return swapped(ew.conjugated(x))


def identity(x: Tensor) -> Tensor:
    """The identity matrix with as many columns as `x`."""
    return diagonals.eye(x.dims[-1], x.dims[-1], x.dtype)


def diagonal_of(x: Tensor) -> Tensor:
    return diagonals.diagonal(x, offset=0, axis1=x.ndim - 2, axis2=x.ndim - 1)


def row(x: Tensor) -> Tensor:
    """Vectors as rows, so that they scale the columns of matrices."""
    return unsqueeze(x, axis=(x.ndim - 1,))


def _scalars(x: Tensor) -> Tensor:
    return x[..., None, None]


def triangle(x: Tensor, upper: bool, strict: bool = False) -> Tensor:
    return diagonals.triu(x, diagonal=int(strict)) if upper else diagonals.tril(x, diagonal=-int(strict))


def _check_system(name: str, x: Spec, y: Spec) -> Spec:
    require_matrices(name, x, square=True)
    if y.ndim < 2 or provably_unequal(x.shape[-1], y.shape[-2]):
        raise ArgumentError(f"{name}: the right side {list(y.shape)} must have as many rows as {list(x.shape)}")
    if x.dtype is not y.dtype:
        raise DTypeError(f"{name}: both sides must have one type, not {x.dtype.label} and {y.dtype.label}")
    return Spec(broadcast_shapes(name, x.shape[:-2], y.shape[:-2]) + y.shape[-2:], x.dtype)


def _lapack(name: str, function: Any, *arrays: Any, **options: Any) -> Any:
    if function is np.linalg.svd and not np.isfinite(arrays[0]).all():  # on which LAPACK may never return
        raise ValueError(f"{name}: x holds NaN or infinity, so it has no singular values")
    try:
        return function(*arrays, **options)
    except np.linalg.LinAlgError as error:
        raise ValueError(f"{name}: {str(error).lower()}, in x of shape {list(arrays[0].shape)}") from None


@primitive(widen=True)
def solve(x: Spec, y: Spec) -> Spec:
    return _check_system("solve", x, y)


@solve.kernel
def _solve_numpy(x: np.ndarray, y: np.ndarray) -> Any:
    # NumPy 1 would read a right side with one axis fewer as vectors.
    return _lapack("solve", np.linalg.solve, x, y[(None,) * (x.ndim - y.ndim)])


@solve.gradient
def _solve_vjp(grad: Tensor, x: Tensor, y: Spec, *, out: Tensor, needs: Needs) -> Grads:
    by_y = solve(adjoint(x), grad)
    return -(by_y @ adjoint(out)) if needs[0] else None, by_y


@primitive("solve_triangle", widen=True)
def triangular_solve(x: Spec, y: Spec, *, upper: bool, unitriangular: bool) -> Spec:
    """`solve`, reading one triangle of `x`, and with `unitriangular` taking its diagonal as ones."""
    return _check_system("triangular_solve", x, y)


@triangular_solve.kernel
def _triangular_solve_numpy(x: np.ndarray, y: np.ndarray, *, upper: bool, unitriangular: bool) -> Any:
    if x.ndim == y.ndim == 2 and x.size and y.size:
        options = {"lower": not upper, "unit_diagonal": unitriangular, "check_finite": False}
        return _lapack("triangular_solve", _scipy().solve_triangular, x, y, **options)
    if not upper:  # reversed, it is an upper triangle, which LU factorizes without exchanging rows
        found = _triangular_solve_numpy(x[..., ::-1, ::-1], y[..., ::-1, :], upper=True, unitriangular=unitriangular)
        return found[..., ::-1, :].copy()
    return _solve_numpy(np.triu(x, 1) + np.eye(x.shape[-1], dtype=x.dtype) if unitriangular else np.triu(x), y)


@triangular_solve.gradient
def _triangular_solve_vjp(grad: Tensor, x: Tensor, y: Spec, *, out: Tensor, upper: bool, unitriangular: bool) -> Grads:
    by_y = triangular_solve(adjoint(x), grad, upper=not upper, unitriangular=unitriangular)
    return -triangle(by_y @ adjoint(out), upper, unitriangular), by_y


def left_divide(x: Tensor, y: Tensor, upper: bool, unit: bool = False) -> Tensor:
    """`inverse(x) @ y`, for a triangular `x`."""
    return triangular_solve(x, y, upper=upper, unitriangular=unit)


def _right_divide_adjoint(y: Tensor, x: Tensor, upper: bool) -> Tensor:
    """`y @ inverse(adjoint(x))`, for a triangular `x`."""
    return adjoint(left_divide(x, adjoint(y), upper))


@primitive(widen=True)
def inverse(x: Spec) -> Spec:
    require_matrices("inverse", x, square=True)
    return x


inverse.kernel(lambda x: _lapack("inverse", np.linalg.inv, x))


@inverse.gradient
def _inverse_vjp(grad: Tensor, x: Spec, *, out: Tensor) -> Grads:
    return (-(adjoint(out) @ grad @ adjoint(out)),)


@primitive(widen=True)
def cholesky(x: Spec, *, upper: bool) -> Spec:
    require_matrices("cholesky", x, square=True)
    return x


@cholesky.kernel
def _cholesky_numpy(x: np.ndarray, *, upper: bool) -> Any:
    lower = _lapack("cholesky", np.linalg.cholesky, x.swapaxes(-1, -2) if upper else x)
    return lower.swapaxes(-1, -2) if upper else lower


@cholesky.gradient
def _cholesky_vjp(grad: Tensor, x: Spec, *, out: Tensor, upper: bool) -> Grads:
    """The symmetric gradient, as `x` is symmetric."""
    lower, grad = (adjoint(out), adjoint(grad)) if upper else (out, grad)
    inner = triangle(adjoint(lower) @ grad, False) * (1 - identity(lower) / 2)
    found = adjoint(left_divide(adjoint(lower), adjoint(left_divide(adjoint(lower), inner, True)), True))
    return ((found + adjoint(found)) / 2,)


@primitive(widen=True)
def det(x: Spec) -> Spec:
    require_matrices("det", x, square=True)
    return Spec(x.shape[:-2], x.dtype)


det.kernel(np.linalg.det)


@det.gradient
def _det_vjp(grad: Tensor, x: Tensor) -> Grads:
    return (_scalars(grad) * ew.conjugated(cofactors(x)),)


@primitive(widen=True)
def cofactors(x: Spec, *directions: Spec) -> Spec:
    """The derivative of `det`, which a singular matrix has too; differentiated once more along each direction."""
    return x


def _diagonal_adjugate(values: np.ndarray, directions: Sequence[np.ndarray]) -> np.ndarray:
    """The derivative of the adjugate at `diag(values)`, over the determinant there, by the product rule.

    `x @ adjugate == det * I` gives the derivative along a set of directions from those along its subsets.
    """
    eye = np.eye(values.shape[-1])
    found: dict[tuple[int, ...], np.ndarray] = {(): eye / values[..., None]}
    for count in range(1, len(directions) + 1):
        for subset in itertools.combinations(range(len(directions)), count):
            terms = [directions[i] @ found[tuple(j for j in subset if j != i)] for i in subset]
            found[subset] = (terms[0].trace(0, -2, -1)[..., None, None] * eye - sum(terms)) / values[..., None]
    return found[tuple(range(len(directions)))]


def _cofactors_by_svd(x: np.ndarray, *directions: np.ndarray) -> np.ndarray:
    """The result is a polynomial in the singular values, so it is its own mean over a circle around the smallest.

    With the next larger one as the radius, nothing on that circle is near enough to singular for its terms to cancel.
    """
    small, large = len(directions) + 1, x.shape[-1] - len(directions) - 1
    if large < 0:
        return np.zeros_like(x)
    finite = np.isfinite(x).all((-2, -1), keepdims=True)
    u, s, vh = np.linalg.svd(np.where(finite, x, 0))
    v, uh = vh.conj().swapaxes(-1, -2), u.conj().swapaxes(-1, -2)
    radius = s[..., max(large - 1, 0), None]
    relative, turned, total = s / np.where(radius == 0, 1, radius), [uh @ each @ v for each in directions], 0
    for point in 2 * np.exp(2j * np.pi * np.arange(small + 1) / (small + 1)):
        moved = relative[..., large:] + point
        values = np.concatenate([np.maximum(relative[..., :large], 1), moved], -1)
        total = total + moved.prod(-1)[..., None, None] * _diagonal_adjugate(values, turned)
    factor = np.linalg.det(u @ vh) * s[..., :large].prod(-1) / (small + 1)
    out = (factor[..., None, None] * (v @ total @ uh)).swapaxes(-1, -2)
    return np.where(finite, out if x.dtype.kind == "c" else out.real, np.nan)


@cofactors.kernel
def _cofactors_numpy(x: np.ndarray, *directions: np.ndarray) -> Any:
    x = x.astype(np.promote_types(x.dtype, np.float64))
    if directions:
        return _cofactors_by_svd(x, *directions)
    determinants = np.linalg.det(x)
    awkward = (abs(determinants) < np.finfo(np.float64).tiny) | np.isinf(determinants)
    inverted = np.linalg.inv(np.where(awkward[..., None, None], np.eye(x.shape[-1]), x))
    out = determinants[..., None, None] * inverted.swapaxes(-1, -2)
    if awkward.any():
        out[awkward] = _cofactors_by_svd(x[awkward])
    return out


@cofactors.gradient
def _cofactors_vjp(grad: Tensor, x: Tensor, *directions: Tensor, needs: Needs) -> Grads:
    """A derivative is symmetric in its directions, so `grad` joins them, or takes the place of one."""
    kept = [directions, *[directions[:i] + directions[i + 1 :] for i in range(len(directions))]]
    along = ew.conjugated(grad)
    return tuple(ew.conjugated(cofactors(x, *rest, along)) if need else None for rest, need in zip(kept, needs))


@primitive(widen=True)
def sign_and_logdet(x: Spec) -> list[Spec]:
    require_matrices("slogdet", x, square=True)
    return [Spec(x.shape[:-2], x.dtype), Spec(x.shape[:-2], dtypes.real_dtype(x.dtype))]


sign_and_logdet.kernel(lambda x: tuple(np.linalg.slogdet(x)))


@sign_and_logdet.gradient
def _sign_and_logdet_vjp(grads: tuple[Tensor, ...], x: Tensor, *, out: tuple[Tensor, ...]) -> Grads:
    scale = functions.complex(grads[1], functions.imag(grads[0] * ew.conj(out[0]))) if x.dtype.is_complex else grads[1]
    return (_scalars(scale) * adjoint(inverse(x)),)


def _nonzero(x: Tensor) -> Tensor:
    return ew.where(ew.equal(x, 0), 1, x)


def _over_gaps(x: Tensor, values: Tensor) -> Tensor:
    """`x[i, j] / (values[j] - values[i])`, with 0 wherever `x` is 0 or `i == j`."""
    skipped = ew.equal(x, 0) & ew.equal(row(values), values[..., None]) | ew.equal(identity(x), 1)
    return ew.where(skipped, 0, x / ew.where(skipped, 1, row(values) - values[..., None]))


@primitive(widen=True)
def eigh(x: Spec, *, UPLO: str) -> list[Spec]:
    require_matrices("eigh", x, square=True)
    if UPLO not in ("L", "U"):
        raise ValueError(f"eigh: UPLO must be 'L' or 'U', not {UPLO!r}")
    return [Spec(x.shape[:-1], dtypes.real_dtype(x.dtype)), x]


eigh.kernel(lambda x, UPLO: tuple(_lapack("eigh", np.linalg.eigh, x, UPLO)))


@eigh.gradient
def _eigh_vjp(grads: tuple[Tensor, ...], x: Spec, *, out: tuple[Tensor, ...], UPLO: str) -> Grads:
    """The Hermitian gradient, as `x` is Hermitian."""
    values, vectors = out
    turn = adjoint(vectors) @ grads[1]
    inner = _over_gaps((turn - adjoint(turn)) / 2, values) + identity(vectors) * row(grads[0])
    return (vectors @ inner @ adjoint(vectors),)


@primitive(widen=True)
def eig(x: Spec) -> list[Spec]:
    require_matrices("eig", x, square=True)
    return [Spec(x.shape[:-1], dtypes.complex_dtype(x.dtype)), Spec(x.shape, dtypes.complex_dtype(x.dtype))]


eig.kernel(lambda x: tuple(_lapack("eig", np.linalg.eig, x)))


@eig.gradient
def _eig_vjp(grads: tuple[Tensor, ...], x: Spec, *, out: tuple[Tensor, ...]) -> Grads:
    values, vectors = out
    projected = adjoint(vectors) @ grads[1]
    projected = projected - (adjoint(vectors) @ vectors) * row(functions.real(diagonal_of(projected)))
    inner = _over_gaps(projected, ew.conj(values)) + identity(vectors) * row(grads[0])
    return (solve(adjoint(vectors), inner @ adjoint(vectors)),)


@primitive(widen=True)
def svd(x: Spec, *, full_matrices: bool) -> list[Spec]:
    require_matrices("svd", x, square=False)
    *batch, m, n = x.shape
    k = minimum(m, n)
    shapes = ((m, m), (n, n)) if full_matrices else ((m, k), (k, n))
    u, vh = (Spec((*batch, *shape), x.dtype) for shape in shapes)
    return [u, Spec((*batch, k), dtypes.real_dtype(x.dtype)), vh]


svd.kernel(lambda x, full_matrices: tuple(_lapack("svd", np.linalg.svd, x, full_matrices)))


@svd.gradient
def _svd_vjp(grads: tuple[Tensor, ...], x: Spec, *, out: tuple[Tensor, ...], full_matrices: bool) -> Grads:
    s = out[1]
    k = s.dims[-1]
    u, by_u, v, by_v = out[0][..., :k], grads[0][..., :k], adjoint(out[2])[..., :k], adjoint(grads[2])[..., :k]
    left, right = adjoint(u) @ by_u, adjoint(v) @ by_v
    turn_u, turn_v, safe = left - adjoint(left), right - adjoint(right), row(_nonzero(s))
    inner = (_over_gaps(turn_u + turn_v, s) + (turn_u - turn_v) / _nonzero(row(s) + s[..., None])) / 2
    inner = inner + identity(u) * row(grads[1])
    return ((u @ inner + (by_u - u @ left) / safe) @ adjoint(v) + u @ adjoint((by_v - v @ right) / safe),)


@primitive(widen=True)
def svdvals(x: Spec) -> Spec:
    return svd.infer(x, full_matrices=False)[1]  # type: ignore[no-any-return]


svdvals.kernel(lambda x: _lapack("svdvals", np.linalg.svd, x, compute_uv=False))


@svdvals.gradient
def _svdvals_vjp(grad: Tensor, x: Tensor) -> Grads:
    u, _, vh = svd(x, full_matrices=False)
    return ((u * row(grad)) @ vh,)


def _inverted(values: Tensor, kept: Tensor) -> Tensor:
    return ew.where(kept, 1 / ew.where(kept, values, 1), 0)


@composite(fuse=False)
def pseudo_inverse(x: Tensor, u: Tensor, s: Tensor, vh: Tensor, kept: Tensor) -> Tensor:
    """From the `svd` of `x`, and which values count. Unlike theirs, its gradient is finite where two are equal."""
    return (adjoint(vh) * row(_inverted(s, kept))) @ adjoint(u)


@pseudo_inverse.gradient
def _pseudo_inverse_vjp(
    grad: Tensor, x: Tensor, u: Tensor, s: Tensor, vh: Tensor, kept: Tensor, *, out: Tensor
) -> Grads:
    """Golub and Pereyra's, for a constant rank; and what that lacks if the values left out are not 0."""

    def chain(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
        return (a @ b) @ c if provably_less(*x.dims[-2:]) else a @ (b @ c)

    # It holds the square of the inverse, so it is worked out where the smallest value kept is 1.
    inverted = _inverted(s, kept)[..., None]
    unit = _nonzero(ew.detach(vector_norm(inverted, p=float("inf"), axis=(x.ndim - 2,), keepdim=True)))
    x, s, out, inverted = x * unit, row(s) * unit, out / unit, inverted / unit
    flipped, by_flipped = adjoint(out), adjoint(grad)
    left, right = chain(by_flipped, out, flipped), chain(flipped, out, by_flipped)
    found = left - chain(x, out, left) + right - chain(right, out, x) - chain(flipped, grad, flipped)
    turned = adjoint(u) @ by_flipped @ adjoint(vh)
    ratio = ew.where(row(kept), 0, inverted * s)
    weights = inverted * inverted * ratio / ((1 - ratio) * (1 + ratio))
    across = [weights * (ratio * part + adjoint(part)) for part in (turned, adjoint(turned))]
    return (found + u @ (across[0] + adjoint(across[1])) @ vh) * unit * unit, None, None, None, None


@primitive(widen=True)
def qr(x: Spec, *, mode: str) -> list[Spec]:
    require_matrices("qr", x, square=False)
    *batch, m, n = x.shape
    k = m if mode == "complete" else minimum(m, n)
    return [Spec((*batch, m, k), x.dtype), Spec((*batch, k, n), x.dtype)]


qr.kernel(lambda x, mode: tuple(np.linalg.qr(x, mode)))


@qr.gradient
def _qr_vjp(grads: tuple[Tensor, ...], x: Tensor, *, out: tuple[Tensor, ...], mode: str) -> Grads:
    """Columns beyond the square part only pass through Q."""
    k = minimum(*x.dims[-2:])
    q, by_q, r, by_r = out[0][..., :k], grads[0][..., :k], out[1][..., :k, :k], grads[1][..., :k, :]
    by_q = by_q + x[..., k:] @ adjoint(by_r[..., k:])
    mixed = r @ adjoint(by_r[..., :k]) - adjoint(by_q) @ q
    lower = triangle(mixed, False, strict=True)
    mirrored = lower + adjoint(lower) + identity(r) * functions.real(mixed)
    square = _right_divide_adjoint(by_q + q @ mirrored, r, True)
    return (concat(square, q @ by_r[..., k:], axis=x.ndim - 1),)


@primitive(widen=True)
def lu(x: Spec) -> list[Spec]:
    """L and U in one matrix; the row that each was exchanged with, from 1; and the first zero pivot, from 1, or 0."""
    require_matrices("lu", x, square=False)
    return [x, Spec((*x.shape[:-2], minimum(*x.shape[-2:])), dtypes.int32), Spec(x.shape[:-2], dtypes.int32)]


@lu.kernel
def _lu_numpy(x: np.ndarray) -> Any:
    factors, pivots, infos = x.copy(), np.zeros((*x.shape[:-2], min(x.shape[-2:])), int), np.zeros(x.shape[:-2], int)
    factorize = _scipy().get_lapack_funcs("getrf", (x,))
    for index in np.ndindex(x.shape[:-2] if x.size else (0,)):
        factors[index], pivots[index], infos[index] = factorize(x[index])
    return factors, pivots + 1, infos


@primitive()
def permutation_matrix(pivots: Spec, *, size: Any, dtype: dtypes.DType) -> Spec:
    """The P for which `x == P @ L @ U`."""
    return Spec((*pivots.shape[:-1], size, size), dtype)


@permutation_matrix.kernel
def _permutation_matrix_numpy(pivots: np.ndarray, *, size: int, dtype: dtypes.DType) -> Any:
    if pivots.shape[-1] > size or (pivots.size and not 1 <= pivots.min() <= pivots.max() <= size):
        raise ValueError(f"lu_unpack: there must be at most {size} pivots, each from 1 to {size}")
    order = np.broadcast_to(np.arange(size), (*pivots.shape[:-1], size)).copy()
    for i in range(pivots.shape[-1]):
        other = pivots[..., i, None].astype(np.intp) - 1
        taken = np.take_along_axis(order, other, -1)
        np.put_along_axis(order, other, order[..., i, None], -1)
        order[..., i, None] = taken
    return np.arange(size)[:, None] == order[..., None, :]


@composite(fuse=False)
def lu_unpack(x: Tensor, pivots: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    require_matrices("lu_unpack", x._spec, square=False)
    m, k = x.dims[-2], minimum(*x.dims[-2:])
    if pivots.ndim != x.ndim - 1 or any(map(provably_unequal, pivots.dims, (*x.dims[:-2], k))):
        raise ValueError(f"lu_unpack: pivots {list(pivots.dims)} do not belong to factors {list(x.dims)}")
    lower = triangle(x[..., :k], False, strict=True) + diagonals.eye(m, k, x.dtype)
    return permutation_matrix(pivots, size=m, dtype=x.dtype), lower, triangle(x[..., :k, :], True)


@lu.gradient
def _lu_vjp(grads: tuple[Tensor, ...], x: Spec, *, out: tuple[Tensor, ...]) -> Grads:
    """The gradient for square factors, with L or U extended by part of the identity."""
    m, n = x.shape[-2:]
    size = m + n - minimum(m, n)
    margins = (*[(0, 0)] * (x.ndim - 2), (0, size - m), (0, size - n))
    factors, grad = (pad(z, paddings=margins, pad_value=0) for z in (out[0], grads[0]))
    extension = identity(factors) * (1 - pad(filled(x, 1), paddings=margins, pad_value=0))
    lower, upper = triangle(factors, False, True) + identity(factors), triangle(factors, True) + extension
    inner = triangle(adjoint(lower) @ triangle(grad, False, True), False, True)
    inner = inner + triangle(triangle(grad, True) @ adjoint(upper), True)
    found = _right_divide_adjoint(left_divide(adjoint(lower), inner, True), upper, True)
    return (permutation_matrix(out[1], size=m, dtype=x.dtype) @ found[..., :m, :n],)


@primitive(widen=True)
def matrix_exp(x: Spec) -> Spec:
    require_matrices("matrix_exp", x, square=True)
    return x


matrix_exp.kernel(lambda x: _scipy().expm(x) if x.size else x)


@matrix_exp.gradient
def _matrix_exp_vjp(grad: Tensor, x: Tensor) -> Grads:
    """The upper right block of the exponential of [[X, G], [0, X]] is its derivative at X along G."""
    flipped, size = adjoint(x), x.dims[-1]
    rows = concat(flipped, grad, axis=x.ndim - 1), concat(filled(x, 0), flipped, axis=x.ndim - 1)
    return (matrix_exp(concat(*rows, axis=x.ndim - 2))[..., :size, size:],)
