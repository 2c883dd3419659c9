"""Layers as functions, which make their parameters as they are called."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np

import paddle
from paddle.base.arguments import aliases
from paddle.base.stages import program_recorder
from paddle.nn import functional as F
from paddle.nn.functional.conv import convolve
from paddle.nn.functional.geometry import channels_last, padding_of, per_axis
from paddle.nn.initializer import Constant, Normal
from paddle.nn.layer.norm import spectrally_normalized
from paddle.nn.param_attr import ParamAttr
from paddle.nn.parameters import new_parameter
from paddle.utils import unique_name
from yuloh.core import dtypes
from yuloh.core.errors import ArgumentError, DTypeError
from yuloh.core.sizes import is_known, numel
from yuloh.core.tensor import Tensor
from yuloh.ops import activation, random, windows
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import constant
from yuloh.ops.movement import reshape


def layer(function: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a function that must leave the Program as it was if it fails."""
    checked = aliases()(function)

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        recorder = program_recorder()
        with nullcontext() if recorder is None else recorder.atomic():
            return checked(*args, **kwargs)

    return wrapper


class Maker:
    """Makes the parameters of one call, named after `name` or else after its `kind`."""

    def __init__(self, kind: str, name: str | None, dtype: Any) -> None:
        self.kind, self.prefix, self.dtype = kind, name or unique_name.generate(kind), dtype

    def weight(self, shape: Any, attr: Any, initializer: Any = None, is_bias: bool = False) -> Any:
        if not is_known(*shape):
            raise ArgumentError(f"{self.kind}: the sizes that its parameters depend on must be known, not -1")
        return new_parameter(self.prefix, shape, attr, self.dtype, is_bias, initializer)

    def bias(self, shape: Any, attr: Any) -> Any:
        return self.weight(shape, attr, is_bias=True)

    def affine(self, size: Any, weight_attr: Any, bias_attr: Any) -> tuple[Any, Any]:
        return self.weight([size], weight_attr, Constant(1.0)), self.bias([size], bias_attr)


def activated(x: Tensor, act: str | None) -> Tensor:
    if act is None or act == "identity":
        return x
    function = getattr(F, act, None) or getattr(F, act.replace("_", ""), None) or getattr(paddle, act, None)
    if function is None:
        raise ValueError(f"{act!r} is not an activation function")
    return function(x)


@layer
def fc(
    x: Any,
    size: int,
    num_flatten_dims: int = 1,
    weight_attr: Any = None,
    bias_attr: Any = None,
    activation: str | None = None,
    name: str | None = None,
) -> Tensor:
    """A linear map of the axes from `num_flatten_dims` on. Several inputs each get a weight, and are summed."""
    inputs = list(x) if isinstance(x, (list, tuple)) else [x]
    if not all(isinstance(part, Tensor) and part.dtype.is_floating_point for part in inputs):
        raise DTypeError("fc: x must be a floating-point tensor, or a list of them")
    make = Maker("fc", name, inputs[0].dtype)
    attrs = weight_attr if isinstance(weight_attr, (list, tuple)) else [weight_attr] * len(inputs)
    rows = [
        reshape(part, shape=(*part.dims[:num_flatten_dims], numel(part.dims[num_flatten_dims:])))
        if part.ndim != num_flatten_dims + 1
        else part
        for part in inputs
    ]
    weights = [make.weight([part.dims[-1], size], attr) for part, attr in zip(rows, attrs, strict=True)]
    out = F.linear(rows[0], weights[0], make.bias([size], bias_attr))
    return activated(sum(map(F.linear, rows[1:], weights[1:]), out), activation)


@layer
def embedding(
    input: Tensor,
    size: Any,
    is_sparse: bool = False,
    is_distributed: bool = False,
    padding_idx: int | None = None,
    param_attr: Any = None,
    dtype: Any = "float32",
) -> Tensor:
    """The rows of a new table of shape `size`."""
    return F.embedding(input, Maker("embedding", None, dtype).weight(size, param_attr), padding_idx, sparse=is_sparse)


def _convolution(
    rank: int,
    x: Tensor,
    filters: int,
    window: Any,
    sliding: tuple[Any, ...],
    attrs: tuple[Any, Any],
    act: Any,
    name: Any,
    output_size: Any = False,
) -> Tensor:
    """`sliding` is the stride, padding, dilation, groups and layout. It is transposed unless `output_size` is False."""
    stride, padding, dilation, groups, layout = sliding
    kind = f"conv{rank}d" if output_size is False else f"conv{rank}d_transpose"
    groups = 1 if groups is None else groups
    ew.require_kinds(kind, x.dtype, "f")
    last = channels_last(kind, layout, rank)
    if x.ndim != rank + 2 or groups < 1 or filters < 1:
        raise ValueError(f"{kind}: x {list(x.dims)} must have {rank + 2} axes, and groups and num_filters be positive")
    make, channels = Maker(kind, name, x.dtype), x.dims[-1 if last else 1]
    if output_size is False:
        window = per_axis("filter_size", window, rank)
        spread = math.sqrt(2 / max(math.prod(window) * channels, 1)) if is_known(channels) else 1
        weight = make.weight([filters, channels // groups, *window], attrs[0], Normal(0.0, spread))
    else:
        if window is None:
            if output_size is None:
                raise ValueError(f"{kind}: needs filter_size or output_size")
            sizes, strides = x.dims[2 - last :][:rank], per_axis("stride", stride, rank)
            pads = windows.resolve_pads(
                kind, padding_of(kind, padding, rank, last)[0], "EXPLICIT", sizes, sizes, strides
            )
            gaps = per_axis("dilation", dilation, rank)
            if min(gaps) < 1:
                raise ValueError(f"{kind}: dilation {list(gaps)} must be positive")
            spans = zip(per_axis("output_size", output_size, rank), sizes, strides, pads, gaps)
            window = [(out - (size - 1) * step + sum(pair) - 1) // gap + 1 for out, size, step, pair, gap in spans]
        weight = make.weight([channels, filters // groups, *per_axis("filter_size", window, rank)], attrs[0])
    transposed = None if output_size is False else (0, output_size)
    return activated(
        convolve(
            rank, x, weight, make.bias([filters], attrs[1]), stride, padding, dilation, groups, layout, transposed
        ),
        act,
    )


@layer
def conv2d(
    input: Tensor,
    num_filters: int,
    filter_size: Any,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_cudnn: bool = True,
    act: str | None = None,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Tensor:
    """`functional.conv2d` with new parameters."""
    sliding = stride, padding, dilation, groups, data_format
    return _convolution(2, input, num_filters, filter_size, sliding, (param_attr, bias_attr), act, name)


@layer
def conv2d_transpose(
    input: Tensor,
    num_filters: int,
    output_size: Any = None,
    filter_size: Any = None,
    padding: Any = 0,
    stride: Any = 1,
    dilation: Any = 1,
    groups: int | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_cudnn: bool = True,
    act: str | None = None,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Tensor:
    """`functional.conv2d_transpose` with new parameters, whose size may follow from `output_size`."""
    sliding = stride, padding, dilation, groups, data_format
    return _convolution(2, input, num_filters, filter_size, sliding, (param_attr, bias_attr), act, name, output_size)


@layer
def conv3d(
    input: Tensor,
    num_filters: int,
    filter_size: Any,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_cudnn: bool = True,
    act: str | None = None,
    name: str | None = None,
    data_format: str = "NCDHW",
) -> Tensor:
    """`functional.conv3d` with new parameters."""
    sliding = stride, padding, dilation, groups, data_format
    return _convolution(3, input, num_filters, filter_size, sliding, (param_attr, bias_attr), act, name)


@layer
def conv3d_transpose(
    input: Tensor,
    num_filters: int,
    output_size: Any = None,
    filter_size: Any = None,
    padding: Any = 0,
    stride: Any = 1,
    dilation: Any = 1,
    groups: int | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_cudnn: bool = True,
    act: str | None = None,
    name: str | None = None,
    data_format: str = "NCDHW",
) -> Tensor:
    """`functional.conv3d_transpose` with new parameters, whose size may follow from `output_size`."""
    sliding = stride, padding, dilation, groups, data_format
    return _convolution(3, input, num_filters, filter_size, sliding, (param_attr, bias_attr), act, name, output_size)


@layer
def batch_norm(
    input: Tensor,
    act: str | None = None,
    is_test: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    data_layout: str = "NCHW",
    in_place: bool = False,
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    use_global_stats: bool = False,
) -> Tensor:
    """`functional.batch_norm` with new parameters and running statistics."""
    ew.require_kinds("batch_norm", input.dtype, "f")
    if input.ndim < 2:
        raise ValueError(f"batch_norm: the input of shape {list(input.dims)} must have a batch and a channel axis")
    make = Maker("batch_norm", name, dtypes.accumulation_dtype(input.dtype))
    channels = input.dims[-1 if data_layout.endswith("C") else 1]
    weight, bias = make.affine(channels, param_attr, bias_attr)
    mean, variance = (
        make.weight(
            [channels],
            ParamAttr(label, Constant(start), trainable=False, do_model_average=do_model_average_for_mean_and_var),
        )
        for label, start in ((moving_mean_name, 0.0), (moving_variance_name, 1.0))
    )
    return activated(
        F.batch_norm(
            input,
            mean,
            variance,
            weight,
            bias,
            not is_test,
            float(momentum),
            epsilon,
            data_layout,
            use_global_stats or None,
        ),
        act,
    )


@layer
def instance_norm(
    input: Tensor, epsilon: float = 1e-05, param_attr: Any = None, bias_attr: Any = None, name: str | None = None
) -> Tensor:
    """`functional.instance_norm` with new parameters."""
    if input.ndim < 2:
        raise ValueError(f"instance_norm: the input of shape {list(input.dims)} must have a batch and a channel axis")
    weight, bias = Maker("instance_norm", name, input.dtype).affine(input.dims[1], param_attr, bias_attr)
    return F.instance_norm(input, weight=weight, bias=bias, eps=epsilon)


@layer
def group_norm(
    input: Tensor,
    groups: int,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: str | None = None,
    data_layout: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """`functional.group_norm` with new parameters."""
    if input.ndim < 2:
        raise ValueError(f"group_norm: the input of shape {list(input.dims)} must have a batch and a channel axis")
    weight, bias = Maker("group_norm", name, input.dtype).affine(
        input.dims[-1 if data_layout.endswith("C") else 1], param_attr, bias_attr
    )
    return activated(F.group_norm(input, groups, epsilon, weight, bias, data_layout), act)


@layer
def layer_norm(
    input: Tensor,
    scale: bool = True,
    shift: bool = True,
    begin_norm_axis: int = 1,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """`functional.layer_norm` over the axes from `begin_norm_axis` on, with new parameters."""
    features = input.dims[begin_norm_axis:]
    weight, bias = Maker("layer_norm", name, input.dtype).affine(
        numel(features), scale and param_attr, shift and bias_attr
    )
    return activated(F.layer_norm(input, features, weight, bias, epsilon), act)


@layer
def spectral_norm(
    weight: Tensor, dim: int = 0, power_iters: int = 1, eps: float = 1e-12, name: str | None = None
) -> Tensor:
    """`weight` over an estimate of its largest singular value, with `dim` as its rows."""
    if dim not in (0, 1) or weight.ndim < 2 or weight.dims[dim] == 0:
        raise ValueError(
            f"spectral_norm: the weight {list(weight.dims)} needs rows and 2 axes or more, and dim ({dim}) to be 0 or 1"
        )
    make, attr = Maker("spectral_norm", name, weight.dtype), ParamAttr(initializer=Normal(), trainable=False)
    u, v = (make.weight([size], attr) for size in (weight.dims[dim], weight.spec.size // weight.dims[dim]))
    return spectrally_normalized(weight, u, v, dim, power_iters, eps)[0]


@layer
def prelu(x: Tensor, mode: str, param_attr: Any = None, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """A leaky ReLU that learns one slope for "all", for each "channel", or for each "element" of a sample.

    >>> paddle.static.nn.prelu(paddle.to_tensor([[-4.0, 4.0]]), "channel").tolist()
    [[-1.0, 4.0]]
    """
    if mode not in ("all", "channel", "element") or not data_format.startswith("N") or "C" not in data_format:
        raise ValueError(f"prelu: mode ({mode!r}) must be 'all', 'channel' or 'element', and {data_format!r} a layout")
    if mode == "channel":
        shape = [x.dims[1 if data_format[1] == "C" else -1]]
    else:
        shape = [1, *x.dims[1:]] if mode == "element" else [1]
    slopes = Maker("prelu", name, x.dtype).weight(shape, param_attr, Constant(0.25))
    return activation.prelu(x, slopes, data_format="NCHW" if data_format[1] == "C" else "NHWC", mode=mode)


@layer
def bilinear_tensor_product(
    x: Tensor,
    y: Tensor,
    size: int,
    act: str | None = None,
    name: str | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
) -> Tensor:
    """`functional.bilinear` with new parameters."""
    make = Maker("bilinear_tensor_product", name, x.dtype)
    return activated(
        F.bilinear(x, y, make.weight([size, x.dims[-1], y.dims[-1]], param_attr), make.bias([1, size], bias_attr)), act
    )


@layer
def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    mask: Tensor | None,
    num_filters: int,
    filter_size: Any,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    deformable_groups: int = 1,
    im2col_step: int = 1,
    weight_attr: Any = None,
    bias_attr: Any = None,
    name: str | None = None,
) -> Tensor:
    """`paddle.vision.ops.deform_conv2d` with new parameters."""
    make = Maker("deformable_conv", name, x.dtype)
    window = per_axis("filter_size", filter_size, 2)
    groups = 1 if groups is None else groups
    if x.ndim != 4 or groups < 1 or min(window) < 1:
        raise ValueError(f"deform_conv2d: x {list(x.dims)} must have 4 axes, and groups and filter_size be positive")
    weight = make.weight(
        [num_filters, x.dims[1] // groups, *window],
        weight_attr,
        Normal(0.0, math.sqrt(2 / (math.prod(window) * x.dims[1]))),
    )
    bias = make.bias([num_filters], bias_attr)
    return paddle.vision.ops.deform_conv2d(
        x, offset, weight, bias, stride, padding, dilation, deformable_groups, groups, mask
    )


@layer
def nce(
    input: Tensor,
    label: Tensor,
    num_total_classes: int,
    sample_weight: Tensor | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    num_neg_samples: int | None = None,
    name: str | None = None,
    sampler: str = "uniform",
    custom_dist: Any = None,
    seed: int = 0,
    is_sparse: bool = False,
) -> Tensor:
    """The noise-contrastive loss [batch, 1] against classes drawn by "uniform", "log_uniform" or "custom_dist"."""
    ranks = np.arange(num_total_classes)
    chances = {
        "uniform": np.ones(num_total_classes),
        "log_uniform": np.log((ranks + 2) / (ranks + 1)),
        "custom_dist": custom_dist,
    }.get(sampler)
    if chances is None or input.ndim != 2:
        raise ValueError(
            f"nce: the input {list(input.dims)} must have 2 axes, and the sampler {sampler!r} a distribution"
        )
    make, count, batch = Maker("nce", name, input.dtype), num_neg_samples or 10, input.dims[0]
    weight = make.weight([num_total_classes, input.dims[1]], param_attr)
    bias = make.bias([num_total_classes, 1], bias_attr)
    noise = constant(np.asarray(chances) / np.sum(chances), input.dtype)
    drawn = random.draw(random.multinomial, noise, seed=seed, num_samples=batch * count, replacement=True)
    terms = []
    for ids, is_true in ((label, True), (reshape(drawn, shape=(batch, count)), False)):
        logits = (F.embedding(ids, weight, sparse=is_sparse) * input.unsqueeze(1)).sum(-1, keepdim=True)
        log_score = F.log_sigmoid(logits if bias is None else logits + F.embedding(ids, bias))
        odds = log_score - ew.log(F.embedding(ids, noise.unsqueeze(1)) * count)
        terms.append(-F.log_sigmoid(odds if is_true else -odds).sum(1))
    loss = terms[0] + terms[1]
    return loss if sample_weight is None else loss * reshape(sample_weight, shape=loss.dims)
