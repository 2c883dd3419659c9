import numpy as np
import pytest
from kernel_checks import check, every_dot, every_target, generated, reference, scrambled

from yuloh.devices.cpu import host
from yuloh.ops import elementwise as ew
from yuloh.ops import pool
from yuloh.ops.conv import conv, conv_by_input, conv_by_weight
from yuloh.ops.movement import concat


def check_all(rng, target, x_shape, weight_shape, **geometry):
    """The convolution with an epilogue, with live and constant weights, and both gradients. Returns the labels."""
    x, weight = scrambled(rng, *x_shape), scrambled(rng, *weight_shape)
    weight = weight.copy() if x_shape[0] == 2 else weight  # row-major, as most are
    grad = scrambled(rng, *conv.numpy(x, weight, **geometry).shape)
    bias = scrambled(rng, weight_shape[0], *[1] * (x.ndim - 2))

    def forward(x, bias, weight):
        return ew.maximum(conv(x, weight, **geometry) + bias, 0)

    def backward(grad, weight):
        return conv_by_input(grad, weight, sizes=x_shape[2:], **geometry)

    labels = check(forward, [x, bias, weight], target) + check(forward, [x, bias], target, [weight])
    labels += check(backward, [grad, weight], target) + check(backward, [grad], target, [weight])
    labels += check(lambda x, grad: conv_by_weight(x, grad, window=weight_shape[2:], **geometry), [x, grad], target)
    return " ".join(labels)


def random_geometry(rng, rank, windows):
    window = tuple(int(rng.choice(windows)) for _ in range(rank))
    dilations = tuple(int(rng.choice([1, 1, 2])) for _ in range(rank))
    pads = tuple((int(rng.integers(4)), int(rng.integers(4))) for _ in range(rank))
    least = [max(1, (taps - 1) * gap + 1 - sum(pair)) for taps, gap, pair in zip(window, dilations, pads)]
    sizes = [size + int(rng.integers(24 if rank < 3 else 5)) for size in least]
    strides = tuple(int(rng.choice([1, 1, 2, 3])) for _ in range(rank))
    return sizes, window, {"strides": strides, "pads": pads, "dilations": dilations}


@every_target
def test_direct(target):
    rng = np.random.default_rng(0)
    for _ in range(25):
        sizes, window, geometry = random_geometry(rng, int(rng.choice([1, 2, 2, 2, 3])), [1, 2, 3, 5])
        groups, inputs, outputs = (
            int(rng.choice([1, 1, 3])),
            int(rng.choice([1, 3, 8, 21])),
            int(rng.choice([1, 6, 35])),
        )
        x_shape = (int(rng.integers(1, 4)), groups * inputs, *sizes)
        check_all(rng, target, x_shape, (groups * outputs, inputs, *window), groups=groups, **geometry)


@every_target
def test_depthwise(target):
    rng = np.random.default_rng(1)
    for _ in range(8):
        sizes, window, geometry = random_geometry(rng, 2, [3, 5])
        channels = int(rng.choice([3, 16, 37]))
        labels = check_all(rng, target, (2, channels, *sizes), (channels, 1, *window), groups=channels, **geometry)
        assert "depthwise" in labels


@every_target
def test_groups_that_share_a_vector(target):
    geometry = {"strides": (1, 1), "pads": ((1, 1), (1, 1)), "dilations": (1, 1), "groups": 9}
    members = max(2, target.lanes // 4)
    shapes = (2, 9 * members, 5, 21), (9 * members, members, 3, 3)
    assert "depthwise" in check_all(np.random.default_rng(3), target, *shapes, **geometry)


@every_target
@pytest.mark.parametrize(
    ("x_shape", "outputs", "pads", "method"),
    [
        ((2, 33, 41, 30), 37, ((1, 1), (1, 1)), "winograd F(4)"),
        ((1, 48, 23, 26), 70, ((0, 2), (3, 0)), "winograd 36x"),
        ((2, 130, 6, 6), 131, ((1, 1), (1, 1)), "winograd 16x"),
    ],
)
def test_winograd(target, x_shape, outputs, pads, method):
    geometry = {"strides": (1, 1), "pads": pads, "dilations": (1, 1), "groups": 1}
    assert method in check_all(np.random.default_rng(2), target, x_shape, (outputs, x_shape[1], 3, 3), **geometry)


@pytest.mark.parametrize(
    ("batch", "frames", "step", "gap", "pads"),
    [
        (2, 3, 1, 1, ((1, 1), (1, 1), (1, 1))),
        (1, 1, 2, 1, ((0, 0), (0, 2), (1, 0))),
        (3, 2, 2, 3, ((3, 0), (0, 0), (1, 1))),
    ],
)
def test_winograd_takes_the_frames_of_a_volume(batch, frames, step, gap, pads):
    geometry = {"strides": (step, 1, 1), "pads": pads, "dilations": (gap, 1, 1), "groups": 1}
    shapes = (batch, 19, 5, 15, 18), (21, 19, frames, 3, 3)
    assert "winograd" in check_all(np.random.default_rng(5), host.target(), *shapes, **geometry)


def test_without_winograd_a_nan_reaches_only_its_own_windows(monkeypatch):
    monkeypatch.setenv("YULOH_WINOGRAD", "0")
    x, weight = np.ones((1, 64, 32, 32), np.float32), np.ones((64, 64, 3, 3), np.float32)
    x[0, 0, 9, 9] = np.nan
    geometry = {"strides": (1, 1), "pads": ((1, 1), (1, 1)), "dilations": (1, 1), "groups": 1}
    (out,), _ = generated(lambda x, weight: conv(x, weight, **geometry), [x], host.target(), [weight])
    assert np.isnan(out[0, 0]).sum() == 9


@every_target
def test_pooling_and_its_gradients(target):
    rng = np.random.default_rng(3)
    for _ in range(12):
        sizes, window, geometry = random_geometry(rng, 2, [2, 3, 4])
        geometry = {"window": window, "strides": geometry["strides"], "pads": geometry["pads"]}
        x = np.round(scrambled(rng, 2, int(rng.choice([1, 8, 75])), *sizes))  # rounded, so that there are ties
        x[0, 0, 0, 0] = np.nan

        def everything(x, geometry=geometry):
            total = pool.sum_pool(x, **geometry)
            back = pool.max_unpool(x, total, **geometry), pool.sum_unpool(total, sizes=x.dims[2:], **geometry)
            return pool.max_pool(x, **geometry), total, *back, pool.repeat_pixels(x, factors=(2, 3))

        check(everything, [x], target)


def test_pooling_over_three_axes():
    rng = np.random.default_rng(4)
    for _ in range(6):
        sizes, window, geometry = random_geometry(rng, 3, [2, 3])
        geometry = {"window": window, "strides": geometry["strides"], "pads": geometry["pads"]}

        def everything(x, geometry=geometry):
            total = pool.sum_pool(x, **geometry)
            return pool.max_pool(x, **geometry), total, pool.sum_unpool(total, sizes=x.dims[2:], **geometry)

        check(everything, [scrambled(rng, 2, int(rng.choice([1, 19])), *sizes)], host.target())


@pytest.mark.parametrize(
    ("sizes", "window", "outputs"), [((9, 7), (2, 2), 1), ((5,), (3,), 19), ((2, 3, 4), (2, 1, 3), 6)]
)
def test_windows_that_tile_the_image(sizes, window, outputs):
    rank = len(sizes)
    geometry = {"strides": window, "pads": ((0, 0),) * rank, "dilations": (1,) * rank, "groups": 1}
    x_shape = (2, outputs, *[size * taps for size, taps in zip(sizes, window)])
    labels = check_all(np.random.default_rng(4), host.target(), x_shape, (11, outputs, *window), **geometry)
    assert "transposed conv" in labels


@pytest.mark.parametrize("groups", [1, 8])
def test_a_stride_far_beyond_the_image_costs_nothing(groups):
    geometry = {"strides": (1 << 20, 1 << 20), "pads": ((1, 1), (1, 1)), "dilations": (1, 1), "groups": groups}
    check_all(np.random.default_rng(0), host.target(), (2, 8, 3, 4), (8, 8 // groups, 3, 3), **geometry)


@pytest.mark.parametrize(("channels", "side"), [(67, 13), (32, 40)])
def test_winograd_keeps_nan_and_infinity_to_their_windows(channels, side):
    rng, geometry = np.random.default_rng(0), {"strides": (1, 1), "pads": ((1, 1), (1, 1)), "dilations": (1, 1)}
    x, grad = rng.normal(size=(2, 2, channels, side, side)).astype("float32")
    weight = rng.uniform(0.01, 0.1, (channels, channels, 3, 3)).astype("float32")
    x[0, 0, 0, 0], x[1, 1, 5, 6], x[1, -1, -1, -1] = np.nan, np.inf, -np.inf

    def forward(x, weight):
        return ew.where(ew.isnan(out := conv(x, weight, groups=1, **geometry)), 7, out)

    for function, other in [
        (forward, weight),
        (lambda x, weight: conv_by_input(x, weight, sizes=(side, side), groups=1, **geometry), weight),
        (lambda x, grad: conv_by_weight(x, grad, window=(3, 3), groups=1, **geometry), np.abs(grad)),
    ]:
        assert "winograd" in " ".join(check(function, [x, other], host.targets()["host"]))


@pytest.mark.parametrize(
    ("x_shape", "weight_shape", "step", "pad", "gap"),
    [
        ((2, 5, 9), (6, 5, 3), 2, 1, 2),
        ((2, 6, 8, 9), (4, 3, 3, 2), 2, 0, 1),
        ((1, 3, 5, 4, 6), (4, 3, 2, 3, 3), 1, 1, 1),
        ((2, 19, 7, 21), (19, 1, 3, 3), 1, 1, 1),
        ((2, 19, 8, 21), (19, 1, 5, 5), 2, 3, 1),
        ((2, 32, 20, 20), (32, 32, 3, 3), 1, 1, 1),
    ],
)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_factor_that_is_not_finite_meets_padding_but_no_pixel_beyond_its_reach(
    x_shape, weight_shape, step, pad, gap, value
):
    rng, rank, target = np.random.default_rng(0), len(x_shape) - 2, host.targets()["host"]
    geometry = {"strides": (step,) * rank, "pads": ((pad, pad),) * rank, "dilations": (gap,) * rank}
    geometry["groups"] = x_shape[1] // weight_shape[1]
    x, weight = scrambled(rng, *x_shape), scrambled(rng, *weight_shape)
    grad = scrambled(rng, *conv.numpy(x, weight, **geometry).shape)
    spoiled_weight, spoiled_grad = weight.copy(), grad.copy()
    for spoiled in (spoiled_weight, spoiled_grad):
        spoiled.flat[0], spoiled.flat[-1] = value, -value

    def backward(grad, weight):
        return conv_by_input(grad, weight, sizes=x_shape[2:], **geometry)

    check(lambda x, weight: conv(x, weight, **geometry), [x, spoiled_weight], target)
    check(lambda x, grad: conv_by_weight(x, grad, window=weight_shape[2:], **geometry), [x, spoiled_grad], target)
    check(backward, [grad, spoiled_weight], target)
    check(backward, [spoiled_grad], target, [spoiled_weight])


def chain(x, first, second, third, shift):
    """Each convolution's result goes inside the next one's border, or into a part of a `concat`."""
    plain = {"strides": (1, 1), "pads": ((1, 1), (1, 1)), "dilations": (1, 1)}
    uneven = {"strides": (2, 1), "pads": ((0, 2), (1, 0)), "dilations": (1, 1), "groups": 1}
    y = ew.maximum(conv(x, first, **plain, groups=x.dims[1] // first.dims[1]) + shift, 0)
    y = ew.tanh(conv(y, second, **uneven))
    return conv(concat(conv(y, third, **uneven) + shift, conv(y, third, **uneven) * 2, axis=0), second, **uneven)


@pytest.mark.parametrize("members", [1, 12, 24], ids=["depthwise", "grouped", "winograd"])
def test_padding_and_joining_between_convolutions_copy_nothing(members):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((2, 19, 22, 24), np.float32).transpose(0, 3, 1, 2)
    shapes = (24, members, 3, 3), (24, 24, 3, 2), (24, 24, 1, 2), (24, 1, 1)
    weights = [rng.standard_normal(shape, np.float32) / 8 for shape in shapes]
    labels = check(chain, [x], host.target(), weights)
    assert "copy (2, 24, 19, 22)" not in labels[5 * (members == 12) :] and "copy (2, 24, 10, 22)" not in labels


@every_dot
def test_a_chain_in_bfloat16(target):
    rng = np.random.default_rng(1)
    shapes = (1, 40, 9, 11), (40, 40, 3, 3), (40, 40, 3, 2), (40, 40, 1, 2), (40, 1, 1)
    x, *weights = [rng.standard_normal(shape, np.float32) / 12 for shape in shapes]
    ((got,), _), (want,) = generated(chain, [x], target, weights, "bfloat16"), reference(chain, [x, *weights])
    np.testing.assert_allclose(got, want, atol=0.01 * np.abs(want).max())
