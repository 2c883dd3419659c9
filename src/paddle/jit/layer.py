"""A saved model's methods as functions that return lists, as Paddle's C++ runtime offers them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import paddle
from yuloh.core.tensor import Tensor


class Layer:
    def __init__(self) -> None:
        self.functions: dict[str, Callable[..., list[Tensor]]] = {}

    def load(self, load_path: Any, place: Any) -> None:
        """Make each saved method an attribute."""
        loaded = paddle.jit.load(load_path).to(place)
        self.functions = {name: _listing(getattr(loaded, name)) for name in loaded._programs}
        vars(self).update(self.functions)


def _listing(method: Callable[..., Any]) -> Callable[..., list[Tensor]]:
    @paddle.no_grad()
    def run(*inputs: Tensor) -> list[Tensor]:
        out = method(*inputs)
        return [out] if isinstance(out, Tensor) else list(out)

    return run
