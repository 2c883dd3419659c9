"""Choosing a device, and asking which there are. docs/devices.md says how to add one."""

from __future__ import annotations

import contextlib
import importlib
import time
from typing import Any

from paddle._lazy import lazy_attributes, make_callable
from paddle.base.places import Place, XPUPlace, as_place, device_at  # noqa: F401
from paddle.framework.random import GeneratorState, manual_seed  # noqa: F401
from paddle.framework.random import get_rng_state as _get_states
from paddle.framework.random import set_rng_state as _set_states
from yuloh.core import dtypes, pending, plugins

__getattr__ = lazy_attributes(
    __name__,
    {
        "paddle.base": "core framework",
        "paddle.tensor.creation": """
            BFloat16Tensor BoolTensor ByteTensor CharTensor DoubleTensor FloatTensor HalfTensor IntTensor LongTensor
            ShortTensor
        """,
        "paddle.device.memory": """
            empty_cache get_device_capability get_device_properties ipc_collect max_memory_allocated
            max_memory_reserved memory_allocated memory_reserved reset_max_memory_allocated reset_max_memory_reserved
            reset_peak_memory_stats
        """,
    },
)


def set_device(device: Any) -> Place:
    """Put new tensors on a device, named like "cpu" or "xpu:0", and return its place."""
    plugins.make_current(device_at(device))
    return as_place(device)


set_default_device = set_device


def get_device(input: Any = None) -> Any:
    """The name of the current device; or, for a tensor, the number of its device, which is -1 for the CPU."""
    return as_place(None)._label if input is None else input.get_device()


def get_default_device() -> device:
    return device()


class device_guard(contextlib.ContextDecorator):
    """Make a device the current one for a block."""

    def __init__(self, device: Any) -> None:
        self._device = device_at(device)
        self._before: list[plugins.Device | None] = []  # a function that it decorates may call itself

    def __enter__(self) -> None:
        self._before.append(plugins.current)
        plugins.make_current(self._device)

    def __exit__(self, *error: object) -> None:
        plugins.make_current(self._before.pop())


class device(str):
    """A device's name, with its `type` and `index`. As a context manager, it makes the device current."""

    type: str
    index: int | None  # type: ignore[assignment]

    def __new__(cls, device: Any = None, index: int | None = None) -> Any:
        place = as_place(device if index is None else f"{device}:{index}")
        self = super().__new__(cls, place._label)
        self.type, self.index = place.get_device_type(), None if place.is_cpu_place() else place.get_device_id()
        return self

    def __enter__(self) -> None:
        self._guard = getattr(self, "_guard", None) or device_guard(self)
        self._guard.__enter__()

    def __exit__(self, *error: object) -> None:
        self._guard.__exit__()


def get_all_device_type() -> list[str]:
    """The kinds of device that plug-ins supply."""
    return plugins.kinds()


def get_all_custom_device_type() -> list[str]:
    return [kind for kind in plugins.kinds() if kind not in ("gpu", "xpu")]


def get_available_device() -> list[str]:
    return [f"{kind}:{index}" for kind in plugins.kinds() for index in range(plugins.count(kind))]


def get_available_custom_device() -> list[str]:
    return [name for name in get_available_device() if name.partition(":")[0] in get_all_custom_device_type()]


def device_count() -> int:
    """How many devices there are besides the CPU."""
    return len(get_available_device())


def is_available() -> bool:
    return device_count() > 0


def get_device_name(device: Any = None) -> str:
    found = device_at(device)
    return "cpu" if found is None else found.name


def is_compiled_with_cuda() -> bool:
    return "gpu" in plugins.kinds()


def is_compiled_with_xpu() -> bool:
    return "xpu" in plugins.kinds()


def is_compiled_with_custom_device(device_type: str) -> bool:
    return device_type in plugins.kinds()


def is_compiled_with_rocm() -> bool:
    return False


def is_compiled_with_distribute() -> bool:
    return True


_convert_to_place = as_place
is_compiled_with_cinn = is_compiled_with_ipu = is_compiled_with_rocm
is_current_stream_capturing = is_compiled_with_rocm


def get_cudnn_version() -> int | None:
    """The version of cuDNN that the `gpu` plug-in reports, or None."""
    return getattr(plugins.device("gpu", 0), "cudnn_version", None) if is_compiled_with_cuda() else None


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """bfloat16 works everywhere, by computing in float32."""
    return including_emulation or (plugins.current is not None and plugins.current.multiplies(dtypes.bfloat16))


def get_rng_state(device: Any = None) -> GeneratorState:
    return _get_states(device)[0]


def set_rng_state(new_state: GeneratorState, device: Any = None) -> None:
    _set_states([new_state], device)


def synchronize(device: Any = None) -> None:
    """Wait until the device has finished all that it was given."""
    pending.flush("the device is waited for")
    found = device_at(device)
    if found is not None:
        found.synchronize()


class Event:
    """A moment in a device's work. Recording one waits for the device, unless that is an NVIDIA GPU."""

    def __init__(self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False) -> None:
        self._device: Any = None
        self._mark: Any = None  # the GPU's event, or else the time

    def record(self, stream: Stream | None = None) -> None:
        found = device_at(stream and stream.device)
        self._device = found if hasattr(found, "event") else None
        if self._device is None:
            synchronize(stream and stream.device)
        self._mark = time.perf_counter() if self._device is None else self._device.event()

    def query(self) -> bool:
        """Whether the moment has passed."""
        return self._device is None or bool(self._mark.done)

    def synchronize(self) -> None:
        if self._device is not None:
            self._mark.synchronize()

    def elapsed_time(self, end_event: Event) -> float:
        """Milliseconds from this event to another."""
        if self._mark is None or end_event._mark is None or self._device is not end_event._device:
            raise RuntimeError("elapsed_time: both events must have been recorded, on one device")
        if self._device is None:
            return (end_event._mark - self._mark) * 1000
        return self._device.milliseconds(self._mark, end_event._mark)


class Stream:
    """A queue of work. Each device has one, which all its streams share, so work always runs in the order given."""

    def __init__(self, device: Any = None, priority: int = 2, stream_base: Any = None) -> None:
        self.device = as_place(device)

    def synchronize(self) -> None:
        synchronize(self.device)

    def query(self) -> bool:
        return self.record_event().query()

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        if event._device is not device_at(self.device):
            event.synchronize()

    def wait_stream(self, stream: Stream) -> None:
        if stream.device != self.device:
            stream.synchronize()

    @property
    def cuda_stream(self) -> int:
        """CUDA's handle of the default stream."""
        return 0


def current_stream(device: Any = None) -> Stream:
    return Stream(device)


def get_stream_from_external(data_ptr: int, device: Any = None) -> Stream:
    if data_ptr not in (0, 1):
        raise NotImplementedError("get_stream_from_external: all work goes to the default stream, and no other")
    return Stream(device)


def get_device_module(device: Any = None) -> Any:
    """`paddle.cuda` for a GPU, and otherwise this module."""
    return importlib.import_module("paddle.cuda" if as_place(device).is_gpu_place() else __name__)


def set_stream(stream: Stream) -> Stream:
    """Make the stream's device current, and return the stream that was."""
    before = current_stream()
    set_device(stream.device)
    return before


class stream_guard(device_guard):
    def __init__(self, stream: Stream | None = None) -> None:
        super().__init__(stream and stream.device)


StreamContext = stream_guard

make_callable(__name__, device)
