"""Places, and guards that only annotate a Program."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from paddle.base.places import CPUPlace, CUDAPlace, XPUPlace
from yuloh.core import plugins


def cpu_places(device_count: int | None = None) -> list[CPUPlace]:
    """`device_count` places, by default as many as the variable CPU_NUM says, or one."""
    return [CPUPlace()] * (int(os.environ.get("CPU_NUM", "1")) if device_count is None else device_count)


def _places(make: Any, kind: str, device_ids: Any) -> list[Any]:
    ids = range(max(plugins.count(kind), 1)) if device_ids is None else device_ids
    return [make(number) for number in ([ids] if isinstance(ids, int) else ids)]


def cuda_places(device_ids: Any = None) -> list[CUDAPlace]:
    """The places of these GPUs, by default all."""
    return _places(CUDAPlace, "gpu", device_ids)


def xpu_places(device_ids: Any = None) -> list[XPUPlace]:
    """The places of these XPUs, by default all."""
    return _places(XPUPlace, "xpu", device_ids)


@contextmanager
def name_scope(prefix: str | None = None) -> Iterator[None]:
    """A label on operations for Paddle's visualizers, which changes no name or result."""
    if not prefix:
        raise AssertionError("name_scope: the prefix must not be empty")
    yield


@contextmanager
def device_guard(device: str | None = None) -> Iterator[None]:
    """A hint on where to run operations. A whole Program runs on its executor's place."""
    if device and not re.fullmatch(r"cpu|[gx]pu(:(\d+|all))?", device):
        raise ValueError(f"device_guard: the device must be like 'cpu', 'gpu', 'gpu:1' or 'xpu', not {device!r}")
    yield
