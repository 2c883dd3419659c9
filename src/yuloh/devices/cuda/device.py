"""An NVIDIA GPU. Its work goes to the default stream, so libraries that share its tensors need not wait for it."""

from __future__ import annotations

import ctypes
import functools
import importlib.util
from collections.abc import Callable, Sequence
from typing import Any

import cupy as cp
import numpy as np
from cuda.bindings import driver
from cupy.cuda import runtime

from yuloh.compiler.grid import c_text
from yuloh.compiler.grid.launches import Launch
from yuloh.compiler.grid.lowering import AttentionViews
from yuloh.compiler.grid.threads import THREADS
from yuloh.compiler.layout import View
from yuloh.compiler.terms import Call
from yuloh.core import dtypes, plugins
from yuloh.core.device_memory import Array, DeviceStorage
from yuloh.core.dtypes import DType
from yuloh.core.errors import NoDeviceError
from yuloh.core.op import Op
from yuloh.core.spec import Spec
from yuloh.core.state import using
from yuloh.core.tensor import Tensor, wrap
from yuloh.devices.cuda import arrays, blas, nvrtc
from yuloh.devices.cuda.driver import checked, count, mismatch
from yuloh.devices.cuda.uploads import Uploader
from yuloh.devices.grid.device import GridDevice
from yuloh.devices.grid.memory import Memory
from yuloh.devices.grid.plan import Step
from yuloh.ops import elementwise as ew

_STREAMS = 8
_launch = cp.cuda.driver.launchKernel


class CUDADevice(GridDevice):
    dialect = c_text.CUDA

    def __init__(self, kind: str, index: int) -> None:
        super().__init__(kind, index)
        if reason := mismatch(index):
            raise NoDeviceError(reason)
        self.enter()
        self.properties = runtime.getDeviceProperties(index)
        self.name = self.properties["name"].decode()
        self.bus_id = runtime.deviceGetPCIBusId(index)  # by which ranks learn whether they share a GPU
        self.architecture = self.properties["major"] * 10 + self.properties["minor"]
        self.cuda_version = runtime.runtimeGetVersion()
        self.capacity = self.properties["totalGlobalMem"]
        self.recorded_bytes = self.capacity // 4
        self.pool = cp.cuda.MemoryPool()
        self._uploader = Uploader()
        self._recorders = [cp.cuda.Stream(non_blocking=True) for _ in range(_STREAMS)]

    @classmethod
    def count(cls) -> int:
        return count()

    def enter(self) -> None:
        runtime.setDevice(self.index)

    # Memory

    def reserve(self, nbytes: int) -> tuple[int, Any] | None:
        self.enter()
        try:
            pointer = self.pool.malloc(nbytes) if nbytes <= self.capacity else None
        except cp.cuda.memory.OutOfMemoryError:
            return None
        return None if pointer is None else (pointer.ptr, pointer)

    def upload(self, buffer: Memory, data: np.ndarray) -> None:
        with self.lock:
            self.enter()
            self._uploader.upload(buffer.ptr, data)

    def read(self, buffer: Memory, data: np.ndarray) -> None:
        self.enter()
        runtime.memcpy(data.ctypes.data, buffer.ptr, data.nbytes, runtime.memcpyDeviceToHost)

    def copy_bytes(self, target: int, source: int, nbytes: int) -> None:
        runtime.memcpyAsync(target, source, nbytes, runtime.memcpyDeviceToDevice, 0)

    def wait(self) -> None:
        self.enter()
        runtime.deviceSynchronize()

    def empty_cache(self) -> None:
        self.usage.peak_reserved = max(self.usage.peak_reserved, self.reserved_bytes())
        self.release()
        self.enter()
        self.pool.free_all_blocks()

    def reserved_bytes(self) -> int:
        self.enter()
        return int(self.pool.total_bytes())

    def free_and_total_bytes(self) -> tuple[int, int]:
        self.enter()
        return runtime.memGetInfo()  # type: ignore[no-any-return]

    def pinned(self, array: np.ndarray) -> np.ndarray:
        """A copy in host memory that the GPU reads at its full speed."""
        self.enter()
        raw = np.frombuffer(cp.cuda.alloc_pinned_memory(max(array.nbytes, 1)), np.uint8, array.nbytes)
        copy = raw.view(array.dtype).reshape(array.shape)
        copy[...] = array
        return copy

    def event(self) -> Any:
        """One that is recorded now."""
        self._flush()
        self.enter()
        event = cp.cuda.Event()
        event.record(cp.cuda.Stream.null)
        return event

    @staticmethod
    def milliseconds(start: Any, end: Any) -> float:
        end.synchronize()
        return float(cp.cuda.get_elapsed_time(start, end))

    def _address_of(self, array: Array) -> int:
        return int(array.buffer.ptr + array.offset * array.spec.dtype.itemsize)

    # Kernels

    def compile(self, source: str, name: str) -> int:
        code = nvrtc.compiled(source, self.architecture)
        self.enter()
        return int(checked(driver.cuModuleGetFunction(checked(driver.cuModuleLoadData(code)), name.encode())))

    def launcher(self, kernel: int, launch: Launch) -> Step:
        slots, blocks = [buffer.slot for buffer in launch.buffers], launch.blocks
        arguments = (ctypes.c_int64 * (len(slots) + len(launch.words)))(*slots, *launch.words)
        listed = ctypes.c_void_p(ctypes.addressof(arguments))

        def step(bases: list[int], stream: int) -> None:
            arguments[: len(slots)] = [bases[slot] for slot in slots]
            _launch(kernel, blocks, 1, 1, THREADS, 1, 1, 0, stream, ctypes.addressof(listed), 0)

        return step

    def record(self, steps: list[Step], bases: list[int], prerequisites: list[set[int]]) -> Callable[[], None]:
        """Steps go to several streams, so that in the graph small kernels run beside others."""
        streams, events = self._recorders, list[Any]()
        origin = streams[0]
        origin.begin_capture(runtime.streamCaptureModeRelaxed)
        try:
            start = origin.record()
            for stream in streams[1:]:
                stream.wait_event(start)
            latest = dict.fromkeys(range(len(streams)), -1)
            for position, (step, before) in enumerate(zip(steps, prerequisites)):
                # It goes on from its latest prerequisite if it can, and else takes the stream that is longest idle.
                chosen = max(
                    latest, key=lambda i: (latest[i] in before, latest[i] if latest[i] in before else -latest[i])
                )
                for earlier in before - {latest[chosen]}:
                    streams[chosen].wait_event(events[earlier])
                step(bases, streams[chosen].ptr)
                events.append(streams[chosen].record())
                latest[chosen] = position
        finally:
            for stream in streams[1:]:
                origin.wait_event(stream.record())
            graph = origin.end_capture()
        return functools.partial(graph.launch, cp.cuda.Stream.null)

    # Libraries

    @functools.cached_property
    def _blas(self) -> blas.Blas:
        return blas.Blas()

    @functools.cached_property
    def _dnn(self) -> Any:
        if importlib.util.find_spec("cudnn") is None:
            return None
        from yuloh.devices.cuda.dnn import Dnn  # takes a while to load, and many models have no use for it

        self.enter()
        return Dnn()

    @property
    def cudnn_version(self) -> int | None:
        return self._dnn and self._dnn.version  # type: ignore[no-any-return]

    def multiplies(self, dtype: DType) -> bool:
        return dtype.label in blas.TYPES and (dtype is not dtypes.bfloat16 or self.architecture >= 80)

    def convolves(self, dtype: DType) -> bool:
        """Through the frontend, cuDNN's float64 results are garbage."""
        return dtype.is_floating_point and dtype.itemsize < 8 and self.multiplies(dtype) and self._dnn is not None

    def gemm(self, x: View, y: View, bias: View | None, out: View, work: Callable[[int], View]) -> Call | None:
        return self._blas.gemm(x, y, bias, out, work, plugins.ARITHMETIC["tf32_gemm"])

    def conv(
        self, op: Op, a: View, b: View, out: View, geometry: dict[str, Any], work: Callable[[int], View]
    ) -> Call | None:
        return self._dnn.conv(op, [a, b, out], geometry, work)  # type: ignore[no-any-return]

    def attention(self, views: AttentionViews, scale: float, causal: bool, work: Callable[[int], View]) -> Call | None:
        return self._dnn.attention(views, scale, causal, work) if self.architecture >= 80 and self._dnn else None

    def _by_library(
        self, op: Op, operands: Sequence[Any], attrs: dict[str, Any], results: Sequence[Spec]
    ) -> list[Tensor] | None:
        function = (
            arrays.function_for(op, [*[x._spec for x in operands if x is not None], *results]) if operands else None
        )
        if function is None:
            return None
        with using(grad_enabled=False, autocast=None):
            placed = [x if x is None else wrap(plugins.storage_on(self, x), x._spec) for x in operands]
            given = [x if x is None else self.shared(ew.widened(x) if op.widen else x) for x in placed]
            self.enter()
            with cp.cuda.Stream.null, cp.cuda.using_allocator(self._for_cupy):
                found = function(*given, **attrs)
                if found is None:
                    return None
                found = [cp.require(x, requirements="C") for x in (found if isinstance(found, tuple) else [found])]
            return [ew.to(self.adopted(x, view=False), spec.dtype) for x, spec in zip(found, results, strict=True)]

    def _for_cupy(self, nbytes: int) -> Any:
        memory = self.allocate(nbytes)
        return cp.cuda.MemoryPointer(cp.cuda.UnownedMemory(memory.ptr, nbytes, memory, self.index), 0)

    def shared(self, x: Tensor) -> Any:
        """A CuPy array on the tensor's memory."""
        memory, dtype = x._storage.memory, x.dtype.numpy  # type: ignore[attr-defined]
        self.enter()
        whole = cp.cuda.UnownedMemory(memory.buffer.ptr, memory.buffer.nbytes, memory.buffer, self.index)
        pointer = cp.cuda.MemoryPointer(whole, memory.offset * dtype.itemsize)
        return cp.ndarray(x.dims, dtype, pointer, [stride * dtype.itemsize for stride in memory.strides])

    def adopted(self, array: Any, view: bool = True) -> Tensor:
        """A tensor on the memory of whatever offers DLPack or CUDA's array interface."""
        self.enter()
        if not isinstance(array, cp.ndarray):
            is_dlpack = hasattr(array, "__dlpack__") or not hasattr(array, "__cuda_array_interface__")
            array = cp.from_dlpack(array) if is_dlpack else cp.asarray(array)
        if array.device.id != self.index:
            return plugins.device(self.kind, array.device.id).adopted(array, view)  # type: ignore[no-any-return, attr-defined]
        spec = Spec(array.shape, dtypes.as_dtype(array.dtype))
        if not array.size:
            return wrap(DeviceStorage.empty(self, spec), spec)
        strides = tuple(stride // array.itemsize for stride in array.strides)
        storage = self.lent(spec, strides, array.data.ptr, array)
        storage.pinned = storage.is_aliased = storage.is_exported = view
        return wrap(storage, spec)
