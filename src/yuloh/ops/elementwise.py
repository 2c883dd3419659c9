"""Arithmetic, comparisons and the elementary functions."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.errors import DTypeError
from yuloh.core.kinds import COPY, Elementwise
from yuloh.core.op import Op, composite, primitive
from yuloh.core.promotion import Promote
from yuloh.core.spec import Spec, broadcast_shapes
from yuloh.core.tensor import Tensor

Grads = tuple[Tensor | None, ...]
Needs = tuple[bool, ...]

_KIND_NAMES = {"b": "bool", "i": "integer", "u": "unsigned", "f": "floating-point", "c": "complex"}


_PLAIN = Elementwise()
_EXACT = Elementwise(exact=True)
_COPY = Elementwise(copies=True, exact=True)
COSTLY = Elementwise(costly=True)


def require_kinds(name: str, dtype: DType, kinds: str) -> None:
    """`kinds` holds NumPy's letters: b, i, u, f and c."""
    if dtype.kind not in kinds:
        taken = " or ".join(_KIND_NAMES[kind] for kind in kinds)
        raise DTypeError(f"{name}: takes {taken} tensors, not {dtype.label}; convert with astype")


def elementwise(
    name: str,
    kernel: Callable[..., Any],
    promote: Promote = Promote.COMMON,
    kinds: str = "biufc",
    result: Callable[[DType], DType] = lambda dtype: dtype,
    kind: Elementwise = _PLAIN,
) -> Op[Tensor]:
    """A primitive that broadcasts its operands and applies `kernel` to each element."""

    def rule(*operands: Spec, **attrs: Any) -> Spec:
        dtype = operands[-1].dtype
        require_kinds(name, dtype, kinds)
        return Spec(broadcast_shapes(name, *[x.shape for x in operands]), result(dtype))

    op = Op(name, rule=rule, kind=kind, promote=promote, widen=True)
    op.kernel(kernel)
    return op


def predicate(name: str, kernel: Callable[..., Any], kinds: str = "biufc", kind: Elementwise = _EXACT) -> Op[Tensor]:
    return elementwise(name, kernel, kinds=kinds, result=lambda dtype: dtypes.bool_, kind=kind)


def special(name: str) -> Callable[..., Any]:
    """A function of `scipy.special`, which is imported on first use."""
    return lambda *arrays: getattr(importlib.import_module("scipy.special"), name)(*arrays)


@primitive(kind=_COPY)
def cast(x: Spec, *, dtype: DType) -> Spec:
    """A copy in another type. Complex numbers lose their imaginary part."""
    return Spec(x.shape, dtype)


# x86 turns NaN, and what is out of range, into the least integer. Other processors are made to agree.
with np.errstate(invalid="ignore"):
    _SATURATES = bool(np.array(np.inf).astype(np.int32) > 0)


@cast.kernel
def _cast_numpy(x: np.ndarray, *, dtype: DType) -> np.ndarray:
    if x.dtype.kind == "c" and dtype.kind not in "cb":
        x = x.real
    if dtype.is_narrow and dtype.itemsize == 1:  # as in Paddle, float8 saturates
        largest = float(importlib.import_module("ml_dtypes").finfo(dtype.numpy).max)
        x = x.astype(np.float32).clip(-largest, largest)
    elif x.dtype.itemsize < 4 and not (dtype.is_native and dtypes.as_dtype(x.dtype).is_native):
        x = x.astype(np.float32)  # the narrow floats do not all convert to each other, nor to integers as float32 does
    if _SATURATES and dtype.kind in "iu" and x.dtype.kind not in "biu" and dtype.label not in ("uint32", "uint64"):
        wide: Any = np.int64 if dtype.itemsize == 8 else np.int32
        x, least = x if x.itemsize > 2 else x.astype(np.float32), float(np.iinfo(wide).min)
        x = np.where(np.abs(x) < -least, x, least).astype(wide)
    return x.astype(dtype.numpy)


@cast.gradient
def _cast_vjp(grad: Tensor, x: Spec, *, dtype: DType) -> Grads:
    return (grad,)


def to(x: Tensor, dtype: DType) -> Tensor:
    """`x` in `dtype`: itself if it already is."""
    return x if x.dtype is dtype else cast(x, dtype=dtype)


def widened(x: Tensor) -> Tensor:
    """`x` in the type that arithmetic on it should use."""
    return to(x, dtypes.accumulation_dtype(x.dtype))


assign = elementwise("assign", np.copy, Promote.NONE, kind=_COPY)
assign.widen = False


@assign.gradient
def _assign_vjp(grad: Tensor, x: Spec) -> Grads:
    return (grad,)


@primitive(kind=COPY)
def detach(x: Spec) -> Spec:
    """The same values, through which no gradient flows. For use in composites: it may copy."""
    return x


detach.kernel(np.copy)

conj = elementwise("conj", np.conj)


@conj.gradient
def _conj_vjp(grad: Tensor, x: Spec) -> Grads:
    return (conjugated(grad),)


def conjugated(x: Tensor) -> Tensor:
    """The factor by which a holomorphic function's derivative scales a gradient: `x` itself if it is real."""
    return conj(x) if x.dtype.is_complex else x


add = elementwise("add", np.add, kind=_EXACT)
subtract = elementwise("subtract", np.subtract, kinds="iufc", kind=_EXACT)
multiply = elementwise("multiply", np.multiply, kind=_EXACT)
divide = elementwise("divide", np.divide, Promote.FLOAT, kind=_EXACT)
negative = elementwise("negative", np.negative, kinds="iufc", kind=_EXACT)


@add.gradient
def _add_vjp(grad: Tensor, x: Spec, y: Spec) -> Grads:
    return grad, grad


@subtract.gradient
def _subtract_vjp(grad: Tensor, x: Spec, y: Spec, *, needs: Needs) -> Grads:
    return grad, negative(grad) if needs[1] else None


@multiply.gradient
def _multiply_vjp(grad: Tensor, x: Tensor, y: Tensor, *, needs: Needs) -> Grads:
    return multiply(grad, conjugated(y)) if needs[0] else None, multiply(grad, conjugated(x)) if needs[1] else None


@divide.gradient
def _divide_vjp(grad: Tensor, x: Tensor, y: Tensor, *, needs: Needs) -> Grads:
    scaled = grad / conjugated(y)
    return scaled, -scaled * conjugated(x / y) if needs[1] else None


@negative.gradient
def _negative_vjp(grad: Tensor, x: Spec) -> Grads:
    return (-grad,)


def _refusing_zero(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def kernel(x: np.ndarray, y: np.ndarray) -> Any:
        if y.dtype.kind in "iu" and x.size and not y.all():
            raise ValueError(f"{name}: integer division by zero; y holds a 0")
        return function(x, y)

    return kernel


def _power(x: np.ndarray, y: np.ndarray) -> Any:
    if x.dtype.kind != "i":
        return np.power(x, y)
    # A negative power of an integer truncates to 0, unless the base is 1 or -1.
    return np.where((y < 0) & (np.abs(x) != 1), 0, np.power(x, np.where(y < 0, y & 1, y)))


floor_divide = elementwise("floor_divide", _refusing_zero("floor_divide", np.floor_divide), kinds="iuf", kind=COSTLY)
remainder = elementwise("remainder", _refusing_zero("remainder", np.remainder), kinds="iuf", kind=COSTLY)
elementwise_pow = elementwise("elementwise_pow", _power, kinds="iufc", kind=COSTLY)


@remainder.gradient
def _remainder_vjp(grad: Tensor, x: Tensor, y: Tensor, *, needs: Needs) -> Grads:
    return grad, -grad * floor_divide(x, y) if needs[1] else None


@elementwise_pow.gradient
def _elementwise_pow_vjp(grad: Tensor, x: Tensor, y: Tensor, *, needs: Needs) -> Grads:
    by_base = by_exponent = None
    x, y = widened(x), widened(y)
    if needs[0]:
        # A power of 0 has no slope, even where 1 / x overflows. Elsewhere, that slope still changes with y.
        is_flat = equal(y, 0) & isinf(1 / x) if needs[1] else equal(y, 0)
        by_base = grad * conjugated(y * elementwise_pow(x, where(is_flat, 1, y - 1)))
    if needs[1]:
        by_exponent = grad * conjugated(elementwise_pow(x, y) * log(where(equal(x, 0), 1, x)))
    return by_base, by_exponent


@composite()
def pow(x: Tensor, *, y: float) -> Tensor:
    """A fixed power. The common ones are products and roots, which the compiler can fuse."""
    if x.dtype.is_floating_point and y in (2, 3, -1, -2, 0.5, -0.5):
        wide = widened(x)
        if y in (0.5, -0.5):
            return to(sqrt(wide) if y > 0 else rsqrt(wide), x.dtype)
        base = wide if y > 0 else 1 / wide
        return to(base if y == -1 else base * base * base if y == 3 else base * base, x.dtype)
    return elementwise_pow(x, y)


maximum = elementwise("maximum", np.maximum, kinds="biuf", kind=_EXACT)
minimum = elementwise("minimum", np.minimum, kinds="biuf", kind=_EXACT)


def clamp(x: Tensor, low: Any, high: Any) -> Tensor:
    """`x` held between two numbers or tensors. `math.clip` is the op, with Paddle's gradient on a bound."""
    return minimum(maximum(x, low), high)


def _share(grad: Tensor, wins: Tensor, ties: Tensor, needs: Needs) -> Grads:
    """Equal operands each get half."""
    half = grad * 0.5
    first = where(ties, half, where(wins, grad, 0)) if needs[0] else None
    return first, where(ties, half, where(wins, 0, grad)) if needs[1] else None


@maximum.gradient
def _maximum_vjp(grad: Tensor, x: Tensor, y: Tensor, *, needs: Needs) -> Grads:
    return _share(grad, x > y, equal(x, y), needs)


@minimum.gradient
def _minimum_vjp(grad: Tensor, x: Tensor, y: Tensor, *, needs: Needs) -> Grads:
    return _share(grad, x < y, equal(x, y), needs)


where = elementwise("where", np.where, Promote.BRANCHES, kind=_COPY)


@where.gradient
def _where_vjp(grad: Tensor, condition: Tensor, x: Spec, y: Spec, *, needs: Needs) -> Grads:
    return None, where(condition, grad, 0) if needs[1] else None, where(condition, 0, grad) if needs[2] else None


def _sign(x: np.ndarray) -> Any:
    return np.where(x == 0, 0, x / np.abs(x)) if x.dtype.kind == "c" else np.sign(x)


def _rounding(name: str, function: Callable[..., Any]) -> Op[Tensor]:
    op = elementwise(name, lambda x: function(x) if x.dtype.kind in "fc" else x, kinds="biufc")
    op.gradient(_flat_vjp)
    return op


def _flat_vjp(grad: Tensor, x: Spec) -> Grads:
    return (where(False, grad, 0),)


abs = elementwise("abs", np.abs, result=dtypes.real_dtype)
sign = elementwise("sign", _sign, kinds="iufc")
floor = _rounding("floor", np.floor)
ceil = _rounding("ceil", np.ceil)
rint = _rounding("rint", np.rint)
trunc = _rounding("trunc", np.trunc)


@sign.gradient
def _sign_vjp(grad: Tensor, x: Tensor) -> Grads:
    if not x.dtype.is_complex:
        return (where(False, grad, 0),)
    direction = sign(x)  # only the part of the gradient across it has any effect
    return (where(equal(x, 0), 0, (grad - conj(grad) * direction * direction) / (2 * where(equal(x, 0), 1, abs(x)))),)


@abs.gradient
def _abs_vjp(grad: Tensor, x: Tensor) -> Grads:
    return (grad * sign(x),)


def _sigmoid(x: np.ndarray) -> Any:
    if x.dtype.kind == "c":
        small = np.exp(np.where(x.real >= 0, -x, x))
        return np.where(x.real >= 0, 1, small) / (1 + small)
    small = np.exp(-np.abs(x))
    return np.where(x >= 0, 1, small) / (1 + small)


def _log1p(x: np.ndarray) -> Any:
    return special("log1p")(x) if x.dtype.kind == "c" else np.log1p(x)  # NumPy's complex one adds the 1 first


def transcendental(
    name: str, kernel: Callable[..., Any], formula: Callable[..., Tensor] | None = None, kinds: str = "biufc"
) -> Op[Tensor]:
    return elementwise(name, kernel, Promote.FLOAT, kinds, kind=Elementwise(costly=True, formula=formula))


def _log1p_formula(x: Tensor) -> Tensor:
    """The quotient makes up for the rounding of the sum."""
    rounded = x + 1
    return where(equal(x, 0), x, log(rounded) - where(abs(x) < 1, (rounded - 1 - x) / rounded, 0))


exp = transcendental("exp", np.exp)
expm1 = transcendental("expm1", np.expm1, lambda x: tanh(x * 0.5) * (exp(x) + 1))  # which does not cancel near zero
log = transcendental("log", np.log)
log1p = transcendental("log1p", _log1p, _log1p_formula)
sin = transcendental("sin", np.sin)
cos = transcendental("cos", np.cos)
tanh: Op[Tensor] = transcendental("tanh", np.tanh)
sigmoid = transcendental("sigmoid", _sigmoid)
erf = transcendental("erf", special("erf"))
sqrt = elementwise("sqrt", np.sqrt, Promote.FLOAT, kind=_EXACT)
rsqrt = elementwise(
    "rsqrt",
    lambda x: np.reciprocal(np.sqrt(x)),
    Promote.FLOAT,
    kind=Elementwise(formula=lambda x: 1 / sqrt(x), exact=True),
)


@exp.gradient
def _exp_vjp(grad: Tensor, x: Spec, *, out: Tensor) -> Grads:
    return (grad * conjugated(out),)


@expm1.gradient
def _expm1_vjp(grad: Tensor, x: Tensor) -> Grads:
    return (grad * conjugated(exp(x)),)


@log.gradient
def _log_vjp(grad: Tensor, x: Tensor) -> Grads:
    return (grad / conjugated(x),)


@log1p.gradient
def _log1p_vjp(grad: Tensor, x: Tensor) -> Grads:
    return (grad / conjugated(x + 1),)


@sqrt.gradient
def _sqrt_vjp(grad: Tensor, x: Spec, *, out: Tensor) -> Grads:
    return (grad / conjugated(out + out),)


@rsqrt.gradient
def _rsqrt_vjp(grad: Tensor, x: Spec, *, out: Tensor) -> Grads:
    slope = conjugated(out)
    return (grad * -0.5 * slope * slope * slope,)  # in this order, as the cube alone may underflow


@sin.gradient
def _sin_vjp(grad: Tensor, x: Tensor) -> Grads:
    return (grad * conjugated(cos(x)),)


@cos.gradient
def _cos_vjp(grad: Tensor, x: Tensor) -> Grads:
    return (-grad * conjugated(sin(x)),)


@tanh.gradient
def _tanh_vjp(grad: Tensor, x: Spec, *, out: Tensor) -> Grads:
    return (grad * conjugated(1 - out * out),)


@sigmoid.gradient
def _sigmoid_vjp(grad: Tensor, x: Spec, *, out: Tensor) -> Grads:
    return (grad * conjugated(out * (1 - out)),)


@erf.gradient
def _erf_vjp(grad: Tensor, x: Tensor) -> Grads:
    return (grad * conjugated(exp(-(x * x))) * (2 / math.sqrt(math.pi)),)


equal = predicate("equal", np.equal)
not_equal = predicate("not_equal", np.not_equal)
less_than = predicate("less_than", np.less)
less_equal = predicate("less_equal", np.less_equal)
greater_than = predicate("greater_than", np.greater)
greater_equal = predicate("greater_equal", np.greater_equal)
logical_and = predicate("logical_and", np.logical_and)
logical_or = predicate("logical_or", np.logical_or)
logical_xor = predicate("logical_xor", np.logical_xor)
logical_not = predicate("logical_not", np.logical_not)
isnan = predicate("isnan", np.isnan)
isinf = predicate("isinf", np.isinf)
isfinite = predicate("isfinite", np.isfinite)

bitwise_and = elementwise("bitwise_and", np.bitwise_and, kinds="biu")
bitwise_or = elementwise("bitwise_or", np.bitwise_or, kinds="biu")
bitwise_xor = elementwise("bitwise_xor", np.bitwise_xor, kinds="biu")
bitwise_not = elementwise("bitwise_not", np.invert, kinds="biu")


@composite()
def scale(x: Tensor, *, scale: float, bias: float, bias_after_scale: bool) -> Tensor:
    """`x * scale + bias`, or `(x + bias) * scale`, in the type of `x`."""
    wide = widened(x)
    if x.dtype.is_integer:  # which float32 would round
        if all(number % 1 == 0 and -(1 << 63) <= number < 1 << 63 for number in (scale, bias)):
            scale, bias = int(scale), int(bias)
        else:
            wide = to(x, dtypes.float64)
    if bias == 0:
        return to(wide * scale, x.dtype)
    return to(wide * scale + bias if bias_after_scale else (wide + bias) * scale, x.dtype)


def power_in_kind(x: Tensor, y: Any) -> Tensor:
    """`x ** y` for a real number `y`, in the type of `x`."""
    if x.dtype.is_integer and isinstance(y, (float, np.floating)):  # float32 would round the result
        return to(x ** int(y) if y in range(64) else to(x, dtypes.float64) ** y, x.dtype)
    return to(x**y, x.dtype)
