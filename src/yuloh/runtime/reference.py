"""A plan of NumPy kernels, for a graph too small to repay compiling. It is one straight Python function."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from yuloh.core.kernels import quietly, run_reference
from yuloh.core.storage import Into, Storage
from yuloh.core.tensor import array_of
from yuloh.graph.ir import Graph, Node
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce


class ReferencePlan:
    """`positions` says where each input is among the operands, if those have gaps."""

    def __init__(self, graph: Graph, positions: Sequence[int] | None = None) -> None:
        place = dict(zip(graph.inputs, positions or range(len(graph.inputs))))
        # The source holds only names made here. Kernels, attributes and constants reach it as objects.
        scope: dict[str, Any] = {"__name__": __name__, "Storage": Storage, "asarray": np.asarray}
        names: dict[Any, str] = {None: "None"}

        def name(var: Any) -> str:
            return names.setdefault(var, f"v{len(names)}")

        lines = [f"{name(var)} = operands[{position}].array" for var, position in place.items()]
        scope |= {name(var): array_of(tensor) for var, tensor in graph.captured.items()}
        for position, node in enumerate(graph.nodes):
            scope[f"f{position}"], is_direct = _kernel(node)
            call = f"f{position}({', '.join(map(name, node.inputs))})"
            if is_direct:
                lines.append(f"{name(node.outputs[0])} = {call if node.outputs[0].spec.shape else f'asarray({call})'}")
            else:
                lines.append(f"[{', '.join(map(name, node.outputs))}] = {call}")
        results = []
        for var in graph.outputs:
            # A view or a constant is copied on its way out, so that the caller owns what it gets.
            array = f"{name(var)}.copy()" if var.node is None or var.node.op.view else name(var)
            results.append(f"operands[{place[var]}]" if var in place else f"Storage({array})")
        exec("\n    ".join(["def compute(operands):", *lines, f"return [{', '.join(results)}]"]), scope)
        self.compute: Callable[[Sequence[Any]], list[Storage]] = scope["compute"]
        self.nbytes = 1024 * (len(graph.nodes) + 1)

    def run(self, operands: Sequence[Storage], into: Into = None, threads: int | None = None) -> list[Storage]:
        return quietly().run(self.compute, operands)


def _is_exact(node: Node) -> bool:
    """Whether the kernel gives a new array of the shape rule's type, so that its result needs no checking."""
    function, dtypes = node.op.numpy, [var.spec.dtype for var in (*node.inputs, *node.outputs) if var is not None]
    if any(dtype.is_narrow for dtype in dtypes):
        return False
    if node.op in (ew.cast, ew.where, reduce.max, reduce.min):
        return True
    if not isinstance(function, np.ufunc) or len(set(dtypes[:-1])) > 1:
        return False
    codes = [dtype.numpy.char for dtype in dtypes]
    return f"{''.join(codes[:-1])}->{codes[-1]}" in function.types


def _kernel(node: Node) -> tuple[Callable[..., Any], bool]:
    """A function of the node's arrays, and whether it returns one result, rather than a list."""
    op, attrs, results = node.op, node.attrs, [var.spec for var in node.outputs]
    if len(results) == 1 and (op.view or _is_exact(node)):
        return functools.partial(op.numpy, **attrs) if attrs else op.numpy, True
    return lambda *arrays: run_reference(op, list(arrays), attrs, results), False
