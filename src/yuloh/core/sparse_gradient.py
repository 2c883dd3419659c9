"""The gradient of a table of which few rows were read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from yuloh.core.partial_gradient import PartialGradient
from yuloh.core.registry import OPS
from yuloh.core.spec import Spec
from yuloh.core.state import using
from yuloh.core.storage import Storage
from yuloh.core.tensor import Tensor, array_of, from_array


class Rows(NamedTuple):
    ids: Tensor  # a vector, in range
    values: Tensor  # a row for each


class _Sum(NamedTuple):
    terms: tuple[Rows, ...]
    is_coalesced: bool


class SparseGradient(PartialGradient):
    """A sum of rows, and zeros elsewhere."""

    _part: _Sum

    def __init__(self, spec: Spec, terms: Sequence[Rows], is_coalesced: bool = False) -> None:
        self._spec, self._part = spec, _Sum(tuple(terms), is_coalesced)

    def _dense(self) -> Storage:
        with using(recorder=None, grad_enabled=False, autocast=None):
            ids, values = _joined(self._part.terms)
            return OPS["untake"](values, ids, axis=0, size=self.dims[0])._storage  # type: ignore[no-any-return]

    def _added_to(self, total: Tensor, is_own: bool) -> Tensor:
        if type(total) is SparseGradient:
            return SparseGradient(self._spec, total._part.terms + self._part.terms)
        return total + self


def _joined(terms: Sequence[Rows]) -> Rows:
    return terms[0] if len(terms) == 1 else Rows(*[OPS["concat"](*column, axis=0) for column in zip(*terms)])


def coalesced(grad: Tensor) -> Tensor:
    """The same gradient as one term, whose ids are distinct."""
    ids, values = _joined(grad._part.terms)
    distinct, places = np.unique(array_of(ids), return_inverse=True)
    # Rows of zeros round the count up to three binary digits, so that few sizes recur and their plans are kept.
    unit = 1 << max(len(distinct).bit_length() - 3, 0)
    count = min(-(-len(distinct) // unit) * unit, grad.dims[0])
    spare = np.setdiff1d(np.arange(count), distinct, assume_unique=True)[: count - len(distinct)]
    ids, slots = from_array(np.concatenate([distinct, spare])), from_array(places)
    ids._storage.unplaced = slots._storage.unplaced = True
    return SparseGradient(grad._spec, [Rows(ids, OPS["untake"](values, slots, axis=0, size=count))], True)


def rows_of(grad: Tensor) -> Rows | None:
    """The distinct rows of a sparse gradient. Writing to their values changes it."""
    return grad._part.terms[0] if type(grad) is SparseGradient and grad._part.is_coalesced else None


def values_of(grad: Tensor) -> Tensor:
    """All of a gradient's elements that may not be zero, each once: for its norm, or to scale it in place."""
    rows = rows_of(grad)
    return grad if rows is None else rows.values


def mapped(function: Callable[[Tensor], Tensor], grad: Tensor) -> Tensor:
    """`function(grad)`, for a function that keeps zeros as they are and does not depend on their number."""
    rows = rows_of(grad)
    return function(grad) if rows is None else SparseGradient(grad._spec, [Rows(rows.ids, function(rows.values))], True)


def is_read_sparsely(table: Tensor) -> bool:
    return table._has_sparse_grad
