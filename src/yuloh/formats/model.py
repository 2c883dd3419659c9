"""A saved model: finding its files, reading them, and tracing its program to a graph."""

from __future__ import annotations

import glob
import os
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from yuloh.core.spec import Spec, open_spec
from yuloh.core.tensor import Tensor
from yuloh.formats.files import MissingFileError, Source, blaming, note_on_previous, reading
from yuloh.formats.pdmodel import LegacyProgram
from yuloh.formats.pickles import read_pickle
from yuloh.formats.pir_reader import PirProgram
from yuloh.formats.pir_writer import METHOD_START, write_program
from yuloh.formats.program import Declared, StoredProgram
from yuloh.formats.records import read_record, read_records, write_records
from yuloh.graph.builder import trace
from yuloh.graph.ir import Graph


@dataclass
class Model:
    program: StoredProgram
    weights: dict[str, Tensor]

    def trace(self, shapes: Sequence[Sequence[int]] | None = None) -> Graph:
        """The graph for inference, on inputs of the declared shapes or of `shapes`."""
        declared = self.program.inputs
        specs = [open_spec(shape, x.dtype) for x, shape in zip(declared, shapes or [x.shape for x in declared])]
        with blaming(self.program.label, "cannot be run"):
            graph = trace(lambda *inputs: self.program.run(inputs, self.weights, training=False), specs)
        for var, each in zip(graph.inputs, declared, strict=True):
            var.name = each.name
        return graph


def read_program(source: Source) -> StoredProgram:
    """Either format, whatever the file is called."""
    with reading(source, "a Paddle program") as reader:
        data = reader.read(reader.left)
        # A protobuf program starts with a newline, which may be followed by any byte.
        is_json = data.removeprefix(b"\xef\xbb\xbf").startswith(b"{") or reader.label.endswith(".json")
        return PirProgram(data, reader.label) if is_json else LegacyProgram(data, reader.label)


def is_program_json(path: Path) -> bool:
    """Whether a `.json` file is meant as a program, and not as the settings or the labels that lie beside one."""
    with path.open("rb") as stream:
        return b'"base_code"' in stream.read(64) or path.with_suffix(".pdiparams").exists()


def _checked(tensor: Tensor, declared: Declared, program: StoredProgram) -> Tensor:
    sizes = zip(declared.shape, tensor.dims)
    same = tensor.ndim == len(declared.shape) and all(want in (-1, got) for want, got in sizes)
    if tensor.dtype is not declared.dtype or not (same or {tensor.dims, declared.shape} == {(), (1,)}):
        wanted = Spec(declared.shape, declared.dtype)
        raise ValueError(f"it holds {tensor._spec} for {declared.name}, where {program.label} has {wanted}")
    tensor.name, tensor.persistable = declared.name, True
    return tensor


def read_weights(program: StoredProgram, source: Source | None) -> dict[str, Tensor]:
    """From one file of records in the order of their names, or from a folder with a file for each."""
    names = sorted(program.weights)
    if not names:
        return {}
    if source is None or source == "":
        raise MissingFileError(f"{program.label} has {len(names)} weights, but no .pdiparams file was given")
    weights = {}
    if isinstance(source, (str, os.PathLike)) and os.path.isdir(source):
        for name in names:
            if Path(name).is_absolute() or ".." in Path(name).parts:
                raise MissingFileError(f"{program.label} names a weight {name!r}, which leads out of {source}")
            with reading(Path(source, name), "a weight") as reader:
                weights[name] = _checked(read_record(reader), program.weights[name], program)
        return weights
    with reading(source, "the weights of a model") as reader:
        tensors = read_records(reader)
        if len(tensors) > len(names) and isinstance(source, (str, os.PathLike)):
            names = sorted({*names, *_methods_weights(os.fspath(source).removesuffix(".pdiparams"))})
        if len(tensors) != len(names):
            raise ValueError(
                f"it holds {len(tensors)} tensors, but {program.label} has {len(program.weights)} weights; "
                "the two files must come from one export"
            )
        found = dict(zip(names, tensors))
        return {name: _checked(found[name], program.weights[name], program) for name in sorted(program.weights)}


def _methods_weights(prefix: str) -> list[str]:
    """Those of the model's other methods, which its file holds too if it was saved with `combine_params`."""
    paths = [Path(path) for suffix in ("json", "pdmodel") for path in glob.glob(f"{glob.escape(prefix)}.*.{suffix}")]
    programs = [path for path in paths if path.suffix != ".json" or is_program_json(path)]
    return [name for path in programs for name in read_program(path).weights]


def read_model(program: Source, weights: Source | None) -> Model:
    stored = read_program(program)
    return Model(stored, read_weights(stored, weights))


def read_details(weights: Path) -> dict[str, dict[str, Any]]:
    """What Paddle 2 noted beside the weights about each: its key in the state dict, and whether it trains."""
    path = Path(f"{weights}.info")
    if not path.is_file():
        return {}
    with reading(path, "the details of a model's weights") as reader:
        return {name: dict(details) for name, details in read_pickle(reader).items()}


def locate(path: str | os.PathLike[str], program: str | None = None, weights: str | None = None) -> tuple[Path, Path]:
    """The program and the weights of a prefix or a folder. `program` and `weights` name files in that folder."""
    path = os.fspath(path)
    suffixes = (".json", ".pdmodel")
    options = [(Path(path + suffix), Path(f"{path}.pdiparams")) for suffix in suffixes]
    for stem in ("inference", "model"):
        options += [(Path(path, stem + suffix), Path(path, f"{stem}.pdiparams")) for suffix in suffixes]
    combined = [Path(path, name) for name in ("__params__", "__variables__", "params") if Path(path, name).is_file()]
    options += [(Path(path, name), (*combined, Path(path))[0]) for name in ("__model__", "model")]
    if program is not None and os.path.isdir(path):
        options = [(Path(path, program + suffix), Path(path)) for suffix in ("", *suffixes)]
        if not any(found.is_file() for found, _ in options):
            raise MissingFileError(f"{path} holds no program {program}{note_on_previous(options[0][0])}")
    for found, stored in options:
        if found.is_file():
            return found, stored if weights is None else Path(path, weights)
    raise MissingFileError(
        f"there is no model at {path}: neither {path}.json nor {path}.pdmodel exists, nor is it a folder with one"
        + note_on_previous(*[found for found, _ in options])
    )


def _starts_with(path: str, start: bytes) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as stream:
        return stream.read(len(start)) == start


def removal(prefix: str) -> dict[str, Any]:
    """What `files.save` needs to remove a model. A checkpoint may be called `.pdmodel` too, and stays."""
    old_program = () if _starts_with(f"{prefix}.pdmodel", pickle.PROTO) else (".pdmodel",)
    return dict.fromkeys(prefix + suffix for suffix in (".pdiparams.info", ".pdiparams", *old_program, ".json"))


def saved_methods(prefix: str) -> list[str]:
    """The prefixes of the methods that were saved with the model, and not of other models with a longer name."""
    found = glob.glob(f"{glob.escape(prefix)}.*.json")
    paths = [path.removesuffix(".json") for path in found if _starts_with(path, METHOD_START)]
    return [path for path in paths if path[len(prefix) + 1 :].isidentifier()]


def model_files(
    graph: Graph,
    prefix: str | os.PathLike[str],
    outputs: Sequence[str] | None = None,
    is_method: bool = False,
    shared: dict[str, Tensor] | None = None,
) -> dict[str, Any]:
    """What `files.save` needs to store a graph. No program of Paddle 2 is left to run on the new weights."""
    prefix = os.fspath(prefix)
    program, weights = write_program(graph, outputs, is_method, shared)
    return removal(prefix) | {
        f"{prefix}.pdiparams": (lambda stream: write_records(stream, weights)) if weights else None,
        f"{prefix}.json": program,
    }
