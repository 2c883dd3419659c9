"""The settings of a `DistModel`."""

from __future__ import annotations

from typing import Any

from paddle.distributed.fleet.base.distributed_strategy import Settings

_SECTIONS = "amp dp_optimization fused_passes gradient_merge mp_optimization pipeline recompute sharding".split()


class Strategy(Settings):
    """Sections of options, each off until its `enable` is set. Trainers keep their settings here.

    >>> paddle.distributed.Strategy({"sharding": {"enable": True}}).sharding.enable
    True
    """

    def __init__(self, config: dict[str, Any] | None = None) -> None:
        super().__init__({name: Settings(enable=False) for name in _SECTIONS})
        self.full_graph = True
        self.amp.update(dtype="float16", level="o1", custom_white_list=[], custom_black_list=[], use_promote=True)
        self.amp.update(init_loss_scaling=32768.0, incr_ratio=2.0, decr_ratio=0.8, use_dynamic_loss_scaling=True)
        self.amp.update(incr_every_n_steps=1000, decr_every_n_nan_or_inf=2)
        self.sharding.update(stage=1, degree=8)
        self.gradient_merge.update(k_steps=1, avg=True)
        self.pipeline.update(schedule_mode="1F1B", micro_batch_size=1, accumulate_steps=1)
        self.merge(config or {})
