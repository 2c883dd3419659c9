"""The recording of a device, on which all eager ops wait."""

from __future__ import annotations

import threading
import weakref
from typing import Any

from yuloh.core.device_memory import DeviceStorage
from yuloh.core.pending import THREAD, call_site
from yuloh.core.spec import Spec
from yuloh.core.state import using
from yuloh.core.storage import Into, Storage
from yuloh.core.windows import Window, window_after
from yuloh.graph.ir import Graph, Node
from yuloh.runtime.on_device import DevicePlanner
from yuloh.runtime.recording import device_plans
from yuloh.runtime.recording.device_plans import operand_slot
from yuloh.runtime.recording.trace import Slots, Trace

_LARGEST_STAGED = 4096  # elements of a host operand that travels with the others, in one copy
_LONG, _LONGEST = 512, 8192  # calls; outside a model, a long recording ends where its first call comes again
_MOST_HELD = 1 << 28  # bytes that may be allocated while a recording keeps its operands alive

_new = object.__new__


class RecordedCall:
    """The kernel of one op at fixed specs, which notes the call in the thread's recording."""

    is_view = is_cheap = False

    def __init__(self, function: Any, graph: Graph, device: Any) -> None:
        self.function = function  # an op or its pullback
        self.graph = graph
        self.device = device
        self.results = [var.spec for var in graph.outputs]
        self.checks = device.checks(graph)
        self.run: Any = DevicePlanner(graph, device)

    @property
    def nbytes(self) -> int:
        return int(getattr(self.run, "nbytes", 0)) + 1024 * len(self.graph.nodes)

    def __call__(self, operands: list[Any], into: Into = None) -> list[Storage]:
        with self.device.lock:
            recording = _current(self)
            slot = recording.note(self, operands)
            results: list[Storage] = []
            for spec in self.results:
                results.append(recording.owner(spec, slot))
                slot += 1
            if into is not None:
                results = [recording.redirect(*pair) for pair in zip(results, into)]  # type: ignore[arg-type]
            if recording.is_urgent:
                recording.flush()
        return results


class RecordedView(RecordedCall):
    """A view of what has memory is taken at once. Of a pending value, it is a window on that value's row-major form."""

    is_view = True

    def __init__(self, node: Node, device: Any) -> None:
        self.function, self.device, self.checks = node.op, device, frozenset()
        self.graph, self.results = Graph(list(node.inputs), [node], list(node.outputs)), [node.outputs[0].spec]
        self.run = lambda operands: [operands[0].viewed(node.op, node.attrs, self.results[0])]
        self._attrs = tuple(node.attrs.items())
        self._windows: dict[Window | None, Window | None] = {}

    def __call__(self, operands: list[Any], into: Into = None) -> list[Storage]:
        x: Any = operands[0]
        spec = self.results[0]
        with self.device.lock:
            recording = x.recording
            if THREAD.recordings.get(self.device, self) is not recording:
                return self.run(operands)  # type: ignore[no-any-return]
            owner = x.base or x
            if x.window not in self._windows:
                self._windows[x.window] = window_after(self.function, self._attrs, x)
            window, slot = self._windows[x.window], recording.note(self, operands)
            if window is None:
                return [recording.owner(spec, slot)]
            view = _new(DeviceStorage)
            view.device, view.spec, view.recording, view.slot = self.device, spec, recording, slot
            view.place, view.base, view.window, owner.is_aliased = self.device, owner, window, True
        return [view]


def _current(call: RecordedCall) -> Recording:
    recording = THREAD.recordings.get(call.device)
    if recording is not None and len(calls := recording.calls) >= _LONG:
        if len(calls) >= _LONGEST or (call is calls[0] and not THREAD.is_step):
            recording.flush()
            recording = None
    return recording or Recording(call.device)


class Recording:
    """The calls that one thread has made on one device since their last flush. The device's lock guards it."""

    def __init__(self, device: Any) -> None:
        self.device = device
        self.calls: list[RecordedCall] = []
        self.reads: list[Slots] = []
        self.count = 0  # of results, each of which has the next slot
        self.operands: list[Storage] = []  # from outside
        self.slots: dict[Any, int] = {}  # by storage, and on the host by its contents too
        self.owners: list[weakref.ref[DeviceStorage]] = []  # the results that are no views
        self.written: dict[DeviceStorage, int] = {}  # older storage that gets a new value, with its old one's slot
        self.sites: set[tuple[frozenset[str], str]] = set()
        self.is_urgent = False
        self._ceiling = device.usage.now + _MOST_HELD
        self._of_thread, self._of_device = THREAD.recordings, device.recordings
        self._thread = threading.current_thread()
        for other in [each for each in device.recordings if not each._thread.is_alive()]:
            other.flush()
        self._open()

    def _open(self) -> None:
        self._of_thread[self.device] = self
        self._of_device.append(self)

    def note(self, call: RecordedCall, operands: list[Any]) -> int:
        """Add a call, and return the slot of its first result."""
        reads = []
        for x in operands:
            if x is not None:
                reads.append(x.slot if x.recording is self else self.slots.get(x) or self._admit(x))
        if call.checks:
            self.sites.add((call.checks, call_site()))
        self.calls.append(call)
        self.reads.append(tuple(reads))
        first = self.count
        self.count = first + len(call.results)
        return first

    def _admit(self, x: Any) -> int:
        device = self.device
        if x.device is not device:
            array = x.array
            if array.size <= _LARGEST_STAGED:
                identity = x, array.tobytes()
                if identity not in self.slots:
                    self.slots[identity] = operand_slot(len(self.operands), is_staged=True)
                    self.operands.append(Storage(array.copy()))
                return self.slots[identity]
            self.operands.append(device.resident(x))
        else:
            x.memory  # noqa: B018  (another thread may have yet to compute it)
            self.slots[x] = operand_slot(len(self.operands))
            self.operands.append(x)
        if (x.base or x).is_exported or device.usage.now > self._ceiling:
            self.is_urgent = True
        return operand_slot(len(self.operands) - 1)

    def owner(self, spec: Spec, slot: int) -> DeviceStorage:
        storage = _new(DeviceStorage)
        storage.device, storage.spec, storage.recording, storage.slot = self.device, spec, self, slot
        storage.place = self.device
        self.owners.append(weakref.ref(storage))
        return storage

    def redirect(self, result: DeviceStorage, target: DeviceStorage | None) -> Storage:
        """Make `target` stand for a result, unless something else points into its memory."""
        if target is None or target.device is not self.device or target.base is not None or target.is_aliased:
            return result
        for other in [each for each in self._of_device if each is not self]:
            other.flush()  # it may read the old value
        if target.recording is not self:
            self.written[target] = slot = self.slots.get(target) or self._admit(target)
            old = DeviceStorage(self.device, target.memory, target.nbytes)
            self.operands[device_plans.position_of(slot)] = old
            del target.memory
        target.recording, target.slot = self, result.slot
        return target

    def flush(self, reason: str | None = None) -> None:
        with self.device.lock:
            if self._of_thread.get(self.device) is not self:
                return
            del self._of_thread[self.device]
            self._of_device.remove(self)
            is_step, THREAD.first_layer, THREAD.is_step = THREAD.is_step, None, False
            wanted = [*[x for ref in self.owners if (x := ref()) is not None], *self.written]
            outputs = tuple([x.slot for x in wanted])
            trace = Trace(tuple(self.calls), tuple(self.reads), outputs, tuple(self.written.values()))
            try:
                with using(recorder=None, grad_enabled=False, autocast=None):
                    found = device_plans.run(self.device, trace, self.operands, is_step) if wanted else []
            except KeyboardInterrupt:  # planning takes a while, and the values must not be lost
                self._open()
                raise
            except Exception as error:
                found = [error] * len(wanted)
            self.device.suspects |= self.sites
            self._settle(wanted, found)
        for each in found:
            if isinstance(each, Exception):
                raise each

    def _settle(self, wanted: list[DeviceStorage], found: list[Any]) -> None:
        """Give each storage its memory. One that could not be computed keeps the reason, or else its old value."""
        for storage, result in zip(wanted, found):
            storage.recording = None
            if storage in self.written:
                old: Any = self.operands[device_plans.position_of(self.written[storage])]
                if result is not old and not isinstance(result, Exception):
                    old.fill(result)
                storage.memory = old.memory
            elif isinstance(result, Exception):
                storage.failure = str(result)
            else:
                storage.memory, storage.nbytes = result.memory, result.nbytes
        # A view may still refer to this recording, which must then keep nothing alive.
        self.calls, self.reads, self.operands, self.slots, self.owners, self.written = [], [], [], {}, [], {}
