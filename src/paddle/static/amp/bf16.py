"""`paddle.static.amp` for bfloat16, under the names that Paddle has for a CPU."""

from __future__ import annotations

from typing import Any

from paddle.static import amp

bf16_guard = amp.fp16_guard


class AutoMixedPrecisionListsBF16(amp.AutoMixedPrecisionLists):
    def __init__(
        self, custom_bf16_list: Any = None, custom_fp32_list: Any = None, custom_fp32_varnames: Any = None
    ) -> None:
        super().__init__(custom_bf16_list, custom_fp32_list, custom_fp32_varnames)


def decorate_bf16(
    optimizer: Any, amp_lists: Any = None, use_pure_bf16: bool = False, use_bf16_guard: bool | None = None
) -> amp.OptimizerWithMixedPrecision:
    return amp.decorate(optimizer, amp_lists, use_bf16=True)
