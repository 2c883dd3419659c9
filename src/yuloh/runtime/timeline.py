"""What ran and for how long, while a profiler listens."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple


class Event(NamedTuple):
    label: str
    kind: str  # "kernel" for generated code, "numpy" for a step of a plan that has none
    start: int  # in nanoseconds of `time.perf_counter_ns`
    end: int
    thread: int


# Each list in here receives every event.
LISTENERS: list[list[Event]] = []


def timed(label: str, kind: str, function: Callable[..., Any], *arguments: Any) -> None:
    start = time.perf_counter_ns()
    function(*arguments)
    event = Event(label, kind, start, time.perf_counter_ns(), threading.get_ident())
    for events in LISTENERS:
        events.append(event)
