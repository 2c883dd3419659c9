"""Arguments and settings that are easy to pass over: each is honoured, or refused."""

import numpy as np
import pytest

import paddle
from paddle import nn, optimizer
from paddle.nn import functional as F
from paddle.quantization import PTQ, QuantConfig, observers


@pytest.mark.parametrize("rows", [6, 5000])
@pytest.mark.parametrize("kind", [optimizer.Adam, optimizer.AdamW])
@pytest.mark.parametrize(("sparse", "lazy"), [(True, True), (True, False), (False, True)])
def test_a_lazy_adam_moves_only_the_rows_that_were_read(sparse, lazy, kind, rows):
    table = nn.Embedding(rows, 4, sparse=sparse)
    method = kind(
        0.1, parameters=table.parameters(), lazy_mode=lazy, weight_decay=0.0 if kind.__name__ == "AdamW" else None
    )
    moves = []
    for ids in ([0, 3], [1], [0]):
        before = table.weight.numpy()
        table(paddle.to_tensor(ids)).sum().backward()
        method.step()
        method.clear_grad()
        moves.append((before - table.weight.numpy())[:4, 0])
    assert np.flatnonzero(moves[1]).tolist() == ([1] if sparse and lazy else [0, 1, 3])
    if sparse and lazy:  # the moments of row 0 have had two steps, and the corrections three
        assert moves[2][0] == pytest.approx(0.1 * 0.19 / 0.271 / (0.001999 / 0.002997) ** 0.5, 1e-3)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(
    ("kind", "setting", "wanted"), [(optimizer.Momentum, "momentum", 2), (optimizer.Adam, "beta1", 2 / 0.19 / 2.5**0.5)]
)
def test_a_setting_that_changes_between_steps(kind, setting, wanted, grouped):
    weight, other = (paddle.create_parameter([1], "float32", is_bias=True) for _ in range(2))
    method = kind(1.0, parameters=[{"params": [weight]}, {"params": [other], setting: 0.5}] if grouped else [weight])
    for grad in (1.0, 2.0):
        weight.set_value(paddle.zeros([1]))
        weight.grad = paddle.full([1], grad)
        method.step()
        setattr(method, f"_{setting}", 0.0)
    assert -weight.item() == pytest.approx(wanted, 1e-3)


@pytest.mark.parametrize("size", [2, 20_000])
def test_a_tensor_as_the_bias_of_scale(size):
    x, bias = paddle.ones([size]), paddle.to_tensor([3.0], stop_gradient=False)
    assert [paddle.scale(x, 2.0, b)[0].item() for b in (bias, bias + 1)] == [5, 6]
    assert paddle.grad(paddle.scale(x, 2.0, bias, False), bias)[0].item() == 2 * size
    assert paddle.scale(paddle.to_tensor([2**53]), 1, paddle.to_tensor(1)).item() == 2**53 + 1


def test_an_observer_sees_the_input():
    model = PTQ(QuantConfig(observers.AbsmaxObserver(), None)).quantize(nn.Sequential(nn.Sigmoid()).eval())
    model(paddle.to_tensor([-8.0, 0.0]))
    assert float(model[0]._observer.scales()) == 8


def test_numpy_may_ask_for_no_copy():
    x = paddle.zeros([2])
    x.__array__(copy=False)[0] = 1
    x.__array__()[1] = 1
    assert x.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: paddle.static.auc(paddle.ones([2, 2]), paddle.ones([2, 1], "int64"), topk=2), "topk"),
        (lambda: paddle.static.auc(paddle.ones([2, 2]), paddle.ones([2, 1], "int64"), "pr"), "curve"),
        (lambda: paddle.scatter(paddle.ones([2]), paddle.arange(1), paddle.ones([1]), reduce="add"), "reduce"),
        (lambda: paddle.vision.models.resnet.BasicBlock(4, 4, groups=2), "groups"),
        (lambda: paddle.ones([2]).random_(generator=object()), "generator"),
        (lambda: F.conv2d(paddle.ones([1, 1, 6, 6]), paddle.ones([1, 1, 3, 3]), dilation=3), "does not fit"),
    ],
)
def test_refusals(call, words):
    with pytest.raises((NotImplementedError, ValueError), match=words):
        call()
