"""`yuloh quantize`."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from yuloh.cli.models import model_paths, refuse_overwriting, save_model
from yuloh.cli.report import Report, table
from yuloh.cli.running import by_name, read_input
from yuloh.core.tensor import Tensor, array_of, from_array
from yuloh.formats.model import Model, model_files, read_model
from yuloh.runtime.calibration import quantized
from yuloh.runtime.executable import Executable


def _samples(model: Model, arguments: list[str]) -> list[list[Tensor]]:
    """The files of a folder, in the order of their names, are one input's samples."""
    declared = model.program.inputs
    paths = by_name(arguments, [x.name for x in declared])
    if missing := [x.name for x in declared if x.name not in paths]:
        raise ValueError(f"pass a .npy file, or a folder of them, for {', '.join(missing)}")
    given = [Path(paths[x.name]) for x in declared]
    listed = [sorted(path.glob("[!.]*.npy")) if path.is_dir() else [path] for path in given]
    if len(counts := {len(each) for each in listed}) != 1 or 0 in counts:
        raise ValueError(f"each input needs as many samples, at least one, but they have {[*map(len, listed)]}")
    return [[from_array(read_input(str(path), x)) for path, x in zip(sample, declared)] for sample in zip(*listed)]


def _differences(pairs: list[tuple[Tensor, Tensor]]) -> dict[str, float | None]:
    """Of one output: its error, and how often the largest along its last axis stays there. None if shapes differ."""
    arrays = [[np.atleast_1d(array_of(x)).astype(np.float64) for x in pair] for pair in pairs]
    if any(a.shape != b.shape for a, b in arrays):
        return {"error": None, "same_argmax": None}
    noise, signal = np.sum([(np.square(a - b).sum(), np.square(a).sum()) for a, b in arrays], 0)
    agreeing = [(a.argmax(-1) == b.argmax(-1)).ravel() for a, b in arrays if a.shape[-1] > 1]
    error = float(np.sqrt(noise / signal)) if signal > 0 else None if noise else 0.0
    return {"error": error, "same_argmax": float(np.concatenate(agreeing).mean()) if agreeing else None}


def quantize(options: Namespace) -> Report:
    target, sources = Path(options.output), model_paths(options.model)
    if target.suffix != ".json":
        raise ValueError(f"{target} must end in .json")
    refuse_overwriting(
        [str(target), str(target.with_suffix(".pdiparams")), str(target.with_suffix(".pdmodel"))], sources
    )
    model = read_model(*sources)
    samples, original = _samples(model, options.inputs), model.trace()
    reference = Executable(original)
    wanted = [reference.run(sample, device=None) for sample in samples]
    graph, layers = quantized(original, samples, options.tolerance)
    if not any(layer.is_quantized for layer in layers):
        least = f"the least error is {min(x.error for x in layers):.3f}" if layers else "it has no such product"
        raise ValueError(
            f"no float32 product with a constant weight is within --tolerance {options.tolerance}: {least}"
        )
    rounded = Executable(graph, frozen=True)
    found = [rounded.run(sample, device=None) for sample in samples]
    outputs: list[dict[str, Any]] = [
        {"name": name, **_differences([(a[position], b[position]) for a, b in zip(wanted, found)])}
        for position, name in enumerate(model.program.outputs)
    ]
    sizes, wrote = save_model(model_files(graph.pruned(), target.with_suffix(""), model.program.outputs))

    def share(value: float | None) -> str:
        return "-" if value is None else f"{value:.2%}"

    kept = [(x.op, list(x.weight_shape), share(x.error)) for x in layers if not x.is_quantized]
    lines = [
        f"Products in int8: {len(layers) - len(kept)} of {len(layers)}. Samples: {len(samples)}.",
        *table("Left in float32: op, weight, error", kept),
        *table(
            "Outputs: error, same argmax", [(x["name"], share(x["error"]), share(x["same_argmax"])) for x in outputs]
        ),
        *wrote,
    ]
    products = [x._asdict() | {"error": x.error if np.isfinite(x.error) else None} for x in layers]
    return Report({"products": products, "outputs": outputs, "files": sizes}, lines)
