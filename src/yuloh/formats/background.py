"""Saves that run in a thread. What else reads or writes their files waits for them, so that all happens in order."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache

_THREAD = "paddle.async_save"


class _Queue:
    def __init__(self) -> None:
        self.writer = ThreadPoolExecutor(1, _THREAD)
        self.unchecked: list[Future[None]] = []
        self.unfinished: dict[Future[None], str] = {}  # each with the file that it writes


@cache
def _queue(process: int) -> _Queue:
    """A forked child has none of its parent's saves."""
    return _Queue()


def submit(save: Callable[[], None], path: str | None) -> Future[None]:
    """Run `save`, which writes `path`, after those submitted before it."""
    queue = _queue(os.getpid())
    saving = queue.writer.submit(save)
    queue.unchecked.append(saving)
    if path is not None:
        queue.unfinished[saving] = os.path.realpath(path)
        saving.add_done_callback(queue.unfinished.pop)
    return saving


def wait_for(path: str | os.PathLike[str]) -> None:
    unfinished = _queue(os.getpid()).unfinished.copy()
    if unfinished and not threading.current_thread().name.startswith(_THREAD):
        wait([saving for saving, file in unfinished.items() if file == os.path.realpath(path)])


def finish() -> None:
    """Wait for every save, and raise the error of one that failed."""
    unchecked = _queue(os.getpid()).unchecked
    while unchecked:
        unchecked.pop(0).result()
