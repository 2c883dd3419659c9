"""Export to ONNX."""

from __future__ import annotations

import importlib.util
from typing import Any

from paddle.base.arguments import check_options, file_prefix
from paddle.jit.saving import exported_graph
from yuloh.formats import files

__all__ = ["export"]


def export(layer: Any, path: Any, input_spec: Any = None, opset_version: int = 9, **configs: Any) -> None:
    """Write a layer, a function or a loaded model for inference, as `path.onnx`.

    As in Paddle2ONNX, `opset_version` is raised to one that has the model's ops: to 14 at least.
    """
    check_options("paddle.onnx.export", configs, "output_spec input_names_after_prune with_hook enable_onnx_checker")
    if importlib.util.find_spec("onnx") is None:
        raise ImportError("paddle.onnx.export needs the onnx package: pip install onnx")
    from yuloh.formats.onnx_writer import onnx_files

    target, graph = f"{file_prefix('paddle.onnx.export', path)}.onnx", exported_graph(layer, input_spec, configs)
    files.save(onnx_files(graph, opset_version, target, check=configs.get("enable_onnx_checker", True)))
