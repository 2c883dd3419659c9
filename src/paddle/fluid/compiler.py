"""Running one program on several places. One run already uses every core, so these run it once on all the data."""

from __future__ import annotations

from typing import Any

import numpy as np

import paddle
from paddle.static import BuildStrategy as BuildStrategy
from paddle.static import CompiledProgram as CompiledProgram


class ExecutionStrategy:
    """Holds Paddle's switches for threads and scopes, which cannot change a result."""


class ParallelExecutor:
    """An `Executor` for one program and one scope."""

    device_count = 1

    def __init__(
        self,
        use_cuda: bool,
        loss_name: str | None = None,
        main_program: Any = None,
        share_vars_from: ParallelExecutor | None = None,
        exec_strategy: Any = None,
        build_strategy: Any = None,
        num_trainers: int = 1,
        trainer_id: int = 0,
        scope: Any = None,
    ) -> None:
        if (num_trainers, trainer_id) != (1, 0):
            raise NotImplementedError("ParallelExecutor: runs in one process; for several, use paddle.DataParallel")
        self._executor = paddle.static.Executor(paddle.CUDAPlace(0) if use_cuda else paddle.CPUPlace())
        self._program = main_program or paddle.static.default_main_program()
        self._scope: Any = scope or (share_vars_from._scope if share_vars_from else paddle.static.global_scope())

    def run(self, fetch_list: Any, feed: Any = None, feed_dict: Any = None, return_numpy: bool = True) -> list[Any]:
        """As when Paddle joins the results of its places, each array has at least one axis."""
        feed = feed_dict if feed is None else feed
        fetched = self._executor.run(self._program, feed, fetch_list, scope=self._scope, return_numpy=return_numpy)
        return list(map(np.atleast_1d, fetched)) if return_numpy else fetched

    def drop_local_exe_scopes(self) -> None:
        """A run keeps no intermediate tensor, so there is nothing to drop."""
