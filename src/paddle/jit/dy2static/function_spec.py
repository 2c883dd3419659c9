"""Matching a call's arguments with `InputSpec`s, and naming the inputs of the graph."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from paddle.static.input_spec import InputSpec
from yuloh.capture.tracing import Input, Trace
from yuloh.core.sizes import provably_unequal
from yuloh.core.tensor import Tensor
from yuloh.formats.model import open_spec
from yuloh.graph import nest
from yuloh.ops.creation import constant

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def normalized(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Arguments:
    """The arguments, by position wherever possible, and with tensors for arrays."""
    if kwargs:
        bound = inspect.signature(function).bind(*args, **kwargs)
        args, kwargs = bound.args, bound.kwargs
    return nest.map_leaves(lambda x: constant(x) if isinstance(x, np.ndarray) else x, (tuple(args), kwargs))


def described(value: Any, declared: Any = None) -> Any:
    """`value` with an `InputSpec` for each tensor: the one at its place in `declared`, if there is one."""
    if isinstance(value, Tensor):
        own = InputSpec.from_tensor(value)
        if not isinstance(declared, InputSpec):
            return InputSpec(own.shape, own.dtype, None, value.stop_gradient)
        fits = len(declared.shape) == value.ndim and not any(
            want != -1 and provably_unequal(want, size) for want, size in zip(declared.shape, value.dims)
        )
        return InputSpec(declared.shape if fits else own.shape, own.dtype, declared.name, value.stop_gradient)
    items = nest.children(value)
    if items is None:
        return value
    others = nest.children(declared) or {}
    return nest.refilled(value, {key: described(item, others.get(key)) for key, item in items.items()})


class _Same:
    """Compares an unhashable object by identity, and keeps it alive."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.value is self.value


def cache_key(value: Any) -> Hashable:
    if isinstance(value, InputSpec):
        return (value.shape, value.dtype, value.name, value.stop_gradient)
    items = nest.children(value)
    if items is not None:
        return (type(value), *[(key, cache_key(item)) for key, item in items.items()])
    return (type(value), value if isinstance(value, Hashable) else _Same(value))


def names(function: Callable[..., Any], arguments: Arguments) -> list[str]:
    """A name for each spec: its own, or else its parameter's."""
    parameters = inspect.signature(function).parameters.values()
    positional = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    labels = itertools.chain(positional, (f"args_{index}" for index in itertools.count()))
    found = []
    for label, value in [*zip(labels, arguments[0]), *arguments[1].items()]:
        for index, spec in enumerate(nest.leaves(value, InputSpec)):
            found.append(spec.name or (label if spec is value else f"{label}_{index}"))
    return [name if name not in found[:index] else f"{name}_{index}" for index, name in enumerate(found)]


def agree(first: InputSpec, second: InputSpec) -> bool:
    """Whether some tensor fits both."""
    sizes = zip(first.shape, second.shape)
    same = all(-1 in pair or pair[0] == pair[1] for pair in sizes)
    return same and len(first.shape) == len(second.shape) and first.dtype is second.dtype


def traced(function: Callable[..., Any], arguments: Arguments, run: Callable[..., Any]) -> Trace:
    """Trace `run` on arguments that hold `InputSpec`s, which are named after the parameters of `function`."""
    specs = nest.leaves(arguments, InputSpec)
    inputs = [
        Input(open_spec(x.shape, x.dtype), name, x.stop_gradient)
        for x, name in zip(specs, names(function, arguments), strict=True)
    ]

    def call(*tensors: Tensor) -> Any:
        args, kwargs = nest.replace(arguments, InputSpec, tensors)
        return run(*args, **kwargs)

    return Trace(call, inputs)
