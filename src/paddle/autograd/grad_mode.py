"""Turning the recording of gradients on and off, for a block or a function."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any

from yuloh.core.state import STATE


def is_grad_enabled() -> bool:
    return STATE.grad_enabled


class _GradMode:
    """A context manager and a decorator, which may be written with or without parentheses."""

    mode: bool

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        self = super().__new__(cls)
        self._before = []  # type: ignore[attr-defined]
        return self(args[0]) if args and callable(args[0]) else self

    _before: list[bool]

    def __enter__(self) -> None:
        self._before.append(STATE.grad_enabled)
        STATE.grad_enabled = self.mode

    def __exit__(self, *error: object) -> None:
        STATE.grad_enabled = self._before.pop()

    def __call__(self, function: Callable[..., Any]) -> Any:
        def run(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            before, STATE.grad_enabled = STATE.grad_enabled, self.mode
            try:
                return function(*args, **kwargs)
            finally:
                STATE.grad_enabled = before

        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return run(function, *args, **kwargs)

        @functools.wraps(function)
        def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            inner = function(*args, **kwargs)
            resume, sent = inner.send, None
            while True:
                try:
                    item = run(resume, sent)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, sent = inner.send, (yield item)
                except BaseException as error:
                    resume, sent = inner.throw, error

        return generator if inspect.isgeneratorfunction(function) else wrapper


class no_grad(_GradMode):
    """Record nothing for gradients.

    >>> x = paddle.to_tensor(1.0, stop_gradient=False)
    >>> with paddle.no_grad():
    ...     (x * 2).stop_gradient
    True
    """

    mode = False


class enable_grad(_GradMode):
    """Record for gradients, even inside `no_grad`."""

    mode = True


class set_grad_enabled(_GradMode):
    """Set the mode at once. As a context manager or decorator, set it only inside."""

    def __init__(self, mode: bool) -> None:
        self.mode = bool(mode)
        self._previous, STATE.grad_enabled = STATE.grad_enabled, self.mode

    def __enter__(self) -> None:
        STATE.grad_enabled = self._previous
        super().__enter__()

    def __call__(self, function: Callable[..., Any]) -> Any:
        STATE.grad_enabled = self._previous
        return super().__call__(function)
