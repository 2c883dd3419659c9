"""Entering eager mode for a block."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from paddle.autograd import grad, no_grad  # noqa: F401
from paddle.base.framework import in_dynamic_mode
from paddle.base.stages import program_recorder
from paddle.device import device_guard
from paddle.static.mode import _dygraph_guard
from paddle.tensor.creation import to_tensor
from paddle.utils import unique_name
from yuloh.core.tensor import Tensor
from yuloh.ops.matmul import linear

enabled = in_dynamic_mode
no_grad_ = no_grad


@contextmanager
def guard(place: Any = None) -> Iterator[None]:
    """Eager mode on `place`, with a fresh series of names."""
    with _dygraph_guard(True), device_guard(place), unique_name.guard():
        yield


@contextmanager
def param_guard(parameters: Any) -> Iterator[None]:
    """Paddle swaps parameters for a graph's values within it. Here a trace reads them as they are."""
    yield


@contextmanager
def _to_static_mode_guard_(is_to_static: bool = True) -> Iterator[None]:
    """For tools that read the Program of an eager layer: within it, `linear` is a product and a sum, as in Paddle 2."""
    recorder = program_recorder()
    if recorder is None or not is_to_static:
        yield
        return
    before = recorder.expands
    recorder.expands = lambda op: op is linear or before(op)
    try:
        yield
    finally:
        recorder.expands = before


def switch_to_static_graph(function: Callable[..., Any]) -> Callable[..., Any]:
    return _dygraph_guard(None)(function)


def to_variable(value: Any, name: str | None = None, zero_copy: bool | None = None, dtype: Any = None) -> Tensor:
    """`paddle.to_tensor`, which leaves a tensor as it is."""
    tensor = value if isinstance(value, Tensor) and dtype is None else to_tensor(value, dtype)
    if name is not None:
        tensor.name = name
    return tensor
