"""Copies from the host, on a stream of their own, so that the next batch arrives while the last one's kernels run."""

from __future__ import annotations

import collections
from typing import Any

import cupy as cp
import numpy as np
from cupy.cuda import runtime

_STAGES, _STAGE_BYTES = 8, 16 << 20
_LEAST_OVERLAPPED = 1 << 16  # bytes; the driver takes less than this without waiting for the device


class Uploader:
    """Queued kernels may still use the target's memory. So the data lands in a stage, and goes on after them."""

    def __init__(self) -> None:
        self._stream = cp.cuda.Stream(non_blocking=True)
        self._stages: collections.deque[tuple[Any, Any]] = collections.deque()  # each with when it is free again

    def upload(self, target: int, data: np.ndarray) -> None:
        """It returns once `data` may change."""
        source, to_device = data.ctypes.data, runtime.memcpyHostToDevice
        if not data.nbytes:
            return
        if data.nbytes < _LEAST_OVERLAPPED:
            pageable = data.copy()  # of which the driver takes its own copy before it returns
            runtime.memcpyAsync(target, pageable.ctypes.data, data.nbytes, to_device, 0)
            return
        for start in range(0, data.nbytes, _STAGE_BYTES):
            stage, count = self._free_stage(), min(_STAGE_BYTES, data.nbytes - start)
            runtime.memcpyAsync(stage.ptr, source + start, count, to_device, self._stream.ptr)
            cp.cuda.Stream.null.wait_event(self._stream.record())
            runtime.memcpyAsync(target + start, stage.ptr, count, runtime.memcpyDeviceToDevice, 0)
            self._stages.append((stage, cp.cuda.Stream.null.record()))
        self._stream.synchronize()

    def _free_stage(self) -> Any:
        if not self._stages or (len(self._stages) < _STAGES and not self._stages[0][1].done):
            try:
                return cp.cuda.Memory(_STAGE_BYTES)
            except runtime.CUDARuntimeError as error:
                if not self._stages:
                    raise MemoryError(f"the GPU has no room to stage a copy from the host ({error})") from None
        stage, is_free = self._stages.popleft()
        self._stream.wait_event(is_free)
        return stage
