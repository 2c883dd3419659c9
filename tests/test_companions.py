from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import paddle

X = np.float32([[1, -2, 3]])


@pytest.fixture
def paddle2onnx(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "companions" / "paddle2onnx")
    monkeypatch.chdir(tmp_path)
    import paddle2onnx.command

    return paddle2onnx


def test_paddle2onnx_converts_in_each_way(paddle2onnx):
    net, spec = paddle.nn.Linear(3, 2), [paddle.static.InputSpec([None, 3], name="x")]
    paddle.jit.save(net, "saved/net", spec)
    paddle2onnx.command.main("-m saved -mf net.json -pf net.pdiparams -s out/a.onnx --opset_version 7".split())
    paddle2onnx.dygraph2onnx(net, "b.onnx", spec)
    for model in ("out/a.onnx", "b.onnx", paddle2onnx.export("saved/net.json", "saved/net.pdiparams")):
        (found,) = onnxruntime.InferenceSession(model).run(None, {"x": X})
        np.testing.assert_allclose(found, X @ net.weight.numpy(), atol=1e-6)
    for option, words in (({"auto_upgrade_opset": False}, "needs opset 14"), ({"export_fp16_model": True}, "fp16")):
        with pytest.raises(NotImplementedError, match=words):
            paddle2onnx.export("saved/net.json", "saved/net.pdiparams", **option)
