"""The `yuloh` command. Each subcommand's module loads when it is asked for, so `doctor` needs no working `paddle`."""

from __future__ import annotations

import argparse
import importlib
import io
import json
import sys
from collections.abc import Sequence

import yuloh
from yuloh._clash import refuse_clash
from yuloh.cli.report import Report, printable

_STATUSES = (
    "Exit status: 0 if all is well, 1 if something is unsupported, differs or is badly installed, 2 for bad input."
)
_SHAPE = "[NAME=]1,3,224,224"
_MODEL = "a saved model: its program file, its prefix, or its folder"


def _positive(text: str) -> int:
    if not text.isdigit() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("yuloh", description="Tools for Paddle projects and models.", epilog=_STATUSES)
    parser.add_argument("--version", action="version", version=f"yuloh {yuloh.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, module: str, purpose: str) -> argparse.ArgumentParser:
        added = commands.add_parser(
            name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.", epilog=_STATUSES
        )
        added.add_argument("--json", action="store_true", help="print one JSON object in place of text")
        added.set_defaults(command=name, module=module)
        return added

    check = command("check", "check", "report what a project or a saved model uses that yuloh does not support")
    check.add_argument("path", help="a folder, a script, a notebook or a saved model")
    inspect = command("inspect", "models", "show a model's inputs, outputs, ops and parameters, or a checkpoint")
    inspect.add_argument("model", help=f"{_MODEL}; or a checkpoint")
    inspect.add_argument("--draw", metavar="FILE", help="draw the graph as .svg, .dot or .txt")
    inspect.add_argument("--parameters", action="store_true", help="list every parameter, not only the largest")
    run = command("run", "running", "run a model on .npy inputs")
    bench = command("bench", "running", "time a model, and each of its kernels")
    compile = command("compile", "running", "put a model's kernels in the cache, so that its first run is fast")
    compare = command("compare", "comparing", "run a model here and on real Paddle, and name the first op that differs")
    for each in (run, bench, compile, compare):
        each.add_argument("model", help=_MODEL)
        each.add_argument("inputs", nargs="*", metavar="[NAME=]FILE.npy", help="in the model's order, or by name")
    for each in (run, bench, compile):
        each.add_argument("--threads", type=_positive, help="the most threads to use")
    run.add_argument("-o", "--output", metavar="FOLDER", help="write each output there as N.npy, N being its position")
    run.add_argument("--profile", action="store_true", help="also show the time of each kernel")
    for each in (bench, compare):
        each.add_argument("--shape", action="append", default=[], metavar=_SHAPE, help="of a made-up input")
    compile.add_argument("--shapes", action="append", nargs="+", metavar=_SHAPE, help="of one run's inputs; repeat it")
    compare.add_argument("--reference", required=True, metavar="PYTHON", help="a Python that has real Paddle")
    compare.add_argument("--tolerance", type=float, default=1e-3, help="as a share of a tensor's peak (default: 1e-3)")
    bench.add_argument("--runs", type=_positive, default=20, help="how many runs to time (default: 20)")
    convert = command("convert", "models", "write a model as ONNX, or in Paddle's current format")
    convert.add_argument("model", help=_MODEL)
    convert.add_argument("output", help="NAME.onnx; or NAME.json, which comes with NAME.pdiparams")
    convert.add_argument("--opset", type=_positive, default=14, help="of ONNX (default: 14)")
    quantize = command("quantize", "quantizing", "write a model in int8, fitted to sample inputs, and report its error")
    quantize.add_argument("model", help=_MODEL)
    quantize.add_argument("output", help="NAME.json, which comes with NAME.pdiparams")
    quantize.add_argument("inputs", nargs="+", metavar="[NAME=]SAMPLES", help="a .npy file, or a folder of them")
    quantize.add_argument(
        "--tolerance", type=float, default=0.05, help="the relative error past which a product stays in floats (0.05)"
    )
    command("doctor", "doctor", "show the processor, threads, devices and cache, and any clash with paddlepaddle")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has a code page, which may lack a name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    options = _parser().parse_args(arguments)
    try:
        if options.command != "doctor":
            refuse_clash()
        report: Report = getattr(importlib.import_module(f"yuloh.cli.{options.module}"), options.command)(options)
    except (ImportError, NotImplementedError, OSError, ValueError, IndexError, MemoryError) as error:
        status = 1 if isinstance(error, (ImportError, NotImplementedError)) else 2
        if options.json:
            print(json.dumps({"error": str(error)}))
        print(printable(f"yuloh {options.command}: {error}"), file=sys.stderr)
        return status
    print(json.dumps(report.data, indent=2) if options.json else "\n".join(map(printable, report.lines)))
    return report.status
