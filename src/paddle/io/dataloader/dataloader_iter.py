"""One pass over a loader."""

from __future__ import annotations

import itertools
import warnings
from collections import deque
from collections.abc import Iterator
from typing import Any

from paddle.base.places import device_at
from paddle.io.dataloader.collate import as_tensors, default_collate_fn, default_convert_fn
from paddle.io.dataloader.dataset import IterableDataset
from paddle.io.dataloader.starting import NoWorkersError
from paddle.io.dataloader.worker import Exhausted, Fetcher, Pool, Raised
from yuloh.core.plugins import Device
from yuloh.core.state import using


def _in_process(fetch: Fetcher, tasks: Any) -> Iterator[Any]:
    for task in itertools.chain([True], itertools.repeat(False)) if fetch.stream else tasks:
        try:
            with using(recorder=None):
                batch = fetch(task)
        except Exception as error:
            batch = Raised(error)
        if batch is Exhausted:
            return
        yield batch


def _from_workers(loader: Any, fetch: Fetcher, tasks: Any) -> Iterator[Any]:
    """Workers take turns, each with `prefetch_factor` tasks in hand, so batches come in order."""
    pool, loader._idle_pool = loader._idle_pool, None
    if pool is None and loader._has_workers:
        try:
            pool = Pool(fetch, loader.num_workers, loader.worker_init_fn, loader.timeout, loader.use_shared_memory)
        except NoWorkersError as error:
            warnings.warn(
                f"DataLoader: this process reads the batches itself, with no workers, as {error}", stacklevel=4
            )
            loader._has_workers = False
    if pool is None:
        yield from _in_process(fetch, tasks)
        return
    owed: deque[int] = deque()

    def assign(worker: int, first: bool) -> None:
        task = first if fetch.stream else next(tasks, Exhausted)
        if task is not Exhausted:
            pool.send(worker, task)
            owed.append(worker)

    try:
        for turn, worker in itertools.product(range(loader.prefetch_factor), range(loader.num_workers)):
            assign(worker, turn == 0)
        while owed:
            worker = owed.popleft()
            batch = pool.receive(worker)
            if batch is not Exhausted:
                assign(worker, False)
                handed = [batch]
                del batch
                yield handed.pop()  # which this frame must not keep: an error refers back to the pass
        if loader._persistent_workers:
            loader._idle_pool = pool
    finally:
        if loader._idle_pool is not pool:
            pool.close()


def _first_device(places: Any) -> Device | None:
    place = next(iter(places), None) if isinstance(places, (list, tuple)) else places
    try:
        return None if place is None else device_at(place)
    except ValueError as error:
        warnings.warn(f"DataLoader: batches stay on the host, since {error}", stacklevel=4)
        return None


class _DataLoaderIterBase:
    def __init__(self, loader: Any) -> None:
        self._loader, self._device = loader, _first_device(loader.places)
        collate = loader.collate_fn or (default_collate_fn if loader.auto_collate_batch else default_convert_fn)
        stream = isinstance(loader.dataset, IterableDataset)
        size = (loader.batch_size or 1) if loader.auto_collate_batch else None
        fetch = Fetcher(loader.dataset, collate, stream, size, loader.drop_last)
        tasks = None if stream else iter(loader.batch_sampler if size else loader._order(len(loader.dataset)))
        self._batches = _from_workers(loader, fetch, tasks) if loader.num_workers else _in_process(fetch, tasks)
        self._is_collated = collate is default_collate_fn
        self._fault: str | None = None  # what ended the pass early

    def __iter__(self) -> _DataLoaderIterBase:
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def _next_batch(self) -> Any:
        """The error of one batch leaves the later ones. After any other, every call raises."""
        if self._fault is not None:
            raise RuntimeError(f"DataLoader: this pass cannot go on after {self._fault}; start another")
        try:
            batch = next(self._batches)
        except BaseException as error:
            self._fault = None if isinstance(error, StopIteration) else repr(error)
            raise
        if not isinstance(batch, Raised):
            return batch
        try:
            if isinstance(batch.error, StopIteration):
                raise RuntimeError("DataLoader: the dataset raised StopIteration") from batch.error
            raise batch.error
        finally:
            del batch  # or its traceback would keep the workers alive in a cycle

    def __next__(self) -> Any:
        batch = self._next_batch()  # which may find that there can be no workers
        is_owned = self._is_collated or (bool(self._loader.num_workers) and self._loader._has_workers)
        batch = as_tensors(batch, is_owned, self._device)
        if self._loader.return_list or not self._loader.feed_list:
            return batch
        fields = batch if isinstance(batch, list) else [batch]
        return [{value.name: field for value, field in zip(self._loader.feed_list, fields, strict=True)}]
