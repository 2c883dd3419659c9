"""Recurrent layers. Only the part that depends on the previous step is a loop; the rest is whole matrix products."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from yuloh.core import dtypes
from yuloh.core.op import composite, primitive
from yuloh.core.sizes import provably_unequal
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import reduce
from yuloh.ops.cells import unrolled, unrolled_back
from yuloh.ops.creation import iota
from yuloh.ops.dropout import keep_mask, masked
from yuloh.ops.elementwise import Grads
from yuloh.ops.matmul import gemm, linear, swapped
from yuloh.ops.movement import concat, flip, narrow, reshape, squeeze, stack, unbind
from yuloh.ops.rerun import differentiate_as

# How many blocks of the hidden size each mode's weights have, and how many it saves of each step.
GATES = {"LSTM": 4, "GRU": 3, "RNN_TANH": 1, "RNN_RELU": 1}
_SAVED = {"LSTM": 4, "GRU": 4, "RNN_TANH": 1, "RNN_RELU": 1}


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return np.tanh(x * 0.5) * 0.5 + 0.5  # type: ignore[no-any-return]


@primitive()
def recur(
    drive: Spec, h: Spec, c: Spec, weight: Spec, bias: Spec | None, live: Spec | None, *, mode: str
) -> list[Spec]:
    """Step through `drive` [time, batch, gates * hidden], the inputs' share of the gates.

    Returns the hidden and cell states, each [time + 1, batch, hidden] from the initial one, and the gates.
    A sample keeps its state where `live` [time, batch, 1] is false. Only LSTM changes the cell state.
    """
    time, batch, _ = drive.shape
    states = Spec((time + 1, batch, weight.shape[1]), drive.dtype)
    return [states, states, Spec((time, batch, _SAVED[mode] * weight.shape[1]), drive.dtype)]


@recur.kernel
def _recur_numpy(drive: np.ndarray, h: Any, c: Any, weight: Any, bias: Any, live: Any, *, mode: str) -> Any:
    (time, batch, _), size = drive.shape, weight.shape[1]
    hs, cs = np.empty((2, time + 1, batch, size), drive.dtype)
    gates = np.empty((time, batch, _SAVED[mode] * size), drive.dtype)
    hs[0], cs[:] = h, c
    weight = np.ascontiguousarray(weight.T)
    for step, (x, saved) in enumerate(zip(drive, gates)):
        h, c = hs[step], cs[step]
        echo = h @ weight if bias is None else h @ weight + bias
        if mode == "LSTM":
            echo += x
            enter, keep, news, show = np.split(saved, 4, 1)
            saved[:] = _sigmoid(echo)
            np.tanh(echo[:, 2 * size : 3 * size], out=news)
            c = keep * c + enter * news
            h = show * np.tanh(c)
        elif mode == "GRU":
            reset, keep, news, memory = np.split(saved, 4, 1)
            saved[:, : 2 * size] = _sigmoid((x + echo)[:, : 2 * size])
            memory[:] = echo[:, 2 * size :]
            np.tanh(x[:, 2 * size :] + reset * memory, out=news)
            h = (h - news) * keep + news
        else:
            h = saved[:] = np.tanh(x + echo) if mode == "RNN_TANH" else np.maximum(x + echo, 0)
        hs[step + 1] = h if live is None else np.where(live[step], h, hs[step])
        cs[step + 1] = c if live is None else np.where(live[step], c, cs[step])
    return hs, cs, gates


@primitive()
def recur_back(by_hs: Spec, by_cs: Spec, hs: Spec, cs: Spec, gates: Spec, weight: Spec, live: Any, *, mode: str) -> Any:
    """The gradients of the inputs' share of the gates, of the state's share, and of the two initial states."""
    shares, state = Spec((*gates.shape[:2], weight.shape[0]), hs.dtype), Spec(hs.shape[1:], hs.dtype)
    return [shares, shares, state, state]


@recur_back.kernel
def _recur_back_numpy(
    by_hs: Any, by_cs: Any, hs: Any, cs: Any, gates: Any, weight: Any, live: Any, *, mode: str
) -> Any:
    by_drive = np.empty((*gates.shape[:2], weight.shape[0]), hs.dtype)
    by_echo = np.empty_like(by_drive)
    by_h, by_c = by_hs[-1], by_cs[-1]
    for step in reversed(range(len(gates))):
        passed_h, passed_c = by_hs[step], by_cs[step]
        if live is not None:
            passed_h, passed_c = passed_h + np.where(live[step], 0, by_h), passed_c + np.where(live[step], 0, by_c)
            by_h, by_c = np.where(live[step], by_h, 0), np.where(live[step], by_c, 0)
        if mode == "LSTM":
            enter, keep, news, show = np.split(gates[step], 4, 1)
            squashed = np.tanh(cs[step + 1])
            by_c = by_c + by_h * show * (1 - squashed * squashed)
            parts = [by_c * news * enter * (1 - enter), by_c * cs[step] * keep * (1 - keep)]
            parts += [by_c * enter * (1 - news * news), by_h * squashed * show * (1 - show)]
            by_echo[step] = np.concatenate(parts, 1, out=by_drive[step])
            by_c = by_c * keep
        elif mode == "GRU":
            reset, keep, news, memory = np.split(gates[step], 4, 1)
            by_news = by_h * (1 - keep) * (1 - news * news)
            parts = [by_news * memory * reset * (1 - reset), by_h * (hs[step] - news) * keep * (1 - keep)]
            np.concatenate([*parts, by_news], 1, out=by_drive[step])
            np.concatenate([*parts, by_news * reset], 1, out=by_echo[step])
            passed_h = passed_h + by_h * keep
        else:
            slope = 1 - gates[step] * gates[step] if mode == "RNN_TANH" else gates[step] > 0
            by_echo[step] = by_drive[step] = by_h * slope
        by_h, by_c = by_echo[step] @ weight + passed_h, by_c + passed_c
    return by_drive, by_echo, by_h, by_c


@composite(fuse=False)
def recur_pull(
    by_hs: Tensor, by_cs: Tensor, drive: Tensor, bias: Tensor | None, *saved: Any, mode: str
) -> tuple[Tensor, ...]:
    """`recur_back`, given also what the gates came from, which its own gradient needs."""
    return recur_back(by_hs, by_cs, *saved, mode=mode)  # type: ignore[no-any-return]


def _pull_in_steps(by_hs: Tensor, by_cs: Tensor, drive: Tensor, bias: Any, *saved: Any, mode: str) -> list[Tensor]:
    hs, cs, _, weight, live = saved
    hs, cs, gates = unrolled(drive, hs[0], cs[0], weight, bias, live, mode=mode)
    return unrolled_back(by_hs, by_cs, hs, cs, gates, weight, live, mode=mode)


differentiate_as(recur_pull, _pull_in_steps)


@recur.gradient
def _recur_vjp(
    grads: Any, drive: Tensor, h: Spec, c: Spec, weight: Tensor, bias: Tensor | None, live: Any, *, out: Any, mode: str
) -> Grads:
    by_drive, by_echo, by_h, by_c = recur_pull(grads[0], grads[1], drive, bias, *out, weight, live, mode=mode)
    time, batch, width = drive.dims
    rows = reshape(by_echo, shape=(time * batch, width))
    before = reshape(narrow(out[0], 0, 0, time), shape=(time * batch, weight.dims[1]))
    by_bias = None if bias is None else reduce.sum(rows, axis=(0,), keepdim=False)
    return by_drive, by_h, by_c, gemm(swapped(rows), before), by_bias, None


def scan(x: Tensor, states: Any, weights: Any, live: Tensor | None, mode: str, reverse: bool) -> tuple[Tensor, ...]:
    """One direction of one layer. Returns the outputs, and the last hidden and cell states."""
    weight_ih, weight_hh, bias_ih, bias_hh = weights
    if mode != "GRU" and bias_ih is not None and bias_hh is not None:  # one sum then gives both gradients
        bias_ih, bias_hh = bias_ih + bias_hh, None
    if reverse:
        x, live = flip(x, axis=(0,)), live if live is None else flip(live, axis=(0,))
    hs, cs, _ = recur(
        linear(x, swapped(weight_ih), bias_ih), states[0], states[-1], weight_hh, bias_hh, live, mode=mode
    )
    time = x.dims[0]
    out = narrow(hs, 0, 1, time)
    if live is not None:
        out = ew.where(live, out, 0)
    last = [squeeze(narrow(history, 0, time, 1), axis=(0,)) for history in (hs, cs)]
    return flip(out, axis=(0,)) if reverse else out, *last


@composite(fuse=False)
def rnn(
    x: Tensor,
    sequence_length: Tensor | None,
    key: Tensor | None,
    *tensors: Any,
    dropout_prob: float,
    is_bidirec: bool,
    input_size: int,
    hidden_size: int,
    num_layers: int,
    mode: str,
    seed: int,
    is_test: bool,
) -> tuple[Tensor, ...]:
    """`x` is [time, batch, features]. Returns the outputs, then the last states.

    `tensors` holds the initial states (two for LSTM), each cell's two weights, then each cell's two biases.
    """
    directions, count = 1 + is_bidirec, 1 + (mode == "LSTM")
    cells = num_layers * directions
    if x.ndim != 3 or provably_unequal(x.dims[2], tensors[count].dims[1]):
        raise ValueError(f"rnn: x of shape {list(x.dims)} must have three axes, and {input_size} features on the last")
    wanted = (cells, x.dims[1], hidden_size)
    for state in tensors[:count]:
        if state.ndim != 3 or any(map(provably_unequal, state.dims, wanted)):
            raise ValueError(f"rnn: an initial state has shape {list(state.dims)}, but must have {list(wanted)}")
    out = ew.widened(x)
    wide = [part if part is None else ew.to(part, out.dtype) for part in tensors]
    states = list(zip(*[unbind(state, axis=0) for state in wide[:count]]))
    weights, biases = wide[count : count + 2 * cells], wide[count + 2 * cells :] or [None] * 2 * cells
    live = None
    if sequence_length is not None:
        steps = reshape(iota(size=x.dims[0], dtype=dtypes.int64), shape=(x.dims[0], 1, 1))
        live = steps < reshape(sequence_length, shape=(1, x.dims[1], 1))
    finals: list[Any] = []
    for layer in range(num_layers):
        if layer and dropout_prob and not is_test and key is not None:
            keep = keep_mask(key ^ (layer << 48), shape=out.dims, p=dropout_prob)
            out = masked(out, keep, dropout_prob, "upscale_in_train")
        passes = []
        for cell in range(layer * directions, (layer + 1) * directions):
            own = (*weights[2 * cell : 2 * cell + 2], *biases[2 * cell : 2 * cell + 2])
            passes.append(scan(out, states[cell], own, live, mode, reverse=cell % directions == 1))
        out = concat(*[result[0] for result in passes], axis=2)
        finals += [result[1 : 1 + count] for result in passes]
    return ew.to(out, x.dtype), *[ew.to(stack(*parts, axis=0), x.dtype) for parts in zip(*finals)]


def stretches(time: int) -> list[slice]:
    """Steps in runs of few distinct lengths: 16, and the powers of two below it."""
    lengths = [16] * (time // 16) + [length for length in (8, 4, 2, 1) if time & length]
    return [slice(end - length, end) for end, length in zip(itertools.accumulate(lengths), lengths)]


def _steps(x: Any, span: slice, more: int = 0) -> Any:
    return None if x is None else narrow(x, 0, span.start, span.stop - span.start + more)


def recur_in_stretches(drive: Tensor, h: Tensor, c: Tensor, weight: Tensor, bias: Any, live: Any, *, mode: str) -> Any:
    """`recur`, for a device that unrolls it, and would otherwise do so anew for each length."""
    found: list[Any] = []
    for span in stretches(drive.dims[0]):
        hs, cs, gates = recur(_steps(drive, span), h, c, weight, bias, _steps(live, span), mode=mode)
        found.append((hs[1:], cs[1:], gates) if found else (hs, cs, gates))
        h, c = hs[-1], cs[-1]
    return [concat(*parts, axis=0) for parts in zip(*found)]


def recur_back_in_stretches(
    by_hs: Tensor, by_cs: Tensor, hs: Tensor, cs: Tensor, gates: Tensor, weight: Tensor, live: Any, *, mode: str
) -> Any:
    found, by_states = list[Any](), [by_hs[-1], by_cs[-1]]
    for span in reversed(stretches(gates.dims[0])):
        grads = [concat(_steps(own, span), last[None], axis=0) for own, last in zip((by_hs, by_cs), by_states)]
        saved = _steps(hs, span, 1), _steps(cs, span, 1), _steps(gates, span), weight, _steps(live, span)
        by_drive, by_echo, *by_states = recur_back(*grads, *saved, mode=mode)
        found.insert(0, (by_drive, by_echo))
    return [*[concat(*parts, axis=0) for parts in zip(*found)], *by_states]
