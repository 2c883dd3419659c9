"""Branches and loops. On real tensors they simply run; under a recorder they become the ops `if` and `while`.

Their values may be nests of tensors, arrays and Python values. What differs between the paths becomes a tensor, and
a list whose length differs a `TensorArray`. In-place changes to outer tensors and arrays are carried out too.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from yuloh.core.dtypes import DType
from yuloh.core.promotion import number_dtype, result_dtype
from yuloh.core.sizes import Sym, unknown
from yuloh.core.spec import Spec
from yuloh.core.state import STATE, using
from yuloh.core.tensor import Tensor
from yuloh.graph import nest, optional
from yuloh.graph.control_ops import if_, predicate, truth, while_
from yuloh.graph.optional import Optional
from yuloh.graph.regions import RegionBuilder, held_by, put_in
from yuloh.graph.tensor_array import EMPTY, TensorArray, as_tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import full
from yuloh.ops.movement import reshape

_MOST_TRACES = 12  # of one loop's body, while the types of what it carries settle


class Undefined:
    """A variable with no value on some path. Where the other path has a tensor, this one gets zeros."""

    def __init__(self, reason: str = "") -> None:
        self.reason = reason


class MismatchError(ValueError, TypeError):
    """Two paths give values that no one tensor can stand for."""


# Making two paths agree.


class _Pair:
    """Two values at one place in two nests, which will be one tensor of `dtype` and rank `ndim`."""

    def __init__(self, values: Sequence[Any], dtype: DType, ndim: int) -> None:
        self.values = values
        self.dtype = dtype
        self.ndim = ndim

    def tensor(self, side: int, other: RegionBuilder) -> Tensor:
        """The value of one side, made in the current recorder. It borrows from the other side the shape it lacks."""
        value, model = self.values[side], self.values[1 - side]
        if isinstance(value, (Tensor, Sym)):
            x = ew.to(as_tensor(value), self.dtype)
            return x if x.ndim == self.ndim else reshape(x, shape=(1,) * self.ndim)
        is_number = number_dtype(value) is not None
        shape = [size if other.is_outer(size) else int(is_number) for size in getattr(model, "dims", ())]
        if value is EMPTY:
            shape[0] = 0
        return full(shape=tuple(shape), value=value if is_number else 0, dtype=self.dtype)


def _describe(value: Any) -> str:
    if isinstance(value, Tensor):
        return f"a tensor {value._spec}"
    return f"a {type(value).__name__} of {len(value)}" if isinstance(value, (list, tuple, dict)) else repr(value)[:60]


def _is_same(first: Any, second: Any) -> bool:
    plain = isinstance(first, (bool, int, float, str, bytes, Sym, np.generic, range))
    return first is second or (plain and type(first) is type(second) and bool(first == second))


def _paired(values: Sequence[Any], recorders: Sequence[Any], loose: bool, carried: bool = False) -> Any:
    """One nest for two, with a `_Pair` wherever they differ. With `loose`, what cannot agree becomes `Undefined`."""
    try:
        return _pair_up(values, recorders, loose, carried)
    except MismatchError as error:
        if loose:
            return Undefined(str(error))
        raise


def _pair_up(values: Sequence[Any], recorders: Sequence[Any], loose: bool, carried: bool) -> Any:
    first, second = values
    if first is second and not (carried and nest.leaves(first, Tensor)):
        return first
    if _is_same(first, second) and not isinstance(first, Tensor) and nest.children(first) is None:
        return first
    if loose and any(x is None or isinstance(x, Optional) for x in values) and _can_be_optional(values):
        values = first, second = [x if isinstance(x, Optional) else _as_optional(x) for x in values]
    absent = [isinstance(x, Undefined) or x is EMPTY or (loose and x is None) for x in values]
    spoiled = [x for x in values if isinstance(x, Undefined) and x.reason]
    if spoiled or all(absent):
        return (*spoiled, second)[0]
    if all(isinstance(x, (list, TensorArray)) for x in values) and not _same_length(first, second):
        values = [_as_array(x, recorder) for x, recorder in zip(values, recorders)]
    model = values[absent[0]]
    if (items := nest.children(model)) is not None:
        gap = EMPTY if isinstance(model, TensorArray) else Undefined()
        sides: list[Any] = [dict.fromkeys(items, gap) if no else nest.children(x) for x, no in zip(values, absent)]
        if None not in sides and sides[0].keys() == sides[1].keys():
            pairs = {key: _paired([side[key] for side in sides], recorders, loose, carried) for key in items}
            return nest.refilled(model, pairs)
    present = [x for x, missing in zip(values, absent) if not missing]
    kinds: list[Any] = [x._spec if isinstance(x, Tensor) else number_dtype(x) for x in present]
    tensors = [x for x in present if isinstance(x, Tensor)]
    ranks = {x.ndim for x in tensors}
    if None not in kinds and (len(ranks) < 2 or all(x._spec.size == 1 for x in tensors)):
        return _Pair(values, result_dtype(kinds), max(ranks, default=0))
    if any(absent) and loose:
        return model
    raise MismatchError(f"one path gives {_describe(first)} and the other {_describe(second)}")


def _can_be_optional(values: Sequence[Any]) -> bool:
    return not any(isinstance(x, Undefined) or x is EMPTY for x in values)


def _as_optional(value: Any) -> Optional:
    return Optional(Undefined(), True) if value is None else Optional(value, False)


def _same_length(first: Any, second: Any) -> bool:
    return isinstance(first, list) and isinstance(second, list) and len(first) == len(second)


def _as_array(value: Any, recorder: Any) -> TensorArray:
    try:
        with using(recorder=recorder):
            return value if isinstance(value, TensorArray) else TensorArray(value)
    except TypeError as error:
        raise MismatchError(f"a list has different lengths on two paths, and {error}") from None


def _settled(merged: Any, results: Sequence[Tensor], holders: Sequence[Any]) -> Any:
    """Put an op's results in their places, and return the part of the nest that the caller asked for."""
    returned, held = nest.replace(merged, _Pair, results)
    for holder, value in zip(holders, held, strict=True):
        put_in(holder, value)
    return optional.unwrapped(returned)


# What callers use.


def cond(condition: Any, if_true: Callable[[], Any], if_false: Callable[[], Any], *, loose: bool = False) -> Any:
    """What one of the two functions returns."""
    if STATE.recorder is None or not isinstance(condition, Tensor):
        return if_true() if truth(condition) else if_false()
    condition = held_by(predicate(condition))
    builders, returned, after = [RegionBuilder(), RegionBuilder()], [], []
    for builder, branch in zip(builders, (if_true, if_false)):
        with builder.recording():
            value = branch()
            returned.append(_frozen(optional.wrapped(value) if loose else value, builder))
            after.append({key: builder.holds(holder) for key, (holder, _) in builder.written.items()})
    written = builders[0].written | builders[1].written
    held = [[side.get(key, before) for key, (_, before) in written.items()] for side in after]
    merged = [_paired(returned, builders, loose), _paired(held, builders, False)]
    finished = []
    for side, builder in enumerate(builders):
        with using(recorder=builder):
            outputs = [pair.tensor(side, builders[0]) for pair in nest.leaves(merged, _Pair)]
        finished.append(builder.finish(outputs))
    regions, (first, second) = zip(*finished)
    results = if_(condition, *first, *second, regions=regions)
    return _settled(merged, results, [holder for holder, _ in written.values()])


def _frozen(value: Any, builder: RegionBuilder) -> Any:
    """`value`, safe from the undoing of the region's writes to the outer objects in it."""
    if id(value) in builder.written:
        return builder.holds(value)
    return nest.map_children(lambda item: _frozen(item, builder), value)


class _Carried:
    """A loop's first value at one place, and the axes along which its size changes from pass to pass."""

    def __init__(self, first: Tensor, varying: frozenset[int] = frozenset()) -> None:
        self.first = first
        self.varying = varying

    def enter(self, builder: RegionBuilder) -> Tensor:
        shape = tuple(unknown() if axis in self.varying else size for axis, size in enumerate(self.first.dims))
        return builder.carry(Spec(shape, self.first.dtype))


def loop(condition: Any, step: Callable[[Any], tuple[Any, Any]], state: Any, *, loose: bool = False) -> Any:
    """The last state. While the condition holds, `step` takes the state and returns the next condition and state.

    Under a recorder `step` is traced again whenever it changes a type, a size or a Python value that it was given.
    """
    if STATE.recorder is None:
        while truth(condition):
            condition, state = step(state)
        return state
    condition = held_by(predicate(condition))
    holders: list[Any] = []
    start: list[Any] = [_carried(optional.wrapped(state) if loose else state), []]
    for _ in range(_MOST_TRACES):
        builder = RegionBuilder()
        with builder.recording():
            carried = nest.leaves(start, _Carried)
            entered = [x.enter(builder) for x in carried]
            given = nest.replace(start, _Carried, entered)
            own, held = nest.replace(start, _Carried, map(held_by, entered))
            for holder, value in zip(holders, held):
                put_in(holder, value)
            again, returned = step(optional.unwrapped(own))
            returned = optional.wrapped(returned) if loose else returned
            again = held_by(predicate(again))
            after = [_frozen(returned, builder), [builder.holds(holder) for holder in holders]]
        fresh = [holder for holder, _ in builder.written.values() if not any(holder is known for known in holders)]
        if fresh:
            holders += fresh
            start[1] += [_carried(holder) for holder in fresh]
            continue
        firsts = nest.replace(start, _Carried, [x.first for x in carried])
        recorders = [STATE.recorder, builder]
        merged = [_paired(pair, recorders, free, True) for *pair, free in zip(firsts, after, (loose, False))]
        pairs = nest.leaves(merged, _Pair)
        with using(recorder=builder):
            outputs = [pair.tensor(1, builder) for pair in pairs]
        known = {id(x.first): (x, inner) for x, inner in zip(carried, entered)}
        widened = [_widened(pair, out, known, builder) for pair, out in zip(pairs, outputs)]
        start = nest.replace(merged, _Pair, widened)
        if widened == carried and _same_constants(start, given):
            region, lifted = builder.finish([again, *outputs])
            results = while_(condition, *[x.first for x in carried], *lifted, regions=(region,))
            return _settled(merged, results, holders)
    raise MismatchError("the types of the values that a loop carries change on every pass, so no graph can hold it")


def _carried(value: Any) -> Any:
    return nest.map_leaves(lambda x: _Carried(_distinct(x)) if isinstance(x, Tensor) else x, value)


def _distinct(x: Tensor) -> Tensor:
    return held_by(x) if x._storage.symbolic else ew.assign(x)


def _widened(pair: _Pair, out: Tensor, known: dict[int, tuple[_Carried, Tensor]], builder: RegionBuilder) -> _Carried:
    """The description of a carried value that fits both its first value and `out`: the old one, if that does."""
    old, inner = known.get(id(pair.values[0]), (None, out))
    first = pair.tensor(0, builder)
    if old is None or first is not old.first:
        return _Carried(first, frozenset(i for i, size in enumerate(first.dims) if size != out.dims[i]))
    varying = old.varying | {axis for axis, size in enumerate(inner.dims) if size != out.dims[axis]}
    return old if varying == old.varying else _Carried(first, varying)


def _same_constants(start: Any, given: Any) -> bool:
    """Whether the body was traced with the Python values that it would be given now."""
    now = [x for x in nest.leaves(start) if not isinstance(x, _Carried)]
    before = [x for x in nest.leaves(given) if not isinstance(x, Tensor)]
    return len(now) == len(before) and all(
        _is_same(a, b) or isinstance(b, Undefined) for a, b in zip(now, before, strict=True)
    )


def while_loop(test: Callable[..., Any], body: Callable[..., Any], values: Sequence[Any]) -> list[Any]:
    """`while test(*values): values = body(*values)`."""

    def step(state: list[Any]) -> tuple[Any, list[Any]]:
        returned = body(*state)
        state = list(returned) if isinstance(returned, (list, tuple)) else [returned]
        if len(state) != len(values):
            raise ValueError(f"while_loop: the body returns {len(state)} values for {len(values)} loop variables")
        return test(*state), state

    return loop(test(*values), step, list(values))  # type: ignore[no-any-return]
