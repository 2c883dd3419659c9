"""`paddle.device`, under the names that PyTorch gives it."""

from __future__ import annotations

from paddle._lazy import lazy_attributes
from paddle.device import is_compiled_with_cuda, manual_seed, stream_guard
from paddle.device.cuda import device_count
from yuloh.core import plugins

__getattr__ = lazy_attributes(
    __name__,
    {
        "paddle.device": """
            BFloat16Tensor BoolTensor ByteTensor CharTensor DoubleTensor FloatTensor HalfTensor IntTensor LongTensor
            ShortTensor Event Stream StreamContext current_stream device get_device_name get_rng_state
            get_stream_from_external is_bf16_supported is_current_stream_capturing set_device set_rng_state set_stream
            synchronize
        """,
        "paddle.device.memory": """
            empty_cache get_device_capability get_device_properties ipc_collect max_memory_allocated
            max_memory_reserved mem_get_info memory_allocated memory_reserved reset_max_memory_allocated
            reset_max_memory_reserved reset_peak_memory_stats
        """,
    },
)
manual_seed_all, stream = manual_seed, stream_guard


def is_available() -> bool:
    return is_compiled_with_cuda() and device_count() > 0


def is_initialized() -> bool:
    return any(device.kind == "gpu" for device in plugins.opened())


def current_device() -> int:
    """The number of the current device, which is 0 for the CPU."""
    return plugins.current.index if plugins.current else 0


def check_error(res: int) -> None:
    if res:
        raise RuntimeError(f"CUDA error {int(res)}")


def cudart() -> None:
    raise NotImplementedError("cudart: call the CUDA runtime through cupy.cuda.runtime or cuda.bindings.runtime")
