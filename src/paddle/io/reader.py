"""The data loader."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from paddle.io.dataloader.dataloader_iter import _DataLoaderIterBase
from paddle.io.dataloader.dataset import IterableDataset
from paddle.io.dataloader.sampler import BatchSampler
from yuloh.core.errors import ArgumentError, DTypeError


def use_pinned_memory(*enabled: bool) -> bool:
    """A hint for copies to a GPU. Batches are always in ordinary memory."""
    return False


def _shuffled(count: int) -> list[int]:
    return np.random.permutation(count).tolist()


class DataLoader:
    """Batches of a dataset, as tensors. With `num_workers`, processes read ahead, and the order stays the same.

    A worker's exception or death is raised in the loop. With `batch_size=None`, samples come one by one. The buffer
    arguments are hints that change nothing here. Batches go to the first of `places`; without any, they stay on the
    host until an op meets them with a device's tensor.

    >>> [batch.tolist() for batch in paddle.io.DataLoader(range(3), batch_size=2)]
    [[0, 1], [2]]
    """

    def __init__(
        self,
        dataset: Any,
        feed_list: Any = None,
        places: Any = None,
        return_list: bool = True,
        batch_sampler: Any = None,
        batch_size: int | None = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        collate_fn: Callable[[Any], Any] | None = None,
        num_workers: int = 0,
        use_buffer_reader: bool = True,
        reader_buffer_size: int = 2,
        prefetch_factor: int = 2,
        use_shared_memory: bool = True,
        timeout: float = 0,
        worker_init_fn: Callable[[int], Any] | None = None,
        persistent_workers: bool = False,
    ) -> None:
        if num_workers < 0 or timeout < 0 or prefetch_factor < 1 or (batch_size is not None and batch_size < 1):
            raise ArgumentError(
                f"DataLoader: num_workers ({num_workers}) and timeout ({timeout}) must not be negative, "
                f"and prefetch_factor ({prefetch_factor}) and batch_size ({batch_size}) must be positive"
            )
        stream = isinstance(dataset, IterableDataset)
        if stream and (shuffle or batch_sampler is not None):
            raise ValueError(
                "DataLoader: an IterableDataset sets its own order, so it takes no shuffle or batch_sampler"
            )
        if batch_sampler is not None and (batch_size != 1 or shuffle or drop_last):
            raise ArgumentError("DataLoader: with a batch_sampler, leave out batch_size, shuffle and drop_last")
        self.dataset, self.feed_list, self.places, self.return_list = dataset, feed_list, places, return_list
        self.collate_fn, self.worker_init_fn, self.drop_last = collate_fn, worker_init_fn, drop_last
        self.num_workers, self.prefetch_factor, self.timeout = num_workers, prefetch_factor, timeout
        self.use_buffer_reader, self.use_shared_memory = use_buffer_reader, use_shared_memory
        self.auto_collate_batch = batch_size is not None
        self.batch_size = batch_size if batch_sampler is None else None
        if batch_sampler is None and batch_size is not None and not stream:
            batch_sampler = BatchSampler(dataset, shuffle=shuffle, batch_size=batch_size, drop_last=drop_last)
        self.batch_sampler = batch_sampler
        self._order = _shuffled if shuffle else range  # of samples that come one by one
        self._persistent_workers = persistent_workers
        self._idle_pool: Any = None
        self._has_workers = True  # until they fail to start

    def __len__(self) -> int:
        if isinstance(self.dataset, IterableDataset):
            raise DTypeError("DataLoader: an IterableDataset has no length")
        return len(self.batch_sampler if self.auto_collate_batch else self.dataset)

    def __iter__(self) -> _DataLoaderIterBase:
        return _DataLoaderIterBase(self)

    __call__ = __iter__
