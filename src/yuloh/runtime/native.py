"""A plan of generated kernels. Each stretch of them is one native call, without the GIL."""

from __future__ import annotations

import array as typed
import itertools
import struct
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from yuloh.compiler import jit
from yuloh.compiler.fusion import schedule_graph
from yuloh.compiler.layout import View
from yuloh.compiler.loop_ir import SLOT_SHIFT
from yuloh.compiler.schedule import LEAVE, HostStep, Jump, Launch, Schedule
from yuloh.compiler.target import SCRATCH_BYTES, Target
from yuloh.core.kernels import run_reference
from yuloh.core.op import Op
from yuloh.core.pool import ALIGNMENT, POOL
from yuloh.core.spec import Spec
from yuloh.core.storage import Into, Storage, unshared
from yuloh.core.strides import Ints, dense_strides
from yuloh.core.tensor import array_of
from yuloh.core.traced import Deferred, deferred
from yuloh.devices.arena import Lifetime, lay_out
from yuloh.devices.cpu import host
from yuloh.devices.cpu.threads import THREADS
from yuloh.graph.ir import Graph, Node, Var
from yuloh.ops.elementwise import assign
from yuloh.runtime import timeline

_span = struct.Struct("2q").pack


def build(
    graph: Graph,
    layouts: Sequence[Ints | None],
    lasting: dict[Var, Any],
    derived: dict[Hashable, np.ndarray],
    target: Target | None,
    weights: str,
) -> Any:
    """Plan a specialized graph, for inputs with these strides in bytes; None is row-major.

    `lasting` names its long-lived constants. Under traced sizes, the plan is `deferred`.
    """
    schedule = Schedule(target or host.target(), derived, _evaluate)
    schedule.weights = weights
    arrays: dict[Var, Any] = {var: array_of(x) for var, x in graph.captured.items() if var not in lasting}
    late = {var: array for var, array in arrays.items() if isinstance(array, Deferred)}
    views = {var: schedule.constant(array) for var, array in arrays.items() if var not in late}
    views |= {var: schedule.weight(x._storage, var.spec) for var, x in graph.captured.items() if var in lasting}
    for var, steps in zip((*graph.inputs, *late), (*layouts, *[None] * len(late))):
        shape, dtype = var.spec
        if steps and any(step % dtype.itemsize for step, size in zip(steps, shape) if size > 1):
            raise ValueError(f"a tensor {var.spec} has strides of {steps} bytes, which split elements; clone it first")
        strides = dense_strides(shape) if steps is None else tuple([step // dtype.itemsize for step in steps])
        views[var] = schedule.external(dtype, shape, strides)
    for var, array in late.items():  # to the compiler, a constant that depends on traced sizes is an input
        views[var].buffer.late = array
    inputs, captured = [views[var] for var in graph.inputs], {x: t for x, t in graph.captured.items() if x not in late}
    copies = {var: Node(assign, [var], {}, [var.spec]) for var in graph.outputs if var in late}
    outputs = [copies[var].outputs[0] if var in copies else var for var in graph.outputs]
    graph = Graph([*graph.inputs, *late], [*graph.nodes, *copies.values()], outputs, captured)
    return plan_of(schedule, inputs, schedule_graph(schedule, graph, views))


def _evaluate(schedule: Schedule, view: View) -> np.ndarray:
    return plan_of(schedule, [], [view]).run([])[0]  # type: ignore[no-any-return]


class _Stretch(NamedTuple):
    """Launches in a row. `span` holds the number of the first, and of the one after the last."""

    span: bytes
    steps: range
    faults: tuple[tuple[int, _NumPyStep], ...]  # where each check jumps if it fails, and the step that raises


class _Operand(NamedTuple):
    slot: int
    offset: int  # like the strides, in bytes
    shape: Ints
    strides: Ints
    dtype: np.dtype[Any]


class _NumPyStep(NamedTuple):
    op: Op
    attrs: dict[str, Any]
    specs: tuple[Spec, ...]
    operands: tuple[_Operand | None, ...]
    results: tuple[_Operand, ...]


class _Jump(NamedTuple):
    """To the part numbered `target`, if the condition equals `when`."""

    condition: _Operand
    when: bool
    target: int


_Part = _Stretch | _NumPyStep | _Jump


class _Result(NamedTuple):
    """A new array: its place among the outputs, and the inputs that it may overwrite."""

    position: int
    replaceable: frozenset[int]


Allocation = tuple[int, Ints, np.dtype[Any], Ints]  # the arguments of `Pool.array`


def plan_of(schedule: Schedule, inputs: Sequence[View], outputs: Sequence[View]) -> Any:
    """A run's arguments are its workspace, its inputs, its new results, then the constants."""
    arguments = {view.buffer.slot: number for number, view in enumerate(inputs, 1)}
    fresh, allocations = list[_Result](), list[Allocation]()
    for position, view in enumerate(outputs):
        if view.buffer.slot not in arguments:
            arguments[view.buffer.slot] = len(inputs) + len(fresh) + 1
            allocations.append((view.buffer.nbytes, view.shape, view.dtype.numpy, _operand(view).strides))
            fresh.append(_Result(position, _replaceable(schedule, inputs, view)))
    used = [buffer for buffer in schedule.buffers if buffer.first >= 0 and buffer.slot not in arguments]
    constants = [buffer for buffer in used if buffer.contents is not None]
    arguments |= {buffer.slot: number for number, buffer in enumerate(constants, len(inputs) + len(fresh) + 1)}

    launches = [step for step in schedule.steps if isinstance(step, Launch)]
    program = [len(schedule.buffers), *[word for b in schedule.buffers for word in (arguments.get(b.slot, 0), 0)]]
    starts = itertools.accumulate([len(step.words) for step in launches], initial=len(program) + 3 * len(launches))
    program += [word for step, start in zip(launches, starts) for word in (step.function, start, step.tasks)]
    program += [word for step in launches for word in step.words]
    return deferred(
        NativePlan,
        program,
        tuple([step.tasks for step in launches]),
        tuple([step.label for step in launches]),
        _parts(schedule.steps),
        tuple([(b.first, b.last, b.nbytes, b.slot) for b in used if b.is_temporary]),
        tuple([buffer.contents for buffer in constants]),
        tuple(fresh),
        tuple(allocations),
        tuple([arguments[view.buffer.slot] - 1 for view in outputs]),
        tuple(schedule.code),
        sum([buffer.nbytes for buffer in constants if not buffer.is_lasting]),
    )


def _parts(steps: Sequence[Launch | HostStep | Jump]) -> tuple[_Part, ...]:
    cuts = {0, len(steps), *[at + step.distance for at, step in enumerate(steps) if isinstance(step, Jump)]}
    cuts.update([at + side for at, step in enumerate(steps) if not isinstance(step, Launch) for side in (0, 1)])
    starts, parts, done = sorted(cuts), list[_Part](), 0
    for start, end in itertools.pairwise(starts):
        match steps[start]:
            case HostStep() as step:
                parts.append(_numpy_step(step))
            case Jump(address, when, distance):
                condition = _Operand(address >> SLOT_SHIFT, 0, (), (), np.dtype(bool))
                parts.append(_Jump(condition, when, starts.index(start + distance)))
            case _:
                run: list[Any] = list(steps[start:end])
                faults = tuple([(at + LEAVE, _numpy_step(x.fault)) for at, x in enumerate(run, done) if x.fault])
                parts.append(_Stretch(_span(done, done + len(run)), range(done, done + len(run)), faults))
                done += len(run)
    return tuple(parts)


def _numpy_step(step: HostStep) -> _NumPyStep:
    node, given = step.node, tuple([x and _operand(x) for x in step.operands])
    return _NumPyStep(node.op, node.attrs, tuple(node.specs), given, tuple(map(_operand, step.results)))


def _operand(view: View) -> _Operand:
    size = view.dtype.itemsize
    strides = tuple([stride * size for stride in view.strides])
    return _Operand(view.buffer.slot, view.offset * size, view.shape, strides, view.dtype.numpy)


def _replaceable(schedule: Schedule, inputs: Sequence[View], output: View) -> frozenset[int]:
    """The inputs laid out as `output` is, and last read by the time that it is first written."""

    def is_done(view: View) -> bool:
        last, first = view.buffer.last, output.buffer.first
        return last < first or (last == first and (view.buffer, output.buffer) in schedule.in_step)

    return frozenset([position for position, view in enumerate(inputs) if is_done(view) and view[1:] == output[1:]])


class NativePlan:
    """A table of kernel launches for one graph, at fixed sizes. Immutable, so threads may share it.

    `program` is what `walk_kernel` reads. The workspace holds a scratch area, the slots' addresses, then the arena.
    What varies with sizes is in plain tuples, which the garbage collector skips; a template's plans share the rest.
    """

    def __init__(
        self,
        program: list[int],
        tasks: tuple[int, ...],
        labels: tuple[str, ...],
        parts: tuple[_Part, ...],
        temporaries: tuple[Lifetime, ...],
        constants: tuple[np.ndarray, ...],
        fresh: tuple[_Result, ...],
        allocations: tuple[Allocation, ...],
        returned: tuple[int, ...],
        code: tuple[jit.Code, ...],
        constant_bytes: int,
    ) -> None:
        self.parts, self.constants, self.fresh, self.returned = parts, constants, fresh, returned
        self.labels, self.temporaries, self.allocations = labels, temporaries, allocations
        self._code = code  # which lives as long as a plan holds it
        words = typed.array("q", program)
        self.workspace_bytes = start = SCRATCH_BYTES + (8 * program[0] + ALIGNMENT - 1 & -ALIGNMENT)
        if temporaries:
            offsets, arena_bytes = lay_out(temporaries)
            self.workspace_bytes += arena_bytes
            for slot, offset in offsets.items():
                words[2 + 2 * slot] = start + offset
        self.program = words.tobytes()
        self.is_shared = max(tasks, default=0) > 1
        self.nbytes = constant_bytes + 16 * len(program) + 2048

    @property
    def sole_stretch(self) -> tuple[bytes, bytes] | None:
        """The program and the span for `walk`, if no step needs Python."""
        match self.parts:
            case [_Stretch(span=span, faults=())]:
                return self.program, span
        return None

    def run(
        self, arrays: Sequence[np.ndarray], targets: Sequence[Any] | None = None, threads: int | None = None
    ) -> list[np.ndarray]:
        """The outputs. `targets` may hold, for each of `fresh`, an array to use instead of a new one."""
        arguments = [*arrays]
        if targets is None:
            for allocation in self.allocations:
                arguments.append(POOL.array(*allocation))
        else:
            arguments += [POOL.array(*each) if x is None else x for each, x in zip(self.allocations, targets)]
        arguments += self.constants
        # Ctrl-C must not leave a tensor half overwritten.
        interruptible = targets is None or all(x is None for x in targets)
        workspace = POOL.workspace(self.workspace_bytes)
        context = THREADS.context(threads if self.is_shared else 1, interruptible)
        position, count = 0, len(self.parts)
        while position < count:
            part: Any = self.parts[position]
            position += 1
            if type(part) is _Stretch and not timeline.LISTENERS:
                THREADS.walk(context, self.program, part[0], workspace, *arguments)
                if part.faults:
                    self._raise_fault(part, [workspace, *arguments])
            elif type(part) is _Jump:
                if self._array(part.condition, [workspace, *arguments]) == part.when:
                    position = part.target
            elif timeline.LISTENERS:
                self._run_timed(part, context, [workspace, *arguments])
            else:
                self._run_in_numpy(part, [workspace, *arguments])
        POOL.workspaces.append(workspace)
        return [arguments[number] for number in self.returned]

    def run_on(
        self, operands: Sequence[Storage], arrays: Sequence[np.ndarray], into: Into, threads: int | None
    ) -> list[Storage]:
        """`run` on storage, whose `arrays` chose this plan."""
        if not into:
            return list(map(Storage, self.run(arrays, None, threads)))
        writable, targets = unshared(operands), list[Any]()
        for result in self.fresh:
            position = writable.get(into[result.position])  # type: ignore[arg-type]
            is_safe = position in result.replaceable and arrays[position].flags.writeable
            targets.append(arrays[position] if is_safe else None)  # type: ignore[index]
        found = self.run(arrays, targets, threads)
        return [target if target and target.array is array else Storage(array) for target, array in zip(into, found)]

    def _run_timed(self, part: _Stretch | _NumPyStep, context: bytes, arguments: list[np.ndarray]) -> None:
        if isinstance(part, _NumPyStep):
            timeline.timed(part.op.name, "numpy", self._run_in_numpy, part, arguments)
            return
        step = part.steps.start
        while step in part.steps:
            timeline.timed(
                self.labels[step], "kernel", THREADS.walk, context, self.program, _span(step, step + 1), *arguments
            )
            step = _next_step(arguments[0])
        self._raise_fault(part, arguments)

    def _raise_fault(self, part: _Stretch, arguments: list[np.ndarray]) -> None:
        """If the stretch that has just run was left by a check."""
        if step := dict(part.faults).get(_next_step(arguments[0])):
            self._run_in_numpy(step, arguments)

    def _run_in_numpy(self, step: _NumPyStep, arguments: list[np.ndarray]) -> None:
        operands = [x and self._array(x, arguments) for x in step.operands]
        if not step.op.pure:
            operands = [x if x is None else x.copy() for x in operands]  # such an op may keep what it is given
        for result, array in zip(step.results, run_reference(step.op, operands, step.attrs, step.specs)):
            np.copyto(self._array(result, arguments), array)

    def _array(self, x: _Operand, arguments: list[np.ndarray]) -> np.ndarray:
        if 0 in x.shape:
            return np.empty(x.shape, x.dtype)
        number, offset = struct.unpack_from("2q", self.program, 8 + 16 * x.slot)
        return np.asarray(_Window(x, arguments[number].ctypes.data + offset)).view(x.dtype)


def _next_step(workspace: np.ndarray) -> int:
    """Where the latest walk in it has stopped."""
    return int(workspace[:8].view(np.int64)[0])


class _Window:
    """Shows NumPy a view of a plan's memory, for the length of one step."""

    def __init__(self, x: _Operand, base: int) -> None:
        self.__array_interface__ = {
            "shape": x.shape,
            "typestr": f"|V{x.dtype.itemsize}",
            "data": (base + x.offset, False),
            "strides": x.strides,
            "version": 3,
        }
