"""Eager ops on a device wait in a recording, and mean just what they would have meant at once."""

import concurrent.futures
import gc
import sys
import threading

import numpy as np
import pytest

import paddle
from paddle import nn
from yuloh.ops.rnn import recur
from yuloh.runtime import on_device as on_device_runtime
from yuloh.runtime.recording import device_plans

pytestmark = [pytest.mark.filterwarnings("error:gpu has no kernel")]
ROWS = np.arange(12, dtype="float32").reshape(3, 4)


@pytest.fixture(autouse=True)
def on_device(gpu):
    gpu.synchronize()
    device_plans.TRACES.clear()
    device_plans.FORMS.clear()
    paddle.set_device("gpu")


@pytest.fixture
def calls(gpu, monkeypatch):
    seen = []
    for name in ("plan", "compile", "read"):
        method = getattr(gpu, name)
        monkeypatch.setattr(gpu, name, lambda *given, name=name, method=method: seen.append(name) or method(*given))
    return seen


def write_to_an_operand(lib, x):
    before = x * 2
    x[...] = x + 1
    return before, x, x * 2


def write_twice(lib, x):
    y = x + 1
    before = y * 3
    for target, value in ((y, y * y), (x, y), (y, x + 1)):
        target.copy_(value) if lib is paddle else np.copyto(target, value)
    return before, x, y


def write_through_a_pending_view(lib, x):
    y = x + 1
    row, before = y[1], y.sum(0)
    row[...] = row * 2
    return y, row, before


def write_under_a_pending_view(lib, x):
    y = x + 1
    view, copied = y.T[1:], y.T.reshape([12])
    y.copy_(y * 2) if lib is paddle else np.copyto(y, y * 2)
    return view + 1, view, copied


def view_of_a_value_in_another_order(lib, x):
    return (x.T + 1).reshape([12])[2:7], (x.T * 2)[1]


def host_operands_that_change(lib, x):
    row = np.ones(4, "float32")
    shared = paddle.from_numpy(row) if lib is paddle else row
    first = x * shared
    row[:] = 5
    return first, x * shared + float(x.shape[0])


@pytest.mark.parametrize(
    "program",
    [
        write_to_an_operand,
        write_twice,
        write_through_a_pending_view,
        write_under_a_pending_view,
        view_of_a_value_in_another_order,
        host_operands_that_change,
    ],
)
def test_aliases_and_writes_follow_numpy(program):
    """The first runs go call by call, and the later ones as one plan."""
    for run in range(5):
        found = program(paddle, paddle.to_tensor(ROWS + run))
        for a, b in zip(found, program(np, ROWS + run), strict=True):
            np.testing.assert_array_equal(a.numpy(), b)


def learner(optimizer, **options):
    model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1D(4), nn.Dropout(0.5))
    optimizer = optimizer(0.01, parameters=model.parameters(), **options)

    def learn(rows, factor=1.0):
        (model(paddle.to_tensor(ROWS[[0, 1] * rows])).square().mean() * factor).backward()
        optimizer.step()
        optimizer.clear_grad()

    return learn


@pytest.mark.parametrize("optimizer", [paddle.optimizer.AdamW, paddle.optimizer.RMSProp])
def test_a_second_step_plans_compiles_and_reads_nothing(calls, optimizer):
    learn = learner(optimizer, grad_clip=nn.ClipGradByGlobalNorm(1.0))
    learn(2)
    assert "plan" in calls
    calls.clear()
    for step in range(4):
        learn(2, factor=1 / (step + 2))
    assert calls == []


def test_sizes_that_keep_changing_are_not_planned_whole():
    x = paddle.to_tensor(ROWS)
    layer = nn.Linear(4, 4)
    with paddle.no_grad():
        for rows in (1, 2, 3):
            layer(x[:rows]).abs().numpy()
    planned = [seen.plan is not None for trace, seen in device_plans.TRACES._recent.items() if len(trace.calls) == 2]
    assert planned[-3:] == [True, False, False]


@pytest.mark.parametrize("learns", [False, True])
def test_layers_at_new_sizes_share_a_plan(gpu, monkeypatch, learns):
    def run(place, length):
        x = start = paddle.to_tensor(ROWS[:length], place=place, stop_gradient=not learns)
        kept = []
        for layer in range(60):
            x = (x.T * 0.5 + 1).T * paddle.to_tensor(ROWS[layer % 3] / 9, place=place) - x.mean()
            kept.append(x)
        return [*paddle.grad(x.sum(), start), *kept] if learns else kept

    made, own = [], device_plans.DevicePlanner
    monkeypatch.setattr(device_plans.FORMS, "get", lambda form: 9)
    monkeypatch.setattr(device_plans, "DevicePlanner", lambda *a, **k: made.append(own(*a, **k)) or made[-1])
    monkeypatch.setattr("yuloh.runtime.recording.device._LONG", 2048)
    recorded = len(gpu.recorded)
    for length in (2, 3):
        for a, b in zip(run("gpu", length), run("cpu", length), strict=True):
            np.testing.assert_allclose(a.numpy(), b.numpy(), rtol=1e-4)
    assert len(made) == 2 * (1 + learns) and len(gpu.recorded) == recorded


def test_a_model_that_is_called_again_runs_its_last_call(gpu):
    model, x = nn.Linear(4, 4), paddle.to_tensor(ROWS)
    with paddle.no_grad():
        outs = [model(x) for _ in range(5)]
    assert [out._storage.recording is None for out in outs] == [True] * 4 + [False]


def test_a_long_loop_is_cut_into_equal_parts():
    x = paddle.to_tensor(ROWS)
    for _ in range(1500):
        x = -abs(x)
    assert x.tolist() == (-ROWS).tolist()
    assert len(device_plans.TRACES.values()) == 2


def test_a_fault_names_the_line(gpu):
    x, ids = paddle.to_tensor(ROWS), paddle.to_tensor([7])
    rows, line = x[ids], sys._getframe().f_lineno
    with pytest.raises(IndexError, match=rf"index 7 .*test_recording.py:{line};"):
        (rows + 1).numpy()


def test_only_what_finds_no_room_is_lost(gpu, monkeypatch):
    x, reserve = paddle.to_tensor(ROWS), gpu.reserve
    monkeypatch.setattr(gpu, "reserve", lambda nbytes: None if nbytes > 1 << 20 else reserve(nbytes))
    small, large = x + 1, x.expand([50_000, 3, 4])
    derived = large[0] + 1
    with pytest.raises(MemoryError, match=r"expand: .* no room"):
        small.numpy()
    assert small.tolist() == (ROWS + 1).tolist()
    with pytest.raises(RuntimeError, match="has no value"):
        derived.numpy()


def test_an_interrupt_loses_nothing(monkeypatch):
    x = paddle.to_tensor(ROWS)
    x.copy_(x + 1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(device_plans, "run", lambda *given: (_ for _ in ()).throw(KeyboardInterrupt))
        x.numpy()
    assert x.tolist() == (ROWS + 1).tolist()


def test_threads_see_each_others_values_and_writes():
    x = paddle.to_tensor(ROWS)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        before = pool.submit(lambda: x + 1).result()
        x.copy_(x + 1)
        after = pool.submit(lambda: x + 1).result()
    assert (after - before).tolist() == np.ones((3, 4)).tolist()


def test_what_a_finished_thread_recorded_is_let_go(gpu):
    x = paddle.to_tensor(ROWS)
    gc.collect()
    before = gpu.usage.now
    for _ in range(3):
        (thread := threading.Thread(target=lambda: paddle.to_tensor(ROWS) + 1)).start()
        thread.join()
    x + 1
    assert len(gpu.recordings) == 1 and gpu.usage.now == before


def test_kernels_compile_after_the_main_script_has_ended(gpu, monkeypatch):
    monkeypatch.setattr(threading.main_thread(), "is_alive", lambda: False)
    monkeypatch.setattr(concurrent.futures.thread, "_shutdown", True)
    monkeypatch.setattr(gpu, "_kernels", {})
    assert paddle.to_tensor([0] * 13, "int16").bitwise_not().tolist() == [-1] * 13


def test_a_recurrent_layer_is_not_unrolled_for_each_length(monkeypatch):
    lengths, unrolled = [], on_device_runtime.SPELLED[recur]
    spy = lambda drive, *rest, **attrs: lengths.append(drive.dims[0]) or unrolled(drive, *rest, **attrs)  # noqa: E731
    monkeypatch.setitem(on_device_runtime.SPELLED, recur, spy)
    monkeypatch.setattr(device_plans.FORMS, "get", lambda form: 9)
    layer = paddle.nn.SimpleRNN(2, 5)
    for length in (3, 7, 5, 6):
        layer(paddle.ones([1, length, 2]))[0].numpy()
    assert set(lengths) == {1, 2, 4}
