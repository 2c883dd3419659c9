"""Automatic differentiation."""

from paddle._lazy import lazy_attributes
from paddle.autograd.backward_mode import backward, grad
from paddle.autograd.grad_mode import enable_grad, is_grad_enabled, no_grad, set_grad_enabled
from paddle.autograd.py_layer import PyLayer, PyLayerContext, saved_tensors_hooks

Function = PyLayer
__getattr__ = lazy_attributes(__name__, {"paddle.autograd.autograd": "hessian jacobian"})
__all__ = [
    "Function",
    "PyLayer",
    "PyLayerContext",
    "backward",
    "enable_grad",
    "grad",
    "is_grad_enabled",
    "no_grad",
    "saved_tensors_hooks",
    "set_grad_enabled",
]
