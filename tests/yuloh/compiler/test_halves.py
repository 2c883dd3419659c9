import numpy as np
import pytest
from kernel_checks import every_target, generated, reference, scrambled

from yuloh.core import dtypes
from yuloh.devices.cpu import host
from yuloh.ops import elementwise as ew
from yuloh.ops import movement, reduce
from yuloh.ops.lookup import take
from yuloh.ops.softmax import softmax

both_halves = pytest.mark.parametrize("half", [dtypes.bfloat16, dtypes.float16], ids=str)


def assert_same(got, want):
    assert got.dtype == want.dtype
    got, want = got.astype("float64"), want.astype("float64")
    np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(want[got == 0]))


@every_target
@both_halves
@np.errstate(all="ignore")
def test_every_half_widens_exactly_and_ties_round_to_even(target, half):
    every = np.arange(1 << 16, dtype=np.uint16).view(half.numpy)
    exact = every.astype(np.float32)
    ties = exact[:-1] / 2 + exact[1:] / 2
    odd = np.array([0x7F800001, 0xFFFFFFFF, 0x7F7FFFFF, 0x477FF000, 0x477FEFFF, 1], np.uint32).view(np.float32)
    near = np.concatenate([exact, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), odd])
    (wide, narrow), labels = generated(lambda x, y: (ew.widened(x), ew.to(y, half)), [every, near], target)
    assert None not in labels
    assert_same(wide, exact)
    assert_same(narrow, near.astype(half.numpy))


@every_target
@both_halves
def test_fused_ops_round_after_each_step_as_numpy_does(target, half):
    def everything(x, y, ids):
        chain = ew.where(x > y, (x * y + 0.1) / y, ew.maximum(x - y, 0))
        turned = movement.reshape(movement.transpose(x, perm=(1, 0)), shape=(37 * 19,))
        largest = reduce.max(x, axis=(1,), keepdim=True)
        casts = [ew.cast(x * 9, dtype=to) for to in (dtypes.int32, dtypes.bool_, dtypes.float16, dtypes.float64)]
        return chain, turned, x - largest, movement.concat(x, x, axis=1), take(x, ids, axis=0), *casts

    rng = np.random.default_rng(0)
    arrays = [rng.standard_normal(shape).astype(half.numpy) for shape in [(37, 19), (19,)]] + [np.array([3, 0, 36])]
    got, labels = generated(everything, arrays, target)
    assert None not in labels
    for ours, want in zip(got, reference(everything, arrays), strict=True):
        assert_same(ours, want)


@both_halves
@pytest.mark.parametrize("shape", [(40_000, 3), (3, 40_000), (50, 70)])
def test_sums_and_functions_are_computed_in_float32(half, shape):
    def everything(x):
        grown = ew.exp(x)
        sums = [reduce.sum(x * 0.25 + 0.25, axis=(axis,), keepdim=False) for axis in (0, 1)]
        return *sums, softmax(x, axis=1), ew.tanh(x), grown / reduce.max(grown, axis=(1,), keepdim=True)

    x = scrambled(np.random.default_rng(1), *shape, dtype=half.numpy)
    got, labels = generated(everything, [x], host.target())
    assert None not in labels
    for ours, want in zip(got, reference(everything, [x]), strict=True):
        step = 2.0 ** (-7 if half is dtypes.bfloat16 else -10)
        np.testing.assert_allclose(ours.astype("float64"), want.astype("float64"), rtol=2 * step, atol=1e-7)
