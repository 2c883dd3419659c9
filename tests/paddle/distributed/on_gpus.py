"""The calls and strategies again, with each rank on a GPU: a real one, or the stand-in with its double of NCCL."""

import os
import sys

import numpy as np
import pytest

import paddle
import paddle.distributed as dist
from paddle import nn
from yuloh.core import plugins

RANK, SIZE = dist.get_rank(), dist.get_world_size()
T = paddle.to_tensor
LOG = None


def types():
    ops = dist.ReduceOp
    for dtype in ("int8", "int16", "int32", "float64", "complex64", "bool"):
        for op, expected in {ops.SUM: 3, ops.PROD: 0, ops.AVG: dtype != "bool"}.items():
            dist.all_reduce(x := T(np.array([RANK]).astype(dtype)), op)
            assert x.place.is_gpu_place() and x.numpy() == np.array(expected).astype(dtype)
    dist.all_reduce(x := T([RANK], place="cpu"))
    assert x.place.is_cpu_place() and x.item() == 3
    dist.all_reduce(x := T([RANK]), group=dist.new_group(backend="gloo"))
    dist.all_reduce(empty := paddle.zeros([0, 2]))
    assert (x.item(), empty.shape, dist.get_backend()) == (3, [0, 2], "NCCL")


def asynchronous():
    task = dist.all_reduce(x := T([1.0]), sync_op=False)
    dist.all_gather([], T([2.0]), sync_op=False)  # which nobody waits for
    assert task.wait() and x.item() == 3
    peers = [peer for peer in range(SIZE) if peer != RANK]
    dist.batch_isend_irecv([dist.P2POp(dist.isend, T([RANK]), peer) for peer in peers])
    tasks = [dist.isend(T([10 * RANK]), peer) for peer in peers]  # which cross
    for scale in (1, 10):
        for peer in peers:
            dist.recv(x := T([-1]), peer)
            assert x.item() == scale * peer
    assert all(task.wait() for task in tasks)
    with pytest.raises(ValueError, match="needs its `src`"):
        dist.irecv(x)


def overlap():
    model = paddle.DataParallel(nn.Sequential(*[nn.Linear(2, 2) for _ in range(4)]), comm_buffer_size=0)
    loss = model(T([[1.0, 2.0]])).sum()
    LOG.clear()
    loss.backward()
    between = LOG[LOG.index("allReduce") : LOG.index("wait")]
    assert between.count("allReduce") == 8 and "kernel" in between


def shared_gpu():
    """NCCL refuses two ranks on one GPU. The third has its own, and must learn of that too."""
    plugins.current.bus_id, group, count = min(RANK, 1), dist.new_group(), len(LOG)
    dist.all_reduce(x := T([RANK]), group=group)
    assert x.item() == 3 and "allReduce" not in LOG[count:]
    if RANK:
        (dist.send if RANK == 1 else dist.recv)(x := T([RANK]), 3 - RANK, group)
        assert x.item() == 1 and x.place.is_gpu_place()


if __name__ == "__main__":
    import calls
    import strategies

    if "stand_in" in os.environ.get("YULOH_DEVICES", ""):
        from stand_in_nccl import LOG, install

        install()
    paddle.set_device("gpu")
    assert paddle.get_device() == f"gpu:{RANK}"
    dist.init_parallel_env()
    if SIZE == 3:
        for scenario in [calls.reductions, calls.movements, calls.unused_parameters, types, asynchronous]:
            scenario()
        if LOG is not None:
            overlap()
            shared_gpu()
    else:
        strategies.main(sys.argv[1:])
    assert LOG is None or "allReduce" in LOG
    print("finished")
