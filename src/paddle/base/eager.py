"""`paddle.base.core.eager`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import paddle
from yuloh.core.state import STATE
from yuloh.core.tensor import Tensor


def register_saved_tensors_hooks(pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Any]) -> None:
    """Enter `paddle.autograd.saved_tensors_hooks`."""
    STATE.saving = pack_hook, unpack_hook


def reset_saved_tensors_hooks() -> None:
    STATE.saving = None


def sparse_coo_tensor(indices: Tensor, values: Tensor, shape: list[int], stop_gradient: bool) -> Tensor:
    return paddle.sparse.sparse_coo_tensor(indices, values, shape, stop_gradient=stop_gradient)
