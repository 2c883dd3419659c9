"""Where a loader puts its batches."""

import numpy as np
import pytest

import paddle
from paddle import io, static
from yuloh.core import plugins

pytestmark = pytest.mark.filterwarnings("ignore:xpu has no kernel")
ROWS = np.float32([[1], [2]])


@pytest.fixture(autouse=True)
def xpu(monkeypatch):
    monkeypatch.setattr(plugins, "_registered", lambda: {"xpu": "memory_only:MemoryOnly"})
    monkeypatch.setattr(plugins, "_devices", {})


@pytest.mark.parametrize("convert", [np.copy, paddle.to_tensor])
@pytest.mark.parametrize("places", ["xpu:0", ["xpu:0", "cpu"]])
def test_batches_go_to_the_first_place_and_still_join_the_host(convert, places):
    batch = next(iter(io.DataLoader(list(map(convert, ROWS)), places=places, batch_size=2)))
    assert batch.place.is_xpu_place()
    assert (batch + paddle.to_tensor(ROWS, place="cpu")).tolist() == [[2], [4]]


def test_batches_with_no_place_reach_a_model_on_a_device():
    paddle.set_device("xpu")
    weight = paddle.to_tensor([[3.0]])
    assert [(batch @ weight).item() for batch in io.DataLoader(ROWS)] == [3, 6]


def test_a_missing_place_leaves_batches_on_the_host():
    with pytest.warns(UserWarning, match="stay on the host"):
        assert next(iter(io.DataLoader(ROWS, places="xpu:7"))).place.is_cpu_place()


@pytest.mark.parametrize("place", ["cpu", "xpu"])
def test_placed_batches_feed_a_program_anywhere(place):
    paddle.enable_static()
    with static.program_guard(static.Program()):
        x = static.data("x", [None, 1])
        loader, doubled = io.DataLoader(ROWS, [x], "xpu", return_list=False), x * 2
        assert [static.Executor(place).run(feed=feed, fetch_list=[doubled])[0].item() for feed in loader] == [2, 4]
