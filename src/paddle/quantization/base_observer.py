"""Paddle's module for `BaseObserver`."""

from paddle.quantization.base_quanter import BaseObserver

__all__ = ["BaseObserver"]
