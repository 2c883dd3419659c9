"""Normalization."""

from __future__ import annotations

from typing import Any

from paddle.base.arguments import aliases
from paddle.nn.functional.geometry import sizes_of
from paddle.nn.functional.precision import rounded_once
from yuloh.core import dtypes, mutation
from yuloh.core.promotion import promote_types
from yuloh.core.sizes import provably_unequal
from yuloh.core.spec import broadcast_shapes, normalize_axis
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import group_norm as grouped
from yuloh.ops import norm as ops
from yuloh.ops import squares, vectors
from yuloh.ops.movement import broadcast, move_axis

_LAYOUTS = {
    "NC": "NCHW",
    "NCL": "NCHW",
    "NCHW": "NCHW",
    "NCDHW": "NCHW",
    "NLC": "NHWC",
    "NHWC": "NHWC",
    "NDHWC": "NHWC",
}


def _layout(name: str, data_format: str) -> str:
    if data_format not in _LAYOUTS:
        raise ValueError(f"{name}: data_format must be one of {list(_LAYOUTS)}, not {data_format!r}")
    return _LAYOUTS[data_format]


def vector_norm(x: Tensor, p: float, axis: int, keepdim: bool) -> Tensor:
    """The p-norm along one axis."""
    return vectors.vector_norm(x, p=p, axis=_axes(x, axis), keepdim=keepdim)


def _axes(x: Tensor, axis: int) -> tuple[int, ...]:
    return (normalize_axis("norm", axis, x.ndim),) if x.ndim else ()


@aliases(input="x", dim="axis", eps="epsilon")
def normalize(
    x: Tensor, p: float = 2, axis: int = 1, epsilon: float = 1e-12, out: Tensor | None = None, name: str | None = None
) -> Tensor:
    """`x` divided by its p-norm along `axis`, or by `epsilon` if that is larger."""
    result = ew.to(vectors.direction(ew.widened(x), p=p, axis=_axes(x, axis), epsilon=epsilon), x.dtype)
    return result if out is None else mutation.write_out(out, result)


def batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-05,
    data_format: str = "NCHW",
    use_global_stats: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """Normalize each channel. When it uses the batch's statistics, the running ones move towards them in place."""
    modes = {
        "is_test": not training,
        "use_global_stats": not training if use_global_stats is None else bool(use_global_stats),
        "trainable_statistics": use_global_stats is not None and not use_global_stats,
    }
    layout = _layout("batch_norm", data_format)
    out, mean, variance, _, _ = ops.batch_norm(
        x, running_mean, running_var, weight, bias, momentum=momentum, epsilon=epsilon, data_format=layout, **modes
    )
    if ops.uses_batch(**modes) and 0 not in x.dims:
        mutation.store(running_mean, mean)
        mutation.store(running_var, variance)
    return out


def _first_normalized(name: str, x: Tensor, normalized_shape: Any) -> int:
    shape = sizes_of(f"{name}: normalized_shape", normalized_shape)
    start = x.ndim - len(shape)
    if start < 0 or any(size != -1 and provably_unequal(size, own) for size, own in zip(shape, x.dims[start:])):
        raise ValueError(f"{name}: x of shape {list(x.dims)} must end in normalized_shape {list(shape)}")
    return start


@aliases(input="x", eps="epsilon")
def layer_norm(
    x: Tensor,
    normalized_shape: Any,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    epsilon: float = 1e-05,
    name: str | None = None,
) -> Tensor:
    """Normalize over the last axes, whose sizes are `normalized_shape`."""
    start = _first_normalized("layer_norm", x, normalized_shape)
    return ops.layer_norm(x, weight, bias, epsilon=epsilon, begin_norm_axis=start)[0]


def rms_norm(
    input: Tensor, normalized_shape: Any, weight: Tensor | None = None, eps: float = 1e-05, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Divide the last axes by their root mean square. Returns the result and the reciprocals that it used."""
    start = _first_normalized("rms_norm", input, normalized_shape)
    return grouped.rms_norm(input, weight, normalized_shape=input.dims[start:], epsilon=eps)


@aliases(input="x", eps="epsilon")
def group_norm(
    x: Tensor,
    num_groups: int,
    epsilon: float = 1e-05,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Normalize each sample's channels in `num_groups` groups."""
    layout = _layout("group_norm", data_format)
    return grouped.group_norm(x, weight, bias, epsilon=epsilon, groups=num_groups, data_format=layout)[0]


def instance_norm(
    x: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.9,
    eps: float = 1e-05,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Normalize each channel of each sample: by its own statistics, or else by the running ones, which never move."""
    if not use_input_stats and running_mean is not None and running_var is not None:
        return batch_norm(x, running_mean, running_var, weight, bias, epsilon=eps, data_format=data_format)
    channel = -1 if _layout("instance_norm", data_format) == "NHWC" and x.ndim > 2 else 1
    if channel == 1:
        return grouped.instance_norm(x, weight, bias, epsilon=eps)[0]
    return move_axis(grouped.instance_norm(move_axis(x, -1, 1), weight, bias, epsilon=eps)[0], 1, -1)


def local_response_norm(
    x: Tensor,
    size: int,
    alpha: float = 1e-4,
    beta: float = 0.75,
    k: float = 1.0,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Divide by `(k + alpha * m) ** beta`, where m is the mean square of `size` neighbouring channels."""
    if x.ndim < 3 or size < 1:
        raise ValueError(
            f"local_response_norm: x {list(x.dims)} needs 3 axes or more, and size ({size}) to be positive"
        )
    ew.require_kinds("local_response_norm", x.dtype, "f")
    layout = _layout("local_response_norm", data_format)
    return grouped.lrn(x, n=size, k=k, alpha=alpha / size, beta=beta, data_format=layout)[0]


@aliases(dim="axis")
@rounded_once
def cosine_similarity(x1: Tensor, x2: Tensor, axis: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between vectors along `axis`."""
    dtype, shape = promote_types(x1.dtype, x2.dtype), broadcast_shapes("cosine_similarity", x1.dims, x2.dims)
    x1, x2 = (broadcast(ew.to(x, dtype if dtype.is_inexact else dtypes.float32), shape) for x in (x1, x2))
    return squares.cosine(x1, x2, axis=normalize_axis("cosine_similarity", axis, len(shape)), epsilon=eps)


@aliases(x1="x", x2="y", eps="epsilon")
@rounded_once
def pairwise_distance(
    x: Tensor, y: Tensor, p: float = 2.0, epsilon: float = 1e-6, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """The p-norm of `x - y + epsilon` along the last axis."""
    return vector_norm(x - y + epsilon, p, -1, keepdim)
