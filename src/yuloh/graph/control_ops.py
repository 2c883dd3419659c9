"""The ops that hold regions, `if` and `while`, with their gradients; and `assert`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from yuloh.core import dtypes, tape
from yuloh.core.errors import ArgumentError
from yuloh.core.op import composite, primitive
from yuloh.core.sizes import Shape, is_known, provably_unequal, substitute, symbols_in, unknown
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor, array_of, from_array
from yuloh.graph.regions import Region
from yuloh.graph.replay import replay
from yuloh.graph.tensor_array import as_tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import full
from yuloh.ops.movement import reshape
from yuloh.ops.rerun import define_by_function

_KEY_STEP = 0x9E3779B97F4A7C15 >> 2


def truth(x: Any) -> bool:
    return bool(array_of(predicate(x)).item()) if isinstance(x, Tensor) else bool(x)


def predicate(value: Any) -> Tensor:
    x = as_tensor(value)
    if provably_unequal(x._spec.size, 1):
        raise ValueError(f"a condition must have one element, but this one is {x._spec}; reduce it with any() or all()")
    return ew.to(x if is_known(*x.dims) else reshape(x, shape=()), dtypes.bool_)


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


Runner = Callable[[Region, Sequence[Tensor]], list[Tensor]]


def _replay(region: Region, inputs: Sequence[Tensor]) -> list[Tensor]:
    return replay(region.graph, inputs, region.bound)


def _run_if(
    condition: Tensor, *operands: Tensor, regions: tuple[Region, Region], run: Runner = _replay
) -> list[Tensor]:
    split = len(regions[0].graph.inputs)
    return run(regions[0], operands[:split]) if truth(condition) else run(regions[1], operands[split:])


def _run_while(condition: Tensor, *operands: Tensor, regions: tuple[Region], run: Runner = _replay) -> list[Tensor]:
    (body,) = regions
    values, count = list(operands), len(body.graph.outputs) - 1
    while truth(condition):
        condition, *values[:count] = run(body, values)
        for position in body.graph.keys:
            seed, drawn = array_of(values[position]).tolist()
            values[position] = from_array(np.array([(seed + _KEY_STEP) % (1 << 63), drawn], np.int64))
    return values[:count]


define_by_function(if_, _run_if)
define_by_function(while_, _run_while)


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


@composite()
def without_gradient(out: Tensor, *inputs: Tensor, layer: str) -> Tensor:
    """A result that the `PyLayer` named `layer` made of `inputs`, in a graph that does not hold its `backward`."""
    return ew.assign(out)


@without_gradient.gradient
def _refuse_gradient(grad: Tensor, result: Spec, *inputs: Spec, layer: str) -> list[Tensor | None]:
    require(
        full(shape=(), value=False, dtype=dtypes.bool_),
        f"no gradient can pass the PyLayer {layer} in a saved model, or in a branch or loop of a graph, as its "
        "backward is not there; freeze what comes before it, or train the layer as it was written",
    )
    return [None, *map(tape.zeros, inputs)]
