"""A batch on its way from a worker. On Linux its arrays pass through shared memory, and the rest through the pipe.

The memory has no name, so it goes with its last descriptor, however the processes end; nor does /dev/shm limit it.
"""

from __future__ import annotations

import os
import pickle
from multiprocessing import reduction
from typing import IO, Any, NamedTuple

import numpy as np

_SMALLEST_SHARED = 1 << 16


class Message(NamedTuple):
    pickled: bytes
    sizes: list[int]  # of the arrays in `memory`
    memory: IO[bytes] | None


def encode(value: Any, shared: bool) -> Message:
    """A snapshot of `value`, which its maker may go on to change."""
    large: list[memoryview] = []

    def stays_inline(buffer: pickle.PickleBuffer) -> bool:
        if not (shared and hasattr(os, "memfd_create")) or buffer.raw().nbytes < _SMALLEST_SHARED:
            return True
        large.append(buffer.raw())
        return False

    pickled = pickle.dumps(value, 5, buffer_callback=stays_inline)
    if not large:
        return Message(pickled, [], None)
    memory = open(os.memfd_create("yuloh-batch"), "w+b")  # noqa: SIM115
    memory.writelines(large)
    memory.seek(0)
    return Message(pickled, [view.nbytes for view in large], memory)


def send(pipe: Any, message: Message) -> None:
    pipe.send((message.pickled, message.sizes))
    if message.memory is not None:
        with message.memory:
            reduction.send_handle(pipe, message.memory.fileno(), None)


def receive(pipe: Any) -> Any:
    pickled, sizes = pipe.recv()
    buffers = [np.empty(size, np.uint8) for size in sizes]
    if buffers:
        with open(reduction.recv_handle(pipe), "rb") as memory:
            for buffer in buffers:
                memory.readinto(buffer.data)
    return pickle.loads(pickled, buffers=buffers)
