"""Observers, for quantizing after training."""

from __future__ import annotations

from typing import Any

import paddle
from paddle.base.arguments import one_of
from paddle.quantization.base_quanter import BaseObserver
from paddle.quantization.factory import ObserverFactory
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew

__all__ = ["AbsmaxObserver", "GroupWiseWeightObserver"]


class AbsmaxObserverLayer(BaseObserver):
    def __init__(self, layer: Any, quant_bits: int = 8) -> None:
        super().__init__()
        self._quant_bits, self._max = quant_bits, paddle.full([], 1e-7, "float32")

    def _peaks(self, magnitudes: Tensor) -> Tensor:
        return magnitudes.max()

    def forward(self, input: Tensor) -> Tensor:
        self._max = ew.maximum(self._peaks(input.detach().astype("float32").abs()), self._max)
        return input

    def cal_thresholds(self) -> Tensor:
        return self._max

    scales = cal_thresholds

    def zero_points(self) -> Tensor:
        return paddle.zeros_like(self._max)

    def quant_axis(self) -> int:
        return -1

    def bit_length(self) -> int:
        return self._quant_bits


class GroupWiseWeightObserverLayer(AbsmaxObserverLayer):
    def __init__(self, layer: Any, quant_bits: int = 8, group_size: int = 128) -> None:
        super().__init__(layer, quant_bits)
        self.group_size = one_of("GroupWiseWeightObserver", "group_size", group_size, [64, 128])

    def _peaks(self, magnitudes: Tensor) -> Tensor:
        if magnitudes.ndim != 2 or magnitudes.dims[0] % self.group_size:
            raise ValueError(f"a weight {list(magnitudes.dims)} is no matrix with groups of {self.group_size} rows")
        return magnitudes.reshape([-1, self.group_size, magnitudes.dims[1]]).max(1)


class AbsmaxObserver(ObserverFactory):
    """Takes the greatest magnitude that it sees as the scale."""

    def __init__(self, quant_bits: int = 8) -> None:
        super().__init__(quant_bits=quant_bits)

    def _get_class(self) -> Any:
        return AbsmaxObserverLayer


class GroupWiseWeightObserver(ObserverFactory):
    """`AbsmaxObserver` for each run of `group_size` rows in each column of a weight."""

    def __init__(self, quant_bits: int = 8, group_size: int = 128) -> None:
        super().__init__(quant_bits=quant_bits, group_size=group_size)

    def _get_class(self) -> Any:
        return GroupWiseWeightObserverLayer
