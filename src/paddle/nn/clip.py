"""Limits on gradients, which optimizers apply before a step."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from yuloh.core.backward import held_grad
from yuloh.core.errors import ArgumentError
from yuloh.core.sparse_gradient import mapped, values_of
from yuloh.core.state import STATE, using
from yuloh.core.tensor import Tensor, repoint, storage_of
from yuloh.ops import elementwise as ew
from yuloh.ops import optimizers
from yuloh.ops.elementwise import clamp

Pairs = list[tuple[Any, Any]]
_squared_l2_norm = optimizers.squared_l2_norm


def _clipped(params_grads: Pairs, clip: Callable[[Tensor], Tensor], keeps_zeros: bool = True) -> Pairs:
    clip = functools.partial(mapped, clip) if keeps_zeros else clip
    return [(p, clip(grad) if getattr(p, "need_clip", True) else grad) for p, grad in params_grads if grad is not None]


def merge_selected_rows(x: Tensor, name: str | None = None) -> Tensor:
    """`x` itself, since a sparse gradient reads as a dense one."""
    return x


get_tensor_from_selected_rows = merge_selected_rows


class ClipGradBase:
    """Called with pairs of parameter and gradient, returns new pairs. Parameters without `need_clip` are spared."""

    def __call__(self, params_grads: Pairs) -> Pairs:
        with using(grad_enabled=False, autocast=None):
            return self._dygraph_clip(params_grads)

    def _dygraph_clip(self, params_grads: Pairs) -> Pairs:
        raise NotImplementedError(f"{type(self).__name__} must define _dygraph_clip")


class ClipGradByValue(ClipGradBase):
    """Keeps each element in [min, max]. By default `min` is `-max`."""

    def __init__(self, max: float, min: float | None = None) -> None:
        if min is None and max <= 0:
            raise ArgumentError(f"ClipGradByValue: with no min, max ({max}) must be positive")
        self.max, self.min = float(max), float(-max if min is None else min)

    def _dygraph_clip(self, params_grads: Pairs) -> Pairs:
        return _clipped(params_grads, lambda grad: clamp(grad, self.min, self.max), self.min <= 0 <= self.max)

    def __str__(self) -> str:
        return f"ClipGradByValue(max={self.max}, min={self.min})"


class ClipGradByNorm(ClipGradBase):
    """Shrinks each gradient to a length of at most `clip_norm`."""

    def __init__(self, clip_norm: float) -> None:
        self.clip_norm = float(clip_norm)

    def _dygraph_clip(self, params_grads: Pairs) -> Pairs:
        return _clipped(params_grads, lambda grad: optimizers.clip_by_norm(grad, max_norm=self.clip_norm))

    def __str__(self) -> str:
        return f"ClipGradByNorm(clip_norm={self.clip_norm})"


class ClipGradByGlobalNorm(ClipGradBase):
    """Shrinks all gradients by one factor, to a joint length of at most `clip_norm`. `param.grad` shows it."""

    def __init__(self, clip_norm: float, group_name: str = "default_group", auto_skip_clip: bool = False) -> None:
        self.clip_norm, self.group_name, self.auto_skip_clip = float(clip_norm), group_name, auto_skip_clip

    def _dygraph_clip(self, params_grads: Pairs) -> Pairs:
        grads = [values_of(grad) for p, grad in params_grads if grad is not None and getattr(p, "need_clip", True)]
        if not grads:
            return params_grads
        factor = optimizers.shrinkage(*optimizers.joint_square_sums(grads), limit=self.clip_norm)
        pairs = _clipped(params_grads, lambda grad: ew.to(ew.widened(grad) * factor, grad.dtype))
        for (param, grad), (_, clipped) in zip([pair for pair in params_grads if pair[1] is not None], pairs):
            is_own = isinstance(param, Tensor) and held_grad(param) is grad
            if is_own and not values_of(clipped).is_symbolic:
                repoint(values_of(grad), storage_of(values_of(clipped)))
        return pairs

    def __str__(self) -> str:
        return f"ClipGradByGlobalNorm(clip_norm={self.clip_norm})"


GradientClipBase = ClipGradBase
GradientClipByValue = ClipGradByValue
GradientClipByNorm = ClipGradByNorm
GradientClipByGlobalNorm = ClipGradByGlobalNorm


class _ClipByParameter(ClipGradBase):
    """The clips that `set_gradient_clip` gave the parameters of one Program, by their names."""

    def __init__(self) -> None:
        self.clips: dict[str, ClipGradBase] = {}

    def _dygraph_clip(self, params_grads: Pairs) -> Pairs:
        groups: dict[Any, Pairs] = {}
        for pair in params_grads:
            groups.setdefault(self.clips.get(pair[0].name), []).append(pair)
        return [pair for clip, pairs in groups.items() for pair in (pairs if clip is None else clip(pairs))]


def set_gradient_clip(clip: ClipGradBase, param_list: Any = None, program: Any = None) -> None:
    """Clip the gradients of these parameters, or of all that the Program has, in an optimizer with no `grad_clip`."""
    program = program or getattr(STATE.recorder, "program", None)
    if program is None or not isinstance(clip, ClipGradBase):
        raise TypeError("set_gradient_clip: needs a clip and a Program; in eager mode, give the optimizer a grad_clip")
    names = [x if isinstance(x, str) else x.name for x in param_list or program.all_parameters()]
    vars(program).setdefault("_clip", _ClipByParameter()).clips.update(dict.fromkeys(names, clip))


def program_clip() -> ClipGradBase | None:
    return getattr(getattr(STATE.recorder, "program", None), "_clip", None)
