"""Long sequences, experts, merged gradients and `DistModel`. `strategies.py` runs these after its own."""

import copy

import numpy as np

import paddle
import paddle.distributed as dist
from paddle import nn
from paddle.distributed import fleet
from paddle.distributed.auto_parallel import api
from paddle.distributed.utils import global_gather, global_scatter
from paddle.nn import functional as F

VOCABULARY, WIDTH, HEADS, EXPERTS, LENGTH, BATCH, STEPS = 12, 8, 4, 4, 8, 8, 4
RANK, SIZE = dist.get_rank(), dist.get_world_size()
TOKENS = np.random.default_rng(0).integers(0, VOCABULARY, (STEPS, BATCH, LENGTH + 1))
SEEN = []  # the shapes that this rank's attention got


class Attention(nn.Layer):
    def forward(self, q, k, v, **options):
        SEEN.append(q._local_shape if q.is_dist() else q.shape)
        return F.scaled_dot_product_attention(q, k, v, is_causal=True, **options)


def every_expert(experts, rows, chosen):
    return sum(
        expert(rows).tanh() * (chosen == index).astype("float32")[:, None] for index, expert in enumerate(experts)
    )


class Model(nn.Layer):
    def __init__(self):
        super().__init__()
        self.embed, self.attention = nn.Embedding(VOCABULARY, WIDTH), Attention()
        self.q, self.k, self.v = (nn.Linear(WIDTH, WIDTH) for _ in range(3))
        self.gate, self.head = nn.Linear(WIDTH, EXPERTS), nn.Linear(WIDTH, VOCABULARY)
        self.experts, self.route = nn.LayerList([nn.Linear(WIDTH, WIDTH) for _ in range(EXPERTS)]), every_expert

    def forward(self, tokens, labels=None):
        x = self.embed(tokens)
        x = x + self.attention(*[each(x).reshape([0, 0, HEADS, -1]) for each in (self.q, self.k, self.v)]).flatten(2)
        rows = x.reshape([-1, WIDTH])
        chances = F.softmax(self.gate(rows))
        mixed = self.route(self.experts, rows, chances.argmax(1)) * chances.max(1, keepdim=True)
        logits = self.head(x + mixed.reshape(x.shape))
        return logits if labels is None else F.cross_entropy(logits, labels)


def optimizer_for(model):
    """Its steps show the scale of each gradient, which Adam's would hide. About half of them are clipped."""
    return paddle.optimizer.Momentum(0.5, parameters=model.parameters(), grad_clip=nn.ClipGradByGlobalNorm(0.325))


def started():
    paddle.seed(0)
    return Model()


def batch(step, index=0, count=1):
    rows = paddle.to_tensor(np.split(TOKENS[step], count)[index])
    return rows[:, :-1], rows[:, 1:]


def train(model, optimizer, shares=((0, 1),), place=lambda x: x):
    losses = []
    for step in range(STEPS):
        for share in shares:
            (loss := model(*map(place, batch(step, *share)))).backward()
            optimizer.step()
            optimizer.clear_grad()
            losses.append(loss.item())
    return np.reshape(losses, (STEPS, -1)).mean(1)


def hybrid(**degrees):
    strategy = fleet.DistributedStrategy()
    strategy.hybrid_configs = {f"{axis}_degree": degree for axis, degree in degrees.items()}
    return fleet.init(is_collective=True, strategy=strategy).get_hybrid_communicate_group(), strategy


def merged():
    _, strategy = hybrid(sharding=2)
    strategy.gradient_merge, strategy.gradient_merge_configs = True, {"k_steps": 2}
    optimizer = fleet.distributed_optimizer(optimizer_for(model := started()))
    return train(fleet.distributed_model(model), optimizer, [(2 * RANK + half, 2 * SIZE) for half in (0, 1)])


def context(backend, degree):
    mesh, model = dist.ProcessMesh(np.arange(SIZE).reshape(-1, degree), ["dp", "sep"]), started()
    plan = {"": dist.PrepareContextParallel(backend), "attention": dist.ContextParallel(backend)}
    model, optimizer = dist.parallelize(model, optimizer_for(model), mesh, {"cp_config": {"parallelize_plan": plan}})
    losses = train(model, optimizer, place=lambda x: dist.shard_tensor(x, mesh, [dist.Shard(0)]))
    assert SEEN[-1][1:3] == ([LENGTH // degree, HEADS] if backend == "p2p" else [LENGTH, HEADS // degree])
    return losses


def experts():
    hcg, _ = hybrid(sharding=SIZE, ep=2, moe_sharding=SIZE // 2, cp=2)
    group, model = hcg.get_expert_parallel_group(), started()
    assert hcg.get_context_parallel_group().ranks == group.ranks == [RANK & ~1, RANK | 1]
    assert hcg.get_moe_sharding_parallel_group().ranks == list(range(RANK % 2, SIZE, 2))
    assert hcg.get_sharding_parallel_rank(with_context_parallel=True) == RANK // 2

    def route(own, rows, chosen):
        order, sent = chosen.argsort(stable=True), chosen.bincount(minlength=EXPERTS)
        dist.alltoall_single(received := paddle.zeros_like(sent), sent, group=group)
        parts = global_scatter(rows[order], sent, received, group).split(received.reshape([2, -1]).sum(0).tolist())
        done = paddle.concat([expert(part).tanh() for expert, part in zip(own, parts)])
        return global_gather(done, sent, received, group)[order.argsort()]

    model.experts, model.route = model.experts[2 * group.rank : 2 * group.rank + 2], route
    for param in model.experts.parameters():
        param.no_sync = True
        param.set_value(param + hcg.get_moe_sharding_parallel_rank())  # which the first copy overwrites
        param.register_hook(lambda grad: grad / group.nranks)  # as it adds up the batches of the whole group
    return train(fleet.distributed_model(model), fleet.distributed_optimizer(optimizer_for(model)), [(RANK, SIZE)])


def experts_on_a_mesh():
    mesh, model = dist.ProcessMesh(np.arange(SIZE).reshape(-1, 2), ["dp", "ep"]), started()

    def route(experts, rows, chosen):
        masks = F.one_hot(chosen, EXPERTS).T.reshape([2, 2, -1, 1])
        inputs = api.moe_sub_mesh_tensors(rows, mesh, 1, [dist.Shard(0)])
        masks = api.moe_sub_mesh_tensors(masks, mesh, 1, [dist.Shard(2), dist.Shard(0)])
        parts = [sum(experts[2 * at + i](inputs[at]).tanh() * masks[at][0, i] for i in (0, 1)) for at in (0, 1)]
        return api.moe_global_mesh_tensor(parts, mesh, [dist.Shard(0), dist.Partial()], 1)

    model.route = route
    for index, expert in enumerate(model.experts):
        dist.shard_layer(expert, api.split_mesh(mesh, 1)[index // 2])
    optimizer = dist.shard_optimizer(optimizer_for(dist.shard_layer(model, mesh)))
    return train(model, optimizer, place=lambda x: dist.shard_tensor(x, mesh, [dist.Shard(0)]))


def dist_model():
    mesh, layer = dist.ProcessMesh(np.arange(SIZE).reshape(2, -1), ["dp", "mp"]), started()
    dist.parallelize(layer, None, mesh, {"mp_config": {"parallelize_plan": {"head": dist.ColWiseParallel()}}})
    rows = paddle.to_tensor(TOKENS.reshape(-1, LENGTH + 1))
    loader = paddle.io.DataLoader(paddle.io.TensorDataset([rows[:, :-1], rows[:, 1:]]), batch_size=BATCH)
    loader = dist.shard_dataloader(loader, mesh, shard_dims="dp")
    strategy = dist.Strategy({"sharding": {"enable": True}, "gradient_merge": {"enable": True, "k_steps": 2}})
    model, losses = dist.to_static(layer, loader, F.cross_entropy, optimizer_for(layer), strategy), []
    for tokens, labels in loader():
        state = copy.deepcopy(model.state_dict())
        model.train()
        losses.append(model(tokens, labels).mean())
        model.set_state_dict(state)
        model.eval()
        np.testing.assert_allclose(model(tokens, labels), losses[-1], 1e-5)
        model.train()
        model(tokens, labels)
    assert model.state_dict("opt")[f"{layer.q.weight.name}_velocity_0"]._local_shape == [WIDTH // 2, WIDTH]
    model.predict()
    assert [x.shape for x in model(tokens)] == [(BATCH, LENGTH, VOCABULARY)]
    return losses


STRATEGIES = {
    "merged gradients": merged,
    "context by all-to-all": lambda: context("all2all", 2),
    "balanced context": lambda: context("p2p", SIZE),
    "experts": experts,
    "experts on a mesh": experts_on_a_mesh,
    "DistModel": dist_model,
}


def main(names):
    expected = train(alone := started(), optimizer_for(alone))
    for name in names:
        print(f"{name}: {np.abs(fleet.util.all_reduce(STRATEGIES[name]()) / SIZE - expected).max()}")
