"""The primitives that CuPy computes: sorting, scans, linear algebra, FFTs, special functions and complex numbers."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from typing import Any

import cupy as cp
import cupyx
import numpy as np

from yuloh.core.op import Op
from yuloh.devices.cuda import selection


def _special(name: str) -> Callable[..., Any]:
    return lambda *arrays: getattr(importlib.import_module("cupyx.scipy.special"), name)(*arrays)


def _solver(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def solve(x: Any, *others: Any, **attrs: Any) -> Any:
        try:
            with cupyx.errstate(linalg="raise"):
                return function(x, *others, **attrs)
        except np.linalg.LinAlgError as error:
            raise ValueError(f"{name}: {str(error).lower()}, in x of shape {list(x.shape)}") from None

    return solve


def _order(x: Any, *, axis: int, descending: bool) -> Any:
    keys = cp.moveaxis(x.reshape(x.shape or 1), axis, -1)
    order = keys.shape[-1] - 1 - cp.argsort(keys[..., ::-1])[..., ::-1] if descending else cp.argsort(keys)
    return cp.moveaxis(order, -1, axis).reshape(x.shape)


def _top_order(x: Any, *, k: int, axis: int, largest: bool) -> Any:
    order = _order(x, axis=axis, descending=largest)
    return order[(slice(None),) * axis + (slice(k),)] if x.ndim else order


def _cumsum(x: Any, *, axis: int, exclusive: bool, reverse: bool) -> Any:
    source = cp.moveaxis(x, axis, -1)[..., :: -1 if reverse else 1]
    if exclusive:
        source = cp.concatenate([cp.zeros_like(source[..., :1]), source[..., :-1]], -1)
    return cp.moveaxis(cp.cumsum(source, -1, x.dtype)[..., :: -1 if reverse else 1], -1, axis)


def _running(x: Any, axis: int, combine: Callable[[Any, Any], Any]) -> Any:
    """A scan by doubling."""
    out, span = cp.moveaxis(x, axis, 0).copy(), 1
    while span < len(out):
        out[span:] = combine(out[:-span], out[span:])
        span *= 2
    return cp.moveaxis(out, 0, axis)


def _running_extreme(x: Any, *, axis: int, largest: bool) -> Any:
    leads = (x == _running(x, axis, cp.maximum if largest else cp.minimum)) | (x != x)
    return _running(leads * cp.arange(x.shape[axis]).reshape(-1, *[1] * (x.ndim - axis - 1)), axis, cp.maximum)


def _real_transform(x: Any, *, axes: Any, normalization: str, forward: bool, onesided: bool) -> Any:
    if not onesided:
        return (cp.fft.fftn if forward else cp.fft.ifftn)(x, axes=axes, norm=normalization)
    found = cp.fft.rfftn(x, axes=axes, norm=normalization if forward else _OPPOSITE[normalization])
    return found if forward else found.conj()


def _to_real(x: Any, *, axes: Any, normalization: str, forward: bool, last_dim_size: int) -> Any:
    sizes = [*[x.shape[axis] for axis in axes[:-1]], last_dim_size or 2 * (x.shape[axes[-1]] - 1)]
    norm = _OPPOSITE[normalization] if forward else normalization
    # One axis at a time, as cuFFT's result is undefined where the input is not exactly Hermitian.
    x = x.conj() if forward else x
    x = cp.fft.ifftn(x, axes=axes[:-1], norm=norm) if axes[:-1] else x.copy()
    ends = cp.moveaxis(x, axes[-1], 0)
    ends.imag[0] = 0
    if sizes[-1] % 2 == 0:
        ends.imag[sizes[-1] // 2 : sizes[-1] // 2 + 1] = 0
    return cp.fft.irfft(x, sizes[-1], axes[-1], norm)


def _solve(x: Any, y: Any) -> Any:
    batch = np.broadcast_shapes(x.shape[:-2], y.shape[:-2])
    return cp.linalg.solve(*[cp.broadcast_to(z, batch + z.shape[-2:]) for z in (x, y)])


def _solve_triangle(x: Any, y: Any, *, upper: bool, unitriangular: bool) -> Any:
    triangle = (cp.triu if upper else cp.tril)(x, int(unitriangular) * (1 if upper else -1))
    return _solve(triangle + cp.eye(x.shape[-1], dtype=x.dtype) if unitriangular else triangle, y)


def _cholesky(x: Any, *, upper: bool) -> Any:
    lower = cp.tril(x.swapaxes(-1, -2) if upper else x)
    found = cp.linalg.cholesky(lower + cp.tril(lower, -1).conj().swapaxes(-1, -2))
    return found.swapaxes(-1, -2) if upper else found


def _searchsorted(sequence: Any, values: Any, *, right: bool, dtype: Any) -> Any:
    """A bisection of every row at once."""
    size, count, missing = sequence.shape[-1], cp.zeros(values.shape, np.int64), values != values
    for bit in reversed(range(size.bit_length())):
        trial = count + (1 << bit)
        at = cp.minimum(trial, size) - 1
        probe = sequence[at] if sequence.ndim == 1 else cp.take_along_axis(sequence, at, -1)
        passed = (probe <= values) | missing if right else (probe < values) | (missing & (probe == probe))
        count = cp.where(passed & (trial <= size), trial, count)
    return count


def _multinomial(key: Any, weights: Any, *, num_samples: int, replacement: bool) -> Any:
    needed, rows = 1 if replacement else num_samples, cp.atleast_2d(weights).astype(np.float64)
    if not ((cp.isfinite(rows) & (rows >= 0)).all() & ((rows > 0).sum(1) >= needed).all()):
        raise ValueError(f"multinomial: each row of x must be finite, not negative, and have {needed} positive weights")
    draws = cp.random.Generator(cp.random.Philox4x3210(key.tolist(), size=4096))
    if replacement or num_samples == 1:
        totals = rows.cumsum(1)
        points = (1 - draws.random((len(rows), num_samples))) * totals[:, -1:]
        drawn = _searchsorted(totals, points, right=False, dtype=None)
    else:
        drawn = cp.argsort(-cp.log(draws.random(rows.shape)) / rows)[:, :num_samples]
    return drawn.reshape(*weights.shape[:-1], num_samples)


def _nucleus_sample(key: Any, x: Any, mass: Any, least: Any) -> Any:
    """A negative word keeps its weight, so that it is refused."""
    order = _order(x, axis=1, descending=True)
    values = cp.take_along_axis(x, order, 1)
    kept = (_cumsum(values, axis=1, exclusive=True, reverse=False) < mass) & (values >= least)
    kept[:, 0] = True
    return cp.take_along_axis(
        order, _multinomial(key, values * (kept | (values < 0)), num_samples=1, replacement=True), 1
    )


_OPPOSITE = {"forward": "backward", "backward": "forward", "ortho": "ortho"}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _special(name) for name in ("erfinv", "digamma", "i0", "i1", "i0e", "i1e")},
    "polygamma": lambda x, n: _special("polygamma")(cp.asarray(n), x),
    **{name: functools.partial(function, cp) for name, function in selection.FUNCTIONS.items()},
    "nonzero": cp.argwhere,
    "searchsorted": _searchsorted,
    "multinomial": _multinomial,
    "nucleus_sample": _nucleus_sample,
    "sort_order": _order,
    "top_order": _top_order,
    "cumsum": _cumsum,
    "cumprod": lambda x, axis: cp.cumprod(x, axis, x.dtype),
    "logcumsumexp": lambda x, axis: _running(x, axis, cp.logaddexp),
    "running_extreme": _running_extreme,
    "fft_c2c": lambda x, axes, normalization, forward: (cp.fft.fftn if forward else cp.fft.ifftn)(
        x, axes=axes, norm=normalization
    ),
    "fft_r2c": _real_transform,
    "fft_c2r": _to_real,
    "solve": _solver("solve", _solve),
    "solve_triangle": _solver("triangular_solve", _solve_triangle),
    "inverse": _solver("inverse", cp.linalg.inv),
    "cholesky": _solver("cholesky", _cholesky),
    "det": cp.linalg.det,
    "sign_and_logdet": cp.linalg.slogdet,
    "eigh": lambda x, UPLO: cp.linalg.eigh(x, UPLO),
    "svd": lambda x, full_matrices: cp.linalg.svd(x, full_matrices),
    "svdvals": lambda x: cp.linalg.svd(x, compute_uv=False),
    "qr": lambda x, mode: cp.linalg.qr(x, mode),
    # What is left for these is complex.
    "cast": lambda x, dtype: (x if dtype.kind in "cb" else x.real).astype(dtype.numpy),
    "sum": lambda x, axis, keepdim: x.sum(axis, keepdims=keepdim),
    "prod": lambda x, axis, keepdim: x.prod(axis, keepdims=keepdim),
    "gemm": cp.matmul,
    "real": lambda x: x.real.copy(),
    "imag": lambda x: x.imag.copy(),
    "complex": lambda x, y: cp.stack(cp.broadcast_arrays(x, y), -1).view(np.result_type(x.dtype, "F"))[..., 0],
    "rsqrt": lambda x: 1 / cp.sqrt(x),
    "sigmoid": lambda x: cp.where(x.real >= 0, 1 / (1 + cp.exp(-x)), cp.exp(x) / (1 + cp.exp(x))),
    "sign": lambda x: cp.where(x == 0, 0, x / abs(x)),
    "elementwise_pow": cp.power,
}


def function_for(op: Op, specs: list[Any]) -> Callable[..., Any] | None:
    """`specs` are those of the operands, then of the results."""
    if not all(spec.dtype.is_native or op.widen for spec in specs) or 0 in specs[0].shape:
        return None
    if isinstance(op.numpy, np.ufunc) and op.elementwise and op.name not in FUNCTIONS:
        function = getattr(cp, op.numpy.__name__, None)
        wanted = "".join(spec.dtype.numpy.char for spec in specs[:-1]) + "->"
        return function if any(each.startswith(wanted) for each in getattr(function, "types", ())) else None
    return FUNCTIONS.get(op.name)
