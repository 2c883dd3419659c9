"""Which layers are quantized, and how."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from paddle import nn
from paddle.base.arguments import listed
from paddle.nn.quant import Stub
from paddle.nn.quant.qat import QuantedConv2D, QuantedLinear, QuanterStub


@dataclass
class SingleLayerConfig:
    """The factories for a layer's input and for its weight. Either may be None."""

    activation: Any
    weight: Any

    def __str__(self) -> str:
        return f"activation: {self.activation}\nweight: {self.weight}"


def _require_layer_classes(*classes: Any) -> None:
    if not all(isinstance(each, type) and issubclass(each, nn.Layer) for each in classes):
        raise TypeError(f"QuantConfig: needs subclasses of Layer, not {classes}")


class QuantConfig:
    """The quanters for all layers. A setting for a layer or a name beats one for a class, and holds for sublayers."""

    def __init__(self, activation: Any, weight: Any) -> None:
        self._global_config = None if activation is None and weight is None else SingleLayerConfig(activation, weight)
        self._prefix2config: dict[str, SingleLayerConfig] = {}
        self._type2config: dict[type, SingleLayerConfig] = {}
        self.qat_layer_mappings = self.default_qat_layer_mapping
        self._customized_leaves: list[type] = []
        self._model: nn.Layer | None = None

    @property
    def global_config(self) -> SingleLayerConfig | None:
        return self._global_config

    @property
    def default_qat_layer_mapping(self) -> dict[type, Any]:
        return {Stub: QuanterStub, nn.Linear: QuantedLinear, nn.Conv2D: QuantedConv2D}

    @property
    def customized_leaves(self) -> list[type]:
        """The classes given to `add_customized_leaf`."""
        return self._customized_leaves

    def add_layer_config(self, layer: Any, activation: Any = None, weight: Any = None) -> None:
        """Set the quanters of a layer, or of a list of them."""
        self.add_name_config([each.full_name() for each in listed(layer)], activation, weight)

    def add_name_config(self, layer_name: Any, activation: Any = None, weight: Any = None) -> None:
        """Set the quanters of the layer with this `full_name`, or of a list of them."""
        self._prefix2config |= dict.fromkeys(listed(layer_name), SingleLayerConfig(activation, weight))

    def add_type_config(self, layer_type: Any, activation: Any = None, weight: Any = None) -> None:
        """Set the quanters of a class of layers, or of a list of them."""
        _require_layer_classes(*listed(layer_type))
        self._type2config |= dict.fromkeys(listed(layer_type), SingleLayerConfig(activation, weight))

    def add_qat_layer_mapping(self, source: type, target: type) -> None:
        """Replace each `source` layer by `target(layer, config)`."""
        _require_layer_classes(source, target)
        self.qat_layer_mappings[source] = target

    def add_customized_leaf(self, layer_type: type) -> None:
        """Observe layers of this class whole, and not their sublayers."""
        self._customized_leaves.append(layer_type)

    def _is_leaf(self, layer: nn.Layer) -> bool:
        return not layer._sub_layers or type(layer) in self._customized_leaves

    def _children(self, parent: nn.Layer, inherited: Any) -> Iterator[tuple[str, nn.Layer, Any]]:
        for name, child in list(parent._sub_layers.items()):
            if child is not None:
                yield (
                    name,
                    child,
                    self._prefix2config.get(child.full_name(), self._type2config.get(type(child), inherited)),
                )

    def details(self) -> str:
        """Each layer's quanters, once a model has been quantized; until then, the settings."""

        def lines(parent: nn.Layer, inherited: Any, indent: str) -> Iterator[str]:
            for name, child, config in self._children(parent, inherited):
                yield f"{indent}({name}): {type(child).__name__}, {' '.join(str(config).splitlines())}"
                yield from lines(child, config, indent + "  ")

        return str(self) if self._model is None else "\n".join(lines(self._model, self._global_config, ""))

    def __str__(self) -> str:
        tables: Any = ("type", self._type2config), ("prefix", self._prefix2config)
        return f"Global config:\n{self._global_config}\n" + "".join(f"Layer {x} config:\n{y}\n" for x, y in tables if y)
