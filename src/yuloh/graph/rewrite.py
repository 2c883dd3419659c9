"""The one driver of graph rewrites. A pass is a named list of rules, each a small function of one node."""

from __future__ import annotations

import collections
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from yuloh.core.kernels import quietly
from yuloh.core.op import Op
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor, array_of, from_array
from yuloh.graph import inspection
from yuloh.graph.ir import Graph, Node, Var

# A rule sees a node whose inputs are already rewritten. It returns what replaces the results, or None.
Rule = Callable[["Rewriter", Node], Var | Sequence[Var] | None]


class Rewritten(NamedTuple):
    graph: Graph
    constants: dict[Var, Tensor]  # the captured tensors that never change
    fired: collections.Counter[str]  # how often, by rule


class Pass:
    """Rules that are tried on each node, in the order of their definition, until one fires."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.rules: list[tuple[tuple[Op, ...], Rule]] = []

    def rule(self, *ops: Op) -> Callable[[Rule], Rule]:
        """Decorate a rule for calls of these ops, or of any if none is given."""

        def register(rule: Rule) -> Rule:
            self.rules.append((ops, rule))
            return rule

        return register

    def __call__(self, graph: Graph, constants: Mapping[Var, Tensor] | None = None) -> Rewritten:
        """The new graph, which shares the nodes that stay. By default, every captured tensor is constant."""
        rewriter = Rewriter(self, graph, graph.captured if constants is None else constants)
        result = quietly().run(rewriter.run)
        if inspection.LISTENERS:
            counts = ", ".join(f"{name} x{count}" for name, count in rewriter.fired.items())
            inspection.finished(f"{self.name} ({counts or 'no rule fired'})", result)
        kept = {var: tensor for var, tensor in result.captured.items() if var in rewriter.constants}
        return Rewritten(result, kept, rewriter.fired)


class Rewriter:
    """One run of a pass, which builds the new graph node by node. Nodes that a rule adds in vain are pruned."""

    def __init__(self, rules: Pass, graph: Graph, constants: Mapping[Var, Tensor]) -> None:
        self.rules = rules.rules
        self.graph = graph
        self.constants = dict(constants)
        self.nodes: list[Node] = []
        self.uses = graph.uses()
        self.fired: collections.Counter[str] = collections.Counter()
        self.memo: dict[Hashable, Any] = {}  # for what rules learn as they go
        self.is_returned = False  # whether the graph returns a result of the node at hand
        self._made: set[Var] = set()

    def run(self) -> Graph:
        graph, new, returned = self.graph, dict[Any, Any](), set(self.graph.outputs)
        for node in graph.nodes:
            inputs = tuple([new.get(var, var) for var in node.inputs])
            self.is_returned = not returned.isdisjoint(node.outputs)
            current = node if inputs == node.inputs else Node(node.op, inputs, node.attrs, node.specs)
            for old, var in zip(node.outputs, self.visit(current), strict=True):
                if var is not old:
                    new[old] = var
                    # A variable that stands in for its own copy gains the copy's readers.
                    self.uses[var] += self.uses[old] - (var in inputs)
        outputs = [new.get(var, var) for var in graph.outputs]
        writes = {target: new.get(var, var) for target, var in graph.writes.items()}
        return Graph(graph.inputs, self.nodes, outputs, graph.captured | self.constants, writes).pruned()

    def visit(self, node: Node) -> Sequence[Var]:
        """Add a node, or what the rules make of it."""
        for ops, rule in self.rules:
            if not ops or node.op in ops:
                found = rule(self, node)
                if found is not None:
                    self.fired[rule.__name__] += 1
                    return [found] if isinstance(found, Var) else found
        return self.keep(node)

    def keep(self, node: Node) -> Sequence[Var]:
        """Add a node as it is."""
        self.nodes.append(node)
        self._made.update(node.outputs)
        return node.outputs

    def emit(self, op: Op, *inputs: Var | None, result: Spec | None = None, **attrs: Any) -> Var:
        """Add a call with one result, as it is."""
        result = result or op.infer(*[None if var is None else var.spec for var in inputs], **attrs)
        return self.keep(Node(op, inputs, attrs, [result]))[0]

    def inline(self, graph: Graph, inputs: Sequence[Var]) -> list[Var]:
        """Add the nodes of another graph, whose captured tensors are constant, and return its outputs."""
        new: dict[Any, Any] = dict(zip(graph.inputs, inputs, strict=True))
        self.constants |= graph.captured
        for node in graph.nodes:
            copy = Node(node.op, [new.get(var, var) for var in node.inputs], node.attrs, node.specs)
            new.update(zip(node.outputs, self.keep(copy)))
        return [new.get(var, var) for var in graph.outputs]

    def producer(self, var: Var, *ops: Op) -> Node | None:
        """The node of this graph that makes `var`, provided that it calls one of `ops`, if any are given."""
        node = var.node if var in self._made else None
        return node if node is not None and (not ops or node.op in ops) else None

    def sole_producer(self, var: Var, *ops: Op) -> Node | None:
        """The same, if nothing but one node reads `var`."""
        return self.producer(var, *ops) if self.uses[var] <= 1 else None

    def value(self, var: Var) -> np.ndarray | None:
        return array_of(self.constants[var]) if var in self.constants else None

    def constant(self, array: np.ndarray) -> Var:
        tensor = from_array(np.asarray(array))
        var = Var(tensor._spec)
        self.constants[var] = tensor
        return var
