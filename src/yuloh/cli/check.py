"""`yuloh check`. The project's code is read, and never run."""

from __future__ import annotations

import functools
import importlib
import inspect
import json
import os
import re
import types
import warnings
from argparse import Namespace
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import paddle
from yuloh.cli.models import model_paths
from yuloh.cli.report import Report
from yuloh.cli.uses import Use, uses_in
from yuloh.formats.files import FormatError, MissingFileError
from yuloh.formats.model import Model, is_program_json, read_program, read_weights
from yuloh.formats.program import UnsupportedOpsError

_NATIVE = re.compile(rb'#\s*include\s*[<"]paddle/extension\.h')


class Finding(NamedTuple):
    file: str
    line: int | None
    name: str
    problem: str
    severity: str = "error"  # or "note", for what the code seems ready to do without
    stops_import: bool = False


@functools.cache
def _resolved(name: str) -> tuple[str, Any]:
    """The longest start of `name` that exists, and its value."""
    parent, _, last = name.rpartition(".")
    if not parent:
        return name, paddle
    found, value = _resolved(parent)
    if found != parent:
        return found, value
    try:
        return name, getattr(value, last)
    except AttributeError:
        try:  # a function may hide the module of its name
            module = importlib.import_module(parent if not isinstance(value, types.ModuleType) else name)
            return name, module if module.__name__ == name else getattr(module, last)
        except (ImportError, AttributeError):
            return found, value


@functools.cache
def _lacking() -> dict[str, list[str]]:
    lines = resources.files(__package__).joinpath("lacking.txt").read_text().splitlines()
    return {owner: members for owner, *members in map(str.split, lines)}


def _is_in_paddle(path: str, owner: Any, member: str) -> bool:
    """Whether Paddle 3.3 has a member that yuloh's `owner` lacks. `fluid` is older, so all of its names count."""
    return path.startswith("paddle.fluid") or any(
        member in members and _resolved(other)[0] == other and _resolved(other)[1] is owner
        for other, members in _lacking().items()
    )


def _problem(use: Use) -> tuple[str, str] | None:
    found, value = _resolved(use.name)
    if found != use.name:
        if not (isinstance(value, types.ModuleType) or callable(value)):  # an object may gain attributes later
            return None
        member = use.name[len(found) + 1 :].partition(".")[0]
        return (f"{found}.{member}", "is not in yuloh") if _is_in_paddle(found, value, member) else None
    if getattr(value, "is_out_of_scope", False) is True:
        return use.name, "is out of yuloh's scope"
    # A wrapper may take other names for the arguments of what it wraps.
    if use.keywords and not hasattr(value.__init__ if isinstance(value, type) else value, "__wrapped__"):  # type: ignore[misc]
        try:
            parameters = inspect.signature(value).parameters
        except (TypeError, ValueError):
            return None
        if all(x.kind is not x.VAR_KEYWORD for x in parameters.values()):
            if unknown := [keyword for keyword in use.keywords if keyword not in parameters]:
                return use.name, f"takes no argument {unknown[0]!r}"
    return None


def _notebook_source(content: bytes) -> str:
    """The code cells, end to end, with IPython's own commands blanked."""
    cells = ["".join(cell["source"]) for cell in json.loads(content)["cells"] if cell["cell_type"] == "code"]
    return "\n".join(re.sub(r"(?m)^(\s*)[%!].*", r"\1pass", cell) for cell in cells if not cell.startswith("%%"))


def _in_source(path: Path) -> list[Finding]:
    content = path.read_bytes()
    if b"paddle" not in content:
        return []
    try:
        uses = uses_in(_notebook_source(content) if path.suffix == ".ipynb" else content)
    except (SyntaxError, ValueError, KeyError, TypeError, RecursionError) as error:
        return [Finding(str(path), getattr(error, "lineno", None), path.name, f"cannot be parsed: {error}")]
    found: dict[tuple[str, str], Finding] = {}
    for use in sorted(uses, key=lambda use: (use.guarded, not use.at_import, use.line)):
        if problem := _problem(use):
            is_tested = any(other.guarded and other.name == problem[0] for other in uses)
            is_error = not (use.guarded or is_tested)
            stops_import = is_error and use.at_import and (use.keywords != () or problem[1] == "is not in yuloh")
            found.setdefault(
                problem, Finding(str(path), use.line, *problem, "error" if is_error else "note", stops_import)
            )
    return sorted(found.values())


def _in_model(path: Path) -> list[Finding]:
    try:
        program, weights = read_program(path), model_paths(str(path))[1]
        Model(program, read_weights(program, weights)).trace()
    except UnsupportedOpsError as error:
        return [Finding(str(path), None, name, "is an op that yuloh lacks") for name in error.names]
    except (FormatError, MissingFileError) as error:
        return [Finding(str(path), None, path.name, f"does not load: {error}")]
    return []


def _kind(path: Path) -> str | None:
    if path.suffix in (".py", ".ipynb"):
        return "source"
    if path.suffix == ".json":
        return "model" if is_program_json(path) else None
    if path.suffix == ".cu":
        return "native"
    return "model" if path.suffix == ".pdmodel" or path.name == "__model__" else None


def _files(folder: Path) -> Iterator[Path]:
    """Without hidden folders and virtual environments."""
    for root, folders, names in os.walk(folder):
        folders[:] = sorted(x for x in folders if x[0] != "." and not Path(root, x, "pyvenv.cfg").exists())
        yield from filter(Path.is_file, [Path(root, name) for name in sorted(names)])


def _line(finding: Finding) -> str:
    place = finding.file if finding.line is None else f"{finding.file}:{finding.line}"
    effect = ", which stops the import" if finding.stops_import else ""
    return f"{place}: {finding.severity}: {finding.name} {finding.problem}{effect}"


def check(options: Namespace) -> Report:
    given = Path(options.path)
    if given.is_dir():
        paths = list(_files(given))
    elif given.is_file() and given.suffix != ".pdiparams":
        paths = [given]
    else:
        paths = [model_paths(options.path)[0]]
    findings, counts = list[Finding](), {"source": 0, "model": 0, "native": 0}
    with warnings.catch_warnings(action="ignore"):
        for path in paths:
            if (kind := _kind(path)) is None:
                continue
            counts[kind] += 1
            if kind != "native":
                findings += _in_source(path) if kind == "source" else _in_model(path)
            elif _NATIVE.search(path.read_bytes()):
                problem = "is CUDA, which yuloh leaves out: its op needs a kernel for the CPU"
                findings.append(Finding(str(path), None, path.name, problem, "note"))
    if not any(counts.values()):
        raise ValueError(f"{given} holds no Python source, notebook or saved model")
    errors = sum(finding.severity == "error" for finding in findings)
    findings.sort(key=lambda finding: (not finding.stops_import, finding.severity))
    lines = list(map(_line, findings))
    lines.append(f"Source files: {counts['source']}. Models: {counts['model']}. Unsupported: {errors or 'nothing'}.")
    data = {"supported": not errors, "sources": counts["source"], "models": counts["model"]}
    return Report(data | {"findings": [finding._asdict() for finding in findings]}, lines, int(errors > 0))
