"""Passing messages along a graph's edges, and sampling and renumbering its nodes."""

from __future__ import annotations

import numpy as np

from yuloh.core import dtypes, random
from yuloh.core.op import composite, primitive
from yuloh.core.sizes import Shape, provably_less, unknown
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import filled
from yuloh.ops.indexing import scatter_reduce
from yuloh.ops.lookup import checked_ids, take, untake
from yuloh.ops.movement import reshape


@composite(fuse=False)
def send_u_recv(
    x: Tensor, src_index: Tensor, dst_index: Tensor, *, out_size: Shape, reduce_op: str
) -> tuple[Tensor, Tensor]:
    """The SUM, MEAN, MAX or MIN of the rows that reach each node, or 0; and their number. Size 0 is that of `x`."""
    size = x.dims[0] if provably_less(out_size[0], 1) else out_size[0]
    sources, targets = (
        checked_ids(reshape(index, shape=(index._spec.size,)), size=limit, ignored=None, name="send_u_recv")
        for index, limit in ((src_index, x.dims[0]), (dst_index, size))
    )
    rows, counts = take(x, sources, axis=0), untake(filled(targets, 1), targets, axis=0, size=size)
    if reduce_op in ("MAX", "MIN"):
        empty = filled(Spec((size, *x.dims[1:]), x.dtype), 0)
        out = scatter_reduce(empty, rows, targets, combine=reduce_op.lower(), include_self=False, name="send_u_recv")
    else:
        out = untake(ew.widened(rows), targets, axis=0, size=size)
    if reduce_op == "MEAN":
        shares = reshape(ew.to(ew.maximum(counts, 1), out.dtype), shape=(size, *[1] * (x.ndim - 1)))
        out = out / shares if out.dtype.is_inexact else ew.sign(out) * (ew.abs(out) // shares)
    return ew.to(out, x.dtype), ew.to(counts, dtypes.int32)


@primitive(widen=True)
def sample_edges(key: Spec, colptr: Spec, nodes: Spec, weights: Spec | None, *, limit: int) -> list[Spec]:
    """The positions of up to `limit` distinct edges into each node, or of all if it is negative; and their counts."""
    ew.require_kinds("sample_neighbors", nodes.dtype, "iu")
    return [Spec((unknown(),), dtypes.int64), Spec(nodes.shape, dtypes.int32)]


@sample_edges.kernel
def _sample_edges_numpy(
    key: np.ndarray, colptr: np.ndarray, nodes: np.ndarray, weights: np.ndarray | None, *, limit: int
) -> tuple[np.ndarray, np.ndarray]:
    if ((nodes < 0) | (nodes >= len(colptr) - 1)).any() or (colptr[nodes + 1] < colptr[nodes]).any():
        raise ValueError(f"sample_neighbors: colptr must ascend, and each node be one of its {len(colptr) - 1}")
    degrees = (colptr[nodes + 1] - colptr[nodes]).astype(np.int64)
    owners = np.repeat(np.arange(len(nodes)), degrees)
    ranks = np.arange(len(owners)) - (degrees.cumsum() - degrees)[owners]
    edges = colptr[nodes][owners] + ranks
    if limit < 0:
        return edges, degrees
    # The first to finish an exponential race are a weighted sample without replacement.
    times = random.stream(key).exponential(size=len(edges)) / (1 if weights is None else weights[edges])
    return edges[np.sort(np.lexsort((times, owners))[ranks < limit])], np.minimum(degrees, limit)


@primitive()
def renumber(ids: Spec) -> list[Spec]:
    """For each id, how many distinct ones came before its first appearance; and the distinct ids in that order."""
    return [ids, Spec((unknown(),), ids.dtype)]


@renumber.kernel
def _renumber_numpy(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    _, firsts, inverse = np.unique(ids, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[inverse], ids[np.sort(firsts)]
