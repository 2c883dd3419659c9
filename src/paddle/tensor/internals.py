"""The private members of Paddle's `Tensor` that packages call."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from yuloh.core import backward, mutation
from yuloh.core.storage import Storage
from yuloh.core.tensor import Tensor, repoint, storage_of
from yuloh.ops import movement


class _Released(Storage):
    """What a tensor has once it has let go of its memory. Writing to it gives it memory again."""

    def __init__(self) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        if name != "array":
            raise AttributeError(name)
        raise RuntimeError("this tensor's memory was released by _clear or the like; give it a value with set_value")

    def write(self, source: Storage) -> None:
        self.array = np.array(source.array)
        self.__class__ = Storage  # type: ignore[assignment]


class Internals(Tensor):
    def _clear_data(self) -> None:
        """Let go of the memory, which aliases and saved values keep. The shape and the history stay."""
        repoint(self, _Released())

    _clear = _clear_dataptr = _clear_to_zero_allocation = _clear_data

    def _is_initialized(self) -> bool:
        return not isinstance(storage_of(self), _Released)

    _is_dense_tensor_hold_allocation = _is_initialized

    def _slice(self, begin: int, end: int) -> Tensor:
        """A view of these rows, with no history."""
        return movement.strided_slice(self.detach(), axes=(0,), starts=(begin,), ends=(end,), strides=(1,))

    def _register_grad_hook(self, hook: Callable[[Tensor], Tensor | None]) -> int:
        """`register_hook`, returning a number for `_remove_grad_hook`."""
        backward.hooks_of(self).append(hook)
        return id(hook)

    def _remove_grad_hook(self, hook_id: int) -> bool:
        hooks = backward.hooks_of(self)
        count, hooks[:] = len(hooks), [hook for hook in hooks if id(hook) != hook_id]
        return len(hooks) < count

    def _register_backward_hook(self, hook: Callable[[], None]) -> None:
        """Call `hook` each time that `backward` has added to this leaf's gradient."""
        if self.stop_gradient or not self.is_leaf:
            raise RuntimeError("_register_backward_hook: the tensor must be a leaf with stop_gradient=False")
        backward.add_after_hook(self, hook)

    def _apply_backward_hook(self) -> None:
        backward.run_after_hooks(self)

    def _reset_grad_inplace_version(self, set_to_zero: bool = True) -> None:
        if set_to_zero and (grad := backward.held_grad(self)) is not None:
            mutation.reset_version(grad)

    def _local_value(self) -> Tensor:
        """This process's part, which is the whole."""
        return self

    _local_shape = property(lambda self: self.shape)
