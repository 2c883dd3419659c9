"""Datasets, and ways to combine and split them."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from yuloh.core import dtypes
from yuloh.core.errors import ArgumentError, OutOfRangeError
from yuloh.core.state import using
from yuloh.core.tensor import array_of
from yuloh.ops import random

Sample = TypeVar("Sample")


class Dataset(Generic[Sample]):
    """Samples by position. A subclass defines `__getitem__` and `__len__`."""

    def __getitem__(self, idx: int) -> Sample:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__")


class _Unsized(RuntimeError, TypeError):
    """Paddle raises the first class, and `list` asks for the second."""


class IterableDataset(Dataset[Sample]):
    """A stream of samples. A subclass defines `__iter__`; each worker runs its own, and can ask `get_worker_info`."""

    def __iter__(self) -> Iterator[Sample]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")

    def __getitem__(self, idx: int) -> Sample:
        raise _Unsized(f"{type(self).__name__} is a stream, so it cannot be indexed")

    def __len__(self) -> int:
        raise _Unsized(f"{type(self).__name__} is a stream, so it has no length")


class TensorDataset(Dataset[Any]):
    """The rows of several tensors, side by side."""

    def __init__(self, tensors: Sequence[Any]) -> None:
        if len({len(tensor) for tensor in tensors}) > 1:
            raise ArgumentError(f"TensorDataset: the tensors have {[len(x) for x in tensors]} rows; they must agree")
        self.tensors = tensors

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


def _parts(owner: Any, datasets: Iterable[Any], streams: bool) -> list[Any]:
    parts = list(datasets)
    if not parts or any(isinstance(part, IterableDataset) != streams for part in parts):
        raise ArgumentError(
            f"{type(owner).__name__}: needs datasets, {'all' if streams else 'none'} of them iterable ones"
        )
    return parts


class ComposeDataset(Dataset[Any]):
    """The fields of equally long datasets, side by side."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = _parts(self, datasets, False)
        if len(set(map(len, self.datasets))) > 1:
            raise ArgumentError(f"ComposeDataset: the lengths {list(map(len, self.datasets))} must agree")

    def __getitem__(self, idx: int) -> tuple[Any, ...]:
        samples = [dataset[idx] for dataset in self.datasets]
        return tuple(
            field for sample in samples for field in (sample if isinstance(sample, (list, tuple)) else [sample])
        )

    def __len__(self) -> int:
        return len(self.datasets[0])


class ChainDataset(IterableDataset[Any]):
    """Streams, one after another."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = _parts(self, datasets, True)

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(self.datasets)


class ConcatDataset(Dataset[Sample]):
    """Datasets, one after another."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = _parts(self, datasets, False)
        self.cumulative_sizes = list(itertools.accumulate(map(len, self.datasets)))

    def __getitem__(self, idx: int) -> Sample:
        if not -len(self) <= idx < len(self):
            raise OutOfRangeError(f"ConcatDataset: index {idx} is outside its {len(self)} samples")
        idx %= len(self)
        part = bisect.bisect_right(self.cumulative_sizes, idx)
        return self.datasets[part][idx - (self.cumulative_sizes[part - 1] if part else 0)]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class Subset(Dataset[Sample]):
    """The samples of `dataset` at `indices`."""

    def __init__(self, dataset: Any, indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx: int) -> Sample:
        return self.dataset[self.indices[idx]]

    def __len__(self) -> int:
        return len(self.indices)


def permutation(count: int) -> list[int]:
    """The positions below `count`, in an order that `paddle.seed` fixes."""
    with using(recorder=None):
        return array_of(random.draw(random.randperm, n=count, dtype=dtypes.int64)).tolist()


def random_split(dataset: Any, lengths: Sequence[Any], generator: Any = None) -> list[Subset[Any]]:
    """Disjoint random subsets. `lengths` are sizes that add up to the dataset's, or fractions that add up to 1.

    >>> [len(part) for part in paddle.io.random_split(range(10), [0.75, 0.25])]
    [8, 2]
    """
    if generator is not None:
        raise NotImplementedError("random_split: draws from the default generator; seed that with paddle.seed")
    if math.isclose(sum(lengths), 1) and min(lengths) >= 0:
        floors = [math.floor(len(dataset) * share) for share in lengths]
        lengths = [size + (position < len(dataset) - sum(floors)) for position, size in enumerate(floors)]
    if sum(lengths) != len(dataset) or min(lengths) < 0:
        raise ValueError(f"random_split: lengths {list(lengths)} must add up to the dataset's {len(dataset)}")
    order = permutation(len(dataset))
    return [Subset(dataset, order[end - size : end]) for size, end in zip(lengths, itertools.accumulate(lengths))]
