"""The recording of the host: what a thread calls inside `to_static`, and from there on until a value is needed."""

from __future__ import annotations

import itertools
import logging
import os
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from yuloh.core.dtypes import as_dtype
from yuloh.core.kernels import Compiled, is_huge, quietly
from yuloh.core.op import Op
from yuloh.core.pending import ON_HOST, THREAD, before_write, call_site
from yuloh.core.pending_storage import PendingStorage
from yuloh.core.spec import Spec
from yuloh.core.state import DEFERRING, STATE, using
from yuloh.core.storage import Into, Storage
from yuloh.core.tensor import wrap
from yuloh.core.windows import Window, window_after
from yuloh.ops.elementwise import assign
from yuloh.runtime.recording.host_plans import LOG, Run
from yuloh.runtime.recording.trace import Slots, Trace

_LONGEST = 16384  # calls
_TIDY = 192  # results
_MOST_HELD = 32 << 20  # bytes of operands that nothing but the recording keeps alive


class RecordedCall:
    """The kernel of an op or its pullback at fixed specs, which notes the call in the thread's recording.

    `check` raises what the call would raise on account of its operands' values. The result of one that
    `is_cheap` may be computed again rather than kept.
    """

    is_view = False

    def __init__(
        self,
        described: tuple[Any, ...],
        eager: Compiled,
        check: Callable[..., None] | None = None,
        is_cheap: bool = False,
    ) -> None:
        self.function, operands, attrs = described
        self.arguments = operands, tuple(attrs.items())
        self.results = [result for result in eager.results if isinstance(result, Spec)]
        self.eager, self.check, self.is_cheap = eager, check, is_cheap
        self.is_huge = is_huge(self.function, operands, self.results)
        # Integers tend to be read soon, as ids and sizes.
        self._is_integral = not any(spec.dtype.is_inexact for spec in self.results)

    @property
    def nbytes(self) -> int:
        return 1024 + (self.eager.kernel.nbytes if self.eager.kernel else 0)

    def run(self, operands: list[Any], into: Into = None) -> list[Storage]:
        """At once, as in eager mode."""
        _, _, compute, kernel = self.eager
        if kernel is not None:
            return kernel(operands, into)
        assert compute is not None
        found = quietly().run(compute, *[x.array for x in operands if x is not None])
        return [Storage(found)] if len(self.results) == 1 else list(map(Storage, found))

    def __call__(self, operands: list[Any], into: Into = None, viewed: Any = None) -> list[Storage]:
        if self._is_integral and not any(x is not None and x.recording for x in operands):
            return self.run(operands)
        if self.check is not None:
            self.check(*[x for x in operands if x is not None])
        recording = THREAD.on_host or Recording()
        reads: Slots = ()
        for x in operands:  # admitting one may flush another thread's recording, so no lock is held yet
            if x is not None:
                reads += (x.slot if x.recording is recording else recording.slots.get(x) or recording.admit(x, self),)
        results: list[Any] = []
        with recording.lock:
            if recording.is_open:
                recording.calls.append(self)
                recording.reads.append(reads)
                for spec in self.results:
                    results.append(result := PendingStorage())
                    result.spec, result.recording, result.slot = spec, recording, recording.count
                    recording.count += 1
                    if viewed is None:
                        recording.owners.append(result)
                    else:
                        result.base, result.window = viewed
        if not results:  # another thread has flushed it
            THREAD.on_host = None
            return self(operands, into)
        if into is not None:
            results = [x if x and recording.redirect(result, x) else result for result, x in zip(results, into)]
        if recording.count > recording.due:
            recording.tidy()
        if recording.reason is not None:
            recording.flush(recording.reason)
        return results


class RecordedView(RecordedCall):
    """A view of what has memory is taken at once. Of a pending value, it is a window on that value's row-major form."""

    is_view = True

    def __init__(self, described: tuple[Any, ...], eager: Compiled) -> None:
        super().__init__(described, eager)
        self._windows: dict[Window | None, Window | None] = {}

    def run(self, operands: list[Any], into: Into = None) -> list[Storage]:
        x = operands[0]
        source = x.pin()
        array = self.eager.compute(source)  # type: ignore[misc]
        is_alias = array.base is source or array.base is source.base is not None or np.may_share_memory(array, source)
        return [x.view(array) if is_alias else Storage(array)]

    def __call__(self, operands: list[Any], into: Into = None, viewed: Any = None) -> list[Storage]:
        x = operands[0]
        if x.recording is None or x.recording is not THREAD.on_host:
            return self.run(operands)
        try:
            window = self._windows[x.window]
        except KeyError:
            window = self._windows[x.window] = window_after(self.function, self.arguments[1], x)
        if window is not None:
            viewed = x.base or x, window
            viewed[0].is_aliased = True
        return _record(self, operands, None, viewed)


_record = RecordedCall.__call__


class Recording:
    """The calls that one thread has made since their last flush."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.is_open = True
        self.reason: str | None = None  # to flush once the call at hand is noted
        self.calls: list[RecordedCall] = []
        self.reads: list[Slots] = []
        self.count = 0  # of results, each of which has the next slot
        self.due = _TIDY  # the count at which it is tidied
        self.owners: list[PendingStorage] = []  # the results that are no views
        self.operands: list[Storage] = []  # from outside, in the slots from -1 down
        self.slots: dict[Storage, int] = {}
        self.written: dict[Any, int] = {}  # older storage that gets a new value, with its old one's slot
        self.ends_with_writes = False  # so even those that aliases would see may be recorded
        self._viewed: set[Storage] = set()  # the owners of operands that are views
        self._watched: list[int] = []  # the positions of operands that may be new
        self._unchecked_bytes = 0
        self._payoff = THREAD.payoff
        self._run: Run | None = None
        self._is_running = False
        self._wanted: list[Any] = []
        self.olds: dict[Any, Storage] = {}  # the memory of what is written, once it is closed
        for other in ON_HOST.copy():
            if not other._thread.is_alive():
                other.flush("their thread has ended")
        self._thread = threading.current_thread()
        ON_HOST.append(self)
        THREAD.on_host, STATE.defers = self, True

    def admit(self, x: Storage, reader: RecordedCall | None = None) -> int:
        nbytes, base = x.array.nbytes, x.base
        with self.lock:
            if base is not None:
                self._viewed.add(base)
            if (base or x).is_exported:
                self.reason = "an operand's memory is shared with another library"
            elif not x.was_recorded and reader is not None and isinstance(reader.function, Op):
                x.was_recorded = True  # what lasts, and what a gradient reads, was there all along
                self._watch(nbytes)
            self.slots[x] = slot = ~len(self.operands)
            self.operands.append(x)
        return slot

    def _watch(self, nbytes: int) -> None:
        """Count the next operand, and ask for a flush if that would free more than it takes."""
        self._unchecked_bytes += nbytes
        if self._unchecked_bytes > _MOST_HELD:
            self._unchecked_bytes = 0
            if (held := self._held_bytes()) > _MOST_HELD and held > self._live_bytes():
                self.reason = "they keep too much memory alive"
        self._watched.append(len(self.operands))

    def _held_bytes(self) -> int:
        """Of the operands that only `operands`, `slots`, this list and the count's own argument refer to."""
        watched = [self.operands[at] for at in self._watched]
        # Not through a variable, which Python 3.14 passes without a reference of its own.
        unused = [watched[at] for at, count in enumerate(map(sys.getrefcount, watched)) if count <= 4]
        owners = {x.base or x for x in unused if x.base is None or sys.getrefcount(x.base) <= 3}
        return sum([owner.array.nbytes for owner in owners if type(owner) is Storage])

    def _live_bytes(self) -> int:
        """What a flush would now allocate for its results."""
        return sum([x.spec.size * x.spec.dtype.itemsize for x in self._live()])

    def _live(self) -> list[PendingStorage]:
        """The results that something refers to besides `owners` and the count's own argument."""
        are_live = list(map((2).__lt__, map(sys.getrefcount, self.owners)))
        self.owners = list(itertools.compress(self.owners, are_live))
        return self.owners

    def tidy(self) -> None:
        """Let go of the results that nothing uses, before the garbage collector takes them for long-lived."""
        with self.lock:
            self.due = min(self.count + max(_TIDY, len(self._live())), _LONGEST)
            if self.count > _LONGEST:
                self.reason = "they are so many"

    def involves(self, owner: Storage) -> bool:
        return not self.is_open or owner.recording is self or owner in self.slots or owner in self._viewed

    def copy_of(self, x: Any, into: Into = None) -> Storage:
        kernel = assign.prepared(DEFERRING, [wrap(x, Spec(*_described(x)))], {}).kernel
        return kernel([x], into)[0] if isinstance(kernel, RecordedCall) else Storage(x.array.copy())

    def takes_write(self, target: Storage, source: Storage) -> bool:
        """Record a write that would otherwise flush, if it can be."""
        matters = self.is_open and (source.recording is self or self.involves(target))
        return (
            matters and source.device is None and self._may_write(target) and self.copy_of(source, [target]) is target
        )

    def _may_write(self, target: Storage) -> bool:
        if (
            target.base is not None
            or target.is_exported
            or (type(target) is not Storage and target.recording is not self)
        ):
            return False
        return self.ends_with_writes or not (target.pinned or target.is_aliased)

    def redirect(self, result: PendingStorage, target: Any) -> bool:
        """Make `target` stand for a result, unless something else points into its memory."""
        if not self._may_write(target):
            return False
        if len(ON_HOST) > 1:
            before_write(target, but=self)
        with self.lock:
            if not self.is_open:
                return False
            target.slot = result.slot
            if target.recording is not self:
                self.written[target] = slot = self.slots.get(target) or self.admit(target)
                self.operands[~slot] = target.view(target.array)
                target.spec, target.recording, target.__class__ = result.spec, self, PendingStorage
                del target.array
        return True

    def flush(self, reason: str | None = None) -> None:
        """Ctrl-C leaves the rest to the next flush."""
        try:
            with self.lock:
                if self.is_open:
                    self._close(reason)
                if self._run is not None and not self._is_running:  # or else a signal's handler has come here
                    self._finish(self._run)
        finally:
            if THREAD.on_host is self and not self._is_running:
                THREAD.on_host, THREAD.first_layer, STATE.defers = None, None, THREAD.depth > 0

    def _finish(self, run: Run) -> None:
        self._is_running = True
        try:
            with using(recorder=None, grad_enabled=False, autocast=None, defers=False):
                run.finish()
        except BaseException as error:
            if isinstance(error, Exception) or run.is_writing:
                error.add_note(f"It came from ops that were recorded before {call_site()}.")
                self._settle(run, repr(error))
            raise
        else:
            self._settle(run, "")
        finally:
            self._is_running = False

    def _close(self, reason: str | None) -> None:
        self._wanted = wanted = [*self._live(), *self.written]
        outputs = tuple([x.slot for x in wanted])
        trace = Trace(tuple(self.calls), tuple(self.reads), outputs, tuple(self.written.values()))
        if LOG.isEnabledFor(logging.DEBUG):
            LOG.debug("%s: %d recorded ops run, as %s", call_site(True), len(self.calls), reason or "a value is needed")
        self._run, self.is_open = Run(trace, self.count, self.operands, self._payoff), False
        # From here on the run alone holds the operands, and frees each after its last reader.
        self.olds = {storage: self.operands[~slot] for storage, slot in self.written.items()}
        self.operands, self.slots, self._viewed, self._watched = [], {}, set(), []

    def _settle(self, run: Run, failure: str) -> None:
        """Give each storage its array. One that could not be computed keeps the reason, or else its old value."""
        for storage in self._wanted:
            result = run.values[storage.slot]
            if storage in self.written:
                old = self.olds[storage].array
                new = old if result is None else result.array
                if new is not old and (storage.pinned or new.strides != old.strides):  # plans are made for a layout
                    np.copyto(old, new)
                    new = old
                storage.settle(new)
            elif result is None:
                storage.recording, storage.failure = None, failure
            else:
                storage.settle(result.array)
        # A view may still refer to this recording, which must then keep nothing alive.
        self.calls, self.reads, self._wanted, self.written, self.olds, self._run = [], [], [], {}, {}, None
        self.owners.clear()
        ON_HOST.remove(self)


def _described(x: Any) -> Sequence[Any]:
    return x.spec if type(x) is PendingStorage else (x.array.shape, as_dtype(x.array.dtype))


def _leave_to_parent() -> None:
    """A loader's worker must not run its parent's step, unless it reads a result."""
    for recording in ON_HOST:
        recording.lock, recording._is_running = threading.RLock(), False
    THREAD.on_host, STATE.defers = None, THREAD.depth > 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_to_parent)
