"""Serving saved models."""

from __future__ import annotations

import paddle
from paddle.inference.config import Config
from paddle.inference.enums import DataType, PlaceType, PrecisionType
from paddle.inference.mixed_precision import convert_to_mixed_precision
from paddle.inference.predictor import Predictor, PredictorPool, Tensor, create_predictor
from yuloh.core.dtypes import as_dtype

__all__ = [
    "Config",
    "DataType",
    "PlaceType",
    "PrecisionType",
    "Predictor",
    "PredictorPool",
    "Tensor",
    "convert_to_mixed_precision",
    "create_predictor",
    "get_num_bytes_of_data_type",
    "get_trt_compile_version",
    "get_trt_runtime_version",
    "get_version",
]


def get_version() -> str:
    return f"version: {paddle.__version__}\n"


def get_num_bytes_of_data_type(dtype: DataType) -> int:
    return as_dtype(dtype.name.lower()).itemsize


def get_trt_compile_version() -> tuple[int, int, int]:
    """Zeros, as in any build without TensorRT."""
    return (0, 0, 0)


get_trt_runtime_version = get_trt_compile_version
