"""Memory and kernel launches on an OpenCL device."""

from __future__ import annotations

import functools
import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from yuloh.core.dtypes import DType
from yuloh.core.plugins import Array, Device
from yuloh.core.sizes import Shape
from yuloh.core.spec import Spec
from yuloh.devices.opencl import source
from yuloh.ops.reduce import broadcast_axes

try:
    import pyopencl as cl
except ImportError as error:
    raise ImportError("the OpenCL device needs pyopencl; install it with `pip install pyopencl`") from error

_PLACING = ("concat", "pad", "unslice", "set_slice")
# Composites whose parts are all here, for floats.
_COMPOSITES = ("matmul", "mean", "softmax", "log_softmax", "scale", "square", "stack", "split", "flip", "tile", "roll")


@functools.cache
def _hardware() -> list[Any]:
    try:
        return [found for platform in cl.get_platforms() for found in platform.get_devices()]
    except cl.Error:  # no driver is installed
        return []


def _spread(x: Array, shape: Shape) -> Array:
    """`x` broadcast to `shape`."""
    strides = [0 if size == 1 else stride for size, stride in zip(x.spec.shape, x.strides)]
    return Array(x.buffer, Spec(shape, x.spec.dtype), (0,) * (len(shape) - len(strides)) + tuple(strides), x.offset)


def _with_axes(x: Array, shape: Shape, axes: Sequence[int | None]) -> Array:
    """`x` over `shape`, where each axis is one of its own, or with None one that it lacks."""
    strides = tuple(0 if axis is None else x.strides[axis] for axis in axes)
    return Array(x.buffer, Spec(shape, x.spec.dtype), strides, x.offset)


def _window(x: Array, axes: Shape, starts: Shape, ends: Shape, strides: Shape) -> Array:
    shape, steps, offset = list(x.spec.shape), list(x.strides), x.offset
    for axis, start, end, step in zip(axes, starts, ends, strides):
        positions = range(shape[axis])[start:end:step]
        offset += positions.start * steps[axis]
        shape[axis], steps[axis] = len(positions), steps[axis] * step
    return Array(x.buffer, Spec(tuple(shape), x.spec.dtype), tuple(steps), offset)


class OpenCLDevice(Device):
    """Devices are numbered across all platforms, in the order that the driver lists them."""

    def __init__(self, kind: str, index: int) -> None:
        super().__init__(kind, index)
        hardware = _hardware()[index]
        self.name = hardware.name
        self._types = source.C_TYPES.keys() - ({"float64"} if not hardware.double_fp_config else set())
        self._context = cl.Context([hardware])
        self._queue = cl.CommandQueue(self._context)
        self._kernels: dict[tuple[Any, ...], Any] = {}
        self._lock = threading.Lock()  # a kernel object holds its arguments between being given them and its launch

    @classmethod
    def count(cls) -> int:
        return len(_hardware())

    def allocate(self, nbytes: int) -> Any:
        return cl.Buffer(self._context, cl.mem_flags.READ_WRITE, nbytes)

    def upload(self, buffer: Any, data: np.ndarray) -> None:
        cl.enqueue_copy(self._queue, buffer, data)

    def download(self, buffer: Any, data: np.ndarray) -> None:
        cl.enqueue_copy(self._queue, data, buffer)

    def synchronize(self) -> None:
        self._queue.finish()

    def supports(self, op: str, dtype: DType) -> bool:
        general = op in source.FORMULAS or op in source.REDUCTIONS or op in _PLACING or op == "sum_to"
        for_floats = op in source.FLOAT_FORMULAS or op in _COMPOSITES
        return dtype.label in self._types and (general or (for_floats and dtype.is_floating_point))

    def run(self, op: str, operands: Sequence[Any], attrs: dict[str, Any], results: Sequence[Array]) -> bool:
        if not operands or None in operands or not all(self.supports(op, x.spec.dtype) for x in operands):
            return False
        (out,) = results
        if out.spec.dtype.label not in self._types:
            return False
        if op == "gemm":
            self._gemm(operands[0], operands[1], out)
        elif op == "sum_to":
            self._reduce("sum", operands[0], broadcast_axes(operands[0].spec.shape, out.spec.shape), out)
        elif op in source.REDUCTIONS:
            self._reduce(op, operands[0], attrs["axis"], out)
        elif op in _PLACING:
            self._place(op, operands, attrs, out)
        else:
            self._map((source.FORMULAS | source.FLOAT_FORMULAS)[op], operands, out)
        return True

    def _launch(self, formula: str, start: str | None, arrays: Sequence[Array], outer: int) -> None:
        """All of `arrays` have one shape, and the last is written."""
        shape = arrays[0].spec.shape
        items = math.prod(shape[:outer])
        if not items:
            return
        key = (formula, start, tuple(x.spec.dtype for x in arrays), outer, len(shape) - outer)
        arguments = [np.int64(size) for size in shape]
        for x in arrays:
            arguments += [x.buffer, *map(np.int64, (x.offset, *x.strides))]
        with self._lock:
            if key not in self._kernels:
                self._kernels[key] = cl.Kernel(cl.Program(self._context, source.kernel(*key)).build(["-w"]), "run")
            # Only two group sizes are used, since some drivers compile again for each.
            self._kernels[key](self._queue, (items,), (1 if items % 64 else 64,), *arguments)

    def _map(self, formula: str, operands: Sequence[Array], out: Array) -> None:
        self._launch(formula, None, [*[_spread(x, out.spec.shape) for x in operands], out], out.spec.ndim)

    def _reduce(self, op: str, x: Array, axes: Shape, out: Array) -> None:
        kept = [axis for axis in range(x.spec.ndim) if axis not in axes]
        shape = tuple(x.spec.shape[axis] for axis in (*kept, *axes))
        dense = Array(out.buffer, Spec(shape[: len(kept)], out.spec.dtype))
        arrays = (
            _with_axes(x, shape, (*kept, *axes)),
            _with_axes(dense, shape, [*range(len(kept)), *[None] * len(axes)]),
        )
        start, formula = source.REDUCTIONS[op]
        self._launch(formula, start, arrays, len(kept))

    def _gemm(self, x: Array, y: Array, out: Array) -> None:
        batch, shape = range(out.spec.ndim - 2), (*out.spec.shape, x.spec.shape[-1])
        x, y = (_spread(z, shape[:-3] + z.spec.shape[-2:]) for z in (x, y))
        roles = (x, (-2, None, -1)), (y, (None, -1, -2)), (out, (-2, -1, None))
        start, formula = source.REDUCTIONS["gemm"]
        self._launch(formula, start, [_with_axes(z, shape, (*batch, *axes)) for z, axes in roles], out.spec.ndim)

    def _place(self, op: str, operands: Sequence[Array], attrs: dict[str, Any], out: Array) -> None:
        """Copy the operands into windows of `out`, over a background."""
        if op == "concat":
            axis, start = attrs["axis"], 0
            for x in operands:
                self._map("x0", [x], _window(out, (axis,), (start,), (start + x.spec.shape[axis],), (1,)))
                start += x.spec.shape[axis]
            return
        background = operands[0]
        if op != "set_slice":
            value = np.array([attrs.get("pad_value", 0)]).astype(out.spec.dtype.numpy)
            background = Array(self.allocate(value.nbytes), Spec((), out.spec.dtype))
            self.upload(background.buffer, value.view(np.uint8))
        self._map("x0", [background], out)
        bounds = [attrs.get(name) for name in ("axes", "starts", "ends", "strides")]
        if op == "pad":
            starts = [before for before, _ in attrs["paddings"]]
            ends = [start + size for start, size in zip(starts, operands[0].spec.shape)]
            bounds = [range(len(starts)), starts, ends, [1] * len(starts)]
        self._map("x0", operands[-1:], _window(out, *bounds))  # type: ignore[arg-type]
