"""Give upstream's tests the helper modules of `paddle.testing.compat`, since their own need Paddle's C++ core."""

import builtins
import importlib
import importlib.abc
import pkgutil
import sys
import types
import unittest
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any, NoReturn

PACKAGE = "paddle.testing.compat"


class Redirect(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Resolves `name` and `legacy_test.name` to the one module of that name in the package."""

    def __init__(self, names: set[str]) -> None:
        self.names = names

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        name = fullname.removeprefix("legacy_test.")
        if name in self.names:
            return ModuleSpec(fullname, self)
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        name = module.__name__.removeprefix("legacy_test.")
        sys.modules[module.__name__] = importlib.import_module(f"{PACKAGE}.{name}")


def install(tests: Path) -> None:
    """Prepare the importing process, once, before it forks."""
    sys.path[:0] = [str(tests / "legacy_test"), str(tests)]
    sys.path += [str(tests / folder) for folder in ("rnn", "dygraph_to_static", "fft", "distribution")]
    sys.path += [str(tests / folder) for folder in ("sequence", "deprecated/legacy_test")]
    supplied = {module.name for module in pkgutil.iter_modules(importlib.import_module(PACKAGE).__path__)}
    sys.meta_path.insert(0, Redirect(supplied))
    _provide("op", Operator=_skip_raw_operator)
    by_method = types.SimpleNamespace(expand=_every_row)
    _provide("parameterized", parameterized_class=_class_per_row, parameterized=by_method)


def enter_folder(folder: Path) -> None:
    """In a child: let the test's neighbours win, as `autograd/` has a `utils` and a `config` of its own."""
    sys.path.insert(0, str(folder))
    sys.modules.pop("config", None)
    if folder.name != "legacy_test" and (folder / "utils.py").exists():
        sys.modules.pop("utils", None)
        for finder in sys.meta_path:
            if isinstance(finder, Redirect):
                finder.names = finder.names - {"utils"}


@contextmanager
def lenient_imports(tests: Path) -> Iterator[None]:
    """Let a test file's `from paddle... import name` fail only the cases that use the name."""
    strict = builtins.__import__

    def lenient(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        in_tests = str((globals or {}).get("__file__")).startswith(str(tests))
        if not (in_tests and name.partition(".")[0] == "paddle" and fromlist and "*" not in fromlist):
            return strict(name, globals, locals, fromlist, level)
        found = types.SimpleNamespace()
        for member in fromlist:
            try:
                setattr(found, member, getattr(strict(name, globals, locals, [member], level), member))
            except (ImportError, AttributeError) as error:
                setattr(found, member, _Absent(f"cannot import {name}.{member}: {error}"))
        return found

    builtins.__import__ = lenient
    try:
        yield
    finally:
        builtins.__import__ = strict


class _Absent:
    def __init__(self, message: str) -> None:
        self._message = message

    def __call__(self, *_args: object, **_kwargs: object) -> NoReturn:
        raise ImportError(self._message)

    def __getattr__(self, name: str) -> NoReturn:
        raise (AttributeError if name.startswith("__") else ImportError)(self._message)


def _provide(name: str, **members: object) -> None:
    sys.modules[name] = types.ModuleType(name)
    vars(sys.modules[name]).update(members)


def _class_per_row(fields: Sequence[str], rows: Iterable[Sequence[Any]]) -> Callable[[type], None]:
    """Stands in for the `parameterized` package, so that the ids do not hang on its version."""

    def decorate(cls: type) -> None:
        for number, row in enumerate(rows):
            name, members = f"{cls.__name__}_{number}", dict(zip(fields, row), __module__=cls.__module__)
            setattr(sys.modules[cls.__module__], name, type(name, (cls,), members))

    return decorate


def _every_row(rows: Iterable[Sequence[Any]]) -> Callable[[Callable[..., None]], Callable[[Any], None]]:
    def decorate(method: Callable[..., None]) -> Callable[[Any], None]:
        def run(case: Any) -> None:
            for row in rows:
                method(case, *row)

        return run

    return decorate


def _skip_raw_operator(*_args: object, **_kwargs: object) -> NoReturn:
    raise unittest.SkipTest("runs a raw operator")
