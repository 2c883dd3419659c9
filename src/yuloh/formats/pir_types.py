"""How PIR's `.json` spells types and attributes."""

from __future__ import annotations

import math
from typing import Any

from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.sizes import is_known
from yuloh.core.spec import Spec

VERSION = 4  # of the format, as Paddle 3.3 writes it
UNUSED = Spec((), dtypes.float32)  # declared for a result that only Paddle computes
_TYPES = {
    "0.t_bool": dtypes.bool_,
    "0.t_ui8": dtypes.uint8,
    "0.t_i8": dtypes.int8,
    "0.t_i16": dtypes.int16,
    "0.t_i32": dtypes.int32,
    "0.t_i64": dtypes.int64,
    "0.t_f16": dtypes.float16,
    "0.t_bf16": dtypes.bfloat16,
    "0.t_f32": dtypes.float32,
    "0.t_f64": dtypes.float64,
    "0.t_c64": dtypes.complex64,
    "0.t_c128": dtypes.complex128,
    "0.t_f8e4m3fn": dtypes.float8_e4m3fn,
    "0.t_f8e5m2": dtypes.float8_e5m2,
}
_TYPE_NAMES = {dtype: name for name, dtype in _TYPES.items()}
_NOT_FINITE = {"INF": math.inf, "-INF": -math.inf, "NaN": math.nan}


def read_type(described: dict[str, Any]) -> tuple[tuple[int, ...], DType]:
    element, shape, *_ = described["D"]
    return tuple(max(int(size), -1) for size in shape), _TYPES[element["#"]]


def write_type(spec: Spec | list[Spec]) -> dict[str, Any]:
    if isinstance(spec, list):
        return {"#": "0.t_vec", "D": [write_type(each) for each in spec]}
    shape = [size if is_known(size) else -1 for size in spec.shape]
    return {"#": "0.t_dtensor", "D": [{"#": _TYPE_NAMES[spec.dtype]}, shape, "NCHW", [], 0]}


def read_attribute(described: dict[str, Any]) -> Any:
    kind, value = described["#"], described.get("D")
    if "VD" in described:
        return _NOT_FINITE[described["VD"]]
    if kind == "0.a_array":
        return tuple(map(read_attribute, value or ()))
    if kind == "1.a_dtype":
        return dtypes.BY_LABEL.get(value or "")
    if kind == "1.a_scalar" and value:
        return complex(*value[1:]) if len(value) > 2 else _NOT_FINITE.get(value[1], value[1])
    if kind in ("0.a_c64", "0.a_c128") and value:
        return complex(*value)
    return tuple(value) if isinstance(value, list) else value


def write_attribute(kind: str, value: Any) -> dict[str, Any]:
    """`kind` is a type of the table of signatures, or `intarray`. A list or tuple becomes an array of that kind."""
    if kind == "place":
        return {"#": "1.a_place", "D": [0, 0, ""]}
    if kind == "dtype":
        return {"#": "1.a_dtype", "D": value.label if value else "Undefined(ALL_DTYPE)"}
    if kind == "intarray":
        return {"#": "1.a_intarray", "D": [int(size) for size in value]}
    if isinstance(value, (list, tuple)):
        return {"#": "0.a_array", "D": [write_attribute(kind, item) for item in value]}
    if kind[0] == "f" and not math.isfinite(value):
        return {"#": f"0.a_{kind}", "VD": "NaN" if math.isnan(value) else "INF" if value > 0 else "-INF"}
    return {"#": f"0.a_{kind}", "D": {"f": float, "i": int, "b": bool, "s": str}[kind[0]](value)}
