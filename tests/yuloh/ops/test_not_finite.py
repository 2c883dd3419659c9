"""An infinity gives its limit, and a NaN reaches only the results that depend on it."""

import numpy as np
import pytest
from scipy.special import softmax

import paddle
from paddle.nn import functional as F
from yuloh.core.shapes_only import SHAPES_ONLY
from yuloh.core.state import using
from yuloh.ops import elementwise as ew

INF = np.inf
SIZES = pytest.mark.parametrize("size", [2, 9001])


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape).astype("float32")


def leaf(values):
    return paddle.to_tensor(values, "float32", stop_gradient=False)


# By name: the limits at minus and plus infinity, those of the slope, and then the call, unless the name says it.
LIMITS = {
    **dict.fromkeys(["gelu", "silu", "swish", "mish", "hardswish", "softplus", "relu"], (0, INF, 0, 1)),
    "gelu_tanh": (0, INF, 0, 1, lambda x: F.gelu(x, True)),
    "flat_leaky_relu": (0, INF, 0, 1, lambda x: F.leaky_relu(x, 0.0)),
    "prelu": (-INF, INF, 0.25, 1, lambda x: F.prelu(x, paddle.full([1], 0.25))),
    "swiglu": (0, INF, 0, 1, lambda x: F.swiglu(x, paddle.ones_like(x))),
    **dict.fromkeys(["elu", "celu"], (-1, INF, 0, 1)),
    **dict.fromkeys(["softsign", "tanh", "hardtanh"], (-1, 1, 0, 0)),
    **dict.fromkeys(["sigmoid", "hardsigmoid"], (0, 1, 0, 0)),
    **dict.fromkeys(["tanhshrink", "softshrink", "hardshrink"], (-INF, INF, 1, 1)),
    "log_sigmoid": (-INF, 0, 1, 0),
}


@SIZES
@pytest.mark.parametrize("name", LIMITS)
def test_activations(name, size):
    *limits, function = (*LIMITS[name], getattr(F, name, None))[:5]
    x = leaf([-INF, INF, np.nan] * size)
    out = function(x)
    np.testing.assert_array_equal(out[-3:], [*limits[:2], np.nan])
    np.testing.assert_array_equal(paddle.grad(out, x)[0][:2], limits[2:])


def test_relu_after_a_product_keeps_nan():
    x, weight = normal(3000, 9), normal(9, 17)
    x[5, 3] = np.nan
    fused = paddle.jit.to_static(lambda x, weight: F.relu(x @ weight + 0.5), full_graph=True)
    np.testing.assert_allclose(fused(leaf(x), leaf(weight)), np.maximum(x @ weight + 0.5, 0), atol=1e-5)


IGNORING = {
    "mean": lambda x, y: F.cross_entropy(x, y, ignore_index=99) * (y != 99).sum(),
    "sum": lambda x, y: F.cross_entropy(x, y, ignore_index=99, reduction="sum"),
    "weighted": lambda x, y: F.cross_entropy(x, y, paddle.ones([5]), 99, "sum"),
    "smoothed": lambda x, y: F.cross_entropy(x, y, None, 99, "sum", label_smoothing=1e-9),
    "probabilities": lambda x, y: F.cross_entropy(F.softmax(x), y, None, 99, "sum", use_softmax=False),
    "nll": lambda x, y: F.nll_loss(F.log_softmax(x), y, None, 99, "sum"),
    "fused": lambda x, y: F.softmax_with_cross_entropy(x, y, ignore_index=99).sum(),
}


@pytest.mark.parametrize("rows", [6, 4002])
@pytest.mark.parametrize("name", IGNORING)
def test_an_ignored_sample_may_hold_anything(name, rows):
    logits, labels = normal(rows, 5), np.arange(rows) % 5
    chances = softmax(logits.astype("float64"), 1)
    losses, slope = -np.log(chances[np.arange(rows), labels]), chances - np.eye(5)[labels]
    logits[::6], logits[3::6], labels[::3], slope[::3], losses[::3] = -INF, np.nan, 99, 0, 0
    x = leaf(logits)
    loss = IGNORING[name](x, paddle.to_tensor(labels))
    assert loss.item() == pytest.approx(losses.sum(), 1e-5)
    np.testing.assert_allclose(paddle.grad(loss, x)[0], slope, atol=1e-5)


def test_a_mean_leaves_out_rows_with_a_negative_ignored_label():
    assert F.cross_entropy(paddle.zeros([2, 4]), paddle.to_tensor([1, -100])).item() == pytest.approx(np.log(4))


@pytest.mark.parametrize("filler", [-INF, np.nan])
def test_frames_beyond_a_length_may_hold_anything(filler):
    logits, lengths = normal(5, 1, 3), [paddle.to_tensor([n]) for n in (3, 1)]
    short = leaf(logits[:3])
    logits[3:] = filler
    x = leaf(logits)
    slopes = [paddle.grad(F.ctc_loss(z, paddle.to_tensor([[1]]), *lengths), z)[0] for z in (x, short)]
    np.testing.assert_array_equal(slopes[0], np.vstack([slopes[1], np.zeros((2, 1, 3))]))


@pytest.mark.parametrize(("side", "cells"), [(10, 3), (100, 3), (100, 2), (3, 7)])
@pytest.mark.parametrize(("pool", "formula"), [(F.adaptive_avg_pool2d, np.mean), (F.adaptive_max_pool2d, np.max)])
def test_adaptive_pooling(pool, formula, side, cells):
    x = normal(2, 3, side, side)
    x[0, 0, 0, 0], x[1, 2, -1, 0] = np.nan, INF
    spans = [slice(cell * side // cells, -(-(cell + 1) * side // cells)) for cell in range(cells)]
    wanted = np.stack([formula(x[..., rows, columns], (2, 3)) for rows in spans for columns in spans], -1)
    np.testing.assert_allclose(pool(leaf(x), cells).flatten(2), wanted, atol=1e-6)


@pytest.mark.parametrize("side", [5, 129])
def test_a_window_that_holds_no_pixel_gives_zero(side):
    x, options = leaf(normal(1, 2, side, side)), {"kernel_size": 2, "stride": 2, "padding": 1, "ceil_mode": True}
    padded = np.pad(x.numpy(), [(0, 0), (0, 0), (1, 0), (1, 0)], constant_values=np.nan)
    cells = padded.reshape(1, 2, side // 2 + 1, 2, side // 2 + 1, 2)
    for out, wanted in [
        (F.avg_pool2d(x, **options), np.nanmean(cells, (3, 5))),
        (F.avg_pool2d(x, exclusive=False, **options), np.nansum(cells, (3, 5)) / 4),
        (F.max_pool2d(x, **options), np.nanmax(cells, (3, 5))),
        (F.max_pool2d(x, return_mask=True, **options)[0], np.nanmax(cells, (3, 5))),
        (F.lp_pool2d(x, 2, **options), np.nansum(cells**2, (3, 5)) ** 0.5),
    ]:
        np.testing.assert_allclose(out, np.pad(wanted, [(0, 0), (0, 0), (0, 1), (0, 1)]), atol=1e-6)
        assert paddle.grad(out, x)[0].isfinite().all()


@SIZES
@pytest.mark.parametrize(("power", "scale"), [(2, 1e25), (2, 1e-25), (100, 255), (-30, 1e-3)])
def test_pooling_by_powers_that_overflow(power, scale, size):
    small = np.abs(normal(1, 1, size, 4)).astype("float64") + 0.1
    x, wanted = leaf(small.reshape(1, 1, -1) * scale), np.linalg.norm(small, power, -1, True)
    out = F.lp_pool1d(x, power, 4)
    np.testing.assert_allclose(out, wanted[..., 0] * scale, 1e-5)
    np.testing.assert_allclose(paddle.grad(out, x)[0].flatten(), ((small / wanted) ** (power - 1)).ravel(), atol=1e-4)


def test_a_processor_that_saturates_casts_in_numpy_alone(monkeypatch):
    """As when a constant is folded."""
    monkeypatch.setattr(ew, "_SATURATES", True)
    with using(recorder=SHAPES_ONLY):
        found = ew.cast.numpy(np.array([np.nan, 1e30, -2.5], np.float32), dtype=paddle.int32)
    assert found.tolist() == [-(2**31), -(2**31), -2]
