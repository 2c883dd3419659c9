"""Communicators over MPI. Every call is the non-blocking one, so that a wait can end."""

from __future__ import annotations

import atexit
import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import mpi4py
import numpy as np

from yuloh.collectives import job, script
from yuloh.collectives.communicator import Communicator, Pending

mpi4py.rc.initialize = mpi4py.rc.finalize = False
from mpi4py import MPI  # noqa: E402

_SPIN_SECONDS = 0.25  # MPI moves data only while it is polled, so a wait polls eagerly before it starts to doze
_PIECE = 1 << 30  # bytes; Open MPI counts in 32 bits, so more than this goes in pieces
_ROWS, _GROUPS = 1, 2  # the tags of a collective's messages and of a new group's, which a `receive` must not take
_OPS = {"sum": MPI.SUM, "avg": MPI.SUM, "max": MPI.MAX, "min": MPI.MIN, "prod": MPI.PROD}
_rest = getattr(os, "sched_yield", lambda: None)
_in_flight: set[_Request] = set()  # MPI writes to their buffers whether or not anyone keeps the task


class _Request(Pending):
    def __init__(self, owner: MpiCommunicator, call: str, requests: list[Any], result: Any, *buffers: Any) -> None:
        super().__init__(result)
        self._owner, self._call, self._requests, self._buffers = owner, call, requests, buffers
        self.status = MPI.Status()  # of the last request
        _in_flight.add(self)

    def done(self) -> bool:
        if self in _in_flight:
            try:
                while self._requests:
                    if not self._requests[0].Test(self.status):
                        return False
                    del self._requests[0]
            except MPI.Exception as error:
                raise RuntimeError(f"{self._call} failed; do the ranks agree on its sizes and types? {error}") from None
            _in_flight.discard(self)
            self._buffers = ()
        return True

    def _block(self) -> None:
        start = time.monotonic()
        while not self.done():
            waited = time.monotonic() - start
            if waited > self._owner.timeout:
                raise TimeoutError(self._owner.overdue(self._call))
            if waited < _SPIN_SECONDS:
                _rest()
            else:
                time.sleep(1e-4)


def _raw(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)


def _pieces(array: np.ndarray) -> list[np.ndarray]:
    flat, length = array.reshape(-1), _PIECE // array.itemsize
    return [flat[start : start + length] for start in range(0, max(flat.size, 1), length)]


def _numbered(stack: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Each rank, with a view of its row."""
    return [(rank, stack[rank, ...]) for rank in range(len(stack))]


def _whole(call: Callable[..., Any], array: np.ndarray, peer: int, tag: int = 0) -> Any:
    """Send or receive one message of any length: a long one is a single element of a type that is made for it."""
    count, rest = divmod(array.nbytes, _PIECE)
    if not count:
        return call(_raw(array), peer, tag)
    piece = MPI.BYTE.Create_contiguous(_PIECE)
    kind = MPI.Datatype.Create_struct([count, rest], [0, count * _PIECE], [piece, MPI.BYTE]).Commit()
    request = call([_raw(array), 1, kind], peer, tag)
    piece.Free()
    kind.Free()
    return request


def _reducible(array: np.ndarray, reduction: str) -> np.ndarray:
    """MPI has no arithmetic on booleans or narrow floats, and a mean fits its type even if the sum does not."""
    if reduction == "avg" and array.dtype.kind in "iu" and array.itemsize < 8:
        return array.astype(np.int64)
    if array.dtype == bool:
        return array.astype(np.int32)
    return array.astype(np.float32) if array.dtype.kind not in "iu" and array.itemsize < 4 else array


class MpiCommunicator(Communicator):
    def __init__(self, comm: Any, ranks: list[int], timeout: float) -> None:
        self._comm, self.ranks, self.timeout = comm, ranks, timeout
        self.rank, self.size = comm.Get_rank(), comm.Get_size()

    def subset(self, ranks: Sequence[int], timeout: float) -> Communicator:
        if len(ranks) == 1:
            return Communicator()
        with job.limited(self.timeout):
            return MpiCommunicator(
                self._comm.Create_group(self._comm.group.Incl(ranks), _GROUPS),
                [self.ranks[rank] for rank in ranks],
                timeout,
            )

    def _started(self, call: str, array: np.ndarray, requests: list[Any], result: Any, *buffers: Any) -> _Request:
        return _Request(self, f"{call} of {array.dtype}{list(array.shape)}", requests, result, array, *buffers)

    def _reduced(self, pending: Pending, reduction: str, dtype: Any) -> Pending:
        def finish(total: np.ndarray) -> np.ndarray:
            if reduction == "avg":
                (np.floor_divide if total.dtype.kind in "iu" else np.divide)(total, self.size, out=total)
            return total.astype(dtype, copy=False)

        return pending.then(finish)

    def _broadcasts(self, array: np.ndarray, root: int) -> list[Any]:
        return [self._comm.Ibcast(piece, root) for piece in _pieces(_raw(array))]

    def _reductions(self, array: np.ndarray, total: np.ndarray, reduction: str, root: int) -> list[Any]:
        pairs = zip(_pieces(array), _pieces(total))
        return [self._comm.Ireduce(x, y if root == self.rank else None, _OPS[reduction], root) for x, y in pairs]

    def _rows(self, sent: Iterable[tuple[int, np.ndarray]], received: Iterable[tuple[int, np.ndarray]]) -> list[Any]:
        requests = [_whole(self._comm.Irecv, row, peer, _ROWS) for peer, row in received]
        return requests + [_whole(self._comm.Isend, row, peer, _ROWS) for peer, row in sent]

    def barrier(self) -> Pending:
        return _Request(self, "barrier", [self._comm.Ibarrier()], None)

    def broadcast(self, array: np.ndarray, root: int) -> Pending:
        return self._started("broadcast", array, self._broadcasts(array, root), array)

    def all_reduce(self, array: np.ndarray, reduction: str) -> Pending:
        wide = _reducible(array, reduction)
        requests = [self._comm.Iallreduce(MPI.IN_PLACE, piece, _OPS[reduction]) for piece in _pieces(wide)]
        return self._reduced(self._started("all_reduce", array, requests, wide), reduction, array.dtype)

    def reduce(self, array: np.ndarray, reduction: str, root: int) -> Pending:
        wide = _reducible(array, reduction)
        total = np.zeros_like(wide)
        requests = self._reductions(wide, total, reduction, root)
        return self._reduced(self._started("reduce", array, requests, total, wide), reduction, array.dtype)

    def reduce_scatter(self, stack: np.ndarray, reduction: str) -> Pending:
        wide = _reducible(stack, reduction)
        row = np.empty(wide.shape[1:], wide.dtype)
        if wide.nbytes <= _PIECE:
            requests = [self._comm.Ireduce_scatter_block(wide, row, _OPS[reduction])]
        else:
            requests = [each for root, x in _numbered(wide) for each in self._reductions(x, row, reduction, root)]
        return self._reduced(self._started("reduce_scatter", stack, requests, row, wide), reduction, stack.dtype)

    def all_gather(self, array: np.ndarray) -> Pending:
        stack = np.empty((self.size, *array.shape), array.dtype)
        if stack.nbytes <= _PIECE:
            requests = [self._comm.Iallgather(_raw(array), _raw(stack))]
        else:
            stack[self.rank] = array
            requests = [each for root, row in _numbered(stack) for each in self._broadcasts(row, root)]
        return self._started("all_gather", array, requests, stack)

    def gather(self, array: np.ndarray, root: int) -> Pending:
        stack = np.empty((self.size if self.rank == root else 0, *array.shape), array.dtype)
        return self._started("gather", array, self._rows([(root, array)], _numbered(stack)), stack)

    def scatter(self, stack: np.ndarray | None, into: np.ndarray, root: int) -> Pending:
        requests = self._rows([] if stack is None else _numbered(stack), [(root, into)])
        return self._started("scatter", into, requests, into, stack)

    def all_to_all(self, flat: np.ndarray, sent: Sequence[int], received: Sequence[int]) -> Pending:
        into = np.empty(sum(received), flat.dtype)
        runs = [enumerate(np.split(x, np.cumsum(counts)[:-1])) for x, counts in ((flat, sent), (into, received))]
        return self._started("alltoall", flat, self._rows(*runs), into)

    def send(self, array: np.ndarray, peer: int) -> Pending:
        return self._started(f"send to rank {self.ranks[peer]}", array, [_whole(self._comm.Isend, array, peer)], None)

    def receive(self, into: np.ndarray, peer: int | None) -> Pending:
        request = _whole(self._comm.Irecv, into, MPI.ANY_SOURCE if peer is None else peer)
        pending = self._started("recv" if peer is None else f"recv from rank {self.ranks[peer]}", into, [request], into)
        status = pending.status

        def checked(array: np.ndarray) -> np.ndarray:
            if (count := status.Get_elements(MPI.BYTE)) != array.nbytes:
                raise ValueError(f"recv: the tensor holds {array.nbytes} bytes, but {count} were sent")
            return array

        return pending.then(checked)


def _leave(process: int) -> None:
    """Finalizing waits for every rank, so one that failed must not. Its supervisor, or else MPI, ends the others."""
    if os.getpid() != process or MPI.Is_finalized():
        return
    if not script.failed():
        MPI.Finalize()
    elif job.SUPERVISED not in os.environ:
        print(f"yuloh: rank {job.current().rank} raised an error, so the job ends", file=sys.stderr, flush=True)
        time.sleep(0.2)  # for mpiexec to pass the message on
        MPI.COMM_WORLD.Abort(1)


def connect() -> MpiCommunicator:
    with job.limited(max(job.timeout(), 60)):
        if not MPI.Is_initialized():
            MPI.Init_thread(MPI.THREAD_MULTIPLE)
            atexit.register(_leave, os.getpid())
        comm = MPI.COMM_WORLD.Dup()
    if comm.Get_size() != job.current().size:
        raise RuntimeError(
            f"the environment says that the job has {job.current().size} ranks, but MPI finds {comm.Get_size()}; "
            "start it with `python -m paddle.distributed.launch`, srun, or the mpiexec of the MPI that mpi4py uses"
        )
    return MpiCommunicator(comm, list(range(comm.Get_size())), job.timeout())
