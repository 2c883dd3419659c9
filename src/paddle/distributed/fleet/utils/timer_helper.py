"""Named stopwatches."""

from __future__ import annotations

import time

import paddle
from yuloh.core.errors import ArgumentError


class _Timer:
    def __init__(self, name: str) -> None:
        self.name = name
        self.reset()

    def _now(self) -> float:
        return time.perf_counter()

    def reset(self) -> None:
        self.elapsed_, self.started_ = 0.0, False

    def start(self) -> None:
        self.start_time, self.started_ = self._now(), True

    def stop(self) -> None:
        self.elapsed_, self.started_ = self.elapsed_ + self._now() - self.start_time, False

    def elapsed(self, reset: bool = True) -> float:
        """The seconds for which it has run."""
        running = self.started_
        if running:
            self.stop()
        total = self.elapsed_
        if reset:
            self.reset()
        if running:
            self.start()
        return total


class _GPUEventTimer(_Timer):
    def _now(self) -> float:
        paddle.device.synchronize()
        return super()._now()


class Timers:
    def __init__(self) -> None:
        self.timers: dict[str, _Timer] = {}

    def __call__(self, name: str, use_event: bool = False) -> _Timer:
        return self.timers.setdefault(name, (_GPUEventTimer if use_event else _Timer)(name))

    def log(self, names: list[str], normalizer: float = 1.0, reset: bool = True) -> None:
        print("time (ms)", *[f"{x}: {self.timers[x].elapsed(reset) * 1000 / normalizer:.2f}" for x in names], sep=" | ")


_timers: Timers | None = None


def set_timers() -> None:
    global _timers
    _timers = Timers()


def get_timers() -> Timers:
    if _timers is None:
        raise ArgumentError("there are no timers yet; call set_timers first")
    return _timers


def is_timer_initialized() -> bool:
    return _timers is not None
