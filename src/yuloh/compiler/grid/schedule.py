"""The whole way from a graph of fixed sizes to the launches and calls that compute it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from yuloh.compiler.grid import alignment, attention, basics, boxes, indexing, products, windows
from yuloh.compiler.grid.launches import Launch, ThreadGroup, launches
from yuloh.compiler.grid.lowering import Layout, Libraries, ThreadLowering
from yuloh.compiler.grid.rewrites import rewritten
from yuloh.compiler.grouping import grouped
from yuloh.compiler.layout import VIEWS, Buffer, View
from yuloh.compiler.rules import basics as shared_basics
from yuloh.compiler.rules import indexing as shared_indexing
from yuloh.compiler.rules import positions
from yuloh.compiler.terms import Call
from yuloh.graph.ir import Graph, Node
from yuloh.ops.creation import from_sizes
from yuloh.ops.elementwise import detach
from yuloh.ops.reduce import sum_to

_SUBJECTS = (
    shared_basics,
    positions,
    shared_indexing,
    alignment,
    attention,
    basics,
    boxes,
    indexing,
    products,
    windows,
)


class GridLowering(ThreadLowering):
    rules = {op: rule for subject in _SUBJECTS for op, rule in subject.RULES.items()}


def may_fault(node: Node) -> bool:
    rule = GridLowering.rule_for(node)
    return rule is not None and rule.checks(node)


def generates(node: Node) -> bool:
    """Whether a primitive has a rule for its types, or is gone before it needs one."""
    if node.op in VIEWS:
        return True
    known = node.op in (sum_to, detach, from_sizes) or GridLowering.rule_for(node) is not None
    is_copy = node.op.elementwise and node.op.kind.copies
    return known and not node.op.view and (is_copy or GridLowering.computes(node))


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
    low = GridLowering(rewritten(graph), layouts, libraries, derived)
    results = low.results(targets)
    steps: list[Launch | Call] = []
    for group in grouped(low.steps, {view.buffer for view in results}, ThreadGroup):
        steps += [group.call] if group.call else launches(group, low.temporary)
    for position, each in enumerate(steps):
        for buffer in buffers_of(each):
            buffer.first, buffer.last = position if buffer.first < 0 else buffer.first, position
    return Schedule(low.buffers, steps, results, low.faults, low.keys)


def buffers_of(step: Launch | Call) -> list[Buffer]:
    return step.buffers if isinstance(step, Launch) else [view.buffer for view in (*step.reads, *step.writes)]
