"""A profile as tables."""

from __future__ import annotations

import collections
import enum
import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from yuloh.runtime.timeline import Event, listen, stop_listening

SortedKeys = enum.Enum("SortedKeys", "CPUTotal CPUAvg CPUMax CPUMin GPUTotal GPUAvg GPUMax GPUMin", start=0)
SummaryView = enum.Enum(
    "SummaryView",
    "DeviceView OverView ModelView DistributedView KernelView OperatorView MemoryView MemoryManipulationView UDFView",
    start=0,
)

_NANOSECONDS = {"s": 1e9, "ms": 1e6, "us": 1e3, "ns": 1}
_COLUMNS: dict[str, Callable[[list[float]], float]] = {"Total": sum, "Avg": statistics.fmean, "Max": max, "Min": min}
_TITLES = {
    SummaryView.OverView: "Steps",
    SummaryView.OperatorView: "Ops",
    SummaryView.KernelView: "Kernels",
    SummaryView.UDFView: "Marked spans",
}
_VIEWS = {
    "ProfileStep": SummaryView.OverView,
    "op": SummaryView.OperatorView,
    "kernel": SummaryView.KernelView,
    "numpy": SummaryView.KernelView,
}


@contextmanager
def listening() -> Iterator[list[Event]]:
    """The events of a block."""
    events: list[Event] = []
    listen(events)
    try:
        yield events
    finally:
        stop_listening(events)


def _outermost(events: Sequence[Event]) -> Iterator[Event]:
    """Without the ops that ran as parts of another."""
    ends: dict[int, int] = {}
    for event in sorted(events, key=lambda event: (event.start, -event.end)):
        if event.end > ends.get(event.thread, 0):
            ends[event.thread] = event.end
            yield event


def summarize(
    events: Sequence[Event],
    sorted_by: SortedKeys,
    by_shape: bool,
    by_thread: bool,
    unit: str,
    views: Sequence[SummaryView],
) -> str:
    """A table for each of `views` in which something was recorded."""
    if unit not in _NANOSECONDS:
        raise ValueError(f"summary: time_unit must be one of {', '.join(_NANOSECONDS)}, not {unit!r}")
    if not sorted_by.name.startswith("CPU"):
        raise ValueError(f"summary: only the CPU is timed, so the rows cannot be sorted by {sorted_by.name}")
    rank, lines = _COLUMNS[sorted_by.name[3:]], []
    for view in views:
        chosen = [event for event in events if _VIEWS.get(event.kind, SummaryView.UDFView) is view]
        rows = collections.defaultdict(list)
        for event in _outermost(chosen) if view is SummaryView.OperatorView else chosen:
            name = f"{event.label} (NumPy)" if event.kind == "numpy" else event.label.partition("#")[0]
            name += "".join(f" {list(shape)}" for shape in event.shapes) if by_shape else ""
            rows[f"{name}, thread {event.thread}" if by_thread else name].append(
                (event.end - event.start) / _NANOSECONDS[unit]
            )
        if not rows:
            continue
        whole = sum(map(sum, rows.values())) or 1
        lines += [
            f"{_TITLES[view]}, in {unit}",
            f"{'Calls':>7}{''.join(f'{name:>13}' for name in _COLUMNS)}   Share  Name",
        ]
        for name, times in sorted(rows.items(), key=lambda row: -rank(row[1])):
            figures = "".join(f"{column(times):13.3f}" for column in _COLUMNS.values())
            lines.append(f"{len(times):7}{figures}{sum(times) / whole:8.1%}  {name}")
        lines.append("")
    return "\n".join(lines)
