"""The buffers in which Paddle lays many parameters or gradients end to end, which packages import."""

from __future__ import annotations

from typing import Any


class InternalStorage:
    is_out_of_scope = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(
            f"{type(self).__name__}: gradients cannot share one buffer here; turn off the fusion of parameters, "
            "as optimizers and DataParallel join their work without it"
        )


class ParamStorage(InternalStorage):
    """For parameters."""


class GradStorage(InternalStorage):
    """For their gradients."""
