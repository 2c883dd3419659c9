"""Running sums, products and extremes along one axis, which must exist."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.op import Op, primitive
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.elementwise import Grads
from yuloh.ops.movement import flip, narrow, pad


def shifted(x: Tensor, axis: int, value: float, reverse: bool = False) -> Tensor:
    """`x` moved one place along `axis`, or back with `reverse`, with `value` in the place left free."""
    paddings = tuple(((0, 1) if reverse else (1, 0)) if i == axis else (0, 0) for i in range(x.ndim))
    return narrow(pad(x, paddings=paddings, pad_value=value), axis, int(reverse), x.dims[axis])


@primitive(widen=True)
def cumsum(x: Spec, *, axis: int, exclusive: bool, reverse: bool) -> Spec:
    return x


@cumsum.kernel
def _cumsum_numpy(x: np.ndarray, *, axis: int, exclusive: bool, reverse: bool) -> np.ndarray:
    out = np.zeros_like(x)
    source, target = (np.moveaxis(array, axis, -1)[..., :: -1 if reverse else 1] for array in (x, out))
    if exclusive:
        source, target = source[..., :-1], target[..., 1:]
    target[...] = _running_sum(source) if x.dtype.kind in "fc" else np.cumsum(source, -1, x.dtype)
    return out


def _running_sum(x: np.ndarray) -> np.ndarray:
    """Along the last axis, with more digits than `x` has, so that rounding does not pile up."""
    wide = np.promote_types(x.dtype, np.float64)
    sums = np.cumsum(x, -1, wide)
    if x.dtype == wide:  # Knuth's two-sum gives what each addition lost
        before, after = sums[..., :-1], sums[..., 1:]
        taken = after - before
        lost = np.cumsum((before - (after - taken)) + (x[..., 1:] - taken), -1)
        np.add(after, lost, out=after, where=np.isfinite(lost))
    return sums


@cumsum.gradient
def _cumsum_vjp(grad: Tensor, x: Spec, *, axis: int, exclusive: bool, reverse: bool) -> Grads:
    return (cumsum(grad, axis=axis, exclusive=exclusive, reverse=not reverse),)


@primitive(widen=True)
def cumprod(x: Spec, *, axis: int) -> Spec:
    return x


@cumprod.kernel
def running_product(x: np.ndarray, *, axis: int) -> np.ndarray:
    """A product that overflows or vanishes does not spoil the later ones, which may be in range again."""
    if x.dtype.kind not in "fc":
        return np.cumprod(x, axis, x.dtype)
    x = x.astype(np.promote_types(x.dtype, np.float64))
    with contextlib.suppress(FloatingPointError), np.errstate(over="raise", under="raise"):
        return np.cumprod(x, axis)
    # Powers of two that keep each product near 1 are taken out of the factors, and put back at the end.
    exponents = np.rint(np.cumsum(np.nan_to_num(np.log2(np.abs(x)), posinf=0, neginf=0), axis)).astype(np.int64)
    return _times_power(np.cumprod(_times_power(x, -np.diff(exponents, axis=axis, prepend=0)), axis), exponents)


def _times_power(x: np.ndarray, exponents: np.ndarray) -> np.ndarray:
    out, exponents = np.empty_like(x), exponents.clip(-4096, 4096).astype(np.int32)
    out.real = np.ldexp(x.real, exponents)
    if x.dtype.kind == "c":
        out.imag = np.ldexp(x.imag, exponents)
    return out


@cumprod.gradient
def _cumprod_vjp(grad: Tensor, x: Tensor, *, axis: int, out: Tensor) -> Grads:
    later = _recurrence_back(ew.conjugated(x), grad, axis)
    return (ew.conjugated(shifted(out, axis, 1)) * later,)


@primitive(widen=True)
def linear_recurrence(factors: Spec, terms: Spec, *, axis: int) -> Spec:
    """`out[i] = factors[i] * out[i - 1] + terms[i]`, from 0. It divides by nothing, so zeros do no harm."""
    return terms


def _recur(factors: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Along the first axis. Two steps make one step of the same form, so each round halves the length."""
    out = terms.copy()
    if len(terms) > 1:
        out[1::2] = _recur(factors[1::2] * factors[:-1:2], factors[1::2] * terms[:-1:2] + terms[1::2])
        out[2::2] += factors[2::2] * out[1:-1:2]
    return out


@linear_recurrence.kernel
def _linear_recurrence_numpy(factors: np.ndarray, terms: np.ndarray, *, axis: int) -> np.ndarray:
    return _recur(factors.swapaxes(0, axis), terms.swapaxes(0, axis)).swapaxes(0, axis)


def _recurrence_back(factors: Tensor, terms: Tensor, axis: int) -> Tensor:
    """`out[i] = factors[i + 1] * out[i + 1] + terms[i]`."""
    backwards = shifted(flip(factors, axis=(axis,)), axis, 0), flip(terms, axis=(axis,))
    return flip(linear_recurrence(*backwards, axis=axis), axis=(axis,))


@linear_recurrence.gradient
def _linear_recurrence_vjp(grad: Tensor, factors: Tensor, terms: Spec, *, axis: int, out: Tensor) -> Grads:
    by_terms = _recurrence_back(ew.conjugated(factors), grad, axis)
    return by_terms * ew.conjugated(shifted(out, axis, 0)), by_terms


def _with_options(op: Op, start: float, x: Tensor, axis: int, exclusive: bool, reverse: bool) -> Tensor:
    x = flip(x, axis=(axis,)) if reverse else x
    out = shifted(op(x, axis=axis), axis, start) if exclusive else op(x, axis=axis)
    return flip(out, axis=(axis,)) if reverse else out


def products_along(x: Tensor, axis: int, exclusive: bool, reverse: bool) -> Tensor:
    """`cumprod` with the options of `cumsum`."""
    return _with_options(cumprod, 1, x, axis, exclusive, reverse)


def logsumexps_along(x: Tensor, axis: int, exclusive: bool, reverse: bool) -> Tensor:
    """`logcumsumexp` with the options of `cumsum`. As in Paddle, that of no elements is the lowest float."""
    lowest = float(np.finfo(np.float32 if not x.dtype.is_native else x.dtype.numpy).min)
    return _with_options(logcumsumexp, lowest, x, axis, exclusive, reverse)


@primitive(widen=True)
def logcumsumexp(x: Spec, *, axis: int) -> Spec:
    ew.require_kinds("logcumsumexp", x.dtype, "f")
    return x


# In float32, the late terms of a long sum would be lost to rounding.
logcumsumexp.kernel(lambda x, axis: np.logaddexp.accumulate(x, axis, np.float64))


@logcumsumexp.gradient
def _logcumsumexp_vjp(grad: Tensor, x: Tensor, *, axis: int) -> Grads:
    """Each result passes its gradient back to the one before, by that one's share of its sum."""
    x, grad = ew.to(x, dtypes.float64), ew.to(grad, dtypes.float64)
    out = logcumsumexp(x, axis=axis)  # again, as a rounded one is too coarse for the shares of large numbers

    def share(part: Tensor) -> Tensor:
        return ew.exp(ew.where(ew.isinf(out) & ew.equal(part, out), 0, part - out))

    return (share(x) * _recurrence_back(share(shifted(out, axis, 0)), grad, axis),)


@primitive(widen=True)
def running_extreme(x: Spec, *, axis: int, largest: bool) -> Spec:
    """The position of the largest or smallest element so far: the latest, if several tie. NaN wins."""
    ew.require_kinds("cummax" if largest else "cummin", x.dtype, "biuf")
    return Spec(x.shape, dtypes.int64)


@running_extreme.kernel
def _running_extreme_numpy(x: np.ndarray, *, axis: int, largest: bool) -> Any:
    leads = (x == (np.maximum if largest else np.minimum).accumulate(x, axis)) | (x != x)
    positions = np.arange(x.shape[axis]).reshape(-1, *[1] * (x.ndim - axis - 1))
    return np.maximum.accumulate(leads * positions, axis)
