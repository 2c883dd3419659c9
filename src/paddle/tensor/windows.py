"""Window functions. A periodic window is the symmetric one that is longer by one, without its last element."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from paddle.base.arguments import DTypeLike, api, named, size_of
from paddle.base.places import placed
from paddle.framework.dtype import dtype_or_default
from yuloh.core import dtypes
from yuloh.core.tensor import Tensor
from yuloh.ops import bessel, creation
from yuloh.ops import elementwise as ew


def _sampled(shape: Callable[[Tensor], Tensor], length: int, periodic: bool, dtype: DTypeLike, *place: Any) -> Tensor:
    """`shape`, a function on [-1, 1], at evenly spaced points."""
    (length,) = creation.check_shape("window", (size_of(length),))
    points = creation.iota(size=length, dtype=dtypes.float64)
    points = points if length < 2 else points * (2 / (length if periodic else length - 1)) - 1
    return placed(ew.to(shape(points), dtype_or_default(dtype)), *place)


def _fixed(label: str, shape: Callable[[Tensor], Tensor], doc: str) -> Any:
    def function(
        window_length: int,
        periodic: bool = True,
        *,
        dtype: DTypeLike = "float32",
        layout: None = None,
        device: Any = None,
        pin_memory: bool = False,
        requires_grad: bool = False,
    ) -> Tensor:
        return _sampled(shape, window_length, periodic, dtype, device, requires_grad, pin_memory)

    return api(named(function, label, f"{doc}\n\n>>> paddle.{label}(4).argmax().item()\n2\n"))


def _cosines(*weights: float) -> Callable[[Tensor], Tensor]:
    return lambda x: sum((ew.cos(x * (k * math.pi)) * weight for k, weight in enumerate(weights)), x * 0)


bartlett_window = _fixed("bartlett_window", lambda x: 1 - ew.abs(x), "A triangle.")
blackman_window = _fixed("blackman_window", _cosines(0.42, 0.5, 0.08), "Blackman's sum of three cosines.")
hann_window = _fixed("hann_window", _cosines(0.5, 0.5), "A raised cosine.")


@api
def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: DTypeLike = "float32",
    layout: None = None,
    device: Any = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
) -> Tensor:
    """A cosine of amplitude `beta`, raised by `alpha`.

    >>> paddle.hamming_window(3, periodic=False)[1].item()
    1.0
    """
    return _sampled(_cosines(alpha, beta), window_length, periodic, dtype, device, requires_grad, pin_memory)


@api
def kaiser_window(
    window_length: int,
    periodic: bool = True,
    beta: float = 12.0,
    *,
    dtype: DTypeLike = "float32",
    layout: None = None,
    device: Any = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
) -> Tensor:
    """Kaiser's window, which a larger `beta` makes narrower.

    >>> paddle.kaiser_window(3, periodic=False, beta=1.0).tolist()
    [0.789..., 1.0, 0.789...]
    """

    def shape(x: Tensor) -> Tensor:
        peak = creation.filled(x, abs(beta))
        height = ew.sqrt(ew.maximum(1 - x * x, 0)) * peak
        return bessel.i0e(height) / bessel.i0e(peak) * ew.exp(height - peak)

    return _sampled(shape, window_length, periodic, dtype, device, requires_grad, pin_memory)
