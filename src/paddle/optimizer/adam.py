"""Adam and its relatives."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from paddle.optimizer.optimizer import Optimizer, require_within
from yuloh.core import dtypes, mutation
from yuloh.core.sparse_gradient import is_read_sparsely
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import optimizers as ops
from yuloh.ops.creation import constant
from yuloh.ops.movement import reshape
from yuloh.ops.partial_writes import update_rows


def _power_of(beta: Any) -> tuple[Any, ...]:
    """The state that holds the next step's power of `beta`."""
    if isinstance(beta, Tensor):
        return lambda power: mutation.store(power, reshape(ew.to(beta, power.dtype), shape=(1,))), [1], None
    return beta, [1], None


class _Moments(Optimizer):
    _settings: ClassVar[tuple[str, ...]] = ("beta1", "beta2", "epsilon")
    _moment1_acc_str = "moment1"
    _moment2_acc_str = "moment2"
    _beta1_pow_acc_str = "beta1_pow_acc"
    _beta2_pow_acc_str = "beta2_pow_acc"

    def _set_decays(self, beta1: Any, beta2: Any, epsilon: Any) -> None:
        require_within(self, 1, beta1=beta1, beta2=beta2)
        require_within(self, None, epsilon=epsilon)
        self._beta1, self._beta2, self._epsilon = beta1, beta2, epsilon

    def _decays(self) -> dict[str, float]:
        return {"beta1": float(self._beta1), "beta2": float(self._beta2), "epsilon": float(self._epsilon)}

    def _state(self, param: Tensor) -> dict[str, Any]:
        powers = {"beta1_pow_acc": _power_of(self._beta1), "beta2_pow_acc": _power_of(self._beta2)}
        return {"moment1": 0.0, "moment2": 0.0, **powers}


class Adam(_Moments):
    """Steps by the running mean of the gradient over its running root mean square.

    With `lazy_mode`, the rows of a table that is read with `sparse=True` move only in steps that give them a gradient.
    """

    _joins_updates = True
    _settings: ClassVar[tuple[str, ...]] = (*_Moments._settings, "lazy_mode")

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        parameters: Any = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        use_multi_tensor: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._set_decays(beta1, beta2, epsilon)
        self._lazy_mode, self._multi_precision, self._amsgrad = lazy_mode, multi_precision, amsgrad

    def _state(self, param: Tensor) -> dict[str, Any]:
        return super()._state(param) | ({"moment2_max": 0.0} if self._amsgrad else {})

    def _decay(self, param: Tensor) -> tuple[Any, float, float]:
        """The op, the decoupled weight decay, and the factor on the learning rate."""
        return ops.adam_, 0.0, 1.0

    def _update(self, param: Tensor, grad: Tensor, rate: Tensor, master: Tensor | None, *state: Tensor) -> None:
        mean, square, power1, power2, *peak = state
        op, coeff, ratio = self._decay(param)
        update: Callable[..., None] = mutation.update
        if self._lazy_mode and is_read_sparsely(param):
            op, update = ops.lazy_adam_, update_rows
        operands = [param, grad, rate, mean, square, peak[0] if peak else None, power1, power2, master]
        beta1, beta2, epsilon = decays = self._beta1, self._beta2, self._epsilon
        if isinstance(beta1, Tensor) or isinstance(beta2, Tensor) or isinstance(epsilon, Tensor):
            operands += [x if isinstance(x, Tensor) else constant(x, dtypes.float64) for x in decays]
            beta1 = beta2 = epsilon = None
        targets = [param, mean, square, *peak, power1, power2]
        if master is not None:
            targets.append(master)
        update(op, operands, targets, beta1=beta1, beta2=beta2, epsilon=epsilon, coeff=coeff, lr_ratio=ratio)


class AdamW(Adam):
    """Adam that shrinks the weights directly, for the parameter names that `apply_decay_param_fun` accepts."""

    _joins_updates = True
    _settings = (*Adam._settings, "weight_decay")

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        parameters: Any = None,
        weight_decay: Any = 0.01,
        use_lowprecision_moment: bool = False,
        lr_ratio: Callable[[Tensor], float] | None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: Any = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        if not isinstance(weight_decay, (int, float, Tensor)):
            raise TypeError(f"AdamW: weight_decay must be a number, not {weight_decay!r}")
        super().__init__(
            learning_rate,
            beta1,
            beta2,
            epsilon,
            parameters,
            None,
            grad_clip,
            lazy_mode,
            multi_precision,
            False,
            amsgrad,
            name,
        )
        self._weight_decay, self._lr_ratio, self._apply_decay_param_fun = weight_decay, lr_ratio, apply_decay_param_fun
        self._use_lowprecision_moment = use_lowprecision_moment
        self._params_name: set[str] = set()

    def _state(self, param: Tensor) -> dict[str, Any]:
        moment = (0.0, None, param.dtype if self._use_lowprecision_moment else None)
        return {name: moment if name.startswith("moment") else start for name, start in super()._state(param).items()}

    def _decay(self, param: Tensor) -> tuple[Any, float, float]:
        decays = self._apply_decay_param_fun is None or self._apply_decay_param_fun(param.name)
        return (
            ops.adamw_,
            float(self._weight_decay) if decays else 0.0,
            1.0 if self._lr_ratio is None else float(self._lr_ratio(param)),
        )


class Adamax(_Moments):
    """Adam with a running maximum in place of the root mean square."""

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        parameters: Any = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._set_decays(beta1, beta2, epsilon)

    def _state(self, param: Tensor) -> dict[str, Any]:
        return {"moment": 0.0, "inf_norm": 0.0, "beta1_pow_acc": _power_of(self._beta1)}

    def _update(self, param: Tensor, grad: Tensor, rate: Tensor, master: Tensor | None, *state: Tensor) -> None:
        self._write(ops.adamax_, [param, grad, rate, *state, master], [param, *state, master], **self._decays())


class Lamb(_Moments):
    """AdamW whose step for each parameter is scaled to that parameter's length."""

    _settings = (*_Moments._settings, "lamb_weight_decay", "exclude_from_weight_decay_fn")
    _reads_norms = True

    def __init__(
        self,
        learning_rate: Any = 0.001,
        lamb_weight_decay: float = 0.01,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-6,
        parameters: Any = None,
        grad_clip: Any = None,
        exclude_from_weight_decay_fn: Callable[[Tensor], bool] | None = None,
        multi_precision: bool = False,
        always_adapt: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, None, grad_clip, name)
        self._set_decays(beta1, beta2, epsilon)
        self._lamb_weight_decay, self._exclude_from_weight_decay_fn = lamb_weight_decay, exclude_from_weight_decay_fn
        self._multi_precision, self.always_adapt = multi_precision, always_adapt

    def _update(self, param: Tensor, grad: Tensor, rate: Tensor, master: Tensor | None, *state: Tensor) -> None:
        excluded = self._exclude_from_weight_decay_fn is not None and self._exclude_from_weight_decay_fn(param)
        attrs = {"weight_decay": 0.0 if excluded else self._lamb_weight_decay, "always_adapt": self.always_adapt}
        self._write(ops.lamb_, [param, grad, rate, *state, master], [param, *state, master], **attrs, **self._decays())


class NAdam(_Moments):
    """Adam with Nesterov's momentum."""

    _settings = (*_Moments._settings, "momentum_decay")

    def __init__(
        self,
        learning_rate: Any = 0.002,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        momentum_decay: float = 0.004,
        parameters: Any = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._set_decays(beta1, beta2, epsilon)
        require_within(self, None, learning_rate=self.get_lr(), momentum_decay=momentum_decay)
        self._momentum_decay = momentum_decay

    def _state(self, param: Tensor) -> dict[str, Any]:
        return {"momentum_decay_pow": 1.0, "beta2_pow": 1.0, "mu_product": 1.0, "moment1": 0.0, "moment2": 0.0}

    def _update(self, param: Tensor, grad: Tensor, rate: Tensor, master: Tensor | None, *state: Tensor) -> None:
        attrs = {"momentum_decay": self._momentum_decay, **self._decays()}
        self._write(ops.nadam_, [param, grad, rate, *state, master], [param, *state, master], **attrs)


class RAdam(_Moments):
    """Adam that adapts its steps only once the variance estimate is dependable."""

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        parameters: Any = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._set_decays(beta1, beta2, epsilon)
        require_within(self, None, learning_rate=self.get_lr())

    def _state(self, param: Tensor) -> dict[str, Any]:
        return {"beta1_pow": 1.0, "beta2_pow": 1.0, "rho": 1.0, "moment1": 0.0, "moment2": 0.0}

    def _update(self, param: Tensor, grad: Tensor, rate: Tensor, master: Tensor | None, *state: Tensor) -> None:
        self._write(ops.radam_, [param, grad, rate, *state, master], [param, *state, master], **self._decays())
