"""Compiles an eager call, or its gradient: to NumPy calls if it is small, to generated kernels if it is large."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from yuloh.core.call import CALLS, Specs
from yuloh.core.kernels import HOT, WARM, Compiled
from yuloh.core.op import Op
from yuloh.core.spec import Spec
from yuloh.core.state import using
from yuloh.core.storage import Into, Storage
from yuloh.core.tensor import Tensor
from yuloh.core.traced import is_traced
from yuloh.graph import inspection
from yuloh.graph.builder import Builder
from yuloh.graph.ir import Graph, Node, Var
from yuloh.ops.elementwise import assign
from yuloh.runtime.attention import without_small_attention
from yuloh.runtime.planner import is_large, is_split_up_on_host, layouts_of, passes_in_numpy
from yuloh.runtime.reference import numpy_plan
from yuloh.runtime.specialize import specialize
from yuloh.runtime.templates import Templates

if TYPE_CHECKING:
    from yuloh.runtime.native import NativePlan

Attributes = tuple[tuple[str, Any], ...]

TEMPLATES = Templates(64 << 20)
_MOST_LAYOUTS = 16  # for one call
_MOST_BUILTINS = 3  # each for a layout


def compile_call(function: Callable[..., Any], operands: Specs, attrs: dict[str, Any], device: Any) -> Compiled | None:
    """`function` is an op or its pullback."""
    if device is not None:
        return _on_device(function, operands, attrs, device) if device._plans else None
    found = TEMPLATES.outcome(_analyse, _analyse, function, operands, tuple(attrs.items()))
    if found is None:
        return None
    results, many, compute, is_generated = found
    if not is_generated:
        return Compiled(results, many, compute)
    kernel = GeneratedKernel(function, operands, attrs)
    return Compiled(results, many, kernel.compute, kernel)


class _Traced(NamedTuple):
    graph: Graph  # of primitives, with the results that are computed as its outputs
    results: tuple[Spec | int | None, ...]
    many: bool


def _trace(
    function: Callable[..., Any], operands: Specs, attrs: Attributes, expand: Callable[[Op], bool]
) -> _Traced | None:
    """None if a size depends on data."""

    builder = Builder(expand=expand)
    with using(recorder=builder, grad_enabled=False, autocast=None):
        tensors = [spec and builder.input(spec) for spec in operands]
        returned = function(*tensors, **dict(attrs))
        variables = [
            x if x is None else builder.var(x) for x in ([returned] if isinstance(returned, Tensor) else returned)
        ]
    positions = {} if isinstance(function, Op) else {x._storage: at for at, x in enumerate(tensors) if x is not None}
    builder.graph.outputs = [var for var in variables if var is not None and var not in positions]
    graph = builder.graph.pruned()
    if graph.writes or any(any(node.symbols_shown()) or node.has_effect for node in graph.nodes):
        return None
    return _Traced(
        graph,
        tuple([None if var is None else positions.get(var, var.spec) for var in variables]),
        not isinstance(returned, Tensor),
    )


def _analyse(function: Callable[..., Any], operands: Specs, attrs: Attributes) -> tuple[Any, ...] | None:
    """The results, whether they are many, the NumPy function if there is one, and whether to generate code instead."""

    traced = _trace(function, operands, attrs, is_split_up_on_host)
    if traced is None:
        return None
    graph, results, many = traced
    graph = without_small_attention(graph)
    calls = max(function.kind.calls if isinstance(function, Op) else 1, passes_in_numpy(graph))
    if large := [node for node in graph.nodes if is_large(node, calls)]:
        from yuloh.compiler.fusion import has_kernel  # loads LLVM

        return results, many, None, any(map(has_kernel, large))
    if not graph.outputs or any(map(_is_borrowed, graph.outputs)):  # as ops, it need not copy
        return results, many, None, False
    return results, many, numpy_plan(specialize(graph, set(), [var.spec for var in graph.inputs], {})), False


def _is_borrowed(var: Var) -> bool:
    while var.node is not None and var.node.op.view:
        var = var.node.inputs[0]
    return var.node is None


class GeneratedKernel:
    """A large call on the host. It has a plan for each layout of its operands."""

    def __init__(self, function: Callable[..., Any], operands: Specs, attrs: dict[str, Any]) -> None:
        self._function, self._operands, self._attrs = function, operands, attrs
        self.plans: dict[tuple[Any, ...], NativePlan] = {}

    @property
    def nbytes(self) -> int:
        return sum([plan.nbytes for plan in list(self.plans.values())])

    def plan_for(self, arrays: Sequence[np.ndarray]) -> NativePlan:
        # The last position of a growing sequence has new strides each time, but only along axes of one element.
        layouts = layouts_of(arrays)
        return self.plans.get(layouts) or self._plan(layouts)

    def compute(self, *arrays: np.ndarray) -> Any:
        results = self.plan_for(arrays).run(arrays)
        return results[0] if len(results) == 1 else results

    def __call__(self, operands: list[Any], into: Into = None) -> list[Storage]:
        storages = [storage for storage in operands if storage is not None]
        arrays = [storage.array for storage in storages]
        return self.plan_for(arrays).run_on(storages, arrays, into, None)

    def _plan(self, layouts: tuple[Any, ...]) -> NativePlan:
        call = self._function, self._operands, tuple(self._attrs.items())
        plan: NativePlan = TEMPLATES.outcome(_generate, _generate, *call, layouts)
        if len(self.plans) >= _MOST_LAYOUTS:
            self.plans.clear()
        self.plans[layouts] = plan
        CALLS.charge(plan.nbytes)
        return plan


def trace_of(function: Callable[..., Any], operands: Specs, attrs: Attributes) -> _Traced:
    """Of a call that has been compiled."""
    traced = _trace(function, operands, attrs, is_split_up_on_host)
    assert traced is not None
    return traced


def _generate(function: Callable[..., Any], operands: Specs, attrs: Attributes, layouts: tuple[Any, ...]) -> Any:
    traced = trace_of(function, operands, attrs)
    if isinstance(function, Op):
        return generate(traced.graph, layouts)
    from yuloh.compiler.turning import in_column_order

    # The gradient of a transposed matrix goes back through that view, and should then lie as the matrix does.
    strides = dict(zip([at for at, spec in enumerate(operands) if spec is not None], layouts))
    computed = [strides.get(at) for at, result in enumerate(traced.results) if isinstance(result, Spec)]
    turned = [at for at, each in enumerate(computed) if each is not None and len(each) == 2 and each[0] < each[1]]
    return generate(in_column_order(traced.graph, turned), layouts)


def generate(graph: Graph, layouts: tuple[Any, ...]) -> Any:
    """The native plan of a graph of known sizes, whose captured tensors are constant."""
    from yuloh.runtime import native

    inspection.finished("trace", graph)
    graph = without_small_attention(graph)
    for position, var in enumerate(graph.outputs):
        if var.node is None:  # a result is new, even if it equals an operand
            graph.nodes.append(Node(assign, [var], {}, [var.spec]))
            (graph.outputs[position],) = graph.nodes[-1].outputs
    specialized = specialize(graph, set(), [var.spec for var in graph.inputs], {})
    lasting = {var: x for var, x in graph.captured.items() if not is_traced(x._storage.array)}
    return native.build(specialized, layouts, lasting, {}, None, "float32")


def deferring(function: Callable[..., Any], operands: Specs, attrs: dict[str, Any], eager: Compiled) -> Compiled | None:
    """`eager`, a call on the host, as one that is recorded."""
    from yuloh.runtime.recording.host import RecordedCall, RecordedView  # loads LLVM

    described = function, operands, attrs
    if isinstance(function, Op) and function.view:
        is_simple = function.staged is not None and len(operands) == 1 and eager.results[0].size
        return eager._replace(compute=None, kernel=RecordedView(described, eager)) if is_simple else None
    found = TEMPLATES.outcome(_check_for, _check_for, function, operands, tuple(attrs.items()))
    return found and eager._replace(compute=None, kernel=RecordedCall(described, eager, *found))


def _check_for(function: Callable[..., Any], operands: Specs, attrs: Attributes) -> tuple[Any, bool] | None:
    from yuloh.runtime.recording.checks import check_for, is_cheap

    traced = _trace(function, operands, attrs, is_split_up_on_host)
    found = traced and check_for(traced.graph)
    return (*found, isinstance(function, Op) and is_cheap(traced.graph)) if traced and found else None


def compile_hot(
    function: Callable[..., Any],
    operands: Specs,
    attrs: dict[str, Any],
    kernel: GeneratedKernel | None,
    in_python: Callable[..., Any],
    *arrays: np.ndarray,
    layouts: int = _MOST_BUILTINS,
) -> Callable[..., Any] | None:
    """A builtin for operands laid out like `arrays`. A small call gets one if that gives the same bits as NumPy."""
    if kernel is not None:
        plan = kernel.plan_for(arrays)
    else:
        listed = tuple(attrs.items())
        traced = _trace(function, operands, listed, is_split_up_on_host)
        if traced is None or not all(node.op.is_exact and not is_large(node) for node in traced.graph.nodes):
            return None
        plan = _generate(function, operands, listed, layouts_of(arrays))
    from yuloh.runtime.entry import as_builtin  # loads LLVM

    due, following = HOT if kernel is None else WARM, in_python

    def on_other_strides(*others: np.ndarray) -> Any:
        nonlocal due, following
        due -= 1
        if due == 0 and layouts > 1:
            found = compile_hot(function, operands, attrs, kernel, in_python, *others, layouts=layouts - 1)
            following = found or in_python
        return following(*others)

    return as_builtin(plan, arrays, in_python, on_other_strides)


def _on_device(function: Callable[..., Any], operands: Specs, attrs: dict[str, Any], device: Any) -> Compiled | None:
    """On a device that makes plans, every pure call of known sizes is recorded, unless part of it must run at once."""
    from yuloh.runtime.on_device import SPELLED, DevicePlanner, InStretches, is_long_recurrence, is_split_up
    from yuloh.runtime.recording.device import RecordedCall, RecordedView

    if isinstance(function, Op):
        if function.on_tensors is not None:
            return None
        if function.view:
            spec = function.infer(*operands, **attrs)
            node = Node(function, [spec and Var(spec) for spec in operands], attrs, [spec])
            return (
                Compiled((spec,), False, None, RecordedView(node, device))
                if device.generates(node) and spec.size
                else None
            )
    traced = _trace(function, operands, tuple(attrs.items()), is_split_up)
    if traced is None:
        return None
    graph, results, many = traced
    if any(map(is_long_recurrence, graph.nodes)):
        return Compiled(results, many, None, InStretches(graph.nodes[0]) if graph.nodes[0].op is function else None)
    if not graph.outputs:
        return Compiled(results, many)
    waits = device.defers(Graph(graph.inputs, [node for node in graph.nodes if node.op not in SPELLED], graph.outputs))
    kernel = RecordedCall(function, graph, device) if waits else DevicePlanner(graph, device)
    return Compiled(results, many, None, kernel)
