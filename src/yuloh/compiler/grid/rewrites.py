"""Rewrites of a graph of fixed sizes that matter where memory traffic is the cost."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any

from yuloh.compiler.layout import VIEWS
from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.op import Op
from yuloh.core.spec import Spec
from yuloh.core.tensor import array_of
from yuloh.graph.ir import Graph, Node, Var
from yuloh.ops import creation, movement, reduce
from yuloh.ops import elementwise as ew

HALVES = (dtypes.float16, dtypes.bfloat16)
PRODUCTS = ("gemm", "conv", "conv_by_input", "conv_by_weight")


def rewritten(graph: Graph) -> Graph:
    return _Narrower(_shared(graph)).result()


def with_narrow_products(graph: Graph, dtype: DType) -> Graph:
    """The graph with its float32 products in `dtype`. Constant operands are converted now."""
    nodes, captured, new = list[Node](), dict(graph.captured), dict[Any, Any]()

    def converted(var: Var, to: DType) -> Var:
        if var in captured:
            captured[twin := Var(Spec(var.spec.shape, to))] = creation.converted(captured[var], to)
            return twin
        nodes.append(Node(ew.cast, [var], {"dtype": to}, [Spec(var.spec.shape, to)]))
        return nodes[-1].outputs[0]

    for node in graph.nodes:
        inputs, specs = [new.get(var, var) for var in node.inputs], [var.spec for var in node.outputs]
        narrows = node.op.name in PRODUCTS and specs[0].dtype is dtypes.float32
        if narrows:
            inputs, specs = [converted(var, dtype) for var in inputs], [Spec(specs[0].shape, dtype)]
        nodes.append(made := Node(node.op, inputs, node.attrs, specs))
        new.update(zip(node.outputs, [converted(made.outputs[0], dtypes.float32)] if narrows else made.outputs))
    return Graph(graph.inputs, nodes, [new.get(var, var) for var in graph.outputs], captured)


def _shared(graph: Graph) -> Graph:
    """Equal calls, and equal constant numbers, become one."""
    seen: dict[Hashable, Any] = {}
    new: dict[Any, Any] = {
        var: seen.setdefault((var.spec, array_of(x).tobytes()), var)
        for var, x in graph.captured.items()
        if var.spec.size == 1
    }
    nodes = []
    for node in graph.nodes:
        inputs = [new.get(var, var) for var in node.inputs]
        key = (node.op, *inputs, repr(node.attrs)) if node.op.pure and "regions" not in node.attrs else node
        if key not in seen:
            seen[key] = Node(node.op, inputs, node.attrs, [var.spec for var in node.outputs])
            nodes.append(seen[key])
        new.update(zip(node.outputs, seen[key].outputs))
    return dataclasses.replace(graph, nodes=nodes, outputs=[new.get(var, var) for var in graph.outputs])


def _made_by(var: Var, *names: str) -> Node | None:
    return var.node if var.node is not None and var.node.op.name in names else None


class _Narrower:
    """Ops compute narrow floats by widening them. Tensor cores do the same inside a product, so its casts can go.

    A matrix product also takes a bias in, as a third operand. One whose result is narrowed only to be widened again,
    and returned, as a weight's gradient is, skips that rounding.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.nodes: list[Node] = []
        self.own: set[Var] = set()
        self.is_returned = False  # of the node at hand
        self.uses = graph.uses()

    def result(self) -> Graph:
        new: dict[Any, Any] = {}
        returned = set(self.graph.outputs)
        for node in self.graph.nodes:
            inputs, specs = [new.get(var, var) for var in node.inputs], [var.spec for var in node.outputs]
            rule = {"gemm": self.gemm, "add": self.biased, "cast": self.cast}.get(node.op.name)
            self.is_returned = not returned.isdisjoint(node.outputs)
            found = rule and rule(node.op, inputs, specs[0])
            if node.op is reduce.sum:
                found = self.one_pass_spread(inputs[0], node.attrs, specs[0])
            for old, var in zip(node.outputs, [found] if found else self.add(node.op, inputs, node.attrs, specs)):
                new[old] = var
                self.uses[var] += self.uses[old]
        outputs = [new.get(var, var) for var in self.graph.outputs]
        return dataclasses.replace(self.graph, nodes=self.nodes, outputs=outputs).pruned()

    def add(self, op: Op, inputs: Sequence[Any], attrs: dict[str, Any], specs: Sequence[Spec]) -> Sequence[Var]:
        self.nodes.append(Node(op, inputs, attrs, specs))
        self.own.update(self.nodes[-1].outputs)
        return self.nodes[-1].outputs

    def behind(self, var: Var, alone: bool = False) -> tuple[Var, list[Node]]:
        """What `var` is a view of, and the views in the order that they are taken. `alone` stops at what is shared."""
        moves: list[Node] = []
        while var in self.own and (node := _made_by(var, *VIEWS)) and not (alone and self.uses[var] > 1):
            moves.insert(0, node)
            var = node.inputs[0]
        return var, moves

    def retraced(self, var: Var, moves: list[Node]) -> Var:
        for node in moves:
            self.uses[var] += 1
            (var,) = self.add(node.op, [var], node.attrs, [Spec(node.outputs[0].spec.shape, var.spec.dtype)])
        return var

    def narrow(self, variables: Sequence[Var], dtype: DType | None = None) -> list[Var] | None:
        """The narrow floats, all of one type, of which these are widened copies."""
        found = []
        for var in variables:
            source, moves = self.behind(var)
            if var.spec.dtype is dtypes.float32 and source in self.own and (node := _made_by(source, "cast")):
                source = node.inputs[0]
            dtype = dtype or source.spec.dtype
            if source.spec.dtype is not dtype or dtype not in HALVES:
                return None
            found.append((var, source, moves))
        return [var if var.spec.dtype is dtype else self.retraced(source, moves) for var, source, moves in found]

    def sole_product(self, var: Var, *names: str) -> Node | None:
        return _made_by(var, *names) if var in self.own and self.uses[var] == 1 else None

    def gemm(self, op: Op, inputs: list[Var], spec: Spec) -> Var | None:
        narrow = self.narrow(inputs)
        return (narrow and self.add(op, narrow, {}, [spec])[0]) or None

    def biased(self, op: Op, inputs: list[Var], spec: Spec) -> Var | None:
        x, bias = inputs
        node = self.sole_product(x, "gemm")
        if node is None or len(node.inputs) > 2 or x.spec != spec or bias.spec.shape != spec.shape[-1:]:
            return None
        return self.add(node.op, [*node.inputs, bias], {}, [spec])[0] if spec.dtype is dtypes.float32 else None

    def cast(self, op: Op, inputs: list[Var], spec: Spec) -> Var | None:
        source, moves = self.behind(inputs[0], alone=True)
        node = self.sole_product(source, *PRODUCTS)
        operands: Sequence[Var] | None = None
        if node is not None and spec.dtype in HALVES and source.spec.dtype is dtypes.float32:
            operands = self.narrow(node.inputs, spec.dtype)
        elif node is not None and spec.dtype is dtypes.float32 and source.spec.dtype in HALVES:
            operands = node.inputs if node.op.name == "gemm" and len(node.inputs) == 2 and self.is_returned else None
        if node is None or operands is None:
            undone = self.narrow(inputs, spec.dtype) if inputs[0].spec.dtype is dtypes.float32 else None
            if undone and self.is_returned:
                undone = list(self.add(ew.assign, undone, {}, [spec]))
            return undone[0] if undone else None
        return self.retraced(self.add(node.op, operands, node.attrs, [Spec(source.spec.shape, spec.dtype)])[0], moves)

    def apply(self, op: Op, *inputs: Var, **attrs: Any) -> Var:
        return self.add(op, inputs, attrs, [op.infer(*[var.spec for var in inputs], **attrs)])[0]

    def one_pass_spread(self, squares: Var, attrs: dict[str, Any], spec: Spec) -> Var | None:
        """sum((x - mean) ** 2) -> sum((x - guess) ** 2) - count * (mean - guess) ** 2, for batches of narrow floats.

        Both sums then take one pass. The guess is the median of three elements, so little of float32 is cancelled.
        """
        axes = attrs["axis"]
        match squares.node:
            case Node(ew.multiply, [Var(node=Node(ew.subtract, [x, mean])) as gap, again]) if (
                gap is again and 0 in axes
            ):
                pass
            case _:
                return None
        match mean.node, x.node:
            case Node(ew.divide, [Var(node=Node(reduce.sum, [summed], how)), count]), Node(ew.cast, [source]):
                divisor = self.graph.captured.get(count)
                is_mean = summed is x and how == attrs and count.spec.size == 1
                if (
                    not is_mean
                    or divisor is None
                    or array_of(divisor) != x.spec.size // spec.size
                    or source.spec.dtype not in HALVES
                ):
                    return None
            case _:
                return None
        places = [tuple(x.spec.shape[axis] * quarters // 4 for axis in axes) for quarters in (1, 2, 3)]
        bounds = [{"starts": at, "ends": tuple(i + 1 for i in at), "strides": (1,) * len(axes)} for at in places]
        a, b, c = (self.apply(movement.strided_slice, x, axes=axes, **each) for each in bounds)
        low, high = self.apply(ew.minimum, a, b), self.apply(ew.maximum, a, b)
        guess = self.apply(ew.maximum, low, self.apply(ew.minimum, high, c))
        near, miss = self.apply(ew.subtract, x, guess), self.apply(ew.subtract, mean, guess)
        total = self.apply(reduce.sum, self.apply(ew.multiply, near, near), **attrs)
        excess = self.apply(ew.multiply, self.apply(ew.multiply, miss, miss), count)
        return self.apply(ew.subtract, total, self.apply(ew.minimum, excess, total))
