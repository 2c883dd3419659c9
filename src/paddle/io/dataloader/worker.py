"""Worker processes, and the parent's end of them."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import pickle
import queue
import random
import signal
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Iterator
from multiprocessing.connection import wait
from typing import Any, NamedTuple

import numpy as np

from paddle.framework.dtype import get_default_dtype, set_default_dtype
from paddle.io.dataloader import starting, transport
from yuloh.core import plugins
from yuloh.core import random as engine_random
from yuloh.core.state import STATE


class WorkerInfo(NamedTuple):
    id: int
    num_workers: int
    dataset: Any
    seed: int


_info: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """In a loader's worker, its `id`, `num_workers`, `dataset` and `seed`; elsewhere None."""
    return _info


class Exhausted:
    """The reply of a stream that has ended."""


class Fetcher:
    """Makes one batch for each task: the positions to read or, for a stream, whether to start it afresh."""

    def __init__(
        self, dataset: Any, collate: Callable[[Any], Any], stream: bool, batch_size: int | None, drop_last: bool
    ) -> None:
        self.dataset = dataset
        self.collate = collate
        self.stream = stream
        self.batch_size = batch_size
        self.drop_last = drop_last
        self._items: Iterator[Any] | None = None
        self._batch: list[Any] = []
        self._fault: str | None = None  # what the stream raised, if it has given nothing since

    def __call__(self, task: Any) -> Any:
        if not self.stream:
            return self.collate(self.dataset[task] if self.batch_size is None else [self.dataset[i] for i in task])
        if task:
            self._items, self._batch, self._fault = None, [], None
        while len(self._batch) < (self.batch_size or 1) and (item := self._next_item()) is not Exhausted:
            self._batch.append(item)
        batch, self._batch = self._batch, []
        if not batch or (self.drop_last and len(batch) < (self.batch_size or 1)):
            return Exhausted
        return self.collate(batch[0] if self.batch_size is None else batch)

    def _next_item(self) -> Any:
        """A generator that has raised gives nothing more, which must not pass for its end."""
        try:
            if self._items is None:
                self._items = iter(self.dataset)
            item = next(self._items, Exhausted)
        except Exception as error:
            self._fault = repr(error)
            raise
        if item is Exhausted and self._fault is not None:
            raise RuntimeError(f"DataLoader: the dataset cannot go on after it raised {self._fault}")
        self._fault = None
        return item


class Raised(NamedTuple):
    """In the place of a batch, the error that making it gave."""

    error: Exception


class _Failure(NamedTuple):
    kind: bytes  # pickled apart, as the class may not load
    report: str

    def error(self, worker: int) -> Exception:
        message = f"DataLoader worker {worker} failed:\n{self.report}"
        with contextlib.suppress(Exception):
            error = pickle.loads(self.kind)(message)
            if not isinstance(error, (StopIteration, KeyError)):  # the one ends loops, the other quotes its text
                return error
        return RuntimeError(message)


def _failure(error: Exception) -> _Failure:
    try:
        kind = pickle.dumps(type(error))
    except (pickle.PicklingError, AttributeError):
        kind = pickle.dumps(RuntimeError)
    return _Failure(kind, "".join(traceback.format_exception(error)))


def _forked(pipe: Any, parents_end: Any, *work: Any) -> None:
    parents_end.close()  # so that the parent's death reads as the end of the pipe
    _serve(pipe, *work)


def _spawned(pipe: Any, work: starting.Sealed, dtype: str) -> None:
    """Its first reply is why it cannot work, or None."""
    plugins.make_current(None)
    set_default_dtype(dtype)
    try:
        opened = work.opened()
    except Exception as error:
        pipe.send(f"a new process cannot load the dataset or a function ({error!r})")
    else:
        pipe.send(None)
        if opened is not None:
            _serve(pipe, *opened)


def _serve(pipe: Any, fetch: Fetcher, info: WorkerInfo, init: Callable[[int], Any] | None, shared: bool) -> None:
    global _info
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _info, STATE.recorder = info, None
    for seed in (random.seed, np.random.seed, engine_random.DEFAULT.seed):
        seed(info.seed)
    # A thread sends, so that the next batch is made while the parent has not yet taken this one.
    replies: queue.SimpleQueue[transport.Message] = queue.SimpleQueue()
    threading.Thread(target=_send_all, args=(pipe, replies), daemon=True).start()
    with contextlib.suppress(AttributeError, ValueError):  # so that a worker that dies has said all that it could
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    unready = None
    try:
        if init is not None:
            init(info.id)
    except Exception as error:
        unready = _failure(error)
    with contextlib.suppress(EOFError, OSError):
        while True:
            task = pipe.recv()
            try:
                reply = transport.encode(unready or fetch(task), shared)
            except Exception as error:
                reply = transport.encode(_failure(error), False)
            for stream in (sys.stdout, sys.stderr):  # the parent may end this process once it has the reply
                with contextlib.suppress(AttributeError, OSError, ValueError):
                    stream.flush()
            replies.put(reply)


def _send_all(pipe: Any, replies: queue.SimpleQueue[transport.Message]) -> None:
    with contextlib.suppress(OSError):
        while True:
            transport.send(pipe, replies.get())


def _stop(workers: list[tuple[Any, Any]], owner: int) -> None:
    if os.getpid() != owner:  # a later fork inherited the finalizer
        return
    for process, pipe in workers:
        pipe.close()
        process.kill()
    for process, _ in workers:
        process.join()


class Pool:
    """Processes that each answer their tasks in order. They end with `close`, or when the pool is collected.

    Where they cannot start, making it raises `NoWorkersError`.
    """

    def __init__(
        self, fetch: Fetcher, count: int, init: Callable[[int], Any] | None, timeout: float, shared: bool
    ) -> None:
        self.timeout = timeout or None
        self.workers: list[tuple[Any, Any]] = []
        self.close = weakref.finalize(self, _stop, self.workers, os.getpid())
        context: Any = multiprocessing.get_context(method := starting.start_method())
        if method != "fork":
            starting.check_main_script()
        # This draw moves NumPy's generator on as far as Paddle does.
        seed = int(np.random.randint(sys.maxsize, dtype=np.int64)) % (1 << 30)
        for number in range(count):
            ours, theirs = context.Pipe()
            work = starting.Sealed((fetch, WorkerInfo(number, count, fetch.dataset, seed + number), init, shared))
            target, args = (
                (_forked, (ours, *work.value)) if method == "fork" else (_spawned, (work, get_default_dtype()))
            )
            process = context.Process(target=target, args=(theirs, *args), daemon=True)
            process.start()
            theirs.close()
            self.workers.append((process, ours))
            self._give_up_if(work.problem)
        for process, pipe in self.workers if method != "fork" else ():
            try:
                self._give_up_if(pipe.recv())
            except (EOFError, OSError):
                process.join(1)
                self._give_up_if(f"a new process ended as it started, with exit code {process.exitcode}")

    def _give_up_if(self, problem: str | None) -> None:
        if problem:
            self.close()
            raise starting.NoWorkersError(problem)

    def send(self, worker: int, task: Any) -> None:
        with contextlib.suppress(OSError):  # `receive` reports a dead worker
            self.workers[worker][1].send(task)

    def receive(self, worker: int) -> Any:
        process, pipe = self.workers[worker]
        if not wait([pipe, process.sentinel], self.timeout):
            raise RuntimeError(f"DataLoader worker {worker} gave no batch within the timeout of {self.timeout} s")
        try:
            if not pipe.poll():
                raise EOFError
            reply = transport.receive(pipe)
        except (EOFError, OSError):
            process.join(1)
            raise RuntimeError(
                f"DataLoader worker {worker} died with exit code {process.exitcode}; "
                "it may have run out of memory, and num_workers=0 shows any other cause"
            ) from None
        return Raised(reply.error(worker)) if isinstance(reply, _Failure) else reply
