import sys
from unittest import mock

import numpy as np
import pytest

import paddle
from paddle import callbacks, nn
from paddle.static import InputSpec

X = np.random.default_rng(0).normal(size=(10, 2)).astype("float32")
DATA = paddle.io.TensorDataset([paddle.to_tensor(X), paddle.to_tensor((X[:, :1] > 0).astype("int64"))])


def build(rate=0.1, *specs):
    with paddle.utils.unique_name.guard():
        net = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 2))
    model = paddle.Model(net, *specs)
    model.prepare(
        paddle.optimizer.Adam(rate, parameters=net.parameters()), nn.CrossEntropyLoss(), paddle.metric.Accuracy()
    )
    return model


@pytest.mark.parametrize("static", [False, True])
def test_fits_evaluates_predicts_and_exports(static, tmp_path, capsys):
    paddle.seed(0)
    paddle.enable_static() if static else None
    with paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
        model = build(0.1, InputSpec([None, 2], name="x"))
        model.fit(DATA, DATA, 4, 20, eval_freq=10, log_freq=2, save_dir=tmp_path, save_freq=15)
        assert model.evaluate(DATA, 3, verbose=0)["acc"] == 1
        (scores,) = model.predict(DATA, 4, stack_outputs=True, verbose=0)
        model.save(tmp_path / "served", training=False)
    paddle.disable_static()
    np.testing.assert_allclose(paddle.jit.load(str(tmp_path / "served"))(paddle.to_tensor(X)).numpy(), scores, 1e-5)
    assert sorted(path.stem for path in tmp_path.glob("*.pdparams")) == ["0", "15", "final"]
    printed = capsys.readouterr().out
    assert ("Epoch 20/20" in printed, printed.count("step 3/3 - loss: "), printed.count("Eval samples: 10")) == (
        True,
        22,
        2,
    )


def test_resumes_exactly(tmp_path):
    first, second = build(), build()
    first.fit(DATA, batch_size=5, verbose=0)
    first.save(tmp_path / "a")
    second.load(tmp_path / "a")
    for model in (first, second):
        model.fit(DATA, batch_size=5, verbose=0, shuffle=False)
    assert first.parameters()[0].tolist() == second.parameters()[0].tolist()
    with pytest.raises(ValueError, match=r"0.weight has shape.*1.weight is not found.*2.weight is unexpected"):
        paddle.Model(nn.Sequential(nn.Linear(3, 4), nn.Linear(4, 2))).load(tmp_path / "a")


def test_counts_steps_and_accumulates():
    model = build(paddle.optimizer.lr.StepDecay(1.0, 1, 0.5))
    with mock.patch.object(model._optimizer, "step") as step:
        model.fit(DATA, batch_size=2, verbose=0, accumulate_grad_batches=2, num_iters=7)
    assert (step.call_count, model._optimizer.get_lr()) == (4, 0.5**7)


def test_a_plateau_slows_and_then_stops_training(tmp_path):
    model, stopper = build(1e-20), callbacks.EarlyStopping(patience=4, verbose=0)
    model.fit(
        DATA, DATA, 10, 99, save_dir=tmp_path, verbose=0, callbacks=[stopper, callbacks.ReduceLROnPlateau(patience=2)]
    )
    assert (stopper.stopped_epoch, (tmp_path / "best_model.pdparams").exists()) == (4, True)
    assert model._optimizer.get_lr() * 1e22 == pytest.approx(1)


def test_dashboards_get_each_step(monkeypatch):
    package = mock.Mock()
    for name in ("visualdl", "wandb"):
        monkeypatch.setitem(sys.modules, name, package)
    build().fit(DATA, DATA, 5, verbose=0, callbacks=[callbacks.VisualDL("logs"), callbacks.WandbCallback()])
    written = [(call.kwargs["tag"], call.kwargs["step"]) for call in package.LogWriter().add_scalar.call_args_list]
    assert written[2:] == [("train/loss", 1), ("train/acc", 1), ("eval/loss", 0), ("eval/acc", 0)]
    assert (package.run.log.call_count, package.run.finish.call_count, package.LogWriter().close.call_count) == (
        3,
        1,
        1,
    )


def test_sizes(capsys):
    net = paddle.vision.models.LeNet()
    net.fc[2].bias.stop_gradient = True
    assert paddle.summary(net, (None, 1, 28, 28)) == {"total_params": 61610, "trainable_params": 61600}
    assert paddle.flops(net, [1, 1, 28, 28], print_detail=True) == 347560
    assert paddle.flops(net, [1, 1, 28, 28], {nn.ReLU: lambda layer, x, y: setattr(layer, "total_ops", 1)}) == 347562
    assert net.training and "[1, 6, 28, 28]" in capsys.readouterr().out


def test_a_bfloat16_loss_is_reported_as_its_value():
    model, x = paddle.Model(paddle.nn.Identity()), paddle.ones([1, 1], "bfloat16")
    model.prepare(loss=paddle.nn.MSELoss())
    assert model.eval_batch([x * 3], [x]) == [4]


@pytest.mark.parametrize("name", ["eval_freq", "save_freq"])
def test_a_frequency_of_zero_is_refused_before_training(name):
    with pytest.raises(ValueError, match=f"{name} must be at least 1"):
        build(0.1).fit(DATA, DATA, verbose=0, **{name: 0})
