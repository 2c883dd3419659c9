"""What a recording holds, wherever it runs, and its calls as one graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from yuloh.graph.ir import Graph, Node, Var
from yuloh.ops.elementwise import assign

Slots = tuple[int, ...]


class Step(NamedTuple):
    position: int  # among the trace's calls
    reads: Slots
    results: range


class Trace(NamedTuple):
    """All that the plan of a recording depends on.

    The results of its calls have the slots from 0 up, and what comes from outside has negative ones. The last outputs
    overwrite the operands in `targets`.
    """

    calls: tuple[Any, ...]  # each has the specs of its `results`
    reads: tuple[Slots, ...]  # for each call
    outputs: Slots
    targets: Slots

    def needed(self) -> list[Step]:
        """The calls that an output depends on."""
        live, kept = set(self.outputs), []
        end = sum([len(call.results) for call in self.calls])
        for position in reversed(range(len(self.calls))):
            results = range(end - len(self.calls[position].results), end)
            end = results.start
            if not live.isdisjoint(results):
                live.update(self.reads[position])
                kept.append(Step(position, self.reads[position], results))
        return kept[::-1]


def inline(graph: Graph, callee: Graph, inputs: Sequence[Var]) -> list[Var]:
    """Add a call's nodes to `graph`, and return its results, each of which is new."""
    new: dict[Any, Any] = dict(zip(callee.inputs, inputs, strict=True))
    graph.captured.update(callee.captured)
    for node in callee.nodes:
        graph.nodes.append(Node(node.op, [new.get(x, x) for x in node.inputs], node.attrs, node.specs))
        new.update(zip(node.outputs, graph.nodes[-1].outputs))
    results = []
    for var in callee.outputs:
        if var.node is None:
            graph.nodes.append(Node(assign, [new.get(var, var)], {}, [var.spec]))
        results.append(graph.nodes[-1].outputs[0] if var.node is None else new[var])
    return results
