"""Choosing the magnitude that the highest level stands for, from the values that were seen."""

from __future__ import annotations

import numpy as np
from scipy.special import rel_entr


class Magnitudes:
    """A histogram of magnitudes, whose range doubles until they fit."""

    def __init__(self, bins: int = 2048) -> None:
        self.counts, self.limit, self.peak = np.zeros(bins + bins % 2), 0.0, 0.0

    def add(self, values: np.ndarray) -> None:
        magnitudes = np.abs(values, dtype=np.float32)
        self.peak = max(float(magnitudes.max(initial=0)), self.peak)
        if not np.isfinite(self.peak):
            raise ValueError("a tensor holds NaN or infinity, so it has no range to quantize")
        self.limit = self.limit or self.peak
        while self.limit < self.peak:
            merged = self.counts.reshape(-1, 2).sum(1)
            self.counts, self.limit = np.concatenate([merged, np.zeros_like(merged)]), 2 * self.limit
        # Zeros are exact at any scale, and after a ReLU they would outweigh all else.
        self.counts += np.histogram(magnitudes[magnitudes > 0], len(self.counts), (0, self.limit or 1))[0]

    def _edge(self, bins: int) -> float:
        return min(bins * self.limit / len(self.counts), self.peak)

    def percentile(self, share: float) -> float:
        return self._edge(int(np.searchsorted(self.counts.cumsum(), share * self.counts.sum())) + 1)

    def least_squares(self, bits: int) -> float:
        """Where clipping and rounding together give the least squared error."""
        top, middles = (1 << bits - 1) - 1, (np.arange(len(self.counts)) + 0.5) * self.limit / len(self.counts)
        options = np.linspace(0.3, 1, 71)[:, None] * self.peak
        errors = np.where(middles > options, (middles - options) ** 2, (options / top) ** 2 / 12)
        return float(options[(errors @ self.counts).argmin(), 0])

    def least_divergence(self, bits: int) -> float:
        """Where the levels lose the least information (Migacz, 2017), in the upper half of the range."""
        levels, used = 1 << bits - 1, len(np.trim_zeros(self.counts, "b"))

        def divergence(bins: int) -> float:
            kept, level = self.counts[:bins], np.arange(bins) * levels // bins
            clipped = np.append(kept[:-1], self.counts[bins - 1 :].sum())
            spread = (np.bincount(level, kept) / np.bincount(level, clipped > 0).clip(1))[level] * (clipped > 0)
            return rel_entr(clipped / clipped.sum(), spread / max(spread.sum(), 1)).sum()

        return self._edge(min(range(used, max(used // 2, levels), -1), key=divergence, default=used))


def channel_peaks(weight: np.ndarray, axis: int | None) -> np.ndarray:
    """The greatest magnitude at each position along `axis`, or of all, as a vector."""
    rows = weight.reshape(1, -1) if axis is None else np.moveaxis(weight, axis, 0).reshape(weight.shape[axis], -1)
    return np.abs(rows, dtype=np.float32).max(1).clip(1e-8)
