"""A graph, ready to run on inputs of any size."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from yuloh.core.routing import device_of
from yuloh.core.state import STATE
from yuloh.core.tensor import Tensor
from yuloh.graph.ir import Graph
from yuloh.graph.replay import decompose
from yuloh.runtime.appending import with_buffered_lists
from yuloh.runtime.control import hoist_invariants
from yuloh.runtime.on_device import is_split_up
from yuloh.runtime.planner import is_split_up_on_host
from yuloh.runtime.stages import Staged

if TYPE_CHECKING:
    from yuloh.compiler.target import Target


WHERE_THEY_ARE = object()  # for a device: that of the inputs and the captured tensors


class Executable:
    """With `frozen`, captured tensors that the graph does not write never change, so they are folded and packed once.

    Otherwise each run reads them afresh. With a `target`, even a small graph runs on kernels generated for it.
    `weights` may be "bfloat16" or "int8": the type in which generated products keep their constant weights. On a
    device it may be "bfloat16" or "float16": the type of the products themselves.
    """

    def __init__(
        self, graph: Graph, *, frozen: bool = False, target: Target | None = None, weights: str | None = None
    ) -> None:
        graph = hoist_invariants(graph)
        self._source, self._options = graph, (frozen, target, weights)
        graph = with_buffered_lists(graph)
        self._on_host = Staged(decompose(graph, is_split_up_on_host), *self._options)
        given = set(graph.captured.values())  # unlike the constants that were folded, these have a place
        self._captured = [x for x in self._on_host.captured.values() if x in given]
        self.graph = self._on_host.graph
        is_alike = graph is self._source and all(is_split_up(node.op) for node in graph.nodes)
        if is_alike and all(node.op.body is None for node in self.graph.nodes):
            self._on_devices = self._on_host
            del self._source

    @functools.cached_property
    def _on_devices(self) -> Staged:
        """With the composites left whole that a device's library may take."""
        return Staged(decompose(self._source, is_split_up), *self._options)

    def run(self, inputs: Sequence[Tensor], threads: int | None = None, device: Any = WHERE_THEY_ARE) -> list[Tensor]:
        """The outputs, which share memory with nothing and have no history. Threads may call this at once.

        It runs on `device`, which is None for the host, and copies there what is elsewhere.
        """
        if device is WHERE_THEY_ARE:
            device = device_of("the model", [*self._captured, *inputs]) if STATE.has_devices else None
        return (self._on_host if device is None else self._on_devices).run(inputs, threads, device)
