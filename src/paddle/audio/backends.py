"""Reading and writing WAV files."""

from __future__ import annotations

import io
import os
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import paddle
from yuloh.core.tensor import Tensor

__all__ = ["get_current_backend", "list_available_backends", "set_backend"]


@dataclass
class AudioInfo:
    sample_rate: int
    num_frames: int
    num_channels: int
    bits_per_sample: int
    encoding: str


def get_current_backend() -> str:
    return "wave_backend"


def list_available_backends() -> list[str]:
    return [get_current_backend()]


def set_backend(backend_name: str) -> None:
    """Choose among `list_available_backends`."""
    if backend_name not in list_available_backends():
        raise NotImplementedError(f"set_backend: {backend_name!r} is not among {list_available_backends()}")


def _read(filepath: Any) -> tuple[AudioInfo, np.ndarray]:
    from scipy.io import wavfile

    data = filepath.read() if hasattr(filepath, "read") else Path(filepath).read_bytes()
    try:
        rate, samples = wavfile.read(io.BytesIO(data))
        (bits,) = struct.unpack_from("<H", data, data.index(b"fmt ") + 22)
    except (ValueError, struct.error, UnboundLocalError) as error:
        raise NotImplementedError(f"{filepath} is not a WAV file of plain samples: {error}") from None
    samples = samples if samples.ndim == 2 else samples[:, None]
    encoding = {"i": "PCM_S", "u": "PCM_U", "f": "PCM_F"}[samples.dtype.kind]
    return AudioInfo(rate, len(samples), samples.shape[1], bits, encoding), samples


def info(filepath: Any) -> AudioInfo:
    """The rate, length and format of a WAV file."""
    return _read(filepath)[0]


def load(
    filepath: Any, frame_offset: int = 0, num_frames: int = -1, normalize: bool = True, channels_first: bool = True
) -> tuple[Tensor, int]:
    """The samples of a WAV file in float32, from -1 to 1 if `normalize`; and their rate."""
    about, samples = _read(filepath)
    values = samples[frame_offset : None if num_frames == -1 else frame_offset + num_frames].astype(np.float32)
    if normalize and about.encoding != "PCM_F":
        values = values / np.float32(1 << (8 * samples.itemsize - 1)) - (about.encoding == "PCM_U")
    return paddle.to_tensor(values.T if channels_first else values), about.sample_rate


def save(
    filepath: Any,
    src: Tensor,
    sample_rate: int,
    channels_first: bool = True,
    encoding: str | None = None,
    bits_per_sample: int | None = 16,
) -> None:
    """Write 16-bit samples. Floats are taken from -1 to 1, and clipped there."""
    from scipy.io import wavfile

    if src.ndim != 2 or bits_per_sample not in (None, 16) or encoding not in (None, "PCM_S", "PCM_16", "PCM16"):
        raise ValueError(f"audio.save: writes 16-bit PCM from a tensor of two axes, not {list(src.dims)}")
    samples = (src.astype("float32") * 32768 if src.dtype.is_inexact else src).numpy().clip(-32768, 32767)
    target = filepath if hasattr(filepath, "write") else os.fspath(filepath)
    wavfile.write(target, sample_rate, (samples.T if channels_first else samples).astype(np.int16))
