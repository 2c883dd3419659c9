"""Which calls can wait in the host's recording. One that could fail on its data is checked as it is recorded."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from yuloh.compiler.fusion import has_kernel
from yuloh.core import dtypes
from yuloh.core.kernels import quietly
from yuloh.core.kinds import Elementwise, Source
from yuloh.core.op import Op
from yuloh.core.storage import Storage
from yuloh.core.traced import deferred
from yuloh.graph.ir import Graph, Node, Var
from yuloh.graph.rewrite import Pass, Rewriter
from yuloh.ops import elementwise as ew
from yuloh.ops import indexing, lookup, loss
from yuloh.ops.creation import from_sizes, full
from yuloh.runtime.reference import numpy_plan
from yuloh.runtime.specialize import specialize

_MOST_REPEATED = 16  # primitives


def _indices(shape: Any, attrs: dict[str, Any], *indices: Any) -> None:
    indexing.flat_positions(attrs["name"], shape, indices, attrs["axis"])


# For each primitive that checks data: the first of the operands that it checks, and the check.
_CHECKS: dict[Op, tuple[int, Callable[..., Any]]] = {
    lookup.checked_ids: (0, lambda shape, attrs, ids: lookup.checked_ids.numpy(ids, **attrs)),
    loss.require: (1, lambda shape, attrs, condition: loss.require.numpy(None, condition, **attrs)),
    indexing.take_at: (1, _indices),
    indexing.put_at: (2, _indices),
}


def _is_safe(node: Node) -> bool:
    """Whether it cannot fail, but for what `_CHECKS` finds."""
    op = node.op
    if any(0 in spec.shape for spec in node.specs):
        return False
    if isinstance(op.kind, Elementwise) and op.kind.costly and node.specs[0].dtype.is_integer:
        return False  # a division refuses a zero
    return op.is_exact or isinstance(op.kind, Source) or op is from_sizes or op in _CHECKS or has_kernel(node)


def is_cheap(graph: Graph) -> bool:
    """Whether it is one pass over its operands, as an activation function is."""
    is_one_pass = all(node.op.elementwise or node.op is full for node in graph.nodes)
    return is_one_pass and len(graph.nodes) <= _MOST_REPEATED and len(graph.outputs) == 1


def check_for(graph: Graph) -> tuple[Any] | None:
    """None if the call must run at once. Or else a function of its operands' storage that raises its errors, if any."""
    if not all(map(_is_safe, graph.nodes)):
        return None
    checking = [node for node in graph.nodes if node.op in _CHECKS]
    if not checking:
        return (None,)
    checked = [node.inputs[_CHECKS[node.op][0] :] for node in checking]
    cone = Graph(graph.inputs, graph.nodes, [var for each in checked for var in each], graph.captured).pruned()
    read = cone.uses()
    positions = [position for position, var in enumerate(graph.inputs) if var in read]
    cone.inputs = [graph.inputs[position] for position in positions]
    compute = numpy_plan(specialize(cone, set(), [var.spec for var in cone.inputs], {}))
    checks = [(node.op, node.inputs[0].spec.shape, node.attrs, len(each)) for node, each in zip(checking, checked)]
    return (deferred(functools.partial, _check, compute, positions, checks),)


def _check(compute: Any, positions: list[int], checks: Sequence[tuple[Any, ...]], *operands: Storage) -> None:
    found = quietly().run(compute, *[operands[position].array for position in positions])
    arrays = list(found) if isinstance(found, tuple) else [found]
    for op, shape, attrs, count in checks:
        _CHECKS[op][1](shape, attrs, *arrays[:count])
        del arrays[:count]


drop_checks = Pass("drop checks")


@drop_checks.rule(loss.require)
def pass_required(rewriter: Rewriter, node: Node) -> Var:
    """A recorded call has been checked, so its plan need not leave native code to do it again."""
    return rewriter.emit(ew.assign, node.inputs[0])


@drop_checks.rule(lookup.checked_ids)
def pass_ids(rewriter: Rewriter, node: Node) -> Var:
    ids = rewriter.emit(ew.cast, node.inputs[0], dtype=dtypes.int64)
    if node.attrs["ignored"] is None:
        return ids
    ignored, none = [rewriter.emit(full, shape=(), value=x, dtype=dtypes.int64) for x in (node.attrs["ignored"], -1)]
    return rewriter.emit(ew.where, rewriter.emit(ew.equal, ids, ignored), none, ids)


def without_checks(graph: Graph) -> Graph:
    return drop_checks(graph).graph if any(node.op in _CHECKS for node in graph.nodes) else graph
