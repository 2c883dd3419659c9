"""Export each public function and layer from yuloh, run the file, and compare its results with the call's.

The arguments are those of working_calls.py. A layer is exported in training mode, and must give what it does after
`eval`. Sizes are left open where the call allows it, and the file is then also run with each axis cut to one.
"""

from __future__ import annotations

import argparse
import collections
import contextlib
import fnmatch
import inspect
import io
import itertools
import pkgutil
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sweep_exports import NAMESPACES, Call, called, calls, leaves, mapped
from working_calls import starts

import paddle

Arrays = Sequence[np.ndarray]
LEFT_OUT = {"save", "load", "read_file", "summary", "flops", "grad"}


class Calling(paddle.nn.Layer):
    """The call, with its arrays as inputs."""

    def __init__(self, function: Any, call: Call) -> None:
        super().__init__()
        self.function, self.call = function, call

    def forward(self, *inputs: Any) -> list[Any]:
        rest = iter(inputs)
        args, kwargs = mapped(lambda x: next(rest) if isinstance(x, np.ndarray) else x, self.call)
        return leaves(self.function(*args, **kwargs), paddle.Tensor)


def results(layer: Any, arrays: Arrays) -> list[np.ndarray]:
    return called(layer, (list(arrays), {}))


def candidates(path: str, value: Any) -> Iterator[tuple[Any, Arrays]]:
    """Layers, each with inputs that it may take."""
    if inspect.isfunction(value) and "Tensor" in str(inspect.signature(value)):
        yield from ((Calling(value, call), leaves(call, np.ndarray)) for call in calls(path, value))
    elif inspect.isclass(value) and issubclass(value, paddle.nn.Layer):
        parameters = [p for p in inspect.signature(value).parameters.values() if p.kind is p.POSITIONAL_OR_KEYWORD]
        layer = value(**next(starts(path.removeprefix("paddle."), value, parameters)))
        count = max(sum(p.default is p.empty for p in inspect.signature(layer.forward).parameters.values()), 1)
        widths = sorted({4, *[size for weight in layer.parameters() for size in weight.shape if size < 600]})
        for inner, width in itertools.product((2, 1, 0, 3), widths):
            for shape in ([2, width, *[8] * inner], [2, *[4] * inner, width]):
                yield layer, [np.random.default_rng(at).random(shape, "float32") - 0.3 for at in range(count)]


def working(path: str) -> tuple[Any, Arrays] | None:
    with contextlib.suppress(Exception), contextlib.redirect_stdout(io.StringIO()):
        for layer, arrays in candidates(path, pkgutil.resolve_name(path)):
            with contextlib.suppress(Exception):
                return (layer, arrays) if results(layer, arrays) else None
    return None


def exported(layer: Any, specs: list[Any], prefix: str, to_onnx: bool) -> Callable[[Arrays], Arrays]:
    """What runs the file."""
    if not to_onnx:
        paddle.jit.save(layer, prefix, specs)
        return lambda arrays: results(paddle.jit.load(prefix), arrays)
    paddle.onnx.export(layer, prefix, specs)

    def run(arrays: Arrays) -> Arrays:
        import onnxruntime

        onnxruntime.set_default_logger_severity(4)
        session = onnxruntime.InferenceSession(f"{prefix}.onnx")
        return session.run(None, {x.name: arrays[int(x.name[1:])] for x in session.get_inputs()})

    return run


def compare(layer: Any, run: Callable[[Arrays], Arrays], arrays: Arrays) -> None:
    try:
        wanted, *repeats = [results(layer, arrays) for _ in range(12)]  # two draws of one element may well be equal
    except Exception:
        return
    is_random = not all(np.array_equal(*pair, equal_nan=True) for again in repeats for pair in zip(wanted, again))
    for x, want in zip(run(arrays), wanted, strict=True):
        assert (x.shape, x.dtype) == (want.shape, want.dtype), f"{x.dtype}{x.shape}, not {want.dtype}{want.shape}"
        assert is_random or np.allclose(x, want, 1e-3, 1e-4, equal_nan=True), "other values"


def outcome(layer: Any, arrays: Arrays, prefix: str, to_onnx: bool) -> tuple[str, str]:
    for is_open in (True, False):
        shapes = [[None] * x.ndim if is_open else x.shape for x in arrays]
        specs = [paddle.static.InputSpec(shapes[at], x.dtype.name, f"x{at}") for at, x in enumerate(arrays)]
        try:
            run = exported(layer, specs, prefix, to_onnx)
            break
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
    else:
        return "refused", cause
    layer.eval()
    for axis in (None, *range(max(x.ndim for x in arrays) * is_open)):
        given = [x if axis is None or axis >= x.ndim else x[(*[slice(None)] * axis, slice(1))].copy() for x in arrays]
        try:
            compare(layer, run, given)
        except Exception as error:
            return "failed", f"at {[x.shape for x in given]}: {error}".replace(prefix, "model")
    return "right", ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'paddle.linalg.*'")
    parser.add_argument("--onnx", action="store_true", help="export to ONNX, and run on ONNX Runtime")
    options, counts = parser.parse_args(), collections.Counter[str]()
    warnings.simplefilter("ignore")
    rows = [line.split("\t") for line in (Path(__file__).parent / "conformance" / "api.tsv").read_text().splitlines()]
    named = [(f"paddle.{namespace}".removesuffix(".paddle"), name) for namespace, name, *_ in rows]
    named = [(space, name) for space, name in named if name not in LEFT_OUT and not name.endswith("_")]
    for path in sorted({f"{space}.{name}" for space, name in named if space in (*NAMESPACES, "paddle.nn")}):
        paddle.seed(0)
        if any(fnmatch.fnmatch(path, pattern) for pattern in options.patterns) and (found := working(path)):
            with tempfile.TemporaryDirectory() as folder:
                kind, cause = outcome(*found, f"{folder}/model", options.onnx)
            counts[kind] += 1
            if cause:
                print(f"{kind:8}{path}  {' '.join(cause.split())}"[:240], flush=True)
    print(", ".join(f"{count} {kind}" for kind, count in counts.items()))
    sys.exit(bool(counts["failed"]))


if __name__ == "__main__":
    main()
