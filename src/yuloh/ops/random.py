"""Random numbers. Each op is a pure function of its first operand, a key from `key`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from yuloh.core import dtypes, variates
from yuloh.core.dtypes import DType
from yuloh.core.kinds import SOURCE
from yuloh.core.op import Op, composite, primitive
from yuloh.core.random import OWN_SEED, stream
from yuloh.core.sizes import Dim, Shape, numel, provably_less
from yuloh.core.spec import Spec, broadcast_shapes
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import math as functions
from yuloh.ops.creation import check_shape, from_sizes, random_key

_WIDEST_RANGE = 1 << 32  # of integers that one word each serves
_MOST_IN_TURN = 256  # samples without replacement, beyond which a pass over the weights for each is too slow

# For each op that gives Paddle's numbers: from its operands and attributes, the attributes of its key.
USES: dict[Op, Callable[..., tuple[str, Dim]]] = {}


def key(seed: int = 0, use: str = "", count: Dim = 0) -> Tensor:
    """The next key of the default generator, or, as in Paddle, the fixed one of a `seed` that is not 0."""
    if isinstance(seed, float):
        raise TypeError(f"a seed must be an integer, not {seed}")
    return from_sizes(sizes=(seed % (1 << 63), OWN_SEED), shape=(2,)) if seed else random_key(use=use, count=count)


def mask_key(shape: Shape) -> Tensor:
    """A key for one dropout mask."""
    return key(0, "mask", numel(shape))


def draw(op: Op, *operands: Tensor, seed: int = 0, **attrs: Any) -> Any:
    """Call a random op with a new key."""
    if op not in USES:
        return op(key(seed), *operands, **attrs)
    op.infer(Spec((2,), dtypes.int64), *[x.spec for x in operands], **attrs)  # a bad call must draw nothing
    return op(key(seed, *USES[op](*operands, **attrs)), *operands, **attrs)


def _reals(shape: Shape, dtype: DType) -> Any:
    return numel(shape) * (2 if dtype.is_complex else 1)


def drawn_as(dtype: DType) -> Any:
    return np.float64 if dtypes.real_dtype(dtype) is dtypes.float64 else np.float32


@primitive(kind=SOURCE)
def uniform(key: Spec, *, shape: Shape, min: float, max: float, dtype: DType) -> Spec:
    """Uniform on [min, max)."""
    ew.require_kinds("uniform", dtype, "fc")
    return Spec(check_shape("uniform", shape), dtype)


@uniform.kernel
def _uniform_numpy(key: np.ndarray, *, shape: Shape, min: float, max: float, dtype: DType) -> Any:
    out = variates.fractions(key, _reals(shape, dtype), drawn_as(dtype))
    if (min, max) != (0, 1) or dtype.is_narrow:
        out *= out.dtype.type(max) - out.dtype.type(min)
        out += min
        if min < max:  # rounding must not reach the open end
            kind = dtypes.real_dtype(dtype).numpy
            np.minimum(out, np.nextafter(np.array(max, kind), np.array(min, kind)).astype(out.dtype), out=out)
    if dtype.is_complex:  # the real parts come first
        out = np.ascontiguousarray(out.reshape(2, -1).T).view(dtype.numpy)
    return out.reshape(shape)


USES[uniform] = lambda shape, dtype, **bounds: ("words", _reals(shape, dtype))


@primitive(kind=SOURCE)
def gaussian(key: Spec, *, shape: Shape, mean: complex, std: float, dtype: DType) -> Spec:
    ew.require_kinds("gaussian", dtype, "fc")
    return Spec(check_shape("gaussian", shape), dtype)


@gaussian.kernel
def _gaussian_numpy(key: np.ndarray, *, shape: Shape, mean: complex, std: float, dtype: DType) -> Any:
    out = variates.normals(key, _reals(shape, dtype), drawn_as(dtype))
    if dtype.is_complex:
        out, std = out.view(dtype.numpy), std / 2**0.5
    if (mean, std) != (0, 1):
        out *= std
        out += mean
    return out.reshape(shape)


USES[gaussian] = lambda shape, dtype, **moments: (drawn_as(dtype).__name__, _reals(shape, dtype))


@primitive(kind=SOURCE)
def randint(key: Spec, *, shape: Shape, low: int, high: int, dtype: DType) -> Spec:
    if low >= high:
        raise ValueError(f"randint: low ({low}) must be less than high ({high})")
    return Spec(check_shape("randint", shape), dtype)


@randint.kernel
def _randint_numpy(key: np.ndarray, *, shape: Shape, low: int, high: int, dtype: DType) -> Any:
    if high - low > _WIDEST_RANGE:
        return stream(key).integers(low, high, shape)
    return variates.below(key, numel(shape), high - low).reshape(shape) + np.int64(low)


USES[randint] = lambda shape, **others: ("words", numel(shape))


@primitive()
def randperm(key: Spec, *, n: Dim, dtype: DType) -> Spec:
    return Spec(check_shape("randperm", (n,)), dtype)


randperm.kernel(lambda key, n, dtype: variates.permutation(key, n))
USES[randperm] = lambda n, dtype: ("words", n // 2)


def _sampler(name: str, result: Callable[[DType], DType]) -> Op[Tensor]:
    """One draw of NumPy's distribution `name` for each element of its broadcast parameters."""

    def rule(key: Spec, *parameters: Spec) -> Spec:
        ew.require_kinds(name, parameters[-1].dtype, "f")
        return Spec(broadcast_shapes(name, *[x.shape for x in parameters]), result(parameters[-1].dtype))

    op = Op(name, rule=rule, widen=True)
    op.kernel(lambda key, *parameters: getattr(stream(key), name)(*parameters))
    return op


poisson = _sampler("poisson", lambda dtype: dtype)
poisson.kernel(lambda key, rate: stream(key).poisson(np.maximum(rate, 0)))  # as in Paddle, a negative rate gives 0
standard_gamma = _sampler("standard_gamma", lambda dtype: dtype)
binomial = _sampler("binomial", lambda dtype: dtypes.int64)


@poisson.gradient
def _poisson_vjp(grad: Tensor, key: Spec, rate: Spec) -> ew.Grads:
    return None, ew.where(False, grad, 0)


@standard_gamma.gradient
def _standard_gamma_vjp(grad: Tensor, key: Spec, alpha: Tensor, *, out: Tensor) -> ew.Grads:
    """A draw moves with `alpha` so as to keep its quantile (Figurnov et al., 2018).

    How the distribution function changes with `alpha` has no closed form, so that is a central difference.
    """
    return None, grad * _gamma_slope(ew.to(alpha, dtypes.float64), ew.to(out, dtypes.float64))


@composite("gamma_slope")
def _gamma_slope(a: Tensor, x: Tensor) -> Tensor:
    step = 1e-5 * ew.minimum(a, ew.sqrt(a))
    lower = functions.gammainc(a - step, x) - functions.gammainc(a + step, x)
    upper = functions.gammaincc(a + step, x) - functions.gammaincc(a - step, x)
    density = ew.exp((a - 1) * ew.log(x) - x - functions.lgamma(a))
    return ew.where(x > 0, ew.where(x < a, lower, upper) / (2 * step * density), 0)


@_gamma_slope.gradient
def _gamma_slope_vjp(grad: Tensor, a: Tensor, x: Tensor) -> ew.Grads:
    """By `x` it follows from the density. By `a` it is another central difference, good to about four digits."""
    step, drawn = ew.detach(3e-3 * ew.minimum(a, ew.sqrt(a))), ew.where(x > 0, x, 1)
    by_a = (_gamma_slope(a + step, x) - _gamma_slope(a - step, x)) / (2 * step)
    by_x = functions.digamma(a) - ew.log(drawn) - _gamma_slope(a, x) * ((a - 1) / drawn - 1)
    return grad * by_a, grad * ew.where(x > 0, by_x, 0)


@primitive(widen=True)
def multinomial(key: Spec, weights: Spec, *, num_samples: Dim, replacement: bool) -> Spec:
    """Positions in the last axis, drawn in proportion to `weights`."""
    ew.require_kinds("multinomial", weights.dtype, "f")
    if weights.ndim not in (1, 2) or provably_less(num_samples, 1):
        raise ValueError(f"multinomial: x {weights} must have 1 or 2 axes, and num_samples ({num_samples}) be positive")
    return Spec((*weights.shape[:-1], num_samples), dtypes.int64)


@multinomial.kernel
def _multinomial_numpy(key: np.ndarray, weights: np.ndarray, *, num_samples: int, replacement: bool) -> Any:
    rows, needed = np.atleast_2d(weights), 1 if replacement else num_samples
    peaks = rows.max(1, initial=0)
    has_enough = peaks > 0 if needed == 1 else (rows > 0).sum(1) >= needed
    if not (rows.min(initial=0) >= 0 and np.isfinite(peaks).all() and has_enough.all()):
        raise ValueError(f"multinomial: each row of x must be finite, not negative, and have {needed} positive weights")
    if num_samples > _MOST_IN_TURN and not replacement:
        drawn = np.argsort(stream(key).exponential(size=rows.shape) / rows)[:, :num_samples]
        return drawn.reshape(*weights.shape[:-1], num_samples)
    points = variates.fractions(key, len(rows) * num_samples, np.float64).reshape(len(rows), num_samples)
    if replacement or num_samples == 1:
        return _positions(rows, points).reshape(*weights.shape[:-1], num_samples)
    drawn, rows = np.empty(points.shape, np.int64), rows.copy()
    for turn in range(num_samples):
        drawn[:, turn : turn + 1] = found = _positions(rows, points[:, turn : turn + 1])
        np.put_along_axis(rows, found, 0, 1)
    return drawn.reshape(*weights.shape[:-1], num_samples)


def _positions(rows: np.ndarray, points: np.ndarray) -> Any:
    """Where each row's running share of its total passes its points."""
    # Row i covers (i, i + 1] of one rising sequence, so that one search serves them all.
    totals, offsets = rows.astype(np.float64, order="C"), np.arange(len(rows))[:, None]
    np.add.accumulate(totals, 1, out=totals)
    totals /= totals[:, -1:].copy()
    totals += offsets
    points = np.maximum(offsets + points, np.nextafter(offsets, np.inf))
    return np.searchsorted(totals.ravel(), points) - offsets * rows.shape[1]


USES[multinomial] = lambda weights, num_samples, replacement: ("words", numel(weights.dims[:-1]) * num_samples)
