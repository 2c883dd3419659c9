"""`yuloh inspect` and `yuloh convert`."""

from __future__ import annotations

import importlib.util
from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import paddle.jit.stored_ops  # noqa: F401
from yuloh.cli import drawing
from yuloh.cli.report import Report, table
from yuloh.core.spec import Spec
from yuloh.formats import files
from yuloh.formats.model import Model, locate, model_files, read_model

_LARGEST = 10


def model_paths(path: str) -> tuple[Path, Path]:
    """The program and the weights, from the path of either, their prefix or their folder."""
    given = Path(path)
    if given.is_file() and given.suffix in (".json", ".pdmodel"):
        return given, given.with_suffix(".pdiparams")
    if given.is_file() and given.name in ("__model__", "model"):
        return locate(given.parent)
    if given.is_dir() and len(found := list(given.glob("[!.]*.pdiparams"))) == 1:
        given = found[0]
    return locate(given.with_suffix("") if given.suffix == ".pdiparams" else given)


def open_model(path: str) -> Model:
    return read_model(*model_paths(path))


def described(name: str, spec: Spec) -> dict[str, Any]:
    return {"name": name, "dtype": spec.dtype.label, "shape": [x if isinstance(x, int) else -1 for x in spec.shape]}


def inspect(options: Namespace) -> Report:
    model = open_model(options.model)
    graph, program = model.trace().pruned(), model.program
    weights = sorted(model.weights.items(), key=lambda item: -item[1]._spec.size)
    data: dict[str, Any] = {
        "program": program.label,
        "inputs": [described(x.name, Spec(x.shape, x.dtype)) for x in program.inputs],
        "outputs": [described(name, var.spec) for name, var in zip(program.outputs, graph.outputs)],
        "ops": dict(program.op_counts.most_common()),
        "parameters": [described(name, x._spec) for name, x in weights],
        "parameter_count": sum(x._spec.size for _, x in weights),
        "parameter_bytes": sum(x._spec.size * x.dtype.itemsize for _, x in weights),
    }
    shown = data["parameters"][: None if options.parameters else _LARGEST]
    title = (
        f"Parameters: {data['parameter_count']:,} in {len(weights):,} tensors, {data['parameter_bytes'] / 1e6:.1f} MB"
    )
    lines = [
        program.label,
        *table("Inputs", [list(x.values()) for x in data["inputs"]]),
        *table("Outputs", [list(x.values()) for x in data["outputs"]]),
        *table(f"Ops: {program.op_counts.total():,}", [(count, name) for name, count in data["ops"].items()]),
        *table(title + "; the largest" * (len(shown) < len(weights)), [list(x.values()) for x in shown]),
    ]
    if options.draw:
        files.save({options.draw: drawing.draw(graph, program.outputs, Path(options.draw).suffix).encode()})
        data["drawing"] = options.draw
        lines.append(f"Drew the graph in {options.draw}")
    return Report(data, lines)


def refuse_overwriting(paths: Iterable[str], sources: Sequence[Path]) -> None:
    if clashing := [path for path in paths if Path(path).resolve() in [source.resolve() for source in sources]]:
        raise ValueError(f"{clashing[0]} is part of the model being converted; choose another name or folder")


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
    files.save(written)
    sizes = {path: Path(path).stat().st_size for path, content in written.items() if content is not None}
    return Report({"files": sizes}, table("Wrote", [(path, size, "bytes") for path, size in sizes.items()]))
