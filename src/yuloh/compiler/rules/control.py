"""Rules for branches and loops on the CPU. Their regions become steps of the same plan, between jumps."""

from __future__ import annotations

from collections.abc import Sequence

from yuloh.compiler.layout import View
from yuloh.compiler.lowering import Rules
from yuloh.compiler.schedule import JUMP, LEAVE, HostStep, Jump, Launch, Schedule, word_of
from yuloh.compiler.vector_lowering import VectorLowering, raise_fault
from yuloh.graph.control_ops import if_, while_
from yuloh.graph.ir import Node, Var
from yuloh.graph.regions import Region

RULES = Rules()


def _is_inlined(node: Node) -> bool:
    return all(region.graph.is_inlined for region in node.attrs["regions"])


def _own_copy(low: VectorLowering, var: Var) -> View:
    return low.stored(low.term(var), var.spec.shape, tuple(range(var.spec.ndim)))


def _add_jump(schedule: Schedule, condition: View, when: bool) -> int:
    """Its position. `_link` gives it a target."""
    schedule.steps.append(Jump(schedule.address(condition), when, 0))
    return len(schedule.steps) - 1


def _link(schedule: Schedule, targets: dict[int, int]) -> None:
    """Finish the jumps of the construct that ends the schedule. Its checks become jumps too, to their errors."""
    steps = schedule.steps
    for at, step in enumerate(steps[min(targets) :], min(targets)):
        if isinstance(step, HostStep) and step.node.op is raise_fault and (failed := step.operands[0]):
            steps[at] = Launch("check", JUMP, [word_of(failed), 1, LEAVE], 0, step)
    is_native = all(isinstance(step, Launch) or at in targets for at, step in enumerate(steps) if at >= min(targets))
    for at, target in targets.items():
        jump = steps[at]
        assert isinstance(jump, Jump)
        words = [jump.address, int(jump.when), target - at]
        steps[at] = Launch("jump", JUMP, words, 0) if is_native else jump._replace(distance=target - at)


@RULES.on(while_, when=_is_inlined, addressed=slice(None))
def _while(low: VectorLowering, node: Node, *, regions: Sequence[Region]) -> list[View]:
    schedule, count = low.schedule, 1 + len(node.outputs)
    condition, *carried = state = [_own_copy(low, var) for var in node.inputs[:count]]
    fixed = [low.memory(var) for var in node.inputs[count:]]

    def run() -> None:
        start = _add_jump(schedule, condition, False)
        low.nest(regions[0].graph, [*carried, *fixed], state)
        end = _add_jump(schedule, condition, True)
        _link(schedule, {start: end + 1, end: start + 1})
        for view in (*state, *fixed):  # a later pass reads them again
            view.buffer.last = end if view.buffer.first >= 0 else -1

    low.call("while", [*state, *fixed], state, run)
    return carried


@RULES.on(if_, when=_is_inlined, addressed=slice(None))
def _if(low: VectorLowering, node: Node, *, regions: Sequence[Region]) -> list[View]:
    schedule, split = low.schedule, len(regions[0].graph.inputs)
    condition, operands = _own_copy(low, node.inputs[0]), [low.memory(var) for var in node.inputs[1:]]
    results = [low.temporary(*spec) for spec in node.specs]

    def run() -> None:
        start = _add_jump(schedule, condition, False)
        low.nest(regions[0].graph, operands[:split], results)
        middle = _add_jump(schedule, condition, True)
        low.nest(regions[1].graph, operands[split:], results)
        _link(schedule, {start: middle + 1, middle: len(schedule.steps)})

    low.call("if", [condition, *operands], results, run)
    return results
