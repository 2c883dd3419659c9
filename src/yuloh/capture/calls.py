"""What rewritten code calls in place of each function: its rewritten twin, or a form that takes symbolic tensors."""

from __future__ import annotations

import builtins
import functools
import importlib
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from yuloh.capture import iterables
from yuloh.capture.source import rewrite_function, with_parts
from yuloh.core import dtypes
from yuloh.core.op import primitive
from yuloh.core.sizes import is_known
from yuloh.core.spec import Spec
from yuloh.core.state import STATE
from yuloh.core.tensor import Tensor, from_array
from yuloh.graph import nest
from yuloh.graph.tensor_array import TensorArray, as_tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.movement import reshape

UNTOUCHED = "_capture_untouched"  # the attribute that marks a function or a class which must not be rewritten
# Modules by name, with those inside them. The longest match decides whether a function there is rewritten.
MODULES: dict[str, bool] = dict.fromkeys(
    [*sys.stdlib_module_names - {"test", "code"}, "numpy", "scipy", "yuloh"], False
)
REPLACEMENTS: dict[Any, Callable[..., Any]] = {}


def is_symbolic(value: Any) -> bool:
    return isinstance(value, Tensor) and value._storage.symbolic


def _is_rewritten_in(module: str) -> bool:
    while module and module not in MODULES:
        module = module.rpartition(".")[0]
    return MODULES.get(module, True)


def converted(callee: Any) -> Any:
    if STATE.recorder is None:
        return callee
    if isinstance(callee, (types.FunctionType, types.BuiltinFunctionType, type)) and callee in REPLACEMENTS:
        return REPLACEMENTS[callee]
    if isinstance(callee, types.FunctionType):
        return _converted_function(callee)
    if isinstance(callee, types.MethodType):
        owner = callee.__self__
        if is_symbolic(owner) and callee.__name__ in _VALUE_METHODS:
            return types.MethodType(_VALUE_METHODS[callee.__name__], owner)
        return callee if getattr(type(owner), UNTOUCHED, False) else types.MethodType(converted(callee.__func__), owner)
    if isinstance(callee, functools.partial):
        return functools.partial(converted(callee.func), *callee.args, **callee.keywords)
    method = None if isinstance(callee, type) else getattr(type(callee), "__call__", None)  # noqa: B004
    return converted(types.MethodType(method, callee)) if isinstance(method, types.FunctionType) else callee


def _converted_function(function: types.FunctionType) -> types.FunctionType:
    if getattr(function, UNTOUCHED, False):
        return function
    if _is_rewritten_in(function.__globals__.get("__name__", "")):
        return rewrite_function(function, importlib.import_module("yuloh.capture.statements"))
    inner = getattr(function, "__wrapped__", None)
    if not isinstance(inner, types.FunctionType) or (twin := converted(inner)) is inner:
        return function
    # A library's decorator, such as `no_grad`, around the user's function.
    cells = function.__closure__ or ()
    closure = tuple(types.CellType(twin) if _content(cell) is inner else cell for cell in cells)
    return with_parts(function, function.__code__, closure)


def _content(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _item(x: Tensor, *index: int) -> Tensor:
    return (
        reshape(x, shape=(x._spec.size,))[index[0]] if len(index) == 1 else reshape(x[index] if index else x, shape=())
    )


# A graph has no NumPy array or Python number to give, so the tensor stands in for those.
_VALUE_METHODS: dict[str, Callable[..., Any]] = {"numpy": lambda x: x, "item": _item}


def _as_number(kind: type, dtype: dtypes.DType) -> Callable[..., Any]:
    def convert(*arguments: Any, **options: Any) -> Any:
        if len(arguments) == 1 and is_symbolic(x := arguments[0]):
            return (
                reshape(x if x.dtype.kind == dtype.kind else ew.to(x, dtype), shape=())
                if x._spec.size == 1
                else ew.to(x, dtype)
            )
        return kind(*arguments, **options)

    return convert


def _length(value: Any) -> Any:
    size = iterables.length(value) if isinstance(value, TensorArray) or is_symbolic(value) else len(value)
    return size if is_known(size) else as_tensor(size)


def _extreme(plain: Callable[..., Any], op: Callable[..., Any]) -> Callable[..., Any]:
    def extreme(*arguments: Any, **options: Any) -> Any:
        values = arguments[0] if len(arguments) == 1 else arguments
        if not options and isinstance(values, (list, tuple)) and any(map(is_symbolic, values)):
            return functools.reduce(op, values)
        return plain(*arguments, **options)

    return extreme


def _quantifier(decisive: bool) -> Callable[..., Any]:
    """`any` or `all`. It stops at an item that is known to decide, but no tensor can stop it."""

    def quantify(items: Any) -> Any:
        if is_symbolic(items):
            truths = ew.to(items, dtypes.bool_)
            return truths.any() if decisive else truths.all()
        undecided = []
        for item in items:
            if is_symbolic(item):
                undecided.append(reshape(ew.to(item, dtypes.bool_), shape=()))
            elif bool(item) is decisive:
                return decisive
        return functools.reduce(ew.logical_or if decisive else ew.logical_and, undecided) if undecided else not decisive

    return quantify


@primitive(pure=False)
def python_print(*tensors: Spec, show: Callable[..., None]) -> list[Spec]:
    return []


@python_print.kernel
def _python_print_numpy(*arrays: np.ndarray, show: Callable[..., None]) -> list[np.ndarray]:
    show([from_array(array) for array in arrays])
    return []


def _print(*values: Any, **options: Any) -> None:
    """Printing a tensor waits until the graph runs."""
    if any(map(is_symbolic, nest.leaves(values))):
        kept = nest.map_leaves(lambda leaf: leaf, values)
        python_print(*nest.leaves(kept, Tensor), show=lambda real: print(*nest.replace(kept, Tensor, real), **options))
    else:
        print(*values, **options)


REPLACEMENTS |= {
    builtins.all: _quantifier(False),
    builtins.any: _quantifier(True),
    builtins.bool: _as_number(bool, dtypes.bool_),
    builtins.int: _as_number(int, dtypes.int64),
    builtins.float: _as_number(float, dtypes.float32),
    builtins.complex: _as_number(complex, dtypes.complex64),
    builtins.len: _length,
    builtins.max: _extreme(max, ew.maximum),
    builtins.min: _extreme(min, ew.minimum),
    builtins.print: _print,
    builtins.range: iterables.range_,
    builtins.enumerate: iterables.enumerate_,
    builtins.zip: iterables.zip_,
}
