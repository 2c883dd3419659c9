"""Memory and kernel launches on an OpenCL device. Its kernels are those of the CUDA device."""

from __future__ import annotations

import functools
import itertools
import weakref
from typing import Any

import numpy as np

from yuloh.compiler.grid import c_text
from yuloh.compiler.grid.launches import Launch
from yuloh.compiler.grid.threads import THREADS
from yuloh.core.dtypes import DType, float64
from yuloh.devices.grid.device import GridDevice
from yuloh.devices.grid.memory import Memory
from yuloh.devices.grid.plan import Step

try:
    import pyopencl as cl
except ImportError as error:
    raise ImportError("the OpenCL device needs pyopencl; install it with `pip install pyopencl`") from error

_OFFSET_BITS = 48


@functools.cache
def _hardware() -> list[Any]:
    try:
        return [found for platform in cl.get_platforms() for found in platform.get_devices()]
    except cl.Error:  # no driver is installed
        return []


class _Keeper:
    def __init__(self, buffer: Any) -> None:
        self.buffer = buffer


class OpenCLDevice(GridDevice):
    """Devices are numbered across all platforms. An address is a buffer's number, then an offset in it."""

    dialect = c_text.OPENCL
    options = ("-w", "-cl-std=CL1.1")  # all that the kernels need, and the quickest to compile

    def __init__(self, kind: str, index: int) -> None:
        super().__init__(kind, index)
        self._hardware = _hardware()[index]
        self.name = self._hardware.name
        self.capacity = self._hardware.max_mem_alloc_size
        self._context = cl.Context([self._hardware])
        self._queue = cl.CommandQueue(self._context)
        self._buffers: weakref.WeakValueDictionary[int, _Keeper] = weakref.WeakValueDictionary()
        self._serials = itertools.count(1)

    @classmethod
    def count(cls) -> int:
        return len(_hardware())

    def supports(self, op: str, dtype: DType) -> bool:
        return (dtype is not float64 or bool(self._hardware.double_fp_config)) and super().supports(op, dtype)

    def reserve(self, nbytes: int) -> tuple[int, Any] | None:
        if nbytes > self.capacity:
            return None
        serial, keeper = next(self._serials), _Keeper(cl.Buffer(self._context, cl.mem_flags.READ_WRITE, nbytes))
        self._buffers[serial] = keeper
        return serial << _OFFSET_BITS, keeper

    def _place(self, address: int) -> tuple[Any, int]:
        serial, offset = divmod(address, 1 << _OFFSET_BITS)
        return self._buffers[serial].buffer, offset

    def upload(self, buffer: Memory, data: np.ndarray) -> None:
        if data.size:
            target, offset = self._place(buffer.ptr)
            cl.enqueue_copy(self._queue, target, data, dst_offset=offset)

    def read(self, buffer: Memory, data: np.ndarray) -> None:
        if data.size:
            source, offset = self._place(buffer.ptr)
            cl.enqueue_copy(self._queue, data, source, src_offset=offset)

    def wait(self) -> None:
        self._queue.finish()

    def compile(self, source: str, name: str) -> Any:
        return cl.Kernel(cl.Program(self._context, source).build(list(self.options)), name)

    def launcher(self, kernel: Any, launch: Launch) -> Step:
        flags, slots = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR, [x.slot for x in launch.buffers]
        words = cl.Buffer(self._context, flags, hostbuf=np.array(launch.words, np.int64))

        def step(bases: list[int], stream: int) -> None:
            places = [self._place(bases[slot]) for slot in slots]
            kernel.set_args(*[x for buffer, offset in places for x in (buffer, np.int64(offset))], words)
            cl.enqueue_nd_range_kernel(self._queue, kernel, (launch.blocks * THREADS,), (THREADS,))

        return step
