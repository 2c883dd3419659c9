"""Rewrites that spare a pass over an image: a copy into a `concat`, an upsampling, or a scaling of its channels."""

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
_LEAST_RATIO = 64  # of an image's size to a weight's, from which it pays to pack the weight in each run

spare_passes = Pass("spare passes")


def _joined(rewriter: Rewriter, pieces: Sequence[Var], axis: int) -> Var:
    return pieces[0] if len(pieces) == 1 else rewriter.emit(concat, *pieces, axis=axis)


def _cut_from(rewriter: Rewriter, var: Var, axis: int) -> tuple[Var, int]:
    """What `var` is a stretch of along `axis`, and where it starts there."""
    node = rewriter.producer(var, strided_slice)
    if node is None or node.attrs["axes"] != (axis,) or node.attrs["strides"] != (1,):
        return var, 0
    (whole,), (start,), (end,) = node.inputs, node.attrs["starts"], node.attrs["ends"]
    return whole, slice_range(whole.spec.shape[axis], start, end, 1)[0]


@spare_passes.rule(concat)
def rejoin_slices(rewriter: Rewriter, node: Node) -> Var | None:
    """concat(..., x[:a], x[a:], ...) -> concat(..., x, ...), which whatever computes `x` can write."""
    axis, pieces = node.attrs["axis"], list[Var]()
    for whole, group in itertools.groupby(node.inputs, lambda var: _cut_from(rewriter, var, axis)[0]):
        parts = list(group)
        starts = [_cut_from(rewriter, var, axis)[1] for var in parts]
        bounds = list(itertools.accumulate([var.spec.shape[axis] for var in parts], initial=0))
        pieces += [whole] if len(parts) > 1 and bounds == [*starts, whole.spec.shape[axis]] else parts
    return _joined(rewriter, pieces, axis) if len(pieces) < len(node.inputs) else None


@spare_passes.rule(conv)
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


def _gated_image(node: Node) -> tuple[Var, Var] | None:
    """The factors, if a convolution's operand is one large image times a number for each of its channels."""
    (x, weight), product = node.inputs, node.inputs[0].node
    if product is None or product.op is not ew.multiply or node.attrs["groups"] != 1:
        return None
    image, gate = product.inputs if product.inputs[0].spec == x.spec else product.inputs[::-1]
    if (
        image.spec != x.spec
        or gate.spec.shape != (1, x.spec.shape[1], *[1] * (x.spec.ndim - 2))
        or x.spec.shape[0] != 1
    ):
        return None
    is_wide = gate.spec.dtype is weight.spec.dtype and not x.spec.dtype.is_narrow
    return (image, gate) if is_wide and x.spec.size >= _LEAST_RATIO * weight.spec.size else None


@spare_passes.rule(conv)
def scale_weight_not_image(rewriter: Rewriter, node: Node) -> Var | None:
    """conv(x * gate, w) -> conv(x, w * gate), as after squeeze-and-excite. It changes rounding."""
    factors = _gated_image(node)
    if factors is None or not rewriter.sole_producer(node.inputs[0]):
        return None
    (image, gate), weight = factors, node.inputs[1]
    return rewriter.emit(conv, image, rewriter.emit(ew.multiply, weight, gate), result=node.specs[0], **node.attrs)


def _may_spare(node: Node) -> bool:
    if node.op is concat:
        return any(var.node is not None and var.node.op in (strided_slice, repeat_pixels) for var in node.inputs)
    return node.op is conv and _gated_image(node) is not None


def with_fewer_passes(graph: Graph) -> Graph:
    return spare_passes(graph).graph if any(map(_may_spare, graph.nodes)) else graph
