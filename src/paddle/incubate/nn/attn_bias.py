"""Masks for `memory_efficient_attention` that are described by their structure, as in xFormers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import paddle
from yuloh.core.tensor import Tensor


class LowerTriangularMask:
    """Each query sees the keys up to its own position."""

    def materialize(self, shape: Sequence[int], dtype: Any = "float32") -> Tensor:
        """The bias: 0 where a query sees a key, and minus infinity elsewhere."""
        return paddle.full(shape, -math.inf, dtype).triu(1)


class BlockDiagonalMask:
    """For sequences laid end to end: the queries of each see only its keys."""

    def __init__(self, query_lengths: Sequence[int], key_lengths: Sequence[int]) -> None:
        if len(query_lengths) != len(key_lengths):
            raise ValueError(f"BlockDiagonalMask: {len(query_lengths)} runs of queries meet {len(key_lengths)} of keys")
        self._owners = [np.repeat(np.arange(len(lengths)), lengths) for lengths in (query_lengths, key_lengths)]

    @classmethod
    def from_seqlens(cls, q_seqlen: Sequence[int], kv_seqlen: Sequence[int] | None = None) -> BlockDiagonalMask:
        return cls(q_seqlen, q_seqlen if kv_seqlen is None else kv_seqlen)

    def materialize(self, shape: Sequence[int], dtype: Any = "float32") -> Tensor:
        return paddle.to_tensor(np.where(np.equal.outer(*self._owners), 0, -math.inf), dtype).expand(shape)
