"""Optimizers that divide each gradient by the size of earlier ones."""

from __future__ import annotations

from typing import Any

from paddle.optimizer.optimizer import Optimizer, require_within
from yuloh.core.tensor import Tensor
from yuloh.ops import optimizers as ops


class Adagrad(Optimizer):
    """Divides by the root of the sum of all squared gradients."""

    _settings = ("epsilon", "initial_accumulator_value")

    def __init__(
        self,
        learning_rate: Any,
        epsilon: float = 1e-6,
        parameters: Any = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        require_within(self, None, epsilon=epsilon)
        self._epsilon, self._initial_accumulator_value = epsilon, initial_accumulator_value

    def _state(self, param: Tensor) -> dict[str, Any]:
        return {"moment": self._initial_accumulator_value}

    def _update(self, param: Tensor, grad: Tensor, rate: Tensor, master: Tensor | None, *state: Tensor) -> None:
        self._write_rows(
            ops.adagrad_, [param, grad, *state, rate, master], [param, *state, master], epsilon=self._epsilon
        )


class Adadelta(Optimizer):
    """Scales by the running root mean square of the steps over that of the gradients."""

    _settings = ("epsilon", "rho")

    def __init__(
        self,
        learning_rate: Any = 0.001,
        epsilon: float = 1e-6,
        rho: float = 0.95,
        parameters: Any = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        require_within(self, None, epsilon=epsilon, rho=rho)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._epsilon, self._rho = epsilon, rho

    def _state(self, param: Tensor) -> dict[str, Any]:
        return {"_avg_squared_grad": 0.0, "_avg_squared_update": 0.0}

    def _update(self, param: Tensor, grad: Tensor, rate: Tensor, master: Tensor | None, *state: Tensor) -> None:
        attrs = {"rho": self._rho, "epsilon": self._epsilon}
        self._write(ops.adadelta_, [param, grad, *state, rate, master], [param, *state, master], **attrs)


class RMSProp(Optimizer):
    """Divides by the running root mean square of the gradients, or if `centered` by their deviation."""

    _settings = ("rho", "epsilon", "momentum", "centered")

    def __init__(
        self,
        learning_rate: Any,
        rho: float = 0.95,
        epsilon: float = 1e-6,
        momentum: float = 0.0,
        centered: bool = False,
        parameters: Any = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        require_within(self, None, rho=rho, epsilon=epsilon, momentum=momentum)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._rho, self._epsilon, self._momentum, self._centered = rho, epsilon, momentum, centered

    def _state(self, param: Tensor) -> dict[str, Any]:
        return {"momentum": 0.0, "mean_square": 0.0, "mean_grad": 0.0}

    def _update(self, param: Tensor, grad: Tensor, rate: Tensor, master: Tensor | None, *state: Tensor) -> None:
        step, square, mean = state[0], state[1], state[2] if self._centered else None
        attrs = {"epsilon": self._epsilon, "decay": self._rho, "momentum": self._momentum}
        self._write(
            ops.rmsprop_, [param, square, grad, step, rate, mean, master], [param, square, step, mean, master], **attrs
        )
