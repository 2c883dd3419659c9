"""Layers and losses whose names, arguments or defaults have changed."""

from __future__ import annotations

from typing import Any

from paddle import metric, static
from paddle.base.arguments import aliases, sizes_of
from paddle.fluid import input as inputs
from paddle.nn import functional as F
from paddle.nn.functional import pooling
from paddle.static.nn.common import activated
from yuloh.core.sizes import scaled
from yuloh.core.spec import normalize_axes
from yuloh.core.tensor import Tensor
from yuloh.ops import dropout as dropping
from yuloh.ops import elementwise as ew
from yuloh.ops import interpolate, loss, random, squares, windows
from yuloh.ops.creation import filled

Name = str | None

hard_shrink, tanh_shrink = F.hardshrink, F.tanhshrink
kldiv_loss = aliases(x="input")(F.kl_div)


def data(
    name: str,
    shape: Any,
    append_batch_size: bool = True,
    dtype: Any = "float32",
    lod_level: int = 0,
    type: Any = None,
    stop_gradient: bool = True,
) -> Tensor:
    """An input. Unless `shape` has an unknown size, a batch axis is put before it."""
    batched = append_batch_size and all(size is not None and size >= 0 for size in shape)
    value = inputs.data(name, [-1] * batched + list(shape), dtype, lod_level)
    value.stop_gradient = stop_gradient
    return value


def fc(
    input: Any,
    size: int,
    num_flatten_dims: int = 1,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: str | None = None,
    name: Name = None,
) -> Tensor:
    """`paddle.static.nn.fc`."""
    return static.nn.fc(input, size, num_flatten_dims, param_attr, bias_attr, act, name)


def _ids(x: Tensor) -> Tensor:
    return x.squeeze(-1) if x.ndim > 1 and x.dims[-1] == 1 else x


def embedding(
    input: Tensor,
    size: Any,
    is_sparse: bool = False,
    is_distributed: bool = False,
    padding_idx: int | None = None,
    param_attr: Any = None,
    dtype: Any = "float32",
) -> Tensor:
    """The rows of a new table, in place of the ids' last axis of size 1."""
    return static.nn.embedding(_ids(input), size, is_sparse, is_distributed, padding_idx, param_attr, dtype)


def one_hot(input: Tensor, depth: Any, allow_out_of_range: bool = False) -> Tensor:
    """One-hot vectors, in place of the ids' last axis of size 1. If allowed, an id out of range gives zeros."""
    ids = _ids(input)
    if not allow_out_of_range:
        return F.one_hot(ids, depth)
    return F.one_hot(ew.where((ids >= 0) & (ids < depth), ids, depth), depth + 1)[..., :-1]


def _pool(rank: int, x: Tensor, size: Any, kind: str, stride: Any, padding: Any, whole: bool, *modes: Any) -> Tensor:
    if whole:
        return pooling._pool(kind, rank, x, 1, data_format=modes[0], adaptive=True)
    return pooling._pool(kind, rank, x, size, stride, padding, *modes)


def pool2d(
    input: Tensor,
    pool_size: Any = -1,
    pool_type: str = "max",
    pool_stride: Any = 1,
    pool_padding: Any = 0,
    global_pooling: bool = False,
    use_cudnn: bool = True,
    ceil_mode: bool = False,
    name: Name = None,
    exclusive: bool = True,
    data_format: str = "NCHW",
) -> Tensor:
    return _pool(
        2, input, pool_size, pool_type, pool_stride, pool_padding, global_pooling, data_format, ceil_mode, exclusive
    )


def pool3d(
    input: Tensor,
    pool_size: Any = -1,
    pool_type: str = "max",
    pool_stride: Any = 1,
    pool_padding: Any = 0,
    global_pooling: bool = False,
    use_cudnn: bool = True,
    ceil_mode: bool = False,
    name: Name = None,
    exclusive: bool = True,
    data_format: str = "NCDHW",
) -> Tensor:
    return _pool(
        3, input, pool_size, pool_type, pool_stride, pool_padding, global_pooling, data_format, ceil_mode, exclusive
    )


def adaptive_pool2d(
    input: Tensor, pool_size: Any, pool_type: str = "max", require_index: bool = False, name: Name = None
) -> Any:
    return pooling._pool(pool_type, 2, input, pool_size, return_mask=require_index, adaptive=True)


def dropout(
    x: Tensor,
    dropout_prob: float,
    is_test: bool | None = None,
    seed: int | None = None,
    name: Name = None,
    dropout_implementation: str = "downgrade_in_infer",
) -> Tensor:
    """Dropout that by default scales down in inference."""
    if dropout_implementation not in ("downgrade_in_infer", "upscale_in_train") or not 0 <= dropout_prob <= 1:
        raise ValueError(f"dropout: cannot drop a share {dropout_prob} in the way {dropout_implementation!r}")
    attrs = {"p": float(dropout_prob), "is_test": bool(is_test), "mode": dropout_implementation}
    key = random.key(seed) if seed else random.mask_key(x.dims)
    return dropping.dropout(x, key, seed=0, fix_seed=False, **attrs)[0]


def softmax(input: Tensor, use_cudnn: bool = True, name: Name = None, axis: int = -1) -> Tensor:
    return F.softmax(input, axis)


def leaky_relu(x: Tensor, alpha: float = 0.02, name: Name = None) -> Tensor:
    return F.leaky_relu(x, alpha)


def brelu(x: Tensor, t_min: float = 0.0, t_max: float = 24.0, name: Name = None) -> Tensor:
    return F.hardtanh(x, t_min, t_max)


def _is_default(number: Any, default: float) -> bool:
    """In `paddle.nn.functional`, a name stands where that number does here."""
    return number is None or isinstance(number, str) or number == default


def relu6(x: Tensor, threshold: float = 6.0, name: Name = None) -> Tensor:
    return F.relu6(x) if _is_default(threshold, 6) else F.hardtanh(x, 0, threshold)


def swish(x: Tensor, beta: float = 1.0, name: Name = None) -> Tensor:
    return F.swish(x) if _is_default(beta, 1) else x * F.sigmoid(x * beta)


def hard_sigmoid(x: Tensor, slope: float = 0.2, offset: float = 0.5, name: Name = None) -> Tensor:
    return F.hardsigmoid(x, slope, offset)


def hard_swish(x: Tensor, threshold: float = 6.0, scale: float = 6.0, offset: float = 3.0, name: Name = None) -> Tensor:
    return x * F.hardtanh(x + offset, 0, threshold) / scale


def lrn(
    input: Tensor,
    n: int = 5,
    k: float = 1.0,
    alpha: float = 1e-4,
    beta: float = 0.75,
    name: Name = None,
    data_format: str = "NCHW",
) -> Tensor:
    return F.local_response_norm(input, n, alpha * n, beta, k, data_format)


def l2_normalize(x: Tensor, axis: int, epsilon: float = 1e-12, name: Name = None) -> Tensor:
    return ew.to(squares.over_root(ew.widened(x), normalize_axes("l2_normalize", axis, x.ndim), epsilon)[0], x.dtype)


def cos_sim(X: Tensor, Y: Tensor) -> Tensor:
    return F.cosine_similarity(X.flatten(1), Y.flatten(1)).unsqueeze(1)


def pad(x: Tensor, paddings: Any, pad_value: float = 0.0, name: Name = None) -> Tensor:
    return F.pad(x, paddings, value=pad_value)


def pad2d(
    input: Tensor,
    paddings: Any = (0, 0, 0, 0),
    mode: str = "constant",
    pad_value: float = 0.0,
    data_format: str = "NCHW",
    name: Name = None,
) -> Tensor:
    """`paddings` is top, bottom, left, right."""
    return F.pad(input, [*paddings[2:], *paddings[:2]], "replicate" if mode == "edge" else mode, pad_value, data_format)


def image_resize(
    input: Tensor,
    out_shape: Any = None,
    scale: Any = None,
    name: Name = None,
    resample: str = "BILINEAR",
    actual_shape: Any = None,
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCHW",
) -> Tensor:
    """Resize, by default with the corners aligned. A scale only sets the size."""
    image = windows.channels_first("image_resize", input, data_format, input.ndim - 2)
    size = out_shape if actual_shape is None else actual_shape
    sizes = tuple(scaled(old, scale) for old in image.dims[2:]) if size is None else sizes_of(size)
    kind = {"NEAREST": "nearest", "BICUBIC": "cubic", "LINEAR": "linear", "BILINEAR": "linear", "TRILINEAR": "linear"}[
        resample.upper()
    ]
    align = "corners" if align_corners else "centers" if align_mode == 0 or kind == "cubic" else "origin"
    return windows.restore_format(interpolate.resize(image, sizes, (0.0,) * len(sizes), kind, align), data_format)


def resize_bilinear(
    input: Tensor,
    out_shape: Any = None,
    scale: Any = None,
    name: Name = None,
    actual_shape: Any = None,
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCHW",
) -> Tensor:
    return image_resize(input, out_shape, scale, name, "BILINEAR", actual_shape, align_corners, align_mode, data_format)


def resize_nearest(
    input: Tensor,
    out_shape: Any = None,
    scale: Any = None,
    name: Name = None,
    actual_shape: Any = None,
    align_corners: bool = True,
    data_format: str = "NCHW",
) -> Tensor:
    return image_resize(input, out_shape, scale, name, "NEAREST", actual_shape, align_corners, 1, data_format)


def cross_entropy(input: Tensor, label: Tensor, soft_label: bool = False, ignore_index: int = -100) -> Tensor:
    """The cross entropy of each row of probabilities. Labels with no axis for the class give a result with none."""
    if label.ndim < input.ndim:
        return cross_entropy(input, label.unsqueeze(-1), soft_label, ignore_index).squeeze(-1)
    return F.cross_entropy(input, label, None, ignore_index, "none", soft_label, use_softmax=False)


def sigmoid_cross_entropy_with_logits(
    x: Tensor, label: Tensor, ignore_index: int = -100, name: Name = None, normalize: bool = False
) -> Tensor:
    return loss.sigmoid_cross_entropy_with_logits(x, label, None, normalize=normalize, ignore_index=ignore_index)


def huber_loss(input: Tensor, label: Tensor, delta: float) -> Tensor:
    return F.smooth_l1_loss(input, label, "none", delta)


def smooth_l1(
    x: Tensor, y: Tensor, inside_weight: Any = None, outside_weight: Any = None, sigma: float | None = None
) -> Tensor:
    """The smooth L1 loss of each sample, [batch, 1]."""
    gap = x - y if inside_weight is None else (x - y) * inside_weight
    terms = F.smooth_l1_loss(gap, filled(gap, 0), "none", (sigma or 1.0) ** -2, is_huber=False)
    return (terms if outside_weight is None else terms * outside_weight).flatten(1).sum(1, keepdim=True)


def accuracy(input: Tensor, label: Tensor, k: int = 1, correct: Any = None, total: Any = None) -> Tensor:
    return metric.accuracy(input, label, k, correct, total).reshape([1])


def affine_channel(
    x: Tensor, scale: Tensor, bias: Tensor, data_layout: str = "NCHW", name: Name = None, act: str | None = None
) -> Tensor:
    shape = [-1] + [1] * (0 if data_layout == "NHWC" else x.ndim - 2)
    return activated(x * scale.reshape(shape) + bias.reshape(shape), act)
