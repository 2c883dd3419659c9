"""Feeding a Program from a Python generator."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from paddle import io, static
from paddle.fluid.data_feeder import DataFeeder
from paddle.fluid.input import data
from paddle.reader import batch
from paddle.utils import unique_name


class EOFException(Exception):
    """Raised by `Executor.run` when a reader that was started has no more batches."""


class PyReader:
    """The feeds of `feed_list`. Iterate over it; or `start` it, and each run of its program takes the next batch.

    Batches are read when they are needed, so `capacity` and `use_double_buffer` change nothing.
    """

    def __init__(
        self,
        feed_list: Any = None,
        capacity: int | None = None,
        use_double_buffer: bool = True,
        iterable: bool = True,
        return_list: bool = False,
    ) -> None:
        self._feed_list, self._return_list = list(feed_list or ()), return_list
        self._source: Callable[[], Iterator[dict[str, Any]]] | None = None
        self._started: Iterator[dict[str, Any]] | None = None
        if not iterable:
            static.default_main_program()._readers.append(self._next_feed)

    def set_batch_generator(self, reader: Callable[[], Any], places: Any = None) -> PyReader:
        """Read from a generator of batches, each with an array for each input."""
        names = [x.name for x in self._feed_list]
        self._source = lambda: (dict(zip(names, arrays, strict=True)) for arrays in reader())
        return self

    def set_sample_list_generator(self, reader: Callable[[], Any], places: Any = None) -> PyReader:
        """Read from a generator of lists of samples."""
        feeder = DataFeeder(self._feed_list, static.cpu_places(1)[0])
        self._source = lambda: map(feeder.feed, reader())
        return self

    def set_sample_generator(
        self, reader: Callable[[], Any], batch_size: int, drop_last: bool = True, places: Any = None
    ) -> PyReader:
        """Read from a generator of samples."""
        return self.set_sample_list_generator(batch(reader, batch_size, drop_last))

    decorate_batch_generator = decorate_tensor_provider = set_batch_generator
    decorate_sample_list_generator = decorate_paddle_reader = set_sample_list_generator
    decorate_sample_generator = set_sample_generator

    def _feeds(self) -> Iterator[dict[str, Any]]:
        if self._source is None:
            raise RuntimeError("the reader has no data; call set_sample_list_generator or one of its like first")
        return self._source()

    def __iter__(self) -> Iterator[Any]:
        return ([list(feed.values()) if self._return_list else feed] for feed in self._feeds())

    __call__ = __iter__

    def start(self) -> None:
        """Begin a pass over the data."""
        self._started = self._feeds()

    def reset(self) -> None:
        """End the pass."""
        self._started = None

    def _next_feed(self) -> dict[str, Any]:
        feed = {} if self._started is None else next(self._started, None)
        if feed is None:
            raise EOFException("the reader has no more batches; reset it, and start it again")
        return feed


class DataLoader(io.DataLoader):
    @staticmethod
    def from_generator(
        feed_list: Any = None,
        capacity: int | None = None,
        use_double_buffer: bool = True,
        iterable: bool = True,
        return_list: bool = False,
        use_multiprocess: bool = False,
        drop_last: bool = True,
    ) -> PyReader:
        """A `PyReader`. There is one place, so `drop_last`, which evens out the places' batches, drops none."""
        if feed_list is None:
            raise NotImplementedError("from_generator: feeds Programs only; in eager mode, use paddle.io.DataLoader")
        return PyReader(feed_list, capacity, use_double_buffer, iterable, return_list)


def create_py_reader_by_data(
    capacity: int, feed_list: Any, name: str | None = None, use_double_buffer: bool = True
) -> PyReader:
    """A `PyReader` to `start`."""
    return PyReader(feed_list, capacity, use_double_buffer, False)


def py_reader(
    capacity: int,
    shapes: Sequence[Any],
    dtypes: Sequence[Any],
    lod_levels: Sequence[int] | None = None,
    name: str | None = None,
    use_double_buffer: bool = True,
) -> PyReader:
    """A `PyReader` to `start`, with new inputs, which `read_file` gives."""
    fields = zip(shapes, dtypes, lod_levels or [0] * len(shapes), strict=True)
    return create_py_reader_by_data(capacity, [data(unique_name.generate(name or "py_reader"), *x) for x in fields])


def read_file(reader: PyReader) -> Any:
    """The inputs that `reader` feeds."""
    return reader._feed_list[0] if len(reader._feed_list) == 1 else reader._feed_list


def double_buffer(reader: PyReader, place: Any = None, name: str | None = None) -> PyReader:
    """A hint to read ahead. It returns `reader`."""
    return reader
