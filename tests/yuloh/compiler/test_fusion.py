import functools

import numpy as np
import pytest
from kernel_checks import check, every_target, generated, reference, scrambled

from yuloh.compiler.kernels.fused import FORMULAS
from yuloh.core import dtypes
from yuloh.core.errors import OutOfRangeError
from yuloh.core.registry import OPS
from yuloh.devices.cpu import host
from yuloh.ops import elementwise as ew
from yuloh.ops import movement, reduce
from yuloh.ops.dropout import keep_mask
from yuloh.ops.indexing import put_at, take_at
from yuloh.ops.lookup import take, untake
from yuloh.ops.norm import layer_norm, moments
from yuloh.ops.pool import repeat_pixels
from yuloh.ops.softmax import log_softmax, softmax

BINARY = {"add", "subtract", "multiply", "divide", "maximum", "minimum", "equal", "not_equal"}
BINARY |= {name for name in OPS if name.endswith(("_than", "_equal", "_and", "_or", "_xor", "_shift", "_pow"))}
NOT_ON_BOOLS = {
    "subtract",
    "negative",
    "sign",
    "floor",
    "ceil",
    "trunc",
    "rint",
    "signbit",
    "left_shift",
    "right_shift",
}
WIDE = [dtypes.float32, dtypes.float64, dtypes.int32, dtypes.int64, dtypes.bool_]
EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 100.0, -100.0, 1e-40, 3e38, np.inf, -np.inf, np.nan]


@every_target
@pytest.mark.parametrize("dtype", WIDE, ids=str)
def test_each_formula_agrees_with_numpy_at_the_edges(target, dtype):
    values = np.array(EDGES if dtype.is_floating_point else [0, 1, -1, 7, -8, 2**31 - 1]).astype(dtype.numpy)
    x, y = np.repeat(values, len(values)), np.tile(values, len(values))
    known = FORMULAS.floats if dtype.is_floating_point else FORMULAS.integers
    names = [op.name for op in known if op.name in OPS and (dtype is not dtypes.bool_ or op.name not in NOT_ON_BOOLS)]

    def everything(x, y):
        results = [OPS[name](*[x, y][: 1 + (name in BINARY)]) for name in names if name not in ("cast", "where")]
        bounded = ew.where(abs(ew.cast(x, dtype=dtypes.float64)) < 1000, x, y > y)
        casts = [ew.cast(bounded, dtype=to) for to in (*WIDE, dtypes.int8, dtypes.uint8)]
        casts += [ew.cast(byte, dtype=to.dtype) for byte in casts[-2:] for to in casts]
        return *results, *casts, ew.maximum(x, 0), ew.minimum(1, x)

    got, labels = generated(everything, [x, y], target)
    assert None not in labels
    for ours, want in zip(got, reference(everything, [x, y]), strict=True):
        assert ours.dtype == want.dtype
        np.testing.assert_allclose(ours, want, rtol=4e-7, atol=3e-45)


@every_target
@pytest.mark.parametrize("source", ["float32", "float64"])
def test_a_float_that_no_integer_holds_becomes_the_least_one_on_every_processor(target, source):
    x = np.tile(np.array([np.nan, np.inf, -np.inf, 1e30, 2.0**32, -7.9], source), 7)

    def casts(x):
        return ew.cast(x, dtype=dtypes.int32), ew.cast(x, dtype=dtypes.int64)

    for narrow, wide in (generated(casts, [x], target)[0], reference(casts, [x])):
        assert narrow.tolist() == [*[-(2**31)] * 5, -7] * 7
        assert wide.tolist() == [*[-(2**63)] * 4, 2**32, -7] * 7


def random_shape(rng):
    return [int(rng.choice([1, 2, 5, 16, 37, 150])) for _ in range(rng.integers(1, 4))]


@every_target
def test_broadcasts_on_any_strides(target):
    rng = np.random.default_rng(0)
    for _ in range(20):
        shape = random_shape(rng)
        arrays = [
            scrambled(rng, *[size if rng.random() < 0.7 else 1 for size in shape[rng.integers(2) :]]) for _ in "xyz"
        ]
        check(lambda x, y, z: (ew.where(x > y, x * z, ew.exp(y)) + 1, x - y), arrays, target)


@every_target
def test_reductions_over_any_axes(target):
    rng = np.random.default_rng(1)
    for shape in [random_shape(rng) for _ in range(16)] + [[100_003], [700, 3, 41], [3, 20_000], [40_000, 2]]:
        axis = tuple(i for i in range(len(shape)) if rng.random() < 0.6)
        attrs = {"axis": axis, "keepdim": bool(rng.integers(2))}

        def everything(x, attrs=attrs):
            totals = reduce.sum(x * x, **attrs), reduce.max(x, **attrs), reduce.sum(x > 0, **attrs)
            return *totals, reduce.any_(x > 2, **attrs), x + 1, *moments(x, attrs["axis"], 0.0)[::3]

        check(everything, [scrambled(rng, *shape)], target)


@every_target
@pytest.mark.parametrize("shape", [(7, 33), (3, 5, 1000), (2, 20_000), (70, 1)])
def test_softmax_and_layer_norm(target, shape):
    rng = np.random.default_rng(2)
    x, scale, last = scrambled(rng, *shape), scrambled(rng, shape[-1]), len(shape) - 1
    check(lambda x: (softmax(x, axis=last), log_softmax(x, axis=0)), [x * 20], target)
    check(lambda x, scale: layer_norm(x, scale, scale, epsilon=1e-5, begin_norm_axis=last), [x + 3, scale], target)


def test_a_softmax_is_one_kernel_and_sums_of_one_tensor_share_a_pass():
    x = np.random.default_rng(3).standard_normal((64, 100), np.float32)
    assert len(check(lambda x: softmax(x * 2, axis=1), [x], host.target())) == 1
    attrs = {"axis": (0,), "keepdim": True}
    assert len(check(lambda x: (reduce.sum(x, **attrs), reduce.sum(x * x, **attrs)), [x], host.target())) == 1


def test_a_long_sum_does_not_drift():
    x = np.full((3_000_000, 2), 0.1, np.float32)
    check(lambda x: [reduce.sum(x, axis=axis, keepdim=False) for axis in [(0,), (0, 1)]], [x], host.target())


@every_target
def test_movement(target):
    def everything(x, y):
        turned = movement.reshape(movement.transpose(x, perm=(2, 0, 1)), shape=(19, 3 * 41))
        bounds = {"axes": (1, 2), "starts": (-2, 1), "ends": (-movement.END, 15), "strides": (-3, 2)}
        part = movement.strided_slice(x, **bounds)
        return (
            turned,
            part,
            movement.unslice(part, shape=x.dims, **bounds),
            movement.concat(x, y, x * 2, axis=1),
            movement.pad(y, paddings=((0, 1), (2, 0), (1, 3)), pad_value=-1.5),
            movement.expand(y, shape=(2, 3, 1, 19)),
        )

    rng = np.random.default_rng(4)
    for _ in range(5):
        check(everything, [scrambled(rng, 3, 41, 19), scrambled(rng, 3, 1, 19)], target)


@every_target
def test_take_and_its_gradient(target):
    rng = np.random.default_rng(6)
    for axis, shape in [(0, (4, 5)), (1, (9,)), (2, (3000,)), (2, ()), (1, (1,))] * 3:
        x = scrambled(rng, 7, int(rng.choice([1, 5])), 19)

        def both(x, ids, axis=axis):
            chosen = take(x, ids, axis=axis)
            return chosen, untake(chosen, ids, axis=axis, size=x.dims[axis])

        check(both, [x, np.array(rng.integers(x.shape[axis], size=shape))], target)


@every_target
def test_joins_lookups_and_masks_take_no_pass_of_their_own(target, monkeypatch):
    monkeypatch.setattr("yuloh.compiler.rules.cpu.LARGEST_MASK", 0)
    rng = np.random.default_rng(7)
    x, y = rng.standard_normal((2, 2, 3, 20, 40), np.float32)
    assert check(lambda x, y: movement.concat(ew.exp(x), x * y, axis=1), [x, y], target)[0].startswith("exp multiply")
    assert len(check(lambda x: repeat_pixels(ew.maximum(x, 0), factors=(2, 2)), [x], target)) == 1
    assert len(check(lambda x, ids: ew.tanh(take(x, ids, axis=2)) * 2, [x, rng.integers(20, size=9)], target)) == 1
    key = np.array([3, 1 << 40])
    assert len(check(lambda x, key: ew.where(keep_mask(key, shape=x.dims, p=0.3), x, 0), [x, key], target)) == 1


@every_target
@pytest.mark.parametrize("combine", ["assign", "add", "multiply", "max", "min"])
def test_scatters_meet_in_order(target, combine):
    rng = np.random.default_rng(8)
    for shape, axis, count in [((7, 40), 0, 300), ((5, 9), 1, 200), ((11,), 0, 30)]:
        values = 1 + scrambled(rng, *shape[:axis], count, *shape[axis + 1 :]) / 50
        arrays = [scrambled(rng, *shape), values, rng.integers(-shape[axis], shape[axis], size=count)]
        function = functools.partial(put_at, axis=axis, combine=combine, name="put")
        np.testing.assert_allclose(generated(function, arrays, target)[0], reference(function, arrays), rtol=1e-4)


def test_a_generated_lookup_reports_an_index_out_of_range():
    x, ids = np.zeros((5, 200), np.float32), np.arange(100) % 5
    ids[50] = -6
    with pytest.raises(OutOfRangeError, match="index -6 is out of range for axis 0"):
        generated(lambda x, ids: take_at(x, ids, axis=0, name="gather") + 1, [x, ids], host.target())


def test_random_graphs():
    """Chains of ops on shared values of mixed shapes, which open, merge and close groups in every order."""
    rng = np.random.default_rng(5)
    for _ in range(25):
        moves = rng.integers(1000, size=(14, 3))

        def function(*values, moves=moves):
            values = list(values)
            for kind, i, j in moves:
                x, y = values[i % len(values)], values[-1 - j % 3]
                axis = [(0,), (1,), (0, 1)][j % 3]
                choices = [
                    lambda x=x, y=y: x + y,
                    lambda x=x, y=y: ew.tanh(x) * y,
                    lambda x=x, y=y: ew.maximum(x, y) - 0.5,
                    lambda x=x, axis=axis: reduce.mean(x, axis=axis, keepdim=True),
                    lambda y=y, axis=axis: reduce.max(y, axis=axis, keepdim=True),
                    lambda x=x: movement.transpose(x, perm=(1, 0)),
                    lambda x=x, y=y: movement.expand(x, shape=(19, 19)) @ movement.expand(y, shape=(19, 19)) * 0.1,
                ]
                values.append(choices[kind % len(choices)]())
            return values[-1], values[-3], values[8]

        check(
            function,
            [scrambled(rng, 19, 19), scrambled(rng, 19, 1), scrambled(rng, 1, 19)],
            host.target(),
            tolerance=1e-4,
        )
