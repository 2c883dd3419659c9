"""Following the Python that runs during a trace, whether or not it was rewritten, with the interpreter's profile hook.

Each piece of code gives its names to `Reads` as it is entered. An effect that could not be undone, such as printing,
stops the trace before it happens.
"""

from __future__ import annotations

import builtins
import dis
import functools
import gc
import os
import sys
import threading
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from yuloh.capture.calls import REPLACEMENTS, is_symbolic
from yuloh.capture.reads import LIBRARY, USER, Reads, author
from yuloh.capture.slots import Unrepeatable
from yuloh.core import backward, mutation, random
from yuloh.core.state import STATE
from yuloh.core.tensor import Tensor, array_of, to_array
from yuloh.graph import nest

# The functions that a graph cannot stand in for, by their code, with what each does.
EFFECTS: dict[types.CodeType, str] = {
    backward.backward.__code__: "runs a backward pass",
    backward.grad_of.__code__: "reads a tensor's `grad`",
    backward.set_grad.__code__: "sets a tensor's `grad`",
    backward.clear_grad.__code__: "clears a gradient",
    backward.hooks_of.__code__: "registers a gradient's hook",
    backward.retain_grad.__code__: "retains a gradient",
    random.Generator.seed.__code__: "seeds the random numbers",
    random.Generator.next_key.__code__: "initializes a parameter",
}
_VALUE_READERS = {array_of.__code__, to_array.__code__, mutation.read_sizes.__code__}
# Modules whose functions touch, or ask about, the world outside, when the user's code calls them.
_WORLDLY = {
    *("random", "_random", "secrets", "uuid", "time", "io", "_io", "posix", "nt", "pathlib", "shutil", "tempfile"),
    *("queue", "_queue", "socket", "_socket", "subprocess", "multiprocessing", "genericpath", "csv", "_csv", "gc"),
}
_WORLDLY_BUILTINS = {"print", "input", "breakpoint", "now", "today", "utcnow"}
_MAPPINGS = {"collections", "os"}  # whose classes keep the user's items in an attribute
_ATTRIBUTE_METHODS = {"__getattr__", "__getattribute__", "__setattr__", "__delattr__"}
_BY_NAME = {"getattr", "hasattr", "setattr", "delattr"}
_Handler = Callable[[types.FrameType], None]


class _Names(NamedTuple):
    attributes: set[str]
    globals: set[str]
    stored: set[str]
    modules: set[str]


@functools.lru_cache(maxsize=4096)
def _names_in(code: types.CodeType) -> _Names:
    found = _Names(set(), set(), set(), set())
    for instruction in dis.get_instructions(code):
        if instruction.opcode in dis.hasname:
            kind = instruction.opname
            is_global = kind.endswith(("_GLOBAL", "_GLOBALS", "_NAME"))
            names = found.modules if kind == "IMPORT_NAME" else found.globals if is_global else found.attributes
            names.add(instruction.argval)
            if kind.startswith(("STORE", "DELETE")):
                found.stored.add(instruction.argval)
    if not (_BY_NAME.isdisjoint(found.globals) and _ATTRIBUTE_METHODS.isdisjoint(found.attributes)):
        quoted = {x for x in code.co_consts if isinstance(x, str) and x.isidentifier()}
        found.attributes.update(quoted)
        found.stored.update(quoted)
    return found


def _argument(frame: types.FrameType, position: int) -> Any:
    code = frame.f_code
    return frame.f_locals.get(code.co_varnames[position]) if position < code.co_argcount else None


def _module_of(frame: types.FrameType | None) -> str:
    return "builtins" if frame is None else frame.f_globals.get("__name__", "")


class _Current(threading.local):
    watch: Watch | None = None


_CURRENT = _Current()


class Watch:
    def __init__(self) -> None:
        self.reads = Reads()
        self.inspected: dict[Tensor, bytes] = {}  # the real tensors whose values Python saw, with those values
        self._handlers: dict[int, _Handler | None] = {}  # by the id of a code object
        self._codes: list[types.CodeType] = []  # which keeps those ids apart
        self._users: set[int] = set()
        self._importing: types.FrameType | None = None
        self._refusal: Unrepeatable | None = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        outer, profiler, collects = _CURRENT.watch, sys.getprofile(), gc.isenabled()
        gc.disable()  # or the finalizers of unrelated garbage would be taken for effects, and stopped
        _CURRENT.watch = self
        sys.setprofile(self._on_event)
        try:
            yield
        finally:
            sys.setprofile(profiler if callable(profiler) else None)
            if profiler is not None and not callable(profiler):
                profiler.enable()  # cProfile's
            _CURRENT.watch = outer
            if collects:
                gc.enable()
            if self._refusal is not None:  # which a bare `except` may have swallowed
                raise self._refusal

    def _on_event(self, frame: types.FrameType, event: str, callee: Any) -> None:
        try:
            if self._importing is not None:
                if event == "return" and frame is self._importing:
                    self._importing = None
            elif event == "call":
                key = id(frame.f_code)
                handler = self._handlers[key] if key in self._handlers else self._meet(frame)
                if handler is not None:
                    handler(frame)
            elif event == "c_call" and id(frame.f_code) in self._users:
                _check_builtin(callee)
        except Unrepeatable as refusal:
            self._refusal = refusal
            raise

    def _meet(self, frame: types.FrameType) -> _Handler | None:
        """Take in code that runs for the first time, and choose what to do whenever it does."""
        code, module = frame.f_code, _module_of(frame)
        package, whose = module.partition(".")[0], author(module)
        if code in EFFECTS:
            raise Unrepeatable(EFFECTS[code])
        if package == "logging" and code.co_name == "callHandlers":
            raise Unrepeatable("writes to a log")
        handler: _Handler | None = None
        if whose != LIBRARY or package in _MAPPINGS:
            self._take_names(frame, whose)
            handler = self._on_attribute if code.co_name in _ATTRIBUTE_METHODS else None
        elif code.co_name == "_find_and_load":  # a module is set up only once, in eager mode too
            handler = functools.partial(setattr, self, "_importing")
        elif code in _VALUE_READERS:
            handler = self._on_value
        elif code in (mutation.store.__code__, mutation.rebind.__code__):
            handler = self._on_write
        elif package in _WORLDLY:
            handler = self._on_worldly
        self._codes.append(code)
        self._handlers[id(code)] = handler
        return handler

    def _take_names(self, frame: types.FrameType, whose: str) -> None:
        names, reads = _names_in(frame.f_code), self.reads
        reads.stored |= names.stored
        reads.name_attributes(names.attributes)
        if whose == USER:
            self._users.add(id(frame.f_code))
            reads.name_globals(frame.f_globals, names.globals)
            reads.reach(*map(sys.modules.get, names.modules))
            if "__dict__" in names.attributes or not names.globals.isdisjoint(("vars", "dir")):
                reads.name_every_attribute()
            if "globals" in names.globals:
                reads.name_globals(frame.f_globals, {x for x in frame.f_code.co_consts if isinstance(x, str)})
            if not (names.attributes | names.globals).isdisjoint(("environ", "getenv")):
                reads.reach(os.environ)

    def note_attribute(self, name: Any) -> None:
        if isinstance(name, str):
            self.reads.stored.add(name)
            self.reads.name_attributes([name])

    def _on_attribute(self, frame: types.FrameType) -> None:
        self.note_attribute(_argument(frame, 1))

    def _on_value(self, frame: types.FrameType) -> None:
        tensor = _argument(frame, 0)
        if tensor in self.reads and not tensor._storage.symbolic:
            self.inspected.setdefault(tensor, array_of(tensor).tobytes())

    def _on_write(self, frame: types.FrameType) -> None:
        target = _argument(frame, 0)
        is_recorded = STATE.recorder is not None and frame.f_code is mutation.store.__code__
        if target in self.reads and not target._storage.symbolic and not is_recorded:
            raise Unrepeatable("sets the value, the shape or the type of a tensor from outside")

    def _on_worldly(self, frame: types.FrameType) -> None:
        if frame.f_back is not None and id(frame.f_back.f_code) in self._users:
            raise Unrepeatable(f"calls {_module_of(frame)}.{frame.f_code.co_name}")


def _check_builtin(callee: Any) -> None:
    owner = getattr(callee, "__self__", None)
    if isinstance(owner, types.ModuleType):
        modules = [owner.__name__]
    else:
        modules = [base.__module__ for base in (owner if isinstance(owner, type) else type(owner)).__mro__]
    if callee.__name__ in _WORLDLY_BUILTINS or not (_WORLDLY.isdisjoint(modules) or callee.__name__ == "fspath"):
        raise Unrepeatable(f"calls {callee.__qualname__}")


def _by_name(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(owner: Any, name: Any, *more: Any) -> Any:
        if _CURRENT.watch is not None:
            _CURRENT.watch.note_attribute(name)
        return function(owner, name, *more)

    return call


def _print(*values: Any, recorded: Callable[..., None] = REPLACEMENTS[print], **options: Any) -> None:
    """A graph prints tensors when it runs, and nothing else."""
    if _CURRENT.watch is not None and not any(map(is_symbolic, nest.leaves(values))):
        raise Unrepeatable("calls print")
    recorded(*values, **options)


REPLACEMENTS.update({getattr(builtins, name): _by_name(getattr(builtins, name)) for name in _BY_NAME} | {print: _print})
