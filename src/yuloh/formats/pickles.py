"""Reading a pickle without running it: arrays, containers and plain values are rebuilt, and the rest refused."""

from __future__ import annotations

import argparse
import datetime
import decimal
import math
import operator
import os
import pathlib
import pickle
import re
import struct
import sys
import types
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from yuloh.core import dtypes
from yuloh.formats import protobuf, shard_index
from yuloh.formats.files import Reader

_INSTRUCTIONS: dict[int, Any] = pickle._Unpickler.dispatch
NAMESPACES = (argparse.Namespace, types.SimpleNamespace)
_DEEPEST_TUPLE = 100
_PLAIN_DTYPE = re.compile(r"[<>=|]?([biufc]\d{1,2}|[SU]\d{1,6})")


class StaticTensor(NamedTuple):
    """What Paddle pickles as `eval("data", {"data": array})`."""

    array: np.ndarray


class _RandomState(list[int]):
    """A seed and an offset, which `paddle.set_rng_state` takes. Paddle's own state also has a device and an engine."""

    def __new__(cls, *numbers: int) -> _RandomState:
        state = super().__new__(cls)
        state += map(operator.index, numbers)
        return state

    def current_seed(self) -> int:
        return self[0]


class NumberedDType:
    """A data type as Paddle pickles it: by a number. It stays so where Paddle 2 and 3 mean different types by that."""

    number: int

    def __repr__(self) -> str:
        return f"<data type {self.number}, which differs between Paddle 2 and 3>"


def _numbered_dtype(blank: NumberedDType, number: int) -> Any:
    blank.number = operator.index(number)
    meanings = {protobuf.DTYPES.get(number), *[x for x in dtypes.BY_LABEL.values() if x.value == number]} - {None}
    return meanings.pop() if len(meanings) == 1 else blank


def _refusal(what: str) -> pickle.UnpicklingError:
    return pickle.UnpicklingError(
        f"it asks for {what}, and only arrays, containers and plain values are loaded, since anything else could "
        "run code; if you trust the file, read it with paddle.load(path, allow_pickle=True)"
    )


def _eval(*arguments: Any) -> StaticTensor:
    match arguments:
        case ("data", {"data": np.ndarray() as array}):
            return StaticTensor(array)
    raise _refusal("builtins.eval")


def _dtype(code: Any, *flags: Any) -> np.dtype[Any]:
    if not isinstance(code, str) or not _PLAIN_DTYPE.fullmatch(code):
        raise _refusal(f"an array of type {code!r}")
    return np.dtype(code, copy=True)


def _ndarray(*arguments: Any) -> Any:
    raise _refusal("a call of numpy.ndarray")


def _from_buffer(data: Any, dtype: Any, shape: Any, order: Any, axes: Any = None) -> np.ndarray:
    if not isinstance(data, (bytes, bytearray)) or not isinstance(dtype, np.dtype):
        raise ValueError("an array in it is malformed")
    flat = np.frombuffer(bytearray(data), dtype)
    return flat.reshape(shape, order=order) if axes is None else flat.reshape(shape).transpose(axes)


def _scalar(dtype: Any, data: Any) -> Any:
    return _from_buffer(data.encode("latin1") if isinstance(data, str) else data, dtype, (), "C")[()]


def _encode(text: str, encoding: str) -> bytes:
    if encoding != "latin1":
        raise _refusal(f"the codec {encoding!r}")
    return text.encode("latin1")


def _container(kind: Callable[..., Any]) -> Callable[..., Any]:
    """`kind`, but only as a copy of what the file holds: `bytes(2**40)` would allocate."""

    def build(*arguments: Any) -> Any:
        if not all(isinstance(part, (list, tuple, dict, bytes)) for part in arguments):
            raise _refusal(f"a call of {kind.__name__} on other than a container")
        return kind(*arguments)

    return build


def _only_named(kind: type) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        raise _refusal(f"a call of {kind.__name__}")

    return call


def _defaultdict(factory: Any = None) -> defaultdict[Any, Any]:
    if factory is not None and factory not in _KINDS:
        raise _refusal("a defaultdict of other than containers or numbers")
    return defaultdict(_KINDS.get(factory))


def _named_dtype(name: str) -> dtypes.DType:
    if (dtype := dtypes.BY_LABEL.get(name.removeprefix("paddle:"))) is None:
        raise _refusal(name)
    return dtype


def _moment(kind: Any) -> Callable[..., Any]:
    """`replace` checks the fields, which a date that is made from its bytes does not."""
    return lambda *arguments: kind(*arguments).replace()


_CONTAINERS = (tuple, list, dict, set, frozenset, bytes, bytearray, OrderedDict, Counter)
# What stands for each class while a file is read, with that class.
_KINDS = {_container(kind): kind for kind in _CONTAINERS} | {
    _only_named(kind): kind for kind in (int, float, str, bool)
}
_PATHS = {
    "PosixPath": pathlib.PurePosixPath if os.name == "nt" else pathlib.Path,
    "WindowsPath": pathlib.Path if os.name == "nt" else pathlib.PureWindowsPath,
    "PurePosixPath": pathlib.PurePosixPath,
    "PureWindowsPath": pathlib.PureWindowsPath,
}
_PLAIN_CLASSES = (*NAMESPACES, datetime.timedelta, datetime.timezone, slice)
_GLOBALS: dict[str, Callable[..., Any]] = {
    **{f"{kind.__module__}.{kind.__name__}": build for build, kind in _KINDS.items()},
    **{f"{kind.__module__}.{kind.__name__}": kind for kind in _PLAIN_CLASSES},
    **{f"{module}.{name}": kind for module in ("pathlib", "pathlib._local") for name, kind in _PATHS.items()},
    **{f"datetime.{kind.__name__}": _moment(kind) for kind in (datetime.date, datetime.time, datetime.datetime)},
    "decimal.Decimal": lambda text: decimal.Decimal(str.strip(text)),
    "collections.defaultdict": _defaultdict,
    "collections.deque": lambda items=(), maxlen=None: deque(_container(list)(items), maxlen),
    "paddle.dtype": NumberedDType,
    "pkgutil.resolve_name": _named_dtype,
    "yuloh.core.dtypes.as_dtype": _named_dtype,  # as format 1 has it
    "builtins.complex": lambda real, imaginary: complex(real, imaginary),
    "builtins.eval": _eval,
    "_codecs.encode": _encode,
    **{f"{module}.{kind.__name__}": kind for module in shard_index.MODULES for kind in shard_index.RECORDS},
    "paddle.base.libpaddle.GeneratorState": _RandomState,
    "paddle.framework.random.GeneratorState": _RandomState,
    "numpy.dtype": _dtype,
    "numpy.ndarray": _ndarray,
    "numpy.core.multiarray._reconstruct": lambda *arguments: np.empty(0, np.int8),
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _from_buffer,
}

# Dataclasses of counters, which trainers save by `paddle.save`. A file cannot make their modules load.
_TRAINER_STATES = {f"{package}.trainer.trainer_callback.TrainerState" for package in ("paddleformers", "paddlenlp")}


def _full_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"


class _Unpickler(pickle._Unpickler):
    """The pure-Python machine, whose every read goes through `Reader` and whose instructions can be replaced."""

    stack: list[Any]
    memo: dict[int, Any]
    read: Callable[[int], bytes]

    def __init__(self, reader: Reader, trusted: bool) -> None:
        super().__init__(reader, encoding="latin1")
        self.reader = reader
        self.trusted = trusted
        self.tuples: dict[int, tuple[Any, int, int]] = {}  # by id: the tuple, its depth and how many items it reaches

    def find_class(self, module: str, name: str) -> Any:
        known = f"{module}.{name}".replace("__builtin__.", "builtins.").replace("numpy._core.", "numpy.core.")
        known = {"builtins.long": "builtins.int", "builtins.unicode": "builtins.str"}.get(known, known)
        if self.trusted and known not in ("builtins.eval", "paddle.dtype"):
            return super().find_class(module, name)
        if known in _TRAINER_STATES and module in sys.modules:
            return getattr(sys.modules[module], name)
        if known not in _GLOBALS:
            raise _refusal(f"{module}.{name}")
        return _GLOBALS[known]

    def build(self) -> None:
        """NumPy trusts the state that it is handed, so it only gets one that was checked."""
        target, state = self.stack[-2:]
        if isinstance(target, NumberedDType):
            self.stack[-2:] = [dtype := _numbered_dtype(target, state)]
            self.memo.update({key: dtype for key in [len(self.memo) - 1] if self.memo.get(key) is target})
            return
        if self.trusted:
            _INSTRUCTIONS[pickle.BUILD[0]](self)
            return
        self.stack.pop()
        if isinstance(target, np.dtype) and state[1] in ("<", ">", "|", "="):
            version, _, *rest = cast(Any, target.__reduce__()[2])
            target.__setstate__((version, state[1], *rest))  # type: ignore[attr-defined]
        elif isinstance(target, np.ndarray) and target.size == 0:
            _, shape, dtype, fortran, data = state
            if min(shape, default=0) < 0 or len(shape) > 32 or math.prod(shape) * dtype.itemsize != len(data):
                raise ValueError(f"an array of shape {list(shape)} comes with {len(data)} bytes")
            cast(Any, target).__setstate__((1, shape, dtype, bool(fortran), data))
        elif type(target) in NAMESPACES and isinstance(state, dict):
            vars(target).update(state)
        elif isinstance(target, _RandomState):
            target[:] = [operator.index(number) % (1 << 63) for number in state[1:3]]
        elif isinstance(target, shard_index.RECORDS) or _full_name(type(target)) in _TRAINER_STATES:
            vars(target).update({name: state[name] for name in target.__dataclass_fields__ if name in state})
            if isinstance(target, shard_index.LocalTensorIndex):
                target.__post_init__()
        elif not isinstance(target, OrderedDict):  # attributes of a state dict are dropped
            raise _refusal(f"the state of a {type(target).__name__} to be set")

    def byte_array(self) -> None:
        self.stack.append(bytearray(self.read(struct.unpack("<Q", self.read(8))[0])))

    def measure(self) -> None:
        """Python hashes a tuple by unguarded recursion, so one that is too deep or too repetitive is refused."""
        made = self.stack[-1]
        if type(made) is tuple and (
            inner := [self.tuples.get(id(x), (x, 1, len(x))) for x in made if type(x) is tuple]
        ):
            depth, count = 1 + max(part[1] for part in inner), len(made) + sum(part[2] for part in inner)
            if depth > _DEEPEST_TUPLE or count > 64 * self.reader.end:
                raise ValueError("its tuples nest too deeply")
            self.tuples[id(made)] = (made, depth, count)


def _measured(code: int) -> Callable[[Any], None]:
    def instruction(machine: _Unpickler) -> None:
        _INSTRUCTIONS[code](machine)
        machine.measure()

    return instruction


def _unknown(machine: Any) -> None:
    raise ValueError("it holds a byte that is no pickle instruction")


_Unpickler.dispatch = dict.fromkeys(range(256), _unknown) | _INSTRUCTIONS
_Unpickler.dispatch[pickle.BUILD[0]] = _Unpickler.build  # type: ignore[assignment]
_Unpickler.dispatch[pickle.BYTEARRAY8[0]] = _Unpickler.byte_array  # type: ignore[assignment]
for _code in pickle.TUPLE + pickle.TUPLE1 + pickle.TUPLE2 + pickle.TUPLE3 + pickle.REDUCE + pickle.OBJ + pickle.INST:
    _Unpickler.dispatch[_code] = _measured(_code)


def read_pickle(reader: Reader, trusted: bool = False) -> Any:
    """The next object in the stream. Only with `trusted` may it name any class or function."""
    if reader.peek(1) not in (pickle.PROTO, pickle.MARK, pickle.EMPTY_DICT, pickle.EMPTY_LIST, pickle.GLOBAL):
        raise ValueError(f"it is not a pickle, as it starts with {reader.peek(8)!r}")
    return _Unpickler(reader, trusted).load()
