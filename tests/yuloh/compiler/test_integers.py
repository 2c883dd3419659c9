import numpy as np
import pytest
from kernel_checks import every_dot, generated, graph_of, reference

from yuloh.compiler.integers import as_levels, with_integer_products
from yuloh.core import dtypes
from yuloh.devices.cpu import host
from yuloh.ops import elementwise as ew
from yuloh.ops.activation import clamp
from yuloh.ops.conv import conv
from yuloh.ops.matmul import gemm, swapped

STEP = 2.0**-5  # so that no way of dividing by it rounds
HOW = {"strides": (1, 1), "pads": ((1, 1), (1, 1)), "dilations": (1, 1), "groups": 1}


def rounded(x, low=-128, high=127):
    return clamp(ew.rint(x / STEP), low, high) * STEP


def quantized(rng, *shape, axis):
    """As batch norm leaves a weight: each channel has a step of its own, and need not reach the top level."""
    along = [size if each == axis else 1 for each, size in enumerate(shape)]
    levels = np.rint(rng.uniform(-1, 1, shape) * rng.integers(0, 128, along))
    return (levels * rng.standard_normal(along)).astype(np.float32)


def is_found(function, x, *weights):
    graph = graph_of(function, [x], weights)
    return with_integer_products(graph, graph.captured) is not None


def check_exact(function, x, weights, target):
    assert is_found(function, x, *weights)
    (got,), _ = generated(function, [x], target, weights, "int8")
    (want,) = reference(function, [each.astype("float64") for each in (x, *weights)])
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-5 * np.abs(want).max())


@every_dot
def test_a_quantized_layer_gives_the_same_numbers_on_integers(target):
    rng = np.random.default_rng(0)
    x, weight = rng.standard_normal((2, 9, 6, 7), np.float32) * 2, quantized(rng, 45, 9, 3, 3, axis=0)
    check_exact(lambda x, weight: ew.maximum(conv(rounded(x), weight, **HOW) + 1, 0), x, [weight], target)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, w: gemm(swapped(rounded(x)), w),
        lambda x, w: gemm(x + (rounded(x) - x), w),
        lambda x, w: gemm(ew.sign(x) * ew.floor(ew.minimum(ew.abs(x * 32), 127) + 0.5) * 3 / 127, w),
        lambda x, w: gemm(rounded(x), rounded(x * 2)),
        lambda x, w: gemm(gemm(rounded(x), w), w + ew.sin(w)),
    ],
    ids=["viewed", "straight-through", "ties-out", "two-activations", "then-a-float-layer"],
)
def test_each_spelling(function):
    rng = np.random.default_rng(1)
    check_exact(function, rng.standard_normal((70, 70), np.float32), [quantized(rng, 70, 70, axis=1)], host.target())


def test_what_does_not_fit_int8_stays_in_floats():
    rng = np.random.default_rng(2)
    x, weight = rng.standard_normal((70, 70), np.float32), quantized(rng, 70, 70, axis=1)
    assert not is_found(lambda x, w: gemm(rounded(x, 0, 255), w), x, weight)
    assert not is_found(lambda x, w: gemm(rounded(x, -127.5, 127), w), x, weight)
    assert not is_found(lambda x, w: gemm(clamp(x, -128, 127) * STEP, w), x, weight)
    assert not is_found(lambda x, w: gemm(rounded(x), w), x, x)


def test_levels_span_the_whole_of_int8_and_no_more():
    levels, steps = as_levels(np.array([[-128, 127, 1], [0, 0, 0]], np.float32) * 0.1, 0)
    assert levels.tolist() == [[-128, 127, 1], [0, 0, 0]]
    assert steps[0] == pytest.approx(0.1)
    for line in ([-128, 128, 1], [1, np.inf, 0], [1, np.nan, 0]):
        assert as_levels(np.array([line], np.float32), 0) is None


@every_dot
def test_levels_pass_between_layers_of_several_blocks(target):
    """The second layer is deeper than one block, and its weights have one sign, so that their sums are large."""
    rng = np.random.default_rng(3)
    first, second = np.rint(rng.uniform(-2, 2, (180, 8, 3, 3))), np.abs(quantized(rng, 70, 180, 3, 3, axis=0))

    def layers(x, first, second):
        return conv(rounded(conv(rounded(x), first, **HOW) / 5), second, **HOW)

    check_exact(layers, rng.standard_normal((1, 8, 5, 7), np.float32), [first.astype("float32"), second], target)


def test_stored_levels_are_multiplied_where_they_are():
    """Batch norm follows, and another layer widens its own levels for a float product."""
    rng = np.random.default_rng(4)
    x, steps = rng.standard_normal((70, 70), np.float32), rng.uniform(0.5, 2, 70).astype("float32")
    weights = [*rng.integers(-128, 128, (2, 70, 70), np.int8), steps]

    def layers(x, first, second, steps):
        first, second = [ew.cast(levels, dtype=dtypes.float32) * steps / 127 for levels in (first, second)]
        return gemm((gemm(rounded(x), first) - steps) * -steps + 1, second)

    graph = graph_of(layers, [x], weights)
    rewritten, constants = with_integer_products(graph, graph.captured)
    assert sum(var in constants for var in graph.captured if var.spec.ndim == 2) == 1
    assert [node.op.name for node in rewritten.nodes][-4:] == ["gemm", "multiply", "add", "gemm"]
    ((got,), _), (want,) = generated(layers, [x], host.target(), weights), reference(layers, [x, *weights])
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-5 * np.abs(want).max())
