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
from yuloh.core.tensor import Tensor, alias, to_array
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

    _step: tape.Node

    def name(self) -> str:
        return "GradNodeAccumulation" if self._step.is_leaf else f"{self._step.name.title().replace('_', '')}GradNode"

    @property
    def next_functions(self) -> list[GradNode | None]:
        """The steps that follow in a backward pass. As in Paddle, None stands where a gradient goes no further."""
        return [edge and GradNode(edge[0]) for edge in self._step.parents or [None]]


def _keep(reference: weakref.ref[Tensor], grad: Tensor) -> None:
    if (x := reference()) is not None:
        before = backward.held_grad(x)
        backward.set_grad(x, ew.assign(grad) if before is None else before + grad)


class History(Tensor):
    """Gradients."""

    @property
    def grad(self) -> Tensor | None:
        return backward.grad_of(self)

    @grad.setter
    def grad(self, value: Tensor | None) -> None:
        if value is not None and value.dims != self.dims:
            raise ValueError(f"a gradient of shape {list(value.dims)} does not fit a tensor {self.spec}")
        backward.set_grad(self, value if value is None else alias(value).requires_grad_())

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
        views.catch_up(self)
        node = tape.node_of(self)
        return None if node is None or node.is_leaf else GradNode(node)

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
        node, index = tape.edge_of(self)
        if not node.is_leaf and index in (node.keepers or {}):
            # As in Paddle, a gradient that was retained first is retained as it was before this hook.
            hooks.append(functools.partial(_keep, (node.keepers or {}).pop(index)))
        hooks.append(hook)
        return HookHandle(hooks, hook)

    def detach(self) -> Tensor:
        """The same memory, with no history."""
        if STATE.recorder is not None:
            return ew.detach(self)
        return alias(self)

    def detach_(self) -> Tensor:
        """Drop the history."""
        tape.drop_history(self)
        self.stop_gradient = True
        return self
