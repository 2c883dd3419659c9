"""What each operating system says of the processor, beyond what LLVM finds."""

from __future__ import annotations

import ctypes
import os
import struct
import sys
from pathlib import Path

# By LLVM's name: an entry of Linux's auxiliary vector and its bit, and the name that macOS has for it.
_ARM_FEATURES = {"+dotprod": (16, 20, "FEAT_DotProd"), "+bf16": (26, 14, "FEAT_BF16")}
_HAS_DOT_PRODUCTS = 43  # Windows' PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE
_CLASS_AT = 18  # of EfficiencyClass, in Windows' SYSTEM_CPU_SET_INFORMATION, which starts with its size


def _sysctl(name: str) -> int:
    """0 if this macOS lacks the name."""
    value, size = ctypes.c_int32(), ctypes.c_size_t(4)
    ctypes.CDLL(None).sysctlbyname(name.encode(), ctypes.byref(value), ctypes.byref(size), None, ctypes.c_size_t(0))
    return value.value


def arm_features(triple: str) -> list[str]:
    """Those that kernels use, and that LLVM does not report."""
    if triple.startswith(("aarch64", "arm64")) and "apple" in triple:
        return [feature for feature, (*_, name) in _ARM_FEATURES.items() if _sysctl(f"hw.optional.arm.{name}")]
    if triple.startswith("aarch64") and "linux" in triple:
        read = ctypes.CFUNCTYPE(ctypes.c_ulong, ctypes.c_ulong)(("getauxval", ctypes.CDLL(None)))
        return [feature for feature, (entry, bit, _) in _ARM_FEATURES.items() if read(entry) >> bit & 1]
    if triple.startswith("aarch64") and "windows" in triple:
        return ["+dotprod"] if ctypes.CDLL("kernel32").IsProcessorFeaturePresent(_HAS_DOT_PRODUCTS) else []
    return []


def _cpu_sets() -> bytes:
    read, size = ctypes.CDLL("kernel32").GetSystemCpuSetInformation, ctypes.c_uint32()
    read(None, 0, ctypes.byref(size), None, 0)
    records = ctypes.create_string_buffer(size.value)
    return records.raw if read(records, size, ctypes.byref(size), None, 0) else b""


def _in_fastest_class(records: bytes) -> int:
    classes, start = [], 0
    while start < len(records):
        classes.append(records[start + _CLASS_AT])
        start += struct.unpack_from("I", records, start)[0]
    return classes.count(max(classes)) if len(set(classes)) > 1 else 0


def _allowed_of(listing: Path) -> int:
    """How many processors of a list such as `0-7,16` this process may use."""
    try:
        runs = [[int(end) for end in run.split("-")] for run in listing.read_text().split(",")]
    except (OSError, ValueError):
        return 0
    return len(os.sched_getaffinity(0) & {number for run in runs for number in range(run[0], run[-1] + 1)})


def performance_cores() -> int:
    """The logical processors of the fast kind, on Apple's and Intel's hybrid chips. It is 0 if all are alike."""
    if sys.platform == "darwin":
        return _sysctl("hw.perflevel0.logicalcpu") if _sysctl("hw.nperflevels") > 1 else 0
    return _in_fastest_class(_cpu_sets()) if os.name == "nt" else _allowed_of(Path("/sys/devices/cpu_core/cpus"))
