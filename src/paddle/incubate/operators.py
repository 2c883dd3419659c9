"""Masked softmax, and the first names of the functions in `paddle.geometric`."""

from __future__ import annotations

import math
from typing import Any

from paddle import geometric
from paddle.base.arguments import Name, aliases, one_of
from paddle.geometric.sampling import graph_khop_sampler as graph_khop_sampler
from paddle.nn.functional import softmax
from yuloh.core import dtypes
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import iota


def softmax_mask_fuse(x: Tensor, mask: Tensor, name: Name = None) -> Tensor:
    """`softmax(x + mask)`."""
    return softmax(x + mask)


def softmax_mask_fuse_upper_triangle(x: Tensor) -> Tensor:
    """`softmax` of each row up to the diagonal, with zeros after it.

    >>> paddle.incubate.softmax_mask_fuse_upper_triangle(paddle.zeros([2, 2])).tolist()
    [[1.0, 0.0], [0.5, 0.5]]
    """
    rows, columns = (iota(size=size, dtype=dtypes.int64) for size in x.dims[-2:])
    return softmax(ew.where(columns <= rows[:, None], x, -math.inf))


@aliases()
def identity_loss(x: Tensor, reduction: str | int = "none") -> Tensor:
    """The "sum" (0) or "mean" (1) of `x`, or with "none" (2) a copy."""
    if not isinstance(reduction, int):
        names = ["sum", "mean", "none"]
        reduction = names.index(one_of("identity_loss", "reduction", reduction.lower(), names))
    return (x.sum, x.mean, x.clone)[one_of("identity_loss", "reduction", reduction, range(3))]()


def graph_send_recv(
    x: Tensor, src_index: Tensor, dst_index: Tensor, pool_type: str = "sum", out_size: Any = None, name: Name = None
) -> Tensor:
    """`paddle.geometric.send_u_recv`."""
    return geometric.send_u_recv(x, src_index, dst_index, pool_type, out_size)


def graph_reindex(
    x: Tensor,
    neighbors: Tensor,
    count: Tensor,
    value_buffer: Tensor | None = None,
    index_buffer: Tensor | None = None,
    flag_buffer_hashtable: bool = False,
    name: Name = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """`paddle.geometric.reindex_graph`. `count` may hold several kinds of edge, one after another."""
    if flag_buffer_hashtable and (value_buffer is None or index_buffer is None):
        raise ValueError("graph_reindex: flag_buffer_hashtable needs value_buffer and index_buffer")
    return geometric.reindex_graph(x, neighbors, count)


def graph_sample_neighbors(
    row: Tensor,
    colptr: Tensor,
    input_nodes: Tensor,
    eids: Tensor | None = None,
    perm_buffer: Tensor | None = None,
    sample_size: int = -1,
    return_eids: bool = False,
    flag_perm_buffer: bool = False,
    name: Name = None,
) -> tuple[Tensor, ...]:
    """`paddle.geometric.sample_neighbors`."""
    if flag_perm_buffer and perm_buffer is None:
        raise ValueError("graph_sample_neighbors: flag_perm_buffer needs perm_buffer")
    return geometric.sample_neighbors(row, colptr, input_nodes, sample_size, eids, return_eids)
