"""Lengths, deviations and what is built on them, where the squares overflow, vanish or cancel."""

import tracemalloc

import numpy as np
import pytest
from scipy.spatial import distance

import paddle
from paddle.nn import functional as F

SIZES = pytest.mark.parametrize("width", [7, 6007])


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def leaf(values, dtype="float32"):
    return paddle.to_tensor(values, dtype, stop_gradient=False)


def norm(x):
    return np.linalg.norm(x, axis=1, keepdims=True)


def standard(x):
    return (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)


def batch_norm(x, epsilon=1e-5):
    zeros = paddle.zeros([len(x)], x.dtype)
    return F.batch_norm(x.T, zeros, zeros + 1, training=True, epsilon=epsilon).T


NORMS = {
    "layer": lambda x: F.layer_norm(x, x.shape[1]),
    "group": lambda x: F.group_norm(x, 1),
    "instance": lambda x: F.instance_norm(x[None])[0],
    "batch": batch_norm,
}
# By name: the call, its formula, and the power of the scale that the result has.
HOMOGENEOUS = {
    **{name: (call, standard, 0) for name, call in NORMS.items()},
    "norm": (lambda x: x.norm(axis=1, keepdim=True), norm, 1),
    "std": (lambda x: x.std(1), lambda x: x.std(1, ddof=1), 1),
    "normalize": (F.normalize, lambda x: x / norm(x), 0),
    "rms": (lambda x: F.rms_norm(x, x.shape[1])[0], lambda x: x / norm(x) * x.shape[1] ** 0.5, 0),
    "cosine": (
        lambda x: F.cosine_similarity(x, x.flip(0).detach(), eps=0),
        lambda x, y=None: (x * y[::-1] / norm(x) / norm(y[::-1])).sum(1),
        0,
    ),
    "lrn": (
        lambda x: F.local_response_norm(x[..., None], 3, 3.0, 0.5)[..., 0],
        lambda x: x / sum(np.pad(x, [(0, 0), (i, 2 - i)])[:, 1:-1] ** 2 for i in range(3)) ** 0.5,
        0,
    ),
}


def check_scaled(name, width, scale, dtype):
    call, formula, power = HOMOGENEOUS[name]
    small = (normal(3, width) * scale).astype(dtype).astype("float64") / scale
    if name == "cosine":
        formula = lambda x, both=formula: both(x, small)  # noqa: E731
    x = leaf(small * scale, dtype)
    out = call(x)
    np.testing.assert_allclose(out.numpy().astype("float64") / scale**power, formula(small), 1e-4, 1e-5)
    seed, nudge = np.cos(np.arange(int(out.size))).reshape(out.shape), np.sin(small * 100)
    found = paddle.grad(out, x, paddle.to_tensor(seed, dtype))[0].numpy().astype("float64") * scale ** (1 - power)
    slope = ((formula(small + 1e-6 * nudge) - formula(small - 1e-6 * nudge)) * seed).sum() / 2e-6
    assert (found * nudge).sum() == pytest.approx(slope, abs=1e-5 * np.abs(found).sum())


@SIZES
@pytest.mark.parametrize("name", HOMOGENEOUS)
@pytest.mark.parametrize(("scale", "dtype"), [(1e18, "float32"), (1e30, "float32"), (1e200, "float64")])
def test_huge_values(name, scale, dtype, width):
    check_scaled(name, 7 if dtype == "float64" else width, scale, dtype)


@SIZES
@pytest.mark.parametrize("name", ["norm", "std", "cosine"])
@pytest.mark.parametrize(("scale", "dtype"), [(1e-25, "float32"), (1e-200, "float64")])
def test_tiny_values(name, scale, dtype, width):
    check_scaled(name, 7 if dtype == "float64" else width, scale, dtype)


@SIZES
@pytest.mark.parametrize("name", NORMS)
def test_a_mean_that_rounds(name, width):
    steps = np.random.default_rng(0).integers(0, 9, width) / 16
    x = leaf([np.full(width, 2000.1), np.full(width, 3e38), 1e6 + steps])
    out, seed = NORMS[name](x), np.cos(np.arange(width))
    assert not out[:2].numpy().any()
    wanted = (steps - steps.mean()) / (steps.var() + 1e-5) ** 0.5
    np.testing.assert_allclose(out[2], wanted, atol=1e-5)
    slope = paddle.grad(out, x, paddle.to_tensor([seed] * 3, "float32"))[0]
    np.testing.assert_allclose(slope[:2], [(seed - seed.mean()) / 1e-5**0.5] * 2, atol=1e-3)
    along = seed - seed.mean() - wanted * (seed * wanted).mean()
    np.testing.assert_allclose(slope[2], along / (steps.var() + 1e-5) ** 0.5, atol=1e-4)


@SIZES
def test_the_weights_of_a_layer_norm_of_huge_values(width):
    layer, small = paddle.nn.LayerNorm(width), normal(3, width)
    layer(paddle.to_tensor(small * 1e25, "float32")).sum().backward()
    np.testing.assert_allclose(layer.weight.grad, standard(small).sum(0), atol=1e-5)


@pytest.mark.parametrize("name", [*NORMS, "norm", "std", "normalize"])
def test_second_derivatives(name):
    paddle.testing.check_gradients(HOMOGENEOUS[name][0], [normal(2, 5)], order=2, modes=["eager"])


def test_only_the_result_need_fit():
    x = leaf([3e38, -3e38, 3e38, -3e38])
    assert F.normalize(x, axis=0).tolist() == [0.5, -0.5] * 2
    assert x.std(unbiased=False).item() == pytest.approx(3e38)
    y = leaf([1.5e19, -1.5e19] * 50)
    assert y.var(unbiased=False).item() == pytest.approx(2.25e38)
    np.testing.assert_allclose(paddle.grad(y.var(unbiased=False), y)[0], y.numpy() / 50, 1e-6)
    np.testing.assert_allclose(paddle.linalg.cov(paddle.stack([y, y / 1e30]), ddof=False)[0], [2.25e38, 2.25e8], 1e-5)
    assert paddle.to_tensor([3e30 + 4e30j, -3e30 - 4e30j], "complex64").std(unbiased=False) == pytest.approx(5e30)


@pytest.mark.parametrize("count", [7, 150])
@pytest.mark.parametrize(
    ("offset", "scale", "dtype"),
    [(431_000, 1, "float32"), (0, 1e25, "float32"), (0, 1e-25, "float32"), (1e12, 1, "float64"), (0, 1e200, "float64")],
)
def test_distances(count, offset, scale, dtype):
    points = ((normal(count, 5) * 10 + offset) * scale).astype(dtype)
    found, small = paddle.cdist(leaf(points, dtype), leaf(points, dtype)), points.astype("float64") / scale
    np.testing.assert_allclose(found.numpy().astype("float64") / scale, distance.cdist(small, small), 1e-5)


def test_an_outlier_leaves_the_other_distances_alone():
    points = np.vstack([normal(40, 3), [[1e30, 0, 0]], [[np.nan] * 3]]).astype("float32")
    np.testing.assert_allclose(paddle.cdist(leaf(points), leaf(points)), distance.cdist(points, points), 1e-5)


def test_addmm_rounds_once():
    x = paddle.full([2, 100], 100, "float16")
    assert paddle.addmm(x[:, :2], x, x.T, alpha=1e-3).tolist() == [[1100] * 2] * 2
    assert paddle.baddbmm(x[None, :, :2] * 600, x[None], x.T[None], -16).tolist() == [[[40_000] * 2] * 2]
    assert paddle.addmm(x[:, :2], x * np.nan, x.T, alpha=0).tolist() == [[100] * 2] * 2


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int8", "float16"])
def test_counting_takes_no_wider_copy(dtype):
    x = paddle.ones([1 << 22], dtype)
    x.count_nonzero()
    tracemalloc.start()
    count, peak = x.count_nonzero().item(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 1 << 22
    assert peak < 2 * count
