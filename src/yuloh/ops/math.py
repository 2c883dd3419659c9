"""The less common elementwise functions, and complex numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.kinds import Elementwise
from yuloh.core.op import Op, composite, primitive
from yuloh.core.promotion import Promote
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce
from yuloh.ops.elementwise import Grads, Needs, conjugated, elementwise, special

Unary = Callable[[Tensor], Tensor]


def _smooth(
    name: str, kernel: Callable[..., Any], slope: Unary, kinds: str = "fc", formula: Unary | None = None
) -> Op[Tensor]:
    """A function of one variable, given with its derivative."""
    op = ew.transcendental(name, kernel, formula, kinds)

    @op.gradient
    def vjp(grad: Tensor, x: Tensor) -> Grads:
        return (grad * conjugated(slope(ew.widened(x))),)

    return op


def quotient(numerator: Tensor, x: Tensor, *, at_zero: float) -> Tensor:
    """`numerator / x`, which tends to `at_zero` at 0."""
    is_zero = ew.equal(x, 0)
    return ew.where(is_zero, at_zero, numerator / ew.where(is_zero, 1, x))


def xlogy(x: Any, y: Tensor) -> Tensor:
    """`x * log(y)`, which is 0 where both are."""
    return x * ew.log(ew.where(ew.equal(x, 0) & ew.equal(y, 0), 1, y))  # type: ignore[no-any-return]


def _asinh_slope(x: Tensor) -> Tensor:
    return ew.rsqrt(1 + 1j * x) * ew.rsqrt(1 - 1j * x) if x.dtype.is_complex else 1 / hypot(x, 1)


def _incomplete_gamma(name: str) -> Callable[..., Any]:
    def kernel(x: np.ndarray, y: np.ndarray) -> Any:
        if (x < 0).any() or (y < 0).any():
            raise ValueError(f"{name}: neither x nor y may be negative")
        return special(name)(x, y)

    return kernel


def _odd(half: Unary) -> Unary:
    """An odd function, from its half for what is not negative."""
    return lambda x: ew.where(ew.equal(x, 0), x, ew.sign(x) * half(ew.abs(x)))


def _half_exp(x: Tensor) -> Tensor:
    """Which overflows later than `exp`."""
    root = ew.exp(x * 0.5)
    return root * 0.5 * root


def _sinh(x: Tensor) -> Tensor:
    grown = ew.expm1(x)
    return ew.where(x < 40, (grown + grown / (grown + 1)) * 0.5, _half_exp(x))


def _cosh(x: Tensor) -> Tensor:
    grown = ew.exp(ew.abs(x))
    return ew.where(ew.abs(x) < 40, (grown + 1 / grown) * 0.5, _half_exp(ew.abs(x)))


def _area(x: Tensor, excess: Tensor) -> Tensor:
    """log(1 + excess), where `excess` tends to `2 * x` but overflows early."""
    return ew.log1p(ew.where(x < 1e17, excess, x)) + ew.where(x < 1e17, 0, ew.to(x > 0, x.dtype) * math.log(2))


def _asinh(x: Tensor) -> Tensor:
    return _area(x, x + x * x / (1 + ew.sqrt(1 + x * x)))


def _acosh(x: Tensor) -> Tensor:
    return ew.where(x < 1, math.nan, _area(x, (x - 1) + ew.sqrt((x - 1) * (x + 1))))


def _asin(x: Tensor) -> Tensor:
    return atan(x / ew.sqrt((1 - x) * (1 + x)))


def _acos(x: Tensor) -> Tensor:
    return atan(ew.sqrt((1 - x) / (1 + x))) * 2


def _atanh(x: Tensor) -> Tensor:
    return ew.log1p((x + x) / (1 - x)) * 0.5


def _atan2(y: Tensor, x: Tensor) -> Tensor:
    rise, run = ew.abs(y), ew.abs(x)
    slope = ew.where(ew.equal(rise, run), ew.sign(rise), rise / run)  # also of two zeros, or two infinities
    angle = ew.where(signbit(x), math.pi - atan(slope), atan(slope))
    return ew.where(signbit(y), -angle, angle)


def _hypot(x: Tensor, y: Tensor) -> Tensor:
    peak = ew.maximum(ew.abs(x), ew.abs(y))
    unit = ew.where((peak > 0) & (peak < math.inf), peak, 1)
    a, b = x / unit, y / unit
    return ew.where(ew.isinf(x) | ew.isinf(y), math.inf, ew.sqrt(a * a + b * b) * unit)


tan: Op = _smooth("tan", np.tan, lambda x: 1 + tan(x) ** 2, formula=lambda x: ew.sin(x) / ew.cos(x))
asin = _smooth("asin", np.arcsin, lambda x: ew.rsqrt((1 - x) * (1 + x)), formula=_asin)
acos = _smooth("acos", np.arccos, lambda x: -ew.rsqrt((1 - x) * (1 + x)), formula=_acos)
atan = _smooth("atan", np.arctan, lambda x: 1 / (x + 1j) / (x - 1j) if x.dtype.is_complex else 1 / (1 + x * x))
sinh: Op = _smooth("sinh", np.sinh, lambda x: cosh(x), formula=_odd(_sinh))
cosh: Op = _smooth("cosh", np.cosh, lambda x: sinh(x), formula=_cosh)
asinh = _smooth("asinh", np.arcsinh, _asinh_slope, formula=_odd(_asinh))
acosh = _smooth("acosh", np.arccosh, lambda x: ew.rsqrt(x - 1) * ew.rsqrt(x + 1), formula=_acosh)
atanh = _smooth("atanh", np.arctanh, lambda x: 1 / ((1 - x) * (1 + x)), formula=_odd(_atanh))
log2 = _smooth("log2", np.log2, lambda x: 1 / (x * math.log(2)), formula=lambda x: ew.log(x) * math.log2(math.e))
log10 = _smooth("log10", np.log10, lambda x: 1 / (x * math.log(10)), formula=lambda x: ew.log(x) * math.log10(math.e))
erfinv: Op = _smooth("erfinv", special("erfinv"), lambda x: ew.exp(erfinv(x) ** 2) * (math.pi**0.5 / 2), "f")
lgamma = _smooth("lgamma", special("gammaln"), lambda x: digamma(x), "f")
digamma: Op = _smooth("digamma", special("digamma"), lambda x: polygamma(x, n=1), "f")
polygamma: Op = elementwise("polygamma", lambda x, n: special("polygamma")(n, x), Promote.FLOAT, "f")
gammaincc = elementwise("gammaincc", _incomplete_gamma("gammaincc"), Promote.FLOAT, "f")
gammainc = elementwise("gammainc", _incomplete_gamma("gammainc"), Promote.FLOAT, "f")
atan2 = ew.transcendental("atan2", np.arctan2, _atan2, "f")
nextafter = elementwise("nextafter", np.nextafter, Promote.FLOAT, "f")
nextafter.widen = False
signbit = ew.predicate("signbit", np.signbit, "iuf", Elementwise(formula=lambda x: (x < 0) | (1 / x < 0)))
gcd = elementwise("gcd", np.gcd, kinds="iu")
lcm = elementwise("lcm", np.lcm, kinds="iu")
left_shift = elementwise("left_shift", np.left_shift, kinds="iu")
right_shift = elementwise("right_shift", np.right_shift, kinds="iu")
exponent_of = elementwise("exponent_of", lambda x: np.frexp(x)[1], kinds="f")
real = elementwise("real", np.real, Promote.NONE, result=dtypes.real_dtype)
imag = elementwise("imag", np.imag, Promote.NONE, result=dtypes.real_dtype)


@polygamma.gradient
def _polygamma_vjp(grad: Tensor, x: Tensor, *, n: int) -> Grads:
    return (grad * polygamma(x, n=n + 1),)


@gammainc.gradient
def _gammainc_vjp(grad: Tensor, x: Tensor, y: Tensor) -> Grads:
    """As in Paddle, only the limit of the integral has a gradient."""
    x, y = ew.to(x, dtypes.float64), ew.to(y, dtypes.float64)  # as the terms cancel
    return None, grad * ew.exp(xlogy(x - 1, y) - y - lgamma(x))


@gammaincc.gradient
def _gammaincc_vjp(grad: Tensor, x: Tensor, y: Tensor) -> Grads:
    return _gammainc_vjp(-grad, x, y)


@atan2.gradient
def _atan2_vjp(grad: Tensor, x: Tensor, y: Tensor) -> Grads:
    x, y = ew.widened(x), ew.widened(y)
    radius = hypot(x, y)
    scaled = quotient(grad, radius, at_zero=0)
    return scaled * quotient(y, radius, at_zero=0), -scaled * quotient(x, radius, at_zero=0)


def _join(real: np.ndarray, imag: np.ndarray) -> np.ndarray:
    out = np.empty(np.broadcast_shapes(real.shape, imag.shape), np.promote_types(real.dtype, np.complex64))
    out.real, out.imag = real, imag
    return out


complex = elementwise("complex", _join, Promote.FLOAT, "f", dtypes.complex_dtype)


@complex.gradient
def _complex_vjp(grad: Tensor, x: Spec, y: Spec, *, needs: Needs) -> Grads:
    return real(grad) if needs[0] else None, imag(grad) if needs[1] else None


@real.gradient
def _real_vjp(grad: Tensor, x: Spec) -> Grads:
    return (grad,)


@imag.gradient
def _imag_vjp(grad: Tensor, x: Spec) -> Grads:
    return (complex(0, grad),)


@composite(promote=Promote.FLOAT)
def angle(x: Tensor) -> Tensor:
    return atan2(imag(x), real(x))


@composite()
def square(x: Tensor) -> Tensor:
    return x * x


@composite(promote=Promote.FLOAT)
def reciprocal(x: Tensor) -> Tensor:
    return 1 / x


def _round_integers(x: Tensor, digits: int) -> Tensor:
    if digits > 18:
        return x * 0
    wide, step = x if x.dtype.itemsize == 8 else ew.to(x, dtypes.int64), 10**digits
    steps, rest = wide // step, wide % step
    return ew.to((steps + ew.to(rest + steps % 2 > step // 2, wide.dtype)) * step, x.dtype)


@composite()
def round(x: Tensor, *, decimals: int) -> Tensor:
    """To the nearest, and halves to the even neighbour."""
    if not decimals or (decimals > 0 and not x.dtype.is_inexact):
        return ew.rint(x)
    if x.dtype.is_integer:
        return _round_integers(x, -decimals)
    wide, factor = ew.widened(x), 10.0 ** abs(decimals) if abs(decimals) < 309 else math.inf
    if decimals < 0:
        steps = ew.rint(wide / factor)
        return ew.to(ew.where(ew.equal(steps, 0), steps, steps * factor), x.dtype)
    # What overflows when scaled has no digits in that place.
    return ew.to(ew.where(ew.isfinite(wide * factor), ew.rint(wide * factor) / factor, ew.detach(wide)), x.dtype)


@composite(promote=Promote.COMMON)
def clip(x: Tensor, min: Tensor | None, max: Tensor | None) -> Tensor:
    """`x` held between the bounds that are given. NaN stays, and `max` wins if they cross."""
    out = x if min is None else ew.maximum(x, min)
    out = out if max is None else ew.minimum(out, max)
    return ew.assign(x) if out is x else out


@clip.gradient
def _clip_vjp(grad: Tensor, x: Tensor, min: Tensor | None, max: Tensor | None, *, needs: Needs) -> Grads:
    """As in Paddle, an element on a bound counts as clipped."""
    low = False if min is None else x <= min
    high = False if max is None else (x if min is None else ew.maximum(x, min)) >= max
    inner = ew.where(high, 0, grad)
    return ew.where(low, 0, inner), ew.where(low, inner, 0) if needs[1] else None, grad - inner if needs[2] else None


@composite(promote=Promote.COMMON)
def fmax(x: Tensor, y: Tensor) -> Tensor:
    return ew.where((x >= y) | ew.isnan(y), x, y)


@composite(promote=Promote.COMMON)
def fmin(x: Tensor, y: Tensor) -> Tensor:
    return ew.where((x <= y) | ew.isnan(y), x, y)


@composite(promote=Promote.COMMON)
def copysign(x: Tensor, y: Tensor) -> Tensor:
    if x.dtype is dtypes.bool_:
        return x | (x & y)
    return ew.where(ew.equal(signbit(x), signbit(y)), x, -x)


@composite(promote=Promote.COMMON)
def heaviside(x: Tensor, y: Tensor) -> Tensor:
    return ew.where(ew.equal(x, 0), y, ew.maximum(ew.sign(x), 0))


def _lead(x: Tensor, y: Tensor) -> Tensor:
    """`x - y`, which is 0 for equal infinities too."""
    return ew.where(ew.equal(x, y) & ew.isinf(x), 0, ew.widened(x) - y)


@composite(promote=Promote.FLOAT)
def logaddexp(x: Tensor, y: Tensor) -> Tensor:
    return ew.to(ew.maximum(x, y) + ew.log1p(ew.exp(-ew.abs(_lead(x, y)))), x.dtype)


@logaddexp.gradient
def _logaddexp_vjp(grad: Tensor, x: Tensor, y: Tensor) -> Grads:
    """The parts have corners where `x` equals `y`, which would hide the second derivative."""
    lead = _lead(x, y)
    return grad * ew.sigmoid(lead), grad * ew.sigmoid(-lead)


hypot: Op = ew.transcendental("hypot", np.hypot, _hypot, "f")


@hypot.gradient
def _hypot_vjp(grad: Tensor, x: Tensor, y: Tensor, *, out: Tensor) -> Grads:
    return grad * quotient(x, out, at_zero=0), grad * quotient(y, out, at_zero=0)


@composite(promote=Promote.FLOAT)
def logit(x: Tensor, *, eps: float | None) -> Tensor:
    wide = ew.widened(x) if not eps else clip(ew.widened(x), eps, 1 - eps)
    rest = ew.maximum(1 - wide, eps) if eps else 1 - wide  # as `1 - eps` may round to 1
    return ew.to(ew.log(wide / rest), x.dtype)


@composite(promote=Promote.FLOAT)
def sinc(x: Tensor) -> Tensor:
    wide = ew.widened(x)
    turned = wide * math.pi
    # Near 0 the quotient's derivatives cancel, so its series takes over.
    is_near = ew.abs(turned) < 0.3
    near, far = ew.where(is_near, turned, 0), ew.where(is_near, 1, wide)
    # Whole periods are taken off while that is exact.
    phase = far if x.dtype.is_complex else far - 2 * ew.detach(ew.rint(far / 2))
    series: Any = 1
    for n in (12, 10, 8, 6, 4, 2):
        series = 1 - series * near * near / (n * (n + 1))
    return ew.to(ew.where(is_near, series, ew.sin(phase * math.pi) / math.pi / far), x.dtype)


@composite(promote=Promote.COMMON)
def lerp(x: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    """Measured from the nearer end, so that both ends are exact."""
    span = ew.widened(y) - x
    return ew.to(ew.where(ew.abs(weight) < 0.5, x + weight * span, y - (1 - ew.widened(weight)) * span), x.dtype)


@composite(promote=Promote.FLOAT)
def logsumexp(x: Tensor, *, axis: tuple[int, ...], keepdim: bool) -> Tensor:
    wide = ew.widened(x)
    if 0 in x.dims:
        return ew.to(ew.log(reduce.sum(wide, axis=axis, keepdim=keepdim)), x.dtype)
    peak = ew.detach(reduce.max(wide, axis=axis, keepdim=keepdim))
    peak = ew.where(ew.isinf(peak), 0, peak)
    total = reduce.sum(ew.exp(wide - reduce.with_axes(peak, x.dims, axis)), axis=axis, keepdim=keepdim)
    return ew.to(ew.log(total) + peak, x.dtype)


@primitive(view=True)
def view_dtype(x: Spec, *, dtype: dtypes.DType) -> Spec:
    """The same bytes as another type. The last axis grows or shrinks if the widths differ."""
    if dtype.itemsize == x.dtype.itemsize:
        return Spec(x.shape, dtype)
    width = x.shape[-1] * x.dtype.itemsize if x.ndim else 1
    if not x.ndim or (isinstance(width, int) and width % dtype.itemsize):
        raise ValueError(f"view: the last axis of {x} does not hold a whole number of {dtype.label} elements")
    return Spec((*x.shape[:-1], width // dtype.itemsize), dtype)


@view_dtype.kernel
def _view_dtype_numpy(x: np.ndarray, *, dtype: dtypes.DType) -> np.ndarray:
    dense = dtype.itemsize == x.itemsize or x.strides[-1] == x.itemsize
    return (x if dense else np.ascontiguousarray(x)).view(dtype.numpy)


@view_dtype.gradient
def _view_dtype_vjp(grad: Tensor, x: Spec, *, dtype: dtypes.DType) -> Grads:
    return (view_dtype(grad, dtype=x.dtype),)
