"""The functions of Paddle2ONNX 2.1, over yuloh's exporter."""

from __future__ import annotations

import os
from typing import Any

import paddle.jit.stored_ops  # noqa: F401
from paddle.jit.saving import exported_graph
from yuloh.formats import files
from yuloh.formats.model import read_model
from yuloh.formats.onnx_writer import onnx_files
from yuloh.graph.ir import Graph

__version__ = version = "2.1.0"


def export(
    model_filename: Any, params_filename: Any, save_file: Any = None, opset_version: int = 7, *args: Any, **options: Any
) -> bytes | None:
    """Convert a saved model, and write it to `save_file` or else return it."""
    model = read_model(model_filename, params_filename)
    return _convert(model.trace(), model.program.outputs, save_file, opset_version, *args, **options)


def dygraph2onnx(layer: Any, save_file: Any, input_spec: Any = None, opset_version: int = 9, **configs: Any) -> None:
    """Convert a layer. `configs` are the options of `export`, and those of `paddle.onnx.export`."""
    tracing = {
        key: configs.pop(key) for key in ("output_spec", "with_hook", "input_names_after_prune") if key in configs
    }
    _convert(exported_graph(layer, input_spec, tracing), None, save_file, opset_version, **configs)


def _convert(
    graph: Graph,
    outputs: list[str] | None,
    save_file: Any,
    opset_version: int,
    auto_upgrade_opset: bool = True,
    dist_prim_all: bool = False,
    verbose: bool = False,
    enable_onnx_checker: bool = True,
    enable_experimental_op: bool = True,
    enable_optimize: bool = True,
    custom_op_info: Any = None,
    deploy_backend: str = "onnxruntime",
    calibration_file: str = "",
    external_file: str = "",
    export_fp16_model: bool = False,
    optimize_tool: str = "polygraphy",
) -> bytes | None:
    refused = {
        "custom_op_info": custom_op_info,
        "deploy_backend": deploy_backend != "onnxruntime",
        "calibration_file": calibration_file,
        "external_file": external_file,
        "export_fp16_model": export_fp16_model,
    }
    if given := [name for name, value in refused.items() if value]:
        raise NotImplementedError(f"yuloh's exporter does not support {', '.join(given)}")
    path = os.fspath(save_file or "model.onnx")
    written = onnx_files(graph, opset_version, path, outputs, enable_onnx_checker, auto_upgrade_opset)
    if save_file is not None:
        files.save(written)
        return None
    if written[f"{path}.data"]:
        raise ValueError("the weights exceed the 2 GB that one ONNX file holds, so give a save_file")
    return written[path]
