"""The whole way from a graph of fixed sizes to the CPU's steps: lower, group, and emit each group as vectors."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from yuloh.compiler import loops, terms
from yuloh.compiler.chaining import Chains
from yuloh.compiler.formulas import ELEMENTS
from yuloh.compiler.grouping import Group, grouped
from yuloh.compiler.kernels.epilogue import no_epilogue
from yuloh.compiler.layout import View
from yuloh.compiler.lowering import Rule, Rules
from yuloh.compiler.narrowing import with_narrow_operands
from yuloh.compiler.rules import attention, basics, control, cpu, indexing, pooling, positions
from yuloh.compiler.schedule import Schedule
from yuloh.compiler.sparing import with_fewer_passes
from yuloh.compiler.terms import load
from yuloh.compiler.turning import with_turned_products
from yuloh.compiler.vector_lowering import VectorLowering
from yuloh.core.spec import Spec
from yuloh.core.tensor import array_of
from yuloh.graph.builder import trace
from yuloh.graph.ir import Graph, Node, Var
from yuloh.ops.creation import full
from yuloh.ops.indexing import take_at
from yuloh.ops.movement import expand
from yuloh.ops.reduce import sum_to


class _Lowering(VectorLowering):
    rules = basics.RULES | indexing.RULES | cpu.RULES | attention.RULES | control.RULES | pooling.RULES

    @classmethod
    def rule_for(cls, node: Node) -> Rule | None:
        takes_empty = node.op in control.RULES
        for var in () if node.op is full else (*node.inputs, *node.outputs):
            if var is not None and (var.spec.dtype not in ELEMENTS or (0 in var.spec.shape and not takes_empty)):
                return None
        return super().rule_for(node)

    def inline(self, function: Callable[..., Any], inputs: Sequence[View | None], outputs: Sequence[View]) -> None:
        graph = trace(function, [view and Spec(view.shape, view.dtype) for view in inputs], expand=lambda op: True)
        low = _Lowering(self.schedule, graph, dict(zip(graph.inputs, filter(None, inputs))))
        for var, output in zip(graph.outputs, outputs, strict=True):
            low.put(output, load(low.memory(var)), is_piece=True)
        _emit(low, outputs)

    def nest(self, graph: Graph, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        places = [Var(Spec(view.shape, view.dtype)) for view in outputs]
        graph = with_narrow_operands(Graph([*graph.inputs, *places], graph.nodes, graph.outputs, graph.captured))
        views = {var: self.schedule.constant(array_of(x)) for var, x in graph.captured.items()}
        low = _RegionLowering(self.schedule, graph, views | dict(zip(graph.inputs, (*inputs, *outputs), strict=True)))
        _emit(low, low.results(range(len(inputs), len(graph.inputs))))


class _RegionLowering(_Lowering):
    """Of a branch or a loop, in which one step in NumPy would make Python take every jump."""

    rules = _Lowering.rules | positions.RULES | Rules({take_at: indexing.RULES[take_at]})

    def overwritable(self, var: Var, node: Node) -> View:
        """A carried value is updated where it lies, if nothing reads the old one afterwards."""
        graph, (result,) = self.graph, node.outputs
        places = [self.views[place] for place in graph.inputs[-len(graph.outputs) :]]
        view = self.views.get(var)
        if var in graph.inputs and any(x is result and place is view for x, place in zip(graph.outputs, places)):
            later = [x for each in graph.nodes[graph.nodes.index(node) + 1 :] for x in each.inputs if x is not None]
            live = dict.fromkeys(map(self.root, [*later, *graph.outputs, *node.inputs[1:]]))
            if not any(self.views[x].buffer is self.views[var].buffer for x in live if x in self.views):
                for x in [x for x in live if x in self.terms]:
                    if any(part.view.buffer is self.views[var].buffer for part in terms.loads([self.terms[x]])):
                        self.memory(x)
                self.copies.clear()  # which are known by their source's place
                return self.views[var]
        return super().overwritable(var, node)


def has_kernel(node: Node) -> bool:
    """Whether generated code computes the node from its operands. Once sizes are fixed, `sum_to` is a sum."""
    if node.op is expand:
        return node.specs[0].dtype in ELEMENTS and 0 not in node.specs[0].shape
    return node.op is sum_to or (bool(node.inputs) and _Lowering.rule_for(node) is not None)


def schedule_graph(schedule: Schedule, graph: Graph, views: dict[Var, View]) -> list[View]:
    """Add the steps that compute the outputs from `views`, which holds the inputs and the captured tensors.

    Each output is an input itself, or dense in a buffer of its own.
    """
    low = _Lowering(schedule, with_narrow_operands(with_turned_products(with_fewer_passes(graph))), dict(views))
    results = low.results([None] * len(graph.outputs))
    _emit(low, results)
    return results


def _emit(low: VectorLowering, results: Sequence[View]) -> None:
    kept = {view.buffer for view in results}
    groups = grouped(low.steps, kept, loops.VectorGroup)
    chains = Chains(low.schedule, groups, kept)
    for group in groups:
        start = len(low.schedule.steps)
        if group.call is None:
            loops.launch(low.schedule, group)
        elif group.call.matrix is None:
            group.call.run()
        else:
            out = _reused_output(group, group.call.writes[0], group.call.matrix)
            group.call.run(out, functools.partial(loops.epilogue, low.schedule, group) if group.stores else no_epilogue)
            chains.add(group, out, start)


def _reused_output(group: Group, out: View, matrix: View) -> View:
    """Where a product writes. If only its epilogue reads that, it is the place of one of the epilogue's results.

    An image may be any part of a buffer, such as the inside of a border.
    """
    read = {view.buffer for view in group.reads}
    for view, *_ in () if group.keeps_result else [x for x in group.stores if x.view.buffer not in read]:
        is_image = len(view.shape) > 2
        if view.dtype is matrix.dtype and (view.strides[-1] == 1 if is_image else view.is_dense(None)):

            def move(other: View, place: View = view) -> View:
                return place if other.buffer is matrix.buffer else other

            values = terms.moved([store.terms[0] for store in group.stores], move) or []
            group.set_stores([store._replace(terms=[value]) for store, value in zip(group.stores, values, strict=True)])
            last = len(view.shape) - 1
            return view.permuted(0, last, *range(1, last)) if is_image else view.restrided(out.shape, out.strides)
    return out
