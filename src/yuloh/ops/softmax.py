"""Softmax and its logarithm."""

from __future__ import annotations

from yuloh.core.op import composite
from yuloh.core.promotion import Promote
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce
from yuloh.ops.elementwise import Grads


def _axes(x: Tensor, axis: int) -> tuple[int, ...]:
    return (axis,) if x.ndim else ()


def _shifted(x: Tensor, axis: int) -> Tensor:
    """Any shift cancels in the ratio. This one keeps exp from overflowing."""
    wide = ew.widened(x)
    return wide if 0 in x.dims else wide - reduce.max(wide, axis=_axes(x, axis), keepdim=True)


def _unless_unused(chances: Tensor, grad: Tensor) -> Tensor:
    """Padding that is all minus infinity has no probabilities. Where the loss skips it, its gradient is 0."""
    return ew.where(ew.isnan(chances) & ew.equal(grad, 0), 0, chances)


@composite(promote=Promote.FLOAT)
def softmax(x: Tensor, *, axis: int) -> Tensor:
    weights = ew.exp(_shifted(x, axis))
    return ew.to(weights * (1 / reduce.sum(weights, axis=_axes(x, axis), keepdim=True)), x.dtype)


@softmax.gradient
def _softmax_vjp(grad: Tensor, x: Spec, *, axis: int, out: Tensor) -> Grads:
    grad, out = ew.widened(grad), ew.widened(out)
    out = _unless_unused(out, grad)
    return (out * (grad - reduce.sum(grad * out, axis=_axes(out, axis), keepdim=True)),)


@composite(promote=Promote.FLOAT)
def log_softmax(x: Tensor, *, axis: int) -> Tensor:
    shifted = _shifted(x, axis)
    return ew.to(shifted - ew.log(reduce.sum(ew.exp(shifted), axis=_axes(x, axis), keepdim=True)), x.dtype)


@log_softmax.gradient
def _log_softmax_vjp(grad: Tensor, x: Spec, *, axis: int, out: Tensor) -> Grads:
    grad = ew.widened(grad)
    total = reduce.sum(grad, axis=_axes(out, axis), keepdim=True)
    return (grad - _unless_unused(ew.exp(ew.widened(out)), total) * total,)
