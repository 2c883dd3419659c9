import runpy
from pathlib import Path

import numpy as np
import pytest

import paddle
from paddle import nn, static
from paddle.decomposition import decompose
from paddle.static.arrays import array_write, create_array

RUNS = runpy.run_path(str(Path(__file__).parents[1] / "optimizer" / "recorded_runs.py"))
X = RUNS["X"]


@pytest.fixture
def main():
    paddle.enable_static()
    with static.scope_guard(static.Scope()), static.program_guard(static.Program(), static.Program()):
        yield static.default_main_program()


def started():
    executor = static.Executor()
    executor.run(static.default_startup_program())
    return executor


@pytest.mark.parametrize("call", [call for call in RUNS["OPTIMIZERS"] if "LBFGS" not in call])
def test_minimize_trains_as_eager_steps_do(call, request):
    wanted = RUNS["train"](*RUNS["build"](call), 4)
    main = request.getfixturevalue("main")
    layer, method = RUNS["build"](call)
    method.minimize(RUNS["loss_of"](layer, static.data("x", [None, 3])))
    executor = started()
    for _ in range(4):
        weights = executor.run(feed={"x": X}, fetch_list=layer.parameters())
        if hasattr(main, "lr_scheduler"):
            main.lr_scheduler.step()
    np.testing.assert_allclose(np.concatenate(weights, None), wanted, atol=1e-5)


def test_clone_for_test_neither_trains_nor_drops(main):
    x = static.data("x", [None, 3])
    out = nn.Dropout()(nn.BatchNorm1D(3)(x))
    paddle.optimizer.SGD(0.1).minimize(out.sum())
    frozen, executor = main.clone(for_test=True), started()
    for _ in range(2):
        np.testing.assert_allclose(executor.run(frozen, {"x": X}, [out])[0], X, atol=1e-4)
    executor.run(main, {"x": X})
    assert not np.allclose(executor.run(frozen, {"x": X}, [out])[0], X, atol=1e-2)


def test_programs_share_state_by_name_and_scopes_keep_it_apart(main):
    def build():
        with paddle.utils.unique_name.guard():
            return static.nn.fc(static.data("x", [None, 3]), 1, weight_attr=nn.initializer.Constant(1.0))

    paddle.optimizer.SGD(1.0).minimize(build().sum())
    with static.program_guard(other := static.Program()):
        out = build()
    executor, feed = started(), {"x": np.ones((1, 3), "float32")}
    executor.run(main, feed)
    with static.scope_guard(static.Scope()):
        assert started().run(other, feed, [out])[0] == 3
    assert executor.run(other, feed, [out])[0] == -1


def test_second_derivative_through_a_loop_and_a_branch(main):
    x = static.data("x", [])
    x.stop_gradient = False
    _, cube = static.nn.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, y * x), [paddle.zeros([]), x])
    (slope,) = static.gradients(static.nn.cond(x > 0, lambda: cube, lambda: -x), x)
    fetches = [slope, *static.gradients(slope, x)]
    assert started().run(feed={"x": 2.0}, fetch_list=fetches) == [12, 12]
    assert started().run(feed={"x": -2.0}, fetch_list=fetches) == [-1, 0]


def test_arrays_python_callbacks_and_printing(main, capsys):
    x = static.data("x", [2])
    x.stop_gradient = False
    out = static.py_func(np.sin, x, static.data("out", [2]), lambda x, out, grad: grad * np.cos(x))
    array = array_write(
        static.Print(out, first_n=1, message="sine"), paddle.zeros([1], "int64"), create_array("float32")
    )
    for _ in range(2):
        items, slope = started().run(feed={"x": [0.0, 1.0]}, fetch_list=[array, *static.gradients(out, x)])
    np.testing.assert_allclose([*items, slope], [np.sin([0, 1]), np.cos([0, 1])], rtol=1e-6)
    assert capsys.readouterr().out.count("sine") == 1


def test_operations_uses_and_decomposition(main):
    x = static.data("x", [None, 3])
    out = nn.functional.softmax(x) + x
    assert [op.name() for op in main.global_block().ops] == ["pd_op.data", "pd_op.softmax", "pd_op.add"]
    assert [op.name() for op in x.all_used_ops()] == ["pd_op.softmax", "pd_op.add"]
    assert out.get_defining_op().operand_source(1).is_same(x)
    assert '(%1) = "pd_op.softmax" (%0) {axis: 1} -> tensor<-1x3xfloat32>' in str(main)
    decompose(main, [out])
    assert "softmax" not in str(main)
    wanted = np.exp(X) / np.exp(X).sum(1, keepdims=True) + X
    np.testing.assert_allclose(started().run(feed={"x": X}, fetch_list=[out.name])[0], wanted, atol=1e-6)


def test_moving_average_swaps_in_and_back(main):
    weight = static.create_parameter([1], "float32", is_bias=True)
    paddle.optimizer.SGD(1.0).minimize(-weight.sum())
    average = static.ExponentialMovingAverage(0.5)
    average.update()
    frozen, executor = main.clone(for_test=True), started()
    executor.run()
    executor.run()
    with average.apply(executor):
        assert executor.run(frozen, fetch_list=[weight])[0] == pytest.approx((1 * 0.25 + 2 * 0.5) / 0.75)
    assert executor.run(frozen, fetch_list=[weight])[0] == 2


def test_auc_accumulates_over_runs(main):
    total, recent, _ = static.auc(static.data("p", [None, 2]), static.data("y", [None, 1], "int64"))
    executor, chances = started(), [[0.8, 0.2], [0.4, 0.6]]
    assert executor.run(feed={"p": chances, "y": [[0], [1]]}, fetch_list=[total, recent]) == [1, 1]
    assert executor.run(feed={"p": chances, "y": [[1], [0]]}, fetch_list=[total, recent]) == [0.5, 0]


def test_errors_name_their_cause(main):
    x = static.data("pixels", [None, 3])
    out = static.nn.fc(x, 1, name="head")
    with pytest.raises(RuntimeError, match=r"head\.w_0.*startup"):
        static.Executor().run(feed={"pixels": X}, fetch_list=[out])
    with pytest.raises(ValueError, match="'pixels'"):
        started().run(fetch_list=[out])
    with pytest.raises(ValueError, match=r"'pixels'.*\[3, 4\]"):
        started().run(feed={"pixels": X.T}, fetch_list=[out])
    with static.program_guard(static.Program()), pytest.raises(ValueError, match="'pixels' belongs to another"):
        x + 1


def test_a_layer_that_fails_leaves_no_parameter(main):
    x, before = static.data("x", [None, 3]), str(main)
    with pytest.raises(ValueError, match="not an activation"):
        static.nn.fc(x, 2, activation="nonesuch")
    assert (str(main), main.all_parameters()) == (before, [])


def test_a_cell_runs_over_any_number_of_steps(request):
    layer, x, lengths = nn.BiRNN(nn.LSTMCell(3, 2), nn.GRUCell(3, 2)), X.reshape(2, 2, 3), np.array([2, 1])
    wanted = layer(paddle.to_tensor(x), None, paddle.to_tensor(lengths))[0].numpy()
    request.getfixturevalue("main")
    out, _ = layer(static.data("x", [None, None, 3]), None, static.data("lengths", [None], "int64"))
    np.testing.assert_allclose(started().run(feed={"x": x, "lengths": lengths}, fetch_list=[out])[0], wanted, atol=1e-6)


def test_a_loop_variable_changed_in_place_changes_for_the_caller(main):
    count, total = paddle.zeros([1], "int64"), paddle.zeros([1])
    static.nn.while_loop(lambda i, x: i < 3, lambda i, x: (paddle.increment(i), x + 1), [count, total])
    assert started().run(fetch_list=[count, total]) == [3, 0]


def test_a_rate_may_be_set_back_to_its_first_value(main):
    weight = static.create_parameter([], "float32", default_initializer=nn.initializer.Constant(0))
    method = paddle.optimizer.SGD(1.0)
    method.minimize(weight * static.data("x", []))
    executor, found = started(), []
    for rate in (1.0, 10.0, 1.0):
        method.set_lr(rate)
        found += executor.run(feed={"x": np.float32(1)}, fetch_list=[weight])
    assert found == [-1, -11, -12]


def test_a_feed_that_does_not_fit_its_type_is_refused(main):
    ids = static.data("ids", [1], "int32")
    assert started().run(feed={"ids": np.int64([7])}, fetch_list=[ids]) == [7]
    with pytest.raises(ValueError, match="'ids' must be int32, but is fed values from 4294967303"):
        started().run(feed={"ids": np.int64([2**32 + 7])}, fetch_list=[ids])


def test_nce_is_finite_for_a_confident_mistake(main):
    attr = paddle.ParamAttr(initializer=nn.initializer.Constant(-200))
    loss = static.nn.nce(paddle.ones([1, 1]), paddle.zeros([1, 1], "int64"), 4, None, attr, False, 4)
    np.testing.assert_allclose(started().run(fetch_list=[loss]), [[[200]]])


def test_increment_passes_a_gradient_through_a_loop(main):
    x = static.data("x", [1])
    x.stop_gradient = False
    _, y = static.nn.while_loop(
        lambda i, y: i < 3, lambda i, y: (paddle.increment(i), paddle.increment(y) * 2), [paddle.zeros([1]), x * 1]
    )
    assert started().run(feed={"x": [1.0]}, fetch_list=[y, static.gradients(y, x)]) == [22, 8]


@pytest.mark.parametrize("name", ["relu", "tanh", "elu", "hardtanh", "leaky_relu", "softmax", "thresholded_relu"])
def test_an_in_place_activation_leaves_its_argument_alone(main, name):
    x = static.data("x", [2])
    expected = getattr(nn.functional, name)(x)
    with pytest.warns(UserWarning, match=f"{name}_ leaves its argument") as caught:
        y = getattr(nn.functional, f"{name}_")(x)
    assert caught[0].filename == __file__
    found, expected, after = started().run(feed={"x": [-2.0, 3.0]}, fetch_list=[y, expected, x + 0])
    assert found.tolist() == expected.tolist() and after.tolist() == [-2, 3]


def test_where_in_place_leaves_its_argument_alone(main):
    x = static.data("x", [2])
    with pytest.warns(UserWarning, match="where_ leaves its argument"):
        y = paddle.where_(x > 0, x, x * 5)
    np.testing.assert_array_equal(started().run(feed={"x": [-2.0, 3.0]}, fetch_list=[y, x + 0]), [[-10, 3], [-2, 3]])


def test_a_value_is_a_variable_and_so_is_an_eager_tensor(main, monkeypatch):
    value = static.data("x", [2])
    monkeypatch.setattr(static.Variable, "answer", 42, raising=False)
    assert isinstance(value, static.Variable) and issubclass(type(value), static.Variable) and value.answer == 42
    paddle.disable_static()
    assert isinstance(paddle.ones([1]), static.Variable) and not isinstance(paddle.ones([1]), paddle.pir.Value)
    assert not isinstance(np.ones(1), static.Variable)


@pytest.mark.parametrize("rows", [7, None])
@pytest.mark.parametrize(("start", "end"), [(1, 6), (-1, 0), (99, -99), (0, 2**31 - 1)])
def test_the_strides_of_a_slice_can_be_fed(main, rows, start, end):
    x, strides = static.data("x", [rows]), static.data("strides", [1], "int32")
    x.stop_gradient = False
    y = paddle.strided_slice(x, [0], [start], [end], strides)
    fetches, data = [y, paddle.shape(y), *static.gradients(y.sum(), x)], np.arange(7, dtype="float32")
    for step in (1, 3, -1, -2):
        found, shape, grad = started().run(feed={"x": data, "strides": [step]}, fetch_list=fetches)
        expected = data[start:end:step]
        assert found.tolist() == expected.tolist() and shape == [len(expected)]
        np.testing.assert_array_equal(grad, np.isin(data, expected))
    with pytest.raises(ValueError, match="must not hold 0"):
        started().run(feed={"x": data, "strides": [0]}, fetch_list=[y])


@pytest.mark.parametrize(
    ("changed", "stops", "wanted"),
    [("hidden", True, [None, None, 2]), ("first", True, [None, None, 2]), ("x", False, [7, 3, 2])],
)
def test_stop_gradient_counts_as_it_is_when_gradients_are_added(main, changed, stops, wanted):
    x = static.data("x", [1])
    first, second = (
        static.create_parameter([1], "float32", None, None, False, nn.initializer.Constant(n)) for n in (2, 3)
    )
    hidden = x * first
    out = hidden * second
    {"hidden": hidden, "first": first, "x": x}[changed].stop_gradient = stops
    grads = static.gradients([out + x], [x, first, second])
    executor = started()
    found = [None if g is None else executor.run(feed={"x": np.ones(1)}, fetch_list=[g])[0].item() for g in grads]
    assert found == wanted


def test_a_real_input_refuses_imaginary_parts(main):
    out = static.data("x", [1]) * 2
    assert started().run(feed={"x": np.array([2 + 0j])}, fetch_list=[out])[0] == 4
    with pytest.raises(ValueError, match="'x' must be float32, but is fed complex"):
        started().run(feed={"x": np.array([2j])}, fetch_list=[out])


def test_grad_refuses_an_unused_input_unless_it_stops_gradients(main):
    x, y = static.data("x", [1]), static.data("y", [1])
    x.stop_gradient = False
    assert paddle.autograd.ir_backward.grad(x * y, (x, y))[1] is None
    with pytest.raises(ValueError, match="allow_unused"):
        paddle.autograd.ir_backward.grad(y * 2, x)


def test_the_seed_of_a_startup_program_gives_paddles_weights(main):
    static.default_startup_program().random_seed = 9
    kinds = nn.initializer.XavierUniform, nn.initializer.Normal, nn.initializer.TruncatedNormal
    weights = [static.create_parameter([2, 1], "float32", default_initializer=kind()) for kind in kinds]
    wanted = [[0.0524, -0.0011], [-0.077, 3.6299], [0.0443, -0.0009]]
    np.testing.assert_allclose(np.squeeze(started().run(fetch_list=weights)), wanted, atol=1e-4)


def test_ctc_of_sequences(main):
    scores, labels = static.data("scores", [None, 2], lod_level=1), static.data("labels", [None, 1], "int32", 1)
    loss = paddle.fluid.layers.warpctc(scores, labels)
    feed = {
        "scores": paddle.fluid.create_lod_tensor(np.zeros((4, 2), "float32"), [[2, 1, 1]], None),
        "labels": paddle.fluid.create_lod_tensor(np.ones((4, 1), "int32"), [[1, 1, 2]], None),
    }
    # Three of four paths spell the first label, one of two the second, and one frame cannot hold the third.
    np.testing.assert_allclose(started().run(feed=feed, fetch_list=[loss])[0], -np.log([[0.75], [0.5], [1]]), 1e-6)


def test_an_input_that_a_loop_increments_has_a_gradient(main):
    x = static.data("x", [1])
    x.stop_gradient = False
    _, y = static.nn.while_loop(lambda i, y: i < 4, lambda i, y: (paddle.increment(i), i * i), [x, paddle.zeros([1])])
    assert started().run(feed={"x": [1.0]}, fetch_list=[y, static.gradients(y, x)]) == [16, 8]
