"""What the optimizers of split models share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import paddle
from paddle.base.arguments import aliases
from paddle.distributed.communication.group import Group
from paddle.distributed.exchanges import summed
from paddle.distributed.transfer import tensors_in
from paddle.nn.clip import ClipGradBase, ClipGradByGlobalNorm
from paddle.tensor.norms import vector_norm
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.optimizers import shrinkage, square_sums


class OptimizerWrapper:
    """An optimizer with something added. What it does not define is that of `_inner_opt`."""

    def __init__(self, optimizer: Any) -> None:
        self._inner_opt = optimizer

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_inner_opt"), name)

    @aliases(parameter_list="parameters")
    def minimize(
        self, loss: Tensor, startup_program: Any = None, parameters: Any = None, no_grad_set: Any = None
    ) -> tuple[list[Any], list[Any]]:
        trained = {param for param in self._parameters() if not param.stop_gradient}
        chosen = set(tensors_in(list(parameters or ())))
        if no_grad_set or (chosen and not trained <= chosen):
            raise NotImplementedError("minimize: a parallel optimizer steps all its parameters; use stop_gradient")
        self.step()
        return [], []


def innermost(optimizer: Any) -> Any:
    while isinstance(optimizer, OptimizerWrapper):
        optimizer = optimizer._inner_opt
    return optimizer


class SharedNormClip(ClipGradBase):
    """Clipping by the norm of the gradients of all the group's ranks, each of which adds those that are `counted`."""

    def __init__(self, clip_norm: float, group: Group, counted: Callable[[Tensor], bool]) -> None:
        self.clip_norm, self.group, self.counted = clip_norm, group, counted

    def _dygraph_clip(self, params_grads: Any) -> Any:
        pairs = [(param, grad, getattr(param, "need_clip", True)) for param, grad in params_grads if grad is not None]
        grads = [grad for param, grad, clipped in pairs if clipped and self.counted(param)]
        # Ranks may hold different types, and float64 has room for the square of any float32.
        lengths = [vector_norm(ew.widened(grad)).astype("float64") for grad in grads] or [paddle.zeros([], "float64")]
        sums = summed(paddle.concat(square_sums(paddle.stack(lengths))), self.group)
        factor = shrinkage(sums[:1], sums[1:], limit=self.clip_norm)

        def scaled(grad: Tensor) -> Tensor:
            wide = ew.widened(grad)
            return ew.to(wide * factor.astype(wide.dtype), grad.dtype)

        return [(param, scaled(grad) if clipped else grad) for param, grad, clipped in pairs]


def share_norm(optimizer: Any, group: Group, counted: Callable[[Tensor], bool] = lambda _: True) -> None:
    """Where the optimizer clips by the global norm, make that the norm over `group`."""

    def shared(clip: Any) -> Any:
        is_global = isinstance(clip, (ClipGradByGlobalNorm, SharedNormClip)) and group.nranks > 1
        return SharedNormClip(clip.clip_norm, group, counted) if is_global else clip

    optimizer = innermost(optimizer)
    optimizer._grad_clip = shared(optimizer._grad_clip)
    for settings in optimizer._groups():
        if "grad_clip" in settings:
            settings["grad_clip"] = shared(settings["grad_clip"])
