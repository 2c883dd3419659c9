"""Ways to combine readers."""

from __future__ import annotations

import itertools
import random
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from paddle.io.dataloader.sampler import batches

Reader = Callable[[], Iterable[Any]]
_END = object()


class ComposeNotAligned(ValueError):
    """Readers that `compose` joins have different lengths."""


def batch(reader: Reader, batch_size: int, drop_last: bool = False) -> Reader:
    """Lists of `batch_size` samples.

    >>> list(paddle.batch(lambda: range(3), 2)())
    [[0, 1], [2]]
    """
    if int(batch_size) < 1:
        raise ValueError(f"batch: batch_size ({batch_size}) must be positive")
    return lambda: batches(reader(), int(batch_size), drop_last)


def cache(reader: Reader) -> Reader:
    """The samples, read once and kept."""
    return tuple(reader()).__iter__


def map_readers(func: Callable[..., Any], *readers: Reader) -> Reader:
    """`func` of one sample from each reader."""
    return lambda: map(func, *[reader() for reader in readers])


def shuffle(reader: Reader, buf_size: int) -> Reader:
    """The samples, shuffled within each run of `buf_size`."""
    return lambda: (x for run in batches(reader(), max(buf_size, 1), False) for x in random.sample(run, len(run)))


def chain(*readers: Reader) -> Reader:
    """The readers, one after another."""
    return lambda: itertools.chain.from_iterable(reader() for reader in readers)


def compose(*readers: Reader, check_alignment: bool = True) -> Reader:
    """The fields of one sample from each reader, in one tuple."""

    def read() -> Iterator[tuple[Any, ...]]:
        for samples in itertools.zip_longest(*[reader() for reader in readers], fillvalue=_END):
            if any(sample is _END for sample in samples):
                if check_alignment:
                    raise ComposeNotAligned("compose: one reader ended before the others")
                return
            yield sum((sample if isinstance(sample, tuple) else (sample,) for sample in samples), ())

    return read


def firstn(reader: Reader, n: int) -> Reader:
    """The first `n` samples."""
    return lambda: itertools.islice(reader(), n)


def _ahead(function: Callable[[Any], Any], items: Iterable[Any], threads: int, size: int) -> Iterator[Any]:
    """`function` of each item, in order, with up to `size` being worked on."""
    with ThreadPoolExecutor(threads) as pool:
        futures = (pool.submit(function, item) for item in items)
        pending = deque(itertools.islice(futures, max(size, 1)))
        while pending:
            pending.extend(itertools.islice(futures, 1))
            yield pending.popleft().result()


def buffered(reader: Reader, size: int) -> Reader:
    """The samples, which a thread reads up to `size` ahead."""

    def read() -> Iterator[Any]:
        samples = _ahead(lambda stream: next(stream, _END), itertools.repeat(iter(reader())), 1, size)
        return itertools.takewhile(lambda sample: sample is not _END, samples)

    return read


def xmap_readers(
    mapper: Callable[[Any], Any], reader: Reader, process_num: int, buffer_size: int, order: bool = False
) -> Reader:
    """`mapper` of each sample, computed by `process_num` threads. The order is always kept."""
    return lambda: _ahead(mapper, reader(), process_num, buffer_size)


class _Own:
    """In each worker, the samples of its own reader."""

    def __init__(self, readers: list[Reader]) -> None:
        self.readers = readers

    def __iter__(self) -> Iterator[Any]:
        from paddle.io.dataloader.worker import get_worker_info

        return iter(self.readers[get_worker_info().id]())  # type: ignore[union-attr]


def _same(sample: Any) -> Any:
    return sample


def multiprocess_reader(readers: list[Reader], use_pipe: bool = True, queue_size: int = 1000) -> Reader:
    """A sample from each reader in turn. Each runs in a process of its own, where a `DataLoader` could start one."""
    from paddle.io.dataloader.starting import NoWorkersError
    from paddle.io.dataloader.worker import Exhausted, Fetcher, Pool, Raised

    def read() -> Iterator[Any]:
        try:
            pool = Pool(Fetcher(_Own(readers), _same, True, None, False), len(readers), None, 0, True)
        except NoWorkersError as error:
            warnings.warn(f"multiprocess_reader: the readers run in this process, as {error}", stacklevel=2)
            turns = itertools.zip_longest(*[reader() for reader in readers], fillvalue=_END)
            yield from (sample for turn in turns for sample in turn if sample is not _END)
            return
        live = deque(range(len(readers)))
        try:
            for worker in live:
                pool.send(worker, True)
            while live:
                worker = live.popleft()
                if isinstance(sample := pool.receive(worker), Raised):
                    raise sample.error
                if sample is not Exhausted:
                    pool.send(worker, False)
                    live.append(worker)
                    yield sample
        finally:
            pool.close()

    return read
