"""Random tensors. `paddle.seed` makes them repeatable."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from paddle.base.arguments import (
    DTypeLike,
    Name,
    ShapeLike,
    api,
    as_operand,
    named,
    size_of,
    sizes_of,
    variadic,
    write_to,
)
from paddle.base.places import place_of, placed
from paddle.framework.dtype import dtype_or_default, finfo, iinfo
from yuloh.core import dtypes, mutation
from yuloh.core.dtypes import DType, as_dtype
from yuloh.core.errors import DTypeError
from yuloh.core.promotion import number_dtype
from yuloh.core.sizes import Shape
from yuloh.core.spec import broadcast_shapes
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import math as functions
from yuloh.ops import movement, random


def _uniform(shape: Shape, dtype: DType, low: Any = 0.0, high: Any = 1.0, seed: int = 0) -> Tensor:
    if isinstance(low, Tensor) or isinstance(high, Tensor):
        low, high = (movement.reshape(as_operand(bound, dtype), shape=()) for bound in (low, high))
        return _uniform(shape, dtype, seed=seed) * (high - low) + low
    return random.draw(random.uniform, seed=seed, shape=shape, min=float(low), max=float(high), dtype=dtype)


def _gaussian(shape: Shape, dtype: DType, mean: Any = 0.0, std: float = 1.0, seed: int = 0) -> Tensor:
    if isinstance(mean, complex) and not dtype.is_complex:
        raise DTypeError(f"gaussian: a complex mean needs a complex dtype, not {dtype.label}")
    return random.draw(random.gaussian, seed=seed, shape=shape, mean=mean, std=float(std), dtype=dtype)


@api
def uniform(
    shape: ShapeLike,
    dtype: DTypeLike = None,
    min: Any = 0,
    max: Any = 1.0,
    seed: int = 0,
    name: Name = None,
    *,
    out: Tensor | None = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """Uniform on [min, max). A `seed` other than 0 gives the same numbers on every call.

    >>> paddle.uniform([2], min=5, max=6).floor().tolist()
    [5.0, 5.0]
    """
    return write_to(
        out, placed(_uniform(sizes_of(shape), dtype_or_default(dtype), min, max, seed), device, requires_grad)
    )


@api
def gaussian(
    shape: ShapeLike, mean: Any = 0.0, std: float = 1.0, seed: int = 0, dtype: DTypeLike = None, name: Name = None
) -> Tensor:
    """Normal, with a fixed mean and standard deviation.

    >>> paddle.tensor.random.gaussian([1000], mean=5.0).mean().round().item()
    5.0
    """
    return placed(_gaussian(sizes_of(shape), dtype_or_default(dtype), mean, std, seed))


def _standard(label: str, draw: Callable[[Shape, DType], Tensor], doc: str) -> Any:
    def function(
        shape: ShapeLike,
        dtype: DTypeLike = None,
        name: Name = None,
        *,
        out: Tensor | None = None,
        device: Any = None,
        requires_grad: bool = False,
        pin_memory: bool = False,
    ) -> Tensor:
        return write_to(out, placed(draw(sizes_of(shape), dtype_or_default(dtype)), device, requires_grad, pin_memory))

    example = f">>> paddle.{label}([2, 3]).shape\npaddle.Size([2, 3])\n"
    return variadic(0)(api(named(function, label, f"{doc}\n\n{example}")))


rand = _standard("rand", _uniform, "Uniform on [0, 1).")
randn = _standard("randn", _gaussian, "Normal, with mean 0 and variance 1.")
standard_normal = _standard("standard_normal", _gaussian, "Normal, with mean 0 and variance 1.")


@api
def rand_like(
    input: Tensor, name: Name = None, *, dtype: DTypeLike = None, device: Any = None, requires_grad: bool = False
) -> Tensor:
    """`rand` in the shape of `input`, and by default in its type and place.

    >>> paddle.rand_like(paddle.ones([2, 3])).shape
    paddle.Size([2, 3])
    """
    return rand(input.dims, dtype or input.dtype, device=device or place_of(input), requires_grad=requires_grad)


@api
def randn_like(
    x: Tensor, dtype: DTypeLike = None, name: Name = None, *, device: Any = None, requires_grad: bool = False
) -> Tensor:
    """`randn` in the shape of `x`, and by default in its type and place.

    >>> paddle.randn_like(paddle.ones([2, 3])).shape
    paddle.Size([2, 3])
    """
    return randn(x.dims, dtype or x.dtype, device=device or place_of(x), requires_grad=requires_grad)


@api
def normal(
    mean: Any = 0.0, std: Any = 1.0, shape: ShapeLike = None, name: Name = None, *, out: Tensor | None = None
) -> Tensor:
    """Normal. If `mean` or `std` is a tensor, the result takes its shape and type, and `shape` is not needed.

    >>> paddle.normal(paddle.to_tensor([1.0, 5.0]), 0.01).round().tolist()
    [1.0, 5.0]
    """
    tensors = [x for x in (mean, std) if isinstance(x, Tensor)]
    if any(not isinstance(x, Tensor) and number_dtype(x) is None for x in (mean, std)):
        raise DTypeError(f"normal: mean and std must be numbers or tensors, not {mean!r} and {std!r}")
    if not tensors:
        dtype = dtypes.complex64 if isinstance(mean, complex) else dtype_or_default()
        return write_to(out, placed(_gaussian(sizes_of(shape), dtype, mean, std)))
    if len(tensors) == 2 and mean.spec.size == std.spec.size:
        tensors[1] = std = movement.reshape(std, shape=mean.dims)
    dtype = dtypes.complex_dtype(tensors[0].dtype) if isinstance(mean, complex) else tensors[0].dtype
    noise = _gaussian(broadcast_shapes("normal", *[x.dims for x in tensors]), dtype)
    return write_to(out, ew.to(noise * std + mean, dtype))


@api
def log_normal(mean: Any = 1.0, std: Any = 2.0, shape: ShapeLike = None, name: Name = None) -> Tensor:
    """The `exp` of `normal`.

    >>> bool(paddle.log_normal(shape=[100]).min() > 0)
    True
    """
    return ew.exp(normal(mean, std, shape))


def _randint(shape: Shape, low: int, high: int | None, dtype: DType) -> Tensor:
    low, high = (0, low) if high is None else (low, high)
    return random.draw(random.randint, shape=shape, low=size_of(low), high=size_of(high), dtype=dtype)


@api
def randint(
    low: int = 0, high: int | None = None, shape: ShapeLike = (1,), dtype: DTypeLike = None, name: Name = None
) -> Tensor:
    """Integers from [low, high), or from [0, low) if `high` is None.

    >>> paddle.randint(3, 5, [100]).unique().tolist()
    [3, 4]
    """
    dtype = as_dtype(dtype or dtypes.int64)
    ew.require_kinds("randint", dtype, "iu")
    return placed(_randint(sizes_of(shape), low, high, dtype))


@api
def randint_like(
    x: Tensor, low: int = 0, high: int | None = None, dtype: DTypeLike = None, name: Name = None
) -> Tensor:
    """`randint` in the shape of `x`, and by default in its type.

    >>> paddle.randint_like(paddle.ones([100]), 2).unique().tolist()
    [0.0, 1.0]
    """
    return _randint(x.dims, low, high, as_dtype(dtype or x.dtype))


@api
def randperm(
    n: int,
    dtype: DTypeLike = "int64",
    name: Name = None,
    *,
    out: Tensor | None = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """0 to `n - 1`, shuffled.

    >>> paddle.randperm(3).sort().tolist()
    [0, 1, 2]
    """
    shuffled = random.draw(random.randperm, n=size_of(n), dtype=as_dtype(dtype))
    return write_to(out, placed(shuffled, device, requires_grad, pin_memory))


def _trials(x: Tensor, p: Any) -> Tensor:
    if not isinstance(p, Tensor) and not 0 <= p <= 1:
        raise ValueError(f"bernoulli: p must be in [0, 1], not {p}")
    return ew.cast(_uniform(x.dims, dtypes.float64 if x.dtype is dtypes.float64 else dtypes.float32) < p, dtype=x.dtype)


@api
def bernoulli(x: Tensor, p: float | None = None, name: Name = None) -> Tensor:
    """1 with the probability that `x` holds, or with `p` if that is given, and otherwise 0.

    >>> paddle.bernoulli(paddle.to_tensor([0.0, 1.0])).tolist()
    [0.0, 1.0]
    """
    return _trials(x, x if p is None else p)


@api
def binomial(count: Tensor, prob: Tensor, name: Name = None) -> Tensor:
    """The number of successes in `count` trials.

    >>> paddle.binomial(paddle.to_tensor([5, 5]), paddle.to_tensor([0.0, 1.0])).tolist()
    [0, 5]
    """
    return random.binomial(random.key(), ew.to(count, dtypes.int64), prob)


@api
def poisson(x: Tensor, name: Name = None) -> Tensor:
    """Poisson counts with the rates `x`, in its type.

    >>> paddle.poisson(paddle.full([1000], 4.0)).mean().round().item()
    4.0
    """
    return random.poisson(random.key(), x)


@api
def standard_gamma(x: Tensor, name: Name = None) -> Tensor:
    """Gamma variates with the shapes `x` and scale 1.

    >>> paddle.standard_gamma(paddle.full([1000], 4.0)).mean().round().item()
    4.0
    """
    return random.standard_gamma(random.key(), x)


@api
def multinomial(
    x: Tensor, num_samples: int = 1, replacement: bool = False, name: Name = None, *, out: Tensor | None = None
) -> Tensor:
    """Positions in each row of `x`, drawn in proportion to the weights there.

    >>> paddle.multinomial(paddle.to_tensor([0.0, 1.0, 0.0]), 2, replacement=True).tolist()
    [1, 1]
    """
    drawn = random.draw(random.multinomial, x, num_samples=size_of(num_samples), replacement=bool(replacement))
    return write_to(out, drawn)


def refill(x: Tensor, values: Tensor) -> Tensor:
    """Overwrite `x` with values that have no history. Unlike other in-place ops, this accepts a parameter."""
    values = ew.to(values, x.dtype)
    if x.is_leaf and not x.stop_gradient:
        mutation.store(x, values)
        return x
    return mutation.write("fill", x, values)


@api(**{"from": "min", "to": "max"})
def uniform_(x: Tensor, min: float = 0, max: float = 1.0, seed: int = 0, name: Name = None) -> Tensor:
    """Fill `x` from `uniform`.

    >>> paddle.zeros([2]).uniform_(5, 6).floor().tolist()
    [5.0, 5.0]
    """
    return refill(x, _uniform(x.dims, x.dtype, min, max, seed))


@api
def gaussian_(x: Tensor, mean: Any = 0.0, std: float = 1.0, seed: int = 0, name: Name = None) -> Tensor:
    """Fill `x` from `gaussian`.

    >>> paddle.tensor.random.gaussian_(paddle.zeros([1000]), 5.0).mean().round().item()
    5.0
    """
    return refill(x, _gaussian(x.dims, x.dtype, mean, std, seed))


@api
def normal_(x: Tensor, mean: Any = 0.0, std: float = 1.0, name: Name = None) -> Tensor:
    """Fill `x` from `normal`.

    >>> paddle.zeros([1000]).normal_(5.0, 1.0).mean().round().item()
    5.0
    """
    return gaussian_(x, mean, std)


@api
def log_normal_(x: Tensor, mean: float = 1.0, std: float = 2.0, name: Name = None) -> Tensor:
    """Fill `x` from `log_normal`.

    >>> paddle.zeros([1000]).log_normal_(5.0, 1.0).log().mean().round().item()
    5.0
    """
    return refill(x, ew.exp(_gaussian(x.dims, x.dtype, mean, std)))


@api
def bernoulli_(x: Tensor, p: Any = 0.5, name: Name = None) -> Tensor:
    """Fill `x` with 1 with probability `p`, and otherwise 0.

    >>> paddle.zeros([2]).bernoulli_(1.0).tolist()
    [1.0, 1.0]
    """
    return refill(x, _trials(x, p))


@api(lambd="lam")
def exponential_(x: Tensor, lam: float = 1.0, name: Name = None) -> Tensor:
    """Fill `x` from the exponential distribution with rate `lam`.

    >>> paddle.zeros([1000]).exponential_(0.5).mean().round().item()
    2.0
    """
    return refill(x, ew.log1p(-_uniform(x.dims, dtypes.accumulation_dtype(x.dtype))) / -lam)


@api
def geometric_(x: Tensor, probs: Any, name: Name = None) -> Tensor:
    """Fill `x` with `log(u) / log(1 - probs)` for uniform `u`. As in Paddle, that is not rounded to a count.

    >>> bool(paddle.zeros([100]).geometric_(0.5).min() >= 0)
    True
    """
    wide = dtypes.accumulation_dtype(x.dtype)
    return refill(x, ew.log(_uniform(x.dims, wide, finfo(wide).tiny)) / ew.log1p(-as_operand(probs, wide)))


@api
def cauchy_(x: Tensor, loc: Any = 0, scale: Any = 1, name: Name = None) -> Tensor:
    """Fill `x` from the Cauchy distribution.

    >>> paddle.zeros([1000]).cauchy_(5, 1).median().round().item()
    5.0
    """
    return refill(x, functions.tan(_uniform(x.dims, x.dtype, -math.pi / 2, math.pi / 2)) * scale + loc)


@api(**{"from": "from_"})
def random_(x: Tensor, from_: int = 0, to: int | None = None, *, generator: Any = None) -> Tensor:
    """Fill `x` with integers from [from_, to), or [0, from_), or by default from all that its type holds exactly.

    >>> paddle.zeros([100]).random_(3, 5).unique().tolist()
    [3.0, 4.0]
    """
    if generator is not None:
        raise NotImplementedError("random_: draws from the default generator; seed that with paddle.seed")
    if to is None and from_ == 0:
        if x.dtype.is_integer:
            to = iinfo(x.dtype).max
        elif x.dtype.is_inexact:
            to = int(2 / finfo(x.dtype).eps)
        else:
            to = 2
    return refill(x, _randint(x.dims, from_, to, x.dtype))
