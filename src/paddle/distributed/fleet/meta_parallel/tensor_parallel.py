"""The wrappers of models in a hybrid job. Their gradients are shared by the optimizer."""

from __future__ import annotations

from typing import Any

from paddle.distributed.fleet.utils import hybrid_parallel_util as util
from paddle.distributed.parallel import Wrapper
from paddle.nn import Layer


class ShardingParallel(Wrapper):
    """Starts every copy of each parameter from the same values."""

    def __init__(self, layers: Layer, hcg: Any, strategy: Any = None) -> None:
        super().__init__(layers)
        self._hcg, self._strategy = hcg, strategy
        util.broadcast_mp_parameters(layers, hcg)
        util.broadcast_sep_parameters(layers, hcg)
        util.broadcast_sharding_parameters(layers, hcg)
        util.broadcast_dp_parameters(layers, hcg)
        if hcg.get_moe_sharding_parallel_world_size() > 1:
            util.broadcast_moe_sharding_parameters(layers, hcg)


class TensorParallel(ShardingParallel):
    """Also gives the ranks that split each layer the same inputs."""

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if self._strategy is None or self._strategy.hybrid_configs["mp_configs"].need_broadcast_data:
            util.broadcast_input_data(self._hcg, *inputs, **kwargs)
        return self._layers(*inputs, **kwargs)
