"""Sizes that know their value, and also write down how it was computed.

Code that is run on traced sizes takes its usual course. Its arithmetic becomes a program, and each of its comparisons a
guard. For any sizes that pass the guards the code would take the same course, so the program can stand in for it.

A `Traced` is no `int`, so that nothing can read its value unseen: whatever converts it pins it to that value.
"""

from __future__ import annotations

import enum
import math
import operator
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

MARK = "\0"  # stands on both sides of a traced size's name, in text that was formatted with it


class Line(NamedTuple):
    name: str | None  # None for a guard
    expression: str
    reads: tuple[str, ...]


class Slack(enum.IntEnum):
    """Which choices a trace may make once for all its sizes, with no guard."""

    NONE = 0
    SPEED = 1  # those that change no bit of a result
    ROUNDING = 2  # also those that change the order of a sum


class Trace:
    """The program. Equal expressions are one value, and a guard is written once."""

    def __init__(self, slack: Slack = Slack.NONE) -> None:
        self.slack = slack
        self.lines: list[Line] = []
        self.thread: int | None = threading.get_ident()
        self._known: dict[str, Any] = {}

    def size(self, name: str, value: int) -> Traced:
        """An input, which is at least 2 or at most -2."""
        self.lines.append(Line(None, f"{name} > 0" if value > 0 else f"{name} < 0", (name,)))
        return Traced(self, name, value, 2 if value > 0 else None)

    def value(self, expression: str, reads: tuple[str, ...], value: Any, least: int | None) -> Traced:
        found = self._known.get(expression)
        if found is None:
            found = self._known[expression] = Traced(self, f"v{len(self.lines)}", value, least)
            self.lines.append(Line(found.name, expression, reads))
        return found

    def guard(self, expression: str, reads: tuple[str, ...]) -> None:
        if expression not in self._known:
            self._known[expression] = None
            self.lines.append(Line(None, expression, reads))

    def close(self) -> None:
        self.lines, self._known, self.thread = [], {}, None


class Traced:
    """A number. `least` is a lower bound that the guards so far imply, if one is known."""

    __slots__ = ("least", "name", "trace", "value")

    def __init__(self, trace: Trace, name: str, value: Any, least: int | None) -> None:
        self.trace, self.name, self.value, self.least = trace, name, value, least

    @property  # type: ignore[misc]
    def __class__(self) -> Any:  # so that `isinstance` takes it for its value
        return type(self.value)

    def pinned(self) -> Any:
        self.trace.guard(f"{self.name} == {self.value!r}", (self.name,))
        return self.value

    def __index__(self) -> int:
        return operator.index(self.pinned())

    def __int__(self) -> int:
        return int(self.pinned())

    def __float__(self) -> float:
        return float(self.pinned())

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(self.pinned(), dtype)

    def __bool__(self) -> bool:
        return bool(operator.ne(self, 0))

    def __hash__(self) -> int:
        """A lookup that hits compares it. One that misses has at least ruled out the usual constants."""
        if self.value in (-1, 0, 1):
            self.pinned()
        elif self.least is None or self.least < 2:
            self.trace.guard(f"{self.name} not in (-1, 0, 1)", (self.name,))
        return hash(self.value)

    def __repr__(self) -> str:
        return f"{MARK}{self.name}{MARK}"

    def __format__(self, form: str) -> str:
        return format(self.pinned(), form) if form else repr(self)

    def _unary(self, pattern: str, value: Any, least: int | None = None) -> Any:
        return self.trace.value(pattern.format(self.name), (self.name,), value, least)

    def __neg__(self) -> Any:
        return self._unary("-{}", -self.value)

    def __abs__(self) -> Any:
        return self if self.least is not None and self.least >= 0 else self._unary("abs({})", abs(self.value), 0)

    def __ceil__(self) -> Any:
        return self._unary("-int(-{} // 1)", math.ceil(self.value))

    def __floor__(self) -> Any:
        return self._unary("int({} // 1)", math.floor(self.value))

    def __trunc__(self) -> Any:
        return self._unary("int({})", math.trunc(self.value))

    def __round__(self) -> Any:
        return self._unary("round({})", round(self.value))

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def bit_length(self) -> Any:
        return self._unary("{}.bit_length()", self.value.bit_length(), 0)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.pinned() if hasattr(self.value, name) else self.value, name)


def _term(x: Any) -> tuple[str, Any, int | None] | None:
    """A number's source, value and lower bound."""
    kind = type(x)
    if kind is Traced:
        return x.name, x.value, x.least
    if kind is int or kind is bool:
        return f"({x})" if x < 0 else str(x), x, x
    return (f"({x!r})", x, None) if kind is float and math.isfinite(x) else None


def _reads(x: Any, y: Any) -> tuple[str, ...]:
    return tuple([each.name for each in (x, y) if type(each) is Traced])


def _least(symbol: str, x: Any, low: int | None, y: Any, other_low: int | None) -> int | None:
    if low is None or other_low is None:
        return 0 if symbol == "%" and other_low is not None and other_low > 0 and isinstance(x, int) else None
    if symbol == "+" or (symbol == "-" and type(y) is not Traced):
        return low + other_low if symbol == "+" else low - other_low
    if symbol == "*" and low >= 0 and other_low >= 0:
        return low * other_low
    if symbol in ("//", "%") and low >= 0 and other_low > 0:
        return low // y if symbol == "//" and type(y) is int else 0
    return None


def _arithmetic(symbol: str, function: Callable[[Any, Any], Any], x: Any, y: Any) -> Any:
    left, right = _term(x), _term(y)
    if left is None or right is None:
        return function(pin(x), pin(y))
    if type(x) is int and symbol in "+*":
        x, y, left, right = y, x, right, left
    if type(y) is int and type(left[1]) is int:
        if (y == 0 and symbol in "+-") or (y == 1 and symbol in ("*", "//")):
            return x
        if (y == 0 and symbol == "*") or (y == 1 and symbol == "%"):
            return 0
    if x is y and symbol == "-" and type(left[1]) is int:
        return 0
    if symbol in "+*" and type(y) is Traced and left[0] > right[0]:
        x, y, left, right = y, x, right, left
    trace = (x if type(x) is Traced else y).trace
    least = _least(symbol, x, left[2], y, right[2])
    return trace.value(f"{left[0]} {symbol} {right[0]}", _reads(x, y), function(left[1], right[1]), least)


_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


def _compared(symbol: str, function: Callable[[Any, Any], Any], x: Traced, y: Any) -> Any:
    if x.trace.thread != threading.get_ident() and symbol in ("==", "!="):
        return function(id(x), id(y))  # it is left in some memo, whose entry must not be found again
    right = _term(y)
    if right is None:
        return function(x.pinned() if isinstance(y, (np.generic, np.ndarray)) else x.value, y)
    holds = function(x.value, right[1])
    is_constant = type(y) is not Traced
    if x is y or (is_constant and x.least is not None and (y < x.least or (y == x.least and symbol in ("<", ">=")))):
        return holds
    found = symbol if holds else _OPPOSITES[symbol]
    x.trace.guard(f"{x.name} {found} {right[0]}", _reads(x, y))
    if type(y) is int and type(x.value) is int:
        if found in (">", ">=") or (found == "!=" and y == x.least):
            x.least = y + (found != ">=")
    elif found == "==" and not is_constant and type(x.value) is type(y.value) and x.name != y.name:
        first = min(x.name, y.name, key=lambda name: (name[0], len(name), name))
        x.name = y.name = first  # from here on, either can stand for the other
    return holds


def _install() -> None:
    arithmetic = {"add": "+", "sub": "-", "mul": "*", "floordiv": "//", "mod": "%", "truediv": "/", "pow": "**"}
    for name, symbol in (arithmetic | {"lshift": "<<", "rshift": ">>", "and": "&", "or": "|"}).items():
        function = getattr(operator, f"__{name}__")
        setattr(Traced, f"__{name}__", lambda x, y, s=symbol, f=function: _arithmetic(s, f, x, y))
        setattr(Traced, f"__r{name}__", lambda y, x, s=symbol, f=function: _arithmetic(s, f, x, y))
    for name, symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
        function = getattr(operator, name)
        setattr(Traced, f"__{name}__", lambda x, y, s=symbol, f=function: _compared(s, f, x, y))


_install()


class Deferred:
    """A call that waits for the values of its traced arguments."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.function, self.arguments = function, arguments


def deferred(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function(*arguments)`. With a traced size among them, the call is made anew each time that sizes are bound."""
    return Deferred(function, arguments) if is_traced(arguments) else function(*arguments)


def is_traced(value: Any) -> bool:
    """Whether a value, or nested tuples, lists and dicts, hold what is only known once sizes are bound."""
    kind = type(value)
    if kind is int:
        return False
    if isinstance(value, (tuple, list)):
        return any(type(item) is not int and is_traced(item) for item in value)
    return (
        kind is Traced
        or kind is Deferred
        or (kind is str and MARK in value)
        or (kind is dict and is_traced([*value.values()]))
    )


def pin(value: Any) -> Any:
    """A value, or nested tuples, with plain numbers in place of the traced ones, which must then stay as they are."""
    if type(value) is Traced:
        return value.pinned()
    return tuple.__new__(type(value), map(pin, value)) if isinstance(value, tuple) and is_traced(value) else value


def typical(size: Any, affects: Slack = Slack.SPEED) -> Any:
    """A size, for a choice that is valid at any size. Where a trace has the slack, it is the plain value."""
    return size.value if type(size) is Traced and size.trace.slack >= affects else size


def larger(x: Any, y: Any) -> Any:
    """`max`, but with no guard on which of two traced sizes it is."""
    return _chosen(">", max, x, y)


def smaller(x: Any, y: Any) -> Any:
    """`min`, but with no guard on which of two traced sizes it is."""
    return _chosen("<", min, x, y)


def _chosen(symbol: str, function: Callable[..., Any], x: Any, y: Any) -> Any:
    if type(x) is not Traced and type(y) is not Traced:
        return function(x, y)
    left, right = _term(x), _term(y)
    assert left is not None and right is not None
    bounds = [bound for bound in (left[2], right[2]) if bound is not None]
    least = function(bounds) if len(bounds) == 2 or (bounds and function is max) else None
    expression = f"{left[0]} if {left[0]} {symbol} {right[0]} else {right[0]}"
    return (x if type(x) is Traced else y).trace.value(expression, _reads(x, y), function(left[1], right[1]), least)
