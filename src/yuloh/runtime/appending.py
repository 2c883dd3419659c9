"""Loops that append to a list. Their sizes change in every pass, so they are rewritten to fill buffers instead."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

from yuloh.core.dtypes import int64
from yuloh.core.mutation import read_sizes
from yuloh.core.sizes import maximum, substitute, symbols_in
from yuloh.core.tensor import Tensor
from yuloh.graph.builder import trace
from yuloh.graph.control_flow import loop
from yuloh.graph.control_ops import predicate, while_
from yuloh.graph.ir import Graph, Node, Var
from yuloh.graph.regions import Region, Subgraph
from yuloh.graph.replay import Bound, replay
from yuloh.graph.rewrite import Pass, Rewriter
from yuloh.graph.simplify import drop_copies
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import full
from yuloh.ops.indexing import put_at
from yuloh.ops.movement import concat, narrow, reshape
from yuloh.runtime.control import can_inline

_FIRST_PASSES = 16

_buffer = Pass("buffer lists")
_without_copies = Pass("drop copies")
_without_copies.rule(ew.assign)(drop_copies)


def with_buffered_lists(graph: Graph) -> Graph:
    """The graph itself, unless it has such a loop."""
    if all(node.op is not while_ or can_inline(node) for node in graph.nodes):
        return graph
    rewritten = _buffer(graph)
    return rewritten.graph if rewritten.fired else graph


def _appends(body: Subgraph) -> dict[int, Node]:
    """By the position of a carried value that the body only adds rows to: the `concat` which does that."""
    uses, found = body.uses(), {}
    for position, (old, new) in enumerate(zip(body.inputs, body.outputs[1:])):
        match new.node:
            case Node(op, [first, rows], {"axis": 0}) if op is concat and first is old and uses[old] == uses[new] == 1:
                if set(symbols_in((*rows.spec.shape, *old.spec.shape[1:]))) <= set(body.outer):
                    found[position] = new.node
    return found


@_buffer.rule(while_)
def fill_buffers(rewriter: Rewriter, node: Node) -> Sequence[Var] | None:
    """An inner loop of fixed sizes fills a buffer for each list. An outer one appends those, and doubles their size."""
    (region,) = node.attrs["regions"]
    plain = _without_copies(region.graph).graph
    body = dataclasses.replace(region.graph, nodes=plain.nodes, outputs=plain.outputs)
    if not (appends := _appends(body)) or body.keys:
        return None
    outputs = [body.outputs[0], *[var for at, var in enumerate(body.outputs[1:]) if at not in appends]]
    inputs = [var for at, var in enumerate(body.inputs) if at not in appends]
    nodes = [inner for inner in body.nodes if inner not in appends.values()]
    without_lists = Subgraph(inputs, nodes, outputs, body.captured, outer=body.outer)
    lengths = {symbol for at in appends for symbol in symbols_in(body.inputs[at].spec.shape[0])}
    reads_length = any(not lengths.isdisjoint(inner.symbols_read()) for inner in nodes)
    if reads_length or not can_inline(Node(while_, [], {"regions": (Region(without_lists, region.sizes),)}, [])):
        return None
    step = Graph(inputs, nodes, [*outputs, *[inner.inputs[1] for inner in appends.values()]], body.captured)
    graph = trace(functools.partial(_in_rounds, step, region.bound, [*appends]), [var.spec for var in node.inputs])
    # Later nodes know the lists' lengths by the old results' symbols.
    return [
        rewriter.emit(ew.assign, x, result=spec) for x, spec in zip(rewriter.inline(graph, node.inputs), node.specs)
    ]


def _in_rounds(step: Graph, bound: Bound, positions: list[int], condition: Tensor, *operands: Tensor) -> list[Tensor]:
    """`step` takes the operands that are not at `positions`. After its usual results come the rows for each list."""
    count = len(step.outputs) - 1 - len(positions)
    others = [x for at, x in enumerate(operands) if at not in positions]
    pieces = [substitute(var.spec, bound) for var in step.outputs[1 + count :]]

    def one_round(state: Any) -> tuple[Tensor, Any]:
        done, carried, lists = state
        room, capacity = done + _FIRST_PASSES, maximum(read_sizes(done)[0], 0) + _FIRST_PASSES

        def one_pass(state: Any) -> tuple[Tensor, Any]:
            _, filled, carried, buffers = state
            again, *results = replay(step, [*carried, *others[count:]], bound)
            again, put = reshape(predicate(again), shape=()), {"axis": 0, "combine": "assign", "name": "append"}
            buffers = [put_at(buffer, rows, filled, **put) for buffer, rows in zip(buffers, results[count:])]
            return again & (filled + 1 < room), (again, filled + 1, results[:count], buffers)

        buffers = [full(shape=(capacity, *spec.shape), value=0, dtype=spec.dtype) for spec in pieces]
        again, filled, carried, buffers = loop(True, one_pass, (room > 0, room * 0, carried, buffers))
        passes = maximum(read_sizes(filled)[0], 0)
        added = [reshape(narrow(x, 0, 0, passes), shape=(passes * x.dims[1], *x.dims[2:])) for x in buffers]
        return again, (done + filled, carried, [concat(*pair, axis=0) for pair in zip(lists, added)])

    start = full(shape=(), value=0, dtype=int64), others[:count], [operands[at] for at in positions]
    _, results, lists = loop(condition, one_round, start)
    for at, grown in zip(positions, lists):
        results.insert(at, grown)
    return list(results)
