import json
import runpy
from pathlib import Path

import numpy as np
import pytest

import paddle
from paddle import nn, optimizer

RUNS = runpy.run_path(str(Path(__file__).with_name("recorded_runs.py")))
RECORDED = json.loads(RUNS["RECORD"].read_text())


@pytest.mark.parametrize("call", RUNS["OPTIMIZERS"])
def test_follows_paddle(call):
    run = RUNS["run_optimizer"](call)
    np.testing.assert_allclose(run["weights"], RECORDED[call]["weights"], atol=2e-4)
    assert run["keys"] == RECORDED[call]["keys"]


@pytest.mark.parametrize("call", RUNS["SCHEDULES"])
def test_schedule_follows_paddle(call):
    run = RUNS["run_schedule"](call)
    np.testing.assert_allclose(run["rates"], RECORDED[call]["rates"], atol=1e-12)
    assert run["keys"] == RECORDED[call]["keys"]


@pytest.mark.parametrize("call", RUNS["OPTIMIZERS"])
def test_resumes_where_it_stopped(call):
    layer, method = RUNS["build"](call)
    RUNS["train"](layer, method, 2)
    twin, resumed = RUNS["build"](call)
    twin.set_state_dict(layer.state_dict())
    resumed.set_state_dict(method.state_dict())
    assert RUNS["train"](twin, resumed, 2) == RUNS["train"](layer, method, 2)


def test_state_of_another_model_is_refused_by_name():
    layer, method = RUNS["build"]("Adam(0.1, parameters=ps)")
    method.set_state_dict({"other.w_0_moment1_0": np.zeros((3, 2), "float32")})
    with pytest.raises(ValueError, match=r"linear_0\.w_0_moment1"):
        RUNS["train"](layer, method, 1)


def test_master_weights_keep_steps_too_small_for_the_parameter():
    weight = paddle.create_parameter([1], "float16", default_initializer=nn.initializer.Constant(1.0))
    method = optimizer.SGD(1e-4, [weight], multi_precision=True)
    for _ in range(20):
        weight.sum().backward()
        method.step()
        method.clear_grad()
    assert weight.item() == np.float16(0.998)


def test_clipping_by_the_global_norm_shows_in_the_gradient():
    weight = paddle.create_parameter([2], "float32", is_bias=True)
    (weight * paddle.to_tensor([3.0, 4.0])).sum().backward()
    paddle.optimizer.SGD(1.0, [weight], grad_clip=paddle.nn.ClipGradByGlobalNorm(2.5)).step()
    assert (weight.grad.tolist(), weight.tolist()) == ([1.5, 2], [-1.5, -2])


def test_loaded_state_is_saved_again_for_a_parameter_that_has_had_no_gradient():
    weights = [paddle.create_parameter([1], "float16", is_bias=True) for _ in range(2)]

    def stepped(used, state):
        method = optimizer.Adam(parameters=weights, multi_precision=True)
        method.set_state_dict(state)
        method.clear_grad(False)
        sum(used).backward()
        method.step()
        return method.state_dict()

    first = stepped(weights, {})
    second = stepped(weights[:1], first)
    assert (len(second), second["master_weights"].keys()) == (len(first), first["master_weights"].keys())
    powers = [x.item() for key, x in stepped(weights, second).items() if "beta1_pow" in key]
    assert powers == pytest.approx([0.9**4, 0.9**3])


@pytest.mark.parametrize("by_name", [False, True])
def test_minimize_leaves_out_the_no_grad_set(by_name):
    layer = nn.Linear(1, 1, nn.initializer.Constant(0.0))
    (loss := layer(paddle.ones([1])).sum()).backward()
    optimizer.SGD(1.0, layer.parameters()).minimize(loss, no_grad_set={layer.bias.name if by_name else layer.bias})
    assert (layer.weight.item(), layer.bias.item()) == (-1, 0)


def test_a_new_rate_is_not_written_into_the_tensor_that_gave_the_old():
    layer, rate = nn.Linear(1, 1), paddle.to_tensor(1.0)
    sgd = optimizer.SGD(rate, layer.parameters())
    layer(paddle.ones([1])).sum().backward()
    sgd.step()
    sgd.set_lr(0.5)
    sgd.step()
    assert (rate.item(), layer.bias.item()) == (1, -1.5)
