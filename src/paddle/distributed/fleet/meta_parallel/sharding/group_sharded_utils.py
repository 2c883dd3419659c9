"""Loss scaling where ranks hold different gradients."""

from __future__ import annotations

import enum
import math
from typing import Any

import paddle
from paddle.distributed.communication.group import resolve
from paddle.distributed.exchanges import summed
from paddle.distributed.optimizers import innermost
from yuloh.ops import elementwise as ew

Type = enum.Enum("Type", {"fp16": paddle.float16, "bf16": paddle.bfloat16, "fp32": paddle.float32})


def GroupShardedScaler(scaler: Any) -> Any:
    """`scaler`, made to skip a step on every rank if a gradient overflows on any."""
    unscale = scaler.unscale_

    def together(optimizer: Any) -> None:
        if not scaler.is_enable():
            return
        params = [param for param in optimizer._parameters() if param.grad is not None]
        bad = paddle.to_tensor(not all(paddle.isfinite(param.grad).all() for param in params))
        own = set(innermost(optimizer)._parameters())
        if summed(bad, resolve(None), reduction="max"):
            for param in own:
                param.grad = paddle.full_like(param, math.nan)
        scale = float(scaler.state_dict()["scale"].item())
        for param in params:
            if param not in own:  # which the scaler does not see
                param.grad = ew.to(ew.widened(param.grad) / scale, param.grad.dtype)
        unscale(optimizer)

    scaler.unscale_ = together
    return scaler
