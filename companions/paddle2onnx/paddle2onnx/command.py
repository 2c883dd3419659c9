"""The `paddle2onnx` command."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence

import paddle2onnx


def _flag(text: str) -> bool:
    if text not in ("True", "False", "1", "0"):
        raise argparse.ArgumentTypeError(f"{text!r} is not True or False")
    return text in ("True", "1")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("paddle2onnx", description="Convert a saved model to ONNX, with yuloh's exporter.")
    parser.add_argument("--version", "-v", action="version", version=f"paddle2onnx {paddle2onnx.version}, on yuloh")
    parser.add_argument("--model_dir", "-m", required=True)
    parser.add_argument("--model_filename", "-mf", required=True)
    parser.add_argument("--params_filename", "-pf")
    parser.add_argument("--save_file", "-s", required=True)
    parser.add_argument("--opset_version", "-ov", type=int, default=9)
    parser.add_argument("--enable_auto_update_opset", dest="auto_upgrade_opset", type=_flag, default=True)
    parser.add_argument("--enable_onnx_checker", type=_flag, default=True)
    parser.add_argument("--enable_dist_prim_all", dest="dist_prim_all", type=_flag, default=False, help="has no effect")
    parser.add_argument("--enable_verbose", dest="verbose", type=_flag, default=False, help="has no effect")
    parser.add_argument("--optimize_tool", choices=["polygraphy", "onnxoptimizer", "None"], help="has no effect")
    options = vars(parser.parse_args(arguments))
    folder = options.pop("model_dir")
    paths = [(name := options.pop(key)) and os.path.join(folder, name) for key in ("model_filename", "params_filename")]
    try:
        paddle2onnx.export(*paths, **options)
    except (OSError, ValueError, NotImplementedError) as error:
        sys.exit(f"paddle2onnx: {error}")
