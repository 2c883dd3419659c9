"""Sorting tokens by expert, and back."""

from __future__ import annotations

from collections.abc import Sequence

from yuloh.core import dtypes
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import constant, filled, full, iota
from yuloh.ops.experts import by_row, combined_rows, routed_rows
from yuloh.ops.loss import require


def moe_permute(
    hidden_states: Tensor,
    scale: Tensor | None,
    expert_routemap_topk: Tensor,
    expert_prob_topk: Tensor,
    num_experts: int,
    tokens_per_expert: Sequence[int],
    padding_alignment: int,
    do_gather: bool = True,
    using_ue8m0_scale: bool = False,
    return_expert_indices: bool = False,
    override_buffer_size: int = -1,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """A row for each token at each of its experts, whose runs are padded with zeros to `padding_alignment`.

    Returns the rows; each token's row at each expert, or -1; each row's probability; its `scale`, in whatever
    packing; and on request its expert. An expert of -1 in `expert_routemap_topk` is none.
    """
    if override_buffer_size != -1:
        raise NotImplementedError("moe_permute: takes its size from tokens_per_expert, not override_buffer_size")
    if padding_alignment == 0:
        raise ValueError("moe_permute: padding_alignment must not be 0; pass 1 for no padding")
    room = [-(-count // padding_alignment) * padding_alignment for count in tokens_per_expert]
    sizes, total, experts = constant(room, dtypes.int64), sum(room), iota(size=num_experts, dtype=dtypes.int64)
    chosen = ew.equal(expert_routemap_topk[..., None], experts)
    sent = chosen.any(1)
    queued = ew.to(sent, dtypes.int64).cumsum(0)
    queued = require(queued, queued <= sizes, message="moe_permute: an expert has more tokens than tokens_per_expert")
    rows = ew.where(sent, sizes.cumsum() - sizes + queued - 1, -1)
    tokens = by_row(iota(size=rows.dims[0], dtype=dtypes.int64)[:, None], rows, total, -1)
    empty = full(shape=(0,), value=0, dtype=dtypes.float32)
    states, scales = (routed_rows(x, tokens) if do_gather and x is not None else empty for x in (hidden_states, scale))
    shares = by_row(ew.where(chosen, expert_prob_topk[..., None], 0).sum(1), rows, total, 0)[:, None]
    results = states, ew.to(rows, dtypes.int32), shares, scales
    return (*results, by_row(ew.to(experts, dtypes.int32), rows, total, -1)) if return_expert_indices else results


def moe_unpermute(
    hidden_states_unzipped: Tensor,
    zipped_expertwise_rowmap: Tensor,
    expert_routemap_topk: Tensor,
    token_prob_unzipped: Tensor,
    total_zipped_tokens: int,
    num_experts: int,
    using_mix_precision: bool = True,
    using_weighted_combine: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """For each token, the sum of its rows from `moe_permute`, in float32 at least; and its probabilities again."""
    routes = expert_routemap_topk.reshape([total_zipped_tokens, -1])
    rows = zipped_expertwise_rowmap.reshape([total_zipped_tokens, num_experts]).take_along_axis(routes.clip(0), 1)
    rows = ew.where(routes >= 0, rows, -1)
    shares = routed_rows(token_prob_unzipped.flatten(), rows)
    return combined_rows(hidden_states_unzipped, shares if using_weighted_combine else filled(shares, 1), rows), shares
