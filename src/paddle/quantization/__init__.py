"""Preparing a model for integer inference: by training with rounding (`QAT`), or by watching it run (`PTQ`)."""

from paddle._lazy import lazy_attributes
from paddle.quantization import observers, quanters
from paddle.quantization.base_quanter import BaseObserver, BaseQuanter
from paddle.quantization.config import QuantConfig
from paddle.quantization.factory import quanter
from paddle.quantization.quantize import PTQ, QAT

__getattr__ = lazy_attributes(
    __name__,
    {
        "paddle.quantization.imperative": """
            AbsmaxQuantizer BaseQuantizer HistQuantizer ImperativePTQ ImperativeQuantAware KLQuantizer PTQConfig
            PerChannelAbsmaxQuantizer SUPPORT_ACT_QUANTIZERS SUPPORT_WT_QUANTIZERS
        """
    },
)
__all__ = ["PTQ", "QAT", "BaseObserver", "BaseQuanter", "QuantConfig", "observers", "quanter", "quanters"]
