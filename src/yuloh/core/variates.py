"""Random words to numbers, by the methods of libstdc++, so that Paddle's words give Paddle's numbers."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from yuloh.core import random

# A larger dropout mask is hashed inside the kernel that applies it, which costs far less than drawing it in order.
LARGEST_MASK = 1 << 18
_CHUNK = 1 << 15  # words, which stay in the cache from one step to the next
_U32, _LOW = np.uint64(32), np.uint64(0xFFFFFFFF)

_found_ahead: dict[Any, np.ndarray] = {}  # the latest normal numbers, which were drawn to count their words


def length(use: str, count: int, key: np.ndarray) -> int | None:
    """How many words a draw of `count` takes from `key` on, or None if it does not follow Paddle.

    `use` is "words", "mask", the type of normal numbers, or empty.
    """
    if use.startswith("float"):
        drawn, taken = _normals(key, count, np.dtype(use).type)
        _found_ahead.clear()
        _found_ahead[key.tobytes(), count, use] = drawn
        return taken
    return count if use == "words" or (use == "mask" and count <= LARGEST_MASK) else None


def _write_fractions(out: np.ndarray, words: np.ndarray) -> np.ndarray:
    # By way of signed integers, which processors convert several times as fast.
    if out.dtype == np.float32:
        out[:] = (words >> np.uint64(1)).view(np.int64)
        out *= 2.0**-63
    else:
        out[:] = (words >> _U32).view(np.int64) * 2.0**-32 + (words & _LOW).view(np.int64) * 2.0**-64
    return np.minimum(out, 1 - np.finfo(out.dtype).epsneg, out=out)  # type: ignore[no-any-return]


def fractions(key: np.ndarray, count: int, kind: Any) -> np.ndarray:
    """On [0, 1), a word for each."""
    out = np.empty(count, kind)
    for start in range(0, count, _CHUNK):
        part = out[start : start + _CHUNK]
        _write_fractions(part, random.words(key, start, len(part)))
    return out


@functools.lru_cache(64)
def _least_word(bound: float) -> np.uint64:
    """That gives a float32 fraction of at least `bound`."""
    rounded = min(np.float32(bound), np.nextafter(np.float32(1), np.float32(0)))
    return np.uint64((float(rounded) + float(np.nextafter(rounded, np.float32(0)))) * 2.0**63)


def at_least(key: np.ndarray, count: int, bound: float) -> np.ndarray:
    """`fractions(key, count, np.float32) >= bound`, for a bound below 1."""
    out = np.empty(count, bool)
    for start in range(0, count, _CHUNK):
        part = out[start : start + _CHUNK]
        np.greater_equal(random.words(key, start, len(part)), _least_word(bound), out=part)
    return out


def _normals(key: np.ndarray, count: int, kind: Any) -> tuple[np.ndarray, int]:
    """Marsaglia's polar method, and the words that it took."""
    out, done, taken = np.empty(count + count % 2, kind), 0, 0
    while missing := (len(out) - done) // 2:
        tries = min(missing * 4 // 3 + 8, _CHUNK // 2)
        points = _write_fractions(np.empty(2 * tries, kind), random.words(key, taken, 2 * tries))
        points *= 2
        points -= 1
        x, y = points[::2], points[1::2]
        squares = x * x + y * y
        inside = np.flatnonzero((squares <= 1) & (squares > 0))[:missing]
        squares = squares.take(inside)
        # NumPy's float32 logarithm differs by processor, and the C library's is all but exact.
        factors = np.sqrt(np.log(squares, dtype=np.float64).astype(kind, copy=False) * -2 / squares)
        part = out[done : done + 2 * len(inside)]
        np.multiply(y.take(inside), factors, out=part[::2])
        np.multiply(x.take(inside), factors, out=part[1::2])
        done += len(part)
        taken += 2 * (int(inside[-1]) + 1 if done == len(out) else tries)
    return out[:count], taken


def normals(key: np.ndarray, count: int, kind: Any) -> np.ndarray:
    """With mean 0 and variance 1."""
    found = _found_ahead.pop((key.tobytes(), count, np.dtype(kind).name), None)
    return _normals(key, count, kind)[0] if found is None else found


def below(key: np.ndarray, count: int, bounds: Any) -> np.ndarray:
    """Integers from 0, a word for each. Of a bound far below 2**64, none is measurably likelier than another."""
    bounds = np.asarray(bounds, np.uint64)
    drawn = random.words(key, 0, count) // (np.uint64((1 << 64) - 1) // bounds)
    return np.minimum(drawn, bounds - np.uint64(1)).view(np.int64)  # type: ignore[no-any-return]


def permutation(key: np.ndarray, count: int) -> np.ndarray:
    """`std::shuffle`, which swaps each element in turn with one up to itself. One word serves two swaps."""
    if count < 2:
        return np.arange(count, dtype=np.int64)
    seconds = np.arange(1 + count % 2, count, 2, dtype=np.int64)
    partners = np.zeros(count, np.int64)
    partners[seconds - 1], partners[seconds] = np.divmod(below(key, len(seconds), seconds * (seconds + 1)), seconds + 1)
    # All swaps at once. A place ends with the element of the last swap that names it; failing one, with what its own
    # swap brought. That is the element of the swap before at the same partner, or else what the partner's own brought.
    places, steps = np.divmod(np.sort(partners * count + np.arange(count)), count)
    repeats = places[1:] == places[:-1]
    brought = np.full(count, -1, np.int64)
    brought[steps[1:][repeats]] = steps[:-1][repeats]
    brought[steps[places == steps]] = steps[places == steps]
    waiting = np.flatnonzero(brought < 0)
    while len(waiting):
        brought[waiting] = brought[partners[waiting]]
        waiting = waiting[brought[waiting] < 0]
    is_last = np.append(~repeats, True)
    brought[places[is_last]] = steps[is_last]
    return brought
