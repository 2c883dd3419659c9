"""A graph of fixed sizes, as tasks and library calls.

An elementwise value stays an expression, and views move down to its loads. It is stored only where something needs it
in memory, or where computing it again for each reader would move more bytes.
"""

from __future__ import annotations

import collections
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol

import numpy as np

from yuloh.compiler.grid import formulas, routines, terms
from yuloh.compiler.grid.terms import AttentionViews, Call, Store, Task, Term, load
from yuloh.compiler.layout import VIEWS, Buffer, View, channels_last
from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.kernels import run_reference
from yuloh.core.strides import Ints, dense_strides, order_of
from yuloh.core.tensor import array_of
from yuloh.graph.ir import Graph, Node, Var
from yuloh.graph.simplify import is_foldable
from yuloh.ops import movement

Layout = tuple[Ints, int]  # strides, and the elements between the last 16-byte boundary and the first
Fault = tuple[type[Exception], str, str]  # the error, a message with a place for the value, and the primitive
_MOST_TERMS, _MOST_LOADS = 64, 12
_NEVER = terms.number(0, dtypes.int32), terms.number(False, dtypes.bool_)  # a store's shift and guard
_TRIVIAL = ("load", "cast", "minimum", "maximum")


class Libraries(Protocol):
    """What a device does with code of its own. Each method returns None for what it leaves to generated kernels."""

    def multiplies(self, dtype: DType) -> bool: ...
    def convolves(self, dtype: DType) -> bool: ...
    def gemm(self, x: View, y: View, bias: View | None, out: View, work: Callable[[int], View]) -> Call | None: ...
    def conv(
        self, name: str, a: View, b: View, out: View, geometry: dict[str, Any], work: Callable[[int], View]
    ) -> Call | None: ...
    def attention(
        self, views: AttentionViews, scale: float, causal: bool, work: Callable[[int], View]
    ) -> Call | None: ...
    def foreign(self, node: Node, operands: list[View | None], results: list[View]) -> Call: ...
    def launched(self, routine: routines.Routine, blocks: int, words: list[int]) -> Callable[..., None]: ...
    def fault_code(self, fault: Fault) -> int: ...


# A rule takes the lowering and a node. It returns an expression or memory for the result, or None if it has no way.
Rule = Callable[..., Term | View | list[View] | None]
RULES: dict[str, Rule] = {}
# The operands that a rule reads through `Lowering.memory`, by op.
ADDRESSED: dict[str, slice] = {}
# Whether a node's kernel may report a fault, by op.
_CHECKS: dict[str, Callable[[Node], bool]] = {}


def rule(
    *names: str, addressed: slice = slice(0), checks: Callable[[Node], bool] | None = None
) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, function))
        ADDRESSED.update(dict.fromkeys(names, addressed))
        _CHECKS.update(dict.fromkeys(names, checks) if checks else {})
        return function

    return register


def always(node: Node) -> bool:
    return True


def may_fault(node: Node) -> bool:
    return node.op.name in _CHECKS and _CHECKS[node.op.name](node)


def generates(node: Node) -> bool:
    """Whether a primitive has a rule for its types, or is gone before it needs one."""
    name, types = node.op.name, [var.spec.dtype for var in (*node.inputs, *node.outputs) if var is not None]
    if node.op in VIEWS:
        return True
    if name in formulas.NAMES:
        return formulas.takes(name, types[:-1], types[-1])
    known = name in RULES or name in ("sum_to", "detach", "from_sizes")
    return known and (not node.op.view) and all(dtype.label in formulas.COMPUTED for dtype in types)


class Lowering:
    """The first buffers are the inputs'. `derived` keeps rearranged constants across the plans of one graph."""

    def __init__(
        self, graph: Graph, layouts: Sequence[Layout], libraries: Libraries, derived: dict[Hashable, Any]
    ) -> None:
        self.graph = graph
        self.libraries = libraries
        self.derived = derived
        self.buffers: list[Buffer] = []
        self.steps: list[Task | Call] = []
        self.terms: dict[Var, Term] = {}
        self.views: dict[Var, View] = {}
        self.copies: dict[tuple[View, Ints], View] = {}
        self.latest_copy: dict[View, View] = {}
        self.memo: dict[Hashable, Any] = {}  # for rules that share work
        for var, (strides, offset) in zip(graph.inputs, layouts, strict=True):
            reach = offset + sum((size - 1) * abs(stride) for size, stride in zip(var.spec.shape, strides)) + 1
            buffer = self.buffer(reach * var.spec.dtype.itemsize)
            self.views[var] = View(buffer, var.spec.dtype, var.spec.shape, strides, offset)
        self.faults, self.keys = self.buffer(16), self.buffer(0)
        self.uses: collections.Counter[Var] = collections.Counter()
        self.returned = set(map(self.root, graph.outputs))
        self.orders: dict[Var, Ints | None] = dict.fromkeys(self.returned)  # of what must be stored
        for node in graph.nodes:
            self.foresee(node)
        for node in graph.nodes:
            self.add(node)

    def foresee(self, node: Node) -> None:
        name, inputs = node.op.name, [var for var in node.inputs if var is not None]
        if node.op in VIEWS:
            return
        self.uses.update(set(map(self.root, inputs)))
        known = name in RULES or name in formulas.NAMES
        for var in inputs[ADDRESSED.get(name, slice(0))] if known else inputs:
            self.orders.setdefault(self.root(var), None)
            if name.startswith("conv") and var is self.root(var):
                self.orders[var] = channels_last(var.spec.ndim)

    def is_view(self, var: Var) -> bool:
        return var not in self.views and var not in self.terms and bool(var.node and var.node.op in VIEWS)

    def root(self, var: Var) -> Var:
        while var not in self.graph.captured and self.is_view(var):
            var = var.node.inputs[0]  # type: ignore[union-attr]
        return var

    # Memory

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
        return self.derived[id(array), axes][1]

    def number(self, value: Any, dtype: DType, shape: Ints) -> Term:
        array = np.array(value).astype(dtype.numpy).reshape(())
        if dtype.label in formulas.COMPUTED:
            return terms.number(array.item(), dtype)
        return load(self.constant(array).broadcast(shape))

    def put(self, view: View, *parts: Term, combine: str | None = None) -> View:
        if view.size:
            self.steps.append(Task(Store(view, list(parts), combine)))
        return view

    def stored(self, term: Term, shape: Ints, order: Ints | None = None) -> View:
        return self.put(self.temporary(shape, term.dtype, order or preferred_order(shape, [term])), term)

    def reduced(self, kind: str, term: Term, domain: Ints, axes: Ints, order: Ints | None = None) -> View:
        """The reduction, with its axes kept. Narrow floats are combined in float32."""
        shape = tuple(1 if axis in axes else size for axis, size in enumerate(domain))
        axes = tuple(axis for axis in axes if domain[axis] != 1)
        out = self.temporary(shape, term.dtype, order or preferred_order(domain, [term]))
        wide = term.to(dtypes.accumulation_dtype(term.dtype))
        total = Term("reduce", wide.dtype, (wide,), detail=kind) if axes else wide
        self.steps.append(Task(Store(out.broadcast(domain), [total.to(term.dtype)]), axes))
        return out

    def checked(self, holds: Term, value: Term, error: type[Exception], message: str) -> Term:
        """`value`. Where it fails the test, the device raises when it is next waited for."""
        code = self.libraries.fault_code((error, message, self.adding))
        return Term("check", value.dtype, (holds, value), View(self.faults, dtypes.int64, (), ()), code)

    def require(self, holds: Term, shape: Ints, message: str) -> None:
        """Report a `ValueError` unless every element holds."""
        flag = self.checked(holds, holds, ValueError, message.replace("{", "{{").replace("}", "}}"))
        # A buffer that is no temporary is never dropped for want of readers.
        self.put(View(self.faults, dtypes.bool_, shape, (0,) * len(shape)), flag, *_NEVER)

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

    # Values

    def flat(self, var: Var) -> View:
        view = self.memory(var, tuple(range(var.spec.ndim)))
        return view.restrided((view.size,), (1,))

    def memory(self, var: Var, order: Ints | None = None) -> View:
        """Where `var` is, storing it if need be. With an `order`, it is dense in that."""
        if var in self.graph.captured:
            return self.constant(array_of(self.graph.captured[var]), order)
        if var in self.terms:
            self.views[var] = self.stored(self.terms.pop(var), var.spec.shape, order or self.orders.get(var))
        view = self.views.get(var) or self.viewed(var)
        if order is None or view.is_dense(order):
            return view
        if (view, order) not in self.copies:
            self.copies[view, order] = self.latest_copy[view] = self.stored(load(view), view.shape, order)
        return self.copies[view, order]

    def narrowest(self, var: Var) -> View:
        """Where `var` is, or the narrow floats that it is a widened copy of."""
        term = self.terms.get(var)
        if term is not None and term.name == "cast" and var.node is not None and var.node.op.name == "cast":
            if dtypes.accumulation_dtype(var.node.inputs[0].spec.dtype) is term.dtype:
                return self.memory(var.node.inputs[0])
        return self.memory(var)

    def viewed(self, var: Var) -> View:
        assert var.node is not None
        (source,), move, attrs = var.node.inputs, VIEWS[var.node.op], var.node.attrs
        if not var.spec.size:
            return self.temporary(*var.spec)
        if source in self.terms and var.node.op.name == "reshape" and self.orders.get(source) is None:
            self.orders[source] = self.order_for_reshape(source, var)
        view = move(self.memory(source), **attrs) or move(self.memory(source, tuple(range(source.spec.ndim))), **attrs)
        assert view is not None
        return view

    def order_for_reshape(self, source: Var, reshaped: Var) -> Ints:
        shape = source.spec.shape
        order = preferred_order(shape, [self.terms[source]])
        trial = View(terms.NOWHERE, source.spec.dtype, shape, dense_strides(shape, order))
        return order if trial.reshaped(reshaped.spec.shape) else tuple(range(len(shape)))

    def term(self, var: Var, shape: Ints | None = None) -> Term:
        """The expression for `var`, broadcast to `shape`."""
        term = self.own_term(var)
        if shape is None or shape == var.spec.shape:
            return term
        if 1 < var.spec.size < math.prod(shape) and not _is_trivial(term):
            term = load(self.memory(var))  # rather than computing each element many times
        return terms.moved([term], lambda view: view.broadcast(shape))[0]  # type: ignore[index]

    def own_term(self, var: Var) -> Term:
        if var in self.terms:
            return self.terms[var]
        if var in self.graph.captured and var.spec.size == 1:
            return self.number(array_of(self.graph.captured[var]), var.spec.dtype, var.spec.shape)
        if var not in self.graph.captured and self.is_view(var) and var.spec.size:
            assert var.node is not None
            op, attrs = var.node.op, var.node.attrs
            if op is movement.expand:
                return self.term(var.node.inputs[0], var.spec.shape)
            moved = terms.moved([self.own_term(var.node.inputs[0])], lambda view: VIEWS[op](view, **attrs))
            if moved is not None:
                return moved[0]
        return load(self.memory(var))

    def add(self, node: Node) -> None:
        name = self.adding = node.op.name
        if node.op in VIEWS:
            return
        if node.op.pure and all(var.spec.size == 0 for var in node.outputs) and "regions" not in node.attrs:
            self.views.update((var, self.temporary(*var.spec)) for var in node.outputs)
            return
        found = RULES[name](self, node, **node.attrs) if name in RULES else self.elementwise(node)
        if isinstance(found, Term) and found.is_plain_load:
            found = found.view
        if isinstance(found, (View, list)):
            self.views.update(zip(node.outputs, [found] if isinstance(found, View) else found))
        elif found is not None:
            self.define(node, found)
        elif is_foldable(node.op, node.attrs) and all(x is None or x in self.graph.captured for x in node.inputs):
            given = [var and array_of(self.graph.captured[var]) for var in node.inputs]
            arrays = run_reference(node.op, given, node.attrs, [var.spec for var in node.outputs])
            self.views.update(zip(node.outputs, map(self.constant, arrays)))
        else:
            operands = [var and self.memory(var) for var in node.inputs]
            results = [self.temporary(*var.spec) for var in node.outputs]
            self.steps.append(self.libraries.foreign(node, operands, results))
            self.views.update(zip(node.outputs, results))

    def elementwise(self, node: Node) -> Term | None:
        if node.op.name not in formulas.NAMES:
            return None
        shape, dtype = node.outputs[0].spec
        if not formulas.takes(node.op.name, [var.spec.dtype for var in node.inputs], dtype):
            return None
        operands = tuple([self.term(var, shape) for var in node.inputs])
        return operands[0] if node.op.name in ("assign", "conj", "real") else Term(node.op.name, dtype, operands)

    def define(self, node: Node, term: Term) -> None:
        (var,) = node.outputs
        self.terms[var] = term
        found = terms.parts([term])
        loads = {part.view for part in found if part.name == "load"}
        too_long = len(found) > _MOST_TERMS or len(loads) > _MOST_LOADS
        if var in self.orders:
            # A value with a single reader is stored when that asks, so that it can choose the layout.
            if too_long or self.uses[var] > 1 or var in self.returned:
                self.memory(var)
        elif too_long or (self.uses[var] > 1 and _traffic(loads) > var.spec.size * term.dtype.itemsize * 1.25):
            if node.op.name == "cast" and node.inputs[0].spec.dtype.itemsize < term.dtype.itemsize:
                self.terms[var] = load(self.memory(node.inputs[0])).to(term.dtype)
            else:
                self.memory(var)

    def results(self, targets: Sequence[int | None]) -> list[View]:
        """Each output: an input itself, the input at its position in `targets`, or dense in a buffer of its own."""
        inputs, overwritten, taken, views = set(self.graph.inputs), set(targets), set(), []
        for var, target in zip(self.graph.outputs, targets, strict=True):
            view = self.memory(var)
            if view.buffer.slot in overwritten:
                view = self.stored(load(view), view.shape)
            elif target is None and var not in inputs:
                view = self.latest_copy.get(view, view)  # a layout that suited a reader may well suit the next
                if not view.buffer.is_temporary or view.buffer in taken or not view.fills_buffer():
                    view = self.stored(load(view), view.shape, view.order if all(view.strides) else None)
            taken.add(view.buffer)
            views.append(view)
        return [
            view if target is None else self.put(self.views[self.graph.inputs[target]], load(view))
            for view, target in zip(views, targets)
        ]


def _is_trivial(term: Term) -> bool:
    found = terms.parts([term])
    return all(part.name != "load" for part in found) or all(part.name in _TRIVIAL for part in found)


def _traffic(views: set[Any]) -> int:
    sizes = [[size for size, stride in zip(view.shape, view.strides) if stride] for view in views]
    return sum(math.prod(kept) * view.dtype.itemsize for kept, view in zip(sizes, views))


def preferred_order(shape: Ints, roots: list[Term], views: Sequence[View] = ()) -> Ints:
    """The order in memory of the most bytes, among the views that span the most of `shape`."""
    votes: collections.Counter[tuple[int, Ints]] = collections.Counter()
    for view in (*views, *[part.view for part in terms.parts(roots) if part.name == "load" and part.view]):
        span = math.prod([size for size, stride in zip(shape, view.strides) if stride])
        votes[span, order_of(shape, view.strides)] += view.dtype.itemsize
    return max(votes, key=lambda key: (key[0], votes[key]))[1] if votes else tuple(range(len(shape)))
