"""The ops of tensor parallelism. Outside them, all ranks of the group hold equal tensors and equal gradients."""

from __future__ import annotations

from typing import Any

import paddle
from paddle.distributed.communication.group import Group, resolve
from paddle.distributed.exchanges import exchange, gathered, own_part, same, summed
from paddle.nn import functional as F
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew

_linear = F.linear


def _c_identity(tensor: Tensor, group: Group | None = None, skip_c_identity_dynamic: bool = False) -> Tensor:
    return exchange(tensor, same, summed, resolve(group))


def _c_concat(tensor: Tensor, group: Group | None = None) -> Tensor:
    return exchange(tensor, gathered, own_part, resolve(group))


def _c_split(tensor: Tensor, group: Group | None = None) -> Tensor:
    return exchange(tensor, own_part, gathered, resolve(group))


def _mp_allreduce(
    tensor: Tensor,
    op: int = 0,
    group: Group | None = None,
    use_calc_stream: bool = True,
    use_model_parallel: bool = True,
    skip_c_identity_dynamic: bool = False,
) -> Tensor:
    if op != 0:
        raise ValueError(f"_mp_allreduce: only ReduceOp.SUM has a gradient, not {op}")
    return exchange(tensor, summed, same, resolve(group))


def _c_lookup_table(
    table: Tensor, index: Tensor, start_index: int = 0, vocab_size: int = -1, name: str | None = None
) -> Tensor:
    """The rows of a table that starts at `start_index`, and zeros for the indices that it does not hold."""
    if vocab_size > 0 and ((index < 0) | (index >= vocab_size)).any():
        raise ValueError(f"embedding: an index is outside the vocabulary of {vocab_size}")
    held = (index >= start_index) & (index < start_index + table.dims[0])
    rows = F.embedding(paddle.where(held, index - start_index, paddle.zeros_like(index)), table)
    return rows * held.unsqueeze(-1).astype(rows.dtype)


def _c_softmax_with_cross_entropy(
    logits: Tensor, label: Tensor, group: Group | None = None, return_softmax: bool = False, ignore_index: int = -100
) -> Any:
    """Each row's loss, where each rank holds a run of the classes."""
    group, wide, count = resolve(group), ew.widened(logits), logits.dims[-1]
    label = label.unsqueeze(-1) if label.ndim < logits.ndim else label
    counted = label != ignore_index
    if (counted & ((label < 0) | (label >= count * group.nranks))).any():
        raise ValueError(f"cross entropy: a label is outside the {count * group.nranks} classes")
    shifted = wide - summed(wide.detach().max(-1, keepdim=True), group, reduction="max")
    weights, local = shifted.exp(), label - group.rank * count
    picked = paddle.take_along_axis(shifted, local.clip(0, count - 1), -1)
    picked = paddle.where((local >= 0) & (local < count), picked, paddle.zeros_like(picked))
    sums = _mp_allreduce(paddle.concat([weights.sum(-1, keepdim=True), picked], -1), group=group)
    loss = paddle.where(counted, sums[..., :1].log() - sums[..., 1:], paddle.zeros_like(picked)).astype(logits.dtype)
    return (loss, (weights / sums[..., :1]).detach().astype(logits.dtype)) if return_softmax else loss
