import numpy as np
import pytest
from kernel_checks import check

from yuloh.devices.cpu import host
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce
from yuloh.ops.conv import conv
from yuloh.ops.movement import concat, strided_slice
from yuloh.ops.pool import repeat_pixels

POINTWISE = {"strides": (1, 1), "pads": ((0, 0), (0, 0)), "dilations": (1, 1), "groups": 1}


def normal(*shapes):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape, np.float32) for shape in shapes]


@pytest.mark.parametrize(
    ("cuts", "is_whole"),
    [
        ([(0, 8), (8, 32)], True),
        ([(None, 5), (5, -3), (-3, None)], True),
        ([(16, 32), (0, 16)], False),
        ([(0, 16), (0, 16)], False),
        ([(0, 8), (8, 24)], False),
    ],
)
def test_a_product_writes_its_own_slices_into_a_concat(cuts, is_whole):
    def function(x, weight):
        y = ew.tanh(conv(x, weight, **POINTWISE))
        parts = [strided_slice(y, axes=(1,), starts=(start,), ends=(end,), strides=(1,)) for start, end in cuts]
        return concat(*parts, ew.tanh(y), axis=1)

    x, weight = normal((2, 9, 7, 4), (32, 4, 1, 1))
    labels = check(function, [x.transpose(0, 3, 1, 2)], host.target(), [weight])
    assert (len(labels) == 1) == is_whole


@pytest.mark.parametrize("position", range(3))
def test_a_pointwise_convolution_comes_before_upsampling(position):
    def function(coarse, fine, weight):
        pieces = [fine, fine * 2]
        pieces.insert(position, repeat_pixels(coarse, factors=(2, 3)))
        return ew.tanh(conv(concat(*pieces, axis=1), weight, **POINTWISE) * 0.1)

    *images, weight = normal((2, 17, 4, 5), (2, 6, 8, 15), (20, 29, 1, 1))
    labels = check(function, images, host.target(), [weight])
    assert ("conv (1, 1) 1x40x17x20" in labels) == (position != 1)


@pytest.mark.parametrize(("batch", "side", "is_spared"), [(1, 24, True), (1, 6, False), (2, 24, False)])
def test_a_gate_scales_the_weight_of_a_large_image(batch, side, is_spared):
    def function(x, weight):
        return conv(x * ew.sigmoid(reduce.sum(x, axis=(2, 3), keepdim=True) * 0.1), weight, **POINTWISE)

    x, weight = normal((batch, side, side, 19), (5, 19, 1, 1))
    labels = check(function, [x.transpose(0, 3, 1, 2)], host.target(), [weight])
    assert any(label.endswith("multiply (5, 19, 1, 1)") for label in labels) == is_spared
