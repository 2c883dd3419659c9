"""Layers and control flow for Programs."""

from paddle.nn.parameters import create_parameter as create_parameter
from paddle.static.callbacks import py_func
from paddle.static.nn.common import (
    batch_norm,
    bilinear_tensor_product,
    conv2d,
    conv2d_transpose,
    conv3d,
    conv3d_transpose,
    deform_conv2d,
    embedding,
    fc,
    group_norm,
    instance_norm,
    layer_norm,
    nce,
    prelu,
    spectral_norm,
)
from paddle.static.nn.control_flow import case, cond, static_pylayer, switch_case, while_loop
from paddle.static.nn.sequence_lod import (
    row_conv,
    sequence_conv,
    sequence_expand,
    sequence_first_step,
    sequence_last_step,
    sequence_pool,
    sequence_softmax,
)

__all__ = [
    "batch_norm",
    "bilinear_tensor_product",
    "case",
    "cond",
    "conv2d",
    "conv2d_transpose",
    "conv3d",
    "conv3d_transpose",
    "deform_conv2d",
    "embedding",
    "fc",
    "group_norm",
    "instance_norm",
    "layer_norm",
    "nce",
    "prelu",
    "py_func",
    "row_conv",
    "sequence_conv",
    "sequence_expand",
    "sequence_first_step",
    "sequence_last_step",
    "sequence_pool",
    "sequence_softmax",
    "spectral_norm",
    "static_pylayer",
    "switch_case",
    "while_loop",
]
