import json

import hidden_keys
import numpy as np
import pytest

import paddle
import paddle.nn.functional as F
from paddle.nn.functional.flash_attention import flash_attention
from paddle.static import InputSpec
from yuloh.formats.files import FormatError


def saved(function, folder):
    specs = [InputSpec([None, None, heads, 16], name=name) for name, heads in zip("qkv", (4, 2, 2))]
    paddle.jit.save(paddle.jit.to_static(function, specs, full_graph=True), f"{folder}/model")
    return f"{folder}/model"


def causal(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=np.float32(0.4))


def check(prefix, arrays, seen):
    *tensors, grad = [paddle.to_tensor(x.swapaxes(1, 2), stop_gradient=False) for x in arrays]
    out = paddle.jit.load(prefix)(*tensors)
    found = [np.swapaxes(x.numpy(), 1, 2) for x in (out, *paddle.grad(out, tensors, grad))]
    hidden_keys.check(found, arrays, seen, 0.4, 1e-5)
    predictor = paddle.inference.create_predictor(paddle.inference.Config(f"{prefix}.json", ""))
    np.testing.assert_allclose(predictor.run(tensors)[0], out, atol=1e-5)


@hidden_keys.each_mask
def test_a_nan_reaches_only_what_sees_it_in_a_saved_model(kind, tmp_path):
    arrays, mask, seen = hidden_keys.spoiled(kind, 5, 8, "float32")

    def masked(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, paddle.to_tensor(mask), scale=0.4)

    check(saved(causal if mask is None else masked, tmp_path), arrays, seen)


def test_so_too_where_the_weights_are_returned(tmp_path):
    def weighed(q, k, v):
        return flash_attention(q, k, v, causal=True, return_softmax=True, softmax_scale=0.4)[0]

    arrays, _, seen = hidden_keys.spoiled("causal", 9, 9, "float32")
    for x in arrays[1:3]:
        x[2, :, -1] = 1  # the last query sees these
    check(saved(weighed, tmp_path), arrays, seen)


def test_the_parts_give_the_same_to_a_reader_that_does_not_know_the_op(tmp_path):
    prefix, path = saved(causal, tmp_path), tmp_path / "model.json"
    inputs = [paddle.randn([2, 5, heads, 16]) for heads in (4, 2, 2)]
    text = path.read_text()
    (whole,) = [op["whole"] for op in json.loads(text)["program"]["regions"][0]["blocks"][0]["ops"] if "whole" in op]
    assert (whole["name"], len(whole["I"])) == ("attention", 4)
    assert whole["settings"] == {"scale": pytest.approx(0.4), "causal": True, "dropout": 0}
    path.write_text(text.replace('"name":"attention"', '"name":"other"'))
    np.testing.assert_allclose(paddle.jit.load(prefix)(*inputs), causal(*inputs), atol=1e-5)
    path.write_text(text.replace('"causal":true', '"other":true'))
    with pytest.raises(FormatError, match=r"model\.json"):
        paddle.jit.load(prefix)(*inputs)


def test_mixed_precision_narrows_attention_but_not_its_mask(tmp_path):
    def masked(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, paddle.full([1, 1, 1, 1], -1e5))

    prefix, inference = saved(masked, tmp_path), paddle.inference
    targets = f"{tmp_path}/half.json", f"{tmp_path}/half.pdiparams"
    inference.convert_to_mixed_precision(
        f"{prefix}.json", "", *targets, inference.PrecisionType.Half, inference.PlaceType.GPU
    )
    inputs = [paddle.randn([2, 5, heads, 16]) for heads in (4, 2, 2)]
    found = paddle.jit.load(f"{tmp_path}/half")(*inputs).numpy()
    np.testing.assert_array_equal(found, found.astype("float16"))
    np.testing.assert_allclose(found, masked(*inputs), atol=3e-2)


def test_a_loaded_model_drops_attention_weights_only_in_training(tmp_path):
    layer, x = paddle.nn.MultiHeadAttention(8, 2, dropout=0.5), paddle.randn([2, 5, 8])
    paddle.jit.save(layer, tmp_path / "model", [InputSpec([None, None, 8])])
    loaded = paddle.jit.load(tmp_path / "model")
    loaded.train()
    trained = loaded(x)
    loaded.eval(), layer.eval()
    np.testing.assert_allclose(loaded(x), layer(x), atol=1e-5)
    assert not np.allclose(trained, layer(x), atol=1e-3)
