"""A product that is wanted transposed is computed so, which costs nothing, where turning it would cost a pass."""

from __future__ import annotations

from collections.abc import Collection

from yuloh.compiler.narrowing import skip_views
from yuloh.graph.ir import Graph, Node, Var
from yuloh.graph.rewrite import Pass, Rewriter
from yuloh.ops.matmul import gemm
from yuloh.ops.movement import transpose

_SWAP = (1, 0)

turn_products = Pass("turn products")


@turn_products.rule(transpose)
def swap_factors(rewriter: Rewriter, node: Node) -> Var | None:
    """transpose(gemm(x, y)) -> gemm(transpose(y), transpose(x)). A constant stays on the right, where it is packed."""
    product = rewriter.sole_producer(node.inputs[0], gemm)
    if product is None or node.attrs["perm"] != _SWAP or node.inputs[0] in rewriter.memo:
        return None
    if skip_views(rewriter, product.inputs[1])[0] in rewriter.constants:
        return None
    x, y = [rewriter.emit(transpose, var, perm=_SWAP) for var in product.inputs]
    swapped = rewriter.emit(gemm, y, x, result=node.specs[0])
    rewriter.memo[swapped] = True  # so that a second transpose stays a view
    return swapped


def with_turned_products(graph: Graph) -> Graph:
    turns = any(node.op is transpose and _is_product(node.inputs[0]) for node in graph.nodes)
    return turn_products(graph).graph if turns else graph


def in_column_order(graph: Graph, outputs: Collection[int]) -> Graph:
    """The graph with those of these outputs that are products transposed twice, so that they lie column by column."""
    nodes, results = list(graph.nodes), list(graph.outputs)
    for position in outputs:
        for _ in range(2 * _is_product(results[position])):
            var = results[position]
            nodes.append(Node(transpose, [var], {"perm": _SWAP}, [transpose.infer(var.spec, perm=_SWAP)]))
            (results[position],) = nodes[-1].outputs
    return Graph(graph.inputs, nodes, results, graph.captured)


def _is_product(var: Var) -> bool:
    return var.node is not None and var.node.op is gemm and var.spec.ndim == 2
