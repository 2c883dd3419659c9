"""Elementwise arithmetic. As in Paddle, this module also offers the functions of `ops`, `reduction` and `products`."""

from __future__ import annotations

import functools
import importlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle._lazy import lazy_attributes
from paddle.base.arguments import Name, Tensors, api, export, in_place, one_of, require_tensor, tensor_list, write_to
from paddle.framework.dtype import finfo
from paddle.tensor import ops, products, reduction
from paddle.tensor.ops import binary, unary
from yuloh.core import dtypes, mutation, spec
from yuloh.core.errors import DTypeError
from yuloh.core.lookup import looked_up
from yuloh.core.promotion import number_dtype
from yuloh.core.sizes import Sym, is_known, unknown
from yuloh.core.state import STATE, using
from yuloh.core.tensor import Tensor
from yuloh.ops import bessel, creation, indexing, movement, reduce, search, vectors
from yuloh.ops import elementwise as ew
from yuloh.ops import math as functions
from yuloh.ops.operators import with_number

_HOMES = {home.__name__: " ".join(home.__all__) for home in (ops, products, reduction)}
__getattr__ = lazy_attributes(__name__, _HOMES | {"paddle.tensor.linalg": "inverse"})


def _scaled(y: Any, alpha: Any) -> Any:
    return y if not isinstance(alpha, Tensor) and alpha == 1 else y * alpha


@api
def add(x: Tensor, y: Any, name: Name = None, *, alpha: float = 1, out: Tensor | None = None) -> Tensor:
    """`x + alpha * y`.

    >>> paddle.add(paddle.ones([2]), paddle.ones([1]), alpha=2).tolist()
    [3.0, 3.0]
    """
    require_tensor("add", "x", x)
    return write_to(out, with_number(ew.add, x, _scaled(y, alpha)))


@api
def subtract(x: Tensor, y: Any, name: Name = None, *, alpha: float = 1, out: Tensor | None = None) -> Tensor:
    """`x - alpha * y`.

    >>> paddle.subtract(paddle.to_tensor([5, 6]), paddle.to_tensor([1, 2]), alpha=2).tolist()
    [3, 2]
    """
    require_tensor("subtract", "x", x)
    return write_to(out, with_number(ew.subtract, x, _scaled(y, alpha)))


@api
def divide(
    x: Tensor, y: Any, name: Name = None, *, rounding_mode: str | None = None, out: Tensor | None = None
) -> Tensor:
    """`x / y`, a float for integers too, or that rounded toward zero ("trunc") or down ("floor") in their own type.

    >>> paddle.divide(paddle.to_tensor([7, -7]), paddle.to_tensor([2, 2]), rounding_mode="trunc").tolist()
    [3, -3]
    """
    require_tensor("divide", "x", x)
    if one_of("divide", "rounding_mode", rounding_mode, (None, "trunc", "floor")) is None:
        return write_to(out, with_number(ew.divide, x, y))
    floored = with_number(ew.floor_divide, x, y)
    if rounding_mode == "floor":
        return write_to(out, floored)
    if floored.dtype.is_inexact:
        return write_to(out, ew.trunc(x / y))
    return write_to(out, ew.where((floored < 0) & ew.not_equal(x % y, 0), floored + 1, floored))


@api
def true_divide(input: Tensor, other: Any, *, out: Tensor | None = None) -> Tensor:
    """`input / other`.

    >>> paddle.true_divide(paddle.to_tensor([7]), paddle.to_tensor([2])).tolist()
    [3.5]
    """
    return divide(input, other, out=out)


@looked_up
@api(exponent="y")
def pow(x: Tensor, y: Any, name: Name = None, *, out: Tensor | None = None) -> Tensor:
    """`x` to the power of `y`. With a number for `y`, the result has the type of `x`.

    >>> paddle.pow(paddle.to_tensor([2, 3]), 2).tolist()
    [4, 9]
    """
    require_tensor("pow", "x", x)
    if isinstance(y, Tensor):
        return write_to(out, ew.elementwise_pow(x, y))
    if number_dtype(y) is None:
        raise DTypeError(f"pow: y must be a number or a Tensor, not {type(y).__name__}")
    return write_to(out, x**y if isinstance(y, complex) else ew.power_in_kind(x, y))


def _floats(x: Any) -> Tensor:
    return x if x.dtype.is_inexact else ew.cast(x, dtype=dtypes.float32)


def _atan2(x: Tensor, y: Tensor) -> Tensor:
    return functions.atan2(x if x.dtype.is_inexact else ew.cast(x, dtype=dtypes.float64), y)


def _hypot(x: Tensor, y: Tensor) -> Tensor:
    require_tensor("hypot", "y", y)
    return functions.hypot(x, y)


def _ldexp(x: Tensor, y: Tensor) -> Tensor:
    require_tensor("ldexp", "y", y)
    dtype = dtypes.float64 if dtypes.float64 in (x.dtype, y.dtype) else dtypes.float32
    power = ew.to(y, dtypes.float64)
    power = functions.clip(power, -2200, 2200)  # which is more than the range of float64
    third = ew.trunc(power / 3)  # the whole power of 2 might overflow
    factor = ew.elementwise_pow(2, third)
    return ew.to(ew.to(x, dtypes.float64) * factor * factor * ew.elementwise_pow(2, power - 2 * third), dtype)


multiply = binary(ew.multiply, "`x * y`.", "[1, 5], [3] -> [3, 15]")
floor_divide = binary(ew.floor_divide, "`x // y`: the quotient, rounded down.", "[7, -7], [2] -> [3, -4]")
remainder = binary(ew.remainder, "`x % y`, which has the sign of `y`.", "[7, -7], [2] -> [1, 1]")
maximum = binary(ew.maximum, "The larger of each pair, or NaN if either is.", "[1, 5], [3] -> [3, 5]")
minimum = binary(ew.minimum, "The smaller of each pair, or NaN if either is.", "[1, 5], [3] -> [1, 3]")
fmax = binary(functions.fmax, "The larger of each pair, passing over NaN.", "[1.0, paddle.nan], [2.0] -> [2.0, 2.0]")
fmin = binary(functions.fmin, "The smaller of each pair, passing over NaN.", "[1.0, paddle.nan], [2.0] -> [1.0, 2.0]")
atan2 = binary(
    _atan2,
    "The angle of the point with height `x` and distance `y`. Integers give float64.",
    "[1.0], [-1.0] -> [2.356...]",
    "atan2",
)
copysign = binary(functions.copysign, "The magnitude of `x` with the sign of `y`.", "[3.0], [-1.0] -> [-3.0]")
heaviside = binary(
    functions.heaviside,
    "0 where `x` is negative, 1 where it is positive, and `y` where it is 0.",
    "[-2.0, 0.0, 2.0], [0.5] -> [0.0, 0.5, 1.0]",
)
hypot = binary(_hypot, "`sqrt(x * x + y * y)`, without overflow on the way.", "[3.0], [4.0] -> [5.0]", "hypot")
logaddexp = binary(
    functions.logaddexp, "`log(exp(x) + exp(y))`, without overflow on the way.", "[0.0], [0.0] -> [0.693...]"
)
nextafter = binary(
    functions.nextafter, "The float next to `x` in the direction of `y`.", "[16777216.0], [paddle.inf] -> [16777218.0]"
)
ldexp = binary(_ldexp, "`x * 2 ** y`.", "[3.0], [2] -> [12.0]", "ldexp")
gcd = binary(functions.gcd, "The greatest common divisor.", "[12], [18] -> [6]")
lcm = binary(functions.lcm, "The least common multiple.", "[12], [18] -> [36]")
gammainc = binary(
    functions.gammainc,
    "The regularized lower incomplete gamma function of shape `x`, up to `y`.",
    "[1.0], [2.0] -> [0.864...]",
)
gammaincc = binary(functions.gammaincc, "`1 - gammainc(x, y)`.", "[1.0], [2.0] -> [0.135...]")

log = unary(ew.log, "The natural logarithm.", "[1.0, 3.0] -> [0.0, 1.098...]")
log2 = unary(functions.log2, "The logarithm to base 2.", "[1.0, 8.0] -> [0.0, 3.0]")
log10 = unary(functions.log10, "The logarithm to base 10.", "[1.0, 3.0] -> [0.0, 0.477...]")
log1p = unary(ew.log1p, "`log(1 + x)`, accurate near 0.", "[0.0, 1.0] -> [0.0, 0.693...]")
tanh = unary(ew.tanh, "The hyperbolic tangent.", "[0.0, 1.0] -> [0.0, 0.761...]")
sign = unary(ew.sign, "-1, 0 or 1.", "[-3.0, 2.0] -> [-1.0, 1.0]")
sgn = unary(ew.sign, "`x / abs(x)`, and 0 at 0.", "[-2j] -> [(-0-1j)]", "sgn")
signbit = unary(functions.signbit, "Whether the sign is negative, as that of -0.0 is.", "[-3.0, 2.0] -> [True, False]")
neg = unary(ew.negative, "`-x`.", "[-3.0, 2.0] -> [3.0, -2.0]", "neg")
negative = unary(ew.negative, "`-x`.", "[-3.0, 2.0] -> [3.0, -2.0]")
conj = unary(ew.conj, "The complex conjugate.", "[1 + 2j] -> [(1-2j)]")
angle = unary(functions.angle, "The argument of a complex number, in radians.", "[1j] -> [1.570...]")
frac = unary(
    lambda x: x - ew.trunc(x), "What follows the point, with the sign of `x`.", "[-1.5, 2.25] -> [-0.5, 0.25]", "frac"
)
erfinv = unary(functions.erfinv, "The inverse of `erf`.", "[0.5] -> [0.476...]")
lgamma = unary(functions.lgamma, "The logarithm of the gamma function's magnitude.", "[3.0] -> [0.693...]")
gammaln = unary(functions.lgamma, "The logarithm of the gamma function's magnitude.", "[3.0] -> [0.693...]", "gammaln")
digamma = unary(functions.digamma, "The derivative of `lgamma`.", "[3.0] -> [0.922...]")
i0 = unary(bessel.i0, "The modified Bessel function of the first kind and order 0.", "[0.0, 1.0] -> [1.0, 1.266...]")
i0e = unary(bessel.i0e, "`i0(x) * exp(-abs(x))`.", "[0.0, 1.0] -> [1.0, 0.465...]")
i1 = unary(bessel.i1, "The modified Bessel function of the first kind and order 1.", "[0.0, 1.0] -> [0.0, 0.565...]")
i1e = unary(bessel.i1e, "`i1(x) * exp(-abs(x))`.", "[0.0, 1.0] -> [0.0, 0.207...]")
sinc = unary(functions.sinc, "`sin(pi * x) / (pi * x)`, and 1 at 0.", "[0.0, 0.5] -> [1.0, 0.636...]")
deg2rad = unary(lambda x: _floats(x) * (math.pi / 180), "Degrees as radians.", "[180.0] -> [3.141...]", "deg2rad")
rad2deg = unary(lambda x: _floats(x) * (180 / math.pi), "Radians as degrees.", "[1.0] -> [57.295...]", "rad2deg")
isnan = unary(ew.isnan, "Whether each element is NaN.", "[1.0, paddle.nan] -> [False, True]")
isinf = unary(ew.isinf, "Whether each element is infinite.", "[1.0, paddle.inf] -> [False, True]")
isfinite = unary(ew.isfinite, "Whether each element is neither infinite nor NaN.", "[1.0, paddle.inf] -> [True, False]")
isneginf = unary(
    lambda x: ew.isinf(x) & (x < 0),
    "Whether each element is minus infinity.",
    "[-paddle.inf, paddle.inf] -> [True, False]",
    "isneginf",
)
isposinf = unary(
    lambda x: ew.isinf(x) & (x > 0),
    "Whether each element is plus infinity.",
    "[-paddle.inf, paddle.inf] -> [False, True]",
    "isposinf",
)
isreal = unary(
    lambda x: ew.equal(functions.imag(x), 0), "Whether each imaginary part is 0.", "[1, 1j] -> [True, False]", "isreal"
)


@api
def positive(x: Tensor, name: Name = None) -> Tensor:
    """`x` itself.

    >>> paddle.positive(paddle.to_tensor([-1, 2])).tolist()
    [-1, 2]
    """
    require_tensor("positive", "x", x)
    ew.require_kinds("positive", x.dtype, "iufc")
    return x


@api
def trunc(input: Tensor, name: Name = None) -> Tensor:
    """Round toward zero.

    >>> paddle.trunc(paddle.to_tensor([-1.7, 1.7])).tolist()
    [-1.0, 1.0]
    """
    require_tensor("trunc", "input", input)
    return ew.trunc(input)


@api
def frexp(x: Tensor, name: Name = None) -> tuple[Tensor, Tensor]:
    """The mantissa, with a magnitude in [0.5, 1), and the exponent, for which `x == mantissa * 2 ** exponent`.

    >>> [part.item() for part in paddle.frexp(paddle.to_tensor(12.0))]
    [0.75, 4.0]
    """
    exponent = functions.exponent_of(x)
    half = ew.floor(exponent / 2)  # the whole power of 2 might overflow
    return x * ew.elementwise_pow(2, -half) * ew.elementwise_pow(2, half - exponent), exponent


def _is_whole(number: Any) -> bool:
    return not number.dtype.is_inexact if isinstance(number, Tensor) else isinstance(number, Sym) or number % 1 == 0


@api
def scale(
    x: Tensor,
    scale: Any = 1.0,
    bias: Any = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: Name = None,
) -> Tensor:
    """`x * scale + bias`, or `(x + bias) * scale`, in the type of `x`. `act` names a function of `nn.functional`.

    >>> paddle.scale(paddle.to_tensor([1.0, 2.0]), 2.0, 1.0).tolist()
    [3.0, 5.0]
    """
    if isinstance(scale, (Tensor, Sym)) or isinstance(bias, (Tensor, Sym)):
        scale, bias = (movement.reshape(z, shape=()) if isinstance(z, Tensor) else z for z in (scale, bias))
        wide = ew.widened(x)
        if x.dtype.is_integer and _is_whole(scale) and _is_whole(bias):
            scale, bias = (z if isinstance(z, (Tensor, Sym)) else int(z) for z in (scale, bias))
        elif x.dtype.is_integer:  # which float32 would round
            wide = ew.to(x, dtypes.float64)
        out = ew.to(wide * scale + bias if bias_after_scale else (wide + bias) * scale, x.dtype)
    else:
        out = ew.scale(x, scale=scale, bias=bias, bias_after_scale=bool(bias_after_scale))
    return out if act is None else getattr(importlib.import_module("paddle.nn.functional"), act)(out)


@api
def stanh(x: Tensor, scale_a: float = 0.67, scale_b: float = 1.7159, name: Name = None) -> Tensor:
    """`scale_b * tanh(scale_a * x)`.

    >>> paddle.stanh(paddle.to_tensor([0.0, 1.0])).tolist()
    [0.0, 1.003...]
    """
    return ew.tanh(ew.multiply(x, scale_a)) * scale_b


@api
def clip(x: Tensor, min: Any = None, max: Any = None, name: Name = None, *, out: Tensor | None = None) -> Tensor:
    """`x` held between bounds, which may be numbers, tensors or None.

    >>> paddle.clip(paddle.arange(4), 1, 2).tolist()
    [1, 1, 2, 2]
    """
    require_tensor("clip", "x", x)
    if isinstance(min, (int, float)) and isinstance(max, (int, float)) and min > max:
        raise ValueError(f"clip: min ({min}) must not be above max ({max})")
    bounds = [movement.reshape(b, shape=()) if isinstance(b, Tensor) and b.dims == (1,) else b for b in (min, max)]
    if x.dtype.is_integer:  # a bound that the type cannot hold would wrap around
        ends = np.iinfo(x.dtype.numpy)
        bounds = [sorted((ends.min, int(b), ends.max))[1] if isinstance(b, (int, np.integer)) else b for b in bounds]
    return write_to(out, functions.clip(x, *bounds))


@api
def logit(x: Tensor, eps: float | None = None, name: Name = None) -> Tensor:
    """`log(x / (1 - x))`, after clipping to [eps, 1 - eps] if `eps` is given.

    >>> paddle.logit(paddle.to_tensor([0.5, 0.75])).tolist()
    [0.0, 1.098...]
    """
    require_tensor("logit", "x", x)
    return functions.logit(x, eps=eps)


@api(end="y")
def lerp(x: Tensor, y: Tensor, weight: Any, name: Name = None) -> Tensor:
    """`x + weight * (y - x)`.

    >>> paddle.lerp(paddle.zeros([1]), paddle.to_tensor([8.0]), 0.25).tolist()
    [2.0]
    """
    require_tensor("lerp", "x", x)
    return functions.lerp(x, y, weight)


@api
def polygamma(x: Tensor, n: int, name: Name = None) -> Tensor:
    """The `n`th derivative of `digamma`.

    >>> paddle.polygamma(paddle.to_tensor([1.0]), 1).tolist()
    [1.644...]
    """
    if not isinstance(n, int) or n < 0:
        raise DTypeError(f"polygamma: n must be an integer that is not negative, not {n!r}")
    require_tensor("polygamma", "x", x)
    return functions.polygamma(x, n=n) if n else functions.digamma(x)


@api
def multigammaln(x: Tensor, p: int, name: Name = None) -> Tensor:
    """The logarithm of the multivariate gamma function of dimension `p`.

    >>> paddle.multigammaln(paddle.to_tensor([3.0]), 2).tolist()
    [1.550...]
    """
    if p < 1:
        raise ValueError(f"multigammaln: p must be at least 1, not {p}")
    x = _floats(x)
    terms = functions.lgamma(x[..., None] - creation.iota(size=p, dtype=x.dtype) / 2)
    return reduce.sum(terms, axis=(x.ndim,), keepdim=False) + p * (p - 1) / 4 * math.log(math.pi)


@api
def nan_to_num(
    x: Tensor, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None, name: Name = None
) -> Tensor:
    """`x` with NaN and the infinities replaced: these, by default, by the ends of the type's range.

    >>> paddle.nan_to_num(paddle.to_tensor([paddle.nan, paddle.inf]), posinf=9.0).tolist()
    [0.0, 9.0]
    """
    if x.dtype.is_complex:
        parts = functions.real(x), functions.imag(x)
        return functions.complex(*[nan_to_num(part, nan, posinf, neginf) for part in parts])
    if not x.dtype.is_floating_point:
        return ew.assign(x)
    limits = finfo(x.dtype)
    ends = ew.where(x > 0, ew.where(True, limits.max if posinf is None else posinf, x), x)
    ends = ew.where(x < 0, limits.min if neginf is None else neginf, ends)
    return ew.where(ew.isnan(x), nan, ew.where(ew.isinf(x), ends, x))


@api
def add_n(inputs: Tensors | Tensor, name: Name = None) -> Tensor:
    """The sum of tensors of one shape, for which [] counts as [1].

    >>> paddle.add_n([paddle.arange(2)] * 3).tolist()
    [0, 3]
    """
    tensors = tensor_list("add_n", [inputs] if isinstance(inputs, Tensor) else inputs)
    if len({x.dims or (1,) for x in tensors if is_known(*x.dims)}) > 1:
        raise ValueError(f"add_n: the shapes {[list(x.dims) for x in tensors]} must be equal")
    return ew.assign(tensors[0]) if len(tensors) == 1 else functools.reduce(ew.add, tensors)


@api
def increment(x: Tensor, value: float = 1.0, name: Name = None) -> Tensor:
    """Add `value` to a tensor of one element, in place.

    >>> paddle.increment(paddle.zeros([1]), 2.0).tolist()
    [2.0]
    """
    if x.spec.size != 1:
        raise ValueError(f"increment: x must have one element, not shape {list(x.dims)}")
    with using(grad_enabled=STATE.grad_enabled and x.is_symbolic):
        return mutation.write("increment", x, scale(x, 1, value))


@api
def multiplex(inputs: Tensors, index: Tensor, name: Name = None) -> Tensor:
    """Row `i` of the result is that of `inputs[index[i]]`.

    >>> paddle.multiplex([paddle.zeros([2, 1]), paddle.ones([2, 1])], paddle.to_tensor([[1], [0]])).tolist()
    [[1.0], [0.0]]
    """
    stacked = movement.stack(*tensor_list("multiplex", inputs), axis=0)
    if len(inputs) < 2 or stacked.ndim < 3 or index.dims[1:] != (1,):
        raise ValueError(f"multiplex: takes several matrices and a column, not {stacked.spec} and {index.spec}")
    rows = indexing.positions_along(index.dims[:1], 0)
    return indexing.take_at(stacked, movement.flat(index), rows, axis=0, name="multiplex")


@api
def take(x: Tensor, index: Tensor, mode: str = "raise", name: Name = None) -> Tensor:
    """Elements by row-major position. One that is out of range is an error, or is wrapped around, or clipped.

    >>> paddle.take(paddle.to_tensor([[5, 6], [7, 8]]), paddle.to_tensor([3, 4]), mode="wrap").tolist()
    [8, 5]
    """
    size = x.spec.size
    indexing.require_index("take", index.spec)
    if one_of("take", "mode", mode, ("raise", "wrap", "clip")) != "raise":
        index = index % size if mode == "wrap" else functions.clip(index, 0, size - 1)
    return indexing.take_at(movement.flat(x), index, axis=0, name="take")


@api
def isin(x: Tensor, test_x: Tensor, assume_unique: bool = False, invert: bool = False, name: Name = None) -> Tensor:
    """Whether each element of `x` is among those of `test_x`.

    >>> paddle.isin(paddle.arange(3), paddle.to_tensor([2, 9])).tolist()
    [False, False, True]
    """
    require_tensor("isin", "x", x)
    known, _ = search.argsort(movement.flat(test_x), axis=0, descending=False)
    first, after = (search.searchsorted(known, x, right=right, dtype=dtypes.int64) for right in (False, True))
    found = (after > first) & ew.equal(x, x)
    return ew.logical_not(found) if invert else found


@api
def broadcast_shapes(*shapes: Sequence[int]) -> list[int]:
    """The shape that these broadcast to. -1 is an unknown size.

    >>> paddle.broadcast_shapes([2, 1], [3], [4, 1, 1])
    [4, 2, 3]
    """
    dims = [tuple(unknown() if size == -1 else int(size) for size in shape) for shape in shapes]
    return [size if is_known(size) else -1 for size in spec.broadcast_shapes("broadcast_shape", (), *dims)]


@api
def broadcast_shape(x_shape: Sequence[int], y_shape: Sequence[int]) -> list[int]:
    """The shape that two broadcast to.

    >>> paddle.broadcast_shape([2, 1], [3])
    [2, 3]
    """
    return broadcast_shapes(x_shape, y_shape)


@api
def renorm(x: Tensor, p: float, axis: int, max_norm: float) -> Tensor:
    """Scale down each slice along `axis` whose `p`-norm is above `max_norm`.

    >>> paddle.renorm(paddle.to_tensor([[4.0, 4.0], [1.0, 0.0]]), 1, 0, 2.0).tolist()
    [[1.0, 1.0], [1.0, 0.0]]
    """
    axis = spec.normalize_axis("renorm", axis, len(x.dims))
    others = tuple(i for i in range(x.ndim) if i != axis)
    if not p > 0:
        raise ValueError(f"renorm: p must be positive, not {p}")
    norms = vectors.vector_norm(ew.widened(x), p=p, axis=others, keepdim=True)
    above = norms > max_norm
    scaled = x * ew.where(above, max_norm / ew.where(above, norms, 1), 1)
    return ew.to(scaled, x.dtype) if x.dtype.is_narrow else scaled


@api
def bitwise_left_shift(
    x: Tensor, y: Any, is_arithmetic: bool = True, out: Tensor | None = None, name: Name = None
) -> Tensor:
    """`x << y`, which is the same for arithmetic and logical shifts.

    >>> paddle.bitwise_left_shift(paddle.to_tensor([1, 3]), paddle.to_tensor([2])).tolist()
    [4, 12]
    """
    return write_to(out, functions.left_shift(x, y))


@api
def bitwise_right_shift(
    x: Tensor, y: Any, is_arithmetic: bool = True, out: Tensor | None = None, name: Name = None
) -> Tensor:
    """`x >> y`. An arithmetic shift copies the sign bit, and a logical one brings in zeros.

    >>> paddle.bitwise_right_shift(paddle.to_tensor([-8, 8]), paddle.to_tensor([2])).tolist()
    [-2, 2]
    """
    shifted = functions.right_shift(x, y)
    if not is_arithmetic and shifted.dtype.kind == "i":
        bits = shifted.dtype.itemsize * 8
        kept = ew.bitwise_not(functions.left_shift(ew.where(True, -1, shifted), bits - y))
        shifted = ew.where(ew.less_than(y, 0) | ew.greater_equal(y, bits), 0, shifted & kept)
    return write_to(out, shifted)


add_ = in_place(add)
subtract_ = in_place(subtract)
divide_ = in_place(divide)
multiply_ = in_place(multiply)
pow_ = in_place(pow)
floor_divide_ = in_place(floor_divide)
remainder_ = in_place(remainder)
copysign_ = in_place(copysign)
hypot_ = in_place(hypot)
ldexp_ = in_place(ldexp)
gcd_ = in_place(gcd)
lcm_ = in_place(lcm)
gammainc_ = in_place(gammainc)
gammaincc_ = in_place(gammaincc)
log_ = in_place(log)
log2_ = in_place(log2)
log10_ = in_place(log10)
log1p_ = in_place(log1p)
tanh_ = in_place(tanh)
neg_ = in_place(neg)
frac_ = in_place(frac)
erfinv_ = in_place(erfinv)
lgamma_ = in_place(lgamma)
gammaln_ = in_place(gammaln)
digamma_ = in_place(digamma)
i0_ = in_place(i0)
sinc_ = in_place(sinc)
trunc_ = in_place(trunc)
scale_ = in_place(scale)
clip_ = in_place(clip)
logit_ = in_place(logit)
lerp_ = in_place(lerp)
polygamma_ = in_place(polygamma)
multigammaln_ = in_place(multigammaln)
nan_to_num_ = in_place(nan_to_num)
renorm_ = in_place(renorm)
bitwise_left_shift_ = in_place(bitwise_left_shift)
bitwise_right_shift_ = in_place(bitwise_right_shift)

sub = export(subtract, "sub")
sub_ = export(subtract_, "sub_")
mul = export(multiply, "mul")
mul_ = export(multiply_, "mul_")
div = export(divide, "div")
div_ = export(divide_, "div_")
mod = export(remainder, "mod")
mod_ = export(remainder_, "mod_")
floor_mod = export(remainder, "floor_mod")
floor_mod_ = export(remainder_, "floor_mod_")
clamp = export(clip, "clamp")
clamp_ = export(clip_, "clamp_")
