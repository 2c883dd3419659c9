"""Losses that avoid scoring every class."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from paddle.nn.functional.activation import log_softmax, softplus
from paddle.nn.functional.common import embedding, linear
from yuloh.core import dtypes
from yuloh.core.sizes import provably_unequal
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import random
from yuloh.ops.creation import filled, iota
from yuloh.ops.lookup import checked_ids, untake
from yuloh.ops.movement import reshape


def hsigmoid_loss(
    input: Tensor,
    label: Tensor,
    num_classes: int,
    weight: Tensor,
    bias: Tensor | None = None,
    path_table: Tensor | None = None,
    path_code: Tensor | None = None,
    is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The logistic losses along each label's path in a binary tree: the complete one, or that of `path_table`.

    As in Paddle, each step by which a path is shorter than the longest adds the constant log 2.

    >>> nodes = paddle.zeros([3, 2])  # four classes need three nodes, and each lies two choices deep
    >>> loss = paddle.nn.functional.hsigmoid_loss(paddle.ones([1, 2]), paddle.to_tensor([3]), 4, nodes)
    >>> round(loss.exp().item(), 3)
    4.0
    """
    if num_classes < 2 or input.ndim != 2 or 0 in input.dims or (path_table is None) != (path_code is None):
        raise ValueError(
            f"hsigmoid_loss: needs an input [batch, features], not {input.spec}, 2 classes, and both paths or none"
        )
    if path_table is None or path_code is None:
        ids = checked_ids(
            reshape(label, shape=(input.dims[0], 1)), size=num_classes, ignored=None, name="hsigmoid_loss"
        )
        ancestors = (ids + num_classes) // 2 ** iota(size=(num_classes - 1).bit_length(), dtype=dtypes.int64)
        path_table, path_code = ancestors // 2 - 1, ancestors % 2
    nodes = ew.maximum(path_table, 0)
    logits = (embedding(nodes, weight, sparse=is_sparse) * input.unsqueeze(1)).sum(-1)
    if bias is not None:
        logits = logits + embedding(nodes, reshape(bias, shape=(bias.spec.size, 1))).squeeze(-1)
    logits = ew.where(path_table >= 0, logits, 0)
    return (softplus(logits, threshold=40) - logits * ew.to(path_code, logits.dtype)).sum(1, keepdim=True)


def adaptive_log_softmax_with_loss(
    input: Tensor,
    label: Tensor,
    head_weight: Tensor,
    tail_weights: Sequence[Sequence[Tensor]],
    cutoffs: Sequence[int],
    head_bias: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Each label's log-probability, and their negated mean. Rare classes are scored in clusters, only when labelled.

    Here class 0 shares the head with one cluster, which holds classes 1 and 2:

    >>> x, head, tail = paddle.ones([2, 4]), paddle.zeros([4, 2]), [paddle.zeros([4, 1]), paddle.zeros([1, 2])]
    >>> labels = paddle.to_tensor([0, 2])
    >>> logs, _ = paddle.nn.functional.adaptive_log_softmax_with_loss(x, labels, head, [tail], [1, 3])
    >>> logs.exp().numpy().round(3)
    array([0.5 , 0.25], dtype=float32)
    """
    if (
        label.ndim > 1
        or input.ndim != label.ndim + 1
        or (label.ndim and provably_unequal(input.dims[0], label.dims[0]))
    ):
        raise ValueError(
            f"adaptive_log_softmax_with_loss: the input {input.spec} needs a row for each label in {label.spec}"
        )
    rows = input if label.ndim else input.unsqueeze(0)
    ids = checked_ids(label.reshape([-1]), size=cutoffs[-1], ignored=None, name="adaptive_log_softmax_with_loss")
    heads, logs = ids, ew.to(filled(ids, 0), input.dtype)
    for cluster, ((low, high), (projection, scoring)) in enumerate(zip(itertools.pairwise(cutoffs), tail_weights)):
        inside = (ids >= low) & (ids < high)
        members = inside.nonzero().squeeze(1)
        within = log_softmax(linear(linear(rows.index_select(members), projection), scoring))
        picked = within.take_along_axis((ids.index_select(members) - low).unsqueeze(1), 1).squeeze(1)
        heads = ew.where(inside, cutoffs[0] + cluster, heads)
        logs = logs + untake(picked, members, axis=0, size=ids.dims[0])
    logs = logs + log_softmax(linear(rows, head_weight, head_bias)).take_along_axis(heads.unsqueeze(1), 1).squeeze(1)
    return logs if label.ndim else logs.squeeze(0), -logs.mean()


def class_center_sample(label: Tensor, num_classes: int, num_samples: int, group: Any = None) -> tuple[Tensor, Tensor]:
    """Each label's place in a sample of classes, and the sample: the labelled ones, and others up to `num_samples`."""
    if not (group is None or group is False or hasattr(group, "nranks")):
        raise ValueError(f"class_center_sample: group must be None, False or a Group, not {group!r}")
    if getattr(group, "nranks", 1) > 1:
        raise NotImplementedError("class_center_sample: classes cannot be split over a group of processes")
    if label.ndim != 1 or label.dims == (0,) or num_samples > num_classes:
        raise ValueError(f"class_center_sample: needs labels on one axis, and at most {num_classes} samples")
    ids = checked_ids(label, size=num_classes, ignored=None, name="class_center_sample")
    present = untake(filled(ids, 1), ids, axis=0, size=num_classes) > 0
    noise = random.draw(random.uniform, shape=(num_classes,), min=0.0, max=1.0, dtype=dtypes.float32)
    order = ew.where(present, -1, noise).argsort(stable=True)
    places = (present.astype("int64").cumsum() - 1).index_select(ids)
    return ew.to(places, label.dtype), ew.to(order[: ew.maximum(present.sum(), num_samples)], label.dtype)
