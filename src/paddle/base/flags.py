"""Paddle's flags. Those about NaN, TF32 and determinism act; the others tune a runtime that is not here."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from yuloh.core import numerics, pending, plugins

_ACTING = {
    "FLAGS_check_nan_inf": False,
    "FLAGS_check_nan_inf_level": 0,
    "FLAGS_cublas_allow_tf32": False,
    "FLAGS_cudnn_allow_tf32": True,
    "FLAGS_cudnn_deterministic": False,
    "FLAGS_embedding_deterministic": 0,
}
_ONLY_KEPT = {
    "FLAGS_allocator_strategy": "auto_growth",
    "FLAGS_eager_delete_tensor_gb": 0.0,
    "FLAGS_enable_pir_api": True,
    "FLAGS_enable_pir_in_executor": False,
    "FLAGS_use_stride_kernel": True,
    "FLAGS_use_mkldnn": False,
    "FLAGS_use_onednn": False,
    "FLAGS_use_cinn": False,
    "FLAGS_use_system_allocator": False,
    "FLAGS_flash_attn_version": 2,
}
_values: dict[str, Any] = {**_ACTING, **_ONLY_KEPT}


def set_flags(flags: dict[str, Any]) -> None:
    """Set flags by name. With `FLAGS_check_nan_inf`, the first eager op to give NaN or infinity raises."""
    if not isinstance(flags, dict):
        raise TypeError(f"set_flags: takes a dict, not {type(flags).__name__}")
    for name in flags:
        if not str(name).startswith("FLAGS_"):
            raise ValueError(f"set_flags: {name!r} is no flag; their names start with FLAGS_")
    _values.update(flags)
    pending.flush()  # what was called under the old flags
    plugins.ARITHMETIC.update(
        tf32_gemm=bool(_values["FLAGS_cublas_allow_tf32"]),
        tf32_conv=bool(_values["FLAGS_cudnn_allow_tf32"]),
        repeatable=bool(_values["FLAGS_cudnn_deterministic"] or _values["FLAGS_embedding_deterministic"]),
    )
    numerics.watch(bool(_values["FLAGS_check_nan_inf"]), warns=bool(_values["FLAGS_check_nan_inf_level"]))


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


def _from_text(text: str, kind: type) -> Any:
    """A flag's value, as the environment spells it."""
    text = text.strip().lower()
    return int(text) if kind is int and text.isdecimal() else kind(text in ("1", "t", "true", "y", "yes"))


set_flags({name: _from_text(os.environ[name], type(_values[name])) for name in _ACTING if os.environ.get(name)})
