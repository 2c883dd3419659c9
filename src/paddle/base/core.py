"""What programs use of Paddle's C++ module."""

from __future__ import annotations

import enum
from typing import Any

import numpy as np

from paddle._lazy import lazy_attributes
from paddle.base import eager, flags  # noqa: F401
from paddle.base.places import (  # noqa: F401
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    CustomPlace,
    Place,
    XPUPinnedPlace,
    XPUPlace,
    placed,
)
from paddle.framework.random import Generator
from yuloh.core import dtypes, mutation, plugins, tensor
from yuloh.core.dtypes import DType, as_dtype
from yuloh.core.state import using

__getattr__ = lazy_attributes(
    __name__,
    {
        "paddle.base.flags": "globals",
        "paddle.base.ir_graphs": "Graph",
        "paddle.base.tracer": "AmpLevel Tracer _has_grad _set_has_grad",
        "paddle.device": """
            get_all_custom_device_type get_available_custom_device is_compiled_with_cinn is_compiled_with_cuda
            is_compiled_with_custom_device is_compiled_with_distribute is_compiled_with_ipu is_compiled_with_rocm
            is_compiled_with_xpu
        """,
        "paddle.inference.analysis": "AnalysisConfig PaddlePredictor PaddleTensor create_paddle_predictor",
        "paddle.static": "Scope",
    },
)

DataType = DType
DEVICE_TYPES = ("float32", "float64", "float16", "bfloat16", "int8", "uint8", "int16", "int32", "int64", "bool")


class VarType(enum.Enum):
    """The type codes of legacy programs. A data type here equals the `paddle.dtype` that it stands for."""

    BOOL = 0
    INT16 = 1
    INT32 = 2
    INT64 = 3
    FP16 = 4
    FP32 = 5
    FP64 = 6
    DENSE_TENSOR = LOD_TENSOR = 7
    SELECTED_ROWS = 8
    FEED_MINIBATCH = 9
    FETCH_LIST = 10
    STEP_SCOPES = 11
    DENSE_TENSOR_ARRAY = LOD_TENSOR_ARRAY = 13
    READER = 15
    RAW = 17
    UINT8 = 20
    INT8 = 21
    BF16 = 22
    COMPLEX64 = 23
    COMPLEX128 = 24
    STRING = 25
    STRINGS = 26
    VOCAB = 27
    FP8_E4M3FN = 32
    FP8_E5M2 = 33

    @property
    def _dtype(self) -> DType | None:
        return dtypes.BY_LABEL.get(self.name.lower().replace("fp", "float").replace("bf16", "bfloat16"))

    def __int__(self) -> int:
        return self.value

    def __eq__(self, other: object) -> bool:
        return self is other or (other is not None and other is self._dtype)

    def __hash__(self) -> int:
        return hash(self._dtype or self.name)


dtypes.SPELLINGS.update({member: member._dtype for member in VarType if member._dtype})


class VarDesc:
    VarType = VarType


class DenseTensor:
    """A tensor's data. `set` writes through to the tensor, if there is one."""

    def __init__(self, source: tensor.Tensor | None = None) -> None:
        self._tensor = source
        self._lengths: list[list[int]] = []

    def _held(self) -> tensor.Tensor:
        if self._tensor is None:
            raise RuntimeError("this DenseTensor holds no data yet; call set first")
        return self._tensor

    def set(self, array: Any, place: Any = None, zero_copy: bool = False) -> None:
        with using(recorder=None):
            value = placed(tensor.from_array(np.array(array)), place)
            if self._tensor is None:
                self._tensor = value
            elif self._tensor.spec == value.spec:
                mutation.store(self._tensor, value)
            else:
                value._share_buffer_to(self._tensor)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self._held().__array__(dtype, copy)

    def __repr__(self) -> str:
        return f"DenseTensor({self._tensor})"

    def shape(self) -> list[int]:
        return list(self._held().dims)

    _get_dims = shape

    def _dtype(self) -> DType:
        return self._held().dtype

    def _place(self) -> Place:
        return self._held().place

    def _is_initialized(self) -> bool:
        return self._tensor is not None and self._tensor._is_initialized()

    def _clear(self) -> None:
        self._held()._clear()

    def _share_data_with(self, other: DenseTensor) -> None:
        if self._tensor is None:
            self._tensor = other._held().detach()
        other._held()._share_buffer_to(self._tensor)

    def recursive_sequence_lengths(self) -> list[list[int]]:
        return self._lengths

    def set_recursive_sequence_lengths(self, lengths: Any) -> None:
        self._lengths = [[int(length) for length in level] for level in lengths]

    def lod(self) -> list[list[int]]:
        return [np.cumsum([0, *level]).tolist() for level in self._lengths]

    def set_lod(self, lod: Any) -> None:
        self.set_recursive_sequence_lengths(map(np.diff, lod))

    def has_valid_recursive_sequence_lengths(self) -> bool:
        counts = [*map(len, self._lengths[1:]), self.shape()[0]]
        return all(sum(level) == count for level, count in zip(self._lengths, counts))


Tensor = LoDTensor = DenseTensor
VarBase = tensor.Tensor


def frombuffer(buffer: Any, dtype: Any, count: int = -1, offset: int = 0) -> tensor.Tensor:
    """A vector copied from bytes."""
    return tensor.from_array(np.frombuffer(buffer, as_dtype(dtype).numpy, count, offset).copy())


def default_cpu_generator() -> Generator:
    return Generator("cpu")


def default_cuda_generator(device_id: Any) -> Generator:
    """The one generator, which serves every device."""
    return default_cpu_generator()


default_xpu_generator = default_custom_device_generator = default_cuda_generator


def get_custom_device_count(device_type: str) -> int:
    return plugins.count(device_type)


def size_of_dtype(dtype: Any) -> int:
    return as_dtype(dtype).itemsize


def _set_prim_all_enabled(enabled: bool) -> None:
    """A hint, which is only kept. Paddle needs its ops decomposed for higher gradients, which here every op has."""
    flags.set_flags({"FLAGS_prim_all": bool(enabled)})


def _is_all_prim_enabled() -> bool:
    return flags.globals().get("FLAGS_prim_all", False)


set_prim_eager_enabled = _set_prim_backward_enabled = _set_prim_forward_enabled = _set_prim_all_enabled


def is_compiled_with_dist() -> bool:
    """Whether the parameter server is there."""
    return False


def supports_bfloat16() -> bool:
    """Whether the CPU has bfloat16 kernels of its own. It has none: that type is computed in float32."""
    return False


def is_bfloat16_supported(place: Any = None) -> bool:
    """Every place computes in it, but an older NVIDIA GPU multiplies it slowly."""
    is_gpu = isinstance(place, CUDAPlace)
    return not is_gpu or plugins.device("gpu", place.get_device_id()).multiplies(dtypes.bfloat16)


def is_float16_supported(place: Any = None) -> bool:
    return True


def op_support_gpu(op_type: str) -> bool:
    return "gpu" in plugins.kinds()


def cudnn_version() -> int:
    return getattr(plugins.device("gpu", 0), "cudnn_version", None) or -1 if "gpu" in plugins.kinds() else -1


def get_xpu_device_count() -> int:
    return plugins.count("xpu")


def get_xpu_device_op_support_types(op_name: str, dev_id: int = 0) -> list[DType]:
    """The data types in which the device runs an op, given by its legacy or its `pd_op` name, without the host."""
    from yuloh.formats.signatures import legacy_signature

    declared = legacy_signature(op_name)
    return plugins.device("xpu", dev_id).dtypes(declared.name if declared else op_name)
