import functools
from typing import NamedTuple

import numpy as np
import pytest

import paddle
from yuloh.compiler import recurrence
from yuloh.core.traced import Slack, deferred, larger, typical
from yuloh.runtime import eager
from yuloh.runtime.templates import Templates


class Blocks(NamedTuple):
    count: int
    label: str


def planner(rows, columns):
    width = 8 if columns % 8 == 0 else 1
    return [Blocks(-(-rows // 16), f"{rows}x{columns} 100%"), {"width": width, "most": larger(rows, columns)}]


def test_a_template_gives_what_its_planner_would_and_plans_no_more():
    runs, templates = [], Templates(1 << 20)
    sizes = [(rows, columns) for rows in range(2, 60) for columns in (16, 23, 64)]
    for pair in sizes:
        assert templates.outcome(None, lambda *given: runs.append(1) or planner(*given), *pair) == planner(*pair)
    assert len(runs) < 16


def test_a_deferred_call_is_made_for_each_size():
    templates = Templates(1 << 20)
    for size in range(2, 20):
        found = templates.outcome(None, lambda size: (deferred(np.arange, 2 * size),), size)
        assert found[0].tolist() == list(range(2 * size))


def test_a_wrong_call_raises_with_plain_numbers():
    def refuse(size):
        if size > 8:
            raise ValueError(f"{size} is too many")
        return size

    templates = Templates(1 << 20)
    for size in range(2, 30):
        if size > 8:
            with pytest.raises(ValueError, match=f"^{size} is too many$"):
                templates.outcome(None, refuse, size)
        else:
            assert templates.outcome(None, refuse, size) == size


def test_a_large_call_at_a_new_size_is_not_scheduled(monkeypatch):
    def call(rows):
        x = np.random.default_rng(rows).standard_normal((rows, 520), np.float32)
        want = np.exp(x) / np.exp(x).sum(1, keepdims=True)
        np.testing.assert_allclose(paddle.nn.functional.softmax(paddle.to_tensor(x)).numpy(), want, rtol=1e-5)

    for rows in range(70, 90):
        call(rows)
    monkeypatch.setattr(eager, "_trace", None)
    call(91)


def test_a_result_that_is_a_constant_of_a_changing_size():
    zeros = paddle.jit.to_static(lambda x: paddle.full(x.shape, 3.0).clone(), full_graph=False)
    for rows in range(30, 45):
        assert zeros(paddle.ones([rows, 50])).numpy().tolist() == [[3.0] * 50] * rows


@pytest.mark.parametrize("columns", [lambda rows: 24, lambda rows: rows], ids=["fixed", "equal"])
def test_a_size_that_was_fixed_or_equal_to_another_may_change(columns):
    templates = Templates(1 << 20)
    for sizes in [*[(rows, columns(rows)) for rows in range(32, 128, 8)], (128, 48)]:
        assert templates.outcome(None, planner, *sizes) == planner(*sizes)


def test_zeros_of_two_signs_get_their_own_templates():
    templates = Templates(1 << 20)
    for zero in (0.0, -0.0):
        for rows in range(2, 12):
            assert repr(templates.outcome(None, lambda *given: given, rows, zero)) == repr((rows, zero))


@pytest.mark.parametrize("affects", [Slack.SPEED, Slack.ROUNDING])
@pytest.mark.parametrize("slack", Slack)
def test_a_template_keeps_only_the_choices_that_its_slack_allows(slack, affects):
    templates = Templates(1 << 20, slack)
    outcome = functools.partial(
        templates.outcome, None, lambda size: (size, typical(size, affects) > 50, size % 2 == 0)
    )
    for size in range(20, 40, 2):
        outcome(size)
    assert outcome(60) == (60, slack < affects, True)
    assert outcome(61) == (61, True, False) and outcome(600) == (600, True, True)


def test_a_family_with_slack_whose_sizes_all_differ_is_traced_ever_more_rarely():
    templates, built = Templates(1 << 20, Slack.ROUNDING), []
    for size in range(2, 400):
        for _ in range(2):
            templates.outcome(None, lambda size: built.append(int(size)) or 0, size, insists=False)
    assert 0 < len(built) < 10


@pytest.mark.parametrize("kind", [paddle.nn.GRU, paddle.nn.LSTM])
def test_a_recurrent_layer_at_a_new_length_is_not_scheduled(kind, monkeypatch):
    layer = kind(64, 64)

    def results(length, run):
        x = np.random.default_rng(length).standard_normal((32, length, 64), np.float32)
        x = paddle.to_tensor(x, stop_gradient=False)
        y = run(x)[0]
        return y.numpy(), paddle.grad(y.square().sum(), x)[0].numpy()

    wanted = results(41, paddle.nn.RNN(layer[0].cell))
    for length in range(28, 40):
        results(length, layer)
    monkeypatch.setattr(recurrence, "_Loop", None)
    for found, want in zip(results(41, layer), wanted):
        np.testing.assert_allclose(found, want, atol=1e-4)


def test_a_graph_gives_the_same_bits_from_a_template_as_from_its_own_plan():
    conv = functools.partial(paddle.nn.Conv2D, kernel_size=3, padding=1)
    layers = conv(3, 32, stride=2), conv(32, 32, groups=32), paddle.nn.Conv2D(32, 32, 1), conv(32, 32), paddle.nn.GELU()
    net, spec = paddle.nn.Sequential(*layers), [paddle.static.InputSpec([1, 3, None, None])]
    images = [paddle.randn([1, 3, 60 + 9 * at, 250 - 13 * at]) for at in range(9)]
    with paddle.no_grad():
        shared = paddle.jit.to_static(net.forward, spec, full_graph=True)
        found = [shared(x) for x in images]
        for x, y in zip(images[-3:], found[-3:]):
            assert paddle.equal_all(paddle.jit.to_static(net.forward, spec, full_graph=True)(x), y)
