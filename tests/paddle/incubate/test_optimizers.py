import numpy as np
import pytest

import paddle
from paddle import incubate, nn, static, testing
from paddle.incubate import asp
from paddle.incubate.optimizer.functional import minimize_bfgs, minimize_lbfgs


def rosenbrock(x):
    return (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2


@pytest.mark.parametrize("minimize", [minimize_bfgs, minimize_lbfgs])
def test_finds_the_floor_of_the_valley(minimize):
    def solve(x):
        found, _, position, *_ = minimize(rosenbrock, x, max_iters=200, dtype="float64")
        return found, position

    for mode in ("eager", "static"):
        found, position = testing.run(solve, [np.array([-1.2, 1.0])], mode)
        assert found.all()
        np.testing.assert_allclose(position, [1, 1], atol=1e-6)


def test_the_first_estimate_must_be_positive_definite():
    with pytest.raises(ValueError, match="positive definite"):
        minimize_bfgs(rosenbrock, paddle.ones([2]), initial_inverse_hessian_estimate=-paddle.eye(2))


def test_the_average_covers_this_window_and_the_last():
    weight = paddle.create_parameter([1], "float32")
    average = incubate.ModelAverage(1.0, [weight], 2, 2)
    for value in range(1, 6):
        weight.set_value(paddle.full([1], value, "float32"))
        average.step()
    with average.apply():
        assert weight.item() == (3 + 4 + 5) / 3
    assert weight.item() == 5


def test_lookahead_and_the_average_in_a_program():
    paddle.enable_static()
    with static.program_guard(static.Program(), static.Program()):
        weight, executor = paddle.create_parameter([1], "float32", is_bias=True), static.Executor()
        incubate.LookAhead(paddle.optimizer.SGD(1.0), 0.5, 3).minimize(weight.sum())
        average = incubate.ModelAverage(1.0)
        executor.run(static.default_startup_program())
        for _ in range(4):
            executor.run()
        with average.apply(executor):
            averaged = np.array(weight).item()
    paddle.disable_static()
    assert (weight.item(), averaged) == (-3, -(1 + 2 + 2 + 3) / 4)


@pytest.mark.parametrize("algorithm", ["mask_1d", "mask_2d_greedy", "mask_2d_best"])
def test_pruned_weights_stay_zero(algorithm):
    net = nn.Sequential(nn.Conv2D(8, 4, 2), nn.Flatten(), nn.Linear(4, 6), nn.Linear(6, 1))
    optimizer = asp.decorate(paddle.optimizer.Adam(0.1, parameters=net.parameters()))
    asp.set_excluded_layers([net[3].full_name()])
    asp.prune_model(net, mask_algo=algorithm)
    asp.reset_excluded_layers()
    net(paddle.rand([2, 8, 2, 2])).sum().backward()
    optimizer.step()
    assert (net[0].weight.numpy().reshape(4, 2, 4, 4) != 0).sum(2).max() == 2
    assert (net[2].weight.numpy() != 0).sum(0).max() == 2
    assert asp.calculate_density(net[3].weight) == 1


def test_an_average_of_bfloat16_weights_is_of_their_values():
    weight = paddle.create_parameter([1], "bfloat16", is_bias=True)
    average = paddle.incubate.ModelAverage(1.0, [weight])
    for value in (1, 2):
        weight.set_value(paddle.full_like(weight, value))
        average.step()
    with average.apply():
        assert weight.item() == 1.5
    assert weight.item() == 2
