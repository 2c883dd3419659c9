"""What layers and optimizers need to know of Programs, without loading them."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from yuloh.core.state import STATE
from yuloh.core.tensor import Tensor, storage_of


def program_recorder() -> Any:
    """The recorder of the Program being built, also from inside a branch or a loop; or None."""
    return STATE.recorder if hasattr(STATE.recorder, "program") else None


def stage(role: str) -> AbstractContextManager[list[Any]]:
    """Marks the operations that a block adds to a Program as "backward" or "optimize", and lists them afterwards."""
    recorder = program_recorder()
    return nullcontext([]) if recorder is None else recorder.stage(role)


def home_of(value: Tensor, startup_program: Any = None) -> AbstractContextManager[Any]:
    """Makes the Program that holds `value`, if one does, the one being built."""
    program, recorder = getattr(storage_of(value), "program", None), program_recorder()
    if program is None:
        return nullcontext()
    if recorder is not None and storage_of(value) in recorder.owned:  # a clone shares its source's values
        program = recorder.program
    return program.building(startup_program)
