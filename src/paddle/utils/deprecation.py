"""Marking functions as deprecated."""

import functools
import warnings
from collections.abc import Callable
from typing import Any


def deprecated(update_to: str = "", since: str = "", reason: str = "", level: int = 0) -> Callable[..., Any]:
    """A decorator that notes it in the docstring. At `level` 1 each call also warns, and at 2 it raises."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        note = f"{function.__module__}.{function.__name__} is deprecated"
        note += f" since {since}." if since else "."
        if update_to:
            note += f" Use {update_to} instead."
        if reason:
            note += f" {reason}"
        function.__doc__ = f"Warning: {note}\n\n{function.__doc__ or ''}"

        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if level == 2:
                raise RuntimeError(note)
            warnings.warn(note, FutureWarning, stacklevel=2)
            return function(*args, **kwargs)

        return wrapper if level else function

    return decorate
