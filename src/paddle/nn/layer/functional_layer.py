"""Layers that only remember the arguments of a function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from paddle.nn.layer.layers import Layer


class FunctionalLayer(Layer):
    """Calls `_function` on its inputs, with the options that it keeps as attributes.

    The class statement names the function, the `prefix` of the attributes, and whether it takes `training`.
    """

    _function: ClassVar[Callable[..., Any]]
    _prefix: ClassVar[str]
    _modal: ClassVar[bool]
    _unshown: ClassVar[dict[str, Any]] = {}  # options that `repr` leaves out while they have these values

    def __init_subclass__(cls, function: Any = None, prefix: str = "", modal: bool = False) -> None:
        if function is not None:
            cls._function, cls._prefix, cls._modal = staticmethod(function), prefix, modal

    def __init__(self, name: str | None = None, **options: Any) -> None:
        super().__init__()
        self._options = tuple(options)
        for key, value in {**options, "name": name}.items():
            setattr(self, self._prefix + key, value)

    def forward(self, *inputs: Any, **named: Any) -> Any:
        options = {key: getattr(self, self._prefix + key) for key in self._options}
        if self._modal:
            options["training"] = self.training
        return type(self)._function(*inputs, **options | named)

    def extra_repr(self) -> str:
        shown = {key: getattr(self, self._prefix + key) for key in (*self._options, "name")}
        usual = {"name": None, **self._unshown}
        return ", ".join(f"{key}={value}" for key, value in shown.items() if key not in usual or value != usual[key])
