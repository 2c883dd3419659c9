"""Tensors that alias another, and how they follow a write to it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from yuloh.core.kernels import run_reference
from yuloh.core.spec import Spec
from yuloh.core.state import using
from yuloh.core.storage import Storage
from yuloh.core.tensor import Tensor

if TYPE_CHECKING:
    from yuloh.core.op import Op
    from yuloh.core.tape import Node

# One view op: its attributes, and which result was taken if it has several.
Step = tuple["Op", tuple[tuple[str, Any], ...], int | None]
# A view's base, which is no view; the steps from there; and the base's node and storage that its history reflects.
# It is a plain tuple, since each view makes one.
Origin = tuple[Tensor, tuple[Step, ...], "Node | None", Storage]


def origin_at(base: Tensor, steps: tuple[Step, ...]) -> Origin:
    return base, steps, base._node, base._storage


def take(op: Op, x: Tensor, attrs: dict[str, Any], results: Sequence[Spec]) -> list[Storage]:
    """Run a view primitive. It may have had to copy, as `reshape` does on a transposed tensor."""
    storage = x._storage
    source = storage.pin()
    arrays = run_reference(op, [source], attrs, results)
    return [storage.view(array) if np.may_share_memory(array, source) else Storage(array) for array in arrays]


def mark(op: Op, attrs: dict[str, Any], x: Tensor, outputs: Sequence[Tensor], many: bool) -> None:
    """Note that `outputs` are views of `x`."""
    if not op.differentiable:
        return
    base, steps = (x, ()) if x._origin is None else x._origin[:2]
    for index, out in enumerate(outputs):
        storage = out._storage
        if storage.base is not None or (storage.symbolic and x._storage.symbolic):
            out._origin = origin_at(base, (*steps, (op, tuple(attrs.items()), index if many else None)))


def stand_in(value: Tensor, view: Tensor) -> Tensor:
    """`value`, which in a graph equals `view`, made to follow the base and to bar writes just as that does."""
    value._origin = view._origin
    return value


def retrace(x: Tensor, steps: Sequence[Step]) -> Tensor:
    """Take the same view of `x`."""
    for op, attrs, index in steps:
        returned = op(x, **dict(attrs))
        x = returned if index is None else returned[index]
    return x


def refresh(view: Tensor) -> None:
    """If the base was written to since, give `view` the history, and in a graph the value, that it now has."""
    base, steps, node, storage = view._origin  # type: ignore[misc]
    if base._storage is not storage and not view._storage.symbolic:
        view._origin = None  # the base has moved to other memory
    elif base._storage is not storage or (base._node is not node and not _is_leaf(base)):
        with using(grad_enabled=True):
            fresh = retrace(base, steps)
        if view._storage.symbolic:
            view._storage = fresh._storage
        view._node, view._index, view.stop_gradient = fresh._node, fresh._index, fresh.stop_gradient
        view._origin = fresh._origin


def catch_up(x: Tensor) -> None:
    """`refresh`, if `x` is a view."""
    if x._origin is not None:
        refresh(x)


def _is_leaf(x: Tensor) -> bool:
    return x._node is not None and x._node.is_leaf
