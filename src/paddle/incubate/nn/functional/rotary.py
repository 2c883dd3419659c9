"""Rotary position embedding (Su et al., 2021)."""

from __future__ import annotations

from typing import Any

import paddle
from yuloh.core import dtypes
from yuloh.core.sizes import provably_less, provably_unequal
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import iota
from yuloh.ops.rotary import rotate_pairs


def per_feature(angles: Tensor, adjacent: bool) -> Tensor:
    """A value for each feature, from one for each pair."""
    return paddle.stack([angles, angles], -1 if adjacent else -2).flatten(-2)


def rotated(x: Tensor, cos: Tensor, sin: Tensor, adjacent: bool) -> Tensor:
    return rotate_pairs(x, cos, sin, adjacent=bool(adjacent))


def fused_rotary_position_embedding(
    q: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    sin: Tensor | None = None,
    cos: Tensor | None = None,
    position_ids: Tensor | None = None,
    use_neox_rotary_style: bool = True,
    time_major: bool = False,
    rotary_emb_base: float = 10000.0,
) -> tuple[Any, Any, Any]:
    """Each of `q`, `k` and `v`, [batch, length, heads, features], turned by the angles of its positions.

    As in Paddle, `use_neox_rotary_style` here pairs neighbours. `sin` and `cos` are [positions, features] or
    [1 or batch, positions, 1, features]; without them, the angles follow from `rotary_emb_base`.

    >>> q = paddle.to_tensor([[[[1.0, 0.0]], [[1.0, 0.0]]]])
    >>> [round(x, 3) for x in paddle.incubate.nn.functional.fused_rotary_position_embedding(q)[0][0, 1, 0].tolist()]
    [0.54, 0.841]
    """
    if q.ndim != 4 or (sin is None) != (cos is None):
        raise ValueError(f"fused_rotary_position_embedding: q {list(q.dims)} needs 4 axes, and sin and cos go together")
    length, width = q.dims[0 if time_major else 1], q.dims[3]
    wide = dtypes.accumulation_dtype(q.dtype)

    def at_positions(table: Tensor) -> Tensor:
        """As [1 or batch, length, 1, features]."""
        if position_ids is None and table.dims in ((length, width), (1, length, 1, width)):
            return table if table.ndim == 4 else table.reshape([1, length, 1, width])
        table = table[None] if table.ndim == 2 else table.flatten(2)
        if provably_unequal(table.dims[2], width) or (position_ids is None and provably_less(table.dims[1], length)):
            raise ValueError(f"fused_rotary_position_embedding: sin and cos must cover the positions of {list(q.dims)}")
        if position_ids is None:
            return table[:, :length, None]
        return table[iota(size=table.dims[0], dtype=dtypes.int64)[:, None], position_ids][:, :, None]

    if sin is None or cos is None:
        positions = iota(size=length, dtype=wide)[None] if position_ids is None else ew.to(position_ids, wide)
        rates = rotary_emb_base ** (iota(size=width // 2, dtype=wide) * -2 / width)
        angles = per_feature(positions[..., None] * rates, use_neox_rotary_style)[:, :, None]
        tables = [ew.cos(angles), ew.sin(angles)]
    else:
        tables = [at_positions(cos), at_positions(sin)]
    cos, sin = [table.transpose([1, 0, 2, 3]) for table in tables] if time_major else tables
    q, k, v = (x if x is None else rotated(x, cos, sin, use_neox_rotary_style) for x in (q, k, v))  # type: ignore[assignment]
    return q, k, v


def fused_partial_rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Turn as many of the last features as `cos` has. They come as neighbouring pairs, and leave as two halves."""
    start = x.dims[-1] - cos.dims[-1]
    halves = paddle.concat([x[..., start::2], x[..., start + 1 :: 2]], -1)
    return paddle.concat([x[..., :start], rotated(halves, cos, sin, False)], -1)
