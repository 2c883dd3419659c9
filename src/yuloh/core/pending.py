"""The places where a program's steps end, and so where a device runs the eager ops that it has recorded."""

from __future__ import annotations

import sys
import threading
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from yuloh.core.plugins import Device


class Pending(Protocol):
    """Ops that have been called and have not run."""

    def flush(self) -> None:
        """Queue them on their device. It does nothing the second time."""


class _Thread(threading.local):
    first_layer: int | None = None  # the id of the first that was called since the last flush
    is_step = False  # whether what is pending belongs to a model or a training step, and so is likely to come again

    def __init__(self) -> None:
        self.recordings: dict[Device, Any] = {}


THREAD = _Thread()


def flush() -> None:
    """Run what this thread has recorded."""
    for recording in list(THREAD.recordings.values()):
        recording.flush()
    THREAD.first_layer, THREAD.is_step = None, False


def end_step() -> None:
    """Called after a backward pass, and after an optimizer's step."""
    if THREAD.recordings:
        THREAD.is_step = True
        flush()


def enter_layer(layer: object) -> None:
    """A model that is called again starts a new recording, so that a loop which reads nothing still repeats itself."""
    if THREAD.first_layer == id(layer):
        flush()
    if THREAD.first_layer is None:
        THREAD.first_layer, THREAD.is_step = id(layer), True


def call_site() -> str:
    """The file and line of the nearest caller outside Paddle."""
    frame: Any = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in ("paddle", "yuloh", "contextlib"):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"
