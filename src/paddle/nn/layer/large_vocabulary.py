"""Loss layers that avoid scoring every class."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from paddle.nn import functional as F
from paddle.nn.layer.layers import Layer
from yuloh.core.tensor import Tensor
from yuloh.ops.movement import concat


class HSigmoidLoss(Layer):
    """`functional.hsigmoid_loss` with its own weights. If `is_custom`, `num_classes` counts the tree's nodes."""

    def __init__(
        self,
        feature_size: int,
        num_classes: int,
        weight_attr: Any = None,
        bias_attr: Any = None,
        is_custom: bool = False,
        is_sparse: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        if num_classes < 2 and not is_custom:
            raise ValueError(f"HSigmoidLoss: the default tree needs 2 classes or more, not {num_classes}")
        self._num_classes, nodes = num_classes, num_classes - (not is_custom)
        self._is_sparse = is_sparse
        self.weight = self.create_parameter([nodes, feature_size], weight_attr)
        self.bias = self.create_parameter([nodes, 1], bias_attr, is_bias=True)

    def forward(self, input: Tensor, label: Tensor, path_table: Any = None, path_code: Any = None) -> Tensor:
        return F.hsigmoid_loss(
            input, label, self._num_classes, self.weight, self.bias, path_table, path_code, self._is_sparse
        )


class AdaptiveLogSoftmaxWithLoss(Layer):
    """`functional.adaptive_log_softmax_with_loss`. Each cluster projects to `div_value` times fewer features."""

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        weight_attr: Any = None,
        bias_attr: Any = None,
        div_value: float = 4.0,
        head_bias: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        if div_value == 0 and len(cutoffs):
            raise ZeroDivisionError("AdaptiveLogSoftmaxWithLoss: div_value must not be 0")
        edges = [0, *cutoffs, n_classes]
        if any(low >= high or high % 1 for low, high in itertools.pairwise(edges)):
            raise ValueError(
                f"AdaptiveLogSoftmaxWithLoss: cutoffs {list(cutoffs)} must be rising integers in 1 to {n_classes - 1}"
            )
        self.in_features, self.n_classes, self.cutoffs, self.div_value = in_features, n_classes, edges[1:], div_value
        self.shortlist_size, self.n_clusters, self.head_size = edges[1], len(cutoffs), edges[1] + len(cutoffs)
        self.head_weight = self.create_parameter([in_features, self.head_size], weight_attr)
        self.head_bias = self.create_parameter([self.head_size], head_bias and bias_attr, is_bias=True)
        self.tail_weights = []
        for cluster, (low, high) in enumerate(itertools.pairwise(self.cutoffs)):
            width = int(in_features // div_value ** (cluster + 1))
            pair = [self.create_parameter(shape, weight_attr) for shape in ([in_features, width], [width, high - low])]
            self.tail_weights.append([self.add_parameter(f"tail_{cluster}_{side}", x) for side, x in enumerate(pair)])

    def forward(self, input: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        return F.adaptive_log_softmax_with_loss(
            input, label, self.head_weight, self.tail_weights, self.cutoffs, self.head_bias
        )

    def log_prob(self, input: Tensor) -> Tensor:
        """The log-probability of every class."""
        head = F.log_softmax(F.linear(input, self.head_weight, self.head_bias))
        tails = [
            F.log_softmax(input @ a @ b) + head[:, at : at + 1]
            for at, (a, b) in enumerate(self.tail_weights, self.shortlist_size)
        ]
        return concat(head[:, : self.shortlist_size], *tails, axis=1)

    def predict(self, input: Tensor) -> Tensor:
        """The likeliest class."""
        return self.log_prob(input).argmax(1)
