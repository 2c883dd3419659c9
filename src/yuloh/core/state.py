"""The modes of the calling thread."""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from yuloh.core.op import Op
    from yuloh.core.sizes import Shape
    from yuloh.core.spec import Spec
    from yuloh.core.storage import Storage
    from yuloh.core.tensor import Tensor


class Recorder(Protocol):
    """Receives ops in place of a device."""

    def record(
        self, op: Op, operands: Sequence[Tensor | None], attrs: dict[str, Any], results: Sequence[Spec]
    ) -> list[Storage]:
        """Note one checked call, and return symbolic storage for its results."""

    def write(self, target: Tensor, value: Tensor) -> None:
        """Note that `target`, which holds real data, takes `value` when the graph runs."""

    def read_sizes(self, tensor: Tensor) -> Shape:
        """The elements of a small integer tensor, as sizes."""

    def expands(self, op: Op) -> bool:
        """Whether to record the parts of the composite `op` instead of `op` itself."""


class Substitutes(NamedTuple):
    """Mixed precision that casts nothing: ops, each with the one that runs in its place."""

    pairs: tuple[tuple[Op, Op], ...]

    def of(self, op: Op) -> Op:
        return next((other for replaced, other in self.pairs if replaced is op), op)


# Mixed precision: returns the operands to use, whose types must follow from the op and the given ones' types.
# It is off inside the op that it was asked about.
Autocast = Callable[["Op", Sequence[Any]], Sequence[Any]]
# An interceptor gets each eager call, and a `Proceed` to hand it on. The profiler and the NaN check are interceptors.
Proceed = Callable[["Op", Sequence[Any], dict[str, Any]], Any]
Interceptor = Callable[["Op", Sequence[Any], dict[str, Any], Proceed], Any]


class Settings(NamedTuple):
    """All of a thread's state that decides how an op is prepared."""

    grad_enabled: bool
    records: bool
    defers: bool  # eager ops on the host wait in a recording
    autocast: Autocast | Substitutes | None
    packs: bool  # what the tape saves goes through hooks
    interceptors: tuple[Interceptor, ...]
    has_devices: bool
    device: Any


class Mode:
    """`Settings` as one interned object, which is quick to hash."""

    __slots__ = ("diverts", "is_plain", "settings")

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.diverts = settings.records  # calls are not looked up, but go to `divert`
        self.is_plain = not (settings.grad_enabled or settings.records or settings.interceptors)

    def but(self, **changes: Any) -> Mode:
        return _interned(self.settings._replace(**changes))

    def divert(self, op: Op, operands: Sequence[Any], attrs: dict[str, Any]) -> Any:
        return op.record(operands, attrs)


_MODES: dict[tuple[Any, ...], Mode] = {}


def _interned(settings: tuple[Any, ...]) -> Mode:
    return _MODES.get(settings) or _MODES.setdefault(settings, Mode(Settings(*settings)))


# In which the engine finds a call's kernel, to run it itself.
UNTAPED = Mode(Settings(False, False, False, None, False, (), True, None))  # not interned, so no thread has it
DEFERRING = UNTAPED.but(defers=True)


class State(threading.local):
    """The class's attributes are the defaults of every thread. Change those with `set_defaults`."""

    grad_enabled = True
    recorder: Recorder | None = None
    defers = False
    autocast: Autocast | Substitutes | None = None
    # The functions that pack what the tape saves, and unpack it.
    saving: tuple[Callable[[Tensor], Any], Callable[[Any], Any]] | None = None
    interceptors: tuple[Interceptor, ...] = ()
    has_devices = False  # whether one has been opened
    device: Any = None  # the current one
    pending_updates: list[Any] | None = None  # where `mutation.update` leaves its work, if it is being put off
    mode: Mode

    def __init__(self) -> None:
        own = vars(self)
        own["_refresh"] = refresh = functools.partial(refresh_mode, own)
        _THREADS.add(weakref.ref(refresh, _THREADS.discard))
        refresh()

    @property
    def casting(self) -> Autocast | None:
        """The mixed precision that changes types, which is all that a program can see of it."""
        return None if isinstance(self.autocast, Substitutes) else self.autocast

    def __setattr__(self, name: str, value: Any) -> None:
        own = vars(self)
        own[name] = value
        refresh_mode(own)


def refresh_mode(own: dict[str, Any]) -> None:
    """Derive the mode from a thread's own fields and the defaults."""
    get = own.get
    records = get("recorder", State.recorder) is not None
    own["mode"] = _interned(
        (
            bool(get("grad_enabled", True)),
            records,
            get("defers", False) and not State.interceptors and State.device is None,
            None if records else get("autocast"),
            get("saving") is not None,
            State.interceptors,
            State.has_devices,
            State.device,
        )
    )


_THREADS: set[weakref.ref[Callable[[], None]]] = set()
STATE = State()


def set_defaults(**fields: Any) -> None:
    """Change `recorder`, `interceptors`, `has_devices` or `device` for all threads."""
    for name, value in fields.items():
        setattr(State, name, value)
    for reference in _THREADS.copy():
        if (refresh := reference()) is not None:
            refresh()


def intercept(interceptor: Interceptor, on: bool = True) -> None:
    """Show every thread's eager calls to `interceptor` before the others, or stop."""
    others = tuple(each for each in State.interceptors if each is not interceptor)
    set_defaults(interceptors=(interceptor, *others) if on else others)


class using:
    """Set fields of `STATE` for a block. One that followed the class's default, for all threads, does so again."""

    __slots__ = ("_before", "_fields")

    def __init__(self, **fields: Any) -> None:
        self._fields = fields

    def __enter__(self) -> None:
        own = vars(STATE)
        self._before = {name: own[name] for name in self._fields if name in own}
        own.update(self._fields)
        refresh_mode(own)

    def __exit__(self, *failure: object) -> None:
        own = vars(STATE)
        for name in self._fields:
            own.pop(name, None)
        own.update(self._before)
        refresh_mode(own)
