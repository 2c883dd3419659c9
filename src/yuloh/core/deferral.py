"""Asking for the eager ops of a block to be recorded on the host, for as long as that pays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from yuloh.core import pending
from yuloh.core.pending import THREAD
from yuloh.core.state import STATE

_TRIAL = 24  # how many more calls may gain nothing than gain, before a function rests
_LONGEST_REST = 4096  # calls


class Deferral:
    """Records one function's calls. While their ops do not repeat, most calls run eagerly, which is then quicker."""

    def __init__(self) -> None:
        self._balance = 0  # of the latest call: the ops that ran in plans, less those that did not
        self._misses = 0
        self._rest, self._next_rest = 0, 8 * _TRIAL

    def note(self, ops: int, are_planned: bool) -> None:
        self._balance += ops if are_planned else -ops

    def _pays(self) -> bool:
        if self._rest:
            self._rest -= 1
            return False
        self._misses = max(self._misses - 1, 0) if self._balance > 0 else self._misses + 1
        self._balance = 0
        if self._misses > _TRIAL:
            self._misses, self._rest, self._next_rest = 0, self._next_rest, min(2 * self._next_rest, _LONGEST_REST)
        return True

    def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """The recording stays open afterwards, for what follows to join."""
        if not THREAD.depth:
            if THREAD.on_host is not None:
                pending.enter_layer(self)
            if not self._pays():
                return function(*args, **kwargs)
            if THREAD.on_host is None:
                THREAD.payoff = self
                if STATE.device is None:
                    THREAD.first_layer = id(self)
        THREAD.depth += 1
        STATE.defers = True
        try:
            return function(*args, **kwargs)
        finally:
            THREAD.depth -= 1
            STATE.defers = THREAD.depth > 0 or THREAD.on_host is not None
