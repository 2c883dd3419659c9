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
from yuloh.ops import squares


def across_ranks(layer: Any, x: Tensor, alone: Callable[[Tensor], Tensor]) -> Tensor:
    """The forward pass of a `SyncBatchNorm`, which is `alone` where there is nothing to share."""
    if not layer.training or layer._use_global_stats or not is_initialized():
        return alone(x)
    group, wide = resolve(None), ew.widened(x)
    channel = 1 if layer._data_format.startswith("NC") else x.ndim - 1
    along = squares.along(tuple(axis for axis in range(x.ndim) if axis != channel))
    count = summed(paddle.to_tensor(x.spec.size // x.dims[channel]), group).item()
    found = squares.moments(wide, lambda terms: exchange(along(terms), summed, summed, group), count, layer._epsilon)
    with using(grad_enabled=False):
        for running, batch in ((layer._mean, found.mean), (layer._variance, found.variance)):
            mutation.store(running, running * layer._momentum + batch.flatten() * (1 - layer._momentum))
    out = found.deviations(wide) * found.gain(layer._epsilon)
    if layer.weight is not None:
        out = out * layer.weight.reshape(found.unit.dims)
    if layer.bias is not None:
        out = out + layer.bias.reshape(found.unit.dims)
    return ew.to(out, x.dtype)
