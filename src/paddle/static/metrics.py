"""Metrics that a Program computes."""

from __future__ import annotations

from typing import Any

from paddle.metric import accuracy as _accuracy
from paddle.nn.parameters import create_state
from paddle.utils import unique_name
from yuloh.core import dtypes, mutation
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.lookup import checked_ids, untake
from yuloh.ops.movement import concat, flip, reshape, stack


def accuracy(input: Tensor, label: Tensor, k: Any = 1, correct: Any = None, total: Any = None) -> Tensor:
    """`paddle.metric.accuracy`."""
    return _accuracy(input, label, k, correct, total)


def _area(positives: Tensor, negatives: Tensor, curve: str) -> Tensor:
    """Under the curve, from the counts in each bucket of scores."""
    hits, misses = (ew.to(flip(x.sum(0), axis=(0,)), dtypes.float64) for x in (positives, negatives))
    found = hits.cumsum()
    if curve == "PR":
        return (hits * found / ew.maximum(found + misses.cumsum(), 1)).sum() / ew.maximum(hits.sum(), 1)
    return (misses * (found - hits / 2)).sum() / ew.maximum(hits.sum() * misses.sum(), 1)


def auc(
    input: Tensor,
    label: Tensor,
    curve: str = "ROC",
    num_thresholds: int = 4095,
    topk: int = 1,
    slide_steps: int = 1,
    ins_tag_weight: Any = None,
) -> tuple[Tensor, Tensor, list[Tensor]]:
    """The area under the curve over all runs, that over the last `slide_steps`, and the counts behind the two.

    The score is the last column of `input`.
    """
    if curve not in ("ROC", "PR"):
        raise ValueError(f"auc: curve must be 'ROC' or 'PR', not {curve!r}")
    if topk != 1:
        raise NotImplementedError(f"auc: ranks one score for each sample, so topk must be 1, not {topk}")
    scores = input[:, -1]
    buckets = checked_ids(
        ew.to(scores * num_thresholds, dtypes.int64), size=num_thresholds + 1, ignored=None, name="auc"
    )
    truth = reshape(label, shape=scores.dims)
    state, areas = [], []
    for kept in (slide_steps, 0):
        counts = []
        for chosen in (truth > 0, ew.equal(truth, 0)):
            new = stack(untake(ew.to(chosen, dtypes.int64), buckets, axis=0, size=num_thresholds + 1), axis=0)
            if ins_tag_weight is not None:
                new = ew.where(ew.equal(ins_tag_weight.flatten()[0], 0), 0, new)
            state.append(
                old := create_state(unique_name.generate("auc_counts"), [kept or 1, num_thresholds + 1], 0, "int64")
            )
            counts.append(concat(old[1:], new, axis=0) if kept else old + new)
            mutation.store(old, counts[-1])
        areas.append(_area(counts[0], counts[1], curve))
    return areas[1], areas[0], state
