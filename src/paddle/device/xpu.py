"""The devices of the plug-in that is registered as `xpu`."""

from __future__ import annotations

from typing import Any

from paddle import device as _device
from paddle.device.memory import empty_cache  # noqa: F401
from yuloh.core import plugins


def device_count() -> int:
    return plugins.count("xpu")


def synchronize(device: Any = None) -> None:
    _device.synchronize(f"xpu:{device}" if isinstance(device, int) else device)
