"""The calling thread's modes, behind the interface of Paddle's `Tracer`. Packages read them to recompute a block."""

from __future__ import annotations

import enum
from typing import Any

from yuloh.core.state import STATE


class AmpLevel(enum.Enum):
    O0, O1, O2, O3, OD = range(5)


def _has_grad() -> bool:
    return STATE.grad_enabled


def _set_has_grad(enabled: bool) -> None:
    STATE.grad_enabled = bool(enabled)


class Tracer:
    _has_grad = property(lambda self: _has_grad(), lambda self, enabled: _set_has_grad(enabled))

    @property
    def _policy(self) -> Any:
        return STATE.casting

    @property
    def _amp_level(self) -> AmpLevel:
        return AmpLevel.O0 if self._policy is None else AmpLevel[self._policy.level]

    @property
    def _amp_dtype(self) -> str:
        return "float32" if self._policy is None else self._policy.dtype.label

    def _get_amp_op_list(self) -> tuple[set[str], set[str]]:
        """The ops that run in the narrow type, and those that run in float32."""
        return (set(), set()) if self._policy is None else (set(self._policy.narrow), set(self._policy.wide))


def _dygraph_tracer() -> Tracer:
    return Tracer()
