"""Moving tensors between a device and the host. Each copy has ended by the time its call returns."""

from __future__ import annotations

import paddle
from yuloh.core.tensor import Tensor


class _Done:
    """A copy that needs no waiting for."""

    def is_completed(self) -> bool:
        return True

    wait = cpu_wait = cuda_wait = synchronize = cpu_synchronize = cuda_synchronize = is_completed


def create_async_load() -> object:
    """The handle that the other functions take, in place of Paddle's stream for copies."""
    return object()


def async_offload(src_tensor: Tensor, async_load: object) -> tuple[Tensor, _Done]:
    """A copy on the host, and its task."""
    return src_tensor.detach().cpu().clone(), _Done()


def async_reload(src_tensor: Tensor, async_load: object) -> tuple[Tensor, _Done]:
    """A copy on the current device, and its task."""
    return src_tensor.detach().to(paddle.get_device()).clone(), _Done()


def async_offload_with_offset(
    src_tensor: Tensor, dst_tensor: Tensor, src_offset: int, dst_offset: int, offload_size: int, async_loader: object
) -> _Done:
    """Copy `offload_size` elements between two tensors of one axis."""
    with paddle.no_grad():
        part = src_tensor[src_offset : src_offset + offload_size].to(dst_tensor.place)
        dst_tensor[dst_offset : dst_offset + offload_size] = part
    return _Done()
