"""Losses for sequences whose alignment to their labels is unknown."""

from __future__ import annotations

from paddle.nn.functional.loss import reduced
from paddle.nn.functional.precision import rounded_once
from yuloh.core.tensor import Tensor
from yuloh.ops import alignment
from yuloh.ops import elementwise as ew
from yuloh.ops.movement import reshape
from yuloh.ops.softmax import log_softmax


@rounded_once
def ctc_loss(
    log_probs: Tensor,
    labels: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    reduction: str = "mean",
    norm_by_times: bool = False,
    zero_infinity: bool = False,
) -> Tensor:
    """Connectionist temporal classification of scores [time, batch, classes], which it normalizes itself.

    "mean" first divides each loss by its number of labels. `norm_by_times` divides only the gradients, by the frames.

    >>> frames, count = paddle.to_tensor([2]), paddle.to_tensor([1])
    >>> loss = paddle.nn.functional.ctc_loss(paddle.zeros([2, 1, 2]), paddle.to_tensor([[1]]), frames, count)
    >>> round((-loss).exp().item(), 3)  # three of the four paths spell the label
    0.75
    """
    logs = log_softmax(log_probs, axis=log_probs.ndim - 1)
    loss = alignment.ctc(logs, labels, input_lengths, label_lengths, blank=blank)[0]
    if zero_infinity:
        loss = ew.where(ew.isinf(loss), 0, loss)
    if norm_by_times:
        finite = ew.where(ew.isinf(loss), 0, loss)
        loss = ew.detach(loss) + (finite - ew.detach(finite)) / reshape(input_lengths, shape=loss.dims)
    if reduction == "mean":
        loss = loss / ew.maximum(reshape(label_lengths, shape=loss.dims), 1)
    return reduced("ctc_loss", loss, reduction)


def rnnt_loss(
    input: Tensor,
    label: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    fastemit_lambda: float = 0.001,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The transducer loss of log-probabilities [batch, time, labels + 1, classes].

    >>> logs, one = paddle.full([1, 1, 2, 2], 0.5).log(), paddle.to_tensor([1])
    >>> loss = paddle.nn.functional.rnnt_loss(logs, paddle.to_tensor([[1]]), one, one)
    >>> round((-loss).exp().item(), 3)  # the label, then a blank
    0.25
    """
    loss = alignment.rnnt(input, label, input_lengths, label_lengths, blank=blank, fastemit_lambda=fastemit_lambda)[0]
    return reduced("rnnt_loss", loss, reduction)
