"""Running each test of `to_static` under both of its forms."""

from __future__ import annotations

import enum
import functools
import unittest
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import paddle
from paddle.testing.compat.utils import dygraph_guard, static_guard  # noqa: F401

Test = Callable[..., Any]


class ToStaticMode(enum.Flag):
    AST = enum.auto()
    SOT = enum.auto()
    SOT_MGS10 = enum.auto()


class IrMode(enum.Flag):
    LEGACY_IR = enum.auto()
    PT = enum.auto()
    PIR = enum.auto()


def _marker(name: str, value: Any) -> Callable[[Test], Test]:
    def mark(test: Test) -> Test:
        setattr(test, name, value)
        return test

    mark.__test__ = False  # type: ignore[attr-defined]
    return mark


def set_to_static_mode(mode: ToStaticMode) -> Callable[[Test], Test]:
    return _marker("to_static_mode", mode)


def set_ir_mode(mode: IrMode) -> Callable[[Test], Test]:
    return _marker("ir_mode", mode)


def disable_test_case(flags: tuple[ToStaticMode, IrMode]) -> Callable[[Test], Test]:
    return lambda test: _marker("disabled", [*getattr(test, "disabled", []), flags])(test)


test_ast_only = set_to_static_mode(ToStaticMode.AST)
test_sot_only = test_sot_mgs0_only = set_to_static_mode(ToStaticMode.SOT)
# There is one kind of Program, so a test that admits PIR runs, and one that does not is left out.
test_pir_only = test_pt_and_pir = test_legacy_and_pir = test_legacy_and_pt_and_pir = set_ir_mode(IrMode.PIR)
test_default_and_pir = test_default_mode_only = to_pir_test = test_pir_only
test_legacy_only = test_pt_only = test_legacy_and_pt = to_legacy_ir_test = set_ir_mode(IrMode.LEGACY_IR)


def _variant(test: Test, mode: ToStaticMode) -> Test:
    @functools.wraps(test)
    def run(*args: Any, **kwargs: Any) -> Any:
        with paddle.jit.api.sot_mode_guard(mode is ToStaticMode.SOT):
            return test(*args, **kwargs)

    return run


class Dy2StTestBase(unittest.TestCase):
    """Replaces each `test_x` of a subclass by `test_x__ast_pir` and `test_x__sot_pir`."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for name, test in list(vars(cls).items()):
            if not name.startswith("test") or not callable(test):
                continue
            delattr(cls, name)
            for mode in (ToStaticMode.AST, ToStaticMode.SOT):
                disabled = any(mode in modes and IrMode.PIR in ir for modes, ir in getattr(test, "disabled", ()))
                admitted = mode in getattr(test, "to_static_mode", mode) and IrMode.PIR in getattr(
                    test, "ir_mode", IrMode.PIR
                )
                if admitted and not disabled:
                    setattr(cls, f"{name}__{str(mode.name).lower()}_pir", _variant(test, mode))


_enabled = [True]


@contextmanager
def enable_to_static_guard(flag: bool) -> Iterator[None]:
    _enabled.append(flag)
    paddle.jit.enable_to_static(flag)
    try:
        yield
    finally:
        _enabled.pop()
        paddle.jit.enable_to_static(_enabled[-1])


@contextmanager
def exe_sequential_run_guard(value: bool) -> Iterator[None]:
    """Ops always run in the order in which they were recorded, so there is nothing to switch."""
    yield
