"""The high-level API: a training loop with callbacks, and a network's size."""

from paddle.hapi import callbacks
from paddle.hapi.dynamic_flops import flops
from paddle.hapi.model import Model
from paddle.hapi.model_summary import summary

__all__ = ["Model", "callbacks", "flops", "summary"]
