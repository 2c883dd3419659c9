"""Adding gradients to a Program."""

from __future__ import annotations

from typing import Any

from paddle.base.stages import home_of, program_recorder, stage
from paddle.pir.core import default_main_program
from paddle.pir.recorder import ProgramBuilder
from yuloh.core import backward as engine
from yuloh.core import late_edges
from yuloh.core.sizes import provably_unequal
from yuloh.core.state import STATE
from yuloh.core.tape import node_of
from yuloh.core.tensor import Tensor, storage_of
from yuloh.graph.ir import Graph, Var
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import filled


def _values(name: str, given: Any) -> list[Any]:
    """Tensors, from one or several, or from their names."""
    items = [] if given is None else [given] if isinstance(given, (Tensor, str)) else given
    if not hasattr(items, "__iter__") or not all(isinstance(x, (Tensor, str)) for x in items):
        raise TypeError(f"{name} must be values of the program, or their names, not {given!r}")
    return [default_main_program().global_block().var(x) if isinstance(x, str) else x for x in items]


def _holder(var: Var | None) -> Tensor | None:
    """The tensor that stands for a variable, once an op has read it."""
    x = getattr(var, "holder", None)
    return None if x is None or (x.is_symbolic and storage_of(x) is not var) else x


def _follow_stop_gradient(graph: Graph, targets: list[Tensor]) -> list[Tensor]:
    """Bring the tape in line with each value's `stop_gradient` as it is now. Returns those that now stop one."""
    unread = {storage_of(x): x for x in targets}
    stopping: dict[Tensor, None] = {}
    for node in graph.nodes:
        operands = list(map(_holder, node.inputs))
        stopping.update((x, None) for x in operands if x is not None and x.stop_gradient and node_of(x) is not None)
        for var in node.outputs:
            if (out := unread.get(var, _holder(var))) is not None:
                late_edges.connect(out, node.op, operands)
    return list(stopping)


def gradients(targets: Any, inputs: Any, target_gradients: Any = None, no_grad_set: Any = None) -> list[Any]:
    """The gradient of `targets` by each of `inputs`, or None where there is none. They have gradients too."""
    targets = _values("targets", targets)
    weights = list(target_gradients) if isinstance(target_gradients, (list, tuple)) else [target_gradients]
    weights = [None] * len(targets) if target_gradients is None or not weights else weights
    if len(weights) != len(targets):
        raise ValueError(f"gradients: got {len(weights)} gradients for {len(targets)} targets")
    with home_of(targets[0]), stage("backward"):
        seeds = []
        for target, weight in zip(targets, weights):
            if weight is not None and (
                weight.ndim != target.ndim or any(map(provably_unequal, weight.dims, target.dims))
            ):
                raise ValueError(f"gradients: a gradient {weight.spec} does not fit its target {target.spec}")
            if not target.stop_gradient:
                seeds.append((target, filled(target, 1) if weight is None else ew.to(weight, target.dtype)))
        inputs, blocked = _values("inputs", inputs), _values("no_grad_set", no_grad_set)
        if isinstance(STATE.recorder, ProgramBuilder):
            blocked += _follow_stop_gradient(STATE.recorder.graph, targets)
        found = engine.gradients(seeds, inputs, retain=True, create_graph=True, blocked=blocked)
    for x, grad in zip(inputs, found):
        if grad is not None and getattr(storage_of(grad), "name", "") is None:
            grad.name = f"{x.name}@GRAD"
    return found


def append_backward(
    loss: Tensor,
    parameter_list: Any = None,
    no_grad_set: Any = None,
    callbacks: Any = None,
    checkpoints: Any = None,
    distop_context: Any = None,
) -> list[tuple[Tensor, Any]]:
    """Add the gradients of `loss`, and return each parameter with its own. `checkpoints` is a hint about memory."""
    if not isinstance(loss, Tensor) or isinstance(parameter_list, (Tensor, str)):
        raise TypeError("append_backward: needs a value as the loss, and a list as parameter_list")
    if callbacks or distop_context:
        raise NotImplementedError("append_backward: callbacks and distop_context are not supported")
    with home_of(loss):
        if parameter_list is not None:
            params = _values("parameter_list", parameter_list)
            return list(zip(params, gradients(loss, params, None, no_grad_set)))
        program = getattr(program_recorder(), "program", None) or default_main_program()
        kept = [x for x in program.list_vars() if getattr(x, "persistable", False) and not x.stop_gradient]
        return [pair for pair in zip(kept, gradients(loss, kept, None, no_grad_set)) if pair[1] is not None]
