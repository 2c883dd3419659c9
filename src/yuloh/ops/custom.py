"""Ops whose kernels come from a user's library."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from yuloh.core import dtypes, mutation
from yuloh.core.op import primitive
from yuloh.core.sizes import is_known, provably_unequal, unknown
from yuloh.core.spec import Spec
from yuloh.core.state import STATE, using
from yuloh.core.tensor import Tensor, array_of, from_array
from yuloh.ops import elementwise as ew

Counts = tuple[int, ...]  # how many tensors each slot holds
Likes = tuple[tuple[Spec, ...], ...]
# From the arguments, to what a function returned and what it left in those arguments that it may change.
Function = Callable[[list[Any]], tuple[list[Any] | None, list[Any]]]

_GRAD = "@GRAD"
_SAMPLE_SIZE = 5040


class Slot(NamedTuple):
    """An input or an output."""

    declared: str  # with marks such as `@VECTOR`

    @property
    def name(self) -> str:
        return self.declared.replace("@VECTOR", "").replace("@OPTIONAL", "").replace("@NEW", "")

    @property
    def is_list(self) -> bool:
        return "@VECTOR" in self.declared

    @property
    def is_optional(self) -> bool:
        return "@OPTIONAL" in self.declared

    def packed(self, group: Sequence[Any]) -> Any:
        """As a function has it: a list, one value, or None."""
        return None if not group and (self.is_optional or not self.is_list) else [*group] if self.is_list else group[0]


@dataclasses.dataclass(eq=False, repr=False)
class Definition:
    """One op, or one order of its gradient. Each function takes the inputs and then the attributes."""

    name: str
    inputs: list[Slot]
    outputs: list[Slot]
    attributes: dict[str, str]  # each with a type of the table of signatures, and `[]` after it for a list
    in_place: dict[int, int]  # by an output's position, that of the input which it overwrites
    kernel: Function
    infer_shapes: Function | None
    infer_dtypes: Function | None
    gradient: Definition | None = None

    def __repr__(self) -> str:
        return self.name

    def arguments(self, flat: Sequence[Any], counts: Counts, values: Sequence[Any]) -> list[Any]:
        return [*map(Slot.packed, self.inputs, grouped(flat, counts)), *values]

    def output_counts(self, counts: Counts, total: int) -> Counts:
        """A list that overwrites no input has all that the other outputs leave of `total`."""
        found = [counts[self.in_place[at]] if at in self.in_place else 1 for at in range(len(self.outputs))]
        for at, slot in enumerate(self.outputs):
            if slot.is_list and at not in self.in_place:
                found[at] = max(found[at] + total - sum(found), 0)
        return tuple(found)

    def completed(self, returned: Sequence[Any], inputs: Sequence[Any], like: Likes | None = None) -> list[Any]:
        """All the outputs in a row, from what a function returned: that may leave out those that are `inputs`."""
        overwritten = {at: listed(inputs[source]) for at, source in self.in_place.items()}
        counts = tuple(len(listed(x)) for x in inputs[: len(self.inputs)])
        total = len(returned) + sum(map(len, overwritten.values()))
        wanted = self.output_counts(counts, total) if like is None else tuple(map(len, like))
        if total == sum(wanted):
            rest = iter(returned)
            return [x for at, n in enumerate(wanted) for x in overwritten.get(at) or itertools.islice(rest, n)]
        if len(returned) == len(wanted) and max(wanted) <= 1:  # with a placeholder for each that is absent
            return list(itertools.compress(returned, wanted))
        if len(returned) != sum(wanted):
            raise ValueError(f"{self}: it declares {sum(wanted)} outputs, but a function returned {len(returned)}")
        return list(returned)


LOADED: dict[str, Definition] = {}


def listed(given: Any) -> list[Any]:
    return [] if given is None else list(given) if isinstance(given, (list, tuple)) else [given]


def grouped(flat: Sequence[Any], counts: Counts) -> list[list[Any]]:
    rest = iter(flat)
    return [list(itertools.islice(rest, count)) for count in counts]


def _computed(
    op: Definition, arrays: Sequence[np.ndarray], counts: Counts, values: Sequence[Any], like: Likes | None
) -> list[Any]:
    """The kernel's results, with None for each that it left without a value."""
    groups = enumerate(grouped(arrays, counts))
    arrays = [x.copy() if at in op.in_place.values() else x for at, group in groups for x in group]
    given = op.arguments(arrays, counts, values)
    outputs = [given[op.in_place[at]] if at in op.in_place else None for at in range(len(op.outputs))]
    returned, after = op.kernel([*given, *outputs])
    if len(after) > len(given):  # it has a pointer to each output
        returned = after[len(given) :]
    inputs = [old if new is None else new for old, new in zip(given, [*after, *[None] * len(given)])]
    return op.completed(returned or [], inputs, like)


def _inferred(op: Definition, function: Function | None, given: list[Any], counts: Counts, values: Any) -> list[Any]:
    """The outputs' shapes or types, from those of the inputs."""
    if function is not None:
        returned = function(op.arguments(given, counts, values))[0] or []
    elif len(op.in_place) == len(op.outputs):
        returned = []
    elif len(given) == len(op.outputs) == 1:
        returned = given
    else:
        raise ValueError(f"{op}: in a graph it needs SetInferShapeFn and SetInferDtypeFn, as it has several tensors")
    return op.completed(returned, grouped(given, counts))


def _shapes(op: Definition, operands: Sequence[Spec], counts: Counts, values: Any) -> list[Any]:
    def when_unknown_is(size: int) -> list[Any]:
        shapes = [[each if is_known(each) else size for each in x.shape] for x in operands]
        return _inferred(op, op.infer_shapes, shapes, counts, values)

    if op.infer_shapes is None:
        return _inferred(op, None, [x.shape for x in operands], counts, values)
    # A function may do sums with the -1 of an unknown size. What does not depend on it is the same for a real one.
    shapes = others = when_unknown_is(-1)
    if not all(is_known(*x.shape) for x in operands):
        with contextlib.suppress(OSError):
            others = when_unknown_is(_SAMPLE_SIZE)
    return [tuple(a if a == b >= 0 else unknown() for a, b in zip(*pair, strict=True)) for pair in zip(shapes, others)]


@primitive(pure=False)
def custom_op(*operands: Spec, op: Definition, counts: Counts, values: tuple[Any, ...], like: Likes | None) -> Any:
    """A call in a graph. A gradient's results are `like` what they are the gradients of."""
    if like is not None:
        return [spec for group in like for spec in group]
    types = _inferred(op, op.infer_dtypes, [x.dtype for x in operands], counts, values)
    return list(map(Spec, _shapes(op, operands, counts, values), types))


@custom_op.kernel
def _custom_numpy(*arrays: np.ndarray, op: Definition, counts: Counts, values: Any, like: Likes | None) -> Any:
    operands = [Spec(x.shape, dtypes.as_dtype(x.dtype)) for x in arrays]
    specs = custom_op.infer(*operands, op=op, counts=counts, values=values, like=like)
    results = _computed(op, arrays, counts, values, like)
    for at, (x, spec) in enumerate(zip(results, specs, strict=True)):
        if x is None:
            results[at] = np.zeros([size if is_known(size) else 0 for size in spec.shape])
        elif x.ndim != spec.ndim or any(map(provably_unequal, x.shape, spec.shape)):
            raise ValueError(f"{op}: its kernel gave the shape {list(x.shape)} for an output that should be {spec}")
        elif like is None and x.dtype != spec.dtype.numpy:
            raise ValueError(f"{op}: its kernel gave {x.dtype} for an output that should be {spec}")
    return results


@custom_op.gradient
def _custom_vjp(
    grads: Any, *operands: Tensor, out: Any, op: Definition, counts: Counts, values: Any, like: Likes | None
) -> list[Tensor | None]:
    if op.gradient is None:
        raise NotImplementedError(f"{op} has no gradient of its own, which PD_BUILD_DOUBLE_GRAD_OP would define")
    widths = op.output_counts(counts, len(out)) if like is None else tuple(map(len, like))
    inputs, outputs = grouped(operands, counts), grouped(out, widths)
    known = {slot.name: group for slot, group in zip([*op.inputs, *op.outputs], [*inputs, *outputs])}
    known |= {op.inputs[source].name: outputs[at] for at, source in op.in_place.items()}
    known |= {slot.name + _GRAD: group for slot, group in zip(op.outputs, grouped(grads, widths))}
    specs = {slot.name + _GRAD: tuple(x.spec for x in group) for slot, group in zip(op.inputs, inputs)}
    given, attrs = [known[slot.name] for slot in op.gradient.inputs], dict(zip(op.attributes, values))
    like = tuple(specs[slot.name] for slot in op.gradient.outputs)
    found = custom_op(
        *itertools.chain(*given),
        op=op.gradient,
        counts=tuple(map(len, given)),
        values=tuple(attrs[name] for name in op.gradient.attributes),
        like=like,
    )
    by_name = dict(zip([slot.name for slot in op.gradient.outputs], grouped(found, tuple(map(len, like)))))
    return [x for slot, count in zip(op.inputs, counts) for x in by_name.get(slot.name + _GRAD, [None] * count)]


@primitive()
def _custom_results(*tensors: Spec, op: Definition, counts: Counts, values: tuple[Any, ...]) -> list[Spec]:
    """Puts the results of an eager call, which follow its operands here, on the tape."""
    return list(tensors[sum(counts) :])


_custom_results.kernel(lambda *arrays, op, counts, values: arrays[sum(counts) :])


@_custom_results.gradient
def _results_vjp(grads: Any, *tensors: Tensor, out: Any, op: Definition, counts: Counts, values: Any) -> Any:
    found = _custom_vjp(grads, *tensors[: sum(counts)], out=out, op=op, counts=counts, values=values, like=None)
    return [*found, *[None] * len(out)]


def _attribute(op: Definition, name: str, kind: str, value: Any) -> Any:
    if kind.endswith("[]") and isinstance(value, (list, tuple, np.ndarray)):
        return tuple(_attribute(op, name, kind[:-2], item) for item in value)
    value = value.item() if isinstance(value, (np.generic, Tensor)) else value
    accepted: Any = {"bool": int, "i32": int, "i64": int, "f32": (int, float), "f64": (int, float), "str": str}
    if not isinstance(value, accepted.get(kind, ())):
        raise TypeError(f"{op}: its attribute {name} has the type {kind}, and cannot be {value!r}")
    if kind[0] == "i" and not -(bound := 1 << int(kind[1:]) - 1) <= value < bound:
        raise ValueError(f"{op}: its attribute {name} has the type {kind}, which does not hold {value}")
    return {"b": bool, "i": int, "f": float, "s": str}[kind[0]](value)


def call(op: Definition, inputs: Sequence[Any], attrs: Mapping[str, Any]) -> list[list[Tensor]]:
    """The tensors of each output. Each input is a tensor, a list of them, or None."""
    groups = list(map(listed, inputs))
    for slot, group in zip(op.inputs, groups, strict=True):
        fits = len(group) == 1 or (slot.is_list if group else slot.is_optional)
        if not fits or not all(isinstance(x, Tensor) for x in group):
            raise TypeError(f"{op}: its input {slot.name} must be a {'list of tensors' if slot.is_list else 'tensor'}")
    values = tuple(_attribute(op, name, kind, attrs.get(name)) for name, kind in op.attributes.items())
    counts = tuple(map(len, groups))
    with using(autocast=None, grad_enabled=STATE.grad_enabled and op.gradient is not None):
        # The gradient must not read a tensor that is about to be overwritten.
        operands = [ew.assign(x) if at in op.in_place.values() else x for at, xs in enumerate(groups) for x in xs]
        if STATE.recorder is not None:
            results = custom_op(*operands, op=op, counts=counts, values=values, like=None)
        else:  # many an op tells its shapes only by running
            arrays = _computed(op, list(map(array_of, operands)), counts, values, None)
            results = [from_array(np.zeros(0, np.float32) if x is None else x) for x in arrays]
            if STATE.grad_enabled and not all(x.stop_gradient for x in operands):
                results = _custom_results(*operands, *results, op=op, counts=counts, values=values)
    outputs = grouped(results, op.output_counts(counts, len(results)))
    for at, source in op.in_place.items():
        outputs[at] = [mutation.write(op.name, *pair) for pair in zip(groups[source], outputs[at])]
    return outputs
