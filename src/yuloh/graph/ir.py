"""A graph: a list of op calls in order, on variables that are each assigned once."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from yuloh.core.kinds import Product
from yuloh.core.op import Op
from yuloh.core.shapes_only import SymbolicStorage
from yuloh.core.sizes import Sym, Symbol, provably_unequal, symbols_in
from yuloh.core.spec import Spec, results_of
from yuloh.core.state import STATE
from yuloh.core.tensor import Tensor
from yuloh.ops.creation import bind_sizes


class Value(Tensor):
    """A tensor whose storage is a `Var`. An in-place op points it at a new one."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_storage":
            announce_write(self)
        object.__setattr__(self, name, value)


def announce_write(holder: Any) -> None:
    """Call before setting what `holder` holds, so that a branch or loop can carry out a change to an outer object."""
    recorder = STATE.recorder
    region = getattr(recorder, "region_serial", None)
    if vars(holder).setdefault("_region", region) != region and region is not None:
        recorder.before_write(holder)  # type: ignore[union-attr]


class Var(SymbolicStorage):
    """An input, a captured tensor, or a result of `node`."""

    handle = Value
    enclosed = False  # set once the branch or loop that made it is complete

    def __init__(self, spec: Spec, node: Node | None = None, name: str | None = None) -> None:
        self.spec = spec
        self.node = node
        self.name = name

    def __repr__(self) -> str:
        return f"<{self.name or (self.node.op if self.node else 'input')}: {self.spec}>"


class Node:
    __match_args__ = ("op", "inputs", "attrs")

    def __init__(self, op: Op, inputs: Sequence[Any], attrs: dict[str, Any], results: Sequence[Spec]) -> None:
        self.op = op
        self.inputs: tuple[Any, ...] = tuple(inputs)  # each a Var, or None for an operand that is left out
        self.attrs = attrs
        self.outputs = tuple([Var(spec, self) for spec in results])

    def __repr__(self) -> str:
        return f"{self.op}{self.inputs}"

    @property
    def specs(self) -> list[Spec]:
        """Of the results."""
        return [var.spec for var in self.outputs]

    @property
    def has_effect(self) -> bool:
        """Whether the node must run although nothing reads its results."""
        inner = (node for region in self.attrs.get("regions", ()) for node in region.graph.nodes)
        return (not self.op.pure and bool(self.inputs)) or any(node.has_effect for node in inner)

    def symbols_read(self) -> Iterator[Symbol]:
        return iter(()) if self.op is bind_sizes else symbols_in(tuple(self.attrs.values()))

    def symbols_shown(self) -> Iterator[Symbol]:
        """The symbols whose value can be read off this node. The first node to show a symbol defines it."""
        sizes = self.attrs["symbols"] if self.op is bind_sizes else ()
        for size in (*sizes, *[size for var in self.outputs for size in var.spec.shape]):
            if isinstance(size, Sym) and size.symbol is not None:
                yield size.symbol


@dataclass(eq=False)
class Graph:
    """`captured` holds the real tensors that nodes read, and `writes` what some of them hold after a run."""

    inputs: list[Var] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    outputs: list[Var] = field(default_factory=list)
    captured: dict[Var, Tensor] = field(default_factory=dict)
    writes: dict[Var, Var] = field(default_factory=dict)  # by captured variable

    def uses(self) -> collections.Counter[Any]:
        """How many times each variable is read, returned or written out."""
        read = [var for node in self.nodes for var in node.inputs]
        return collections.Counter([*read, *self.outputs, *self.writes.values()])

    def pruned(self) -> Graph:
        """The graph without the nodes and captured tensors that no output or write depends on."""
        defined = {symbol for var in self.inputs for symbol in symbols_in(var.spec.shape)}
        defines: dict[Node, set[Symbol]] = {}
        for node in self.nodes:
            defines[node] = set(node.symbols_shown()) - defined
            defined |= defines[node]
        live: set[Any] = {*self.outputs, *self.writes, *self.writes.values()}
        kept = []
        for node in reversed(self.nodes):
            if node.has_effect or not live.isdisjoint(node.outputs) or not live.isdisjoint(defines[node]):
                kept.append(node)
                live.update(node.inputs, node.symbols_read())
        captured = {var: tensor for var, tensor in self.captured.items() if var in live}
        return Graph(list(self.inputs), kept[::-1], list(self.outputs), captured, dict(self.writes))

    def verify(self) -> None:
        """Assert that each variable is assigned once, before it is read, and has the spec that the shape rule gives."""
        defined = {None, *self.inputs, *self.captured}
        for node in self.nodes:
            assert defined.issuperset(node.inputs), f"{node} reads what is not yet defined"
            assert defined.isdisjoint(node.outputs), f"{node} assigns a variable again"
            assert all(var.node is node for var in node.outputs), f"a result of {node} names another node"
            defined.update(node.outputs)
            if "regions" in node.attrs:
                continue
            # A rewrite may give a product a bias, and operands of other types than its result.
            is_product = isinstance(node.op.kind, Product) and node.op.body is None
            operands = [var and var.spec for var in (node.inputs[:2] if is_product else node.inputs)]
            if is_product:
                operands = [Spec(spec.shape, node.specs[0].dtype) for spec in operands]
            inferred = results_of(node.op.name, node.op.infer(*operands, **node.attrs))
            for spec, wanted in zip(node.specs, inferred, strict=True):
                agrees = (spec.dtype, spec.ndim) == (wanted.dtype, wanted.ndim)
                assert agrees and not any(map(provably_unequal, spec.shape, wanted.shape)), f"{node} gives {wanted}"
        assert defined.issuperset([*self.outputs, *self.writes.values()]), "a result is never defined"

    def __str__(self) -> str:
        names: dict[Any, str] = {None: "none"}

        def declare(variables: Sequence[Var]) -> str:
            for var in variables:
                names[var] = f"%{var.name or len(names) - 1}"
            return ", ".join(f"{names[var]}: {var.spec}" for var in variables)

        lines = [f"graph({declare(self.inputs)})", *[f"  captured {declare([var])}" for var in self.captured]]
        for node in self.nodes:
            arguments = [names.get(var, "?") for var in node.inputs] + [f"{k}={v}" for k, v in node.attrs.items()]
            lines.append(f"  {declare(node.outputs)} = {node.op}({', '.join(arguments)})")
        lines += [f"  {names[target]} <- {names[value]}" for target, value in self.writes.items()]
        return "\n".join([*lines, f"  return {', '.join(names[var] for var in self.outputs)}"])
