"""A device that runs whole graphs, as plans of generated kernels and library calls."""

from __future__ import annotations

import abc
import collections
import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from yuloh.compiler.grid import c_text, formulas, routines
from yuloh.compiler.grid.launches import Launch
from yuloh.compiler.grid.lowering import AttentionViews, Fault, Layout
from yuloh.compiler.grid.routines import Routine
from yuloh.compiler.grid.schedule import GridLowering, generates, may_fault, schedule
from yuloh.compiler.layout import Buffer, View
from yuloh.compiler.terms import Call
from yuloh.core import routing
from yuloh.core.device_memory import Array, DeviceStorage
from yuloh.core.dtypes import DType, as_dtype, float32, int32
from yuloh.core.kinds import Elementwise, Reduction
from yuloh.core.op import Op
from yuloh.core.pending import Pending
from yuloh.core.plugins import Device
from yuloh.core.registry import OPS
from yuloh.core.spec import Spec
from yuloh.core.storage import Storage
from yuloh.core.strides import Ints
from yuloh.core.tensor import wrap
from yuloh.devices.grid.memory import Memory, Usage
from yuloh.devices.grid.plan import Plan, Step
from yuloh.graph.ir import Graph, Node, Var
from yuloh.ops.elementwise import conj
from yuloh.ops.math import real

_NUMBERS_KEPT = 256
_COPIES_KEPT = 1024
# Composites whose parts all have kernels, for floats.
_COMPOSITES = "matmul mean softmax log_softmax scale square stack split flip tile roll sum_to expand detach".split()


def _has_rule(name: str) -> bool:
    return name in OPS and (OPS[name] in GridLowering.rules or isinstance(OPS[name].kind, Reduction))


def _is_computed(op: Op, *dtypes: DType) -> bool:
    """Whether it is an elementwise op that threads compute for one of these types."""
    tables = [formulas.FORMULAS.floats if dtype.is_floating_point else formulas.FORMULAS.integers for dtype in dtypes]
    if not isinstance(op.kind, Elementwise):
        return False
    has_formula = op.kind.formula is not None and any(dtype.is_floating_point for dtype in dtypes)
    return op.kind.copies or op in (conj, real) or has_formula or any(op in table for table in tables)


class GridDevice(Device):
    """All its work is in one queue. So memory can be reused as soon as it is freed, and plans can share one arena."""

    _plans = True
    dialect: c_text.Dialect
    capacity: int  # in bytes
    recorded_bytes = 0  # that recorded plans may hold; none are recorded if it is 0

    def __init__(self, kind: str, index: int) -> None:
        super().__init__(kind, index)
        self.lock = threading.RLock()  # held while a plan queues its steps
        self.usage = Usage()
        self.recorded: dict[Plan, int] = {}  # each with the bytes that it holds, the oldest first
        self.recordings: list[Pending] = []  # of eager ops, one for each thread that has some
        self.may_fault = False
        self.suspects: set[tuple[frozenset[str], str]] = set()  # the checks that users' lines have queued
        self._faults: list[Fault] = []
        self._report: Memory | None = None
        self._arena: Memory | None = None
        self._kernels: dict[Hashable, Any] = {}
        self._numbers: collections.OrderedDict[Hashable, DeviceStorage] = collections.OrderedDict()
        self._copies: dict[Hashable, Plan] = {}

    # What a subclass supplies, besides `upload` and `count`

    @abc.abstractmethod
    def reserve(self, nbytes: int) -> tuple[int, Any] | None:
        """An address, and the object that keeps the memory there; or None if there is too little."""

    @abc.abstractmethod
    def read(self, buffer: Memory, data: np.ndarray) -> None: ...

    @abc.abstractmethod
    def wait(self) -> None: ...

    @abc.abstractmethod
    def compile(self, source: str, name: str) -> Any:
        """It may be called from several threads at once."""

    @abc.abstractmethod
    def launcher(self, kernel: Any, launch: Launch) -> Step: ...

    def enter(self) -> None:
        """Make this the device that the calling thread talks to."""

    def record(self, steps: list[Step], bases: list[int], prerequisites: list[set[int]]) -> Callable[[], None]:
        """Something that queues all the steps at once. Each need only wait for its prerequisites."""
        raise NotImplementedError

    def copy_bytes(self, target: int, source: int, nbytes: int) -> None:
        """Only a device that records needs it."""
        raise NotImplementedError

    def multiplies(self, dtype: DType) -> bool:
        return False

    def convolves(self, dtype: DType) -> bool:
        return False

    def gemm(self, x: View, y: View, bias: View | None, out: View, work: Callable[[int], View]) -> Call | None:
        return None

    def conv(
        self, op: Op, a: View, b: View, out: View, geometry: dict[str, Any], work: Callable[[int], View]
    ) -> Call | None:
        return None

    def attention(self, views: AttentionViews, scale: float, causal: bool, work: Callable[[int], View]) -> Call | None:
        return None

    # Memory

    def allocate(self, nbytes: int) -> Memory:
        size = max(-(-nbytes // 16) * 16, 16)
        found = self.reserve(size)
        if found is None:
            self.release()
            found = self.reserve(size)
        if found is None:
            raise MemoryError(
                f"{self.kind}:{self.index} has no room for {nbytes / 2**20:,.0f} MiB, with "
                f"{self.usage.now / 2**20:,.0f} MiB in use by this process; use a smaller batch, mixed precision, "
                "or recompute, and drop tensors that are no longer needed"
            )
        return Memory(found[0], size, found[1], self.usage)

    def release(self) -> None:
        """Give up the memory that only makes later runs quick."""
        with self.lock:
            self.forget(list(self.recorded))
            self._arena = None

    def empty_cache(self) -> None:
        self.release()

    def reserved_bytes(self) -> int:
        """What is allocated, and what is kept for later."""
        return self.usage.now

    def forget(self, plans: Sequence[Plan]) -> None:
        for plan in plans:
            del self.recorded[plan]
            plan.replayer.recordings.clear()

    def arena(self, nbytes: int) -> Memory:
        if self._arena is None or self._arena.nbytes < nbytes:
            self.release()
            self._arena = self.allocate(nbytes + nbytes // 8)
        return self._arena

    def uploaded(self, array: np.ndarray) -> Memory:
        memory = self.allocate(array.nbytes)
        self.upload(memory, np.ascontiguousarray(array).reshape(-1).view(np.uint8))
        return memory

    def resident(self, storage: Storage) -> DeviceStorage:
        """A copy here, to be read only, of storage that is elsewhere. Numbers that recur are uploaded once."""
        array = storage.array
        spec = Spec(array.shape, as_dtype(array.dtype))
        key = (spec, array.tobytes()) if array.size == 1 else None
        with self.lock:
            found = self._numbers.pop(key, None)
            found = found or DeviceStorage(self, Array(self.uploaded(array), spec), array.nbytes)
            if key is not None:
                self._numbers[key] = found
            if len(self._numbers) > _NUMBERS_KEPT:
                self._numbers.popitem(last=False)
        return found

    def download(self, buffer: Memory, data: np.ndarray) -> None:
        self.read(buffer, data)
        self._raise_fault()

    def synchronize(self) -> None:
        self._flush()
        self.wait()
        self._raise_fault()

    # Faults, which kernels report and the host raises

    def fault_code(self, fault: Fault) -> int:
        with self.lock:
            if fault not in self._faults:
                self._faults.append(fault)
            return self._faults.index(fault) + 1

    @property
    def report(self) -> Memory:
        self._report = self._report or self.uploaded(np.zeros(2, np.int64))
        return self._report

    def _raise_fault(self) -> None:
        if not self.may_fault:
            return
        with self.lock:
            self.may_fault, found = False, np.zeros(2, np.int64)
            self.read(self.report, found.view(np.uint8))
            suspects, self.suspects = self.suspects, set()
            if found[0]:
                self.upload(self.report, np.zeros(16, np.uint8))
                error, message, name = self._faults[found[0] - 1]
                sites = " or ".join(sorted({site for names, site in suspects if name in names}))
                raise error(
                    f"{message.format(found[1])}. This was found on {self.kind}:{self.index}, by an op that was "
                    f"queued {f'at {sites}' if sites else 'before this call'}; what was computed from it is not valid"
                )

    # Eager ops, which wait in recordings

    generates = staticmethod(generates)

    def defers(self, graph: Graph) -> bool:
        """Whether a call can wait: generated kernels and libraries compute it, and there is likely to be room."""
        nbytes = sum(var.spec.size * var.spec.dtype.itemsize for var in graph.outputs)
        return nbytes <= self.capacity // 8 and all(map(generates, graph.nodes))

    @staticmethod
    def checks(graph: Graph) -> frozenset[str]:
        """The primitives in it that may report a fault."""
        return frozenset(node.op.name for node in graph.nodes if may_fault(node))

    def _flush(self) -> None:
        for recording in self.recordings.copy():
            recording.flush()

    # Plans

    def plan(
        self, graph: Graph, layouts: Sequence[Layout], targets: Sequence[int | None], derived: dict[Hashable, Any]
    ) -> Plan:
        with self.lock:
            self.enter()
            return Plan(self, schedule(graph, layouts, targets, self, derived), derived)

    def launchers(self, launches: Sequence[Launch]) -> list[Step]:
        keys = [(each.program, len(each.buffers), len(each.words)) for each in launches]
        missing = [key for key in dict.fromkeys(keys) if key not in self._kernels]
        if missing:
            sources = (c_text.render(program, self.dialect, *counts) for program, *counts in missing)
            names = [key[0].name for key in missing]
            with ThreadPoolExecutor() as pool:
                # Once the main script has ended, a pool takes no work, though a server's threads run on.
                spread = pool.map if threading.main_thread().is_alive() else map
                self._kernels.update(zip(missing, spread(self.compile, sources, names)))
        return [self.launcher(self._kernels[key], each) for key, each in zip(keys, launches)]

    def launched(self, routine: Routine, blocks: int, words: list[int]) -> Step:
        """It takes the address of each of the routine's operands."""
        buffers = [Buffer(slot, 0) for slot in range(len(routine.operands))]
        return self.launchers([Launch(routine, blocks, buffers, words, set())])[0]

    def _store_rows(self, table: Any, ids: Any, rows: Any) -> bool:
        if table.spec.dtype.label not in formulas.COMPUTED or not rows.spec.size:
            return False
        with self.lock:
            self._flush()  # a recording may read the old rows
            arrays: list[Array] = [table.memory, ids.memory, rows.memory]
            views = [View(Buffer(0, 0), x.spec.dtype, x.spec.shape, x.strides) for x in arrays]
            routine, words = routines.described(routines.store_rows, views, (), ())
            self.enter()
            step = self.launched(routine, routines.blocks_for(views[2]), words)
            step([x.buffer.ptr + x.offset * x.spec.dtype.itemsize for x in arrays], 0)
        return True

    def foreign(self, node: Node, operands: list[View | None], results: list[View]) -> Call:
        views = [*filter(None, operands), *results]

        def run(addresses: list[int], stream: int) -> None:
            specs = [Spec(view.shape, view.dtype) for view in views]
            lent = iter([wrap(self.lent(x, view.strides, at), x) for x, view, at in zip(specs, views, addresses)])
            tensors = [view and next(lent) for view in operands]
            found = routing.without_kernel(self, node.op, tensors, node.attrs, [var.spec for var in node.outputs])
            for target, x in zip(lent, found, strict=True):
                target._storage.fill(x._storage)  # type: ignore[attr-defined]

        return Call(node.op.name, views[: len(views) - len(results)], results, run, is_foreign=True)

    def lent(self, spec: Spec, strides: Ints, address: int, keeper: Any = None) -> DeviceStorage:
        """Storage over just the bytes that some elements reach, the first of which is at `address`."""
        size, spans = spec.dtype.itemsize, [(n - 1) * step for n, step in zip(spec.shape, strides) if spec.size]
        start = (address + sum(span for span in spans if span < 0) * size) & -16
        nbytes = address - start + (sum(span for span in spans if span > 0) + 1) * size
        storage = DeviceStorage(
            self, Array(Memory(start, nbytes, keeper), spec, strides, (address - start) // size), nbytes
        )
        storage.pinned = storage.is_aliased = storage.is_exported = True
        return storage

    def supports(self, op: str, dtype: DType) -> bool:
        if dtype.label not in formulas.COMPUTED:
            return op == "assign"
        if op in OPS and OPS[op].elementwise:
            return _is_computed(OPS[op], dtype)
        return _has_rule(op) or (
            op in _COMPOSITES and (dtype.is_floating_point or op in ("sum_to", "expand", "detach"))
        )

    def run(self, op: str, operands: Sequence[Any], attrs: dict[str, Any], results: Sequence[Array]) -> bool:
        if None in operands or not (_has_rule(op) or (op in OPS and _is_computed(OPS[op], float32, int32))):
            return False
        arrays = [*operands, *results]
        key = (op, repr(attrs), *[x.spec for x in arrays], *[x._layout for x in arrays])
        plan = self._copies.get(key)
        if plan is None:
            inputs = [Var(x.spec) for x in arrays]
            node = Node(OPS[op], inputs[: len(operands)], attrs, [x.spec for x in results])
            graph, targets = Graph(inputs, [node], list(node.outputs)), range(len(operands), len(arrays))
            if len(self._copies) >= _COPIES_KEPT:
                self._copies.clear()
            plan = self._copies[key] = self.plan(graph, [x._layout for x in arrays], targets, {})
        plan.run([DeviceStorage(self, x, 0) for x in arrays])
        return True
