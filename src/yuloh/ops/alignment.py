"""Losses that sum over every alignment of labels to frames. Each kernel returns the loss and its gradient."""

from __future__ import annotations

from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.op import composite, primitive
from yuloh.core.sizes import provably_unequal
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import full, iota
from yuloh.ops.elementwise import Grads
from yuloh.ops.indexing import take_along_axis
from yuloh.ops.math import logaddexp, logsumexp
from yuloh.ops.movement import broadcast, pad, reshape
from yuloh.ops.rerun import Bound, differentiate_as, pull_back_by_rerun
from yuloh.ops.scan import shifted

_NEVER = -1e30


def _checked(
    name: str, labels: np.ndarray, frames: np.ndarray, counts: np.ndarray, time: int, classes: int, blank: int
) -> np.ndarray:
    """`labels`, with blanks for the padding."""
    if ((frames < 0) | (frames > time) | (counts < 0) | (counts > labels.shape[1])).any():
        raise ValueError(f"{name}: the lengths must be within the {time} frames and the {labels.shape[1]} labels given")
    labels = np.where(np.arange(labels.shape[1]) < counts[:, None], labels, blank)
    if not 0 <= blank < classes or ((labels < 0) | (labels >= classes)).any():
        raise ValueError(f"{name}: the labels and the blank ({blank}) must be in [0, {classes})")
    return labels


def _shifted(x: np.ndarray, by: int) -> np.ndarray:
    out = np.roll(x, by, -1)
    out[..., slice(by) if by > 0 else slice(by, None)] = -np.inf
    return out


@primitive(widen=True)
def ctc(logs: Spec, labels: Spec, frames: Spec, counts: Spec, *, blank: int) -> list[Spec]:
    """`logs` holds log-probabilities [time, batch, classes]. An impossible sample costs infinity, with no gradient."""
    if logs.ndim != 3 or labels.ndim != 2:
        raise ValueError(
            f"ctc_loss: needs scores [time, batch, classes] and labels [batch, length], not {logs} and {labels}"
        )
    return [Spec((logs.shape[1],), logs.dtype), logs]


@ctc.kernel
def _ctc_numpy(logs: np.ndarray, labels: np.ndarray, frames: np.ndarray, counts: np.ndarray, *, blank: int) -> Any:
    (time, batch, classes), frames, counts = logs.shape, frames.ravel(), counts.ravel()
    path = np.full((batch, 2 * labels.shape[1] + 1), blank)
    path[:, 1::2] = _checked("ctc_loss", labels, frames, counts, time, classes, blank)
    emitted = np.take_along_axis(logs, path[None], 2).astype(np.float64)
    emitted[np.arange(time)[:, None] >= frames] = -np.inf  # the padding may hold anything
    skip = np.where(path != np.roll(path, 2, 1), 0, -np.inf)  # over a blank, between labels that differ
    place = np.arange(path.shape[1])
    ending = np.where((place == 2 * counts[:, None]) | (place == 2 * counts[:, None] - 1), 0, -np.inf)
    ahead, behind = np.full((2, time + 1, *path.shape), -np.inf)
    ahead[0, :, 0] = 0
    for step in range(time):
        now = ahead[step]
        ahead[step + 1] = np.logaddexp(np.logaddexp(now, _shifted(now, 1)), _shifted(now, 2) + skip) + emitted[step]
    for step in reversed(range(time + 1)):
        if step < time:
            then = behind[step + 1] + emitted[step]
            behind[step] = np.logaddexp(np.logaddexp(then, _shifted(then, -1)), _shifted(then + skip, -2))
        behind[step, frames == step] = ending[frames == step]
    total = behind[0, :, 0]
    visits = np.exp(ahead[1:] + behind[1:] - np.where(np.isfinite(total), total, 0)[:, None])
    slope = np.zeros(logs.shape)
    np.subtract.at(slope, (np.arange(time)[:, None, None], np.arange(batch)[:, None], path), visits)
    return -total, slope


@primitive(widen=True)
def rnnt(logs: Spec, labels: Spec, frames: Spec, counts: Spec, *, blank: int, fastemit_lambda: float) -> list[Spec]:
    """`logs` holds log-probabilities [batch, time, labels + 1, classes]."""
    if logs.ndim != 4 or labels.ndim != 2 or provably_unequal(logs.shape[2], labels.shape[1] + 1):
        raise ValueError(
            f"rnnt_loss: needs scores [batch, time, n + 1, classes] and labels [batch, n], not {logs} and {labels}"
        )
    return [Spec((logs.shape[0],), logs.dtype), logs]


@rnnt.kernel
def _rnnt_numpy(logs: np.ndarray, labels: Any, frames: Any, counts: Any, *, blank: int, fastemit_lambda: float) -> Any:
    batch, time, width, classes = logs.shape
    labels = _checked("rnnt_loss", labels, frames, counts, time, classes, blank)[:, None, :, None]
    # The lattice has a last row and column that no path reaches, which the index -1 also reads.
    wait, emit, ahead, behind = np.full((4, batch, time + 1, width + 1), -np.inf)
    wait[:, :time, :width] = logs[..., blank]
    emit[:, :time, : width - 1] = np.take_along_axis(logs[:, :, :-1], labels, 3)[..., 0]
    frames, counts = frames.reshape(batch, 1, 1), counts.reshape(batch, 1, 1)
    frame, place = np.ogrid[: time + 1, : width + 1]
    wait[(frame >= frames) | (place > counts)] = emit[(frame >= frames) | (place >= counts)] = -np.inf
    ahead[:, 0, 0] = behind[(frame == frames) & (place == counts)] = 0
    diagonals = [(t := np.arange(max(k - width + 1, 0), min(k + 1, time)), k - t) for k in range(time + width - 1)]
    for t, u in diagonals[1:]:
        ahead[:, t, u] = np.logaddexp(ahead[:, t - 1, u] + wait[:, t - 1, u], ahead[:, t, u - 1] + emit[:, t, u - 1])
    for t, u in reversed(diagonals):
        onward = np.logaddexp(wait[:, t, u] + behind[:, t + 1, u], emit[:, t, u] + behind[:, t, u + 1])
        behind[:, t, u] = np.maximum(behind[:, t, u], onward)  # which keeps the end of a short sample
    total = behind[:, 0, 0]
    reach, slope = ahead - np.where(np.isfinite(total), total, 0)[:, None, None], np.zeros(logs.shape)
    by_emit = -(1 + fastemit_lambda) * np.exp((reach + emit)[:, :time, : width - 1] + behind[:, :time, 1:width])
    np.put_along_axis(slope[:, :, :-1], labels, by_emit[..., None], 3)
    slope[..., blank] -= np.exp((reach + wait)[:, :time, :width] + behind[:, 1:, :width])
    return -total, slope


@composite()
def ctc_pull(grad: Tensor, slope: Tensor, *operands: Tensor, blank: int) -> Tensor:
    """The gradient of `ctc`. It takes that op's operands too, for its own gradient."""
    return slope * reshape(grad, shape=(slope.dims[1], 1))


@composite()
def rnnt_pull(grad: Tensor, slope: Tensor, *operands: Tensor, blank: int, fastemit_lambda: float) -> Tensor:
    """The same for `rnnt`."""
    return slope * reshape(grad, shape=(slope.dims[0], 1, 1, 1))


@ctc.gradient
def _ctc_vjp(grads: Any, *operands: Tensor, out: Any, **attrs: Any) -> Grads:
    return ctc_pull(grads[0], out[1], *operands, **attrs), None, None, None


@rnnt.gradient
def _rnnt_vjp(grads: Any, *operands: Tensor, out: Any, **attrs: Any) -> Grads:
    return rnnt_pull(grads[0], out[1], *operands, **attrs), None, None, None


# The same sums in ops, which are slower but have derivatives of any order.


def _possible(logs: Tensor, counts: Tensor) -> Tensor:
    """In float64, with a floor in place of minus infinity, and of whatever lies in the padding."""
    return ew.where(counts & (logs > _NEVER), ew.to(logs, dtypes.float64), _NEVER)


def _later(x: Tensor) -> Tensor:
    return shifted(x, 1, _NEVER)


def _loss(total: Tensor, like: Tensor) -> list[Tensor]:
    return [ew.to(ew.where(total > _NEVER / 2, -total, 0), like.dtype)]


def _ctc_in_ops(logs: Tensor, labels: Tensor, frames: Tensor, counts: Tensor, *, blank: int) -> list[Tensor]:
    time, batch, _ = logs.dims
    frames, counts = (reshape(x, shape=(batch, 1)) for x in (frames, counts))
    place = iota(size=2 * labels.dims[1] + 1, dtype=dtypes.int64)
    padded = pad(labels, paddings=((0, 0), (0, 1)), pad_value=blank)
    path = ew.where(ew.equal(place % 2, 1) & (place < 2 * counts), padded[:, place // 2], blank)
    may_skip = ew.not_equal(path, shifted(shifted(path, 1, blank), 1, blank))
    ahead = _possible(full(shape=(batch, 1), value=0, dtype=logs.dtype), ew.equal(place, 0))
    for step in range(time):
        reached = logaddexp(logaddexp(ahead, _later(ahead)), ew.where(may_skip, _later(_later(ahead)), _NEVER))
        emitted = _possible(take_along_axis(logs[step], path, axis=1), frames > step)
        ahead = ew.where(frames > step, reached + emitted, ahead)
    is_end = ew.equal(place, 2 * counts) | ew.equal(place, 2 * counts - 1)
    return _loss(logsumexp(ew.where(is_end, ahead, _NEVER), axis=(1,), keepdim=False), logs)


def _rnnt_in_ops(
    waits: Tensor, emits: Tensor, labels: Tensor, frames: Tensor, counts: Tensor, *, blank: int
) -> list[Tensor]:
    """The log-probabilities come twice, for blanks and for labels. Each step takes a diagonal of the lattice."""
    batch, time, width, _ = waits.dims
    frames, counts = (reshape(x, shape=(batch, 1)) for x in (frames, counts))
    place = iota(size=width, dtype=dtypes.int64)
    labels = ew.where(place < counts, pad(labels, paddings=((0, 0), (0, 1)), pad_value=blank), blank)
    chosen = broadcast(labels[:, None, :, None], (batch, time, width, 1))
    wait, emit = waits[..., blank], take_along_axis(emits, chosen, axis=3)[..., 0]
    ahead = _possible(full(shape=(batch, 1), value=0, dtype=waits.dtype), ew.equal(place, 0))
    for step in range(time + width - 1):
        frame = step - place
        row, is_inside = ew.clamp(frame, 0, time - 1), (frame >= 0) & (frame < frames)
        waited = ahead + _possible(wait[:, row, place], is_inside & (place <= counts))
        emitted = ahead + _possible(emit[:, row, place], is_inside & (place < counts))
        ahead = ew.where(frames + counts > step, logaddexp(waited, _later(emitted)), ahead)
    return _loss(take_along_axis(ahead, counts, axis=1)[:, 0], waits)


def _ctc_pull_in_ops(grad: Tensor, _slope: Tensor, *operands: Tensor, blank: int) -> list[Tensor]:
    of = Bound(_ctc_in_ops, (("blank", blank),))
    return list(pull_back_by_rerun(*operands, grad, of=of, wanted=(True, False, False, False)))


def _rnnt_pull_in_ops(
    grad: Tensor, _slope: Tensor, logs: Tensor, *others: Tensor, blank: int, fastemit_lambda: float
) -> list[Tensor]:
    of, wanted = Bound(_rnnt_in_ops, (("blank", blank),)), (True, True, False, False, False)
    by_waits, by_emits = pull_back_by_rerun(logs, logs, *others, grad, of=of, wanted=wanted)
    return [by_waits + by_emits * (1 + fastemit_lambda)]


differentiate_as(ctc_pull, _ctc_pull_in_ops)
differentiate_as(rnnt_pull, _rnnt_pull_in_ops)
