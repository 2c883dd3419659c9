"""Gradients of tensors that were computed while recording."""

from __future__ import annotations

from typing import Any

from paddle.base.arguments import require_tensor
from yuloh.core import backward as engine
from yuloh.core import views
from yuloh.core.errors import ArgumentError, DTypeError
from yuloh.core.plugins import moved
from yuloh.core.sizes import provably_unequal
from yuloh.core.tensor import Tensor, alias, storage_of
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import filled


def _listed(op: str, name: str, value: Any) -> list[Tensor]:
    tensors = list(value) if isinstance(value, (list, tuple, set)) else [value]
    if not tensors:
        raise ArgumentError(f"{op}: {name} must not be empty")
    for tensor in tensors:
        require_tensor(op, f"each of {name}", tensor)
    return tensors


def _seeds(op: str, outputs: Any, grads: Any, dump_path: str | None) -> engine.Seeds:
    if dump_path is not None:
        raise NotImplementedError(f"{op}: dump_backward_graph_path is not supported; follow Tensor.grad_fn instead")
    outputs = _listed(op, "outputs", outputs)
    grads = list(grads) if isinstance(grads, (list, tuple)) else [] if grads is None else [grads]
    if grads and len(grads) != len(outputs):
        raise ArgumentError(f"{op}: got {len(grads)} gradients for {len(outputs)} outputs")
    seeds = []
    for out, seed in zip(outputs, grads or [None] * len(outputs)):
        if seed is not None and not isinstance(seed, Tensor):
            raise DTypeError(f"{op}: a gradient must be a Tensor or None, not {type(seed).__name__}")
        if out.is_sparse():
            out, seed = out._values, seed if seed is None else out._read(seed)
        if seed is not None and (seed.ndim != out.ndim or any(map(provably_unequal, seed.dims, out.dims))):
            if seed.spec.size != 1 or out.spec.size != 1:
                raise ArgumentError(f"{op}: a gradient {seed.spec} does not fit its output {out.spec}")
            seed = seed.reshape(out.dims)
        views.catch_up(out)
        if not out.stop_gradient:
            seeds.append(
                (out, moved(filled(out, 1) if seed is None else ew.to(seed, out.dtype), storage_of(out).device))
            )
    return seeds


def backward(
    tensors: Any, grad_tensors: Any = None, retain_graph: bool = False, *, dump_backward_graph_path: str | None = None
) -> None:
    """Add the gradient of `tensors`, each weighted by ones or its `grad_tensors`, to `grad` of every leaf."""
    engine.backward(_seeds("backward", tensors, grad_tensors, dump_backward_graph_path), retain=retain_graph)


def grad(
    outputs: Any,
    inputs: Any,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Any = None,
    *,
    dump_backward_graph_path: str | None = None,
) -> list[Any]:
    """The gradient of `outputs` for each of `inputs`. With `create_graph`, it can be differentiated in turn.

    >>> x = paddle.to_tensor(2.0, stop_gradient=False)
    >>> (slope,) = paddle.grad(x**3, x, create_graph=True)
    >>> slope.item(), paddle.grad(slope, x)[0].item()
    (12.0, 12.0)
    """
    if not only_inputs:
        raise ArgumentError("grad: only_inputs must be True; call backward to fill `grad` of every leaf")
    inputs = _listed("grad", "inputs", inputs)
    blocks = isinstance(no_grad_vars, Tensor) or bool(no_grad_vars)
    found = engine.gradients(
        _seeds("grad", outputs, grad_outputs, dump_backward_graph_path),
        [x._values if x.is_sparse() else x for x in inputs],
        retain=create_graph if retain_graph is None else retain_graph,
        create_graph=create_graph,
        blocked=_listed("grad", "no_grad_vars", no_grad_vars) if blocks else [],
    )
    for position, part in enumerate(found):
        if part is None and not allow_unused:
            raise ValueError(f"grad: the outputs do not depend on input {position}; pass allow_unused=True to get None")
    found = [g if g is None or g.stop_gradient != create_graph else _marked(g, create_graph) for g in found]
    return [x._with(g) if g is not None and x.is_sparse() else g for x, g in zip(inputs, found)]


def _marked(grad: Tensor, create_graph: bool) -> Tensor:
    """As in Paddle, a gradient stops gradients exactly if `create_graph` is off, even if it is a constant."""
    twin = alias(grad)
    twin.stop_gradient = not create_graph
    return twin
