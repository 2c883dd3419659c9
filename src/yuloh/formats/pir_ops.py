"""The engine's ops that Paddle's `pd_op` dialect spells otherwise. The writer finds the rest by their names."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.mutation import read_sizes
from yuloh.core.registry import OPS
from yuloh.core.sizes import Shape, is_known, maximum
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.formats.export import Ref, Results, Rules, reshape_target
from yuloh.formats.lowering import flat_positions, put_rows
from yuloh.formats.pir_types import UNUSED, write_attribute
from yuloh.graph.regions import Region
from yuloh.ops import custom, reduce, sequence
from yuloh.ops import elementwise as ew
from yuloh.ops import movement as mv
from yuloh.ops.attention import attention
from yuloh.ops.creation import full, iota

if TYPE_CHECKING:
    from yuloh.formats.pir_writer import PirWriter

RULES = Rules()
_INT32 = (1 << 31) - 1


@RULES.on("if")
def _if(w: PirWriter, name: str, results: Results, condition: Ref, *inputs: Ref, regions: Sequence[Region]) -> Any:
    written: list[Any] = []
    split = len(regions[0].graph.inputs)
    for region, given in zip(regions, (inputs[:split], inputs[split:])):
        with w.block(written):
            w.raw("2.yield", w.region(region, given), {}, [])
    return w.raw("1.if", [condition], {}, results, regions=written)


@RULES.on("while")
def _while(w: PirWriter, name: str, results: Results, condition: Ref, *inputs: Ref, regions: Sequence[Region]) -> Any:
    (body,) = regions
    written: list[Any] = []
    specs = body.carried_specs
    # Paddle's loop writes to the memory of its first values, and wants them typed as its arguments are.
    first = [w.op("assign", [spec], x=x)[0] for x, spec in zip((condition, *inputs), (condition.spec, *specs))]
    with w.block(written, specs) as arguments:
        w.raw("2.yield", w.region(body, [*arguments, *inputs[len(specs) :]]), {}, [])
    return w.raw("1.while", first, {}, results, regions=written)


@RULES.on("custom_op")
def _custom(
    w: PirWriter, name: str, results: Results, *inputs: Ref, op: custom.Definition, counts: Any, values: Any, like: Any
) -> Any:
    if like is not None:  # Paddle's programs for inference hold no gradient's op
        return None
    given = op.arguments(inputs, counts, ())
    operands = [w.raw("0.combine", x, {}, [[each.spec for each in x]])[0] if isinstance(x, list) else x for x in given]
    attrs = {key: write_attribute(kind.removesuffix("[]"), x) for (key, kind), x in zip(op.attributes.items(), values)}
    groups = custom.grouped(results, op.output_counts(counts, len(results)))
    specs = [slot.packed(group) or UNUSED for slot, group in zip(op.outputs, groups)]
    refs = w.raw(f"3.{op.name}{'_' if op.in_place else ''}", operands, attrs, specs)
    parts = [
        w.raw("0.split", [x], {}, x.spec) if isinstance(x.spec, list) else [x] for x in itertools.compress(refs, groups)
    ]
    return [x for part in parts for x in part]


@RULES.on("assert")
def _assert(w: PirWriter, name: str, results: Results, condition: Ref, *, message: str) -> Any:
    (holds,) = w.op("all", [Spec((), dtypes.bool_)], x=w.cast(condition, dtypes.bool_))
    return w.raw(
        "1.assert",
        [holds, *w.raw("0.combine", [holds], {}, [[holds.spec]])],
        {"summarize": write_attribute("i64", 1)},
        [],
    )


@RULES.on("full")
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


@RULES.on("from_sizes")
def _from_sizes(w: PirWriter, name: str, results: Results, *, sizes: Shape, shape: Shape) -> Ref:
    return w.sizes(sizes) if len(shape) == 1 else w.apply(mv.reshape, w.sizes(sizes), shape=shape)


@RULES.on("iota")
def _iota(w: PirWriter, name: str, results: Results, *, size: Any, dtype: dtypes.DType) -> Ref:
    start, end, step = (w.sizes((bound,)) for bound in (0, results[0].shape[0], 1))
    counted = Spec(results[0].shape, dtypes.int64)
    return w.cast(w.op("arange", [counted], start=start, end=end, step=step, dtype=dtypes.int64)[0], dtype)


@RULES.on("detach")
def _detach(w: PirWriter, name: str, results: Results, x: Ref) -> Any:
    if not x.spec.dtype.is_inexact:
        return x
    # Of a copy, since Paddle's executor overwrites what it takes for a dead operand, although an alias is alive.
    written = w.op("share_data", results, x=w.op("assign", results, x=x)[0])
    w.ops[-1]["OA"][0]["AT"] = write_attribute("bool", [True])
    return written


@RULES.on("without_gradient")
def _without_gradient(w: PirWriter, name: str, results: Results, out: Ref, *inputs: Ref, layer: str) -> Any:
    """Paddle passes over the key that this adds."""
    written = w.op("assign", results, x=out)
    w.ops[-1]["pylayer"] = {"name": layer, "I": [{"%": x.id} for x in inputs]}
    return written


@RULES.on("scored", "mixed")
def _whole(w: PirWriter, name: str, results: Results, *inputs: Any, parts: Any = None, **settings: Any) -> Any:
    """As `wholes` describes."""
    written = w.op("assign", results, x=parts or w.parts(OPS[name], *inputs)[0])
    w.ops[-1]["whole"] = {"name": name, "I": [{"%": x.id if x else 0} for x in inputs], "settings": settings}
    return written


@RULES.on("attention")
def _attention(w: PirWriter, name: str, results: Results, *inputs: Any, scale: Any, causal: Any, dropout: Any) -> Any:
    """Its parts are those of inference."""
    *operands, _ = inputs
    (parts,) = w.parts(attention, *operands, None, scale=scale, causal=causal, dropout=0.0)
    if operands[3] is None and not causal and not dropout:
        return parts
    settings = {"scale": float(scale), "causal": bool(causal), "dropout": float(dropout)}
    return _whole(w, name, results, *operands, parts=parts, **settings)


@RULES.on("reshape")
def _reshape(w: PirWriter, name: str, results: Results, x: Ref, *, shape: Shape) -> Any:
    return x if x.spec.shape == shape else w.op(name, results, x=x, shape=reshape_target(shape))


@RULES.on("squeeze", "unsqueeze", "flip")
def _along_axes(w: PirWriter, name: str, results: Results, x: Ref, *, axis: Shape) -> Any:
    return w.op(name, results, x=x, axis=axis) if axis else x


@RULES.on("sum", "prod", "max", "min", "amax", "amin", "mean", "any", "all", "logsumexp")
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


@RULES.on("strided_slice")
def _slice(w: PirWriter, name: str, results: Results, x: Ref, **bounds: Shape) -> Any:
    if not bounds["axes"]:
        return x
    if set(bounds["strides"]) != {1}:
        return w.op(name, results, x=x, strides=bounds["strides"], **_file_bounds(x, **bounds))
    flags = [1 if is_known(*pair) else -1 for pair in zip(bounds["starts"], bounds["ends"])]
    return w.op("slice", results, input=x, infer_flags=flags, decrease_axis=(), **_file_bounds(x, **bounds))


@RULES.on("set_slice")
def _set_slice(w: PirWriter, name: str, results: Results, x: Ref, values: Ref, **bounds: Shape) -> Any:
    if not bounds["axes"]:
        return w.apply(mv.expand, values, shape=x.spec.shape)
    rest = {"steps": bounds["strides"], "decrease_axes": (), "none_axes": ()}
    return w.op("set_value_with_tensor", results, x=x, values=values, **rest, **_file_bounds(x, **bounds))


@RULES.on("pad")
def _pad(w: PirWriter, name: str, results: Results, x: Ref, *, paddings: mv.Pads, pad_value: float) -> Any:
    return w.same(name, results, x, paddings=sum(paddings, ()), pad_value=pad_value)


@RULES.on("where")
def _where(w: PirWriter, name: str, results: Results, *inputs: Ref) -> Any:
    shape = results[0].shape
    return w.same(name, results, *[x if x.spec.shape == shape else w.apply(mv.expand, x, shape=shape) for x in inputs])


@RULES.on("pool2d", "pool3d")
def _pool(w: PirWriter, name: str, results: Results, x: Ref, **attrs: Any) -> Any:
    """Paddle takes adaptive maxima with another op, and gets them wrong with this one."""
    return None if attrs["adaptive"] and attrs["pooling_type"] == "max" else w.same(name, results, x, **attrs)


@RULES.on("max_pool", "sum_pool")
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


@RULES.on("distinct_rows")
def _distinct_rows(w: PirWriter, name: str, results: Results, x: Ref, *, consecutive: bool) -> Any:
    rows = Spec((*results[0].shape, x.spec.shape[1]), x.spec.dtype)
    wanted = dict.fromkeys(("return_index", "return_inverse", "return_counts", "is_sorted"), True)
    return None if consecutive else w.op("unique", [rows, *results], x=x, axis=(0,), **wanted)[1:]


@RULES.on("repeated_positions")
def _repeated_positions(w: PirWriter, name: str, results: Results, repeats: Ref) -> Any:
    positions = w.apply(iota, size=repeats.spec.size, dtype=dtypes.int64)
    return w.op("repeat_interleave_with_tensor_index", results, x=positions, repeats=repeats, axis=0)


@RULES.on("yolo_box")
def _yolo_box(w: PirWriter, name: str, results: Results, x: Ref, sizes: Ref, **attrs: Any) -> Any:
    return w.same(name, results, x, w.cast(sizes, dtypes.int32), **attrs) if sizes.spec.dtype.is_integer else None


@RULES.on("roi_align", "roi_pool", "psroi_pool", "multiclass_nms3")
def _with_counts(w: PirWriter, name: str, results: Results, x: Ref, y: Ref, counts: Ref | None, **attrs: Any) -> Any:
    return w.same(name, results, x, y, counts and w.cast(counts, dtypes.int32), **attrs)


@RULES.on("fpn_levels")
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


@RULES.on("crf_decoding")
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


@RULES.on("quantize_linear", "dequantize_linear")
def _linear_quantization(w: PirWriter, name: str, results: Results, x: Ref, scale: Ref, **attrs: int) -> Any:
    """Paddle's ops take floats, and know one scale for the whole tensor by the axis -1."""
    top, count = (1 << attrs["bit_length"] - 1) - 1, scale.spec.size
    attrs |= {"qmin": -top - 1, "qmax": top, "quant_axis": -1 if count == 1 else attrs["quant_axis"] % x.ndim}
    zero = w.apply(full, shape=(count,), value=0, dtype=scale.spec.dtype)
    scale = w.apply(mv.reshape, scale, shape=(count,))
    unused = dict.fromkeys(("zero_point", "in_accum", "in_state"), zero)
    return w.op(name, results, x=w.cast(x, results[0].dtype), scale=scale, **unused, **attrs)


@RULES.on("gemm")
def _gemm(w: PirWriter, name: str, results: Results, x: Ref, y: Ref) -> Any:
    return w.op("matmul", results, x=x, y=y)


@RULES.on("take", "gather")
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


@RULES.on("put_at")
def _put_at(w: PirWriter, _: str, results: Results, *inputs: Ref, axis: int, combine: str, name: str) -> Any:
    if combine not in ("assign", "add"):
        return None
    if combine == "assign" and len(inputs) == 3 and not inputs[2].spec.shape:
        return _set_position(w, results, *inputs, axis=axis)
    table, index, rows = w.inline(lambda x, values, *indices: put_rows(x, values, indices, axis), *inputs)
    (put,) = w.op("scatter_nd_add" if combine == "add" else "scatter", [table.spec], x=table, index=index, updates=rows)
    return w.inline(lambda x: mv.reshape(mv.move_axis(x, 0, axis), shape=results[0].shape), put)


@RULES.on("argmax", "argmin", "cumsum", "logcumsumexp")
def _along_axis(w: PirWriter, name: str, results: Results, x: Ref, **attrs: Any) -> Any:
    return w.op(name, results, x=x, **attrs)


@RULES.on("argsort")
def _argsort(w: PirWriter, name: str, results: Results, x: Ref, **attrs: Any) -> Any:
    return w.op(name, results, x=x, stable=True, **attrs)


@RULES.on("cumprod")
def _cumprod(w: PirWriter, name: str, results: Results, x: Ref, *, axis: int) -> Any:
    return w.op(name, results, x=x, dim=axis)


@RULES.on("searchsorted")
def _searchsorted(w: PirWriter, name: str, results: Results, x: Ref, values: Ref, *, right: bool, dtype: Any) -> Any:
    return w.op(name, results, sorted_sequence=x, values=values, right=right, out_int32=dtype is dtypes.int32)


@RULES.on("dropout")
def _dropout(w: PirWriter, name: str, results: Results, x: Ref, key: Any, **attrs: Any) -> Any:
    return w.op(name, results, x=x, **attrs)


@RULES.on("nearest_interp", "linear_interp", "bilinear_interp", "trilinear_interp", "bicubic_interp")
def _interpolate(w: PirWriter, name: str, results: Results, x: Ref, **attrs: Any) -> Any:
    targets = (attrs["out_d"], attrs["out_h"], attrs["out_w"])[5 - x.ndim :]
    if not is_known(*targets) or (attrs["scale"] and min(targets) > 0):
        attrs |= {"out_size": w.cast(w.sizes(targets), dtypes.int32), "out_d": -1, "out_h": -1, "out_w": -1}
    return w.op(name, results, x=x, **attrs)


@RULES.on("rnn")
def _rnn(w: PirWriter, name: str, results: Results, x: Ref, lengths: Any, key: Any, *tensors: Any, **attrs: Any) -> Any:
    count, cells = len(results) - 1, attrs["num_layers"] * (1 + attrs["is_bidirec"])
    states, weights, biases = tensors[:count], tensors[count : count + 2 * cells], tensors[count + 2 * cells :]
    filled = [
        bias or w.apply(full, shape=weight.spec.shape[:1], value=0, dtype=weight.spec.dtype)
        for weight, bias in itertools.zip_longest(weights, biases)
    ]
    out, _, *last = w.op(
        name,
        [results[0], UNUSED, list(results[1:])],
        x=x,
        pre_state=list(states),
        weight_list=[*weights, *filled],
        sequence_length=lengths and w.cast(lengths, dtypes.int32),
        dropout_state_in=w.apply(full, shape=(1,), value=0, dtype=dtypes.uint8),
        **attrs,
    )
    return [out, *last]
