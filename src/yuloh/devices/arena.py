"""Lays a plan's temporaries out in one block, so that two share memory only if no step needs both."""

from __future__ import annotations

import bisect
import heapq
from collections.abc import Sequence
from typing import NamedTuple

from yuloh.core.pool import ALIGNMENT


class Lifetime(NamedTuple):
    """A temporary, and the first and last steps that use it."""

    first: int
    last: int
    nbytes: int
    slot: int


def lay_out(buffers: Sequence[Lifetime], alignment: int = ALIGNMENT) -> tuple[dict[int, int], int]:
    """The offset of each buffer by slot, and the size of the block. Each takes the tightest gap of its moment."""
    offsets: dict[int, int] = {}
    live: list[tuple[int, int]] = []  # start and end, in order
    deaths: list[tuple[int, tuple[int, int]]] = []
    total = 0
    for buffer in sorted(buffers, key=lambda buffer: (buffer.first, -buffer.nbytes)):
        while deaths and deaths[0][0] < buffer.first:
            live.remove(heapq.heappop(deaths)[1])
        size = -(-buffer.nbytes // alignment) * alignment
        ends = [0, *[end for _, end in live]]
        gaps = [(start - end, end) for end, (start, _) in zip(ends, live) if start - end >= size]
        start = min(gaps)[1] if gaps else ends[-1]
        bisect.insort(live, (start, start + size))
        heapq.heappush(deaths, (buffer.last, (start, start + size)))
        offsets[buffer.slot] = start
        total = max(total, start + size)
    return offsets, total
