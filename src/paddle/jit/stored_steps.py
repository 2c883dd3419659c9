"""The ops by which models of Paddle 1 step along sequences (`DynamicRNN`) and send rows two ways (`IfElse`).

A rank table lists the sequences, the longest first. Here it is a tensor of two rows: their positions and their lengths.
"""

from __future__ import annotations

import paddle
from paddle.jit.stored_sequences import on_sequences
from yuloh.core.dtypes import int32, int64
from yuloh.core.mutation import read_sizes
from yuloh.core.sizes import Dim, maximum
from yuloh.core.tensor import Tensor
from yuloh.formats import legacy_ops
from yuloh.formats.legacy_ops import Attrs, Slots
from yuloh.formats.program import LENGTHS
from yuloh.graph.tensor_array import TensorArray
from yuloh.ops import sequence
from yuloh.ops.creation import from_sizes, full, iota
from yuloh.ops.movement import narrow


def _size(count: Tensor) -> Dim:
    return maximum(read_sizes(count)[0], 0)


def _out(value: object, lengths: Tensor | None = None) -> Slots:
    return {"Out": [value], f"Out{LENGTHS}": [lengths]}


def _by_step(table: Tensor, rows: Dim) -> tuple[Tensor, Tensor]:
    """The rows in the order in which the steps meet them; and the lengths of the sequences, in their own order."""
    ranks = table[0].argsort()
    lengths = table[1].index_select(ranks)
    owners, steps = sequence.row_places(lengths, rows=rows)
    return (steps * (ranks.max() + 1) + ranks.index_select(owners)).argsort(), lengths


@on_sequences("lod_rank_table")
def _rank_table(x: Tensor, lengths: Tensor, inputs: Slots, attrs: Attrs) -> Slots:
    order = (-lengths).argsort(stable=True)
    return _out(paddle.stack([order, lengths.index_select(order)]))


@legacy_ops.rule("max_sequence_len", needs="gather")
def _longest(inputs: Slots, attrs: Attrs) -> Slots:
    return _out(inputs["RankTable"][0][1].max(keepdim=True))


@legacy_ops.rule("lod_tensor_to_array", needs="gather")
def _to_steps(inputs: Slots, attrs: Attrs) -> Slots:
    (x,), (table,), array = inputs["X"], inputs["RankTable"], TensorArray()
    steps = iota(size=_size(table[1].max()), dtype=int64).unsqueeze(1)
    going = (steps < table[1]).sum(1, keepdim=True)
    widths = from_sizes(sizes=x.dims[1:], shape=(1, x.ndim - 1)).astype(int64).expand([going.dims[0], x.ndim - 1])
    data = x.index_select(_by_step(table, x.dims[0])[0]).flatten()
    array.hold(data, paddle.concat([going, widths], 1), full(shape=(0, 0, *x.dims[1:]), value=0, dtype=int32))
    return _out(array)


@legacy_ops.rule("array_to_lod_tensor", needs="gather")
def _from_steps(inputs: Slots, attrs: Attrs) -> Slots:
    rows = inputs["X"][0].concat(0)
    order, lengths = _by_step(inputs["RankTable"][0], rows.dims[0])
    return _out(rows.index_select(order.argsort()), lengths)


@legacy_ops.rule("reorder_lod_tensor_by_rank", needs="gather")
def _reordered(inputs: Slots, attrs: Attrs) -> Slots:
    (x,), order = inputs["X"], inputs["RankTable"][0][0]
    if f"X{LENGTHS}" not in inputs:
        return _out(x.index_select(order))
    (before,) = inputs[f"X{LENGTHS}"]
    lengths = before.index_select(order)
    owners, steps = sequence.row_places(lengths, rows=x.dims[0])
    return _out(x.index_select(sequence.starts_of(before).index_select(order).index_select(owners) + steps), lengths)


@legacy_ops.rule("shrink_rnn_memory", needs="gather")
def _shrunk(inputs: Slots, attrs: Attrs) -> Slots:
    """The part of `X` that belongs to the sequences which reach step `I`."""
    (x,), going = inputs["X"], _size((inputs["RankTable"][0][1] > inputs["I"][0]).sum())
    if f"X{LENGTHS}" not in inputs:
        return _out(narrow(x, 0, 0, going))
    lengths = narrow(inputs[f"X{LENGTHS}"][0], 0, 0, going)
    return _out(narrow(x, 0, 0, _size(lengths.sum())), lengths)


def _sides(inputs: Slots) -> list[Tensor]:
    """The rows where the mask holds, and the others."""
    if f"X{LENGTHS}" in inputs:
        raise NotImplementedError("it divides whole sequences")
    mask = inputs["Mask"][0].flatten()
    return [paddle.nonzero(side).flatten() for side in (mask, ~mask)]


@legacy_ops.rule("split_lod_tensor", needs="gather")
def _split(inputs: Slots, attrs: Attrs) -> Slots:
    return {slot: [inputs["X"][0].index_select(rows)] for slot, rows in zip(("OutTrue", "OutFalse"), _sides(inputs))}


@legacy_ops.rule("merge_lod_tensor", "merge_lod_tensor_infer", needs="gather")
def _merge(inputs: Slots, attrs: Attrs) -> Slots:
    order = paddle.concat(_sides(inputs)).argsort()
    return _out(paddle.concat([*inputs["InTrue"], *inputs["InFalse"]]).index_select(order))


legacy_ops.ON_SEQUENCES.add("split_lod_tensor")
