"""Marking spans of the user's own code."""

from __future__ import annotations

import contextlib
import enum
import time
from typing import Any, NoReturn

from yuloh.runtime import timeline

NO_PROTOBUF = "yuloh neither reads nor writes Paddle's protobuf profiles; use export_chrome_tracing, or format='json'"

TracerEventType = enum.Enum(
    "TracerEventType",
    "Operator Dataloader ProfileStep CudaRuntime Kernel Memcpy Memset UserDefined OperatorInner Forward Backward "
    "Optimization Communication PythonOp PythonUserDefined DygraphKernelLaunch StaticKernelLaunch",
    start=0,
)


def in_profiler_mode() -> bool:
    return bool(timeline.LISTENERS)


class RecordEvent(contextlib.ContextDecorator):
    """A named span in the profile: a context manager, a decorator, or a pair of calls."""

    def __init__(self, name: str, event_type: TracerEventType = TracerEventType.PythonUserDefined) -> None:
        self.name = name
        self.event_type = event_type
        self._starts: list[int] = []

    def begin(self) -> None:
        self._starts.append(time.perf_counter_ns())

    def end(self) -> None:
        if self._starts:
            timeline.note(self.name, self.event_type.name, self._starts.pop())

    def __enter__(self) -> RecordEvent:
        self.begin()
        return self

    def __exit__(self, *error: Any) -> None:
        self.end()


def load_profiler_result(filename: str) -> NoReturn:
    raise NotImplementedError(NO_PROTOBUF)
