"""Layers for training a model that will be quantized, and linear layers on quantized weights."""

from paddle._lazy import lazy_attributes

__getattr__ = lazy_attributes(
    __name__,
    {
        "paddle.nn.quant.functional_layers": """
            FloatFunctionalLayer Stub add concat divide flatten matmul multiply reshape subtract transpose
        """,
        "paddle.nn.quant.quant_layers": "QuantStub",
        "paddle.nn.quant.quantized_linear": "llm_int8_linear weight_dequantize weight_only_linear weight_quantize",
        "paddle.nn.quant.weight_only": "WeightOnlyLinear quantize_weights",
    },
)
__all__ = ["Stub", "llm_int8_linear", "weight_dequantize", "weight_only_linear", "weight_quantize"]
