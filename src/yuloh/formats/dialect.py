"""Calling a `pd_op` op as a program spells it: with raw axes, and with sizes and numbers held in tensors."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

from yuloh import ops
from yuloh.core.mutation import read_sizes
from yuloh.core.op import Op
from yuloh.core.registry import OPS
from yuloh.core.spec import normalize_axis
from yuloh.core.tensor import Tensor, array_of
from yuloh.formats.signatures import REQUIRED, Argument, Signature, signature
from yuloh.ops import random
from yuloh.ops.creation import full

Function = TypeVar("Function", bound=Callable[..., Any])

# What the engine's op may lack: a placement, a promise that it keeps anyway, or a seed that went into its key.
_HINTS = {"place", "stable", "sorted", "seed"}
_AXES = {"axis", "axes", "start_axis", "stop_axis", "begin_norm_axis"}
_RULES: dict[str, tuple[Callable[..., Any], tuple[str, ...]]] = {}


def reads(*names: str) -> Callable[[Function], Function]:
    """Decorate what computes ops that the engine spells otherwise. It gets the arguments that it names."""

    def register(function: Function) -> Function:
        for name in names:
            _RULES[name] = (function, tuple(inspect.signature(function).parameters))
        return function

    return register


class Binding(NamedTuple):
    """How the arguments of a `pd_op` op line up with those of the engine's op of the same name."""

    op: Op
    keyed: bool  # the engine's op first takes a random key
    operands: tuple[Argument, ...]
    attributes: tuple[Argument, ...]


@cache
def _load() -> None:
    ops.load_all()
    for name in ("pd_ops", "pd_layers", "pd_quantized", "pd_updates"):  # which register their rules through this module
        importlib.import_module(f"yuloh.formats.{name}")


@cache
def binding(name: str) -> Binding | None:
    """None unless every argument finds its place."""
    _load()
    op, declared = OPS.get(name), signature(name)
    if op is None or declared is None:
        return None
    parameters = inspect.signature(op.body or op.infer).parameters.values()
    positional = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
    keywords = {p.name for p in parameters if p.kind is p.KEYWORD_ONLY}
    kinds = {p.kind for p in parameters}
    keyed = positional[:1] == ["key"]
    arguments = (*declared.operands, *declared.attributes)
    operands = tuple(x for x in declared.operands if not x.type or x.name in positional)
    others = [x for x in arguments if x not in operands and (x.name in keywords or x.name not in _HINTS)]
    named = {x.name for x in others}
    fits = named == keywords or (inspect.Parameter.VAR_KEYWORD in kinds and named >= keywords)
    if inspect.Parameter.VAR_POSITIONAL not in kinds:
        fits = fits and len(operands) == len(positional) - keyed and not any(x.many for x in operands)
    return Binding(op, keyed, operands, tuple(others)) if fits else None


def supports(name: str) -> bool:
    declared = signature(name)
    return declared is not None and (binding(declared.name) is not None or declared.name in _RULES)


def number(value: Any) -> Any:
    """The number that a tensor of one element is sure to hold; a symbol, if it is an integer; or else the tensor."""
    if not isinstance(value, Tensor):
        return value
    if not value._storage.symbolic:
        return value if getattr(value, "persistable", False) else array_of(value).item()
    node = getattr(value._storage, "node", None)
    if node is not None and node.op is full:
        return node.attrs["value"]
    return read_sizes(value)[0] if value.dtype.is_integer else value


def sizes(value: Any) -> tuple[Any, ...]:
    """The integers of a tensor, or of a list of numbers and tensors."""
    if isinstance(value, (list, tuple)):
        return tuple(size for item in value for size in sizes(item))
    if not isinstance(value, Tensor):
        return (value,)
    single = number(value) if value._spec.size == 1 else None
    return (int(single),) if isinstance(single, float) else read_sizes(value)


def _converted(argument: Argument, value: Any) -> Any:
    if value is None or not argument.type:
        return value
    if argument.type[0] == "i":
        return sizes(value) if argument.many else sizes(value)[0]
    if argument.many:
        return tuple(value) if isinstance(value, (list, tuple)) else (value,)
    return number(value)


def direct(name: str, given: dict[str, Any]) -> Any:
    """Call the engine's op of the same name, with axes counted from the front."""
    bound = binding(name)
    assert bound is not None
    operands = [x for each in bound.operands for x in (given[each.name] if each.many else [given[each.name]])]
    attrs = {each.name: given[each.name] for each in bound.attributes}
    for key, value in attrs.items():
        if isinstance(value, Tensor):
            raise ValueError(f"its {key} must be a constant, but is computed")
        if key in _AXES:
            axes = tuple(normalize_axis(name, axis, operands[0].ndim) for axis in sizes(value))
            attrs[key] = axes if isinstance(value, tuple) else axes[0]
    if bound.keyed:
        return random.draw(bound.op, *operands, **attrs | {"seed": given.get("seed", 0)})
    return bound.op(*operands, **attrs)


def call(name: str, arguments: dict[str, Any]) -> list[Any]:
    """The results of the op, each a tensor or a list of them. Those at the end that only Paddle uses may be missing."""
    declared = signature(name)
    if declared is None or not supports(name):
        raise NotImplementedError(f"yuloh lacks the op {name}")
    given = {}
    for argument in (*declared.operands, *declared.attributes):
        value = arguments.get(argument.name)
        if value is None and argument.default is REQUIRED and argument.type not in ("", "place", "dtype"):
            raise ValueError(f"it is not given its {argument.name}")
        if value is None and argument.default is not REQUIRED:
            value = argument.default
        given[argument.name] = _converted(argument, value)
    if declared.name in _RULES:
        rule, wanted = _RULES[declared.name]
        given["op"] = declared.name
        returned = rule(**{key: given[key] for key in wanted})
    else:
        returned = direct(declared.name, given)
    return _results(declared, returned)


def _results(declared: Signature, returned: Any) -> list[Any]:
    if not isinstance(returned, Sequence):
        return [returned]
    return [list(returned)] if len(declared.results) == 1 and declared.results[0].many else list(returned)
