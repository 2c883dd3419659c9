"""Whole training steps on the device, which replay recordings, against the same steps on the host."""

import numpy as np
import pytest
import sparse_training

import paddle
from paddle import nn
from yuloh.ops import partial_writes

pytestmark = [pytest.mark.usefixtures("gpu"), pytest.mark.filterwarnings("error:gpu has no kernel")]


def images():
    features = [nn.Conv2D(3, 8, 3, padding=1), nn.BatchNorm2D(8), nn.ReLU(), nn.MaxPool2D(2), nn.Conv2D(8, 8, 1)]
    return nn.Sequential(*features, nn.Flatten(), nn.Linear(8 * 16, 5)), (12, 3, 8, 8)


def words():
    encoder = nn.TransformerEncoderLayer(16, 2, 32, 0.0, "gelu")
    return nn.Sequential(encoder, nn.Flatten(), nn.Linear(6 * 16, 5)), (12, 6, 16)


def train(build, place, compiled, dtype=None, before_step=lambda step: None):
    rng = np.random.default_rng(0)
    with paddle.device_guard(place):
        model, shape = build()
        for x in model.parameters():
            x.set_value(rng.uniform(-0.3, 0.3, x.shape).astype("float32") + x.stop_gradient)
        optimizer = paddle.optimizer.Momentum(0.05, parameters=model.parameters(), weight_decay=0.01)
        forward, losses = paddle.jit.to_static(model, full_graph=True) if compiled else model, []
        for step in range(7):
            x, labels = paddle.to_tensor(rng.standard_normal(shape, "float32")), paddle.arange(12) % 5
            before_step(step)
            with paddle.amp.auto_cast(dtype is not None, dtype=dtype or "float16"):
                logits = forward(x)
                loss = nn.functional.cross_entropy(logits, labels)
            loss.backward()
            optimizer.step()
            optimizer.clear_grad()
            losses.append((loss.detach(), logits.detach()))  # held, so that a later replay must not overwrite them
        before_step(7)
    kept = [x for pair in losses for x in pair] + list(model.state_dict().values())
    return np.concatenate([x.astype("float32").numpy().ravel() for x in kept])


@pytest.mark.parametrize(("build", "compiled"), [(images, True), (words, True), (images, False)])
def test_it_follows_the_host(build, compiled):
    np.testing.assert_allclose(train(build, "gpu", compiled), train(build, "cpu", False), atol=2e-4)


@pytest.mark.parametrize(("build", "dtype"), [(images, "bfloat16"), (words, "float16")])
def test_mixed_precision_stays_near(build, dtype):
    found, wanted = train(build, "gpu", True, dtype), train(build, "cpu", False)
    assert 0 < np.linalg.norm(found - wanted) / np.linalg.norm(wanted) < 0.05


def test_a_settled_step_reads_nothing_back_and_records_nothing_new(gpu, monkeypatch):
    calls, seen = [], {}
    for name in ("read", "wait", "record"):
        method = getattr(gpu, name)
        monkeypatch.setattr(gpu, name, lambda *given, name=name, method=method: calls.append(name) or method(*given))
    train(words, "gpu", True, before_step=lambda step: seen.update({step: list(calls)}))
    assert seen[5] == seen[7] and "record" in seen[7][len(seen[0]) :]


def test_two_forward_passes_may_be_alive_at_once():
    def gradients(place):
        with paddle.device_guard("cpu"):
            paddle.seed(1)
            model, shape = words()
            xs = [paddle.randn(shape) for _ in range(2)]
        forward = paddle.jit.to_static(model.to(place), full_graph=True)
        for _ in range(3):
            (forward(xs[0].to(place)) * forward(xs[1].to(place))).mean().backward()
        return np.concatenate([x.grad.numpy().ravel() for x in model.parameters()])

    np.testing.assert_allclose(gradients("gpu"), gradients("cpu"), atol=2e-4)


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_recurrent_layers(kind):
    def results(place):
        with paddle.device_guard("cpu"):
            paddle.seed(2)
            layer, x = kind(3, 4), paddle.randn([2, 3, 3])
        out, _ = layer.to(place)(x.to(place), sequence_length=paddle.to_tensor([3, 2]).to(place))
        out.square().sum().backward()
        return np.concatenate([x.numpy().ravel() for x in (out, *[x.grad for x in layer.parameters()])])

    np.testing.assert_allclose(results("gpu"), results("cpu"), atol=1e-5)


@pytest.mark.parametrize(("precision", "tolerance"), [("Float32", 1e-5), ("Half", 1e-2)])
def test_the_predictor_runs_there(tmp_path, precision, tolerance):
    model, shape = images()
    model.eval()
    paddle.jit.save(model, str(tmp_path / "model"), [paddle.static.InputSpec([None, *shape[1:]])])
    config = paddle.inference.Config(str(tmp_path / "model.json"), str(tmp_path / "model.pdiparams"))
    config.enable_use_gpu(100, 0, getattr(paddle.inference.PrecisionType, precision))
    x = paddle.randn(shape)
    (out,) = paddle.inference.create_predictor(config).run([x])
    assert config.use_gpu() and out.place.is_gpu_place()
    np.testing.assert_allclose(out.numpy(), model(x).numpy(), atol=tolerance)


def test_a_sparse_table_steps_by_rows(monkeypatch):
    monkeypatch.setattr(partial_writes, "indexing", None)  # whose `put_at` would copy the table

    def build(params):
        clip = nn.ClipGradByGlobalNorm(1e6)
        return paddle.optimizer.AdamW(0.1, parameters=params, weight_decay=0.5, grad_clip=clip, lazy_mode=True)

    steps = np.array([[[[1, 30, 1], [2, 7, 5]]], [[[8, 1, 8], [3, 2, 39]]]])
    with paddle.device_guard("gpu:0"):
        found = sparse_training.trained(build, sparse=True, steps=steps)
    np.testing.assert_allclose(found, sparse_training.lazy_adam(0.5, steps), 2e-4, 1e-5)


def test_rows_are_stored_in_a_view_after_what_read_them():
    base = paddle.ones([3, 5], "float16").to("gpu")
    doubled = base * 2
    nn.functional.embedding(paddle.to_tensor([3, 0, 3]).to("gpu"), base.T[1:], max_norm=0.75, norm_type=1.0)
    assert base.tolist() == [[1, 0.25, 1, 1, 0.25]] * 3 and doubled.tolist() == [[2] * 5] * 3
