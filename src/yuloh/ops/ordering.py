"""Stable orders of NumPy arrays, along their last axis. Ties keep their order, and NaN counts as largest."""

from __future__ import annotations

import numpy as np

_LEAST_PACKED = 256  # elements
_LONG = 8192  # of a line that repays a pass of its own
_LEAST_SIFTED = 128  # of a line
_SIEVE = 8  # samples for each element that is wanted


def order(keys: np.ndarray, descending: bool = False) -> np.ndarray:
    size = keys.shape[-1]
    found = np.empty(keys.shape, np.int64)
    if size < _LONG:
        return _sort_into(found, keys, descending)
    for index in np.ndindex(keys.shape[:-1]):
        line = keys[index]
        differs = line != line[size // 2]
        if np.count_nonzero(differs) > size // 2:
            _sort_into(found[index], line, descending)
            continue
        # Most are equal, as in the probabilities that a top-k filter has left.
        others = np.flatnonzero(differs)
        others = others[_sort_into(np.empty(len(others), np.int64), line[others], descending)]
        lower = np.count_nonzero(line[others] < line[size // 2])
        ahead = len(others) - lower if descending else lower
        np.concatenate([others[:ahead], np.flatnonzero(~differs), others[ahead:]], out=found[index])
    return found


def _sort_into(out: np.ndarray, keys: np.ndarray, descending: bool) -> np.ndarray:
    """NumPy's vectorised sort is several times quicker than its stable one, so each key is packed with its position."""
    size = keys.shape[-1]
    if keys.dtype not in (np.float32, np.int32) or keys.size <= _LEAST_PACKED or size >= 1 << 31:
        found = np.argsort(keys[..., ::-1] if descending else keys, kind="stable")
        out[...] = size - 1 - found[..., ::-1] if descending else found
        return out
    # Fresh memory for each step would cost more than the sort.
    ranks = (keys + keys.dtype.type(0)).view(np.int32)  # -0 becomes 0
    if keys.dtype == np.float32:
        flips = np.right_shift(ranks, 31, out=out.reshape(-1).view(np.int32)[: keys.size].reshape(keys.shape))
        flips &= 0x7FFFFFFF
        ranks ^= flips
        np.copyto(ranks, 0x7FFFFFFF, where=np.isnan(keys))
    out[...] = np.invert(ranks, out=ranks) if descending else ranks
    del ranks
    out <<= 32
    out |= np.arange(size, dtype=np.int32)
    out.sort()
    out &= 0xFFFFFFFF
    return out


def first(keys: np.ndarray, k: int, descending: bool) -> np.ndarray:
    """The first `k` of `order`. Only what is as good as the `k`th best of a sample is sorted."""
    size = keys.shape[-1]
    if not k:
        return np.empty((*keys.shape[:-1], 0), np.int64)
    if 4 * k > size or size <= _LEAST_SIFTED or keys.size <= 1024:
        return order(keys, descending)[..., :k].copy()
    sample = lines = keys.reshape(-1, size)
    width = max(_SIEVE * k, 512)
    if size >= 4 * width:
        folded = lines[:, : size - size % width].reshape(len(lines), -1, width)
        sample = folded.max(1) if descending else folded.min(1)
    at = sample.shape[1] - k if descending else k - 1
    edge = np.partition(sample, at)[:, at, None]
    rows, places = np.divmod(np.flatnonzero(~(lines < edge if descending else lines > edge)), size)
    ranked = order(lines[rows, places], descending)
    ranked = ranked[np.argsort(rows[ranked], kind="stable")]
    starts = np.searchsorted(rows, np.arange(len(lines)))
    return places[ranked[starts[:, None] + np.arange(k)]].reshape(*keys.shape[:-1], k)  # type: ignore[no-any-return]
