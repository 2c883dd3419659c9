"""What a quanter and an observer must tell of the range that they have learned."""

from __future__ import annotations

import abc
from typing import Any

from paddle.nn.layer.layers import Layer


class BaseQuanter(Layer, metaclass=abc.ABCMeta):
    """A layer that rounds its input as integer inference will."""

    def __init__(self) -> None:
        super().__init__()

    @abc.abstractmethod
    def scales(self) -> Any:
        """The magnitude that the highest level stands for: one, or one for each position along `quant_axis`."""

    @abc.abstractmethod
    def zero_points(self) -> Any:
        """The level that stands for 0, or None if that is 0."""

    @abc.abstractmethod
    def quant_axis(self) -> Any:
        """The axis along which scales differ, or -1."""

    @abc.abstractmethod
    def bit_length(self) -> Any:
        """How many bits a level has."""


class BaseObserver(BaseQuanter):
    """A layer that returns its input, and takes note of its range."""

    @abc.abstractmethod
    def cal_thresholds(self) -> Any:
        """Work out the scales from what was seen."""
