"""Sequences laid end to end along the first axis, beside a tensor of their lengths."""

from __future__ import annotations

from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.op import primitive
from yuloh.core.sizes import Dim, numel, provably_unequal, unknown
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import iota
from yuloh.ops.lookup import take
from yuloh.ops.movement import pad, reshape, unsqueeze
from yuloh.ops.scan import cumsum


@primitive()
def row_places(lengths: Spec, *, rows: Dim) -> list[Spec]:
    """For each row, which sequence it is in, and at which step."""
    return [Spec((rows,), dtypes.int64)] * 2


@row_places.kernel
def _row_places_numpy(lengths: np.ndarray, *, rows: int) -> tuple[np.ndarray, np.ndarray]:
    if lengths.sum() != rows or (lengths < 0).any():
        raise ValueError(f"sequences of lengths {lengths.tolist()} do not make up {rows} rows")
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(rows) - (lengths.cumsum() - lengths)[owners]


def starts_of(lengths: Tensor) -> Tensor:
    return cumsum(lengths, axis=0, exclusive=True, reverse=False)


def rows_at(x: Tensor, at: Tensor, valid: Tensor, fill: Any = 0) -> Tensor:
    """The rows of `x` at `at` where `valid` holds, and `fill` elsewhere."""
    spare = pad(x, paddings=((1, 0), *[(0, 0)] * (x.ndim - 1)), pad_value=0)
    rows = take(spare, ew.where(valid, at + 1, 0), axis=0)
    return ew.to(ew.where(reshape(valid, shape=(*valid.dims, *[1] * (x.ndim - 1))), rows, fill), x.dtype)


def padded(x: Tensor, lengths: Tensor, width: Dim, fill: Any = 0) -> Tensor:
    """[sequences, width, ...], with `fill` after each one's end."""
    steps = iota(size=width, dtype=dtypes.int64)
    return rows_at(x, unsqueeze(starts_of(lengths), axis=(1,)) + steps, steps < unsqueeze(lengths, axis=(1,)), fill)


def packed(x: Tensor, lengths: Tensor, rows: Dim) -> Tensor:
    """The inverse of `padded`."""
    owners, steps = row_places(lengths, rows=rows)
    return take(reshape(x, shape=(numel(x.dims[:2]), *x.dims[2:])), owners * x.dims[1] + steps, axis=0)


def neighbours(x: Tensor, lengths: Tensor, start: int, count: int, fill: Any = 0) -> Tensor:
    """[rows, count, ...]: for each row, those from `start` steps later in its sequence, or `fill`."""
    owners, steps = (unsqueeze(each, axis=(1,)) for each in row_places(lengths, rows=x.dims[0]))
    by = iota(size=count, dtype=dtypes.int64) + start
    valid = (steps + by >= 0) & (steps + by < take(lengths, owners, axis=0))
    return rows_at(x, unsqueeze(iota(size=x.dims[0], dtype=dtypes.int64), axis=(1,)) + by, valid, fill)


def shifted(x: Tensor, lengths: Tensor, by: int, fill: Any = 0) -> Tensor:
    """For each row, the one `by` steps later in its sequence, or `fill`."""
    return reshape(neighbours(x, lengths, by, 1, fill), shape=x.dims)


def backwards(x: Tensor, lengths: Tensor) -> Tensor:
    """Each sequence from its end."""
    owners, steps = row_places(lengths, rows=x.dims[0])
    return take(x, take(starts_of(lengths) + lengths - 1, owners, axis=0) - steps, axis=0)


@primitive(widen=True)
def crf_decoding(emission: Spec, transition: Spec, label: Spec | None, length: Spec) -> Spec:
    """The best tags [rows, 1] by Viterbi; or, given `label`, 1 where they agree with it.

    `transition` holds the scores of first tags, those of last tags, and then a row for each tag before a step.
    """
    tags = emission.shape[-1]
    if emission.ndim != 2 or transition.shape != (tags + 2, tags):
        raise ValueError(
            f"crf_decoding: the emission {emission} needs transitions {[tags + 2, tags]}, not {transition}"
        )
    return Spec((emission.shape[0], 1), dtypes.int64)


def _best_paths(scores: np.ndarray, lengths: np.ndarray, first: Any, moves: np.ndarray, last: Any) -> Any:
    """Viterbi's algorithm on [steps, sequences, tags]: each one's best total, and its tags [steps, sequences]."""
    best, before = scores[:1].sum(0) + first, np.zeros(scores.shape, np.int64)
    for step in range(1, len(scores)):
        options, live = best[:, :, None] + moves, (step < lengths)[:, None]
        before[step] = np.where(live, options.argmax(1), np.arange(scores.shape[2]))
        best = np.where(live, options.max(1) + scores[step], best)
    path, tag = np.zeros(scores.shape[:2], np.int64), (best + last).argmax(1)
    for step in reversed(range(len(scores))):
        path[step], tag = tag, before[step, np.arange(len(lengths)), tag]
    return (best + last).max(1), path


@crf_decoding.kernel
def _crf_decoding_numpy(emission: np.ndarray, transition: np.ndarray, label: Any, length: np.ndarray) -> np.ndarray:
    owners, steps = _row_places_numpy(length, rows=len(emission))
    scores = np.zeros((max(length.max(initial=0), 1), len(length), emission.shape[1]), emission.dtype)
    scores[steps, owners] = emission
    path = _best_paths(scores, length, transition[0], transition[2:], transition[1])[1]
    tags = path[steps, owners][:, None]
    return tags if label is None else tags == label.reshape(tags.shape)  # type: ignore[no-any-return]


@primitive()
def gather_tree(ids: Spec, parents: Spec) -> Spec:
    """The whole path of each last beam, from the ids [time, batch, beams] of each step and the beams they extended."""
    ew.require_kinds("gather_tree", ids.dtype, "iu")
    if ids.ndim != 3 or parents.ndim != 3:
        raise ValueError(f"gather_tree: ids {ids} and parents {parents} must be [time, batch, beams]")
    return ids


@gather_tree.kernel
def _gather_tree_numpy(ids: np.ndarray, parents: np.ndarray) -> np.ndarray:
    if ids.shape != parents.shape or ((parents < 0) | (parents >= ids.shape[2])).any():
        raise ValueError(f"gather_tree: parents must have the shape {list(ids.shape)}, and each name one of the beams")
    out, beams = np.empty_like(ids), np.broadcast_to(np.arange(ids.shape[2]), ids.shape[1:])
    for step in reversed(range(len(ids))):
        out[step], beams = np.take_along_axis(ids[step], beams, 1), np.take_along_axis(parents[step], beams, 1)
    return out


@primitive(widen=True)
def viterbi_decode(potentials: Spec, transition_params: Spec, lengths: Spec, *, include_bos_eos_tag: bool) -> Any:
    """The score of each sequence's best tags, and those tags, with zeros after its end."""
    tags = potentials.shape[-1]
    if (
        potentials.ndim != 3
        or transition_params.ndim != 2
        or any(provably_unequal(tags, x) for x in transition_params.shape)
    ):
        raise ValueError(
            f"viterbi_decode: needs potentials [batch, length, tags] and transitions [tags, tags], "
            f"not {potentials} and {transition_params}"
        )
    return [Spec(potentials.shape[:1], potentials.dtype), Spec((potentials.shape[0], unknown()), dtypes.int64)]


@viterbi_decode.kernel
def _viterbi_decode_numpy(x: np.ndarray, moves: np.ndarray, lengths: np.ndarray, *, include_bos_eos_tag: bool) -> Any:
    if lengths.shape != x.shape[:1] or ((lengths < 0) | (lengths > x.shape[1])).any():
        raise ValueError(f"viterbi_decode: the lengths {lengths.tolist()} do not fit potentials {list(x.shape)}")
    scores, first, last = x[:, : lengths.max(initial=0)].swapaxes(0, 1), 0, 0
    if include_bos_eos_tag:
        first, last = moves[-1], moves[-2]
    best, path = _best_paths(scores, lengths, first, moves, last)
    return best, np.where(np.arange(len(path)) < lengths[:, None], path.T, 0)
