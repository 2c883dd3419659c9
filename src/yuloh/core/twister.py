"""The words of C++'s `mt19937_64`, from any position. They depend on nothing but the seed and that position."""

from __future__ import annotations

import collections
import functools
import itertools
import pkgutil
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

DEGREE, HALF = 312, 156  # words of state
MATRIX, LOW_BITS = 0xB5026F5AA96619E9, (1 << 31) - 1
# Each step mixes in the word's own bits, shifted to the left or with a negative count to the right, and masked.
TEMPERING = ((-29, 0x5555555555555555), (17, 0x71D67FFFEDA60000), (37, 0xFFF7EEE000000000), (-43, (1 << 64) - 1))

_BITS = 19937
_FARTHEST_WALK = 1 << 30  # words; beyond that, jumping is quicker
_BLOCKS_WORTH_COMPILING = 2048
_STRIDE = DEGREE << 10
_MILESTONE_BITS = 20

_blocks_twisted = itertools.count()


class Seed(NamedTuple):
    number: int
    is_spread: bool  # by `std::seed_seq`, as for Paddle's generator. An op's own seed is not


class _Stretch(NamedTuple):
    seed: Seed
    start: int
    words: np.ndarray
    state: np.ndarray  # at its end


# Where the latest draws ended, and a few older places, from which a backward pass can draw the same again.
_recent: collections.deque[_Stretch] = collections.deque(maxlen=64)
_milestones: collections.deque[_Stretch] = collections.deque(maxlen=512)


def _spread(number: int) -> np.ndarray:
    """The state that `std::seed_seq` makes of one number."""
    count, mask = 2 * DEGREE, 0xFFFFFFFF
    halves, near, far = [0x8B8B8B8B] * count, (count - 11) // 2, (count - 11) // 2 + 11
    for k in range(count):
        mixed = halves[k] ^ halves[(k + near) % count] ^ halves[k - 1]
        first = 1664525 * (mixed ^ mixed >> 27) & mask
        halves[k] = second = first + {0: 1, 1: 1 + number}.get(k, k) & mask
        halves[(k + near) % count] = halves[(k + near) % count] + first & mask
        halves[(k + far) % count] = halves[(k + far) % count] + second & mask
    for k in range(count):
        mixed = halves[k] + halves[(k + near) % count] + halves[k - 1] & mask
        first = 1566083941 * (mixed ^ mixed >> 27) & mask
        halves[k] = second = first - k & mask
        halves[(k + near) % count] ^= first
        halves[(k + far) % count] ^= second
    return np.array(halves, np.uint32).view(np.uint64)


@functools.lru_cache(64)
def _first_state(seed: Seed) -> np.ndarray:
    if seed.is_spread:
        return _spread(seed.number)
    words = [seed.number]
    for k in range(1, DEGREE):
        words.append((6364136223846793005 * (words[-1] ^ words[-1] >> 62) + k) % (1 << 64))
    return np.array(words, np.uint64)


def _untempered(state: np.ndarray, blocks: int) -> np.ndarray:
    """The state, and the words that follow it."""
    words = np.concatenate([state, np.empty(blocks * DEGREE, np.uint64)])
    low, one, matrix = np.uint64(LOW_BITS), np.uint64(1), np.uint64(MATRIX)
    for at in range(0, blocks * DEGREE, HALF):
        joined = words[at : at + HALF] & ~low | words[at + 1 : at + HALF + 1] & low
        words[at + DEGREE : at + DEGREE + HALF] = (
            words[at + HALF : at + DEGREE] ^ joined >> one ^ (joined & one) * matrix
        )
    return words


def fill_in_numpy(out: np.ndarray, state: np.ndarray) -> np.ndarray:
    """Write whole blocks of the words that follow `state`, and return the state after them."""
    words = _untempered(state, len(out) // DEGREE)
    out[:] = words[DEGREE:]
    for shift, mask in TEMPERING:
        out ^= (out << np.uint64(shift) if shift > 0 else out >> np.uint64(-shift)) & np.uint64(mask)
    return words[-DEGREE:].copy()


def _fill(out: np.ndarray, state: np.ndarray) -> np.ndarray:
    """A short script does not load the compiler for this."""
    if "yuloh.compiler.jit" not in sys.modules:
        if all(next(_blocks_twisted) < _BLOCKS_WORTH_COMPILING for _ in range(len(out) // DEGREE)):
            return fill_in_numpy(out, state)
    return _compiled()(out, state)


@functools.cache
def _compiled() -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    return pkgutil.resolve_name("yuloh.devices.cpu.twister:filler")()  # type: ignore[no-any-return]


@functools.cache
def _recurrence() -> int:
    """The characteristic polynomial, by the method of Berlekamp and Massey. Its bits are the coefficients."""
    bits = _untempered(_first_state(Seed(1, False)), 2 * _BITS // DEGREE + 1)[DEGREE:] & np.uint64(1)
    found, before, length, gap, seen = 1, 1, 0, 1, 0
    for at, bit in enumerate(bits.tolist()):
        seen = seen << 1 | bit
        if (found & seen).bit_count() & 1:
            corrected = found ^ before << gap
            if 2 * length <= at:
                before, length, gap = found, at + 1 - length, 0
            found = corrected
        gap += 1
    return int(f"{found:0{_BITS + 1}b}"[::-1], 2)


def jumped(state: np.ndarray, distance: int) -> np.ndarray:
    """The state that many words on, as a sum of the states just ahead (Haramoto et al., 2008)."""
    modulus, power = _recurrence(), 1
    for digit in f"{distance:b}":
        power = int("0".join(f"{power:b}"), 2) << int(digit)  # squaring spreads the coefficients
        while (excess := power.bit_length() - 1 - _BITS) >= 0:
            power ^= modulus << excess
    ahead = np.lib.stride_tricks.sliding_window_view(_untempered(state, _BITS // DEGREE + 1), DEGREE)
    return np.bitwise_xor.reduce(ahead[[at for at, bit in enumerate(f"{power:b}"[::-1]) if bit == "1"]])  # type: ignore[no-any-return]


def _stretch_at(seed: Seed, start: int) -> _Stretch:
    """One that holds that position, or ends less than a block before it."""
    nearest = None
    for known in (_recent, _milestones):
        for each in reversed(tuple(known)):
            if each.seed == seed and each.start <= start:
                if start < each.start + len(each.words) + DEGREE:
                    return each  # type: ignore[no-any-return]
                nearest = each if nearest is None or each.start > nearest.start else nearest
    end, state = (0, _first_state(seed)) if nearest is None else (nearest.start + len(nearest.words), nearest.state)
    if start - end > _FARTHEST_WALK:
        end, state = start, jumped(state, start - end)
    while step := min((start - end) // DEGREE * DEGREE, _STRIDE):
        end, state = end + step, _fill(np.empty(step, np.uint64), state)
    found = _Stretch(seed, end, np.empty(0, np.uint64), state)
    _milestones.append(found)
    return found


def words(seed: Seed, start: int, count: int) -> np.ndarray:
    """They must not be written to."""
    _, first, held, state = _stretch_at(seed, start)
    skipped = start - first
    if (missing := skipped + count - len(held)) > 0:
        out = np.empty(len(held) + missing + -missing % DEGREE, np.uint64)
        out[: len(held)] = held
        held, state = out, _fill(out[len(held) :], state)
        _recent.append(left := _Stretch(seed, start + count, held[skipped + count :].copy(), state))
        if left.start >> _MILESTONE_BITS > first >> _MILESTONE_BITS:
            _milestones.append(left)
    return held[skipped : skipped + count]
