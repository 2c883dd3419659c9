"""Laying a model out by a plan that names its layers."""

from __future__ import annotations

import enum
import fnmatch
import re
from collections.abc import Callable
from typing import Any

from paddle.distributed.auto_parallel import api
from paddle.distributed.auto_parallel.placement_type import Placement, Replicate, Shard
from paddle.distributed.auto_parallel.process_mesh import ProcessMesh, get_mesh
from paddle.nn import Layer
from yuloh.core.tensor import Tensor

has_parallelized_model = False


class SplitPoint(enum.Enum):
    """Where, at a layer, a new stage of the pipeline starts."""

    BEGINNING = 0
    END = 1


def _along_mp(x: Tensor, mesh: ProcessMesh, placement: Placement) -> list[Placement]:
    placements = list(x.placements if x.process_mesh == mesh else [Replicate()] * mesh.ndim)
    placements[mesh._axis("mp")] = placement
    return placements


def _on_first(value: Any, change: Callable[[Tensor], Tensor]) -> Any:
    return type(value)([change(value[0]), *value[1:]]) if isinstance(value, (list, tuple)) else change(value)


class _Plan:
    """What to do with a layer. By default, lay its first input and output out along "mp" as the class says."""

    _input: Placement | None = None
    _output: Placement | None = None
    _swaps = (False, False)  # whether the input's and the output's first two axes change places

    def apply(self, layer: Layer, mesh: ProcessMesh, names: list[str] | None = None) -> None:
        def changed(placement: Placement, swap: bool) -> Callable[[Tensor], Tensor]:
            def change(x: Tensor) -> Tensor:
                x = x.swapaxes(0, 1) if swap and placement.is_shard() else x
                x = api.reshard(x, mesh, _along_mp(x, mesh, placement))
                return x.swapaxes(0, 1) if swap and not placement.is_shard() else x

            return change

        if self._input is not None:
            before = changed(self._input, self._swaps[0])
            layer.register_forward_pre_hook(lambda _, inputs: _on_first(inputs, before))
        if self._output is not None:
            after = changed(self._output, self._swaps[1])
            layer.register_forward_post_hook(lambda _, inputs, outputs: _on_first(outputs, after))


class _Cut(_Plan):
    _axes: dict[str, int]

    def apply(self, layer: Layer, mesh: ProcessMesh, names: list[str] | None = None) -> None:
        for name in names or self._axes:
            if (param := getattr(layer, name, None)) is not None:
                axis = self._axes.get(name, self._axes["weight"] if param.ndim > 1 else 0)
                api.lay_out(param, mesh, _along_mp(param, mesh, Shard(axis)))
        super().apply(layer, mesh)


class ColWiseParallel(_Cut):
    """Cuts a linear layer's or an embedding's outputs."""

    _axes = {"weight": 1, "bias": 0}

    def __init__(self, gather_output: bool = False) -> None:
        self._output = Replicate() if gather_output else None


class RowWiseParallel(_Cut):
    """Cuts a linear layer's inputs, or an embedding's rows."""

    _axes = {"weight": 0}

    def __init__(self, is_input_parallel: bool = True) -> None:
        self._input = None if is_input_parallel else Shard(-1)


class PrepareLayerInput(_Plan):
    """Adds the forward pre-hook that `fn(process_mesh=mesh)` returns."""

    def __init__(self, fn: Any = None) -> None:
        self.fn = fn

    def apply(self, layer: Layer, mesh: ProcessMesh, names: list[str] | None = None) -> None:
        layer.register_forward_pre_hook(self.fn(process_mesh=mesh))


class PrepareLayerOutput(PrepareLayerInput):
    """Adds the forward post-hook that `fn(process_mesh=mesh)` returns."""

    def apply(self, layer: Layer, mesh: ProcessMesh, names: list[str] | None = None) -> None:
        layer.register_forward_post_hook(self.fn(process_mesh=mesh))


class SequenceParallelBegin(_Plan):
    """Cuts the layer's output along the sequence, which `need_transpose` first makes its first axis."""

    _output = Shard(0)

    def __init__(self, need_transpose: bool = True) -> None:
        self._swaps = False, need_transpose


class SequenceParallelEnd(_Plan):
    """Undoes `SequenceParallelBegin` on the layer's input."""

    _input = Replicate()

    def __init__(self, need_transpose: bool = True) -> None:
        self._swaps = need_transpose, False


class SequenceParallelEnable(_Plan):
    """Runs this one layer on runs of the sequence."""

    _input, _output, _swaps = Shard(0), Replicate(), (True, True)


class SequenceParallelDisable(_Plan):
    """Runs this one layer on the whole sequence."""

    _input, _output = Replicate(), Shard(0)

    def __init__(self, need_transpose: bool = True) -> None:
        self._swaps = need_transpose, need_transpose


def _matches(pattern: str, name: str) -> bool:
    """`*` stands for one part of a dotted name. Otherwise the pattern is a regular expression."""
    if "*" in pattern and pattern.count(".") == name.count(".") and fnmatch.fnmatchcase(name, pattern):
        return True
    return not pattern.startswith("*") and ".*." not in pattern and re.fullmatch(pattern, name) is not None


def _stage_meshes(model: Layer, mesh: ProcessMesh, split: Any) -> dict[str, ProcessMesh]:
    """The mesh of each layer, by name. Layers are taken to run in the order in which they were added."""
    names = [name for name, _ in model.named_sublayers(include_self=True)]
    if not split:
        return dict.fromkeys(names, mesh)
    stages = mesh.get_dim_size("pp")
    if not isinstance(split, dict):
        prefixes = [split] if isinstance(split, str) else split
        blocks = [name for name in names if name.rpartition(".")[0] in prefixes]
        split = {blocks[len(blocks) * stage // stages - 1]: SplitPoint.END for stage in range(1, stages) if blocks}
    starts = [
        at + (point is SplitPoint.END) * sum(x == name or x.startswith(f"{name}.") for x in names)
        for pattern, point in split.items()
        for at, name in enumerate(names)
        if _matches(pattern, name)
    ]
    if len(starts) < stages - 1:
        raise ValueError(f"parallelize: split_spec finds {len(starts)} places to cut, too few for {stages} stages")
    meshes = {
        name: mesh.get_mesh_with_dim("pp", sum(x <= at for x in starts) % stages) for at, name in enumerate(names)
    }
    for name, layer in list(model.named_sublayers()):
        layer.register_forward_pre_hook(lambda _, inputs, to=meshes[name]: tuple(_moved(x, to) for x in inputs))
    return meshes


def _moved(x: Any, mesh: ProcessMesh) -> Any:
    if not isinstance(x, Tensor) or x.process_mesh in (None, mesh):
        return x
    return api.reshard(x, mesh, x.placements if x.process_mesh.shape == mesh.shape else [])


def parallelize_model(model: Layer, mesh: ProcessMesh | None = None, config: dict[str, Any] | None = None) -> Layer:
    global has_parallelized_model
    config, mesh = config or {}, mesh or get_mesh()
    if unknown := [key for key in config.keys() - {"cp_config", "dp_config", "mp_config", "pp_config"} if config[key]]:
        raise NotImplementedError(f"parallelize: {unknown[0]} is not supported")
    if mesh is None:
        raise ValueError("parallelize: pass a mesh, or call set_mesh")
    meshes = _stage_meshes(model, mesh, (config.get("pp_config") or {}).get("split_spec"))
    layers = dict(model.named_sublayers(include_self=True))
    for name, layer in layers.items():
        for param in layer.parameters(include_sublayers=False):
            param.initialize()
            if not param.is_dist():
                api.lay_out(param, meshes[name], [])
    listed = [(config.get(key) or {}).get("parallelize_plan") or {} for key in ("mp_config", "cp_config")]
    for pattern, plans in [pair for each in listed for pair in each.items()]:
        owner, _, last = pattern.rpartition(".")
        for name, layer in layers.items():
            names = [last] if last in layer._parameters and _matches(owner, name) else None
            if names or _matches(pattern, name):
                for plan in plans if isinstance(plans, list) else [plans]:
                    plan.apply(layer, meshes[name], names)
    has_parallelized_model = True
    return model


def parallelize_optimizer(optimizer: Any, mesh: ProcessMesh | None = None, config: Any = None) -> Any:
    level = int(((config or {}).get("dp_config") or {}).get("sharding_level") or 0)
    stage = (None, api.ShardingStage1, api.ShardingStage2, api.ShardingStage3)[level]
    return api.shard_optimizer(optimizer, stage and stage("dp", mesh))


def parallelize(
    model: Layer, optimizer: Any = None, mesh: ProcessMesh | None = None, config: dict[str, Any] | None = None
) -> tuple[Layer, Any]:
    """Lay `model` and `optimizer` out on a mesh whose axes are among "dp", "mp", "sep" and "pp".

    `config` may hold `dp_config["sharding_level"]`, `pp_config["split_spec"]`, and a "parallelize_plan" in each of
    `mp_config` and `cp_config`.
    """
    model = parallelize_model(model, mesh, config)
    return model, None if optimizer is None else parallelize_optimizer(optimizer, mesh, config)
