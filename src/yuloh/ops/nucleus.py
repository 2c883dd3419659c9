"""Top-p sampling, which sorts only the words that can be among the likeliest."""

from __future__ import annotations

from typing import Any

import numpy as np

from yuloh.core import dtypes, variates
from yuloh.core.op import primitive
from yuloh.core.sizes import provably_unequal
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import indexing, random, scan, search


@primitive(widen=True)
def nucleus_sample(key: Spec, x: Spec, mass: Spec, least: Spec) -> Spec:
    """For each row, a position among its largest that add up to `mass`, but for those under `least`."""
    ew.require_kinds("top_p_sampling", x.dtype, "f")
    if x.ndim != 2:
        raise ValueError(f"top_p_sampling: x {x} must be [batch, vocabulary]")
    for name, column in (("ps", mass), ("threshold", least)):
        if provably_unequal(column.shape[0], 1) and provably_unequal(column.shape[0], x.shape[0]):
            raise ValueError(f"top_p_sampling: x {x} needs one {name}, or one for each row, not {column.shape[0]}")
    return Spec((x.shape[0], 1), dtypes.int64)


def _drawn(row: np.ndarray, mass: Any, least: Any, point: float) -> Any:
    """`point` is a fraction of the kept words' total. Equal words come in their order."""
    peak, total = row.max(initial=0), row.sum()
    if not (peak > 0 and np.isfinite(total) and row.min() >= 0):
        raise ValueError("top_p_sampling: each row of x must be finite and not negative, with a positive probability")
    # All the words under this together are less than what is left out, unless rounding decides otherwise.
    edge = min((total - mass) / len(row), peak)
    for candidates in (np.compress(row >= edge, row), row):
        values = np.sort(candidates)[::-1]
        totals = values.astype(np.float64)
        np.add.accumulate(totals, out=totals)
        if totals[-1] >= mass or len(values) == len(row):
            break
    kept = (totals[:-1].astype(row.dtype) < mass) & (values[1:] >= least)  # after the first
    last = np.count_nonzero(kept)
    rank = np.searchsorted(totals[:last], point * totals[last])
    return np.flatnonzero(row == values[rank])[np.count_nonzero(values[:rank] == values[rank])]


@nucleus_sample.kernel
def _nucleus_sample_numpy(key: np.ndarray, x: np.ndarray, mass: np.ndarray, least: np.ndarray) -> Any:
    masses, leasts = [np.broadcast_to(column[:, 0], len(x)) for column in (mass, least)]
    points = variates.fractions(key, len(x), np.float64)
    return np.array(list(map(_drawn, x, masses, leasts, points)), np.int64).reshape(len(x), 1)


random.USES[nucleus_sample] = lambda x, mass, least: ("words", x.dims[0])


def by_sorting(key: Tensor, x: Tensor, mass: Tensor, least: Tensor) -> Tensor:
    """`nucleus_sample` in other ops."""
    values, order = search.argsort(x, axis=1, descending=True)
    kept = (scan.cumsum(ew.widened(values), axis=1, exclusive=True, reverse=False) < mass) & (values >= least)
    weights = ew.where(kept | ew.equal(indexing.positions_along(x.dims, 1), 0), values, 0)
    return indexing.take_along_axis(order, random.multinomial(key, weights, num_samples=1, replacement=True), axis=1)
