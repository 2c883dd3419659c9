import numpy as np
import pytest

import paddle
from paddle import nn
from paddle.nn.quant import WeightOnlyLinear, quantize_weights


@pytest.mark.parametrize(
    ("weight_dtype", "group_size", "most"), [("int8", 64, 0.006), ("int8", -1, 0.008), ("int4", 128, 0.1)]
)
def test_a_layer_keeps_its_function(weight_dtype, group_size, most):
    model, x = nn.Sequential(nn.Linear(256, 72)), paddle.randn([3, 256])
    weight = np.random.default_rng(0).standard_normal((256, 72), np.float32) * (np.arange(72) > 0)
    model[0].weight.set_value(weight)
    model[0].bias.set_value(paddle.randn([72]))
    assert quantize_weights(model, weight_dtype, group_size) == ["0"]
    kept = model[0].weight.numpy()
    assert np.linalg.norm(kept - weight) < most * 1.1 * np.linalg.norm(weight)
    np.testing.assert_allclose(model(x), x.numpy() @ kept + model[0].bias.numpy(), atol=1e-4)

    again = nn.Sequential(nn.Linear(256, 72))
    quantize_weights(again, weight_dtype, group_size)
    again.load_state_dict(model.state_dict())
    np.testing.assert_array_equal(again(x), model(x))


def test_which_layers_are_replaced():
    class Doubled(nn.Linear):
        def forward(self, input):
            return super().forward(input) * 2

    shared, hooked = nn.Linear(64, 64), nn.Linear(64, 64)
    hooked.register_forward_post_hook(lambda layer, inputs, out: out + 1)
    inner = nn.LayerDict({"head": nn.Linear(64, 64), "twin": shared})
    model = nn.Sequential(shared, hooked, Doubled(64, 64), nn.Linear(60, 64), nn.Linear(64, 6), inner)
    with pytest.raises(ValueError, match=r"skip has \['tail'\]"):
        quantize_weights(model, skip=["tail"])
    assert quantize_weights(model, skip=["head"]) == ["0", "5.twin"]
    assert isinstance(model[0], WeightOnlyLinear) and model[0] is inner["twin"]


def test_bad_input_changes_nothing():
    model = nn.Sequential(nn.Linear(64, 64), nn.Linear(64, 64))
    model[1].weight.set_value(paddle.full([64, 64], float("nan")))
    with pytest.raises(ValueError, match="the weight of 1 is not finite"):
        quantize_weights(model)
    assert type(model[0]) is nn.Linear
    with pytest.raises(ValueError, match="no Linear layer inside"):
        quantize_weights(model[0])
