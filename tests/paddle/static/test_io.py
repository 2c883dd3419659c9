import pickle

import numpy as np
import pytest

import paddle
from paddle import static

X = np.float32([[1, 2], [3, -4]])


@pytest.fixture
def trained():
    """A program with dropout and an optimizer, after one step."""
    paddle.enable_static()
    main = static.Program()
    with static.program_guard(main, static.Program()), static.scope_guard(static.Scope()):
        x, label = static.data("x", [None, 2]), static.data("label", [None, 1])
        hidden = paddle.nn.Linear(2, 3)(x)
        out = paddle.nn.Linear(3, 1)(paddle.nn.functional.dropout(hidden))
        loss = (out - label).square().mean()
        test = main.clone(for_test=True)
        paddle.optimizer.Adam(0.1).minimize(loss)
        executor = static.Executor()
        executor.run(static.default_startup_program())
        executor.run(main, {"x": X, "label": X[:, :1]})
        yield main, executor, (x, hidden, out, loss), executor.run(test, {"x": X}, [hidden, out])
    paddle.disable_static()


def test_an_inference_model_leaves_training_behind(trained, tmp_path):
    _, executor, (x, _, out, _), (_, want) = trained
    static.save_inference_model(tmp_path / "model", [x], [out], executor)
    with static.scope_guard(static.Scope()):
        program, feeds, fetches = static.load_inference_model(tmp_path / "model", executor)
        np.testing.assert_allclose(executor.run(program, {feeds[0]: X}, fetches)[0], want, rtol=1e-5)
    assert (feeds, len(program.all_parameters())) == (["x"], 4)


def test_any_value_can_be_a_feed_and_bytes_stand_for_files(trained):
    _, executor, (_, hidden, out, _), (middle, want) = trained
    program, weights = static.serialize_program(hidden, out), static.serialize_persistables(hidden, out, executor)
    with static.scope_guard(static.Scope()):
        loaded = static.deserialize_program(program)
        static.deserialize_persistables(loaded, weights, executor)
        np.testing.assert_allclose(executor.run(loaded, {hidden.name: middle}, ["fetch_name_0"])[0], want, rtol=1e-5)
        loaded, feeds, fetches = static.load_inference_model(
            None, executor, model_filename=program, params_filename=weights
        )
        np.testing.assert_allclose(executor.run(loaded, {feeds[0]: middle}, fetches)[0], want, rtol=1e-5)


def test_a_missing_feed_is_named(trained, tmp_path):
    _, executor, (x, _, _, loss), _ = trained
    with pytest.raises(ValueError, match=r"\['label'\], which are not among feed_vars"):
        static.save_inference_model(tmp_path / "model", [x], [loss], executor)


@pytest.mark.parametrize("layout", ["pickles", "a file each", "one file"])
def test_state_comes_back(trained, layout, tmp_path):
    main, executor, _, _ = trained
    want, path = {name: np.array(value) for name, value in main.state_dict().items()}, tmp_path / "run"
    if layout == "pickles":
        static.save(main, path)
    else:
        static.io.save_vars(
            executor, *((path, main) if layout == "a file each" else (tmp_path, main, None, None, "run"))
        )
    with static.scope_guard(static.Scope()):
        static.load(main, path, executor)
        np.testing.assert_equal({name: np.array(value) for name, value in main.state_dict().items()}, want)


def test_static_state_is_pickled_as_bare_arrays(trained, tmp_path):
    state = trained[0].state_dict("param")
    paddle.save({"model": state, "epoch": 1}, tmp_path / "run")
    np.testing.assert_equal(
        pickle.loads((tmp_path / "run").read_bytes())["model"], {k: np.array(x) for k, x in state.items()}
    )


def test_a_checkpoint_that_lacks_a_parameter_is_refused(trained, tmp_path):
    paddle.save({"other": np.zeros(1)}, tmp_path / "run.pdparams")
    with pytest.raises(RuntimeError, match="holds no value for"):
        static.load(trained[0], tmp_path / "run")
