"""The Paddle release whose API this is. `yuloh.__version__` is yuloh's own."""

from typing import Any

import yuloh
from yuloh.core import plugins

full_version = "3.3.1"
major, minor, patch = full_version.split(".")
rc = "0"
commit = f"yuloh-{yuloh.__version__}"
is_tagged = istaged = True
with_mkl = "OFF"
hip = None
# Paddle gives the string "False" for a vendor's library that it was built without.
cuda_version = cudnn_version = xpu_xre_version = xpu_xccl_version = xpu_xhpc_version = cinn_version = "False"
nccl_version = "0"


def _of_gpu(name: str) -> Any:
    return getattr(plugins.device("gpu", 0), name, None) if "gpu" in plugins.kinds() else None


def cuda() -> str:
    number = _of_gpu("cuda_version")
    return f"{number // 1000}.{number % 1000 // 10}" if number else cuda_version


def cudnn() -> str:
    number = _of_gpu("cudnn_version")
    return f"{number // 10000}.{number // 100 % 100}.{number % 100}" if number else cudnn_version


def cuda_archs() -> list[int]:
    return [architecture] if (architecture := _of_gpu("architecture")) else []


def nccl() -> str:
    return nccl_version


def cinn() -> str:
    return cinn_version


def mkl() -> str:
    return with_mkl


def xpu_xre() -> str:
    return xpu_xre_version


xpu = xpu_xre


def xpu_xccl() -> str:
    return xpu_xccl_version


def xpu_xhpc() -> str:
    return xpu_xhpc_version


def show() -> None:
    for name in ("full_version", "major", "minor", "patch", "rc", "commit"):
        print(f"{name}: {globals()[name]}")
