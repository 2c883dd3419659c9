"""`yuloh doctor`. It imports nothing from `paddle`, which may be broken."""

from __future__ import annotations

import contextlib
import importlib.metadata
import importlib.util
import os
import platform
import re
from argparse import Namespace
from pathlib import Path
from typing import Any

import yuloh
from yuloh._clash import refuse_clash
from yuloh.cli.report import Report, table

_PACKAGES = ("numpy", "llvmlite", "scipy", "ml_dtypes", "onnx", "pyopencl", "mpi4py", "paddlepaddle")
_FEATURES = re.compile(r"sse4\.2|avx|avx2|fma|f16c|avx512(f|bw|vl|vnni|bf16)|amx-tile|neon|sve")
_REPAIR = "run `pip uninstall paddlepaddle paddlepaddle-gpu yuloh`, then install yuloh again"


def _versions() -> dict[str, str]:
    found = {}
    for name in (*_PACKAGES, "paddlepaddle-gpu"):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[name] = importlib.metadata.version(name)
    return found


def _clashes(versions: dict[str, str]) -> list[str]:
    try:
        refuse_clash()
    except ImportError as error:
        return [str(error)]
    real = [f"{name} {x}" for name, x in versions.items() if name.startswith("paddle") and not x.endswith("+yuloh")]
    problems = [f"{name} is installed too, and uses the same folder, `paddle`; {_REPAIR}" for name in real]
    spec = importlib.util.find_spec("paddle")
    if spec is None or spec.origin is None:
        problems.append(f"yuloh's `paddle` folder is gone or incomplete, as after uninstalling paddlepaddle; {_REPAIR}")
    elif b"yuloh" not in Path(spec.origin).read_bytes():
        problems.append(f"`import paddle` finds {spec.origin}, which is not yuloh's; remove it, or {_REPAIR}")
    return problems


def _host() -> dict[str, Any]:
    from yuloh.devices.cpu import host

    own, chosen = host.targets()["host"], host.target()
    features = [x[1:] for x in own.features.split(",") if x[:1] == "+" and _FEATURES.fullmatch(x[1:])]
    return {
        "cpu": {"name": own.cpu, "features": features, "float32_lanes": chosen.lanes},
        "threads": {"used": host.default_threads(), "allowed": host.usable_cores(), "on_machine": os.cpu_count()},
    }


def _cache() -> dict[str, Any]:
    from yuloh.compiler.cache import cache_folder, is_trusted

    folder = cache_folder()
    if folder is None:
        return {"cache": {"folder": "none; set YULOH_CACHE_DIR", "kernels": 0, "bytes": 0, "writable": False}}
    sizes = [path.stat().st_size for path in folder.glob("*") if path.is_file()]
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    writable = nearest.is_dir() and os.access(nearest, os.W_OK) and (nearest != folder or is_trusted(folder.stat()))
    return {"cache": {"folder": str(folder), "kernels": len(sizes), "bytes": sum(sizes), "writable": writable}}


def _devices() -> dict[str, Any]:
    from yuloh.core import plugins

    found = [(kind, index) for kind in plugins.kinds() for index in range(plugins.count(kind))]
    absent = {} if any(kind == "gpu" for kind, _ in found) else {"gpu": f"none: {plugins.cuda_problem()}"}
    return {
        "devices": {"cpu": platform.machine()}
        | absent
        | {f"{kind}:{i}": plugins.device(kind, i).name for kind, i in found}
    }


def doctor(options: Namespace) -> Report:
    versions = {"yuloh": yuloh.__version__, "python": platform.python_version(), **_versions()}
    data: dict[str, Any] = {"versions": versions}
    problems = _clashes(versions)
    for probe in (_host, _devices, _cache):
        try:
            data |= probe()
        except Exception as error:  # whatever a driver or a broken dependency raises is the diagnosis
            problems.append(f"the {probe.__name__[1:]} cannot be examined: {error}")
    lines = []
    for title, facts in data.items():
        rows = [(name.replace("_", " "), " ".join(x) if isinstance(x, list) else str(x)) for name, x in facts.items()]
        lines += table("CPU" if title == "cpu" else title.capitalize(), rows)
    lines += [f"Problem: {problem}" for problem in problems] or ["No problem found."]
    return Report(data | {"problems": problems}, lines, int(bool(problems)))
