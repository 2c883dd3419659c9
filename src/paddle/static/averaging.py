"""Running averages of a Program's parameters."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from paddle.base.stages import stage
from paddle.nn.parameters import create_state
from paddle.pir.core import default_main_program
from paddle.utils import unique_name
from yuloh.core import mutation
from yuloh.core.state import using
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.movement import reshape


class ExponentialMovingAverage:
    """Averages the parameters of the default program. With `thres_steps`, the decay is lower in the first steps."""

    def __init__(self, decay: float = 0.999, thres_steps: Tensor | None = None, name: str | None = None) -> None:
        self._decay, self._thres_steps, self._program = decay, thres_steps, default_main_program()
        self._params = [x for x in self._program.all_parameters() if x.do_model_average is not False]
        self._averages = [
            create_state(unique_name.generate(f"{name or ''}{x.name}_ema"), x.dims, 0.0, x.dtype) for x in self._params
        ]
        # What an average of ones would be.
        self._mass = create_state(unique_name.generate("ema_mass"), [], 0.0, "float32")
        self._saved: dict[str, np.ndarray] = {}

    def update(self) -> None:
        """Add the averaging to the program, after its optimizer."""
        with using(grad_enabled=False), stage("optimize"):
            decay: Any = self._decay
            if self._thres_steps is not None:
                decay = ew.minimum(reshape((self._thres_steps + 1.0) / (self._thres_steps + 10.0), shape=()), decay)
            for average, value in [*zip(self._averages, self._params), (self._mass, 1.0)]:
                mutation.store(average, ew.to(average * decay + value * (1 - decay), average.dtype))

    @contextmanager
    def apply(self, executor: Any, need_restore: bool = True) -> Iterator[None]:
        """Put the averages, corrected for their start at zero, in place of the parameters for a block."""
        state = self._program.state_dict()
        self._saved = {x.name: np.array(state[x.name]) for x in self._params}
        if mass := np.array(state[self._mass.name]).item():
            self._program.set_state_dict(
                {x.name: np.array(state[y.name]) / mass for x, y in zip(self._params, self._averages)}
            )
        try:
            yield
        finally:
            if need_restore:
                self.restore(executor)

    def restore(self, executor: Any) -> None:
        """Give the parameters back the values that `apply` replaced."""
        self._program.set_state_dict(self._saved)
