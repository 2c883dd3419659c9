"""Gradients as functions, for code that writes its own backward pass."""

from __future__ import annotations

import paddle
from paddle.base.arguments import Name
from yuloh.core import dtypes, mutation
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import iota
from yuloh.ops.indexing import put_at


def cross_entropy_with_softmax_bwd_w_downcast(
    label: Tensor, softmax: Tensor, loss_grad: Tensor, name: Name = None
) -> Tensor:
    """The gradient of the cross entropy by its logits, in bfloat16. A label of -100 is ignored."""
    label, loss_grad = (x.reshape([*softmax.dims[:-1], 1]) for x in (label, loss_grad))
    hit = ew.to(ew.equal(iota(size=softmax.dims[-1], dtype=label.dtype), label), softmax.dtype)
    return ew.to(ew.where(ew.equal(label, -100), 0, (softmax - hit) * loss_grad), dtypes.bfloat16)


def embedding_grad_add_to_(token_indices: Tensor, main_grad_: Tensor, out_grad: Tensor, name: Name = None) -> Tensor:
    """Add each row of `out_grad` to its token's row of `main_grad_`, in place."""
    rows = ew.to(out_grad, main_grad_.dtype).flatten(0, -2)
    total = put_at(main_grad_, rows, token_indices.flatten(), axis=0, combine="add", name="embedding_grad_add_to_")
    mutation.store(main_grad_, total)
    return main_grad_


def fused_swiglu_weighted_bwd(
    o1: Tensor, do2_s: Tensor, unzipped_probs: Tensor, name: Name = None
) -> tuple[Tensor, Tensor, Tensor]:
    """For `swiglu(o1) * unzipped_probs` with the gradient `do2_s`: the gradients of both, and the product itself."""
    gate, value = ew.widened(o1).chunk(2, -1)
    weights, grad, share = unzipped_probs.reshape([*o1.dims[:-1], 1]), ew.widened(do2_s), ew.sigmoid(gate)
    opened = gate * share
    by_input = paddle.concat([grad * weights * value * (share + opened * (1 - share)), grad * weights * opened], -1)
    by_weights = (grad * opened * value).sum(-1).reshape(unzipped_probs.dims)
    return ew.to(by_input, o1.dtype), by_weights, ew.to(opened * value * weights, o1.dtype)
