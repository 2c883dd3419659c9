"""The real NCCL, with a communicator of one rank. `paddle/distributed/on_gpus.py` has the calls between several."""

import numpy as np
import pytest

import paddle
from yuloh.collectives.communicator import Communicator
from yuloh.core import plugins
from yuloh.core.tensor import array_of, from_array

pytestmark = pytest.mark.skipif(bool(plugins.cuda_problem()), reason="needs an NVIDIA GPU")
TYPES = "bool int8 uint8 int32 int64 float16 bfloat16 float32 float64 complex64 complex128".split()


@pytest.fixture(scope="module")
def link(gpu):
    from yuloh.collectives import channel, nccl

    alone = Communicator()
    alone.timeout = 120
    return nccl.Link(gpu, channel._nccl_id(alone, gpu), alone)


@pytest.mark.parametrize("dtype", TYPES)
def test_each_call_gives_the_data_back(gpu, link, dtype):
    array = np.arange(24).reshape(2, 3, 4).astype(getattr(paddle, dtype).numpy)

    def on_gpu(array):
        return plugins.moved(from_array(array.copy()), gpu)

    spec = on_gpu(array)._spec
    pairs = [
        (link.broadcast(on_gpu(array), 0), array),
        (link.all_gather(on_gpu(array)), array[None]),
        (link.all_gather(on_gpu(array).transpose([2, 1, 0])), array.T[None]),
        (link.gather(on_gpu(array), 0), array[None]),
        (link.scatter(on_gpu(array[None]), spec, 0), array),
        (link.all_to_all(on_gpu(array.ravel()), [24], [24]), array.ravel()),
        (link.all_reduce(on_gpu(array[:0]), "sum"), array[:0]),
    ]
    for reduction in ("sum", "prod", "max", "min", "avg"):
        if link.reduces(spec.dtype, reduction):
            pairs.append((link.all_reduce(on_gpu(array), reduction), array))
            pairs.append((link.reduce(on_gpu(array), reduction, 0), array))
            pairs.append((link.reduce_scatter(on_gpu(array[None]), reduction), array))
    for pending, expected in pairs:
        np.testing.assert_array_equal(array_of(pending.wait()), expected, strict=True)
    assert link.trouble() is None


def test_a_call_waits_for_earlier_kernels_and_later_ones_for_it(gpu, link):
    paddle.set_device("gpu:0")
    mean = paddle.full([4096, 4096], 1 / 4096)
    for step in range(6):
        x = paddle.full([4096, 4096], float(step))
        for _ in range(8):
            x = x @ mean + 1
        pending = link.all_gather(x)
        del x
        beside = paddle.full([4096, 4096], -1.0) * 2  # which would take the memory of `x`, were that free
        found = pending.wait() * 2
        assert (found.min().item(), found.max().item(), beside.max().item()) == (2 * step + 16, 2 * step + 16, -2)


def test_the_host_does_not_wait_for_a_call(gpu, link):
    paddle.set_device("gpu:0")
    x = paddle.full([8192, 8192], 1 / 8192)
    found = []
    for _ in range(5):  # the first runs compile and allocate, which may wait for the device
        pending = link.all_reduce(x @ x @ x @ x @ x, "avg")
        pending.wait()
        found.append(pending.done())
        gpu.synchronize()
        assert pending.done()
    assert not all(found)
