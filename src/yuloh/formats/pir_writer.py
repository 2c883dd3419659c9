"""Writing a graph as a PIR `.json` program, with its weights."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.mutation import read_sizes
from yuloh.core.sizes import Shape, is_known, maximum, symbols_in
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor, array_of, from_array
from yuloh.formats import dialect
from yuloh.formats.export import Exporter, Ref, reshape_target
from yuloh.formats.lowering import flat_positions, put_rows
from yuloh.formats.pir_types import VERSION, write_attribute, write_type
from yuloh.formats.signatures import REQUIRED, Argument, signature
from yuloh.graph.ir import Graph
from yuloh.graph.regions import Region
from yuloh.graph.replay import for_inference
from yuloh.ops import custom, reduce, sequence
from yuloh.ops import elementwise as ew
from yuloh.ops import movement as mv
from yuloh.ops.creation import full, iota

METHOD_START = b'{"base_code":{"is_method":true'  # of a further method of a layer; Paddle passes over that key
_LARGEST_INLINE = 64  # elements of a constant that goes in the program, and not among the weights
_INT32 = (1 << 31) - 1
_UNUSED = Spec((), dtypes.float32)
_SCALAR_TYPES = {"i32": dtypes.int32, "i64": dtypes.int64, "f32": dtypes.float32, "f64": dtypes.float64}
_AS_PARTS = {
    "as_strided",
    "tensor_unfold",
    "clip",
    "shape64",
    "rms_norm",
}  # which Paddle's CPU lacks, or takes in a narrower form
Rule = Callable[..., Any]
_RULES: dict[str, Rule] = {}


def _writes(*names: str) -> Callable[[Rule], Rule]:
    """Decorate `rule(writer, name, results, *inputs, **attrs)`."""

    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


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
        unused = [[_UNUSED] if each.many else _UNUSED for each in declared.results[len(results) :]]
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
    graph = for_inference(Graph(graph.inputs, graph.nodes, graph.outputs, graph.captured).pruned())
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


Results = Sequence[Spec]


@_writes("if")
def _if(w: PirWriter, name: str, results: Results, condition: Ref, *inputs: Ref, regions: Sequence[Region]) -> Any:
    written: list[Any] = []
    split = len(regions[0].graph.inputs)
    for region, given in zip(regions, (inputs[:split], inputs[split:])):
        with w.block(written):
            w.raw("2.yield", w.region(region, given), {}, [])
    return w.raw("1.if", [condition], {}, results, regions=written)


@_writes("while")
def _while(w: PirWriter, name: str, results: Results, condition: Ref, *inputs: Ref, regions: Sequence[Region]) -> Any:
    (body,) = regions
    written: list[Any] = []
    specs = body.carried_specs
    # Paddle's loop writes to the memory of its first values, and wants them typed as its arguments are.
    first = [w.op("assign", [spec], x=x)[0] for x, spec in zip((condition, *inputs), (condition.spec, *specs))]
    with w.block(written, specs) as arguments:
        w.raw("2.yield", w.region(body, [*arguments, *inputs[len(specs) :]]), {}, [])
    return w.raw("1.while", first, {}, results, regions=written)


@_writes("custom_op")
def _custom(
    w: PirWriter, name: str, results: Results, *inputs: Ref, op: custom.Definition, counts: Any, values: Any, like: Any
) -> Any:
    if like is not None:  # Paddle's programs for inference hold no gradient's op
        return None
    given = op.arguments(inputs, counts, ())
    operands = [w.raw("0.combine", x, {}, [[each.spec for each in x]])[0] if isinstance(x, list) else x for x in given]
    attrs = {key: write_attribute(kind.removesuffix("[]"), x) for (key, kind), x in zip(op.attributes.items(), values)}
    groups = custom.grouped(results, op.output_counts(counts, len(results)))
    specs = [slot.packed(group) or _UNUSED for slot, group in zip(op.outputs, groups)]
    refs = w.raw(f"3.{op.name}{'_' if op.in_place else ''}", operands, attrs, specs)
    parts = [
        w.raw("0.split", [x], {}, x.spec) if isinstance(x.spec, list) else [x] for x in itertools.compress(refs, groups)
    ]
    return [x for part in parts for x in part]


@_writes("assert")
def _assert(w: PirWriter, name: str, results: Results, condition: Ref, *, message: str) -> Any:
    (holds,) = w.op("all", [Spec((), dtypes.bool_)], x=w.cast(condition, dtypes.bool_))
    return w.raw(
        "1.assert",
        [holds, *w.raw("0.combine", [holds], {}, [[holds.spec]])],
        {"summarize": write_attribute("i64", 1)},
        [],
    )


@_writes("full")
def _full(w: PirWriter, name: str, results: Results, *, shape: Shape, value: Any, dtype: dtypes.DType) -> Any:
    if isinstance(value, complex):
        parts = [w.constant(np.array(part, dtypes.real_dtype(dtype).numpy)) for part in (value.real, value.imag)]
        return w.apply(mv.expand, w.op("complex", [Spec((), dtype)], real=parts[0], imag=parts[1])[0], shape=shape)
    if dtype is dtypes.int64 and abs(value) >= 1 << 53:
        return w.inline(lambda x: mv.expand(mv.reshape(x, shape=()), shape=shape), w.sizes((int(value),)))
    if is_known(*shape):
        return w.op("full", results, shape=shape, value=value, dtype=dtype)
    return w.op(
        "full_with_tensor", results, value=w.apply(full, value=value, dtype=dtype, shape=(1,)), shape=shape, dtype=dtype
    )


@_writes("from_sizes")
def _from_sizes(w: PirWriter, name: str, results: Results, *, sizes: Shape, shape: Shape) -> Ref:
    return w.sizes(sizes) if len(shape) == 1 else w.apply(mv.reshape, w.sizes(sizes), shape=shape)


@_writes("iota")
def _iota(w: PirWriter, name: str, results: Results, *, size: Any, dtype: dtypes.DType) -> Ref:
    start, end, step = (w.sizes((bound,)) for bound in (0, results[0].shape[0], 1))
    counted = Spec(results[0].shape, dtypes.int64)
    return w.cast(w.op("arange", [counted], start=start, end=end, step=step, dtype=dtypes.int64)[0], dtype)


@_writes("detach")
def _detach(w: PirWriter, name: str, results: Results, x: Ref) -> Any:
    if not x.spec.dtype.is_inexact:
        return x
    # Of a copy, since Paddle's executor overwrites what it takes for a dead operand, although an alias is alive.
    written = w.op("share_data", results, x=w.op("assign", results, x=x)[0])
    w.ops[-1]["OA"][0]["AT"] = write_attribute("bool", [True])
    return written


@_writes("without_gradient")
def _without_gradient(w: PirWriter, name: str, results: Results, out: Ref, *inputs: Ref, layer: str) -> Any:
    """Paddle passes over the key that this adds."""
    written = w.op("assign", results, x=out)
    w.ops[-1]["pylayer"] = {"name": layer, "I": [{"%": x.id} for x in inputs]}
    return written


@_writes("reshape")
def _reshape(w: PirWriter, name: str, results: Results, x: Ref, *, shape: Shape) -> Any:
    return x if x.spec.shape == shape else w.op(name, results, x=x, shape=reshape_target(shape))


@_writes("squeeze", "unsqueeze", "flip")
def _along_axes(w: PirWriter, name: str, results: Results, x: Ref, *, axis: Shape) -> Any:
    return w.op(name, results, x=x, axis=axis) if axis else x


@_writes("sum", "prod", "max", "min", "amax", "amin", "mean", "any", "all", "logsumexp")
def _reduce(w: PirWriter, name: str, results: Results, x: Ref, *, axis: Shape, keepdim: bool) -> Any:
    if name in ("any", "all", "sum"):
        x = w.cast(x, results[0].dtype)
    if name == "mean" and not x.spec.dtype.is_inexact:
        return None
    return w.op(name, results, x=x, axis=axis, keepdim=keepdim, reduce_all=False) if axis else x


def _file_bounds(x: Ref, axes: Shape, starts: Shape, ends: Shape, strides: Shape) -> dict[str, Any]:
    def clipped(bounds: Shape) -> Shape:
        return tuple(max(min(bound, _INT32), -_INT32) if is_known(bound) else bound for bound in bounds)

    ends = tuple(x.spec.shape[at] - 1 if end == -1 and step < 0 else end for at, end, step in zip(axes, ends, strides))
    return {"axes": axes, "starts": clipped(starts), "ends": clipped(ends)}


@_writes("strided_slice")
def _slice(w: PirWriter, name: str, results: Results, x: Ref, **bounds: Shape) -> Any:
    if not bounds["axes"]:
        return x
    if set(bounds["strides"]) != {1}:
        return w.op(name, results, x=x, strides=bounds["strides"], **_file_bounds(x, **bounds))
    flags = [1 if is_known(*pair) else -1 for pair in zip(bounds["starts"], bounds["ends"])]
    return w.op("slice", results, input=x, infer_flags=flags, decrease_axis=(), **_file_bounds(x, **bounds))


@_writes("set_slice")
def _set_slice(w: PirWriter, name: str, results: Results, x: Ref, values: Ref, **bounds: Shape) -> Any:
    if not bounds["axes"]:
        return w.apply(mv.expand, values, shape=x.spec.shape)
    rest = {"steps": bounds["strides"], "decrease_axes": (), "none_axes": ()}
    return w.op("set_value_with_tensor", results, x=x, values=values, **rest, **_file_bounds(x, **bounds))


@_writes("pad")
def _pad(w: PirWriter, name: str, results: Results, x: Ref, *, paddings: mv.Pads, pad_value: float) -> Any:
    return w.same(name, results, x, paddings=sum(paddings, ()), pad_value=pad_value)


@_writes("where")
def _where(w: PirWriter, name: str, results: Results, *inputs: Ref) -> Any:
    shape = results[0].shape
    return w.same(name, results, *[x if x.spec.shape == shape else w.apply(mv.expand, x, shape=shape) for x in inputs])


@_writes("pool2d", "pool3d")
def _pool(w: PirWriter, name: str, results: Results, x: Ref, **attrs: Any) -> Any:
    """Paddle takes adaptive maxima with another op, and gets them wrong with this one."""
    return None if attrs["adaptive"] and attrs["pooling_type"] == "max" else w.same(name, results, x, **attrs)


@_writes("max_pool", "sum_pool")
def _slide(w: PirWriter, name: str, results: Results, x: Ref, *, window: Shape, strides: Shape, pads: mv.Pads) -> Any:
    if len(window) not in (2, 3):
        return None
    largest = name == "max_pool"
    x = w.apply(mv.pad, x, paddings=((0, 0), (0, 0), *pads), pad_value=-math.inf if largest else 0)
    plain = dict.fromkeys(("ceil_mode", "exclusive", "global_pooling", "adaptive"), False)
    layout = {"data_format": "NCHW" if len(window) == 2 else "NCDHW", "padding_algorithm": "VALID"}
    geometry = {"kernel_size": window, "strides": strides, "paddings": (0,) * len(window), **plain, **layout}
    pooled = w.op(f"pool{len(window)}d", results, x=x, pooling_type="max" if largest else "avg", **geometry)
    return pooled if largest else w.inline(lambda mean: mean * math.prod(window), *pooled)


@_writes("distinct_rows")
def _distinct_rows(w: PirWriter, name: str, results: Results, x: Ref, *, consecutive: bool) -> Any:
    rows = Spec((*results[0].shape, x.spec.shape[1]), x.spec.dtype)
    wanted = dict.fromkeys(("return_index", "return_inverse", "return_counts", "is_sorted"), True)
    return None if consecutive else w.op("unique", [rows, *results], x=x, axis=(0,), **wanted)[1:]


@_writes("repeated_positions")
def _repeated_positions(w: PirWriter, name: str, results: Results, repeats: Ref) -> Any:
    positions = w.apply(iota, size=repeats.spec.size, dtype=dtypes.int64)
    return w.op("repeat_interleave_with_tensor_index", results, x=positions, repeats=repeats, axis=0)


@_writes("roi_align", "multiclass_nms3")
def _with_counts(w: PirWriter, name: str, results: Results, x: Ref, y: Ref, counts: Ref | None, **attrs: Any) -> Any:
    return w.same(name, results, x, y, counts and w.cast(counts, dtypes.int32), **attrs)


@_writes("fpn_levels")
def _fpn_levels(w: PirWriter, name: str, results: Results, boxes: Ref, counts: Ref | None, **attrs: Any) -> Any:
    levels = attrs["levels"]
    return w.op(
        "distribute_fpn_proposals",
        [list(results[:levels]), list(results[levels:-1]), results[-1]],
        fpn_rois=boxes,
        rois_num=w.cast(counts or w.sizes(boxes.spec.shape[:1]), dtypes.int32),
        min_level=1,
        max_level=levels,
        refer_level=attrs["offset"] + 1,
        refer_scale=attrs["scale"],
        pixel_offset=attrs["pixel_offset"],
    )


@_writes("crf_decoding")
def _crf_decoding(w: PirWriter, name: str, results: Results, x: Ref, moves: Ref, label: Any, length: Ref) -> Any:
    """Paddle's op takes lengths only with a padded batch."""

    def pad(x: Tensor, length: Tensor) -> Tensor:
        return sequence.padded(x, length, maximum(read_sizes(reduce.max(length, axis=(0,), keepdim=False))[0], 1))

    def pack(tags: Tensor, length: Tensor, label: Tensor | None) -> Tensor:
        rows = mv.reshape(sequence.packed(tags, length, x.spec.shape[0]), shape=results[0].shape)
        return rows if label is None else ew.to(ew.equal(rows, mv.reshape(label, shape=rows.dims)), dtypes.int64)

    (batch,) = w.inline(pad, x, length)
    (tags,) = w.op(name, [Spec(batch.spec.shape[:2], dtypes.int64)], emission=batch, transition=moves, length=length)
    return w.inline(pack, tags, length, label)


@_writes("quantize_linear", "dequantize_linear")
def _linear_quantization(w: PirWriter, name: str, results: Results, x: Ref, scale: Ref, **attrs: int) -> Any:
    """Paddle's ops take floats, and know one scale for the whole tensor by the axis -1."""
    top, count = (1 << attrs["bit_length"] - 1) - 1, scale.spec.size
    attrs |= {"qmin": -top - 1, "qmax": top, "quant_axis": -1 if count == 1 else attrs["quant_axis"] % x.ndim}
    zero = w.apply(full, shape=(count,), value=0, dtype=scale.spec.dtype)
    scale = w.apply(mv.reshape, scale, shape=(count,))
    unused = dict.fromkeys(("zero_point", "in_accum", "in_state"), zero)
    return w.op(name, results, x=w.cast(x, results[0].dtype), scale=scale, **unused, **attrs)


@_writes("gemm")
def _gemm(w: PirWriter, name: str, results: Results, x: Ref, y: Ref) -> Any:
    return w.op("matmul", results, x=x, y=y)


@_writes("take", "gather")
def _take(w: PirWriter, name: str, results: Results, x: Ref, index: Ref, *, axis: int) -> Any:
    flat = w.apply(mv.reshape, index, shape=(index.spec.size,))
    rows = Spec((*x.spec.shape[:axis], index.spec.size, *x.spec.shape[axis + 1 :]), x.spec.dtype)
    return w.apply(mv.reshape, w.op("gather", [rows], x=x, index=flat, axis=axis)[0], shape=results[0].shape)


def _set_position(w: PirWriter, results: Results, x: Ref, values: Ref, index: Ref, *, axis: int) -> Any:
    """`x[..., index] = values`, as Paddle writes it. A scatter would move the whole of `x` twice."""

    def bounds(x: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
        start = mv.reshape(flat_positions(x, (index,), axis)[1], shape=(1,))
        return start, start + 1

    starts, ends = w.inline(bounds, x, index)
    values = w.apply(mv.expand, values, shape=(*x.spec.shape[:axis], *x.spec.shape[axis + 1 :]))
    rest = {"steps": (1,), "axes": (axis,), "decrease_axes": (axis,), "none_axes": ()}
    return w.op("set_value_with_tensor", results, x=x, values=values, starts=starts, ends=ends, **rest)


@_writes("put_at")
def _put_at(w: PirWriter, _: str, results: Results, *inputs: Ref, axis: int, combine: str, name: str) -> Any:
    if combine not in ("assign", "add"):
        return None
    if combine == "assign" and len(inputs) == 3 and not inputs[2].spec.shape:
        return _set_position(w, results, *inputs, axis=axis)
    table, index, rows = w.inline(lambda x, values, *indices: put_rows(x, values, indices, axis), *inputs)
    (put,) = w.op("scatter_nd_add" if combine == "add" else "scatter", [table.spec], x=table, index=index, updates=rows)
    return w.inline(lambda x: mv.reshape(mv.move_axis(x, 0, axis), shape=results[0].shape), put)


@_writes("argmax", "argmin", "cumsum", "logcumsumexp")
def _along_axis(w: PirWriter, name: str, results: Results, x: Ref, **attrs: Any) -> Any:
    return w.op(name, results, x=x, **attrs)


@_writes("argsort")
def _argsort(w: PirWriter, name: str, results: Results, x: Ref, **attrs: Any) -> Any:
    return w.op(name, results, x=x, stable=True, **attrs)


@_writes("cumprod")
def _cumprod(w: PirWriter, name: str, results: Results, x: Ref, *, axis: int) -> Any:
    return w.op(name, results, x=x, dim=axis)


@_writes("searchsorted")
def _searchsorted(w: PirWriter, name: str, results: Results, x: Ref, values: Ref, *, right: bool, dtype: Any) -> Any:
    return w.op(name, results, sorted_sequence=x, values=values, right=right, out_int32=dtype is dtypes.int32)


@_writes("dropout")
def _dropout(w: PirWriter, name: str, results: Results, x: Ref, key: Any, **attrs: Any) -> Any:
    return w.op(name, results, x=x, **attrs)


@_writes("nearest_interp", "linear_interp", "bilinear_interp", "trilinear_interp", "bicubic_interp")
def _interpolate(w: PirWriter, name: str, results: Results, x: Ref, **attrs: Any) -> Any:
    targets = (attrs["out_d"], attrs["out_h"], attrs["out_w"])[5 - x.ndim :]
    if not is_known(*targets) or (attrs["scale"] and min(targets) > 0):
        attrs |= {"out_size": w.cast(w.sizes(targets), dtypes.int32), "out_d": -1, "out_h": -1, "out_w": -1}
    return w.op(name, results, x=x, **attrs)


@_writes("rnn")
def _rnn(w: PirWriter, name: str, results: Results, x: Ref, lengths: Any, key: Any, *tensors: Any, **attrs: Any) -> Any:
    count, cells = len(results) - 1, attrs["num_layers"] * (1 + attrs["is_bidirec"])
    states, weights, biases = tensors[:count], tensors[count : count + 2 * cells], tensors[count + 2 * cells :]
    filled = [
        bias or w.apply(full, shape=weight.spec.shape[:1], value=0, dtype=weight.spec.dtype)
        for weight, bias in itertools.zip_longest(weights, biases)
    ]
    out, _, *last = w.op(
        name,
        [results[0], _UNUSED, list(results[1:])],
        x=x,
        pre_state=list(states),
        weight_list=[*weights, *filled],
        sequence_length=lengths and w.cast(lengths, dtypes.int32),
        dropout_state_in=w.apply(full, shape=(1,), value=0, dtype=dtypes.uint8),
        **attrs,
    )
    return [out, *last]
