"""Recurrent layers over LoD sequences, and the losses of whole sequences."""

from __future__ import annotations

from typing import Any

from paddle.nn.functional import ctc_loss, one_hot
from paddle.static.nn.common import Maker, layer
from paddle.static.nn.recurrences import crf_partition, gru, lstm
from paddle.static.nn.sequence_lod import ctc_of_sequences, lengths_of, size_from
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import sequence as ops
from yuloh.ops.creation import full
from yuloh.ops.lookup import untake


def _start(name: str, x: Tensor, gates: int, size: int, given: Tensor | None) -> Tensor:
    if x.ndim != 2 or x.dims[1] != gates * size:
        raise ValueError(f"{name}: the input {x.spec} must have {gates * size} features; project it with fc first")
    return full(shape=(lengths_of(name, x).dims[0], size), value=0, dtype=x.dtype) if given is None else given


@layer
def dynamic_gru(
    input: Tensor,
    size: int,
    param_attr: Any = None,
    bias_attr: Any = None,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    candidate_activation: str = "tanh",
    h_0: Tensor | None = None,
    origin_mode: bool = False,
) -> Tensor:
    """The states of a GRU whose input is already projected to 3 * `size` features: update, reset, candidate."""
    start, make = _start("dynamic_gru", input, 3, size, h_0), Maker("gru", None, input.dtype)
    weight, bias = make.weight([size, 3 * size], param_attr), make.bias([1, 3 * size], bias_attr)
    attrs = {"reverse": is_reverse, "acts": (gate_activation, candidate_activation), "origin_mode": origin_mode}
    return gru(input if bias is None else input + bias, start, weight, lengths_of("dynamic_gru", input), **attrs)[0]


@layer
def dynamic_lstm(
    input: Tensor,
    size: int,
    h_0: Tensor | None = None,
    c_0: Tensor | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
    dtype: Any = "float32",
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Hidden and cell states of an LSTM whose input is projected to `size`: candidate, input, forget, output."""
    width, make = size // 4, Maker("lstm", name, dtype)
    starts = [_start("dynamic_lstm", input, 4, width, given) for given in (h_0, c_0)]
    weight = make.weight([width, size], param_attr)
    bias = make.bias([1, (7 if use_peepholes else 4) * width], bias_attr or None)
    peepholes = bias[:, size:] if use_peepholes else full(shape=(1, 3 * width), value=0, dtype=input.dtype)
    acts = gate_activation, cell_activation, candidate_activation
    return lstm(
        input + bias[:, :size],
        *starts,
        weight,
        peepholes,
        lengths_of("dynamic_lstm", input),
        reverse=is_reverse,
        acts=acts,
    )


def _chain(name: str, x: Tensor, label: Any, length: Tensor | None, attr: Any) -> tuple[Any, ...]:
    """The emissions as rows, the transitions, the labels as rows, and the lengths; from sequences or a padded batch."""
    transition = Maker(name, None, x.dtype).weight([x.dims[-1] + 2, x.dims[-1]], attr)
    if length is None:
        return x, transition, label, lengths_of(name, x)
    lengths = length.flatten().astype("int64")
    rows = size_from(lengths.sum())
    return (
        ops.packed(x, lengths, rows),
        transition,
        label if label is None else ops.packed(label, lengths, rows),
        lengths,
    )


@layer
def linear_chain_crf(input: Tensor, label: Tensor, param_attr: Any = None, length: Tensor | None = None) -> Tensor:
    """The negated log-likelihood of each sequence's tags, [sequences, 1]."""
    emission, transition, tags, lengths = _chain("linear_chain_crf", input, label, length, param_attr)
    tags, (owners, steps) = tags.flatten(), ops.row_places(lengths, rows=emission.dims[0])
    arriving = transition.index_select(ops.shifted(tags + 2, lengths, -1, 0))
    leaving = ew.where(ew.equal(steps + 1, lengths.index_select(owners)).unsqueeze(1), transition[1], 0)
    scores = ((emission + arriving + leaving) * one_hot(tags, emission.dims[1]).astype(input.dtype)).sum(1)
    return (
        crf_partition(emission, transition, lengths)[0] - untake(scores, owners, axis=0, size=lengths.dims[0])
    ).unsqueeze(1)


@layer
def crf_decoding(input: Tensor, param_attr: Any, label: Tensor | None = None, length: Tensor | None = None) -> Tensor:
    """The best tags under the transitions that `param_attr` names; or, given `label`, 1 where they agree with it."""
    *operands, lengths = _chain("crf_decoding", input, label, length, param_attr)
    tags = ops.crf_decoding(*operands, lengths)
    return tags if length is None else ops.padded(tags.flatten(), lengths, input.dims[1])


@layer
def warpctc(
    input: Tensor,
    label: Tensor,
    blank: int = 0,
    norm_by_times: bool = False,
    input_length: Tensor | None = None,
    label_length: Tensor | None = None,
) -> Tensor:
    """The CTC loss of each sequence, [sequences, 1]. With the lengths, `input` is padded: [time, batch, classes]."""
    if (input_length is None) != (label_length is None):
        raise ValueError("warpctc: give both input_length and label_length, or neither")
    if input_length is None or label_length is None:
        frames, counts = lengths_of("warpctc", input), lengths_of("warpctc", label)
        return ctc_of_sequences(input, frames, label, counts, blank, norm_by_times)
    return ctc_loss(input, label, input_length, label_length, blank, "none", norm_by_times, True).unsqueeze(1)
