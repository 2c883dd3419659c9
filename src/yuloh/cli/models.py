"""`yuloh inspect` and `yuloh convert`."""

from __future__ import annotations

import importlib.util
import reprlib
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import paddle.jit.stored_ops
from yuloh.cli import drawing
from yuloh.cli.report import Report, table
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor, from_array
from yuloh.formats import files
from yuloh.formats.model import Model, locate, model_files, read_model
from yuloh.graph import nest

_LARGEST = 10
_PROGRAMS = ("__model__", "model")  # as Paddle 1 named them


def model_paths(path: str) -> tuple[Path, Path]:
    """The program and the weights, from the path of either, their prefix or their folder."""
    given = Path(path)
    if given.is_file() and given.suffix in (".json", ".pdmodel"):
        return given, given.with_suffix(".pdiparams")
    if given.is_file() and given.name in _PROGRAMS:
        return locate(given.parent)
    if given.is_dir() and len(found := list(given.glob("[!.]*.pdiparams"))) == 1:
        given = found[0]
    return locate(given.with_suffix("") if given.suffix == ".pdiparams" else given)


def open_model(path: str) -> Model:
    return read_model(*model_paths(path))


def described(name: str, spec: Spec) -> dict[str, Any]:
    return {"name": name, "dtype": spec.dtype.label, "shape": [x if isinstance(x, int) else -1 for x in spec.shape]}


def _entries(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """The leaves of a checkpoint, each under the keys that lead to it. A list of plain values is one leaf."""
    is_nest = isinstance(value, dict) or (isinstance(value, (list, tuple)) and nest.leaves(value, (Tensor, np.ndarray)))
    if not is_nest:
        yield path, value
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _entries(item, f"{path}/{key}" if path else str(key))


def _checkpoint(options: Namespace) -> Report:
    if options.draw:
        raise ValueError(f"{options.model} is a checkpoint, which has no graph to draw")
    tensors, others = [], {}
    for name, x in _entries(paddle.load(options.model)):
        if isinstance(x, Tensor) or (isinstance(x, np.ndarray) and x.dtype.kind in "biufc"):
            tensors.append((name, x if isinstance(x, Tensor) else from_array(x)))
        else:
            others[name] = reprlib.repr(x)
    data, lines = _parameters(tensors, options.parameters)
    faulty = [name for name, x in tensors if x.dtype.is_inexact and not x.isfinite().all()]
    lines += table("Other values", others.items()) + table("With NaN or infinity", [[name] for name in faulty])
    return Report(
        {"checkpoint": options.model, **data, "others": others, "not_finite": faulty}, [options.model, *lines]
    )


def _parameters(tensors: Iterable[tuple[str, Tensor]], lists_all: bool) -> tuple[dict[str, Any], list[str]]:
    weights = sorted(tensors, key=lambda item: -item[1]._spec.size)
    listed = [described(name, x._spec) for name, x in weights]
    count = sum(x._spec.size for _, x in weights)
    size = sum(x._spec.size * x.dtype.itemsize for _, x in weights)
    shown = listed[: None if lists_all else _LARGEST]
    title = f"Parameters: {count:,} in {len(weights):,} tensors, {size / 1e6:.1f} MB"
    if len(shown) < len(weights):
        title += "; the largest"
    lines = table(title, [list(x.values()) for x in shown])
    return {"parameters": listed, "parameter_count": count, "parameter_bytes": size}, lines


def inspect(options: Namespace) -> Report:
    path = Path(options.model)
    if path.is_file() and path.suffix not in (".json", ".pdmodel", ".pdiparams") and path.name not in _PROGRAMS:
        return _checkpoint(options)
    model = open_model(options.model)
    graph, program = model.trace().pruned(), model.program
    parameters, listing = _parameters(model.weights.items(), options.parameters)
    data: dict[str, Any] = {
        "program": program.label,
        "inputs": [described(x.name, Spec(x.shape, x.dtype)) for x in program.inputs],
        "outputs": [described(name, var.spec) for name, var in zip(program.outputs, graph.outputs)],
        "ops": dict(program.op_counts.most_common()),
        **parameters,
    }
    lines = [
        program.label,
        *table("Inputs", [list(x.values()) for x in data["inputs"]]),
        *table("Outputs", [list(x.values()) for x in data["outputs"]]),
        *table(f"Ops: {program.op_counts.total():,}", [(count, name) for name, count in data["ops"].items()]),
        *listing,
    ]
    if options.draw:
        files.save({options.draw: drawing.draw(graph, program.outputs, Path(options.draw).suffix).encode()})
        data["drawing"] = options.draw
        lines.append(f"Drew the graph in {options.draw}")
    return Report(data, lines)


def refuse_overwriting(paths: Iterable[str], sources: Sequence[Path]) -> None:
    if clashing := [path for path in paths if Path(path).resolve() in [source.resolve() for source in sources]]:
        raise ValueError(f"{clashing[0]} is part of the model being converted; choose another name or folder")


def save_model(contents: dict[str, Any]) -> tuple[dict[str, int], list[str]]:
    """Write the files. Returns the size of each, and the lines that report them."""
    files.save(contents)
    sizes = {path: Path(path).stat().st_size for path, content in contents.items() if content is not None}
    return sizes, table("Wrote", [(path, size, "bytes") for path, size in sizes.items()])


def convert(options: Namespace) -> Report:
    target = Path(options.output)
    if target.suffix not in (".onnx", ".json"):
        raise ValueError(f"{target} must end in .onnx or .json, which chooses the format")
    if target.suffix == ".onnx" and importlib.util.find_spec("onnx") is None:
        raise ImportError("writing ONNX needs the onnx package: pip install onnx")
    sources = model_paths(options.model)
    model = read_model(*sources)
    if target.suffix == ".onnx":
        from yuloh.formats.onnx_writer import onnx_files

        written = onnx_files(model.trace(), options.opset, str(target))
    else:
        written = model_files(model.trace().pruned(), target.with_suffix(""), model.program.outputs)
    refuse_overwriting(written, sources)
    sizes, lines = save_model(written)
    return Report({"files": sizes}, lines)
