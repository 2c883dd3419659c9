"""Taking one step for several batches."""

from __future__ import annotations

from typing import Any

from paddle.distributed.optimizers import OptimizerWrapper
from yuloh.core import backward
from yuloh.core.state import using
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew


class GradientMergeOptimizer(OptimizerWrapper):
    """`step` sets the gradients aside. Every `k_steps`th one updates by their sum, or with `avg` by their mean."""

    def __init__(self, optimizer: Any, k_steps: int = 1, avg: bool = True) -> None:
        if k_steps < 1:
            raise ValueError(f"gradient_merge: k_steps must be at least 1, not {k_steps}")
        super().__init__(optimizer)
        self.k_steps, self.avg, self._taken = k_steps, avg, 0
        self._sums: dict[Tensor, Tensor] = {}

    def step(self) -> None:
        with using(grad_enabled=False, autocast=None):
            for param in self._parameters():
                if (grad := backward.grad_of(param)) is not None:
                    wide = ew.widened(grad.detach())
                    self._sums[param] = self._sums[param] + wide if param in self._sums else ew.assign(wide)
                    backward.set_grad(param, None)
            self._taken = (self._taken + 1) % self.k_steps
            if self._taken:
                return
            while self._sums:
                param, total = self._sums.popitem()
                backward.set_grad(param, ew.to(total / self.k_steps if self.avg else total, param.dtype))
        self._inner_opt.step()
