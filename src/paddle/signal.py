"""The short-time Fourier transform, and the framing that it is built on."""

from __future__ import annotations

from paddle import fft
from paddle.base.arguments import Name, api, one_of
from yuloh.core import dtypes
from yuloh.core.errors import ArgumentError
from yuloh.core.sizes import provably_less, provably_unequal
from yuloh.core.tensor import Tensor, array_of
from yuloh.ops import creation, diagonals, movement
from yuloh.ops import elementwise as ew


def _require_positive(op: str, **values: int) -> None:
    for name, value in values.items():
        if not isinstance(value, int) or value < 1:
            raise ArgumentError(f"{op}: {name} must be a positive integer, not {value!r}")


@api
def frame(x: Tensor, frame_length: int, hop_length: int, axis: int = -1, name: Name = None) -> Tensor:
    """Overlapping frames: `[..., frame_length, count]` along axis -1, or `[count, frame_length, ...]` along 0.

    >>> paddle.signal.frame(paddle.arange(5), 3, 2, axis=0).tolist()
    [[0, 1, 2], [2, 3, 4]]
    """
    _require_positive("frame", frame_length=frame_length, hop_length=hop_length)
    along = 0 if one_of("frame", "axis", axis, (0, -1)) == 0 else len(x.dims) - 1
    frames = diagonals.unfold(x, axis=along, size=frame_length, step=hop_length)
    return ew.assign(movement.move_axis(frames, -1, 1 if axis == 0 else -2))


@api
def overlap_add(x: Tensor, hop_length: int, axis: int = -1, name: Name = None) -> Tensor:
    """Add frames, laid out as `frame` gives them, back into one signal.

    >>> paddle.signal.overlap_add(paddle.ones([2, 3]), 2, axis=0).tolist()
    [1.0, 1.0, 2.0, 1.0, 1.0]
    """
    _require_positive("overlap_add", hop_length=hop_length, **{"the number of axes less 1": len(x.dims) - 1})
    along = 0 if one_of("overlap_add", "axis", axis, (0, -1)) == 0 else x.ndim - 2
    frames = movement.move_axis(x, 1 if axis == 0 else -2, -1)
    return diagonals.overlap_add(frames, (frames.dims[along] - 1) * hop_length + frames.dims[-1], along, hop_length)


def _window(op: str, window: Tensor | None, win_length: int | None, n_fft: int, dtype: dtypes.DType) -> Tensor:
    """The window, centered in `n_fft` elements."""
    length = n_fft if win_length is None else win_length
    if not 0 < length <= n_fft or (window is not None and window.dims != (length,)):
        raise ArgumentError(
            f"{op}: the window must be a vector of win_length ({length}) elements, at most n_fft ({n_fft})"
        )
    window = creation.full(shape=(length,), value=1, dtype=dtype) if window is None else window
    return movement.pad(window, paddings=(((n_fft - length) // 2, (n_fft - length + 1) // 2),), pad_value=0)


@api
def stft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    name: Name = None,
) -> Tensor:
    """The spectra of windowed frames of a signal or a batch of them, as `[..., frequencies, frames]`.

    >>> paddle.signal.stft(paddle.ones([64]), n_fft=16).shape
    paddle.Size([9, 17])
    """
    hop_length = n_fft // 4 if hop_length is None else hop_length
    _require_positive("stft", n_fft=n_fft, hop_length=hop_length)
    one_of("stft", "pad_mode", pad_mode, ("constant", "reflect"))
    if len(x.dims) not in (1, 2) or provably_less(x.dims[-1], n_fft):
        raise ArgumentError(f"stft: x {list(x.dims)} must be a signal, or a batch, of at least n_fft ({n_fft}) samples")
    window, half = _window("stft", window, win_length, n_fft, x.dtype), n_fft // 2
    if center and pad_mode == "reflect":
        x = movement.concat(x[..., half:0:-1], x, x[..., -2 : -half - 2 : -1], axis=x.ndim - 1)
    elif center:
        x = movement.pad(x, paddings=((0, 0),) * (x.ndim - 1) + ((half, half),), pad_value=0)
    frames = diagonals.unfold(x, axis=x.ndim - 1, size=n_fft, step=hop_length) * window
    if onesided and frames.dtype.is_complex:
        raise ArgumentError("stft: a complex signal or window has no one-sided spectrum; pass onesided=False")
    transform = fft.fft if frames.dtype.is_complex or onesided is False else fft.rfft
    return transform(frames, norm="ortho" if normalized else "backward").mT


@api
def istft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool = True,
    length: int | None = None,
    return_complex: bool = False,
    name: Name = None,
) -> Tensor:
    """The signal whose `stft` is closest to `x`, cut to `length` if that is given.

    >>> paddle.signal.istft(paddle.signal.stft(paddle.ones([64]), 16), 16).shape
    paddle.Size([64])
    """
    hop_length = n_fft // 4 if hop_length is None else hop_length
    _require_positive("istft", n_fft=n_fft, hop_length=hop_length)
    ew.require_kinds("istft", x.spec.dtype, "c")
    bins = n_fft // 2 + 1 if onesided else n_fft
    if x.ndim not in (2, 3) or provably_unequal(x.dims[-2], bins) or 0 in x.dims or hop_length > (win_length or n_fft):
        raise ArgumentError(
            f"istft: x {list(x.dims)} must be [..., {bins}, frames], with hops no longer than the window"
        )
    window = _window("istft", window, win_length, n_fft, dtypes.real_dtype(x.dtype))
    if onesided if return_complex else window.dtype.is_complex:
        raise ArgumentError("istft: return_complex needs onesided=False, and a complex window needs return_complex")
    frames = (fft.ifft if return_complex else fft.irfft)(x, n_fft, -2, "ortho" if normalized else "backward")
    signal = overlap_add(frames * window[:, None], hop_length)
    envelope = overlap_add(movement.expand((window * window)[:, None], shape=frames.dims[-2:]), hop_length)
    start = n_fft // 2 if center else 0
    kept = slice(start, (-start or None) if length is None else start + length)
    if not envelope.is_symbolic and (abs(array_of(envelope)[kept]) < 1e-11).any():
        raise ValueError("istft: the windows overlap to zero at some sample, so the signal cannot be recovered there")
    return signal[..., kept] / envelope[kept]
