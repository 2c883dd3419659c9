"""Switching modes, and listing places."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import paddle
from paddle.base.places import as_place
from paddle.static.mode import _dygraph_guard


def dygraph_guard() -> Any:
    """Eager mode, for a block or a function."""
    return _dygraph_guard(True)


def static_guard() -> Any:
    """Static mode, for a block or a function."""
    return _dygraph_guard(None)


def compare_legacy_with_pt(function: Callable[..., Any]) -> Callable[..., Any]:
    """Paddle runs the function on two executors. There is only one here."""
    return function


class DyGraphProgramDescTracerTestHelper:
    def __init__(self, unittest_obj: Any) -> None:
        self.case = unittest_obj

    def assertEachVar(self, out_dygraph: Any, out_static: Any) -> None:
        for eager, static in zip(paddle.utils.flatten(out_dygraph), paddle.utils.flatten(out_static), strict=True):
            self.case.assertEqual(eager.tolist(), static.tolist())


def get_places(string_format: bool = False) -> list[Any]:
    """The CPU, and the first of each kind of plug-in device, apart from the XPU, which has tests of its own."""
    names = ["cpu", *[kind for kind in paddle.device.get_all_device_type() if kind != "xpu"]]
    return names if string_format else [as_place(name) for name in names]
