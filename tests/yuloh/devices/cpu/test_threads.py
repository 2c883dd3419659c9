import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from kernel_checks import graph_of

from yuloh.core.tensor import array_of, from_array
from yuloh.ops import reduce
from yuloh.ops.conv import conv, conv_by_weight
from yuloh.runtime import native
from yuloh.runtime.executable import Executable

GEOMETRY = {"strides": (1, 1), "pads": ((1, 1), (1, 1)), "dilations": (1, 1), "groups": 1}


def network(x, weight):
    y = conv(x, weight, **GEOMETRY)
    sums = [reduce.sum(y, axis=axis, keepdim=False) for axis in [(0, 2, 3), (0, 1, 2, 3)]]
    return y, conv_by_weight(x, y, window=(3, 3), **GEOMETRY), *sums


def make():
    rng = np.random.default_rng(0)
    x, weight = rng.standard_normal((3, 32, 40, 37), np.float32), rng.standard_normal((48, 32, 3, 3), np.float32)
    executable = Executable(graph_of(network, [x], [weight]), frozen=True)
    return lambda factor, threads: [array_of(y).tobytes() for y in executable.run([from_array(x * factor)], threads)]


def test_the_thread_count_does_not_change_a_bit():
    run = make()
    assert all(run(1, 1) == run(1, threads) for threads in (2, 2, 2, 64))


def test_callers_on_many_threads_each_get_their_own_answer():
    run = make()
    want = [run(factor, 1) for factor in range(6)]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda i: run(i % 6, 2), range(60))) == want * 10


def test_a_forked_child_starts_a_pool_of_its_own():
    run = make()
    want = run(1, 2)

    def child():
        raise SystemExit(0 if run(1, 2) == want == make()(1, 2) else 1)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0


@pytest.mark.parametrize(("owner", "moment"), [(native.NativePlan, "run"), (native.THREADS, "context")])
def test_another_thread_may_take_a_view_of_an_operand_at_any_moment(owner, moment, monkeypatch):
    """That moves a tensor to row-major memory, and frees the old."""
    rows = np.arange(300 * 200, dtype=np.float32).reshape(300, 200)
    x, original = from_array(rows.T) + 0, getattr(owner, moment)
    assert not x._storage.is_row_major

    def interrupted(*arguments):
        x._storage.pin()
        array = native.POOL.array(rows.nbytes, rows.shape, rows.dtype, rows.strides)
        array[...] = -1
        return original(*arguments)

    monkeypatch.setattr(owner, moment, interrupted)
    np.testing.assert_array_equal(array_of(x * 2), rows.T * 2)
