"""What this machine's processor can do, and how much of it the process may use."""

from __future__ import annotations

import contextlib
import functools
import math
import os
from pathlib import Path

import llvmlite.binding as llvm

from yuloh.compiler.target import Target
from yuloh.devices.cpu import system

# By name: LLVM's baseline for it, the features that the host must have, lanes and registers. Widest first.
_X86_LEVELS = {
    "avx512": ("x86-64-v4", ("avx512f", "avx512vl", "avx512bw", "avx512dq", "avx2", "f16c"), 16, 32),
    "avx2": ("x86-64-v3", ("avx2", "fma", "f16c"), 8, 16),
    "sse2": ("x86-64", ("sse2",), 4, 16),
}


@functools.cache
def targets() -> dict[str, Target]:
    """What this processor can run, by name. "host" has all its features."""
    triple, features = llvm.get_process_triple(), llvm.get_host_cpu_features()
    levels = {
        name: Target(triple, cpu, ",".join(f"+{feature}" for feature in needed), lanes, registers).with_dots()
        for name, (cpu, needed, lanes, registers) in _X86_LEVELS.items()
        if triple.startswith("x86_64") and all(map(features.get, needed))
    }
    lanes, registers = next(iter(levels.values()))[3:5] if levels else (4, 32)
    own = Target(
        triple,
        llvm.get_host_cpu_name(),
        ",".join(filter(None, [features.flatten(), *system.arm_features(triple)])),
        lanes,
        registers,
    )
    return {"host": own.with_dots(), **levels}


def target() -> Target:
    name = os.environ.get("YULOH_CPU") or "host"
    if name not in targets():
        raise ValueError(f"YULOH_CPU is {name!r}, but this processor runs only {', '.join(targets())}")
    return targets()[name]


def _quota(folder: Path) -> float:
    """The processors' worth of time that one group allows, under either version of cgroups."""
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
            allowed, period = [int(word) for name in names for word in (folder / name).read_text().split()]
            if allowed > 0:
                return allowed / period
    return math.inf


def _groups(root: Path, membership: Path) -> list[Path]:
    """The folders of this process's groups and of all above them. A container may see its own as the root."""
    folders = [root, root / "cpu"]
    with contextlib.suppress(OSError, ValueError):
        for line in membership.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                own = Path(path.lstrip("/"))
                folders += [root / ("cpu" if controllers else "") / group for group in (own, *own.parents)]
    return folders


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, int(min(cores, *map(_quota, _groups(cgroup, membership)))))


def default_threads() -> int:
    """As for other numerical libraries, `OMP_NUM_THREADS` sets it.

    Each step waits for its slowest task, so efficiency cores are left out, unless they are most of the processor.
    """
    asked, cores = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip(), usable_cores()
    if asked.isdigit() and int(asked):
        return min(cores, int(asked))
    fast = system.performance_cores()
    return fast if cores / 3 < fast < cores else cores
