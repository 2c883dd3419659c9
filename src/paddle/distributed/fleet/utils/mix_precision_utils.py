"""Adding up narrow parameters' gradients in float32, in each one's `main_grad`."""

from __future__ import annotations

import functools
from typing import Any

from paddle.distributed.fleet.meta_parallel.sharding.group_sharded_utils import GroupShardedScaler
from paddle.distributed.optimizers import OptimizerWrapper
from paddle.distributed.parallel import Wrapper
from paddle.nn import Layer
from yuloh.core import backward
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew


def _collect(param: Tensor, grad: Tensor) -> Tensor:
    """The hook returns what leaves the narrow gradient equal to the wide sum, rounded once."""
    wide = ew.widened(grad)
    param.main_grad = wide if param.main_grad is None else param.main_grad + wide
    backward.clear_grad(param, False)
    return ew.to(param.main_grad, grad.dtype)


class MixPrecisionLayer(Wrapper):
    def __init__(self, layers: Layer, dtype: str = "float16") -> None:
        super().__init__(layers)
        for param in layers.parameters():
            if not param.stop_gradient and not hasattr(param, "main_grad"):
                param.main_grad = None
                param.register_hook(functools.partial(_collect, param))


class MixPrecisionOptimizer(OptimizerWrapper):
    def clear_grad(self, set_to_zero: bool = True) -> None:
        self._inner_opt.clear_grad(set_to_zero)
        for param in self._inner_opt._parameters():
            if hasattr(param, "main_grad"):
                param.main_grad = None


def MixPrecisionScaler(scaler: Any) -> Any:
    return GroupShardedScaler(scaler)
