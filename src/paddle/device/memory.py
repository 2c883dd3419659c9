"""What a device is, and how much of its memory this process holds."""

from __future__ import annotations

import gc
from typing import Any, NamedTuple

from paddle.base.places import device_at
from yuloh.core import plugins
from yuloh.core.pool import POOL


class DeviceProperties(NamedTuple):
    name: str
    major: int
    minor: int
    total_memory: int
    multi_processor_count: int


def _having(feature: str, name: str, device: Any) -> Any:
    found = device_at(device)
    if found is None and device is None and "gpu" in plugins.kinds():
        found = plugins.device("gpu", 0)
    if not hasattr(found, feature):
        raise ValueError(f"{name}: needs a GPU, and the device is {'the CPU' if found is None else found.name}")
    found._flush()  # type: ignore[union-attr]
    return found


def get_device_properties(device: Any = None) -> DeviceProperties:
    found = _having("properties", "get_device_properties", device)
    names = ("major", "minor", "totalGlobalMem", "multiProcessorCount")
    return DeviceProperties(found.name, *[found.properties[name] for name in names])


def get_device_capability(device: Any = None) -> tuple[int, int]:
    properties = get_device_properties(device)
    return properties.major, properties.minor


def mem_get_info(device: Any = None) -> tuple[int, int]:
    """The free and the total bytes, counting all processes."""
    return _having("free_and_total_bytes", "mem_get_info", device).free_and_total_bytes()


def memory_allocated(device: Any = None) -> int:
    """The bytes in tensors, and in what plans keep for their next run."""
    return _having("usage", "memory_allocated", device).usage.now


def max_memory_allocated(device: Any = None) -> int:
    return _having("usage", "max_memory_allocated", device).usage.peak


def memory_reserved(device: Any = None) -> int:
    """The bytes taken from the driver, some of which are free for the next tensors."""
    return _having("usage", "memory_reserved", device).reserved_bytes()


def max_memory_reserved(device: Any = None) -> int:
    usage = _having("usage", "max_memory_reserved", device).usage
    return max(usage.peak_reserved, memory_reserved(device))


def reset_max_memory_allocated(device: Any = None) -> None:
    usage = _having("usage", "reset_max_memory_allocated", device).usage
    usage.peak = usage.now


def reset_max_memory_reserved(device: Any = None) -> None:
    _having("usage", "reset_max_memory_reserved", device).usage.peak_reserved = 0


def reset_peak_memory_stats(device: Any = None) -> None:
    reset_max_memory_allocated(device)
    reset_max_memory_reserved(device)


def memory_summary(device: Any = None) -> None:
    for figure in (memory_allocated, max_memory_allocated, memory_reserved, max_memory_reserved):
        print(f"{figure.__name__:<24}{figure(device) / 2**20:12,.1f} MiB")


def empty_cache() -> None:
    """Give back the memory that no tensor uses."""
    gc.collect()
    POOL.release()
    for device in plugins.opened():
        getattr(device, "empty_cache", lambda: None)()


def ipc_collect() -> None:
    """No memory is lent to other processes, so there is none to take back."""
