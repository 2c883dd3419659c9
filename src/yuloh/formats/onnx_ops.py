"""The engine's ops as ONNX ops."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.sizes import Shape, is_known, numel, unknown
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.formats.export import Ref, Results, Rules, reshape_target
from yuloh.formats.lowering import put_rows
from yuloh.graph.regions import Region
from yuloh.ops import elementwise as ew
from yuloh.ops import indexing, reduce, windows
from yuloh.ops import movement as mv
from yuloh.ops.creation import full, iota
from yuloh.ops.movement import Pads

if TYPE_CHECKING:
    from yuloh.formats.onnx_writer import OnnxWriter as Writer

RULES = Rules()

_PREDICATES = {
    "equal": "Equal",
    "less_than": "Less",
    "less_equal": "LessOrEqual",
    "greater_than": "Greater",
    "greater_equal": "GreaterOrEqual",
    "isnan": "IsNaN",
    "isinf": "IsInf",
}
_TITLED = "abs sign floor ceil exp log sqrt sin cos tan tanh sigmoid erf asin acos atan sinh cosh asinh acosh atanh"
_SAME = {
    **_PREDICATES,
    **{name: name.title() for name in _TITLED.split()},
    "assign": "Identity",
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "negative": "Neg",
    "elementwise_pow": "Pow",
    "maximum": "Max",
    "minimum": "Min",
    "rint": "Round",
    "gemm": "MatMul",
    "hardswish": "HardSwish",
}
_LOGIC = {f"{kind}_{name}": name.title() for kind in ("logical", "bitwise") for name in ("and", "or", "xor", "not")}


def _ints(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


def _scalar(value: Any, dtype: DType) -> np.ndarray:
    return np.array(value).astype(dtype.numpy)


def _as(spec: Spec, dtype: DType) -> Spec:
    return Spec(spec.shape, dtype)


def _numeric(w: Writer, x: Ref) -> Ref:
    """Runtimes do little arithmetic on bool and the short integers."""
    return w.cast(x, dtypes.int32) if x.spec.dtype.itemsize < 4 and not x.spec.dtype.is_inexact else x


@RULES.on(*_SAME)
def _same(w: Writer, name: str, results: Results, *inputs: Ref) -> Any:
    (result,) = results
    if not inputs[0].spec.dtype.is_inexact:
        if name in ("floor", "ceil", "rint"):
            return inputs[0]
        if name in ("isnan", "isinf"):
            return w.apply(full, shape=result.shape, value=False, dtype=result.dtype)
    wide = inputs if name == "assign" else [_numeric(w, x) for x in inputs]
    dtype = result.dtype if name in _PREDICATES else wide[0].spec.dtype
    return w.cast(w.node(_SAME[name], _as(result, dtype), *wide), result.dtype)


@RULES.on(*_LOGIC)
def _logic(w: Writer, name: str, results: Results, *inputs: Ref) -> Any:
    if results[0].dtype is dtypes.bool_:
        return w.node(_LOGIC[name], results[0], *[w.cast(x, dtypes.bool_) for x in inputs])
    if name == "bitwise_not":
        return w.cast(w.inline(lambda x: -1 - x, w.cast(inputs[0], dtypes.int64))[0], results[0].dtype)
    w.opset = max(w.opset, 18)
    return w.node(f"Bitwise{_LOGIC[name]}", results[0], *inputs)


def _steps(w: Writer, x: Ref, scale: Ref, axis: int) -> tuple[list[Any], dict[str, int]]:
    """The operands and the attributes that say what one level of 8 bits is worth."""
    shape = () if scale.spec.size == 1 else (scale.spec.size,)
    step: np.ndarray | Ref
    if (stored := w.arrays.get(scale.id)) is not None:  # runtimes fuse only around constants
        step = np.array(np.maximum(stored.astype(np.float32), 1e-30).reshape(shape) / 127, np.float32)
    else:
        (step,) = w.inline(lambda scale: mv.reshape(ew.maximum(ew.widened(scale), 1e-30) / 127, shape=shape), scale)
    return [step, np.zeros(shape, np.int8)], {"axis": axis % x.ndim} if shape else {}


@RULES.on("quantize_linear")
def _quantize(w: Writer, name: str, results: Results, x: Ref, scale: Ref, *, quant_axis: int, bit_length: int) -> Any:
    if bit_length != 8 or x.spec.dtype is not dtypes.float32:
        return None
    operands, attrs = _steps(w, x, scale, quant_axis)
    levels = w.node("QuantizeLinear", _as(x.spec, dtypes.int8), x, *operands, **attrs)
    widened = w.cast(levels, dtypes.float32)
    w.levels[widened.id] = levels
    return widened


@RULES.on("dequantize_linear")
def _dequantize(w: Writer, name: str, results: Results, x: Ref, scale: Ref, *, quant_axis: int, bit_length: int) -> Any:
    levels: np.ndarray | Ref | None
    levels, stored = x if x.spec.dtype is dtypes.int8 else w.levels.get(x.id), w.arrays.get(x.id)
    if levels is None and stored is not None and np.array_equal(stored, stored.clip(-128, 127).round()):
        levels = stored.astype(np.int8)
    if bit_length != 8 or results[0].dtype is not dtypes.float32 or levels is None:
        return None
    operands, attrs = _steps(w, x, scale, quant_axis)
    return w.node("DequantizeLinear", results[0], levels, *operands, **attrs)


@RULES.on("cast")
def _cast(w: Writer, name: str, results: Results, x: Ref, *, dtype: DType) -> Ref:
    return w.node("Cast", results[0], x, to=w.element_type(dtype))


@RULES.on("where")
def _where(w: Writer, name: str, results: Results, condition: Ref, x: Ref, y: Ref) -> Ref:
    x, y = _numeric(w, x), _numeric(w, y)
    return w.cast(w.node("Where", _as(results[0], x.spec.dtype), condition, x, y), results[0].dtype)


@RULES.on("remainder")
def _remainder(w: Writer, name: str, results: Results, x: Ref, y: Ref) -> Any:
    def with_sign_of_divisor(rest: Tensor, y: Tensor) -> Tensor:
        return ew.where(ew.sign(rest) * ew.sign(y) < 0, rest + y, rest)

    if x.spec.dtype.is_integer:
        return w.node("Mod", results[0], x, y)
    return w.inline(with_sign_of_divisor, w.node("Mod", results[0], x, y, fmod=1), y)


@RULES.on("floor_divide")
def _floor_divide(w: Writer, name: str, results: Results, x: Ref, y: Ref) -> Any:
    def floored(a: Tensor, b: Tensor) -> Tensor:
        """`a / b` may round up to an integer, as 1 / 0.1 does."""
        whole = ew.rint((a - a % b) / b)
        return ew.where(ew.isnan(whole), ew.floor(a / b), whole)

    if x.spec.dtype.is_inexact:
        return w.inline(floored, x, y)
    return w.node("Div", results[0], w.inline(lambda a, b: a - a % b, x, y)[0], y)  # which is exact, so cannot round


@RULES.on("full")
def _full(w: Writer, name: str, results: Results, *, shape: Shape, value: Any, dtype: DType) -> Ref:
    return (
        w.node("Expand", results[0], _scalar(value, dtype), w.sizes(shape))
        if shape
        else w.constant(_scalar(value, dtype))
    )


@RULES.on("from_sizes")
def _from_sizes(w: Writer, name: str, results: Results, *, sizes: Shape, shape: Shape) -> Ref:
    return w.apply(mv.reshape, w.sizes(sizes), shape=shape)


@RULES.on("iota")
def _iota(w: Writer, name: str, results: Results, *, size: Any, dtype: DType) -> Ref:
    end = w.apply(mv.reshape, w.sizes((size,)), shape=())
    start, step = _scalar(0, dtypes.int64), _scalar(1, dtypes.int64)
    return w.cast(w.node("Range", _as(results[0], dtypes.int64), start, end, step), dtype)


@RULES.on("uniform", "gaussian")
def _random(w: Writer, name: str, results: Results, key: Ref, *, shape: Shape, dtype: DType, **law: float) -> Ref:
    like, names = w.apply(full, shape=shape, value=0, dtype=dtype), {"min": "low", "max": "high", "std": "scale"}
    op_type = "RandomUniformLike" if name == "uniform" else "RandomNormalLike"
    return w.node(op_type, results[0], like, **{names.get(key, key): float(value) for key, value in law.items()})


@RULES.on("reshape")
def _reshape(w: Writer, name: str, results: Results, x: Ref, *, shape: Shape) -> Ref:
    if x.spec.shape == shape:
        return x
    target = reshape_target(shape)
    return w.node("Reshape", results[0], x, w.sizes(target), **({} if -1 in target else {"allowzero": 1}))


@RULES.on("squeeze", "unsqueeze")
def _squeeze(w: Writer, name: str, results: Results, x: Ref, *, axis: Shape) -> Any:
    plain = axis and list(axis) == sorted(set(axis))
    return w.node(name.title(), results[0], x, _ints(*axis)) if plain and (x.ndim or name == "unsqueeze") else None


@RULES.on("transpose")
def _transpose(w: Writer, name: str, results: Results, x: Ref, *, perm: Shape) -> Ref:
    return w.node("Transpose", results[0], x, perm=perm) if perm else x


@RULES.on("strided_slice")
def _slice(
    w: Writer, name: str, results: Results, x: Ref, *, axes: Shape, starts: Shape, ends: Shape, strides: Shape
) -> Ref:
    return w.node("Slice", results[0], x, *map(w.sizes, (starts, ends, axes, strides))) if axes else x


@RULES.on("set_slice")
def _set_slice(w: Writer, name: str, results: Results, x: Ref, values: Ref, **bounds: Shape) -> Any:
    def scattered(x: Tensor, values: Tensor) -> Tensor:
        size = x._spec.size
        places = mv.strided_slice(mv.reshape(iota(size=size, dtype=dtypes.int64), shape=x.dims), **bounds)
        put = indexing.put_at(mv.reshape(x, shape=(size,)), values, places, axis=0, combine="assign", name=name)
        return mv.reshape(put, shape=x.dims)

    return w.inline(scattered, x, values)


@RULES.on("expand")
def _expand(w: Writer, name: str, results: Results, x: Ref, *, shape: Shape) -> Ref:
    return w.node("Expand", results[0], x, w.sizes(shape))


@RULES.on("concat")
def _concat(w: Writer, name: str, results: Results, *inputs: Ref, axis: int) -> Ref:
    return w.node("Concat", results[0], *inputs, axis=axis)


def _ends(pads: Pads) -> Shape:
    """ONNX lists the widths before every axis, and then those after."""
    return tuple(pair[side] for side in (0, 1) for pair in pads)


@RULES.on("pad")
def _pad(w: Writer, name: str, results: Results, x: Ref, *, paddings: Pads, pad_value: float) -> Ref:
    return w.node("Pad", results[0], x, w.sizes(_ends(paddings)), _scalar(pad_value, x.spec.dtype))


@RULES.on("take")
def _take(w: Writer, name: str, results: Results, x: Ref, index: Ref, *, axis: int) -> Ref:
    return w.node("Gather", results[0], x, w.cast(index, dtypes.int64), axis=axis)


@RULES.on("take_at")
def _take_at(w: Writer, op: str, results: Results, x: Ref, *indices: Ref, axis: int, name: str) -> Any:
    return _take(w, op, results, x, *indices, axis=axis) if len(indices) == 1 else None


@RULES.on("put_at")
def _put_at(w: Writer, op: str, results: Results, *inputs: Ref, axis: int, combine: str, name: str) -> Any:
    options = {} if combine == "assign" else {"reduction": combine[:3]}
    if options:
        w.opset = max(w.opset, 18 if combine in ("max", "min") else 16)
    table, index, rows = w.inline(lambda x, values, *indices: put_rows(x, values, indices, axis), *inputs)
    put = w.node("ScatterND", table.spec, table, index, rows, **options)
    return w.inline(lambda x: mv.reshape(mv.move_axis(x, 0, axis), shape=results[0].shape), put)


@RULES.on("nonzero")
def _nonzero(w: Writer, name: str, results: Results, x: Ref) -> Ref:
    columns = w.node("NonZero", Spec(results[0].shape[::-1], dtypes.int64), x)
    return w.node("Transpose", results[0], columns, perm=(1, 0))


@RULES.on("sum", "prod", "max", "min", "mean")
def _reduce(w: Writer, name: str, results: Results, x: Ref, *, axis: Shape, keepdim: bool) -> Any:
    if name == "mean" and not x.spec.dtype.is_inexact:
        return None
    x = _numeric(w, w.cast(x, results[0].dtype))
    if axis:
        operands, attrs = ([_ints(*axis)], {}) if name == "sum" or w.opset >= 18 else ([], {"axes": axis})
        x = w.node(f"Reduce{name.title()}", _as(results[0], x.spec.dtype), x, *operands, keepdims=keepdim, **attrs)
    return w.cast(x, results[0].dtype)


@RULES.on("any", "all")
def _any(w: Writer, name: str, results: Results, x: Ref, **along: Any) -> Any:
    if name == "any":
        return w.inline(lambda x: reduce.sum(ew.to(x, dtypes.bool_), **along) > 0, x)
    return w.inline(lambda x: ew.logical_not(reduce.any_(ew.logical_not(x), **along)), x)


@RULES.on("argmax", "argmin")
def _argmax(w: Writer, name: str, results: Results, x: Ref, *, axis: int, keepdims: bool, dtype: DType) -> Ref:
    found = w.node(
        f"Arg{name[3:].title()}", _as(results[0], dtypes.int64), _numeric(w, x), axis=axis, keepdims=keepdims
    )
    return w.cast(found, dtype)


@RULES.on("topk", "argsort")
def _topk(w: Writer, name: str, results: Results, x: Ref, *, axis: int, **order: Any) -> Any:
    count = w.sizes((results[0].shape[axis],))
    return w.nodes_of("TopK", [x, count], results, axis=axis, largest=order.get("largest", order.get("descending")))


@RULES.on("distinct_rows")
def _distinct_rows(w: Writer, name: str, results: Results, x: Ref, *, consecutive: bool) -> Any:
    rows = Spec((*results[0].shape, x.spec.shape[1]), x.spec.dtype)
    return None if consecutive else w.nodes_of("Unique", [x], [rows, *results], axis=0)[1:]


@RULES.on("cumsum")
def _cumsum(w: Writer, name: str, results: Results, x: Ref, *, axis: int, exclusive: bool, reverse: bool) -> Ref:
    return w.node("CumSum", results[0], x, _scalar(axis, dtypes.int64), exclusive=exclusive, reverse=reverse)


@RULES.on("softmax", "log_softmax")
def _softmax(w: Writer, name: str, results: Results, x: Ref, *, axis: int) -> Any:
    return w.node(name.title().replace("_", ""), results[0], x, axis=axis) if x.ndim else None


@RULES.on("hardsigmoid")
def _hardsigmoid(w: Writer, name: str, results: Results, x: Ref, *, slope: float, offset: float) -> Ref:
    return w.node("HardSigmoid", results[0], x, alpha=float(slope), beta=float(offset))


@RULES.on("relu")
def _relu(w: Writer, name: str, results: Results, x: Ref) -> Any:
    return w.node("Relu", results[0], x) if x.spec.dtype.is_inexact else None


@RULES.on("leaky_relu")
def _leaky_relu(w: Writer, name: str, results: Results, x: Ref, *, negative_slope: float) -> Ref:
    return w.node("LeakyRelu", results[0], x, alpha=float(negative_slope))


@RULES.on("relu6")
def _relu6(w: Writer, name: str, results: Results, x: Ref) -> Ref:
    return w.node("Clip", results[0], x, _scalar(0, x.spec.dtype), _scalar(6, x.spec.dtype))


@RULES.on("dropout")
def _dropout(w: Writer, name: str, results: Results, x: Ref, key: Any, *, p: float, mode: str, **modes: Any) -> Any:
    return [x] if mode == "upscale_in_train" else w.inline(lambda x: x * (1 - p), x)


@RULES.on("batch_norm")
def _batch_norm(
    w: Writer, name: str, results: Results, x: Ref, mean: Ref, variance: Ref, *affine: Any, **attrs: Any
) -> Any:
    last = attrs["data_format"].endswith("C") and x.ndim > 2
    if last:
        (x,) = w.inline(lambda x: mv.move_axis(x, -1, 1), x)
    shape, dtype = mean.spec
    scale, bias = (
        given or w.apply(full, shape=shape, value=value, dtype=dtype) for given, value in zip(affine, (1, 0))
    )
    vectors = [w.cast(vector, x.spec.dtype) for vector in (scale, bias, mean, variance)]
    out = w.node("BatchNormalization", x.spec, x, *vectors, epsilon=attrs["epsilon"])
    return w.inline(lambda x: mv.move_axis(x, 1, -1), out) if last else [out]


@RULES.on("layer_norm")
def _layer_norm(w: Writer, name: str, results: Results, x: Ref, scale: Any, bias: Any, **attrs: Any) -> Any:
    axis = attrs["begin_norm_axis"]
    if w.opset < 17 or not scale or axis != x.ndim - 1 or scale.spec.dtype is not x.spec.dtype:
        return None
    operands = (x, scale, bias) if bias else (x, scale)
    return [w.node("LayerNormalization", results[0], *operands, axis=axis, epsilon=attrs["epsilon"])]


def _padded(w: Writer, x: Ref, pads: Pads, value: float, window: Shape = ()) -> tuple[Ref, Shape]:
    """`x` and the `pads` attribute. Widths that an attribute cannot hold are applied to `x` instead."""
    widths = _ends(pads)
    if is_known(*widths) and all(width < taps for width, taps in zip(widths, window * 2)):
        return x, widths
    return w.apply(mv.pad, x, paddings=((0, 0), (0, 0), *pads), pad_value=value), (0,) * len(widths)


@RULES.on("conv")
def _conv(
    w: Writer, name: str, results: Results, x: Ref, weight: Ref, *, pads: Pads, groups: int, **steps: Shape
) -> Ref:
    x, widths = _padded(w, x, pads, 0)
    return w.node("Conv", results[0], x, weight, pads=widths, group=groups, **steps)


@RULES.on("conv_by_input")
def _conv_transpose(
    w: Writer,
    name: str,
    results: Results,
    x: Ref,
    weight: Ref,
    *,
    sizes: Shape,
    pads: Pads,
    groups: int,
    **steps: Shape,
) -> Any:
    spans = zip(x.spec.shape[2:], steps["strides"], weight.spec.shape[2:], steps["dilations"])
    whole = [(size - 1) * step + (taps - 1) * gap + 1 for size, step, taps, gap in spans]
    extra = [size + sum(pair) - reach for size, pair, reach in zip(sizes, pads, whole)]
    if not is_known(*extra, *_ends(pads)):
        return None
    return w.node("ConvTranspose", results[0], x, weight, pads=_ends(pads), output_padding=extra, group=groups, **steps)


@RULES.on("pool2d", "pool3d")
def _pool(w: Writer, name: str, results: Results, x: Ref, **attrs: Any) -> Any:
    """The common cases, whose parts would pad by a computed width when the image's size is unknown."""
    window, strides, kind = attrs["kernel_size"], attrs["strides"], attrs["pooling_type"]
    if attrs["data_format"].endswith("C"):
        return None
    if attrs["global_pooling"] or (attrs["adaptive"] and set(window) == {1}):
        return w.node("GlobalMaxPool" if kind == "max" else "GlobalAveragePool", results[0], x)
    if attrs["adaptive"] or attrs["ceil_mode"] or is_known(*x.spec.shape[2:]):
        return None
    pads = windows.resolve_pads(name, attrs["paddings"], attrs["padding_algorithm"], x.spec.shape[2:], window, strides)
    if not is_known(*_ends(pads), *window) or any(width >= taps for width, taps in zip(_ends(pads), window * 2)):
        return None
    options = {} if kind == "max" else {"count_include_pad": not attrs["exclusive"]}
    op_type = "MaxPool" if kind == "max" else "AveragePool"
    return w.node(op_type, results[0], x, kernel_shape=window, strides=strides, pads=_ends(pads), **options)


@RULES.on("max_pool", "sum_pool")
def _slide(w: Writer, name: str, results: Results, x: Ref, *, window: Shape, strides: Shape, pads: Pads) -> Any:
    if not is_known(*window):
        return None
    x, widths = _padded(w, x, pads, -math.inf if name == "max_pool" else 0, window)
    geometry = {"kernel_shape": window, "strides": strides, "pads": widths}
    if name == "max_pool":
        return w.node("MaxPool", results[0], x, **geometry)
    return w.inline(lambda x: x * numel(window), w.node("AveragePool", results[0], x, count_include_pad=1, **geometry))


def _reaching(sizes: Tensor, targets: Tensor, factors: Tensor, larger: Tensor) -> Tensor:
    return ew.where(ew.to(sizes, factors.dtype) * factors < ew.to(targets, factors.dtype), larger, factors)


def _before_first_pixel(x: Tensor, shape: Shape) -> Tensor:
    """Shift each axis that becomes one pixel, since there Paddle's cubic reads half a pixel before the first."""
    for axis in range(2, x.ndim):
        if shape[axis] == 1:
            size = x.dims[axis]
            following = mv.concat(mv.narrow(x, axis, 1, size - 1), mv.narrow(x, axis, size - 1, 1), axis=axis)
            x = x + (x - following) * (3 / 32)
    return x


@RULES.on("nearest_interp", "linear_interp", "bilinear_interp", "trilinear_interp", "bicubic_interp")
def _resize(w: Writer, name: str, results: Results, x: Ref, *, data_format: str, scale: Shape, **attrs: Any) -> Any:
    mode = {"nearest_interp": "nearest", "bicubic_interp": "cubic"}.get(name, "linear")
    centered = mode == "cubic" or (mode == "linear" and attrs["align_mode"] == 0)
    # In this form of half-pixel centres a single output reads the first pixel, as in Paddle.
    transform = "align_corners" if attrs["align_corners"] else "pytorch_half_pixel" if centered else "asymmetric"
    last, shape, rank = data_format.endswith("C"), results[0].shape, x.ndim - 2
    if last:
        (x,), shape = w.inline(lambda x: mv.move_axis(x, -1, 1), x), (shape[0], shape[-1], *shape[1:-1])
    if mode == "cubic" and not attrs["align_corners"] and 1 in shape[2:]:
        (x,) = w.inline(lambda x: _before_first_pixel(x, shape), x)
    by_scale = scale and min(scale) > 0 and (not attrs["align_corners"] or all(factor % 1 == 0 for factor in scale))
    factors: Any = np.array((1, 1, *(scale * rank)[:rank]), np.float32) if by_scale else None
    is_inexact = by_scale and any(factor * 1024 % 1 for factor in scale)
    if is_inexact:  # ONNX rounds the sizes in float32, so it may need a hair more, and its result a row less
        given = w.constant(factors), w.constant(np.nextafter(factors, np.float32(np.inf)))
        (factors,) = w.inline(_reaching, w.sizes(x.spec.shape), w.sizes(shape), *given)
    rounding = "round_prefer_ceil" if attrs["align_corners"] else "floor"
    options = {"mode": mode, "coordinate_transformation_mode": transform, "nearest_mode": rounding}
    made = (*shape[:2], *[unknown() for _ in range(rank)]) if is_inexact else shape
    out = w.node(
        "Resize", Spec(made, x.spec.dtype), x, None, *([factors] if by_scale else [None, w.sizes(shape)]), **options
    )
    if is_inexact:
        out = w.node("Slice", Spec(shape, x.spec.dtype), out, np.zeros(x.ndim, np.int64), w.sizes(shape))
    return w.inline(lambda x: mv.move_axis(x, 1, -1), out) if last else out


# Where each of ONNX's gates is among Paddle's.
_GATES = {"LSTM": (0, 3, 1, 2), "GRU": (1, 0, 2), "RNN_TANH": (0,), "RNN_RELU": (0,)}


@RULES.on("rnn")
def _rnn(w: Writer, name: str, results: Results, x: Ref, lengths: Any, key: Any, *tensors: Any, **attrs: Any) -> Any:
    mode, size, ways, count = attrs["mode"], attrs["hidden_size"], 1 + attrs["is_bidirec"], len(results) - 1
    cells = ways * attrs["num_layers"]
    states, weights, biases = tensors[:count], tensors[count : count + 2 * cells], tensors[count + 2 * cells :]
    options: dict[str, Any] = {"hidden_size": size, "direction": "bidirectional" if ways == 2 else "forward"}
    if mode == "GRU":
        options["linear_before_reset"] = 1
    elif mode == "RNN_RELU":
        options["activations"] = ["Relu"] * ways

    def packed(*parts: Tensor) -> Tensor:
        gates = [mv.narrow(part, 0, gate * size, size) for part in parts for gate in _GATES[mode]]
        joined = mv.concat(*gates, axis=0)
        return mv.reshape(joined, shape=(ways, joined.dims[0] // ways, *joined.dims[1:]))

    (time, batch, _), dtype = x.spec
    specs = [Spec((time, ways, batch, size), dtype), *[Spec((ways, batch, size), dtype)] * count]
    finals = []
    for first in range(0, cells, ways):
        own = slice(2 * first, 2 * (first + ways))
        groups = (weights[own][::2], weights[own][1::2], biases[own])
        operands = [w.inline(packed, *group)[0] if group and all(group) else None for group in groups]
        starts = [w.inline(lambda state, at=first: mv.narrow(state, 0, at, ways), state)[0] for state in states]
        steps = lengths and w.cast(lengths, dtypes.int32)
        out, *last = w.nodes_of(mode.partition("_")[0], [x, *operands, steps, *starts], specs, **options)
        (x,) = w.inline(lambda y: mv.reshape(mv.move_axis(y, 1, 2), shape=(time, batch, ways * size)), out)
        finals.append(last)
    return [x, *[w.apply(mv.concat, *parts, axis=0) for parts in zip(*finals)]]


@RULES.on("if")
def _if(w: Writer, name: str, results: Results, condition: Ref, *inputs: Ref, regions: Sequence[Region]) -> Any:
    split = len(regions[0].graph.inputs)
    if not results:
        return []
    first = w.subgraph((), lambda: w.region(regions[0], inputs[:split]))
    second = w.subgraph((), lambda: w.region(regions[1], inputs[split:]))
    return w.nodes_of("If", [condition], results, then_branch=first, else_branch=second)


@RULES.on("while")
def _while(w: Writer, name: str, results: Results, condition: Ref, *inputs: Ref, regions: Sequence[Region]) -> Any:
    specs = regions[0].carried_specs

    def step(count: Ref, going: Ref, *carried: Ref) -> list[Ref]:
        again, *after = w.region(regions[0], [*carried, *inputs[len(specs) :]])
        return [w.apply(mv.reshape, again, shape=()), *after]

    body = w.subgraph([Spec((), dtypes.int64), Spec((), dtypes.bool_), *specs], step)
    return w.nodes_of(
        "Loop", [None, w.apply(mv.reshape, condition, shape=()), *inputs[: len(specs)]], results, body=body
    )


@RULES.on("assert")
def _assert(w: Writer, name: str, results: Results, condition: Ref, *, message: str) -> list[Ref]:
    """ONNX has no way to fail."""
    return []
