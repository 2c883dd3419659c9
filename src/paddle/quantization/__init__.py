"""Preparing a model for integer inference: by training with rounding (`QAT`), or by watching it run (`PTQ`)."""

from paddle.quantization import observers, quanters
from paddle.quantization.base_quanter import BaseObserver, BaseQuanter
from paddle.quantization.config import QuantConfig
from paddle.quantization.factory import quanter
from paddle.quantization.quantize import PTQ, QAT

__all__ = ["PTQ", "QAT", "BaseObserver", "BaseQuanter", "QuantConfig", "observers", "quanter", "quanters"]
