"""Decomposing a Program in place."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

from paddle.pir.core import Program
from yuloh.core.op import Op
from yuloh.core.tensor import Tensor
from yuloh.graph.builder import trace
from yuloh.graph.ir import Graph, Node
from yuloh.ops.elementwise import assign


def _parts(node: Node, chosen: Callable[[Op], bool], graph: Graph) -> list[Node]:
    """Nodes that compute the variables of `node`, so that everything which refers to those stays valid."""
    inner = trace(lambda *operands: node.op(*operands, **node.attrs), [var and var.spec for var in node.inputs], chosen)
    if [var.spec for var in inner.outputs] != [var.spec for var in node.outputs]:
        return [node]  # it finds out a size, which later nodes know by its own symbol
    graph.captured.update(inner.captured)
    renamed: dict[Any, Any] = dict(zip(inner.inputs, filter(None, node.inputs)))
    for new, old in zip(inner.outputs, node.outputs):
        if new in renamed or new.node is None:
            inner.nodes.append(Node(assign, [new], {}, [new.spec]))
            new = inner.nodes[-1].outputs[0]
        renamed[new] = old
    for part in inner.nodes:
        part.inputs, part.outputs = (
            tuple(renamed.get(var, var) for var in group) for group in (part.inputs, part.outputs)
        )
        for var in part.outputs:
            var.node = part
    return inner.nodes


def decompose(
    program: Program,
    src_vars: Sequence[Tensor],
    blacklist: Collection[str] = frozenset(),
    whitelist: Collection[str] = frozenset(),
    start_index: int = 0,
    end_index: int = -1,
) -> list[Tensor]:
    """Decompose the operations from `start_index` up to `end_index`, and return `src_vars`, which stay valid.

    Those named in `blacklist` are kept; so, if there is a `whitelist`, are those not in it.
    """
    if not isinstance(program, Program):
        raise TypeError(f"decompose: needs a Program, not {type(program).__name__}")

    def chosen(op: Op) -> bool:
        return (
            op.body is not None
            and f"pd_op.{op.name}" not in blacklist
            and (not whitelist or f"pd_op.{op.name}" in whitelist)
        )

    builder, nodes = program._builder, []
    wanted = {op._subject for op in program.global_block().ops[start_index : None if end_index == -1 else end_index]}
    for node in builder.graph.nodes:
        for part in _parts(node, chosen, builder.graph) if node in wanted and chosen(node.op) else [node]:
            nodes.append(part)
            builder.roles[part] = builder.roles.get(node, "forward")
            builder.adopt(part.outputs)
    builder.graph.nodes = nodes
    return list(src_vars)
