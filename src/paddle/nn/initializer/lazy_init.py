"""Paddle's module for `LazyGuard`, where packages ask whether one is in force."""

from __future__ import annotations

from paddle.nn.parameters import LazyGuard


class LazyInitHelper:
    @property
    def state(self) -> bool:
        return LazyGuard.depth > 0

    _state = state

    def enable(self) -> None:
        LazyGuard.depth = max(LazyGuard.depth, 1)

    def disable(self) -> None:
        LazyGuard.depth = 0


lazy_init_helper = LazyInitHelper
