"""Calls that save, train and serve, for the sweep to vary. Each works with its defaults, in an empty folder."""

import numpy as np

import paddle
from paddle.static import InputSpec

__all__ = "checkpoint fit evaluate predict to_static export predictor feed executor inference_model".split()

X, LABELS, SPECS = paddle.ones([4, 2]), paddle.ones([4, 1], "int64"), [InputSpec([None, 2], "float32", "x")]
_USUAL = object()
PAIRS = paddle.io.TensorDataset([X, LABELS])


def checkpoint(value=X, path="a.pdparams", protocol=4, again="a.pdparams", return_numpy=False):
    paddle.save({"weight": value}, path, protocol)
    paddle.nn.Linear(4, 2).set_state_dict(paddle.load(again, return_numpy=return_numpy))


def _model(inputs=SPECS, loss=paddle.nn.functional.cross_entropy, metrics=None):
    model = paddle.Model(paddle.nn.Linear(2, 2), inputs, [InputSpec([None, 1], "int64", "label")])
    model.prepare(paddle.optimizer.SGD(parameters=model.parameters()), loss, metrics)
    return model


def fit(
    data=PAIRS,
    eval_data=PAIRS,
    batch_size=2,
    eval_freq=1,
    log_freq=1,
    save_dir="run",
    save_freq=1,
    verbose=1,
    callbacks=None,
    accumulate=1,
    num_iters=None,
):
    options = {"callbacks": callbacks, "accumulate_grad_batches": accumulate, "num_iters": num_iters}
    _model().fit(data, eval_data, batch_size, 1, eval_freq, log_freq, save_dir, save_freq, verbose, **options)


def evaluate(x=X, labels=LABELS, inputs=SPECS, loss=paddle.nn.functional.cross_entropy, metrics=None):
    _model(inputs, loss, metrics).eval_batch([x], [labels])


def predict(data=PAIRS, batch_size=2, stack_outputs=False, path="model", training=False):
    model = _model()
    model.predict(data, batch_size, stack_outputs=stack_outputs)
    model.save(path, training)


def to_static(x=X, input_spec=SPECS, shape=(None, 2), dtype="float32", full_graph=True):
    for specs in (input_spec, [InputSpec(shape, dtype)]):
        paddle.jit.to_static(paddle.nn.Linear(2, 2), specs, full_graph=full_graph)(x)


def export(path="model", input_spec=SPECS, shape=(None, 2), again="model", x=X):
    paddle.jit.save(paddle.nn.Linear(2, 2), path, input_spec)
    paddle.jit.save(paddle.nn.Tanh(), "other", [InputSpec(shape)])
    return paddle.jit.load(again)(x)


def predictor(program="model.json", weights="model.pdiparams", threads=1, x=X, count=2):
    paddle.jit.save(paddle.nn.Linear(2, 2), "model", SPECS)
    config = paddle.inference.Config(program, weights)
    config.set_cpu_math_library_num_threads(threads)
    paddle.inference.create_predictor(config).run([x])
    paddle.inference.PredictorPool(config, 2).retrieve(count - 1)


def feed(key="x", shape=(4, 2), x=X, lod=None, runs=None):
    paddle.jit.save(paddle.nn.Linear(2, 2), "model", SPECS)
    served = paddle.inference.create_predictor(paddle.inference.Config(".", "model"))
    handle = served.get_input_handle(key)
    handle.reshape(shape)
    handle.copy_from_cpu(x.numpy() if isinstance(x, paddle.Tensor) else x)
    if lod is not None:
        handle.set_lod(lod)
    if runs is None:
        served.run()
    else:
        served.run(runs)
    served.get_output_handle(served.get_output_names()[0]).copy_to_cpu()


def _in_program(work, shape=(None, 2), dtype="float32"):
    main, startup, runner = paddle.static.Program(), paddle.static.Program(), paddle.static.Executor()
    paddle.enable_static()
    try:
        with paddle.static.program_guard(main, startup):
            x = paddle.static.data("x", shape, dtype)
            y = paddle.static.nn.fc(x, 2)
            runner.run(startup)
            return work(runner, x, y)
    finally:
        paddle.disable_static()


def executor(shape=(None, 2), dtype="float32", program=None, x=X, fed=_USUAL, fetch_list=_USUAL, scope=None):
    def work(runner, _, y):
        given = {"x": x.numpy() if isinstance(x, paddle.Tensor) else x} if fed is _USUAL else fed
        runner.run(program, given, [y] if fetch_list is _USUAL else fetch_list, scope=scope)

    _in_program(work, shape, dtype)


def inference_model(path="model", feeds=_USUAL, fetches=_USUAL, again="model"):
    def work(runner, x, y):
        ends = [x] if feeds is _USUAL else feeds, [y] if fetches is _USUAL else fetches
        paddle.static.save_inference_model(path, *ends, runner)
        program, (name,), outputs = paddle.static.load_inference_model(again, runner)
        runner.run(program, {name: np.ones((4, 2), "float32")}, outputs)

    _in_program(work)
