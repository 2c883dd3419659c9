"""A small transformer, trained in each parallel way. Each rank runs this, and compares with training alone."""

import copy
import sys

import numpy as np

import paddle
import paddle.distributed as dist
from paddle import nn
from paddle.distributed import fleet
from paddle.distributed.fleet import meta_parallel as mp
from paddle.distributed.fleet.utils import recompute
from paddle.distributed.fleet.utils import sequence_parallel_utils as sp
from paddle.distributed.sharding import group_sharded_parallel, save_group_sharded_model
from paddle.nn import functional as F

VOCABULARY, WIDTH, HEAD, LENGTH, BATCH, STEPS = 16, 16, 4, 4, 8, 12
RANK, SIZE = dist.get_rank(), dist.get_world_size()
TOKENS = np.random.default_rng(0).integers(0, VOCABULARY, (2, BATCH, LENGTH + 1))


class Block(nn.Layer):
    """With `sequence`, its input and output are a run of [length, batch, width]."""

    def __init__(self, split=False, sequence=False):
        super().__init__()
        column, row = (
            (sp.ColumnSequenceParallelLinear, sp.RowSequenceParallelLinear)
            if sequence
            else (mp.ColumnParallelLinear, mp.RowParallelLinear)
        )
        into = (
            (lambda n: column(WIDTH, n, has_bias=True, gather_output=False))
            if split
            else (lambda n: nn.Linear(WIDTH, n))
        )
        back = (lambda n: row(n, WIDTH, input_is_parallel=True)) if split else (lambda n: nn.Linear(n, WIDTH))
        self.norm, self.qkv, self.out = nn.LayerNorm(WIDTH), into(3 * WIDTH), back(WIDTH)
        self.up, self.down, self.sequence = into(2 * WIDTH), back(2 * WIDTH), sequence
        for param in self.norm.parameters() if sequence else ():
            sp.mark_as_sequence_parallel_parameter(param)

    def forward(self, x):
        heads = self.qkv(self.norm(x))
        heads = heads.swapaxes(0, 1) if self.sequence else heads
        q, k, v = heads.reshape([0, 0, -1, 3 * HEAD]).swapaxes(1, 2).split(3, -1)
        mixed = (F.softmax(q @ k.mT / 2) @ v).swapaxes(1, 2).flatten(2)
        x = x + self.out(mixed.swapaxes(0, 1) if self.sequence else mixed)
        return x + self.down(F.gelu(self.up(x)))


class Model(nn.Layer):
    def __init__(self, split=False, sequence=False, run=lambda block, x: block(x)):
        super().__init__()
        self.embed = (mp.VocabParallelEmbedding if split else nn.Embedding)(VOCABULARY, WIDTH)
        self.blocks = nn.LayerList([Block(split, sequence) for _ in range(2)])
        self.split, self.sequence, self.run = split, sequence, run

    def forward(self, tokens, labels):
        x = self.embed(tokens)
        x = sp.ScatterOp.apply(x.swapaxes(0, 1)) if self.sequence else x
        for block in self.blocks:
            x = self.run(block, x)
        x = sp.GatherOp.apply(x).swapaxes(0, 1) if self.sequence else x
        if not self.split:
            return F.cross_entropy(tied_head(self.embed, x), labels)
        x = fleet.layers.mpu.mp_ops._c_identity(x, self.embed.model_parallel_group)
        return mp.ParallelCrossEntropy()(tied_head(self.embed, x), labels).mean()


def tied_head(embed, x):
    return paddle.matmul(x, embed.weight, transpose_y=True)


def optimizer_for(model):
    clip = nn.ClipGradByGlobalNorm(0.5)
    return paddle.optimizer.AdamW(3e-3, epsilon=1e-4, parameters=model.parameters(), grad_clip=clip)


def batch(step, index=0, count=1):
    rows = paddle.to_tensor(np.split(TOKENS[step % 2], count)[index])
    return rows[:, :-1], rows[:, 1:]


def train(model, optimizer, index=0, count=1, steps=range(STEPS), place=lambda x: x):
    losses = []
    for step in steps:
        loss = model(*map(place, batch(step, index, count)))
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(loss)
    return losses


def started(model):
    """`model`, with the weights that the single process started from."""
    dist.load_state_dict(model.sharded_state_dict(), "start")
    return model


def hybrid(**degrees):
    strategy = fleet.DistributedStrategy()
    strategy.hybrid_configs = {f"{axis}_degree": degree for axis, degree in degrees.items()}
    strategy.pipeline_configs = {"accumulate_steps": 4, "micro_batch_size": 2 * np.prod([*degrees.values()]) // SIZE}
    return fleet.init(is_collective=True, strategy=strategy).get_hybrid_communicate_group()


def data_parallel():
    model = Model() if RANK else started(Model())
    return train(paddle.DataParallel(model, comm_buffer_size=1e-3), optimizer_for(model), RANK, SIZE)


def accumulated():
    model = paddle.DataParallel(started(Model(run=recompute)), comm_buffer_size=1e-3)
    optimizer, losses = optimizer_for(model), []
    for step in range(STEPS):
        halves = [batch(step, 2 * RANK + half, 2 * SIZE) for half in (0, 1)]
        if step % 2:  # two forward passes share a backward one
            loss = (model(*halves[0]) + model(*halves[1])) / 2
            loss.backward()
        else:
            with model.no_sync():
                (first := model(*halves[0]) / 2).backward()
            (second := model(*halves[1]) / 2).backward()
            loss = first + second
        optimizer.step()
        optimizer.clear_grad()
        losses.append(loss)
    return losses


def tensor_parallel(sequence=False, degree=SIZE):
    hcg = hybrid(mp=degree)
    model = started(Model(True, sequence))
    sp.register_sequence_parallel_allreduce_hooks(model, 1, False)
    optimizer = fleet.distributed_optimizer(optimizer_for(model))
    return train(fleet.distributed_model(model), optimizer, hcg.get_data_parallel_rank(), SIZE // degree)


def fleet_sharding():
    hybrid(sharding=2)
    model = started(Model())
    return train(fleet.distributed_model(model), fleet.distributed_optimizer(optimizer_for(model)), RANK, SIZE)


def pipeline(stages=SIZE, virtual=1):
    hcg = hybrid(pp=stages)
    shared = [mp.SharedLayerDesc("embed", nn.Embedding, f, "weight", VOCABULARY, WIDTH) for f in (None, tied_head)]
    layers = [shared[0], mp.LayerDesc(Block), mp.LayerDesc(Block), shared[1]]
    options = {"recompute_interval": virtual - 1, "num_virtual_pipeline_stages": virtual}
    model = mp.PipelineLayer(layers, stages, loss_fn=F.cross_entropy, **options)
    first = dist.load_merged_state_dict("start")
    for key, param in model.state_dict().items():
        where, _, name = key.partition(".")
        name = name.removeprefix("0.")
        param.set_value(first[name if where == "shared_layers" else f"blocks.{int(where) - 1}.{name}"])
    optimizer, model = fleet.distributed_optimizer(optimizer_for(model)), fleet.distributed_model(model)
    share = hcg.get_data_parallel_rank(), SIZE // stages
    return [model.train_batch(list(batch(step, *share)), optimizer) for step in range(STEPS)]


def sharded(level, run=lambda block, x: block(x)):
    model = started(Model(run=run))
    model, optimizer, _ = group_sharded_parallel(model, optimizer_for(model), level, buffer_max_size=1000)
    losses = train(model, optimizer, RANK, SIZE, range(2))
    if level == "p_g_os":
        model.get_all_parameters()
        assert sum(x.size for x in model.parameters()) == WHOLE
    losses += train(model, optimizer, RANK, SIZE, range(2, STEPS // 2))
    held = sum(x.size for state in optimizer._accumulators.values() for x in state.values())
    assert held < 2.5 * WHOLE / SIZE, (held, WHOLE)
    assert level != "p_g_os" or sum(x.size for x in model.parameters()) == WHOLE / SIZE
    save_group_sharded_model(model, level, optimizer)
    assert sum(x.size for x in paddle.load(f"{level}/model.pdopt").values()) > 2 * WHOLE
    shards = model.sharded_state_dict()
    dist.save_state_dict(shards | optimizer.sharded_state_dict(shards), "middle")
    # The second half resumes under another layout.
    hybrid(mp=SIZE)
    model = Model(True)
    optimizer = fleet.distributed_optimizer(optimizer_for(model))
    shards = model.sharded_state_dict()
    dist.load_state_dict(shards | optimizer.sharded_state_dict(shards), "middle")
    return losses + train(fleet.distributed_model(model), optimizer, steps=range(STEPS // 2, STEPS))


def on_mesh(names, shape, **config):
    mesh = dist.ProcessMesh(np.arange(SIZE).reshape(shape), names)
    model = started(Model())
    model, optimizer = dist.parallelize(model, optimizer_for(model), mesh, config)
    if "mp_config" in config:
        assert model.blocks[0].up.weight._local_shape[1] == 2 * WIDTH // mesh.get_dim_size("mp")
    cut = [dist.Shard(0) if name == "dp" else dist.Replicate() for name in names]
    losses = train(model, optimizer, place=lambda x: dist.shard_tensor(x, mesh, cut))
    return [dist.unshard_dtensor(dist.reshard(loss, mesh, [])) for loss in losses]


PLAN = {f"blocks.*.{name}": dist.ColWiseParallel() for name in ("qkv", "up")}
PLAN |= {f"blocks.*.{name}": dist.RowWiseParallel() for name in ("out", "down")}
STRATEGIES = {
    "data parallel": data_parallel,
    "accumulated": accumulated,
    "tensor parallel": tensor_parallel,
    "sequence parallel by data parallel": lambda: tensor_parallel(True, 2),
    "sharding by data parallel": fleet_sharding,
    "pipeline": pipeline,
    "interleaved pipeline by data parallel": lambda: pipeline(2, 2),
    "stage 1": lambda: sharded("os"),
    "stage 2": lambda: sharded("os_g"),
    "stage 3": lambda: sharded("p_g_os", recompute if SIZE == 2 else lambda block, x: block(x)),
    "mesh": lambda: on_mesh(
        ["dp", "mp"], [-1, 2], mp_config={"parallelize_plan": PLAN}, dp_config={"sharding_level": 1}
    ),
    "mesh of stages": lambda: on_mesh(
        ["pp", "dp"], [2, -1], pp_config={"split_spec": "blocks"}, dp_config={"sharding_level": 3}
    ),
}


def main(names):
    import mixtures

    global WHOLE
    names = names or [*STRATEGIES, *mixtures.STRATEGIES]
    paddle.seed(0)
    alone = Model()
    WHOLE = sum(x.size for x in alone.parameters())
    dist.save_state_dict(copy.deepcopy(alone.state_dict()), "start")
    expected = np.array(paddle.stack(train(alone, optimizer_for(alone))))
    assert expected[-1] < 0.9 * expected[0]
    for name in filter(STRATEGIES.get, names):
        with paddle.utils.unique_name.guard():  # stages of a pipeline use up different names
            losses = fleet.util.all_reduce([loss.item() for loss in STRATEGIES[name]()]) / SIZE
        print(f"{name}: {np.abs(losses - expected).max()}")
    mixtures.main([name for name in names if name not in STRATEGIES])


if __name__ == "__main__":
    main(sys.argv[1:])
