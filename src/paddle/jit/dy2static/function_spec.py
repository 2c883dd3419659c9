"""Matching a call's arguments with `InputSpec`s, and naming the inputs of the graph."""

from __future__ import annotations

import inspect
import itertools
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from paddle.static.input_spec import InputSpec
from yuloh.capture.slots import PLAIN
from yuloh.capture.tracing import Input
from yuloh.capture.variants import identities
from yuloh.core.errors import DTypeError
from yuloh.core.spec import Spec, open_spec
from yuloh.core.state import STATE
from yuloh.core.tensor import Tensor
from yuloh.graph import nest
from yuloh.ops.creation import constant

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def _bound(
    function: Callable[..., Any], signature: inspect.Signature, args: Sequence[Any], kwargs: dict[str, Any]
) -> inspect.BoundArguments:
    try:
        return signature.bind(*args, **kwargs)
    except TypeError as error:
        raise DTypeError(f"the inputs do not fit {getattr(function, '__qualname__', function)}: {error}") from None


def require_room(function: Callable[..., Any], specs: Sequence[Any]) -> None:
    """Raise if there are more specs than `function` has parameters."""
    parameters = inspect.signature(function).parameters.values()
    if len(specs) > len(parameters) and all(p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters):
        name = getattr(function, "__qualname__", function)
        raise ValueError(f"input_spec describes {len(specs)} arguments, but {name} takes {len(parameters)}")


def normalized(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Arguments:
    """The arguments, by position wherever possible, and with tensors for arrays."""
    if kwargs:
        bound = _bound(function, inspect.signature(function), args, kwargs)
        args, kwargs = bound.args, bound.kwargs
    return nest.map_leaves(lambda x: constant(x) if isinstance(x, np.ndarray) else x, (tuple(args), kwargs))


def _shape(x: Tensor, declared: Any) -> tuple[int, ...]:
    """The declared shape if the tensor fits it, and otherwise the tensor's own."""
    own = tuple([size if type(size) is int else -1 for size in x.dims])
    wanted = declared.shape if isinstance(declared, InputSpec) else own
    return wanted if len(wanted) == len(own) and all(want in (-1, size) for want, size in zip(wanted, own)) else own


def described(value: Any, declared: Any = None) -> Any:
    """`value` with an `InputSpec` for each tensor: the one at its place in `declared`, if there is one."""
    if isinstance(value, Tensor):
        name = declared.name if isinstance(declared, InputSpec) else None
        return InputSpec(_shape(value, declared), value.dtype, name, value.stop_gradient)
    items = nest.children(value)
    if items is None:
        return value
    others = nest.children(declared) or {}
    return nest.refilled(value, {key: described(item, others.get(key)) for key, item in items.items()})


class _Weak(weakref.ref[Any]):
    pass


class _Seen:
    """A tensor that a call was given. It is quicker to make than an `InputSpec`."""

    def __init__(self, x: Tensor) -> None:
        self.spec: Spec = x.spec
        self.stop_gradient = x.stop_gradient


def _outline(x: Any) -> Any:
    if isinstance(x, Tensor):
        return _Seen(x)
    if isinstance(x, np.ndarray) and x.dtype.kind in "biufc":
        return InputSpec(x.shape, x.dtype, None, True)
    may_hold_tensors = not all(isinstance(member, PLAIN) for member in getattr(x, "__dict__", {}).values())
    return _Weak(x) if may_hold_tensors and type(x).__weakrefoffset__ and not inspect.isroutine(x) else x


def outlined(arguments: Arguments) -> Arguments | None:
    """What an export needs to know of a call's arguments. It keeps no tensor alive."""
    try:
        return nest.map_leaves(_outline, arguments)
    except Exception:  # a container that cannot be copied must not stop the call
        return None


def _recall(x: Any) -> Any:
    if isinstance(x, _Seen):
        return InputSpec(x.spec.shape, x.spec.dtype, None, x.stop_gradient)
    return x() if isinstance(x, _Weak) else x


def recalled(outline: Arguments) -> Arguments:
    if any(x() is None for x in nest.leaves(outline, _Weak)):
        raise ValueError("an object that the last call was given no longer exists; keep it, or pass input_spec")
    return nest.map_leaves(_recall, outline)


class _Same:
    """Compares an unhashable object by identity, and keeps it alive."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.value is self.value


def cache_key(value: Any, declared: Any) -> Any:
    """Equal for arguments that one trace serves."""
    if isinstance(value, Tensor):
        return (_shape(value, declared), value.dtype, value.stop_gradient)
    if isinstance(value, InputSpec):
        return (value.shape, value.dtype, value.stop_gradient)
    items = nest.children(value)
    if items is not None:
        others = nest.children(declared) or {}
        return (type(value), *[(key, cache_key(item, others.get(key))) for key, item in items.items()])
    if isinstance(value, (float, complex)):
        return (type(value), repr(value))  # -0.0 equals 0.0, and NaN nothing
    return (type(value), value if isinstance(value, Hashable) else _Same(value))


def _named(label: str, value: Any) -> list[str]:
    if isinstance(value, InputSpec):
        return [value.name or label]
    items = (nest.children(value) or {}).items()
    return [name for key, item in items for name in _named(key if isinstance(key, str) else f"{label}_{key}", item)]


def names(function: Callable[..., Any], arguments: Arguments) -> list[str]:
    """A name for each spec: its own, or else its key or its parameter's."""
    parameters = inspect.signature(function).parameters.values()
    positional = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    labels = itertools.chain(positional, (f"args_{index}" for index in itertools.count()))
    found = [
        name for label, value in (*zip(labels, arguments[0]), *arguments[1].items()) for name in _named(label, value)
    ]
    return [name if name not in found[:index] else f"{name}_{index}" for index, name in enumerate(found)]


def agree(first: InputSpec, second: InputSpec) -> bool:
    """Whether some tensor fits both."""
    sizes = zip(first.shape, second.shape)
    same = all(-1 in pair or pair[0] == pair[1] for pair in sizes)
    return same and len(first.shape) == len(second.shape) and first.dtype is second.dtype


def to_trace(
    function: Callable[..., Any], arguments: Arguments, run: Callable[..., Any]
) -> tuple[Callable[..., Any], list[Input]]:
    """`run` as a function of tensors, and the inputs for the `InputSpec`s, named after the parameters of `function`."""
    _bound(function, inspect.signature(function, follow_wrapped=False), *arguments)
    specs = nest.leaves(arguments, InputSpec)
    inputs = [
        Input(open_spec(x.shape, x.dtype), name, x.stop_gradient)
        for x, name in zip(specs, names(function, arguments), strict=True)
    ]

    def call(*tensors: Tensor) -> Any:
        args, kwargs = nest.replace(arguments, InputSpec, tensors)
        before = identities((args, kwargs))
        returned = run(*args, **kwargs)
        if identities((args, kwargs)) != before:
            STATE.recorder.on_outer_effect("changes a list or a dict that it is given")  # type: ignore[union-attr]
        return returned

    return call, inputs
