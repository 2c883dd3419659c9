"""DeepXDE solves -u'' = pi^2 sin(pi x), u(-1) = u(1) = 0: training differentiates through second derivatives."""

import os

os.environ["DDE_BACKEND"] = "paddle"

import deepxde as dde
import numpy as np
from _report import at_most, close, report
from _weights import seed_weights

import paddle


def residual(x: paddle.Tensor, u: paddle.Tensor) -> paddle.Tensor:
    return dde.grad.hessian(u, x) + np.pi**2 * paddle.sin(np.pi * x)


interval = dde.geometry.Interval(-1, 1)
ends = dde.icbc.DirichletBC(interval, lambda x: 0, lambda x, on_boundary: on_boundary)
data = dde.data.PDE(interval, residual, ends, num_domain=32, num_boundary=2, train_distribution="uniform")
net = dde.nn.FNN([1, 32, 32, 32, 1], "tanh", "Glorot uniform")
seed_weights(net)
model = dde.Model(data, net)
grid = np.linspace(-1, 1, 101, dtype="float32")[:, None]

model.compile("adam", lr=2e-3)
initial_residual = model.predict(grid[::10], operator=residual)
history, _ = model.train(iterations=1000, display_every=10)
early_losses = np.sum(history.loss_train[:4], axis=1)

dde.optimizers.set_LBFGS_options(maxiter=200)
model.compile("L-BFGS")
model.train()
report(
    initial_residual=close(initial_residual.ravel()),
    early_losses=close(early_losses, rtol=2e-3),
    relative_error=at_most(dde.metrics.l2_relative_error(np.sin(np.pi * grid), model.predict(grid)), 5e-3),
)
