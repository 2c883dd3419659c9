"""Averaging gradients over ranks, a bucket at a time, while the backward pass goes on."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from paddle.distributed import transfer
from paddle.distributed.communication.group import Group
from yuloh.collectives.communicator import Pending
from yuloh.core import backward, tape
from yuloh.core.pending import end_step
from yuloh.core.tensor import Tensor

_MOST_FLYING = 2  # buckets, where a rank drops the gradients that it does not keep
_ages = itertools.count(-1, -1)


class _Outputs(tape.Node):
    """Stands after a model's outputs. Its last parent is older than any node, so a backward pass ends there."""

    name = "data_parallel"
    begin: Callable[[tape.Node], None]

    def backward(self, grads: dict[int, Tensor], needs: tuple[bool, ...]) -> Sequence[Tensor | None]:
        if needs[-1]:
            self.begin(self)
        return [*map(grads.get, range(len(needs) - 1)), next(iter(grads.values())) if needs[-1] else None]


class Reducer:
    """After the backward pass of a forward one that it `watch`es, each gradient is the mean of the ranks' gradients.

    A parameter that only some ranks used counts as zero on the others. With `kept`, a rank ends up with only those
    parameters' gradients.
    """

    def __init__(self, params: Sequence[Tensor], group: Group, limit: float, kept: set[Tensor] | None = None) -> None:
        self.params = [param for param in reversed(params) if not param.stop_gradient]
        self.ranks, self.kept = group.channel, kept
        self.buckets = transfer.buckets(self.params, limit)
        self.end = tape.Node(())
        self.end.serial, self.end.hooks = next(_ages), {0: [self._finish]}
        self.expecting: list[list[tape.Hook]] = []  # the parameters' hooks, while `_reached` is among them
        self._reset()

    def _reset(self) -> None:
        self.hooked: list[tuple[tape.Node, int, list[Any], Any]] = []
        self.arrived: set[Tensor] = set()
        self.used: set[Tensor] = set()
        self.started = 0
        self.flying: list[tuple[Sequence[Tensor], Pending]] = []
        self.means: dict[Tensor, Tensor] = {}

    def watch(self, outputs: Any) -> None:
        tensors = [x for x in dict.fromkeys(transfer.tensors_in(outputs)) if not x.stop_gradient and not x.is_leaf]
        node = _Outputs([*map(tape.edge_of, tensors), (self.end, 0)])
        node.begin = self._begin
        for index, x in enumerate(tensors):
            tape.attach(x, (node, index))
        if not self.expecting:
            self.expecting = [backward.hooks_of(param) for param in self.params]
            for hooks in self.expecting:
                hooks.append(self._reached)

    def unwatch(self) -> None:
        """Leave alone a pass that reaches the parameters, unless it comes through outputs that were watched."""
        while self.expecting:
            self.expecting.pop().remove(self._reached)

    def _reached(self, grad: Tensor) -> None:
        """A pass can miss the outputs, as when they are a distribution, or the model keeps its loss."""
        if backward.end_with(self._finish_if_begun):
            self._begin(self.end)

    def _finish_if_begun(self) -> None:
        if self.hooked:
            self._finish()

    def _begin(self, outputs: tape.Node) -> None:
        """The pass visits nodes youngest first, so each parameter is given an age just above that of its first use."""
        if self.hooked:
            return
        first_use: dict[tape.Node, float] = {}
        stack = [outputs]
        while stack:
            node = stack.pop()
            for parent in node.next_functions:
                if parent not in first_use:
                    stack.append(parent)
                first_use[parent] = min(first_use.get(parent, node.serial), node.serial)
        for position, param in enumerate(self.params, 1):
            if not param.stop_gradient:
                leaf, hooks = tape.edge_of(param)[0], backward.hooks_of(param)
                hooks.append(functools.partial(self._arrive, param))
                self.hooked.append((leaf, leaf.serial, hooks, hooks[-1]))
                if leaf in first_use:
                    leaf.serial = first_use[leaf] - position / (len(self.params) + 1)  # type: ignore[assignment]
            if self.kept is not None and (grad := backward.held_grad(param)) is not None:
                self.means[param] = grad
                backward.set_grad(param, None)

    def _arrive(self, param: Tensor, grad: Tensor) -> None:
        """Called just before `grad` is added, so it is the earlier arrivals that are ready."""
        while self.started < len(self.buckets) and self.arrived.issuperset(self.buckets[self.started]):
            self._start(self.buckets[self.started])
            self.started += 1
        while self.flying and self._can_land():
            self._land()
        self.arrived.add(param)

    def _can_land(self) -> bool:
        """On a GPU the answer never depends on timing, so that each step records the same ops as the last."""
        bucket, pending = self.flying[0]
        if self.ranks.link(transfer.device_of(bucket[0])) is None:
            return pending.done()
        return self.kept is not None and len(self.flying) > _MOST_FLYING

    def _start(self, bucket: Sequence[Tensor]) -> None:
        self.used.update(param for param in bucket if backward.held_grad(param) is not None)
        flat = transfer.joined(bucket, [backward.held_grad(param) for param in bucket])
        for param in bucket:
            backward.set_grad(param, None)
        end_step()  # the pass so far runs as one plan, and the exchange beside the next
        self.flying.append((bucket, self.ranks.all_reduce(flat, "avg")))

    def _land(self) -> None:
        bucket, pending = self.flying.pop(0)
        for param, part in zip(bucket, transfer.parted(pending.wait(), bucket)):
            if self.kept is None or param in self.kept:
                mean = part if self.kept is None else transfer.outgoing(part)
                self.means[param] = self.means[param] + mean if param in self.means else mean

    def _finish(self, _: Tensor | None = None) -> None:
        self.unwatch()
        for leaf, serial, hooks, hook in self.hooked:
            leaf.serial = serial
            hooks.remove(hook)
        earlier = set(self.means) if self.kept is not None else set()
        for bucket in self.buckets[self.started :]:
            self._start(bucket)
        # A gradient can grow after its bucket has left, as when two forward passes share a backward one.
        flags = np.array(
            [[p in self.used or p in earlier, backward.held_grad(p) is not None] for p in self.params], np.int32
        )
        used, late = self.ranks.host.all_reduce(flags.reshape(-1, 2), "max").wait().T
        for bucket in transfer.buckets(list(itertools.compress(self.params, late)), np.inf):
            self._start(bucket)
        while self.flying:
            self._land()
        for param in itertools.compress(self.params, used | late):
            backward.set_grad(param, self.means.get(param))
        self._reset()


def reduce_gradients(params: Sequence[Tensor], group: Group, scale: float | None = None) -> None:
    """Average the gradients now; or with `scale`, multiply their sums by it."""
    if group.nranks > 1:
        reducer = Reducer(params, group, 25 << 20)
        reducer._finish()
        for param in reducer.params if scale is not None else ():
            if (grad := backward.held_grad(param)) is not None:
                backward.set_grad(param, grad * (group.nranks * scale))  # type: ignore[operator]
