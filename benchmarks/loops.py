"""Loops that users write in eager mode. Each takes `paddle` or `torch`, and returns one step."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from networks import Networks

Step = Callable[[], Any]


def adamw(nets: Networks, model: Any) -> Any:
    if nets.is_torch:
        return nets.lib.optim.AdamW(model.parameters(), 1e-5, fused=True)
    return nets.lib.optimizer.AdamW(1e-5, parameters=model.parameters())


def learner(nets: Networks, optimizer: Any) -> Callable[[Any], float]:
    """A function that takes a loss through one step."""

    def learn(loss: Any) -> float:
        loss.backward()
        optimizer.step()
        if nets.is_torch:
            optimizer.zero_grad()
        else:
            optimizer.clear_grad()
        return float(loss.detach())

    return learn


def in_type(nets: Networks, model: Any, dtype: str) -> Any:
    if dtype != "float32":
        model.to(dtype=getattr(nets.lib, dtype))
    return model


def generate(lib: Any, dtype: str) -> Step:
    """Sixteen tokens after a context whose length is new each time, as in one long answer."""
    nets = Networks(lib)
    model, lengths = in_type(nets, nets.llama(), dtype), itertools.cycle(range(128, 1408, 16))
    context = nets.cast(nets.tensor(np.random.default_rng(1).standard_normal((1, 3, 1408, 64), np.float32)), dtype)
    model.eval()

    def step() -> np.ndarray:
        length = next(lengths)
        caches = [[context[:, :, :length], context[:, :, :length]] for _ in model.blocks]
        with lib.no_grad():
            for token in range(16):
                logits = nets.cast(model(nets.tensor(np.array([[token]])), caches)[0, -1], "float32")
                logits.argmax().item()
        return logits.cpu().numpy()

    return step


def prompt(lib: Any, dtype: str) -> Step:
    """Two prompts of new lengths, 256 tokens in all."""
    nets = Networks(lib)
    model, firsts = in_type(nets, nets.llama(), dtype), itertools.cycle(range(127, 64, -1))
    model.eval()

    def step() -> np.ndarray:
        first = next(firsts)
        with lib.no_grad():
            for length in (first, 256 - first):
                logits = model(nets.tensor(np.arange(length)[None]), [[] for _ in model.blocks])
        return nets.cast(logits[0, -1], "float32").numpy()

    return step


def ragged_text(lib: Any) -> Step:
    """A small language model trained on two batches that are padded to new lengths."""
    nets = Networks(lib)
    model, shapes = nets.llama(4, 256, 4, 2, 704), itertools.cycle(itertools.product(range(63, 16, -1), (4, 3, 5)))
    learn, rng = learner(nets, adamw(nets, model)), np.random.default_rng(1)

    def step() -> float:
        first, batch = next(shapes)
        for shape in ((batch, first), (8 - batch, 128 - first)):
            tokens = nets.tensor(rng.integers(8192, size=shape))
            logits = model(tokens[:, :-1], [[] for _ in model.blocks])
            loss = learn(lib.nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten()))
        return loss

    return step


def physics(lib: Any, dtype: str) -> Step:
    """A physics-informed network: Laplace's equation at 2,000 points."""
    nets, tanh = Networks(lib), lib.nn.Tanh
    hidden = [layer for inputs in (2, 50, 50, 50) for layer in (nets.linear(inputs, 50), tanh())]
    model = in_type(nets, lib.nn.Sequential(*hidden, nets.linear(50, 1)), dtype)
    points, learn = np.random.default_rng(1).random((2000, 2)).astype(dtype), learner(nets, adamw(nets, model))
    grad = lib.autograd.grad if nets.is_torch else lib.grad

    def step() -> float:
        x = nets.tensor(points)
        x.requires_grad = True
        u = model(x)
        (slope,) = grad(u.sum(), x, create_graph=True)
        laplacian = sum(grad(slope[:, i].sum(), x, create_graph=True)[0][:, i] for i in range(2))
        return learn((laplacian - 1).square().mean() + u.square().mean())

    return step


def recommender(lib: Any) -> Step:
    """Clicks from 26 features in a sparse table of a million rows, under SGD."""
    nets, rng = Networks(lib), np.random.default_rng(1)
    dense = [lib.nn.Flatten(), nets.linear(26 * 16, 256), lib.nn.ReLU(), nets.linear(256, 2)]
    model = lib.nn.Sequential(nets.embedding(1_000_000, 16, sparse=True), *dense)
    optimizer = (
        lib.optim.SGD(model.parameters(), 0.01) if nets.is_torch else lib.optimizer.SGD(0.01, model.parameters())
    )
    ids, labels = nets.tensor(rng.integers(1_000_000, size=(512, 26))), nets.tensor(rng.integers(2, size=512))
    learn = learner(nets, optimizer)
    return lambda: learn(lib.nn.functional.cross_entropy(model(ids), labels))


LOOPS: dict[str, Callable[[Any], Step]] = {
    "language/generate": lambda lib: generate(lib, "float32"),
    "language/generate_bfloat16": lambda lib: generate(lib, "bfloat16"),
    "language/prompt": lambda lib: prompt(lib, "float32"),
    "language/prompt_bfloat16": lambda lib: prompt(lib, "bfloat16"),
    "eager/ragged_text": ragged_text,
    "eager/physics": lambda lib: physics(lib, "float32"),
    "eager/physics_float64": lambda lib: physics(lib, "float64"),
    "eager/recommender": recommender,
}
