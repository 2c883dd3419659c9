"""Finding a prepared call by a public function's own arguments, so that they are normalized only once."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from yuloh.core.call import CALLS, PreparedCall
from yuloh.core.dtypes import DType
from yuloh.core.state import STATE, Mode, refresh_mode

if TYPE_CHECKING:
    from yuloh.core.op import Op

Function = TypeVar("Function", bound=Callable[..., Any])

_PLAIN = {int, bool, str, type(None), type(...), DType, type}
_recent = CALLS.recent
_NOTHING: Any = object()
# What is kept for a function that makes no call and returns its tensor, and for one that does more than one call.
_SAME, SEVERAL = [PreparedCall(_NOTHING, (), {}) for _ in range(2)]
_SAME.run = lambda x: x


def looked_up(function: Function) -> Function:
    """Decorate a function of a tensor and plain arguments, which the tensor's spec and those arguments settle.

    If it turns out to make one call of an op on that tensor, the next call with equal arguments goes straight there.
    """

    @functools.wraps(function)
    def wrapper(x: Any = _NOTHING, first: Any = _NOTHING, /, *rest: Any, **kwargs: Any) -> Any:
        try:
            if first is _NOTHING:
                key: Any = function, STATE.mode, x._spec, x._storage.place, _NOTHING
            elif isinstance(first, list):
                key = function, STATE.mode, x._spec, x._storage.place, (*first,)
            else:
                key = function, STATE.mode, x._spec, x._storage.place, type(first), first
            if rest or kwargs:
                key += rest
                for name in kwargs:
                    value = kwargs[name]
                    key += ((name, (*value,) if isinstance(value, list) else value),)
            call = _recent(key)
        except (AttributeError, TypeError):  # no tensor, or an argument that has no hash
            call = SEVERAL
        if call is not None and call is not SEVERAL:
            return call.run(x)
        args = () if x is _NOTHING else (x,) if first is _NOTHING else (x, first, *rest)
        if call is SEVERAL or not is_plain((*args[1:], *kwargs.values())):
            return function(*args, **kwargs)
        return learn(key, (x,), function, *args, **kwargs)

    return wrapper  # type: ignore[return-value]


def looked_up_on_list(function: Function) -> Function:
    """The same, for a function of a list of tensors and an axis."""

    @functools.wraps(function)
    def wrapper(tensors: Any = _NOTHING, /, *args: Any, **kwargs: Any) -> Any:
        if type(tensors) is not list and type(tensors) is not tuple:
            return function(**kwargs) if tensors is _NOTHING else function(tensors, *args, **kwargs)
        try:
            parts = [function, STATE.mode, args]
            for x in tensors:
                parts += x._spec, x._storage.place
            key = (*parts, *kwargs.items()) if kwargs else (*parts,)
            call = _recent(key)
        except (AttributeError, TypeError):
            call = SEVERAL
        if call is not None and call is not SEVERAL:
            return call.run(*tensors)
        if call is SEVERAL or not is_plain((*args, *kwargs.values())):
            return function(tensors, *args, **kwargs)
        return learn(key, tensors, function, tensors, *args, **kwargs)

    return wrapper  # type: ignore[return-value]


def is_plain(values: Sequence[Any]) -> bool:
    """Whether values that are equal to these mean the same, and will do so later."""
    for value in values:
        if type(value) not in _PLAIN and not (isinstance(value, (tuple, list)) and is_plain(value)):
            return False
    return True


class _Observer(Mode):
    """Stands in for a thread's mode, and notes the calls that pass."""

    __slots__ = ("calls", "mode")

    def __init__(self, mode: Mode) -> None:
        self.mode, self.settings, self.diverts, self.is_plain = mode, mode.settings, True, False
        self.calls: list[tuple[PreparedCall, Sequence[Any], Any]] = []

    def divert(self, op: Op, operands: Sequence[Any], attrs: dict[str, Any]) -> Any:
        if op.view and op.body is not None and op.vjp is None and not self.settings.interceptors:
            return op.body(*operands, **attrs)  # which only forwards to a primitive
        own = vars(STATE)
        own["mode"] = self.mode
        call = op.prepared(self.mode, operands, attrs)
        returned = call.run(*operands)
        self.calls.append((call, operands, returned))
        own["mode"] = self
        return returned


def learn(key: Hashable, tensors: Sequence[Any], function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call `function`. If all that it does is one op on `tensors`, keep that call under `key`."""
    own = vars(STATE)
    if own["mode"].diverts:
        return function(*args, **kwargs)
    if (call := CALLS.get(key)) is not None:
        return function(*args, **kwargs) if call is SEVERAL else call.run(*tensors)
    own["mode"] = observer = _Observer(own["mode"])
    try:
        returned = function(*args, **kwargs)
        is_observed = own["mode"] is observer
    finally:
        refresh_mode(own)
    call = SEVERAL
    if is_observed and len(observer.calls) == 1:
        only, operands, result = observer.calls[0]
        if result is returned and len(operands) == len(tensors) and all(map(operator.is_, operands, tensors)):
            call = only
    elif is_observed and not observer.calls and len(tensors) == 1 and returned is tensors[0]:
        call = _SAME
    CALLS.put(key, call)
    return returned
