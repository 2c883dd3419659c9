"""A layer that draws numbers in training must not do so in a graph that is made for inference."""

import numpy as np
import pytest

import paddle
import paddle.nn.functional as F
from paddle import nn
from paddle.static import InputSpec

X = np.random.default_rng(0).standard_normal((2, 4, 8)).astype("float32")


class Calling(nn.Layer):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.LayerList(layers)

    def forward(self, x):
        return self.function(x, self.training, *self.layers)


def attending(x, training):
    heads = x.reshape([-1, 4, 2, 4])
    return F.scaled_dot_product_attention(heads, heads, heads, dropout_p=0.5, is_causal=True, training=training)


LAYERS = {
    "elements": lambda: nn.Dropout(0.5),
    "axis": lambda: nn.Dropout(0.5, axis=1, mode="downscale_in_infer"),
    "tensor rate": lambda: Calling(lambda x, training: F.dropout(x, paddle.full([1], 0.5), training=training)),
    "channels": lambda: nn.Sequential(nn.Unflatten(2, [2, 4]), nn.Dropout2D(0.5)),
    "alpha": lambda: nn.AlphaDropout(0.5),
    "alpha of all": lambda: nn.AlphaDropout(1.0),
    "feature alpha": lambda: nn.FeatureAlphaDropout(0.5),
    "rrelu": nn.RReLU,
    "attention": lambda: Calling(attending),
    "weights": lambda: Calling(lambda x, _, layer: layer(x)[0], nn.MultiHeadAttention(8, 2, 0.5, need_weights=True)),
    "encoder": lambda: nn.TransformerEncoderLayer(8, 2, 16, dropout=0.5),
    "recurrent": lambda: Calling(lambda x, _, layer: layer(x)[0], nn.GRU(8, 8, 2, dropout=0.5)),
}
each_layer = pytest.mark.parametrize("name", LAYERS)


def evaluated(layer):
    layer.eval()
    return layer(paddle.to_tensor(X)).numpy()


@each_layer
def test_a_layer_that_is_saved_in_training_mode_is_saved_for_inference(name, tmp_path):
    layer = LAYERS[name]()
    paddle.jit.save(layer, tmp_path / "model", [InputSpec([None, 4, 8])])
    np.testing.assert_allclose(evaluated(paddle.jit.load(tmp_path / "model")), evaluated(layer), atol=1e-5)


@each_layer
def test_so_is_one_that_is_exported_to_onnx(name, tmp_path):
    runtime, layer = pytest.importorskip("onnxruntime"), LAYERS[name]()
    paddle.onnx.export(layer, tmp_path / "model", [InputSpec([None, 4, 8], name="x")])
    (found,) = runtime.InferenceSession(str(tmp_path / "model.onnx")).run(None, {"x": X})
    np.testing.assert_allclose(found, evaluated(layer), atol=1e-5)


@each_layer
def test_a_program_draws_and_its_clone_for_testing_does_not(name):
    main, startup = paddle.static.Program(), paddle.static.Program()
    paddle.enable_static()
    try:
        with paddle.static.scope_guard(paddle.static.Scope()):
            with paddle.static.program_guard(main, startup):
                layer, x = LAYERS[name](), paddle.static.data("x", [None, 4, 8])
                out = layer(x)
                layer.eval()
                wanted = layer(x)
            executor = paddle.static.Executor()
            executor.run(startup)
            trained, expected = executor.run(main, {"x": X}, [out, wanted])
            (tested,) = executor.run(main.clone(for_test=True), {"x": X}, [out])
    finally:
        paddle.disable_static()
    assert not np.allclose(trained, expected, atol=1e-3)
    np.testing.assert_allclose(tested, expected, atol=1e-5)


def test_a_graph_in_training_has_the_gradient_of_what_it_drew():
    x = paddle.to_tensor(X, stop_gradient=False)
    out = paddle.jit.to_static(lambda x: F.dropout(x, 0.5, axis=2), full_graph=True)(x)
    np.testing.assert_array_equal(paddle.grad(out, x)[0], (out.numpy() != 0) * 2)
