"""Checks of the gradients of a Program, against finite differences and against eager mode."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

import paddle
from paddle.base.arguments import listed
from paddle.testing import checks
from yuloh.core.tensor import Tensor, from_array, to_array
from yuloh.graph.replay import replay


def _as_function(x: Any, y: Any, program: Any, x_init: Any) -> tuple[checks.Function, list[np.ndarray]]:
    """The part of the Program that leads from the data `x` to `y`, and arrays to call it on."""
    program = program or paddle.static.default_main_program()
    xs, builder = listed(x), program._builder
    paddle.static.Executor().run(paddle.static.default_startup_program())
    inputs, outputs = ([builder.var(value) for value in values] for values in (xs, listed(y)))
    graph = dataclasses.replace(builder.graph, inputs=inputs, outputs=outputs, writes={}).pruned()
    # Each check runs in a scope of its own, so it is given the parameters' values.
    graph.captured = {
        var: from_array(to_array(x)) for var, x in program.to_graph(listed(y), updates=()).captured.items()
    }
    noise = np.random.default_rng(0)
    arrays = [noise.uniform(0.5, 1.5, x.shape) for x in xs] if x_init is None else listed(x_init)

    def function(*tensors: Tensor) -> list[Tensor]:
        return replay(graph, [tensor.astype(x.dtype) for tensor, x in zip(tensors, xs)])

    return function, [np.asarray(a, x.dtype.numpy).reshape(x.shape) for a, x in zip(arrays, xs)]


def _verdict(check: Callable[[], None], raise_exception: bool) -> bool:
    try:
        check()
    except AssertionError as error:
        if raise_exception:
            raise RuntimeError(str(error)) from error
        return False
    return True


def _static_check(order: int) -> Callable[..., bool]:
    def check(
        x: Any,
        y: Any,
        x_init: Any = None,
        place: Any = None,
        program: Any = None,
        eps: float = 1e-6,
        atol: float = 1e-5,
        rtol: float = 1e-3,
        raise_exception: bool = True,
    ) -> bool:
        """Compare the gradients of `y` for the data `x`, up to this order, with finite differences."""
        function, arrays = _as_function(x, y, program, x_init)
        options: dict[str, Any] = {"modes": ["static"], "place": place, "rtol": rtol, "atol": atol, "delta": eps}
        return _verdict(lambda: checks.check_gradients(function, arrays, order=order, **options), raise_exception)

    return check


def _eager_check(order: int) -> Callable[..., bool]:
    def check(
        func: Callable[[list[Tensor]], Any],
        x: Any,
        y: Any,
        x_init: Any = None,
        place: Any = None,
        program: Any = None,
        atol: float = 1e-5,
        rtol: float = 1e-3,
        raise_exception: bool = True,
    ) -> bool:
        """Compare the higher gradient of `func`, run eagerly on a list of tensors, with that of `y` in the Program."""
        static, arrays = _as_function(x, y, program, x_init)
        eager: checks.Function = lambda *tensors: func(list(tensors))  # noqa: E731
        noise = np.random.default_rng(0)
        for _ in range(order):
            weights = [noise.uniform(0.5, 1.5, out.shape) for out in checks.run(static, arrays)]
            static, eager = (checks.gradient_of(each, weights, range(len(arrays))) for each in (static, eager))
        expected = checks.run(static, arrays, "static", place)
        options: dict[str, Any] = {"modes": ["eager"], "place": place, "rtol": rtol, "atol": atol}
        return _verdict(lambda: checks.check_output(eager, arrays, expected, **options), raise_exception)

    return check


grad_check = _static_check(1)
double_grad_check = _static_check(2)
triple_grad_check = _static_check(3)
double_grad_check_for_dygraph = _eager_check(2)
triple_grad_check_for_dygraph = _eager_check(3)
