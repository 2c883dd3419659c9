"""Watching a graph on its way to a plan. Each stage of the compiler hands its product to the listeners."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from typing import Protocol


class Product(Protocol):
    """What a stage makes. It prints as text."""

    def verify(self) -> None:
        """Assert what the next stage relies on."""


Listener = Callable[[str, Product], None]


def print_stage(stage: str, product: Product) -> None:
    print(f"== {stage}\n{product}", file=sys.stderr)


def verify_stage(stage: str, product: Product) -> None:
    try:
        product.verify()
    except AssertionError as error:
        raise AssertionError(f"after {stage}: {error}\n{product}") from error


LISTENERS: list[Listener] = [print_stage] if os.environ.get("YULOH_PRINT_STAGES") == "1" else []


def finished(stage: str, product: Product) -> None:
    for listener in LISTENERS:
        listener(stage, product)


@contextlib.contextmanager
def listening(listener: Listener) -> Iterator[None]:
    LISTENERS.append(listener)
    try:
        yield
    finally:
        LISTENERS.remove(listener)
