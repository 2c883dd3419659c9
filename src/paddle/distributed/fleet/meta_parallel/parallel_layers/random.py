"""Another name for `fleet.layers.mpu.random`."""

from paddle.distributed.fleet.layers.mpu.random import (
    RNGStatesTracker,
    get_rng_state_tracker,
    model_parallel_random_seed,
)

__all__ = ["RNGStatesTracker", "get_rng_state_tracker", "model_parallel_random_seed"]
