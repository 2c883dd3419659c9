"""Tools that act on a layer's parameters or their gradients."""

from paddle.nn.utils.clip_grad_norm_ import clip_grad_norm_
from paddle.nn.utils.clip_grad_value_ import clip_grad_value_
from paddle.nn.utils.parameters import parameters_to_vector, vector_to_parameters
from paddle.nn.utils.reparametrize import remove_weight_norm, spectral_norm, weight_norm

__all__ = [
    "clip_grad_norm_",
    "clip_grad_value_",
    "parameters_to_vector",
    "remove_weight_norm",
    "spectral_norm",
    "vector_to_parameters",
    "weight_norm",
]
