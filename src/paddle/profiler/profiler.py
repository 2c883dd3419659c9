"""Recording a profile, over chosen steps of a loop."""

from __future__ import annotations

import enum
import json
import os
import socket
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NoReturn

from paddle.profiler.profiler_statistic import SortedKeys, SummaryView, summarize
from paddle.profiler.utils import NO_PROTOBUF
from yuloh.formats import files
from yuloh.runtime import timeline

ProfilerState = enum.Enum("ProfilerState", "CLOSED READY RECORD RECORD_AND_RETURN", start=0)
ProfilerTarget = enum.Enum("ProfilerTarget", "CPU GPU XPU CUSTOM_DEVICE", start=0)

Scheduler = Callable[[int], ProfilerState]


def make_scheduler(*, closed: int, ready: int, record: int, repeat: int = 0, skip_first: int = 0) -> Scheduler:
    """After `skip_first` steps, cycle through the three states, `repeat` times or for ever.

    >>> schedule = paddle.profiler.make_scheduler(closed=1, ready=0, record=2, repeat=1)
    >>> [schedule(step).name for step in range(4)]
    ['CLOSED', 'RECORD', 'RECORD_AND_RETURN', 'CLOSED']
    """
    if min(closed, ready, record - 1, repeat, skip_first) < 0:
        raise AssertionError("make_scheduler: record must be positive, and no other count negative")
    states = [ProfilerState.CLOSED] * closed + [ProfilerState.READY] * ready + [ProfilerState.RECORD] * (record - 1)
    states.append(ProfilerState.RECORD_AND_RETURN)

    def schedule(step: int) -> ProfilerState:
        cycle, position = divmod(step - skip_first, len(states))
        return ProfilerState.CLOSED if cycle < 0 or 0 < repeat <= cycle else states[position]

    return schedule


def export_chrome_tracing(dir_name: str, worker_name: str | None = None) -> Callable[[Profiler], None]:
    """An `on_trace_ready` that writes each trace to a new file in `dir_name`."""

    def export(profiler: Profiler) -> None:
        worker = worker_name or f"host_{socket.gethostname()}pid_{os.getpid()}"
        profiler.export(Path(dir_name, f"{worker}_time_{time.time_ns()}.paddle_trace.json"))

    return export


def export_protobuf(dir_name: str, worker_name: str | None = None) -> NoReturn:
    raise NotImplementedError(NO_PROTOBUF)


class Profiler:
    """Times each op and each generated kernel. By default a finished trace goes to ./profiler_log.

    `scheduler` maps a step to its state, or is the range `(first, end)` of the steps to record.
    """

    def __init__(
        self,
        *,
        targets: Iterable[ProfilerTarget] | None = None,
        scheduler: Scheduler | tuple[int, int] | None = None,
        on_trace_ready: Callable[[Profiler], None] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        timer_only: bool = False,
        emit_nvtx: bool = False,
        custom_device_types: list[str] = [],  # noqa: B006
        with_flops: bool = False,
    ) -> None:
        lacking = {"profile_memory": profile_memory, "emit_nvtx": emit_nvtx, "with_flops": with_flops}
        lacking["custom_device_types"] = bool(custom_device_types)
        lacking["targets without the CPU"] = targets is not None and ProfilerTarget.CPU not in targets
        if any(lacking.values()):
            asked = ", ".join(name for name, is_asked in lacking.items() if is_asked)
            raise NotImplementedError(f"Profiler: yuloh measures only time on the CPU, so it cannot honour {asked}")
        if isinstance(scheduler, (tuple, list)):
            first, end = scheduler
            scheduler = make_scheduler(closed=max(first - 1, 0), ready=min(first, 1), record=end - first, repeat=1)
        self.scheduler = scheduler or (lambda step: ProfilerState.RECORD)
        self.on_trace_ready = on_trace_ready or export_chrome_tracing("profiler_log")
        self.record_shapes = record_shapes
        self.timer_only = timer_only
        self.step_num = 0
        self.current_state = self.scheduler(0)
        self._events: list[timeline.Event] = []
        self._is_recording = False
        self._step_start = time.perf_counter_ns()
        self._steps: list[tuple[float, int | None]] = []  # seconds and samples, since the last `step_info`

    def __enter__(self) -> Profiler:
        self.start()
        return self

    def __exit__(self, *error: Any) -> None:
        self.stop()

    def start(self) -> None:
        if self._wants_record() and not self._is_recording:
            self._events, self._is_recording = [], True
            timeline.listen(self._events)
        self._step_start = time.perf_counter_ns()

    def stop(self) -> None:
        if self._is_recording:
            self._is_recording = False
            timeline.stop_listening(self._events)
            self.on_trace_ready(self)

    def step(self, num_samples: int | None = None) -> None:
        """End one step of the loop, and begin the next."""
        self._steps.append(((time.perf_counter_ns() - self._step_start) / 1e9, num_samples))
        if self._is_recording:
            timeline.note(f"ProfileStep#{self.step_num}", "ProfileStep", self._step_start)
        returns = self.current_state is ProfilerState.RECORD_AND_RETURN
        self.step_num += 1
        self.current_state = self.scheduler(self.step_num)
        if returns or not self._wants_record():
            self.stop()
        self.start()

    def _wants_record(self) -> bool:
        return not self.timer_only and self.current_state in (ProfilerState.RECORD, ProfilerState.RECORD_AND_RETURN)

    def step_info(self, unit: str | None = None) -> str:
        """The mean time and the throughput of the steps since the last call."""
        steps, self._steps = self._steps, []
        if not steps:
            return ""
        seconds, samples = sum(cost for cost, _ in steps), sum(count or 0 for _, count in steps)
        unit = (unit or "samples") if samples else "steps"
        return f" batch_cost: {seconds / len(steps):.5f} s ips: {(samples or len(steps)) / seconds:.3f} {unit}/s"

    def export(self, path: str | os.PathLike[str] = "", format: str = "json") -> None:
        """Write the last trace in Chrome's format, which Perfetto also opens."""
        if format != "json":
            raise NotImplementedError(NO_PROTOBUF)
        if not path:
            raise ValueError("export: give the path of the file to write")
        events = [
            {
                "name": event.label,
                "cat": event.kind,
                "ph": "X",
                "ts": event.start / 1e3,
                "dur": (event.end - event.start) / 1e3,
                "pid": os.getpid(),
                "tid": event.thread,
                "args": {"input_shapes": event.shapes} if self.record_shapes and event.shapes else {},
            }
            for event in self._events
        ]
        files.save({path: json.dumps({"traceEvents": events}).encode()})

    def summary(
        self,
        sorted_by: SortedKeys = SortedKeys.CPUTotal,
        op_detail: bool = True,
        thread_sep: bool = False,
        time_unit: str = "ms",
        views: SummaryView | list[SummaryView] | None = None,
    ) -> None:
        """Print the last trace as tables. With `op_detail` and `record_shapes`, each shape of an op has its row."""
        chosen = [views] if isinstance(views, SummaryView) else views or list(SummaryView)
        print(summarize(self._events, sorted_by, op_detail and self.record_shapes, thread_sep, time_unit, chosen))
