"""The whole way from a graph of fixed sizes to the launches and calls that compute it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from yuloh.compiler.grid import (  # noqa: F401  (they hold the rules)
    alignment,
    attention,
    basics,
    boxes,
    indexing,
    products,
    windows,
)
from yuloh.compiler.grid.launches import Launch, launches
from yuloh.compiler.grid.lowering import Layout, Libraries, Lowering
from yuloh.compiler.grid.merging import merged
from yuloh.compiler.grid.rewrites import rewritten
from yuloh.compiler.grid.terms import Call
from yuloh.compiler.layout import Buffer, View
from yuloh.graph.ir import Graph


class Schedule(NamedTuple):
    """The first buffers are the inputs'. A temporary that is no result has its first and last step noted."""

    buffers: list[Buffer]
    steps: list[Launch | Call]
    results: list[View]
    faults: Buffer
    keys: Buffer


def schedule(
    graph: Graph,
    layouts: Sequence[Layout],
    targets: Sequence[int | None],
    libraries: Libraries,
    derived: dict[Hashable, Any],
) -> Schedule:
    """`targets` says which input, if any, each output overwrites. No other input may share memory with such a one."""
    low = Lowering(rewritten(graph), layouts, libraries, derived)
    results = low.results(targets)
    steps: list[Launch | Call] = []
    for step in merged(low.steps, {view.buffer for view in results}):
        steps += [step] if isinstance(step, Call) else launches(step, low.temporary)
    for position, each in enumerate(steps):
        for buffer in buffers_of(each):
            buffer.first, buffer.last = position if buffer.first < 0 else buffer.first, position
    return Schedule(low.buffers, steps, results, low.faults, low.keys)


def buffers_of(step: Launch | Call) -> list[Buffer]:
    return step.buffers if isinstance(step, Launch) else [view.buffer for view in (*step.reads, *step.writes)]
