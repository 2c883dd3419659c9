"""Turning Python data into feeds."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from paddle.base.core import DenseTensor
from paddle.base.data_feeder import *  # noqa: F403
from paddle.static import default_main_program
from yuloh.core.errors import ArgumentError
from yuloh.core.sizes import is_known
from yuloh.core.tensor import Tensor


def create_lod_tensor(data: Any, recursive_seq_lens: Sequence[Sequence[int]], place: Any) -> DenseTensor:
    """Rows, or a list of sequences of numbers, with the lengths of the sequences at each level.

    >>> paddle.fluid.create_lod_tensor([[1, 2], [3]], [[2, 1]], paddle.CPUPlace()).lod()
    [[0, 2, 3]]
    """
    if not isinstance(data, (list, np.ndarray, DenseTensor)):
        raise TypeError(f"create_lod_tensor: needs an array, a list or a LoDTensor, not {type(data).__name__}")
    rows = (
        np.concatenate([np.reshape(part, (len(part), -1)) for part in data if len(part)])
        if isinstance(data, list)
        else np.array(data)
    )
    tensor = DenseTensor()
    tensor.set(rows, place)
    tensor.set_recursive_sequence_lengths(recursive_seq_lens)
    if not tensor.has_valid_recursive_sequence_lengths():
        raise ArgumentError(f"create_lod_tensor: the lengths {recursive_seq_lens} do not make up {len(rows)} rows")
    return tensor


def create_random_int_lodtensor(
    recursive_seq_lens: Sequence[Sequence[int]], base_shape: Sequence[int], place: Any, low: int, high: int
) -> DenseTensor:
    """Sequences of random integers from `low` to `high`, both included."""
    rows = np.random.randint(low, high + 1, [sum(recursive_seq_lens[-1]), *base_shape], np.int64)
    return create_lod_tensor(rows, recursive_seq_lens, place)


class DataFeeder:
    """Makes a feed from a batch of samples, each with one field for each value of `feed_list`."""

    def __init__(self, feed_list: Sequence[Any], place: Any, program: Any = None) -> None:
        block = (program or default_main_program()).global_block()
        self.place, self._values = place, [block.var(x) if isinstance(x, str) else x for x in feed_list]
        if not all(isinstance(x, Tensor) for x in self._values):
            raise TypeError("DataFeeder: feed_list must hold inputs of the program, or their names")

    def feed(self, iterable: Iterable[Sequence[Any]]) -> dict[str, DenseTensor]:
        samples = list(iterable)
        if any(len(sample) != len(self._values) for sample in samples):
            raise ArgumentError(f"DataFeeder: each sample must have {len(self._values)} fields")
        return {x.name: self._column(x, [sample[field] for sample in samples]) for field, x in enumerate(self._values)}

    def _column(self, value: Tensor, rows: list[Any]) -> DenseTensor:
        levels = []
        for _ in range(value.lod_level):
            levels.append(list(map(len, rows)))
            rows = list(itertools.chain.from_iterable(rows))
        array, shape = np.array(rows, value.dtype.exchanged), [size if is_known(size) else -1 for size in value.dims]
        if shape.count(-1) < 2:
            try:
                array = array.reshape(shape)
            except ValueError:
                raise ValueError(
                    f"DataFeeder: {value.name!r} has shape {shape}, but the batch has {list(array.shape)}"
                ) from None
        return create_lod_tensor(array, levels, self.place)
