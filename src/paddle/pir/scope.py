"""Where the state of Programs lives between runs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from paddle.base.core import DenseTensor
from yuloh.core.tensor import Tensor


class _Variable:
    def __init__(self) -> None:
        self._dense = DenseTensor()

    def get_tensor(self) -> DenseTensor:
        return self._dense


class Scope:
    """Tensors by name. Programs that use one name in one scope share that tensor."""

    def __init__(self, parent: Scope | None = None) -> None:
        self._parent = parent
        self._variables: dict[str, _Variable] = {}
        # Counts the times that a name came to mean another tensor, anywhere in this family of scopes.
        self._changes: list[int] = [0] if parent is None else parent._changes

    def var(self, name: str) -> _Variable:
        """The variable `name` of this scope, made if there is none."""
        if name not in self._variables:
            self._variables[name] = _Variable()
            self._changes[0] += 1
        return self._variables[name]

    def find_var(self, name: str) -> _Variable | None:
        """The variable `name` of this scope or one around it, or None."""
        return self._variables.get(name) or (self._parent.find_var(name) if self._parent else None)

    def new_scope(self) -> Scope:
        return Scope(self)

    def local_var_names(self) -> list[str]:
        return list(self._variables)

    def erase(self, names: list[str]) -> None:
        for name in names:
            self._variables.pop(name, None)
        self._changes[0] += 1

    def _held(self, name: str) -> Tensor | None:
        variable = self.find_var(name)
        return variable and variable.get_tensor()._tensor  # type: ignore[return-value]

    def _hold(self, name: str, tensor: Tensor) -> Tensor:
        if self._held(name) is not tensor:
            self.var(name).get_tensor()._tensor = tensor
            self._changes[0] += 1
        return tensor


ROOT = Scope()
_scopes = [ROOT]


def global_scope() -> Scope:
    """The scope in which executors run, unless given another."""
    return _scopes[-1]


@contextmanager
def scope_guard(scope: Any) -> Iterator[None]:
    """Make `scope` the global one for a block."""
    _scopes.append(scope)
    try:
        yield
    finally:
        _scopes.pop()
