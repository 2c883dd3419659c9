"""The ops on LoD sequences that models of Paddle 1 hold."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import paddle
from yuloh.core.dtypes import int64
from yuloh.core.tensor import Tensor
from yuloh.formats import legacy_ops
from yuloh.formats.legacy_ops import Attrs, Slots
from yuloh.formats.program import LENGTHS
from yuloh.ops import sequence

Rule = Callable[[Tensor, Tensor, Slots, Attrs], Slots]


def on_sequences(op_type: str, slot: str = "X") -> Callable[[Rule], Rule]:
    """Decorate a function of the rows in `slot`, the lengths of their sequences, and the op's slots and attributes."""

    def register(function: Rule) -> Rule:
        @legacy_ops.rule(op_type, needs="gather")
        def run(inputs: Slots, attrs: Attrs) -> Slots:
            if slot + LENGTHS not in inputs:
                raise ValueError(f"its {slot} holds no sequences that come from an input")
            return function(inputs[slot][0], inputs[slot + LENGTHS][0], inputs, attrs)

        legacy_ops.ON_SEQUENCES.add(op_type)
        return function

    return register


@on_sequences("sequence_pool")
def _pool(x: Tensor, lengths: Tensor, inputs: Slots, attrs: Attrs) -> Slots:
    out = paddle.static.nn.sequence_lod.pooled(x, lengths, attrs["pooltype"], attrs.get("pad_value", 0))
    return {"Out": [out], f"Out{LENGTHS}": [None]}


@on_sequences("sequence_softmax")
def _softmax(x: Tensor, lengths: Tensor, inputs: Slots, attrs: Attrs) -> Slots:
    return {"Out": [paddle.static.nn.sequence_lod.softmax_within(x, lengths)]}


@on_sequences("sequence_reverse")
def _reverse(x: Tensor, lengths: Tensor, inputs: Slots, attrs: Attrs) -> Slots:
    return {"Y": [sequence.backwards(x, lengths)]}


@on_sequences("sequence_conv")
def _conv(x: Tensor, lengths: Tensor, inputs: Slots, attrs: Attrs) -> Slots:
    if attrs.get("paddingTrainable") or attrs.get("contextStride", 1) != 1:
        raise NotImplementedError("it has trained padding, or a stride")
    context = sequence.neighbours(x, lengths, attrs["contextStart"], attrs["contextLength"])
    return {"Out": [context.flatten(1) @ inputs["Filter"][0]]}


@on_sequences("lod_reset", "Y")
def _lod_reset(y: Tensor, lengths: Tensor, inputs: Slots, attrs: Attrs) -> Slots:
    return {"Out": inputs["X"], f"Out{LENGTHS}": [lengths]}


@on_sequences("sequence_expand_as", "Y")
@on_sequences("sequence_expand", "Y")
def _expand(y: Tensor, lengths: Tensor, inputs: Slots, attrs: Attrs) -> Slots:
    """Each row of `X`, once for every row of its sequence in `Y`."""
    if f"X{LENGTHS}" in inputs:
        raise NotImplementedError("it repeats whole sequences")
    return {"Out": [inputs["X"][0].index_select(sequence.row_places(lengths, rows=y.dims[0])[0])]}


def _start(inputs: Slots, slot: str, lengths: Tensor) -> Tensor:
    weight = inputs["Weight"][0]
    return inputs[slot][0] if inputs.get(slot) else paddle.zeros([lengths.dims[0], weight.dims[0]], weight.dtype)


@on_sequences("gru", "Input")
def _gru(x: Tensor, lengths: Tensor, inputs: Slots, attrs: Attrs) -> Slots:
    from paddle.static.nn.recurrences import gru  # which few models need

    operands = sum(inputs.get("Bias", ()), x), _start(inputs, "H0", lengths), inputs["Weight"][0], lengths
    acts = attrs["gate_activation"], attrs["activation"]
    return {
        "Hidden": list(gru(*operands, reverse=attrs["is_reverse"], acts=acts, origin_mode=attrs.get("origin_mode")))
    }


@on_sequences("lstm", "Input")
def _lstm(x: Tensor, lengths: Tensor, inputs: Slots, attrs: Attrs) -> Slots:
    from paddle.static.nn.recurrences import lstm

    weight, bias = inputs["Weight"][0], inputs["Bias"][0]
    width, size = weight.dims
    peepholes = bias[:, size:] if attrs["use_peepholes"] else paddle.zeros([1, 3 * width], x.dtype)
    starts = (_start(inputs, slot, lengths) for slot in ("H0", "C0"))
    acts = tuple(attrs[f"{kind}_activation"] for kind in ("gate", "cell", "candidate"))
    hidden, cell = lstm(x + bias[:, :size], *starts, weight, peepholes, lengths, reverse=attrs["is_reverse"], acts=acts)
    return {"Hidden": [hidden], "Cell": [cell]}


@legacy_ops.rule("crf_decoding")
def _crf_decoding(inputs: Slots, attrs: Attrs) -> Slots | None:
    if inputs.get("Length") or f"Emission{LENGTHS}" not in inputs:
        return None
    operands: list[Any] = [(inputs.get(slot) or [None])[0] for slot in ("Emission", "Transition", "Label")]
    return {"ViterbiPath": [sequence.crf_decoding(*operands, inputs[f"Emission{LENGTHS}"][0])]}


@legacy_ops.rule("sequence_unpad", needs="gather")
def _unpad(inputs: Slots, attrs: Attrs) -> Slots:
    x, lengths = inputs["X"][0], inputs["Length"][0].flatten().astype(int64)
    rows = paddle.static.nn.sequence_lod.size_from(lengths.sum())
    return {"Out": [sequence.packed(x if x.ndim > 2 else x.unsqueeze(2), lengths, rows)], f"Out{LENGTHS}": [lengths]}


@on_sequences("sequence_pad")
def _pad(x: Tensor, lengths: Tensor, inputs: Slots, attrs: Attrs) -> Slots:
    out, lengths = paddle.static.nn.sequence_lod.padded_to(x, lengths, inputs["PadValue"][0], attrs["padded_length"])
    return {"Out": [out], "Length": [lengths], f"Out{LENGTHS}": [None], f"Length{LENGTHS}": [None]}


@legacy_ops.rule("warpctc")
def _warpctc(inputs: Slots, attrs: Attrs) -> Slots | None:
    if inputs.get("LogitsLength") or f"Logits{LENGTHS}" not in inputs:
        return None
    operands = [inputs[slot + kind][0] for slot in ("Logits", "Label") for kind in ("", LENGTHS)]
    loss = paddle.static.nn.sequence_lod.ctc_of_sequences(*operands, attrs.get("blank", 0), attrs.get("norm_by_times"))
    return {"Loss": [loss], f"Loss{LENGTHS}": [None]}


legacy_ops.ON_SEQUENCES.update(("crf_decoding", "warpctc"))
