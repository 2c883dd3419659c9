import copy
import json

import numpy as np
import pytest

import paddle
from paddle import nn
from paddle.static import InputSpec


class Gated(nn.Layer):
    def __init__(self):
        super().__init__()
        self.hidden, self.norm, self.head = nn.Linear(3, 4), nn.BatchNorm1D(4), nn.Linear(4, 1)

    def forward(self, x):
        y = self.norm(self.hidden(x))
        if x.sum() > 0:
            y = y.tanh()
        return self.head(y)


def batch(seed, rows=5):
    return paddle.to_tensor(np.random.default_rng(seed).normal(size=(rows, 3)).astype("float32"))


def train(model, steps=4):
    optimizer, losses = paddle.optimizer.SGD(0.1, parameters=model.parameters()), []
    for step in range(steps):
        loss = (model(batch(step, 4 + step % 2)) - 1).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(loss.item())
    return losses


@pytest.mark.parametrize("spec", [None, [InputSpec([None, 3])]], ids=["fixed", "unknown"])
def test_a_full_graph_trains_as_eager_mode_does(spec):
    eager = Gated()
    static = paddle.jit.to_static(copy.deepcopy(eager), spec, full_graph=True)
    np.testing.assert_allclose(train(static), train(eager), rtol=1e-4)
    np.testing.assert_allclose(static.norm._variance, eager.norm._variance, rtol=1e-4)
    np.testing.assert_allclose(static.eval()(batch(9)), eager.eval()(batch(9)), atol=1e-5)


def test_a_loaded_model_trains_and_is_saved_again(tmp_path):
    model = Gated().eval()
    paddle.jit.save(model, tmp_path / "first", [InputSpec([None, 3])])
    loaded = paddle.jit.load(tmp_path / "first")
    np.testing.assert_allclose(train(loaded.train()), train(model), rtol=1e-4)
    paddle.jit.save(loaded, tmp_path / "second")
    np.testing.assert_allclose(paddle.jit.load(tmp_path / "second")(batch(9, 2)), model(batch(9, 2)), atol=1e-5)


def test_dropout_is_off_in_a_loaded_model_until_it_trains(tmp_path):
    paddle.jit.save(nn.Dropout(0.5), tmp_path / "model", [InputSpec([None])])
    loaded = paddle.jit.load(tmp_path / "model")
    assert set(loaded(paddle.ones([99])).tolist()) == {1}
    assert set(loaded.train()(paddle.ones([99])).tolist()) == {0, 2}


def test_the_default_form_runs_its_python_on_every_call_and_exports_the_last(tmp_path):
    calls = []
    double = paddle.jit.to_static(lambda x: (calls.append(1), x * 2)[1])
    double(paddle.ones([1]))
    double(paddle.ones([3]))
    assert len(calls) == 2
    paddle.jit.save(double, tmp_path / "model")
    assert paddle.jit.load(tmp_path / "model")._input_spec() == [InputSpec([3], name="x")]


def test_a_graph_is_traced_again_only_when_it_must_be():
    scaled = paddle.jit.to_static(lambda x, by=1: x * by, full_graph=True)
    results = [scaled(paddle.ones([size]), by=by).sum().item() for size, by in [(1, 2), (1, 2), (2, 2), (2, 3)]]
    assert (results, scaled.get_traced_count()) == ([2, 2, 4, 6], 3)


def test_freezing_a_parameter_takes_effect():
    model = paddle.jit.to_static(nn.Linear(3, 1), full_graph=True)
    model.weight.stop_gradient = True
    model(batch(0)).sum().backward()
    assert model.weight.grad is None
    model.weight.stop_gradient = False
    model(batch(0)).sum().backward()
    np.testing.assert_allclose(model.weight.grad[:, 0], batch(0).numpy().sum(0), rtol=1e-5)


def test_hooks_and_pylayers_run_once_each():
    class Reverse(paddle.autograd.PyLayer):
        @staticmethod
        def forward(ctx, x):
            return x * 1

        @staticmethod
        def backward(ctx, grad):
            return -grad

    model = nn.Linear(1, 1, bias_attr=False)
    model.weight.register_hook(lambda grad: grad * 10)
    model.register_forward_pre_hook(lambda layer, inputs: inputs[0] if inputs[0] > 0 else -inputs[0])
    paddle.jit.to_static(lambda x: Reverse.apply(model(x)), full_graph=True)(paddle.to_tensor([-2.0])).backward()
    assert model.weight.grad.item() == -20


def test_an_unused_result_gives_no_gradient():
    x, y = (paddle.to_tensor(value, stop_gradient=False) for value in (2.0, 0.0))
    paddle.jit.to_static(lambda x, y: (x * x, y.log()), full_graph=True)(x, y)[0].backward()
    assert (x.grad.item(), y.grad) == (4, None)


def test_effects_on_arguments_and_attributes_happen_at_each_call():
    class Counter:
        total = paddle.zeros([1])

        @paddle.jit.to_static(full_graph=True)
        def add(self, x):
            self.total = self.total + x
            self.last = x * 2
            x[0] = 0

    counter, x = Counter(), paddle.ones([1])
    counter.add(paddle.to_tensor([5.0]))
    counter.add(x)
    assert (counter.total.item(), counter.last.item(), x.item()) == (6, 2, 0)


def test_inputs_and_outputs_are_stored_in_key_order(tmp_path):
    specs = {"scale": InputSpec([1], name="scale"), "image": InputSpec([1], name="image")}
    paddle.jit.save(lambda data: {"z": data["image"], "a": data["scale"]}, tmp_path / "model", [specs])
    loaded = paddle.jit.load(tmp_path / "model")
    assert [spec.name for spec in loaded._input_spec()] == ["image", "scale"]
    assert [x.item() for x in loaded(paddle.ones([1]), paddle.zeros([1]))] == [0, 1]


def test_every_static_method_is_saved_and_shares_the_weights(tmp_path):
    class Pair(nn.Linear):
        @paddle.jit.to_static(input_spec=[InputSpec([1])])
        def forward(self, x):
            return x * self.bias

        @paddle.jit.to_static(input_spec=[InputSpec([1])])
        def shift(self, x):
            return x + self.bias

    paddle.jit.save(Pair(1, 1), tmp_path / "model")
    loaded = paddle.jit.load(tmp_path / "model")
    (bias,) = loaded.parameters()
    bias.set_value(np.float32([3]))
    assert (loaded(paddle.to_tensor([2.0])).item(), loaded.shift(paddle.to_tensor([2.0])).item()) == (6, 5)


def test_output_spec_keeps_the_chosen_results(tmp_path):
    function = paddle.jit.to_static(lambda x, label: (x * 2, x - label), full_graph=True)
    kept, _ = function(paddle.ones([1]), paddle.ones([1]))
    paddle.jit.save(function, tmp_path / "model", output_spec=[kept])
    assert paddle.jit.load(tmp_path / "model")(paddle.to_tensor([4.0])).item() == 8


def test_bad_exports_and_loads_say_why(tmp_path):
    with pytest.raises(ValueError, match="pass input_spec"):
        paddle.jit.save(Gated(), tmp_path / "model")
    with pytest.raises(ValueError, match="no model at"):
        paddle.jit.load(tmp_path / "model")
    paddle.jit.save(nn.Linear(3, 2), tmp_path / "other", [InputSpec([1, 3])])
    paddle.jit.save(nn.Linear(3, 1), tmp_path / "model", [InputSpec([1, 3])])
    with pytest.raises(ValueError, match="must be a float32 tensor of shape"):
        paddle.jit.load(tmp_path / "model")(paddle.ones([3], "int64"))
    (tmp_path / "other.pdiparams").replace(tmp_path / "model.pdiparams")
    with pytest.raises(ValueError, match=r"model.pdiparams .* holds float32\[2\] .* has float32\[1\]"):
        paddle.jit.load(tmp_path / "model")
    (tmp_path / "model.json").write_text(json.dumps({"hidden_size": 8}))
    with pytest.raises(ValueError, match=r"model\.json .* not a Paddle program"):
        paddle.jit.load(tmp_path / "model")
    (tmp_path / "model.json").write_text("[" * 100_000)
    with pytest.raises(ValueError, match=r"model\.json"):
        paddle.jit.load(tmp_path / "model")


def test_a_size_compared_with_itself_needs_no_branch(tmp_path):
    def function(x):
        product = x @ x.T
        if product.shape[0] != product.shape[1]:
            product = product[None]
        return product

    paddle.jit.save(function, tmp_path / "m", [paddle.static.InputSpec([None, 3])])
    assert paddle.jit.load(tmp_path / "m")(paddle.ones([2, 3])).tolist() == [[3, 3], [3, 3]]


def test_sizes_that_convolutions_give_stay_simple_and_unpooling_exports(tmp_path):
    conv, x = paddle.nn.Conv2D(1, 1, 3, 2, 1), paddle.randn([1, 1, 40, 24])

    def function(x):
        x = conv(x)
        for _ in range(12):
            _, _, height, width = paddle.shape(x)
            x = x + x.flatten(2).reshape([1, 1, height, width])
        return paddle.nn.functional.max_unpool2d(*paddle.nn.functional.max_pool2d(x, 2, return_mask=True), 2)

    paddle.jit.save(function, tmp_path / "m", [paddle.static.InputSpec([1, 1, None, None])])
    np.testing.assert_allclose(paddle.jit.load(tmp_path / "m")(x), function(x), rtol=1e-5)


def test_a_loaded_model_keeps_detach_and_the_shared_gradient_of_amax(tmp_path):
    def function(x):
        return (x * x.detach()).sum() + x.amax()

    paddle.jit.save(function, tmp_path / "m", [paddle.static.InputSpec([3])])
    x = paddle.to_tensor([1.0, 3.0, 3.0], stop_gradient=False)
    paddle.jit.load(tmp_path / "m")(x).backward()
    assert x.grad.tolist() == [1, 3.5, 3.5]


def test_neighbours_of_a_model_keep_their_own_weights_or_are_ignored(tmp_path):
    for prefix, value in (("net", 1.0), ("net.best", 2.0)):
        attr = paddle.ParamAttr("weight", paddle.nn.initializer.Constant(value))
        paddle.jit.save(paddle.nn.Linear(1, 1, attr, False), tmp_path / prefix, [paddle.static.InputSpec([1])])
    (tmp_path / "net.labels.json").write_text('["cat"]')
    loaded, x = paddle.jit.load(tmp_path / "net"), paddle.ones([1])
    assert (loaded(x).item(), loaded.best(x).item()) == (1, 2)


def test_a_strict_zip_checks_lengths_that_only_a_run_knows():
    @paddle.jit.to_static(input_spec=[paddle.static.InputSpec([None])] * 2, full_graph=True)
    def dot(x, y):
        total = paddle.zeros([])
        for a, b in zip(x, y, strict=True):
            total = total + a * b
        return total

    assert dot(paddle.ones([3]), paddle.ones([3])).item() == 3
    with pytest.raises(ValueError, match="strict=True"):
        dot(paddle.ones([3]), paddle.ones([2]))


def test_a_loaded_norm_has_a_gradient_at_zero():
    x = paddle.zeros([2], requires_grad=True)
    paddle._C_ops.p_norm(x, 2.0, 0, 1e-12, False, False).backward()
    assert x.grad.tolist() == [0, 0]


def test_an_export_leaves_nothing_of_the_one_that_it_replaces(tmp_path):
    class Pair(nn.Linear):
        @paddle.jit.to_static(input_spec=[InputSpec([1])])
        def shift(self, x):
            return x + self.bias

    paddle.jit.save(paddle.jit.to_static(Pair(1, 1), [InputSpec([1])]), tmp_path / "net")
    paddle.jit.save(nn.Tanh(), tmp_path / "net.best", [InputSpec([1])])
    for name in ("net.pdmodel", "net.pdiparams.info", "net.shift.pdmodel"):
        (tmp_path / name).write_bytes(b"\n")
    paddle.jit.save(nn.Linear(1, 1), tmp_path / "net", [InputSpec([1])])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["net.best.json", "net.json", "net.pdiparams"]


def test_a_program_of_an_unknown_version_is_refused(tmp_path):
    paddle.jit.save(nn.Tanh(), tmp_path / "net", [InputSpec([1])])
    (tmp_path / "net.json").write_text((tmp_path / "net.json").read_text().replace('"version":4', '"version":5'))
    with pytest.raises(ValueError, match=r"net\.json .* version 5"):
        paddle.jit.load(tmp_path / "net")


def stopped(x):
    y = x * 1
    y.stop_gradient = True
    return x * y


def restarted(x):
    y = stopped(x)
    y.detach_().stop_gradient = False
    return x + y


def without_gradients(x):
    with paddle.no_grad():
        y = (x + 0) * 1
    return x * y


@pytest.mark.parametrize(("function", "slope"), [(stopped, 3), (restarted, 1), (without_gradients, 3)])
def test_a_saved_model_stops_gradients_where_its_layer_did(tmp_path, function, slope):
    paddle.jit.save(function, tmp_path / "m", [InputSpec([1])])
    x = paddle.to_tensor([3.0], stop_gradient=False)
    assert paddle.grad(paddle.jit.load(tmp_path / "m")(x), x)[0].item() == slope


@pytest.mark.parametrize("saved_again", [False, True])
def test_a_saved_model_trains_up_to_a_pylayer_and_refuses_to_pass_it(tmp_path, saved_again):
    class Sign(paddle.autograd.PyLayer):
        forward = staticmethod(lambda ctx, x: (x > 0).astype(x.dtype))
        backward = staticmethod(lambda ctx, grad: grad)

    first, head = (nn.Linear(1, 1, nn.initializer.Constant(2), False) for _ in range(2))
    paddle.jit.save(lambda x: head(Sign.apply(first(x))), tmp_path / "m", [InputSpec([1])])
    if saved_again:
        paddle.jit.save(paddle.jit.load(tmp_path / "m"), tmp_path / "m")
    loaded, x = paddle.jit.load(tmp_path / "m"), paddle.ones([1])
    assert loaded(x).item() == 2
    with pytest.raises(ValueError, match="no gradient can pass the PyLayer Sign"):
        loaded(x).backward()
    by_age = sorted(loaded.parameters(), key=lambda p: not p.name.startswith(first.weight.name))
    by_age[0].stop_gradient = True
    loaded(x).backward()
    assert by_age[1].grad.item() == 1


def test_set_dynamic_shape_leaves_a_size_open(tmp_path):
    def doubled(x):
        y = x * 2
        paddle.jit.api.set_dynamic_shape(y, [-1, 3])
        return y, paddle.to_tensor([isinstance(size, paddle.Tensor) for size in y.shape])

    paddle.jit.save(doubled, tmp_path / "model", [InputSpec([2, 3])])
    y, is_open = paddle.jit.load(tmp_path / "model")(paddle.ones([2, 3]))
    assert (y.tolist(), is_open.tolist()) == ([[2] * 3] * 2, [True, False])


@pytest.mark.parametrize("full_graph", [False, True])
def test_more_specs_than_parameters_are_refused(full_graph):
    function = paddle.jit.to_static(lambda x: x, [InputSpec([1]), InputSpec([1])], full_graph=full_graph)
    with pytest.raises(ValueError, match="describes 2 arguments"):
        function(paddle.ones([1]))


def test_an_export_as_paddledetection_prunes_its_inputs(tmp_path):
    spec = [{name: InputSpec([None], name=name) for name in "ab"}]
    function = paddle.jit.to_static(lambda inputs: inputs["a"] * 2, spec, full_graph=True)
    program, targets = function.main_program, function.outputs

    def listed(pruned):
        return [op.attrs()["name"] for op in pruned.global_block().ops if op.name() == "pd_op.data"]

    block = program.clone()._prune(targets).global_block()
    assert (listed(program._prune(targets)), listed(block.program)) == (["a"], [])
    assert (block.has_var("a"), block.has_var("b")) == (True, False)
    paddle.jit.save(function, tmp_path / "model", [{}])
    assert [x.name for x in paddle.jit.load(tmp_path / "model")._input_spec()] == ["a", "b"]
