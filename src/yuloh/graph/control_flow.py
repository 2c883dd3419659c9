"""Branches and loops. On real tensors they simply run; under a recorder they become the ops `if` and `while`.

Their values may be nests of tensors, arrays and Python values. What differs between the paths becomes a tensor, and
a list whose length differs a `TensorArray`. In-place changes to outer tensors and arrays are carried out too.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from yuloh.core import dtypes, tape
from yuloh.core.backward import gradients
from yuloh.core.dtypes import DType
from yuloh.core.errors import ArgumentError
from yuloh.core.op import Op, primitive
from yuloh.core.promotion import number_dtype, result_dtype
from yuloh.core.sizes import Shape, Sym, is_known, provably_unequal, substitute, symbols_in, unknown
from yuloh.core.spec import Spec
from yuloh.core.state import STATE, using
from yuloh.core.tensor import Tensor, array_of, from_array, wrap
from yuloh.graph import nest
from yuloh.graph.regions import Region, RegionBuilder, held_by, put_in
from yuloh.graph.replay import replay
from yuloh.graph.tensor_array import EMPTY, TensorArray, as_tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import full
from yuloh.ops.movement import reshape

_MOST_TRACES = 12  # of one loop's body, while the types of what it carries settle
_KEY_STEP = 0x9E3779B97F4A7C15 >> 2


class Undefined:
    """A variable with no value on some path. Where the other path has a tensor, this one gets zeros."""

    def __init__(self, reason: str = "") -> None:
        self.reason = reason


class MismatchError(ValueError, TypeError):
    """Two paths give values that no one tensor can stand for."""


def _truth(x: Any) -> bool:
    return bool(array_of(_predicate(x)).item()) if isinstance(x, Tensor) else bool(x)


def _predicate(value: Any) -> Tensor:
    x = as_tensor(value)
    if provably_unequal(x._spec.size, 1):
        raise ValueError(f"a condition must have one element, but this one is {x._spec}; reduce it with any() or all()")
    return ew.to(x if is_known(*x.dims) else reshape(x, shape=()), dtypes.bool_)


# The ops.


def _seen_outside(region: Region, shape: Shape) -> list[Any]:
    """`shape` in the sizes of the caller, with None for those that only the region knows."""
    bound = region.bound
    return [substitute(size, bound) if bound.keys() >= set(symbols_in(size)) else None for size in shape]


@primitive("if")
def if_(condition: Spec, *operands: Spec, regions: tuple[Region, Region]) -> list[Spec]:
    """Runs the first region or the second. The operands are the inputs of one, then those of the other."""
    results = []
    for pair in zip(regions[0].graph.outputs, regions[1].graph.outputs, strict=True):
        sizes = zip(*[_seen_outside(region, var.spec.shape) for region, var in zip(regions, pair)])
        results.append(Spec(tuple(a if a == b and a is not None else unknown() for a, b in sizes), pair[0].spec.dtype))
    return results


@primitive("while")
def while_(condition: Spec, *operands: Spec, regions: tuple[Region]) -> list[Spec]:
    """The region takes the operands, and returns the next condition and the next values of the first few."""
    (body,) = regions
    carried = [var.spec for var in body.graph.inputs[: len(body.graph.outputs) - 1]]
    shapes = [tuple(unknown() if size is None else size for size in _seen_outside(body, x.shape)) for x in carried]
    return [Spec(shape, x.dtype) for shape, x in zip(shapes, carried)]


def _run_if(condition: Tensor, *operands: Tensor, regions: tuple[Region, Region]) -> list[Tensor]:
    split = len(regions[0].graph.inputs)
    region, inputs = (regions[0], operands[:split]) if _truth(condition) else (regions[1], operands[split:])
    return replay(region.graph, inputs, region.bound)


def _run_while(condition: Tensor, *operands: Tensor, regions: tuple[Region]) -> list[Tensor]:
    (body,) = regions
    values, count = list(operands), len(body.graph.outputs) - 1
    while _truth(condition):
        condition, *values[:count] = replay(body.graph, values, body.bound)
        for position in body.graph.keys:
            seed, drawn = array_of(values[position]).tolist()
            values[position] = from_array(np.array([(seed + _KEY_STEP) % (1 << 63), drawn], np.int64))
    return values[:count]


class _Bound(NamedTuple):
    """A function of tensors, with its attributes where `substitute` finds their sizes."""

    function: Callable[..., list[Tensor]]
    attrs: tuple[tuple[str, Any], ...]


@primitive()
def pull_back_by_rerun(*tensors: Spec, of: _Bound, wanted: tuple[bool, ...]) -> list[Spec]:
    """The wanted gradients of a function, from its operands and those of its inexact results, found on the tape."""
    return [x for x, need in zip(tensors, wanted) if need]


def _run_pull_back(*tensors: Tensor, of: _Bound, wanted: tuple[bool, ...]) -> list[Tensor]:
    again = STATE.grad_enabled
    operands, twins = list(tensors[: len(wanted)]), []
    for position in np.flatnonzero(wanted):
        x = operands[position]
        operands[position] = twin = wrap(x._storage, x._spec)
        tape.attach(twin, (tape.Identity([None if x.stop_gradient else tape.edge_of(x)]), 0))
        twins.append(twin)
    with using(grad_enabled=True):
        results = [x for x in of.function(*operands, **dict(of.attrs)) if x.dtype.is_inexact]
    seeds = [(x, grad) for x, grad in zip(results, tensors[len(wanted) :], strict=True) if not x.stop_gradient]
    found = gradients(seeds, twins, retain=again, create_graph=again)
    return [tape.zeros(x._spec) if grad is None else grad for x, grad in zip(twins, found)]


def define_by_function(op: Op, function: Callable[..., list[Tensor]]) -> None:
    """Give a primitive its kernel, and gradients of any order, from a function of real tensors."""
    op.on_tensors = function

    @op.kernel
    def kernel(*arrays: np.ndarray, **attrs: Any) -> list[np.ndarray]:
        with using(recorder=None, grad_enabled=False, autocast=None):
            return [np.array(array_of(x), order="C") for x in function(*map(from_array, arrays), **attrs)]

    @op.gradient
    def vjp(grads: Sequence[Any], *operands: Tensor, needs: tuple[bool, ...], **attrs: Any) -> list[Tensor | None]:
        given = [grad for grad in grads if grad is not None and grad.dtype.is_inexact]
        found = iter(pull_back_by_rerun(*operands, *given, of=_Bound(function, tuple(attrs.items())), wanted=needs))
        return [next(found) if need else None for need in needs]


define_by_function(if_, _run_if)
define_by_function(while_, _run_while)
define_by_function(pull_back_by_rerun, _run_pull_back)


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
    return returned


# What callers use.


def cond(condition: Any, if_true: Callable[[], Any], if_false: Callable[[], Any], *, loose: bool = False) -> Any:
    """What one of the two functions returns."""
    if STATE.recorder is None or not isinstance(condition, Tensor):
        return if_true() if _truth(condition) else if_false()
    condition = held_by(_predicate(condition))
    builders, returned, after = [RegionBuilder(), RegionBuilder()], [], []
    for builder, branch in zip(builders, (if_true, if_false)):
        with builder.recording():
            value = branch()
            returned.append(_frozen(value, builder))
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
    items = nest.children(value) or {}
    frozen = {key: _frozen(item, builder) for key, item in items.items()}
    return value if all(frozen[key] is item for key, item in items.items()) else nest.refilled(value, frozen)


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
        while _truth(condition):
            condition, state = step(state)
        return state
    condition = held_by(_predicate(condition))
    holders: list[Any] = []
    start: list[Any] = [_carried(state), []]
    for _ in range(_MOST_TRACES):
        builder = RegionBuilder()
        with builder.recording():
            carried = nest.leaves(start, _Carried)
            entered = [x.enter(builder) for x in carried]
            given = nest.replace(start, _Carried, entered)
            own, held = nest.replace(start, _Carried, map(held_by, entered))
            for holder, value in zip(holders, held):
                put_in(holder, value)
            again, returned = step(own)
            again = held_by(_predicate(again))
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

    return loop(test(*values), step, list(values))


@primitive("assert", pure=False)
def assert_(condition: Spec, *, message: str) -> list[Spec]:
    return []


@assert_.kernel
def _assert_numpy(condition: np.ndarray, *, message: str) -> list[np.ndarray]:
    if not condition.all():
        raise ArgumentError(message)
    return []


def require(condition: Tensor, message: str) -> None:
    """Raise when the graph runs, unless every element of `condition` holds."""
    assert_(condition, message=message)
