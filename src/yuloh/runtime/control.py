"""Prepares the regions of branches and loops, as an executable prepares its graph, so that plans can run them."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from yuloh.core.op import Op
from yuloh.core.sizes import is_known, symbols_in
from yuloh.core.tensor import Tensor
from yuloh.graph.control_ops import if_, while_
from yuloh.graph.ir import Graph, Node, Var
from yuloh.graph.regions import Region, Subgraph
from yuloh.graph.replay import decompose
from yuloh.graph.rewrite import Pass, Rewriter
from yuloh.graph.simplify import simplify
from yuloh.ops.matmul import linear, matmul
from yuloh.ops.quantize import quantized_gemm

_hoist = Pass("hoist invariants")
_inline = Pass("inline regions")


def hoist_invariants(graph: Graph) -> Graph:
    """For a graph whose composites are still whole."""
    return _hoist(graph).graph if any(node.op is while_ for node in graph.nodes) else graph


@_hoist.rule(while_)
def hoist_products(rewriter: Rewriter, node: Node) -> Sequence[Var] | None:
    """A product that is the same in each pass runs once, before the loop. Only one that cannot fail is moved."""
    ((body, sizes),), count = node.attrs["regions"], len(node.outputs)
    outside, added = dict(zip(body.inputs[count:], node.inputs[1 + count :])), dict[Var, Var]()
    for inner in body.nodes:
        if inner.op in (matmul, linear) and all(var is None or var in outside for var in inner.inputs):
            x, weight, *bias = [var and var.spec for var in inner.inputs]
            known = [size for spec in (weight, *filter(None, bias)) for size in spec.shape]
            if weight.ndim == 2 and is_known(*x.shape[-1:], *known) and not inner.attrs.get("transpose_x"):
                (result,) = inner.outputs
                outside[result] = added[result] = rewriter.emit(
                    inner.op, *map(outside.get, inner.inputs), **inner.attrs
                )
    if not added:
        return None
    nodes = [inner for inner in body.nodes if added.keys().isdisjoint(inner.outputs)]
    shorter = dataclasses.replace(body, inputs=[*body.inputs, *added], nodes=nodes)
    return rewriter.keep(
        Node(while_, [*node.inputs, *added.values()], {"regions": (Region(shorter, sizes),)}, node.specs)
    )


class ClosedRegion(NamedTuple):
    """A region as a graph of primitives that has captured its constant operands, and takes those at `positions`."""

    region: Region
    operands: list[Var]
    graph: Graph
    positions: list[int]


def closed_regions(node: Node, constants: Mapping[Var, Tensor], expand: Callable[[Op], bool]) -> Iterator[ClosedRegion]:
    remaining = iter(node.inputs[1:])
    for region in node.attrs["regions"]:
        body = region.graph
        operands, carried = list(itertools.islice(remaining, len(body.inputs))), len(node.outputs) * (node.op is while_)
        fixed = [at for at, var in enumerate(operands) if at >= carried and var in constants and at not in body.keys]
        positions = [at for at in range(len(operands)) if at not in fixed]
        captured = body.captured | {body.inputs[at]: constants[operands[at]] for at in fixed}
        graph = Graph([body.inputs[at] for at in positions], body.nodes, body.outputs, captured)
        yield ClosedRegion(region, operands, decompose(graph, expand), positions)


def can_inline(node: Node) -> bool:
    """Whether all the sizes in the node's regions, if it has any, are known before it runs."""
    for region in node.attrs.get("regions", ()):
        body = region.graph
        known = {*body.outer, *[symbol for var in body.inputs for symbol in symbols_in(var.spec.shape)]}
        if node.op is while_ and (body.keys or any(x.spec != y.spec for x, y in zip(body.inputs, body.outputs[1:]))):
            return False
        if not all(known.issuperset(inner.symbols_shown()) and can_inline(inner) for inner in body.nodes):
            return False
    return True


def inline_regions(graph: Graph) -> Graph:
    """Its captured tensors must be constant."""
    return _inline(graph).graph if any("regions" in node.attrs for node in graph.nodes) else graph


@_inline.rule(if_, while_)
def prepare_regions(rewriter: Rewriter, node: Node) -> Sequence[Var] | None:
    """The constants that a simplified region is left with become its operands, which the plan keeps and packs."""
    inputs, regions = [node.inputs[0]], []
    for region, operands, graph, positions in closed_regions(
        node, rewriter.constants, lambda op: op is not quantized_gemm
    ):
        body = inline_regions(simplify(graph).graph)
        outer = {Var(var.spec): tensor for var, tensor in body.captured.items()}
        rewriter.constants |= outer
        inputs += [*[operands[at] for at in positions], *outer]
        inlined = Subgraph(
            [*body.inputs, *body.captured], body.nodes, body.outputs, outer=region.graph.outer, is_inlined=True
        )
        regions.append(Region(inlined, region.sizes))
    prepared = Node(node.op, inputs, {"regions": tuple(regions)}, node.specs)
    return rewriter.keep(prepared) if can_inline(prepared) else None
