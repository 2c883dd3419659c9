"""Loops whose body is a `with` block. It is recorded once, and its graph is run for each pass."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import paddle
from paddle.static.nn.sequence_lod import lengths_of, size_from
from paddle.static.nn.steps import scan
from yuloh.core.dtypes import as_dtype
from yuloh.core.op import primitive
from yuloh.core.sizes import substitute
from yuloh.core.spec import Spec
from yuloh.core.state import STATE, using
from yuloh.core.tensor import Tensor, storage_of
from yuloh.formats.lowering import LOWERINGS
from yuloh.graph.control_ops import while_
from yuloh.graph.regions import Region, RegionBuilder, held_by, put_in
from yuloh.graph.replay import replay
from yuloh.ops import sequence
from yuloh.ops.creation import constant, full
from yuloh.ops.rerun import define_by_function


def region_builder(owner: object, kind: type[RegionBuilder] = RegionBuilder) -> RegionBuilder:
    if STATE.recorder is None:
        raise RuntimeError(f"{type(owner).__name__} builds part of a Program; in eager mode, use a Python loop")
    return kind()


class _LoopBuilder(RegionBuilder):
    def content(self, var: Any) -> Any:
        """The block may yet write to an outer tensor that it has read, so none of them counts as a constant."""
        return None if var in self.lifted else super().content(var)


class While:
    """Repeats its `block` while `cond` holds. The block changes `cond`, and other outer tensors, in place."""

    def __init__(self, cond: Tensor, is_test: bool = False, name: str | None = None) -> None:
        if not isinstance(cond, Tensor) or cond.dtype is not paddle.bool or cond.spec.size != 1:
            raise TypeError(f"While: cond must be a tensor of one boolean, not {cond!r}")
        self._cond = cond

    @contextmanager
    def block(self) -> Iterator[None]:
        builder = region_builder(self, _LoopBuilder)
        with builder.recording():
            yield
            holders = [holder for holder, _ in builder.written.values()]
            if not all(isinstance(holder, Tensor) for holder in holders):
                raise NotImplementedError("While: the block cannot write to an array; use while_loop for that")
            outputs = [builder.holds(holder) for holder in (self._cond, *holders)]
        with using(recorder=builder):
            builder.carried = [builder.var(holder) for holder in holders]
        if [var.spec for var in builder.carried] != [x.spec for x in outputs[1:]] or len(set(builder.carried)) < len(
            holders
        ):
            raise ValueError("While: the block must write to distinct tensors, and keep their shapes and types")
        for var in builder.carried:
            del builder.lifted[var]
        region, lifted = builder.finish(outputs)
        for holder, value in zip(
            holders, while_(held_by(self._cond), *map(held_by, holders), *lifted, regions=(region,))
        ):
            put_in(holder, value)


@primitive()
def scan_steps(*operands: Spec, regions: tuple[Region], stepped: int, remembered: int) -> list[Spec]:
    """Runs the region on each step of the first operands, and stacks its results but for the first few, its memory."""
    outputs = regions[0].graph.outputs[remembered:]
    return [
        Spec((operands[0].shape[0], *substitute(var.spec.shape, regions[0].bound)), var.spec.dtype) for var in outputs
    ]


def _run_steps(*operands: Tensor, regions: tuple[Region], stepped: int, remembered: int) -> list[Tensor]:
    (body,), values = regions, list(operands)

    def step(slices: list[Tensor], memories: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        results = replay(body.graph, [*slices, *memories, *values[stepped + remembered :]], body.bound)
        for position in body.graph.keys if STATE.recorder is None else ():  # a saved model draws its own numbers
            values[position] = values[position] + constant([1, 0])
        return results[:remembered], results[remembered:]

    return scan(step, values[:stepped], values[stepped : stepped + remembered])


define_by_function(scan_steps, _run_steps)
LOWERINGS[scan_steps] = _run_steps


class StaticRNN:
    """Runs its `step` block along the first axis of each `step_input`. Calling it gives the stacked outputs."""

    _builder: RegionBuilder

    def __init__(self, name: str | None = None) -> None:
        self._inputs: list[tuple[Tensor, Any]] = []  # each outer tensor, with its variable in the block
        self._memories: list[tuple[Tensor, Any]] = []
        self._updates: dict[Any, Tensor] = {}
        self._outputs: list[Tensor] = []
        self._results: list[Tensor] = []

    @contextmanager
    def step(self) -> Iterator[None]:
        self._builder = builder = region_builder(self)
        with builder.recording():
            yield
        if not self._inputs or builder.written or any(var not in self._updates for _, var in self._memories):
            raise ValueError(
                f"{type(self).__name__}: the block needs a step_input, must update each memory, and cannot write to "
                "outer tensors"
            )
        outer, builder.carried = map(list, zip(*self._inputs, *self._memories))
        region, lifted = builder.finish([*[self._updates[var] for _, var in self._memories], *self._outputs])
        counts = {"stepped": len(self._inputs), "remembered": len(self._memories)}
        self._results = [self._shaped(x) for x in scan_steps(*outer, *lifted, regions=(region,), **counts)]

    def _shaped(self, stacked: Tensor) -> Tensor:
        return stacked

    def _outside(self) -> Any:
        return using(recorder=self._builder.parent)

    def step_input(self, x: Tensor) -> Tensor:
        """This step's part of `x`."""
        part = self._builder.carry(Spec(x.dims[1:], x.dtype))
        self._inputs.append((x, storage_of(part)))
        return part

    def _remember(self, init: Tensor | None, shape: Any, value: float, dtype: Any) -> Tensor:
        with self._outside():
            init = full(shape=tuple(shape), value=value, dtype=as_dtype(dtype)) if init is None else init
        memory = self._builder.carry(init.spec)
        self._memories.append((init, storage_of(memory)))
        return memory

    def memory(
        self,
        init: Tensor | None = None,
        shape: Any = None,
        batch_ref: Any = None,
        init_value: float = 0.0,
        init_batch_dim_idx: int = 0,
        ref_batch_dim_idx: int = 1,
    ) -> Tensor:
        """What the last step gave to `update_memory`: at first `init`, or `init_value` for the batch of `batch_ref`."""
        if init is not None:
            return self._remember(init, None, 0, None)
        if shape is None or batch_ref is None:
            raise ValueError("StaticRNN.memory: needs init, or shape and batch_ref")
        whole, shape = next((x for x, var in self._inputs if var is storage_of(batch_ref)), batch_ref), list(shape)
        shape[init_batch_dim_idx] = whole.dims[ref_batch_dim_idx]
        return self._remember(None, shape, init_value, whole.dtype)

    def update_memory(self, mem: Tensor, var: Tensor) -> None:
        """Hand `var` to the next step as `mem`."""
        self._updates[storage_of(mem)] = var

    def output(self, *outputs: Tensor) -> None:
        """Keep these from each step."""
        self._outputs += outputs

    step_output = output

    def __call__(self) -> Any:
        return self._results[0] if len(self._results) == 1 else self._results


class DynamicRNN(StaticRNN):
    """`StaticRNN` over LoD sequences. Every step has a row for each sequence, in their own order."""

    block = StaticRNN.step

    def step_input(self, x: Tensor, level: int = 0) -> Tensor:
        """The next row of each sequence of `x`."""
        if level:
            raise NotImplementedError("DynamicRNN: steps through the innermost sequences only")
        with self._outside():
            if not self._inputs:
                self._lengths, self._rows = lengths_of("DynamicRNN", x), x.dims[0]
                self._steps = size_from(self._lengths.max())
            steps = sequence.padded(x, self._lengths, self._steps).moveaxis(1, 0)
        return super().step_input(steps)

    def static_input(self, x: Tensor) -> Tensor:
        """`x` itself, as no step drops or reorders sequences."""
        return x

    def memory(  # type: ignore[override]
        self,
        init: Tensor | None = None,
        shape: Any = None,
        value: float = 0.0,
        need_reorder: bool = False,
        dtype: Any = "float32",
    ) -> Tensor:
        """What the last step gave to `update_memory`: at first `init`, or for each sequence `value` in `shape`."""
        if not self._inputs or (init is None and shape is None):
            raise ValueError("DynamicRNN.memory: comes after step_input, and needs init or shape")
        return self._remember(init, [self._lengths.dims[0], *(shape or ())], value, dtype)

    def _shaped(self, stacked: Tensor) -> Tensor:
        return sequence.packed(stacked.moveaxis(0, 1), self._lengths, self._rows)
