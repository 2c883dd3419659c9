"""What ran and for how long, while a profiler listens."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from yuloh.core.op import Op
from yuloh.core.state import STATE, Proceed, intercept
from yuloh.core.tensor import Tensor


class Event(NamedTuple):
    label: str
    kind: str  # "op"; "kernel" for generated code; "numpy" for a step of a plan that has none; or a profiler's own
    start: int  # in nanoseconds of `time.perf_counter_ns`
    end: int
    thread: int
    shapes: tuple[Any, ...] = ()


# Each list in here receives every event.
LISTENERS: list[list[Event]] = []


def note(label: str, kind: str, start: int, shapes: tuple[Any, ...] = ()) -> None:
    """Report something that began at `start` and has just ended."""
    event = Event(label, kind, start, time.perf_counter_ns(), threading.get_ident(), shapes)
    for events in LISTENERS:
        events.append(event)


def timed(label: str, kind: str, function: Callable[..., Any], *arguments: Any) -> None:
    start = time.perf_counter_ns()
    function(*arguments)
    note(label, kind, start)


def _time_op(op: Op, operands: Sequence[Any], attrs: dict[str, Any], proceed: Proceed) -> Any:
    start = time.perf_counter_ns()
    result = proceed(op, operands, attrs)
    if STATE.recorder is None:
        note(op.name, "op", start, tuple(x.dims for x in operands if isinstance(x, Tensor)))
    return result


def listen(events: list[Event]) -> None:
    if not LISTENERS:
        intercept(_time_op)
    LISTENERS.append(events)


def stop_listening(events: list[Event]) -> None:
    LISTENERS[:] = [other for other in LISTENERS if other is not events]
    if not LISTENERS:
        intercept(_time_op, on=False)
