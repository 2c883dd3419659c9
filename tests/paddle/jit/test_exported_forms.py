"""Ways in which packages write and save their models."""

import numpy as np
import pytest

import paddle
from paddle.jit.layer import Layer
from paddle.static import InputSpec

X = np.arange(12, dtype="float32").reshape(2, 3, 2)


def steps(x):
    total = 0
    for step in range(3):
        row = x[:, step].unsqueeze(1)
        row[:, 0, :1] = row[:, 0, 1:] * 2 + x.sum()
        total = total + row
    return total, x * 1


def siblings(x):
    y = x + 1
    first, second = y.reshape([-1, 2])[1:], y.transpose([2, 1, 0])
    first.scale_(3.0)
    second[0] = second[1]
    return first * 1, y


def in_a_loop(x):
    y = x * 2
    for at in range(x.shape[0]):
        row = y[at]
        row[0] = y.sum()
    return y, x + 1


def slice_as_a_size(x):
    counts = x[:, 0, 1].astype("int32")
    return paddle.concat([paddle.expand(x[0, :1], [counts[at : at + 1], 2]) for at in (0, 1)]), x + 1


def quantifiers(x):
    odd, small = any(size % 2 for size in x.shape[::2]), all(row.max() < 12 for row in (x[0], x[1]))
    return x + 1 if odd else x - 1, x * 2 if small and any(x[0, 0]) else x * 3


@pytest.mark.parametrize("function", [steps, siblings, in_a_loop, slice_as_a_size, quantifiers])
def test_an_export_means_what_eager_mode_does(function, tmp_path):
    paddle.jit.save(function, tmp_path / "net", [InputSpec([None, 3, 2])])
    for found, want in zip(paddle.jit.load(tmp_path / "net")(paddle.to_tensor(X)), function(paddle.to_tensor(X))):
        np.testing.assert_array_equal(found, want)


def size_or_none(x):
    size = None
    if x.sum() > 0:
        size = x.shape[1:]
    return x.sum(0) if size is None else x[0].reshape(size)


def least_positive(x):
    best = None
    for row in x:
        if row.sum() > 0 and (best is None or row.sum() < best.sum()):
            best = row
    return best if best is not None else x[0] + 100


@pytest.mark.parametrize("function", [size_or_none, least_positive])
def test_a_graph_knows_when_a_value_is_none(function, tmp_path):
    paddle.jit.save(function, tmp_path / "net", [InputSpec([None, 3, 2])])
    for run in (paddle.jit.load(tmp_path / "net"), paddle.jit.to_static(function, full_graph=True)):
        for x in map(paddle.to_tensor, (X, -X, X - 5, X[::-1].copy())):
            np.testing.assert_array_equal(run(x), function(x))


def test_a_write_through_what_may_be_a_copy_is_refused(tmp_path):
    def function(x):
        y = x + 1
        y.transpose([2, 1, 0]).reshape([-1]).scale_(2.0)
        return y * 1

    with pytest.raises(RuntimeError, match="in-place op on a view"):
        paddle.jit.save(function, tmp_path / "net", [InputSpec([2, 3, 2])])


class Methods(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.first, self.second = self.create_parameter([2]), self.create_parameter([2])

    @paddle.jit.to_static(input_spec=[InputSpec([2])])
    def forward(self, x):
        return x * self.second

    @paddle.jit.to_static(input_spec=[InputSpec([2])])
    def other(self, x):
        return x + self.first

    @paddle.jit.to_static(property=True)
    def sizes(self):
        return [1, 2]


def test_methods_with_their_weights_in_one_file(tmp_path):
    net, loaded, x = Methods(), Layer(), paddle.ones([2])
    paddle.jit.save(net, tmp_path / "net", combine_params=True)
    assert (tmp_path / "net.pdiparams").stat().st_size == 2 * (tmp_path / "net.other.pdiparams").stat().st_size
    assert (tmp_path / "net.meta").read_bytes() == b"\n\x15\n\rMethods.sizes\x10\x07@\x01@\x02"
    loaded.load(tmp_path / "net", paddle.CPUPlace())
    assert [y.tolist() for y in loaded.forward(x) + loaded.other(x)] == [net(x).tolist(), net.other(x).tolist()]


def test_values_in_an_input_spec_must_be_those_of_to_static(tmp_path):
    function = paddle.jit.to_static(lambda x, factor: x * factor, [InputSpec([2]), 2])
    with pytest.raises(ValueError, match=r"values \[3\]"):
        paddle.jit.save(function, tmp_path / "net", [InputSpec([2]), 3])


def test_data_parallel_is_saved_as_its_layer(tmp_path):
    net, x = Methods(), paddle.ones([2])
    paddle.jit.save(paddle.DataParallel(net), tmp_path / "net")
    assert paddle.jit.load(tmp_path / "net").other(x).tolist() == net.other(x).tolist()


def test_the_program_of_a_function_with_effects_holds_its_outputs():
    calls = []

    @paddle.jit.to_static(input_spec=[InputSpec([2], name="x"), InputSpec([2], name="unused")], full_graph=True)
    def counted(x, unused):
        calls.append(1)
        return x * 2

    block = counted.main_program.clone()._prune(counted.outputs).global_block()
    assert block.has_var("x") and not block.has_var("unused")


def test_a_cyclic_setting_is_not_none(tmp_path):
    settings = {}
    settings["root"] = settings
    paddle.jit.save(lambda x: x if settings is None else -x, tmp_path / "net", [InputSpec([])])
    assert paddle.jit.load(tmp_path / "net")(paddle.ones([])).item() == -1
