"""Random programs at sizes that keep changing, so that templates make their plans, against NumPy's kernels.

python tools/fuzz_sizes.py [--first SEED] [--count N] [--guard]
"""

from __future__ import annotations

import argparse
import contextlib
import random
import sys
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np
from fuzz_graphs import numpy_only
from guard_pages import guard_pages

import paddle
import paddle.nn.functional as F  # noqa: F401
from yuloh.runtime.templates import Templates

WIDTH = 40
# Each takes and gives [batch, length, WIDTH]. `y` is an earlier value, and `w` a square weight.
STEPS = [
    "x + y",
    "x * y.tanh()",
    "x @ w",
    "F.linear(x, w.T, w[0])",
    "F.gelu(x)",
    "F.softmax(x, 1)",
    "F.layer_norm(x, [40], w[1], w[2])",
    "x - x.mean([0, 1])",
    "x.flip(1)",
    "x.cumsum(1) / x.shape[1]",
    "paddle.concat([x[:, 1:], y[:, :1]], 1)",
    "paddle.concat([-x[..., 20:], x[..., :20]], -1)",
    "F.pad(x[:, 2:], [0, 0, 1, 1, 0, 0])",
    "x.reshape([-1, 40]).T.reshape(x.shape)",
    "x * paddle.arange(x.shape[1]).astype('float32').cos()[:, None]",
    "x + paddle.full(x.shape, 0.5)",
    "x[:, paddle.arange(x.shape[1]) // 2]",
    "F.softmax(x @ y.mT * 0.1 + paddle.triu(paddle.full([x.shape[1]] * 2, -1e4), 1)) @ x",
    "F.scaled_dot_product_attention(*[z.tanh().unflatten(2, [2, 20]) for z in (x, y, x)], is_causal=True).flatten(2)",
    "F.scaled_dot_product_attention(x[:, :1, None], *[y[:, :, None]] * 2, paddle.arange(x.shape[1]) > 0)[:, 0] + x",
    "F.conv1d(x, w[:, :, None].expand([40, 40, 3]) / 2, padding=1, data_format='NLC')",
    "F.avg_pool2d(x[:, None], 3, 1, 1)[:, 0]",
]


def program(lines: list[tuple[str, int]]) -> Callable[..., list[Any]]:
    def run(x: Any, w: Any) -> list[Any]:
        values = [x]
        for source, earlier in lines:
            values.append(eval(source, globals(), {"x": values[-1], "y": values[earlier], "w": w}))
        return [values[-1], *paddle.grad(values[-1].tanh().sum() + w.sum(), [x, w])]

    return run


def failure(seed: int) -> str | None:
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    lines = [(rng.choice(STEPS), rng.randint(0, at)) for at in range(rng.randint(1, 6))]
    start, weight = rng.choice([3, 20, 130]), numbers.standard_normal((WIDTH, WIDTH), np.float32) / 6
    leaps = rng.random() < 0.5  # or else the length grows by one, as a cache's does
    lengths = [rng.randint(start // 3 + 2, start + 16) if leaps else start + at for at in range(16)]
    inputs = [numbers.standard_normal((rng.randint(2, 7), length, WIDTH), np.float32) for length in lengths]

    def results(function: Callable[..., list[Any]], x: np.ndarray) -> list[np.ndarray]:
        return [y.numpy() for y in function(*[paddle.to_tensor(each, stop_gradient=False) for each in (x, weight)])]

    try:
        with numpy_only():
            wanted = [results(program(lines), x) for x in inputs]
        for function in (program(lines), paddle.jit.to_static(program(lines), full_graph=False)):
            for x, want in zip(inputs, wanted):
                for ours, theirs in zip(results(function, x), want):
                    np.testing.assert_allclose(
                        ours, theirs, atol=1e-3 * (1 + np.abs(theirs).max()), err_msg=str(x.shape)
                    )
    except Exception:
        return f"seed {seed}: {lines}\n{traceback.format_exc()}"
    return None


def _raise(templates: Templates, error: Exception) -> None:
    raise error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--guard", action="store_true", help="put a page that faults beside every buffer")
    arguments = parser.parse_args()
    Templates.note_untraceable = _raise  # type: ignore[method-assign]
    failed = 0
    for seed in range(arguments.first, arguments.first + arguments.count):
        with guard_pages(at_end=seed % 4 > 0) if arguments.guard else contextlib.nullcontext():
            report = failure(seed)
        if report is not None:
            failed += 1
            print(report, flush=True)
    print(f"{arguments.count} programs, {failed} failed")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
