import datetime
import io
import pickle
import tarfile
import threading
import tracemalloc
import types

import numpy as np
import pytest

import paddle
from yuloh.formats import checkpoints


def state():
    return {
        "weight": paddle.arange(6, dtype="float32").reshape([2, 3]).T,
        "权重": paddle.to_tensor([1.5, -2], "bfloat16"),
        "flag": paddle.to_tensor(True),
        "empty": paddle.zeros([0, 2], "int64"),
    }


@pytest.mark.parametrize("name", ["model.pdparams", "model.safetensors"])
def test_a_state_dict_comes_back(name, tmp_path):
    path = tmp_path / "新 folder" / name
    paddle.save(state(), path)
    loaded = paddle.load(path)
    assert [(key, x.dtype, x.shape, x.tolist()) for key, x in loaded.items()] == [
        (key, x.dtype, x.shape, x.tolist()) for key, x in state().items()
    ]
    loaded["weight"][0] = 9
    assert paddle.load(path, return_numpy=True)["weight"].tolist() == [[0, 3], [1, 4], [2, 5]]


@pytest.mark.parametrize("name, copies", [("a.pdparams", 1), ("a.safetensors", 0)])
def test_loading_takes_no_spare_copy(name, copies, tmp_path):
    paddle.save({"a": paddle.ones([1 << 20]), "b": paddle.ones([1 << 20])}, tmp_path / name)
    tracemalloc.start()
    try:
        paddle.load(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < (copies + 0.2) * (8 << 20)
    finally:
        tracemalloc.stop()


def test_the_pickle_has_paddles_layout(tmp_path):
    weight = paddle.nn.Linear(1, 1).weight
    for saved, want in [
        ({"w": weight}, {"w": weight.numpy(), "StructuredToParameterName@@": {"w": weight.name}}),
        ({"w": [weight], "epoch": 2}, {"w": [(weight.name, weight.numpy())], "epoch": 2}),
    ]:
        paddle.save(saved, tmp_path / "a")
        assert pickle.loads((tmp_path / "a").read_bytes()) == want


def test_old_protocols_cut_large_arrays(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_LARGEST_PIECE", 10)
    paddle.save(state(), tmp_path / "a", protocol=2)
    assert "weight@@.1" in pickle.loads((tmp_path / "a").read_bytes(), encoding="latin1")
    assert paddle.load(tmp_path / "a")["weight"].tolist() == [[0, 3], [1, 4], [2, 5]]


def test_a_stream_holds_one_object_after_another():
    stream = io.BytesIO()
    paddle.save(paddle.ones([2]), stream, use_binary_format=True)
    paddle.save([paddle.zeros([1]), "text"], stream)
    stream.seek(0)
    assert paddle.load(stream).tolist() == [1, 1]
    assert paddle.load(stream)[1] == "text"


def test_safetensors_agrees_with_its_own_library(tmp_path):
    library = pytest.importorskip("safetensors.numpy")
    arrays = {"a": np.int8([1, 2, 3]), "b": np.float64([[0.5]]), "c": np.array(2, "float16")}
    library.save_file(arrays, tmp_path / "theirs", {"format": "np"})
    paddle.save(paddle.load(tmp_path / "theirs"), tmp_path / "ours", safetensors=True)
    np.testing.assert_equal(library.load_file(tmp_path / "ours"), arrays)


@pytest.mark.parametrize("name", ["a.pdparams", "a.safetensors"])
@pytest.mark.parametrize(
    "spoil, cause",
    [
        (lambda data: data[:-9], "truncated"),
        (lambda data: b"", "empty"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (lambda data: b"<html>Not found</html>", "not a pickle"),
    ],
)
def test_a_damaged_file_is_named_with_the_cause(name, spoil, cause, tmp_path):
    paddle.save(state(), tmp_path / name)
    (tmp_path / name).write_bytes(spoil((tmp_path / name).read_bytes()))
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        paddle.load(tmp_path / name)


def test_other_objects_need_the_opt_in(tmp_path):
    paddle.save({"day": datetime.date(2020, 1, 2), "w": paddle.ones([1])}, tmp_path / "a")
    with pytest.raises(ValueError, match=r"datetime\.date.*allow_pickle=True"):
        paddle.load(tmp_path / "a")
    loaded = paddle.load(tmp_path / "a", allow_pickle=True)
    assert (loaded["day"].year, loaded["w"].tolist()) == (2020, [1])


def test_a_save_that_cannot_finish_keeps_the_old_checkpoint(tmp_path):
    paddle.save({"epoch": 1}, tmp_path / "a")
    with pytest.raises((pickle.PicklingError, AttributeError)):
        paddle.save({"epoch": 2, "schedule": lambda step: step}, tmp_path / "a")
    with pytest.raises(ValueError, match="state_dict"):
        paddle.save({"model": paddle.nn.Linear(1, 1)}, tmp_path / "a")
    assert paddle.load(tmp_path / "a") == {"epoch": 1}


def test_async_save_takes_the_values_of_the_moment(tmp_path):
    weight = paddle.ones([2])
    paddle.async_save({"w": weight}, tmp_path / "a")
    weight[:] = 0
    paddle.clear_async_save_task_queue()
    assert paddle.load(tmp_path / "a")["w"].tolist() == [1, 1]


def test_async_save_copies_arrays_and_reports_a_failure(tmp_path, caplog):
    array, held = np.zeros(2), threading.Event()
    paddle.async_save({"a": array}, types.SimpleNamespace(write=lambda data: held.wait()))
    paddle.async_save({"a": array}, tmp_path / "a")
    paddle.async_save({}, tmp_path)
    paddle.async_save({}, tmp_path / "last")
    array += 1
    held.set()
    with pytest.raises(ValueError, match="is a folder"):
        paddle.clear_async_save_task_queue()
    paddle.clear_async_save_task_queue()
    assert paddle.load(tmp_path / "a")["a"].tolist() == [0, 0]
    assert "async_save did not write" in caplog.text


@pytest.mark.parametrize("name", ["a.pdparams", "a.safetensors"])
def test_a_checkpoint_loads_from_inside_an_archive(name, tmp_path):
    paddle.save({"a": paddle.arange(3)}, tmp_path / name)
    with tarfile.open(tmp_path / "all.tar", "w") as archive:
        archive.add(tmp_path / name, name)
    with tarfile.open(tmp_path / "all.tar") as archive:
        assert paddle.load(archive.extractfile(name))["a"].tolist() == [0, 1, 2]


def test_protocol_5_keeps_the_order_of_axes():
    array = np.arange(24).reshape(2, 3, 4).transpose(1, 0, 2)
    assert paddle.load(io.BytesIO(pickle.dumps([array], 5)))[0].tolist() == array.tolist()
