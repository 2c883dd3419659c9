"""What only an NVIDIA GPU can show. The tests in `../grid` also run on one, if it is there."""

import concurrent.futures

import numpy as np
import pytest
from op_cases import normal

import paddle
import paddle.nn.functional as F
from paddle import testing
from yuloh.core import plugins

pytestmark = [
    pytest.mark.skipif(bool(plugins.cuda_problem()), reason="needs an NVIDIA GPU"),
    pytest.mark.usefixtures("gpu"),
]


def built(gpu):
    return [graph is not None for graph in gpu._dnn._graphs.values()]


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float16", 3e-3), ("bfloat16", 2e-2), ("float32", 1e-5), ("float64", 1e-12)]
)
@pytest.mark.parametrize(
    ("function", "x", "weight"),
    [
        (lambda x, w: F.conv2d(x, w, stride=2, padding=3), (2, 3, 20, 20), (16, 3, 7, 7)),
        (lambda x, w: F.conv2d(x, w, padding=1, groups=16), (2, 16, 9, 9), (16, 1, 3, 3)),
        (lambda x, w: F.conv2d_transpose(x, w, stride=2, output_padding=1), (2, 8, 5, 5), (8, 16, 3, 3)),
        (lambda x, w: F.conv1d(x, w, dilation=2), (2, 8, 20), (8, 8, 3)),
        (lambda x, w: F.conv3d(x, w, padding=1), (2, 8, 4, 5, 6), (8, 8, 3, 3, 3)),
    ],
)
def test_convolutions(function, x, weight, dtype, tolerance):
    check_near(function, [normal(*x), normal(*weight)], dtype, tolerance)


def check_near(function, arrays, dtype, tolerance):
    """The result and the gradients, against float64 on the host."""

    def everything(dtype, *tensors):
        for x in tensors:
            x.stop_gradient = False
        out = function(*[x.astype(dtype) for x in tensors]).astype("float64")
        return [out, *paddle.grad((out * out).sum(), list(tensors))]

    found = testing.run(lambda *tensors: everything(dtype, *tensors), arrays, place="gpu")
    for a, b in zip(found, testing.run(lambda *tensors: everything("float64", *tensors), arrays), strict=True):
        assert np.linalg.norm(a - b) < tolerance * np.linalg.norm(b)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("causal", [False, True])
def test_attention_goes_to_cudnn(gpu, causal, compiled):
    def attend(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, is_causal=causal)

    gpu._dnn._graphs.clear()
    function = paddle.jit.to_static(attend, full_graph=True) if compiled else attend
    check_near(function, [normal(2, 96 + compiled, 4, 64) for _ in range(3)], "float16", 5e-3)
    assert len(built(gpu)) > 1 and all(built(gpu))


def test_dlpack_shares_memory_both_ways():
    cupy = pytest.importorskip("cupy")
    x = paddle.arange(6, dtype="float32").cuda().reshape([2, 3])
    shared = cupy.from_dlpack(x.T)
    shared[0, 1] = 9
    back = paddle.from_dlpack(shared[1:])
    back.add_(10)
    assert x.tolist() == [[0, 11, 12], [9, 14, 15]] and shared.data.ptr == x.data_ptr()
    assert paddle.from_dlpack(paddle.utils.dlpack.to_dlpack(x)).data_ptr() == x.data_ptr()


def test_pinned_memory():
    x = paddle.arange(5000).pin_memory()
    there = x.cuda()
    x[:] = 0
    assert x.place.is_cuda_pinned_place() and there.sum().item() == 5000 * 4999 // 2


def test_events_and_memory_statistics():
    cuda = paddle.device.cuda
    with paddle.device_guard("gpu"):
        cuda.empty_cache()
        cuda.reset_max_memory_allocated()
        before, start, end = cuda.memory_allocated(), cuda.Event(enable_timing=True), cuda.Event(enable_timing=True)
        start.record()
        x = paddle.ones([1 << 20])
        end.record()
        assert start.elapsed_time(end) > 0 and end.query()
        assert cuda.memory_reserved() >= cuda.memory_allocated() == before + (4 << 20)
        del x
        assert cuda.max_memory_allocated() - (4 << 20) == cuda.memory_allocated() == before
        assert cuda.get_device_properties().total_memory == paddle.cuda.mem_get_info()[1]


def test_running_out_of_memory_leaves_the_process_usable():
    held = []
    with paddle.device_guard("gpu"), pytest.raises(MemoryError, match="no room"):
        while True:
            held.append(paddle.zeros([paddle.cuda.mem_get_info()[1] * 6 // 10], "uint8"))
    held.clear()
    paddle.cuda.empty_cache()
    assert paddle.ones([3]).cuda().sum().item() == 3


def test_more_elements_than_32_bits_count():
    with paddle.device_guard("gpu"):
        x = paddle.ones([(1 << 31) + 24], "uint8")
        x[-1] = 5
        assert (x + 1).astype("int64")[-3:].tolist() == [2, 2, 6] and x.argmax().item() == (1 << 31) + 23


def test_threads_share_the_device():
    weight = paddle.eye(64).cuda()
    forward = paddle.jit.to_static(lambda x: [x := (x @ weight).abs() for _ in range(8)][-1], full_graph=True)
    forward(weight)

    def work(value):
        return [forward(paddle.full([64, 64], float(value)).cuda()).mean().item() for _ in range(20)]

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [[value] * 20 for value in range(8)]


@pytest.mark.filterwarnings("error:gpu has no kernel")
def test_sampling_follows_the_weights():
    weights = paddle.to_tensor([[0.0, 1, 3], [2, 0, 2]]).cuda()
    counts = F.one_hot(paddle.multinomial(weights, 20_000, True), 3).mean(1)
    np.testing.assert_allclose(counts.numpy(), [[0, 0.25, 0.75], [0.5, 0, 0.5]], atol=0.015)
    assert paddle.multinomial(weights, 2).sort().tolist() == [[1, 2], [0, 2]]


@pytest.mark.filterwarnings("error:gpu has no kernel")
def test_top_p_draws_only_among_the_likeliest():
    x, ps = paddle.to_tensor([[0.1, 0.6, 0.3]]).cuda().tile([20_000, 1]), paddle.to_tensor([0.8]).cuda()
    ids = paddle.tensor.top_p_sampling(x, ps)[1]
    np.testing.assert_allclose(F.one_hot(ids[:, 0], 3).mean(0).numpy(), [0, 2 / 3, 1 / 3], atol=0.015)
    with pytest.raises(ValueError, match="not negative"):
        paddle.tensor.top_p_sampling(x - 0.2, ps)


def test_the_array_interface_shares_memory():
    cupy = pytest.importorskip("cupy")
    x = paddle.arange(6, dtype="float32").cuda() + 1
    shared, before = cupy.asarray(x[1::2]), x * 2
    shared[:] = 0
    x += 0
    assert x.tolist() == [1, 0, 3, 0, 5, 0] and before.tolist() == [2, 4, 6, 8, 10, 12]
    assert paddle.to_tensor(cupy.arange(3)).tolist() == [0, 1, 2] and not hasattr(x.cpu(), "__cuda_array_interface__")


def test_an_upload_does_not_wait_for_kernels_nor_disturb_them(gpu):
    square, batch = paddle.ones([8192, 8192]).cuda() / 8192, np.empty(5 << 20, "float32")
    totals = []
    for value in range(12):
        batch[:] = value
        x = paddle.from_numpy(batch).cuda()
        totals.append(x.min() + x.max() + (square @ square @ square).min() * 8192)
        busy = gpu.event()
    paddle.from_numpy(batch[: 1 << 18]).cuda()
    assert not busy.done
    assert [round(x.item()) for x in totals] == [2 * value + 1 for value in range(12)]


@pytest.mark.filterwarnings("error:gpu has no kernel")
def test_sizes_that_depend_on_data_stay_on_the_device():
    x, boxes = paddle.to_tensor([2, 0, 2, 1]).cuda(), paddle.to_tensor([[0.0, 0, 2, 2], [0, 0, 2, 1.9]]).cuda()
    assert x.unique().tolist() == [0, 1, 2] and x.bincount().tolist() == [1, 1, 2]
    assert x.repeat_interleave(x).tolist() == [2, 2, 2, 2, 1] and paddle.vision.ops.nms(boxes).tolist() == [0]


def test_the_generator_and_cudnn_are_reported():
    state, drawn = paddle.get_cuda_rng_state(), paddle.rand([3])
    paddle.set_cuda_rng_state(state)
    assert paddle.rand([3]).tolist() == drawn.tolist() and paddle.base.core.cudnn_version() >= 90000
