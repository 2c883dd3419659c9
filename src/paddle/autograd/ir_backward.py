"""Gradients in a Program, under the names that PIR gives them."""

from __future__ import annotations

from typing import Any

from paddle.static.backward import append_backward as append_backward
from paddle.static.backward import gradients

__all__ = ["calc_gradient", "calc_gradient_helper", "grad"]


def calc_gradient(outputs: Any, inputs: Any, grad_outputs: Any = None, no_grad_set: Any = None) -> list[Any]:
    """`paddle.static.gradients`."""
    return gradients(outputs, inputs, grad_outputs, no_grad_set)


def calc_gradient_helper(
    outputs: Any, inputs: Any, grad_outputs: Any = None, no_grad_set: Any = None
) -> dict[Any, list[list[Any]]]:
    """For each input, the list of its gradient's parts: one, already summed, or none."""
    inputs = list(inputs) if isinstance(inputs, (list, tuple)) else [inputs]
    found = gradients(outputs, inputs, grad_outputs, no_grad_set)
    return {x: [] if part is None else [[part]] for x, part in zip(inputs, found)}


def grad(
    outputs: Any,
    inputs: Any,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Any = None,
) -> list[Any]:
    """`paddle.static.gradients` under the arguments of `paddle.grad`. A Program always keeps its graph."""
    if not only_inputs:
        raise NotImplementedError("grad: only_inputs must be True")
    inputs = list(inputs) if isinstance(inputs, (list, tuple)) else [inputs]
    found = gradients(outputs, inputs, grad_outputs, no_grad_vars)
    if not allow_unused and any(
        grad is None and not getattr(x, "stop_gradient", False) for x, grad in zip(inputs, found)
    ):
        raise ValueError("grad: the outputs do not depend on one of the inputs; pass allow_unused=True to get None")
    return found
