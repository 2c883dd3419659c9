"""The graphs of Paddle 2 and the passes over them, which packages import. Paddle 3's programs have none either."""

from __future__ import annotations

from typing import Any

_NAMES = """
    Graph IrGraph AddQuantDequantForInferencePass AddQuantDequantPass AddQuantDequantPassV2 ConvertToInt8Pass
    OutScaleForInferencePass OutScaleForTrainingPass PostTrainingQuantizationProgram QuantWeightPass
    QuantizationFreezePass QuantizationTransformPass QuantizationTransformPassV2
"""


class _Refused:
    is_out_of_scope = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(
            f"{type(self).__name__} works on the graphs of Paddle 2, which are out of yuloh's scope; quantize a layer "
            "with paddle.quantization, or a saved model with paddle.static.quantization.PostTrainingQuantization"
        )


globals().update({name: type(name, (_Refused,), {}) for name in _NAMES.split()})
