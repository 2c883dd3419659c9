"""Drawing small graphs from a large one, in which `row[colptr[i]:colptr[i + 1]]` are the neighbours of node `i`.

The buffers that Paddle's GPU kernels take as scratch space are not needed.
"""

from __future__ import annotations

from collections.abc import Sequence

import paddle
from paddle.base.arguments import Name, Tensors
from yuloh.core import dtypes
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import graphs, random
from yuloh.ops.sequence import row_places


def _require_elements(name: str, **tensors: Tensor) -> None:
    for label, x in tensors.items():
        if 0 in x.dims:
            raise ValueError(f"{name}: {label} is empty")


def _sample(
    row: Tensor, colptr: Tensor, weights: Tensor | None, nodes: Tensor, size: int, eids: Tensor | None, with_eids: bool
) -> tuple[Tensor, ...]:
    if with_eids and eids is None:
        raise ValueError("sample_neighbors: return_eids needs eids")
    edges, counts = graphs.sample_edges(random.key(), colptr.flatten(), nodes.flatten(), weights, limit=int(size))
    return row.flatten()[edges], counts, *([eids.flatten()[edges]] if with_eids and eids is not None else [])


def sample_neighbors(
    row: Tensor,
    colptr: Tensor,
    input_nodes: Tensor,
    sample_size: int = -1,
    eids: Tensor | None = None,
    return_eids: bool = False,
    perm_buffer: Tensor | None = None,
    name: Name = None,
) -> tuple[Tensor, ...]:
    """Up to `sample_size` neighbours of each node, end to end; how many each has; and on request their `eids`.

    >>> row, colptr, nodes = map(paddle.to_tensor, ([5, 6, 7], [0, 1, 3], [1]))
    >>> [x.tolist() for x in paddle.geometric.sample_neighbors(row, colptr, nodes)]
    [[6, 7], [2]]
    """
    return _sample(row, colptr, None, input_nodes, sample_size, eids, return_eids)


def weighted_sample_neighbors(
    row: Tensor,
    colptr: Tensor,
    edge_weight: Tensor,
    input_nodes: Tensor,
    sample_size: int = -1,
    eids: Tensor | None = None,
    return_eids: bool = False,
    name: Name = None,
) -> tuple[Tensor, ...]:
    """`sample_neighbors`, with each drawn in proportion to its edge's weight."""
    return _sample(row, colptr, edge_weight.flatten(), input_nodes, sample_size, eids, return_eids)


def _owners(neighbors: Tensor, count: Tensor) -> Tensor:
    return row_places(ew.to(count.flatten(), dtypes.int64), rows=neighbors.dims[0])[0]


def reindex_heter_graph(
    x: Tensor,
    neighbors: Tensors,
    count: Tensors,
    value_buffer: Tensor | None = None,
    index_buffer: Tensor | None = None,
    name: Name = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """`reindex_graph` for several kinds of edge, which share one numbering."""
    _require_elements("reindex_graph", x=x)
    numbers, nodes = graphs.renumber(paddle.concat([each.flatten() for each in (x, *neighbors)]))
    owners = paddle.concat([_owners(*pair) for pair in zip(neighbors, count, strict=True)])
    return numbers[x.dims[0] :], numbers[owners % x.dims[0]], nodes


def reindex_graph(
    x: Tensor,
    neighbors: Tensor,
    count: Tensor,
    value_buffer: Tensor | None = None,
    index_buffer: Tensor | None = None,
    name: Name = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Number the nodes from 0, those of `x` first. Returns each edge's source and destination, and the old numbers.

    >>> [x.tolist() for x in paddle.geometric.reindex_graph(*map(paddle.to_tensor, ([7, 3], [9, 3, 9], [2, 1])))]
    [[2, 1, 2], [0, 0, 1], [7, 3, 9]]
    """
    return reindex_heter_graph(x, [neighbors], [count])


def graph_khop_sampler(
    row: Tensor,
    colptr: Tensor,
    input_nodes: Tensor,
    sample_sizes: Sequence[int],
    sorted_eids: Tensor | None = None,
    return_eids: bool = False,
    name: Name = None,
) -> tuple[Tensor, ...]:
    """Sample the neighbours, then those of the nodes that are new, and so on.

    Returns the edges' sources and destinations, renumbered and as columns; the old numbers; the new numbers of
    `input_nodes`; and on request the edges' ids.
    """
    _require_elements("graph_khop_sampler", row=row, colptr=colptr, input_nodes=input_nodes)
    start = input_nodes.flatten()
    frontier = seen = graphs.renumber(start)[1]
    hops = []
    for size in sample_sizes:
        neighbors, count, *eids = _sample(row, colptr, None, frontier, size, sorted_eids, return_eids)
        hops.append((neighbors, frontier[_owners(neighbors, count)], *eids))
        known, seen = seen.dims[0], graphs.renumber(paddle.concat([seen, neighbors]))[1]
        frontier = seen[known:]
    sources, destinations, *eids = (paddle.concat(parts) for parts in zip(*hops))
    numbers, nodes = graphs.renumber(paddle.concat([start, sources, destinations]))
    first, middle = start.dims[0], start.dims[0] + sources.dims[0]
    return numbers[first:middle, None], numbers[middle:, None], nodes, numbers[:first], *eids
