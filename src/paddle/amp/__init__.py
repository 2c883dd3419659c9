"""Mixed precision. As in Paddle, it changes no tensor's type on the CPU."""

from paddle._lazy import lazy_attributes
from paddle.amp.auto_cast import (
    amp_guard,
    auto_cast,
    autocast,
    decorate,
    get_autocast_cpu_dtype,
    get_autocast_dtype,
    get_autocast_gpu_dtype,
    is_autocast_enabled,
    is_bfloat16_supported,
    is_float16_supported,
)
from paddle.amp.grad_scaler import AmpScaler, GradScaler

__getattr__ = lazy_attributes(__name__)
__all__ = [
    "AmpScaler",
    "GradScaler",
    "amp_guard",
    "auto_cast",
    "autocast",
    "decorate",
    "get_autocast_cpu_dtype",
    "get_autocast_dtype",
    "get_autocast_gpu_dtype",
    "is_autocast_enabled",
    "is_bfloat16_supported",
    "is_float16_supported",
]
