"""Microseconds for one small eager call, beside PyTorch's, and what a size that was never seen adds.

    python benchmarks/dispatch.py [--peers PYTHON]

Each figure is the least of many rounds at one thread, in five processes that take turns with PyTorch's.
"""

from __future__ import annotations

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import time
import timeit
from typing import Any

import numpy as np

CALLS = {
    "add": "x + y",
    "multiply by a number": "x * 0.5",
    "tanh": "lib.tanh(x)",
    "reshape": "x.reshape([-1, 4])",
    "slice": "x[1:3]",
    "column": "x[:, 1]",
    "transpose": "x.permute(1, 0) if is_torch else x.transpose([1, 0])",
    "astype": "x.to(lib.float64) if is_torch else x.astype('float64')",
    "concat": "lib.concat([x, y])",
    "softmax": "F.softmax(x, -1)",
    "Linear": "linear(x)",
}


def scope(lib: Any, rows: int, columns: int, wants_gradient: bool) -> dict[str, Any]:
    is_torch = lib.__name__ == "torch"
    x, y = [(lib.tensor if is_torch else lib.to_tensor)(np.ones((rows, columns), np.float32)) for _ in range(2)]
    x.requires_grad = y.requires_grad = wants_gradient
    return {"lib": lib, "F": lib.nn.functional, "is_torch": is_torch, "x": x, "y": y}


def repeated(lib: Any, call: str, wants_gradient: bool) -> float:
    names = scope(lib, 4, 8, wants_gradient) | {"linear": lib.nn.Linear(8, 8)}
    with lib.set_grad_enabled(wants_gradient):
        return min(timeit.Timer(call, "import gc; gc.enable()", globals=names).repeat(60, 500)) / 500 * 1e6


def at_new_sizes(lib: Any, call: str, columns: int) -> float:
    """The median, over 200 numbers of rows, of the first call's time less the third's."""
    linear, code, extra = lib.nn.Linear(columns, 64), compile(call, "call", "eval"), []
    for rows in range(40, 240):
        names, times = scope(lib, rows, columns, True) | {"linear": linear}, []
        for _ in range(3):
            start = time.perf_counter()
            eval(code, names)
            times.append(time.perf_counter() - start)
        extra.append(times[0] - times[2])
    return statistics.median(extra) * 1e6


def measure(library: str) -> dict[str, list[float]]:
    lib = importlib.import_module(library)
    found = {name: [repeated(lib, call, wants) for wants in (False, True)] for name, call in CALLS.items()}
    for name, call in CALLS.items() if library == "paddle" else ():
        found[name] += [at_new_sizes(lib, call, columns) for columns in (4, 512)]
    return found


def run(python: str, library: str) -> dict[str, list[float]]:
    command = [python, __file__, "--here", library]
    return json.loads(subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", default=sys.executable, help="a Python that has PyTorch")
    parser.add_argument("--here", metavar="LIBRARY", help="measure one library, in this process")
    arguments = parser.parse_args()
    if arguments.here:
        print(json.dumps(measure(arguments.here)))
        return
    turns = [(run(sys.executable, "paddle"), run(arguments.peers, "torch")) for _ in range(5)]
    ours, theirs = [{name: np.min([run[name] for run in runs], 0) for name in CALLS} for runs in zip(*turns)]
    print("| Call | yuloh | PyTorch | yuloh, with gradient | PyTorch | New size, small | New size, large |")
    print("| --- " * 7 + "|")
    for name, (plain, taped, small, large) in ours.items():
        figures = f"{plain:.2f} | {theirs[name][0]:.2f} | {taped:.2f} | {theirs[name][1]:.2f}"
        print(f"| {name} | {figures} | +{small:.0f} | +{large:.0f} |")


if __name__ == "__main__":
    main()
