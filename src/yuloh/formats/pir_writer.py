"""Writing a graph as a PIR `.json` program, with its weights. The rules for its ops are in `pir_ops` and `pir_math`."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.sizes import is_known, symbols_in
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor, array_of, from_array
from yuloh.formats import dialect, pir_math, pir_ops
from yuloh.formats.export import Exporter, ExportError, Ref
from yuloh.formats.pir_types import UNUSED, VERSION, write_attribute, write_type
from yuloh.formats.signatures import REQUIRED, Argument, signature
from yuloh.graph.ir import Graph
from yuloh.graph.replay import for_inference
from yuloh.ops import elementwise as ew
from yuloh.ops.attention import attention

METHOD_START = b'{"base_code":{"is_method":true'  # of a further method of a layer; Paddle passes over that key
_LARGEST_INLINE = 64  # elements of a constant that goes in the program, and not among the weights
_SCALAR_TYPES = {"i32": dtypes.int32, "i64": dtypes.int64, "f32": dtypes.float32, "f64": dtypes.float64}
# Paddle's CPU lacks these, or takes them in a narrower form.
_AS_PARTS = {"as_strided", "tensor_unfold", "clip", "shape64", "rms_norm", "log_loss"}
_RULES = pir_ops.RULES | pir_math.RULES


class PirWriter(Exporter):
    format = "Paddle's program format"

    def __init__(self, shared: dict[str, Tensor]) -> None:
        super().__init__()
        self._shared = shared
        self.ops: list[dict[str, Any]] = []
        self.declarations: list[dict[str, Any]] = []
        self.weights: dict[str, Tensor] = {}
        self._ids, self._argument_ids, self._regions = itertools.count(1), itertools.count(-1, -1), itertools.count()

    def raw(
        self, name: str, operands: Sequence[Any], attrs: dict[str, Any], results: Sequence[Any], **more: Any
    ) -> Any:
        if any(x and x.id is None for x in operands):
            raise ExportError(f"{self.format} draws its own random numbers, so it cannot compute with a random key")
        refs = [Ref(next(self._ids), spec) for spec in results]
        stops = [not (spec[0] if isinstance(spec, list) else spec).dtype.is_inexact or not operands for spec in results]
        self.ops.append(
            {
                "#": name,
                "A": [{"AT": value, "N": key} for key, value in attrs.items()],
                "I": [{"%": x.id if x else 0} for x in operands],
                "O": [{"%": x.id, "TT": write_type(x.spec)} for x in refs],
                "OA": [{"AT": write_attribute("bool", stops), "N": "stop_gradient"}] if refs else [],
                **more,
            }
        )
        return refs

    def op(self, name: str, results: Sequence[Any], /, **arguments: Any) -> list[Ref]:
        """A `pd_op` op. A list among `results` stands for a list of tensors, which is unpacked."""
        declared = signature(name)
        assert declared is not None

        def given(each: Argument) -> Any:
            value = arguments.get(each.name, None if each.default is REQUIRED else each.default)
            return 0 if value is None and each.name == "seed" else value

        operands = [self._operand(each, given(each)) for each in declared.operands]
        attrs = {}
        for each in declared.attributes:
            kind = "intarray" if name in ("full", "data") and each.name == "shape" else each.type
            attrs[each.name] = write_attribute("f64" if kind == "scalar" else kind, given(each))
        unused = [[UNUSED] if each.many else UNUSED for each in declared.results[len(results) :]]
        refs = self.raw(f"1.{name}", operands, attrs, [*results, *unused])[: len(results)]
        parts = [self.raw("0.split", [x], {}, x.spec) if isinstance(x.spec, list) else [x] for x in refs]
        return [x for part in parts for x in part]

    def _operand(self, argument: Argument, value: Any) -> Any:
        if value is None or isinstance(value, Ref):
            return value
        if not argument.type:
            return self.raw("0.combine", value, {}, [[x.spec for x in value]])[0]
        if argument.many or not is_known(value):
            return self.sizes(tuple(value) if argument.many else (value,))
        exact = argument.type == "f32" and float(np.float32(value)) != value
        dtype = dtypes.float64 if exact else _SCALAR_TYPES[argument.type]
        return self.op("full", [Spec((1,), dtype)], shape=(1,), value=value, dtype=dtype)[0]

    def write(self, name: str, inputs: Sequence[Any], attrs: dict[str, Any], results: Sequence[Spec]) -> Any:
        if name in _RULES:
            return _RULES[name](self, name, results, *inputs, **attrs)
        return None if name in _AS_PARTS else self.same(name, results, *inputs, **attrs)

    def same(self, name: str, results: Sequence[Spec], /, *inputs: Any, **attrs: Any) -> list[Ref] | None:
        """The `pd_op` op of the same name, if there is one that takes these arguments."""
        bound, declared = dialect.binding(name), signature(name)
        if bound is None or declared is None or declared.name != name:
            return None
        listed = declared.results[0].many if declared.results else False
        if any(symbols_in(tuple(attrs.get(each.name) for each in declared.attributes))):
            return None
        if len(results) > len(declared.results) and not listed:
            return None
        rest, operands = list(inputs[bound.keyed :]), {}
        for position, each in enumerate(bound.operands):
            count = len(rest) - len(bound.operands[position + 1 :]) if each.many else 1
            operands[each.name], rest = rest[:count] if each.many else rest[0], rest[count:]
        return self.op(name, [list(results)] if listed else results, **operands, **attrs)

    def constant(self, array: np.ndarray) -> Ref:
        spec = from_array(array)._spec
        if spec.dtype is dtypes.int64 and array.ndim == 1:
            return self.op("full_int_array", [spec], value=array.tolist(), dtype=spec.dtype)[0]
        values = array.astype(np.float64).ravel().tolist()
        if array.size == 1 or not array.size:
            return self.op("full", [spec], shape=spec.shape, value=(*values, 0)[0], dtype=spec.dtype)[0]
        return self.op("assign_value", [spec], shape=spec.shape, dtype=spec.dtype, values=values)[0]

    def stored(self, tensor: Tensor) -> Ref:
        array = array_of(tensor)
        plain = tensor.dtype.label in ("float32", "float64", "int32", "int64", "bool") and array.size <= _LARGEST_INLINE
        if plain and tensor.stop_gradient and not getattr(tensor, "persistable", False):
            if not tensor.dtype.is_integer or np.abs(array).max(initial=0) < 1 << 53:
                return self.constant(array)
        name = base = getattr(tensor, "name", None) or "constant"
        for suffix in itertools.count(1):
            if name not in self.weights and self._shared.setdefault(name, tensor) is tensor:
                break
            name = f"{base}_{suffix}"
        self.weights[name] = tensor
        ref, learns = Ref(next(self._ids), tensor._spec), int(not tensor.stop_gradient)
        result = {"%": ref.id, "TT": write_type(ref.spec)}
        self.declarations.append(
            {"#": "p", "A": [0, 1, 1, name], "DA": [], "O": result, "OA": [1, 1 - learns, learns], "QA": []}
        )
        return ref

    def shape_of(self, x: Ref) -> Ref:
        return self.op("shape64", [Spec((x.ndim,), dtypes.int64)], input=x)[0]

    @contextmanager
    def block(self, regions: list[Any], specs: Sequence[Spec] = ()) -> Iterator[list[Ref]]:
        """Collect ops in a new region, whose block takes arguments of `specs`."""
        outer, self.ops, number = self.ops, [], next(self._regions)
        arguments = [Ref(next(self._argument_ids), spec) for spec in specs]
        with self.scope():
            yield arguments
        described = [{"#": x.id, "TT": write_type(x.spec)} for x in arguments]
        regions.append(
            {"#": f"region_{number}", "blocks": [{"#": f"block_{number}", "args": described, "ops": self.ops}]}
        )
        self.ops = outer


def write_program(
    graph: Graph, outputs: Sequence[str] | None = None, is_method: bool = False, shared: dict[str, Tensor] | None = None
) -> tuple[bytes, list[Tensor]]:
    """The program for inference, and its weights in the order that `.pdiparams` holds them.

    `shared` gathers the weights of several programs by name, so that one name means one tensor in all.
    """
    graph = for_inference(Graph(graph.inputs, graph.nodes, graph.outputs, graph.captured), spared=attention).pruned()
    writer, regions = PirWriter({} if shared is None else shared), list[Any]()
    with writer.block(regions):
        inputs = []
        for var in graph.inputs:
            shape = [size if is_known(size) else -1 for size in var.spec.shape]
            inputs += writer.op("data", [var.spec], name=var.name, shape=shape, dtype=var.spec.dtype)
            writer.ops[-1]["OA"][0]["AT"] = write_attribute("bool", [not var.spec.dtype.is_inexact])
        results = writer.run(graph, inputs)
        for col, x in enumerate(results):
            if x in results[:col] or any(x.id == other.id for other in inputs):
                x = writer.apply(ew.assign, x)
            writer.op("fetch", [x.spec], x=x, name=outputs[col] if outputs else f"fetch_name_{col}", col=col)
            writer.ops[-1]["OA"].insert(0, {"AT": write_attribute("bool", [True]), "N": "persistable"})
        writer.ops[:0] = writer.declarations
    header = ({"is_method": True} if is_method else {}) | {"magic": "pir", "trainable": True, "version": VERSION}
    document = {"base_code": header, "program": {"regions": regions}}
    text = json.dumps(document, separators=(",", ":"), ensure_ascii=False)
    return text.encode(), [writer.weights[name] for name in sorted(writer.weights)]
