"""The names of parameter-server mode and RPC, which say that they are out of scope when called."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn


def refusal(name: str) -> Callable[..., NoReturn]:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(
            f"{name}: parameter-server mode and RPC are out of yuloh's scope; train in collective mode"
        )

    return refuse


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return refusal(name)
