"""Generating sequences one step at a time."""

from __future__ import annotations

import functools
from collections import namedtuple
from typing import Any

from paddle.nn import functional as F
from paddle.nn.layer.rnn import appended, map_states, stacked, where_live
from yuloh.core import dtypes
from yuloh.core.tensor import Tensor
from yuloh.graph import control_flow, nest
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import filled, full, iota
from yuloh.ops.lookup import take
from yuloh.ops.movement import expand, move_axis, reshape, unsqueeze

_NEVER = -1e9


class Decoder:
    """What `dynamic_decode` drives: a subclass defines `initialize` and `step`, and may define `finalize`."""

    @property
    def tracks_own_finished(self) -> bool:
        """Whether `step` says which sequences have ended at any time, not just in that step."""
        return False

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Tensor) -> tuple[Any, Any]:
        return outputs, final_states


class BeamSearchDecoder(Decoder):
    """Keeps the `beam_size` likeliest continuations of a recurrent cell."""

    OutputWrapper = namedtuple("OutputWrapper", ["scores", "predicted_ids", "parent_ids"])
    StateWrapper = namedtuple("StateWrapper", ["cell_states", "log_probs", "finished", "lengths"])

    def __init__(
        self,
        cell: Any,
        start_token: int,
        end_token: int,
        beam_size: int,
        embedding_fn: Any = None,
        output_fn: Any = None,
    ) -> None:
        self.cell, self.start_token, self.end_token, self.beam_size = cell, start_token, end_token, beam_size
        self.embedding_fn, self.output_fn = embedding_fn, output_fn

    @property
    def tracks_own_finished(self) -> bool:
        return True

    @staticmethod
    def tile_beam_merge_with_batch(x: Tensor, beam_size: int) -> Tensor:
        """Each sample repeated `beam_size` times in a row, as the cell's other inputs must be."""
        return _merged(_for_beams(x, beam_size))

    def _embedded(self, ids: Tensor) -> Tensor:
        return ids if self.embedding_fn is None else self.embedding_fn(ids)

    def initialize(self, initial_cell_states: Any) -> tuple[Tensor, Any, Tensor]:
        """The first inputs and states, and which beams have ended."""
        shape = (nest.leaves(initial_cell_states, Tensor)[0].dims[0], self.beam_size)
        ids = full(shape=shape, value=self.start_token, dtype=dtypes.int64)
        log_probs = expand(ew.where(iota(size=self.beam_size, dtype=dtypes.int64) > 0, _NEVER, 0.0), shape=shape)
        finished = full(shape=shape, value=False, dtype=dtypes.bool_)
        states = map_states(lambda x: _for_beams(x, self.beam_size), initial_cell_states)
        return self._embedded(ids), self.StateWrapper(states, log_probs, finished, filled(ids, 0)), finished

    def step(self, time: Tensor, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, Any, Tensor, Tensor]:
        """The step's scores, ids and parents; the new states; the next inputs; and which beams have ended."""
        beams = states.finished.dims
        outputs, cell_states = self.cell(map_states(_merged, inputs), map_states(_merged, states.cell_states), **kwargs)
        outputs = map_states(lambda x: reshape(x, shape=(*beams, *x.dims[1:])), outputs)
        logs = F.log_softmax(outputs if self.output_fn is None else self.output_fn(outputs))
        words = logs.dims[-1]
        only_end = ew.where(ew.equal(iota(size=words, dtype=dtypes.int64), self.end_token), 0.0, _NEVER)
        totals = ew.where(unsqueeze(states.finished, axis=(2,)), only_end, logs) + unsqueeze(
            states.log_probs, axis=(2,)
        )
        scores, best = reshape(totals, shape=(beams[0], self.beam_size * words)).topk(self.beam_size)
        parents, ids = best // words, best % words
        rows = parents + unsqueeze(iota(size=beams[0], dtype=dtypes.int64), axis=(1,)) * self.beam_size
        follow = functools.partial(_rows, rows)
        ended = follow(_merged(states.finished))
        lengths = follow(_merged(states.lengths)) + ew.to(~ended, dtypes.int64)
        finished = ended | ew.equal(ids, self.end_token)
        states = self.StateWrapper(map_states(follow, cell_states), scores, finished, lengths)
        return self.OutputWrapper(scores, ids, parents), states, self._embedded(ids), finished

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Tensor) -> tuple[Tensor, Any]:
        """The ids along each surviving beam."""
        return F.gather_tree(outputs.predicted_ids, outputs.parent_ids), final_states


def _for_beams(x: Tensor, count: int) -> Tensor:
    return expand(unsqueeze(x, axis=(1,)), shape=(x.dims[0], count, *x.dims[1:]))


def _merged(x: Tensor) -> Tensor:
    return reshape(x, shape=(x.dims[0] * x.dims[1], *x.dims[2:]))


def _rows(rows: Tensor, x: Tensor) -> Tensor:
    return take(x, rows, axis=0)


def dynamic_decode(
    decoder: Any,
    inits: Any = None,
    max_step_num: int | None = None,
    output_time_major: bool = False,
    impute_finished: bool = False,
    is_test: bool = False,
    return_length: bool = False,
    **kwargs: Any,
) -> tuple[Any, ...]:
    """Step `decoder` until every sequence has ended, or past `max_step_num`. Returns the outputs and last states.

    >>> cell, embed = paddle.nn.GRUCell(4, 4), paddle.nn.Embedding(4, 4)
    >>> search = paddle.nn.BeamSearchDecoder(cell, start_token=0, end_token=1, beam_size=2, embedding_fn=embed)
    >>> tokens, _ = paddle.nn.dynamic_decode(search, paddle.zeros([3, 4]), max_step_num=1)
    >>> list(tokens.shape)  # batch, steps, beams
    [3, 2, 2]
    """
    inputs, states, finished = decoder.initialize(inits)
    shape: list[Any] = []  # the nest that one step outputs

    def advance(carried: Any) -> tuple[Tensor, Any]:
        time, inputs, states, finished, lengths, history = carried
        outputs, new, inputs, ended = decoder.step(time, inputs, states, **kwargs)
        if decoder.tracks_own_finished:
            finished, lengths = ended, getattr(new, "lengths", lengths)
        else:
            new = map_states(functools.partial(where_live, ~finished), new, states) if impute_finished else new
            finished, lengths = finished | ended, lengths + ew.to(~finished, dtypes.int64)
        shape[:] = [outputs]
        going = ~finished.all() if max_step_num is None else ~finished.all() & (time[0] < max_step_num)
        return going, (time + 1, inputs, new, finished, lengths, appended(history, outputs))

    lengths = full(shape=finished.dims, value=0, dtype=dtypes.int64)
    going, carried = advance((full(shape=(1,), value=0, dtype=dtypes.int64), inputs, states, finished, lengths, []))
    _, _, states, _, lengths, history = control_flow.loop(going, advance, carried)
    outputs, states = decoder.finalize(nest.replace(shape[0], Tensor, stacked(history)), states, lengths)
    outputs = outputs if output_time_major else map_states(lambda x: move_axis(x, 0, 1), outputs)
    return (outputs, states, lengths) if return_length else (outputs, states)
