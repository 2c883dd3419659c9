"""Running Programs."""

from __future__ import annotations

import enum
import functools
import math
import operator
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle.amp.auto_cast import gains_by
from paddle.base.core import DenseTensor
from paddle.base.places import as_place, device_at
from paddle.device import synchronize
from paddle.pir.core import Program, default_main_program
from paddle.pir.operation import Operation
from paddle.pir.scope import Scope, global_scope
from paddle.static import feeds
from paddle.static.rewriting import rewritten
from yuloh.core import random
from yuloh.core.dtypes import DType, float32
from yuloh.core.plugins import storage_on
from yuloh.core.state import using
from yuloh.core.storage import Storage
from yuloh.core.tensor import Tensor, repoint, storage_of, to_array
from yuloh.graph.ir import Graph, Node, Var
from yuloh.graph.replay import replay
from yuloh.graph.tensor_array import TensorArray
from yuloh.ops import elementwise as ew
from yuloh.ops.movement import reshape
from yuloh.runtime.executable import Executable

_RUNS_KEPT = 32  # for each program


class BuildStrategy:
    """Holds Paddle's switches for graph passes. They cannot change a result, and the planner makes its own choices."""

    ReduceStrategy = enum.Enum("ReduceStrategy", "AllReduce Reduce")


class CompiledProgram:
    """A Program. Every Program is compiled when it first runs, so this adds nothing."""

    def __init__(self, program_or_graph: Program, build_strategy: BuildStrategy | None = None) -> None:
        if not isinstance(program_or_graph, Program):
            raise TypeError(f"CompiledProgram: needs a Program, not {type(program_or_graph).__name__}")
        self._program = program_or_graph

    def with_data_parallel(self, loss_name: str | None = None, **hints: Any) -> CompiledProgram:
        """The same program: one run already uses every core."""
        return self


def _narrowed(graph: Graph, types: dict[Var, DType], device: Any) -> Graph:
    types = {var: dtype for var, dtype in types.items() if gains_by(device, dtype)}

    def operands(node: Node, given: list[Any]) -> list[Any]:
        dtype = types.get(node.outputs[0]) if node.outputs else None
        return [ew.to(x, dtype) if dtype and x is not None and x.dtype is float32 else x for x in given]

    return rewritten(graph, operands) if types else graph


class _Run:
    """A program, ready for one list of fetches in one scope."""

    def __init__(self, program: Program, fetches: Sequence[Any], scope: Scope, prune: bool, with_lod: bool) -> None:
        updates = [x for x in fetches if isinstance(x, Operation)]
        self.groups = [self._parts(program, x, with_lod) for x in fetches if not isinstance(x, Operation)]
        self.arrays = [isinstance(x, TensorArray) for x in fetches if not isinstance(x, Operation)]
        self.plain = not with_lod and True not in self.arrays
        self.graph = program.to_graph(
            functools.reduce(operator.iadd, self.groups, []), scope, updates if prune and updates else None
        )
        self.rates = [(scope._held(rate.name), rate) for rate in program._rates]
        self.narrowed = program._narrowed
        self.changes = scope._changes[0]
        self.executable: Executable | None = None

    @staticmethod
    def _parts(program: Program, fetch: Any, with_lod: bool) -> list[Any]:
        if isinstance(fetch, TensorArray):
            return [] if fetch.length == 0 else [fetch.data, fetch.shapes]
        value = program.global_block().var(fetch) if isinstance(fetch, str) else fetch
        return [value, *(program._builder.lod_of(value) if with_lod else ())]

    def __call__(self, feed: dict[str, Any], device: Any) -> list[Tensor]:
        graph = self.graph
        inputs = [feeds.fed(var, feed) for var in graph.inputs]
        for x, var in zip(inputs, graph.inputs):
            if x.ndim != var.spec.ndim:
                return self._run_at_other_rank(inputs, device)
        return self._run(inputs, device)

    @functools.cached_property
    def _elementwise(self) -> feeds.ElementwisePart:
        return feeds.ElementwisePart(self.graph)

    def _run_at_other_rank(self, given: list[Tensor], device: Any) -> list[Tensor]:
        """Paddle runs a program on the shapes that it is fed. Here only its elementwise results follow those."""
        inputs = [feeds.in_rank(x, var.spec) for x, var in zip(given, self.graph.inputs)]
        fits = all(x.ndim == var.spec.ndim for x, var in zip(inputs, self.graph.inputs))
        if not fits and self._elementwise.is_whole:
            return self._elementwise.run(given)
        outputs = self._run(inputs, device)
        for position, shape in self._elementwise.shapes(given).items():
            # A column and a vector of one length would broadcast to a square, which the program cannot have meant.
            if math.prod(shape) == outputs[position].spec.size:
                with using(recorder=None):
                    outputs[position] = reshape(outputs[position], shape=shape)
        return outputs

    def _run(self, inputs: list[Tensor], device: Any) -> list[Tensor]:
        graph = self.graph
        for held, rate in self.rates:
            if held is not None and (value := rate.due()) is not None:
                storage_of(held).write(Storage(np.full(held.dims, value, held.dtype.numpy)))
        if not (graph.inputs or graph.outputs):  # a startup program is not worth planning
            with using(recorder=None, grad_enabled=False, autocast=None):
                return replay(graph, inputs)
        if self.executable is None:
            self.executable = Executable(_narrowed(graph, self.narrowed, device))
        if device is not None:
            for x in graph.captured.values():  # as in Paddle, a scope's tensors move to where they are used
                repoint(x, storage_on(device, x))
        return self.executable.run(inputs, device=device)

    def regrouped(self, outputs: list[Tensor], return_numpy: bool) -> list[Any]:
        found = iter(outputs)
        results: list[Any] = []
        for group, is_array in zip(self.groups, self.arrays):
            parts = [next(found) for _ in group]
            if is_array:
                data, shapes = map(to_array, parts) if parts else (np.empty(0), np.empty((0, 0), int))
                results.append(
                    [part.reshape(shape) for part, shape in zip(np.split(data, shapes.prod(1).cumsum()), shapes)]
                )
            elif return_numpy:
                results.append(to_array(parts[0]))
            else:
                results.append(dense := DenseTensor(parts[0]))
                dense.set_recursive_sequence_lengths(map(to_array, parts[1:]))
        return results


def _identity(fetch: Any) -> Any:
    """What changes when a fetch comes to mean something else."""
    if not isinstance(fetch, TensorArray):
        return fetch
    return fetch, storage_of(fetch.data) if isinstance(fetch.data, Tensor) else None


def _flat_fetches(fetch_list: Any) -> list[Any]:
    if isinstance(fetch_list, (list, tuple)):
        return [fetch for item in fetch_list for fetch in ([item] if isinstance(item, Tensor) else _flat_fetches(item))]
    if not isinstance(fetch_list, (Tensor, str, Operation, TensorArray)):
        raise TypeError(f"Executor.run: can fetch values and their names, but not {fetch_list!r}")
    return [fetch_list]


class Executor:
    """Runs Programs on `place`."""

    def __init__(self, place: Any = None) -> None:
        self.place = as_place(place)
        self._device = device_at(self.place)
        self._closed = False

    def close(self) -> None:
        self._closed = True

    def flush(self) -> None:
        """Wait for the device to finish the runs so far."""
        if self._device is not None:
            synchronize(self.place)

    def run(
        self,
        program: Any = None,
        feed: Any = None,
        fetch_list: Any = None,
        feed_var_name: str = "feed",
        fetch_var_name: str = "fetch",
        scope: Scope | None = None,
        return_numpy: bool = True,
        use_program_cache: bool = False,
        use_prune: bool = False,
    ) -> list[Any]:
        """Compute `fetch_list` from the arrays in `feed`, and make the program's updates to the state in `scope`.

        Inputs that nothing needs may be left out. With `use_prune`, only the optimizer operations in `fetch_list`
        run, if it has any. What is prepared for a run is always cached.
        """
        program = default_main_program() if program is None else getattr(program, "_program", program)
        if self._closed:
            raise RuntimeError("this Executor is closed")
        if not isinstance(program, Program):
            raise TypeError(f"Executor.run: needs a Program, not {type(program).__name__}")
        if type(feed) is not dict:
            feed = _as_feed(feed)
        for reader in program._readers:
            feed = reader() | feed
        fetches, scope = _flat_fetches(() if fetch_list is None else fetch_list), scope or global_scope()
        runs = program._builder.runs
        key = (
            scope,
            use_prune,
            return_numpy,
            self._device if program._narrowed else None,
            *[storage_of(x) if isinstance(x, Tensor) else _identity(x) for x in fetches],
        )
        run = runs.get(key)
        if run is None or run.changes != scope._changes[0]:
            run = self._prepare(program, feed, _Run(program, fetches, scope, use_prune, not return_numpy))
            if len(runs) >= _RUNS_KEPT:
                runs.clear()
            runs[key] = run
        outputs = run(feed, self._device)
        return list(map(to_array, outputs)) if run.plain else run.regrouped(outputs, return_numpy)

    @staticmethod
    def _prepare(program: Program, feed: dict[str, Any], run: _Run) -> _Run:
        if unknown := feed.keys() - {var.name for var in program._builder.graph.inputs}:
            warnings.warn(
                f"the program has no inputs named {sorted(map(str, unknown))}, so they are not fed", stacklevel=3
            )
        if program.random_seed and not vars(program).get("_seeded"):
            program._seeded = True  # type: ignore[attr-defined]
            random.DEFAULT.seed(program.random_seed)
        return run


def _as_feed(feed: Any) -> dict[str, Any]:
    """A loader gives a list with one feed for each device."""
    single = (
        feed[0] if isinstance(feed, (list, tuple)) and len(feed) == 1 else {} if feed is None or feed == [] else feed
    )
    if not isinstance(single, dict):
        raise TypeError(f"Executor.run: feed must be a dict from names to arrays, not {type(feed).__name__}")
    return single
