"""The predictor of Paddle 1, which takes and gives lists of arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle.inference.config import Config
from paddle.inference.predictor import Predictor

AnalysisConfig = Config


class PaddleTensor:
    """An array, with the name of its input if it does not go by position, and the offsets of its sequences."""

    def __init__(self, data: Any, name: str = "", lod: Sequence[Sequence[int]] = ()) -> None:
        self._array, self.name, self.lod, self.shape = np.array(data), name, lod, list(np.shape(data))

    def as_ndarray(self) -> np.ndarray:
        return self._array.reshape(self.shape)


class PaddlePredictor(Predictor):
    def run(self, inputs: Sequence[PaddleTensor]) -> list[PaddleTensor]:  # type: ignore[override]
        names = self.get_input_names()
        if len(inputs) != len(names):
            raise ValueError(f"the model takes the inputs {names}, but is given {len(inputs)}")
        is_named = {x.name for x in inputs} == set(names)
        for x, name in zip(inputs, names):
            handle = self.get_input_handle(x.name if is_named else name)
            handle.copy_from_cpu(x.as_ndarray())
            handle.set_lod(x.lod)
        super().run()
        return [PaddleTensor(self.get_output_handle(name).copy_to_cpu(), name) for name in self.get_output_names()]

    def zero_copy_run(self) -> None:
        super().run()

    get_input_tensor, get_output_tensor = Predictor.get_input_handle, Predictor.get_output_handle


create_paddle_predictor = PaddlePredictor
