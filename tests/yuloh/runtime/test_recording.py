"""The default `to_static`: it means what eager code means, and what repeats runs as plans."""

import contextlib
import gc
import logging
import signal
import threading
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from op_cases import normal
from scipy import special

import paddle
import paddle.nn.functional as F
from yuloh.core import deferral, kernels, pending
from yuloh.core.call import CALLS
from yuloh.core.state import STATE
from yuloh.core.tensor import storage_of
from yuloh.ops import elementwise as ew
from yuloh.runtime import timeline
from yuloh.runtime.recording import host, host_plans, segments
from yuloh.runtime.recording.trace import Step, Trace


def static(function):
    return paddle.jit.to_static(function, full_graph=False)


def tensor(*shape, wants=False):
    return paddle.to_tensor(normal(*shape, dtype="float32"), stop_gradient=not wants)


def is_pending(x):
    return storage_of(x).recording is not None


@pytest.fixture
def log(caplog):
    caplog.set_level(logging.DEBUG, "yuloh.recording")
    return lambda word: [message for message in caplog.messages if word in message]


@pytest.fixture
def unplanned(monkeypatch):
    """The lengths of the segments that ran call by call."""
    lengths, run = [], host_plans._call_by_call
    monkeypatch.setattr(
        host_plans, "_call_by_call", lambda form, *rest: lengths.append(len(form.steps)) or run(form, *rest)
    )
    return lengths


class Tied(paddle.nn.Layer):
    def __init__(self, depth):
        super().__init__()
        self.table, self.norm = paddle.nn.Embedding(50, 8), paddle.nn.BatchNorm1D(8, data_format="NLC")
        self.layers = paddle.nn.LayerList([paddle.nn.Linear(8, 8) for _ in range(depth)])

    def forward(self, ids):
        x = self.norm(self.table(ids))
        for layer in self.layers:
            x = x + paddle.tanh(layer(x[:, ::-1]))
        return x @ self.table.weight.T


def trained(wrap, lengths, depth=2):
    paddle.seed(1)
    model, rng, losses = wrap(Tied(depth)), np.random.default_rng(0), []
    optimizer = paddle.optimizer.Momentum(
        0.1, parameters=model.parameters(), grad_clip=paddle.nn.ClipGradByGlobalNorm(1)
    )
    for length in lengths:
        ids = paddle.to_tensor(rng.integers(50, size=(3, length + 1)))
        loss = F.cross_entropy(model(ids[:, :-1]).flatten(0, 1), ids[:, 1:].flatten().astype("int32"))
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(loss.item())
    return np.concatenate([losses, *[x.numpy().ravel() for x in model.state_dict().values()]])


def test_a_whole_training_step_is_one_recording_and_gives_eager_results(log, unplanned):
    np.testing.assert_allclose(trained(static, [5] * 5), trained(lambda x: x, [5] * 5), atol=2e-5)
    assert len(log("ops run")) == len(log("as a step ends")) == 5
    assert len(unplanned) == len(log("planning")) == 1
    assert not STATE.mode.settings.defers and not pending.ON_HOST


def test_changing_sizes_share_templates(log, unplanned):
    lengths = range(17, 31)
    np.testing.assert_allclose(trained(static, lengths, 1), trained(lambda x: x, lengths, 1), atol=1e-4)
    assert len(unplanned) + len(log("planning")) < len(lengths) - 3


def test_the_passes_of_a_loop_share_one_plan(log):
    def halve(x, times):
        for _ in range(times):
            x = x * 0.5 + 1
        return x

    function, x = static(halve), tensor(7)
    for times in (120, 240, 360):
        np.testing.assert_allclose(function(x, times).numpy(), 2)
    assert [message.split()[-2] for message in log("planning")] == ["24"]


def test_cuts_follow_the_longest_repeats():
    layer = [1, 2, 2, 2, *range(3, 30)]
    assert segments._cuts([0, *layer * 4, 99, 98]) == [0, 1, 32, 63, 94, 125, 127]
    assert segments._cuts(list(range(1100))) == [0, 512, 1024, 1100]


def test_any_python_works_and_each_break_is_explained(log, capsys):
    @static
    def function(x):
        y = x * 2
        if y.sum() > 0:
            print(y.numpy().tolist())
        return y[y > 2] + 1

    assert function(paddle.to_tensor([1.0, 2.0, 3.0])).tolist() == [5, 7]
    assert capsys.readouterr().out == "[2.0, 4.0, 6.0]\n"
    first = function.dygraph_function.__code__.co_firstlineno
    assert f"test_recording.py:{first + 3} " in log("a value is needed")[0]


@pytest.mark.parametrize(
    "fails",
    [
        lambda x, ids: F.embedding(ids, x),
        lambda x, ids: F.cross_entropy(x, ids[:3] + 7),
        lambda x, ids: x[ids],
        lambda x, ids: paddle.scatter(x, ids[1:], x),
        lambda x, ids: ids // (ids * 0),
    ],
)
def test_bad_data_raises_at_its_own_call_though_nothing_reads_the_result(fails):
    @static
    def function(x, ids):
        doubled = x * 2
        with pytest.raises((IndexError, ValueError)):
            fails(doubled, ids)
        return doubled

    x = tensor(3, 4)
    assert function(x, paddle.to_tensor([0, 1, 2, 9])).tolist() == (x * 2).tolist()


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.set_value(np.zeros(4, "float32")),
        lambda x: x.__setitem__(1, 0.0),
        lambda x: x[1:].zero_(),
        lambda x: x.scale_(0),
        lambda x: x.__array__(copy=False).fill(0),
    ],
)
def test_a_later_write_does_not_reach_an_earlier_op(write):
    @static
    def function(x):
        y = x + 1
        write(x)
        return y, x * 1

    y, after = function(paddle.ones([4]))
    assert y.tolist() == [2, 2, 2, 2] and after[1] == 0


def test_nor_does_one_by_the_library_that_lent_the_memory():
    array = np.ones(3, "float32")
    assert static(lambda x: (x + 1, array.fill(5))[0])(paddle.from_numpy(array)).tolist() == [2, 2, 2]


def test_a_view_of_a_pending_value_aliases_it():
    @static
    def function(x):
        y = x + 1
        column, copied = y.T[0], y.T.reshape([-1])
        y.scale_(2)
        return column, copied

    assert [x.tolist() for x in function(paddle.zeros([2, 2]))] == [[2, 2], [1, 1, 1, 1]]


def test_another_thread_may_read_or_write_what_is_pending():
    x = tensor(5, wants=True)
    want, y = x.numpy() * 3, static(lambda x: x * 3)(x)
    assert is_pending(y)
    thread = threading.Thread(target=x.set_value, args=[np.zeros(5, "float32")])
    thread.start()
    thread.join()
    assert not is_pending(y) and (y + 0).tolist() == want.tolist()


def test_with_no_gradient_to_follow_the_result_is_ready():
    assert not is_pending(static(lambda x: x * 3)(tensor(5)))


def test_ctrl_c_loses_nothing(monkeypatch):
    y = static(lambda x: x + 1)(paddle.zeros([2]).requires_grad_())
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(host_plans, "_call_by_call", lambda *given: (_ for _ in ()).throw(KeyboardInterrupt))
        y.numpy()
    assert (y * 2).tolist() == [2, 2]


def test_a_recording_keeps_little_alive(monkeypatch):
    monkeypatch.setattr(host, "_MOST_HELD", 10_000)

    @static
    def function():
        total, seen = paddle.zeros([1000]), []
        for _ in range(50):
            part = paddle.to_tensor(np.ones(1000, "float32"))
            total, seen = total + part, [*seen, weakref.ref(storage_of(part))]
            assert sum(ref() is not None for ref in seen) < 8
        return total

    gc.disable()
    try:
        assert function().tolist() == [50] * 1000
    finally:
        gc.enable()


def test_code_that_never_repeats_runs_eagerly():
    seen, x = [], tensor(4)

    @static
    def function(count):
        y = x
        for bit in f"{count + 512:b}":
            y = y.tanh() if bit == "1" else y * y
        seen.append(is_pending(y))
        return y

    for count in range(4 * deferral._TRIAL):
        function(count)
    assert all(seen[: deferral._TRIAL]) and not any(seen[deferral._TRIAL + 1 :])


def test_plain_eager_code_never_holds_huge_scores(monkeypatch):
    monkeypatch.setattr(kernels, "HUGE", 1 << 20)
    monkeypatch.setattr(timeline, "LISTENERS", [[]])
    q, k, v = [tensor(1, 2, 416, 16) for _ in range(3)]

    def attend():
        scores = paddle.matmul(q, k.transpose([0, 1, 3, 2])) * 0.25
        return F.softmax(scores, -1, "float32") @ v

    try:
        with paddle.no_grad():
            got = attend().numpy()
    finally:
        CALLS.clear()
    want = special.softmax(q.numpy() @ k.numpy().swapaxes(2, 3) * 0.25, -1) @ v.numpy()
    np.testing.assert_allclose(got, want, atol=1e-5)
    labels = [event.label for event in timeline.LISTENERS[0]]
    assert any("atten" in label for label in labels) and not any("gemm" in label for label in labels)


@pytest.mark.parametrize("wait", [paddle.device.synchronize, lambda: paddle.device.Event().record()])
def test_waiting_for_the_device_runs_what_is_pending(wait):
    y = static(lambda x: x * 3)(tensor(5, wants=True))
    wait()
    assert not is_pending(y)


@pytest.mark.parametrize("saves", [False, True])
def test_a_signal_just_after_an_update_does_not_repeat_it(monkeypatch, saves):
    """Its handler raises, as Ctrl-C's does, or reads the weights, as one that saves a checkpoint does."""
    weight, run, seen = paddle.create_parameter([20000], "float32", is_bias=True), host_plans._call_by_call, []
    number = signal.SIGTERM if saves else signal.SIGINT
    monkeypatch.setattr(host_plans.Run, "_plan", lambda *given: None)
    monkeypatch.setattr(host_plans, "_call_by_call", lambda *given: (run(*given), signal.raise_signal(number))[0])
    before = signal.signal(
        number, (lambda *given: seen.append(weight.numpy()[0])) if saves else signal.default_int_handler
    )
    loss = static(lambda: weight.sum() + 3)()
    loss.backward()
    try:
        with contextlib.nullcontext() if saves else pytest.raises(KeyboardInterrupt):
            paddle.optimizer.SGD(0.5, [weight]).step()
    finally:
        signal.signal(number, before)
    assert (loss.item(), weight.grad[0].item(), weight[0].item(), seen) == (3, 1, -0.5, [-0.5] * saves)


def test_an_activation_is_computed_again_for_the_backward_pass(monkeypatch):
    found, split = [], segments._recomputed
    monkeypatch.setattr(segments, "_recomputed", lambda *given: found.append(split(*given)) or found[-1])
    segments._SPLITS.clear()
    x, weights = tensor(4, 8), [tensor(8, 8, wants=True) for _ in range(40)]

    def loss(x):
        for weight in weights:
            x = x + F.gelu(x @ weight) @ weight * 0.01
        return x.square().sum()

    want = paddle.grad(loss(x), weights)
    for _ in range(3):
        for got, each in zip(paddle.grad(static(loss)(x), weights), want):
            np.testing.assert_allclose(got.numpy(), each.numpy(), rtol=1e-3, atol=1e-4)
    assert max(map(len, found)) >= 30


def test_an_update_in_a_products_epilogue_stays_in_place():
    x, models = tensor(64, 96), [paddle.nn.Linear(96, 256, bias_attr=False) for _ in range(2)]
    models[1].set_state_dict(models[0].state_dict())
    for forward, model in zip((models[0], static(models[1])), models):
        optimizer, places = paddle.optimizer.Adam(0.01, parameters=model.parameters()), set()
        for _ in range(5):
            (forward(x) - 1).square().mean().backward()
            optimizer.step()
            optimizer.clear_grad()
            places.add(storage_of(model.weight).address)
        assert len(places) == 1
    np.testing.assert_allclose(models[1].weight.numpy(), models[0].weight.numpy(), atol=1e-4)


def test_an_ignored_label_stays_ignored_in_a_plan():
    scores, labels = tensor(6, 5), paddle.to_tensor([0, 1, 2, 2, 4, 3])
    want = -special.log_softmax(scores.numpy() * 2, 1)[[0, 1, 4, 5], [0, 1, 4, 3]].mean()
    loss = static(lambda: F.cross_entropy(scores * 2, labels, ignore_index=2) + 0)
    np.testing.assert_allclose([loss().item() for _ in range(4)], want, rtol=1e-5)


def test_nothing_is_computed_again_from_what_has_been_overwritten():
    forward, backward = [SimpleNamespace(function=each, is_cheap=each is ew.add) for each in (ew.add, ew.add.pullback)]
    steps = [[Step(0, (-1,), range(1))], [Step(1, (0, -1), range(1, 2))]]
    found = [segments._recomputed(Trace((forward, backward), (), (1,), written), steps) for written in ((), (-1,))]
    assert list(map(list, found)) == [[0], []]
