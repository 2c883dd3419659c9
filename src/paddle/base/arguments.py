"""Paddle's argument conventions, which the public functions share."""

from __future__ import annotations

import functools
import inspect
import operator
import os
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from yuloh.core import mutation
from yuloh.core.dtypes import DType, int64
from yuloh.core.errors import DTypeError, NotTensorError, UnknownValueError
from yuloh.core.sizes import Shape, Sym, provably_unequal
from yuloh.core.state import STATE
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import partial_writes
from yuloh.ops.creation import constant
from yuloh.ops.indexing import take_at

Function = TypeVar("Function", bound=Callable[..., Any])
Tensors = Sequence[Tensor]
DTypeLike = Any  # a paddle.dtype, its name, or a NumPy type
ShapeLike = Any  # a list or tuple of ints and 0-d tensors, or a tensor of sizes
Axes = Any  # an axis, several, or None for all
Name = str | None

# PyTorch's keywords, each with the parameters that it may stand for.
_USUAL = {"input": ("x", "arr"), "other": ("y",), "dim": ("axis",), "size": ("shape",), "tensors": ("x", "inputs")}


def aliases(**renamed: str) -> Callable[[Function], Function]:
    """Let each keyword stand for the parameter it names, and explain a failure that a non-tensor argument caused."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if kwargs and not renamed.keys().isdisjoint(kwargs):
                for alias in renamed.keys() & kwargs.keys():
                    if renamed[alias] in kwargs:
                        raise DTypeError(f"{wrapper.__name__}: got both {renamed[alias]} and its alias {alias}")
                    kwargs[renamed[alias]] = kwargs.pop(alias)
            try:
                return function(*args, **kwargs)
            except AttributeError:
                _blame_non_tensors(function, args, kwargs)
                raise
            except UnknownValueError:
                bound = inspect.signature(function).bind(*args, **kwargs)
                if not isinstance(bound.arguments.get("axis"), Tensor) or bound.arguments["axis"].spec.size != 1:
                    raise
                return _for_each_axis(function, bound)

        return wrapper  # type: ignore[return-value]

    return decorate


def once_positional(names: str) -> Callable[[Function], Function]:
    """Let keywords follow the positional parameters in this order, as they did in Paddle 2 and still do in packages."""

    def decorate(function: Function) -> Function:
        count, older = function.__code__.co_argcount, names.split()

        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if len(args) > count + len(older):
                return function(*args, **kwargs)  # which says what is wrong
            return function(*args[:count], **dict(zip(older, args[count:])), **kwargs)

        return wrapper  # type: ignore[return-value]

    return decorate


def _for_each_axis(function: Callable[..., Any], bound: inspect.BoundArguments) -> Any:
    """Record a call whose axis is only known when the graph runs, as a choice among the axes that it could be."""
    from yuloh.graph.control_flow import cond  # which few programs need

    fed, first = bound.arguments["axis"], bound.args[0]
    ndim = (first[0] if isinstance(first, (list, tuple)) else first).ndim

    def along(axis: int) -> Any:
        bound.arguments["axis"] = axis
        return function(*bound.args, **bound.kwargs)

    def fits(axis: int) -> bool:
        try:
            along(axis)
        except ValueError:
            return False
        return True

    def choose(axes: list[int]) -> Any:
        return cond(chosen == axes[0], lambda: along(axes[0]), lambda: choose(axes[1:])) if axes[1:] else along(axes[0])

    axes = list(filter(fits, range(ndim))) or [0]
    # Looking the axis up counts it from the front, and raises for one that is out of range or does not fit.
    table = constant([axis if axis in axes else ndim for axis in range(ndim)])
    name = f"the axis of {function.__name__}"
    chosen = take_at(constant(list(range(ndim))), take_at(table, fed.reshape([]), axis=0, name=name), axis=0, name=name)
    return choose(axes if axes[1:] else axes * 2)


def _blame_non_tensors(function: Callable[..., Any], args: Any, kwargs: Any) -> None:
    signature = inspect.signature(function)
    for name, value in signature.bind(*args, **kwargs).arguments.items():
        annotation = signature.parameters[name].annotation
        if annotation == "Tensor" or (annotation == "Tensor | None" and value is not None):
            require_tensor(function.__name__, name, value)
        elif annotation == "Tensors":
            tensor_list(function.__name__, value)


def require_bool(op: str, name: str, value: Any) -> None:
    if not isinstance(value, (bool, np.bool_)):
        raise DTypeError(f"{op}: {name} must be True or False, not {value!r}")


def require_tensor(op: str, name: str, value: Any) -> None:
    if not isinstance(value, Tensor):
        raise NotTensorError(
            f"{op}: {name} must be a Tensor, not {type(value).__name__}; convert it with paddle.to_tensor"
        ) from None


def listed(value: Any) -> list[Any]:
    """An argument that may be None, one thing or a sequence of them, as a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, (list, tuple)) else [value]


def tensor_list(op: str, values: Any) -> list[Tensor]:
    if not isinstance(values, (list, tuple)) or not values:
        raise DTypeError(f"{op}: takes a list or tuple of at least one Tensor, not {type(values).__name__}") from None
    for value in values:
        require_tensor(op, "each item", value)
    return list(values)


def export(function: Function, name: str | None = None) -> Function:
    """Add a name to the `__all__` of the module that is being defined around the caller."""
    frame = sys._getframe(1)
    while frame.f_code.co_name != "<module>" and frame.f_back is not None:
        frame = frame.f_back
    frame.f_globals.setdefault("__all__", []).append(name or function.__name__)
    if name is not None and name != function.__name__:
        return function
    function.__module__ = frame.f_globals["__name__"]
    return function


def api(function: Any = None, /, **renamed: str) -> Any:
    """Decorate a public function: it joins `__all__`, and takes PyTorch's usual keywords and those in `renamed`."""
    if function is None:
        return functools.partial(api, **renamed)
    code = function.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    usual = {alias: name for alias, meant in _USUAL.items() if alias not in names for name in meant if name in names}
    return export(aliases(**usual | renamed)(function))


def named(function: Function, name: str, doc: str | None) -> Function:
    """Name a function that was generated."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


def with_example(doc: str, name: str, example: str) -> str:
    """The docstring of a generated function. `example` is like "[1], [2] -> [3]": its tensors, and its result."""
    given, result = example.split(" -> ")
    tensors = ", ".join(f"paddle.to_tensor({data})" for data in re.findall(r"\[.*?\]", given))
    return f"{doc}\n\n>>> paddle.{name}({tensors}).tolist()\n{result}\n"


def variadic(position: int) -> Callable[[Function], Function]:
    """Let the list parameter at `position` be spread out: `x.reshape(2, 3)`."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if len(args) > position and _is_size(args[position]) and all(map(_is_size, args[position + 1 :])):
                if len(args) > position + 1 or not isinstance(args[position], Tensor):
                    return function(*args[:position], args[position:], **kwargs)
            return function(*args, **kwargs)

        wrapper.spreads = position  # type: ignore[attr-defined]
        return wrapper  # type: ignore[return-value]

    return decorate


def _is_size(value: Any) -> bool:
    return isinstance(value, (int, np.integer, Sym)) or (isinstance(value, Tensor) and not value.ndim)


def in_program() -> bool:
    """Whether ops go into a static Program, whose conventions differ from those of eager mode and of tracing."""
    return getattr(STATE.recorder, "shows_unknown_as_minus_one", False)


def _spares_argument(name: str, stacklevel: int) -> bool:
    if spared := in_program():
        warnings.warn(
            f"in a Program, as in Paddle, {name} leaves its argument as it is; use the result", stacklevel=stacklevel
        )
    return spared


def overwrite(name: str, x: Tensor, compute: Callable[[Tensor], Tensor]) -> Tensor:
    """Write `compute(x)` to `x`, for an in-place form that is written by hand. A Program only gets the result."""
    return compute(x) if _spares_argument(name, stacklevel=4) else mutation.in_place(name, x, compute)


def in_place(
    function: Callable[..., Tensor], *, reshapes: bool = False, may_flatten: bool = False, in_part: bool = False
) -> Any:
    """The form of `function` that writes to its first argument. One that `reshapes` takes a view and moves no data.

    The result must have the argument's shape, unless the function `may_flatten` it.
    One that changes it `in_part` does so through `partial_writes.change_at`.
    """
    name = f"{function.__name__}_"
    signature = inspect.signature(function)
    first = next(iter(signature.parameters))

    def method(*args: Any, **kwargs: Any) -> Tensor:
        if not args:
            args = (kwargs.pop(first if first in kwargs else "input", None),)
        x = args[0]
        require_tensor(name, first, x)
        if _spares_argument(name, stacklevel=3):
            return function(*args, **kwargs)
        if reshapes:
            mutation.check_writable(name, x)
            return mutation.rebind(x, function(*args, **kwargs))

        def compute(x: Tensor) -> Tensor:
            value = function(x, *args[1:], **kwargs)
            if not may_flatten and (value.ndim != x.ndim or any(map(provably_unequal, value.dims, x.dims))):
                raise ValueError(f"{name}: the result has shape {list(value.dims)}, so it cannot go in {list(x.dims)}")
            return value

        return (partial_writes if in_part else mutation).in_place(name, x, compute)

    kept = [p for p in signature.parameters.values() if p.name != "out" or "shift" in name]
    method.__signature__ = signature.replace(parameters=kept)  # type: ignore[attr-defined]
    return export(named(method, name, f"`{function.__name__}`, written to `{first}`, which is returned."))


def write_to(out: Any, value: Any) -> Any:
    """Return `value`, by way of `out` if that is given. Several results take as many tensors."""
    if out is None:
        return value
    if isinstance(value, Tensor):
        require_tensor("out=", "out", out)
        return mutation.write_out(out, value)
    written = [write_to(target, part) for target, part in zip(out, value, strict=True)]
    return type(value)(*written) if hasattr(value, "_fields") else type(value)(written)


def size_of(value: Any) -> Any:
    """An int, or in a graph a symbol, from an int or a tensor of one element."""
    if type(value) is int or isinstance(value, Sym):
        return value
    if isinstance(value, Tensor):
        if provably_unequal(value.spec.size, 1):
            raise DTypeError(f"a size or position must be one integer, not a tensor {value.spec}")
        if value.spec.size != 1:  # a slice of open length, which is checked when the graph runs
            value = value.reshape([])
        return mutation.read_sizes(value if value.dtype.is_integer else ew.cast(value, dtype=int64))[0]
    try:
        return operator.index(value.item() if isinstance(value, np.ndarray) else value)
    except (TypeError, ValueError):
        raise DTypeError(f"a size or position must be an integer, not {value!r}") from None


def sizes_of(values: Any) -> Shape:
    """Sizes from a list, tuple or array of them, from a tensor that holds them, or from a single one."""
    if isinstance(values, Tensor):
        if not values.dtype.is_integer:
            raise DTypeError(f"sizes and positions must be integers, not a tensor {values.spec}")
        return mutation.read_sizes(values)
    if isinstance(values, (list, tuple, range)) or getattr(values, "ndim", 0) > 0:
        return tuple([size if type(size) is int else size_of(size) for size in values])
    return (size_of(values),)


def as_operand(value: Any, dtype: DType) -> Tensor:
    """A number, array or tensor as a tensor of `dtype`."""
    return ew.to(value, dtype) if isinstance(value, Tensor) else constant(value, dtype)


def one_of(op: str, name: str, value: Any, choices: Sequence[Any]) -> Any:
    if value not in choices:
        raise DTypeError(f"{op}: {name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def check_options(name: str, given: dict[str, Any], known: str) -> None:
    if unknown := sorted(given.keys() - set(known.split())):
        raise ValueError(f"{name} has no option {unknown[0]!r}; it takes {', '.join(known.split())}")


def file_prefix(name: str, path: Any) -> str:
    prefix = os.fspath(path)
    if not os.path.basename(prefix):
        raise ValueError(f"{name} takes a prefix for its files, as in 'folder/model', but {prefix!r} is a folder")
    return prefix
