"""What lowering needs of a device: its memory, its libraries, and faults that kernels report."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from yuloh.compiler import terms
from yuloh.compiler.grid import routines
from yuloh.compiler.grid.formulas import FORMULAS
from yuloh.compiler.layout import Buffer, View
from yuloh.compiler.lowering import Lowering, Rule
from yuloh.compiler.terms import CHECK, Call, Term
from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.kernels import run_reference
from yuloh.core.op import Op
from yuloh.core.strides import Ints, dense_strides
from yuloh.core.tensor import array_of
from yuloh.graph.ir import Graph, Node, Var
from yuloh.graph.simplify import is_foldable
from yuloh.ops import elementwise as ew

Layout = tuple[Ints, int]  # strides, and the elements between the last 16-byte boundary and the first
Fault = tuple[type[Exception], str, str]  # the error, a message with a place for the value, and the primitive
_NEVER = terms.number(0, dtypes.int32), terms.number(False, dtypes.bool_)  # a store's shift and guard


class AttentionViews(NamedTuple):
    """What a library's attention reads and writes, each [batch, heads, length, size]. Keys may have fewer heads."""

    q: View
    k: View
    v: View
    bias: View | None
    dropout: tuple[View, ...]  # none; or a mask of ones and zeros, the factor on what it keeps, and its reciprocal
    out: View
    totals: View | None  # the logarithm of each row's sum, which the gradient needs
    grads: tuple[View, ...] = ()  # for the gradient: that of `out`, then those to write for `q`, `k` and `v`

    @property
    def reads(self) -> list[View]:
        given = [self.q, self.k, self.v, self.bias]
        rest = [*self.dropout, self.out, self.totals, self.grads[0]] if self.grads else self.dropout[:2]
        return [view for view in (*given, *rest) if view is not None]

    @property
    def writes(self) -> list[View]:
        return [view for view in self.grads[1:] or (self.out, self.totals) if view is not None]


class Libraries(Protocol):
    """What a device does with code of its own. Each method returns None for what it leaves to generated kernels."""

    def multiplies(self, dtype: DType) -> bool: ...
    def convolves(self, dtype: DType) -> bool: ...
    def gemm(self, x: View, y: View, bias: View | None, out: View, work: Callable[[int], View]) -> Call | None: ...
    def conv(
        self, op: Op, a: View, b: View, out: View, geometry: dict[str, Any], work: Callable[[int], View]
    ) -> Call | None: ...
    def attention(
        self, views: AttentionViews, scale: float, causal: bool, work: Callable[[int], View]
    ) -> Call | None: ...
    def foreign(self, node: Node, operands: list[View | None], results: list[View]) -> Call: ...
    def launched(self, routine: routines.Routine, blocks: int, words: list[int]) -> Callable[..., None]: ...
    def fault_code(self, fault: Fault) -> int: ...


class ThreadLowering(Lowering):
    """The first buffers are the inputs'. `derived` keeps rearranged constants across the plans of one graph.

    A call's `run` takes the address of each view, first those that it reads, and a stream.
    """

    formulas = FORMULAS

    def __init__(
        self, graph: Graph, layouts: Sequence[Layout], libraries: Libraries, derived: dict[Hashable, Any]
    ) -> None:
        self.libraries = libraries
        self.derived = derived
        self.buffers: list[Buffer] = []
        self.memo: dict[Hashable, Any] = {}  # for rules that share work
        views = {}
        for var, (strides, offset) in zip(graph.inputs, layouts, strict=True):
            reach = offset + sum((size - 1) * abs(stride) for size, stride in zip(var.spec.shape, strides)) + 1
            buffer = self.buffer(reach * var.spec.dtype.itemsize)
            views[var] = View(buffer, var.spec.dtype, var.spec.shape, strides, offset)
        self.faults, self.keys = self.buffer(16), self.buffer(0)
        super().__init__(graph, views)

    def add(self, node: Node, rule: Rule | None) -> None:
        self.adding = node.op
        if is_foldable(node.op, node.attrs) and all(spec.size == 0 for spec in node.specs):
            self.views.update((var, self.temporary(*var.spec)) for var in node.outputs)
        else:
            super().add(node, rule)

    def foreign(self, node: Node) -> list[View]:
        if is_foldable(node.op, node.attrs) and all(x is None or x in self.graph.captured for x in node.inputs):
            given = [var and array_of(self.graph.captured[var]) for var in node.inputs]
            return [self.constant(array) for array in run_reference(node.op, given, node.attrs, node.specs)]
        operands = [var and self.memory(var) for var in node.inputs]
        results = [self.temporary(*spec) for spec in node.specs]
        self.steps.append(self.libraries.foreign(node, operands, results))
        return results

    def buffer(self, nbytes: int) -> Buffer:
        self.buffers.append(Buffer(len(self.buffers), nbytes))
        return self.buffers[-1]

    def temporary(self, shape: Ints, dtype: DType, order: Ints | None = None) -> View:
        buffer = self.buffer(math.prod(shape) * dtype.itemsize)
        buffer.is_temporary = True
        return View(buffer, dtype, shape, dense_strides(shape, order))

    def workspace(self, nbytes: int) -> View:
        return self.temporary((max(nbytes, 1),), dtypes.uint8)

    def constant(self, array: np.ndarray, order: Ints | None = None) -> View:
        axes = order or tuple(range(array.ndim))
        dense = array.transpose(axes)
        buffer = self.buffer(array.nbytes)
        buffer.array = dense if dense.flags.c_contiguous else self.rearranged(array, axes)
        return View(buffer, dtypes.as_dtype(array.dtype), array.shape, dense_strides(array.shape, order))

    def rearranged(self, array: np.ndarray, axes: Ints) -> np.ndarray:
        if (id(array), axes) not in self.derived:
            self.derived[id(array), axes] = array, np.ascontiguousarray(array.transpose(axes))
        return self.derived[id(array), axes][1]  # type: ignore[no-any-return]

    def memory(self, var: Var, order: Ints | None = None) -> View:
        if var in self.graph.captured:
            return self.constant(array_of(self.graph.captured[var]), order)
        return super().memory(var, order)

    def narrowest(self, var: Var) -> View:
        """Where `var` is, or the narrow floats that it is a widened copy of."""
        term = self.terms.get(var)
        if term is not None and term.op is ew.cast and var.node is not None and var.node.op is ew.cast:
            if dtypes.accumulation_dtype(var.node.inputs[0].spec.dtype) is term.dtype:
                return self.memory(var.node.inputs[0])
        return self.memory(var)

    def checked(self, holds: Term, value: Term, shape: Ints, error: type[Exception], message: str) -> Term:
        """The device raises when it is next waited for."""
        code = self.libraries.fault_code((error, message, self.adding.name))
        return Term(CHECK, value.dtype, (holds, value), View(self.faults, dtypes.int64, (), ()), code)

    def require(self, holds: Term, shape: Ints, message: str) -> Term:
        flag = super().require(holds, shape, message)
        # A buffer that is no temporary is never dropped for want of readers.
        self.put(View(self.faults, dtypes.bool_, shape, (0,) * len(shape)), flag, *_NEVER)
        return flag

    def routine(
        self,
        body: Callable[..., None],
        blocks: int,
        reads: list[View],
        writes: list[View],
        parameters: tuple[Any, ...] = (),
        words: Sequence[int] = (),
    ) -> None:
        """Add a kernel that `body` writes out. It may also read what it writes."""
        routine, words = routines.described(body, [*reads, *writes], parameters, words)
        launch = self.libraries.launched(routine, blocks, words)
        self.steps.append(Call(routine.name, [*reads, *writes], writes, launch))
