"""Tensor functions whose names, arguments or shapes have changed. Paddle 1.x had no 0-d tensors: it gave shape [1]."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import paddle
from paddle.base.arguments import aliases, named, write_to
from paddle.static import create_global_var as create_global_var
from paddle.static.nn.common import activated, layer
from yuloh.core.spec import normalize_axis
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import movement, optimizers, scan

Name = str | None


def _vector(x: Tensor) -> Tensor:
    return x if x.ndim else x.reshape([1])


def _elementwise(label: str, op: Any) -> Callable[..., Tensor]:
    def function(x: Tensor, y: Tensor, axis: int = -1, act: str | None = None, name: Name = None) -> Tensor:
        if axis != -1:
            rank = max(x.ndim, y.ndim)
            x, y = (
                v if v.ndim == rank else movement.reshape(v, shape=(*v.dims, *[1] * (rank - axis - v.ndim)))
                for v in (x, y)
            )
        return activated(op(x, y), act)

    return layer(
        named(function, f"elementwise_{label}", "The operand with fewer axes lines up with the other from `axis`.")
    )


elementwise_add = _elementwise("add", ew.add)
elementwise_sub = _elementwise("sub", ew.subtract)
elementwise_mul = _elementwise("mul", ew.multiply)
elementwise_div = _elementwise("div", ew.divide)
elementwise_max = _elementwise("max", ew.maximum)
elementwise_min = _elementwise("min", ew.minimum)
elementwise_pow = _elementwise("pow", ew.elementwise_pow)
elementwise_mod = _elementwise("mod", ew.remainder)
elementwise_floordiv = _elementwise("floordiv", ew.floor_divide)


def _reduction(label: str) -> Callable[..., Tensor]:
    def function(input: Tensor, dim: Any = None, keep_dim: bool = False, name: Name = None) -> Tensor:
        return _vector(getattr(paddle, label)(input, dim, keepdim=keep_dim))

    return named(function, f"reduce_{label}", f"`paddle.{label}` along `dim`.")


reduce_sum, reduce_mean, reduce_prod = map(_reduction, ("sum", "mean", "prod"))
reduce_max, reduce_min, reduce_all, reduce_any = map(_reduction, ("max", "min", "all", "any"))


def _comparison(op: Any) -> Callable[..., Tensor]:
    def function(x: Tensor, y: Tensor, cond: Tensor | None = None, name: Name = None) -> Tensor:
        return write_to(cond, op(x, y))

    return named(function, op.name, "The comparison, written to `cond` if that is given.")


equal, not_equal, less_than = map(_comparison, (ew.equal, ew.not_equal, ew.less_than))
less_equal, greater_than, greater_equal = map(_comparison, (ew.less_equal, ew.greater_than, ew.greater_equal))

assign = aliases(input="x")(paddle.assign)
concat, gather, scatter, transpose = paddle.concat, paddle.gather, paddle.scatter, paddle.transpose
squeeze = aliases(axes="axis")(paddle.squeeze)
unsqueeze = aliases(axes="axis")(paddle.unsqueeze)
expand = aliases(expand_times="repeat_times")(paddle.tile)
where = aliases(condition="x")(paddle.nonzero)
range = paddle.arange
reverse = paddle.flip
fill_constant = paddle.tensor.fill_constant


def mean(x: Tensor, name: Name = None) -> Tensor:
    return reduce_mean(x)


def increment(x: Tensor, value: float = 1.0, in_place: bool = True, name: Name = None) -> Tensor:
    return paddle.increment(x if in_place or in_place is None else ew.assign(x), value)


@aliases(input="x", dim="axis")
def cumsum(
    x: Tensor,
    axis: int | None = None,
    exclusive: Any = False,
    reverse: Any = False,
    *,
    dtype: Any = None,
    name: Name = None,
    out: Tensor | None = None,
) -> Tensor:
    """Running sums, by default along the last axis. With `exclusive`, each leaves out its own element.

    As in `paddle.cumsum`, a data type and a name may follow the axis instead.
    """
    if not isinstance(exclusive, (int, np.bool_, type(None))):
        exclusive, dtype = False, exclusive
    x, axis = _vector(x if dtype is None else x.astype(dtype)), -1 if axis is None else axis
    order = {"exclusive": bool(exclusive), "reverse": bool(reverse) and not isinstance(reverse, str)}
    if not any(order.values()):
        return paddle.cumsum(x, axis, dtype, out=out)
    return write_to(out, scan.cumsum(x, axis=normalize_axis("cumsum", axis, x.ndim), **order))


def sums(input: Any, out: Tensor | None = None) -> Tensor:
    """Several tensors, added."""
    return write_to(out, paddle.add_n(input))


def sum(x: Any) -> Tensor:
    """Several tensors, added."""
    return sums(x)


def pow(x: Tensor, factor: Any = 1.0, name: Name = None) -> Tensor:
    return x**factor


@layer
def matmul(
    x: Tensor, y: Tensor, transpose_x: bool = False, transpose_y: bool = False, alpha: float = 1.0, name: Name = None
) -> Tensor:
    product = _vector(paddle.matmul(x, y, transpose_x, transpose_y))
    return product if alpha == 1 else product * alpha


def flatten(x: Tensor, axis: int = 1, name: Name = None) -> Tensor:
    """A matrix whose rows are the axes before `axis`."""
    return movement.reshape(x, shape=(math.prod(x.dims[:axis]), math.prod(x.dims[axis:])))


@layer
def mul(x: Tensor, y: Tensor, x_num_col_dims: int = 1, y_num_col_dims: int = 1, name: Name = None) -> Tensor:
    """The product of `x` and `y`, each flattened to a matrix."""
    product = flatten(x, x_num_col_dims) @ flatten(y, y_num_col_dims)
    return movement.reshape(product, shape=x.dims[:x_num_col_dims] + y.dims[y_num_col_dims:])


def reshape(
    x: Tensor, shape: Any, actual_shape: Any = None, act: str | None = None, inplace: bool = False, name: Name = None
) -> Tensor:
    return activated(paddle.reshape(x, shape if actual_shape is None else actual_shape), act)


def split(input: Tensor, num_or_sections: Any, dim: int = -1, name: Name = None) -> list[Tensor]:
    return paddle.split(input, num_or_sections, dim)


def argmax(x: Tensor, axis: int = 0) -> Tensor:
    return _vector(paddle.argmax(x, axis))


def argmin(x: Tensor, axis: int = 0) -> Tensor:
    return _vector(paddle.argmin(x, axis))


def argsort(input: Tensor, axis: int = -1, descending: bool = False, name: Name = None) -> tuple[Tensor, Tensor]:
    """The sorted values, and where they were."""
    order = paddle.argsort(input, axis, descending)
    return input.take_along_axis(order, axis), order


def topk(input: Tensor, k: Any, name: Name = None) -> tuple[Tensor, Tensor]:
    return paddle.topk(input, k)


def clip_by_norm(x: Tensor, max_norm: float, name: Name = None) -> Tensor:
    return optimizers.clip_by_norm(x, max_norm=max_norm)


def fill_constant_batch_size_like(
    input: Tensor,
    shape: Any,
    dtype: Any,
    value: Any,
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    force_cpu: bool = False,
) -> Tensor:
    """`fill_constant`, with one size taken from `input`."""
    return paddle.full(
        [input.dims[input_dim_idx] if axis == output_dim_idx else size for axis, size in enumerate(shape)], value, dtype
    )


def uniform_random(
    shape: Any, dtype: Any = "float32", min: float = -1.0, max: float = 1.0, seed: int = 0, name: Name = None
) -> Tensor:
    return paddle.uniform(shape, dtype, min, max, seed)


def gaussian_random(
    shape: Any, mean: float = 0.0, std: float = 1.0, seed: int = 0, dtype: Any = "float32", name: Name = None
) -> Tensor:
    return paddle.tensor.random.gaussian(shape, mean, std, seed, dtype)
