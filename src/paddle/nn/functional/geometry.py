"""Paddle's conventions for the sizes, paddings and layouts that image functions take."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from yuloh.core.errors import ArgumentError, DTypeError
from yuloh.core.mutation import read_sizes
from yuloh.core.sizes import Shape, Sym
from yuloh.core.tensor import Tensor
from yuloh.ops.movement import squeeze, unsqueeze

LAYOUTS = {1: ("NCL", "NLC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


def sizes_of(name: str, value: Any) -> Shape:
    """An integer, a tensor or a sequence of them, as a flat tuple. None stays None."""
    if isinstance(value, Tensor):
        return read_sizes(value)
    if isinstance(value, (list, tuple, np.ndarray)):
        return tuple(size for item in value for size in ((item,) if type(item) is int else sizes_of(name, item)))
    try:
        return (value if value is None or isinstance(value, Sym) else operator.index(value),)
    except TypeError:
        raise DTypeError(f"{name} must be an integer or a sequence of integers, not {value!r}") from None


def per_axis(name: str, value: Any, rank: int) -> Shape:
    """One size for each of `rank` axes, from one for all or one for each."""
    if type(value) is int:
        return (value,) * rank
    sizes = sizes_of(name, value)
    if len(sizes) != rank and (len(sizes) != 1 or isinstance(value, (list, tuple))):
        raise ArgumentError(f"{name} must be an integer or {rank} of them, not {value!r}")
    return sizes * (rank // len(sizes))


def channels_last(name: str, data_format: str, rank: int) -> bool:
    if data_format not in LAYOUTS[rank]:
        raise ValueError(f"{name}: data_format must be one of {LAYOUTS[rank]}, not {data_format!r}")
    return data_format[-1] == "C"


def padding_of(name: str, padding: Any, rank: int, last: bool) -> tuple[Shape, str]:
    """The `paddings` and `padding_algorithm` attributes for any of Paddle's spellings of padding."""
    if isinstance(padding, str):
        if padding.upper() not in ("SAME", "VALID"):
            raise ValueError(f"{name}: padding must be 'SAME', 'VALID' or widths, not {padding!r}")
        return (0,) * rank, padding.upper()
    widths = sizes_of(f"{name}: padding", padding)
    if len(widths) == 2 * rank + 4 and isinstance(padding[0], (list, tuple)):
        others, widths = (widths[:2] + widths[-2:], widths[2:-2]) if last else (widths[:4], widths[4:])
        if any(others):
            raise ValueError(f"{name}: padding {padding} must be zero on the batch and channel axes")
    elif isinstance(padding, (list, tuple)) and any(isinstance(x, (list, tuple)) and len(x) != 2 for x in padding):
        raise ValueError(f"{name}: each nested list of the padding {padding} must hold two widths")
    elif len(widths) != 2 * rank:
        widths = per_axis(f"{name}: padding", padding, rank)
    if len(widths) == 2 * rank and widths[::2] == widths[1::2]:
        widths = widths[::2]
    return widths, "EXPLICIT"


def as_image(name: str, x: Tensor, last: bool) -> Tensor:
    """A signal as an image of height 1, which is how Paddle's ops take it."""
    if x.ndim != 3:
        raise ArgumentError(f"{name}: a tensor of shape {list(x.dims)} must have 3 axes")
    return unsqueeze(x, axis=(1 if last else 2,))


def as_signal(image: Tensor, last: bool) -> Tensor:
    return squeeze(image, axis=(1 if last else 2,))
