import itertools

import numpy as np
import pytest
from scipy.special import expit, logsumexp, softmax

import paddle
from paddle import fluid
from paddle.fluid import layers

LENGTHS = [2, 3, 1]
ROWS = np.random.default_rng(0).normal(size=(6, 12)).astype("float32")
PARTS = np.split(ROWS, np.cumsum(LENGTHS)[:-1])


@pytest.fixture
def x():
    with fluid.scope_guard(fluid.Scope()), fluid.program_guard(fluid.Program(), fluid.Program()):
        yield layers.data("x", [12], lod_level=1, stop_gradient=False)


def run(*fetches, **feed):
    executor = fluid.Executor(fluid.CPUPlace())
    executor.run(fluid.default_startup_program())
    feed["x"] = fluid.create_lod_tensor(ROWS, [LENGTHS], fluid.CPUPlace())
    return executor.run(feed=feed, fetch_list=fetches, return_numpy=False)


def parameters():
    return fluid.default_main_program().all_parameters()


@pytest.mark.parametrize(
    ("build", "each"),
    [
        (lambda x: layers.sequence_pool(x, "sqrt"), lambda rows: rows.sum(0, keepdims=True) / len(rows) ** 0.5),
        (lambda x: layers.sequence_pool(x * 2, "max"), lambda rows: rows.max(0, keepdims=True) * 2),
        (layers.sequence_last_step, lambda rows: rows[-1:]),
        (layers.sequence_softmax, lambda rows: softmax(rows, 0)),
        (layers.sequence_reverse, lambda rows: rows[::-1]),
        (lambda x: layers.sequence_concat([x, -x]), lambda rows: np.concatenate([rows, -rows])),
        (lambda x: layers.sequence_reshape(x, 4), lambda rows: rows.reshape(-1, 4)),
        (lambda x: layers.sequence_expand(layers.sequence_first_step(x), x), lambda rows: rows[[0] * len(rows)]),
        (lambda x: layers.sequence_unpad(*layers.sequence_pad(x, paddle.zeros([1]))), lambda rows: rows),
        (
            lambda x: layers.sequence_slice(x, paddle.zeros([3], "int64"), paddle.ones([3], "int64")),
            lambda rows: rows[:1],
        ),
    ],
)
def test_sequence_ops_treat_each_sequence_alone(x, build, each):
    out = build(x)
    result, grad = run(out, *fluid.gradients(out, x))
    wanted = list(map(each, PARTS))
    np.testing.assert_allclose(result, np.concatenate(wanted), atol=1e-6)
    assert result.recursive_sequence_lengths() == [list(map(len, wanted))] * out.lod_level
    assert grad.shape() == [6, 12]


def test_sequence_expand_repeats_whole_sequences(x):
    (result,) = run(layers.sequence_expand(x, x))
    np.testing.assert_array_equal(result, np.concatenate([np.tile(rows, (len(rows), 1)) for rows in PARTS]))
    assert result.recursive_sequence_lengths() == [[2, 2, 3, 3, 3, 1]]


def test_sequence_conv_reads_zeros_past_the_ends(x):
    out, weight = map(np.array, run(layers.sequence_conv(x, 2, bias_attr=False), *parameters()))
    windows = [np.pad(rows, ((1, 1), (0, 0)))[at : at + 3].ravel() for rows in PARTS for at in range(len(rows))]
    np.testing.assert_allclose(out, windows @ weight, atol=1e-5)


def test_dynamic_gru_runs_backwards(x):
    out, weight, _ = map(np.array, run(layers.dynamic_gru(x, 4, is_reverse=True), *parameters()))
    gating, proposing, hidden = weight.ravel()[:32].reshape(4, 8), weight.ravel()[32:].reshape(4, 4), np.zeros(4)
    for row in PARTS[1][::-1]:
        update, reset = np.split(expit(row[:8] + hidden @ gating), 2)
        hidden = (1 - update) * hidden + update * np.tanh(row[8:] + (reset * hidden) @ proposing)
    np.testing.assert_allclose(out[2], hidden, atol=1e-5)


def test_dynamic_lstm_looks_through_its_peepholes(x):
    hiddens, _ = layers.dynamic_lstm(x, 12, bias_attr=fluid.initializer.Uniform())
    out, weight, bias = map(np.array, run(hiddens, *parameters()))
    hidden, cell, peep = np.zeros(3), np.zeros(3), bias[0, 12:].reshape(3, 3)
    for row in PARTS[1]:
        news, enter, keep, show = np.split(row + bias[0, :12] + hidden @ weight, 4)
        cell = expit(keep + cell * peep[1]) * cell + expit(enter + cell * peep[0]) * np.tanh(news)
        hidden = expit(show + cell * peep[2]) * np.tanh(cell)
    np.testing.assert_allclose(out[4], hidden, atol=1e-5)


def test_crf_agrees_with_trying_every_path(x):
    tags, attr = (
        layers.data("tags", [1], dtype="int64", lod_level=1),
        fluid.ParamAttr("crf", fluid.initializer.Normal()),
    )
    fetches = layers.linear_chain_crf(x[:, :3], tags, attr), layers.crf_decoding(x[:, :3], attr), *parameters()
    loss, best, moves = map(
        np.array, run(*fetches, tags=fluid.create_lod_tensor([[0, 1], [2, 0, 1], [1]], [LENGTHS], None))
    )
    scores = {
        (a, b, c): PARTS[1][[0, 1, 2], [a, b, c]].sum() + moves[0, a] + moves[2 + a, b] + moves[2 + b, c] + moves[1, c]
        for a, b, c in itertools.product(range(3), repeat=3)
    }
    assert loss[1, 0] == pytest.approx(logsumexp(list(scores.values())) - scores[2, 0, 1], abs=1e-5)
    assert tuple(best[2:5, 0]) == max(scores, key=scores.get)


def test_a_text_classifier_trains_saves_and_loads(x, tmp_path):
    words, label = layers.data("words", [1], dtype="int64", lod_level=1), layers.data("label", [1], dtype="int64")
    states = layers.dynamic_gru(layers.fc(layers.embedding(words, [5, 4]), 12), 4)
    chances = layers.fc(layers.sequence_last_step(states), 2, act="softmax")
    loss = layers.mean(layers.cross_entropy(chances, label))
    decay = fluid.regularizer.L2Decay(regularization_coeff=1e-4)
    fluid.optimizer.Adam(layers.exponential_decay(0.1, 10, 0.9), regularization=decay).minimize(loss)
    executor = fluid.Executor(fluid.CPUPlace())
    feed = fluid.DataFeeder([words, label], fluid.CPUPlace()).feed([([1, 2], 0), ([3, 4, 2], 1)])
    executor.run(fluid.default_startup_program())
    losses = [executor.run(feed=feed, fetch_list=[loss])[0][0] for _ in range(15)]
    fluid.io.save_persistables(executor, tmp_path)
    with fluid.scope_guard(fluid.Scope()):
        fluid.io.load_persistables(executor, tmp_path)
        assert executor.run(feed=feed, fetch_list=[loss])[0][0] < losses[-1] < losses[0] / 10


def test_an_image_model_round_trips_through_a_folder(x, tmp_path):
    image = layers.data("image", [1, 6, 6])
    out = layers.fc(layers.dropout(fluid.nets.simple_img_conv_pool(image, 2, 3, 2, 2, act="relu"), 0.5), 3)
    executor, feed = fluid.Executor(fluid.CPUPlace()), {"image": ROWS.reshape(2, 1, 6, 6)}
    executor.run(fluid.default_startup_program())
    fluid.io.save_inference_model(tmp_path, ["image"], [out], executor)
    wanted = executor.run(fluid.default_main_program().clone(for_test=True), feed, [out])
    with fluid.scope_guard(fluid.Scope()):
        program, names, targets = fluid.io.load_inference_model(tmp_path, executor)
        assert names == ["image"]
        np.testing.assert_allclose(executor.run(program, feed, targets), wanted, atol=1e-6)


def test_a_second_definition_points_at_the_first(x):
    assert layers.data("x", [12], lod_level=1) is x
    with pytest.raises(ValueError, match=r"test_fluid\.py.*program_guard"):
        layers.data("x", [3])


def test_rows_without_lengths_are_refused(x):
    with pytest.raises(ValueError, match="create_lod_tensor"):
        fluid.Executor().run(feed={"x": ROWS}, fetch_list=[layers.sequence_last_step(x)])


def test_every_listed_layer_exists():
    homes = layers.__getattr__.__closure__
    (names,) = [cell.cell_contents for cell in homes if isinstance(cell.cell_contents, dict)]
    assert all(callable(getattr(layers, name)) for name in names)


def test_a_dynamic_rnn_steps_through_each_sequence(x):
    rnn = layers.DynamicRNN()
    with rnn.block():
        row, total = rnn.step_input(x), rnn.memory(shape=[12], value=1.0)
        new = total * layers.create_parameter([1], "float32", default_initializer=fluid.initializer.Constant(1.0)) + row
        rnn.update_memory(total, new)
        rnn.output(new)
    sums, slopes = run(
        rnn(), *fluid.gradients(layers.reduce_sum(layers.sequence_last_step(rnn())), [x, *parameters()])
    )[:2]
    np.testing.assert_allclose(sums, np.concatenate([rows.cumsum(0) + 1 for rows in PARTS]), 1e-5)
    assert (sums.recursive_sequence_lengths(), np.array(slopes).tolist()) == ([LENGTHS], np.ones((6, 12)).tolist())


def test_a_static_rnn_steps_along_the_first_axis(x):
    rnn, steps = layers.StaticRNN(), layers.reshape(x, [-1, 4, 3])
    with rnn.step():
        row = rnn.step_input(steps)
        total = rnn.memory(shape=[-1, 3], batch_ref=row)
        rnn.update_memory(total, total + row)
        rnn.step_output(total)
    np.testing.assert_allclose(run(rnn())[0], (ROWS.cumsum(0) - ROWS).reshape(6, 4, 3), atol=1e-5)


def test_while_carries_what_its_block_writes(x):
    i, limit, total = (layers.fill_constant([1], "int64", value) for value in (0, 4, 0))
    going = layers.less_than(i, limit)
    with layers.While(going).block():
        layers.assign(total + paddle.arange(i[0] + 1).sum(), total)
        layers.less_than(layers.increment(i), limit, cond=going)
    assert [np.array(value).item() for value in run(i, total)] == [4, 0 + 1 + 3 + 6]


def test_a_reader_feeds_each_run_until_it_ends(x):
    reader = layers.py_reader(4, [[-1, 1]], ["float32"])
    reader.decorate_paddle_reader(paddle.batch(lambda: ([value] for value in range(3)), 2))
    total, executor = layers.reduce_sum(layers.read_file(reader)), fluid.Executor()
    for _ in range(2):
        reader.start()
        assert [executor.run(fetch_list=[total])[0].item() for _ in range(2)] == [1, 2]
        with pytest.raises(fluid.core.EOFException):
            executor.run(fetch_list=[total])
        reader.reset()
    loader = fluid.io.DataLoader.from_generator([layers.read_file(reader)], 4).set_batch_generator(lambda: [[[[5.0]]]])
    assert [executor.run(feed=feed, fetch_list=[total])[0].item() for feed in loader()] == [5]


def test_arguments_that_later_releases_dropped():
    x = paddle.to_tensor([[1.0, 5.0], [2.0, 3.0]])
    np.testing.assert_allclose(layers.swish(x, 2.0), x.numpy() * expit(2 * x.numpy()), rtol=1e-6)
    assert layers.relu6(x, 4.0).tolist() == [[1, 4], [2, 3]]
    assert layers.cumsum(x, 0, "float64", "sums").numpy().tobytes() == x.numpy().cumsum(0, "float64").tobytes()
    assert layers.relu6(x, "name").tolist() == x.tolist()
    assert layers.cumsum(x).tolist() == [[1, 6], [2, 5]]
    assert layers.cumsum(x, 0, True, True).tolist() == [[2, 3], [0, 0]]
    assert layers.smooth_l1(x * np.inf, x).tolist() == [[np.inf]] * 2
    count = paddle.zeros([1])
    assert (layers.increment(count, 2, False).item(), layers.increment(count, in_place=True).item()) == (2, 1)
