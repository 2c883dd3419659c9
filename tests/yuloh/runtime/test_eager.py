import numpy as np
import pytest

from yuloh.core import dtypes, mutation
from yuloh.core.backward import gradients
from yuloh.core.call import CALLS
from yuloh.core.op import composite
from yuloh.core.state import STATE, UNTAPED
from yuloh.core.tensor import array_of, from_array
from yuloh.ops import creation, movement
from yuloh.ops import elementwise as ew
from yuloh.ops.conv import conv2d
from yuloh.ops.matmul import linear
from yuloh.ops.norm import batch_norm, layer_norm
from yuloh.ops.softmax import softmax
from yuloh.runtime import eager, timeline

CONV = {"paddings": (1, 1), "padding_algorithm": "EXPLICIT", "dilations": (1, 1), "groups": 1, "data_format": "NCHW"}
NORM = {"is_test": False, "momentum": 0.9, "epsilon": 1e-5, "data_format": "NCHW"}


@pytest.fixture
def events(monkeypatch):
    monkeypatch.setattr(timeline, "LISTENERS", [[]])
    return timeline.LISTENERS[0]


def test_only_large_calls_get_generated_kernels():
    def kernel(size):
        return ew.exp.prepared(UNTAPED, [from_array(np.zeros(size, np.float32))], {}).kernel

    assert kernel(100) is None
    assert isinstance(kernel(100_000), eager.GeneratedKernel)


def test_a_network_and_its_gradients_agree_with_float64(events):
    def everything(dtype):
        rng = np.random.default_rng(0)
        shapes = (5, 19, 31, 29), (33, 19, 3, 3), (33,), (33,), (15, 21), (21,)
        x, weight, scale, bias, dense, shift = leaves = [
            from_array(rng.standard_normal(s).astype(dtype)) for s in shapes
        ]
        for leaf in leaves:
            leaf.stop_gradient = False
        y = conv2d(x, weight, strides=(1, 2), **CONV)
        running = creation.filled(scale, 1)
        y = batch_norm(y, running, running, scale, bias, use_global_stats=False, trainable_statistics=False, **NORM)[0]
        y = layer_norm(linear(ew.tanh(y), dense, shift), shift, shift, epsilon=1e-5, begin_norm_axis=3)[0]
        seed = from_array(rng.standard_normal(y.dims).astype(dtype))
        return [array_of(result) for result in (y, *gradients([(y, seed)], leaves))]

    got = everything("float32")
    assert {event.kind for event in events} == {"kernel"}
    for ours, want in zip(got, everything("float64"), strict=True):
        np.testing.assert_allclose(ours, want, atol=1e-4 * np.abs(want).max())


def test_a_view_of_a_channels_last_result_still_aliases_it():
    x = from_array(np.ones((2, 16, 32, 32), np.float32))
    y = conv2d(x, from_array(np.ones((16, 16, 3, 3), np.float32)), strides=(1, 1), **CONV)
    assert not array_of(y).flags.c_contiguous
    flat = movement.reshape(y, shape=(2 * 16 * 32 * 32,))
    mutation.store(movement.narrow(flat, 0, 1, 1), from_array(np.float32([-7])))
    assert array_of(y)[0, 0, 0, 1] == -7
    assert array_of(y * 2)[0, 0, 0, 1] == -14


def test_a_large_copy_is_a_copy():
    x = from_array(np.ones(100_000, np.float32))
    for y in (ew.assign(x), ew.cast(x, dtype=dtypes.float32), movement.expand(x, shape=x.dims), ew.detach(x)):
        assert not np.shares_memory(array_of(x), array_of(y))


@composite("test_mirror_step")
def mirror_step(x, y):
    return x + y, movement.flip(y, axis=(0,)) * 2


def test_an_update_overwrites_an_operand_only_where_that_is_safe():
    a, b = np.arange(100_000, dtype=np.float32), np.arange(100_000, dtype=np.float32) % 7
    x, y = from_array(a.copy()), from_array(b.copy())
    mutation.update(mirror_step, [x, y], [x, y])
    np.testing.assert_array_equal(array_of(x), a + b)
    np.testing.assert_array_equal(array_of(y), b[::-1] * 2)
    mutation.update(mirror_step, [y, y], [y, x])
    np.testing.assert_array_equal(array_of(x), b * 4)


@pytest.mark.parametrize("rows", [3, 900])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_call_gives_the_same_bits_from_a_template(rows, dtype):
    def everything(rows):
        rng = np.random.default_rng(0)
        leaves = [from_array(rng.standard_normal(shape).astype(dtype)) for shape in [(rows, 23), (23, 29), (29,)]]
        for leaf in leaves:
            leaf.stop_gradient = False
        y = layer_norm(ew.tanh(linear(*leaves)) * leaves[2], leaves[2], None, epsilon=1e-5, begin_norm_axis=1)[0]
        y = softmax(movement.concat(y, 2 - y, axis=0), axis=1)
        seed = from_array(rng.standard_normal(y.dims).astype(dtype))
        return [array_of(result).tobytes() for result in (y, *gradients([(y, seed)], leaves))]

    CALLS.clear()
    eager.TEMPLATES.families.clear()
    first = everything(rows)
    for other in range(rows + 1, rows + 9):
        everything(other)
    CALLS.clear()
    assert everything(rows) == first


def test_a_prepared_gradient_still_notices_an_overwritten_tensor():
    x = from_array(np.ones(3, np.float32))
    x.stop_gradient = False
    gradients([(ew.exp(x), x)], [x])
    y = ew.exp(x)
    z = y * 1
    y._storage.version += 1
    with pytest.raises(RuntimeError, match="in-place"):
        gradients([(z, x)], [x])


def test_old_calls_and_their_plans_are_dropped_beyond_the_budget(monkeypatch):
    monkeypatch.setattr(CALLS, "budget", 50_000)
    for size in range(30_000, 30_040):
        assert array_of(ew.exp(from_array(np.zeros(size, np.float32)))).all()
    assert 25_000 < CALLS.nbytes <= 50_000
    assert max(call.operands[0].size for call in CALLS.values()) == 30_039


def test_strides_along_axes_of_one_element_need_no_new_plan():
    bias = from_array(np.ones((200, 100), np.float32))
    for length in range(1, 6):
        last = from_array(np.arange(length, dtype=np.float32)[None])[:, -1:]
        np.testing.assert_array_equal(array_of(last + bias), length)
    assert len(ew.add.prepared(STATE.mode, (last, bias), {}).kernel.plans) <= 2
