"""What ranks can do together, on row-major arrays that the call may keep and overwrite. Here, for a rank alone."""

from __future__ import annotations

import functools
import pickle
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from yuloh.collectives import job


class Pending:
    """A call that has started. `wait` gives its result."""

    def __init__(self, result: Any = None) -> None:
        self._result = result
        self._steps: list[Callable[[Any], Any]] = []

    def done(self) -> bool:
        """Let the call make progress, and say whether it is over."""
        return True

    def _block(self) -> None:
        """Return once the call is over."""

    def then(self, step: Callable[[Any], Any]) -> Pending:
        """Have the result go through `step`, once, when it is waited for."""
        self._steps.append(step)
        return self

    def wait(self) -> Any:
        self._block()
        while self._steps:
            self._result = self._steps.pop(0)(self._result)
        return self._result


def _pickled(value: Any) -> np.ndarray:
    return np.frombuffer(bytearray(pickle.dumps(value)), np.uint8)


class Communicator:
    """Some ranks, numbered from 0. A reduction is "sum", "max", "min", "prod" or "avg"."""

    rank = 0
    size = 1
    ranks: Sequence[int] = (0,)  # their numbers in the job
    timeout = 0.0  # seconds

    def overdue(self, call: str) -> str:
        """What to say of a call that has taken too long."""
        return (
            f"{call}: rank {job.current().rank} waited {self.timeout:g} s for the ranks {self.ranks}, not all of "
            "which made the call; PADDLE_PG_TIMEOUT sets the limit, in ms"
        )

    def subset(self, ranks: Sequence[int], timeout: float) -> Communicator:
        """The communicator of some of its ranks, which they alone call for."""
        return self

    def barrier(self) -> Pending:
        return Pending()

    def broadcast(self, array: np.ndarray, root: int) -> Pending:
        return Pending(array)

    def all_reduce(self, array: np.ndarray, reduction: str) -> Pending:
        return Pending(array)

    def reduce(self, array: np.ndarray, reduction: str, root: int) -> Pending:
        """Only the root's result means anything."""
        return Pending(array)

    def reduce_scatter(self, stack: np.ndarray, reduction: str) -> Pending:
        """Each rank gets its own row of the reduced stack."""
        return Pending(stack[0, ...])

    def all_gather(self, array: np.ndarray) -> Pending:
        """The ranks' arrays, stacked."""
        return Pending(array[None])

    def gather(self, array: np.ndarray, root: int) -> Pending:
        return Pending(array[None])

    def scatter(self, stack: np.ndarray | None, into: np.ndarray, root: int) -> Pending:
        assert stack is not None
        return Pending(stack[0, ...])

    def all_to_all(self, flat: np.ndarray, sent: Sequence[int], received: Sequence[int]) -> Pending:
        """`sent` and `received` count the elements for each rank."""
        return Pending(flat)

    def send(self, array: np.ndarray, peer: int) -> Pending:
        raise ValueError("send: the group has no other rank")

    def receive(self, into: np.ndarray, peer: int | None) -> Pending:
        raise ValueError("recv: the group has no other rank")

    def all_gather_object(self, value: Any) -> list[Any]:
        data = _pickled(value)
        lengths = self.all_gather(np.array(data.size)).wait()
        rows = self.all_gather(np.pad(data, (0, lengths.max() - data.size))).wait()
        return [pickle.loads(row[:length]) for row, length in zip(rows, lengths)]

    def broadcast_object(self, value: Any, root: int) -> Any:
        data = _pickled(value if self.rank == root else None)
        length = self.broadcast(np.array(data.size), root).wait()
        return pickle.loads(self.broadcast(np.resize(data, int(length)), root).wait())

    def send_object(self, value: Any, peer: int) -> Pending:
        data = _pickled(value)
        length = self.send(np.array(data.size), peer)
        return self.send(data, peer).then(lambda _: length.wait())

    def receive_object(self, peer: int) -> Any:
        length = self.receive(np.array(0), peer).wait()
        return pickle.loads(self.receive(np.empty(int(length), np.uint8), peer).wait())


@functools.cache
def world() -> Communicator:
    """All the job's ranks. The first call waits for them."""
    size = job.current().size
    if size == 1:
        return Communicator()
    try:
        from yuloh.collectives.mpi import connect
    except (ImportError, RuntimeError) as error:
        raise RuntimeError(f"a job of {size} ranks needs MPI; install yuloh with its extra `mpi` ({error})") from error
    return connect()
