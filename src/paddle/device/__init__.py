"""Choosing a device, and asking which there are. docs/devices.md says how to add one."""

from __future__ import annotations

from typing import Any

from paddle._lazy import lazy_attributes
from paddle.base.places import Place, XPUPlace, as_place, device_at  # noqa: F401
from yuloh.core import plugins

__getattr__ = lazy_attributes(__name__)


def set_device(device: Any) -> Place:
    """Put new tensors on a device, named like "cpu" or "xpu:0", and return its place."""
    plugins.current = device_at(device)
    return as_place(device)


def get_device(input: Any = None) -> Any:
    """The name of the current device; or, for a tensor, the number of its device, which is -1 for the CPU."""
    return as_place(None)._label if input is None else input.get_device()


def is_compiled_with_cuda() -> bool:
    return "gpu" in plugins.kinds()


def is_compiled_with_xpu() -> bool:
    return "xpu" in plugins.kinds()


def is_compiled_with_custom_device(device_type: str) -> bool:
    return device_type in plugins.kinds()


def is_compiled_with_rocm() -> bool:
    return False


is_compiled_with_cinn = is_compiled_with_ipu = is_compiled_with_distribute = is_compiled_with_rocm
