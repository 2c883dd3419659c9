"""`yuloh compare`."""

from __future__ import annotations

import math
import subprocess
import tempfile
from argparse import Namespace
from pathlib import Path

import numpy as np

from yuloh.cli import predicting
from yuloh.cli.models import model_paths
from yuloh.cli.report import Report, table
from yuloh.cli.running import given_or_made_up
from yuloh.core import dtypes
from yuloh.formats.model import read_program
from yuloh.formats.pir_reader import PirProgram
from yuloh.formats.probing import probed


def difference(found: np.ndarray, want: np.ndarray) -> float:
    """The greatest one, as a share of the greatest magnitude. Any between integers, or in shape, is infinite."""
    if found.shape != want.shape and not found.size == want.size == 1:
        return math.inf
    found, want = (x.view(dtypes.bfloat16.numpy) if x.dtype == np.uint16 else x for x in (found, want))
    if want.dtype.kind in "biu":
        return 0.0 if (found == want).all() else math.inf
    found, want = (x.astype(np.complex128 if x.dtype.kind == "c" else np.float64).ravel() for x in (found, want))
    finite = np.isfinite(found) & np.isfinite(want)
    if not np.array_equal(found[~finite], want[~finite], equal_nan=True):
        return math.inf
    return float(np.abs(found[finite] - want[finite]).max(initial=0) / np.abs(want[finite]).max(initial=1e-30))


def _differences(python: str, program: Path, weights: Path, inputs: dict[str, np.ndarray]) -> list[float]:
    paths = [str(program.resolve()), str(weights.resolve()) if weights.exists() else ""]
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "inputs.npz"), Path(folder, "outputs.npz")
        np.savez(source, *inputs.values())
        command = [python, "-I", predicting.__file__, *paths, str(source), str(target), *inputs]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            cause = " ".join(done.stderr.strip().splitlines()[-3:]) or f"it ended with status {done.returncode}"
            raise ValueError(f"{python} cannot run the model on real Paddle: {cause}")
        with np.load(target) as wanted:
            return list(map(difference, predicting.predict(paths[0], paths[1], inputs), wanted.values()))


def compare(options: Namespace) -> Report:
    path, weights = model_paths(options.model)
    program = read_program(path)
    arrays = given_or_made_up(options.inputs, options.shape, program.inputs)
    inputs = {declared.name: array for declared, array in zip(program.inputs, arrays)}
    outputs = list(zip(program.outputs, _differences(options.reference, path, weights, inputs)))
    lines = table("Greatest difference, as a share of the peak", [(name, f"{share:.1e}") for name, share in outputs])
    data = {"outputs": [{"name": name, "difference": min(share, 1e300)} for name, share in outputs], "first_op": None}
    if all(share <= options.tolerance for _, share in outputs):
        return Report(data | {"agree": True}, [*lines, "The outputs agree."])
    content, probes = probed(path.read_bytes(), isinstance(program, PirProgram))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, path.name).write_bytes(content)
        shares = _differences(options.reference, Path(folder, path.name), weights, inputs)
    for probe, share in zip(probes, shares):
        if share > options.tolerance:
            first = probe._asdict() | {"difference": min(share, 1e300)}
            verdict = f"They part at op {probe.position}, {probe.op}, by {share:.1e}."
            return Report(data | {"agree": False, "first_op": first}, [*lines, verdict], 1)
    return Report(
        data | {"agree": False}, [*lines, "They differ only when the ops run together, and not one by one."], 1
    )
