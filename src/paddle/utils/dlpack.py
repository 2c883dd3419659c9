"""Sharing memory with other libraries through DLPack."""

from __future__ import annotations

from typing import Any

from paddle.base.arguments import require_tensor
from paddle.base.places import placed
from yuloh.core import dlpack as capsules
from yuloh.core import plugins
from yuloh.core.storage import Storage
from yuloh.core.tensor import Tensor, from_array, wrap
from yuloh.ops import elementwise as ew

_CUDA = 2


class _Capsule:
    """A bare capsule, behind the protocol that CuPy asks for."""

    def __init__(self, capsule: Any) -> None:
        self.capsule = capsule

    def __dlpack__(self, **options: Any) -> Any:
        return self.capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return capsules.device_of(self.capsule)


def to_dlpack(x: Tensor) -> Any:
    """A capsule on the tensor's memory."""
    require_tensor("to_dlpack", "x", x)
    return x.detach().__dlpack__()


def from_dlpack(dlpack: Any, *, device: Any = None, copy: bool | None = None) -> Tensor:
    """A tensor on the memory of a capsule, or of an object with `__dlpack__`.

    >>> array = np.zeros(2)
    >>> paddle.from_dlpack(array).numpy()
    array([0., 0.])
    """
    if not hasattr(dlpack, "__dlpack__") and type(dlpack).__name__ != "PyCapsule":
        raise TypeError(
            f"from_dlpack: takes a DLPack capsule or an object with __dlpack__, not {type(dlpack).__name__}"
        )
    kind, index = dlpack.__dlpack_device__() if hasattr(dlpack, "__dlpack__") else capsules.device_of(dlpack)
    if kind == _CUDA:
        gpu: Any = plugins.device("gpu", index)
        x = gpu.adopted(dlpack if hasattr(dlpack, "__dlpack__") else _Capsule(dlpack))
        return placed(ew.assign(x) if copy else x, device or f"gpu:{index}")
    array = capsules.array_on(_capsule_from(dlpack))
    if copy or not (array.flags.writeable and array.flags.aligned):
        if copy is False:
            raise BufferError("from_dlpack: the memory is read-only or not aligned, so a tensor needs a copy of it")
        return placed(from_array(array.copy()), device or "cpu")
    storage = Storage(array)
    storage.pinned = storage.is_exported = True
    return placed(wrap(storage.view(storage.array), from_array(array).spec), device or "cpu")


def _capsule_from(source: Any) -> Any:
    if not hasattr(source, "__dlpack__"):
        return source
    try:
        return source.__dlpack__(max_version=capsules.VERSION)
    except TypeError:  # it is older than versions
        return source.__dlpack__()
