"""`to_static` and its switches."""

from __future__ import annotations

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from paddle._lazy import lazy_attributes
from paddle.base.arguments import check_options
from paddle.jit.dy2static.program_translator import Settings, StaticFunction
from paddle.nn.layer.layers import Layer
from yuloh.core import mutation
from yuloh.core.sizes import unknown
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import bind_sizes, from_sizes
from yuloh.ops.movement import reshape

_log = logging.getLogger("paddle.jit")
__getattr__ = lazy_attributes(__name__, {"paddle.jit.saving": "TranslatedLayer load save"})


def to_static(
    function: Any = None, input_spec: Any = None, build_strategy: Any = None, backend: Any = "CINN", **kwargs: Any
) -> Any:
    """Prepare a function, or a layer's `forward`, for export. With `full_graph=True` it also runs as one graph.

    `build_strategy` and `backend` are hints, which change no result.

    >>> @paddle.jit.to_static(full_graph=True)
    ... def halve_large(x):
    ...     return paddle.where(x > 1, x / 2, x)
    >>> halve_large(paddle.to_tensor([4.0, 1.0])).tolist()
    [2.0, 1.0]
    """
    check_options("to_static", kwargs, "full_graph property")
    if input_spec is not None and not isinstance(input_spec, (list, tuple)):
        raise TypeError(f"input_spec must be a list or a tuple, not {type(input_spec).__name__}")
    full_graph = kwargs.get("full_graph")
    if full_graph is None:
        full_graph = not Settings.may_fall_back

    def wrapped(plain: Any) -> StaticFunction:
        if not callable(plain):
            raise TypeError(f"to_static takes a function or a Layer, not {type(plain).__name__}")
        plain = plain.dygraph_function if isinstance(plain, StaticFunction) else plain
        return StaticFunction(plain, input_spec, full_graph, is_property=kwargs.get("property", False))

    def decorate(target: Any) -> Any:
        if not isinstance(target, Layer):
            return wrapped(target)
        vars(target)["forward"] = forward = wrapped(target.forward)
        forward._attribute = "forward"
        return target

    return decorate if function is None else decorate(function)


def enable_to_static(enable_to_static_bool: bool) -> None:
    """With False, every function under `to_static` runs as plain Python."""
    if not isinstance(enable_to_static_bool, bool):
        raise TypeError(f"enable_to_static takes a bool, not {enable_to_static_bool!r}")
    Settings.enabled = enable_to_static_bool


@contextmanager
def sot_mode_guard(value: bool) -> Iterator[None]:
    """With False, `to_static` defaults to `full_graph=True` within the block."""
    before, Settings.may_fall_back = Settings.may_fall_back, value
    try:
        yield
    finally:
        Settings.may_fall_back = before


def set_dynamic_shape(variable: Tensor, shape_list: Sequence[int]) -> None:
    """In a graph, leave each size of `variable` open that is -1 in `shape_list`. A loop needs no such help here."""
    if len(shape_list) != variable.ndim:
        raise ValueError(f"set_dynamic_shape: {list(shape_list)} must have a size for each axis of {variable.spec}")
    if variable.is_symbolic:
        opened = {axis: unknown() for axis, size in enumerate(shape_list) if size in (-1, None)}
        sizes = from_sizes(sizes=tuple(variable.dims[axis] for axis in opened), shape=(len(opened),))
        bind_sizes(sizes, symbols=tuple(opened.values()))
        shape = tuple(opened.get(axis, size) for axis, size in enumerate(variable.dims))
        mutation.rebind(variable, ew.assign(reshape(variable, shape=shape)))


def set_verbosity(level: int = 0, also_to_stdout: bool = False) -> None:
    """Above 0, report where each recording of `to_static` breaks and is planned, and each graph that is exported."""
    for logger in (_log, logging.getLogger("yuloh.recording")):
        logger.setLevel(logging.DEBUG if level > 0 else logging.WARNING)
        logger.handlers = [logging.StreamHandler(sys.stdout if also_to_stdout else sys.stderr)]


def set_code_level(level: int = 100, also_to_stdout: bool = False) -> None:
    """As `set_verbosity`. The rewritten source of a function is its `code`."""
    set_verbosity(level, also_to_stdout)
