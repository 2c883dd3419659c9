import numpy as np
import pytest
from kernel_checks import check, every_dot, generated

from yuloh.compiler import chaining
from yuloh.devices.cpu import host
from yuloh.ops import elementwise as ew
from yuloh.ops.conv import conv
from yuloh.ops.movement import concat

POINTWISE = {"strides": (1, 1), "pads": ((0, 0), (0, 0)), "dilations": (1, 1), "groups": 1}
SAME = {"strides": (1, 1), "pads": ((1, 1), (1, 1)), "dilations": (1, 1)}


@pytest.fixture(autouse=True)
def at_any_size(monkeypatch):
    monkeypatch.setattr(chaining, "_LEAST_BYTES", 0)
    monkeypatch.setattr(chaining, "_LINES_PER_REPEAT", 0)


def operands(rng, shape, wide, window):
    """An image, and the weights that expand, filter and project it."""
    shapes = (wide, shape[-1], 1, 1), (wide, 1, *window), (shape[-1], wide, 1, 1), (wide, 1, 1)
    x = rng.standard_normal(shape, np.float32).transpose(0, 3, 1, 2)
    return [x], [rng.standard_normal(each, np.float32) / 4 for each in shapes]


def block(x, expand, taps, project, bias, geometry=SAME):
    wide = ew.maximum(conv(x, expand, **POINTWISE) + bias, 0)
    filtered = ew.tanh(conv(wide, taps, **geometry, groups=taps.dims[0]) + bias)
    return conv(filtered, project, **POINTWISE), filtered, wide


def stages(labels):
    return max(label.count("|") + 1 for label in labels)


def test_any_window():
    rng = np.random.default_rng(0)
    for _ in range(20):
        pads = (int(rng.integers(7)), int(rng.integers(7))), (1, 1)
        geometry = {"strides": (int(rng.integers(1, 5)), 1), "pads": pads, "dilations": (int(rng.integers(1, 3)), 1)}
        shape, window = (int(rng.integers(1, 4)), int(rng.integers(9, 40)), 19, 6), (int(rng.integers(2, 6)), 3)
        x, weights = operands(rng, shape, 37, window)
        assert stages(check(lambda *x, geometry=geometry: block(*x, geometry)[0], x, host.target(), weights)) == 3


@pytest.mark.parametrize(
    ("finish", "count"),
    [
        (lambda x, out, filtered, wide: out + x, 3),
        (lambda x, out, filtered, wide: concat(x, ew.tanh(out), axis=1), 3),
        (lambda x, out, filtered, wide: (out, filtered), 2),
        (lambda x, out, filtered, wide: (out, wide), 2),
        (lambda x, out, filtered, wide: (out, filtered + wide), 1),
    ],
)
def test_what_others_read_is_stored_whole(finish, count):
    x, weights = operands(np.random.default_rng(1), (2, 21, 19, 6), 37, (3, 3))
    assert stages(check(lambda x, *rest: finish(x, *block(x, *rest)), x, host.target(), weights)) == count


@every_dot
def test_a_chain_changes_no_bit(target, monkeypatch):
    x, weights = operands(np.random.default_rng(2), (1, 21, 19, 64), 80, (3, 3))
    (got,), labels = generated(lambda *x: block(*x)[0], x, target, weights, "bfloat16")
    monkeypatch.setattr(chaining, "_LEAST_BYTES", 1 << 40)
    (want,), apart = generated(lambda *x: block(*x)[0], x, target, weights, "bfloat16")
    assert (stages(labels), stages(apart)) == (3, 1)
    np.testing.assert_array_equal(got, want)
