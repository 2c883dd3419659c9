"""Functions as layers, so that a quantizer can find and wrap them."""

from __future__ import annotations

from typing import Any

import paddle
from paddle.nn.layer.functional_layer import FunctionalLayer
from paddle.nn.layer.layers import Layer


class Stub(Layer):
    """Marks where a quantizer should put `observer`. Until one does, it returns its input."""

    def __init__(self, observer: Any = None) -> None:
        super().__init__()
        self._observer = observer

    def forward(self, input: Any) -> Any:
        return input


class FloatFunctionalLayer(FunctionalLayer):
    """Calls the function of `paddle` that it is named after."""


def _as_layer(name: str) -> Any:
    return type(name, (FloatFunctionalLayer,), {"__module__": __name__}, function=getattr(paddle, name))


add, subtract, multiply, divide, matmul = map(_as_layer, ("add", "subtract", "multiply", "divide", "matmul"))
reshape, transpose, concat, flatten = map(_as_layer, ("reshape", "transpose", "concat", "flatten"))
