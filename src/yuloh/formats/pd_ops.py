"""The `pd_op` ops on tensors and arrays that the engine lacks, or whose arguments it takes in another form."""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.registry import OPS
from yuloh.core.sizes import Shape, Sym, floordiv, is_known, is_negative, maximum, numel
from yuloh.core.spec import normalize_axes, normalize_axis
from yuloh.core.state import STATE
from yuloh.core.tensor import Tensor
from yuloh.formats.dialect import direct, number, reads, sizes
from yuloh.graph.builder import Builder
from yuloh.graph.tensor_array import TensorArray
from yuloh.ops import elementwise as ew
from yuloh.ops import indexing, scan, search
from yuloh.ops import movement as mv
from yuloh.ops.creation import constant, from_sizes, full, iota
from yuloh.ops.matmul import linear, matmul, swapped

# Making tensors.


@reads("full", "full_", "full_with_tensor")
def filled(shape: Shape, value: Any, dtype: DType) -> Tensor:
    value = number(value)
    if isinstance(value, (Tensor, Sym)):
        return mv.expand(mv.reshape(constant(value, dtype), shape=()), shape=shape)
    if dtype.is_integer:  # a file holds every value as a double, which rounds the largest int64 up
        value = min(int(value), mv.END) if math.isfinite(value) else 0
    return full(shape=shape, value=bool(value) if dtype is dtypes.bool_ else value, dtype=dtype)


@reads("full_like")
def _full_like(x: Tensor, value: Any, dtype: DType | None) -> Tensor:
    return filled(x.dims, value, dtype or x.dtype)


@reads("zeros", "ones", "empty")
def _zeros(op: str, shape: Shape, dtype: DType) -> Tensor:
    return filled(shape, int(op == "ones"), dtype)


@reads("zeros_like", "ones_like", "empty_like")
def _zeros_like(op: str, x: Tensor, dtype: DType | None) -> Tensor:
    return filled(x.dims, int(op == "ones_like"), dtype or x.dtype)


@reads("fill")
def _fill(x: Tensor, value: Any) -> Tensor:
    return filled(x.dims, value, x.dtype)


@reads("full_batch_size_like")
def _full_batch(
    input: Tensor, shape: Shape, dtype: DType, value: Any, input_dim_idx: int, output_dim_idx: int
) -> Tensor:
    return filled((*shape[:output_dim_idx], input.dims[input_dim_idx], *shape[output_dim_idx + 1 :]), value, dtype)


@reads("full_int_array")
def _full_int_array(value: Shape, dtype: DType) -> Tensor:
    return ew.to(from_sizes(sizes=value, shape=(len(value),)), dtype)


@reads("assign_value", "assign_value_")
def _assign_value(shape: Shape, dtype: DType, values: Shape) -> Tensor:
    if len(values) == 1 and numel(shape) == 1:
        return filled(shape, values[0], dtype)
    return ew.assign(constant(np.reshape(values, shape), dtype))


@reads("arange")
def _arange(start: Any, end: Any, step: Any, dtype: DType) -> Tensor:
    bounds = [int(x) if isinstance(x, float) and x % 1 == 0 else x for x in (start, end, step)]
    start, end, step = bounds
    if all(isinstance(x, (int, Sym)) for x in bounds):
        count, wide = -floordiv(start - end, step), dtypes.int64
    else:
        wide = dtypes.float64
        start, end, step = (filled((), x, wide) for x in bounds)
        known = all(isinstance(x, (int, float)) for x in bounds)
        steps: Any = math.ceil((bounds[1] - bounds[0]) / bounds[2]) if known else ew.ceil((end - start) / step)
        (count,) = sizes(steps if known else ew.to(steps, dtypes.int64))
    return ew.to(iota(size=maximum(count, 0), dtype=wide) * step + start, dtype)


@reads("shape", "shape64")
def _shape(op: str, input: Any) -> Tensor:
    dims = (input.length,) if isinstance(input, TensorArray) else input.dims
    return ew.to(from_sizes(sizes=dims, shape=(len(dims),)), dtypes.int32 if op == "shape" else dtypes.int64)


@reads("numel")
def _numel(x: Tensor) -> Tensor:
    return from_sizes(sizes=(x._spec.size,), shape=())


@reads("is_empty")
def _is_empty(x: Tensor) -> Tensor:
    return ew.equal(_numel(x), 0)


@reads("assign", "assign_array", "assign_out_", "memcpy", "memcpy_d2h", "memcpy_h2d", "npu_identity")
def _assign(x: Any) -> Any:
    return ew.assign(x) if isinstance(x, Tensor) else copy.copy(x)


@reads("share_data")
def _share_data(x: Tensor) -> Tensor:
    return ew.detach(x)


# Arithmetic.


@reads("scale")
def _scale(x: Tensor, scale: Any, bias: float, bias_after_scale: bool) -> Tensor:
    if isinstance(scale, (Tensor, Sym)):
        factor = filled((), scale, x.dtype)
        return ew.to(x * factor + bias if bias_after_scale else (x + bias) * factor, x.dtype)
    return ew.scale(x, scale=scale, bias=bias, bias_after_scale=bias_after_scale)


@reads("increment")
def _increment(x: Tensor, value: float) -> Tensor:
    return _scale(x, 1, value, True)


@reads("pow")
def _pow(x: Tensor, y: Any) -> Tensor:
    return ew.elementwise_pow(x, filled((), y, x.dtype)) if isinstance(y, Tensor) else ew.power_in_kind(x, y)


@reads("clip")
def clip(x: Tensor, min: Any, max: Any) -> Tensor:
    def bound(value: Any) -> Tensor:
        if x.dtype.is_integer and isinstance(value, (int, float)):
            value = np.clip(value, np.iinfo(x.dtype.numpy).min, np.iinfo(x.dtype.numpy).max).item()
        return filled((), value, x.dtype)

    return OPS["clip"](x, bound(min), bound(max))  # type: ignore[no-any-return]


@reads("add_n")
def _add_n(inputs: list[Tensor]) -> Tensor:
    return sum(inputs[1:], ew.assign(inputs[0]))


@reads("max", "min", "amax", "amin", "mean", "any", "all")
def reduced(op: str, x: Tensor, axis: Shape, keepdim: bool) -> Tensor:
    return OPS[op](x, axis=normalize_axes(op, axis, x.ndim), keepdim=keepdim)  # type: ignore[no-any-return]


@reads("prod", "logsumexp")
def _reduce_all(op: str, x: Tensor, axis: Shape, keepdim: bool, reduce_all: bool) -> Tensor:
    return reduced(op, x, () if reduce_all else axis, keepdim)


@reads("sum")
def _sum(x: Tensor, axis: Shape, dtype: DType | None, keepdim: bool) -> Tensor:
    total = reduced("sum", ew.to(x, dtype or x.dtype), axis, keepdim)
    return ew.to(total, dtype or total.dtype)


@reads("mean_all")
def _mean_all(x: Tensor) -> Tensor:
    return reduced("mean", x, (), False)


def _flat(x: Tensor, axis: int, flatten: bool) -> tuple[Tensor, int]:
    return (mv.reshape(x, shape=(x._spec.size,)), 0) if flatten else (x, normalize_axis("axis", axis, x.ndim))


@reads("argmax", "argmin")
def _argmax(op: str, x: Tensor, axis: int, keepdims: bool, flatten: bool, dtype: DType | None) -> Tensor:
    source, axis = _flat(x, axis, flatten)
    found = OPS[op](source, axis=axis, keepdims=keepdims, dtype=dtype or dtypes.int64)
    return mv.reshape(found, shape=(1,) * x.ndim) if flatten and keepdims else found


@reads("cumsum", "logcumsumexp")
def _cumsum(op: str, x: Tensor, axis: int, flatten: bool, exclusive: bool, reverse: bool) -> Tensor:
    line, axis = _flat(x, axis, flatten or not x.ndim)
    if op == "cumsum":
        sums = scan.cumsum(line, axis=axis, exclusive=exclusive, reverse=reverse)
    else:
        sums = scan.logsumexps_along(line, axis, exclusive, reverse)
    return sums if flatten or x.ndim else mv.reshape(sums, shape=())


@reads("cumprod")
def _cumprod(x: Tensor, dim: int, exclusive: bool, reverse: bool) -> Tensor:
    products = scan.products_along(*_flat(x, dim, not x.ndim), exclusive, reverse)
    return products if x.ndim else mv.reshape(products, shape=())


@reads("searchsorted")
def _searchsorted(sorted_sequence: Tensor, values: Tensor, out_int32: bool, right: bool) -> Tensor:
    return search.searchsorted(sorted_sequence, values, right=right, dtype=dtypes.int32 if out_int32 else dtypes.int64)


@reads("bmm")
def _bmm(x: Tensor, y: Tensor) -> Tensor:
    return x @ y


@reads("legacy_matmul")
def _scaled_matmul(x: Tensor, y: Tensor, transpose_x: bool, transpose_y: bool, alpha: float) -> Tensor:
    product = matmul(x, y, transpose_x=transpose_x, transpose_y=transpose_y)
    return product if alpha == 1 else product * alpha


@reads("matmul_with_flatten")
def flat_matmul(x: Tensor, y: Tensor, x_num_col_dims: int, y_num_col_dims: int) -> Tensor:
    rows, inner, columns = x.dims[:x_num_col_dims], numel(y.dims[:y_num_col_dims]), y.dims[y_num_col_dims:]
    product = mv.reshape(x, shape=(numel(rows), inner)) @ mv.reshape(y, shape=(inner, numel(columns)))
    return mv.reshape(product, shape=rows + columns)


@reads("linear_v2")
def _linear(input: Tensor, weight: Tensor, bias: Tensor | None, transpose_weight: bool) -> Tensor:
    return linear(input, swapped(weight) if transpose_weight else weight, bias)


# Moving elements.


@reads("reshape", "legacy_reshape")
def _reshape(x: Tensor, shape: Shape) -> Tensor:
    return mv.reshape(x, shape=mv.resolve_shape(x.dims, shape))


@reads("squeeze")
def _squeeze(x: Tensor, axis: Shape) -> Tensor:
    """An unknown size on a named axis is taken to be 1."""
    named = [
        at for at in normalize_axes("squeeze", axis, x.ndim) if x.dims[at] == 1 or (axis and not is_known(x.dims[at]))
    ]
    return mv.squeeze(x, axis=tuple(named))


@reads("unsqueeze")
def _unsqueeze(x: Tensor, axis: Shape) -> Tensor:
    return mv.unsqueeze(x, axis=tuple(normalize_axis("unsqueeze", at, x.ndim + 1 + i) for i, at in enumerate(axis)))


@reads("transpose")
def _transpose(x: Tensor, perm: Shape) -> Tensor:
    return mv.transpose(x, perm=tuple(normalize_axis("transpose", axis, x.ndim) for axis in perm))


@reads("expand")
def _expand(x: Tensor, shape: Shape) -> Tensor:
    own = (1,) * (len(shape) - x.ndim) + x.dims
    # A size read from a tensor may turn out to be -1, which keeps the axis.
    return mv.expand(
        x,
        shape=tuple(old if new == -1 else maximum(new, 0) + is_negative(new) * old for old, new in zip(own, shape)),
    )


@reads("expand_as")
def _expand_as(x: Tensor, y: Tensor | None, target_shape: Shape) -> Tensor:
    return _expand(x, target_shape) if y is None else mv.expand(x, shape=y.dims)


@reads("stack")
def _stack(x: list[Tensor], axis: int) -> Tensor:
    return mv.stack(*x, axis=normalize_axis("stack", axis, x[0].ndim + 1))


@reads("concat")
def _concat(x: list[Tensor], axis: int) -> Tensor:
    kept = [part for part in x if part.dims != (0,)] or x
    return direct("concat", {"x": kept, "axis": axis})  # type: ignore[no-any-return]


@reads("split")
def split(x: Tensor, sections: Shape, axis: int) -> list[Tensor]:
    axis = normalize_axis("split", axis, x.ndim)
    rest = x.dims[axis] - sum(size for size in sections if size != -1)
    return list(mv.split(x, sections=tuple(rest if size == -1 else size for size in sections), axis=axis))


@reads("split_with_num")
def split_evenly(x: Tensor, num: int, axis: int) -> list[Tensor]:
    return split(x, (x.dims[axis] // num,) * num, axis)


@reads("unstack")
def _unstack(x: Tensor, axis: int, num: int) -> list[Tensor]:
    axis = normalize_axis("unstack", axis, x.ndim)
    return list(mv.unbind(mv.reshape(x, shape=(*x.dims[:axis], num or x.dims[axis], *x.dims[axis + 1 :])), axis=axis))


@reads("reverse")
def _reverse(x: Tensor, axis: Shape) -> Tensor:
    return direct("flip", {"x": x, "axis": axis})  # type: ignore[no-any-return]


@reads("roll")
def _roll(x: Tensor, shifts: Shape, axis: Shape) -> Tensor:
    source = x if axis else mv.reshape(x, shape=(x._spec.size,))
    return mv.reshape(direct("roll", {"x": source, "shifts": shifts, "axis": axis or (0,)}), shape=x.dims)


@reads("pad")
def _pad(x: Tensor, paddings: Shape, pad_value: float) -> Tensor:
    return mv.pad(x, paddings=tuple(zip(paddings[::2], paddings[1::2])), pad_value=pad_value)


def _bounds(x: Tensor, axes: Shape, starts: Shape, ends: Shape, strides: Shape, dropped: Shape) -> dict[str, Shape]:
    """An axis that is dropped holds one position, and the end that is stored for position -1 is 0."""
    ends = tuple(
        start + 1 + is_negative(start) * x.dims[axis]
        if axis in dropped and not (is_known(start) and start >= 0)
        else end
        for axis, start, end in zip(axes, starts, ends, strict=True)
    )
    return {"axes": tuple(axis % x.ndim for axis in axes), "starts": starts, "ends": ends, "strides": strides}


def _computed_index(axes: Shape, starts: Shape, dropped: Shape) -> Tensor | None:
    """The `i` of `x[..., i]`, if the graph computes it. As a tensor it leaves sizes fixed, so a loop is one plan."""
    is_one_position = len(axes) == 1 and tuple(dropped) == tuple(axes)
    return STATE.recorder.as_index(starts[0]) if is_one_position and isinstance(STATE.recorder, Builder) else None


def cut(x: Tensor, axes: Shape, starts: Shape, ends: Shape, strides: Shape, dropped: Shape) -> Tensor:
    if (index := _computed_index(axes, starts, dropped)) is not None:
        return indexing.take_at(x, index, axis=axes[0] % x.ndim, name="slice")
    part = mv.strided_slice(x, **_bounds(x, axes, starts, ends, strides, dropped))
    return mv.squeeze(part, axis=tuple(sorted(axis % x.ndim for axis in dropped))) if dropped else part


@reads("slice")
def _slice(input: Any, axes: Shape, starts: Shape, ends: Shape, decrease_axis: Shape) -> Any:
    if isinstance(input, TensorArray):
        return input[starts[0]] if decrease_axis else input[starts[0] : ends[0]]
    return cut(input, axes, starts, ends, (1,) * len(axes), decrease_axis)


def backward_ends(ends: Shape, strides: Shape) -> Shape:
    """Going backward, Paddle reads an end of -1 as before the first element."""
    return tuple(-mv.END if end == -1 and step < 0 else end for end, step in zip(ends, strides, strict=True))


@reads("strided_slice")
def _strided_slice(x: Tensor, axes: Shape, starts: Shape, ends: Shape, strides: Shape) -> Tensor:
    return cut(x, axes, starts, backward_ends(ends, strides), strides, ())


@reads("crop")
def _crop(x: Tensor, shape: Shape, offsets: Shape) -> Tensor:
    for axis, (size, start) in enumerate(zip(shape, offsets or (0,) * x.ndim, strict=True)):
        x = mv.narrow(x, axis, start, x.dims[axis] - start if size == -1 else size)
    return x


@reads("set_value_with_tensor")
def set_slice(
    x: Tensor,
    values: Tensor,
    starts: Shape,
    ends: Shape,
    steps: Shape,
    axes: Shape,
    decrease_axes: Shape,
    none_axes: Shape,
) -> Tensor:
    bounds = _bounds(x, axes, starts, ends, steps, decrease_axes)
    window = mv.strided_slice(x, **bounds).dims
    seen = [size for axis, size in enumerate(window) if axis not in decrease_axes]
    for axis in none_axes:
        seen.insert(axis - sum(dropped < axis for dropped in decrease_axes), 1)
    values = ew.to(values, x.dtype)
    if values.ndim > len(seen):
        values = mv.reshape(values, shape=values.dims[values.ndim - len(seen) :])
    values, index = mv.broadcast(values, tuple(seen)), _computed_index(axes, starts, decrease_axes)
    if index is None:
        return indexing.set_slice(x, mv.reshape(values, shape=window), **bounds)
    # Paddle passes over a write that is out of range, and exported decoders make one in their last pass.
    axis = axes[0] % x.ndim
    size = from_sizes(sizes=(x.dims[axis],), shape=())
    inside = (index >= -size) & (index < size)
    index = ew.where(inside, index, 0)
    old = indexing.take_at(x, index, axis=axis, name="set_value")
    values = ew.where(inside, mv.reshape(values, shape=old.dims), old)
    return indexing.put_at(x, values, index, axis=axis, combine="assign", name="set_value")


@reads("set_value")
def _set_value(
    x: Tensor,
    starts: Shape,
    ends: Shape,
    steps: Shape,
    axes: Shape,
    decrease_axes: Shape,
    none_axes: Shape,
    shape: Shape,
    values: Shape,
) -> Tensor:
    return set_slice(x, _assign_value(shape, x.dtype, values), starts, ends, steps, axes, decrease_axes, none_axes)


@reads("gather")
def _gather(x: Tensor, index: Tensor, axis: int) -> Tensor:
    index = mv.squeeze(index, axis=(1,)) if index.ndim == 2 and index.dims[1] == 1 else index
    return indexing.gather(x, index, axis=normalize_axis("gather", axis, x.ndim))


@reads("index_sample")
def _index_sample(x: Tensor, index: Tensor) -> Tensor:
    return indexing.take_along_axis(x, index, axis=1)


@reads("index_add")
def _index_add(x: Tensor, index: Tensor, add_value: Tensor, axis: int) -> Tensor:
    return indexing.put_at(x, add_value, index, axis=axis % x.ndim, combine="add", name="index_add")


@reads("index_put")
def _index_put(x: Tensor, indices: list[Tensor], value: Tensor, accumulate: bool) -> Tensor:
    found = [mv.unbind(indexing.nonzero(each), axis=1) if each.dtype is dtypes.bool_ else [each] for each in indices]
    flat = [index for group in found for index in group]
    return indexing.put_at(x, value, *flat, axis=0, combine="add" if accumulate else "assign", name="index_put")


@reads("masked_fill")
def _masked_fill(x: Tensor, mask: Tensor, value: Tensor) -> Tensor:
    return ew.where(mask, ew.to(value, x.dtype), x)


@reads("meshgrid")
def _meshgrid(inputs: list[Tensor]) -> list[Tensor]:
    shape = tuple(x._spec.size for x in inputs)
    lines = [mv.reshape(x, shape=(shape[i],) + (1,) * (len(shape) - i - 1)) for i, x in enumerate(inputs)]
    return [mv.expand(line, shape=shape) for line in lines]


# Arrays.


@reads("create_array")
def _create_array() -> TensorArray:
    return TensorArray()


@reads("array_length")
def _array_length(x: TensorArray) -> Tensor:
    return from_sizes(sizes=(x.length,), shape=(1,))


@reads("array_read")
def _array_read(array: TensorArray, i: Any) -> Tensor:
    return array[i]  # type: ignore[no-any-return]


@reads("array_write_")
def _array_write(array: TensorArray, x: Tensor, i: Tensor) -> TensorArray:
    written = copy.copy(array)
    written[i] = x
    return written


@reads("array_pop")
def _array_pop(input: TensorArray, index: int) -> tuple[TensorArray, Tensor]:
    return input, input.pop(index)


@reads("array_to_tensor")
def _array_to_tensor(x: TensorArray, axis: int, use_stack: bool) -> tuple[Tensor, Tensor]:
    joined = x.stack(axis) if use_stack else x.concat(axis)
    if use_stack and axis % joined.ndim == joined.ndim - 1:
        return joined, filled((x.length,), 1, dtypes.int32)
    return joined, ew.to(cut(x.shapes, (1,), (axis,), (axis + 1,), (1,), (1,)), dtypes.int32)
