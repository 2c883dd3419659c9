"""Finds arguments with which a function works, and puts what it returns to use."""

from __future__ import annotations

import contextlib
import doctest
import functools
import inspect
import io
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image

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


def _jpeg() -> paddle.Tensor:
    Image.new("RGB", (2, 2)).save(encoded := io.BytesIO(), "jpeg")
    return paddle.to_tensor(np.frombuffer(encoded.getvalue(), "uint8"))


def _sparse_convolution(rank: int) -> list[Any]:
    return [paddle.ones([1, *[3] * rank, 2]).to_sparse_coo(rank + 1), paddle.ones([*[2] * rank, 2, 2])]


def _transformer_stack() -> list[Any]:
    shapes = [[4], [4], [3, 2, 2, 4], [3, 2, 2], [4, 4], [4], [4], [4], [4, 8], [8], [8, 4], [4]]
    return [paddle.rand([1, 3, 4]), *[[paddle.rand(shape)] for shape in shapes]]


def _paged_prompt() -> list[Any]:
    caches = [paddle.zeros([1, 1, 64, 2]) for _ in range(2)]
    layout = [[2], [0], [2], [0, 0], [0], [0, 2], [0, 2], [[0]]]
    return [paddle.rand([2, 6]), *caches, *map(paddle.to_tensor, layout)]


# The leading arguments of functions that no guess fits, and whose example would be noise or can run only once.
WRITTEN_OUT: dict[str, Callable[[], list[Any]]] = {
    "tensor.where_": lambda: [paddle.rand([2, 2]) > 0.5, paddle.rand([2, 2]), paddle.rand([2, 2])],
    **{f"Tensor.{name}": lambda: [paddle.eye(2, dtype="int64"), lambda x: x * 2] for name in ("apply", "apply_")},
    "nn.functional.affine_grid": lambda: [paddle.rand([2, 2, 3]), [2, 1, 3, 4]],
    "Tensor.__format__": lambda: [paddle.ones([]), ".2f"],
    "Tensor.__deepcopy__": lambda: [paddle.eye(2, dtype="int64"), {}],
    "sparse.nn.functional.attention": lambda: [*paddle.rand([3, 1, 1, 2, 2]), paddle.ones([1, 2, 2]).to_sparse_csr()],
    "sparse.nn.functional.conv2d": lambda: _sparse_convolution(2),
    "sparse.nn.functional.conv3d": lambda: _sparse_convolution(3),
    "distribution.register_kl": lambda: [paddle.distribution.Normal, paddle.distribution.Beta],
    "nn.initializer.set_global_initializer": lambda: [paddle.nn.initializer.Constant()],
    "nn.utils.remove_weight_norm": lambda: [paddle.nn.utils.weight_norm(paddle.nn.Linear(2, 2))],
    "static.nn.py_func": lambda: [np.exp, paddle.rand([2]), paddle.zeros([2])],
    "static.nn.sequence_pool": lambda: [paddle.rand([3, 2]), "max"],
    "io.ChainDataset": lambda: [[paddle.io.IterableDataset()]],
    "vision.ops.decode_jpeg": lambda: [_jpeg()],
    "incubate.nn.functional.block_multihead_attention": _paged_prompt,
    "incubate.nn.functional.fused_multi_transformer": _transformer_stack,
}


def starts(path: str, function: Any, parameters: Sequence[inspect.Parameter]) -> Iterator[dict[str, Any]]:
    """Arguments that may work, the likeliest first."""
    if path.startswith("jobs."):
        yield {}
    elif path in WRITTEN_OUT:
        yield {p.name: value for p, value in zip(parameters, WRITTEN_OUT[path]())}
    else:
        yield from from_example(function)
    yield from guesses(parameters)


def on_sequences(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` run in a Program of its own. Each tensor is fed as two sequences: its first row, and the rest."""

    @functools.wraps(function)
    def run(*arguments: Any) -> Any:
        feed = {}

        def declared(name: str, x: Any) -> Any:
            if not isinstance(x, paddle.Tensor):
                return x
            feed[name] = paddle.fluid.create_lod_tensor(x.numpy(), [[min(len(x), 1), max(len(x) - 1, 0)]], "cpu")
            return paddle.static.data(name, [None, *x.shape[1:]], x.dtype, lod_level=1)

        main, startup, executor = paddle.static.Program(), paddle.static.Program(), paddle.static.Executor()
        paddle.enable_static()
        try:
            with paddle.static.program_guard(main, startup):
                out = function(*[declared(f"x{i}", x) for i, x in enumerate(arguments)])
            executor.run(startup)
            return executor.run(main, feed, [out], return_numpy=False)
        finally:
            paddle.disable_static()

    return run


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
        return [lambda rank=rank: [use() for use in uses(result(paddle.rand([2] * rank)))] for rank in (2, 3, 4, 5)]
    if isinstance(result, paddle.distribution.Distribution):
        return [lambda: result.log_prob(result.sample([2])), lambda: result.entropy()]
    if isinstance(result, paddle.vision.transforms.BaseTransform):
        return [lambda: result(np.ones((4, 4, 3), "uint8")), lambda: result(paddle.rand([3, 4, 4]))]
    if isinstance(result, paddle.nn.initializer.Initializer):
        return [lambda: result(paddle.zeros([2, 2, 2, 2]))]
    if isinstance(result, (paddle.io.Sampler, paddle.io.DataLoader)):
        return [lambda: next(iter(result), None)]
    return [result.step] * 2 if hasattr(result, "step") else []
