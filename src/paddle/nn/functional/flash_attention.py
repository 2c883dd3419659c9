"""Attention on [batch, length, heads, features], under the names of Paddle's fused kernels. All share one formula."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from paddle.nn.functional.dropout import dropout as drop
from yuloh.core import dtypes
from yuloh.core.mutation import read_sizes
from yuloh.core.sizes import is_known, provably_unequal
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import sequence
from yuloh.ops.attention import attention, dropout_key, for_heads, visible_weights, with_mask
from yuloh.ops.creation import filled, iota
from yuloh.ops.lookup import checked_ids, untake
from yuloh.ops.loss import require
from yuloh.ops.matmul import swapped
from yuloh.ops.movement import move_axis, reshape, transpose, unsqueeze
from yuloh.ops.weighting import mixed, scored


def _by_head(query: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, ...]:
    if (query.ndim, key.ndim, value.ndim) != (4, 4, 4):
        raise ValueError(
            f"attention: {query.spec}, {key.spec} and {value.spec} must be [batch, length, heads, features]"
        )
    return tuple([transpose(x, perm=(0, 2, 1, 3)) for x in (query, key, value)])


def _scale(query: Tensor, given: float | None) -> float:
    """With no features, every score is 0 at any scale."""
    if given is not None:
        return given
    if not is_known(query.dims[-1]):
        raise ValueError("attention: the size of a head is left open, so there is no default scale; give that size")
    return 1.0 if query.dims[-1] == 0 else query.dims[-1] ** -0.5


def _attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Any,
    scale: float | None,
    rate: float,
    *,
    causal: bool = False,
    weighs: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """The result, and if it `weighs` the weights. Without them, its memory grows only with the length."""
    q, k, v = _by_head(query, key, value)
    scale, weights = _scale(query, scale), None
    if weighs:
        assert not causal
        q, k, v = (for_heads(ew.widened(x), q.dims[1]) for x in (q, k, v))
        scores = scored(q * scale, k)
        weights = drop(visible_weights(scores if mask is None else with_mask(scores, mask)), rate)
        out, weights = mixed(weights, v), ew.to(weights, query.dtype)
    else:
        out = attention(
            q, k, v, mask, dropout_key(q, k) if rate else None, scale=scale, causal=causal, dropout=float(rate)
        )
    return ew.to(transpose(out, perm=(0, 2, 1, 3)), query.dtype), weights


def _lead(query: Tensor, key: Tensor, from_end: bool) -> Tensor:
    """How far each key is ahead of each query, with their first positions lined up or else their last."""
    rows, columns = (iota(size=x.dims[1], dtype=dtypes.int64) for x in (query, key))
    return columns - unsqueeze(rows, axis=(1,)) - (key.dims[1] - query.dims[1] if from_end else 0)


def _no_fixed_seed(fixed_seed_offset: Any, rng_name: str) -> None:
    if fixed_seed_offset is not None or rng_name:
        raise NotImplementedError("attention: dropout draws from the default generator; seed that with paddle.seed")


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    training: bool = True,
    backend: str | None = None,
    scale: float | None = None,
    enable_gqa: bool = True,
    name: str | None = None,
) -> Tensor:
    """`softmax(query @ key.T * scale + attn_mask) @ value` for each head. The batch axis may be left out.

    >>> x = paddle.ones([1, 3, 2, 4])
    >>> list(paddle.nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True).shape)
    [1, 3, 2, 4]
    """
    if query.ndim == 3:
        query, key, value = (unsqueeze(x, axis=(0,)) for x in (query, key, value))
        return scaled_dot_product_attention(
            query, key, value, attn_mask, dropout_p, is_causal, training, backend, scale, enable_gqa
        )[0]
    if not enable_gqa and provably_unequal(query.dims[2], key.dims[2]):
        raise ValueError(f"attention: without enable_gqa, {query.spec} and {key.spec} need as many heads")
    rate = dropout_p * bool(training)
    if backend == "p2p" and query.is_dist():
        from paddle.distributed.auto_parallel.ring_attention import balanced_attention  # which is built on this

        if attn_mask is not None:
            raise NotImplementedError('attention: the backend "p2p" takes is_causal, but no attn_mask')
        return balanced_attention(
            query, key, value, bool(is_causal), lambda q, k, v, mask: _attend(q, k, v, mask, scale, rate)[0]
        )
    return _attend(query, key, value, attn_mask, scale, rate, causal=bool(is_causal))[0]


def flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    *,
    fixed_seed_offset: Any = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
    softmax_scale: float | None = None,
) -> tuple[Tensor, Tensor | None]:
    """The result, and the weights if `return_softmax`. A causal mask lines up the last query with the last key."""
    _no_fixed_seed(fixed_seed_offset, rng_name)
    rate = dropout * bool(training)
    if not return_softmax and (not causal or query.dims[1] == key.dims[1]):
        return _attend(query, key, value, None, softmax_scale, rate, causal=bool(causal))
    allowed = _lead(query, key, True) <= 0 if causal else None
    return _attend(query, key, value, allowed, softmax_scale, rate, weighs=return_softmax)


def _unpacked(qkv: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Queries, keys and values from [..., groups + 2, heads of keys, features]."""
    queries = move_axis(qkv[..., :-2, :, :], -3, -2)
    return (
        reshape(queries, shape=(*qkv.dims[:-3], math.prod(queries.dims[-3:-1]), qkv.dims[-1])),
        qkv[..., -2, :, :],
        qkv[..., -1, :, :],
    )


def flash_attn_qkvpacked(
    qkv: Tensor,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    *,
    fixed_seed_offset: Any = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor | None]:
    """`flash_attention` of queries, keys and values stacked on axis 2."""
    _no_fixed_seed(fixed_seed_offset, rng_name)
    return flash_attention(*_unpacked(qkv), dropout, causal, return_softmax, training=training)


def _lengths(starts: Tensor, longest: int) -> Tensor:
    lengths = ew.to(starts[1:] - starts[:-1], dtypes.int64)
    return require(lengths, lengths <= int(longest), message="attention: a sequence is longer than its max_seqlen")


def flash_attn_unpadded(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    scale: float,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    fixed_seed_offset: Any = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor | None]:
    """`flash_attention` of sequences laid end to end, [rows, heads, features], which start at `cu_seqlens_*`."""
    _no_fixed_seed(fixed_seed_offset, rng_name)
    asking, answering = _lengths(cu_seqlens_q, max_seqlen_q), _lengths(cu_seqlens_k, max_seqlen_k)
    q = sequence.padded(query, asking, int(max_seqlen_q))
    k, v = (sequence.padded(x, answering, int(max_seqlen_k)) for x in (key, value))
    allowed = iota(size=k.dims[1], dtype=dtypes.int64) < answering[:, None, None, None]
    if causal:
        allowed = allowed & (_lead(q, k, False) <= (answering - asking)[:, None, None, None])
    out, weights = _attend(q, k, v, allowed, scale, dropout * bool(training), weighs=return_softmax)
    return sequence.packed(out, asking, query.dims[0]), weights


def flash_attention_v3_varlen(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    seqused_q: Tensor | None = None,
    seqused_k: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    qv: Any = None,
    q_descale: Any = None,
    k_descale: Any = None,
    v_descale: Any = None,
    window_size: Any = (-1, -1),
    softcap: float = 0.0,
    num_splits: int = 1,
    pack_gqa: Any = None,
    sm_margin: int = 0,
) -> tuple[Tensor, Tensor]:
    """`flash_attn_unpadded` with a window and a soft cap on the scores. Also returns their log-sum-exp [heads, rows].

    `seqused_*` count the rows of each sequence that take part.

    >>> x, starts = paddle.ones([3, 2, 4]), paddle.to_tensor([0, 1, 3])
    >>> out, totals = paddle.nn.functional.flash_attention_v3_varlen(x, x, x, starts, starts, 2, 2)
    >>> list(out.shape), list(totals.shape)
    ([3, 2, 4], [2, 3])
    """
    if any(x is not None for x in (qv, q_descale, k_descale, v_descale)):
        raise NotImplementedError("flash_attention_v3_varlen: qv and the descales are not supported")
    asking, answering = _lengths(cu_seqlens_q, max_seqlen_q), _lengths(cu_seqlens_k, max_seqlen_k)
    padded = (
        sequence.padded(query, asking, int(max_seqlen_q)),
        *[sequence.padded(x, answering, int(max_seqlen_k)) for x in (key, value)],
    )
    q, k, v = (for_heads(ew.widened(x), query.dims[1]) for x in _by_head(*padded))
    rows, columns = (
        (whole if used is None else used)[:, None, None, None]
        for whole, used in ((asking, seqused_q), (answering, seqused_k))
    )
    allowed = (iota(size=q.dims[2], dtype=dtypes.int64)[:, None] < rows) & (
        iota(size=k.dims[2], dtype=dtypes.int64) < columns
    )
    lead = _lead(padded[0], padded[1], False) - (columns - rows)
    for reach, sign in ((window_size[0], -1), (0 if causal else window_size[1], 1)):
        allowed = allowed & (lead * sign <= reach) if reach >= 0 else allowed
    scores = scored(q * _scale(query, softmax_scale), k)
    scores = ew.where(
        allowed, ew.tanh(ew.where(allowed, scores, 0) / softcap) * softcap if softcap > 0 else scores, -math.inf
    )
    out = ew.to(move_axis(mixed(visible_weights(scores), v), 1, 2), query.dtype)
    totals = move_axis(ew.detach(scores).logsumexp(3), 1, 2)
    return sequence.packed(out, asking, query.dims[0]), swapped(sequence.packed(totals, asking, query.dims[0]))


def flash_attn_varlen_qkvpacked(
    qkv: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    scale: float,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    fixed_seed_offset: Any = None,
    rng_name: str = "",
    varlen_padded: bool = True,
    training: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor | None]:
    """`flash_attn_unpadded` of stacked rows. If `varlen_padded`, each sequence takes up `max_seqlen_q` rows."""
    lengths = _lengths(cu_seqlens_q, max_seqlen_q)
    if varlen_padded:
        qkv = sequence.packed(qkv.reshape([-1, max_seqlen_q, *qkv.dims[1:]]), lengths, read_sizes(lengths.sum())[0])
    layout = cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k
    arguments: Any = (
        *_unpacked(qkv),
        *layout,
        scale,
        dropout,
        causal,
        return_softmax,
        fixed_seed_offset,
        rng_name,
        training,
    )
    out, weights = flash_attn_unpadded(*arguments)
    return sequence.padded(out, lengths, max_seqlen_q).flatten(0, 1) if varlen_padded else out, weights


def flashmask_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    startend_row_indices: Tensor | None = None,
    *,
    dropout: float = 0.0,
    causal: bool = False,
    window_size: Any = None,
    return_softmax_lse: bool = False,
    return_seed_offset: bool = False,
    fixed_seed_offset: Any = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
    softmax_scale: float | None = None,
    block_mask: Any = None,
) -> Tensor:
    """Attention in which each key is hidden from the ranges of queries that `startend_row_indices` gives.

    Its last axis holds the start, or the start and end, of a range below the diagonal; and, unless `causal`, then
    the end, or the start and end, of one above it.
    """
    _no_fixed_seed(fixed_seed_offset, rng_name)
    if return_softmax_lse or return_seed_offset or block_mask is not None:
        raise NotImplementedError(
            "flashmask_attention: return_softmax_lse, return_seed_offset and block_mask are not supported"
        )
    lead = _lead(query, key, True)
    allowed = lead <= (0 if causal else query.dims[1] + key.dims[1])
    if window_size is not None:
        behind, ahead = (window_size, window_size) if isinstance(window_size, int) else window_size
        allowed = allowed & (lead >= -behind) & (lead <= ahead)
    if startend_row_indices is not None:
        edges: list[Any] = unsqueeze(for_heads(startend_row_indices, query.dims[2]), axis=(2,)).unbind(-1)
        if len(edges) not in ((1, 2) if causal else (2, 4)):
            raise ValueError(
                f"flashmask_attention: {startend_row_indices.spec} must end in 1 or 2 if causal, else 2 or 4"
            )
        if len(edges) == (1 if causal else 2):
            edges = [edges[0], query.dims[1], *([] if causal else [0, edges[1]])]
        rows = unsqueeze(iota(size=query.dims[1], dtype=dtypes.int64), axis=(1,))
        for start, end in zip(edges[::2], edges[1::2]):
            allowed = allowed & ((rows < start) | (rows >= end))
    return _attend(query, key, value, allowed, softmax_scale, dropout * bool(training))[0]


def sparse_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_csr_offset: Tensor,
    sparse_csr_columns: Tensor,
    key_padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Attention on [batch, heads, length, features], within each head's CSR pattern and where the masks are not 0.

    It computes all the scores, so it saves no memory.
    """
    if (query.ndim, key.ndim, value.ndim) != (4, 4, 4):
        raise ValueError(
            f"sparse_attention: {query.spec}, {key.spec} and {value.spec} must be [batch, heads, length, features]"
        )
    batch, heads, length, _ = query.dims
    entries = iota(size=sparse_csr_columns.dims[-1], dtype=dtypes.int64)
    rows = (entries.unsqueeze(1) >= sparse_csr_offset[..., None, 1:]).sum(-1)  # `length` for an entry past the last
    columns = checked_ids(sparse_csr_columns, size=length, ignored=None, name="sparse_attention")
    places = (
        iota(size=batch * heads, dtype=dtypes.int64).reshape([batch, heads, 1]) * (length + 1) + rows
    ) * length + columns
    counts = untake(filled(places, 1), places, axis=0, size=batch * heads * (length + 1) * length)
    allowed = reshape(counts, shape=(batch, heads, length + 1, length))[:, :, :-1] > 0
    for mask in (None if key_padding_mask is None else key_padding_mask[:, None, None], attn_mask):
        allowed = allowed if mask is None else allowed & ew.not_equal(mask, 0)
    q, k, v = (move_axis(x, 1, 2) for x in (query, key, value))
    return move_axis(_attend(q, k, v, allowed, None, 0.0)[0], 1, 2)


@contextmanager
def sdp_kernel(
    enable_math: bool = False, enable_flash: bool = True, enable_mem_efficient: bool = True
) -> Iterator[None]:
    """A hint on which kernel computes attention. There is one here."""
    yield


def _select_sdp(head_dim: int) -> str:
    """The kernel that Paddle would choose. The one here takes all that its flash attention does, at any width."""
    return "flash_attn"
