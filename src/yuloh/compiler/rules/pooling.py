"""Rules for pooling on the CPU, whose kernels take images."""

from __future__ import annotations

import math
from collections.abc import Sequence

from yuloh.compiler import loops
from yuloh.compiler.convolution import with_adjacent_channels
from yuloh.compiler.kernels import pooling
from yuloh.compiler.layout import View, channels_last
from yuloh.compiler.lowering import Rules
from yuloh.compiler.rules.cpu import launched
from yuloh.compiler.schedule import Schedule
from yuloh.compiler.vector_lowering import VectorLowering
from yuloh.core import dtypes
from yuloh.core.op import Op
from yuloh.core.strides import Ints
from yuloh.graph.ir import Node
from yuloh.ops import pool
from yuloh.ops.movement import Pads

RULES = Rules()


def _pools(node: Node) -> bool:
    """A maximum over three axes is found in two stages, which its gradient cannot be."""
    ranks = (4,) if node.op is pool.max_unpool else (4, 5)
    return node.specs[0].ndim in ranks and all(
        var.spec.dtype is dtypes.float32 for var in (*node.inputs, *node.outputs)
    )


def _as_images(view: View, shape: Ints) -> View:
    """A dense channels-last view, as images of this batch, height and width."""
    found = view.permuted(*channels_last(len(view.shape))).reshaped((*shape, view.shape[1]))
    assert found is not None
    return found.permuted(0, 3, 1, 2)


def _pool_images(schedule: Schedule, op: Op, views: Sequence[View], *geometry: Ints) -> None:
    *original, x, out = [with_adjacent_channels(schedule, view) for view in views]
    kind = "max" if op in (pool.max_pool, pool.max_unpool) else "sum"
    if op in (pool.max_pool, pool.sum_pool):
        pooling.launch(schedule, kind, x, out, geometry, None)
    else:
        pooling.launch(schedule, kind, out, x, geometry, original[0] if original else out)


def _pool_volumes(schedule: Schedule, op: Op, x: View, out: View, *geometry: Ints) -> None:
    """Each frame, and then the depth, with all the pixels of a frame as one row."""
    (batch, channels, depth, *plane), (new_depth, *new_plane) = x.shape, out.shape[2:]
    x = x if x.is_dense(channels_last(5)) else loops.arranged(schedule, x, channels_last(5))
    halfway, pixels = (
        schedule.temporary((batch, channels, depth, *new_plane), x.dtype, channels_last(5)),
        math.prod(new_plane),
    )
    frames = [_as_images(x, (batch * depth, *plane)), _as_images(halfway, (batch * depth, *new_plane))]
    _pool_images(schedule, op, frames, *[each[1:] for each in geometry])
    columns = [_as_images(halfway, (batch, depth, pixels)), _as_images(out, (batch, new_depth, pixels))]
    _pool_images(schedule, op, columns, *[(each[0], idle) for each, idle in zip(geometry, (1, 1, 0))])


def _pool_any(schedule: Schedule, *views: View, op: Op, geometry: tuple[Ints, ...]) -> None:
    if len(geometry[0]) == 3:
        _pool_volumes(schedule, op, views[0], views[1], *geometry)
    else:
        _pool_images(schedule, op, views, *geometry)


@RULES.on(pool.max_pool, pool.sum_pool, pool.max_unpool, pool.sum_unpool, when=_pools, addressed=slice(None))
def _pool(low: VectorLowering, node: Node, *, window: Ints, strides: Ints, pads: Pads, **sizes: Ints) -> View:
    geometry = window, strides, tuple(before for before, _ in pads)
    return launched(low, node, channels_last(len(window) + 2), _pool_any, op=node.op, geometry=geometry)
