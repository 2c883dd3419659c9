"""The inputs and the global variables of a Program."""

from __future__ import annotations

import operator
from typing import Any

from paddle.base.stages import program_recorder
from paddle.framework import get_default_dtype
from paddle.nn.parameters import create_state
from paddle.utils import unique_name
from yuloh.core import dtypes
from yuloh.core.errors import ArgumentError
from yuloh.core.sizes import unknown
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.formats.program import LENGTHS
from yuloh.ops.elementwise import assign


def current_builder(name: str) -> Any:
    recorder = program_recorder()
    if recorder is None:
        raise ArgumentError(f"{name}: works only in static mode; call paddle.enable_static() first")
    return recorder.program._builder


def data(name: str, shape: Any, dtype: Any = None, lod_level: int = 0) -> Tensor:
    """An input, which each run is fed by `name`. A size of None or -1 may differ from run to run.

    With a `lod_level`, its rows are sequences laid end to end, nested that deep.

    >>> paddle.enable_static()
    >>> with paddle.static.program_guard(paddle.static.Program()):
    ...     x = paddle.static.data("x", [None, 2])
    ...     paddle.static.Executor().run(feed={"x": [[1.0, 2.0]]}, fetch_list=[x.sum(1)])
    [array([3.], dtype=float32)]
    """
    builder = current_builder("static.data")
    if not isinstance(name, str) or not isinstance(shape, (list, tuple)):
        raise TypeError(f"static.data: needs a name and a list of sizes, not {name!r} and {shape!r}")
    sizes = [-1 if size is None else operator.index(size) for size in shape]
    if min(sizes, default=0) < -1:
        raise ValueError(f"static.data: each size in {shape} must be None, -1 or not negative")
    dims = tuple(unknown() if size == -1 or (lod_level and not axis) else size for axis, size in enumerate(sizes))
    value = builder.input(Spec(dims, dtypes.as_dtype(dtype or get_default_dtype())), name)
    if lod_level:
        levels = tuple(
            builder.input(Spec((unknown(),), dtypes.int64), f"{name}{LENGTHS}{level}") for level in range(lod_level)
        )
        builder.lods[dims[0].symbol] = levels  # type: ignore[union-attr]
    return value


def create_global_var(
    shape: Any, value: float, dtype: Any, persistable: bool = False, force_cpu: bool = False, name: str | None = None
) -> Tensor:
    """A tensor that the startup program fills with `value`, and that keeps what runs write to it."""
    if not isinstance(shape, (list, tuple)) and not hasattr(shape, "dtype"):
        raise TypeError(f"create_global_var: shape must be a sequence of integers, not {shape!r}")
    return create_state(name or unique_name.generate("global_var"), shape, value, dtype)


def setitem(x: Tensor, index: Any, value: Any) -> Tensor:
    """A copy of `x` with `value` at `index`."""
    out = assign(x)
    out[index] = value
    return out
