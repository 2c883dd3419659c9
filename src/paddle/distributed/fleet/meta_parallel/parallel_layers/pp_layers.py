"""A model as a list of layers, of which each stage of a pipeline builds its own."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

from paddle.distributed.communication.group import Group, group_of
from paddle.distributed.fleet.base import topology as topologies
from paddle.distributed.fleet.recompute import recompute
from paddle.distributed.parallel import broadcast_tensors
from paddle.distributed.reducer import reduce_gradients
from paddle.nn import Layer, LayerDict
from yuloh.core.tensor import Tensor


class LayerDesc:
    """A layer's class and arguments, to be built by the stage that needs it."""

    def __init__(self, layer_func: type[Layer], *inputs: Any, **kwargs: Any) -> None:
        if not (isinstance(layer_func, type) and issubclass(layer_func, Layer)):
            raise TypeError(f"LayerDesc: needs a subclass of Layer, not {layer_func!r}")
        self.layer_func, self.inputs, self.kwargs = layer_func, inputs, kwargs

    def build_layer(self, **extra_kwargs: Any) -> Layer:
        return self.layer_func(*self.inputs, **self.kwargs | extra_kwargs)

    def __repr__(self) -> str:
        arguments = [*map(repr, self.inputs), *[f"{name}={value!r}" for name, value in self.kwargs.items()]]
        return f"{self.layer_func.__name__}({', '.join(arguments)})"


class SharedLayerDesc(LayerDesc):
    """A layer whose weight is tied to those of the same `key`. `forward_func(layer, x)` replaces its forward pass."""

    def __init__(
        self,
        key: str,
        layer_func: type[Layer],
        forward_func: Callable[..., Any] | None = None,
        shared_weight_attr: str | Sequence[str] = "weight",
        *inputs: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(layer_func, *inputs, **kwargs)
        self.layer_name, self.forward_func = key, forward_func
        self.shared_weight_attr = [shared_weight_attr] if isinstance(shared_weight_attr, str) else shared_weight_attr


class LocalSharedLayerDesc(SharedLayerDesc):
    """`SharedLayerDesc` for layers that fall in one stage."""


class PipelineLayerChunk(Layer):
    """One of the runs of layers that a stage holds when the pipeline has virtual stages."""


def _boundaries(layers: Sequence[Any], count: int, method: Any) -> list[int]:
    """Where each of `count` runs starts, and the last one ends."""
    if not isinstance(method, str):
        found = [*method, len(layers)][: count + 1]
        if len(found) != count + 1 or found[0] != 0 or found[-1] != len(layers) or found != sorted(found):
            raise ValueError(f"PipelineLayer: seg_method {method} must list where each of {count} stages starts")
        return found
    if method == "uniform":
        marked = list(range(len(layers)))
    elif method.startswith("layer:"):
        kinds = [x.layer_func if isinstance(x, LayerDesc) else x if hasattr(x, "__name__") else type(x) for x in layers]
        marked = [i for i, kind in enumerate(kinds) if re.search(method[6:], kind.__name__, re.IGNORECASE)]
    else:
        raise ValueError(f"PipelineLayer: seg_method must be 'uniform', 'layer:NAME' or a list, not {method!r}")
    if len(marked) < count:
        raise ValueError(f"PipelineLayer: {method!r} finds {len(marked)} layers, too few for {count} stages")
    share, extra = divmod(len(marked), count)
    ends = [share * part + max(0, part - count + extra) for part in range(1, count)]
    return [0, *[marked[end - 1] + 1 for end in ends], len(layers)]


def _run(functions: Sequence[Callable[..., Any]], value: Any) -> Any:
    for function in functions:
        value = function(value)
    return value


class PipelineLayer(Layer):
    """This stage's part of `layers`, each of which takes what the one before returns.

    Every `recompute_interval` layers are recomputed together. With `num_virtual_pipeline_stages`, the stages take
    turns, so that each holds that many runs.
    """

    def __init__(
        self,
        layers: Sequence[Any],
        num_stages: int | None = None,
        topology: Any = None,
        loss_fn: Any = None,
        seg_method: Any = "uniform",
        recompute_interval: int = 0,
        recompute_ctx: Any = None,
        num_virtual_pipeline_stages: int | None = None,
        use_cudagraph: bool = False,
        use_dualpipev: bool = False,
    ) -> None:
        super().__init__()
        hcg = topologies._HYBRID_PARALLEL_GROUP
        self._stages = Group(0, -1, [0]) if hcg is None else hcg.get_pipe_parallel_group()
        asked = topology.get_dim("pipe") if num_stages is None and topology is not None else num_stages
        if asked != self._stages.nranks:
            raise ValueError(f"PipelineLayer: has {asked} stages, but fleet.init's pp_degree is {self._stages.nranks}")
        if use_dualpipev:
            raise NotImplementedError("PipelineLayer: use_dualpipev is not supported")
        self._topo = topology or (hcg and hcg.topology())
        self._layers_desc, self._num_stages, self._stage_id = list(layers), self._stages.nranks, self._stages.rank
        self._loss_fn = list(loss_fn) if isinstance(loss_fn, (list, tuple)) else [loss_fn]
        self._recompute_interval = recompute_interval
        self._num_virtual_pipeline_stages = num_virtual_pipeline_stages or 1
        self.segment_parts = _boundaries(layers, self._num_stages * self._num_virtual_pipeline_stages, seg_method)
        self.shared_layers = LayerDict()
        spans = list(zip(self.segment_parts, self.segment_parts[1:]))[self._stage_id :: self._num_stages]
        self._chunks = [self._build(*span) for span in spans]
        self.run_function = [function for chunk in self._chunks for function in chunk]
        self._tied = self._tie()
        self._synchronize_shared_weights()

    def _build(self, start: int, end: int) -> list[Callable[..., Any]]:
        is_virtual = self._num_virtual_pipeline_stages > 1
        owner = self.add_sublayer(str(start), PipelineLayerChunk()) if is_virtual else self
        functions = []
        for index, item in enumerate(self._layers_desc[start:end], start):
            if isinstance(item, SharedLayerDesc):
                if item.layer_name not in self.shared_layers:
                    self.shared_layers[item.layer_name] = item.build_layer()
                layer = self.shared_layers[item.layer_name]
                item = layer if item.forward_func is None else functools.partial(item.forward_func, layer)
            else:
                item = item.build_layer() if isinstance(item, LayerDesc) else item
                if isinstance(item, Layer):
                    owner.add_sublayer(str(index - start * is_virtual), item)
            functions.append(item)
        return functions

    def _tie(self) -> list[tuple[list[Tensor], Group]]:
        """Each set of tied weights, with the stages that hold it."""
        uses: dict[str, dict[int, SharedLayerDesc]] = {}
        for index, item in enumerate(self._layers_desc):
            if isinstance(item, SharedLayerDesc):
                uses.setdefault(item.layer_name, {}).setdefault(self.get_stage_from_index(index), item)
        tied = []
        for key, stages in uses.items():
            if len(stages) > 1 and self._stage_id in stages:
                group = group_of(tuple(self._stages.ranks[stage] for stage in sorted(stages)))
                weights = [getattr(self.shared_layers[key], name) for name in stages[self._stage_id].shared_weight_attr]
                for weight in weights:
                    weight.is_firstly_shared = group.rank == 0
                tied.append((weights, group))
        return tied

    def _synchronize_shared_weights(self) -> None:
        for weights, group in self._tied:
            broadcast_tensors(weights, group, 0)

    def get_stage_from_index(self, layer_idx: int) -> int:
        return (sum(start <= layer_idx for start in self.segment_parts) - 1) % self._num_stages

    def get_num_virtual_stages(self) -> int:
        return self._num_virtual_pipeline_stages

    def allreduce_shared_weight_gradients(self) -> None:
        for weights, group in self._tied:
            reduce_gradients(weights, group, 1.0)

    def forward(self, input: Any, chunk_id: int | None = None) -> Any:
        functions, step = self.run_function if chunk_id is None else self._chunks[chunk_id], self._recompute_interval
        if not (step and self.training):
            return _run(functions, input)
        for start in range(0, len(functions), step):
            input = recompute(_run, functions[start : start + step], input)
        return input
