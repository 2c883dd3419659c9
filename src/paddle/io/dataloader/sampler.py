"""The order in which samples are read, and their grouping into batches. As in Paddle, NumPy's seed fixes shuffles."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from paddle.io.dataloader.dataset import IterableDataset, permutation
from yuloh.collectives import job
from yuloh.core.errors import ArgumentError

Index = TypeVar("Index")


def batches(items: Iterable[Any], size: int, drop_last: bool) -> Iterator[list[Any]]:
    stream = iter(items)
    while (batch := list(itertools.islice(stream, size))) and not (drop_last and len(batch) < size):
        yield batch


def _require_count(owner: Any, name: str, value: Any) -> None:
    if not isinstance(value, (int, np.integer)) or value < 1:
        raise ArgumentError(f"{type(owner).__name__}: {name} must be a positive integer, not {value!r}")


def _require_flags(owner: Any, **flags: Any) -> None:
    if not all(isinstance(flag, bool) for flag in flags.values()):
        raise ArgumentError(f"{type(owner).__name__}: {flags} must be bools")


class Sampler(Generic[Index]):
    """An iterable of positions. A subclass defines `__iter__`."""

    def __init__(self, data_source: Any = None) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[Index]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")


class SequenceSampler(Sampler[int]):
    """Every position, in order."""

    def __init__(self, data_source: Any) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """`num_samples` positions, by default all, at random; or as many as the iterator `generator` gives."""

    def __init__(
        self, data_source: Any, replacement: bool = False, num_samples: int | None = None, generator: Any = None
    ) -> None:
        self.data_source = data_source
        self.replacement = replacement
        self._num_samples = num_samples
        self.generator = generator
        if not isinstance(replacement, bool):
            raise TypeError(f"RandomSampler: replacement must be a bool, not {replacement!r}")
        _require_count(self, "num_samples", self.num_samples)
        if not replacement and self.num_samples > len(data_source):
            raise ValueError(
                f"RandomSampler: cannot draw {num_samples} of {len(data_source)} samples without replacement"
            )

    @property
    def num_samples(self) -> int:
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        if self.generator is not None:
            return itertools.islice(self.generator, self.num_samples)
        return iter(np.random.choice(len(self.data_source), self.num_samples, self.replacement).tolist())

    def __len__(self) -> int:
        return self.num_samples


class WeightedRandomSampler(Sampler[int]):
    """`num_samples` positions, drawn in proportion to `weights`."""

    def __init__(self, weights: Any, num_samples: int, replacement: bool = True) -> None:
        _require_count(self, "num_samples", num_samples)
        _require_flags(self, replacement=replacement)
        self.weights, self.num_samples, self.replacement = weights, num_samples, replacement

    def _rows(self) -> np.ndarray:
        rows = np.atleast_2d(np.asarray(self.weights, np.float64))
        needed = 1 if self.replacement else self.num_samples
        if rows.ndim > 2 or not (np.isfinite(rows) & (rows >= 0)).all() or ((rows > 0).sum(1) < needed).any():
            raise ArgumentError(
                f"WeightedRandomSampler: weights must be finite, not negative, and {needed} of them positive"
            )
        return rows

    def __iter__(self) -> Iterator[int]:
        draws = [
            np.random.choice(len(row), self.num_samples, self.replacement, row / row.sum()) for row in self._rows()
        ]
        return iter(np.concatenate(draws).tolist())

    def __len__(self) -> int:
        return self.num_samples * len(np.atleast_2d(self.weights))


class SubsetRandomSampler(Sampler[int]):
    """`indices` in a random order."""

    def __init__(self, indices: Sequence[int]) -> None:
        _require_count(self, "the number of indices", len(indices))
        self.indices = indices

    def __iter__(self) -> Iterator[int]:
        return (self.indices[position] for position in permutation(len(self)))

    def __len__(self) -> int:
        return len(self.indices)


class BatchSampler(Sampler[list[int]]):
    """Lists of `batch_size` positions, of `dataset` or from `sampler`."""

    _acc_steps = 1  # which subclasses in other packages read

    def __init__(
        self,
        dataset: Any = None,
        sampler: Any = None,
        shuffle: bool = False,
        batch_size: int = 1,
        drop_last: bool = False,
    ) -> None:
        _require_count(self, "batch_size", batch_size)
        _require_flags(self, shuffle=shuffle, drop_last=drop_last)
        if (
            (dataset is None) == (sampler is None)
            or (shuffle and sampler is not None)
            or isinstance(dataset, IterableDataset)
        ):
            raise ArgumentError("BatchSampler: needs either a dataset with a length, or a sampler and no shuffle")
        self.sampler = sampler if dataset is None else RandomSampler(dataset) if shuffle else SequenceSampler(dataset)
        self.batch_size, self.shuffle, self.drop_last = batch_size, shuffle, drop_last

    def __iter__(self) -> Iterator[list[int]]:
        return batches(self.sampler, self.batch_size, self.drop_last)

    def _batch_count(self, samples: int) -> int:
        return (samples + (0 if self.drop_last else self.batch_size - 1)) // self.batch_size

    def __len__(self) -> int:
        return self._batch_count(len(self.sampler))


class DistributedBatchSampler(BatchSampler):
    """One process's share of the batches. The first samples repeat, so that all shares are equally long."""

    def __init__(
        self,
        dataset: Any,
        batch_size: int,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = False,
        drop_last: bool = False,
    ) -> None:
        self.nranks = job.current().size if num_replicas is None else num_replicas
        self.local_rank = job.current().rank if rank is None else rank
        _require_count(self, "batch_size", batch_size)
        _require_count(self, "num_replicas", self.nranks)
        _require_flags(self, shuffle=shuffle, drop_last=drop_last)
        if not 0 <= self.local_rank < self.nranks:
            raise ArgumentError(f"DistributedBatchSampler: rank {self.local_rank} is not one of {self.nranks}")
        self.dataset = dataset
        self.batch_size = batch_size
        self.shuffle = shuffle
        self.drop_last = drop_last
        self.epoch = 0
        self.num_samples = -(-len(dataset) // self.nranks)
        self.total_size = self.num_samples * self.nranks

    def set_epoch(self, epoch: int) -> None:
        """Choose the shuffle, which every process must agree on. It moves on by itself after each pass."""
        self.epoch = epoch

    def __iter__(self) -> Iterator[list[int]]:
        order = np.resize(np.arange(len(self.dataset)), self.total_size)
        if self.shuffle:
            np.random.RandomState(self.epoch).shuffle(order)
            self.epoch += 1
        rounds = batches(order.tolist(), self.batch_size * self.nranks, False)
        shares = (np.reshape(everyone, (self.nranks, -1))[self.local_rank].tolist() for everyone in rounds)
        return (share for share in shares if len(share) == self.batch_size or not self.drop_last)

    def __len__(self) -> int:
        return self._batch_count(self.num_samples)
