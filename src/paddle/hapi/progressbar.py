"""Lines of progress, in the form that Paddle's logs have."""

from __future__ import annotations

import sys
import time
from typing import Any

import numpy as np


def _shown(value: Any) -> str:
    return " ".join(f"{x:.4f}" if abs(x) > 1e-3 else f"{x:.4e}" for x in np.ravel(value))


class ProgressBar:
    """Progress through `num` steps. With `verbose` 1, a terminal gets one line that is redrawn."""

    def __init__(self, num: int | None = None, width: int = 30, verbose: int = 1) -> None:
        self._num, self._width, self._verbose = num, width, verbose
        self._started, self._drawn, self._open = time.perf_counter(), 0, False

    def update(self, current_num: int, values: Any = (), last: bool = False) -> None:
        """Show the step, and each name with its value."""
        if self._verbose and current_num > self._drawn:
            line = f"step {current_num:{len(str(self._num))}}/{self._num}" if self._num else f"step {current_num}"
            if self._verbose == 1 and self._num:
                line += f" [{'=' * (self._width * current_num // self._num):.<{self._width}}]"
            pace = (time.perf_counter() - self._started) / current_num
            unit, scale = ("s", 1) if pace >= 1 else ("ms", 1e3) if pace >= 1e-3 else ("us", 1e6)
            parts = [line, *[f"{name}: {_shown(value)}" for name, value in values], f"{pace * scale:.0f}{unit}/step"]
            self._drawn, self._open = current_num, self._verbose == 1 and sys.stdout.isatty()
            print("\r" * self._open + " - ".join(parts), end="\x1b[K" if self._open else "\n", flush=True)
        if last and self._open:
            print()
