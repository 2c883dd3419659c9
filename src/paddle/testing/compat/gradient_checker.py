"""Checks of the higher gradients of a Program, against finite differences and against eager mode."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import paddle
from paddle.testing import checks
from paddle.testing.checks import widen
from yuloh.core.tensor import Tensor


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


def _noise(shape: Any, level: int) -> np.ndarray:
    return np.random.default_rng(level).uniform(0.5, 1.5, tuple(shape))


def _gradients(xs: list[Tensor], ys: list[Tensor], order: int, given: Any = None) -> list[Tensor]:
    """Differentiate `order` times, each time weighting the results by fixed noise, or first by `given`."""
    for level in range(order):
        seeds = (
            _listed(given)
            if given is not None and not level
            else [paddle.to_tensor(_noise(y.shape, level), y.dtype) for y in ys]
        )
        found = paddle.grad(ys, xs, seeds, create_graph=True, allow_unused=True)
        ys = [paddle.zeros_like(x) if grad is None else grad for x, grad in zip(xs, found)]
    return ys


def _prepared(x: Any, x_init: Any) -> tuple[list[Tensor], dict[str, np.ndarray]]:
    xs = _listed(x)
    arrays = [_noise(x.shape, 9).astype(x.dtype.numpy) for x in xs] if x_init is None else _listed(x_init)
    return xs, {x.name: np.asarray(array).astype(x.dtype.numpy).reshape(x.shape) for x, array in zip(xs, arrays)}


def _verdict(check: Callable[[], None], raise_exception: bool) -> bool:
    try:
        check()
    except AssertionError as error:
        if raise_exception:
            raise RuntimeError(str(error)) from error
        return False
    return True


def grad_check(
    x: Any,
    y: Any,
    fetch_list: Any = None,
    feeds: dict[str, np.ndarray] | None = None,
    place: Any = None,
    program: Any = None,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """Compare the gradient of `y` for the data `x` with central differences along a few random directions."""
    xs, ys = _listed(x), _listed(y)
    feed = _prepared(xs, None)[1] | (feeds or {})
    program = program or paddle.static.default_main_program()
    with paddle.static.program_guard(program):
        grads = _gradients(xs, ys, 1)
    executor = paddle.static.Executor(place)
    executor.run(paddle.static.default_startup_program())

    def loss(name: str, step: np.ndarray) -> float:
        moved = feed | {name: (feed[name] + step).astype(feed[name].dtype)}
        return sum(np.vdot(_noise(out.shape, 0), out) for out in executor.run(program, moved, ys))

    def check() -> None:
        noise = np.random.default_rng(0)
        for x, grad in zip(xs, executor.run(program, feed, grads)):
            for direction in noise.choice([-1.0, 1.0], (4, *grad.shape)):
                numeric = (loss(x.name, direction * eps) - loss(x.name, direction * -eps)) / (2 * eps)
                slack = atol * grad.size + rtol * np.abs(grad).sum()
                np.testing.assert_allclose(np.vdot(grad, direction), numeric, 0, slack, err_msg=f"along {x.name}")

    return _verdict(check, raise_exception)


def _higher_check(order: int) -> Callable[..., bool]:
    def check(
        x: Any, y: Any, x_init: Any = None, y_grads: Any = None, place: Any = None, program: Any = None, **limits: Any
    ) -> bool:
        """`grad_check` of the gradients of `y`, and of theirs."""
        xs, feed = _prepared(x, x_init)
        with paddle.static.program_guard(program or paddle.static.default_main_program()):
            lower = [_gradients(xs, _listed(y), level, y_grads) for level in range(1, order)]
        return all(grad_check(xs, ys, None, feed, place, program, **limits) for ys in lower)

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
        xs, feed = _prepared(x, x_init)
        program = program or paddle.static.default_main_program()
        with paddle.static.program_guard(program):
            grads = _gradients(xs, _listed(y), order)

        def eager(*tensors: Tensor) -> list[Tensor]:
            inputs = [tensor.requires_grad_() for tensor in tensors]
            return _gradients(inputs, _listed(func(inputs)), order)

        def compare() -> None:
            expected = paddle.static.Executor(place).run(program, feed, grads)
            for found, wanted in zip(checks.run(eager, list(feed.values()), "eager", place), expected):
                np.testing.assert_allclose(widen(found), widen(wanted), rtol, atol)

        return _verdict(compare, raise_exception)

    return check


double_grad_check = _higher_check(2)
triple_grad_check = _higher_check(3)
double_grad_check_for_dygraph = _eager_check(2)
triple_grad_check_for_dygraph = _eager_check(3)
