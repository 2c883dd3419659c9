"""Putting quanters into a model, and then fixing what they learned."""

from __future__ import annotations

import copy
from typing import Any

from paddle.nn.layer.layers import Layer
from paddle.nn.quant.format import ConvertibleQuantedLayer, LinearQuanterDequanter
from paddle.nn.quant.qat import ObserveWrapper
from paddle.quantization.base_quanter import BaseQuanter
from paddle.quantization.config import QuantConfig
from yuloh.core.errors import ArgumentError


class Quantization:
    def __init__(self, config: QuantConfig) -> None:
        self._config = config

    def _quantized(self, model: Layer, inplace: bool, training: bool) -> Layer:
        if model.training != training:
            raise ArgumentError(f"{type(self).__name__}: call model.{'train' if training else 'eval'}() first")
        self._config._model = model
        model = model if inplace else copy.deepcopy(model)
        self._insert(model, self._config.global_config, {})
        return model

    def _insert(self, parent: Layer, inherited: Any, replaced: dict[Layer, Layer]) -> None:
        for name, child, config in self._config._children(parent, inherited):
            target = self._config.qat_layer_mappings.get(type(child))
            if child in replaced:
                parent._sub_layers[name] = replaced[child]
                continue
            twin = child
            if config is not None and target is not None:
                twin = target(child, config).train(child.training)
            elif not self._config._is_leaf(child):
                self._insert(child, config, replaced)
            elif config is not None and config.activation is not None and not hasattr(child, "__len__"):
                twin = ObserveWrapper(config.activation._instance(child), child).train(child.training)
            parent._sub_layers[name] = replaced[child] = twin

    def convert(self, model: Layer, inplace: bool = False, remain_weight: bool = False) -> Layer:
        """The model with fixed scales, ready for `jit.save`. Its weights hold levels, unless `remain_weight`."""
        model = model if inplace else copy.deepcopy(model)
        for name, child in list(model._sub_layers.items()):
            if isinstance(child, ConvertibleQuantedLayer):
                child._convert(remain_weight)
            elif isinstance(child, BaseQuanter):
                model._sub_layers[name] = LinearQuanterDequanter.from_quanter(child)
            elif child is not None:
                self.convert(child, True, remain_weight)
        return model

    def __repr__(self) -> str:
        return self._config.details()


class QAT(Quantization):
    """Quantization-aware training.

    >>> from paddle.quantization import QAT, QuantConfig, quanters
    >>> rounding = quanters.FakeQuanterWithAbsMaxObserver()
    >>> type(QAT(QuantConfig(rounding, rounding)).quantize(paddle.nn.Sequential(paddle.nn.Linear(2, 2)))[0]).__name__
    'QuantedLinear'
    """

    def quantize(self, model: Layer, inplace: bool = False) -> Layer:
        """The model, which must be in training mode, with quanters. Train it, and then `convert` it."""
        return self._quantized(model, inplace, True)


class PTQ(Quantization):
    """Post-training quantization."""

    def quantize(self, model: Layer, inplace: bool = False) -> Layer:
        """The model, which must be in evaluation mode, with observers. Run it on samples, and then `convert` it."""
        return self._quantized(model, inplace, False)
