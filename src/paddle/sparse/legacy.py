"""The constructor that `paddle.base.core.eager` shows."""

from __future__ import annotations

from paddle import sparse
from yuloh.core.tensor import Tensor


def sparse_coo_tensor(indices: Tensor, values: Tensor, shape: list[int], stop_gradient: bool) -> Tensor:
    return sparse.sparse_coo_tensor(indices, values, shape, stop_gradient=stop_gradient)
