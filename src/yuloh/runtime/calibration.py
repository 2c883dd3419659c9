"""Post-training quantization of a graph: int8 operands for the products with constant weights, fitted to samples.

Each input channel has a step of its own, which is folded into the weight, as in SmoothQuant (Xiao et al., 2023).
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from yuloh.core import dtypes
from yuloh.core.state import using
from yuloh.core.tensor import Tensor, array_of, from_array
from yuloh.graph.builder import trace
from yuloh.graph.ir import Graph, Node, Var
from yuloh.graph.replay import decompose, replay
from yuloh.graph.rewrite import Pass, Rewriter
from yuloh.ops import elementwise as ew
from yuloh.ops.conv import conv2d, conv3d
from yuloh.ops.matmul import linear, matmul
from yuloh.runtime.executable import Executable

Samples = Sequence[Sequence[Tensor]]

_PRODUCTS = (conv2d, conv3d, matmul)
_TOP = 127
_PROBES = 2  # samples that the whole model runs on again, for each product
_MOVED = 0.75  # how much of the spread between channels moves from the input to the weight
_LEAST_DEPTH = 32  # a shallower product gains little, and suffers most


class Layer(NamedTuple):
    """`error` is the larger relative error that rounding it alone causes: in its own result, or in an output."""

    op: str
    weight_shape: tuple[int, ...]
    error: float
    is_quantized: bool


class _Rounding(NamedTuple):
    """An input is about `center + levels * step`. Both broadcast against it."""

    step: np.ndarray
    center: np.ndarray

    def levels(self, x: Tensor) -> Tensor:
        scaled = x * _constant(1 / self.step)
        shifted = scaled - _constant(self.center / self.step) if self.center.any() else scaled
        return ew.minimum(ew.maximum(ew.rint(shifted), -_TOP), _TOP)


def _constant(array: np.ndarray) -> Tensor:
    return from_array(np.array(array, np.float32, order="C"))


def _others(ndim: int, axis: int) -> tuple[int, ...]:
    return tuple(other for other in range(ndim) if other != axis % ndim)


class _Product:
    """The `axis` of its input's and its result's channels, and those of its weight's inputs and outputs."""

    def __init__(self, node: Node, weight: np.ndarray) -> None:
        self.node, self.weight = node, weight
        self.axis = -1 if node.op is matmul or node.attrs["data_format"].endswith("C") else 1
        self.inputs_axis, self.outputs_axis = (0, 1) if node.op is matmul and not node.attrs["transpose_y"] else (1, 0)
        self.trailing = (1,) * (weight.ndim - 2) if self.axis == 1 else ()  # what follows the channels
        self.is_padded = node.op is not matmul and (
            any(node.attrs["paddings"]) or node.attrs["padding_algorithm"] == "SAME"
        )
        self.source = node.inputs[0], self.axis
        self.moments = np.zeros(
            (4, weight.shape[self.outputs_axis])
        )  # the sums of the error and the result, and of their squares
        self.count = 0

    def fit(self, rounding: _Rounding) -> None:
        scaled = self.weight * np.expand_dims(rounding.step.ravel(), _others(self.weight.ndim, self.inputs_axis))
        peaks = np.abs(scaled).max(_others(scaled.ndim, self.outputs_axis), keepdims=True)
        self.steps = np.where(peaks > 1e-30, peaks / _TOP, 1)
        self.levels, self.rounding = np.rint(scaled / self.steps).astype(np.int8), rounding

    def of_levels(self, levels: Tensor) -> Tensor:
        """The product, but for a constant in each channel."""
        weight = ew.cast(from_array(self.levels), dtype=dtypes.float32) * _constant(self.steps)
        return self.node.op(levels, weight, **self.node.attrs)  # type: ignore[no-any-return]

    def compare(self, x: Tensor) -> None:
        wanted = array_of(self.node.op(x, from_array(self.weight), **self.node.attrs))
        error, axes = wanted - array_of(self.of_levels(self.rounding.levels(x))), _others(wanted.ndim, self.axis)
        self.moments += [
            np.power(each, power, dtype=np.float64).sum(axes) for power in (1, 2) for each in (error, wanted)
        ]
        self.count += wanted.size // wanted.shape[self.axis]

    @property
    def bias(self) -> np.ndarray:
        """What the centers add, and the mean of the rounding's error."""
        return (self.moments[0] / self.count).reshape(-1, *self.trailing)  # type: ignore[no-any-return]

    @property
    def error(self) -> float:
        """The root mean square of what rounding adds to the result, over that of the result's variation."""
        noise, signal = (self.moments[2:] - self.moments[:2] ** 2 / self.count).sum(1)
        return float(np.sqrt(max(noise, 0) / signal)) if signal > 0 else float("inf")


def _products(graph: Graph) -> Iterator[_Product]:
    for node in graph.nodes:
        if node.op in _PRODUCTS and node.inputs[1] in graph.captured:
            (x, y), weight = node.inputs, array_of(graph.captured[node.inputs[1]])
            is_plain = (
                weight.ndim == 2 and not node.attrs["transpose_x"] if node.op is matmul else node.attrs["groups"] == 1
            )
            if is_plain and x.spec.dtype is y.spec.dtype is dtypes.float32 and weight.size:
                product = _Product(node, weight)
                if weight.size // weight.shape[product.outputs_axis] >= _LEAST_DEPTH:
                    yield product


def _rounding(products: Sequence[_Product], low: np.ndarray, high: np.ndarray) -> _Rounding:
    """For an input that these share. Zeros that pad it must be level 0, so then it is not centered."""
    center = np.zeros_like(low) if any(each.is_padded for each in products) else (low + high) / 2
    reach = np.maximum(high - center, center - low)
    weights = np.max([np.abs(each.weight).max(_others(each.weight.ndim, each.inputs_axis)) for each in products], 0)
    # A channel that the samples hardly moved, or that hardly counts, is given room all the same.
    floors = [np.maximum(x, max(x.max() * 1e-3, 1e-20)) for x in (reach, weights)]
    step = floors[0] ** _MOVED / floors[1] ** (1 - _MOVED)
    step *= (floors[0] / step).max() / _TOP
    return _Rounding(*[x.reshape(-1, *products[0].trailing) for x in (step, center)])


def _each_input(
    graph: Graph, products: Sequence[_Product], samples: Samples
) -> Callable[[], Iterator[tuple[_Product, Tensor]]]:
    variables = list(dict.fromkeys(each.node.inputs[0] for each in products))
    executable = Executable(dataclasses.replace(graph, outputs=variables).pruned())

    def inputs() -> Iterator[tuple[_Product, Tensor]]:
        for sample in samples:
            found = dict(zip(variables, executable.run(sample, device=None)))
            yield from [(each, x) for each in products if (x := found[each.node.inputs[0]])._spec.size]

    return inputs


def quantized(graph: Graph, samples: Samples, tolerance: float) -> tuple[Graph, list[Layer]]:
    """The graph, whose weights must be constant, with rounding in each product that errs within `tolerance`."""
    graph = decompose(graph, lambda op: op is linear)
    products = list(_products(graph))
    inputs, ranges = _each_input(graph, products, samples), dict[tuple[Var, int], tuple[np.ndarray, np.ndarray]]()
    for each, x in inputs():
        array, (low, high) = array_of(x), ranges.get(each.source, (np.inf, -np.inf))
        axes = _others(array.ndim, each.axis)
        ranges[each.source] = np.minimum(array.min(axes), low), np.maximum(array.max(axes), high)
    if not all(np.isfinite(bounds).all() for bounds in ranges.values()):
        raise ValueError("on these samples the model computes values that are not finite, which no level can stand for")
    for source, bounds in ranges.items():
        sharing = [each for each in products if each.source == source]
        rounding = _rounding(sharing, *bounds)
        for each in sharing:
            each.fit(rounding)
    for each, x in inputs():
        each.compare(x)
    with using(grad_enabled=False):
        wanted = [replay(graph, sample) for sample in samples[:_PROBES]]
        errors = {
            each: max(each.error, _effect(_rewritten(graph, [each]), samples, wanted))
            for each in products
            if each.count
        }
    layers = [Layer(each.node.op.name, each.weight.shape, error, error <= tolerance) for each, error in errors.items()]
    return _rewritten(graph, [each for each, error in errors.items() if error <= tolerance]), layers


def _effect(graph: Graph, samples: Samples, wanted: Sequence[Sequence[Tensor]]) -> float:
    """The largest relative error of a float output whose shape stays. A model may magnify a layer's many times."""
    found, errors = [replay(graph, sample) for sample in samples[: len(wanted)]], [0.0]
    for olds, news in zip(zip(*wanted), zip(*found)):
        if olds[0].dtype.is_floating_point and all(a.dims == b.dims for a, b in zip(olds, news)):
            old, new = [np.concatenate([array_of(x).ravel() for x in each], dtype=np.float64) for each in (olds, news)]
            is_finite = np.isfinite(old)
            if size := np.linalg.norm(old[is_finite]):
                errors.append(
                    float(
                        np.nan_to_num(np.linalg.norm(new[is_finite] - old[is_finite]) / size, nan=np.inf, posinf=np.inf)
                    )
                )
    return max(errors)


def _rewritten(graph: Graph, chosen: Sequence[_Product]) -> Graph:
    rules, by_node = Pass("quantize"), {each.node: each for each in chosen}
    originals = iter([node for node in graph.nodes if node.op in _PRODUCTS])

    @rules.rule(*_PRODUCTS)
    def round_operands(rewriter: Rewriter, node: Node) -> Var | None:
        each = by_node.get(next(originals))
        if each is None:
            return None

        def add(function: Callable[[Tensor], Tensor], x: Var) -> Var:
            return rewriter.inline(trace(function, [x.spec]), [x])[0]

        if each.source not in rewriter.memo:
            rewriter.memo[each.source] = add(each.rounding.levels, node.inputs[0])
        return add(lambda levels: each.of_levels(levels) + _constant(each.bias), rewriter.memo[each.source])

    return rules(graph).graph
