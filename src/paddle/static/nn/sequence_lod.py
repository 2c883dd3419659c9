"""Functions of LoD values, whose rows are sequences laid end to end.

A value has the sequences of whichever value its number of rows comes from, so most ops pass them on unaided.
"""

from __future__ import annotations

import math
from typing import Any

from paddle.nn import functional as F
from paddle.nn.functional import sequence_mask as sequence_mask
from paddle.nn.functional.sequence_loss import ctc_loss
from paddle.static.input import current_builder
from paddle.static.nn.common import Maker, activated, layer
from yuloh.core import dtypes, mutation
from yuloh.core.op import primitive
from yuloh.core.sizes import maximum, unknown
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.formats.lowering import LOWERINGS
from yuloh.ops import elementwise as ew
from yuloh.ops import sequence as ops
from yuloh.ops.creation import constant, filled
from yuloh.ops.lookup import take, untake
from yuloh.ops.loss import require
from yuloh.ops.movement import concat, narrow, pad, reshape, stack


@primitive("lod_reset")
def _recounted(x: Spec) -> Spec:
    """`x`, under a new symbol for its number of rows."""
    return Spec((unknown(), *x.shape[1:]), x.dtype)


_recounted.kernel(lambda x: x)
_recounted.gradient(lambda grad, x: (reshape(grad, shape=x.dims),))
LOWERINGS[_recounted] = ew.assign


def levels_of(name: str, x: Tensor) -> tuple[Tensor, ...]:
    levels = current_builder(name).lod_of(x)
    if not levels:
        raise ValueError(f"{name}: the value {x.spec} holds no sequences; declare its input with lod_level=1")
    return levels


def lengths_of(name: str, x: Tensor) -> Tensor:
    return levels_of(name, x)[-1]


def with_lod(x: Tensor, *levels: Tensor) -> Tensor:
    if not levels:
        return x
    out = _recounted(x)
    current_builder("lod_reset").lods[out.dims[0].symbol] = levels
    return out


def size_from(count: Tensor) -> Any:
    return maximum(mutation.read_sizes(count)[0], 0)


def _gathered(x: Tensor, starts: Tensor, lengths: Tensor) -> Tensor:
    """The runs of rows that begin at `starts`, as sequences."""
    owners, steps = ops.row_places(lengths, rows=size_from(lengths.sum()))
    return with_lod(x.index_select(take(starts, owners, axis=0) + steps), lengths)


def _vector(x: Tensor) -> Tensor:
    return reshape(ew.to(x, dtypes.int64), shape=(x.spec.size,))


@layer
def lod_reset(x: Tensor, y: Tensor | None = None, target_lod: Any = None) -> Tensor:
    """`x` in the sequences of `y`; or in those that the offsets `y`, or the lengths or offsets `target_lod`, give."""
    if y is not None:
        return with_lod(x, *current_builder("lod_reset").lod_of(y) or [_vector(y).diff()])
    if not target_lod:
        raise ValueError("lod_reset: needs y or target_lod")
    given = constant(target_lod, dtypes.int64)
    return with_lod(x, given.diff() if target_lod[0] == 0 else given)


@layer
def sequence_pool(input: Tensor, pool_type: str, is_test: bool = False, pad_value: float = 0.0) -> Tensor:
    """One row for each sequence: its "sum", "average", "sqrt" (sum / sqrt(length)), "max", "first" or "last".

    >>> paddle.enable_static()
    >>> rows = paddle.fluid.create_lod_tensor([[1.0, 2.0], [5.0]], [[2, 1]], paddle.CPUPlace())
    >>> with paddle.static.program_guard(paddle.static.Program()):
    ...     x = paddle.static.data("x", [None, 1], lod_level=1)
    ...     totals = paddle.static.nn.sequence_pool(x, "sum")
    ...     paddle.static.Executor().run(feed={"x": rows}, fetch_list=[totals])[0].tolist()
    [[3.0], [5.0]]
    """
    *outer, lengths = levels_of("sequence_pool", input)
    return with_lod(pooled(input, lengths, pool_type, pad_value), *outer)


def pooled(input: Tensor, lengths: Tensor, pool_type: str, pad_value: float) -> Tensor:
    kind, counts = pool_type.lower(), reshape(lengths, shape=(*lengths.dims, *[1] * (input.ndim - 1)))
    if kind in ("first", "last"):
        out = ops.rows_at(input, ops.starts_of(lengths) + (lengths - 1) * (kind == "last"), lengths > 0)
    elif kind == "max":
        rows = ops.padded(input, lengths, maximum(size_from(lengths.max()), 1), -math.inf)
        out = rows.take_along_axis(rows.argmax(1, keepdim=True), 1).squeeze(1)
    elif kind in ("sum", "average", "sqrt"):
        total = untake(input, ops.row_places(lengths, rows=input.dims[0])[0], axis=0, size=lengths.dims[0])
        out = total / ew.to(ew.maximum(counts, 1), input.dtype) ** {"sum": 0, "average": 1, "sqrt": 0.5}[kind]
    else:
        raise ValueError(f"sequence_pool: pool_type {pool_type!r} is not sum, average, sqrt, max, first or last")
    return ew.to(ew.where(counts > 0, out, pad_value), input.dtype)


def sequence_first_step(input: Tensor) -> Tensor:
    """The first row of each sequence."""
    return sequence_pool(input, "first")


def sequence_last_step(input: Tensor) -> Tensor:
    """The last row of each sequence."""
    return sequence_pool(input, "last")


@layer
def sequence_softmax(input: Tensor, use_cudnn: bool = False, name: str | None = None) -> Tensor:
    """Softmax within each sequence."""
    return softmax_within(input, lengths_of("sequence_softmax", input))


def softmax_within(input: Tensor, lengths: Tensor) -> Tensor:
    rows = ops.padded(input, lengths, size_from(lengths.max()), -math.inf)
    return ops.packed(F.softmax(rows, 1), lengths, input.dims[0])


@layer
def sequence_conv(
    input: Tensor,
    num_filters: int,
    filter_size: int = 3,
    filter_stride: int = 1,
    padding: bool = True,
    padding_start: int | None = None,
    bias_attr: Any = None,
    param_attr: Any = None,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """A linear map of each row's `filter_size` neighbours from `padding_start` on, with zeros beyond its sequence."""
    if filter_stride != 1 or filter_size < 1:
        raise ValueError(
            f"sequence_conv: filter_stride ({filter_stride}) must be 1, and filter_size ({filter_size}) positive"
        )
    if not padding:
        raise NotImplementedError("sequence_conv: always pads with zeros; padding_start sets where its window begins")
    lengths, make = lengths_of("sequence_conv", input), Maker("sequence_conv", name, input.dtype)
    start = -(filter_size // 2) if padding_start is None else padding_start
    context = ops.neighbours(input, lengths, start, filter_size).flatten(1)
    return activated(
        F.linear(context, make.weight([context.dims[1], num_filters], param_attr), make.bias([num_filters], bias_attr)),
        act,
    )


@layer
def row_conv(input: Tensor, future_context_size: int, param_attr: Any = None, act: str | None = None) -> Tensor:
    """Each step plus the next few, weighted per feature. Takes sequences, or [batch, time, features]."""
    weight = Maker("row_conv", None, input.dtype).weight([future_context_size + 1, input.dims[-1]], param_attr)
    if input.ndim == 3:
        longer = pad(input, paddings=((0, 0), (0, future_context_size), (0, 0)), pad_value=0)
        ahead = stack(*[narrow(longer, 1, tap, input.dims[1]) for tap in range(future_context_size + 1)], axis=2)
    else:
        ahead = ops.neighbours(input, lengths_of("row_conv", input), 0, future_context_size + 1)
    return activated((ahead * weight).sum(-2), act)


@layer
def sequence_expand(x: Tensor, y: Tensor, ref_level: int = -1, name: str | None = None) -> Tensor:
    """Each sequence of `x`, or each row if it has none, as many times as its match in `y` is long."""
    levels, own = levels_of("sequence_expand", y), current_builder("sequence_expand").lod_of(x)
    repeats = levels[ref_level]
    if not own and repeats is levels[-1]:
        return sequence_expand_as(x, y)
    lengths = own[-1] if own else filled(repeats, 1)
    sources = ops.row_places(repeats, rows=size_from(repeats.sum()))[0]
    return _gathered(x, take(ops.starts_of(lengths), sources, axis=0), take(lengths, sources, axis=0))


@layer
def sequence_expand_as(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Each row of `x`, repeated over its sequence in `y`."""
    return x.index_select(ops.row_places(lengths_of("sequence_expand_as", y), rows=y.dims[0])[0])


@layer
def sequence_pad(
    x: Tensor, pad_value: Tensor, maxlen: int | None = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """[sequences, maxlen, ...], and the lengths."""
    return padded_to(x, lengths_of("sequence_pad", x), pad_value, maxlen)


def ctc_of_sequences(
    logits: Tensor, frames: Tensor, labels: Tensor, counts: Tensor, blank: int, norm_by_times: bool
) -> Tensor:
    """A column with the loss of each sequence. As in Paddle, a label that its frames cannot spell costs nothing."""
    scores = ops.padded(logits, frames, size_from(frames.max()), 0).transpose([1, 0, 2])
    wanted = ops.padded(labels.flatten(), counts, size_from(counts.max()), 0)
    return ctc_loss(scores, wanted, frames, counts, blank, "none", norm_by_times, zero_infinity=True).unsqueeze(1)


def padded_to(x: Tensor, lengths: Tensor, pad_value: Tensor, maxlen: int | None) -> tuple[Tensor, Tensor]:
    if maxlen not in (None, -1):
        lengths = require(
            lengths, lengths <= maxlen, message=f"sequence_pad: a sequence is longer than maxlen={maxlen}"
        )
    return ops.padded(x, lengths, size_from(lengths.max()) if maxlen in (None, -1) else maxlen, pad_value), lengths


@layer
def sequence_unpad(x: Tensor, length: Tensor, name: str | None = None) -> Tensor:
    """The first `length` steps of each of [sequences, width, ...], as sequences."""
    lengths = _vector(length)
    lengths = require(lengths, lengths <= x.dims[1], message="sequence_unpad: a length exceeds the padded width")
    return with_lod(ops.packed(x if x.ndim > 2 else x.unsqueeze(2), lengths, size_from(lengths.sum())), lengths)


@layer
def sequence_reverse(x: Tensor, name: str | None = None) -> Tensor:
    """Each sequence from its end."""
    return ops.backwards(x, lengths_of("sequence_reverse", x))


@layer
def sequence_concat(input: list[Tensor], name: str | None = None) -> Tensor:
    """The matching sequences of several values, joined."""
    parts = [lengths_of("sequence_concat", x) for x in input]
    starts = reshape(ops.starts_of(concat(*parts, axis=0)), shape=(len(parts), parts[0].dims[0]))
    runs = _gathered(concat(*input, axis=0), _vector(starts.T), _vector(stack(*parts, axis=1)))
    return with_lod(runs, sum(parts[1:], parts[0]))


@layer
def sequence_slice(input: Tensor, offset: Tensor, length: Tensor, name: str | None = None) -> Tensor:
    """`length` steps of each sequence, from `offset`."""
    lengths, offset, length = lengths_of("sequence_slice", input), _vector(offset), _vector(length)
    length = require(
        length, (offset >= 0) & (offset + length <= lengths), message="sequence_slice: a slice leaves its sequence"
    )
    return _gathered(input, ops.starts_of(lengths) + offset, length)


@layer
def sequence_reshape(input: Tensor, new_dim: int) -> Tensor:
    """The same numbers in each sequence, in rows of `new_dim`."""
    counts = lengths_of("sequence_reshape", input) * input.dims[1]
    counts = require(
        counts, ew.equal(counts % new_dim, 0), message=f"sequence_reshape: a sequence does not fill rows of {new_dim}"
    )
    return with_lod(input.reshape([-1, new_dim]), counts // new_dim)


@layer
def sequence_enumerate(input: Tensor, win_size: int, pad_value: int = 0, name: str | None = None) -> Tensor:
    """For each id, itself and the next ones in its sequence."""
    lengths, ids = lengths_of("sequence_enumerate", input), reshape(input, shape=input.dims[:1])
    return ops.neighbours(ids, lengths, 0, win_size, pad_value)


@layer
def sequence_scatter(input: Tensor, index: Tensor, updates: Tensor, name: str | None = None) -> Tensor:
    """`input`, with each sequence of `updates` added to its row at the columns `index`."""
    rows = ops.row_places(lengths_of("sequence_scatter", index), rows=index.dims[0])[0]
    return input.scatter_nd_add(stack(rows, _vector(index), axis=1), updates.flatten())
