"""Calls into NVIDIA's driver."""

from __future__ import annotations

from typing import Any

from cuda.bindings import driver


def checked(returned: tuple[Any, ...]) -> Any:
    """What a call of the driver gave, after its status."""
    status, *results = returned
    if status != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"the CUDA driver failed with {status.name}")
    return results[0] if len(results) == 1 else results


def count() -> int:
    checked(driver.cuInit(0))
    return int(checked(driver.cuDeviceGetCount()))


def problem() -> str | None:
    """Why the driver has no GPU to offer."""
    try:
        return None if count() else "the NVIDIA driver lists none; check CUDA_VISIBLE_DEVICES"
    except RuntimeError as error:
        cause = str(error).splitlines()[0]
        return f"the NVIDIA driver did not start ({cause}); check that `nvidia-smi` works, and CUDA_VISIBLE_DEVICES"
