"""`yuloh run`, `yuloh bench` and `yuloh compile`."""

from __future__ import annotations

import collections
import functools
import os
import statistics
import time
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from paddle import inference
from paddle.profiler.profiler_statistic import listening
from yuloh.cli.models import described, model_paths
from yuloh.cli.report import Report, table
from yuloh.compiler.cache import cache_folder, is_trusted
from yuloh.core.tensor import Tensor, from_array, to_array
from yuloh.formats import files
from yuloh.formats.program import Declared

_WARM_RUNS = 3  # a loop or a small call is compiled only once it has run


def _predictor(options: Namespace) -> tuple[Any, list[Declared]]:
    config = inference.Config(*model_paths(options.model))
    if options.threads:
        config.set_cpu_math_library_num_threads(options.threads)
    predictor = inference.create_predictor(config)
    return predictor, predictor._compiled.model.program.inputs


def by_name(arguments: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """Arguments of the form `NAME=value` go to that input, and the others to those that are left, in order."""
    pairs = [("", "", x) if Path(x).is_file() else x.rpartition("=") for x in arguments]
    given = {name: value for name, _, value in pairs if name}
    unnamed, free = [value for name, _, value in pairs if not name], [name for name in names if name not in given]
    if given.keys() - set(names) or len(unnamed) > len(free) or len(given) + len(unnamed) < len(pairs):
        raise ValueError(f"{list(arguments)} do not fit the inputs {list(names)}")
    return given | dict(zip(free, unnamed))


def read_input(path: str, declared: Declared) -> np.ndarray:
    with files.reading(path, "a .npy array") as reader:
        array = np.lib.format.read_array(reader.stream, allow_pickle=False)
    wanted = declared.dtype.numpy
    if array.dtype.kind not in "biufc" or not np.can_cast(array.dtype, wanted, "same_kind"):
        raise ValueError(f"{path} holds {array.dtype}, but the input {declared.name!r} is {declared.dtype.label}")
    converted = array.astype(wanted, order="C")
    if declared.dtype.is_integer and not np.array_equal(converted, array):
        raise ValueError(f"{path} holds values that do not fit the input {declared.name!r}, a {declared.dtype.label}")
    return converted


def _made_up(shape: str | None, declared: Declared) -> np.ndarray:
    """Random floats, or ones for the types that may be indices or lengths. An open first axis gets the size 1."""
    sizes = [1 if size == -1 and axis == 0 else size for axis, size in enumerate(declared.shape)]
    if shape is not None:
        sizes = [int(size) if size.strip().isdigit() else -1 for size in shape.split(",")]
    if -1 in sizes:
        raise ValueError(
            f"the input {declared.name!r} is {list(declared.shape)}; pass a .npy file, or its sizes by --shape"
        )
    values = np.random.default_rng(0).random(sizes) if declared.dtype.is_inexact else np.ones(sizes)
    return np.asarray(values, declared.dtype.numpy)


def given_or_made_up(arguments: Sequence[str], sizes: Sequence[str], declared: list[Declared]) -> list[np.ndarray]:
    paths = by_name(arguments, [x.name for x in declared])
    shapes = by_name(sizes, [x.name for x in declared if x.name not in paths])
    return [read_input(paths[x.name], x) if x.name in paths else _made_up(shapes.get(x.name), x) for x in declared]


def _profile(predictor: Any, inputs: list[Tensor], runs: int) -> tuple[list[dict[str, Any]], list[str]]:
    with listening() as events:
        for _ in range(runs):
            predictor.run(inputs)
    spans = collections.defaultdict(list)
    for event in events:
        if event.kind != "op":
            label = f"{event.label} (NumPy)" if event.kind == "numpy" else event.label
            spans[label].append((event.end - event.start) / 1e6)
    rows = [{"kernel": name, "calls": len(x) // runs, "ms": sum(x) / runs} for name, x in spans.items()]
    rows.sort(key=lambda row: -row["ms"])  # type: ignore[operator]
    total = sum(map(sum, spans.values())) / runs
    shown = [(x["ms"], "ms", f"{x['ms'] / total:6.1%}", x["calls"], x["kernel"]) for x in rows]  # type: ignore[operator]
    return rows, table("Kernels: time in one run, share, calls", shown)


def run(options: Namespace) -> Report:
    predictor, declared = _predictor(options)
    paths = by_name(options.inputs, [x.name for x in declared])
    if missing := [f"{x.name} ({x.dtype.label} {list(x.shape)})" for x in declared if x.name not in paths]:
        raise ValueError(f"pass a .npy file for {', '.join(missing)}")
    inputs = [from_array(read_input(paths[x.name], x)) for x in declared]
    outputs, written = [], {}
    for position, (name, x) in enumerate(zip(predictor.get_output_names(), predictor.run(inputs))):
        values = np.array2string(
            x.numpy().ravel() if not x.dtype.is_narrow else x.float().numpy().ravel(),
            threshold=6,
            precision=5,
            max_line_width=999,
        )
        outputs.append(described(name, x._spec) | {"values": values})
        if options.output:
            outputs[-1]["file"] = path = str(Path(options.output, f"{position}.npy"))
            written[path] = functools.partial(np.save, arr=to_array(x))
    files.save(written)
    data, lines = {"outputs": outputs}, table("Outputs", [list(x.values()) for x in outputs])
    if options.profile:
        data["kernels"], shown = _profile(predictor, inputs, 1)
        lines += shown
    return Report(data, lines)


def bench(options: Namespace) -> Report:
    start = time.perf_counter()
    predictor, declared = _predictor(options)
    inputs = list(map(from_array, given_or_made_up(options.inputs, options.shape, declared)))
    times = []
    for _ in range(options.runs + 1):
        predictor.run(inputs)
        times.append((time.perf_counter() - start) * 1e3)
        start = time.perf_counter()
    first, *times = times
    kernels, lines = _profile(predictor, inputs, min(options.runs, 5))
    figures = {"first_ms": first, "median_ms": statistics.median(times), "min_ms": min(times), "max_ms": max(times)}
    given = [described(x.name, tensor._spec) for x, tensor in zip(declared, inputs)]
    names = ["loading and the first run", f"median of {options.runs} runs", "fastest", "slowest"]
    summary = table("Time", [(value, "ms", name) for value, name in zip(figures.values(), names)])
    data = {"inputs": given, "runs": options.runs, **figures, "kernels": kernels}
    return Report(data, [*table("Inputs", [list(x.values()) for x in given]), *lines, *summary])


def compile(options: Namespace) -> Report:
    folder = cache_folder()
    before = set(folder.glob("*")) if folder else set()
    predictor, declared = _predictor(options)
    for shapes in options.shapes or [[]]:
        inputs = list(map(from_array, given_or_made_up(options.inputs, shapes, declared)))
        for _ in range(_WARM_RUNS):
            predictor.run(inputs)
    if folder is None or not (folder.is_dir() and is_trusted(folder.stat()) and os.access(folder, os.W_OK)):
        raise OSError(f"kernels cannot be kept in {folder}; set YULOH_CACHE_DIR to a folder that only you can write")
    added = len(set(folder.glob("*")) - before)
    return Report({"cache": str(folder), "added": added}, [f"Added {added} files of kernels to {folder}"])
