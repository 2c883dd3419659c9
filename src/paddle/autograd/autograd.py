"""Matrices of first and second derivatives, computed row by row as they are indexed."""

from __future__ import annotations

from typing import Any

import numpy as np

from paddle.autograd.backward_mode import grad
from paddle.base.arguments import one_of, require_tensor
from yuloh.core.state import using
from yuloh.core.tensor import Tensor
from yuloh.ops import movement
from yuloh.ops.creation import filled


def _gradient(y: Tensor, x: Tensor) -> Tensor:
    (found,) = grad(y, x, create_graph=True, allow_unused=True)
    return filled(x, 0) if found is None else found


class Jacobian:
    """Stands for the tensor `[batch, y, x]` of derivatives, without the axes that `ys` and `xs` lack."""

    def __init__(self, ys: Tensor, xs: Tensor, is_batched: bool = False) -> None:
        for name, value in (("ys", ys), ("xs", xs)):
            require_tensor("jacobian", name, value)
            if not 0 <= value.ndim - is_batched <= 1:
                raise ValueError(
                    f"jacobian: {name} {list(value.dims)} must be a scalar or a vector, after any batch axis"
                )
        self._ys, self._xs, self._axis = ys, xs, int(is_batched)
        self._rows: dict[int, Tensor] = {}
        self.shape = [*ys.shape, *xs.shape[self._axis :]]

    def _row(self, i: int) -> Tensor:
        if i not in self._rows:
            with using(grad_enabled=True):
                self._rows[i] = _gradient(self._ys[..., i] if self._ys.ndim > self._axis else self._ys, self._xs)
        return self._rows[i]

    def __getitem__(self, index: Any) -> Tensor:
        items = list(index) if isinstance(index, tuple) else [index]
        if not self.shape or not all(isinstance(item, (int, slice)) for item in items):
            raise IndexError(f"a Jacobian of shape {self.shape} takes an integer or a slice for each axis, not {index}")
        if self._ys.ndim == self._axis:
            return self._row(0)[index]
        items += [slice(None)] * (len(self.shape) - len(items))
        wanted = np.arange(self.shape[self._axis])[items[self._axis]]
        items[self._axis] = slice(None) if np.ndim(wanted) else 0
        return movement.stack(*map(self._row, np.ravel(wanted).tolist()), axis=self._axis)[tuple(items)]

    def _whole(self) -> Tensor:
        return self[:] if self.shape else self._row(0)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._whole(), name)


def _delegate(name: str) -> Any:
    return lambda self, other: getattr(self._whole(), name)(other._whole() if isinstance(other, Jacobian) else other)


for _name in "add sub mul truediv floordiv pow mod matmul eq ne lt le gt ge".split():
    setattr(Jacobian, f"__{_name}__", _delegate(f"__{_name}__"))


class Hessian(Jacobian):
    """A `Jacobian` of a gradient."""


def _each(kind: type[Jacobian], ys: Any, xs: Any, is_batched: bool) -> Any:
    if isinstance(ys, (list, tuple)):
        return tuple(_each(kind, y, xs, is_batched) for y in ys)
    if isinstance(xs, (list, tuple)):
        return tuple(kind(ys, x, is_batched) for x in xs)
    return kind(ys, xs, is_batched)


def jacobian(ys: Any, xs: Any, batch_axis: int | None = None) -> Any:
    """The derivatives of each of `ys` by each of `xs`, nested as those are. `batch_axis` is None or 0.

    >>> x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
    >>> paddle.autograd.jacobian(x * x, x)[:].tolist()
    [[2.0, 0.0], [0.0, 4.0]]
    """
    return _each(Jacobian, ys, xs, one_of("jacobian", "batch_axis", batch_axis, (None, 0)) == 0)


def hessian(ys: Tensor, xs: Any, batch_axis: int | None = None) -> Any:
    """The second derivatives of a scalar, or of one for each item of a batch, by each pair of `xs`."""
    is_batched = one_of("hessian", "batch_axis", batch_axis, (None, 0)) == 0
    if ys.shape[is_batched:].numel() != 1:
        wanted = "one number for each item" if is_batched else "one number"
        raise ValueError(f"hessian: ys {list(ys.dims)} must hold {wanted}")
    slopes = [_gradient(ys, x) for x in xs] if isinstance(xs, (list, tuple)) else _gradient(ys, xs)
    return _each(Hessian, slopes, xs, is_batched)
