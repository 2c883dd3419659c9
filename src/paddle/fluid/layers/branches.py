"""Branches whose bodies are `with` blocks."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import paddle
from paddle.fluid.layers.blocks import region_builder
from yuloh.core.tensor import Tensor
from yuloh.graph import control_flow
from yuloh.graph.control_ops import predicate
from yuloh.graph.regions import held_by, put_in
from yuloh.graph.replay import replay


class Switch:
    """Runs the first `case` whose condition holds, or else the `default`. Its block writes to outer tensors."""

    def __init__(self, name: str | None = None) -> None:
        self._open: Tensor | None = None  # whether no case so far was taken

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._open = None

    def case(self, condition: Tensor) -> Any:
        holds, before = predicate(condition).reshape([]), self._open
        self._open = ~holds if before is None else before & ~holds
        return self._block(holds.clone() if before is None else before & holds)

    def default(self) -> Any:
        if self._open is None:
            raise ValueError("Switch: default must come after a case")
        return self._block(self._open)

    @contextmanager
    def _block(self, is_taken: Tensor) -> Iterator[None]:
        builder = region_builder(self)
        with builder.recording():
            yield
            holders = [holder for holder, _ in builder.written.values()]
            if not all(isinstance(holder, Tensor) for holder in holders):
                raise NotImplementedError("Switch: a block cannot write to an array; use cond for that")
            outputs = list(map(builder.holds, holders))
        region, lifted = builder.finish(outputs)
        values = control_flow.cond(
            is_taken, lambda: replay(region.graph, lifted, region.bound), lambda: list(map(held_by, holders))
        )
        for holder, value in zip(holders, values):
            put_in(holder, value)


class IfElse:
    """Sends the rows where `cond` holds through one block, and the others through another. Calling it joins them."""

    def __init__(self, cond: Tensor, name: str | None = None) -> None:
        if not isinstance(cond, Tensor) or cond.dtype is not paddle.bool:
            raise TypeError(f"IfElse: cond must be a tensor with a boolean for each row, not {cond!r}")
        self._rows = {side: paddle.nonzero(cond.flatten() == side).flatten() for side in (True, False)}
        self._outputs: dict[bool, list[Tensor]] = {True: [], False: []}
        self._side: bool | None = None

    @contextmanager
    def _block(self, side: bool) -> Iterator[None]:
        self._side = side
        try:
            yield
        finally:
            self._side = None

    def true_block(self) -> Any:
        return self._block(True)

    def false_block(self) -> Any:
        return self._block(False)

    def _current(self) -> bool:
        if self._side is None:
            raise ValueError("IfElse: input and output belong inside true_block or false_block")
        return self._side

    def input(self, x: Tensor) -> Tensor:
        """This block's rows of `x`."""
        return x.index_select(self._rows[self._current()])

    def output(self, *outs: Tensor) -> None:
        self._outputs[self._current()] += outs

    def __call__(self) -> list[Tensor]:
        """Each output with its rows in their first order; or, if only one block has outputs, those."""
        first, second = self._outputs.values()
        if not (first or second) or (first and second and len(first) != len(second)):
            raise ValueError(f"IfElse: the blocks give {len(first)} and {len(second)} outputs")
        if not (first and second):
            return first or second
        order = paddle.concat(list(self._rows.values())).argsort()
        return [paddle.concat(pair).index_select(order) for pair in zip(first, second)]
