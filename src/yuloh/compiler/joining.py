"""Rewrites that leave a `concat` less to copy."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from yuloh.core.spec import Spec
from yuloh.core.strides import slice_range
from yuloh.graph.ir import Graph, Node, Var
from yuloh.graph.rewrite import Pass, Rewriter
from yuloh.ops import elementwise as ew
from yuloh.ops.conv import conv
from yuloh.ops.movement import concat, strided_slice
from yuloh.ops.pool import repeat_pixels

_LEAST_CHANNELS = 16  # below which the products that are saved cost less than another pass

shorten_joins = Pass("shorten joins")


def _joined(rewriter: Rewriter, pieces: Sequence[Var], axis: int) -> Var:
    return pieces[0] if len(pieces) == 1 else rewriter.emit(concat, *pieces, axis=axis)


def _cut_from(rewriter: Rewriter, var: Var, axis: int) -> tuple[Var, int]:
    """What `var` is a stretch of along `axis`, and where it starts there."""
    node = rewriter.producer(var, strided_slice)
    if node is None or node.attrs["axes"] != (axis,) or node.attrs["strides"] != (1,):
        return var, 0
    (whole,), (start,), (end,) = node.inputs, node.attrs["starts"], node.attrs["ends"]
    return whole, slice_range(whole.spec.shape[axis], start, end, 1)[0]


@shorten_joins.rule(concat)
def rejoin_slices(rewriter: Rewriter, node: Node) -> Var | None:
    """concat(..., x[:a], x[a:], ...) -> concat(..., x, ...), which whatever computes `x` can write."""
    axis, pieces = node.attrs["axis"], list[Var]()
    for whole, group in itertools.groupby(node.inputs, lambda var: _cut_from(rewriter, var, axis)[0]):
        parts = list(group)
        starts = [_cut_from(rewriter, var, axis)[1] for var in parts]
        bounds = list(itertools.accumulate([var.spec.shape[axis] for var in parts], initial=0))
        pieces += [whole] if len(parts) > 1 and bounds == [*starts, whole.spec.shape[axis]] else parts
    return _joined(rewriter, pieces, axis) if len(pieces) < len(node.inputs) else None


@shorten_joins.rule(conv)
def multiply_before_upsampling(rewriter: Rewriter, node: Node) -> Var | None:
    """conv(concat(repeat_pixels(a), b), w) -> conv(b, w[:, n:]) + repeat_pixels(conv(a, w[:, :n])), if it is pointwise.

    The upsampled piece may also be the last. It changes rounding.
    """
    (x, weight), attrs, result = node.inputs, node.attrs, node.specs[0]
    join = rewriter.producer(x, concat)
    if join is None or join.attrs["axis"] != 1 or weight not in rewriter.constants or result.dtype.is_narrow:
        return None
    if {*weight.spec.shape[2:], *attrs["strides"], attrs["groups"]} != {1} or any(map(any, attrs["pads"])):
        return None
    is_first = rewriter.producer(join.inputs[0], repeat_pixels) is not None
    piece, *others = join.inputs if is_first else (join.inputs[-1], *join.inputs[:-1])
    repeat, count, total = rewriter.producer(piece, repeat_pixels), piece.spec.shape[1], x.spec.shape[1]
    if repeat is None or not _LEAST_CHANNELS <= count < total:
        return None

    def product(source: Var, start: int) -> Var:
        end = start + source.spec.shape[1]
        part = rewriter.emit(strided_slice, weight, axes=(1,), starts=(start,), ends=(end,), strides=(1,))
        spec = Spec((*result.shape[:2], *source.spec.shape[2:]), result.dtype)
        return rewriter.emit(conv, source, part, result=spec, **attrs)

    coarse = rewriter.emit(repeat_pixels, product(repeat.inputs[0], 0 if is_first else total - count), **repeat.attrs)
    return rewriter.emit(ew.add, product(_joined(rewriter, others, 1), count if is_first else 0), coarse)


def with_short_joins(graph: Graph) -> Graph:
    pieces = [var.node for node in graph.nodes if node.op is concat for var in node.inputs]
    has_any = any(node is not None and node.op in (strided_slice, repeat_pixels) for node in pieces)
    return shorten_joins(graph).graph if has_any else graph
