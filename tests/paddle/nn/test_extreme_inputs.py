"""Activations, losses, norms and attention at extreme values, against their formulas in float64."""

import itertools
import math

import ml_dtypes
import numpy as np
import pytest
from scipy.special import expit, log_softmax, logsumexp, ndtr, softmax

import paddle
from paddle import nn
from paddle.nn import functional as F

SIZES = [1e-30, 1e-10, 1e-3, 0.25, 2, 5, 9, 12, 19, 50, 85, 300, 6e4, 1e10, 1e20, 3e38]
TYPES = {"float32": (np.float32, 1e-4), "float16": (np.float16, 2e-3), "bfloat16": (ml_dtypes.bfloat16, 2e-2)}
PATHS = pytest.mark.parametrize(
    ("dtype", "large"), [("float32", False), ("float32", True), ("float16", False), ("bfloat16", False)]
)


def leaf(values, dtype="float32"):
    return paddle.to_tensor(np.array(values, "float64")).astype(dtype).detach().requires_grad_()


def held(values, dtype):
    with np.errstate(over="ignore"):
        return np.asarray(values, "float64").astype(TYPES[dtype][0]).astype("float64")


def check(function, x, value, slope, dtype, large, floor=0.0):
    """`floor` is the absolute error that is allowed, where a formula subtracts from 1 on the way."""
    x = held(x, dtype)
    x = x[np.isfinite(x).reshape(len(x), -1).all(1)]
    given = leaf(np.concatenate([x] * (16384 // x.size + 1 if large else 1)), dtype)
    out = function(given)
    assert out.dtype == given.dtype
    floor += 1e-7 if dtype == "float16" else 1e-36
    for found, formula in ((out, value), (paddle.grad(out, given)[0], slope)):
        with np.errstate(all="ignore"):
            wanted = held(formula(x), dtype)
        np.testing.assert_allclose(found.astype("float64").numpy()[: len(x)], wanted, TYPES[dtype][1], floor)


def softplus(x):
    return np.logaddexp(0, x)


def cubic(x):
    return (8 / np.pi) ** 0.5 * (x + 0.044715 * x**3)


def against(loss, label, **options):
    return lambda x: loss(x, paddle.full_like(x, label), reduction="none", **options)


# By name: the value and the slope, and then the call, unless the name is that of a function.
ELEMENTWISE = {
    "elu": (lambda x: np.where(x > 0, x, np.expm1(x)), lambda x: np.exp(x.clip(max=0))),
    "gelu": (lambda x: x * ndtr(x), lambda x: ndtr(x) + x * np.exp(-x * x / 2) / (2 * np.pi) ** 0.5),
    "gelu_tanh": (
        lambda x: x * expit(cubic(x)),
        lambda x: expit(cubic(x)) * (1 + expit(-cubic(x)) * (3 * cubic(x) - 2 * (8 / np.pi) ** 0.5 * x)),
        lambda x: F.gelu(x, True),
    ),
    "hardswish": (lambda x: x * (x + 3).clip(0, 6) / 6, lambda x: np.where(abs(x) < 3, x / 3 + 0.5, x > 0)),
    "log_sigmoid": (lambda x: -softplus(-x), lambda x: expit(-x)),
    "mish": (
        lambda x: x * np.tanh(softplus(x)),
        lambda x: np.tanh(softplus(x)) + x * expit(x) / np.cosh(softplus(x)) ** 2,
    ),
    "silu": (lambda x: x * expit(x), lambda x: expit(x) * (1 + x * expit(-x))),
    "softplus": (softplus, expit),
    "softsign": (lambda x: x / (1 + abs(x)), lambda x: (1 + abs(x)) ** -2),
    "tanhshrink": (lambda x: x - np.tanh(x), lambda x: np.tanh(x) ** 2),
    "logistic_no": (softplus, expit, against(F.binary_cross_entropy_with_logits, 0)),
    "logistic_yes": (lambda x: softplus(-x), lambda x: -expit(-x), against(F.binary_cross_entropy_with_logits, 1)),
    "soft_margin": (softplus, expit, against(F.soft_margin_loss, -1)),
    "focal": (
        lambda x: 0.75 * softplus(x) * expit(x) ** 0.5,
        lambda x: 0.75 * expit(x) ** 0.5 * (expit(x) + softplus(x) * expit(-x) / 2),
        against(F.sigmoid_focal_loss, 0, gamma=0.5),
    ),
    "huber": (
        lambda x: np.where(abs(x) < 1, x * x / 2, abs(x) - 0.5),
        lambda x: x.clip(-1, 1),
        against(F.smooth_l1_loss, 0),
    ),
    "huber_sharp": (abs, np.sign, against(F.smooth_l1_loss, 0, delta=0, is_huber=False)),
}
ABSOLUTE = {"gelu", "gelu_tanh", "mish", "silu", "softsign", "tanhshrink"}


@PATHS
@pytest.mark.parametrize("name", ELEMENTWISE)
def test_elementwise(name, dtype, large):
    value, slope, function = (*ELEMENTWISE[name], getattr(F, name, None))[:3]
    x = [0, *SIZES, *np.negative(SIZES)]
    check(function, x, value, slope, dtype, large, 2e-6 if name in ABSOLUTE else 1e-30)


LOGITS = [[0, 1, 2], [-300, 0, 300], [6e4, 6e4, -6e4], [-1e30, -1e30, 1e30], [1e-30, 0, 0]]
VECTORS = [[3, -4, 1], [300, 400, -100], [3e4, 1e4, 2e4], [3e-3, 4e-3, 1e-3], [1e12, -2e12, 2e12]]
FIRST, OTHER = np.array([1, 0, 0]), np.array([200, -100, 200])


def length(x, p=2):
    return np.linalg.norm(x, p, axis=1, keepdims=True)


def cosine_slope(x, other):
    return (other - x * (x @ other)[:, None] / length(x) ** 2) / length(x) / np.linalg.norm(other)


def like(x, row):
    return paddle.to_tensor(row).astype(x.dtype).expand_as(x)


ROWS = {
    "softmax": (
        LOGITS,
        lambda x: F.softmax(x)[:, 0],
        lambda x: softmax(x, 1)[:, 0],
        lambda x: softmax(x, 1)[:, :1] * (FIRST - softmax(x, 1)),
    ),
    "cross_entropy": (
        LOGITS,
        lambda x: F.cross_entropy(x, paddle.zeros([len(x)], "int64"), reduction="none"),
        lambda x: -log_softmax(x, 1)[:, 0],
        lambda x: softmax(x, 1) - FIRST,
    ),
    "normalize": (
        VECTORS,
        lambda x: F.normalize(x)[:, 0],
        lambda x: (x / length(x))[:, 0],
        lambda x: cosine_slope(x, FIRST),
    ),
    "cosine_similarity": (
        VECTORS,
        lambda x: F.cosine_similarity(x, like(x, OTHER)),
        lambda x: x @ OTHER / length(x)[:, 0] / 300,
        lambda x: cosine_slope(x, OTHER),
    ),
    "cosine_embedding": (
        VECTORS,
        lambda x: F.cosine_embedding_loss(x, like(x, OTHER), paddle.ones([len(x)], "int64"), reduction="none"),
        lambda x: 1 - x @ OTHER / length(x)[:, 0] / 300,
        lambda x: -cosine_slope(x, OTHER),
    ),
    "distance": (
        VECTORS,
        lambda x: F.pairwise_distance(x, paddle.zeros_like(x), 10, 0),
        lambda x: length(x, 10)[:, 0],
        lambda x: (x / length(x, 10)) ** 9,
    ),
}


@PATHS
@pytest.mark.parametrize("name", ROWS)
def test_rows(name, dtype, large):
    x, function, value, slope = ROWS[name]
    check(function, x, value, slope, dtype, large, 2e-7)


NORMS = {
    "layer": lambda x: F.layer_norm(x, 4),
    "group": lambda x: F.group_norm(x, 1),
    "instance": lambda x: F.instance_norm(x[None])[0],
    "batch": lambda x: F.batch_norm(x.T, paddle.zeros([len(x)]), paddle.ones([len(x)]), training=True).T,
}


@PATHS
@pytest.mark.parametrize("name", NORMS)
def test_norms_of_large_means_and_constant_rows(name, dtype, large):
    def deviation(x):
        return (x.var(1, keepdims=True) + 1e-5) ** 0.5

    def normal(x):
        return (x - x.mean(1, keepdims=True)) / deviation(x)

    def slope(x):
        return (np.eye(4)[0] - 0.25 - normal(x) * normal(x)[:, :1] / 4) / deviation(x)

    x = [[1e6, 1e6 + 1, 1e6 + 3, 1e6 + 4], [7e3] * 4, [0] * 4, [6e4, -6e4, 3e4, 0], [1e-20, 0, 0, 0], [1, 2, 4, 8]]
    check(lambda x: NORMS[name](x)[:, 0], x, lambda x: normal(x)[:, 0], slope, dtype, large, 1e-6)


@pytest.mark.parametrize(
    ("loss", "wanted"),
    [
        (lambda x: F.mse_loss(paddle.concat([x[:1] * 1000, x * 0]), paddle.zeros([200_001], x.dtype)), 5),
        (lambda x: F.kl_div(-x.reshape([-1, 2]), x.reshape([-1, 2]), "batchmean"), 2),
        (lambda x: F.dice_loss(x.reshape([1, -1, 2]) / 2, paddle.zeros([1, 100_000, 1], "int64")), 0.5),
        (lambda x: F.gaussian_nll_loss(x * 300, x * 0, x * 100), 450 + math.log(10)),
        (lambda x: F.poisson_nll_loss(x * 0, x, log_input=False), -math.log(1e-8)),
        (lambda x: F.cosine_similarity(x * 0, x, 0), 0),
    ],
)
def test_only_the_result_need_fit_in_float16(loss, wanted):
    found = loss(paddle.ones([200_000], "float16"))
    assert (found.dtype, found.item()) == (paddle.float16, pytest.approx(wanted, 2e-3))


def test_impossible_outcomes_that_nothing_asks_for_cost_nothing():
    logs, chances = leaf([0, -np.inf]), leaf([1, 0])
    for loss, inputs in [
        (F.kl_div(logs, logs, log_target=True), [logs]),
        (F.kl_div(logs, chances), [logs, chances]),
        (F.cross_entropy(logs, chances, soft_label=True), [logs, chances]),
        (F.binary_cross_entropy_with_logits(logs[1:], paddle.zeros([1])), [logs]),
    ]:
        assert loss.item() == 0
        assert all(grad.isfinite().all() for grad in paddle.grad(loss, inputs))


def test_a_soft_label_has_a_gradient_where_its_probability_underflows():
    logits, label = leaf([[0, -200]]), leaf([[0.75, 0.25]])
    loss = F.cross_entropy(logits, label, soft_label=True)
    assert (loss.item(), *[x.tolist() for x in paddle.grad(loss, [logits, label])]) == (50, [[0.25, -0.25]], [[0, 200]])


def test_every_operand_of_the_logistic_loss_has_two_derivatives():
    def loss(x, label, gain):
        return F.binary_cross_entropy_with_logits(x, label, reduction="none", pos_weight=gain)

    inputs = [np.array([[0, -2.0], [3, 1]]), np.array([[0.25, 1], [0, 0.5]]), np.array([2, 0.5])]
    x, label, gain = inputs
    paddle.testing.check_output(loss, inputs, (1 - label) * softplus(x) + gain * label * softplus(-x))
    paddle.testing.check_gradients(loss, inputs, order=2)


@pytest.mark.parametrize("angle", [0.0, 0.5])
def test_a_margin_on_parallel_vectors(angle):
    cosines = leaf([[1, 0.5], [1 + 1e-7, 0.5]])
    loss = F.margin_cross_entropy(cosines, paddle.zeros([2], "int64"), margin2=angle, scale=2.0)
    assert loss.item() == pytest.approx(softplus(1 - 2 * math.cos(angle)), 1e-5)
    assert paddle.grad(loss, cosines)[0].isfinite().all()


@pytest.mark.parametrize("banned", [-np.inf, -1e30])
def test_a_transducer_sums_the_paths_that_are_left(banned):
    logs = np.random.default_rng(0).normal(size=(2, 3, 3, 3))
    logs[:, 0, 0, 1], logs[1, 2:], logs[1, :, 2:] = banned, np.nan, np.nan
    x, labels = leaf(logs), paddle.to_tensor([[1, 2], [1, 0]])
    loss = F.rnnt_loss(x, labels, paddle.to_tensor([3, 2]), paddle.to_tensor([2, 1]), 0, 0.0, "none")
    for sample, (frames, count) in enumerate([(3, 2), (2, 1)]):
        paths = []
        for times in itertools.combinations_with_replacement(range(frames), count):
            steps = [(t, u, u + 1) for u, t in enumerate(times)]
            paths.append(steps + [(t, sum(at <= t for at in times), 0) for t in range(frames)])
        totals, slope = [sum(logs[sample][step] for step in path) for path in paths], np.zeros(logs.shape[1:])
        for share, path in zip(softmax(totals), paths):
            slope[tuple(zip(*path))] -= share
        assert loss[sample].item() == pytest.approx(-logsumexp(totals), 1e-5)
        np.testing.assert_allclose(paddle.grad(loss, x, retain_graph=True)[0][sample], slope, atol=1e-6)


@pytest.mark.parametrize("length", [2, 128])
@pytest.mark.parametrize("boolean", [False, True])
def test_a_query_that_sees_no_key_gets_zeros(length, boolean):
    x = leaf(np.random.default_rng(0).normal(size=(1, length, 1, 4)) * 1e3)
    seen = np.eye(length, k=-1) > 0
    out = F.scaled_dot_product_attention(x, x, x, paddle.to_tensor(seen if boolean else np.where(seen, 0, -np.inf)))
    np.testing.assert_array_equal(out[0, :, 0], seen @ x.numpy()[0, :, 0])
    np.testing.assert_array_equal(paddle.grad(out, x)[0][0, :, 0, 0], seen.sum(0))


@pytest.mark.parametrize(
    ("pool", "slope"),
    [
        (lambda x: F.adaptive_max_pool2d(x.reshape([1, 1, 2, 3]), (1, 2)), [0, 0, 1, 1, 0, 0]),
        (lambda x: F.maxout(x.reshape([1, 6, 1, 1]), 2), [1, 0, 1, 0, 1, 0]),
        (lambda x: F.lp_pool1d(x.reshape([1, 1, 6]), 2, 2), [0, 0, 0.5**0.5, 0.5**0.5, 0.5**0.5, 0.5**0.5]),
    ],
)
def test_pooling_ties_and_zeros(pool, slope):
    x = leaf([0, 0, 1, 1, 1, 1])
    np.testing.assert_allclose(paddle.grad(pool(x), x)[0], slope, 1e-6)


def test_what_lies_outside_an_image_is_zero_whatever_its_pixels_hold():
    grid = paddle.to_tensor([[[[5.0, 5.0], [1.0, 1.0]]]])
    assert F.grid_sample(leaf([[[[np.nan, 1], [2, 3]]]]), grid).flatten().tolist() == [0, 3]


@pytest.mark.parametrize("dtype", TYPES)
def test_weight_norm_of_zeros_and_of_large_weights(dtype):
    weight = [[0, 0], [300, 400]]
    layer = nn.utils.weight_norm(nn.Linear(2, 2, nn.initializer.Assign(weight)).astype(dtype))
    layer(paddle.ones([1, 2], dtype)).sum().backward()
    assert layer.weight.astype("float32").round().tolist() == weight
    assert all(param.grad.isfinite().all() for param in layer.parameters())


@pytest.mark.parametrize(("a", "b"), [(10, 11), (50, np.inf), (-np.inf, -50)])
def test_a_truncated_normal_far_in_a_tail(a, b):
    near = min(abs(a), abs(b))
    draws = nn.init.trunc_normal_(paddle.empty([2000]), a=a, b=b).numpy()
    assert ((a <= draws) & (draws <= b)).all()
    assert (abs(draws) - near).mean() == pytest.approx(1 / near, 0.15)
