"""Looks for leaks and crashes in the builtins and templates that eager calls run through.

python tools/stress_builtins.py [--calls N]
"""

from __future__ import annotations

import argparse
import gc
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable

import numpy as np

import paddle
from yuloh.compiler import jit
from yuloh.core.call import CALLS
from yuloh.core.kernels import HOT
from yuloh.core.tensor import array_of
from yuloh.runtime import eager


def resident_mb() -> float:
    gc.collect()
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def nothing_leaks(calls: int) -> str:
    """Small and large calls, in two layouts, with one result and with several, forward and backward."""
    small, large = paddle.ones([4, 4]), paddle.ones([128, 128])
    small.stop_gradient = large.stop_gradient = False

    def counts() -> list[int]:
        return list(map(sys.getrefcount, [array_of(small), array_of(large), np.dtype("float32"), np.ndarray]))

    def run(rounds: int) -> None:
        for _ in range(rounds):
            for x in (small, large):
                y = x * x.T + x
                paddle.grad(y * x, x, y)

    run(3 * HOT)  # each layout gets its builtin in turn
    gc.collect()
    before, start = (counts(), sys.getrefcount(None)), resident_mb()
    run(calls // 16)
    growth = resident_mb() - start
    assert counts() == before[0] and abs(sys.getrefcount(None) - before[1]) < 100 and growth < 4, (before, counts())
    return f"{calls:,} calls, {growth:+.1f} MB"


def errors_leave_it_working(calls: int) -> str:
    """A bad index is found inside a kernel, and a signal's handler raises in the middle of a builtin."""
    table, good = paddle.arange(64 * 512.0).reshape([64, 512]), paddle.arange(64)
    for _ in range(calls // 1000):
        try:
            table[good + 1]
        except IndexError:
            assert table[good][63, 511] == 64 * 512 - 1
        else:
            raise AssertionError("a bad index passed")
    x = paddle.ones([400, 400])

    def interrupt(*frame: object) -> None:
        raise TimeoutError

    before = signal.signal(signal.SIGALRM, interrupt)
    for _ in range(max(calls // 10_000, 5)):
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            while True:
                x @ x
        except TimeoutError:
            assert (x @ x)[399, 399] == 400
    signal.signal(signal.SIGALRM, before)
    return "right afterwards"


def eviction_spares_what_runs(calls: int) -> str:
    """Threads compute at changing sizes while every cache is emptied again and again."""
    done, wrong = threading.Event(), []

    def work(value: int) -> None:
        while not done.is_set():
            for rows in range(130, 140):
                x = paddle.full([rows, 130], value, "float32")
                wrong.extend(y for y in {(x @ x.T + 1).max().item() for _ in range(15)} if y != 130 * value**2 + 1)

    threads = [threading.Thread(target=work, args=(value,)) for value in (1, 2, 3)]
    for thread in threads:
        thread.start()
    for _ in range(rounds := max(calls // 5000, 10)):
        done.wait(0.05)
        for cache in (CALLS, eager.TEMPLATES.families, jit.RECENT):
            cache.clear()
        gc.collect()
    is_alive = all(thread.is_alive() for thread in threads)
    done.set()
    for thread in threads:
        thread.join()
    assert is_alive and not wrong, wrong
    return f"{rounds} times"


def children_go_on(calls: int) -> str:
    """The process forks while another thread is inside a builtin."""
    x, done = paddle.ones([300, 300]), threading.Event()

    def work() -> None:
        while not done.is_set():
            x @ x

    thread = threading.Thread(target=work)
    thread.start()
    statuses = []
    for _ in range(forks := max(calls // 20_000, 3)):
        done.wait(0.05)
        if (child := os.fork()) == 0:
            signal.alarm(120)
            os._exit(int(any((x @ x).min() != 300 for _ in range(20))))
        statuses.append(os.waitpid(child, 0)[1])
    done.set()
    thread.join()
    assert not any(statuses), statuses
    return f"{forks} forks"


_EXITING = """
import threading, time, paddle
x = paddle.ones([300, 300])
for _ in range(20): x @ x
def work():
    while True: x @ x
for _ in range(2): threading.Thread(target=work, daemon=True).start()
time.sleep(0.1)
"""


def exit_is_clean(calls: int) -> str:
    """The interpreter ends while other threads are inside kernels."""
    for _ in range(exits := max(calls // 50_000, 1)):
        subprocess.run([sys.executable, "-c", _EXITING], check=True, timeout=300)
    return f"{exits} exits"


CHECKS: list[Callable[[int], str]] = [
    nothing_leaks,
    errors_leave_it_working,
    eviction_spares_what_runs,
    children_go_on,
    exit_is_clean,
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1_000_000)
    calls = parser.parse_args().calls
    for check in CHECKS:
        print(f"{check.__name__}: {check(calls)}", flush=True)


if __name__ == "__main__":
    main()
