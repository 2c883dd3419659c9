"""Layers for training a model that will be quantized."""

from paddle._lazy import lazy_attributes

__getattr__ = lazy_attributes(
    __name__,
    {
        "paddle.nn.quant.functional_layers": """
            FloatFunctionalLayer Stub add concat divide flatten matmul multiply reshape subtract transpose
        """,
        "paddle.nn.quant.quant_layers": "QuantStub",
    },
)
__all__ = ["Stub"]
