"""Runs seeded random graphs in every mode, and compares their values and gradients with NumPy's.

python tools/fuzz_graphs.py [--first SEED] [--count N] [--jobs N] [--place gpu] [--guard]
"""

from __future__ import annotations

import argparse
import contextlib
import faulthandler
import gc
import math
import multiprocessing
import os
import random
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from guard_pages import guard_pages

import paddle
import paddle.nn.functional as F
from paddle import testing
from yuloh.compiler import cache
from yuloh.core.call import CALLS
from yuloh.runtime import eager
from yuloh.runtime.recording import host_plans
from yuloh.runtime.templates import Templates

SIZES = [1, 2, 3, 4, 5, 8, 16, 17, 24, 64, 130, 600]
MOST_ELEMENTS = 60_000
BATCH = 500  # graphs in one process, which a crash ends
CACHE_BYTES = 8 << 30  # of a run's own kernel cache. Trimming one of the usual size took a tenth of the time


class Step(NamedTuple):
    """`function` takes the values at `operands`. `exact` says that every mode must round its result alike."""

    name: str
    function: Callable[..., Any]
    operands: tuple[int, ...]
    exact: bool


def _written(x: Any, value: Any, index: Any) -> Any:
    copy = x.clone()
    earlier = copy[..., :1]  # a view, which must see the write
    copy[index] = value[index]
    return copy + earlier


# These keep an exact operand exact; those round as they like; the last jump, so they take only exact operands.
EXACT = {
    "add": lambda x, y: x + y,
    "subtract": lambda x, y: x - y,
    "multiply": lambda x, y: x * y,
    "halve": lambda x: x * 0.5 - 1,
    "divide": lambda x, y: x / (y * y + 1),
    "in_place": lambda x, y: (x + y).subtract_(y * 0.5).scale_(2.0),  # all of y would leave a gradient of rounding
    "double": lambda x: (x.astype("float64") + 2).astype(x.dtype),
}
SMOOTH = {
    "tanh": paddle.tanh,
    "sigmoid": F.sigmoid,
    "gelu": F.gelu,
    "bell": lambda x: (-x * x).exp(),
    "cos": paddle.cos,
}
JUMPING = {
    "maximum": paddle.maximum,
    "relu": F.relu,
    "abs": paddle.abs,
    "where": lambda x, y: paddle.where(x > y, x, y * 2),
    "count": lambda x, y: ((x < y).astype("int32") * 3 // 2).astype(x.dtype) + x,
    "half": lambda x: x.detach().astype("float16").astype(x.dtype) + x,
    "bfloat": lambda x, y: (x.detach().astype("bfloat16") * y.detach().astype("bfloat16")).astype(x.dtype) + y,
}


class Graph:
    """It is drawn a step at a time, each tried on real values, so that only valid ones stay."""

    def __init__(self, seed: int) -> None:
        self.rng = rng = random.Random(seed)
        numbers, shape = np.random.default_rng(seed), [rng.choice(SIZES) for _ in range(rng.randint(1, 4))]
        while math.prod(shape) > MOST_ELEMENTS:
            shape[rng.randrange(len(shape))] = rng.choice(SIZES[:5])
        dtype, self.inputs = rng.choice(["float32"] * 3 + ["float64"]), []
        for position in range(rng.randint(1, 3)):
            own = [size if not position or rng.random() < 0.6 else 1 for size in shape]
            array = (numbers.standard_normal(own[rng.randrange(len(own)) * (position == 2) :]) * 8).round() / 8
            if rng.random() < 0.1:
                array.flat[rng.randrange(array.size)] = rng.choice([math.nan, math.inf, -math.inf])
            self.inputs.append(array.astype(dtype))
        self.steps: list[Step] = []
        self.exact = [True] * len(self.inputs)
        with numpy_only():
            self.values = [paddle.to_tensor(array) for array in self.inputs]
            wanted = rng.randint(3, 12)
            while len(self.steps) < wanted:
                self.attempt(self.draw())
        self.outputs = sorted({len(self.values) - 1, *rng.choices(range(len(self.inputs), len(self.values)), k=2)})

    def attempt(self, step: Step) -> None:
        operands = [self.values[at] for at in step.operands]
        with contextlib.suppress(ValueError):
            if (
                step.name in (*EXACT, *JUMPING)
                and math.prod(np.broadcast_shapes(*[x.shape for x in operands])) > MOST_ELEMENTS
            ):
                return
            value = step.function(*operands)
            if value.ndim and 0 < math.prod(value.shape) <= 2 * MOST_ELEMENTS:
                self.steps.append(step)
                self.values.append(value)
                self.exact.append(step.exact and all(self.exact[at] for at in step.operands))

    def pick(self) -> int:
        return len(self.values) - 1 if self.rng.random() < 0.5 else self.rng.randrange(len(self.values))

    def draw(self) -> Step:
        rng, first, second = self.rng, self.pick(), self.pick()
        shape, are_exact = list(self.values[first].shape), self.exact[first] and self.exact[second]
        if rng.random() < 0.45:
            name, function = rng.choice([*EXACT.items(), *SMOOTH.items(), *(JUMPING.items() if are_exact else ())])
            binary = name in ("maximum",) or (function.__name__ == "<lambda>" and function.__code__.co_argcount == 2)
            return Step(name, function, (first, second)[: 1 + binary], name not in SMOOTH)
        if len(shape) > 2 and rng.random() < 0.15:
            return self.draw_window(first)
        if rng.random() < 0.2:
            return self.draw_layer(first)
        axis, keep = rng.randrange(len(shape)), rng.random() < 0.7
        size, order = shape[axis], rng.sample(range(len(shape)), len(shape))
        axes = sorted(order[: rng.randint(1, len(shape))])
        index = (*[slice(None)] * axis, slice(rng.choice([None, 1, 8]), None, rng.choice([1, 1, 2, -1])))
        ids = [rng.randrange(-size, size) for _ in range(rng.choice(SIZES[:7]))]
        part = rng.choice([n for n in (1, 2, 3, 4, 8) if size % n == 0])
        margins = [rng.choice([0, 1, 8]) * (at // 2 == axis) for at in range(2 * len(shape))]
        weight = np.random.default_rng(rng.getrandbits(32)).standard_normal([min(shape[-1], 600) + 1, len(ids)]) / 8
        moves = {
            "transpose": lambda x: x.transpose(order),
            "flatten": lambda x: x.flatten(axis),
            "split_axis": lambda x: x.reshape([*shape[:axis], size // part, part, *shape[axis + 1 :]]),
            "slice": lambda x: x[index],
            "expand": lambda x: x.unsqueeze(axis).expand([*shape[:axis], part, *shape[axis:]]),
            "concat": lambda x: paddle.concat([x, x[index] * 2], axis),
            "pad": lambda x: F.pad(x, margins, value=1.5, pad_from_left_axis=True),
            "gather": lambda x: paddle.index_select(x, paddle.to_tensor(ids), axis),
            "rotate": lambda x: x.flip(axes).roll(part, axis),
            "stack": lambda x: paddle.stack(x.split(part, axis)[::-1], axis),
            "tile": lambda x: x.tile([1 + (at == axis) for at in range(len(shape))]),
            "branch": lambda x: paddle.static.nn.cond(x.flatten()[0] > 0, lambda: x * 2, lambda: x.flip(axes)),
            "write": lambda x: _written(x, x * 2, index),
            "max": lambda x: x.amax(axes, keepdim=keep),
        }
        if not self.exact[first]:
            del moves["max"], moves["branch"]
        sums = {
            "mean": lambda x: x.mean(axes, keepdim=keep),
            "centre": lambda x: x - x.mean(axes, keepdim=True),
            "normalize": lambda x: (x - x.mean(axes, keepdim=True)) * (x.var(axes, False, True) + 1).rsqrt(),
            "softmax": lambda x: F.softmax(x.tanh(), axis),
            "running": lambda x: x.cumsum(axis) / size,
            "layer_norm": lambda x: F.layer_norm(x, shape[axis:], epsilon=0.5),
            "linear": lambda x: F.linear(x, *[paddle.to_tensor(each, x.dtype) for each in (weight[1:], weight[0])]),
            "gram": lambda x: x.mT @ x / shape[-2] if len(shape) > 1 and shape[-1] < 200 else x + 1,
        }
        name, function = rng.choice([*moves.items(), *sums.items()])
        return Step(f"{name}(axis={axis}, axes={axes})", function, (first,), name in moves)

    def draw_layer(self, operand: int) -> Step:
        """A part of a language model, on the rows of the last axis. Small whole numbers keep narrow products exact."""
        rng, width = self.rng, self.values[operand].shape[-1]
        numbers, columns = np.random.default_rng(rng.getrandbits(32)), rng.choice([4, 16, 24, 132, 600])
        depth, half, bits = -(-width // 64) * 64, rng.choice(["bfloat16", "float16"]), rng.choice([4, 8])
        heads, shared, causal, passes = rng.choice([1, 2, 4]), rng.random() < 0.5, rng.random() < 0.5, rng.randint(0, 3)
        levels = numbers.integers(-3, 4, (min(depth, 640), columns)).astype("float32")
        table = numbers.standard_normal([columns, min(width, 640)]) / 8

        def whole(x: Any) -> Any:
            return F.pad(
                x.detach().clip(-4, 4).round().reshape([-1, width]), [0, 0, 0, depth - width], pad_from_left_axis=True
            )

        def narrow(x: Any) -> Any:
            return (whole(x).astype(half) @ paddle.to_tensor(levels).astype(half)).astype(x.dtype) / 64

        stored = np.concatenate(
            [np.full((1, columns), 2 ** (bits - 1) - 1, "float32"), levels[1:]]
        )  # so the scale is 1
        packed, scales = paddle.nn.quant.weight_quantize(paddle.to_tensor(stored), f"weight_only_int{bits}")

        def quantized(x: Any) -> Any:
            y = paddle.nn.quant.weight_only_linear(whole(x).astype("float32"), packed, None, scales, f"int{bits}")
            return y.astype(x.dtype) / 512

        def tied(x: Any) -> Any:
            weight = paddle.to_tensor(table, x.dtype) * x.mean().cos()
            return (x @ weight.T).tanh() @ weight

        def attention(x: Any) -> Any:
            q = x.tanh().reshape([1, -1, heads, width])[:, :130]
            k = q[:, :, :1] if shared else q
            return F.scaled_dot_product_attention(q, k * 0.5, k + 1, is_causal=causal)

        def loop(x: Any) -> Any:
            start = [paddle.zeros([], "int64"), x.detach()]
            return paddle.static.nn.while_loop(lambda i, y: i < passes, lambda i, y: [i + 1, y * 0.5 + 1], start)[1] + x

        function = rng.choice([tied, attention, loop, *[narrow, quantized] * self.exact[operand]])
        name = f"{function.__name__}({columns=}, {half=}, {bits=}, {heads=}, {shared=}, {causal=}, {passes=})"
        return Step(name, function, (operand,), function in (narrow, quantized, loop))

    def draw_window(self, operand: int) -> Step:
        """A convolution or a pooling of the last three axes."""
        rng, (*_, a, b, c) = self.rng, self.values[operand].shape
        layout = rng.choice(["NCHW", "NHWC"])
        channels, size = a if layout == "NCHW" else c, rng.choice([1, 2, 3, 3, 3, 5])
        window = {"stride": rng.choice([1, 1, 2]), "padding": rng.randint(0, size // 2), "data_format": layout}
        kind = rng.choice(["conv"] * 3 + ["depthwise", "transposed", "avg_pool", *["max_pool"] * self.exact[operand]])
        groups = channels if kind == "depthwise" else rng.choice([1, 1, math.gcd(channels, 2)])
        filters = groups * (1 if kind == "depthwise" else rng.choice(SIZES[:9]))
        lead = (channels, filters // groups) if kind == "transposed" else (filters, channels // groups)
        weight = np.random.default_rng(rng.getrandbits(32)).standard_normal([*lead, size, size]) / size / channels**0.5
        window |= {} if "pool" in kind else {"dilation": rng.choice([1, 1, 1, 2]), "groups": groups}
        is_learned = rng.random() < 0.5

        def function(x: Any) -> Any:
            x = x.reshape([-1, a, b, c])
            if "pool" in kind:
                return (F.max_pool2d if kind == "max_pool" else F.avg_pool2d)(x, size, **window)
            w = paddle.to_tensor(weight, x.dtype)
            w = w * x.mean().cos() if is_learned else w
            return (F.conv2d_transpose if kind == "transposed" else F.conv2d)(x, w, **window)

        return Step(f"{kind}({size=}, {filters=}, {is_learned=}, {window})", function, (operand,), kind == "max_pool")

    def __call__(self, *inputs: Any) -> list[Any]:
        values = list(inputs)
        for step in self.steps:
            values.append(step.function(*[values[at] for at in step.operands]))
        return [values[at] for at in self.outputs]

    def __str__(self) -> str:
        lines = [f"  v{at} = input {x.dtype}{list(x.shape)}" for at, x in enumerate(self.inputs)]
        for at, step in enumerate(self.steps, len(self.inputs)):
            lines.append(f"  v{at} = {step.name} of {step.operands}: {list(self.values[at].shape)}")
        return "\n".join([*lines, f"  returns {self.outputs}"])


@contextlib.contextmanager
def numpy_only() -> Iterator[None]:
    """Calls are prepared afresh, and none is large enough for generated code."""
    CALLS.clear()
    with mock.patch.multiple(eager, is_large=lambda *_: False, TEMPLATES=Templates(0)), paddle.device_guard("cpu"):
        yield
    CALLS.clear()


def with_gradients(function: Callable[..., Any]) -> Callable[..., Any]:
    def everything(*inputs: Any) -> list[Any]:
        for x in inputs:
            x.stop_gradient = False
        outputs = function(*inputs)
        found = paddle.grad(sum(out.tanh().sum() for out in outputs), list(inputs), allow_unused=True)
        return [*outputs, *[paddle.zeros_like(x) if grad is None else grad for x, grad in zip(inputs, found)]]

    return everything


def reloaded(graph: Graph, folder: str) -> Callable[..., Any]:
    """About half of the inputs' sizes are left open."""
    shapes = [[graph.rng.choice([size, None]) for size in x.shape] for x in graph.inputs]
    specs = [paddle.static.InputSpec(shape, x.dtype.name) for shape, x in zip(shapes, graph.inputs)]
    paddle.jit.save(paddle.jit.to_static(lambda *inputs: graph(*inputs), specs, full_graph=True), f"{folder}/model")
    model = paddle.jit.load(f"{folder}/model")
    return lambda *inputs: found if isinstance(found := model(*inputs), (list, tuple)) else [found]


def mismatches(seed: int, place: str = "cpu") -> Iterator[str]:
    graph = Graph(seed)
    with numpy_only():
        wanted = testing.run(with_gradients(graph), graph.inputs)
        # How far single precision strays from double is how far two ways of rounding may stray from each other.
        doubles = [x.astype("float64") for x in graph.inputs]
        precise = wanted if graph.inputs[0].dtype == "float64" else testing.run(with_gradients(graph), doubles)
    # A recording is planned the first time that it comes.
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(host_plans, "_MOST_PATIENCE", 1):
        ways: dict[str, tuple[Callable[[], Any], str]] = {
            "eager": (lambda: graph, "eager"),
            "Program": (lambda: graph, "static"),
            "to_static": (lambda: paddle.jit.to_static(lambda *xs: graph(*xs)), "eager"),
            "full_graph": (lambda: paddle.jit.to_static(lambda *xs: graph(*xs), full_graph=True), "eager"),
            "reloaded": (lambda: reloaded(graph, folder), "eager"),
            **({"generated": (lambda: graph, "compiled")} if place == "cpu" else {}),
        }
        for name, (make, mode) in ways.items():
            try:
                found = testing.run(with_gradients(make()), graph.inputs, mode, place)
                for position, (a, b, c) in enumerate(zip(found, wanted, precise, strict=True)):
                    finite = np.isfinite(b) & np.isfinite(c)
                    usual = (1e-3 if b.dtype == "float32" else 1e-9) * np.abs(b[finite]).max(initial=1)
                    testing.assert_close(
                        a, b, 0, usual + 30 * np.abs(b[finite] - c[finite]).max(initial=0), f"result {position}"
                    )
            except Exception as error:
                yield f"seed {seed}, {name}: {type(error).__name__}: {str(error).strip()[:600]}\n{graph}"


def check(seeds: range, place: str, guard: bool) -> None:
    """Ends its process with the number of graphs that had a mismatch."""
    faulthandler.enable()
    gc.set_threshold(50_000)  # collecting took a tenth of the time
    cache.LIMIT_BYTES = CACHE_BYTES
    warnings.filterwarnings("ignore", "in a Program")
    failed = 0
    for seed in seeds:
        with guard_pages(at_end=seed % 4 > 0) if guard else contextlib.nullcontext():
            report = next(mismatches(seed, place), None)
        if report is not None:
            failed += 1
            print(report, flush=True)
    sys.exit(failed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes at once")
    parser.add_argument("--place", default="cpu")
    parser.add_argument("--guard", action="store_true", help="put a page that faults beside every buffer")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.count)

    def run(batch: range) -> int:
        child = multiprocessing.get_context("spawn").Process(
            target=check, args=(batch, arguments.place, arguments.guard)
        )
        child.start()
        child.join()
        status = child.exitcode or 0
        outcome = f"{status} with a mismatch" if status >= 0 else f"ended by signal {-status}"
        print(f"seeds {batch[0]} to {batch[-1]}: {outcome}", flush=True)
        return status if status >= 0 else len(batch)

    with tempfile.TemporaryDirectory() as kernels, ThreadPoolExecutor(arguments.jobs) as pool:
        os.environ["YULOH_CACHE_DIR"] = kernels
        failed = sum(pool.map(run, [seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH)]))
    print(f"{len(seeds)} graphs, {failed} failed")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
