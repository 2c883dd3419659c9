"""Export each public function from real Paddle, load the program here, and compare the results.

The arguments are those of working_calls.py. A function counts if Paddle can export that call. Where its CPU cannot run
the program, the result must be that of the function here; where two runs differ, it must have that shape and type.
"""

from __future__ import annotations

import argparse
import collections
import contextlib
import fnmatch
import inspect
import io
import multiprocessing
import pickle
import pkgutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import paddle

NAMESPACES = """
    paddle paddle.linalg paddle.fft paddle.signal paddle.nn.functional paddle.nn.quant paddle.vision.ops
    paddle.geometric paddle.incubate paddle.incubate.nn.functional paddle.text paddle.compat paddle.audio.functional
""".split()
# Paddle's program for the first three does not do what they do, and eigenvalues come in no fixed order.
LEFT_OUT = {"paddle.increment", "paddle.swapaxes", "paddle.swapdims", "paddle.linalg.eigvals"}
PLAIN = (bool, int, float, str, type(None), np.ndarray)
Call = tuple[list[Any], dict[str, Any]]


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: mapped(function, item) for key, item in value.items()}
    return [mapped(function, item) for item in value] if isinstance(value, (list, tuple)) else function(value)


def leaves(value: Any, kind: Any) -> list[Any]:
    found: list[Any] = []
    mapped(found.append, value)
    return [leaf for leaf in found if isinstance(leaf, kind)]


def in_child(function: Callable[..., None], *arguments: Any) -> None:
    """Paddle may crash on any call."""
    child = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    child.start()
    child.join(20)
    child.kill()


def export(folder: Path) -> None:
    """On real Paddle: write the program of the call in this folder, and then its results."""
    call, feed, program = pickle.loads((folder / "call").read_bytes()), {}, paddle.static.Program()

    def declared(x: Any) -> Any:
        if not isinstance(x, np.ndarray):
            return x
        feed[name := f"x{len(feed)}"] = x
        return paddle.static.data(name, x.shape, x.dtype)

    with paddle.static.program_guard(program):
        args, kwargs = mapped(declared, call)
        outputs = leaves(pkgutil.resolve_name(folder.name)(*args, **kwargs), paddle.pir.Value)
        outputs = [x for x in outputs if x.initialized()]
    inputs, executor = leaves((args, kwargs), paddle.pir.Value), paddle.static.Executor()
    outputs[0].shape  # noqa: B018
    paddle.static.save_inference_model(str(folder / "model"), inputs, outputs, executor, program=program)
    results = executor.run(program, feed, outputs)
    np.savez(folder / "results", *results)


def called(function: Any, call: Call) -> list[np.ndarray]:
    args, kwargs = mapped(lambda x: paddle.to_tensor(x) if isinstance(x, np.ndarray) else x, call)
    return [x.numpy() for x in leaves(function(*args, **kwargs), paddle.Tensor)]


def calls(path: str, function: Any) -> Iterator[Call]:
    from working_calls import starts

    parameters = [p for p in inspect.signature(function).parameters.values() if p.kind is not p.VAR_KEYWORD]
    for values in starts(path.removeprefix("paddle."), function, parameters):
        given = [p for p in parameters if p.name in values and values[p.name] is not p.default]
        args = [values[p.name] for p in given if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
        args += [x for p in given if p.kind is p.VAR_POSITIONAL for x in leaves(values[p.name], object)]
        kwargs = {p.name: values[p.name] for p in given if p.default is not p.empty or p.kind is p.KEYWORD_ONLY}
        if not any(x.is_sparse() for x in leaves((args, kwargs), paddle.Tensor)):
            call = mapped(lambda x: x.numpy() if isinstance(x, paddle.Tensor) else x, (args, kwargs))
            if leaves(call, np.ndarray) and len(leaves(call, PLAIN)) == len(leaves(call, object)):
                yield call


def write_call(folder: Path) -> None:
    function = pkgutil.resolve_name(folder.name)
    with contextlib.suppress(Exception), contextlib.redirect_stdout(io.StringIO()):
        for call in calls(folder.name, function):
            with contextlib.suppress(Exception):
                if called(function, call):
                    folder.mkdir()
                    (folder / "call").write_bytes(pickle.dumps(call))
                return


def fault(folder: Path) -> str:
    call, function = pickle.loads((folder / "call").read_bytes()), pkgutil.resolve_name(folder.name)
    own, *repeats = [called(function, call) for _ in range(8)]  # two masks of a few elements may well be equal
    wanted = list(np.load(folder / "results.npz").values()) if (folder / "results.npz").exists() else own
    is_random = not all(np.array_equal(*pair, equal_nan=True) for again in repeats for pair in zip(own, again))
    try:
        program, names, outputs = paddle.static.load_inference_model(folder / "model", None)
        arrays = leaves(call, np.ndarray)
        found = paddle.static.Executor().run(program, {name: arrays[int(name[1:])] for name in names}, outputs)
        for x, want in zip(found, wanted):
            assert (x.shape, x.dtype) == (want.shape, want.dtype), f"{x.dtype}{x.shape}, not {want.dtype}{want.shape}"
            assert is_random or np.allclose(x, want, 1e-3, 1e-4, equal_nan=True), "other values"
    except Exception as error:
        return str(error).replace(f"{folder}/", "")
    return ""


def main() -> None:
    warnings.simplefilter("ignore")
    if sys.argv[1:2] == ["--export"]:
        paddle.enable_static()
        for folder in sorted(Path(sys.argv[2]).iterdir()):
            in_child(export, folder)
        return
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'paddle.linalg.*'")
    parser.add_argument("--reference", required=True, help="a Python that has Paddle 3.3")
    options, counts = parser.parse_args(), collections.Counter[str]()
    rows = [line.split("\t") for line in (Path(__file__).parent / "conformance" / "api.tsv").read_text().splitlines()]
    named = [(f"paddle.{namespace}".removesuffix(".paddle"), name) for namespace, name, *_ in rows]
    paths = [f"{namespace}.{name}" for namespace, name in named if namespace in NAMESPACES and not name.endswith("_")]
    with tempfile.TemporaryDirectory() as root:
        for path in sorted(set(paths) - LEFT_OUT):
            function = getattr(pkgutil.resolve_name(path.rpartition(".")[0]), path.rpartition(".")[2], None)
            takes_tensors = inspect.isfunction(function) and "Tensor" in str(inspect.signature(function))
            if takes_tensors and any(fnmatch.fnmatch(path, pattern) for pattern in options.patterns):
                write_call(Path(root, path))
        subprocess.run([options.reference, "-E", __file__, "--export", root], capture_output=True, check=True)
        for folder in sorted(Path(root).iterdir()):
            cause = fault(folder) if (folder / "model.json").exists() else None
            counts["not exported by Paddle" if cause is None else "failed" if cause else "right"] += 1
            if cause:
                print(f"{folder.name}: {cause}", flush=True)
    print(", ".join(f"{count} {kind}" for kind, count in counts.items()))
    sys.exit(bool(counts["failed"]))


if __name__ == "__main__":
    main()
