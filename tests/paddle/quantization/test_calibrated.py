import json

import numpy as np
import pytest

import paddle
from paddle import nn, quantization
from paddle.quantization.calibration import Magnitudes
from paddle.static import InputSpec
from paddle.static.quantization import PostTrainingQuantization, WeightQuantization

SPEC = [InputSpec([None, 1, 6, 6], name="x")]
X = np.random.default_rng(0).standard_normal((16, 1, 6, 6)).astype("float32")


@pytest.fixture
def net():
    layers = nn.Conv2D(1, 4, 3, bias_attr=False), nn.BatchNorm2D(4), nn.ReLU(), nn.Flatten(), nn.Linear(64, 30)
    model = nn.Sequential(*layers)
    model(paddle.to_tensor(X * 3 + 1))
    return model.eval()


def error(net, path):
    want = net(paddle.to_tensor(X)).numpy()
    return np.linalg.norm(paddle.jit.load(path)(paddle.to_tensor(X)).numpy() - want) / np.linalg.norm(want)


def ops(path):
    return [op["#"] for op in json.loads(path.read_text())["program"]["regions"][0]["blocks"][0]["ops"]]


def test_thresholds_pass_over_an_outlier():
    seen, values = Magnitudes(), np.random.default_rng(0).standard_normal(400_000)
    for part in (values[:10] / 100, values, np.array([8.0]), np.zeros(1000)):
        seen.add(part)
    assert seen.peak == 8 and seen.percentile(0.95) == pytest.approx(1.96, abs=0.02)
    assert 3.5 < seen.least_squares(8) < 5 and 3.5 < seen.least_divergence(8) < 6
    with pytest.raises(ValueError, match="NaN"):
        seen.add(np.array([np.nan]))


@pytest.mark.parametrize("algo", ["KL", "hist", "mse", "avg", "abs_max"])
def test_a_saved_model_is_calibrated(algo, net, tmp_path):
    paddle.jit.save(net, tmp_path / "model", SPEC)
    job = PostTrainingQuantization(
        None, tmp_path, sample_generator=lambda: ([x, 0] for x in X), batch_size=4, algo=algo
    )
    program = job.quantize()
    job.save_quantized_model(tmp_path / "out", "model.pdmodel", "model.pdiparams")
    assert 1e-3 < error(net, tmp_path / "out/model") < 0.15
    written = ops(tmp_path / "out/model.json")
    assert (written.count("1.quantize_linear"), written.count("1.dequantize_linear")) == (2, 4)
    (found,) = paddle.static.Executor().run(program, {"x": X}, program._fetches)
    np.testing.assert_allclose(found, paddle.jit.load(tmp_path / "out/model")(paddle.to_tensor(X)), atol=0.02)


def test_weights_alone_take_a_quarter_of_the_space(net, tmp_path):
    paddle.jit.save(net, tmp_path / "model", SPEC)
    WeightQuantization(tmp_path).quantize_weight_to_int(tmp_path, generate_test_model=True)
    errors = [error(net, tmp_path / name / "model") for name in ("quantized_model", "test_model")]
    assert 1e-4 < errors[0] < 0.01 and errors[0] == pytest.approx(errors[1], rel=0.01)
    assert (tmp_path / "quantized_model/model.pdiparams").stat().st_size < (
        tmp_path / "model.pdiparams"
    ).stat().st_size / 3


def test_a_layer_is_folded_and_calibrated(net, tmp_path):
    ptq, x = quantization.ImperativePTQ(), paddle.to_tensor(X)
    watched = ptq.quantize(net, fuse=True)
    with pytest.raises(RuntimeError, match="no data"):
        ptq.save_quantized_model(watched, tmp_path / "model", SPEC)
    np.testing.assert_allclose(watched(x), net(x), atol=1e-5)
    ptq.save_quantized_model(watched, tmp_path / "model", SPEC)
    assert 1e-3 < error(net, tmp_path / "model") < 0.1
    assert not any("batch_norm" in op for op in ops(tmp_path / "model.json"))


def test_a_norm_is_not_folded_across_a_shared_activation():
    relu, x = nn.ReLU(), paddle.to_tensor(X)
    net = nn.Sequential(relu, nn.Conv2D(1, 2, 3), relu, nn.BatchNorm2D(2)).eval()
    net[3]._mean.fill_(1)
    np.testing.assert_allclose(quantization.ImperativePTQ().quantize(net, fuse=True)(x), net(x), atol=1e-5)


@pytest.mark.parametrize("onnx_format", [False, True])
def test_a_layer_is_trained_with_rounding(onnx_format, net, tmp_path):
    qat = quantization.ImperativeQuantAware(weight_quantize_type="channel_wise_abs_max", onnx_format=onnx_format)
    qat.quantize(net.train())
    assert {"0._layer._fake_quant_input._accum", "1._layer._mean", "2._ma_output_scale._scale"} < set(net.state_dict())
    optimizer, losses = paddle.optimizer.Adam(0.01, parameters=net.parameters()), []
    for _ in range(30):
        losses.append(nn.functional.cross_entropy(net(paddle.to_tensor(X)), paddle.arange(16)))
        losses[-1].backward()
        optimizer.step()
        optimizer.clear_grad()
    assert losses[-1] < losses[0] / 4
    qat.save_quantized_model(net, tmp_path / "model", SPEC)
    assert error(net.eval(), tmp_path / "model") < 0.01
    assert ("1.quantize_linear" in ops(tmp_path / "model.json")) == onnx_format
