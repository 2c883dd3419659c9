"""Gradients that are zero but for a part, so that adding many of them costs the parts and not the whole each time."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from yuloh.core.kernels import quietly
from yuloh.core.spec import Spec
from yuloh.core.storage import Storage
from yuloh.core.tensor import Tensor, wrap


class PartialGradient(Tensor):
    """Whatever asks for its storage turns it into a plain, dense tensor. A subclass keeps its data in `_part`."""

    _part: object

    def _dense(self) -> Storage:
        raise NotImplementedError

    def _added_to(self, total: Tensor, is_own: bool) -> Tensor:
        """`total + self`, which nothing else refers to. If `total` is the caller's own, it may be overwritten."""
        raise NotImplementedError

    @property
    def _storage(self) -> Storage:
        self._storage = storage = self._dense()
        return storage

    @_storage.setter
    def _storage(self, storage: Storage) -> None:
        self.__class__ = Tensor  # type: ignore[assignment]
        self._storage = storage
        del self._part


Window = Callable[[np.ndarray], np.ndarray]  # takes a view


class ViewGradient(PartialGradient):
    """The gradient of a tensor on the host, from that of a view in which no element occurs twice."""

    _part: tuple[Window, Storage]

    def __init__(self, spec: Spec, window: Window, grad: Storage) -> None:
        self._spec, self._part = spec, (window, grad)

    def _dense(self) -> Storage:
        window, grad = self._part
        array = np.zeros(self._spec.shape, self._spec.dtype.numpy)
        window(array)[...] = grad.array
        return Storage(array)

    def _added_to(self, total: Tensor, is_own: bool) -> Tensor:
        window, grad = self._part
        if type(total) is ViewGradient:
            total = wrap(total._dense(), self._spec)
        elif type(total._storage) is not Storage or total._spec != self._spec:
            return total + self
        elif not is_own:
            total = wrap(total._storage.copy(), self._spec)
        part = window(total._storage.array)
        quietly().run(np.add, part, grad.array, part)
        return total


def settled(grad: Tensor) -> Tensor:
    """`grad`, for a user: it no longer reads the gradients that it was made from."""
    if isinstance(grad, PartialGradient):
        grad._storage = grad._dense()
    return grad
