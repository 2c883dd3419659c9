"""Running ops on specs alone, which is how a composite gets its shape rule."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from yuloh.core.errors import UnknownValueError
from yuloh.core.sizes import Shape, unknown
from yuloh.core.spec import Spec
from yuloh.core.storage import Storage
from yuloh.core.tensor import Tensor, wrap

if TYPE_CHECKING:
    from yuloh.core.op import Op


class SymbolicStorage(Storage):
    """Stands for data that does not exist yet."""

    symbolic = True
    overwritten = False  # set when a view of it was written to

    def __init__(self) -> None:
        pass

    @property
    def array(self) -> np.ndarray:  # type: ignore[override]
        raise UnknownValueError(
            "this tensor is part of a graph, so it has no value until the graph runs; "
            "keep the computation in tensor ops, or fetch the value as an output"
        )


def placeholder(spec: Spec) -> Tensor:
    return wrap(SymbolicStorage(), spec)


class ShapesOnly:
    """A recorder that keeps nothing."""

    def record(
        self, op: Op, operands: Sequence[Tensor | None], attrs: dict[str, Any], results: Sequence[Spec]
    ) -> list[Storage]:
        return [SymbolicStorage() for _ in results]

    def write(self, target: Tensor, value: Tensor) -> None:
        raise AssertionError("a composite must not write to a tensor")

    def read_sizes(self, tensor: Tensor) -> Shape:
        return tuple(unknown(signed=True) for _ in range(tensor._spec.size))

    def expands(self, op: Op) -> bool:
        return True


SHAPES_ONLY = ShapesOnly()
