"""Marks that change how a function is captured."""

from __future__ import annotations

from collections.abc import Sequence
from types import ModuleType
from typing import Any

from yuloh.capture import calls


def not_to_static(func: Any = None) -> Any:
    """Keep a function or a class from being rewritten. Its ops are still traced, but no tensor may decide an `if`."""
    if func is None:
        return not_to_static
    setattr(getattr(func, "__func__", func), calls.UNTOUCHED, True)
    return func


def unified(fn: Any = None, *, for_sot: bool = True, for_ast: bool = True) -> Any:
    """Say that a function already works on both real and symbolic tensors, and so needs no rewriting."""
    mark = not_to_static if for_ast else lambda function: function
    return mark if fn is None else mark(fn)


def ignore_module(modules: Sequence[ModuleType]) -> None:
    """`not_to_static` for every function of these modules."""
    calls.MODULES.update({module.__name__: False for module in modules})
