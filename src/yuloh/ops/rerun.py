"""Gradients of any order for an op that has none in closed form: a function of tensors is run again, on the tape."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from yuloh.core import tape
from yuloh.core.backward import gradients
from yuloh.core.op import Op, primitive
from yuloh.core.spec import Spec
from yuloh.core.state import STATE, using
from yuloh.core.tensor import Tensor, array_of, from_array

Function = Callable[..., list[Tensor]]


class Bound(NamedTuple):
    """A function of tensors, with its attributes where `substitute` finds their sizes."""

    function: Function
    attrs: tuple[tuple[str, Any], ...]


@primitive()
def pull_back_by_rerun(*tensors: Spec, of: Bound, wanted: tuple[bool, ...]) -> list[Spec]:
    """The wanted gradients of a function, from its operands and those of its inexact results, found on the tape."""
    return [x for x, need in zip(tensors, wanted) if need]


def _run_pull_back(*tensors: Tensor, of: Bound, wanted: tuple[bool, ...]) -> list[Tensor]:
    again = STATE.grad_enabled
    operands = [tape.twin(x, True) if need else x for x, need in zip(tensors, wanted)]
    twins = list(itertools.compress(operands, wanted))
    with using(grad_enabled=True):
        results = [x for x in of.function(*operands, **dict(of.attrs)) if x.dtype.is_inexact]
    seeds = [(x, grad) for x, grad in zip(results, tensors[len(wanted) :], strict=True) if not x.stop_gradient]
    found = gradients(seeds, twins, retain=again, create_graph=again)
    return [tape.zeros(x._spec) if grad is None else grad for x, grad in zip(twins, found)]


def differentiate_as(op: Op, function: Function) -> None:
    """Give an op the gradients of a function of real tensors that has the same results."""

    @op.gradient
    def vjp(grads: Any, *operands: Tensor, needs: tuple[bool, ...], **attrs: Any) -> list[Tensor | None]:
        listed: Sequence[Any] = [grads] if isinstance(grads, Tensor) else grads
        given = [grad for grad in listed if grad is not None and grad.dtype.is_inexact]
        found = iter(pull_back_by_rerun(*operands, *given, of=Bound(function, tuple(attrs.items())), wanted=needs))
        return [next(found) if need else None for need in needs]


def define_by_function(op: Op, function: Function) -> None:
    """Give a primitive its kernel too."""
    op.on_tensors = function
    differentiate_as(op, function)
    op.kernel(functools.partial(_on_arrays, function))


def run_by_parts(op: Op) -> None:
    """Give a NumPy kernel to a composite that graphs keep whole."""
    assert op.body is not None
    op.kernel(functools.partial(_on_arrays, op.body))


def _on_arrays(function: Callable[..., Any], /, *arrays: np.ndarray | None, **attrs: Any) -> Any:
    with using(recorder=None, grad_enabled=False, autocast=None):
        returned = function(*[None if array is None else from_array(array) for array in arrays], **attrs)
    if isinstance(returned, Tensor):
        return np.array(array_of(returned), order="C")
    return [np.array(array_of(x), order="C") for x in returned]


define_by_function(pull_back_by_rerun, _run_pull_back)
