"""The layers that `paddle.quantization` puts in place of a model's own."""

from __future__ import annotations

import copy
from typing import Any

from paddle.nn.layer.layers import Layer
from paddle.nn.quant.format import ConvertibleQuantedLayer
from yuloh.core.tensor import Tensor


def _made(factory: Any, layer: Layer) -> Any:
    return None if factory is None else factory._instance(layer)


def _through(quanter: Any, x: Tensor) -> Tensor:
    return x if quanter is None else quanter(x)


class _Quanted(ConvertibleQuantedLayer):
    def __init__(self, layer: Any, q_config: Any) -> None:
        super().__init__()
        vars(self)["_layer"] = layer  # not a member, so that the state dict keeps the layer's own keys
        self.weight, self.bias = layer.weight, layer.bias
        self.weight_quanter, self.activation_quanter = _made(q_config.weight, layer), _made(q_config.activation, layer)

    def forward(self, input: Tensor) -> Tensor:
        stand_in = copy.copy(self._layer)
        vars(stand_in).update(weight=_through(self.weight_quanter, self.weight), bias=self.bias)
        return stand_in.forward(_through(self.activation_quanter, input))

    def weights_to_quanters(self) -> list[tuple[str, str]]:
        return [("weight", "weight_quanter")]

    def activation_quanters(self) -> list[str]:
        return ["activation_quanter"]


class QuantedLinear(_Quanted):
    """A `Linear` whose input and weight pass through quanters."""


class QuantedConv2D(_Quanted):
    """A `Conv2D` whose input and weight pass through quanters."""


class QuanterStub(Layer):
    """A `Stub` with its own observer, or else with the one for activations."""

    def __init__(self, layer: Any, q_config: Any) -> None:
        super().__init__()
        self._observer = _made(layer._observer or q_config.activation, layer)

    def forward(self, input: Tensor) -> Tensor:
        return _through(self._observer, input)


class ObserveWrapper(Layer):
    """`observed`, with its first input, or else its output, passed through `observer`."""

    def __init__(self, observer: Layer, observed: Layer, observe_input: bool = True) -> None:
        super().__init__()
        self._observer, self._observed, self._observe_input = observer, observed, observe_input

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if self._observe_input:
            return self._observed(self._observer(inputs[0]), *inputs[1:], **kwargs)
        out = self._observed(*inputs, **kwargs)
        return self._observer(out) if isinstance(out, Tensor) else out
