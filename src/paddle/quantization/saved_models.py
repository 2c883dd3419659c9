"""Quantizing a saved model: its weights alone, or with samples its activations too."""

from __future__ import annotations

import itertools
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

import numpy as np

import paddle
import paddle.jit.stored_ops
from paddle.base.arguments import one_of
from paddle.quantization.calibration import Magnitudes, channel_peaks
from paddle.static.io import _with_ends
from paddle.static.quantization import quant_config
from paddle.static.rewriting import op_names, rewritten, visit
from yuloh.core import dtypes
from yuloh.core.state import using
from yuloh.core.tensor import Tensor, from_array, to_array
from yuloh.formats import files, model, records
from yuloh.formats.pir_writer import write_program
from yuloh.graph.ir import Graph, Node, Var
from yuloh.ops import elementwise as ew
from yuloh.ops.quantize import dequantize_linear, quantize_linear

_WEIGHTED = op_names(quant_config.SUPPORT_WEIGHT_QUANTIZATION_OP_DICT)


def _output_axis(node: Node) -> int:
    if node.op.name in ("matmul", "linear"):
        return max(node.inputs[1].spec.ndim - 1 - node.attrs.get("transpose_y", False), 0)
    return int("transpose" in node.op.name)


class _Rounding:
    """Which operands of a model's ops are rounded, and the graph in which they are."""

    def __init__(self, stored: model.Model, op_types: Collection[str], skipped: Collection[str] = ()) -> None:
        with using(recorder=None):
            self.graph = stored.trace().pruned()
        self.outputs = stored.program.outputs
        names = {var: x.name for var, x in self.graph.captured.items()} | {var: var.name for var in self.graph.inputs}
        if unknown := set(skipped) - set(names.values()):
            raise ValueError(f"skip_tensor_list names {sorted(unknown)}, which are not among the inputs and weights")
        self.nodes = {
            node
            for node in self.graph.nodes
            if node.op.name in op_names(op_types) and not any(names.get(var) in skipped for var in node.inputs)
        }

    def activations(self, node: Node) -> list[Var]:
        chosen = node.inputs[:2] if node.op.name in _WEIGHTED else node.inputs
        floats = [var for var in chosen if var is not None and var.spec.dtype is dtypes.float32]
        return [var for var in floats if var not in self.graph.captured] if node in self.nodes else []

    def applied(self, weight: Callable[[Tensor, int], Tensor], activation: Callable[[Var, Tensor], Tensor]) -> Graph:
        made: dict[Any, Tensor] = {}

        def operands(node: Node, given: list[Any]) -> list[Any]:
            for var in self.activations(node):
                if var not in made:
                    made[var] = activation(var, given[node.inputs.index(var)])
            given = [made[var] if var in self.activations(node) else x for var, x in zip(node.inputs, given)]
            if node in self.nodes and node.op.name in _WEIGHTED and node.inputs[1] in self.graph.captured:
                if (key := (node.inputs[1], _output_axis(node))) not in made:
                    made[key] = weight(given[1], key[1])
                given[1] = made[key]
            return given

        return rewritten(self.graph, operands)

    def save(self, graph: Graph, folder: Any, program_name: str | None, weights_name: str | None) -> None:
        """Paddle's loaders tell the format by the name, so a `.pdmodel` becomes a `.json`."""
        prefix = os.path.join(folder, os.path.splitext(program_name or "model")[0])
        program, weights = write_program(graph, self.outputs)
        weights_path = os.path.join(folder, weights_name) if weights_name else f"{prefix}.pdiparams"
        written: dict[str, Any] = {
            weights_path: partial(records.write_records, tensors=weights),
            f"{prefix}.json": program,
        }
        files.save(model.removal(prefix) | written)


def _state(array: np.ndarray, name: str) -> Tensor:
    tensor = from_array(array)
    tensor.name, tensor.persistable = name, True
    return tensor


def _stored_as_levels(weight: Tensor, axis: int, *, bits: int, kind: str, keeps_floats: bool = False) -> Tensor:
    by_channel = one_of("quantize", "weight_quantize_type", kind, ["abs_max", "channel_wise_abs_max"]) != "abs_max"
    attrs = {"quant_axis": axis, "bit_length": one_of("quantize", "weight_bits", bits, range(2, 17))}
    scale = _state(channel_peaks(to_array(weight), axis if by_channel else None), f"{weight.name}@scale")
    with using(recorder=None):
        levels = quantize_linear(weight, scale, **attrs)
        stored = (
            dequantize_linear(levels, scale, **attrs)
            if keeps_floats
            else levels.astype("int8" if bits <= 8 else "int16")
        )
    stored = _state(to_array(stored), weight.name)
    return stored if keeps_floats else ew.to(dequantize_linear(stored, scale, **attrs), weight.dtype)


def _read(model_dir: Any, model_filename: str | None, params_filename: str | None) -> model.Model:
    return model.read_model(*model.locate(model_dir, model_filename, params_filename))


class WeightQuantization:
    """Makes a saved model smaller, with no samples."""

    def __init__(self, model_dir: Any, model_filename: str | None = None, params_filename: str | None = None) -> None:
        self._model = _read(model_dir, model_filename, params_filename)

    def quantize_weight_to_int(
        self,
        save_model_dir: Any,
        save_model_filename: str | None = None,
        save_params_filename: str | None = None,
        quantizable_op_type: Collection[str] = ("conv2d", "mul"),
        weight_bits: int = 8,
        weight_quantize_type: str = "channel_wise_abs_max",
        generate_test_model: bool = False,
        threshold_rate: float = 0.0,
    ) -> None:
        """Write the folder `quantized_model` there; and `test_model`, which has the rounded weights as floats."""
        if threshold_rate:
            raise NotImplementedError("quantize_weight_to_int: threshold_rate is not supported; no weight is clipped")
        rounding = _Rounding(self._model, quantizable_op_type)
        for folder in ["quantized_model", "test_model"][: 1 + bool(generate_test_model)]:
            weight = partial(
                _stored_as_levels, bits=weight_bits, kind=weight_quantize_type, keeps_floats=folder == "test_model"
            )
            graph = rounding.applied(weight, lambda var, x: x)
            rounding.save(graph, os.path.join(save_model_dir, folder), save_model_filename, save_params_filename)


class PostTrainingQuantization:
    """Rounds the operands of a saved model's products, over the ranges that they have on samples.

    The model gets pairs of `quantize_linear` and `dequantize_linear`, whatever `onnx_format` says.
    """

    def __init__(
        self,
        executor: Any,
        model_dir: Any,
        scope: Any = None,
        model_filename: str | None = None,
        params_filename: str | None = None,
        batch_generator: Any = None,
        sample_generator: Any = None,
        data_loader: Any = None,
        batch_size: int = 10,
        batch_nums: int | None = None,
        algo: str = "KL",
        hist_percent: float = 0.99999,
        quantizable_op_type: Collection[str] = (),
        round_type: str = "round",
        learning_rate: float = 0.001,
        is_full_quantize: bool = False,
        bias_correction: bool = False,
        activation_bits: int = 8,
        weight_bits: int = 8,
        activation_quantize_type: str = "range_abs_max",
        weight_quantize_type: str = "channel_wise_abs_max",
        onnx_format: bool = False,
        freeze_model: bool = True,
        optimize_model: bool = False,
        is_use_cache_file: bool = False,
        skip_tensor_list: Any = None,
        same_scale_tensor_list: Any = None,
        cache_dir: Any = None,
        scale_dict: Any = None,
        return_graph: bool = False,
        deploy_backend: str | None = None,
    ) -> None:
        refused = {
            "round_type": round_type != "round",
            "bias_correction": bias_correction,
            "freeze_model": not freeze_model,
            "same_scale_tensor_list": same_scale_tensor_list,
            "scale_dict": scale_dict,
            "return_graph": return_graph,
            "deploy_backend": deploy_backend,
        }
        if given := [name for name, value in refused.items() if value]:
            raise NotImplementedError(f"PostTrainingQuantization: leave {', '.join(given)} at the default")
        if sample_generator is not None:
            batches = paddle.batch(sample_generator, batch_size)
            batch_generator = lambda: (list(map(np.array, zip(*batch))) for batch in batches())  # noqa: E731
        self._batches = batch_generator if data_loader is None else data_loader
        if self._batches is None:
            raise ValueError("PostTrainingQuantization: needs a data_loader, a batch_generator or a sample_generator")
        self._algo = one_of(
            "PostTrainingQuantization", "algo", algo, ["KL", "hist", "mse", "avg", "abs_max", "min_max"]
        )
        self._bits = one_of("PostTrainingQuantization", "activation_bits", activation_bits, range(2, 17))
        self._scope, self._batch_nums, self._hist_percent = scope, batch_nums, hist_percent
        self._weight = partial(_stored_as_levels, bits=weight_bits, kind=weight_quantize_type)
        op_types = quant_config.SUPPORT_QUANTIZATION_OP_DICT if is_full_quantize else quantizable_op_type or _WEIGHTED
        self._rounding = _Rounding(_read(model_dir, model_filename, params_filename), op_types, skip_tensor_list or ())
        self._quantized: Graph | None = None

    def _feeds(self) -> Iterator[list[Tensor]]:
        inputs = self._rounding.graph.inputs
        batches = self._batches() if callable(self._batches) else self._batches
        for batch in itertools.islice(batches, self._batch_nums or None):
            batch = [batch] if isinstance(batch, (dict, np.ndarray, Tensor)) else batch
            fields = [batch[0][var.name] for var in inputs] if isinstance(batch[0], dict) else batch
            yield [from_array(np.array(x, var.spec.dtype.numpy)) for x, var in zip(fields, inputs)]

    def quantize(self) -> Any:
        """Run the samples, and return the quantized Program, whose weights go in the scope."""
        seen: dict[Var, Magnitudes] = defaultdict(Magnitudes)
        peaks: dict[Var, list[float]] = defaultdict(list)  # of each sample

        def observe(node: Node, operands: list[Any]) -> list[Any]:
            for var in self._rounding.activations(node):
                seen[var].add(values := np.atleast_1d(to_array(operands[node.inputs.index(var)])))
                peaks[var].extend(channel_peaks(values, 0) if self._algo == "avg" and values.size else ())
            return operands

        def rounded(var: Var, x: Tensor) -> Tensor:
            if var not in seen:
                raise ValueError("PostTrainingQuantization: the samples have no batch")
            scale = _state(
                np.full(1, max(self._threshold(seen[var], peaks[var]), 1e-8), np.float32), "activation@scale"
            )
            attrs = {"quant_axis": -1, "bit_length": self._bits}
            return dequantize_linear(quantize_linear(x, scale, **attrs), scale, **attrs)

        with using(recorder=None, grad_enabled=False, autocast=None):
            for inputs in self._feeds():
                visit(self._rounding.graph, inputs, observe)
            self._quantized = self._rounding.applied(self._weight, rounded)
        for position, x in enumerate(self._quantized.captured.values()):
            if x.name == "activation@scale":
                x.name = f"activation_{position}@scale"
        return _with_ends(self._quantized, self._scope)

    def _threshold(self, seen: Magnitudes, peaks: list[float]) -> float:
        match self._algo:
            case "KL":
                return seen.least_divergence(self._bits)
            case "hist":
                return seen.percentile(self._hist_percent)
            case "mse":
                return seen.least_squares(self._bits)
        return float(np.mean(peaks)) if peaks else seen.peak

    def save_quantized_model(
        self, save_model_path: Any, model_filename: str | None = None, params_filename: str | None = None
    ) -> None:
        """Write the model in that folder, as `model.json` and `model.pdiparams` unless other names are given."""
        if self._quantized is None:
            raise RuntimeError("PostTrainingQuantization: call quantize first")
        self._rounding.save(self._quantized, save_model_path, model_filename, params_filename)
