"""What is known about a tensor without its data, and the checks that shape rules share."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from yuloh.core.dtypes import DType
from yuloh.core.errors import DTypeError, OutOfRangeError
from yuloh.core.sizes import Shape, Sym, is_known, numel, stretch, unknown


class Spec(NamedTuple):
    shape: Shape
    dtype: DType

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Any:
        return numel(self.shape)

    def __repr__(self) -> str:
        return f"{self.dtype.label}{list(self.shape)}"


def open_spec(shape: Sequence[int], dtype: DType) -> Spec:
    """A spec with a new symbol for each -1."""
    return Spec(tuple(unknown() if size == -1 else size for size in shape), dtype)


def results_of(name: str, inferred: Spec | Sequence[Spec]) -> tuple[Spec, ...]:
    """What a shape rule returned. A negative size that it let through must not reach a kernel."""
    results = (inferred,) if isinstance(inferred, Spec) else tuple(inferred)
    for spec in results:
        if any(type(size) is not Sym and size < 0 for size in spec.shape):
            raise ValueError(f"{name}: its arguments ask for a result of the negative shape {list(spec.shape)}")
    return results


def broadcast_shapes(name: str, *shapes: Shape) -> Shape:
    result = shapes[0]
    for shape in shapes[1:]:
        if not shape or (len(shape) == len(result) and shape == result):  # tuples compare items before lengths
            continue
        pairs = list(zip_longest(reversed(result), reversed(shape), fillvalue=1))
        for left, right in pairs:
            if left != right and left != 1 and right != 1 and is_known(left, right):
                listed = " and ".join(str(list(shape)) for shape in shapes)
                raise ValueError(
                    f"{name}: shapes {listed} do not broadcast, as {left} meets {right}; "
                    "counted from the last axis, sizes must be equal or 1"
                )
        result = tuple(stretch(*pair) for pair in reversed(pairs))
    return result


def normalize_axis(name: str, axis: Any, ndim: int) -> int:
    """Count `axis` from the front. As in Paddle, a 0-d tensor takes 0 and -1."""
    if isinstance(axis, float):
        raise DTypeError(f"{name}: an axis must be an integer, not {axis}")
    index, bound = operator.index(axis), max(ndim, 1)
    if not -bound <= index < bound:
        raise OutOfRangeError(f"{name}: axis {index} is outside [{-bound}, {bound}), the range for {ndim} dimensions")
    return index % bound


def normalize_axes(name: str, axes: Any, ndim: int) -> tuple[int, ...]:
    """Sorted, distinct axes from one axis or several. None and an empty list mean all; a 0-d tensor has none."""
    if axes is None:
        return tuple(range(ndim))
    listed = list(axes) if isinstance(axes, Iterable) and getattr(axes, "ndim", 1) > 0 else [axes]
    found = sorted(normalize_axis(name, axis, ndim) for axis in listed)
    if len(set(found)) < len(found):
        raise ValueError(f"{name}: axes {listed} name an axis twice")
    return tuple(found) if found and ndim else tuple(range(ndim))
