import numpy as np
import pytest

import paddle
from paddle import metric


def test_accuracy_accumulates_each_k():
    accuracy = metric.Accuracy((1, 2))
    for labels in ([2, 1], [1, 1]):
        accuracy.update(
            accuracy.compute(paddle.to_tensor([[0.1, 0.3, 0.6], [0.5, 0.1, 0.4]]), paddle.to_tensor(labels))
        )
    assert dict(zip(accuracy.name(), accuracy.accumulate())) == {"acc_top1": 0.25, "acc_top2": 0.5}


@pytest.mark.parametrize(("kind", "wanted"), [(metric.Precision, 1 / 2), (metric.Recall, 1 / 3)])
def test_precision_and_recall(kind, wanted):
    measure = kind()
    measure.update(np.array([0.9, 0.8, 0.2, 0.1]), np.array([1, 0, 1, 1]))
    assert measure.accumulate() == wanted


def test_auc_is_the_share_of_pairs_in_order():
    scores, labels, auc = np.linspace(0, 1, 30), np.arange(30) % 4 > 1, metric.Auc()
    auc.update(np.stack([1 - scores, scores], 1), labels)
    assert auc.accumulate() == pytest.approx((scores[labels, None] > scores[~labels]).mean())


def test_bfloat16_scores_count_as_their_values():
    precision = paddle.metric.Precision()
    precision.update(paddle.to_tensor([0.25, 0.75], "bfloat16"), paddle.to_tensor([0, 1]))
    assert precision.accumulate() == 1
