"""Running a graph on a plug-in device, op by op."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from yuloh.core import mutation
from yuloh.core.plugins import Device, moved
from yuloh.core.state import using
from yuloh.core.tensor import Tensor
from yuloh.graph.ir import Graph
from yuloh.graph.replay import replay
from yuloh.ops import elementwise as ew


def run_on(device: Device, graph: Graph, inputs: Sequence[Tensor]) -> list[Tensor]:
    """The outputs, on the device. Inputs and captured tensors that are elsewhere are copied to it for the run."""
    with using(recorder=None, grad_enabled=False, autocast=None):
        captured = {var: moved(x, device) for var, x in graph.captured.items()}
        pure = dataclasses.replace(
            graph, captured=captured, outputs=[*graph.outputs, *graph.writes.values()], writes={}
        )
        results = [ew.assign(moved(x, device)) for x in replay(pure, [moved(x, device) for x in inputs])]
        for target, value in zip(graph.writes, results[len(graph.outputs) :]):
            mutation.store(graph.captured[target], value)
    return results[: len(graph.outputs)]
