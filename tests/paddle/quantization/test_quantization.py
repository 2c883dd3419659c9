import hashlib

import numpy as np
import pytest

import paddle
from paddle import nn, quantization
from paddle.nn import quant
from paddle.quantization import PTQ, QAT, QuantConfig, observers, quanters
from yuloh.compiler.kernels import gemm

X = paddle.to_tensor(np.random.default_rng(0).uniform(-1, 1, (8, 1, 3, 3)), "float32")


def network():
    paddle.seed(0)
    return nn.Sequential(nn.Conv2D(1, 2, 2), nn.ReLU(), nn.Flatten(), nn.Linear(8, 2))


def test_observing_then_converting_keeps_the_outputs(tmp_path):
    net, ptq = network().eval(), PTQ(QuantConfig(observers.AbsmaxObserver(), observers.AbsmaxObserver()))
    watched = ptq.quantize(net)
    assert watched(X).tolist() == net(X).tolist()
    converted = ptq.convert(watched)
    levels = np.round(net[3].weight.numpy() / np.abs(net[3].weight.numpy()).max() * 127)
    assert converted[3].weight.tolist() == levels.tolist()
    assert "3.activation_quanter._quanter._scales" in converted.state_dict()
    assert 0 < (converted(X) - net(X)).abs().max() < 0.05
    paddle.jit.save(converted, str(tmp_path / "m"), [X])
    np.testing.assert_allclose(paddle.jit.load(str(tmp_path / "m"))(X).numpy(), converted(X).numpy(), atol=1e-5)


def test_training_sees_what_the_converted_model_computes():
    net, rounding, config = network(), quanters.FakeQuanterWithAbsMaxObserver(), QuantConfig(None, None)
    config.add_type_config([nn.Linear, nn.Conv2D], rounding, rounding)
    config.add_layer_config(net[0], weight=rounding)
    trained = QAT(config).quantize(net)
    for _ in range(40):
        trained(X).sum().backward()
    assert (trained[0].activation_quanter, type(trained[1]), net[0].weight.grad) == (None, nn.ReLU, None)
    assert trained[0].weight.grad.any()
    np.testing.assert_allclose(QAT(config).convert(trained.eval())(X).numpy(), trained(X).numpy(), atol=0.02)


def test_a_quanter_gets_a_factory():
    @quantization.quanter("Coarse")
    class CoarseLayer(observers.AbsmaxObserverLayer):
        pass

    assert globals().pop("Coarse")(quant_bits=3)._instance(None).bit_length() == 3


# The start of the MD5 of what Paddle 3.3 packs.
@pytest.mark.parametrize(
    ("bits", "arch", "group", "digest"),
    [(8, 80, -1, "90877acf"), (4, 80, 64, "3d6e84b6"), (8, 70, 64, "1deb70ae"), (4, 70, -1, "666c7bd9")],
)
def test_weights_are_packed_as_paddle_packs_them(bits, arch, group, digest):
    top = 2 ** (bits - 1) - 1
    levels = np.arange(128 * 64).reshape(128, 64) ** 2 % 251 % (2 * top + 1) - top
    levels[::64] = top
    weight = paddle.to_tensor(levels / 2, "float16")
    packed, scale = quant.weight_quantize(weight, f"weight_only_int{bits}", arch, group)
    assert hashlib.md5(packed.numpy().tobytes()).hexdigest()[:8] == digest
    assert quant.weight_only_linear(
        paddle.eye(128, dtype="float16"), packed, None, scale, f"int{bits}", arch, group
    ).equal_all(weight)


def test_outliers_are_not_rounded():
    packed, scale = quant.weight_quantize(paddle.eye(3), "llm.int8")
    out = quant.llm_int8_linear(paddle.to_tensor([[100.001, 1.27, 0.014]]), packed, None, scale)
    np.testing.assert_allclose(out.numpy(), [[100.001, 1.27, 0.01]], 1e-6)


def test_a_converted_model_is_served_on_integers(tmp_path, monkeypatch):
    paddle.seed(0)
    net = nn.Sequential(nn.Conv2D(8, 64, 3), nn.BatchNorm2D(64), nn.Flatten(), nn.Linear(64 * 36, 10)).eval()
    x, ptq = paddle.randn([8, 8, 8, 8]), PTQ(QuantConfig(observers.AbsmaxObserver(), observers.AbsmaxObserver()))
    watched = ptq.quantize(net)
    watched(x)
    converted = ptq.convert(watched)
    paddle.jit.save(converted, str(tmp_path / "m"), [x])
    config = paddle.inference.Config(str(tmp_path / "m.json"), str(tmp_path / "m.pdiparams"))
    config.enable_onednn_int8()
    seen, product = [], gemm.product
    monkeypatch.setattr(gemm, "product", lambda *args, **more: seen.append(args[1].element) or product(*args, **more))
    (served,) = paddle.inference.create_predictor(config).run([x])
    assert len(seen) == 2 and set(seen) <= {"i8", "u8"}
    np.testing.assert_allclose(served.numpy(), converted(x).numpy(), atol=0.01)


@pytest.mark.parametrize("algo", ["weight_only_int8", "weight_only_int4", "llm.int8"])
@pytest.mark.parametrize("shape", [(256,), (2, 20, 256)])
def test_a_large_quantized_layer_and_its_gradient(algo, shape):
    rng = np.random.default_rng(0)
    x = paddle.to_tensor(rng.choice([-1.0, 0.0, 1.0], shape), "float32", stop_gradient=False)  # which int8 holds
    packed, scale = quant.weight_quantize(paddle.to_tensor(rng.standard_normal((256, 192)), "float32"), algo)
    weight, bias = quant.weight_dequantize(packed, scale, algo).numpy(), paddle.arange(192, dtype="float32")
    if algo == "llm.int8":
        out = quant.llm_int8_linear(x, packed, bias, scale)
    else:
        out = quant.weight_only_linear(x, packed, bias, scale, algo[-4:])
        np.testing.assert_allclose(
            paddle.grad(out.sum(), x)[0].numpy(), np.broadcast_to(weight.sum(1), shape), atol=1e-4
        )
    np.testing.assert_allclose(out.numpy(), x.numpy() @ weight + bias.numpy(), atol=1e-4)


def test_scales_must_fit_their_weight():
    packed, scale = quant.weight_quantize(paddle.ones([128, 16]), group_size=64)
    with pytest.raises(ValueError, match="16 scales"):
        quant.weight_only_linear(paddle.ones([1, 128]), packed, None, scale)
    with pytest.raises(ValueError, match="64 columns"):
        quant.weight_only_linear(paddle.ones([1, 64]), packed, None, scale, group_size=64)
