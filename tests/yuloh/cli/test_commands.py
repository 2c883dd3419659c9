import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import paddle
import yuloh
from yuloh.cli import main, predicting

NAME = "<x> & \x1b"


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        status, text = main(arguments), capsys.readouterr()
        assert "\x1b" not in text.out + text.err
        assert main([*arguments, "--json"]) == status
        return status, json.loads(capsys.readouterr().out)

    return call


@pytest.fixture
def expected(command):
    model = paddle.nn.Sequential(paddle.nn.Linear(3, 2), paddle.nn.ReLU())
    paddle.jit.save(model, "net/m", [paddle.static.InputSpec([None, 3], "float32", NAME)])
    np.save("x.npy", x := np.arange(6.0).reshape(2, 3))
    return np.maximum(x @ model[0].weight.numpy(), 0)


@pytest.mark.parametrize("path", ["net", "net/m", "net/m.json", "net/m.pdiparams"])
def test_inspect_describes_and_draws(path, command, expected):
    status, found = command("inspect", path, "--draw", "graph.svg")
    assert (status, found["parameter_count"], found["ops"]["relu"]) == (0, 8, 1)
    assert found["inputs"] == [{"name": NAME, "dtype": "float32", "shape": [-1, 3]}]
    assert found["outputs"][0]["shape"] == [-1, 2]
    assert {"relu", "<x> & \\x1b"} <= set(ElementTree.parse("graph.svg").getroot().itertext())


def test_run_bench_and_convert(command, expected):
    assert command("convert", "net", "copy/m.json")[0] == command("convert", "net", "m.onnx")[0] == 0
    assert command("run", "copy", f"{NAME}=x.npy", "-o", "out", "--profile")[0] == 0
    np.testing.assert_allclose(np.load("out/0.npy"), expected, atol=1e-6)
    session = pytest.importorskip("onnxruntime").InferenceSession("m.onnx")
    np.testing.assert_allclose(session.run(None, {NAME: np.load("x.npy").astype("float32")})[0], expected, atol=1e-6)
    status, found = command("bench", "net", "--shape", "40000,3", "--runs", "2")
    assert (status, found["inputs"][0]["shape"]) == (0, [40000, 3])
    assert found["kernels"][0]["calls"] == 1


def test_quantize_writes_a_smaller_model_that_runs_on_integers(command):
    nn, rng = paddle.nn, np.random.default_rng(0)
    layers = [nn.Conv2D(3, 32, 1), nn.ReLU(), nn.Conv2D(32, 40, 3, padding=1), nn.BatchNorm2D(40), nn.Hardswish()]
    model = nn.Sequential(*layers, nn.Conv2D(40, 48, 1), nn.Flatten(2), nn.Linear(64, 20)).eval()
    paddle.jit.save(model, "net/m", [paddle.static.InputSpec([None, 3, 8, 8])])
    os.mkdir("samples")
    for name in ("samples/a.npy", "samples/b.npy", "x.npy"):
        np.save(name, rng.uniform(-1, 1, (8, 3, 8, 8)) * [[[1]], [[5]], [[0.1]]] + 1)
    status, found = command("quantize", "net", "small/m.json", "samples")
    assert (status, [x["is_quantized"] for x in found["products"]]) == (0, [True] * 3)
    assert found["files"][os.path.join("small", "m.pdiparams")] < os.path.getsize("net/m.pdiparams") / 2
    kernels = command("run", "small", "x.npy", "-o", "out", "--profile")[1]["kernels"]
    assert not any("NumPy" in x["kernel"] for x in kernels)
    wanted = model(paddle.to_tensor(np.load("x.npy"), "float32")).numpy()
    error = np.linalg.norm(np.load("out/0.npy") - wanted) / np.linalg.norm(wanted)
    assert 0 < found["outputs"][0]["error"] < error < 0.05  # on new data, a few values are clipped
    assert "within --tolerance" in command("quantize", "net", "q.json", "samples", "--tolerance", "0")[1]["error"]
    np.save("x.npy", np.full((1, 3, 8, 8), np.nan))
    assert "not finite" in command("quantize", "net", "q.json", "x.npy")[1]["error"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["quantize", "net", "q.json", "x.npy"], "no such product"),
        (["quantize", "net", "q.json", "net"], "at least one"),
        (["quantize", "net", "net/m.json", "x.npy"], "part of the model"),
        (["run", "net"], "pass a .npy file"),
        (["run", "net", "y=x.npy"], "do not fit the inputs"),
        (["run", "net", "net/m.json"], "cannot be read as a .npy array"),
        (["bench", "net", "--shape", "2,4"], "[2, 4]"),
        (["inspect", "absent"], "there is no model"),
        (["convert", "net", "net/m.json"], "part of the model being converted"),
        (["check", "x.npy"], "holds no Python source"),
    ],
)
def test_bad_input_has_status_2(arguments, words, command, expected):
    status, found = command(*arguments)
    assert status == 2
    assert words in found["error"]


def test_check_reads_scripts_notebooks_and_models(command, expected):
    assert command("check", ".") == (0, {"supported": True, "sources": 0, "models": 1, "findings": []})
    Path("net/m.json").write_text(Path("net/m.json").read_text().replace("1.relu", "1.mystery"))
    cell = {"cell_type": "code", "source": ["%time 1\n", "from paddle import IPUPlace"]}
    Path("book.ipynb").write_text(json.dumps({"cells": [cell]}))
    script = """\ufeffimport paddle.nn.functional as F, paddle
from paddle.distributed import rpc
raise SystemExit(F.relu(x).anything, F.absent.more, paddle.fluid.absent, paddle.nn.Dropout2D(speed=2), rpc.init_rpc)
try:
    paddle.cost_model
except AttributeError:
    paddle.own = lambda F: F.local
paddle.own
"""
    Path("train.py").write_text(script, "utf-8", newline="\r\n")
    status, found = command("check", ".")
    assert status == 1
    assert {(x["name"], x["line"], x["severity"]) for x in found["findings"]} == {
        ("paddle.IPUPlace", 2, "error"),
        ("paddle.fluid.absent", 3, "error"),
        ("paddle.nn.Dropout2D", 3, "error"),
        ("paddle.distributed.rpc.init_rpc", 3, "error"),
        ("paddle.cost_model", 5, "note"),
        ("mystery", None, "error"),
    }


def test_check_puts_first_what_stops_an_import(command):
    Path("a.py").write_text("import paddle\ndef later():\n    paddle.cost_model\n")
    Path("b.py").write_text("import paddle\ndef now(x: paddle.IPUPlace): pass\n")
    Path("c.py").write_text("from __future__ import annotations\n" + Path("b.py").read_text())
    assert [(x["file"], x["stops_import"]) for x in command("check", ".")[1]["findings"]] == [
        ("b.py", True),
        ("a.py", False),
    ]


@pytest.mark.parametrize("name", ["state.pdparams", "state.safetensors"])
def test_inspect_shows_a_checkpoint(name, command):
    state = {"w": paddle.ones([2, 3]), "b": paddle.to_tensor([np.nan])}
    paddle.save(state if name.endswith("safetensors") else {"net": state, "epoch": 7}, name)
    status, found = command("inspect", name)
    assert (status, found["parameter_count"], found["parameters"][0]["shape"]) == (0, 7, [2, 3])
    assert (found["not_finite"], found["others"]) in ((["b"], {}), (["net/b"], {"epoch": "7"}))


def test_compile_leaves_a_later_process_nothing_to_compile(expected, tmp_path):
    def added(*shapes):
        arguments = [sys.executable, "-m", "yuloh", "compile", "net", "--json", "--shapes", *shapes]
        environment = os.environ | {"YULOH_CACHE_DIR": str(tmp_path / "cache")}
        return json.loads(subprocess.run(arguments, env=environment, capture_output=True, check=True).stdout)["added"]

    assert added("40000,3") > 0 == added("50000,3")


def stand_in_for_paddle(monkeypatch, change):
    """Answer for the reference by running here, on a program with another op."""

    def run(command, **options):
        program, weights, source, target, *names = command[3:]
        Path("changed.json").write_text(Path(program).read_text().replace(*change))
        np.savez(target, *predicting.predict("changed.json", weights, dict(zip(names, np.load(source).values()))))
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(subprocess, "run", run)


def test_compare_names_the_first_op_that_differs(command, monkeypatch):
    paddle.jit.save(lambda x: (x * 2).sin().exp(), "net", [paddle.static.InputSpec([None, 3])])
    assert "its paddle is yuloh" in command("compare", "net", "--reference", sys.executable)[1]["error"]
    stand_in_for_paddle(monkeypatch, ("1.sin", "1.sin"))
    assert command("compare", "net", "--reference", "python")[0] == 0
    stand_in_for_paddle(monkeypatch, ("1.sin", "1.cos"))
    status, found = command("compare", "net", "--reference", "python")
    assert (status, found["first_op"]["op"]) == (1, "sin")


def test_doctor_finds_nothing_wrong_here(command):
    status, found = command("doctor")
    assert (status, found["problems"], found["versions"]["yuloh"]) == (0, [], yuloh.__version__)
    assert 1 <= found["threads"]["used"] <= os.cpu_count()


@pytest.mark.parametrize(("core", "words"), [("libpaddle.so", "overwritten"), ("other", "which is not yuloh's")])
def test_doctor_runs_when_paddle_was_overwritten(core, words, tmp_path):
    shutil.copytree(Path(yuloh.__file__).parent, tmp_path / "yuloh")
    (tmp_path / "paddle" / "base").mkdir(parents=True)
    (tmp_path / "paddle" / "base" / core).touch()
    (tmp_path / "paddle" / "__init__.py").write_text("raise SystemError")
    done = subprocess.run([sys.executable, "-m", "yuloh", "doctor"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert words in done.stdout


def test_run_refuses_integers_that_overflow_the_input(tmp_path, capsys):
    paddle.jit.save(lambda ids: ids + 1, tmp_path / "net", [paddle.static.InputSpec([1], "int32")])
    np.save(tmp_path / "ids.npy", np.int64([2**32 + 7]))
    assert main(["run", str(tmp_path / "net"), str(tmp_path / "ids.npy")]) == 2
    assert "do not fit the input 'ids'" in capsys.readouterr().err
