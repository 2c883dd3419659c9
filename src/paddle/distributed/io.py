"""Saving the state of a static Program, which every rank holds whole."""

from __future__ import annotations

from typing import Any

from paddle.fluid import io
from paddle.fluid.io import is_persistable as is_persistable
from paddle.fluid.io import load_persistables as load_persistables
from yuloh.collectives import job


def save_persistables(executor: Any, dirname: str, main_program: Any = None, filename: str | None = None) -> None:
    """Rank 0 writes the files."""
    if job.current().rank == 0:
        io.save_persistables(executor, dirname, main_program, filename)
