"""What lowering needs of the CPU: a schedule's memory, NumPy for the rest, and what is worth computing twice."""

from __future__ import annotations

import abc
import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from yuloh.compiler import loops, terms
from yuloh.compiler.formulas import ELEMENTS
from yuloh.compiler.kernels import transpose
from yuloh.compiler.kernels.fused import FORMULAS
from yuloh.compiler.layout import Buffer, View
from yuloh.compiler.lowering import Lowering
from yuloh.compiler.schedule import HostStep, Schedule
from yuloh.compiler.terms import LOAD, NUMBER, Call, Term, load, where
from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.op import Op, primitive
from yuloh.core.spec import Spec
from yuloh.core.strides import Ints
from yuloh.core.traced import Slack, typical
from yuloh.graph.ir import Graph, Node, Var
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce

_LEAST_TURNED = 1 << 16  # elements, from which gathering a transposed operand misses the cache
_MOST_REPEATED = 6  # operations of an expression that each of its readers computes


@primitive(pure=False)
def raise_fault(failed: Spec, value: Spec, *, error: type[Exception], message: str) -> list[Spec]:
    """The step after a kernel's test. `message` has a place for a value that failed it."""
    return []


@raise_fault.kernel
def _raise_fault_numpy(failed: np.ndarray, value: np.ndarray, *, error: type[Exception], message: str) -> list[Any]:
    if failed.item():
        raise error(message.format(value.item()))
    return []


def _is_costly(part: Term) -> bool:
    return terms.is_costly(part.op) or (part.op is LOAD and bool(part.operands))


class VectorLowering(Lowering):
    """A call's `run` adds its steps to the schedule. A product's takes where to write, and its `Epilogue`."""

    formulas = FORMULAS

    def __init__(self, schedule: Schedule, graph: Graph, views: dict[Var, View]) -> None:
        self.schedule = schedule
        self.products: set[Buffer] = set()  # the results that an epilogue can finish
        self.operands: dict[Hashable, View] = {}  # of products, as their kernels read them
        super().__init__(graph, views)

    @abc.abstractmethod
    def inline(self, function: Callable[..., Any], inputs: Sequence[View | None], outputs: Sequence[View]) -> None:
        """Add to the schedule, now, a function of elementwise ops whose results land in `outputs`."""

    @abc.abstractmethod
    def nest(self, graph: Graph, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        """Add to the schedule, now, a graph whose results land in `outputs`. Those may be among its inputs."""

    @classmethod
    def converts(cls, cast: Node) -> bool:
        """On its way through float32, a float64 would be rounded twice."""
        return (cast.inputs[0].spec.dtype, cast.specs[0].dtype) != (dtypes.float64, dtypes.float16)

    def temporary(self, shape: Ints, dtype: DType, order: Ints | None = None) -> View:
        return self.schedule.temporary(shape, dtype, order)

    def constant(self, array: np.ndarray) -> View:
        return self.schedule.constant(array)

    def call(self, label: str, reads: Sequence[View | None], writes: list[View], run: Callable[[], None]) -> None:
        self.steps.append(Call(label, list(filter(None, reads)), writes, run))

    def in_numpy(self, node: Node, operands: list[View | None], results: list[View]) -> list[View]:
        def run() -> None:
            for view in filter(None, (*operands, *results)):
                self.schedule.touch(view)
            self.schedule.steps.append(HostStep(node, operands, results))

        self.call(node.op.name, operands, results, run)
        return results

    def foreign(self, node: Node) -> list[View]:
        operands = [var and self.memory(var) for var in node.inputs]
        return self.in_numpy(node, operands, [self.temporary(*spec) for spec in node.specs])

    def checked(self, holds: Term, value: Term, shape: Ints, error: type[Exception], message: str) -> Term:
        """The test is a kernel of its own. It names the largest value that fails, so no thread count changes that."""
        axes, bad = (
            tuple(range(len(shape))),
            where(holds, terms.number(-(1 << 63), dtypes.int64), value.to(dtypes.int64)),
        )
        found = [self.reduced(reduce.any_, holds.apply(ew.logical_not), shape, axes)]
        found.append(self.reduced(reduce.max, bad, shape, axes))
        given = [Var(Spec(view.shape, view.dtype)) for view in found]
        self.in_numpy(Node(raise_fault, given, {"error": error, "message": message}, []), [*found], [])
        return value

    def overwritable(self, var: Var, node: Node) -> View:
        """`var` in row-major memory, which `node` may change and give as its result."""
        return self.stored(self.term(var), var.spec.shape, tuple(range(var.spec.ndim)))

    def define(self, node: Node, term: Term) -> None:
        super().define(node, term)
        # Each product is finished while its rows are in the cache, so that a sum of many holds two at a time.
        if node.outputs[0] in self.terms and len(self.products) > 1 and node.op is ew.add:
            if len(self.products.intersection([part.view.buffer for part in terms.loads([term])])) > 1:
                self.memory(node.outputs[0])

    def is_worth_storing(self, var: Var, found: list[Term]) -> bool:
        """Arithmetic is not free beside memory traffic, unless an epilogue can do it."""
        if sum([part.op is not LOAD and part.op is not NUMBER for part in found]) > _MOST_REPEATED:
            return True
        if any(_is_costly(part) or (part.op is LOAD and part.view.buffer in self.products) for part in found):
            return True
        return super().is_worth_storing(var, found)

    def is_trivial(self, term: Term) -> bool:
        return super().is_trivial(term) and not any(map(_is_costly, terms.parts([term])))

    def put(self, view: View, *parts: Term, combine: Op | None = None, is_piece: bool = False) -> View:
        term = parts[0]
        if view.dtype not in ELEMENTS and view.size:
            spec = Spec(view.shape, view.dtype)
            return self.in_numpy(Node(ew.assign, [Var(spec)], {}, [spec]), [term.view], [view])[0]
        if len(parts) == 1 and view.size and self.turns(term, view):
            # Turning blocks in registers is several times quicker than gathering.
            inner = term.operands[0] if term.op is ew.cast and term.operands[0].dtype.is_floating_point else term
            source = inner.view if inner.is_plain_load else self.stored(term, view.shape)
            self.call("copy", [source], [view], functools.partial(loops.copy, self.schedule, source, view))
            return view
        if len(parts) == 1 and self.turns(term, view, any) and typical(view.size, Slack.ROUNDING) >= _LEAST_TURNED:
            parts = (self.with_turned_loads(term, view),)
        return super().put(view, *parts, combine=combine, is_piece=is_piece)

    def with_turned_loads(self, term: Term, view: View) -> Term:
        """The term, reading copies of those large operands that have another innermost axis than `view`."""

        def change(part: Term) -> Term:
            if not part.is_plain_load or not part.dtype.is_floating_point or terms.span(part.view) != view.size:
                return part
            key = part.view, view.order
            if key not in self.copies and transpose.suits(self.schedule.target, part.view, view):
                self.copies[key] = copy = self.temporary(view.shape, part.dtype, view.order)
                self.call("copy", [part.view], [copy], functools.partial(loops.copy, self.schedule, part.view, copy))
            return load(self.copies[key]) if key in self.copies else part

        return (terms.rebuilt([term], change) or [term])[0]

    def turns(self, term: Term, view: View, which: Callable[[Iterable[bool]], bool] = all) -> bool:
        """Whether all, or any, of the large loads of a term have another innermost axis than `view`."""
        if not view.dtype.is_floating_point or len(view.shape) < 2:
            return False
        found = [part.view for part in terms.loads([term]) if not part.operands and terms.span(part.view) == view.size]
        return bool(found) and which(transpose.suits(self.schedule.target, source, view) for source in found)
