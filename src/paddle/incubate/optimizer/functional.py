"""Quasi-Newton minimization of a function of one vector (Nocedal and Wright, chapters 3, 6 and 7), in any mode."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import paddle
from paddle.base.arguments import Name, one_of, require_tensor
from paddle.static.nn import while_loop
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.loss import require

__all__ = ["minimize_bfgs", "minimize_lbfgs"]

Objective = Callable[[Tensor], Tensor]


def _evaluate(objective: Objective, x: Tensor) -> tuple[Tensor, Tensor]:
    x = x.detach().requires_grad_()
    with paddle.enable_grad():
        value = objective(x).reshape([])
        return value.detach(), paddle.grad(value, x)[0].detach()


def _line_search(
    objective: Objective, x: Tensor, start: Tensor, start_grad: Tensor, direction: Tensor, step: float, limit: int
) -> list[Tensor]:
    """Double the step, then bisect, until the strong Wolfe conditions hold. Returns calls, step, value and gradient."""
    slope = start_grad.dot(direction)

    def narrow(done: Tensor, trial: Tensor, high: Tensor, calls: Tensor, low: Tensor, *best: Tensor) -> list[Tensor]:
        value, grad = _evaluate(objective, x + trial * direction)
        lower, turn = (value <= start + 1e-4 * trial * slope) & (value <= best[0]), grad.dot(direction)
        high = ew.where(lower, ew.where(turn * (high - low) >= 0, low, high), trial)
        low, value, grad = (ew.where(lower, new, old) for new, old in zip((trial, value, grad), (low, *best)))
        following = ew.where(ew.isinf(high), 2 * trial, (low + high) / 2)
        done = (lower & (turn.abs() <= -0.9 * slope)) | (following == low) | (following == high)
        return [done, following, high, calls + 1, low, value, grad]

    trial, high, low = (paddle.full([], value, x.dtype) for value in (step, math.inf, 0))
    first = [paddle.full([], False), trial, high, paddle.zeros([], "int64"), low, start, start_grad]
    return while_loop(lambda done, trial, high, calls, *rest: ~done & (calls < limit), narrow, first)[3:]


def _minimize(
    objective: Objective,
    x: Tensor,
    memory: list[Tensor],
    scale: Callable[..., Tensor],
    learn: Callable[..., list[Tensor]],
    max_iters: int,
    tolerances: tuple[float, float],
    search: tuple[float, int],
) -> list[Tensor]:
    """`scale(grad, *memory)` applies the inverse Hessian, and `learn(move, change, *memory)` improves it."""

    def iterate(count: Any, stop: Any, found: Any, calls: Any, x: Any, value: Any, grad: Any, *memory: Any) -> Any:
        direction = -scale(grad, *memory)
        used, step, value, new_grad = _line_search(objective, x, value, grad, direction, *search)
        move, change = direction * step, new_grad - grad
        memory = tuple(ew.where(move.dot(change) > 0, *pair) for pair in zip(learn(move, change, *memory), memory))
        found = (new_grad.abs().max() < tolerances[0]) | (direction.abs().max() < tolerances[1])
        return [count + 1, found | (step == 0), found, calls + used, x + move, value, new_grad, *memory]

    x, no = x.detach().clone(), paddle.full([], False)
    first = [paddle.zeros([], "int64"), no, no.clone(), paddle.ones([], "int64"), x, *_evaluate(objective, x), *memory]
    found, calls, *rest = while_loop(lambda count, stop, *rest: (count < max_iters) & ~stop, iterate, first)[2:]
    return [found.reshape([1]), calls.reshape([1]), *rest]


def _first_estimate(name: str, x: Tensor, given: Tensor | None, line_search_fn: str, dtype: str) -> Tensor | None:
    one_of(name, "dtype", dtype, ["float32", "float64"])
    require_tensor(name, "initial_position", x)
    if line_search_fn != "strong_wolfe":
        raise NotImplementedError(f"{name}: line_search_fn must be 'strong_wolfe', not {line_search_fn!r}")
    if x.dtype.label != dtype:
        raise TypeError(f"{name}: initial_position is {x.dtype.label}, but dtype is {dtype}")
    if given is None:
        return None
    require_tensor(name, "initial_inverse_hessian_estimate", given)
    sound = (given == given.T).all() & (paddle.linalg.eigvalsh(given) > 0).all()
    return require(given.detach(), sound, message=f"{name}: the first estimate must be symmetric and positive definite")


def minimize_bfgs(
    objective_func: Objective,
    initial_position: Tensor,
    max_iters: int = 50,
    tolerance_grad: float = 1e-7,
    tolerance_change: float = 1e-9,
    initial_inverse_hessian_estimate: Tensor | None = None,
    line_search_fn: str = "strong_wolfe",
    max_line_search_iters: int = 50,
    initial_step_length: float = 1.0,
    dtype: str = "float32",
    name: Name = None,
) -> tuple[Tensor, ...]:
    """Whether it converged, the number of calls, and the last position, value, gradient and inverse Hessian.

    >>> from paddle.incubate.optimizer.functional import minimize_bfgs
    >>> minimize_bfgs(lambda x: ((x - 3) ** 2).sum(), paddle.zeros([2]))[2].tolist()
    [3.0, 3.0]
    """
    x = initial_position
    given = _first_estimate("minimize_bfgs", x, initial_inverse_hessian_estimate, line_search_fn, dtype)
    identity = paddle.eye(x.dims[0], dtype=dtype)

    def learn(move: Tensor, change: Tensor, inverse: Tensor) -> list[Tensor]:
        share = move / move.dot(change)
        across = identity - share.outer(change)
        return [across @ inverse @ across.T + share.outer(move)]

    limits = max_iters, (tolerance_grad, tolerance_change), (initial_step_length, max_line_search_iters)
    memory = [identity.clone() if given is None else given]
    return tuple(_minimize(objective_func, x, memory, lambda grad, inverse: inverse @ grad, learn, *limits))


def minimize_lbfgs(
    objective_func: Objective,
    initial_position: Tensor,
    history_size: int = 100,
    max_iters: int = 50,
    tolerance_grad: float = 1e-8,
    tolerance_change: float = 1e-8,
    initial_inverse_hessian_estimate: Tensor | None = None,
    line_search_fn: str = "strong_wolfe",
    max_line_search_iters: int = 50,
    initial_step_length: float = 1.0,
    dtype: str = "float32",
    name: Name = None,
) -> tuple[Tensor, ...]:
    """`minimize_bfgs` that keeps only its last `history_size` moves, and so returns no inverse Hessian."""
    x = initial_position
    given = _first_estimate("minimize_lbfgs", x, initial_inverse_hessian_estimate, line_search_fn, dtype)

    def scale(grad: Tensor, moves: Tensor, changes: Tensor) -> Tensor:
        """Each loop of the two-loop recursion is a triangular solve. Rows not yet filled are zero, and drop out."""
        products = (moves @ changes.T).triu()
        curvatures = products.diagonal()
        products = products + ew.to(curvatures == 0, x.dtype).diag()
        shares = paddle.linalg.triangular_solve(products, moves @ grad[:, None])[:, 0]
        rest = grad - shares @ changes if given is None else given @ (grad - shares @ changes)
        back = paddle.linalg.triangular_solve(products, (curvatures * shares - changes @ rest)[:, None], transpose=True)
        return rest + back[:, 0] @ moves

    def learn(move: Tensor, change: Tensor, *memory: Tensor) -> list[Tensor]:
        return [paddle.concat([rows[1:], row[None]]) for rows, row in zip(memory, (move, change))]

    limits = max_iters, (tolerance_grad, tolerance_change), (initial_step_length, max_line_search_iters)
    memory = [paddle.zeros([max(min(history_size, max_iters), 1), x.dims[0]], dtype) for _ in range(2)]
    return tuple(_minimize(objective_func, x, memory, scale, learn, *limits)[:5])
