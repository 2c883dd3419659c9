"""Letting `import torch` give Paddle, for libraries that need only what the two have in common."""

from __future__ import annotations

import builtins
import functools
import types
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import paddle
from paddle.base.arguments import one_of

Modules = str | Iterable[str] | None


class _Proxy(types.ModuleType):
    """A module of Paddle under PyTorch's name. The names of its twin in `paddle.compat` come first."""

    def __init__(self, name: str, module: types.ModuleType, twin: types.ModuleType | None) -> None:
        super().__init__(name)
        self._module, self._twin = module, twin

    def __getattr__(self, name: str) -> Any:
        if name in getattr(self._twin, "__all__", ()):
            return getattr(self._twin, name)
        value = getattr(self._module, name)
        if isinstance(value, types.ModuleType):
            value = vars(self)[name] = _Proxy(f"{self.__name__}.{name}", value, getattr(self._twin, name, None))
        return value


class _Importer(NamedTuple):
    """Stands in for `__import__`, which knows who imports. `sys.modules`, and so a real PyTorch, stay as they are."""

    original: Any
    root: _Proxy
    scope: frozenset[str] | None
    blocked: frozenset[str]

    def __call__(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        if level or name.partition(".")[0] != "torch" or not self._serves((globals or {}).get("__name__", "")):
            return self.original(name, globals, locals, fromlist, level)
        try:
            module = functools.reduce(getattr, name.split(".")[1:], self.root)
        except AttributeError:
            raise ModuleNotFoundError(f"{name} has no counterpart in paddle", name=name) from None
        return module if fromlist else self.root

    def _serves(self, importer: str) -> bool:
        def among(modules: frozenset[str]) -> bool:
            return any(f"{importer}.".startswith(f"{module}.") for module in modules)

        return (self.scope is None or among(self.scope)) and not among(self.blocked)


def _names(modules: Modules) -> frozenset[str]:
    return frozenset([modules] if isinstance(modules, str) else modules or ())


def enable_torch_proxy(
    *, scope: Modules = None, blocked_modules: Modules = None, backend: str = "torch", silent: bool = False
) -> None:
    """Make the statement `import torch` give Paddle: in the packages of `scope`, or in all, but for `blocked_modules`.

    Each call widens the scope of those before it.

    >>> with paddle.use_compat_guard():
    ...     import torch
    >>> torch.sin is paddle.sin, torch.sort is paddle.compat.sort
    (True, True)
    """
    one_of("enable_compat", "backend", backend, ("torch",))
    now: Any = builtins.__import__
    if not isinstance(now, _Importer):
        now = _Importer(now, _Proxy("torch", paddle, paddle.compat), frozenset(), frozenset())
    served = None if scope is None or now.scope is None else now.scope | _names(scope)
    builtins.__import__ = now._replace(scope=served, blocked=now.blocked | _names(blocked_modules))


def disable_torch_proxy() -> None:
    """Undo `enable_compat`, for the imports that follow."""
    now: Any = builtins.__import__
    builtins.__import__ = now.original if isinstance(now, _Importer) else now


@contextmanager
def use_torch_proxy_guard(*, enable: bool = True, scope: Modules = None, silent: bool = False) -> Iterator[None]:
    """`enable_compat`, or else `disable_compat`, for a block."""
    before = builtins.__import__
    if enable:
        enable_torch_proxy(scope=scope)
    else:
        disable_torch_proxy()
    try:
        yield
    finally:
        builtins.__import__ = before


enable_compat, disable_compat, use_compat_guard = enable_torch_proxy, disable_torch_proxy, use_torch_proxy_guard
