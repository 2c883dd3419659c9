"""Windows, the mel scale and decibels, as librosa defines them."""

from __future__ import annotations

import math
from typing import Any

import paddle
from paddle.base.arguments import DTypeLike
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew

__all__ = [
    "compute_fbank_matrix",
    "create_dct",
    "fft_frequencies",
    "get_window",
    "hz_to_mel",
    "mel_frequencies",
    "mel_to_hz",
    "power_to_db",
]

# Slaney's scale is linear up to 1000 Hz, which is 15 mels, and logarithmic from there.
_KNEE_HZ, _KNEE_MEL, _LOG_STEP = 1000.0, 15.0, math.log(6.4) / 27


def get_window(window: Any, win_length: int, fftbins: bool = True, dtype: DTypeLike = "float64") -> Tensor:
    """One of SciPy's windows, by its name or a tuple of its name and parameters. With `fftbins` it is periodic.

    >>> paddle.audio.functional.get_window("hann", 4).round(3).tolist()
    [0.0, 0.5, 1.0, 0.5]
    """
    from scipy import signal

    return paddle.to_tensor(signal.get_window(window, win_length, fftbins), dtype)


def hz_to_mel(freq: Any, htk: bool = False) -> Any:
    """A number or tensor of frequencies on Slaney's mel scale, or on HTK's.

    >>> round(paddle.audio.functional.hz_to_mel(6400.0), 6)
    42.0
    """
    if not isinstance(freq, Tensor):
        return float(hz_to_mel(paddle.to_tensor(freq, "float64"), htk))
    if htk:
        return 2595 * paddle.log10(1 + freq / 700)
    high = _KNEE_MEL + ew.log(ew.maximum(freq / _KNEE_HZ, 1)) / _LOG_STEP
    return ew.where(freq > _KNEE_HZ, high, freq * (_KNEE_MEL / _KNEE_HZ))


def mel_to_hz(mel: Any, htk: bool = False) -> Any:
    """The inverse of `hz_to_mel`."""
    if not isinstance(mel, Tensor):
        return float(mel_to_hz(paddle.to_tensor(mel, "float64"), htk))
    if htk:
        return 700 * (10 ** (mel / 2595) - 1)
    return ew.where(mel > _KNEE_MEL, _KNEE_HZ * ew.exp(_LOG_STEP * (mel - _KNEE_MEL)), mel * (_KNEE_HZ / _KNEE_MEL))


def mel_frequencies(
    n_mels: int = 64, f_min: float = 0.0, f_max: float = 11025.0, htk: bool = False, dtype: DTypeLike = "float32"
) -> Tensor:
    """Frequencies that are evenly spaced in mels."""
    low, high = (hz_to_mel(paddle.full([], edge, "float64"), htk) for edge in (f_min, f_max))
    return mel_to_hz(low + (high - low) * paddle.linspace(0, 1, n_mels, "float64"), htk).astype(dtype)


def fft_frequencies(sr: int, n_fft: int, dtype: DTypeLike = "float32") -> Tensor:
    """The frequency of each bin of a one-sided transform."""
    return paddle.linspace(0, sr / 2, 1 + n_fft // 2, dtype)


def compute_fbank_matrix(
    sr: int,
    n_fft: int,
    n_mels: int = 64,
    f_min: float = 0.0,
    f_max: float | None = None,
    htk: bool = False,
    norm: Any = "slaney",
    dtype: DTypeLike = "float32",
) -> Tensor:
    """Triangular filters [n_mels, bins], each of equal area ("slaney"), of unit p-norm (a number), or of peak 1."""
    edges = mel_frequencies(n_mels + 2, f_min, sr / 2 if f_max is None else f_max, htk, "float64")[:, None]
    low, peak, high, bins = edges[:-2], edges[1:-1], edges[2:], fft_frequencies(sr, n_fft, "float64")
    weights = ew.maximum(ew.minimum((bins - low) / (peak - low), (high - bins) / (high - peak)), 0)
    if norm == "slaney":
        weights = weights * 2 / (high - low)
    elif isinstance(norm, (int, float)):
        weights = paddle.nn.functional.normalize(weights, norm, -1)
    elif norm is not None:
        raise ValueError(f"compute_fbank_matrix: norm must be 'slaney', a number or None, not {norm!r}")
    return weights.astype(dtype)


def power_to_db(spect: Tensor, ref_value: float = 1.0, amin: float = 1e-10, top_db: float | None = 80.0) -> Tensor:
    """`10 * log10(spect / ref_value)`, with both at least `amin`, and no more than `top_db` below its peak."""
    if amin <= 0 or ref_value <= 0 or (top_db is not None and top_db < 0):
        raise ValueError(f"power_to_db: amin ({amin}), ref_value ({ref_value}) and top_db ({top_db}) must be positive")
    levels = 10 * (paddle.log10(ew.maximum(spect, amin)) - math.log10(max(ref_value, amin)))
    return levels if top_db is None else ew.maximum(levels, levels.max() - top_db)


def create_dct(n_mfcc: int, n_mels: int, norm: str | None = "ortho", dtype: DTypeLike = "float32") -> Tensor:
    """The matrix [n_mels, n_mfcc] of the DCT-II."""
    if norm not in (None, "ortho"):
        raise ValueError(f"create_dct: norm must be 'ortho' or None, not {norm!r}")
    if n_mels == 0:
        raise ZeroDivisionError("create_dct: n_mels must not be 0")
    orders = paddle.arange(n_mfcc, dtype="float64")
    waves = ew.cos((paddle.arange(n_mels, dtype="float64")[:, None] + 0.5) * orders * (math.pi / n_mels))
    return (waves * (2 if norm is None else ew.sqrt((ew.sign(orders) + 1) / n_mels))).astype(dtype)
