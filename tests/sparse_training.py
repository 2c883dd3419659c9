"""A few steps on an embedding table, for the tests of sparse gradients on the host and on devices."""

import numpy as np

import paddle
from paddle import nn, optimizer

START = np.random.default_rng(0).uniform(-1, 1, (40, 3)).astype("float32")
PADDING = 2
# Each step has two backward passes. The ids repeat, and leave rows out.
IDS = np.random.default_rng(1).integers(0, 30, (4, 2, 3, 5))


def _builder(kind, **settings):
    return lambda params: kind(learning_rate=0.1, parameters=params, **settings)


BY_ROWS = {
    "SGD": _builder(optimizer.SGD),
    "Adagrad": _builder(optimizer.Adagrad),
    "global-norm": _builder(optimizer.SGD, grad_clip=nn.ClipGradByGlobalNorm(1.0)),
    "norm": _builder(optimizer.SGD, grad_clip=nn.ClipGradByNorm(1.0)),
    "value": _builder(optimizer.SGD, grad_clip=nn.ClipGradByValue(1.0)),
}
BY_TABLE = {
    "decay": _builder(optimizer.SGD, weight_decay=0.1),
    "floor": _builder(optimizer.SGD, grad_clip=nn.ClipGradByValue(1.0, 0.5)),
    **{name: _builder(getattr(optimizer, name)) for name in ("Momentum", "Adam", "RMSProp", "Lamb", "Rprop")},
}


def trained(build, sparse, full_graph=False, steps=IDS):
    table = nn.Embedding(*START.shape, PADDING, sparse=sparse)
    table.weight.set_value(START)
    method = build(table.parameters())
    loss = paddle.jit.to_static(lambda ids: table(ids).square().sum() + table(ids[0]).sum(), full_graph=full_graph)
    for step in steps:
        for ids in step:
            loss(paddle.to_tensor(ids)).backward()
        method.step()
        method.clear_grad()
    return table.weight.numpy()


def lazy_adam(decay, steps=IDS):
    """What `trained` must give under AdamW with `lazy_mode`."""
    weight = START.astype("float64")
    mean, square = np.zeros((2, *weight.shape))
    for count, step in enumerate(steps, 1):
        read, summed = (np.bincount(ids.ravel(), minlength=len(weight))[:, None] for ids in (step, step[:, 0]))
        rows = np.setdiff1d(step, [PADDING])
        grad = (2 * weight * read + summed)[rows]
        mean[rows], square[rows] = 0.9 * mean[rows] + 0.1 * grad, 0.999 * square[rows] + 0.001 * grad**2
        move = mean[rows] / (1 - 0.9**count) / (np.sqrt(square[rows] / (1 - 0.999**count)) + 1e-8)
        weight[rows] = weight[rows] * (1 - 0.1 * decay) - 0.1 * move
    return weight
