"""Schedules a graph of fixed sizes, fusing what it can.

Elementwise ops and reductions gather in open groups, some headed by a matrix product or convolution. A group stays
open until something outside it needs one of its values. An open group reads only values that are already in memory,
so groups can close in any order, and no cycle can form.
"""

from __future__ import annotations

import collections
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from yuloh.compiler import loops, lowering, recurrence
from yuloh.compiler.halves import computed_in
from yuloh.compiler.kernels import fused
from yuloh.compiler.kernels.epilogue import no_epilogue
from yuloh.compiler.kernels.fused import Operation
from yuloh.compiler.kernels.pointwise import ELEMENTS, FORMULAS, REDUCTIONS
from yuloh.compiler.layout import VIEWS, View
from yuloh.compiler.narrowing import NARROW, with_narrow_operands
from yuloh.compiler.schedule import HostStep, Schedule
from yuloh.core import dtypes
from yuloh.core.spec import Spec
from yuloh.core.strides import Ints
from yuloh.graph.builder import trace
from yuloh.graph.ir import Graph, Node, Var
from yuloh.ops.elementwise import assign
from yuloh.ops.reduce import reduced_shape, sum_to

_MOST_NODES = 48
_PRODUCTS = {*lowering.PRODUCTS, *lowering.GRADIENTS}


def _is_fused_reduction(node: Node) -> bool:
    """A product of floats has a kernel of its own, which keeps its exponent apart."""
    return node.op.name in REDUCTIONS and not (node.op.name == "prod" and node.outputs[0].spec.dtype.is_floating_point)


def has_kernel(node: Node) -> bool:
    """Whether generated code can run the node."""
    name, variables = node.op.name, (*node.inputs, *node.outputs)
    if name in recurrence.LOWERINGS:
        return all(var.spec.dtype is dtypes.float32 and 0 not in var.spec.shape for var in node.outputs)
    if not node.inputs or not node.outputs:
        return False
    for var in variables:
        if var is None or var.spec.dtype not in ELEMENTS or 0 in var.spec.shape:
            return False
    source, result = node.inputs[-1].spec.dtype, node.outputs[0].spec.dtype
    if name in FORMULAS:
        rounds_twice = source is dtypes.float64 and result is dtypes.float16  # on its way through float32
        return computed_in(ELEMENTS[source]) in FORMULAS[name][1] and not rounds_twice
    if node.op is sum_to:  # which is a sum once its sizes are fixed
        return True
    if _is_fused_reduction(node):
        counts_bools = result is dtypes.bool_ and name in ("sum", "prod")
        return not counts_bools and source not in (dtypes.uint8, dtypes.int8)
    if name in lowering.POOLS:
        return node.outputs[0].spec.ndim == 4 and all(var.spec.dtype is dtypes.float32 for var in variables)
    if name in _PRODUCTS and result is dtypes.float64:
        return all(var.spec.dtype is result for var in node.inputs)
    if name in _PRODUCTS:
        return result is dtypes.float32 and all(var.spec.dtype in (result, *NARROW) for var in node.inputs)
    return name in lowering.COPIES and not (node.op.widen and node.inputs[0].spec.dtype.is_narrow)


class _Group:
    def __init__(self, domain: Ints, head: Node | None = None) -> None:
        self.domain = domain
        self.head = head
        self.order = () if head is None else lowering.PRODUCTS[head.op.name].order(len(domain))
        self.nodes: list[Node] = []
        self.axes: Ints = ()  # that its reductions run over

    @property
    def revisits(self) -> bool:
        """Whether rows are short enough to stay in the cache, so that the kernel can go on from their reductions."""
        trailing = math.prod(self.domain[self.axes[0] :])
        return trailing == math.prod([self.domain[axis] for axis in self.axes]) and trailing <= fused.LONGEST_ROW

    def offers(self, var: Var, domain: Ints, axes: Ints) -> bool:
        """Whether a node over `domain`, which reduces `axes` if any, could read `var` inside this group."""
        if len(self.nodes) >= _MOST_NODES or (axes and (self.head is not None or self.axes not in ((), axes))):
            return False
        if var.spec.shape == self.domain:
            return domain == self.domain
        return self.revisits and not axes and domain in (self.domain, var.spec.shape)


def schedule_graph(schedule: Schedule, graph: Graph, views: dict[Var, View]) -> list[View]:
    """Add the steps that compute the outputs from `views`, which holds the inputs and the captured tensors.

    Each output is dense in a buffer of its own, unless it is an input itself or the same variable as another.
    """
    graph = with_narrow_operands(graph)
    fuser = _Fuser(schedule, graph, dict(views))
    for node in graph.nodes:
        fuser.add(node)
    results = {var: fuser.view(var) for var in graph.outputs}
    taken = set()
    for var, view in results.items():
        if var not in graph.inputs and not (
            view.buffer.is_temporary and view.buffer not in taken and view.fills_buffer()
        ):
            results[var] = fuser.copied(var, view, view.order if all(view.strides) else None)
        taken.add(results[var].buffer)
    return [results[var] for var in graph.outputs]


class _Fuser:
    def __init__(self, schedule: Schedule, graph: Graph, views: dict[Var, View]) -> None:
        self.schedule = schedule
        self.views = views
        self.products: list[Var] = []
        self.destinations: dict[Var, View] = {}  # for values that must not go to a temporary
        self.open: dict[Var, _Group] = {}
        self.uses = graph.uses()
        self.reducing: dict[tuple[Var, Ints], Var] = {}  # by an input and axes: a result of an open reduction of it

    def add(self, node: Node) -> None:
        name, spec = node.op.name, node.outputs[0].spec if node.outputs else None
        if spec is not None and node.op in VIEWS and 0 not in (*spec.shape, *node.inputs[0].spec.shape):
            return  # resolved when it is read, so that it closes no group before then
        if spec is not None and name == "full":
            self.views[node.outputs[0]] = self.schedule.number(node.attrs["value"], spec.dtype).broadcast(spec.shape)
        elif spec is None or not has_kernel(node):
            self.run_on_host(node, [var and self.view(var) for var in node.inputs])
        elif name in FORMULAS or _is_fused_reduction(node):
            self.fuse(node)
        elif name in recurrence.LOWERINGS:
            operands, specs = [var and self.view(var) for var in node.inputs], [var.spec for var in node.outputs]
            results = recurrence.LOWERINGS[name](self.schedule, self.inline, specs, *operands, **node.attrs)
            self.views.update(zip(node.outputs, results))
        elif name in lowering.PRODUCTS:
            for var in node.inputs:
                self.view(var)
            self.open[node.outputs[0]] = _Group(spec.shape, node)
            # An open product keeps its operands alive. Two may wait, for a sum of them as in a residual block.
            self.products = [var for var in (*self.products, node.outputs[0]) if var in self.open]
            if len(self.products) > 2:
                self.view(self.products[0])
        else:
            lower = lowering.COPIES.get(name) or lowering.GRADIENTS.get(name) or lowering.POOLS[name]
            self.views[node.outputs[0]] = lower(self.schedule, spec, *map(self.view, node.inputs), **node.attrs)

    def inline(self, function: Callable[..., Any], inputs: Sequence[View | None], outputs: Sequence[View]) -> None:
        """Schedule a function of elementwise ops, so that its results land in `outputs`."""
        graph = trace(function, [view and Spec(view.shape, view.dtype) for view in inputs], expand=lambda op: True)
        inner = _Fuser(self.schedule, graph, dict(zip(graph.inputs, filter(None, inputs))))
        inner.destinations = dict(zip(graph.outputs, outputs))
        for node in graph.nodes:
            inner.add(node)
        for var, output in zip(graph.outputs, outputs, strict=True):
            if inner.view(var) != output:
                loops.copy(self.schedule, inner.view(var), output)

    def run_on_host(self, node: Node, operands: list[View | None]) -> None:
        results = [self.schedule.temporary(*var.spec) for var in node.outputs]
        for view in (*operands, *results):
            if view is not None:
                self.schedule.touch(view)
        self.schedule.steps.append(HostStep(node, operands, results))
        self.views.update(zip(node.outputs, results))

    def copied(self, var: Var, view: View, order: Ints | None) -> View:
        if view.dtype in ELEMENTS:
            return loops.arranged(self.schedule, view, order)
        node = Node(assign, [var], {}, [var.spec])
        self.run_on_host(node, [view])
        return self.views[node.outputs[0]]

    def view(self, var: Var) -> View:
        """Where `var` is in memory, once whatever computes it has been scheduled."""
        moves = []
        while var not in self.views and var not in self.open:
            assert var.node is not None
            moves.append(var.node)
            var = var.node.inputs[0]
        if var in self.open:
            self.close(self.open[var])
        view = self.views[var]
        for node in reversed(moves):
            move = VIEWS[node.op]
            moved = move(view, **node.attrs) or move(self.copied(node.inputs[0], view, None), **node.attrs)
            assert moved is not None
            view = self.views[node.outputs[0]] = moved
        return view

    def fuse(self, node: Node) -> None:
        (result,) = node.outputs
        axes: Ints = node.attrs["axis"] if node.op.name in REDUCTIONS else ()
        domain = node.inputs[0].spec.shape if axes else result.spec.shape
        for var in node.inputs:
            if var not in self.open or not self.open[var].offers(var, domain, axes):
                self.view(var)
        offered = list(dict.fromkeys(self.open[var] for var in node.inputs if var in self.open))
        if axes:
            offered += self.siblings(node, offered, domain, axes)
        group = self.choose(node, offered) or _Group(domain)
        group.nodes.append(node)
        group.axes = axes or group.axes
        self.open[result] = group

    def siblings(self, node: Node, offered: list[_Group], domain: Ints, axes: Ints) -> list[_Group]:
        """Open groups that reduce the same data over the same axes, and so can share a pass over it."""
        found: list[_Group] = []
        for var in [var for member in (node, *(offered[0].nodes if offered else ())) for var in member.inputs]:
            if var.spec.shape == domain:
                other = self.open.get(self.reducing.get((var, axes), var)) if var in self.views else None
                self.reducing[var, axes] = node.outputs[0]
                if other is not None and other not in offered + found and len(other.nodes) < _MOST_NODES:
                    found.append(other)
        return found

    def choose(self, node: Node, offered: Sequence[_Group]) -> _Group | None:
        """The group that `node` joins. The others merge into it, or close."""
        if not offered:
            return None
        group, *others = offered
        if others:
            group, *others = sorted(offered, key=lambda group: (group.head is None, not group.axes))
        for other in others:
            alike = group.head is None and other.domain == group.domain and other.axes in ((), group.axes)
            if alike and len(group.nodes) + len(other.nodes) <= _MOST_NODES:
                group.nodes += other.nodes
                self.open.update((member.outputs[0], group) for member in other.nodes)
            else:
                self.close(other)
        if group.head is not None:
            for var in node.inputs:
                if var in self.views and not loops.as_matrix(self.views[var], group.domain, group.order):
                    self.close(group)
                    return None
        return group

    def close(self, group: _Group) -> None:
        schedule, domain, head = self.schedule, group.domain, group.head
        members = [node.outputs[0] for node in group.nodes]
        inside = collections.Counter([var for node in group.nodes for var in node.inputs])
        inputs = [var for var in inside if var not in members]
        stored = [var for var in members if self.uses[var] > inside[var]]
        for var in members:
            del self.open[var]
        if head is None:
            order = loops.preferred_order(domain, [self.views[var] for var in inputs])
        else:
            product, raw = lowering.PRODUCTS[head.op.name], head.outputs[0]
            order = group.order
            del self.open[raw]
            self.views[raw] = schedule.temporary(*raw.spec, order)
            # Where nothing else reads the bare product, a final value takes its place.
            heir = next((var for var in stored if var.spec == raw.spec), None)
            if heir is not None and self.uses[raw] == inside[raw]:
                self.views[heir] = self.views[raw]
        for var in stored:
            if var not in self.views:
                self.views[var] = self.destinations.get(var) or schedule.temporary(*var.spec, order)
        numbers = {var: number for number, var in enumerate(inputs + members)}
        row = reduced_shape(domain, group.axes, True) if group.axes else None
        operations = [
            Operation(
                node.op.name, tuple([numbers[x] for x in node.inputs]), ELEMENTS[var.spec.dtype], var.spec.shape == row
            )
            for node, var in zip(group.nodes, members)
        ]
        sources, sinks = [self.views[var] for var in inputs], [self.views[var] for var in stored]
        work = loops.Work(domain, sources, operations, [numbers[var] for var in stored], sinks, group.axes)
        if head is None:
            loops.launch(schedule, work, order, may_split=bool(group.axes) and not group.revisits)
        else:
            epilogue = functools.partial(loops.epilogue, schedule, work, order) if members else no_epilogue
            product.emit(schedule, self.views[raw], epilogue, *[self.views[var] for var in head.inputs], **head.attrs)
