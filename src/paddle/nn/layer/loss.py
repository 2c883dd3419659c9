"""Loss layers."""

from __future__ import annotations

from typing import Any

from paddle.nn import functional as F
from paddle.nn.functional.loss import check_reduction
from paddle.nn.layer.functional_layer import FunctionalLayer
from yuloh.core.tensor import Tensor


class BCELoss(FunctionalLayer, function=F.binary_cross_entropy):
    """`functional.binary_cross_entropy` as a layer."""

    def __init__(self, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None) -> None:
        check_reduction("BCELoss", reduction)
        super().__init__(name, weight=weight, reduction=reduction)


class BCEWithLogitsLoss(FunctionalLayer, function=F.binary_cross_entropy_with_logits):
    """`functional.binary_cross_entropy_with_logits` as a layer."""

    def __init__(
        self,
        weight: Tensor | None = None,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
        name: str | None = None,
    ) -> None:
        check_reduction("BCEWithLogitsLoss", reduction)
        super().__init__(name, weight=weight, reduction=reduction, pos_weight=pos_weight)


class CrossEntropyLoss(FunctionalLayer, function=F.cross_entropy):
    """`functional.cross_entropy` as a layer."""

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        soft_label: bool = False,
        axis: int = -1,
        use_softmax: bool = True,
        label_smoothing: float = 0.0,
        name: str | None = None,
    ) -> None:
        check_reduction("CrossEntropyLoss", reduction)
        super().__init__(
            name,
            weight=weight,
            ignore_index=ignore_index,
            reduction=reduction,
            soft_label=soft_label,
            axis=axis,
            use_softmax=use_softmax,
            label_smoothing=label_smoothing,
        )


class NLLLoss(FunctionalLayer, function=F.nll_loss):
    """`functional.nll_loss` as a layer."""

    def __init__(
        self, weight: Tensor | None = None, ignore_index: int = -100, reduction: str = "mean", name: str | None = None
    ) -> None:
        check_reduction("NLLLoss", reduction)
        super().__init__(name, weight=weight, ignore_index=ignore_index, reduction=reduction)


class KLDivLoss(FunctionalLayer, function=F.kl_div):
    """`functional.kl_div` as a layer."""

    def __init__(self, reduction: str = "mean", log_target: bool = False) -> None:
        super().__init__(reduction=reduction, log_target=log_target)


class MSELoss(FunctionalLayer, function=F.mse_loss):
    """`functional.mse_loss` as a layer."""

    def __init__(self, reduction: str = "mean") -> None:
        check_reduction("MSELoss", reduction)
        super().__init__(reduction=reduction)


class L1Loss(FunctionalLayer, function=F.l1_loss):
    """`functional.l1_loss` as a layer."""

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        check_reduction("L1Loss", reduction)
        super().__init__(name, reduction=reduction)


class SmoothL1Loss(FunctionalLayer, function=F.smooth_l1_loss):
    """`functional.smooth_l1_loss` as a layer."""

    def __init__(
        self, reduction: str = "mean", delta: float = 1.0, is_huber: bool = True, name: str | None = None
    ) -> None:
        check_reduction("SmoothL1Loss", reduction)
        super().__init__(name, reduction=reduction, delta=delta, is_huber=is_huber)


class PoissonNLLLoss(FunctionalLayer, function=F.poisson_nll_loss):
    """`functional.poisson_nll_loss` as a layer."""

    def __init__(
        self,
        log_input: bool = True,
        full: bool = False,
        epsilon: float = 1e-08,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        check_reduction("PoissonNLLLoss", reduction)
        super().__init__(name, log_input=log_input, full=full, epsilon=epsilon, reduction=reduction)


class GaussianNLLLoss(FunctionalLayer, function=F.gaussian_nll_loss):
    """`functional.gaussian_nll_loss` as a layer."""

    def __init__(
        self, full: bool = False, epsilon: float = 1e-06, reduction: str = "mean", name: str | None = None
    ) -> None:
        check_reduction("GaussianNLLLoss", reduction)
        super().__init__(name, full=full, epsilon=epsilon, reduction=reduction)


class SoftMarginLoss(FunctionalLayer, function=F.soft_margin_loss):
    """`functional.soft_margin_loss` as a layer."""

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        check_reduction("SoftMarginLoss", reduction)
        super().__init__(name, reduction=reduction)


class MultiLabelSoftMarginLoss(FunctionalLayer, function=F.multi_label_soft_margin_loss):
    """`functional.multi_label_soft_margin_loss` as a layer."""

    def __init__(self, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None) -> None:
        check_reduction("MultiLabelSoftMarginLoss", reduction)
        super().__init__(name, weight=weight, reduction=reduction)


class MarginRankingLoss(FunctionalLayer, function=F.margin_ranking_loss):
    """`functional.margin_ranking_loss` as a layer."""

    def __init__(self, margin: float = 0.0, reduction: str = "mean", name: str | None = None) -> None:
        check_reduction("MarginRankingLoss", reduction)
        super().__init__(name, margin=margin, reduction=reduction)


class HingeEmbeddingLoss(FunctionalLayer, function=F.hinge_embedding_loss):
    """`functional.hinge_embedding_loss` as a layer."""

    def __init__(self, margin: float = 1.0, reduction: str = "mean", name: str | None = None) -> None:
        check_reduction("HingeEmbeddingLoss", reduction)
        super().__init__(name, margin=margin, reduction=reduction)


class CosineEmbeddingLoss(FunctionalLayer, function=F.cosine_embedding_loss):
    """`functional.cosine_embedding_loss` as a layer."""

    def __init__(self, margin: float = 0, reduction: str = "mean", name: str | None = None) -> None:
        check_reduction("CosineEmbeddingLoss", reduction)
        if not -1 <= margin <= 1:
            raise ValueError(f"CosineEmbeddingLoss: margin ({margin}) must be between -1 and 1")
        super().__init__(name, margin=margin, reduction=reduction)


class TripletMarginLoss(FunctionalLayer, function=F.triplet_margin_loss):
    """`functional.triplet_margin_loss` as a layer."""

    def __init__(
        self,
        margin: float = 1.0,
        p: float = 2.0,
        epsilon: float = 1e-06,
        swap: bool = False,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        check_reduction("TripletMarginLoss", reduction)
        super().__init__(name, margin=margin, p=p, epsilon=epsilon, swap=swap, reduction=reduction)


class TripletMarginWithDistanceLoss(FunctionalLayer, function=F.triplet_margin_with_distance_loss):
    """`functional.triplet_margin_with_distance_loss` as a layer."""

    def __init__(
        self,
        distance_function: Any = None,
        margin: float = 1.0,
        swap: bool = False,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        check_reduction("TripletMarginWithDistanceLoss", reduction)
        super().__init__(name, distance_function=distance_function, margin=margin, swap=swap, reduction=reduction)


class MultiMarginLoss(FunctionalLayer, function=F.multi_margin_loss):
    """`functional.multi_margin_loss` as a layer."""

    def __init__(
        self,
        p: Any = 1,
        margin: float = 1.0,
        weight: Tensor | None = None,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        check_reduction("MultiMarginLoss", reduction)
        super().__init__(name, p=p, margin=margin, weight=weight, reduction=reduction)


class MultiLabelMarginLoss(FunctionalLayer, function=F.multi_label_margin_loss):
    """`functional.multi_label_margin_loss` as a layer."""

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        check_reduction("MultiLabelMarginLoss", reduction)
        super().__init__(name, reduction=reduction)


class CTCLoss(FunctionalLayer, function=F.ctc_loss):
    """`functional.ctc_loss` as a layer."""

    def __init__(self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False) -> None:
        check_reduction("CTCLoss", reduction)
        super().__init__(blank=blank, reduction=reduction, zero_infinity=zero_infinity)


class RNNTLoss(FunctionalLayer, function=F.rnnt_loss):
    """`functional.rnnt_loss` as a layer."""

    def __init__(
        self, blank: int = 0, fastemit_lambda: float = 0.001, reduction: str = "mean", name: str | None = None
    ) -> None:
        check_reduction("RNNTLoss", reduction)
        super().__init__(name, blank=blank, fastemit_lambda=fastemit_lambda, reduction=reduction)
