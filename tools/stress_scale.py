"""Jobs too large for the tests: a graph 100,000 ops deep, and a tensor of over 2**31 elements, which takes 9 GB."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import paddle

DEPTH = 100_000
COUNT = (1 << 31) + 64


def chain(x: Any) -> Any:
    for _ in range(DEPTH // 2):
        x = (x + 1).T
    return x


def deep(wrap: Callable[..., Any]) -> None:
    x = paddle.zeros([2, 2], requires_grad=True)
    out = wrap(chain)(x)
    out.sum().backward()
    assert out.tolist() == [[DEPTH // 2] * 2] * 2 and x.grad.tolist() == [[1] * 2] * 2


def deep_program() -> None:
    (out,) = paddle.testing.run(chain, [paddle.zeros([2, 2]).numpy()], "static")
    assert out.tolist() == [[DEPTH // 2] * 2] * 2


def long() -> None:
    x = paddle.zeros([COUNT], "uint8")
    x[-2] = 5
    chosen = x > 1
    assert x.argmax().item() == chosen.nonzero().item() == COUNT - 2 and chosen.any().item()
    assert x.reshape([64, -1]).T[-2:, -1].tolist() == [5, 0] and x[paddle.to_tensor([COUNT - 2])].item() == 5
    assert paddle.where(chosen, x, x + 1)[-3:].tolist() == [1, 5, 1]


JOBS: dict[str, Callable[[], None]] = {
    "deep, eager": lambda: deep(lambda function: function),
    "deep, recorded": lambda: deep(lambda function: paddle.jit.to_static(function, full_graph=False)),
    "deep, full_graph": lambda: deep(lambda function: paddle.jit.to_static(function, full_graph=True)),
    "deep, Program": deep_program,
    "long": long,
}

if __name__ == "__main__":
    for name, job in JOBS.items():
        start = time.perf_counter()
        job()
        print(f"{name}: right, in {time.perf_counter() - start:.0f} s", flush=True)
