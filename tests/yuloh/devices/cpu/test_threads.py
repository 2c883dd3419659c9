import _thread
import functools
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from kernel_checks import graph_of

import paddle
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


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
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


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_long_native_call_and_leaves_the_pool_usable(threads, monkeypatch, request):
    x, walk, results = np.zeros((2048, 2048), np.float32), native.THREADS.walk, []
    long = Executable(graph_of(lambda x: functools.reduce(paddle.matmul, [x] * 120), [x]), frozen=True)
    request.addfinalizer(functools.partial(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT)))
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def interrupted(context, program, span, workspace, x, result, *constants):
        result[...] = -1
        results.append(result)
        threading.Timer(0.2, _thread.interrupt_main).start()
        walk(context, program, span, workspace, x, result, *constants)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(native.THREADS, "walk", interrupted)
        long.run([from_array(x)], threads)
    assert len(results) == 1 and (results[0] == -1).all()
    run = make()
    assert run(1, 2) == run(1, 1)


def test_an_update_in_place_is_never_cut_short(monkeypatch):
    weight, context, asked = paddle.create_parameter([1000, 1000], "float32"), native.THREADS.context, []
    monkeypatch.setattr(native.THREADS, "context", lambda *given: asked.append(given[1]) or context(*given))
    (weight * weight).sum().backward()
    assert set(asked) == {True}
    paddle.optimizer.Adam(parameters=[weight]).step()
    assert asked[-1] is False
