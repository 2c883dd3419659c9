"""Gives large eager ops generated kernels: each is planned as a graph of one node. Importing this turns it on."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from yuloh.core.kernels import Kernel
from yuloh.core.op import Op
from yuloh.core.spec import Spec

if TYPE_CHECKING:
    from yuloh.graph.ir import Graph, Node
    from yuloh.runtime.planner import Planner

# No op on tensors smaller than this is large, so most small calls are settled without being traced.
_SMALL = 1 << 10
_PLAN_BYTES = 128 << 20  # for all eager ops together, since training at changing sizes plans without end

_planned: collections.deque[tuple[Planner, int]] = collections.deque()  # each with the bytes planned up to it


def _make_room(planner: Planner, nbytes: int) -> None:
    """Note a new plan, and drop the oldest ones beyond the budget."""
    with contextlib.suppress(IndexError):  # another thread has emptied the queue
        total = nbytes + (_planned[-1][1] if _planned else 0)
        _planned.append((planner, total))
        while total - _planned[0][1] > _PLAN_BYTES:
            _planned.popleft()[0].plans = {}


def planned(graph: Graph) -> Kernel:
    """A graph of fixed sizes as a kernel, whose plans count against the budget of eager ops."""
    from yuloh.runtime.planner import HostPlanner

    return HostPlanner(graph, on_plan=_make_room)


def tune(op: Op, operands: tuple[Spec | None, ...], attrs: dict[str, Any], results: tuple[Spec, ...]) -> Kernel | None:
    """A kernel for the call, if some part of it is large and can be generated."""
    if not any(operands) or not op.pure or all(spec is None or spec.size < _SMALL for spec in (*operands, *results)):
        return None
    graph, large = _traced(lambda *tensors: op(*tensors, **attrs), operands)
    if graph is None or not large:
        return None
    from yuloh.compiler.fusion import has_kernel  # loads LLVM

    if not any(map(has_kernel, large)):
        return None
    return planned(graph)


def tune_on(device: Any, op: Op, operands: tuple[Spec | None, ...], attrs: dict[str, Any]) -> Kernel | None:
    """On a device that makes plans, every pure call of known sizes is recorded, unless part of it must run at once."""
    from yuloh.graph.ir import Node, Var
    from yuloh.runtime.on_device import DevicePlanner, is_split_up
    from yuloh.runtime.recording import RecordedCall, RecordedView

    if not op.pure or op.on_tensors is not None:
        return None
    if op.view:
        node = Node(op, [spec and Var(spec) for spec in operands], attrs, [op.infer(*operands, **attrs)])
        return RecordedView(node, device) if device.generates(node) and node.outputs[0].spec.size else None
    graph, _ = _traced(lambda *tensors: op(*tensors, **attrs), operands, is_split_up)
    if graph is None:
        return None
    return RecordedCall(op, graph, device) if device.defers(graph) else DevicePlanner(graph, device)


def shorten(function: Callable[..., Any], operands: Sequence[Spec | None], may_alias: bool) -> Kernel | None:
    """The NumPy kernels that dispatch would run for `function`, in one call, provided that all are small."""
    from yuloh.runtime.reference import ReferencePlan
    from yuloh.runtime.specialize import specialize

    graph, large = _traced(function, operands)
    if graph is None or large:
        return None
    if not may_alias and any(var.node is None or var.node.op.view for var in graph.outputs):
        return None
    graph = specialize(graph, set(), [var.spec for var in graph.inputs], {})
    return ReferencePlan(graph, [position for position, spec in enumerate(operands) if spec is not None]).run


def _traced(
    function: Callable[..., Any], operands: Sequence[Spec | None], expand: Callable[[Op], bool] | None = None
) -> tuple[Graph | None, list[Node]]:
    """The graph of primitives, unless some size in it depends on data, and its large nodes."""
    from yuloh.graph.builder import trace
    from yuloh.runtime.planner import is_large, is_split_up_on_host

    graph = trace(function, operands, expand or is_split_up_on_host)
    if graph.writes or any(any(node.symbols_shown()) for node in graph.nodes):
        return None, []
    return graph, [node for node in graph.nodes if is_large(node)]


Op.tuner = tune
Op.device_tuner = tune_on
Op.shortener = shorten
