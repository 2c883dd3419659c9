"""Discrete Fourier transforms, by SciPy. `normalization` is NumPy's `norm`, and `forward` the exponent's sign."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.op import primitive
from yuloh.core.sizes import Dim, Shape
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import indexing, movement
from yuloh.ops.elementwise import Grads

Axes = tuple[int, ...]

# A transform's adjoint runs the other way with the same factor, which then goes by the other name.
_ADJOINT = {"backward": "forward", "forward": "backward", "ortho": "ortho"}


def _transform(name: str, x: np.ndarray, shape: Shape, **options: Any) -> Any:
    return getattr(importlib.import_module("scipy.fft"), name)(x, **options) if x.size else np.zeros(shape)


def _resized(shape: Shape, axis: int, size: Dim) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


@primitive()
def fft_c2c(x: Spec, *, axes: Axes, normalization: str, forward: bool) -> Spec:
    ew.require_kinds("fft_c2c", x.dtype, "c")
    return x


@fft_c2c.kernel
def _fft_c2c_numpy(x: np.ndarray, *, axes: Axes, normalization: str, forward: bool) -> Any:
    return _transform("fftn" if forward else "ifftn", x, x.shape, axes=axes, norm=normalization)


@fft_c2c.gradient
def _fft_c2c_vjp(grad: Tensor, x: Spec, *, axes: Axes, normalization: str, forward: bool) -> Grads:
    return (fft_c2c(grad, axes=axes, normalization=_ADJOINT[normalization], forward=not forward),)


@primitive(widen=True)
def fft_r2c(x: Spec, *, axes: Axes, normalization: str, forward: bool, onesided: bool) -> Spec:
    """With `onesided`, only the first half of the last of `axes`, from which the rest follows."""
    ew.require_kinds("fft_r2c", x.dtype, "f")
    shape = _resized(x.shape, axes[-1], x.shape[axes[-1]] // 2 + 1) if onesided else x.shape
    return Spec(shape, dtypes.complex_dtype(x.dtype))


@fft_r2c.kernel
def _fft_r2c_numpy(x: np.ndarray, *, axes: Axes, normalization: str, forward: bool, onesided: bool) -> Any:
    name = ("rfftn" if forward else "ihfftn") if onesided else "fftn" if forward else "ifftn"
    shape = _resized(x.shape, axes[-1], x.shape[axes[-1]] // 2 + 1) if onesided else x.shape
    return _transform(name, x, shape, axes=axes, norm=normalization)


@fft_r2c.gradient
def _fft_r2c_vjp(grad: Tensor, x: Spec, *, axes: Axes, normalization: str, forward: bool, onesided: bool) -> Grads:
    whole = movement.pad(grad, paddings=tuple((0, a - b) for a, b in zip(x.shape, grad.dims)), pad_value=0)
    return _fft_c2c_vjp(whole, x, axes=axes, normalization=normalization, forward=forward)


@primitive()
def fft_c2r(x: Spec, *, axes: Axes, normalization: str, forward: bool, last_dim_size: Dim) -> Spec:
    """The real transform of the Hermitian signal of which `x` is the first half along the last of `axes`."""
    ew.require_kinds("fft_c2r", x.dtype, "c")
    size = 2 * (x.shape[axes[-1]] - 1) if last_dim_size == 0 else last_dim_size
    return Spec(_resized(x.shape, axes[-1], size), dtypes.real_dtype(x.dtype))


@fft_c2r.kernel
def _fft_c2r_numpy(x: np.ndarray, *, axes: Axes, normalization: str, forward: bool, last_dim_size: int) -> Any:
    shape = _resized(x.shape, axes[-1], last_dim_size or 2 * (x.shape[axes[-1]] - 1))
    sizes = [shape[axis] for axis in axes]
    return _transform("hfftn" if forward else "irfftn", x, shape, s=sizes, axes=axes, norm=normalization)


@fft_c2r.gradient
def _fft_c2r_vjp(grad: Tensor, x: Spec, *, axes: Axes, normalization: str, forward: bool, last_dim_size: Dim) -> Grads:
    half = fft_r2c(grad, axes=axes, normalization=_ADJOINT[normalization], forward=not forward, onesided=True)
    positions = indexing.positions_along(half.dims, axes[-1])
    # Each element but the first and the middle one stands for its mirror image too.
    return (ew.where((positions > 0) & (2 * positions < grad.dims[axes[-1]]), half * 2, half),)
