"""Routing tokens to a mixture of experts, and back."""

from __future__ import annotations

from typing import Any

import paddle
from paddle.base.arguments import DTypeLike, Name, size_of
from yuloh.core import dtypes
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import from_sizes, iota
from yuloh.ops.experts import by_row, combined_rows, queue_at_experts, routed_rows
from yuloh.ops.indexing import take_along_axis
from yuloh.ops.lookup import untake
from yuloh.ops.search import top_order


def int_bincount(x: Tensor, low: int, high: int, dtype: DTypeLike = None, name: Name = None) -> Tensor:
    """How often each integer from `low` to below `high` occurs.

    >>> paddle.incubate.nn.functional.int_bincount(paddle.to_tensor([1, 3, 3, 9]), 1, 4).tolist()
    [1, 0, 2]
    """
    bins = ew.to(ew.where((x >= low) & (x < high), x - low, high - low), dtypes.int64).flatten()
    return untake(paddle.ones_like(bins), bins, axis=0, size=high - low + 1)[:-1].astype(dtype or x.dtype)


def moe_gate_dispatch(
    x: Tensor, gate_logits: Tensor, corr_bias: Tensor | None, k: int, capacity: int, use_pad: bool, name: Name = None
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Send each row of `x` to the `k` experts with its greatest `gate_logits + corr_bias`, first choices first.

    Returns the rows by expert, with `use_pad` in `capacity` places each; the chosen logits [tokens, k], which are 0
    where an expert was full; each choice's row [k, tokens]; the running total of choices by expert; and the experts.
    """
    scores = gate_logits if corr_bias is None else gate_logits + corr_bias
    chosen = top_order(scores, k=size_of(k), axis=1, largest=True)
    rows, sources, offsets = queue_at_experts(
        chosen, experts=gate_logits.dims[1], capacity=size_of(capacity), padded=bool(use_pad)
    )
    weights = ew.where(rows.T >= 0, take_along_axis(gate_logits, chosen, axis=1), 0)
    rows = ew.to(ew.maximum(rows, 0), dtypes.int32)
    return routed_rows(x, sources), weights, rows, offsets, ew.to(chosen, dtypes.int32)


def moe_gate_dispatch_permute(
    x: Tensor, gate_logits: Tensor, corr_bias: Tensor | None, k: int, capacity: int, world_size: int, name: Name = None
) -> tuple[Tensor, ...]:
    """`moe_gate_dispatch`, with the rows as [experts of one rank, world_size, capacity, features]."""
    sent, *rest = moe_gate_dispatch(x, gate_logits, corr_bias, k, capacity, True)
    return sent.reshape([world_size, -1, capacity, x.dims[1]]).transpose([1, 0, 2, 3]), *rest


def moe_gate_dispatch_partial_nosoftmaxtopk(
    x: Tensor,
    combine_weights: Tensor,
    expert_id: Tensor,
    k: int,
    capacity: int,
    num_experts: int,
    use_pad: bool,
    expert_start_index: int,
    expert_end_index: int,
    reverse_token_drop: bool,
    name: Name = None,
) -> tuple[Tensor, ...]:
    """`moe_gate_dispatch` for choices [tokens, k] already made, and only to a range of the experts.

    Returns the rows, by expert and then by token; the weights, which are 0 for a choice that was not served here;
    each choice's row [k, tokens]; each row's token; and for each expert how many chose it, and how many it serves
    here. With `reverse_token_drop`, a full expert drops the first tokens and not the last.
    """
    experts, tokens = iota(size=num_experts, dtype=dtypes.int64), iota(size=x.dims[0], dtype=dtypes.int64)
    hits = ew.to(ew.equal(expert_id.T[..., None], experts), dtypes.int64)
    waiting = hits.flip(1) if reverse_token_drop else hits
    queued = waiting.flatten(0, 1).cumsum(0).reshape(hits.dims)
    local = (experts >= expert_start_index) & (experts < expert_end_index)
    served = ew.where(local & ((queued.flip(1) if reverse_token_drop else queued) <= capacity), hits, 0)
    counts, fits = served.sum([0, 1]), served.sum(2) > 0
    sizes = ew.where(local, capacity, 0) if use_pad else counts
    places = served.transpose([1, 0, 2]).flatten(0, 1).cumsum(0).reshape([-1, k, num_experts]).transpose([1, 0, 2])
    rows, total = ((sizes.cumsum() - sizes + places - 1) * served).sum(2), size_of(sizes.sum())
    sources, weights = by_row(tokens, ew.where(fits, rows, -1), total, -1), ew.where(fits.T, combine_weights, 0)
    rows, senders = (ew.to(each, dtypes.int32) for each in (rows, ew.maximum(sources, 0)))
    return routed_rows(x, sources), weights, rows, senders, hits.sum([0, 1]), counts


def moe_combine(x: Tensor, combine_weights: Tensor, scatter_index: Tensor, name: Name = None) -> Tensor:
    """For each token, the weighted sum of the rows of `x` in `scatter_index`, or -1 for none. Both are [tokens, k]."""
    return combined_rows(x, combine_weights, scatter_index.reshape(combine_weights.dims))


def cal_aux_loss(
    gate_prob: Tensor,
    dispatch_mask: Tensor,
    tokens_mask: Tensor | None,
    dispatch_tokens_mask: Tensor | None,
    num_experts: int,
    use_group: bool,
    moe_k: int,
    clip_min: float,
    name: Name = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """The loss that balances the experts (Fedus et al., 2021), the number of tokens, and each expert's share."""
    dtype = gate_prob.dtype
    counted = next((mask for mask in (dispatch_tokens_mask, tokens_mask) if mask is not None), None)
    tokens = ew.to(gate_prob.numel(), dtype) / num_experts if counted is None else ew.to(counted, dtype).sum()
    tokens = ew.maximum(tokens, clip_min)
    shares = ew.detach(ew.to(dispatch_mask, dtype)).reshape([-1, gate_prob.dims[1]]).sum(0) / tokens
    loss = (gate_prob.sum(0) * shares).sum() / tokens * num_experts / (moe_k if use_group else 1)
    if tokens_mask is not None and counted is not None and counted.dims[0] != gate_prob.dims[0]:
        # The value is that of all the ranks' tokens, and the gradient that of this rank's.
        more = ew.detach(loss) * (tokens / ew.maximum(ew.to(tokens_mask, dtype).sum(), clip_min) - 1)
        surplus = from_sizes(sizes=(counted.dims[0] - gate_prob.dims[0],), shape=())  # open sizes may turn out equal
        loss = loss + ew.where(ew.equal(surplus, 0), 0, more)
    return loss, tokens, shares


def expand_modality_expert_id(
    expert_id: Tensor,
    num_expert_per_modality: int,
    group_size: int,
    modality_offset: int,
    is_group_expert: bool,
    name: Name = None,
) -> Tensor:
    """An expert's number among all, where each rank holds the experts of two modalities in turn."""
    if is_group_expert:
        expert_id = expert_id + iota(size=expert_id.dims[-1], dtype=expert_id.dtype) * group_size
    if num_expert_per_modality <= 0:
        return expert_id
    return expert_id + (expert_id // num_expert_per_modality + modality_offset) * num_expert_per_modality


def build_src_rank_and_local_expert_id(
    expert_num_global_tensor: Tensor, expert_num_global: Any, num_local_experts: int, name: Name = None
) -> tuple[Tensor, Tensor]:
    """For tokens sorted by expert, the rank of each one's expert, and its number there."""
    counts = expert_num_global_tensor.flatten()
    experts = paddle.repeat_interleave(iota(size=counts.dims[0], dtype=dtypes.int32), counts)
    experts = experts.reshape([int(sum(expert_num_global))])
    return experts // num_local_experts, experts % num_local_experts
