"""Scaling the loss, so that small gradients survive in float16."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from paddle.amp.auto_cast import narrows_to
from paddle.base.arguments import require_tensor
from yuloh.core import dtypes, mutation
from yuloh.core.sparse_gradient import values_of
from yuloh.core.state import using
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew

_SETTINGS = ("incr_ratio", "decr_ratio", "incr_every_n_steps", "decr_every_n_nan_or_inf")


class GradScaler:
    """Multiplies the loss by a factor, skips the steps whose gradients overflow, and adapts the factor."""

    def __init__(
        self,
        enable: bool = True,
        init_loss_scaling: float = 65536.0,
        incr_ratio: float = 2.0,
        decr_ratio: float = 0.5,
        incr_every_n_steps: int = 2000,
        decr_every_n_nan_or_inf: int = 1,
        use_dynamic_loss_scaling: bool = True,
    ) -> None:
        if not decr_ratio < 1 < incr_ratio:
            raise ValueError(
                f"GradScaler: incr_ratio ({incr_ratio}) must be above 1, and decr_ratio ({decr_ratio}) below"
            )
        self._enable = enable and narrows_to(dtypes.float16)
        self._init_loss_scaling = self._scale = init_loss_scaling
        self._incr_ratio, self._decr_ratio = incr_ratio, decr_ratio
        self._incr_every_n_steps, self._decr_every_n_nan_or_inf = incr_every_n_steps, decr_every_n_nan_or_inf
        self._use_dynamic_loss_scaling = use_dynamic_loss_scaling
        self._incr_count = self._decr_count = 0
        self._finite: dict[Any, bool] = {}  # for each optimizer that was unscaled since the last update
        self._stepped: set[Any] = set()  # those of them that `step` has been given

    def is_enable(self) -> bool:
        return self._enable

    def is_use_dynamic_loss_scaling(self) -> bool:
        return self._use_dynamic_loss_scaling

    def get_init_loss_scaling(self) -> float:
        return self._init_loss_scaling

    def set_init_loss_scaling(self, new_init_loss_scaling: float) -> None:
        self._init_loss_scaling = self._scale = new_init_loss_scaling

    def get_incr_ratio(self) -> float:
        return self._incr_ratio

    def set_incr_ratio(self, new_incr_ratio: float) -> None:
        self._incr_ratio = new_incr_ratio

    def get_decr_ratio(self) -> float:
        return self._decr_ratio

    def set_decr_ratio(self, new_decr_ratio: float) -> None:
        self._decr_ratio = new_decr_ratio

    def get_incr_every_n_steps(self) -> int:
        return self._incr_every_n_steps

    def set_incr_every_n_steps(self, new_incr_every_n_steps: int) -> None:
        self._incr_every_n_steps = new_incr_every_n_steps

    def get_decr_every_n_nan_or_inf(self) -> int:
        return self._decr_every_n_nan_or_inf

    def set_decr_every_n_nan_or_inf(self, new_decr_every_n_nan_or_inf: int) -> None:
        self._decr_every_n_nan_or_inf = new_decr_every_n_nan_or_inf

    def scale(self, var: Tensor) -> Tensor:
        require_tensor("GradScaler.scale", "var", var)
        return ew.widened(var) * self._scale if self._enable else var

    def unscale_(self, optimizer: Any) -> None:
        """Divide the optimizer's gradients by the factor. `step` does so unless this was called."""
        if not self._enable:
            return
        if optimizer in self._finite:
            raise RuntimeError("unscale_: the gradients were already unscaled; call update after each step")
        groups = [group["params"] if isinstance(group, dict) else [group] for group in optimizer._param_groups]
        grads = [values_of(x.grad) for group in groups for x in group if x.grad is not None]
        with using(grad_enabled=False, autocast=None):
            for grad in grads:
                mutation.store(grad, ew.to(ew.widened(grad) / self._scale, grad.dtype))
            # One value is read, so the device is waited for once.
            flags = [ew.isfinite(grad).all() for grad in grads]
            self._finite[optimizer] = bool(not flags or functools.reduce(ew.logical_and, flags))

    def step(self, optimizer: Any) -> None:
        """Take the optimizer's step, unless a gradient is not finite."""
        if optimizer in self._stepped:  # its new gradients would pass for unscaled
            raise RuntimeError("GradScaler.step: this optimizer has taken a step already; call update after each one")
        if optimizer not in self._finite:
            self.unscale_(optimizer)
        if self._finite.get(optimizer, True):
            optimizer.step()
        if not self._use_dynamic_loss_scaling:
            self._finite.pop(optimizer, None)
        elif self._enable:
            self._stepped.add(optimizer)

    def update(self) -> None:
        """Raise the factor after enough good steps in a row, or lower it after enough bad ones."""
        good, self._finite = all(self._finite.values()), {}
        self._stepped.clear()
        if not (self._enable and self._use_dynamic_loss_scaling):
            return
        self._incr_count, self._decr_count = (self._incr_count + 1, 0) if good else (0, self._decr_count + 1)
        if self._incr_count >= self._incr_every_n_steps or self._decr_count >= self._decr_every_n_nan_or_inf:
            self._scale *= self._incr_ratio if good else self._decr_ratio
            self._incr_count = self._decr_count = 0

    def minimize(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """`step` and `update`, by way of the optimizer's `minimize`."""
        if optimizer not in self._finite:
            self.unscale_(optimizer)
        returned = optimizer.minimize(*args, **kwargs) if self._finite.get(optimizer, True) else (None, None)
        self.update()
        return returned

    def state_dict(self) -> dict[str, Any]:
        names = (*_SETTINGS, "incr_count", "decr_count", "use_dynamic_loss_scaling")
        state = {"scale": np.array([self._scale], np.float32)} | {name: getattr(self, f"_{name}") for name in names}
        return state if self._enable else {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if self._enable:
            for name in self.state_dict():
                setattr(self, f"_{name}", np.asarray(state_dict[name]).item())


AmpScaler = GradScaler
