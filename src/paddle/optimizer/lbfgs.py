"""The limited-memory BFGS method."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from paddle.optimizer.optimizer import Optimizer
from yuloh.core import mutation
from yuloh.core.backward import grad_of
from yuloh.core.state import using
from yuloh.core.tensor import Tensor, array_of
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import constant, filled


class _Point(NamedTuple):
    """The objective at `step` along the search direction."""

    step: float
    loss: float
    grad: np.ndarray
    slope: float


def _cubic_minimum(a: _Point, b: _Point, low: float, high: float) -> float:
    """Where in [low, high] the cubic through two points and their slopes is least."""
    a, b = sorted((a, b), key=lambda point: point.step)
    bend = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.step - b.step)
    square = bend * bend - a.slope * b.slope
    if not square >= 0 or b.slope - a.slope + 2 * math.sqrt(square) == 0:
        return (low + high) / 2
    root = math.sqrt(square)
    return min(max(b.step - (b.step - a.step) * (b.slope + root - bend) / (b.slope - a.slope + 2 * root), low), high)


def _strong_wolfe(probe: Callable[[float], _Point], start: _Point, step: float, resolution: float) -> _Point:
    """Nocedal and Wright's algorithms 3.5 and 3.6: bracket an acceptable step, then narrow the bracket."""

    def too_high(point: _Point) -> bool:
        return not point.loss <= start.loss + 1e-4 * point.step * start.slope

    def flat(point: _Point) -> bool:
        return abs(point.slope) <= -0.9 * start.slope

    best, other, budget = start, probe(step), 25
    while not (too_high(other) or (best is not start and other.loss >= best.loss)):
        if flat(other) or budget == 0:
            return other
        if other.slope >= 0:
            best, other = other, best
            break
        further = _cubic_minimum(best, other, other.step + 0.01 * (other.step - best.step), other.step * 10)
        best, other, budget = other, probe(further), budget - 1
    crowded = False
    for _ in range(budget):
        low, high = sorted((best.step, other.step))
        if high - low <= resolution:
            break
        step, margin = _cubic_minimum(best, other, low, high), 0.1 * (high - low)
        near_edge = min(high - step, step - low) < margin
        if near_edge and (crowded or step in (low, high)):
            step, near_edge = min(max(step, low + margin), high - margin), False
        point, crowded = probe(step), near_edge
        if too_high(point) or point.loss >= best.loss:
            other = point
        elif flat(point):
            return point
        else:
            best, other = point, best if point.slope * (other.step - best.step) >= 0 else other
    return best


class LBFGS(Optimizer):
    """A quasi-Newton method for whole-batch problems. Each `step` takes up to `max_iter` iterations."""

    _reads_norms = True

    def __init__(
        self,
        learning_rate: float = 1.0,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
        parameters: Any = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(float(learning_rate), parameters, weight_decay, grad_clip, name)
        self.max_iter, self.max_eval = max_iter, max_iter * 5 // 4 if max_eval is None else max_eval
        self.tolerance_grad, self.tolerance_change = tolerance_grad, tolerance_change
        self.history_size, self.line_search_fn = history_size, line_search_fn
        self.state: dict[str, Any] = {"func_evals": 0, "n_iter": 0, "old_yk": [], "old_sk": [], "H_diag": 1.0}

    def state_dict(self) -> dict[str, Any]:
        return {"state": {key: list(value) if isinstance(value, list) else value for key, value in self.state.items()}}

    def set_state_dict(self, state_dict: dict[str, Any]) -> None:
        for key, value in state_dict["state"].items():
            self.state[key] = list(map(np.asarray, value)) if isinstance(value, list) else _plain(np.asarray(value))

    def _gradient(self, params: list[Tensor]) -> np.ndarray:
        pairs = [(param, filled(param, 0) if (grad := grad_of(param)) is None else grad) for param in params]
        pairs = self.append_regularization_ops(
            self._grad_clip(pairs) if self._grad_clip else pairs, self.regularization
        )
        return _flat([grad for _, grad in pairs])

    def _direction(self, grad: np.ndarray) -> np.ndarray:
        """The two-loop recursion, after remembering the last move if its curvature was positive."""
        state = self.state
        if state["n_iter"] > 1:
            change, move = grad - state["prev_flat_grad"], state["d"] * state["alpha"]
            if change @ move > 1e-10:
                state["old_yk"] = [*state["old_yk"], change][-self.history_size :]
                state["old_sk"] = [*state["old_sk"], move][-self.history_size :]
                state["H_diag"] = (change @ move) / (change @ change)
        history, direction, shares = list(zip(state["old_yk"], state["old_sk"])), -grad, []
        for change, move in reversed(history):
            shares.append((move @ direction) / (change @ move))
            direction = direction - shares[-1] * change
        direction = direction * state["H_diag"]
        for (change, move), share in zip(history, reversed(shares)):
            direction = direction + (share - (change @ direction) / (change @ move)) * move
        return direction

    def step(self, closure: Callable[[], Tensor]) -> Tensor:  # type: ignore[override]
        """`closure` clears the gradients, computes the loss, calls `backward` and returns it. So does this, once."""
        if self.line_search_fn not in (None, "strong_wolfe"):
            raise RuntimeError(f"LBFGS: line_search_fn must be None or 'strong_wolfe', not {self.line_search_fn!r}")
        params, state = [param for param in self._parameters() if not param.stop_gradient], self.state
        budget = state["func_evals"] + self.max_eval
        losses: list[Tensor] = []

        def probe(step: float) -> _Point:
            _scatter(params, origin + step * direction)
            with using(grad_enabled=True):
                losses.append(closure())
            del losses[1:-1]
            state["func_evals"] += 1
            grad = self._gradient(params)
            return _Point(step, float(losses[-1]), grad, float(grad @ direction))

        with using(grad_enabled=False):
            origin = _flat(params)
            direction = np.zeros_like(origin)
            point = probe(0.0)
            for iteration in range(self.max_iter):
                if np.abs(point.grad).max() <= self.tolerance_grad:
                    break
                state["n_iter"] += 1
                origin, direction = _flat(params), self._direction(point.grad)
                start = point._replace(step=0.0, slope=float(point.grad @ direction))
                step = self.get_lr() * (min(1.0, 1 / float(np.abs(point.grad).sum())) if state["n_iter"] == 1 else 1)
                state.update(prev_flat_grad=point.grad, prev_loss=point.loss, d=direction, alpha=step)
                if start.slope > -self.tolerance_change:
                    break
                resolution = self.tolerance_change / np.abs(direction).max()
                if self.line_search_fn is not None:
                    point = _strong_wolfe(probe, start, step, resolution)
                    step = state["alpha"] = point.step
                elif iteration < self.max_iter - 1:
                    point = probe(step)
                _scatter(params, origin + step * direction)
                if (
                    state["func_evals"] >= budget
                    or step <= resolution
                    or abs(point.loss - start.loss) < self.tolerance_change
                ):
                    break
        return losses[0]

    def minimize(
        self, loss: Tensor, startup_program: Any = None, parameters: Any = None, no_grad_set: Any = None
    ) -> Any:
        raise NotImplementedError("LBFGS evaluates the loss many times in a step, so call step with a closure")


def _plain(array: np.ndarray) -> Any:
    return array if array.ndim else array.item()


def _flat(tensors: list[Tensor]) -> np.ndarray:
    return np.concatenate([array_of(ew.widened(x)).ravel() for x in tensors])


def _scatter(params: list[Tensor], values: np.ndarray) -> None:
    for param, part in zip(params, np.split(values, np.cumsum([param.spec.size for param in params]))):
        mutation.store(param, constant(part.reshape(param.dims), param.dtype))
