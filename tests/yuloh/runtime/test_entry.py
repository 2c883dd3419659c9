import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import paddle
from yuloh.core import dtypes, kernels
from yuloh.core.spec import Spec
from yuloh.core.tensor import array_of, from_array
from yuloh.ops import elementwise as ew
from yuloh.ops import movement
from yuloh.runtime import native

ODD = [0.0, -0.0, 1.0, -1.5, 1e-40, 6e-8, 1.00390631, 65519.0, 3e38, np.inf, -np.inf, np.nan]
TYPES = [dtypes.float16, dtypes.bfloat16, dtypes.float32, dtypes.float64]

pytestmark = pytest.mark.skipif(not getattr(sys, "_is_gil_enabled", lambda: True)(), reason="needs the GIL")


def hot(op, arrays, **attrs):
    specs = tuple(Spec(array.shape, dtypes.as_dtype(array.dtype)) for array in arrays)
    warming = kernels.Warming(op, specs, attrs, None)
    warming.compile(lambda *arrays: "by NumPy", *arrays)
    return warming.hot


def odd(dtype):
    with np.errstate(all="ignore"):
        return np.array(ODD).astype(dtype.numpy)


def assert_same_bits(op, arrays, **attrs):
    builtin, want = hot(op, arrays, **attrs), array_of(op(*map(from_array, arrays), **attrs))
    if builtin is not None:
        got = builtin(*arrays)
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        numbers = want == want
        assert np.array_equal(got == got, numbers) and got[numbers].tobytes() == want[numbers].tobytes()
    return builtin


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("op", [ew.add, ew.multiply, ew.divide, ew.maximum, ew.minimum, ew.less_than], ids=str)
def test_a_builtin_gives_the_bits_of_numpy(op, dtype):
    builtin = assert_same_bits(op, [odd(dtype)[:, None], odd(dtype)])
    assert builtin is not None or op in (ew.maximum, ew.minimum)


@pytest.mark.parametrize("source", TYPES, ids=str)
def test_so_does_a_cast(source):
    for dtype in [*TYPES, dtypes.int32, dtypes.uint8]:
        assert_same_bits(ew.cast, [odd(source)], dtype=dtype)


def test_what_rounds_otherwise_stays_in_numpy():
    assert hot(ew.tanh, [odd(dtypes.float32)]) is None


def test_other_strides_go_back_to_numpy():
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    builtin = hot(movement.concat, [x, x], axis=1)
    assert builtin(x, x + 1).tolist() == np.concatenate([x, x + 1], 1).tolist()
    assert builtin(x, np.asfortranarray(x)) == "by NumPy"


def test_a_loop_gives_the_same_before_and_after_it_is_hot():
    x, y = [paddle.to_tensor(values, stop_gradient=False) for values in ([1.5, -2.0, 0.25], [3.0, 0.5, 8.0])]
    counts = []
    for _ in range(kernels.HOT + 200):
        product = x * y
        assert [each.tolist() for each in (product, *paddle.grad(product, [x, y]))] == [
            [4.5, -1.0, 2.0],
            [3.0, 0.5, 8.0],
            [1.5, -2.0, 0.25],
        ]
        counts.append(
            (sys.getrefcount(array_of(product)), sys.getrefcount(array_of(x)), sys.getrefcount(x.dtype.numpy))
        )
    assert counts[-1] == counts[-100]


def test_a_large_call_gives_the_same_as_a_builtin_in_each_layout(monkeypatch):
    x = np.random.default_rng(0).standard_normal((160, 160), np.float32)
    straight, runs, run = paddle.to_tensor(x), [], native.NativePlan.run
    monkeypatch.setattr(native.NativePlan, "run", lambda *given: runs.append(1) or run(*given))
    for operand, want in ((straight, np.tanh(x)), (straight.T, np.tanh(x.T))):
        first = ew.tanh(operand).numpy()
        np.testing.assert_allclose(first, want, atol=1e-6)
        for _ in range(kernels.WARM):
            ew.tanh(operand)
        runs.clear()
        held = [ew.tanh(operand) for _ in range(20)]
        assert all(np.array_equal(each.numpy(), first) for each in held) and len(runs) < 20
        assert len({array_of(each).ctypes.data for each in held}) == 20


def test_threads_share_a_builtin():
    tensors = [paddle.full([200, 200], value) for value in (1.0, 2.0, 3.0, 4.0)]
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda x: {(x @ x).sum().item() for _ in range(2 * kernels.WARM)}, tensors)
    assert list(found) == [{8e6}, {32e6}, {72e6}, {128e6}]
