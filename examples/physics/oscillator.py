"""A physics-informed network learns a damped oscillator from its equation alone. Needs `pip install matplotlib`."""

import argparse

import numpy as np

import paddle
from paddle import nn

DAMPING, FREQUENCY = 1.0, 12.0  # u'' + 2 DAMPING u' + FREQUENCY² u = 0, with u(0) = 1 and u'(0) = 0


class Oscillator(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.net = nn.Sequential(nn.Linear(1, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 1))

    def forward(self, t: paddle.Tensor) -> paddle.Tensor:
        return 1 + paddle.tanh(4 * t) ** 2 * self.net(8 * t - 4)  # which meets both conditions by construction


def residual(model: nn.Layer, t: paddle.Tensor) -> paddle.Tensor:
    u = model(t)
    (speed,) = paddle.grad(u, t, create_graph=True)
    (acceleration,) = paddle.grad(speed, t, create_graph=True)
    return (acceleration + 2 * DAMPING * speed) / FREQUENCY**2 + u


def exact(t: np.ndarray) -> np.ndarray:
    rate = np.sqrt(FREQUENCY**2 - DAMPING**2)
    return np.exp(-DAMPING * t) * (np.cos(rate * t) + DAMPING / rate * np.sin(rate * t))


def solve(steps: int = 1500) -> tuple[np.ndarray, np.ndarray]:
    paddle.seed(0)
    model, t = Oscillator(), paddle.linspace(0, 1, 100).unsqueeze(1).requires_grad_()
    schedule = paddle.optimizer.lr.CosineAnnealingDecay(1e-2, steps)
    optimizer = paddle.optimizer.Adam(schedule, beta2=0.99, parameters=model.parameters())
    for _ in range(steps):
        residual(model, t).square().mean().backward()
        optimizer.step()
        optimizer.clear_grad()
        schedule.step()
    return t.numpy().ravel(), model(t).numpy().ravel()


def main() -> None:
    from matplotlib.figure import Figure

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plot", nargs="?", default="oscillator.png", help="the picture to write")
    path = parser.parse_args().plot
    t, learned = solve()
    axes = Figure(figsize=(7, 3.5), layout="tight").subplots()
    axes.plot(t, exact(t), color="silver", linewidth=5, label="exact")
    axes.plot(t, learned, "--", label="network")
    axes.set(xlabel="time", ylabel="displacement", title="A damped oscillator, learned from its equation")
    axes.legend()
    axes.figure.savefig(path, dpi=120)
    print(f"largest error {np.abs(learned - exact(t)).max():.4f}; plotted in {path}")


if __name__ == "__main__":
    main()
