"""The devices of the plug-in that is registered as `gpu`."""

from __future__ import annotations

import gc
from typing import Any

from paddle import device as _device
from yuloh.core import plugins


def device_count() -> int:
    return plugins.count("gpu")


def synchronize(device: Any = None) -> None:
    _device.synchronize(f"gpu:{device}" if isinstance(device, int) else device)


def empty_cache() -> None:
    """Free the memory of tensors that only reference cycles keep. Devices cache no other."""
    gc.collect()
