"""Switching between running ops and adding them to a Program."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from paddle.base.framework import in_dynamic_mode
from paddle.device import set_device


def enable_static() -> None:
    """From now on, in every thread, add ops to the default main program instead of running them."""
    from paddle.pir.core import default_main_program, record_into  # eager programs never load it

    record_into(default_main_program()._builder)


def disable_static(place: Any = None) -> None:
    """From now on run ops as they are called, on `place` if one is given."""
    if "paddle.pir.core" in sys.modules:
        sys.modules["paddle.pir.core"].record_into(None)
    if place is not None:
        set_device(place)


enable_dygraph = enable_imperative = disable_static
disable_dygraph = disable_imperative = enable_static


@contextmanager
def _dygraph_guard(tracer: Any) -> Iterator[None]:
    """Eager mode for a block, or static mode if `tracer` is None."""
    was_eager = in_dynamic_mode()
    _switch_mode(tracer is not None)
    try:
        yield
    finally:
        _switch_mode(was_eager)


def _switch_mode(eager: bool) -> None:
    if eager != in_dynamic_mode():
        if eager:
            disable_static()
        else:
            enable_static()
