import contextlib
import multiprocessing
import os
import sys
import time
from functools import partial

import pytest
from loader_data import Quotients, Samples, Stream

import paddle
from paddle import io


@pytest.mark.parametrize("workers", [0, 2])
def test_batches_come_in_order(workers):
    batches = list(io.DataLoader(Samples(), batch_size=3, num_workers=workers))
    assert [batch["image"][:, -1].tolist() for batch in batches] == [[0, 1, 2], [3, 4, 5], [6]]
    assert batches[-1]["name"] == ["6.png"]
    assert len({batch["pid"][0].item() for batch in batches} - {os.getpid()}) == workers


@pytest.mark.parametrize(
    ("workers", "wanted"), [(0, [[0, 1], [2, 3], [4, 5], [6]]), (2, [[0, 2], [1, 3], [4, 6], [5]])]
)
def test_each_pass_over_a_stream_starts_afresh(workers, wanted):
    loader = io.DataLoader(Stream(), batch_size=2, num_workers=workers, persistent_workers=True)
    assert [[batch.tolist() for batch in loader] for _ in range(2)] == [wanted] * 2


@pytest.mark.parametrize(
    ("trouble", "kind", "text"),
    [
        (partial(int, "five"), ValueError, "five"),
        (partial(os._exit, 3), RuntimeError, "exit code 3"),
        (partial(time.sleep, 60), RuntimeError, "timeout"),
    ],
)
def test_a_workers_trouble_reaches_the_loop(trouble, kind, text):
    with pytest.raises(kind, match=text):
        list(io.DataLoader(Samples(trouble), num_workers=2, timeout=2))


def test_workers_end_with_an_abandoned_pass():
    before = set(multiprocessing.active_children())
    next(iter(io.DataLoader(Samples(), num_workers=2)))
    assert set(multiprocessing.active_children()) <= before


def test_ranks_share_the_batches_evenly():
    shares = [list(io.DistributedBatchSampler(range(7), 3, 2, rank)) for rank in range(2)]
    assert shares == [[[0, 1, 2], [6]], [[3, 4, 5], [0]]]


def test_samplers_and_splits_cover_what_they_should():
    assert sorted(io.RandomSampler(range(9))) == list(range(9))
    assert set(io.WeightedRandomSampler([0, 1, 0, 2], 20)) <= {1, 3}
    assert sorted(io.ConcatDataset(io.random_split(range(9), [4, 5]))) == list(range(9))


def test_readers_combine():
    reader = paddle.reader
    squares = reader.xmap_readers(lambda x: x * x, reader.buffered(lambda: range(5), 2), 2, 2)
    assert list(reader.compose(squares, reader.firstn(lambda: range(9), 5))()) == [(x * x, x) for x in range(5)]
    assert sorted(reader.multiprocess_reader([reader.shuffle(lambda: range(3), 2), lambda: [7]])()) == [0, 1, 2, 7]
    with pytest.raises(reader.ComposeNotAligned):
        list(reader.compose(squares, lambda: [1])())


def test_samples_that_come_one_by_one_may_be_shuffled():
    order = list(io.DataLoader(range(50), batch_size=None, shuffle=True))
    assert order != sorted(order) == list(range(50))


def outcomes(loader, count):
    batches, found = iter(loader), []
    for _ in range(count):
        try:
            batch = next(batches)
            found.append(batch["name"][0] if isinstance(batch, dict) else batch.tolist())
        except Exception as error:
            found.append(type(error))
    return found


@pytest.mark.parametrize("workers", [0, 2])
def test_the_batches_after_an_error_still_come(workers):
    found = outcomes(io.DataLoader(Samples(partial(divmod, 1, 0)), num_workers=workers), 8)
    assert found[4:] == ["4.png", ZeroDivisionError, "6.png", StopIteration]


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("resumes", [False, True])
def test_a_stream_goes_on_after_an_error_or_says_that_it_cannot(workers, resumes):
    found = outcomes(io.DataLoader(Quotients(resumes), batch_size=2, num_workers=workers), 4)
    assert found == [ZeroDivisionError, *([[6, 3], [2], StopIteration] if resumes else [RuntimeError] * 3)]


def test_a_pass_whose_worker_died_never_just_ends():
    assert outcomes(io.DataLoader(Samples(partial(os._exit, 1)), num_workers=1), 9)[6:] == [RuntimeError] * 3


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_what_workers_print_reaches_a_redirected_output(tmp_path):
    with open(tmp_path / "log", "w") as log, contextlib.redirect_stdout(log):
        list(io.DataLoader(Samples(lambda: print("skipped", end="")), num_workers=2))
    assert (tmp_path / "log").read_text() == "skipped"
