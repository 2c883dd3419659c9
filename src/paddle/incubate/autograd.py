"""Derivatives of functions, rather than of tensors that were already computed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import paddle
from paddle.autograd import autograd
from paddle.base import core
from yuloh.core.tensor import Tensor

__all__ = ["Hessian", "Jacobian", "disable_prim", "enable_prim", "forward_grad", "grad", "jvp", "vjp"]


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


def _like(model: Any, values: list[Tensor]) -> Any:
    return tuple(values) if isinstance(model, (list, tuple)) else values[0]


def _separate(xs: Any) -> list[Tensor]:
    """Tensors that each get a gradient of their own, even if one was passed twice."""
    return [x.clone().requires_grad_() for x in _listed(xs)]


def _gradients(ys: Any, xs: list[Tensor], v: Any) -> list[Tensor]:
    if v is not None and [x.shape for x in _listed(v)] != [y.shape for y in _listed(ys)]:
        raise RuntimeError(
            f"v must have the shapes {[y.shape for y in _listed(ys)]}, not {[x.shape for x in _listed(v)]}"
        )
    found = paddle.grad(ys, xs, v, create_graph=True, allow_unused=True)
    return [paddle.zeros_like(x) if grad is None else grad for x, grad in zip(xs, found)]


@paddle.enable_grad()
def vjp(func: Callable[..., Any], xs: Any, v: Any = None) -> tuple[Any, Any]:
    """`func(*xs)`, and `v`, by default ones, times its Jacobian.

    >>> paddle.incubate.autograd.vjp(paddle.square, paddle.to_tensor([1.0, 2.0]))[1].tolist()
    [2.0, 4.0]
    """
    inputs = _separate(xs)
    ys = func(*inputs)
    return ys, _like(xs, _gradients(ys, inputs, v))


@paddle.enable_grad()
def jvp(func: Callable[..., Any], xs: Any, v: Any = None) -> tuple[Any, Any]:
    """`func(*xs)`, and its Jacobian times `v`, by default ones.

    >>> paddle.incubate.autograd.jvp(paddle.prod, paddle.to_tensor([2.0, 3.0]))[1].item()
    5.0
    """
    inputs = _separate(xs)
    ys = func(*inputs)
    return ys, forward_grad(ys, inputs, v)


@paddle.enable_grad()
def forward_grad(outputs: Any, inputs: Any, grad_inputs: Any = None) -> Any:
    """The Jacobian of `outputs` by `inputs`, times `grad_inputs`, by default ones."""
    # The product from the left is linear in its weights, so its own gradient is the product from the right.
    weights = [paddle.zeros_like(y, requires_grad=True) for y in _listed(outputs)]
    return _like(outputs, _gradients(_gradients(outputs, _listed(inputs), weights), weights, grad_inputs))


@paddle.enable_grad()
def grad(outputs: Any, inputs: Any, grad_outputs: Any = None) -> Any:
    """`grad_outputs`, by default ones, times the Jacobian of `outputs` by `inputs`."""
    return _like(inputs, _gradients(outputs, _listed(inputs), grad_outputs))


def enable_prim() -> None:
    """Set Paddle's switch for differentiating through primitives. Here gradients of any order work either way."""
    core._set_prim_all_enabled(True)


def disable_prim() -> None:
    """Clear the switch of `enable_prim`."""
    core._set_prim_all_enabled(False)


def prim_enabled() -> bool:
    return bool(core._is_all_prim_enabled())


def _joined(tensors: list[Tensor], is_batched: bool) -> Tensor:
    return paddle.concat([x.reshape([0, -1] if is_batched else [-1]) for x in tensors], -1)


class Jacobian(autograd.Jacobian):
    """The Jacobian of `func` at `xs`, with all results, and all inputs, flattened and joined."""

    @paddle.enable_grad()
    def __init__(self, func: Callable[..., Any], xs: Any, is_batched: bool = False) -> None:
        given = _listed(xs)
        joined = _joined(given, is_batched).requires_grad_()
        parts = joined.split([x.shape[is_batched:].numel() for x in given], -1)
        ys = func(*[part.reshape(x.dims) for part, x in zip(parts, given)])
        super().__init__(_joined(_listed(ys), is_batched), joined, is_batched)


class Hessian(Jacobian):
    """The `Jacobian` of the gradient of a function that gives one number, or one for each item of a batch.

    >>> x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
    >>> paddle.incubate.autograd.Hessian(lambda x: (x**3).sum(), x)[:].tolist()
    [[6.0, 0.0], [0.0, 12.0]]
    """

    def __init__(self, func: Callable[..., Any], xs: Any, is_batched: bool = False) -> None:
        def gradient(*inputs: Tensor) -> list[Tensor]:
            y = _joined(_listed(func(*inputs)), is_batched)
            if y.dims[-1] != 1:
                raise RuntimeError(
                    f"Hessian: func must give one number{' for each item' * is_batched}, not {y.dims[-1]}"
                )
            return _gradients(y, list(inputs), None)

        super().__init__(gradient, xs, is_batched)
