import copy
import pickle

import numpy as np
import pytest

import paddle
import paddle.nn.functional as F
from paddle import nn
from paddle.nn.quant import quant_layers


def network():
    net = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1D(3), nn.ReLU())
    net.register_buffer("kept", paddle.ones([1]))
    net.scratch = paddle.zeros([1])
    return net


def test_generated_names_and_state_keys_are_paddles():
    with paddle.utils.unique_name.guard():
        state = network().state_dict()
    assert list(state) == ["kept", "0.weight", "0.bias", "1.weight", "1.bias", "1._mean", "1._variance"]
    assert [state[key].name for key in ("0.bias", "1._variance")] == ["linear_0.b_0", "batch_norm1d_0.w_2"]


def test_a_state_dict_that_does_not_fit_reports_every_key():
    net = network()
    state = {**net.state_dict(), "0.weight": np.zeros((3, 2), "float32"), "extra": 1}
    del state["kept"]
    with pytest.warns(UserWarning, match="Skip loading"):
        assert net.set_state_dict(state) == (["kept", "0.weight"], ["0.weight", "extra"])
    with pytest.raises(RuntimeError, match=r"kept is not found.*0\.weight has shape \[3, 2\].*extra is unexpected"):
        net.load_state_dict(state)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_copy_computes_the_same_on_its_own_weights(duplicate):
    net, x = network(), paddle.randn([4, 2])
    twin = duplicate(net)
    assert twin(x).tolist() == net(x).tolist()
    twin[0].bias.set_value(np.ones(3, "float32"))
    assert net[0].bias.tolist() == [0, 0, 0]


def test_hooks_change_inputs_and_outputs_until_removed():
    layer = nn.Identity()
    handles = (
        layer.register_forward_pre_hook(lambda _, inputs: inputs[0] + 1),
        layer.register_forward_post_hook(lambda _, inputs, out: out * 10),
    )
    assert layer(1) == 20
    handles[0].remove()
    assert layer(1) == 10


def test_changing_the_type_keeps_the_parameter_objects():
    net = network()
    weight = net[0].weight
    assert net.to(dtype="float64")[0].weight is weight
    assert weight.dtype == paddle.float64


@pytest.mark.parametrize(
    ("initializer", "std"),
    [
        (nn.initializer.XavierUniform(), (2 / 500) ** 0.5),
        (nn.initializer.KaimingNormal(), (2 / 200) ** 0.5),
        (nn.initializer.TruncatedNormal(0, 1, -1, 1), 0.5396),
        (nn.initializer.Orthogonal(), 300**-0.5),
    ],
)
def test_initializers_have_their_deviation(initializer, std):
    assert nn.Linear(200, 300, initializer).weight.numpy().std() == pytest.approx(std, rel=0.02)


def test_dropout_keeps_the_mean_and_masks_the_gradient():
    x = paddle.ones([20_000])
    x.stop_gradient = False
    out = F.dropout(x, 0.25)
    out.backward()
    assert (out == 0).numpy().mean() == pytest.approx(0.25, abs=0.01)
    assert out.mean().item() == pytest.approx(1, abs=0.02)
    assert x.grad.tolist() == out.tolist()


@pytest.mark.parametrize("kind", [nn.GRU, nn.LSTM, nn.SimpleRNN])
def test_the_fused_recurrence_has_the_gradients_of_its_cells(kind):
    layer, x, lengths = kind(3, 4, direction="bidirect"), paddle.randn([3, 5, 3]), paddle.to_tensor([5, 2, 4])
    live = F.sequence_mask(lengths, dtype="float32").unsqueeze(2)
    grads = []
    for run in (layer, layer[0]):
        out, states = run(x, None, lengths)
        total = (out * live).sin().sum() + sum(state.sin().sum() for state in paddle.utils.flatten(states))
        grads.append(np.concatenate([grad.numpy() for grad in paddle.grad(total, layer.parameters())], None))
    np.testing.assert_allclose(*grads, atol=1e-5)


def test_attention_over_packed_sequences_is_attention_over_each():
    q, k, v = paddle.randn([3, 5, 2, 4])
    starts = paddle.to_tensor([0, 2, 5], "int32")
    out, _ = F.flash_attention.flash_attn_unpadded(q, k, v, starts, starts, 3, 3, 0.5, causal=True)
    np.testing.assert_allclose(out[2:], F.scaled_dot_product_attention(q[2:], k[2:], v[2:], is_causal=True), atol=1e-5)


def test_extreme_values_survive():
    assert F.relu(paddle.to_tensor([np.nan])).isnan().item()
    assert F.cross_entropy(paddle.to_tensor([[0.0, 500.0]]), paddle.to_tensor([0])).item() == 500


@pytest.mark.parametrize(
    "call",
    [
        lambda ids: F.embedding(ids, paddle.ones([3, 2])),
        lambda ids: F.cross_entropy(paddle.ones([1, 3]), ids),
        lambda ids: F.one_hot(ids, 3),
    ],
)
@pytest.mark.parametrize("bad", [3, -1])
def test_an_id_out_of_range_is_named(call, bad):
    with pytest.raises(ValueError, match=f"id {bad} is outside"):
        call(paddle.to_tensor([bad]))


def test_fake_quantization_rounds_as_paddle_does_and_passes_gradients():
    x = paddle.to_tensor([0.3, -1.7, 2.2], stop_gradient=False)
    out = quant_layers.FakeQuantMovingAverageAbsMax()(x)
    out.backward()
    np.testing.assert_allclose(out, [0.29548278, -1.63157892, 1.63157892], rtol=1e-6)
    assert x.grad.tolist() == [1, 1, 1]


def test_a_quantized_layer_trains_the_weights_of_its_source():
    layer, x = nn.Linear(2, 1, nn.initializer.Assign([[1.0], [0.4]])), paddle.ones([1, 2])
    out = quant_layers.QuantizedLinear(layer, weight_bits=2)(x)
    out.backward()
    assert (out.item(), layer(x).item(), layer.weight.grad.tolist()) == (1, pytest.approx(1.4), [[1], [1]])


def test_sparse_and_row_masks_can_spell_causal_attention():
    q, k, v = paddle.randn([3, 1, 3, 1, 4])
    wanted = F.scaled_dot_product_attention(q, k, v, is_causal=True)
    pattern = paddle.to_tensor([[[0, 1, 3, 6]]]), paddle.to_tensor([[[0, 0, 1, 0, 1, 2]]])
    sparse = F.sparse_attention(*[x.transpose([0, 2, 1, 3]) for x in (q, k, v)], *pattern).transpose([0, 2, 1, 3])
    masked = F.flashmask_attention(q, k, v, paddle.to_tensor([[[[3, 0], [3, 1], [3, 2]]]]))
    packed, _ = F.flash_attn_qkvpacked(paddle.stack([q, k, v], 2), causal=True)
    np.testing.assert_allclose(paddle.stack([sparse, masked, packed]), paddle.stack([wanted] * 3), atol=1e-5)


def test_a_sample_of_classes_holds_every_label():
    labels = paddle.to_tensor([7, 2, 7])
    places, classes = F.class_center_sample(labels, 10, 4)
    assert (classes[places].tolist(), len(set(classes.tolist()))) == ([7, 2, 7], 4)


def test_spectral_norm_brings_the_largest_singular_value_to_one():
    layer = nn.utils.spectral_norm(nn.Linear(4, 3), n_power_iterations=50)
    layer(paddle.ones([1, 4])).backward()
    assert np.linalg.norm(layer.weight.numpy(), 2) == pytest.approx(1, abs=1e-3)
    assert layer.weight_orig.grad is not None


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_unpooling_survives_saving(rank, tmp_path):
    pool, unpool = (getattr(paddle.nn.functional, f"max_{kind}{rank}d") for kind in ("pool", "unpool"))
    x = paddle.rand([2, 1, *[4] * rank])
    function = paddle.jit.to_static(lambda x: unpool(*pool(x, 2, return_mask=True), 2))
    paddle.jit.save(function, str(tmp_path / "m"), [paddle.static.InputSpec([None, *x.shape[1:]])])
    out = paddle.jit.load(str(tmp_path / "m"))(x)
    assert ((out == x).sum().item(), (out == 0).sum().item()) == (2 * 2**rank, x.size - 2 * 2**rank)


def test_appending_after_a_deletion_replaces_no_layer():
    first, *rest, last = (paddle.nn.ReLU() for _ in range(4))
    chain = paddle.nn.Sequential(first, *rest)
    del chain[0]
    assert list(chain.append(last)) == [*rest, last]


def test_same_padding_by_reflection_covers_a_dilated_window():
    layer = paddle.nn.Conv1D(1, 1, 3, padding="SAME", dilation=2, padding_mode="reflect")
    assert layer(paddle.ones([1, 1, 8])).shape == [1, 1, 8]


def test_a_sequence_longer_than_its_declared_maximum_is_refused():
    x, starts = paddle.ones([4, 1, 2]), paddle.to_tensor([0, 3, 4])
    with pytest.raises(ValueError, match="max_seqlen"):
        paddle.nn.functional.flash_attention.flash_attn_unpadded(x, x, x, starts, starts, 3, 2, 1.0)


@pytest.mark.parametrize("name", ["weight_ih_l0", "weight_hh_l0_reverse"])
def test_a_recurrent_layer_finds_its_weights_among_other_parameters(name):
    layer, x = nn.LSTM(3, 3, 2, "bidirect"), paddle.randn([1, 2, 3])
    wanted = layer(x)[0]
    layer.gate = layer.create_parameter([3, 3])
    nn.utils.weight_norm(layer, name)
    np.testing.assert_allclose(found := layer(x)[0], wanted, atol=1e-6)
    found.sum().backward()
    assert getattr(layer, f"{name}_g").grad.abs().sum() > 0


def test_a_shared_batch_norm_is_synchronized_under_each_name():
    norm = nn.BatchNorm1D(2)
    first, second = nn.SyncBatchNorm.convert_sync_batchnorm(nn.Sequential(norm, norm))
    assert first is second and type(second) is nn.SyncBatchNorm
