"""Making parameters and other tensors that outlive a step."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from paddle.base.framework import EagerParamBase
from paddle.base.places import placed
from paddle.base.stages import program_recorder
from paddle.framework import get_default_dtype
from paddle.nn.initializer.constant import Constant
from paddle.nn.initializer.initializer import GLOBAL
from paddle.nn.initializer.random import XavierUniform
from paddle.nn.param_attr import ParamAttr, WeightNormParamAttr
from paddle.utils import unique_name
from yuloh.core import mutation, pending
from yuloh.core.dtypes import as_dtype
from yuloh.core.errors import ArgumentError
from yuloh.core.state import using
from yuloh.core.tensor import Tensor, from_array
from yuloh.ops import vectors


class LazyGuard:
    """Within it, parameters take no memory and stay unfilled until their `initialize` is called."""

    depth = 0

    def __enter__(self) -> None:
        LazyGuard.depth += 1

    def __exit__(self, *exception: object) -> None:
        LazyGuard.depth -= 1


def _sizes(shape: Any) -> list[int]:
    sizes = [operator.index(size) for size in shape]
    if any(size < 0 for size in sizes):
        raise ArgumentError(f"a parameter's shape {sizes} must be known, with no negative size")
    return sizes


def blank(shape: Any, dtype: Any) -> Tensor:
    """Zeros that the system gives no memory until they are written, and that no recorder sees."""
    return from_array(np.zeros(_sizes(shape), as_dtype(dtype).numpy))


def initialize(tensor: Tensor, initializer: Callable[[Tensor], Any]) -> Tensor:
    """Fill `tensor` now; or, while a Program is built, when its startup program runs."""
    recorder = program_recorder()
    with using(grad_enabled=False, autocast=None):
        if recorder is not None:
            return recorder.declare(tensor, initializer)
        with using(recorder=None, defers=False):
            initializer(tensor)
    pending.flush_devices()  # so that the first step is like the later ones
    return tensor


def create_state(name: str, shape: Any, value: Any, dtype: Any) -> Tensor:
    """A named tensor that starts at `value` and keeps what each step writes to it."""
    tensor = blank(shape, dtype)
    if program_recorder() is None:
        with using(recorder=None):
            tensor = placed(tensor)
    tensor.name, tensor.persistable = name, True
    return initialize(tensor, value if callable(value) else Constant(value))


def new_parameter(prefix: str, shape: Any, attr: Any, dtype: Any, is_bias: bool, default_initializer: Any) -> Any:
    """A parameter named after `prefix` unless `attr` names it, or None if `attr` is False."""
    attr = ParamAttr._to_attr(attr)
    if attr is False:
        return None
    dtype = as_dtype(get_default_dtype() if dtype is None else dtype)
    initializer = attr.initializer or GLOBAL[bool(is_bias)] or default_initializer
    if initializer is None:
        if not (is_bias or dtype.is_inexact or dtype.itemsize == 1):
            raise TypeError(f"a parameter of type {dtype.label} has no default initializer; pass one")
        initializer = Constant(0.0) if is_bias or not dtype.is_inexact else XavierUniform()
    name = attr.name or unique_name.generate(f"{prefix}.{'b' if is_bias else 'w'}")
    if isinstance(attr, WeightNormParamAttr):
        return _weight_normalized(name, shape, attr, dtype, initializer)
    param = EagerParamBase(
        _sizes(shape),
        dtype,
        name=name,
        trainable=attr.trainable,
        optimize_attr={"learning_rate": attr.learning_rate},
        regularizer=attr.regularizer,
        need_clip=attr.need_clip,
        do_model_average=attr.do_model_average,
    )
    if not LazyGuard.depth:
        return initialize(param, initializer)
    param._init_func = initializer
    return param


def norm_except(x: Tensor, dim: int | None) -> Tensor:
    """The length of each slice of `x` along `dim`, or of all of it, in a shape that broadcasts against it."""
    axes = tuple(axis for axis in range(x.ndim) if dim is None or axis != dim % x.ndim)
    return vectors.vector_norm(x, p=2, axis=axes, keepdim=True)


def _weight_normalized(name: str, shape: Any, attr: WeightNormParamAttr, dtype: Any, initializer: Any) -> Tensor:
    def part(suffix: str, shape: Any, initializer: Any) -> Tensor:
        plain = ParamAttr()
        vars(plain).update(vars(attr), name=name + suffix, initializer=initializer)
        return new_parameter(name, shape, plain, dtype, False, None)

    direction = part("_v", shape, initializer)
    norms = norm_except(direction, attr.dim)
    length = part("_g", norms.dims, lambda length: mutation.store(length, norm_except(direction, attr.dim)))
    return direction * (length / norms)


def create_parameter(
    shape: Any,
    dtype: Any,
    name: str | None = None,
    attr: Any = None,
    is_bias: bool = False,
    default_initializer: Any = None,
) -> Tensor:
    """A trainable tensor outside any layer.

    >>> paddle.create_parameter([2], "float32", is_bias=True).tolist()
    [0.0, 0.0]
    """
    if not isinstance(shape, (list, tuple, np.ndarray)):
        raise TypeError(f"create_parameter: shape must be a sequence of integers, not {shape!r}")
    if default_initializer is not None and not callable(default_initializer):
        raise TypeError(f"create_parameter: default_initializer must be an initializer, not {default_initializer!r}")
    prefix = name or unique_name.generate("create_parameter")
    return new_parameter(
        prefix, shape, ParamAttr(name=name) if attr is None else attr, dtype, is_bias, default_initializer
    )
