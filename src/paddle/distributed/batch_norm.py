"""Batch normalization by the statistics of all ranks' batches."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import paddle
from paddle.distributed.communication.group import is_initialized, resolve
from paddle.distributed.exchanges import exchange, summed
from yuloh.core import mutation
from yuloh.core.state import using
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew


def across_ranks(layer: Any, x: Tensor, alone: Callable[[Tensor], Tensor]) -> Tensor:
    """The forward pass of a `SyncBatchNorm`, which is `alone` where there is nothing to share."""
    if not layer.training or layer._use_global_stats or not is_initialized():
        return alone(x)
    group, wide = resolve(None), ew.widened(x)
    channel = 1 if layer._data_format.startswith("NC") else x.ndim - 1
    axes = [axis for axis in range(x.ndim) if axis != channel]
    count = summed(paddle.to_tensor(x._spec.size // x.dims[channel]), group).item()
    mean = exchange(wide.sum(axes, keepdim=True), summed, summed, group) / count
    centered = wide - mean
    variance = exchange(centered.square().sum(axes, keepdim=True), summed, summed, group) / count
    with using(grad_enabled=False):
        for running, batch in ((layer._mean, mean), (layer._variance, variance)):
            mutation.store(running, running * layer._momentum + batch.flatten() * (1 - layer._momentum))
    out = centered * paddle.rsqrt(variance + layer._epsilon)
    if layer.weight is not None:
        out = out * layer.weight.reshape(mean.dims)
    if layer.bias is not None:
        out = out + layer.bias.reshape(mean.dims)
    return ew.to(out, x.dtype)
