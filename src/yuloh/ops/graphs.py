"""Sampling and renumbering the nodes of a graph that is stored by compressed columns."""

from __future__ import annotations

import numpy as np

from yuloh.core import dtypes, random
from yuloh.core.op import primitive
from yuloh.core.sizes import unknown
from yuloh.core.spec import Spec
from yuloh.ops import elementwise as ew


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
