import argparse
import collections
import datetime
import decimal
import fractions
import io
import pathlib
import pickle
import shutil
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


@pytest.mark.parametrize("name, copies", [("a.pdparams", 1), ("a.safetensors", 1)])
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
    paddle.save({"share": fractions.Fraction(1, 3), "w": paddle.ones([1])}, tmp_path / "a")
    with pytest.raises(ValueError, match=r"fractions\.Fraction.*allow_pickle=True"):
        paddle.load(tmp_path / "a")
    loaded = paddle.load(tmp_path / "a", allow_pickle=True)
    assert (loaded["share"].denominator, loaded["w"].tolist()) == (3, [1])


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


SETTINGS = [
    argparse.Namespace(rate=0.1, folder=pathlib.Path("run/1")),
    types.SimpleNamespace(sizes=[1, 2]),
    pathlib.PureWindowsPath("C:/run"),
    datetime.datetime(2026, 1, 2, 3, tzinfo=datetime.timezone(datetime.timedelta(hours=8))),
    datetime.date(2026, 1, 2),
    datetime.time(3, 4),
    collections.defaultdict(list, a=[1]),
    collections.defaultdict(int, a=1),
    collections.Counter("aab"),
    collections.deque([1, 2], 5),
    decimal.Decimal("0.1"),
    slice(1, None),
    paddle.bfloat16,
    paddle.bool,
]


@pytest.mark.parametrize("protocol", [2, 4])
@pytest.mark.parametrize("value", SETTINGS, ids=lambda value: type(value).__name__)
def test_the_settings_of_a_run_load_with_no_option(tmp_path, value, protocol):
    paddle.save({"weight": paddle.ones([2]), "settings": value}, tmp_path / "a", protocol)
    assert repr(paddle.load(tmp_path / "a")["settings"]) == repr(value)


def test_tensors_among_the_settings_stay_tensors(tmp_path):
    paddle.save([argparse.Namespace(mean=paddle.ones([1])), collections.deque([paddle.zeros([1])])], tmp_path / "a")
    settings, losses = paddle.load(tmp_path / "a")
    assert (settings.mean.tolist(), losses[0].tolist()) == ([1], [0])


@pytest.mark.parametrize(("number", "meaning"), [(10, "paddle.float32"), (22, "paddle.bfloat16"), (5, "differs")])
def test_a_data_type_that_paddle_pickled_is_never_guessed(number, meaning):
    data = b"\x80\x04]\x8c\x06paddle\x8c\x05dtype\x93)\x81\x94K%cbah\x00a." % number
    first, again = paddle.load(io.BytesIO(data))
    assert first is again and meaning in repr(first)


@pytest.mark.parametrize("size", [10, 100_000])
def test_loaded_tensors_outlast_a_copy_over_their_file(tmp_path, size):
    paddle.save({"w": paddle.ones([100_000])}, tmp_path / "a.safetensors")
    paddle.save({"w": paddle.zeros([size])}, tmp_path / "b.safetensors")
    loaded = paddle.load(tmp_path / "a.safetensors")
    shutil.copyfile(tmp_path / "b.safetensors", tmp_path / "a.safetensors")
    assert loaded["w"].numpy().all()


@pytest.mark.parametrize("then", ["save", "load", "chdir"])
def test_what_follows_an_async_save_comes_after_it(tmp_path, monkeypatch, then):
    monkeypatch.chdir(tmp_path)
    held = threading.Event()
    paddle.async_save({}, types.SimpleNamespace(write=lambda data: held.wait()))
    paddle.async_save({"step": 1}, "a")
    threading.Timer(0.05, held.set).start()
    if then == "save":
        paddle.save({"step": 2}, tmp_path / "a")
    elif then == "load":
        assert paddle.load("a") == {"step": 1}
    else:
        (tmp_path / "other").mkdir()
        monkeypatch.chdir("other")
    paddle.clear_async_save_task_queue()
    assert paddle.load(tmp_path / "a") == {"step": 2 if then == "save" else 1}


def test_a_path_may_hold_any_letters_spaces_and_dots(tmp_path):
    prefix, layer = tmp_path / "模型 é.v2" / "第 1.0 版", paddle.nn.Linear(1, 1, paddle.nn.initializer.Constant(3))
    paddle.save(layer.state_dict(), f"{prefix}.pdparams")
    paddle.jit.save(layer, prefix, [paddle.static.InputSpec([1])])
    predictor = paddle.inference.create_predictor(paddle.inference.Config(f"{prefix}.json", f"{prefix}.pdiparams"))
    found = (
        paddle.load(f"{prefix}.pdparams")["weight"],
        paddle.jit.load(prefix)(x := paddle.ones([1])),
        *predictor.run([x]),
    )
    assert [x.item() for x in found] == [3] * 3
