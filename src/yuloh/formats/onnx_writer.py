"""Writing a graph as an ONNX model. The rules for its ops are in `onnx_ops` and `onnx_detection`."""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Callable, Sequence
from typing import IO, Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from yuloh import __version__
from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.sizes import is_known
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor, array_of, from_array
from yuloh.formats import onnx_detection, onnx_ops
from yuloh.formats.export import Exporter, ExportError, Ref
from yuloh.graph.ir import Graph
from yuloh.graph.replay import for_inference
from yuloh.ops import elementwise as ew

OLDEST_OPSET = 14
NEWEST_OPSET = 21
LARGEST_FILE = 2_000_000_000  # a little under what protobuf takes
_PAGE = 4096  # runtimes map a weight that starts on one
RULES = onnx_ops.RULES | onnx_detection.RULES  # by the name under which an op is stored


def _widened(value: Any) -> Any:
    return dtypes.float32 if value is dtypes.bfloat16 else value


class OnnxWriter(Exporter):
    format = "ONNX"

    def __init__(self, opset: int) -> None:
        super().__init__()
        self.opset = opset
        self.nodes: list[Any] = []
        self.arrays: dict[str, np.ndarray] = {}  # the initializers
        self.levels: dict[str, Ref] = {}  # the int8 form of the floats that hold levels
        self.read: set[str] = set()
        self._constants: dict[Any, Ref] = {}
        self._serials = itertools.count()

    def element_type(self, dtype: DType) -> int:
        if dtype.is_complex:
            raise ExportError(f"ONNX has no ops for {dtype.label}")
        return helper.np_dtype_to_tensor_dtype(dtype.numpy)

    def fresh(self, spec: Spec, stem: str = "value") -> Ref:
        return Ref(f"{stem}:{next(self._serials)}", spec)

    def nodes_of(self, op_type: str, inputs: Sequence[Any], results: Sequence[Spec], **attrs: Any) -> list[Ref]:
        """One ONNX op. An input may be an array, or None."""
        names = [(self.constant(x) if isinstance(x, np.ndarray) else x).id if x is not None else "" for x in inputs]
        refs = [self.fresh(spec, op_type) for spec in results]
        self.read.update(names)
        self.nodes.append(helper.make_node(op_type, names, [x.id for x in refs], **attrs))
        return refs

    def node(self, op_type: str, result: Spec, *inputs: Any, **attrs: Any) -> Ref:
        return self.nodes_of(op_type, inputs, [result], **attrs)[0]

    def write(self, name: str, inputs: Sequence[Any], attrs: dict[str, Any], results: Sequence[Spec]) -> Any:
        if name not in RULES:
            return None
        if name in ("cast", "assign", "if", "while") or not any(
            spec.dtype is dtypes.bfloat16 for spec in (*results, *[x.spec for x in inputs if x])
        ):
            return RULES[name](self, name, results, *inputs, **attrs)
        # ONNX defines few ops for bfloat16, and runtimes have fewer, so each computes in float32 and rounds its result.
        operands = [x and self.cast(x, _widened(x.spec.dtype)) for x in inputs]
        wide = [Spec(spec.shape, _widened(spec.dtype)) for spec in results]
        written = RULES[name](self, name, wide, *operands, **{key: _widened(value) for key, value in attrs.items()})
        listed = [written] if isinstance(written, Ref) else written
        return listed and [self.cast(Ref(x.id, spec), result.dtype) for x, spec, result in zip(listed, wide, results)]

    def constant(self, array: np.ndarray) -> Ref:
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self._constants:
            self._constants[key] = self.stored(from_array(array), "constant")
        return self._constants[key]

    def stored(self, tensor: Tensor, stem: str | None = None) -> Ref:
        ref = self.fresh(tensor._spec, stem or getattr(tensor, "name", "weight"))
        self.arrays[ref.id] = np.asarray(array_of(tensor), order="C")
        return ref

    def shape_of(self, x: Ref) -> Ref:
        return self.node("Shape", Spec((x.ndim,), dtypes.int64), x)

    def described(self, x: Ref, named: bool = False) -> Any:
        """With `named`, each unknown size gets a name, which runtimes then let vary."""
        shape = [
            size if is_known(size) else f"{x.id}_{axis}" if named else None for axis, size in enumerate(x.spec.shape)
        ]
        return helper.make_tensor_value_info(x.id, self.element_type(x.spec.dtype), shape)

    def subgraph(self, specs: Sequence[Spec], build: Callable[..., list[Ref]]) -> Any:
        outer, self.nodes = self.nodes, []
        inputs = [self.fresh(spec) for spec in specs]
        with self.scope():
            outputs = [self.apply(ew.assign, x) for x in build(*inputs)]
        inner, self.nodes = self.nodes, outer
        if any(x.spec.dtype is dtypes.bfloat16 for x in (*inputs, *outputs)):
            self.opset = max(self.opset, 16)
        self.read.update(x.id for x in outputs)
        taken, given = (list(map(self.described, refs)) for refs in (inputs, outputs))
        return helper.make_graph(self.needed(inner), f"region:{next(self._serials)}", taken, given)

    def needed(self, nodes: list[Any]) -> list[Any]:
        """Without the casts that nothing came to read, which would keep a runtime from fusing their operands."""
        return [node for node in nodes if node.op_type != "Cast" or node.output[0] in self.read]


def _written(graph: Graph, opset: int, names: Sequence[str] | None) -> tuple[Any, dict[str, np.ndarray]]:
    """The model without its weights, and those."""
    writer = OnnxWriter(opset)
    inputs = [Ref(var.name, var.spec) for var in graph.inputs]
    outputs = []
    for position, x in enumerate(writer.run(graph, inputs)):
        outputs.append(Ref(names[position] if names else f"fetch_name_{position}", x.spec))
        writer.nodes.append(helper.make_node("Identity", [x.id], [outputs[-1].id]))
        writer.read.add(x.id)
    if writer.opset != opset:  # the ops before the one that raised it are in an older form
        return _written(graph, writer.opset, names)
    described = [writer.described(x, named=True) for x in inputs], [writer.described(x) for x in outputs]
    imports = [helper.make_opsetid("", opset)]
    model = helper.make_model(
        helper.make_graph(writer.needed(writer.nodes), "main", *described),
        opset_imports=imports,
        ir_version=helper.find_min_ir_version_for(imports),
        producer_name="yuloh",
        producer_version=__version__,
    )
    return model, {name: array for name, array in writer.arrays.items() if name in writer.read}


def _write_arrays(arrays: Sequence[np.ndarray], stream: IO[bytes]) -> None:
    for array in arrays:
        stream.write(array.reshape(-1).view(np.uint8).data)
        stream.write(bytes(-array.nbytes % _PAGE))


def onnx_files(
    graph: Graph,
    opset: int,
    path: str,
    outputs: Sequence[str] | None = None,
    check: bool = True,
    may_raise: bool = True,
) -> dict[str, Any]:
    """What `files.save` needs to store a graph at `path`, in `opset` or the oldest later one that has its ops.

    Weights that one file cannot hold go in `path.data`.
    """
    if opset > NEWEST_OPSET:
        raise ValueError(f"opset_version {opset} is newer than {NEWEST_OPSET}, the newest that yuloh writes")
    taken = [var.name for var in graph.inputs] + list(outputs or ())
    model, arrays = _written(
        for_inference(graph).pruned(), max(opset, OLDEST_OPSET), outputs if len(set(taken)) == len(taken) else None
    )
    if not may_raise and model.opset_import[0].version != opset:
        raise ExportError(f"this model needs opset {model.opset_import[0].version}, not {opset}")
    is_large = model.ByteSize() + sum(array.nbytes for array in arrays.values()) > LARGEST_FILE
    outside = {name: array for name, array in arrays.items() if is_large and array.nbytes >= _PAGE}
    model.graph.initializer.extend(
        numpy_helper.from_array(arrays[name], name) for name in arrays if name not in outside
    )
    types = {name: helper.np_dtype_to_tensor_dtype(array.dtype) for name, array in outside.items()}
    if check:  # which would look for the other file, so it is shown those weights as inputs
        model.graph.input.extend(helper.make_tensor_value_info(x, types[x], outside[x].shape) for x in outside)
        onnx.checker.check_model(model)
        del model.graph.input[len(graph.inputs) :]
    offset = 0
    for name, array in outside.items():
        tensor = model.graph.initializer.add(name=name, data_type=types[name], dims=array.shape)
        tensor.data_location = tensor.EXTERNAL
        where = {"location": f"{os.path.basename(path)}.data", "offset": offset, "length": array.nbytes}
        for key, value in where.items():
            tensor.external_data.add(key=key, value=str(value))
        offset += array.nbytes + -array.nbytes % _PAGE
    weights = functools.partial(_write_arrays, list(outside.values())) if outside else None
    return {f"{path}.data": weights, path: model.SerializeToString()}
