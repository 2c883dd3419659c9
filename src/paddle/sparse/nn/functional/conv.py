"""Convolution and pooling of sparse images: COO tensors with a dense last axis of channels."""

from __future__ import annotations

from typing import Any

import numpy as np

from paddle.base.arguments import Name, api, named
from paddle.nn.functional.geometry import LAYOUTS, padding_of, per_axis
from paddle.sparse._entries import coordinates_of, find, groups_of, keys_of, take, totals
from paddle.sparse.tensor import SparseTensor, require_sparse
from yuloh.core import dtypes
from yuloh.core.sizes import Shape, numel, provably_unequal
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import creation, indexing, movement
from yuloh.ops import elementwise as ew
from yuloh.ops.movement import Pads
from yuloh.ops.windows import Ints, output_sizes, resolve_pads


def _image(op: str, x: Tensor, rank: int, data_format: str) -> SparseTensor:
    x = require_sparse(op, x)
    if data_format != LAYOUTS[rank][1] or x.ndim != rank + 2 or x._sparse_rank != rank + 1:
        raise ValueError(
            f"sparse.{op}: takes a COO tensor in the order {LAYOUTS[rank][1]} with {rank + 1} sparse axes, "
            f"not {list(x.dims)} in the order {data_format} with {x._sparse_rank}"
        )
    return x.coalesce()


def _pads(op: str, x: Tensor, padding: Any, window: Shape, strides: Ints) -> Pads:
    return resolve_pads(op, *padding_of(op, padding, len(window), True), x.dims[1:-1], window, strides)


def _reach(
    x: SparseTensor, shape: Shape, window: Shape, strides: Ints, pads: Pads, gaps: Ints
) -> list[tuple[Tensor, Tensor]]:
    """For each position in the window, the entries that it takes to an output of `shape`, and the keys of those."""
    batch, *rows = movement.unbind(ew.to(x._indices, dtypes.int64), axis=0)
    pairs = []
    for tap in np.ndindex(*window):
        places, inside = [batch], batch >= 0
        for row, size, at, stride, (before, _), gap in zip(rows, shape[1:], tap, strides, pads, gaps):
            start = row + (before - at * gap)
            places.append(start // stride)
            inside = inside & (start >= 0) & ew.equal(places[-1] * stride, start) & (places[-1] < size)
        sources = indexing.true_positions(inside)
        pairs.append((sources, take(keys_of(movement.stack(*places, axis=0), shape), sources)))
    return pairs


def _outputs(x: SparseTensor, shape: Shape, pairs: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    """The coordinates of the outputs that something reaches, and which of them each pair does."""
    keys = movement.concat(*[keys for _, keys in pairs], axis=0)
    first, targets = groups_of(keys)
    return coordinates_of(take(keys, first), shape, x._indices.dtype), targets


def convolve(
    rank: int,
    subm: bool,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
    data_format: str,
) -> SparseTensor:
    op = f"{'subm_' * subm}conv{rank}d"
    x = _image(op, x, rank, data_format)
    if groups != 1 or weight.ndim != rank + 2 or provably_unequal(weight.dims[-2], x.dims[-1]):
        raise ValueError(
            f"sparse.{op}: weight {list(weight.dims)} must hold {rank} window sizes, the {x.dims[-1]} channels of x, "
            f"and the new channels; and groups ({groups}) must be 1"
        )
    window, strides, gaps = weight.dims[:rank], per_axis("stride", stride, rank), per_axis("dilation", dilation, rank)
    if subm:
        shape, centered = x.dims[:-1], tuple((size // 2, size // 2) for size in window)
        sources, found = [], []
        for entries, keys in _reach(x, shape, window, (1,) * rank, centered, gaps):
            places, present = find(x._keys, keys)
            sources.append(entries[present])
            found.append(places[present])
        indices, targets = x._indices, movement.concat(*found, axis=0)
    else:
        pads = _pads(op, x, padding, window, strides)
        shape = (x.dims[0], *output_sizes(op, x.dims[1:-1], window, strides, pads, gaps))
        pairs = _reach(x, shape, window, strides, pads, gaps)
        sources, (indices, targets) = [entries for entries, _ in pairs], _outputs(x, shape, pairs)
    taps = movement.reshape(weight, shape=(numel(window), *weight.dims[rank:])).unbind(0)
    products = movement.concat(*[take(x._values, entries) @ tap for entries, tap in zip(sources, taps)], axis=0)
    values = totals(products, targets, indices.dims[1])
    return SparseTensor(indices, values if bias is None else values + bias, (*shape, weight.dims[-1]), False, True)


def _ordinary(rank: int) -> Any:
    layout = LAYOUTS[rank][1]

    def function(
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        data_format: str = layout,
        name: Name = None,
    ) -> SparseTensor:
        return convolve(rank, False, x, weight, bias, stride, padding, dilation, groups, data_format)

    doc = "Convolution by a weight [*window, in, out]. The result has an entry wherever its window holds one."
    return api(named(function, f"conv{rank}d", doc))


def _submanifold(rank: int, suffix: str = "") -> Any:
    layout = LAYOUTS[rank][1]

    def function(
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        data_format: str = layout,
        key: str | None = None,
        name: Name = None,
    ) -> SparseTensor:
        return convolve(rank, True, x, weight, bias, stride, padding, dilation, groups, data_format)

    doc = """Convolution with results only where `x` has entries. `key` is a hint, for a cache.

    As in Paddle, that takes a stride of 1 and a padding of half the window, whatever is given.
    """
    return api(named(function, f"subm_conv{rank}d{suffix}", doc))


conv2d, conv3d = _ordinary(2), _ordinary(3)
subm_conv2d, subm_conv3d = _submanifold(2), _submanifold(3)
subm_conv2d_igemm, subm_conv3d_igemm = _submanifold(2, "_igemm"), _submanifold(3, "_igemm")


@api
def max_pool3d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    data_format: str = "NDHWC",
    name: Name = None,
) -> SparseTensor:
    """The largest stored value of each channel, in each window that holds an entry.

    >>> x = paddle.to_tensor([0.0, -2.0, 0.0, 0.0]).reshape([1, 1, 1, 4, 1]).to_sparse_coo(4)
    >>> paddle.sparse.nn.functional.max_pool3d(x, [1, 1, 2]).values().tolist()
    [[-2.0]]
    """
    x, window = _image("max_pool3d", x, 3, data_format), per_axis("kernel_size", kernel_size, 3)
    strides = window if stride is None else per_axis("stride", stride, 3)
    pads = _pads("max_pool3d", x, padding, window, strides)
    pads = tuple((before, after + (step - 1) * bool(ceil_mode)) for (before, after), step in zip(pads, strides))
    shape = (x.dims[0], *output_sizes("max_pool3d", x.dims[1:-1], window, strides, pads, (1, 1, 1)))
    pairs = _reach(x, shape, window, strides, pads, (1, 1, 1))
    indices, targets = _outputs(x, shape, pairs)
    # Taken tap by tap, so that the gradient adds up as the dense layer's does.
    seen = movement.concat(*[take(x._values, entries) for entries, _ in pairs], axis=0)
    blank = creation.filled(Spec((indices.dims[1], x.dims[-1]), x.dtype), 0)
    at = targets[:, None], indexing.positions_along(seen.dims, 1)
    values = indexing.scatter_reduce(blank, seen, *at, combine="max", include_self=False, name="max_pool3d")
    return SparseTensor(indices, values, (*shape, x.dims[-1]), False, True)
