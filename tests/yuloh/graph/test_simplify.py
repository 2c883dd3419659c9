import numpy as np
import pytest
from kernel_checks import check, graph_of

from yuloh.devices.cpu import host
from yuloh.graph.simplify import simplify
from yuloh.ops import elementwise as ew
from yuloh.ops.conv import conv, conv_by_input
from yuloh.ops.matmul import gemm

GEOMETRY = {"strides": (2, 2), "pads": ((0, 0), (0, 0)), "dilations": (1, 1), "groups": 1}
PRODUCTS = {
    "conv": (lambda x, w: conv(x, w, **GEOMETRY), (2, 3, 12, 12), (6, 3, 2, 2), (6, 1, 1)),
    "conv_by_input": (
        lambda x, w: conv_by_input(x, w, sizes=(6, 6), **GEOMETRY),
        (2, 4, 3, 3),
        (4, 6, 2, 2),
        (6, 1, 1),
    ),
    "gemm": (gemm, (2, 6, 4), (4, 6), (6,)),
}


def ops_left(function, *shapes):
    x, *constants = [np.random.default_rng(i).standard_normal(shape, np.float32) for i, shape in enumerate(shapes)]
    check(function, [x], host.target(), constants)
    graph = graph_of(function, [x], constants)
    return [node.op.name for node in simplify(graph, graph.captured)[0].nodes]


@pytest.mark.parametrize("name", PRODUCTS)
def test_constant_scales_and_shifts_fold_into_the_weight_and_one_bias(name):
    product, *shapes = PRODUCTS[name]
    assert ops_left(lambda x, w, c: 3 * ((product(x, w) - c) * ew.exp(c) + 1) + c, *shapes) == [name, "add"]


def test_a_product_with_two_readers_is_left_alone():
    def function(x, w, c):
        y = gemm(x, w)
        return ew.assign(y) * c, y

    assert ops_left(function, (5, 4), (4, 6), (6,)) == ["gemm", "multiply"]


def test_a_scale_for_each_row_is_not_taken_for_one_for_each_column():
    assert ops_left(lambda x, w, c: gemm(x, w) * c, (6, 4), (4, 6), (6, 1)) == ["gemm", "multiply"]


def test_two_constant_factors_become_one():
    assert ops_left(lambda x, c: c * (ew.tanh(x) * 0.25), (6, 4), (1,)) == ["tanh", "multiply"]


@pytest.mark.parametrize("factor", [(300,), (1,)])
def test_a_large_weight_is_not_copied_to_be_scaled(factor):
    shapes = (20, 256), (256, 300), (300,), factor
    assert ops_left(lambda x, w, c, s: ((gemm(x, w) - c) * s + 1) * 3, *shapes) == ["gemm", "multiply", "add"]
