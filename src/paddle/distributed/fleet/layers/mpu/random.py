"""Named random streams, so that ranks that split a layer draw different numbers for it, and the same elsewhere."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from paddle.distributed.fleet.base import topology
from paddle.framework.random import GeneratorState
from paddle.nn import functional as F
from yuloh.core import random
from yuloh.core.tensor import Tensor

MODEL_PARALLEL_RNG = "model_parallel_rng"


class RNGStatesTracker:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.states_: dict[str, Any] = {}
        self.seeds_: set[int] = set()

    def add(self, name: str, seed: int) -> None:
        if name in self.states_ or seed in self.seeds_:
            raise ValueError(f"there is already a random stream named {name!r}, or one with the seed {seed}")
        self.seeds_.add(seed)
        self.states_[name] = GeneratorState(int(seed) % (1 << 63), 0)

    def get_states_tracker(self) -> dict[str, Any]:
        return {name: tuple(state) for name, state in self.states_.items()}

    def set_states_tracker(self, states: dict[str, Any]) -> None:
        self.states_ = dict(states)

    @contextmanager
    def rng_state(self, name: str = MODEL_PARALLEL_RNG) -> Iterator[None]:
        """Draw from the stream `name` inside the block."""
        if name not in self.states_:
            raise ValueError(f"there is no random stream {name!r}; add it first")
        before, random.DEFAULT.state = random.DEFAULT.state, tuple(self.states_[name])
        try:
            yield
        finally:
            self.states_[name], random.DEFAULT.state = random.DEFAULT.state, before


_TRACKER = RNGStatesTracker()


def get_rng_state_tracker() -> RNGStatesTracker:
    return _TRACKER


def model_parallel_random_seed(seed: int | None = None) -> None:
    """Give the ranks that split each layer one common stream, and each a stream of its own."""
    group, hcg = topology.model_group(), topology._HYBRID_PARALLEL_GROUP
    if seed is not None:
        random.DEFAULT.seed(seed)
    random.DEFAULT.state = group.process_group.broadcast_object(random.DEFAULT.state, 0)
    _TRACKER.reset()
    stage = 0 if hcg is None else hcg.stage_id
    _TRACKER.add(MODEL_PARALLEL_RNG, random.DEFAULT.state[0] + 1 + group.rank + stage * group.nranks)


def dropout(
    x: Tensor,
    p: float = 0.5,
    axis: Any = None,
    rng_name: str | None = None,
    training: bool = True,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """Dropout that draws from the stream `rng_name`."""
    with nullcontext() if rng_name is None else _TRACKER.rng_state(rng_name):
        return F.dropout(x, p, axis, training=training, mode=mode)
