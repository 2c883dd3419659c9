"""Layers that hold other layers or parameters."""

from __future__ import annotations

import operator
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from paddle.base.arguments import aliases
from paddle.nn.layer.layers import Layer
from yuloh.core.errors import ArgumentError, OutOfRangeError
from yuloh.core.tensor import Tensor


def _pairs(name: str, given: Any) -> list[Any]:
    if not isinstance(given, Iterable):
        raise ArgumentError(f"{name}: needs a mapping or pairs of key and value, not {type(given).__name__}")
    pairs = list(given.items() if isinstance(given, (Mapping, LayerDict, ParameterDict)) else given)
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"{name}: each item must be a key and a value")
    return pairs


class _Chain(Layer):
    """Sublayers in an order."""

    def _key(self, index: Any) -> str:
        position = operator.index(index)
        if not -len(self) <= position < len(self):
            raise IndexError(f"index {position} is outside a {type(self).__name__} of {len(self)} layers")
        return list(self._sub_layers)[position]

    def _renumber(self, layers: list[Layer]) -> None:
        self._sub_layers.clear()
        self.extend(layers)

    def __len__(self) -> int:
        return len(self._sub_layers)

    def __iter__(self) -> Iterator[Layer]:
        return iter(self._sub_layers.values())

    def append(self, sublayer: Layer) -> Self:
        number = len(self)
        while str(number) in self._sub_layers:  # a `Sequential` keeps its numbers when a layer is deleted
            number += 1
        self.add_sublayer(str(number), sublayer)
        return self

    def extend(self, sublayers: Iterable[Layer]) -> Self:
        for layer in list(sublayers):
            self.append(layer)
        return self

    __iadd__ = extend

    def insert(self, index: int, sublayer: Layer) -> Any:
        """Put `sublayer` before position `index`, and number the layers afresh."""
        if not isinstance(index, int) or not isinstance(sublayer, Layer) or not -len(self) <= index <= len(self):
            raise OutOfRangeError(f"insert: needs a Layer and an index in [{-len(self)}, {len(self)}], not {index!r}")
        layers = list(self)
        layers.insert(index, sublayer)
        self._renumber(layers)
        return self


class Sequential(_Chain):
    """Layers applied one after another, given alone, as pairs of name and layer, or in an `OrderedDict`.

    >>> paddle.nn.Sequential(paddle.nn.Linear(2, 3), paddle.nn.ReLU())(paddle.ones([1, 2])).shape == [1, 3]
    True
    """

    def __init__(self, *layers: Any) -> None:
        super().__init__()
        if len(layers) == 1 and isinstance(layers[0], OrderedDict):
            layers = tuple(layers[0].items())
        for position, item in enumerate(layers):
            self.add_sublayer(*(item if isinstance(item, (list, tuple)) else (str(position), item)))

    def __getitem__(self, name: Any) -> Any:
        if isinstance(name, slice):
            return type(self)(*list(self)[name])
        return self._sub_layers[name if isinstance(name, str) else self._key(name)]

    def __setitem__(self, name: Any, layer: Layer) -> None:
        if name == len(self):
            self.append(layer)
        else:
            self.add_sublayer(name if isinstance(name, str) else self._key(name), layer)

    def __delitem__(self, name: Any) -> None:
        del self._sub_layers[str(name) if str(name) in self._sub_layers else self._key(name)]

    def forward(self, input: Any) -> Any:
        for layer in self._sub_layers.values():
            input = layer(input)
        return input


class LayerList(_Chain):
    """A list whose layers are members."""

    @aliases(modules="sublayers")
    def __init__(self, sublayers: Iterable[Layer] | None = None) -> None:
        super().__init__()
        for position, layer in enumerate(() if sublayers is None else sublayers):
            self.add_sublayer(str(position), layer)

    def __getitem__(self, idx: Any) -> Any:
        return LayerList(list(self)[idx]) if isinstance(idx, slice) else self._sub_layers[self._key(idx)]

    def __setitem__(self, idx: int, sublayer: Layer) -> None:
        self.add_sublayer(self._key(idx), sublayer)

    def __delitem__(self, idx: Any) -> None:
        layers = list(self)
        del layers[idx]
        self._renumber(layers)


class LayerDict(Layer):
    """An ordered dict whose layers are members."""

    @aliases(modules="sublayers")
    def __init__(self, sublayers: Any = None) -> None:
        super().__init__()
        if sublayers is not None:
            self.update(sublayers)

    def __getitem__(self, key: str) -> Layer:
        return self._sub_layers[key]

    def __setitem__(self, key: str, sublayer: Layer) -> None:
        self.add_sublayer(key, sublayer)

    def __delitem__(self, key: str) -> None:
        del self._sub_layers[key]

    def __len__(self) -> int:
        return len(self._sub_layers)

    def __iter__(self) -> Iterator[str]:
        return iter(self._sub_layers)

    def __contains__(self, key: str) -> bool:
        return key in self._sub_layers

    def clear(self) -> None:
        self._sub_layers.clear()

    def pop(self, key: str) -> Layer:
        return self._sub_layers.pop(key)

    def keys(self) -> Iterable[str]:
        return self._sub_layers.keys()

    def items(self) -> Iterable[tuple[str, Layer]]:
        return self._sub_layers.items()

    def values(self) -> Iterable[Layer]:
        return self._sub_layers.values()

    def update(self, sublayers: Any) -> None:
        for key, layer in _pairs("LayerDict", sublayers):
            self.add_sublayer(key, layer)


class ParameterList(Layer):
    """A list whose parameters are members."""

    @aliases(values="parameters")
    def __init__(self, parameters: Iterable[Tensor] | None = None) -> None:
        super().__init__()
        for param in () if parameters is None else parameters:
            self.append(param)

    def __getitem__(self, idx: Any) -> Any:
        return list(self)[idx]

    def __setitem__(self, idx: int, param: Tensor) -> None:
        self.add_parameter(str(idx + len(self) if idx < 0 else idx), param)

    def __len__(self) -> int:
        return len(self._parameters)

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self._parameters.values())

    def append(self, parameter: Tensor) -> Self:
        self.add_parameter(str(len(self)), parameter)
        return self


class ParameterDict(Layer):
    """An ordered dict whose parameters are members.

    >>> list(paddle.nn.ParameterDict({"gain": paddle.create_parameter([2], "float32")}).state_dict())
    ['gain']
    """

    def __init__(self, parameters: Any = None) -> None:
        super().__init__()
        if parameters is not None:
            self.update(parameters)

    def __getitem__(self, key: str) -> Tensor:
        return self._parameters[key]

    def __setitem__(self, key: str, param: Tensor) -> None:
        self.add_parameter(key, param)

    def __len__(self) -> int:
        return len(self._parameters)

    def __iter__(self) -> Iterator[str]:
        return iter(self._parameters)

    def keys(self) -> Iterable[str]:
        return self._parameters.keys()

    def items(self) -> Iterable[tuple[str, Tensor]]:
        return self._parameters.items()

    def values(self) -> Iterable[Tensor]:
        return self._parameters.values()

    def update(self, parameters: Any) -> None:
        for key, param in _pairs("ParameterDict", parameters):
            self.add_parameter(key, param)
