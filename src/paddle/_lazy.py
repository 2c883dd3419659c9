"""Loading submodules, and names from them, on first use."""

from __future__ import annotations

import importlib
import importlib.util
import sys
import types
from collections.abc import Callable
from typing import Any


def lazy_attributes(
    package: str, homes: dict[str, str] | None = None, unexported: str | None = None
) -> Callable[[str], Any]:
    """A module `__getattr__` for the submodules of `package`, and for `homes`: modules, each with its names.

    Given the `unexported` names, a star import takes all the others, and the submodules that have been loaded.
    """
    home_of = {name: module for module, names in (homes or {}).items() for name in names.split()}

    def find(name: str) -> Any:
        owner = sys.modules[package]
        if name == "__all__" and unexported is not None:
            return sorted({each for each in (*vars(owner), *home_of) if each[0] != "_"} - {*unexported.split()})
        if name in home_of and _exists(home_of[name]):
            value = getattr(importlib.import_module(home_of[name]), name)
        elif not name.startswith("__") and hasattr(owner, "__path__") and _exists(f"{package}.{name}"):
            value = importlib.import_module(f"{package}.{name}")
        else:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        setattr(owner, name, value)
        return value

    find.names = tuple(home_of)  # type: ignore[attr-defined]
    return find


def lazy_dir(package: str) -> Callable[[], list[str]]:
    """A module `__dir__` that also lists what `lazy_attributes` has yet to load."""

    def names() -> list[str]:
        import pkgutil  # which only this needs

        owner = sys.modules[package]
        modules = [found.name for found in pkgutil.iter_modules(owner.__path__) if not found.name.startswith("__")]
        return sorted({*vars(owner), *vars(owner)["__getattr__"].names, *modules})

    return names


def _exists(module: str) -> bool:
    parent = module.rpartition(".")[0]
    return module in sys.modules or (_exists(parent) and importlib.util.find_spec(module) is not None)


def make_callable(module: str, function: Callable[..., Any]) -> None:
    """Let a module be called, as `paddle.device` and `paddle.tensor` can."""
    sys.modules[module].__class__ = type("CallableModule", (types.ModuleType,), {"__call__": staticmethod(function)})


def public_functions(package: str) -> list[str]:
    """The names of the functions and classes that a package has gathered from its own modules."""
    names = vars(sys.modules[package]).items()
    return [name for name, value in names if callable(value) and getattr(value, "__module__", "").startswith(package)]
