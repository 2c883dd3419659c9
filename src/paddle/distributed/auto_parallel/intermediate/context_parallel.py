"""The plans that cut a model's sequences along the mesh's axis "sep"."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddle.base.arguments import one_of
from paddle.distributed.auto_parallel.api import reshard
from paddle.distributed.auto_parallel.placement_type import Shard
from paddle.distributed.auto_parallel.process_mesh import ProcessMesh
from paddle.distributed.auto_parallel.ring_attention import along_sep, shard_seq_load_balance
from paddle.nn import Layer
from yuloh.core.tensor import Tensor
from yuloh.formats.checkpoints import convert_all


def _changed(value: Any, mesh: ProcessMesh, least_axes: int, change: Callable[[Tensor], Tensor]) -> Any:
    return convert_all(
        value,
        lambda x: isinstance(x, Tensor) and x.ndim >= least_axes,
        lambda x: change(x if x.is_dist() else reshard(x, mesh, [])),
    )


class PrepareContextParallel:
    """Cuts the layer's inputs, of [batch, length]. With "p2p" it reorders them, as `shard_seq_load_balance` does."""

    def __init__(self, backend: str = "p2p") -> None:
        self.backend = one_of(type(self).__name__, "backend", backend, ("p2p", "all2all"))

    def apply(self, layer: Layer, mesh: ProcessMesh, names: list[str] | None = None) -> None:
        if names:
            raise ValueError(f"{type(self).__name__} is a plan for a layer, not for its parameter {names[0]!r}")
        self._hook(layer, mesh)

    def _hook(self, layer: Layer, mesh: ProcessMesh) -> None:
        def cut(x: Tensor) -> Tensor:
            return shard_seq_load_balance(x, 1) if self.backend == "p2p" else along_sep(x, Shard(1))

        layer.register_forward_pre_hook(lambda _, *given: _changed(given, mesh, 2, cut), with_kwargs=True)


class ContextParallel(PrepareContextParallel):
    """For a layer that calls `scaled_dot_product_attention` on its inputs, of [batch, length, heads, size].

    With "all2all", ranks trade their runs of the sequence for some of the heads. With "p2p", the layer is called with
    `backend="p2p"`, which it must pass on.
    """

    def _hook(self, layer: Layer, mesh: ProcessMesh) -> None:
        def along(axis: int, value: Any) -> Any:
            return _changed(value, mesh, 3, lambda x: along_sep(x, Shard(axis)))

        if self.backend == "p2p":
            layer.register_forward_pre_hook(
                lambda _, args, kwargs: (args, kwargs | {"backend": "p2p"}), with_kwargs=True
            )
        else:
            layer.register_forward_pre_hook(lambda _, inputs: along(2, inputs))
            layer.register_forward_post_hook(lambda _, inputs, outputs: along(1, outputs))
