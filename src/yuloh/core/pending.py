"""When the eager ops that have been recorded run: at the end of a step, or before a write that they must not see."""

from __future__ import annotations

import sys
import threading
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from yuloh.core.plugins import Device
    from yuloh.core.storage import Storage


class Pending(Protocol):
    """Ops that have been called and have not run."""

    def flush(self, reason: str | None = None) -> None:
        """Run them, or queue them on their device. It does nothing the second time."""


class _Thread(threading.local):
    first_layer: int | None = None  # the id of the first that was called since the last flush
    is_step = False  # whether what is pending belongs to a model or a training step, and so is likely to come again
    on_host: Any = None  # its latest recording there
    depth = 0  # of the blocks that ask for a recording on the host
    payoff: Any = None  # of the latest such block

    def __init__(self) -> None:
        self.recordings: dict[Device, Any] = {}


THREAD = _Thread()
ON_HOST: list[Any] = []  # the recordings of all threads that have yet to run there


def flush_devices() -> None:
    """Run what this thread has recorded on devices."""
    if THREAD.recordings:
        for recording in list(THREAD.recordings.values()):
            recording.flush()
        THREAD.first_layer, THREAD.is_step = None, False


def flush(reason: str | None = None) -> None:
    """Run all that this thread has recorded."""
    flush_devices()
    if THREAD.on_host is not None:
        THREAD.on_host.flush(reason)
    THREAD.first_layer, THREAD.is_step = None, False


def end_backward() -> None:
    """A device starts on the gradients at once. On the host, the optimizer's step may still join them."""
    if THREAD.recordings:
        THREAD.is_step = True
        flush_devices()


def end_step() -> None:
    end_backward()
    if ON_HOST:
        flush("a step ends")


def before_write(storage: Storage, but: Pending | None = None) -> None:
    """Call before host memory is overwritten at once."""
    for recording in ON_HOST.copy():
        if recording is not but and recording.involves(storage.base or storage):
            recording.flush("a tensor that they use is overwritten")


def enter_layer(layer: object) -> None:
    """A model that is called again starts a new recording, so that a loop which reads nothing still repeats itself."""
    if THREAD.first_layer == id(layer):
        flush("the model is called again")
    if THREAD.first_layer is None:
        THREAD.first_layer, THREAD.is_step = id(layer), True


def call_site(with_callee: bool = False) -> str:
    """The file and line of the nearest caller outside Paddle, and perhaps the function that it called."""
    callee = frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in ("paddle", "yuloh", "contextlib"):
        callee, frame = callee if frame.f_code.co_name in ("wrapper", "run") else frame, frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" + f" ({callee.f_code.co_name})" * with_callee
