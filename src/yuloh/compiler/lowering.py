"""Lowers a graph of fixed sizes to tasks and calls, for any target.

An elementwise value stays an expression, and views move down to its loads. It is stored only where something needs it
in memory, or where computing it again for each reader would cost more.
"""

from __future__ import annotations

import abc
import collections
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from yuloh.compiler import terms
from yuloh.compiler.formulas import Formulas
from yuloh.compiler.layout import VIEWS, View
from yuloh.compiler.terms import LOAD, REDUCE, Call, Store, Task, Term, load, preferred_order
from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.kinds import Reduction
from yuloh.core.op import Op
from yuloh.core.strides import Ints, dense_strides
from yuloh.core.tensor import array_of
from yuloh.graph.ir import Graph, Node, Var
from yuloh.ops import elementwise as ew
from yuloh.ops.movement import expand, reshape

_MOST_TERMS, _MOST_LOADS = 64, 12
_TRIVIAL = (LOAD, terms.NUMBER, ew.cast, ew.minimum, ew.maximum)

Lowered = Term | View | list[View] | None


def always(node: Node) -> bool:
    return True


def never(node: Node) -> bool:
    return False


class Rule(NamedTuple):
    """`lower(lowering, node, **attrs)` returns an expression or memory for the results, or None if it has no way."""

    lower: Callable[..., Lowered]
    when: Callable[[Node], bool] = always  # it is not tried on other nodes
    addressed: slice = slice(0)  # the operands that it reads through `Lowering.memory`
    order: Callable[[int], Ints] | None = None  # in which it likes those, by their rank
    checks: Callable[[Node], bool] = never  # whether its kernel may report a fault


class Rules(dict[Op, Rule]):
    def on(self, *ops: Op, **options: Any) -> Callable[[Callable[..., Lowered]], Callable[..., Lowered]]:
        """Decorate the function of a rule for these ops. The options are the other fields of `Rule`."""

        def register(function: Callable[..., Lowered]) -> Callable[..., Lowered]:
            self.update(dict.fromkeys(ops, Rule(function, **options)))
            return function

        return register


def _elementwise(low: Lowering, node: Node, **attrs: Any) -> Term | None:
    shape, dtype = node.specs[0]
    return low.formulas.apply(node.op, [low.term(var, shape) for var in node.inputs], dtype, attrs)


def _reduction(low: Lowering, node: Node, *, axis: Ints, keepdim: bool) -> Term | View:
    (x,), (shape, dtype), kind = node.inputs, node.specs[0], node.op.kind
    assert isinstance(kind, Reduction)
    if not x.spec.size:
        return low.number(kind.identity, dtype, shape)
    return low.reduced(node.op, low.term(x).to(dtype), x.spec.shape, axis)


_ELEMENTWISE, _REDUCTION = Rule(_elementwise), Rule(_reduction)


class Lowering(abc.ABC):
    """One graph on its way to `steps`. `views` starts with the inputs. A target supplies memory, rules and formulas."""

    rules: ClassVar[dict[Op, Rule]]
    formulas: ClassVar[Formulas]

    def __init__(self, graph: Graph, views: dict[Var, View]) -> None:
        self.graph = graph
        self.views = views
        self.steps: list[Task | Call] = []
        self.terms: dict[Var, Term] = {}
        self.copies: dict[tuple[View, Ints], View] = {}
        self.latest_copy: dict[View, View] = {}
        self.uses: collections.Counter[Var] = collections.Counter()
        self.returned = set(map(self.root, graph.outputs))
        self.orders: dict[Var, Ints | None] = dict.fromkeys(self.returned)  # of what must be stored
        work = [(node, self.rule_for(node)) for node in graph.nodes if node.op not in VIEWS]
        for node, rule in work:
            self.foresee(node, rule)
        for node, rule in work:
            self.add(node, rule)

    # What a target supplies

    @abc.abstractmethod
    def temporary(self, shape: Ints, dtype: DType, order: Ints | None = None) -> View: ...

    @abc.abstractmethod
    def constant(self, array: np.ndarray) -> View: ...

    @abc.abstractmethod
    def foreign(self, node: Node) -> list[View]:
        """The results of a node that no rule takes."""

    @abc.abstractmethod
    def checked(self, holds: Term, value: Term, shape: Ints, error: type[Exception], message: str) -> Term:
        """`value`. Where it fails the test, the run raises `error`, with such a value in the place in `message`."""

    def require(self, holds: Term, shape: Ints, message: str) -> Term:
        """Report a `ValueError` unless every element holds."""
        return self.checked(holds, holds, shape, ValueError, message.replace("{", "{{").replace("}", "}}"))

    def is_worth_storing(self, var: Var, found: list[Term]) -> bool:
        """Whether a value with several readers, made of these parts, would move more bytes if each computed it."""
        views = {part.view for part in found if part.op is LOAD}
        traffic = sum([terms.span(view) * view.dtype.itemsize for view in views])
        return bool(4 * traffic > 5 * var.spec.size * var.spec.dtype.itemsize)

    def is_trivial(self, term: Term) -> bool:
        """Whether it may as well be computed again for each element that it is broadcast to."""
        found = terms.parts([term])
        return all(part.op is not LOAD for part in found) or all(part.op in _TRIVIAL for part in found)

    @classmethod
    def rule_for(cls, node: Node) -> Rule | None:
        op, rule = node.op, cls.rules.get(node.op)
        if rule is not None and rule.when(node):
            return rule
        if op.elementwise:
            takes = cls.formulas.takes(op, [var.spec.dtype for var in node.inputs], node.specs[0].dtype, node.attrs)
            return _ELEMENTWISE if takes and (op is not ew.cast or cls.converts(node)) else None
        if isinstance(op.kind, Reduction) and cls.computes(node):
            known = cls.formulas.floats if node.specs[0].dtype.is_floating_point else cls.formulas.integers
            return _REDUCTION if op.kind.combine in known else None
        return None

    @classmethod
    def computes(cls, node: Node) -> bool:
        """Whether kernels have arithmetic for all the node's types."""
        return cls.formulas.types.issuperset([var.spec.dtype for var in (*node.inputs, *node.outputs) if var])

    @classmethod
    def converts(cls, cast: Node) -> bool:
        return cls.computes(cast)

    # Nodes

    def foresee(self, node: Node, rule: Rule | None) -> None:
        inputs = [var for var in node.inputs if var is not None]
        self.uses.update(set(map(self.root, inputs)))
        for var in inputs if rule is None else inputs[rule.addressed]:
            self.orders.setdefault(self.root(var), None)
            if rule is not None and rule.order is not None and var is self.root(var):
                self.orders[var] = rule.order(var.spec.ndim)

    def add(self, node: Node, rule: Rule | None) -> None:
        found = None if rule is None else rule.lower(self, node, **node.attrs)
        if isinstance(found, Term):
            if found.is_plain_load:
                self.views[node.outputs[0]] = found.view
            else:
                self.define(node, found)
        else:
            views = self.foreign(node) if found is None else [found] if isinstance(found, View) else found
            self.views.update(zip(node.outputs, views))

    def define(self, node: Node, term: Term) -> None:
        (var,) = node.outputs
        self.terms[var] = term
        found = terms.parts([term])
        too_long = len(found) > _MOST_TERMS
        if len(found) > _MOST_LOADS and not too_long:
            too_long = len({part.view for part in found if part.op is LOAD}) > _MOST_LOADS
        if var in self.orders:
            # A value with a single reader is stored when that asks, so that it can choose the layout.
            if too_long or self.uses[var] > 1 or var in self.returned:
                self.memory(var)
        elif too_long or (self.uses[var] > 1 and self.is_worth_storing(var, found)):
            if node.op is ew.cast and node.inputs[0].spec.dtype.itemsize < term.dtype.itemsize:
                self.terms[var] = load(self.memory(node.inputs[0])).to(term.dtype)
            else:
                self.memory(var)

    def viewing(self, var: Var) -> Node | None:
        """The node by which `var` is only a view of another variable."""
        node = var.node
        is_view = node is not None and node.op in VIEWS and var not in self.views and var not in self.graph.captured
        return node if is_view else None

    def root(self, var: Var) -> Var:
        while node := self.viewing(var):
            var = node.inputs[0]
        return var

    # Steps

    def put(self, view: View, *parts: Term, combine: Op | None = None, is_piece: bool = False) -> View:
        if view.size:
            self.steps.append(Task(Store(view, list(parts), combine), (), is_piece))
        return view

    def stored(self, term: Term, shape: Ints, order: Ints | None = None) -> View:
        return self.put(self.temporary(shape, term.dtype, order or preferred_order(shape, [term])), term)

    def reduced(self, reduction: Op, term: Term, domain: Ints, axes: Ints, order: Ints | None = None) -> View:
        """The reduction, with its axes kept. Narrow floats are combined in float32."""
        shape = tuple(1 if axis in axes else size for axis, size in enumerate(domain))
        axes = tuple(axis for axis in axes if domain[axis] != 1)
        out = self.temporary(shape, term.dtype, order or preferred_order(domain, [term]))
        wide = term.to(dtypes.accumulation_dtype(term.dtype))
        total = Term(REDUCE, wide.dtype, (wide,), detail=reduction) if axes else wide
        self.steps.append(Task(Store(out.broadcast(domain), [total.to(term.dtype)]), axes))
        return out

    # Values

    def number(self, value: Any, dtype: DType, shape: Ints) -> Term:
        array = np.array(value).astype(dtype.numpy).reshape(())
        if dtype in self.formulas.types:
            return terms.number(array.item(), dtype)
        return load(self.constant(array).broadcast(shape))

    def flat(self, var: Var) -> View:
        view = self.memory(var, tuple(range(var.spec.ndim)))
        return view.restrided((view.size,), (1,))

    def memory(self, var: Var, order: Ints | None = None) -> View:
        """Where `var` is, storing it if need be. With an `order`, it is dense in that."""
        if var in self.terms:
            self.views[var] = self.stored(self.terms.pop(var), var.spec.shape, order or self.orders.get(var))
        view = self.views.get(var) or self.viewed(var)
        if order is None or view.is_dense(order):
            return view
        if (view, order) not in self.copies:
            self.copies[view, order] = self.latest_copy[view] = self.stored(load(view), view.shape, order)
        return self.copies[view, order]

    def viewed(self, var: Var) -> View:
        assert var.node is not None
        (source,), move, attrs = var.node.inputs, VIEWS[var.node.op], var.node.attrs
        if not var.spec.size:
            return self.temporary(*var.spec)
        if source in self.terms and var.node.op is reshape and self.orders.get(source) is None:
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
        term, own = self.own_term(var), var.spec.shape
        if shape is None or term.op is terms.NUMBER or shape == own:
            return term
        repeats = any(size != 1 for size in shape[: len(shape) - len(own)]) or shape[len(shape) - len(own) :] != own
        if repeats and var.spec.size > 1 and not self.is_trivial(term):
            term = load(self.memory(var))  # rather than computing each element many times
        return term.moved(lambda view: view.broadcast(shape))

    def own_term(self, var: Var) -> Term:
        if var in self.terms:
            return self.terms[var]
        if var in self.graph.captured and var.spec.size == 1:
            return self.number(array_of(self.graph.captured[var]), var.spec.dtype, var.spec.shape)
        node = self.viewing(var)
        if node is not None and var.spec.size:
            if node.op is expand:
                return self.term(node.inputs[0], var.spec.shape)
            moved = terms.moved([self.own_term(node.inputs[0])], lambda view: VIEWS[node.op](view, **node.attrs))
            if moved is not None:
                return moved[0]
        view = self.memory(var)
        array = view.buffer.array
        return load(view) if array is None or array.size != 1 else self.number(array, view.dtype, view.shape)

    def results(self, targets: Sequence[int | None]) -> list[View]:
        """Each output: an input itself, the input at its position in `targets`, or dense in a buffer of its own."""
        inputs, taken, views = set(self.graph.inputs), set(), []
        places = [None if target is None else self.views[self.graph.inputs[target]] for target in targets]
        overwritten = {place.buffer for place in places if place is not None}
        for var, place in zip(self.graph.outputs, places, strict=True):
            view = self.memory(var)
            if view.buffer in overwritten and view != place:
                view = self.stored(load(view), view.shape)
            elif place is None and var not in inputs:
                view = self.latest_copy.get(view, view)  # a layout that suited a reader may well suit the next
                if not view.buffer.is_temporary or view.buffer in taken or not view.fills_buffer():
                    view = self.stored(load(view), view.shape, view.order if all(view.strides) else None)
            taken.add(view.buffer)
            views.append(view)
        return [view if place in (None, view) else self.put(place, load(view)) for view, place in zip(views, places)]
