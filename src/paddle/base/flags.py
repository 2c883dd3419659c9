"""Paddle's flags. `FLAGS_check_nan_inf` acts; the others tune a runtime that is not here, so they are only kept."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from yuloh.core import numerics, pending, plugins

_DEFAULTS = {
    "FLAGS_check_nan_inf": False,
    "FLAGS_check_nan_inf_level": 0,
    "FLAGS_allocator_strategy": "auto_growth",
    "FLAGS_eager_delete_tensor_gb": 0.0,
    "FLAGS_enable_pir_api": True,
    "FLAGS_enable_pir_in_executor": False,
    "FLAGS_use_stride_kernel": True,
    "FLAGS_use_mkldnn": False,
    "FLAGS_use_onednn": False,
    "FLAGS_use_cinn": False,
    "FLAGS_cudnn_deterministic": False,
    "FLAGS_cublas_allow_tf32": False,
    "FLAGS_cudnn_allow_tf32": True,
    "FLAGS_use_system_allocator": False,
    "FLAGS_flash_attn_version": 2,
    "FLAGS_embedding_deterministic": 0,
}
_values: dict[str, Any] = dict(_DEFAULTS)


def set_flags(flags: dict[str, Any]) -> None:
    """Set flags by name. With `FLAGS_check_nan_inf`, the first eager op to give NaN or infinity raises."""
    if not isinstance(flags, dict):
        raise TypeError(f"set_flags: takes a dict, not {type(flags).__name__}")
    for name in flags:
        if not str(name).startswith("FLAGS_"):
            raise ValueError(f"set_flags: {name!r} is no flag; their names start with FLAGS_")
    _values.update(flags)
    pending.flush()  # what was called under the old flags
    plugins.TF32.update(gemm=bool(_values["FLAGS_cublas_allow_tf32"]), conv=bool(_values["FLAGS_cudnn_allow_tf32"]))
    numerics.watch(bool(_values["FLAGS_check_nan_inf"]))


def get_flags(flags: str | Sequence[str]) -> dict[str, Any]:
    """The values of one flag or several, by name."""
    if not isinstance(flags, (str, list, tuple)):
        raise TypeError(f"get_flags: takes a name or a list of them, not {type(flags).__name__}")
    names = [flags] if isinstance(flags, str) else flags
    for name in names:
        if name not in _values:
            raise ValueError(f"get_flags: {name!r} has no meaning in yuloh, and was not set")
    return {name: _values[name] for name in names}


def globals() -> dict[str, Any]:
    return _values


set_flags({"FLAGS_check_nan_inf": os.environ.get("FLAGS_check_nan_inf", "").lower() in ("1", "true")})  # noqa: SIM112
