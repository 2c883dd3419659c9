"""Making tensors from data, constants and ranges."""

from __future__ import annotations

import builtins
import copy
import math
from typing import Any

import numpy as np

from paddle._lazy import lazy_attributes
from paddle.base.arguments import (
    DTypeLike,
    Name,
    ShapeLike,
    api,
    as_operand,
    export,
    in_place,
    named,
    require_tensor,
    size_of,
    sizes_of,
    tensor_list,
    variadic,
    with_example,
    write_to,
)
from paddle.base.places import place_of, placed
from paddle.framework.dtype import dtype_or_default
from paddle.tensor.attribute import Size
from yuloh.core import dtypes, mutation, plugins
from yuloh.core.dtypes import DType, as_dtype
from yuloh.core.errors import ArgumentError, DTypeError
from yuloh.core.promotion import number_dtype
from yuloh.core.sizes import Sym, floordiv, maximum
from yuloh.core.state import STATE
from yuloh.core.tensor import Tensor, from_array, storage_of
from yuloh.graph.tensor_array import TensorArray
from yuloh.ops import creation, diagonals, indexing, movement
from yuloh.ops import elementwise as ew
from yuloh.ops import math as functions

__getattr__ = lazy_attributes(
    __name__, {"paddle.nn.parameters": "create_parameter", "paddle.static": "create_global_var"}
)


def _from_data(data: Any, dtype: DType | None) -> Tensor:
    """Python's floats and complex numbers take the default type, while arrays and tensors keep theirs."""
    if not isinstance(data, Tensor) and hasattr(data, "__cuda_array_interface__"):
        data = plugins.device("gpu", plugins.own_gpu()).adopted(data)  # type: ignore[attr-defined]
    if isinstance(data, Tensor):
        return ew.to(ew.detach(data), dtype or data.dtype)
    if hasattr(data, "_share_data_with") and dtype in (None, data._dtype()):  # as in Paddle, a `DenseTensor` is shared
        return data._held().detach()
    tensor = creation.constant(data, dtype)
    if dtype is None and tensor.dtype.is_inexact and isinstance(data, (float, builtins.complex, list, tuple)):
        if not isinstance(data, np.generic) and not _starts_with_tensor(data):
            default = dtype_or_default()
            return creation.converted(tensor, dtypes.complex_dtype(default) if tensor.dtype.is_complex else default)
    return tensor


def _starts_with_tensor(data: Any) -> bool:
    return _starts_with_tensor(data[0]) if isinstance(data, (list, tuple)) and data else isinstance(data, Tensor)


@api(device="place")
def to_tensor(data: Any, dtype: DTypeLike = None, place: Any = None, stop_gradient: bool = True) -> Tensor:
    """A copy of a number, nested lists, an array or a tensor, with no history.

    >>> paddle.to_tensor([1, 2.5]).dtype
    paddle.float32
    """
    tensor = _from_data(data, dtype if dtype is None else as_dtype(dtype))
    if STATE.recorder is not None and not tensor.is_symbolic:
        tensor = ew.assign(tensor)  # so that it can be fetched, and a write to it does not reach the next run
    return placed(tensor, place, not stop_gradient)


@api
def as_tensor(
    data: Any, dtype: DTypeLike = None, device: Any = None, requires_grad: bool = False, pin_memory: bool = False
) -> Tensor:
    """`to_tensor`, with PyTorch's keywords.

    >>> paddle.as_tensor([1, 2], requires_grad=False, dtype="float32").tolist()
    [1.0, 2.0]
    """
    return placed(to_tensor(data, dtype, device), device, requires_grad, pin_memory)


@api
def asarray(
    obj: Any, *, dtype: DTypeLike = None, device: Any = None, copy: bool | None = None, requires_grad: bool = False
) -> Tensor:
    """`to_tensor`, but a tensor that needs no conversion is not copied unless `copy` is true.

    >>> paddle.asarray([1, 2]).tolist()
    [1, 2]
    """
    fits = isinstance(obj, Tensor) and (dtype is None or as_dtype(dtype) is obj.dtype)
    if fits and not copy:
        return placed(obj.detach(), device or place_of(obj), requires_grad)
    if copy is False:
        raise ValueError("asarray: copy=False needs a tensor that already has the type asked for")
    return to_tensor(obj, dtype, device, not requires_grad)


@api
def from_numpy(ndarray: np.ndarray) -> Tensor:
    """A tensor on the array's own memory, if that is writable and row-major, and otherwise on a copy.

    >>> paddle.from_numpy(np.arange(3)).tolist()
    [0, 1, 2]
    """
    if not isinstance(ndarray, np.ndarray):
        raise DTypeError(f"from_numpy: takes a NumPy array, not {type(ndarray).__name__}")
    tensor = from_array(np.require(ndarray, requirements=["C", "W", "A", "E"]))
    storage_of(tensor).export()
    return tensor


@api
def create_tensor(dtype: DTypeLike, name: Name = None, persistable: bool = False) -> Tensor:
    """An empty tensor, for `assign` to fill.

    >>> paddle.assign(paddle.ones([2]), paddle.tensor.create_tensor("float32")).tolist()
    [1.0, 1.0]
    """
    tensor = full([0], 0, dtype.dtype if isinstance(dtype, Tensor) else dtype)
    tensor.persistable = persistable
    if name is not None:
        tensor.name = name
    return tensor


@api
def full(
    shape: ShapeLike,
    fill_value: Any,
    dtype: DTypeLike = None,
    name: Name = None,
    *,
    out: Tensor | None = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """`fill_value` everywhere. Any real number gives the default float type, unless `dtype` says otherwise.

    >>> paddle.full([2], 7).tolist()
    [7.0, 7.0]
    """
    value = fill_value.item() if isinstance(fill_value, (np.generic, np.ndarray)) else fill_value
    value = float(value) if isinstance(value, str) else value
    if dtype is None and isinstance(value, (bool, builtins.complex)):
        dtype = dtypes.bool_ if isinstance(value, bool) else dtypes.complex128
    if isinstance(value, (Tensor, Sym)):
        element = movement.reshape(as_operand(value, dtype_or_default(dtype)), shape=())
        filled = movement.expand(ew.detach(element), shape=sizes_of(shape))
    elif number_dtype(value) is None:
        raise DTypeError(f"full: fill_value must be a number or a tensor of one element, not {value!r}")
    else:
        filled = creation.full(shape=sizes_of(shape), value=value, dtype=dtype_or_default(dtype))
    return write_to(out, placed(filled, device, requires_grad, pin_memory))


@api
def fill_constant(
    shape: ShapeLike,
    dtype: DTypeLike,
    value: Any,
    force_cpu: bool = False,
    out: Tensor | None = None,
    name: Name = None,
) -> Tensor:
    """`full`, under its older name.

    >>> paddle.tensor.fill_constant([2], "int32", 7).tolist()
    [7, 7]
    """
    return full(shape, value, dtype, out=out, device="cpu" if force_cpu else None)


@api
def full_like(
    x: Tensor,
    fill_value: Any,
    dtype: DTypeLike = None,
    name: Name = None,
    *,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """`full` in the shape of `x`, and by default in its type and place.

    >>> paddle.full_like(paddle.arange(2), 7).tolist()
    [7, 7]
    """
    if device is None and not x.is_symbolic:
        device = place_of(x)
    return full(x.dims, fill_value, dtype or x.dtype, device=device, requires_grad=requires_grad, pin_memory=pin_memory)


def _constants(label: str, value: int, doc: str) -> tuple[Any, Any]:
    def shaped(
        shape: ShapeLike,
        dtype: DTypeLike = None,
        name: Name = None,
        *,
        out: Tensor | None = None,
        device: Any = None,
        requires_grad: bool = False,
        pin_memory: bool = False,
    ) -> Tensor:
        filled = creation.full(shape=sizes_of(shape), value=value, dtype=dtype_or_default(dtype))
        return write_to(out, placed(filled, device, requires_grad, pin_memory))

    def like(
        x: Tensor,
        dtype: DTypeLike = None,
        name: Name = None,
        *,
        device: Any = None,
        requires_grad: bool = False,
        pin_memory: bool = False,
    ) -> Tensor:
        return full_like(x, value, dtype, device=device, requires_grad=requires_grad, pin_memory=pin_memory)

    summary = f"`{label}` in the shape of `x`, and by default in its type and place."
    alike = api(named(like, f"{label}_like", with_example(summary, f"{label}_like", f"[5, 6] -> {[value] * 2}")))
    example = f">>> paddle.{label}([2]).tolist()\n{[float(value)] * 2}\n"
    return variadic(0)(api(named(shaped, label, f"{doc}\n\n{example}"))), alike


zeros, zeros_like = _constants("zeros", 0, "A tensor of zeros.")
ones, ones_like = _constants("ones", 1, "A tensor of ones.")
empty, empty_like = _constants("empty", 0, "A tensor to be overwritten. It holds zeros, though Paddle's may not.")


def _plain(value: Any) -> Any:
    """A bound of a range as a number, a symbol, or, for a float that only a running graph knows, a 0-d tensor."""
    if not isinstance(value, Tensor):
        return value.item() if isinstance(value, (np.generic, np.ndarray)) else value
    if value.dtype.is_integer:
        return size_of(value)
    scalar = movement.reshape(value, shape=())
    return ew.to(ew.detach(scalar), dtypes.float64) if value.is_symbolic else value.item()


def _range(start: Any, end: Any, step: Any, dtype: DTypeLike, closed: bool) -> Tensor:
    bounds = (0, start, step) if end is None else (start, end, step)
    start, end, step = map(_plain, bounds)
    whole = all(isinstance(bound, (int, Sym)) for bound in (start, end, step))
    if not isinstance(step, (Tensor, Sym)) and step == 0:
        raise ValueError("arange: step must not be 0")
    if any(isinstance(bound, float) and not math.isfinite(bound) for bound in (start, end, step)):
        raise ValueError(f"arange: start {start}, end {end} and step {step} must be finite")
    if whole:
        count = floordiv(end - start, step) + 1 if closed else -floordiv(start - end, step)
    elif all(isinstance(bound, (int, float)) for bound in (start, end, step)):
        count = math.floor((end - start) / step) + 1 if closed else math.ceil((end - start) / step)
    else:
        span = (as_operand(end, dtypes.float64) - start) / step
        count = size_of(ew.to(ew.floor(span) + 1 if closed else ew.ceil(span), dtypes.int64))
    values = creation.iota(size=maximum(count, 0), dtype=dtypes.int64 if whole else dtypes.float64)
    if not isinstance(step, int) or step != 1:
        values = values * step
    if not isinstance(start, int) or start != 0:
        values = values + start
    return ew.to(values, dtypes.int64 if whole and dtype is None and not closed else dtype_or_default(dtype))


@api
def arange(
    start: Any = 0,
    end: Any = None,
    step: Any = 1,
    dtype: DTypeLike = None,
    *,
    out: Tensor | None = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
    name: Name = None,
) -> Tensor:
    """From `start` up to, but without, `end`: int64 if all three are integers, and otherwise the default float.

    >>> paddle.arange(1, 7, 2).tolist()
    [1, 3, 5]
    """
    return write_to(out, placed(_range(start, end, step, dtype, False), device, requires_grad, pin_memory))


@api
def range(
    start: Any = 0,
    end: Any = None,
    step: Any = 1,
    dtype: DTypeLike = None,
    *,
    out: Tensor | None = None,
    device: Any = None,
    requires_grad: bool = False,
    name: Name = None,
) -> Tensor:
    """Like `arange`, but with `end` itself, and in the default float type.

    >>> paddle.range(1, 3).tolist()
    [1.0, 2.0, 3.0]
    """
    return write_to(out, placed(_range(start, end, step, dtype, True), device, requires_grad))


def _spaced(start: Any, stop: Any, num: Any) -> Tensor:
    count = size_of(num)
    creation.check_shape("linspace", (count,))
    start, stop = (movement.reshape(as_operand(bound, dtypes.float64), shape=()) for bound in (start, stop))
    positions, steps = creation.iota(size=count, dtype=dtypes.float64), maximum(count - 1, 1)
    return ew.where(ew.equal(positions, steps), stop, start + positions * ((stop - start) / steps))


@api(end="stop", steps="num")
def linspace(
    start: Any,
    stop: Any,
    num: Any,
    dtype: DTypeLike = None,
    name: Name = None,
    *,
    out: Tensor | None = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """`num` evenly spaced values, with both ends.

    >>> paddle.linspace(0, 1, 3).tolist()
    [0.0, 0.5, 1.0]
    """
    return write_to(out, placed(ew.to(_spaced(start, stop, num), dtype_or_default(dtype)), device, requires_grad))


@api
def logspace(start: Any, stop: Any, num: Any, base: Any = 10.0, dtype: DTypeLike = None, name: Name = None) -> Tensor:
    """`base` to the power of `linspace(start, stop, num)`.

    >>> paddle.logspace(0, 3, 4, base=2).tolist()
    [1.0, 2.0, 4.0, 8.0]
    """
    return ew.to(
        ew.elementwise_pow(as_operand(base, dtypes.float64), _spaced(start, stop, num)), dtype_or_default(dtype)
    )


@api(n="num_rows", m="num_columns")
def eye(
    num_rows: Any,
    num_columns: Any = None,
    dtype: DTypeLike = None,
    name: Name = None,
    *,
    out: Tensor | None = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Ones on the diagonal and zeros elsewhere.

    >>> paddle.eye(2, 3).tolist()
    [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]
    """
    shape = sizes_of([num_rows, num_rows if num_columns is None else num_columns])
    if any(isinstance(size, int) and size < 0 for size in shape):
        raise DTypeError(f"eye: the sizes {list(shape)} must not be negative")
    return write_to(
        out, placed(diagonals.eye(shape[0], shape[1], dtype_or_default(dtype)), device, requires_grad, pin_memory)
    )


@api
def tril(x: Tensor, diagonal: int = 0, name: Name = None, *, out: Tensor | None = None) -> Tensor:
    """`x` with zeros above a diagonal of its last two axes. Positive diagonals lie above the main one.

    >>> paddle.tril(paddle.ones([2, 2])).tolist()
    [[1.0, 0.0], [1.0, 1.0]]
    """
    return write_to(out, diagonals.tril(x, diagonal=size_of(diagonal)))


@api
def triu(x: Tensor, diagonal: int = 0, name: Name = None, *, out: Tensor | None = None) -> Tensor:
    """`x` with zeros below a diagonal of its last two axes.

    >>> paddle.triu(paddle.ones([2, 2]), 1).tolist()
    [[0.0, 1.0], [0.0, 0.0]]
    """
    return write_to(out, diagonals.triu(x, diagonal=size_of(diagonal)))


tril_ = in_place(tril)
triu_ = in_place(triu)


def _triangle_indices(triangle: Any, row: int, col: int | None, offset: int, dtype: DTypeLike) -> Tensor:
    shape = sizes_of([row, row if col is None else col])
    if min(shape) < 0:
        raise DTypeError(f"{triangle.__name__}_indices: the sizes {list(shape)} must not be negative")
    found = indexing.nonzero(triangle(ones(shape, dtypes.bool_), offset))
    return ew.cast(movement.transpose(found, perm=(1, 0)), dtype=as_dtype(dtype))


@api
def tril_indices(row: int, col: int, offset: int = 0, dtype: DTypeLike = "int64") -> Tensor:
    """The rows, and below them the columns, of the elements that `tril` keeps.

    >>> paddle.tril_indices(2, 2).tolist()
    [[0, 1, 1], [0, 0, 1]]
    """
    return _triangle_indices(tril, row, col, offset, dtype)


@api
def triu_indices(row: int, col: int | None = None, offset: int = 0, dtype: DTypeLike = "int64") -> Tensor:
    """The rows, and below them the columns, of the elements that `triu` keeps.

    >>> paddle.triu_indices(2).tolist()
    [[0, 0, 1], [0, 1, 1]]
    """
    return _triangle_indices(triu, row, col, offset, dtype)


@api
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Matrices over the axes `dim1` and `dim2` that have the last axis of `input` on a diagonal.

    >>> paddle.diag_embed(paddle.to_tensor([[1, 2]])).tolist()
    [[[1, 0], [0, 2]]]
    """
    input = input if isinstance(input, Tensor) else assign(input)
    axis1, axis2 = diagonals.plane("diag_embed", input.ndim + 1, dim1, dim2)
    return diagonals.diag_embed(input, offset=size_of(offset), axis1=axis1, axis2=axis2)


@api(diagonal="offset")
def diag(x: Tensor, offset: int = 0, padding_value: float = 0, name: Name = None) -> Tensor:
    """A diagonal of a matrix, or the matrix that has a vector on that diagonal and `padding_value` elsewhere.

    >>> paddle.diag(paddle.to_tensor([1, 2])).tolist()
    [[1, 0], [0, 2]]
    """
    if number_dtype(padding_value) is None:
        raise DTypeError(f"diag: padding_value must be a number, not {padding_value!r}")
    if len(x.dims) == 2:
        return ew.assign(diagonals.diagonal(x, offset=size_of(offset), axis1=0, axis2=1))
    if x.ndim > 2:
        raise ArgumentError(f"diag: x must be a vector or a matrix, not of shape {list(x.dims)}")
    matrix = diagflat(x, offset)
    if padding_value == 0:
        return matrix
    return ew.where(ew.equal(diagonals.offsets(*matrix.dims), offset), matrix, as_operand(padding_value, x.dtype))


@api
def diagflat(x: Tensor, offset: int = 0, name: Name = None) -> Tensor:
    """The matrix that has all the elements of `x` on a diagonal.

    >>> paddle.diagflat(paddle.to_tensor([[1], [2]])).tolist()
    [[1, 0], [0, 2]]
    """
    return diag_embed(movement.flat(x), offset)


@api
def meshgrid(*args: Any, name: Name = None, indexing: str | None = None) -> list[Tensor]:
    """For each vector, its values spread over the grid that all of them span. "xy" exchanges the first two axes.

    >>> paddle.meshgrid(paddle.arange(2), paddle.arange(3))[1].tolist()
    [[0, 1, 2], [0, 1, 2]]
    """
    vectors = tensor_list("meshgrid", args[0] if len(args) == 1 and isinstance(args[0], (list, tuple)) else args)
    if indexing not in (None, "ij", "xy") or any(x.ndim > 1 for x in vectors):
        raise ValueError(f"meshgrid: takes vectors, and 'ij' or 'xy', not {[x.spec for x in vectors]} and {indexing}")
    axes = list(builtins.range(len(vectors)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    shape = tuple(vectors[axis].spec.size for axis in axes)
    lines = [tuple(size if i == axis else 1 for i, size in enumerate(shape)) for axis in axes]
    return [movement.expand(movement.reshape(x, shape=line), shape=shape) for x, line in zip(vectors, lines)]


@api
def assign(x: Any, output: Tensor | None = None) -> Any:
    """A copy of `x`, through which gradients flow, in `output` if that is given.

    >>> paddle.assign(np.array([1, 2])).tolist()
    [1, 2]
    """
    if isinstance(x, TensorArray):
        return copy.copy(x)
    if not isinstance(x, Tensor):
        x = creation.constant([x] if np.isscalar(x) else x)
    made = ew.assign(x)
    if output is not None and output.stop_gradient is False and made.stop_gradient and output.is_leaf:
        if made.spec == output.spec:
            mutation.store(output, made)  # a parameter stays one
            return output
    return write_to(output, made)


@api
def clone(x: Tensor, name: Name = None) -> Tensor:
    """A copy, through which gradients flow.

    >>> paddle.clone(paddle.arange(2)).tolist()
    [0, 1]
    """
    return ew.assign(x)


@api
def complex(real: Tensor, imag: Tensor, name: Name = None, *, out: Tensor | None = None) -> Tensor:
    """`real + imag * 1j`.

    >>> paddle.complex(paddle.to_tensor([1.0]), paddle.to_tensor([2.0])).tolist()
    [(1+2j)]
    """
    return write_to(out, functions.complex(real, imag))


@api
def polar(abs: Tensor, angle: Tensor, name: Name = None, *, out: Tensor | None = None) -> Tensor:
    """The complex numbers with these magnitudes and angles.

    >>> paddle.polar(paddle.to_tensor([2.0]), paddle.to_tensor([0.0])).tolist()
    [(2+0j)]
    """
    require_tensor("polar", "abs", abs)
    require_tensor("polar", "angle", angle)
    return write_to(out, functions.complex(abs * ew.cos(angle), abs * ew.sin(angle)))


def construct(dtype: DType, *args: Any) -> Tensor:
    """What the classes named after types make of their arguments: sizes, or data."""
    if all(type(size) is int for size in args) or isinstance(args[0], Size):
        return empty(args[0] if args and isinstance(args[0], list) else args or [0], dtype)
    return to_tensor(*args, dtype=dtype)


def _typed(name: str, dtype: DType) -> Any:
    def new(cls: type, *args: Any) -> Tensor:
        return construct(dtype, *args)

    doc = f"A {dtype.label} tensor of the given data or sizes.\n\n>>> paddle.{name}([1, 0]).dtype\n{dtype}\n"
    return export(type(name, (), {"__new__": new, "__doc__": doc}))


BFloat16Tensor = _typed("BFloat16Tensor", dtypes.bfloat16)
BoolTensor = _typed("BoolTensor", dtypes.bool_)
ByteTensor = _typed("ByteTensor", dtypes.uint8)
CharTensor = _typed("CharTensor", dtypes.int8)
DoubleTensor = _typed("DoubleTensor", dtypes.float64)
FloatTensor = _typed("FloatTensor", dtypes.float32)
HalfTensor = _typed("HalfTensor", dtypes.float16)
IntTensor = _typed("IntTensor", dtypes.int32)
LongTensor = _typed("LongTensor", dtypes.int64)
ShortTensor = _typed("ShortTensor", dtypes.int16)


@export
class MmapStorage:
    """The first `nbytes` of a file, mapped so that writes stay in this process."""

    def __init__(self, filename: str, nbytes: int) -> None:
        self._bytes = np.asarray(np.memmap(filename, np.uint8, "c", shape=nbytes))

    def get_slice(self, dtype: DTypeLike = "uint8", start: int = 0, stop: int = -1, step: int = 1) -> Tensor:
        """A copy, as a vector of `dtype`. As in Paddle, it begins `start` bytes in and has `stop - start` elements."""
        dtype, rest = as_dtype(dtype), self._bytes[start:]
        count = len(rest) // dtype.itemsize if stop == -1 else max(stop - start, 0)
        return from_array(rest[: count * dtype.itemsize].view(dtype.numpy)[::step].copy())
