"""Decorators for tests of Programs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from paddle import static


@contextmanager
def prog_scope() -> Iterator[None]:
    """Fresh Programs and a fresh scope."""
    with static.scope_guard(static.Scope()), static.program_guard(static.Program(), static.Program()):
        yield


def many_times(times: int) -> Callable[[Callable[..., Any]], Callable[..., None]]:
    def decorate(function: Callable[..., Any]) -> Callable[..., None]:
        @functools.wraps(function)
        def repeated(*args: Any, **kwargs: Any) -> None:
            for _ in range(times):
                function(*args, **kwargs)

        return repeated

    return decorate
