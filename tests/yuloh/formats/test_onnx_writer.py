import numpy as np
import onnx
import onnxruntime
import pytest

import paddle
from paddle import nn
from paddle.quantization import PTQ, QuantConfig, observers
from paddle.static import InputSpec
from yuloh.formats import onnx_writer


def exported(model, x, folder):
    """ONNX Runtime's result, and the types of the ops."""
    paddle.onnx.export(model, folder / "net", [InputSpec([None, *x.shape[1:]], x.dtype, "x")])
    path = str(folder / "net.onnx")
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = (
        onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    )  # integer kernels saturate on AVX2
    (found,) = onnxruntime.InferenceSession(path, options).run(None, {"x": x})
    return found, [node.op_type for node in onnx.load(path).graph.node]


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int32", "int64"])
def test_bitwise_ops_of_integers(dtype, tmp_path):
    x = np.array([[0, 5, np.iinfo(dtype).max, np.iinfo(dtype).min]], dtype)
    np.testing.assert_array_equal(exported(lambda x: ~x, x, tmp_path)[0], ~x)
    np.testing.assert_array_equal(exported(lambda x: x[:, :2].max(1) ^ x, x, tmp_path)[0], x ^ 5)


def test_bfloat16_is_computed_in_float32_and_rounded(tmp_path):
    net = nn.Sequential(nn.Conv2D(1, 2, 3), nn.GELU(), nn.MaxPool2D(2), nn.Flatten(), nn.Linear(8, 3), nn.Softmax())
    net.to(dtype="bfloat16")

    def run(x):
        return net(x.astype("bfloat16") + paddle.ones([1], "bfloat16")).astype("float32")

    x = paddle.randn([2, 1, 6, 6])
    np.testing.assert_allclose(exported(run, x.numpy(), tmp_path)[0], run(x), atol=0.01)


@pytest.mark.parametrize("reloaded", [False, True])
def test_a_quantized_model_keeps_its_pairs_of_ops(reloaded, tmp_path):
    ptq, x = PTQ(QuantConfig(observers.AbsmaxObserver(), observers.AbsmaxObserver())), paddle.randn([4, 3])
    watched = ptq.quantize(nn.Sequential(nn.Linear(3, 5)).eval())
    watched(x)
    net = ptq.convert(watched)
    if reloaded:
        paddle.jit.save(net, tmp_path / "net", [InputSpec([None, 3], name="x")])
        net = paddle.jit.load(tmp_path / "net")
    found, ops = exported(net, x.numpy(), tmp_path)
    np.testing.assert_allclose(found, net(x), atol=1e-5)
    assert (ops.count("QuantizeLinear"), ops.count("DequantizeLinear"), ops.count("Cast")) == (1, 2, 0)


def test_weights_that_one_file_cannot_hold_go_beside_it(tmp_path, monkeypatch):
    net, x = nn.Sequential(nn.Linear(50, 50), nn.Linear(50, 30)), paddle.randn([2, 50])
    with monkeypatch.context() as patched:
        patched.setattr(onnx_writer, "LARGEST_FILE", 10_000)
        np.testing.assert_allclose(exported(net, x.numpy(), tmp_path)[0], net(x), atol=1e-5)
    assert (tmp_path / "net.onnx").stat().st_size < 4000 < (tmp_path / "net.onnx.data").stat().st_size
    exported(net, x.numpy(), tmp_path)
    assert not (tmp_path / "net.onnx.data").exists()
