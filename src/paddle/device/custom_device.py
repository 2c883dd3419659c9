"""The devices of plug-ins that are registered under names of their own."""

from __future__ import annotations

from paddle.device import Event, Stream, current_stream, get_all_custom_device_type, synchronize  # noqa: F401
from paddle.device.memory import (  # noqa: F401
    empty_cache,
    get_device_properties,
    max_memory_allocated,
    max_memory_reserved,
    memory_allocated,
    memory_reserved,
    reset_max_memory_allocated,
    reset_max_memory_reserved,
)
from yuloh.core import plugins


def device_count(device_type: str | None = None) -> int:
    return sum(map(plugins.count, get_all_custom_device_type() if device_type is None else [device_type]))
