"""The members of `Tensor` that deal with its gradient and its history."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from paddle import autograd
from yuloh.core import backward, tape, views
from yuloh.core.state import STATE
from yuloh.core.tensor import Tensor, to_array, wrap
from yuloh.ops import elementwise as ew


class HookHandle:
    def __init__(self, hooks: list[Any], hook: Any) -> None:
        self._hooks, self._hook = hooks, hook

    def remove(self) -> bool:
        """Stop calling the hook. Returns whether it was still being called."""
        present = self._hook in self._hooks
        if present:
            self._hooks.remove(self._hook)
        return present


@dataclass(frozen=True)
class GradNode:
    """A step of the record of gradients."""

    _node: tape.Node

    def name(self) -> str:
        return "GradNodeAccumulation" if self._node.is_leaf else f"{self._node.name.title().replace('_', '')}GradNode"

    @property
    def next_functions(self) -> list[GradNode]:
        return list(map(GradNode, self._node.next_functions))


def _keep(reference: weakref.ref[Tensor], grad: Tensor) -> None:
    if (x := reference()) is not None:
        x._grad = ew.assign(grad) if x._grad is None else x._grad + grad
        x._grad_is_zero = False


class History(Tensor):
    """Gradients."""

    @property
    def grad(self) -> Tensor | None:
        return backward.grad_of(self)

    @grad.setter
    def grad(self, value: Tensor | None) -> None:
        if value is not None and value.dims != self.dims:
            raise ValueError(f"a gradient of shape {list(value.dims)} does not fit a tensor {self._spec}")
        backward.set_grad(self, value if value is None else wrap(value._storage, value._spec).requires_grad_())

    def _grad_ivar(self) -> Tensor | None:
        return backward.grad_of(self)

    _set_grad_ivar = backward.set_grad

    def gradient(self) -> np.ndarray | None:
        grad = backward.grad_of(self)
        return None if grad is None else to_array(grad)

    @property
    def requires_grad(self) -> bool:
        return not self.stop_gradient

    @requires_grad.setter
    def requires_grad(self, value: bool) -> None:
        self.stop_gradient = not value

    def requires_grad_(self, requires_grad: bool = True) -> Tensor:
        self.stop_gradient = not requires_grad
        return self

    @property
    def grad_fn(self) -> Any:
        """The step of the record that made this tensor, or None for a leaf."""
        if self._origin is not None:
            views.refresh(self)
        return None if self._node is None or self._node.is_leaf else GradNode(self._node)

    @property
    def is_leaf(self) -> bool:
        return self.grad_fn is None

    def backward(
        self, grad_tensor: Tensor | None = None, retain_graph: bool = False, *, dump_backward_graph_path: None = None
    ) -> None:
        """Add the gradient of this tensor's sum, or of its product with `grad_tensor`, to `grad` of every leaf.

        >>> x = paddle.to_tensor(3.0, stop_gradient=False)
        >>> (x * x).backward()
        >>> x.grad.item()
        6.0
        """
        autograd.backward(self, grad_tensor, retain_graph, dump_backward_graph_path=dump_backward_graph_path)

    def clear_gradient(self, set_to_zero: bool = True) -> None:
        backward.clear_grad(self, set_to_zero)

    clear_grad = _zero_grads = clear_gradient

    def retain_grads(self) -> None:
        """Keep this tensor's gradient in `grad`, though it is no leaf."""
        if not self.stop_gradient:
            backward.retain_grad(self)

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> HookHandle:
        """Call `hook` on each gradient of this tensor. What it returns, unless None, is used instead."""
        if self.stop_gradient:
            raise RuntimeError("register_hook: the tensor has stop_gradient=True, so it gets no gradient")
        hooks = backward.hooks_of(self)
        node = self._node
        if node is not None and not node.is_leaf and self._index in (node.keepers or {}):
            # As in Paddle, a gradient that was retained first is retained as it was before this hook.
            hooks.append(functools.partial(_keep, (node.keepers or {}).pop(self._index)))
        hooks.append(hook)
        return HookHandle(hooks, hook)

    def detach(self) -> Tensor:
        """The same memory, with no history."""
        if STATE.recorder is not None:
            return ew.detach(self)
        return wrap(self._storage, self._spec)

    def detach_(self) -> Tensor:
        """Drop the history."""
        self._node, self._index, self._origin, self.stop_gradient = None, 0, None, True
        return self
