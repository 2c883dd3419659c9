"""Guards that choose the kind of Program. There is one kind here, so they only choose the mode."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from paddle.static import Program, program_guard
from paddle.static.mode import _dygraph_guard


@contextmanager
def IrGuard() -> Iterator[None]:
    """Static mode, in fresh default programs, for a block."""
    with _dygraph_guard(None), program_guard(Program(), Program()):
        yield


@contextmanager
def DygraphPirGuard() -> Iterator[None]:
    """The current mode, as every Program is a PIR one."""
    yield


OldIrGuard = IrGuard
DygraphOldIrGuard = DygraphPirGuard


def test_with_pir_api(function: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a test to run under `IrGuard`."""
    return IrGuard()(function)


def test_with_dygraph_pir(function: Callable[..., Any]) -> Callable[..., Any]:
    return DygraphPirGuard()(function)


test_with_old_ir_only = test_with_pir_api
