"""The ranks as a grid, with an axis for each kind of parallelism."""

from __future__ import annotations

import collections
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle.distributed.communication.group import Group, new_group, resolve

_HYBRID_PARALLEL_GROUP: HybridCommunicateGroup | None = None


class ParallelMode:
    DATA_PARALLEL, TENSOR_PARALLEL, PIPELINE_PARALLEL, SHARDING_PARALLEL, SEGMENT_PARALLEL = range(5)


class CommunicateTopology:
    """Ranks in row-major order on a grid of named axes.

    >>> paddle.distributed.fleet.CommunicateTopology(["data", "model"], [2, 2]).get_comm_list("data")
    [[0, 2], [1, 3]]
    """

    def __init__(
        self,
        hybrid_group_names: Sequence[str] = ["data", "pipe", "sharding", "sep", "context", "model"],
        dims: Sequence[int] = [1, 1, 1, 1, 1, 1],
    ) -> None:
        self._parallel_names, self._dims = list(hybrid_group_names), list(dims)
        self._grid = np.arange(math.prod(dims)).reshape(dims)

    def get_hybrid_group_names(self) -> list[str]:
        return self._parallel_names

    def get_dim(self, axis_name: str) -> int:
        return self._dims[self._parallel_names.index(axis_name)]

    get_dim_size = get_dim

    def world_size(self) -> int:
        return self._grid.size

    def get_rank(self, **args: int) -> int:
        return int(self._grid[tuple(args[name] for name in self._parallel_names)])

    def get_coord(self, rank: int) -> Any:
        coordinate: Any = collections.namedtuple("Coordinate", self._parallel_names)  # type: ignore[misc]
        return coordinate(*map(int, np.unravel_index(rank, self._dims)))

    def get_axis_list(self, axis_name: str, index: int) -> list[int]:
        return self._grid.take(index, self._parallel_names.index(axis_name)).ravel().tolist()

    def get_fused_ranks(self, fused_axis: Sequence[str]) -> list[list[int]]:
        """The sets of ranks that differ only along these axes."""
        axes = [axis for axis, name in enumerate(self._parallel_names) if name in fused_axis]
        moved = np.moveaxis(self._grid, axes, range(-len(axes), 0))
        return moved.reshape(-1, math.prod(self._dims[axis] for axis in axes)).tolist()

    def get_comm_list(self, axis_name: str) -> list[list[int]]:
        return self.get_fused_ranks([axis_name])

    def get_rank_from_stage(self, global_rank: int, **kwargs: int) -> int:
        return self.get_rank(**self.get_coord(global_rank)._asdict() | kwargs)


def _accessors(attribute: str) -> tuple[Any, ...]:
    """The methods for a group, this rank's position in it, its size and its first rank."""
    return (
        lambda self: getattr(self, attribute),
        lambda self: getattr(self, attribute).rank,
        lambda self: getattr(self, attribute).nranks,
        lambda self: getattr(self, attribute).ranks[0],
    )


class HybridCommunicateGroup:
    """This rank's group along each axis of a topology. The newest one is what parallel layers use."""

    def __init__(self, topology: CommunicateTopology, hybrid_configs: Any = None) -> None:
        global _HYBRID_PARALLEL_GROUP
        everyone = resolve(None)
        if topology.world_size() != everyone.nranks:
            raise ValueError(f"the topology has {topology.world_size()} ranks, but the job has {everyone.nranks}")
        self._topo, self.global_rank, self.nranks = topology, everyone.rank, everyone.nranks
        self._dp_comm_group, self._mp_comm_group = self._along("data"), self._along("model")
        self._pp_comm_group, self._sep_comm_group = self._along("pipe"), self._along("sep")
        self._sharding_comm_group, self._dp_sep_comm_group = self._along("sharding"), self._along("data", "sep")
        self._pp_mp_comm_group = self._along("pipe", "model")
        self._check_comm_group = self._along("pipe", "model", "sharding")
        self._dp_degree, self._mp_degree = self._dp_comm_group.nranks, self._mp_comm_group.nranks
        self._pp_degree, self._sep_degree = self._pp_comm_group.nranks, self._sep_comm_group.nranks
        self._sharding_degree, self.stage_id = self._sharding_comm_group.nranks, self._pp_comm_group.rank
        self.is_first_stage, self.is_last_stage = self.stage_id == 0, self.stage_id == self._pp_degree - 1
        _HYBRID_PARALLEL_GROUP = self

    def _along(self, *axes: str) -> Group:
        return new_group(next(ranks for ranks in self._topo.get_fused_ranks(axes) if self.global_rank in ranks))

    def _copies_of(self, param: Any) -> Group:
        """The ranks that share a parameter's gradient, and of which one updates it. Its `color` may name them."""
        color = getattr(param, "color", None)
        return (color.get("group") if isinstance(color, dict) else None) or self._sharding_comm_group

    def create_fuse_group(self, fused_strategy_list: Sequence[str], nccl_config: Any = None) -> tuple[list[int], Group]:
        group = self._along(*fused_strategy_list)
        return group.ranks, group

    def get_parallel_mode(self) -> int:
        degrees = {
            ParallelMode.PIPELINE_PARALLEL: self._pp_degree,
            ParallelMode.TENSOR_PARALLEL: self._mp_degree,
            ParallelMode.SEGMENT_PARALLEL: self._sep_degree,
            ParallelMode.SHARDING_PARALLEL: self._sharding_degree,
        }
        return next((mode for mode, degree in degrees.items() if degree > 1), ParallelMode.DATA_PARALLEL)

    def topology(self) -> CommunicateTopology:
        return self._topo

    def get_global_rank(self) -> int:
        return self.global_rank

    def get_rank_from_stage(self, stage_id: int, **kwargs: int) -> int:
        return self._topo.get_rank_from_stage(self.global_rank, pipe=stage_id, **kwargs)

    def get_check_parallel_group(self, sharding: bool = False) -> Group:
        """The ranks that together hold one copy of the model, or with `sharding` of the optimizer's state too."""
        return self._check_comm_group if sharding else self._pp_mp_comm_group

    def get_moe_sharding_parallel_world_size(self) -> int:
        return 0

    get_data_parallel_group, get_data_parallel_rank, get_data_parallel_world_size, get_data_parallel_group_src_rank = (
        _accessors("_dp_comm_group")
    )
    (
        get_model_parallel_group,
        get_model_parallel_rank,
        get_model_parallel_world_size,
        get_model_parallel_group_src_rank,
    ) = _accessors("_mp_comm_group")
    (
        get_sharding_parallel_group,
        get_sharding_parallel_rank,
        get_sharding_parallel_world_size,
        get_sharding_parallel_group_src_rank,
    ) = _accessors("_sharding_comm_group")
    get_sep_parallel_group, get_sep_parallel_rank, get_sep_parallel_world_size, get_sep_parallel_group_src_rank = (
        _accessors("_sep_comm_group")
    )
    get_pipe_parallel_group, get_stage_id, get_pipe_parallel_world_size = _accessors("_pp_comm_group")[:3]
    _get_pipe_parallel_id = get_stage_id
    get_dp_sep_parallel_group = _accessors("_dp_sep_comm_group")[0]
    get_pp_mp_parallel_group = _accessors("_pp_mp_comm_group")[0]


class EPHybridCommunicateGroup(HybridCommunicateGroup):
    """Also divides the ranks of a stage in other ways.

    Each run of `experts` of them holds one of the `copies` of a mixture's experts. Each run of `context` along the
    sharding axis holds one sequence.
    """

    def __init__(self, topology: CommunicateTopology, experts: int, copies: int, context: int) -> None:
        sharding, stage = topology.get_dim("sharding"), topology.world_size() // topology.get_dim("pipe")
        if sharding % context:
            raise ValueError(f"cp_degree ({context}) must divide sharding_degree ({sharding})")
        if experts > 1 and not (
            experts * copies == sharding * topology.get_dim("model") == stage and not sharding % copies
        ):
            raise ValueError(
                f"ep_degree ({experts}) times moe_sharding_degree ({copies}), like sharding_degree ({sharding}) times "
                f"mp_degree, must be the {stage} ranks of a stage; and moe_sharding_degree must divide sharding_degree"
            )
        super().__init__(topology)
        ranks = next(each for each in topology.get_fused_ranks(["sharding", "model"]) if self.global_rank in each)
        grid = np.reshape(sorted(ranks, key=lambda rank: topology.get_coord(rank).sharding), (sharding, -1))
        self._ep_comm_group = self._row(grid.reshape(-1, experts))
        self._moe_sharding_comm_group = self._row(grid.reshape(-1, experts).T)
        self._cp_mp_comm_group = self._row(grid.reshape(sharding // context, -1))
        runs = np.reshape(self._sharding_comm_group.ranks, (-1, context))
        self._cp_comm_group, self._cp_sharding_comm_group = self._row(runs), self._row(runs.T)
        self._ep_degree, self._cp_degree, self._cp_sharding_degree = experts, context, sharding // context
        self._moe_sharding_degree = self._moe_sharding_comm_group.nranks

    def _row(self, grid: np.ndarray) -> Group:
        return new_group(next(row for row in grid.tolist() if self.global_rank in row))

    def _copies_of(self, param: Any) -> Group:
        is_expert = self._ep_degree > 1 and (getattr(param, "expert", False) or getattr(param, "no_sync", False))
        return self._moe_sharding_comm_group if is_expert else super()._copies_of(param)

    def get_sharding_parallel_rank(self, with_context_parallel: bool = False) -> int:
        return (self._cp_sharding_comm_group if with_context_parallel else self._sharding_comm_group).rank

    def get_sharding_parallel_world_size(self, with_context_parallel: bool = False) -> int:
        return self._cp_sharding_degree if with_context_parallel else self._sharding_degree

    (
        get_expert_parallel_group,
        get_expert_parallel_rank,
        get_expert_parallel_world_size,
        get_expert_parallel_group_src_rank,
    ) = _accessors("_ep_comm_group")
    (
        get_moe_sharding_parallel_group,
        get_moe_sharding_parallel_rank,
        get_moe_sharding_parallel_world_size,
        get_moe_sharding_parallel_group_src_rank,
    ) = _accessors("_moe_sharding_comm_group")
    (
        get_context_parallel_group,
        get_context_parallel_rank,
        get_context_parallel_world_size,
        get_context_parallel_group_src_rank,
    ) = _accessors("_cp_comm_group")
    get_cp_sharding_parallel_group, get_cp_sharding_parallel_group_src_rank = _accessors("_cp_sharding_comm_group")[::3]
    get_cp_mp_parallel_group, get_cp_mp_parallel_group_src_rank = _accessors("_cp_mp_comm_group")[::3]


def model_group(group: Group | None = None) -> Group:
    """`group`, or else the ranks that split each layer: before `fleet.init`, this one alone."""
    if group is not None:
        return group
    if _HYBRID_PARALLEL_GROUP is None:
        return Group(0, -1, [resolve(None).rank])
    return _HYBRID_PARALLEL_GROUP._mp_comm_group
