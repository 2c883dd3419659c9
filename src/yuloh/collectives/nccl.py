"""Calls of NCCL, each communicator on a stream of its own.

A call starts behind the kernels that were queued before it, and later ones run beside it. To wait for it only makes the
device's stream wait, so the host goes on. Its tensors are kept until then: the pool would lend their memory to others.
"""

from __future__ import annotations

import atexit
import itertools
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from cupy.cuda import Stream, nccl

from yuloh.collectives import job, script
from yuloh.collectives.communicator import Communicator, Pending
from yuloh.core import dtypes
from yuloh.core.device_memory import DeviceStorage
from yuloh.core.dtypes import DType
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor, wrap

_NUMBERS = "int8 uint8 int32 uint32 int64 uint64 float16 bfloat16 float32 float64".split()
_PARTS = {"bool": "uint8", "complex64": "float32", "complex128": "float64"}
_ON_BOOLEANS = {"sum": "max", "prod": "min"}
_WATCH_SECONDS, _ABORT_SECONDS = 0.5, 10

_links: list[Link] = []  # in the order of their making, which their ranks share

Message = tuple[int, int, int]  # an address, a number of bytes and a peer


def is_available() -> bool:
    return bool(nccl.available)


def unique_id() -> bytes | None:
    return nccl.get_unique_id() if is_available() else None


def _nbytes(x: Tensor) -> int:
    return int(x._spec.size * x.dtype.itemsize)


def _dense(x: Tensor) -> Tensor:
    """This runs the recorded ops that `x` depends on."""
    storage: Any = x._storage
    storage.pin()
    return x if storage.is_row_major else wrap(storage.dense_copy(), x._spec)


def _address(x: Tensor) -> int:
    memory = x._storage.memory  # type: ignore[attr-defined]
    return int(memory.buffer.ptr + memory.offset * x.dtype.itemsize)


def _arithmetic(x: Tensor, reduction: str) -> tuple[int, int, int]:
    """NCCL's count, type and operation."""
    label = _PARTS.get(x.dtype.label, x.dtype.label)
    name = _ON_BOOLEANS.get(reduction, reduction) if x.dtype.label == "bool" else reduction
    count = _nbytes(x) // dtypes.BY_LABEL[label].itemsize
    return count, getattr(nccl, f"NCCL_{label.upper()}"), getattr(nccl, f"NCCL_{name.upper()}")


class _Queued(Pending):
    def __init__(self, link: Link, event: Any, result: Tensor | None, kept: list[Tensor]) -> None:
        super().__init__(result)
        self._link, self._event, self._kept = link, event, kept

    def done(self) -> bool:
        return bool(self._event.done)

    def _block(self) -> None:
        device = self._link.device
        device._flush()  # what was called meanwhile need not wait
        device.enter()
        Stream.null.wait_event(self._event)
        self._kept.clear()


class Link:
    """The calls of a `Channel`, for tensors on one GPU. Every one of `ranks` must make it, with the same `name`."""

    def __init__(self, device: Any, name: bytes, ranks: Communicator) -> None:
        self.device, self.rank, self.size, self._ranks = device, ranks.rank, ranks.size, ranks
        device.enter()
        with job.limited(max(ranks.timeout, 60)):
            self._comm = nccl.NcclCommunicator(self.size, name, self.rank)
        self._stream = Stream(non_blocking=True, priority=-1)  # or it would wait for the backward pass to leave room
        self._unfinished: list[tuple[Any, list[Tensor], str, float]] = []  # each with its event and its start
        if not _links:
            threading.Thread(target=_watch, name="yuloh-nccl", daemon=True).start()
            atexit.register(_leave, os.getpid())
        _links.append(self)

    @staticmethod
    def reduces(dtype: DType, reduction: str) -> bool:
        """NCCL's mean of integers overflows with their sum, and complex numbers add as their parts do."""
        if reduction == "avg" and not dtype.is_inexact:
            return False
        if dtype.label.startswith("complex"):
            return reduction in ("sum", "avg")
        return _PARTS.get(dtype.label, dtype.label) in _NUMBERS

    def _new(self, shape: Sequence[Any], dtype: DType) -> Tensor:
        spec = Spec(tuple(shape), dtype)
        return wrap(DeviceStorage.empty(self.device, spec), spec)

    def _start(self, call: str, tensors: list[Tensor], result: Tensor | None, queue: Callable[[int], Any]) -> Pending:
        self.device.enter()
        self._stream.wait_event(Stream.null.record())
        queue(self._stream.ptr)
        event, started = self._stream.record(), time.monotonic()
        earlier = itertools.dropwhile(lambda each: each[0].done, self._unfinished)
        self._unfinished = [*earlier, (event, tensors, f"{call} of {tensors[0]._spec}", started)]
        return _Queued(self, event, result, tensors)

    def broadcast(self, x: Tensor, root: int) -> Pending:
        x = _dense(x)
        arguments = _address(x), _address(x), _nbytes(x), nccl.NCCL_UINT8, root
        return self._start("broadcast", [x], x, lambda stream: self._comm.broadcast(*arguments, stream))

    def all_reduce(self, x: Tensor, reduction: str) -> Pending:
        x = _dense(x)
        arguments = _address(x), _address(x), *_arithmetic(x, reduction)
        return self._start("all_reduce", [x], x, lambda stream: self._comm.allReduce(*arguments, stream))

    def reduce(self, x: Tensor, reduction: str, root: int) -> Pending:
        x = _dense(x)
        arguments = _address(x), _address(x), *_arithmetic(x, reduction), root
        return self._start("reduce", [x], x, lambda stream: self._comm.reduce(*arguments, stream))

    def reduce_scatter(self, stack: Tensor, reduction: str) -> Pending:
        stack, row = _dense(stack), self._new(stack.dims[1:], stack.dtype)
        arguments = _address(stack), _address(row), *_arithmetic(row, reduction)
        return self._start(
            "reduce_scatter", [stack, row], row, lambda stream: self._comm.reduceScatter(*arguments, stream)
        )

    def all_gather(self, x: Tensor) -> Pending:
        x, stack = _dense(x), self._new((self.size, *x.dims), x.dtype)
        arguments = _address(x), _address(stack), _nbytes(x), nccl.NCCL_UINT8
        return self._start("all_gather", [x, stack], stack, lambda stream: self._comm.allGather(*arguments, stream))

    def _together(self, sent: Sequence[Message], received: Sequence[Message]) -> Callable[[int], None]:
        def queue(stream: int) -> None:
            nccl.groupStart()
            try:
                for call, messages in ((self._comm.send, sent), (self._comm.recv, received)):
                    for address, nbytes, peer in messages:
                        if nbytes:
                            call(address, nbytes, nccl.NCCL_UINT8, peer, stream)
            finally:
                nccl.groupEnd()

        return queue

    def _runs(self, x: Tensor | None, counts: Sequence[int]) -> list[Message]:
        """Consecutive runs of elements, one for each rank."""
        if x is None:
            return []
        size, starts = x.dtype.itemsize, itertools.accumulate(counts, initial=0)
        return [(_address(x) + at * size, count * size, peer) for peer, (at, count) in enumerate(zip(starts, counts))]

    def gather(self, x: Tensor, root: int) -> Pending:
        x, rows = _dense(x), self.size if self.rank == root else 0
        stack = self._new((rows, *x.dims), x.dtype)
        queue = self._together([(_address(x), _nbytes(x), root)], self._runs(stack, [x._spec.size] * rows))
        return self._start("gather", [x, stack], stack, queue)

    def scatter(self, stack: Tensor | None, spec: Spec, root: int) -> Pending:
        stack, row = None if stack is None else _dense(stack), self._new(spec.shape, spec.dtype)
        queue = self._together(self._runs(stack, [row._spec.size] * self.size), [(_address(row), _nbytes(row), root)])
        return self._start("scatter", [row] if stack is None else [row, stack], row, queue)

    def all_to_all(self, flat: Tensor, sent: Sequence[int], received: Sequence[int]) -> Pending:
        flat, into = _dense(flat), self._new((sum(received),), flat.dtype)
        queue = self._together(self._runs(flat, sent), self._runs(into, received))
        return self._start("alltoall", [flat, into], into, queue)

    def send(self, x: Tensor, peer: int) -> Pending:
        x = _dense(x)
        return self._start("send", [x], None, self._together([(_address(x), _nbytes(x), peer)], []))

    def receive(self, spec: Spec, peer: int) -> Pending:
        into = self._new(spec.shape, spec.dtype)
        return self._start("recv", [into], into, self._together([], [(_address(into), _nbytes(into), peer)]))

    def open(self, source: int) -> None:
        """Pass a byte between the two ranks. NCCL connects them at their first message, which holds up both hosts."""
        byte = self._new((1,), dtypes.uint8)
        (self.send(byte, 1 - source) if self.rank == source else self.receive(byte._spec, source)).wait()

    def trouble(self) -> str | None:
        """Why its calls will never end."""
        self.device.enter()
        for event, _, call, started in self._unfinished:
            if not event.done:
                try:
                    self._comm.check_async_error()
                except nccl.NcclError as error:
                    return f"RuntimeError: {call} failed in NCCL: {error}"
                is_late = time.monotonic() - started > self._ranks.timeout
                return f"TimeoutError: {self._ranks.overdue(call)}" if is_late else None
        return None

    def close(self, is_orderly: bool) -> None:
        self.device.enter()
        if is_orderly:
            self._stream.synchronize()
        self._unfinished = []
        if is_orderly:
            self._comm.destroy()
        else:
            self._comm.abort()


def _watch() -> None:
    """The host would wait for a stuck call inside the driver, where no exception can reach it. So the rank exits."""
    while True:
        time.sleep(_WATCH_SECONDS)
        for link in _links.copy():
            if trouble := link.trouble():
                print(trouble, file=sys.stderr, flush=True)
                os._exit(1)


def _leave(process: int) -> None:
    """Ranks close their links together, unless this one has failed."""
    if os.getpid() == process:
        is_orderly = not script.failed()
        with job.limited(job.timeout() + _ABORT_SECONDS if is_orderly else _ABORT_SECONDS):
            for link in _links:
                link.close(is_orderly)
