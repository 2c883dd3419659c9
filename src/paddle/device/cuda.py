"""The devices of the plug-in that is registered as `gpu`."""

from __future__ import annotations

from typing import Any

from paddle import device as _device
from paddle.device import Event, Stream, current_stream, get_device_name, stream_guard  # noqa: F401
from paddle.device.memory import (  # noqa: F401
    empty_cache,
    get_device_capability,
    get_device_properties,
    max_memory_allocated,
    max_memory_reserved,
    memory_allocated,
    memory_reserved,
    memory_summary,
    reset_max_memory_allocated,
    reset_max_memory_reserved,
)
from yuloh.core import plugins


def device_count() -> int:
    return plugins.count("gpu")


def synchronize(device: Any = None) -> None:
    _device.synchronize(f"gpu:{device}" if isinstance(device, int) else device)


def vmm_compact(device: Any = None) -> int:
    """Give back the unused memory, which is how the pool is made whole again, and return how many bytes that was."""
    before = memory_reserved(device)
    empty_cache()
    return before - memory_reserved(device)
