"""Discrete Fourier transforms. `n` and `s` crop or pad the signal, and `norm` says which direction divides by its size.

>>> paddle.fft.rfft(paddle.ones([4])).tolist()
[(4+0j), 0j, 0j]
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle.base.arguments import Axes, DTypeLike, Name, api, named, one_of, write_to
from paddle.base.places import placed
from paddle.framework.dtype import dtype_or_default
from yuloh.core import dtypes
from yuloh.core.errors import ArgumentError
from yuloh.core.sizes import Shape, maximum, provably_less
from yuloh.core.spec import normalize_axes, normalize_axis
from yuloh.core.tensor import Tensor
from yuloh.ops import creation, movement
from yuloh.ops import elementwise as ew
from yuloh.ops import fft as transforms


def _integers(op: str, name: str, values: Any) -> None:
    if not isinstance(values, Sequence) or not all(isinstance(value, int) for value in values):
        raise ArgumentError(f"{op}: {name} must be integers, not {values!r}")


def _fitted(x: Tensor, axes: Shape, sizes: Shape) -> Tensor:
    for axis, size in zip(axes, sizes):
        if size != x.dims[axis]:
            paddings = tuple((0, maximum(size - old, 0) if i == axis else 0) for i, old in enumerate(x.dims))
            x = movement.narrow(movement.pad(x, paddings=paddings, pad_value=0), axis, 0, size)
    return x


def _transform(op: str, kind: str, forward: bool, x: Tensor, s: Any, axes: Any, norm: str) -> Tensor:
    one_of(op, "norm", norm, ("backward", "ortho", "forward"))
    if s is not None:
        _integers(op, "the sizes", s)
    axes = range(-len(x.dims if s is None else s), 0) if axes is None else axes
    _integers(op, "the axes", axes)
    axes = tuple(normalize_axis(op, axis, len(x.dims)) for axis in axes)
    if not x.ndim or not 0 < len(set(axes)) == len(axes) == len(axes if s is None else s):
        raise ArgumentError(f"{op}: axes {list(axes)} must be different axes of {list(x.dims)}, one for each of s={s}")
    sizes = [x.dims[axis] for axis in axes] if s is None else list(s)
    if kind == "c2r" and s is None:
        sizes[-1] = 2 * (sizes[-1] - 1)
    if any(provably_less(size, 1) for size in sizes):
        raise ArgumentError(f"{op}: the sizes of the signal, {sizes}, must be positive")
    x = x if x.dtype.is_inexact else ew.cast(x, dtype=dtype_or_default())
    options = {"axes": axes, "normalization": norm, "forward": forward}
    if kind == "c2r":
        half = _fitted(ew.to(x, dtypes.complex_dtype(x.dtype)), axes, (*sizes[:-1], sizes[-1] // 2 + 1))
        return transforms.fft_c2r(half, last_dim_size=sizes[-1], **options)
    if kind == "c2c" and x.dtype.is_complex:
        return transforms.fft_c2c(_fitted(x, axes, tuple(sizes)), **options)
    return transforms.fft_r2c(_fitted(x, axes, tuple(sizes)), onesided=kind == "r2c", **options)


def _family(op: str, kind: str, forward: bool, doc: str) -> tuple[Any, Any, Any]:
    """A transform along one axis, two, and any number."""

    def one(
        x: Tensor,
        n: int | None = None,
        axis: int = -1,
        norm: str = "backward",
        name: Name = None,
        *,
        out: Tensor | None = None,
    ) -> Tensor:
        return write_to(
            out, _transform(op, kind, forward, x, n if n is None else [n], [-1 if axis is None else axis], norm)
        )

    def two(
        x: Tensor,
        s: Any = None,
        axes: Axes = (-2, -1),
        norm: str = "backward",
        name: Name = None,
        *,
        out: Tensor | None = None,
    ) -> Tensor:
        if len(x.dims) < 2 or any(
            not isinstance(pair, Sequence) or len(pair) != 2 for pair in (s, axes) if pair is not None
        ):
            raise ArgumentError(f"{op}2: x {list(x.dims)} must have two axes, and s ({s}) and axes ({axes}) be pairs")
        return write_to(out, _transform(f"{op}2", kind, forward, x, s, axes, norm))

    def many(
        x: Tensor,
        s: Any = None,
        axes: Axes = None,
        norm: str = "backward",
        name: Name = None,
        *,
        out: Tensor | None = None,
    ) -> Tensor:
        return write_to(out, _transform(f"{op}n", kind, forward, x, s, axes, norm))

    def public(function: Any, name: str, over: str, **aliases: str) -> Any:
        size = {"c2c": 6, "r2c": 4, "c2r": 10}[kind]
        example = f">>> paddle.fft.{name}(paddle.ones([2, 6])).shape\npaddle.Size([2, {size}])\n"
        return api(named(function, name, f"{doc}, {over}.\n\n{example}"), **aliases)

    return (
        public(one, op, "along one axis"),
        public(two, f"{op}2", "over two axes", dim="axes"),
        public(many, f"{op}n", "over any axes: by default all, or the last `len(s)`", dim="axes"),
    )


fft, fft2, fftn = _family("fft", "c2c", True, "The spectrum")
ifft, ifft2, ifftn = _family("ifft", "c2c", False, "The signal of a spectrum")
rfft, rfft2, rfftn = _family("rfft", "r2c", True, "The first half of a real signal's spectrum")
irfft, irfft2, irfftn = _family("irfft", "c2r", False, "The real signal of half a spectrum")
hfft, hfft2, hfftn = _family("hfft", "c2r", True, "The real spectrum of half a Hermitian signal")
ihfft, ihfft2, ihfftn = _family("ihfft", "r2c", False, "Half the Hermitian signal of a real spectrum")


def _frequencies(label: str, whole: bool, doc: str) -> Any:
    def function(
        n: int,
        d: float = 1.0,
        dtype: DTypeLike = None,
        name: Name = None,
        *,
        out: Tensor | None = None,
        device: Any = None,
        requires_grad: bool = False,
    ) -> Tensor:
        if n < 1 or d == 0:
            raise ValueError(f"{label}: n ({n}) must be positive, and d ({d}) not 0")
        cycles = creation.iota(size=n if whole else n // 2 + 1, dtype=dtypes.float64)
        cycles = ew.where(2 * cycles >= n, cycles - n, cycles) if whole else cycles
        return write_to(out, placed(ew.to(cycles / (n * d), dtype_or_default(dtype)), device, requires_grad))

    result = [0.0, 0.25, -0.5, -0.25] if whole else [0.0, 0.25, 0.5]
    return api(named(function, label, f"{doc}\n\n>>> paddle.fft.{label}(4).tolist()\n{result}\n"))


fftfreq = _frequencies("fftfreq", True, "The frequency of each element of `fft`, for `n` samples taken `d` apart.")
rfftfreq = _frequencies("rfftfreq", False, "The frequency of each element of `rfft`, for `n` samples taken `d` apart.")


@api(dim="axes")
def fftshift(x: Tensor, axes: Axes = None, name: Name = None) -> Tensor:
    """Move frequency 0 to the middle.

    >>> paddle.fft.fftshift(paddle.fft.fftfreq(4)).tolist()
    [-0.5, -0.25, 0.0, 0.25]
    """
    axes = normalize_axes("fftshift", axes, len(x.dims))
    return movement.roll(x, shifts=tuple(x.dims[axis] // 2 for axis in axes), axis=axes)


@api(dim="axes")
def ifftshift(x: Tensor, axes: Axes = None, name: Name = None) -> Tensor:
    """Undo `fftshift`.

    >>> paddle.fft.ifftshift(paddle.arange(-2, 3)).tolist()
    [0, 1, 2, -2, -1]
    """
    axes = normalize_axes("ifftshift", axes, len(x.dims))
    return movement.roll(x, shifts=tuple(-(x.dims[axis] // 2) for axis in axes), axis=axes)
