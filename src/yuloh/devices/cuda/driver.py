"""Calls into NVIDIA's driver."""

from __future__ import annotations

import warnings
from typing import Any

from cuda.bindings import driver, nvrtc


def checked(returned: tuple[Any, ...]) -> Any:
    """What a call of the driver gave, after its status."""
    status, *results = returned
    if status != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"the CUDA driver failed with {status.name}")
    return results[0] if len(results) == 1 else results


def count() -> int:
    checked(driver.cuInit(0))
    return int(checked(driver.cuDeviceGetCount()))


def _architecture(index: int) -> int:
    names = driver.CUdevice_attribute
    wanted = names.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, names.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
    major, minor = (checked(driver.cuDeviceGetAttribute(name, checked(driver.cuDeviceGet(index)))) for name in wanted)
    return int(major * 10 + minor)


def mismatch(index: int) -> str | None:
    """Why the installed CUDA cannot run on this GPU."""
    installed, offered = nvrtc.nvrtcVersion()[1], checked(driver.cuDriverGetVersion()) // 1000
    older = "; or install yuloh with its `cuda12` extra in place of `cuda`" * (installed > 12 <= offered)
    if offered < installed:
        return f"CUDA {installed} is installed, and the NVIDIA driver only runs CUDA {offered}; update it{older}"
    if (own := _architecture(index)) not in (known := nvrtc.nvrtcGetSupportedArchs()[1]):
        advice = "use another card" + older if own < min(known) else "install a newer CUDA"
        return f"CUDA {installed} does not support gpu:{index}, of compute capability {own / 10}; {advice}"
    return None


def problem(index: int) -> str | None:
    """Why the driver has no GPU to offer. `index` is that of the one that would be the default."""
    try:
        if not count():
            return "the NVIDIA driver lists none; check CUDA_VISIBLE_DEVICES"
        if reason := index < count() and mismatch(index):
            warnings.warn(f"yuloh runs on the CPU, as {reason}", stacklevel=2)
        return reason or None
    except RuntimeError as error:
        cause = str(error).splitlines()[0]
        return f"the NVIDIA driver did not start ({cause}); check that `nvidia-smi` works, and CUDA_VISIBLE_DEVICES"
