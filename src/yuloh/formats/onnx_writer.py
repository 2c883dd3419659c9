"""Writing a graph as an ONNX model. The rules for its ops are in `onnx_ops` and `onnx_detection`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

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
from yuloh.ops import elementwise as ew

OLDEST_OPSET = 14
NEWEST_OPSET = 21
RULES = onnx_ops.RULES | onnx_detection.RULES  # by the name under which an op is stored


class OnnxWriter(Exporter):
    format = "ONNX"

    def __init__(self, opset: int) -> None:
        super().__init__()
        self.opset = opset
        self.nodes: list[Any] = []
        self.initializers: list[Any] = []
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
        self.nodes.append(helper.make_node(op_type, names, [x.id for x in refs], **attrs))
        return refs

    def node(self, op_type: str, result: Spec, *inputs: Any, **attrs: Any) -> Ref:
        return self.nodes_of(op_type, inputs, [result], **attrs)[0]

    def write(self, name: str, inputs: Sequence[Any], attrs: dict[str, Any], results: Sequence[Spec]) -> Any:
        return RULES[name](self, name, results, *inputs, **attrs) if name in RULES else None

    def constant(self, array: np.ndarray) -> Ref:
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self._constants:
            self._constants[key] = self.stored(from_array(array), "constant")
        return self._constants[key]

    def stored(self, tensor: Tensor, stem: str | None = None) -> Ref:
        ref = self.fresh(tensor._spec, stem or getattr(tensor, "name", "weight"))
        self.initializers.append(numpy_helper.from_array(np.asarray(array_of(tensor), order="C"), ref.id))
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
        taken, given = (list(map(self.described, refs)) for refs in (inputs, outputs))
        return helper.make_graph(inner, f"region:{next(self._serials)}", taken, given)


def write_onnx(graph: Graph, opset: int) -> bytes:
    """The model, in `opset` or the oldest later one that has its ops."""
    if opset > NEWEST_OPSET:
        raise ValueError(f"opset_version {opset} is newer than {NEWEST_OPSET}, the newest that yuloh writes")
    writer = OnnxWriter(max(opset, OLDEST_OPSET))
    inputs = [Ref(var.name, var.spec) for var in graph.inputs]
    outputs = []
    for position, x in enumerate(writer.run(graph.pruned(), inputs)):
        outputs.append(Ref(f"fetch_name_{position}", x.spec))
        writer.nodes.append(helper.make_node("Identity", [x.id], [outputs[-1].id]))
    described = [writer.described(x, named=True) for x in inputs], [writer.described(x) for x in outputs]
    imports = [helper.make_opsetid("", writer.opset)]
    model = helper.make_model(
        helper.make_graph(writer.nodes, "main", *described, writer.initializers),
        opset_imports=imports,
        ir_version=helper.find_min_ir_version_for(imports),
        producer_name="yuloh",
        producer_version=__version__,
    )
    if sum(len(tensor.raw_data) for tensor in writer.initializers) > onnx.checker.MAXIMUM_PROTOBUF:
        raise ExportError("the weights exceed the 2 GB that one ONNX file holds")
    return model.SerializeToString()
