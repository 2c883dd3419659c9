"""Check that work grows with the change, and not with what surrounds it: each case runs at two sizes.

python benchmarks/growth.py [NAME ...]
"""

import argparse
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import paddle
from paddle import nn, optimizer

Run = Callable[[], object]


class Case(NamedTuple):
    prepare: Callable[[int], Run]
    small: int
    large: int
    allowed: float  # the greatest ratio of the two times


def writing(write: Callable[[paddle.Tensor, paddle.Tensor, paddle.Tensor], object], rows: int) -> Run:
    return partial(write, paddle.zeros([rows, 256]), paddle.to_tensor([3, 7]), paddle.ones([2, 256]))


def backward_through(parts: Callable[[paddle.Tensor], object], rows: int) -> Run:
    x = paddle.rand([rows, 512]).requires_grad_()
    return lambda: paddle.stack([part * 2 for part in parts(x)]).sum().backward()


def sparse_step(kind: Callable[..., optimizer.Optimizer], rows: int) -> Run:
    table, ids = nn.Embedding(rows, 16, sparse=True), paddle.randint(0, rows, [32, 26])
    method = kind(0.01, parameters=table.parameters(), grad_clip=nn.ClipGradByGlobalNorm(1.0))
    return lambda: (table(ids).square().mean().backward(), method.step(), method.clear_grad())


def resuming(count: int) -> Run:
    """The second optimizer's tensors get other numbers in their names than the saved ones."""
    parameters = [paddle.create_parameter([8], "float32") for _ in range(count)]
    paddle.add_n(parameters).sum().backward()
    for _ in range(2):
        first = optimizer.AdamW(parameters=parameters)
        first.step()

    def run() -> None:
        second = optimizer.AdamW(parameters=parameters)
        second.set_state_dict(first.state_dict())
        second.step()

    return run


WRITES = {
    "setitem": lambda x, at, values: x.__setitem__(at, values),
    "scatter_": lambda x, at, values: x.scatter_(at, values, overwrite=False),
    "index_add_": lambda x, at, values: x.index_add_(at, 0, values),
    "index_put_": lambda x, at, values: x.index_put_((at,), values),
    "put_along_axis_": lambda x, at, values: x.put_along_axis_(at[:, None], values, 0),
}
PARTS = {
    "unbind": paddle.unbind,
    "split": lambda x: x.split(len(x)),
    "tensor_split": lambda x: x.tensor_split(len(x)),
    "iteration": iter,
}
OPTIMIZERS = {"SGD": optimizer.SGD, "Adagrad": optimizer.Adagrad, "Adam": partial(optimizer.Adam, lazy_mode=True)}
CASES = {
    **{f"write/{name}": Case(partial(writing, write), 4000, 100_000, 3) for name, write in WRITES.items()},
    **{f"backward/{name}": Case(partial(backward_through, parts), 100, 2000, 40) for name, parts in PARTS.items()},
    **{f"sparse/{name}": Case(partial(sparse_step, kind), 10_000, 1_000_000, 3) for name, kind in OPTIMIZERS.items()},
    "resume": Case(resuming, 200, 2000, 20),
}


def milliseconds(run: Run) -> float:
    return min(timeit.repeat(run, timer=time.thread_time, number=1, repeat=5)) * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[""], help="the beginnings of the cases' names")
    names = tuple(parser.parse_args().names)
    failed = False
    for name, case in CASES.items():
        if name.startswith(names):
            small, large = (milliseconds(case.prepare(size)) for size in (case.small, case.large))
            is_steep = large > case.allowed * small
            failed |= is_steep
            verdict = "  TOO STEEP" if is_steep else ""
            print(f"{name:24} {case.small:>6}: {small:7.2f} ms  {case.large:>8}: {large:7.2f} ms{verdict}", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
