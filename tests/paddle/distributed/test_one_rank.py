"""What `paddle.distributed` does in a process of its own."""

import subprocess
import sys

import numpy as np
import pytest

import paddle
import paddle.distributed as dist
from paddle import nn
from paddle.distributed import fleet
from paddle.distributed.fleet import meta_parallel as mp
from paddle.distributed.fleet.meta_parallel.pipeline_parallel import schedule
from paddle.distributed.fleet.utils import mix_precision_utils, recompute
from paddle.distributed.optimizers import OptimizerWrapper, SharedNormClip
from paddle.incubate.distributed.fleet import recompute_sequential
from paddle.nn import functional as F
from yuloh.collectives import job


def test_one_rank_needs_no_mpi():
    script = """
import sys, paddle
from paddle.distributed import fleet
fleet.init(is_collective=True)
paddle.distributed.all_reduce(paddle.ones([1]))
sys.exit("mpi4py" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"PMI_RANK": 5, "PMI_SIZE": 8, "MPI_LOCALRANKID": 1, "MPI_LOCALNRANKS": 4}, (5, 8, 1, 4)),
        ({"OMPI_COMM_WORLD_RANK": 1, "OMPI_COMM_WORLD_SIZE": 2}, (1, 2, 1, 2)),
        (
            {"SLURM_PROCID": 5, "SLURM_STEP_NUM_TASKS": 8, "SLURM_LOCALID": 1, "SLURM_STEP_TASKS_PER_NODE": "4(x2)"},
            (5, 8, 1, 4),
        ),
        ({"SLURM_PROCID": 0, "SLURM_NTASKS": 8}, (0, 1, 0, 1)),  # a batch script, outside srun
    ],
)
def test_the_place_in_the_job_comes_from_the_starter(variables, expected, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    assert job.current() == expected


def test_ranks_on_a_machine_share_its_cores(monkeypatch):
    monkeypatch.setenv(job.SUPERVISED, "1")
    monkeypatch.setattr("yuloh.devices.cpu.host.usable_cores", lambda: 8)
    assert [job.share_of_cores(ranks) for ranks in (1, 3, 16)] == [8, 2, 1]


def test_split_layers_are_the_plain_ones():
    x, labels = paddle.randn([3, 4]), paddle.to_tensor([1, -100, 5])
    for layer in (mp.ColumnParallelLinear(4, 6, has_bias=True), mp.RowParallelLinear(4, 6)):
        np.testing.assert_allclose(layer(x), x.numpy() @ layer.weight.numpy(), atol=1e-6)
    expected = F.cross_entropy(layer(x), labels, reduction="none").flatten()
    np.testing.assert_allclose(mp.ParallelCrossEntropy()(layer(x), labels).flatten(), expected, atol=1e-6)
    with pytest.raises(ValueError, match="outside the 6 classes"):
        mp.ParallelCrossEntropy()(layer(x), labels + 1)


def test_recompute_runs_again_with_the_same_random_numbers():
    layer, x, runs, grads = nn.Sequential(nn.Linear(4, 4), nn.Dropout(), nn.Tanh()), paddle.randn([8, 4]), [], []
    layer.register_forward_pre_hook(lambda *_: runs.append(1))
    for call in (lambda f, x: f(x), recompute):
        paddle.seed(1)
        grads.append((paddle.grad(call(layer, x), layer[0].weight)[0].tolist(), paddle.rand([]).item()))
    assert (grads[0], len(runs)) == (grads[1], 3)


def test_a_recomputed_sequence_runs_a_shared_layer_each_time():
    layer, x = nn.Linear(1, 1, nn.initializer.Constant(2.0), False), paddle.to_tensor([1.0], stop_gradient=False)
    assert recompute_sequential({"segments": 2}, nn.Sequential(layer, layer, layer), x).item() == 8


def test_recompute_refuses_a_function_that_changes():
    x, steps = paddle.ones([2]).requires_grad_(), iter([paddle.exp, lambda x: x.sin().cos()])
    with pytest.raises(RuntimeError, match="must be repeatable"):
        recompute(lambda x: next(steps)(x), x).backward()


def test_main_grad_adds_up_in_float32():
    layer = mix_precision_utils.MixPrecisionLayer(nn.Linear(1, 1, bias_attr=False).to(dtype="bfloat16"))
    for value in (256.0, 1.0, 1.0):
        layer(paddle.full([1, 1], value, "bfloat16")).backward()
    assert layer._layers.weight.main_grad.item() == layer._layers.weight.grad.item() == 258


@pytest.mark.parametrize("stage", range(4))
def test_a_stage_holds_no_more_micro_batches_than_there_are_stages_left(stage):
    steps = schedule(stage, 4, 1, 8)
    assert sorted(steps) == [(forward, 0, batch) for forward in (False, True) for batch in range(8)]
    assert np.cumsum([1 if step[0] else -1 for step in steps]).max() == 4 - stage


def test_what_is_out_of_scope_says_so():
    for call in (dist.InMemoryDataset, dist.rpc.init_rpc, fleet.run_server):
        with pytest.raises(NotImplementedError, match="out of yuloh's scope"):
            call()
    strategy = fleet.DistributedStrategy()
    strategy.hybrid_configs = {"mp_degree": 2}
    with pytest.raises(ValueError, match="multiply to the number of ranks, 1"):
        fleet.init(is_collective=True, strategy=strategy)
    strategy.dgc = True
    with pytest.raises(NotImplementedError, match="dgc"):
        fleet.init(is_collective=True, strategy=strategy)


def test_a_sharded_model_loads_from_its_saved_files(tmp_path):
    layer = nn.Linear(2, 2)
    model, optimizer, _ = dist.sharding.group_sharded_parallel(
        layer, paddle.optimizer.Adam(parameters=layer.parameters()), "os"
    )
    dist.sharding.save_group_sharded_model(model, tmp_path, optimizer)
    assert paddle.load(tmp_path / "model.pdmodel")["weight"].tolist() == layer.weight.tolist()
    with pytest.raises(NotImplementedError, match="steps all its parameters"):
        optimizer.minimize(layer.weight.sum(), parameters=[layer.bias])


def test_masked_attention_keeps_its_heads_apart():
    x = dist.shard_tensor(paddle.randn([2, 5, 4, 8]), dist.ProcessMesh([0]), [dist.Shard(2)])
    assert paddle.nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True).placements == [dist.Shard(2)]


def test_half_gradients_are_scaled_in_float32():
    params = [paddle.create_parameter([1], "float16") for _ in range(2)]
    for param in params:
        param.grad = paddle.full([1], 32768, "float16")
    ((_, clipped),) = SharedNormClip(2**-12, dist.get_group(), lambda _: True)._dygraph_clip(
        [(params[0], params[0].grad)]
    )
    assert clipped.item() == 2**-12
    scaler, optimizer = paddle.amp.GradScaler(), OptimizerWrapper(paddle.optimizer.SGD(1.0, params[:1]))
    scaler._enable, scaler._scale, optimizer._parameters = True, 65536.0, lambda: params
    fleet.distributed_scaler(scaler).unscale_(optimizer)
    assert [param.grad.item() for param in params] == [0.5, 0.5]


def test_a_pipeline_pairs_the_inputs_and_labels_of_a_generator():
    strategy = fleet.DistributedStrategy()
    strategy.pipeline_configs = {"accumulate_steps": 2}
    groups = fleet.init(is_collective=True, strategy=strategy).get_hybrid_communicate_group()
    model = mp.PipelineParallel(mp.PipelineLayer([nn.Identity()], 1, loss_fn=F.l1_loss), groups, strategy)
    pairs = ((paddle.full([1], value), paddle.full([1], value + 1)) for value in (1.0, 10.0))
    assert model.eval_batch(pairs, compute_loss=True).item() == 1


def test_a_move_does_not_delete_its_own_source(tmp_path):
    (tmp_path / "a").touch()
    with pytest.raises(ValueError, match="is inside"):
        fleet.utils.LocalFS().mv(tmp_path / "a", tmp_path, overwrite=True)
    assert (tmp_path / "a").exists()


@pytest.mark.parametrize(("avg", "expected"), [(True, [0, -2, -2, -8]), (False, [0, -4, -4, -16])])
def test_merged_gradients_step_once_for_several_batches(avg, expected):
    weight, strategy = paddle.create_parameter([], "float32"), fleet.DistributedStrategy()
    weight.set_value(paddle.zeros([]))
    strategy.gradient_merge, strategy.gradient_merge_configs = True, {"k_steps": 2, "avg": avg}
    optimizer, found = fleet.Fleet().distributed_optimizer(paddle.optimizer.SGD(1.0, [weight]), strategy), []
    for factor in (1, 3, 5, 7):
        (loss := weight * factor).backward()
        optimizer.minimize(loss)
        optimizer.clear_grad()
        found.append(weight.item())
    assert found == expected


@pytest.mark.parametrize(
    ("config", "losses", "weight"),
    [
        ({}, 2.5, -1.5),
        ({"pipeline": {"enable": True, "accumulate_steps": 2}}, [1.5, 3.5], -1.5),
        ({"gradient_merge": {"enable": True, "k_steps": 2, "avg": False}}, [1.5, 3.5], -4),
        ({"amp": {"enable": True, "dtype": "bfloat16", "level": "o2"}}, 2.5, -1.5),
        ({"amp": {"enable": True, "init_loss_scaling": 4.0}}, 2.5, -1.5),
    ],
)
def test_a_dist_model_follows_its_strategy(config, losses, weight):
    layer = nn.Linear(1, 1, nn.initializer.Constant(1.0), False)
    x, zero = paddle.arange(1.0, 5.0)[:, None], paddle.zeros([4, 1])
    optimizer, loss = paddle.optimizer.SGD(1.0, layer.parameters()), lambda out, a, b: (out + a + b).mean()
    model = dist.to_static(layer, [[x, [zero, zero]]], loss, optimizer, dist.Strategy(config))
    assert (model(x, zero, zero).tolist(), layer.weight.item()) == (losses, weight)
    with pytest.raises(ValueError, match="has no tensor 'other'"):
        model.set_state_dict({"other": x})
