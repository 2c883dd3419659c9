"""Accuracy, precision, recall and the area under a curve."""

from __future__ import annotations

import abc
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle.base.arguments import require_tensor
from yuloh.core import dtypes, mutation
from yuloh.core.sizes import provably_unequal
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import from_sizes
from yuloh.ops.movement import reshape


def _array(name: str, value: Any) -> np.ndarray:
    if not isinstance(value, (np.ndarray, Tensor)):
        raise ValueError(f"{name} must be an array or a Tensor, not {type(value).__name__}")
    return np.asarray(ew.widened(value) if isinstance(value, Tensor) else value)


def accuracy(
    input: Tensor, label: Tensor, k: Any = 1, correct: Any = None, total: Any = None, name: str | None = None
) -> Tensor:
    """The share of rows whose label is among their `k` highest scores. `correct` and `total` receive the counts.

    >>> paddle.metric.accuracy(paddle.to_tensor([[0.1, 0.9], [0.8, 0.2]]), paddle.to_tensor([[1], [1]])).item()
    0.5
    """
    require_tensor("accuracy", "input", input)
    require_tensor("accuracy", "label", label)
    ew.require_kinds("accuracy", input.dtype, "f")
    rows = input.dims[0]
    if input.ndim != 2 or provably_unequal(rows, label.spec.size):
        raise ValueError(
            f"accuracy: the input {list(input.dims)} needs a row for each of the labels {list(label.dims)}"
        )
    hits = ew.equal(input.topk(k)[1], reshape(label, shape=(rows, 1))).any(1).sum()
    count = from_sizes(sizes=(rows,), shape=())
    for target, value in ((correct, hits), (total, count)):
        if target is not None:
            mutation.write_out(target, ew.to(value, dtypes.int32))
    return hits / ew.maximum(count, 1)


class Metric(abc.ABC):
    """`compute` runs on tensors, beside the model; `update` takes its results as arrays and adds them up."""

    @abc.abstractmethod
    def reset(self) -> None:
        """Forget all batches."""

    @abc.abstractmethod
    def update(self, *args: Any) -> Any:
        """Count one batch."""

    @abc.abstractmethod
    def accumulate(self) -> Any:
        """The metric over the batches so far."""

    @abc.abstractmethod
    def name(self) -> Any:
        """A label, or one for each number."""

    def compute(self, *args: Any) -> Any:
        """From the model's outputs and the labels, the arguments of `update`."""
        return args


class Accuracy(Metric):
    """How often the label is among the highest scores, for each count in `topk`."""

    total: list[float]
    count: list[int]

    def __init__(self, topk: Sequence[int] = (1,), name: str | None = None, *args: Any, **kwargs: Any) -> None:
        self.topk, self.maxk = topk, max(topk)
        self._name = [name or "acc"] if self.maxk == 1 else [f"{name or 'acc'}_top{k}" for k in topk]
        self.reset()

    def compute(self, pred: Tensor, label: Tensor, *args: Any) -> Tensor:  # type: ignore[override]
        """For each of the best guesses, 1 where it is the label, which may be an id or one-hot."""
        if label.ndim < pred.ndim:
            label = label.unsqueeze(-1)
        elif label.dims[-1] != 1:
            label = label.argmax(-1, keepdim=True)
        return ew.to(ew.equal(pred.argsort(descending=True, stable=True)[..., : self.maxk], label), dtypes.float32)

    def update(self, correct: Any, *args: Any) -> Any:  # type: ignore[override]
        """Count the result of `compute`, and return this batch's accuracy."""
        correct = np.asarray(correct)
        samples, hits = math.prod(correct.shape[:-1]), [float(correct[..., :k].sum()) for k in self.topk]
        self.total = [before + now for before, now in zip(self.total, hits)]
        self.count = [before + samples for before in self.count]
        return self._shares(hits, [samples] * len(hits))

    @staticmethod
    def _shares(hits: list[float], counts: list[int]) -> Any:
        shares = [hit / max(count, 1) for hit, count in zip(hits, counts)]
        return shares[0] if len(shares) == 1 else shares

    def reset(self) -> None:
        self.total, self.count = [0.0] * len(self.topk), [0] * len(self.topk)

    def accumulate(self) -> Any:
        return self._shares(self.total, self.count)

    def name(self) -> list[str]:
        return self._name


class _Confusion(Metric):
    _name: str

    def update(self, preds: Any, labels: Any) -> None:  # type: ignore[override]
        """Count probabilities, which mean "yes" from a half up, against labels of 0 and 1."""
        said, truth = _array("preds", preds).ravel() >= 0.5, _array("labels", labels).ravel() == 1
        self.tp += int((said & truth).sum())
        self.fp += int((said & ~truth).sum())
        self.fn += int((~said & truth).sum())

    def reset(self) -> None:
        self.tp = self.fp = self.fn = 0

    def name(self) -> str:
        return self._name


class Precision(_Confusion):
    """The share of positive predictions that are right."""

    def __init__(self, name: str = "precision", *args: Any, **kwargs: Any) -> None:
        self._name = name
        self.reset()

    def accumulate(self) -> float:
        return self.tp / max(self.tp + self.fp, 1)


class Recall(_Confusion):
    """The share of positive samples that are found."""

    def __init__(self, name: str = "recall", *args: Any, **kwargs: Any) -> None:
        self._name = name
        self.reset()

    def accumulate(self) -> float:
        return self.tp / max(self.tp + self.fn, 1)


class Auc(Metric):
    """The area under the "ROC" or the "PR" curve, with scores sorted into `num_thresholds` buckets."""

    def __init__(
        self, curve: str = "ROC", num_thresholds: int = 4095, name: str = "auc", *args: Any, **kwargs: Any
    ) -> None:
        if curve not in ("ROC", "PR"):
            raise ValueError(f"Auc: curve must be 'ROC' or 'PR', not {curve!r}")
        self._curve, self._num_thresholds, self._name = curve, num_thresholds, name
        self.reset()

    def update(self, preds: Any, labels: Any) -> None:  # type: ignore[override]
        """Count probabilities [samples, 2] against labels of 0 and 1."""
        truth, scores = _array("labels", labels).ravel() != 0, _array("preds", preds)[:, 1]
        if not ((scores >= 0) & (scores <= 1)).all():
            raise ValueError("Auc: the predictions must be probabilities")
        buckets = (scores * self._num_thresholds).astype(int)
        np.add.at(self._stat_pos, buckets[truth], 1)
        np.add.at(self._stat_neg, buckets[~truth], 1)

    def accumulate(self) -> float:
        hits, misses = self._stat_pos[::-1], self._stat_neg[::-1]
        found = hits.cumsum()
        if self._curve == "PR":
            return float((hits * found / np.maximum(found + misses.cumsum(), 1)).sum() / max(hits.sum(), 1))
        return float((misses * (found - hits / 2)).sum() / max(hits.sum() * misses.sum(), 1))

    def reset(self) -> None:
        self._stat_pos, self._stat_neg = np.zeros((2, self._num_thresholds + 1))

    def name(self) -> str:
        return self._name
