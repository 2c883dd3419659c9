"""Mending the tape for an operand that asks for a gradient only after an op has read it, as a Program allows."""

from __future__ import annotations

from collections.abc import Sequence

from yuloh.core import tape
from yuloh.core.op import Op
from yuloh.core.tensor import Tensor


def connect(result: Tensor, op: Op, operands: Sequence[Tensor | None]) -> None:
    """If the call of `op` that made `result` is on the tape, let its gradient reach all the operands that want one."""
    node = result._node
    if not isinstance(node, tape.OpNode) or node.name != op.name or len(node.parents) != len(operands):
        return
    parents = list(node.parents)
    for position, x in enumerate(operands):
        if parents[position] is None and x is not None and not x.stop_gradient and x.dtype.is_inexact:
            parent, _ = edge = tape.edge_of(x)
            if parent.is_leaf and parent.serial > node.serial:
                parent.serial = -parent.serial  # a node must be older than those that read it
            if parent.serial < node.serial:
                parents[position] = edge
    node.set_parents(parents)
