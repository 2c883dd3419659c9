"""Gradient descent, with momentum, averaging, or only the gradient's sign."""

from __future__ import annotations

from typing import Any

from paddle.optimizer.optimizer import Optimizer, require_within
from paddle.regularizer import L2Decay
from yuloh.core import dtypes
from yuloh.core.tensor import Tensor
from yuloh.ops import optimizers as ops


class SGD(Optimizer):
    """Steps against the gradient."""

    _joins_updates = True

    def __init__(
        self,
        learning_rate: Any = 0.001,
        parameters: Any = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._multi_precision = multi_precision

    def _update(self, param: Tensor, grad: Tensor, rate: Tensor, master: Tensor | None, *state: Tensor) -> None:
        self._write_rows(ops.sgd_, [param, rate, grad, master], [param, master])


class Momentum(Optimizer):
    """Steps against a decaying sum of the gradients."""

    _joins_updates = True
    _settings = ("momentum", "use_nesterov", "rescale_grad")

    def __init__(
        self,
        learning_rate: Any = 0.001,
        momentum: float = 0.9,
        parameters: Any = None,
        use_nesterov: bool = False,
        weight_decay: Any = None,
        grad_clip: Any = None,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
        use_multi_tensor: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        require_within(self, None, momentum=momentum)
        self._momentum, self._use_nesterov, self._rescale_grad = momentum, bool(use_nesterov), rescale_grad
        self._multi_precision = multi_precision
        self._coefficients: dict[str, float] = {}

    def _state(self, param: Tensor) -> dict[str, Any]:
        return {"velocity": 0.0}

    def append_regularization_ops(self, parameters_and_grads: Any, regularization: Any = None) -> Any:
        """L2 decay is left to the update itself, which adds it after rescaling the gradient."""
        pairs: list[Any] = []
        for pair in parameters_and_grads:
            regularizer = getattr(pair[0], "regularizer", None) or regularization
            fused = type(regularizer) is L2Decay
            self._coefficients[pair[0].name] = float(regularizer._coeff) if fused else 0.0
            pairs += [pair] if fused or regularizer is None else super().append_regularization_ops([pair], regularizer)
        return pairs

    def _update(self, param: Tensor, grad: Tensor, rate: Tensor, master: Tensor | None, *state: Tensor) -> None:
        self._write(
            ops.momentum_,
            [param, grad, *state, rate, master],
            [param, *state, master],
            mu=self._momentum,
            use_nesterov=self._use_nesterov,
            regularization_coeff=self._coefficients.get(param.name, 0.0),
            rescale_grad=self._rescale_grad,
        )


class ASGD(Optimizer):
    """Steps against the mean of the last `batch_num` gradients."""

    def __init__(
        self,
        learning_rate: Any = 0.001,
        batch_num: int = 1,
        parameters: Any = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        if batch_num is None or batch_num < 1:
            raise ValueError(f"ASGD: batch_num ({batch_num}) must be positive")
        self._n, self._multi_precision = batch_num, multi_precision

    def _state(self, param: Tensor) -> dict[str, Any]:
        return {"d": 0.0, "y": (0.0, (self._n, *param.dims), None), "m": (0, [1], dtypes.int64)}

    def _update(self, param: Tensor, grad: Tensor, rate: Tensor, master: Tensor | None, *state: Tensor) -> None:
        self._write(ops.asgd_, [param, grad, rate, *state, master], [param, *state, master])


class Rprop(Optimizer):
    """Gives each element a step size, which grows while its gradient keeps its sign and shrinks when it flips."""

    def __init__(
        self,
        learning_rate: Any = 0.001,
        learning_rate_range: Any = (1e-5, 50),
        parameters: Any = None,
        etas: Any = (0.5, 1.2),
        grad_clip: Any = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, None, grad_clip, name)
        if not 0 < learning_rate_range[0] <= self.get_lr() <= learning_rate_range[1] or not 0 < etas[0] < 1 < etas[1]:
            raise ValueError(
                f"Rprop: the rate must be in the positive range {learning_rate_range}, and etas {etas} around 1"
            )
        self._limits = {"learning_rate_range": tuple(learning_rate_range), "etas": tuple(etas)}
        self._multi_precision = multi_precision

    def _state(self, param: Tensor) -> dict[str, Any]:
        return {"prevs": 0.0, "learning_rates": self.get_lr()}

    def _update(self, param: Tensor, grad: Tensor, rate: Tensor, master: Tensor | None, *state: Tensor) -> None:
        self._write(ops.rprop_, [param, grad, *state, master], [param, *state, master], **self._limits)
