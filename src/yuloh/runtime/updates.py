"""Many parameters' updates as one native call."""

from __future__ import annotations

import collections
import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from yuloh.core import dtypes, mutation
from yuloh.core.cache import Cache
from yuloh.core.call import PreparedCall
from yuloh.core.kernels import Kernel
from yuloh.core.op import Op
from yuloh.core.pending import ON_HOST, THREAD, before_write, end_step
from yuloh.core.plugins import Device, storage_on
from yuloh.core.prepare import on_device
from yuloh.core.state import DEFERRING, STATE, UNTAPED, using
from yuloh.core.tensor import Tensor
from yuloh.graph.builder import trace
from yuloh.graph.ir import Graph
from yuloh.runtime.on_device import DevicePlanner
from yuloh.runtime.planner import HostPlanner

Update = tuple[Op, Sequence[Tensor | None], Sequence[Tensor | None], dict[str, Any]]

_MOST_JOINED = 64
_JOINED_BYTES = _MOST_JOINED * 4096
_ON_DEVICES: collections.deque[tuple[Any, Kernel | None]] = collections.deque(maxlen=64)


@contextlib.contextmanager
def together() -> Iterator[None]:
    """Put off the block's calls of `mutation.update` until its end. None may read what another writes."""
    if STATE.recorder is not None or STATE.interceptors:
        yield
        return
    pending: list[Update] = []
    with using(pending_updates=pending):
        yield
    if STATE.has_devices and any(x._storage.device for _, operands, _, _ in pending for x in operands if x is not None):
        _run_on_device(pending)
        return
    if THREAD.on_host is not None and STATE.mode.settings.defers:
        _record(pending)
        return
    for target in [x for _, _, targets, _ in pending for x in targets if x is not None] if ON_HOST else ():
        before_write(target._storage)
    for start in range(0, len(pending), _MOST_JOINED):
        _run(pending[start : start + _MOST_JOINED])


def _record(updates: list[Update]) -> None:
    """They end the recording, so no view of a parameter is read between its update and the flush."""
    THREAD.on_host.ends_with_writes = True
    try:
        for update in updates:
            call = update[0].prepared(DEFERRING, update[1], update[3])
            _apply(call.kernel if call.defers else None, [update])
    finally:
        end_step()


class _Joined:
    """The kernel for a list of calls is made the second time that the list is seen."""

    runs = 0
    kernel: Kernel | None = None


_JOINED: Cache[_Joined] = Cache(32 << 20, lambda joined: _JOINED_BYTES)


def _run(updates: list[Update]) -> None:
    calls = tuple([op.prepared(UNTAPED, operands, attrs) for op, operands, _, attrs in updates])
    joined = _JOINED.kept(calls, _Joined)
    joined.runs += 1
    if joined.runs == 2:
        joined.kernel = _join(calls, [attrs for *_, attrs in updates])
    _apply(joined.kernel, updates)


def _run_on_device(updates: list[Update]) -> None:
    """A device takes all the updates as one plan, which it can replay."""
    tensors = [x for _, operands, _, _ in updates for x in operands if x is not None]
    places = {x._storage.device for x in tensors}
    if len(places) == 2 and None in places and all(x[0]._storage.device for _, x, _, _ in updates if x[0] is not None):
        places.remove(None)
        for x in tensors:
            if getattr(x, "persistable", False):  # the state follows parameters that have moved
                x._storage = storage_on(next(iter(places)), x)
    device = places.pop()
    _apply(None if places or device is None or not device._plans else _join_on(device, updates, tensors), updates)


def _join_on(device: Device, updates: list[Update], tensors: list[Tensor]) -> Kernel | None:
    # Comparing with earlier steps is much quicker than looking each call up, or hashing them.
    signature = device, [(op, attrs) for op, _, _, attrs in updates], [x._spec for x in tensors]
    for known, kernel in tuple(_ON_DEVICES):
        if known == signature:
            return kernel
    calls = [on_device(op, UNTAPED, device, operands, attrs) for op, operands, _, attrs in updates]
    joins = all(call.kernel is not None for call in calls)
    kernel = DevicePlanner(_traced(calls, [attrs for *_, attrs in updates]), device) if joins else None
    _ON_DEVICES.appendleft((signature, kernel))
    return kernel


def _apply(kernel: Kernel | None, updates: list[Update]) -> None:
    if kernel is None:
        for op, operands, targets, attrs in updates:
            mutation.update(op, operands, targets, **attrs)
        return
    given = [x._storage for _, operands, _, _ in updates for x in operands if x is not None]
    into = [x if x is None else x._storage for _, _, targets, _ in updates for x in targets]
    for target, result in zip(into, kernel(given, into), strict=True):
        if target is not result and target is not None:
            target.write(result)


def _join(calls: Sequence[PreparedCall], attributes: Sequence[dict[str, Any]]) -> Kernel | None:
    if all(call.kernel is None for call in calls) or any(call.inner for call in calls):
        return None
    if any(spec is not None and spec.dtype is not dtypes.float32 for call in calls for spec in call.operands):
        return None
    graph = _traced(calls, attributes)
    return HostPlanner(graph) if all(node.op.is_exact for node in graph.nodes) else None  # joining changes no bit


def _traced(calls: Sequence[PreparedCall], attributes: Sequence[dict[str, Any]]) -> Graph:
    def function(*tensors: Tensor | None) -> list[Tensor]:
        given, results = iter(tensors), list[Tensor]()
        for call, attrs in zip(calls, attributes):
            returned = call.op(*itertools.islice(given, len(call.operands)), **attrs)
            results += returned if call.many else [returned]
        return results

    return trace(function, [spec for call in calls for spec in call.operands], expand=lambda op: True)
