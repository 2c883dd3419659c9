"""Recipes for quanters, so that each layer can get one of its own."""

from __future__ import annotations

import abc
import sys
from collections.abc import Callable
from typing import Any


class QuanterFactory(abc.ABC):
    """Keeps arguments, and makes `_get_class()(layer, *args, **kwargs)` for each layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.args, self.kwargs = args, kwargs

    @abc.abstractmethod
    def _get_class(self) -> Any:
        """The class of the quanter."""

    def _instance(self, layer: Any) -> Any:
        return self._get_class()(layer, *self.args, **self.kwargs)

    def __repr__(self) -> str:
        shown = [*map(str, self.args), *[f"{key}={value}" for key, value in self.kwargs.items()]]
        return f"{type(self).__name__}({','.join(shown)})"


ObserverFactory = QuanterFactory


def quanter(class_name: str) -> Callable[[type], type]:
    """Decorate a quanter's class, to define a factory for it named `class_name` in the same module."""

    def declare(cls: type) -> type:
        members = {"_get_class": lambda self: cls, "__module__": cls.__module__}
        sys._getframe(1).f_globals[class_name] = type(class_name, (QuanterFactory,), members)
        return cls

    return declare
