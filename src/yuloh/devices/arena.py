"""Lays a plan's temporaries out in one block, so that two share memory only if no step needs both."""

from __future__ import annotations

import bisect
from collections.abc import Sequence

from yuloh.core.pool import ALIGNMENT

# A temporary: the first and last steps that use it, its bytes and its slot. The garbage collector skips plain tuples.
Lifetime = tuple[int, int, int, int]


def _earliest_then_largest(buffer: Lifetime) -> tuple[int, int]:
    return buffer[0], -buffer[2]


def lay_out(buffers: Sequence[Lifetime], alignment: int = ALIGNMENT) -> tuple[dict[int, int], int]:
    """The offset of each buffer by slot, and the size of the block. Each takes the tightest gap of its moment."""
    offsets: dict[int, int] = {}
    live: list[tuple[int, int, int]] = []  # start, end and last step, in order
    total = 0
    for first, last, nbytes, slot in sorted(buffers, key=_earliest_then_largest):
        size = -(-nbytes // alignment) * alignment
        before, live, top, tightest, place = live, [], 0, total + 1, None
        for other in before:
            if other[2] >= first:
                if size <= other[0] - top < tightest:
                    tightest, place = other[0] - top, top
                live.append(other)
                top = other[1]
        offsets[slot] = start = top if place is None else place
        bisect.insort(live, (start, start + size, last))
        total = max(total, start + size)
    return offsets, total
