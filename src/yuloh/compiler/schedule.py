"""The compiler's product: buffers, and the steps that run on them in order."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from yuloh.compiler import jit
from yuloh.compiler.layout import Buffer, View, Walk
from yuloh.compiler.loop_ir import SCRATCH_SLOT, SLOT_SHIFT
from yuloh.compiler.target import Target
from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.pool import ALIGNMENT, mapped
from yuloh.core.spec import Spec
from yuloh.core.storage import Storage
from yuloh.core.strides import Ints, dense_strides
from yuloh.core.traced import deferred, larger, pin
from yuloh.graph.ir import Node

_SMALL = 4096  # elements
_SLAB = "slab"  # the key, among what is derived, of memory for more
_SLAB_BYTES, _LEAST_SHARED = 16 << 20, 64 << 10


class Banding(NamedTuple):
    """How a convolution's kernel makes some lines of its result, as a stage of a chain."""

    parts: int  # calls that it takes
    rows_per_line: int = 1
    source: View | None = None  # if that too is read by lines: `extent` of them for each, from `line * step - before`
    step: int = 1
    before: int = 0
    extent: int = 1


class Launch(NamedTuple):
    """A kernel, to be called once for each task, in any order and on any threads."""

    label: str
    function: int
    words: Sequence[int]
    tasks: int
    fault: HostStep | None = None  # of a jump that leaves the plan: the step that then raises the error
    banding: Banding | None = None


class HostStep(NamedTuple):
    """A primitive that has no generated kernel, and so runs in NumPy."""

    node: Node
    operands: list[View | None]
    results: list[View]


class Jump(NamedTuple):
    """If the bool at `address` equals `when`, the next step is `distance` after this one. Python takes this jump.

    Where it passes only launches, it is itself a launch, of the function `JUMP`, with these three as its words.
    """

    address: int
    when: bool
    distance: int


JUMP = 0
LEAVE = 1 << 32  # the distance of a jump out of the plan


class Schedule:
    """`derived` keeps what was computed from lasting constants, across the plans of one graph.

    `evaluate` runs another schedule at once, and returns the array of one of its views.
    """

    def __init__(
        self, target: Target, derived: dict[Hashable, np.ndarray], evaluate: Callable[[Schedule, View], np.ndarray]
    ) -> None:
        self.target = target
        self.derived = derived
        self.evaluate = evaluate
        self.weights = "float32"  # how the products keep constant weights
        self.rounds = False  # whether the product that is being scheduled may round its operands to bfloat16
        self.scratch = Buffer(SCRATCH_SLOT, 0)
        self.buffers = [self.scratch]
        self.steps: list[Launch | HostStep | Jump] = []
        # Pairs of buffers, read and written, that one step walks together, element by element.
        self.in_step: set[tuple[Buffer, Buffer]] = set()
        self.code: dict[jit.Code, None] = {}  # that the steps call
        self._tables: dict[Walk, View] = {}

    def _buffer(self, nbytes: int) -> Buffer:
        self.buffers.append(Buffer(len(self.buffers), nbytes))
        return self.buffers[-1]

    def external(self, dtype: DType, shape: Ints, strides: Ints) -> View:
        """Memory that the caller supplies in each run."""
        return View(self._buffer(math.prod(shape) * dtype.itemsize), dtype, shape, strides)

    def temporary(self, shape: Ints, dtype: DType = dtypes.float32, order: Sequence[int] | None = None) -> View:
        view = self.external(dtype, shape, dense_strides(shape, order))
        view.buffer.is_temporary = True
        return view

    def constant(self, array: np.ndarray, lasting: bool = False) -> View:
        buffer = self._buffer(array.nbytes)
        buffer.array = array
        buffer.is_lasting = lasting
        strides = tuple([stride // array.itemsize for stride in array.strides]) if array.ndim else ()
        return View(buffer, dtypes.as_dtype(array.dtype), array.shape, strides)

    def weight(self, storage: Storage, spec: Spec) -> View:
        """A lasting constant. The array of a large one is not asked for unless a step reads it."""
        if spec.size <= _SMALL:
            return self.constant(storage.array, lasting=True)
        view = self.external(spec.dtype, spec.shape, storage.strides)
        view.buffer.storage, view.buffer.shape, view.buffer.is_lasting = storage, spec.shape, True
        return view

    def computed(self, count: int, dtype: DType, function: Callable[..., np.ndarray], *arguments: Any) -> View:
        """A constant vector, `function(*arguments)`, which may wait for traced sizes to be bound."""
        view = self.external(dtype, (count,), (1,))
        view.buffer.late = deferred(function, *arguments)
        return view

    def number(self, value: Any, dtype: DType = dtypes.float32) -> View:
        return self.constant(np.array(value).astype(dtype.numpy))

    def zeros(self, count: int) -> int:
        return self.address(self.computed(count, dtypes.float32, np.zeros, count, np.float32))

    def table(self, walk: Walk) -> int:
        """The address of a walk's offsets."""
        if walk not in self._tables:
            self._tables[walk] = self.computed(walk.size, dtypes.int64, Walk.offsets, walk)
        return self.address(self._tables[walk])

    def touch(self, view: View) -> None:
        """Note that the next step uses `view`."""
        buffer = view.buffer
        buffer.last = len(self.steps)
        if buffer.first < 0:
            buffer.first = buffer.last

    def address(self, view: View) -> int:
        """The word by which the next step names `view`."""
        self.touch(view)
        return word_of(view)

    def function(self, generator: jit.Generator, *parameters: Any) -> int:
        code = jit.load(self.target, generator, *pin(parameters))
        self.code[code] = None
        return code.address

    def derive(
        self,
        source: View,
        recipe: Hashable,
        build: Callable[[Schedule, View], View],
        finish: Callable[[np.ndarray], np.ndarray] = lambda array: array,
    ) -> View:
        """`build(schedule, source)`; but from a lasting constant it is computed now, `finish`ed, and kept."""
        storage, array = source.buffer.storage, source.buffer.array
        if not source.buffer.is_lasting:
            return build(self, source)
        key = (id(storage or array), pin(source[1:]), pin(recipe), self.target)
        if key not in self.derived:
            side = Schedule(self.target, {}, self.evaluate)
            built = build(side, source._replace(buffer=side.constant(source.buffer.contents).buffer))
            if not side.steps:
                return built._replace(buffer=source.buffer)
            self.derived[key] = self._on_huge_pages(finish(self.evaluate(side, built)))
        return self.constant(self.derived[key], lasting=True)

    def _on_huge_pages(self, array: np.ndarray) -> np.ndarray:
        """Each run streams all of a graph's weights, so those that are too small for huge pages share some."""
        if not _LEAST_SHARED <= array.nbytes <= _SLAB_BYTES // 4 or not array.flags.c_contiguous:
            return array
        slab = self.derived.pop(_SLAB, None)  # so that no other thread takes the same part
        if slab is None or len(slab) < array.nbytes:
            slab = mapped(_SLAB_BYTES)
        kept = np.ndarray(array.shape, array.dtype, slab)
        kept[...] = array
        self.derived[_SLAB] = slab[ceil_div(array.nbytes, ALIGNMENT) * ALIGNMENT :]
        return kept


def word_of(view: View) -> int:
    return (view.buffer.slot << SLOT_SHIFT) + view.offset * view.dtype.itemsize


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)


def even_blocks(count: int, most: int, multiple: int = 1) -> int:
    """The size of the fewest, most nearly equal blocks of about `most` that cover `count`."""
    return ceil_div(ceil_div(count, ceil_div(count, larger(most, 1))), multiple) * multiple
