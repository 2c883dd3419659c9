"""Dropout."""

from __future__ import annotations

from typing import Any

from paddle.base.arguments import aliases
from paddle.nn.functional.geometry import channels_last
from yuloh.core import mutation
from yuloh.core.spec import normalize_axes
from yuloh.core.tensor import Tensor
from yuloh.ops import dropout as ops
from yuloh.ops import elementwise as ew
from yuloh.ops import random

_SELU_FLOOR = -1.7580993408473766


def _check_rate(name: str, p: Any) -> None:
    if not isinstance(p, (int, float)):
        raise TypeError(f"{name}: p must be a number, not {p!r}")
    if not 0 <= p <= 1:
        raise ValueError(f"{name}: p ({p}) must be between 0 and 1")


@aliases(input="x")
def dropout(
    x: Tensor,
    p: Any = 0.5,
    axis: Any = None,
    training: bool = True,
    inplace: bool = False,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """Zero elements with probability `p`. The mask varies only along `axis`, if that is given.

    `mode` keeps the mean by scaling up in training, or with "downscale_in_infer" down in inference.
    """
    if mode not in ("upscale_in_train", "downscale_in_infer"):
        raise ValueError(f"dropout: mode must be 'upscale_in_train' or 'downscale_in_infer', not {mode!r}")
    if inplace:
        return mutation.in_place("dropout", x, lambda x: dropout(x, p, axis, training, mode=mode))
    upscale = mode == "upscale_in_train"
    if not isinstance(p, Tensor):
        _check_rate("dropout", p)
        if p == 0 or (upscale and not training):
            return x
        if axis is None:
            key = random.mask_key(x.dims) if training and p < 1 else None
            mode = mode if upscale else "downgrade_in_infer"
            return ops.dropout(x, key, p=float(p), is_test=not training, mode=mode, seed=0, fix_seed=False)[0]

    def tested() -> Tensor:
        return x if upscale else ew.to(x * (1 - p), x.dtype)

    if not training:
        return tested()
    if not isinstance(axis, (int, list, tuple, type(None))):
        raise TypeError(f"dropout: axis must be an integer or a list of them, not {axis!r}")
    axes = normalize_axes("dropout", axis, x.ndim)
    shape = tuple(size if i in axes else 1 for i, size in enumerate(x.dims))
    if isinstance(p, Tensor):
        keep = random.draw(random.uniform, shape=shape, min=0.0, max=1.0, dtype=p.dtype) >= p
        out = ew.to(ew.where(keep, x / ew.where(p < 1, 1 - p, 1) if upscale else x, 0), x.dtype)
    else:
        out = ops.masked(x, ops.keep_mask(random.mask_key(shape), shape=shape, p=float(p)), p, mode)
    return ops.unless_tested(out, tested)


def _drop_channels(rank: int, x: Tensor, p: float, training: bool, data_format: str) -> Tensor:
    if x.ndim != rank + 2:
        raise ValueError(f"dropout{rank}d: x of shape {list(x.dims)} must have {rank + 2} axes")
    return dropout(x, p, [0, -1 if channels_last(f"dropout{rank}d", data_format, rank) else 1], training)


def dropout1d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero whole channels of [batch, channels, length] or [channels, length]."""
    if input.ndim not in (2, 3):
        raise RuntimeError(f"dropout1d: the input of shape {list(input.dims)} must have 2 or 3 axes")
    return dropout(input, p, list(range(input.ndim - 1)), training, inplace)


@aliases()
def dropout2d(
    x: Tensor, p: float = 0.5, training: bool = True, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Zero whole channels of images."""
    return _drop_channels(2, x, p, training, data_format)


@aliases()
def dropout3d(
    x: Tensor, p: float = 0.5, training: bool = True, data_format: str = "NCDHW", name: str | None = None
) -> Tensor:
    """Zero whole channels of volumes."""
    return _drop_channels(3, x, p, training, data_format)


def _alpha_dropout(name: str, x: Tensor, p: float, training: bool, varying: int) -> Tensor:
    _check_rate(name, p)
    ew.require_kinds(name, x.dtype, "f")
    if not training or p == 1:
        return ops.unless_tested(x * 0, lambda: x) if training else x
    shape = x.dims[:varying] + (1,) * (x.ndim - varying)
    keep = ops.keep_mask(random.mask_key(shape), shape=shape, p=float(p))
    gain = ((1 - p) * (1 + p * _SELU_FLOOR**2)) ** -0.5
    return ops.unless_tested((ew.where(keep, x, _SELU_FLOOR) - _SELU_FLOOR * p) * gain, lambda: x)


@aliases()
def alpha_dropout(x: Tensor, p: float = 0.5, training: bool = True, name: str | None = None) -> Tensor:
    """Dropout that keeps the zero mean and unit variance of `selu` activations."""
    return _alpha_dropout("alpha_dropout", x, p, training, x.ndim)


@aliases()
def feature_alpha_dropout(x: Tensor, p: float = 0.5, training: bool = True, name: str | None = None) -> Tensor:
    """`alpha_dropout` of whole channels."""
    if x.ndim < 2:
        raise ValueError(f"feature_alpha_dropout: x of shape {list(x.dims)} must have a batch and a channel axis")
    return _alpha_dropout("feature_alpha_dropout", x, p, training, 2)
