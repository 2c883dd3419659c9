"""What rewritten code runs in place of Python's statements. Where no tensor decides, each does what Python does."""

from __future__ import annotations

import dis
import functools
from collections.abc import Callable, Sequence, Sized
from typing import Any

from yuloh.capture import iterables
from yuloh.capture.calls import converted, is_symbolic
from yuloh.capture.places import Attribute, Place, State, Variable, before_changing, before_setting
from yuloh.capture.slots import ON_ONE_PATH
from yuloh.core import dtypes
from yuloh.core.errors import UnknownValueError
from yuloh.core.sizes import provably_unequal
from yuloh.core.state import STATE
from yuloh.core.tensor import Tensor
from yuloh.graph import control_flow, nest, optional
from yuloh.graph.builder import Builder
from yuloh.graph.control_flow import MismatchError, Undefined
from yuloh.graph.control_ops import require
from yuloh.graph.tensor_array import TensorArray, as_tensor
from yuloh.ops import elementwise as ew

__all__ = ["Attribute", "Variable", "before_changing", "before_setting", "converted"]

Block = Callable[[], Any]
_LONGEST_UNROLLED = 16  # passes of a `range` that may be left early, beyond which it becomes a loop in the graph
_LONGEST_UNSIZED = 1000


def _decides(value: Any) -> bool:
    """Whether only the graph can tell the truth of `value`."""
    return isinstance(value, Tensor) and STATE.recorder is not None


def truth(value: Any) -> Any:
    if isinstance(value, TensorArray):
        value = converted(len)(value)
    return ew.to(value, dtypes.bool_) if _decides(value) else bool(value)


def none_of(*values: Any) -> Any:
    if any(value for value in values if not _decides(value)):
        return False
    tensors = [value for value in values if _decides(value)]
    return ew.logical_not(functools.reduce(ew.logical_or, tensors)) if tensors else True


def choose(condition: Any, if_true: Block, if_false: Block) -> Any:
    chosen = control_flow.cond(condition, if_true, if_false, loose=True)
    if isinstance(chosen, Undefined):
        raise MismatchError(f"a graph cannot hold this choice, as {chosen.reason}")
    return chosen


def _logic(first: Any, others: Sequence[Block], ends_on: bool) -> Any:
    def rest() -> Any:
        return _logic(others[0](), others[1:], ends_on)

    if not others:
        return first
    if _decides(first) and provably_unequal(first._spec.size, 1):
        return (ew.logical_or if ends_on else ew.logical_and)(first, rest())
    return choose(truth(first), *((lambda: first, rest) if ends_on else (rest, lambda: first)))


def and_(first: Any, *others: Block) -> Any:
    return _logic(first, others, False)


def or_(first: Any, *others: Block) -> Any:
    return _logic(first, others, True)


def chained(left: Any, *links: tuple[Callable[[Any, Any], Any], Block]) -> Any:
    """`a < b < c`."""
    (compare, operand), *rest = links
    right = operand()
    return and_(compare(left, right), lambda: chained(right, *rest)) if rest else compare(left, right)


def equal(left: Any, right: Any) -> Any:
    """`==`, also for shapes that hold unknown sizes."""
    if not _holds_sizes(left, right):
        return left == right
    if len(left) != len(right) or isinstance(left, list) != isinstance(right, list):
        return False
    return none_of(*[a != b for a, b in zip(left, right) if a is not b])


def not_equal(left: Any, right: Any) -> Any:
    return none_of(equal(left, right)) if _holds_sizes(left, right) else left != right


def is_none(value: Any) -> Any:
    return value is None if STATE.recorder is None else optional.is_none(value)


def is_not_none(value: Any) -> Any:
    return none_of(is_none(value))


def _holds_sizes(left: Any, right: Any) -> bool:
    return (
        isinstance(left, (list, tuple)) and isinstance(right, (list, tuple)) and any(map(is_symbolic, (*left, *right)))
    )


def assert_(condition: Any, message: Block | None, text: str) -> None:
    if _decides(condition):
        require(condition, f"an assertion failed at {text}")
    elif not condition:
        raise AssertionError(message()) if message else AssertionError()


def _settled(condition: Any) -> Any:
    """A comparison of a size with itself has one answer, whatever that size turns out to be."""
    node = getattr(condition._storage, "node", None) if _decides(condition) else None
    if node is None or node.op not in (ew.equal, ew.not_equal) or not isinstance(STATE.recorder, Builder):
        return condition
    left, right = (STATE.recorder.content(var) for var in node.inputs)
    is_same = left is not None and right is not None and left.size == right.size == 1 and left.item() == right.item()
    return node.op is ew.equal if is_same else condition


def if_(if_true: Block, if_false: Block, condition: Any, places: Sequence[Place]) -> None:
    condition = _settled(condition)
    if not _decides(condition):
        (if_true if condition else if_false)()
        return
    state = State(places)

    def run(branch: Block) -> dict[int, Any]:
        try:
            state.run(branch, state.first)
        except Exception as error:
            if not _is_own_raise(error):
                vars(error)[ON_ONE_PATH] = not isinstance(error, UnknownValueError)
                raise
            # The path ends in a `raise` of the user's, so it fails when it is taken.
            require(as_tensor(False), f"{type(error).__name__}: {error}")
            return state.first
        return state.read()

    state.settle(lambda: control_flow.cond(condition, lambda: run(if_true), lambda: run(if_false), loose=True))


def _is_own_raise(error: Exception) -> bool:
    """Whether it comes from a `raise` in the branch itself, whose frame follows those of `if_` and `State.run`."""
    frames, entry = [], error.__traceback__
    while entry is not None:
        frames.append(entry)
        entry = entry.tb_next
    last = frames[-1]
    is_raise = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    return len(frames) == 3 and is_raise and not last.tb_frame.f_globals.get("__name__", "").startswith("yuloh.")


def while_(test: Block, body: Block, places: Sequence[Place]) -> None:
    while not _decides(condition := test()):
        if not condition:
            return
        body()
    _loop(condition, test, body, places)


class _WritesItsStart(BaseException):
    """A loop writes into a tensor and then assigns its variable, so only the first pass writes the tensor itself."""


def _loop(condition: Any, test: Block, body: Block, places: Sequence[Place], first_pass: bool = True) -> None:
    state = State(places)
    kept: set[int] = set()  # the places whose tensor is written, and stays there

    def advance() -> Any:
        body()
        return test()

    def step(values: dict[int, Any]) -> tuple[Any, dict[int, Any]]:
        given = {index: [(x, x._storage) for x in nest.leaves(value, Tensor)] for index, value in values.items()}
        again, after = state.run(advance, values), state.read()
        for index, tensors in given.items():
            if any(x._storage is not storage for x, storage in tensors):
                if after[index] is values[index]:
                    kept.add(index)
                elif first_pass:
                    raise _WritesItsStart(state)
        return again, after

    # Only the first pass can see a None that a tensor will replace, so it too is traced on its own.
    if not (first_pass and any(value is None for value in nest.leaves(state.first))):
        try:
            state.settle(lambda: control_flow.loop(condition, step, state.first, loose=True))
            return state.write_back(kept)
        except _WritesItsStart as found:
            if found.args[0] is not state:
                raise
            state.restore()
    if_(lambda: _loop(advance(), test, body, places, first_pass=False), lambda: None, condition, places)


def for_(body: Callable[[Any], None], iterable: Any, going: Block, places: Sequence[Place]) -> None:
    source = iterables.counted(iterable) if STATE.recorder is not None else None
    if source is not None:
        _count(body, source, going, places)
        return
    condition: Any = True
    for position, item in enumerate(iterable):
        if _decides(condition) and isinstance(iterable, range) and len(rest := iterable[position:]) > _LONGEST_UNROLLED:
            _count(body, iterables.indexable(rest), going, places)
            return
        if _decides(condition) and position > _LONGEST_UNSIZED and not isinstance(iterable, Sized):
            raise UnknownValueError(
                "only a tensor ends this loop over an iterator, so tracing it would never end; use `while` or `range`"
            )
        if_(functools.partial(body, item), lambda: None, condition, places)
        if (condition := going()) is False:
            return


def _count(body: Callable[[Any], None], source: iterables.Counted, going: Block, places: Sequence[Place]) -> None:
    position = as_tensor(0)

    def test() -> Any:
        return (
            ew.logical_and(position < source.length, flag)
            if (flag := going()) is not True
            else position < source.length
        )

    def step() -> None:
        nonlocal position
        body(source.item(position))
        position = position + 1

    _loop(test(), test, step, [*places, Variable(lambda: position, True)])
