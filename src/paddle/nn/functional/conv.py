"""Convolutions."""

from __future__ import annotations

import operator
from typing import Any

from paddle.base.arguments import aliases
from paddle.nn.functional.geometry import LAYOUTS, as_image, as_signal, channels_last, padding_of, per_axis
from yuloh.core.tensor import Tensor
from yuloh.ops import conv as ops
from yuloh.ops import elementwise as ew
from yuloh.ops.movement import reshape

_OPS = {
    (False, 2): ops.conv2d,
    (False, 3): ops.conv3d,
    (True, 2): ops.conv2d_transpose,
    (True, 3): ops.conv3d_transpose,
}


def convolve(
    rank: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
    data_format: str,
    transposed: tuple[Any, Any] | None = None,
) -> Tensor:
    """Any convolution. `transposed` holds the output padding and the output size of a transposed one."""
    name = f"conv{rank}d" if transposed is None else f"conv{rank}d_transpose"
    last, groups = channels_last(name, data_format, rank), operator.index(groups)
    paddings, algorithm = padding_of(name, padding, rank, last)
    attrs = {"strides": per_axis("stride", stride, rank), "dilations": per_axis("dilation", dilation, rank)}
    if transposed is not None:
        extra, size = transposed
        attrs["output_padding"] = per_axis("output_padding", extra, rank) if extra else ()
        attrs["output_size"] = () if size is None else per_axis("output_size", size, rank)
        if size is not None and any(attrs["output_padding"]):
            raise ValueError(f"{name}: give output_padding ({extra}) or output_size ({size}), not both")
    if rank == 1:
        x, weight, paddings = as_image(name, x, last), as_image(name, weight, False), (0,) * len(paddings) + paddings
        attrs = {key: value and (int(key != "output_padding"), *value) for key, value in attrs.items()}
    out = _OPS[transposed is not None, max(rank, 2)](
        x,
        weight,
        paddings=paddings,
        padding_algorithm=algorithm,
        groups=groups,
        data_format=LAYOUTS[max(rank, 2)][last],
        **attrs,
    )
    if bias is not None:
        channels = out.dims[-1 if last else 1]
        shape = (1,) * (out.ndim - 1) + (channels,) if last else (1, channels) + (1,) * (out.ndim - 2)
        out = out + reshape(ew.to(bias, out.dtype), shape=shape)
    return as_signal(out, last) if rank == 1 else out


@aliases(input="x")
def conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """Cross-correlate `x` with `weight` [out, in / groups, *window]."""
    return convolve(1, x, weight, bias, stride, padding, dilation, groups, data_format)


@aliases(input="x")
def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Cross-correlate `x` with `weight` [out, in / groups, *window].

    >>> paddle.nn.functional.conv2d(paddle.ones([1, 1, 3, 3]), paddle.ones([1, 1, 2, 2])).tolist()
    [[[[4.0, 4.0], [4.0, 4.0]]]]
    """
    return convolve(2, x, weight, bias, stride, padding, dilation, groups, data_format)


@aliases(input="x")
def conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """Cross-correlate `x` with `weight` [out, in / groups, *window]."""
    return convolve(3, x, weight, bias, stride, padding, dilation, groups, data_format)


def conv1d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
    output_size: Any = None,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """The transpose of `conv1d`, with `weight` [in, out / groups, *window]."""
    return convolve(1, x, weight, bias, stride, padding, dilation, groups, data_format, (output_padding, output_size))


def conv2d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    output_size: Any = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """The transpose of `conv2d`, with `weight` [in, out / groups, *window]."""
    return convolve(2, x, weight, bias, stride, padding, dilation, groups, data_format, (output_padding, output_size))


def conv3d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
    output_size: Any = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """The transpose of `conv3d`, with `weight` [in, out / groups, *window]."""
    return convolve(3, x, weight, bias, stride, padding, dilation, groups, data_format, (output_padding, output_size))
