"""The ops that step through LoD sequences. Each does so in ordinary ops, so its gradient runs it again."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import paddle
from paddle.static.nn.common import activated
from paddle.static.nn.sequence_lod import size_from
from paddle.static.nn.steps import scan
from yuloh.core.op import primitive
from yuloh.core.sizes import maximum
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.formats.lowering import LOWERINGS
from yuloh.ops import elementwise as ew
from yuloh.ops import sequence as ops
from yuloh.ops.creation import iota
from yuloh.ops.rerun import define_by_function


def _by_step(x: Tensor, lengths: Tensor) -> Tensor:
    return ops.padded(x, lengths, maximum(size_from(lengths.max()), 1)).moveaxis(1, 0)


def _scan(
    x: Tensor, lengths: Tensor, states: list[Tensor], reverse: bool, step: Callable[..., list[Tensor]]
) -> list[Tensor]:
    """For each row, the states after it. What the steps past a sequence's end compute is never read."""
    rows = _by_step(ops.backwards(x, lengths) if reverse else x, lengths)
    history = scan(lambda drive, states: (step(*drive, *states),) * 2, [rows], states)
    results = [ops.packed(steps.moveaxis(0, 1), lengths, x.dims[0]) for steps in history]
    return [ops.backwards(result, lengths) if reverse else result for result in results]


@primitive("dynamic_gru")
def gru(x: Spec, start: Spec, weight: Spec, lengths: Spec, **attrs: Any) -> list[Spec]:
    return [Spec((x.shape[0], weight.shape[0]), x.dtype)]


def _run_gru(
    x: Tensor, start: Tensor, weight: Tensor, lengths: Tensor, *, reverse: bool, acts: Any, origin_mode: bool
) -> list[Tensor]:
    size = weight.dims[0]
    # The weight's memory holds the two gates' matrix, and after it the candidate's.
    gating, proposing = (part.reshape([size, -1]) for part in weight.flatten().split([2 * size * size, size * size]))

    def step(drive: Tensor, hidden: Tensor) -> list[Tensor]:
        update, reset = activated(drive[:, : 2 * size] + hidden @ gating, acts[0]).split(2, 1)
        news = activated(drive[:, 2 * size :] + (reset * hidden) @ proposing, acts[1])
        return [news + update * (hidden - news) if origin_mode else hidden + update * (news - hidden)]

    return _scan(x, lengths, [start], reverse, step)


@primitive("dynamic_lstm")
def lstm(x: Spec, hidden: Spec, cell: Spec, weight: Spec, peepholes: Spec, lengths: Spec, **attrs: Any) -> list[Spec]:
    return [Spec((x.shape[0], weight.shape[0]), x.dtype)] * 2


def _run_lstm(
    x: Tensor,
    hidden: Tensor,
    cell: Tensor,
    weight: Tensor,
    peepholes: Tensor,
    lengths: Tensor,
    *,
    reverse: bool,
    acts: Any,
) -> list[Tensor]:
    to_enter, to_keep, to_show = peepholes.split(3, 1)

    def step(drive: Tensor, hidden: Tensor, cell: Tensor) -> list[Tensor]:
        news, enter, keep, show = (drive + hidden @ weight).split(4, 1)
        enter, keep = activated(enter + cell * to_enter, acts[0]), activated(keep + cell * to_keep, acts[0])
        cell = keep * cell + enter * activated(news, acts[2])
        return [activated(show + cell * to_show, acts[0]) * activated(cell, acts[1]), cell]

    return _scan(x, lengths, [hidden, cell], reverse, step)


@primitive()
def crf_partition(emission: Spec, transition: Spec, lengths: Spec) -> list[Spec]:
    """For each sequence, the logarithm of the summed exponentials of all its paths' scores."""
    return [Spec(lengths.shape, emission.dtype)]


def _run_crf_partition(emission: Tensor, transition: Tensor, lengths: Tensor) -> list[Tensor]:
    def advance(given: list[Tensor], states: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        (scores, step), (totals,) = given, states
        moved = ew.where(step > 0, (totals.unsqueeze(2) + transition[2:]).logsumexp(1), transition[0]) + scores
        return ([ew.where((lengths > step).unsqueeze(1), moved, totals)],) * 2

    rows = _by_step(emission, lengths)
    (totals,) = scan(advance, [rows, iota(size=rows.dims[0], dtype=lengths.dtype)], [paddle.zeros_like(rows[0])])
    return [ew.where(lengths > 0, (totals[-1] + transition[1]).logsumexp(1), 0)]


for _op, _function in ((gru, _run_gru), (lstm, _run_lstm), (crf_partition, _run_crf_partition)):
    define_by_function(_op, _function)
    LOWERINGS[_op] = _function
