"""Dropout with a residual."""

from __future__ import annotations

from paddle.incubate.nn.functional import fused_dropout_add
from paddle.nn.layer.functional_layer import FunctionalLayer


class FusedDropoutAdd(FunctionalLayer, function=fused_dropout_add, modal=True):
    """`dropout(x) + y`."""

    def __init__(self, p: float = 0.5, mode: str = "upscale_in_train", name: str | None = None) -> None:
        super().__init__(name, p=p, mode=mode)
