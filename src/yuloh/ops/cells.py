"""One time step of a recurrent layer in ops, and `recur` and `recur_back` as such steps in a row."""

from __future__ import annotations

from collections.abc import Sequence

from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.matmul import gemm, swapped
from yuloh.ops.movement import concat, narrow, stack, unbind


def cell(mode: str, h: Tensor, c: Tensor, xs: Sequence[Tensor], echoes: Sequence[Tensor]) -> list[Tensor]:
    """The next states, then what the gradient needs saved."""
    if mode == "GRU":
        reset, keep = ew.sigmoid(xs[0] + echoes[0]), ew.sigmoid(xs[1] + echoes[1])
        news = ew.tanh(xs[2] + reset * echoes[2])
        return [(h - news) * keep + news, c, reset, keep, news, echoes[2]]
    sums = [x + echo for x, echo in zip(xs, echoes)]
    if mode == "LSTM":
        enter, keep, news, show = ew.sigmoid(sums[0]), ew.sigmoid(sums[1]), ew.tanh(sums[2]), ew.sigmoid(sums[3])
        c = keep * c + enter * news
        return [show * ew.tanh(c), c, enter, keep, news, show]
    h = ew.tanh(sums[0]) if mode == "RNN_TANH" else ew.maximum(sums[0], 0)
    return [h, c, h]


def cell_back(
    mode: str, by_h: Tensor, by_c: Tensor, h: Tensor, c: Tensor, next_c: Tensor, saved: Sequence[Tensor]
) -> tuple[Tensor | None, Tensor, list[Tensor]]:
    """What passes straight to the earlier states, then the gradients of the inputs' and of the state's share."""
    if mode == "LSTM":
        enter, keep, news, show = saved
        squashed = ew.tanh(next_c)
        by_c = by_c + by_h * show * (1 - squashed * squashed)
        parts = [by_c * news * enter * (1 - enter), by_c * c * keep * (1 - keep), by_c * enter * (1 - news * news)]
        return None, by_c * keep, [*parts, by_h * squashed * show * (1 - show)]
    if mode == "GRU":
        reset, keep, news, memory = saved
        by_news = by_h * (1 - keep) * (1 - news * news)
        parts = [by_news * memory * reset * (1 - reset), by_h * (h - news) * keep * (1 - keep)]
        return by_h * keep, by_c, [*parts, by_news, *parts, by_news * reset]
    return None, by_c, [by_h * (1 - saved[0] * saved[0]) if mode == "RNN_TANH" else ew.where(saved[0] > 0, by_h, 0)]


def _blocks(x: Tensor, size: int) -> list[Tensor]:
    return [narrow(x, 1, start, size) for start in range(0, x.dims[1], size)]


def unrolled(
    drive: Tensor, h: Tensor, c: Tensor, weight: Tensor, bias: Tensor | None, live: Tensor | None, *, mode: str
) -> list[Tensor]:
    size, hs, cs, gates = weight.dims[1], [h], [c], []
    for time, x in enumerate(unbind(drive, axis=0)):
        echo = gemm(hs[-1], swapped(weight))
        h, c, *saved = cell(
            mode, hs[-1], cs[-1], _blocks(x, size), _blocks(echo if bias is None else echo + bias, size)
        )
        hs.append(h if live is None else ew.where(live[time], h, hs[-1]))
        cs.append(c if live is None else ew.where(live[time], c, cs[-1]))
        gates.append(concat(*saved, axis=1))
    return [stack(*parts, axis=0) for parts in (hs, cs, gates)]


def unrolled_back(
    by_hs: Tensor,
    by_cs: Tensor,
    hs: Tensor,
    cs: Tensor,
    gates: Tensor,
    weight: Tensor,
    live: Tensor | None,
    *,
    mode: str,
) -> list[Tensor]:
    by_h, by_c, size = by_hs[-1], by_cs[-1], weight.dims[1]
    count, by_drive, by_echo = weight.dims[0] // size, list[Tensor](), list[Tensor]()
    for time in reversed(range(gates.dims[0])):
        own_h, own_c = by_hs[time], by_cs[time]
        if live is not None:
            own_h, own_c = own_h + ew.where(live[time], 0, by_h), own_c + ew.where(live[time], 0, by_c)
            by_h, by_c = ew.where(live[time], by_h, 0), ew.where(live[time], by_c, 0)
        to_h, to_c, parts = cell_back(mode, by_h, by_c, hs[time], cs[time], cs[time + 1], _blocks(gates[time], size))
        by_drive.insert(0, concat(*parts[:count], axis=1))
        by_echo.insert(0, concat(*parts[-count:], axis=1))
        by_h, by_c = gemm(by_echo[0], weight) + (own_h if to_h is None else own_h + to_h), own_c + to_c
    return [stack(*by_drive, axis=0), stack(*by_echo, axis=0), by_h, by_c]
