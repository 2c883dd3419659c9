"""Every collective, and what is built on them. Each of three ranks runs this."""

import copy
import datetime
import os

import numpy as np
import pytest

import paddle
import paddle.distributed as dist
from paddle import nn

RANK, SIZE = dist.get_rank(), 3
T = paddle.to_tensor


def listed(tensors):
    return [x.tolist() for x in tensors]


def reductions():
    ops = dist.ReduceOp
    for op, expected in {ops.SUM: 6, ops.MAX: 3, ops.MIN: 1, ops.PROD: 6, ops.AVG: 2}.items():
        for dtype in ("float32", "bfloat16", "float16", "int64", "uint8"):
            x = T(RANK + 1).astype(dtype)
            dist.all_reduce(x, op)
            assert (x.shape, x.dtype, float(x)) == ([], getattr(paddle, dtype), expected)
    dist.all_reduce(x := T(200 + RANK, "uint8"), ops.AVG)
    assert x.item() == 201
    x = T([[RANK, 0], [1, 2]])
    dist.reduce(x.T[0], 1)
    assert x.tolist() == ([[3, 0], [3, 2]] if RANK == 1 else [[RANK, 0], [1, 2]])
    dist.reduce_scatter(x := T([0]), [T([RANK * row]) for row in range(SIZE)])
    assert x.tolist() == [3 * RANK]
    task = dist.all_reduce(x := paddle.ones([1 << 18]), sync_op=False)
    dist.wait(x)
    assert (x == 3).all() and task.is_completed()


def messages():
    if RANK == 0:
        task = dist.irecv(x := T([0]), 1)
        with pytest.raises(TimeoutError):
            task.wait(datetime.timedelta(milliseconds=10))
    dist.barrier()
    if RANK == 1:
        dist.send(T([7]), 0)
    assert RANK != 0 or (task.wait(60) and x.item() == 7)
    if RANK == 0:
        dist.send(T([1]), 1)
    elif RANK == 1:
        with pytest.raises(ValueError, match="16 bytes, but 8"):
            dist.recv(T([0, 0]), 0)


def movements():
    dist.broadcast(x := T([RANK == 2]), 2)
    assert x.tolist() == [True]
    dist.all_gather(found := [], T(RANK))
    assert listed(found) == [0, 1, 2]
    dist.stream.all_gather(x := paddle.zeros([3, 1], "int64"), T([[RANK]]))
    assert x.tolist() == [[0], [1], [2]]
    dist.gather(T([RANK]), found := [], 1)
    assert listed(found) == [[0], [1], [2]] * (RANK == 1)
    dist.scatter(x := T([0]), [T([5]), T([6]), T([7])] if RANK == 2 else None, 2)
    assert x.tolist() == [5 + RANK]
    dist.alltoall(found := [], [T([10 * RANK + peer]) for peer in range(SIZE)])
    assert listed(found) == [[10 * peer + RANK] for peer in range(SIZE)]
    dist.alltoall_single(x := T([0] * 6), T([RANK] * 3 * (RANK + 1)), [RANK + 1] * 3, [1, 2, 3])
    assert x.tolist() == [0, 1, 1, 2, 2, 2]
    ring = [dist.P2POp(dist.isend, T([RANK]), (RANK + 1) % 3), dist.P2POp(dist.irecv, x := T([9]), (RANK - 1) % 3)]
    assert all(task.wait() for task in dist.batch_isend_irecv(ring)) and x.item() == (RANK - 1) % 3


def long_messages():
    """What MPI cannot count goes in pieces, which are made small here."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("yuloh.collectives.mpi._PIECE", 16)
        own, total = paddle.arange(9) * (RANK + 1), paddle.arange(9) * 6
        dist.all_reduce(x := own.clone())
        dist.reduce(y := own.clone(), 2)
        dist.reduce_scatter(z := T([0, 0, 0]), own)
        assert listed([x, y, z]) == listed([total, total if RANK == 2 else own, total[3 * RANK : 3 * RANK + 3]])
        dist.all_gather(found := [], own)
        assert listed(found) == listed([paddle.arange(9) * scale for scale in (1, 2, 3)])
        task = dist.isend(own, (RANK + 1) % 3)
        dist.recv(x, (RANK - 1) % 3)
        assert task.wait() and x.tolist() == found[RANK - 1].tolist()
        movements()
        messages()


def objects_and_groups():
    dist.all_gather_object(found := [], "x" * RANK)
    assert found == ["", "x", "xx"]
    dist.broadcast_object_list(found := [{"rank": RANK}], 1)
    assert found == [{"rank": 1}]
    dist.scatter_object_list(found := [], list("abc") if RANK == 0 else None)
    assert found == ["abc"[RANK]]
    ends = dist.new_group([2, 0])
    assert (ends.rank, dist.get_group(ends.id)) == ([0, -1, 1][RANK], ends)
    dist.broadcast(x := T(RANK), 2, ends)
    assert x.item() == [2, 1, 2][RANK]
    (dist.recv_object_list if RANK else dist.send_object_list)(found := [RANK], 2 - RANK, ends)
    assert found == [RANK % 2]
    assert list(paddle.io.DistributedBatchSampler(range(6), 2)) == [[2 * RANK, 2 * RANK + 1]]
    assert os.environ["PADDLE_TRAINER_ID"] == str(RANK) and dist.ParallelEnv().nranks == 3


def synchronized_norm():
    model = paddle.nn.BatchNorm1D(2).eval()
    optimizer = paddle.optimizer.SGD(0.1, model.parameters())
    model.register_buffer("count", T([0]))
    sharded, *_ = dist.sharding.group_sharded_parallel(model, optimizer, "os", sync_buffers=True)
    model.count += RANK + 1
    sharded(paddle.ones([1, 2]))
    assert model.count.item() == 1
    whole = T(np.random.default_rng(0).normal(size=(6, 2, 3)).astype("float32"), stop_gradient=False)
    rows = slice(*[0, 1, 3, 6][RANK : RANK + 2])
    part, alone, shared = T(whole[rows].numpy(), stop_gradient=False), nn.BatchNorm1D(2), nn.SyncBatchNorm(2)
    (expected := alone(whole)).exp().sum().backward()
    (found := shared(part)).exp().sum().backward()
    for got, want in [(found, expected[rows]), (part.grad, whole.grad[rows]), (shared._variance, alone._variance)]:
        np.testing.assert_allclose(got.numpy(), want.numpy(), atol=1e-5)


def unused_parameters():
    class Branches(nn.LayerList):
        def forward(self, x):
            return {"out": self[min(RANK, 1)](x)}

    model = paddle.DataParallel(Branches([nn.Linear(1, 1, bias_attr=False) for _ in range(3)]), comm_buffer_size=0)
    model(T([[3.0]]))["out"].sum().backward()
    assert [None if x.grad is None else x.grad.item() for x in model.parameters()] == [1, 2, None]


def outputs_that_hide_their_tensors():
    class Policy(nn.Linear):
        def forward(self, x):
            return paddle.distribution.Normal(super().forward(x), 1.0)

    def gradient_after_a_pass(model):
        model(T([[RANK + 1.0]])).mean.sum().backward()
        return layer.weight.grad

    model = paddle.DataParallel(layer := Policy(1, 1))
    assert paddle.grad(model(T([[RANK + 1.0]])).mean, layer.weight)[0].item() == RANK + 1
    with model.no_sync():
        assert gradient_after_a_pass(model).item() == RANK + 1
    assert gradient_after_a_pass(model).item() == 4
    layer = Policy(1, 1, bias_attr=False)
    model, *_ = dist.sharding.group_sharded_parallel(layer, paddle.optimizer.SGD(1.0, layer.parameters()), "os_g")
    for total in (2, 4):
        grad = gradient_after_a_pass(model)
        assert grad.item() == total if RANK == 0 else grad is None


def a_deep_copy():
    model = paddle.DataParallel(nn.Linear(1, 1, bias_attr=False))
    waiting = model(T([[RANK + 1.0]]))
    twin = copy.deepcopy(model)
    twin(T([[RANK + 2.0]])).sum().backward()
    waiting.sum().backward()
    assert [each.parameters()[0].grad.item() for each in (model, twin)] == [2, 3]


def optimizers_that_need_whole_tensors():
    class Own(paddle.optimizer.Lamb):
        pass

    layer = nn.Linear(3, 3)
    for optimizer in (own := Own(parameters=layer.parameters()), paddle.incubate.LookAhead(own)):
        with pytest.raises(NotImplementedError, match="each one's norm"):
            dist.sharding.group_sharded_parallel(layer, optimizer, "p_g_os")


def under_a_whole_graph():
    model = paddle.jit.to_static(paddle.DataParallel(layer := nn.Linear(1, 1)), full_graph=True)
    with pytest.warns(UserWarning, match="calls a DataParallel"):
        for _ in range(8):
            model(T([[RANK + 1.0]])).sum().backward()
    assert layer.weight.grad.item() == 16
    paddle.jit.save(model, f"exported{RANK}", [paddle.static.InputSpec([1, 1])])
    assert paddle.jit.load(f"exported{RANK}")(T([[1.0]])).item() == layer(T([[1.0]])).item()


def slices_under_a_whole_graph():
    layer = paddle.jit.to_static(nn.Linear(3, 1, nn.initializer.Constant(1.0), False), full_graph=True)
    optimizer = paddle.optimizer.SGD(1.0, layer.parameters())
    model, optimizer, _ = dist.sharding.group_sharded_parallel(layer, optimizer, "p_g_os")
    with pytest.warns(UserWarning, match="communicates with other ranks"):
        for _ in range(8):
            model(paddle.full([1, 3], RANK + 1.0)).sum().backward()
    optimizer.step()
    assert model(paddle.ones([1, 3])).item() == 3 * (1 - 16)


def overlap():
    model = paddle.DataParallel(nn.Sequential(*[nn.Linear(2, 2) for _ in range(4)]), comm_buffer_size=0)
    for _ in range(2):
        x, started = T([[1.0, 2.0]], stop_gradient=False), []
        hidden = x * 2
        hidden.register_hook(lambda _, started=started: started.append(model._reducer.started))
        model(hidden).sum().backward()
        assert started[0] >= 6  # of 8 buckets, before the pass left the model


def layouts():
    mesh, whole = dist.ProcessMesh([0, 1, 2], ["x"]), paddle.arange(8.0).reshape([4, 2])
    x = dist.shard_tensor(whole, mesh, [dist.Shard(0)], stop_gradient=False)
    assert (x.shape, x._local_shape) == ([4, 2], [[2, 2], [2, 2], [0, 2]][RANK])
    for placement in (dist.Shard(1), dist.Partial(), dist.Replicate()):
        assert dist.reshard(x, mesh, [placement]).tolist() == whole.tolist()
    (dist.reshard(x, dist.ProcessMesh([2]), []) ** 2).sum().backward()
    assert (x.grad.placements, x.grad.tolist()) == ([dist.Shard(0)], (2 * whole).tolist())
    assert dist.local_map(lambda part: part.sum(), [[dist.Partial()]])(x).item() == 28
    assert paddle.nonzero(x).shape == [7, 2]
    dist.save_state_dict({"x": x}, "spread")
    dist.load_state_dict({"x": (y := dist.shard_tensor(whole * 0, mesh, [dist.Shard(1)]))}, "spread")
    assert y.tolist() == whole.tolist()
    loader = paddle.io.DataLoader(paddle.io.TensorDataset([paddle.arange(6)]), batch_size=6, shuffle=True)
    ((rows,),) = dist.shard_dataloader(loader, mesh, shard_dims="x")
    assert (rows._local_shape, sorted(rows.tolist())) == ([2], list(range(6)))
    layer = dist.shard_layer(nn.Conv1D(1, 2, 1), mesh)
    images = dist.shard_tensor(paddle.ones([3, 1, 2]), mesh, [dist.Shard(0)])
    (out := layer(images)).sum().backward()
    assert (out.placements, layer.weight.grad.flatten().tolist()) == ([dist.Shard(0)], [6, 6])


def fully_sharded():
    mesh, layer = dist.ProcessMesh([0, 1, 2], ["dp"]), nn.Linear(3, 1, nn.initializer.Constant(1.0), False)
    optimizer = paddle.optimizer.SGD(1.0, dist.fsdp.fully_shard(layer, mesh=mesh).parameters())
    layer(dist.shard_tensor(paddle.arange(9.0).reshape([3, 3]), mesh, [dist.Shard(0)])).sum().backward()
    dist.shard_optimizer(optimizer).step()
    assert layer.weight._local_value().tolist() == [[-8 - 3 * RANK]]


def overflow_on_one_rank():
    layer, scaler = nn.Linear(1, 3, nn.initializer.Constant(1.0), False), paddle.amp.GradScaler(init_loss_scaling=4.0)
    scaler._enable = True  # as it is on a GPU
    model, optimizer, scaler = dist.sharding.group_sharded_parallel(
        layer, paddle.optimizer.SGD(1.0, layer.parameters()), "p_g_os", scaler
    )
    for factor, expected in ((np.inf, 1), (1.0, 0)):
        scaler.scale((model(T([[1.0]])) * T([factor, 1.0, 1.0])).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.clear_grad()
        assert layer.weight.tolist() == [expected]


def loader_workers():
    data = paddle.io.TensorDataset([paddle.arange(6)])
    loader = paddle.io.DataLoader(data, batch_sampler=paddle.io.DistributedBatchSampler(data, 1), num_workers=1)
    dist.all_reduce(total := sum(batch for (batch,) in loader))
    assert total.item() == 15


SCENARIOS = [reductions, messages, movements, long_messages, objects_and_groups, synchronized_norm]
SCENARIOS += [unused_parameters, outputs_that_hide_their_tensors, overlap, overflow_on_one_rank, loader_workers]
SCENARIOS += [under_a_whole_graph, slices_under_a_whole_graph, layouts, fully_sharded]
SCENARIOS += [a_deep_copy, optimizers_that_need_whole_tensors]

if __name__ == "__main__":
    dist.init_parallel_env()
    for scenario in SCENARIOS:
        scenario()
        dist.barrier()
        print(scenario.__name__, "passed")
