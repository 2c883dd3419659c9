"""Attention over a sequence that is cut along a mesh's axis "sep", so that under a causal mask ranks have equal work.

Of twice as many runs as there are ranks, rank `i` holds the `i`th and the `i`th from the end.
"""

from __future__ import annotations

from collections.abc import Callable

import paddle
from paddle.distributed.auto_parallel.api import dtensor_from_local, dtensor_to_local, reshard
from paddle.distributed.auto_parallel.placement_type import Placement, Replicate, Shard
from paddle.distributed.exchanges import exchange, gathered, summed_part
from yuloh.collectives import job
from yuloh.core.tensor import Tensor

Attend = Callable[[Tensor, Tensor, Tensor, Tensor | None], Tensor]  # of queries, keys, values and a mask


def along_sep(x: Tensor, placement: Placement) -> Tensor:
    placements = x.placements
    placements[x.process_mesh._axis("sep")] = placement
    return reshard(x, x.process_mesh, placements)


def _runs(x: Tensor, count: int, axis: int) -> list[Tensor]:
    if x.dims[axis] % (2 * count):
        raise ValueError(f"a sequence of {x.dims[axis]} does not divide into two runs for each of {count} ranks")
    return paddle.split(x, 2 * count, axis)


def _in_order(x: Tensor, count: int, axis: int) -> Tensor:
    runs = _runs(x, count, axis)
    return paddle.concat([*runs[::2], *runs[::-2]], axis)


def shard_seq_load_balance(tensor: Tensor, seq_dim: int) -> Tensor:
    """Reorder a tensor on a mesh so that each rank along "sep" holds a run from the start and one from the end."""
    if (count := tensor.process_mesh.get_dim_size("sep")) == 1:
        return tensor
    runs = _runs(tensor, count, seq_dim)
    ordered = paddle.concat([run for rank in range(count) for run in (runs[rank], runs[-1 - rank])], seq_dim)
    return along_sep(ordered, Shard(seq_dim))


def unshard_seq_load_balance(tensor: Tensor, seq_dim: int) -> Tensor:
    """Undo `shard_seq_load_balance`."""
    count = tensor.process_mesh.get_dim_size("sep")
    return tensor if count == 1 else _in_order(along_sep(tensor, Replicate()), count, seq_dim)


def balanced_attention(query: Tensor, key: Tensor, value: Tensor, is_causal: bool, attend: Attend) -> Tensor:
    """Each rank gathers the keys and values, and attends with its own queries."""
    mesh = query.process_mesh
    if job.current().rank not in mesh:  # only the shape counts here
        return attend(query, key, value, None)

    def kept(cut: Placement, parts: int) -> Placement:
        is_even = isinstance(cut, Shard) and cut.dim in (0, 2) and not key.dims[cut.dim] % parts
        return cut if is_even and query.placements.count(cut) == 1 else Replicate()

    placements, group = list(map(kept, query.placements, mesh.shape)), mesh.get_group("sep")
    if query.dims[1] != key.dims[1] or query.dims[1] % (2 * group.nranks):
        raise ValueError(f"attention: {query.spec} and {key.spec} need one length, of two runs for each rank")
    placements[mesh._axis("sep")] = Shard(1)
    q, k, v = (dtensor_to_local(reshard(x, mesh, placements)) for x in (query, key, value))
    k, v = (_in_order(exchange(x, gathered, summed_part, group, 1), group.nranks, 1) for x in (k, v))
    if not is_causal:
        return dtensor_from_local(attend(q, k, v, None), mesh, placements)
    length, outputs = q.dims[1] // 2, []
    for queries, run in zip(paddle.split(q, 2, 1), (group.rank, 2 * group.nranks - 1 - group.rank)):
        positions = paddle.arange((run + 1) * length)
        mask = (positions <= positions[run * length :, None]).to(q.place)
        outputs.append(attend(queries, k[:, : len(positions)], v[:, : len(positions)], mask))
    return dtensor_from_local(paddle.concat(outputs, 1), mesh, placements)
