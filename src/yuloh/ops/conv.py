"""Convolution. Its three primitives are each other's gradients."""

from __future__ import annotations

from typing import Any

import numpy as np

from yuloh.core.kinds import Product
from yuloh.core.op import Op, primitive
from yuloh.core.promotion import Promote
from yuloh.core.sizes import Shape, numel, provably_less, provably_unequal
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import windows
from yuloh.ops.elementwise import Grads, Needs
from yuloh.ops.movement import Pads
from yuloh.ops.windows import Ints


@primitive(kind=Product(multiplications=lambda x, weight, out: out.size * numel(weight.shape[1:])))
def conv(x: Spec, weight: Spec, *, strides: Ints, pads: Pads, dilations: Ints, groups: int) -> Spec:
    """x [batch, in, *sizes] with weight [out, in / groups, *window]."""
    name = f"conv{len(strides)}d"
    ew.require_kinds(name, x.dtype, "f")
    if (
        groups < 1
        or provably_unequal(x.shape[1], weight.shape[1] * groups)
        or provably_unequal(weight.shape[0] % groups, 0)
    ):
        raise ValueError(
            f"{name}: x has {x.shape[1]} channels and the weight has shape {list(weight.shape)}; with groups={groups} "
            "the weight must be [out_channels, in_channels / groups, ...], and groups must divide out_channels"
        )
    sizes = windows.output_sizes(name, x.shape[2:], weight.shape[2:], strides, pads, dilations)
    return Spec((x.shape[0], weight.shape[0], *sizes), x.dtype)


@primitive(kind=Product(multiplications=lambda grad, weight, out: grad.size * numel(weight.shape[1:])))
def conv_by_input(grad: Spec, weight: Spec, *, sizes: Shape, groups: int, **geometry: Any) -> Spec:
    """The gradient of `conv` for an input of `sizes`, which is also the transposed convolution."""
    return Spec((grad.shape[0], weight.shape[1] * groups, *sizes), grad.dtype)


@primitive(kind=Product(multiplications=lambda x, grad, out: grad.size * numel(out.shape[1:])))
def conv_by_weight(x: Spec, grad: Spec, *, window: Shape, groups: int, **geometry: Any) -> Spec:
    """The gradient of `conv` for a weight with this `window`."""
    return Spec((grad.shape[1], x.shape[1] // groups, *window), x.dtype)


def _grouped(x: np.ndarray, groups: int) -> np.ndarray:
    """[batch, channels, *sizes] as [batch, groups, channels / groups, pixels]."""
    return x.reshape(x.shape[0], groups, x.shape[1] // groups, numel(x.shape[2:]))


def _at(tap: Ints) -> Any:
    return (..., *tap)


def _tap(weight: np.ndarray, tap: Ints, groups: int) -> np.ndarray:
    return weight[_at(tap)].reshape(groups, weight.shape[0] // groups, weight.shape[1])  # type: ignore[no-any-return]


@conv.kernel
def _conv_numpy(x: np.ndarray, weight: np.ndarray, *, strides: Ints, pads: Pads, dilations: Ints, groups: int) -> Any:
    sizes = windows.output_sizes("conv", x.shape[2:], weight.shape[2:], strides, pads, dilations)
    image = windows.padded(x, pads)
    taps = windows.taps(weight.shape[2:], sizes, strides, dilations)
    total: Any = sum(_tap(weight, tap, groups) @ _grouped(image[index], groups) for tap, index in taps)
    return total.reshape(x.shape[0], weight.shape[0], *sizes)


@conv_by_input.kernel
def _conv_by_input_numpy(
    grad: np.ndarray, weight: np.ndarray, *, sizes: Ints, strides: Ints, pads: Pads, dilations: Ints, groups: int
) -> np.ndarray:
    image = np.zeros(windows.padded_shape((grad.shape[0], weight.shape[1] * groups, *sizes), pads), grad.dtype)
    columns = _grouped(grad, groups)
    for tap, index in windows.taps(weight.shape[2:], grad.shape[2:], strides, dilations):
        image[index] += (_tap(weight, tap, groups).swapaxes(1, 2) @ columns).reshape(image[index].shape)
    return windows.unpadded(image, pads).copy()


@conv_by_weight.kernel
def _conv_by_weight_numpy(
    x: np.ndarray, grad: np.ndarray, *, window: Ints, strides: Ints, pads: Pads, dilations: Ints, groups: int
) -> np.ndarray:
    out = np.empty((grad.shape[1], x.shape[1] // groups, *window), x.dtype)
    image, columns = windows.padded(x, pads), _grouped(grad, groups)
    for tap, index in windows.taps(window, grad.shape[2:], strides, dilations):
        out[_at(tap)] = (columns @ _grouped(image[index], groups).swapaxes(2, 3)).sum(0).reshape(out.shape[:2])
    return out


@conv.gradient
def _conv_vjp(grad: Tensor, x: Tensor, weight: Tensor, *, needs: Needs, **geometry: Any) -> Grads:
    by_x = conv_by_input(grad, weight, sizes=x.dims[2:], **geometry) if needs[0] else None
    return by_x, conv_by_weight(x, grad, window=weight.dims[2:], **geometry) if needs[1] else None


@conv_by_input.gradient
def _conv_by_input_vjp(
    grad: Tensor, y: Tensor, weight: Tensor, *, needs: Needs, sizes: Shape, **geometry: Any
) -> Grads:
    by_y = conv(grad, weight, **geometry) if needs[0] else None
    return by_y, conv_by_weight(grad, y, window=weight.dims[2:], **geometry) if needs[1] else None


@conv_by_weight.gradient
def _conv_by_weight_vjp(grad: Tensor, x: Tensor, y: Tensor, *, needs: Needs, window: Shape, **geometry: Any) -> Grads:
    by_x = conv_by_input(y, grad, sizes=x.dims[2:], **geometry) if needs[0] else None
    return by_x, conv(x, grad, **geometry) if needs[1] else None


def _check_weight(name: str, weight: Tensor, rank: int) -> None:
    if weight.ndim != rank + 2:
        raise ValueError(f"{name}: the weight of shape {list(weight.dims)} must have {rank + 2} axes")


def _convolution(name: str, rank: int) -> Op[Tensor]:
    def body(
        x: Tensor,
        filter: Tensor,
        *,
        strides: Ints,
        paddings: Ints,
        padding_algorithm: str,
        dilations: Ints,
        groups: int,
        data_format: str,
    ) -> Tensor:
        image = ew.widened(windows.channels_first(name, x, data_format, rank))
        _check_weight(name, filter, rank)
        pads = windows.resolve_pads(name, paddings, padding_algorithm, image.dims[2:], filter.dims[2:], strides)
        if padding_algorithm == "SAME":
            dilations = (1,) * rank  # as in Paddle
        out = conv(image, ew.widened(filter), strides=strides, pads=pads, dilations=dilations, groups=groups)
        return windows.restore_format(ew.to(out, x.dtype), data_format)

    return Op(name, body=body, promote=Promote.COMMON)


def _transposed(name: str, rank: int) -> Op[Tensor]:
    def body(
        x: Tensor,
        filter: Tensor,
        *,
        strides: Ints,
        paddings: Ints,
        output_padding: Ints,
        output_size: Shape,
        padding_algorithm: str,
        groups: int,
        dilations: Ints,
        data_format: str,
    ) -> Tensor:
        image = ew.widened(windows.channels_first(name, x, data_format, rank))
        _check_weight(name, filter, rank)
        ew.require_kinds(name, x.dtype, "f")
        if (
            groups < 1
            or provably_unequal(image.dims[1], filter.dims[0])
            or provably_unequal(filter.dims[0] % groups, 0)
        ):
            raise ValueError(
                f"{name}: x has {image.dims[1]} channels and the weight has shape {list(filter.dims)}; the weight "
                f"must be [in_channels, out_channels / groups, ...], and groups={groups} must divide in_channels"
            )
        window = filter.dims[2:]
        pads = windows.resolve_pads(name, paddings, padding_algorithm, image.dims[2:], window, strides)
        if padding_algorithm == "SAME":
            dilations = (1,) * rank
        spans = zip(image.dims[2:], strides, pads, window, dilations)
        least = [(size - 1) * step - sum(pair) + (taps - 1) * gap + 1 for size, step, pair, taps, gap in spans]
        sizes = output_size or tuple(size + extra for size, extra in zip(least, output_padding or (0,) * rank))
        if len(sizes) != rank or any(
            provably_less(size, low) or provably_less(size, 1) or provably_less(low + step - 1, size)
            for size, low, step in zip(sizes, least, strides)
        ):
            raise ValueError(
                f"{name}: the output size {list(sizes)} must be positive, at least {least}, "
                f"and exceed that by less than the strides {list(strides)}"
            )
        windows.output_sizes(name, sizes, window, strides, pads, dilations)
        out = conv_by_input(
            image, ew.widened(filter), sizes=sizes, strides=strides, pads=pads, dilations=dilations, groups=groups
        )
        return windows.restore_format(ew.to(out, x.dtype), data_format)

    return Op(name, body=body, promote=Promote.COMMON)


conv2d = _convolution("conv2d", 2)
conv3d = _convolution("conv3d", 3)
depthwise_conv2d = _convolution("depthwise_conv2d", 2)
conv2d_transpose = _transposed("conv2d_transpose", 2)
conv3d_transpose = _transposed("conv3d_transpose", 3)
depthwise_conv2d_transpose = _transposed("depthwise_conv2d_transpose", 2)
