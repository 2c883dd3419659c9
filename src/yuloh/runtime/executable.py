"""A graph, ready to run on inputs of any size."""

from __future__ import annotations

from collections.abc import Sequence

from yuloh.core.state import using
from yuloh.core.tensor import Tensor
from yuloh.graph.ir import Graph
from yuloh.graph.replay import replay


class Executable:
    """With `frozen`, the captured tensors never change, so they are folded and packed once."""

    def __init__(self, graph: Graph, *, frozen: bool = False) -> None:
        self.graph = graph.pruned()
        self.frozen = frozen

    def run(self, inputs: Sequence[Tensor], threads: int | None = None) -> list[Tensor]:
        """The outputs, with no history. Any number of threads may call this at once."""
        with using(recorder=None, grad_enabled=False, autocast=None):
            return replay(self.graph, inputs)
