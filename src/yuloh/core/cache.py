"""The one rule by which whatever is kept for reuse is bounded."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Cache(Generic[Value]):
    """Values by key, within `budget` bytes as `weigh` counts them. Those that were used least recently go first.

    It has two generations, so that a hit is one lookup and no bookkeeping. When the recent one has half of the budget,
    it replaces the older one. Each step is atomic in CPython, so threads and forks need no lock.
    """

    def __init__(self, budget: int, weigh: Callable[[Value], int]) -> None:
        self.budget = budget
        self._weigh = weigh
        self._recent: dict[Hashable, Value] = {}
        self._older: dict[Hashable, Value] = {}
        self._recent_bytes = 0
        self.recent = self._recent.get  # the quick half of `get`

    def get(self, key: Hashable) -> Value | None:
        value = self._recent.get(key)
        if value is None and (value := self._older.pop(key, None)) is not None:
            self.put(key, value)
        return value

    def put(self, key: Hashable, value: Value) -> Value:
        self.charge(self._weigh(value))
        self._recent[key] = value
        return value

    def kept(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """The value for `key`, which is made if there is none."""
        value = self.get(key)
        return self.put(key, make()) if value is None else value

    def charge(self, nbytes: int) -> None:
        """Count bytes by which a recent value has grown."""
        if self._recent and 2 * (self._recent_bytes + nbytes) > self.budget:
            self._older = self._recent.copy()
            self._recent.clear()
            self._recent_bytes = 0
        self._recent_bytes += nbytes

    def clear(self) -> None:
        self._recent.clear()
        self._older, self._recent_bytes = {}, 0

    def values(self) -> list[Value]:
        return list((self._older | self._recent).values())

    @property
    def nbytes(self) -> int:
        return sum(map(self._weigh, self.values()))
