"""Small stacks of layers that the tutorials of Paddle 1.x use."""

from __future__ import annotations

from typing import Any

from paddle.fluid import layers
from paddle.nn.functional import glu as _glu
from yuloh.core.tensor import Tensor


def simple_img_conv_pool(
    input: Tensor,
    num_filters: int,
    filter_size: Any,
    pool_size: Any,
    pool_stride: Any,
    pool_padding: Any = 0,
    pool_type: str = "max",
    global_pooling: bool = False,
    conv_stride: Any = 1,
    conv_padding: Any = 0,
    conv_dilation: Any = 1,
    conv_groups: int = 1,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: str | None = None,
    use_cudnn: bool = True,
) -> Tensor:
    """A convolution, then pooling."""
    x = layers.conv2d(
        input,
        num_filters,
        filter_size,
        conv_stride,
        conv_padding,
        conv_dilation,
        conv_groups,
        param_attr,
        bias_attr,
        act=act,
    )
    return layers.pool2d(x, pool_size, pool_type, pool_stride, pool_padding, global_pooling)


def img_conv_group(
    input: Tensor,
    conv_num_filter: Any,
    pool_size: Any,
    conv_padding: Any = 1,
    conv_filter_size: Any = 3,
    conv_act: str | None = None,
    param_attr: Any = None,
    conv_with_batchnorm: Any = False,
    conv_batchnorm_drop_rate: Any = 0.0,
    pool_stride: Any = 1,
    pool_type: str = "max",
    use_cudnn: bool = True,
) -> Tensor:
    """Convolutions, each perhaps with batch normalization and dropout, then pooling. Settings may be lists."""
    settings = conv_padding, conv_filter_size, param_attr, conv_with_batchnorm, conv_batchnorm_drop_rate
    columns = [value if isinstance(value, (list, tuple)) else [value] * len(conv_num_filter) for value in settings]
    for filters, padding, size, attr, normalized, rate in zip(conv_num_filter, *columns, strict=True):
        input = layers.conv2d(
            input, filters, size, padding=padding, param_attr=attr, act=None if normalized else conv_act
        )
        if normalized:
            input = layers.dropout(layers.batch_norm(input, conv_act), rate)
    return layers.pool2d(input, pool_size, pool_type, pool_stride)


def sequence_conv_pool(
    input: Tensor,
    num_filters: int,
    filter_size: int,
    param_attr: Any = None,
    act: str | None = "sigmoid",
    pool_type: str = "max",
    bias_attr: Any = None,
) -> Tensor:
    """A convolution over sequences, then one row for each."""
    return layers.sequence_pool(
        layers.sequence_conv(input, num_filters, filter_size, param_attr=param_attr, bias_attr=bias_attr, act=act),
        pool_type,
    )


def glu(input: Tensor, dim: int = -1) -> Tensor:
    """`paddle.nn.functional.glu`."""
    return _glu(input, dim)
