"""`OpTest` on the device that is registered as `xpu`."""

from __future__ import annotations

from typing import Any

import paddle
from paddle.testing.compat.op_test import OpTest


class XPUOpTest(OpTest):
    def _get_places(self) -> list[Any]:
        return [paddle.XPUPlace(0)]

    def check_output(self, atol: float = 1e-3, rtol: float = 1e-5, *args: Any, **kwargs: Any) -> None:
        super().check_output(atol, rtol, *args, **kwargs)
