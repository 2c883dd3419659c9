"""What must still be true for a trace to stand for its function. It is checked before every run."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import chain, compress, count, repeat
from operator import is_, is_not
from typing import Any

from yuloh.capture.reads import Reads
from yuloh.capture.slots import ABSENT, Slot, alike
from yuloh.core.tensor import Tensor, array_of


class _Column:
    """Slots of one kind, laid out so that comparing them all runs no Python."""

    def __init__(self, values: dict[Slot, Any]) -> None:
        self.slots, self.values = list(values), list(values.values())
        self._arguments = self.slots[0].access.get, [x.holder for x in values], [x.key for x in values], repeat(ABSENT)

    def differences(self) -> Iterator[tuple[Slot, Any]]:
        """Each slot that holds something else, with what it held."""
        for index in compress(count(), map(is_not, map(*self._arguments), self.values)):
            if not alike(self.values[index], self.slots[index].get()):
                yield self.slots[index], self.values[index]


class Guards:
    """`inspected` has the tensors whose values matter, and `exempt` the slots that the graph takes as inputs."""

    def __init__(self, reads: Reads, inspected: dict[Tensor, bytes], exempt: Collection[Slot]) -> None:
        by_kind: dict[Any, dict[Slot, Any]] = {}
        for slot, value in reads.values.items():
            if slot not in exempt:
                by_kind.setdefault(slot.access, {})[slot] = value
        self._columns = list(map(_Column, by_kind.values()))
        self._containers = [container for container, _ in reads.containers]
        self._lengths = list(map(len, self._containers))
        self._keyed = [x for x in self._containers if isinstance(x, set) or (isinstance(x, dict) and len(x) > 1)]
        self._keys = list(chain(*self._keyed))
        whole = set(map(id, self._containers))
        self._namespaces = [(x, x.entries.keys() & x.names) for x in reads.namespaces if id(x.holder) not in whole]
        self._entries = [namespace.entries for namespace, _ in self._namespaces]
        self._sizes = list(map(len, self._entries))
        self._arrays = [(array, copy.shape, copy.tobytes()) for array, copy in reads.arrays]
        self._inspected = inspected

    def differences(self) -> Iterator[tuple[Slot, Any]]:
        return chain.from_iterable(column.differences() for column in self._columns)

    def failure(self) -> str | None:
        """What has changed, in words; or None if all still holds."""
        for slot, _ in self.differences():
            return str(slot)
        if list(map(len, self._containers)) != self._lengths or not (
            all(map(is_, chain(*self._keyed), self._keys)) or all(map(alike, chain(*self._keyed), self._keys))
        ):
            return "a list, a dict, a set or a layer's hooks"
        if (sizes := list(map(len, self._entries))) != self._sizes:
            for (namespace, present), size, old in zip(self._namespaces, sizes, self._sizes):
                if size != old and (added := (namespace.entries.keys() & namespace.names) - present):
                    return f"`{added.pop()}`"
            self._sizes = sizes
        if any(array.shape != shape or array.tobytes() != data for array, shape, data in self._arrays):
            return "a NumPy array"
        if any(array_of(tensor).tobytes() != data for tensor, data in self._inspected.items()):
            return "a tensor whose value Python reads"
        return None
