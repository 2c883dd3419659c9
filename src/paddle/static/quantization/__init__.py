"""Quantizing saved models."""

from paddle._lazy import lazy_attributes

__getattr__ = lazy_attributes(
    __name__,
    {
        "paddle.quantization.saved_models": "PostTrainingQuantization WeightQuantization",
        "paddle.base.ir_graphs": """
            AddQuantDequantForInferencePass AddQuantDequantPass AddQuantDequantPassV2 ConvertToInt8Pass
            OutScaleForInferencePass OutScaleForTrainingPass PostTrainingQuantizationProgram QuantWeightPass
            QuantizationFreezePass QuantizationTransformPass QuantizationTransformPassV2
        """,
    },
)
