"""Finds arguments with which a function works, and puts what it returns to use."""

from __future__ import annotations

import contextlib
import doctest
import inspect
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

import paddle

GUESSES = 1500


def from_example(function: Any) -> list[dict[str, Any]]:
    """The arguments with which the docstring calls it, or calls the function that it is the in-place form of."""
    name = getattr(function, "__name__", "")
    function = getattr(paddle, name[:-1], function) if name.endswith("_") else function
    inner, found = inspect.unwrap(function.__init__ if inspect.isclass(function) else function), []

    def watch(frame: Any, event: str, _: Any) -> None:
        if event == "call" and frame.f_code is getattr(inner, "__code__", None) and not found:
            found.append(dict(frame.f_locals))

    source = "".join(each.source for each in doctest.DocTestParser().get_examples(function.__doc__ or ""))
    sys.setprofile(watch)
    with contextlib.suppress(Exception):
        exec(source, {"paddle": paddle, "np": np})
    sys.setprofile(None)
    return found


def guesses(parameters: Sequence[inspect.Parameter]) -> Iterator[dict[str, Any]]:
    """Seeded. The first are tensors of one shape and twos, and they grow more varied."""
    rng, layer = random.Random(0), paddle.nn.Linear(2, 2)
    layer(paddle.ones([2])).sum().backward()
    others = [2, 1, 0.5, [2], [2, 2], [1], "float32", lambda x, *_: x * x, layer, layer.parameters()]
    others += [np.ones((4, 4, 3), "uint8"), [paddle.distribution.ExpTransform()], paddle.distribution.ExpTransform()]
    others += [paddle.optimizer.SGD(parameters=layer.parameters()), paddle.io.TensorDataset([paddle.ones([4, 2])])]

    def tensor(rank: int, wildness: float) -> paddle.Tensor:
        rank = rng.randint(1, 5) if rng.random() < wildness else rank
        shape = [rng.choice([1, 3, 4]) if rng.random() < wildness / 3 else 2 for _ in range(rank)]
        kind = rng.choice(["int64", "int64", "int32", "bool", "sparse"]) if rng.random() < wildness else "float32"
        x = paddle.rand(shape) + 0.25
        return x.to_sparse_coo(max(rank - rng.randint(0, 1), 1)) if kind == "sparse" else (x + 0.75).astype(kind)

    for count in range(GUESSES):
        rank, wildness = (2, 4, 3, 5, 1)[count % 5], min(count // 5 / 10, rng.choice([0.3, 0.6, 0.9]))
        values: dict[str, Any] = {}
        for p in parameters:
            if p.name == "parameters":
                values[p.name] = layer.parameters()
            elif p.default is p.empty or (p.default is None and count > 100 and rng.random() < 0.15):
                is_tensor = "Tensor" in str(p.annotation) or p.name in ("self", "x") or rng.random() < wildness / 4
                other = rng.choice(others) if rng.random() < wildness else 2
                values[p.name] = tensor(rank, wildness) if is_tensor else other
        yield values


def differentiable(value: Any) -> Any:
    """A copy that wants a gradient, and may be written to."""
    if type(value) is paddle.Tensor and value.is_floating_point():
        return value.detach().requires_grad_().clone()
    return value


def uses(result: Any) -> list[Callable[[], object]]:
    """What a user would go on to do with it."""
    if isinstance(result, (list, tuple)):
        return [use for each in result[:4] if isinstance(each, paddle.Tensor) for use in uses(each)]
    if isinstance(result, paddle.Tensor):
        return [] if result.stop_gradient else [lambda: result.backward(retain_graph=True)]
    if isinstance(result, paddle.nn.Layer):
        return [lambda rank=rank: result(paddle.rand([2] * rank)).backward() for rank in (2, 3, 4, 5)]
    if isinstance(result, paddle.distribution.Distribution):
        return [lambda: result.log_prob(result.sample([2])), lambda: result.entropy()]
    if isinstance(result, paddle.vision.transforms.BaseTransform):
        return [lambda: result(np.ones((4, 4, 3), "uint8")), lambda: result(paddle.rand([3, 4, 4]))]
    if isinstance(result, paddle.nn.initializer.Initializer):
        return [lambda: result(paddle.zeros([2, 2, 2, 2]))]
    if isinstance(result, (paddle.io.Sampler, paddle.io.DataLoader)):
        return [lambda: next(iter(result), None)]
    return [result.step] * 2 if hasattr(result, "step") else []
