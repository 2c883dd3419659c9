import numpy as np
import pytest
from op_cases import Case, each, normal, uniform
from scipy.special import erf, expit, softmax

import paddle
from paddle import incubate, nn
from paddle.incubate.nn import functional as fused


def rms(x):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5)


def standard(x):
    return rms(x - x.mean(-1, keepdims=True))


def turned(x, adjacent, positions=None):
    """Each pair of features as a complex number, times its phase."""
    positions = np.arange(x.shape[1])[None] if positions is None else positions
    first, second = (np.s_[..., ::2], np.s_[..., 1::2]) if adjacent else (np.s_[..., :2], np.s_[..., 2:])
    pairs, out = (x[first] + 1j * x[second]) * np.exp(1j * positions[..., None, None] * [1, 0.01]), np.empty_like(x)
    out[first], out[second] = pairs.real, pairs.imag
    return out


def attention(q, k, v, bias=0):
    """On [..., length, features]."""
    return softmax(q @ k.swapaxes(-1, -2) / q.shape[-1] ** 0.5 + bias, -1) @ v


def causal(size):
    return np.triu(np.full((size, size), -np.inf), 1)


ANGLES = np.tile(np.arange(5)[:, None] * [1, 0.01], 2)
POSITIONS = np.array([[4, 0, 2], [1, 1, 3]])
CASES = [
    Case(
        "linear",
        fused.fused_linear,
        [normal(2, 3), normal(4, 3), normal(4)],
        {"transpose_weight": True},
        lambda x, w, b: x @ w.T + b,
    ),
    Case(
        "linear-gelu",
        fused.fused_linear_activation,
        [normal(3, 2), normal(3, 4), normal(4)],
        {"trans_x": True, "activation": "gelu"},
        lambda x, w, b: (y := x.T @ w + b) * (1 + erf(y / 2**0.5)) / 2,
    ),
    Case(
        "bias-swiglu",
        fused.fused_bias_act,
        [normal(3, 4), normal(4)],
        {"act_method": "swiglu"},
        lambda x, b: (y := x + b)[:, :2] * expit(y[:, :2]) * y[:, 2:],
        symbolic=False,
    ),
    Case(
        "rms-ext",
        lambda x, w: fused.fused_rms_norm_ext(x, w)[0],
        [normal(2, 3, 4), normal(4)],
        {},
        lambda x, w: rms(x) * w,
    ),
    Case(
        "rms-residual",
        lambda x, w, b, r: fused.fused_rms_norm(x, w, b, 1e-5, residual=r),
        [normal(3, 4), normal(4), normal(4), normal(3, 4)],
        {},
        lambda x, w, b, r: [rms(x + r) * w + b, x + r],
    ),
    Case(
        "layer-norm",
        lambda x, w, r: fused.fused_layer_norm(x, w, None, 1e-5, 2.0, residual=r)[0],
        [normal(3, 4), normal(4), normal(3, 4)],
        {},
        lambda x, w, r: standard(x + 2 * r) * w,
    ),
    Case(
        "rotary",
        lambda q: fused.fused_rotary_position_embedding(q)[0],
        [normal(2, 3, 1, 4)],
        {},
        lambda q: turned(q, True),
        symbolic=False,
    ),
    Case(
        "rotary-tables",
        lambda q, *rest: fused.fused_rotary_position_embedding(q, q, None, *rest, False)[1],
        [normal(2, 3, 2, 4), np.sin(ANGLES), np.cos(ANGLES), POSITIONS],
        {},
        lambda q, *_: turned(q, False, POSITIONS),
        symbolic=False,
    ),
    Case(
        "rotary-time-major",
        lambda q: fused.fused_rotary_position_embedding(q, time_major=True)[0],
        [normal(3, 2, 1, 4)],
        {},
        lambda q: turned(q.swapaxes(0, 1), True).swapaxes(0, 1),
        symbolic=False,
    ),
    Case(
        "softmax-causal",
        incubate.softmax_mask_fuse_upper_triangle,
        [normal(2, 3, 3)],
        {},
        lambda x: softmax(x + causal(3), -1),
    ),
    Case(
        "combine",
        fused.moe_combine,
        [normal(5, 3), uniform(0, 1, 2, 2), np.array([[4, 0], [1, 1]])],
        {},
        lambda x, w, at: (x[at] * w[..., None]).sum(1),
    ),
]


@each(CASES)
def test_function(case):
    case.check()


@pytest.mark.parametrize("before", [False, True])
def test_the_encoder_layer_is_the_ordinary_one(before):
    plain = nn.TransformerEncoderLayer(8, 2, 16, 0.0, normalize_before=before)
    ours = incubate.nn.FusedTransformerEncoderLayer(8, 2, 16, 0.0, normalize_before=before)
    parts = [getattr(plain.self_attn, f"{part}_proj").weight.T for part in "qkv"]
    ours.fused_attn.qkv_weight.set_value(paddle.stack(parts).reshape([3, 2, 4, 8]))
    ours.fused_attn.linear_weight.set_value(plain.self_attn.out_proj.weight)
    ours.ffn._linear1_weight.set_value(plain.linear1.weight)
    ours.ffn._linear2_weight.set_value(plain.linear2.weight)
    x, mask = paddle.to_tensor(normal(2, 3, 8, dtype="float32")), paddle.ones([3, 3], "int64").tril()
    np.testing.assert_allclose(ours(x, mask).numpy(), plain(x, mask).numpy(), atol=1e-5)


@pytest.mark.parametrize(
    "options", [{}, {"gqa_group_size": 2, "activation": "swiglu", "norm_type": "rmsnorm", "trans_qkvw": False}]
)
def test_decoding_from_a_cache_continues_the_prompt(options):
    stack, x = incubate.nn.FusedMultiTransformer(16, 4, 8, num_layers=2, **options), paddle.randn([2, 4, 16])
    mask, turns = paddle.to_tensor(causal(4)[None, None], "float32"), paddle.rand([2, 2, 1, 4, 4])
    caches = [paddle.zeros([2, 2, options.get("gqa_group_size", 4), 6, 4]) for _ in range(2)]
    with paddle.no_grad():
        whole = stack(x, mask, rotary_embs=turns, rotary_emb_dims=1)
        stack(x[:, :3], mask[..., :3, :3], caches, None, turns, 1)
        last, _ = stack(x[:, 3:], None, caches, None, turns[:, :, :, 3:], 1, time_step=paddle.to_tensor([3]))
    np.testing.assert_allclose(last.numpy(), whole[:, 3:].numpy(), atol=1e-5)


def test_masked_attention_writes_each_sequence_at_its_own_step():
    qkv, old = normal(2, 3, 2, 4), normal(2, 2, 2, 5, 4)
    cache = paddle.to_tensor(old)
    out, _ = fused.masked_multihead_attention(
        paddle.to_tensor(qkv).flatten(1), cache, sequence_lengths=paddle.to_tensor([[3], [1]])
    )
    for i, step in enumerate([3, 1]):
        old[:, i, :, step] = qkv[i, 1:]
        np.testing.assert_allclose(out[i].numpy(), attention(qkv[i, 0, :, None], *old[:, i, :, : step + 1]).ravel())
    np.testing.assert_array_equal(cache.numpy(), old)


def test_paged_attention_mixes_prompts_and_decoding():
    first, second = normal(4, 3, 2, 4), normal(3, 3, 2, 4)  # [tokens, (q, k, v), heads, features]
    caches, tables = [paddle.zeros([5, 2, 2, 4], "float64") for _ in "kv"], paddle.to_tensor([[3, 0], [1, 4]])

    def run(tokens, *lengths):
        arguments = paddle.to_tensor(tokens).flatten(1), *caches, *map(paddle.to_tensor, lengths), *[None] * 4, tables
        return fused.block_multihead_attention(*arguments, block_size=2)[0].numpy()

    wanted = [
        attention(*x.transpose(1, 2, 0, 3), causal(len(x))).swapaxes(0, 1).reshape(-1, 8) for x in (first, second)
    ]
    np.testing.assert_allclose(run(first[:3], [3, 0], [0, 0], [3, 0]), wanted[0][:3])
    np.testing.assert_allclose(run(np.r_[first[3:], second], [0, 3], [3, 0], [1, 3]), np.r_[wanted[0][3:], wanted[1]])


def test_paged_decoding_turns_by_the_given_theta():
    tokens = paddle.to_tensor(normal(1, 12))

    def cached_key(table, theta):
        caches, lengths = [paddle.zeros([1, 1, 4, 4], "float64") for _ in "kv"], map(paddle.to_tensor, ([0], [3], [1]))
        options = {"rope_emb": paddle.to_tensor(table), "block_size": 4, "rope_theta": theta}
        fused.block_multihead_attention(tokens, *caches, *lengths, *[None] * 4, paddle.to_tensor([[0]]), **options)
        return caches[0].numpy()

    angles = np.outer(range(4), [1, 0.1]).reshape(1, 4, 1, 2)
    table = np.stack([np.cos(angles), np.sin(angles)])
    np.testing.assert_allclose(cached_key(table * 0, 100.0), cached_key(table, 10000.0))


def test_variable_lengths_ignore_the_padding():
    q, k, v = normal(3, 2, 2, 4, 3)
    lengths = paddle.to_tensor([[4], [2]])
    out = fused.variable_length_memory_efficient_attention(
        *map(paddle.to_tensor, (q, k, v)), lengths, lengths, causal=True
    )
    np.testing.assert_allclose(out[1, :, :2].numpy(), attention(q[1, :, :2], k[1, :, :2], v[1, :, :2], causal(2)))
    assert not out[1, :, 2:].any()


def test_packed_attention_has_a_window_and_a_cap():
    q, k, v = normal(3, 5, 2, 3)
    starts = paddle.to_tensor([0, 1, 5])
    tensors = map(paddle.to_tensor, (q, k, v))
    out, totals = nn.functional.flash_attention_v3_varlen(
        *tensors, starts, starts, 4, 4, causal=True, window_size=(1, -1), softcap=2.0
    )
    scores = 2 * np.tanh(k[3:, 0] @ q[4, 0] / 3**0.5 / 2)
    np.testing.assert_allclose(out[4, 0].numpy(), softmax(scores) @ v[3:, 0])
    np.testing.assert_allclose(totals[0, 4].item(), np.logaddexp(*scores))


def test_dispatch_serves_first_choices_first():
    x, gates = (
        paddle.to_tensor([[1.0], [2.0], [3.0]]),
        paddle.to_tensor([[0.5, 0.25, 0], [0.25, 0.5, 0], [0.75, 0, 0.25]]),
    )
    sent, weights, rows, offsets, experts = fused.moe_gate_dispatch(x, gates, None, 2, 2, True)
    assert (sent.flatten().tolist(), offsets.tolist()) == ([1, 3, 2, 1, 3, 0], [3, 5, 6])
    assert (weights.tolist(), experts.tolist()) == ([[0.5, 0.25], [0.5, 0], [0.75, 0.25]], [[0, 1], [1, 0], [0, 2]])
    assert fused.moe_combine(sent, weights, rows.T).tolist() == [[0.75], [1], [3]]
    loss = fused.cal_aux_loss(gates, paddle.to_tensor([3, 2, 1]), None, None, 3, False, 2, 1e-6)[0]
    assert loss.item() == pytest.approx((1.5 * 3 + 0.75 * 2 + 0.25) / 3)


@pytest.mark.parametrize("dispatched", [2, 4])
def test_the_balancing_loss_is_rescaled_only_if_the_lengths_turn_out_to_differ(dispatched):
    def loss(gates, own, sent):
        return fused.cal_aux_loss(gates, paddle.ones([2]), own, sent, 2, False, 1, 1e-6)[0]

    specs = [paddle.static.InputSpec(shape) for shape in ([None, 2], [None], [None])]
    inputs = paddle.full([2, 2], 0.5), paddle.to_tensor([1.0, 0.0]), paddle.ones([dispatched])
    assert paddle.jit.to_static(loss, specs, full_graph=True)(*inputs).item() == loss(*inputs).item() == 1


@pytest.mark.parametrize(("reverse", "kept"), [(False, [0, 1, 1, 3]), (True, [0, 1, 2, 3])])
def test_partial_dispatch_serves_its_own_experts(reverse, kept):
    x, choices = paddle.arange(1.0, 5.0)[:, None], paddle.to_tensor([[1, 0], [1, 2], [0, 2], [2, 1]], "int32")
    results = fused.moe_gate_dispatch_partial_nosoftmaxtopk(
        x, paddle.ones([4, 2]), choices, 2, 2, 3, False, 1, 3, reverse
    )
    sent, weights, rows, sources, demand, served = results
    assert (sources.tolist(), demand.tolist(), served.tolist()) == (kept, [2, 3, 3], [0, 2, 2])
    assert fused.moe_combine(sent, weights, rows.T).tolist() == (x * sources.bincount()[:, None]).tolist()


def test_permuting_pads_each_expert_and_comes_back():
    x, routes = paddle.to_tensor([[1.0], [2.0], [3.0]]), paddle.to_tensor([[1, 0], [-1, 1], [1, -1]], "int32")
    shares = paddle.to_tensor([[0.25, 0.75], [0, 1], [0.5, 0]])
    rows, places, by_row, _ = nn.functional.moe_permute(x, None, routes, shares, 2, [1, 3], 2)
    assert (rows.flatten().tolist(), places.tolist()) == ([1, 0, 1, 2, 3, 0], [[0, 2], [-1, 3], [-1, 4]])
    back, again = nn.functional.moe_unpermute(rows, places, routes, by_row, 3, 2)
    assert (back.flatten().tolist(), again.tolist()) == ([2, 2, 3], shares.tolist())


def test_the_written_out_gradients_are_autograds():
    x, weights, grad = (paddle.to_tensor(normal(*shape), stop_gradient=False) for shape in ((3, 4), (3,), (3, 2)))
    out = fused.swiglu(x) * weights[:, None]
    for found, wanted in zip(
        fused.fused_swiglu_weighted_bwd(x, grad, weights), [*paddle.grad(out, [x, weights], grad), out]
    ):
        np.testing.assert_allclose(found.numpy(), wanted.numpy())
    labels = paddle.to_tensor([[1], [-100], [3]])
    (wanted,) = paddle.grad(nn.functional.cross_entropy(x, labels, reduction="sum"), x)
    found = fused.cross_entropy_with_softmax_bwd_w_downcast(
        labels, nn.functional.softmax(x), paddle.ones([3, 1], "float64")
    )
    np.testing.assert_allclose(found.astype("float64").numpy(), wanted.numpy(), atol=1e-2)
    table = fused.embedding_grad_add_to_(
        paddle.to_tensor([1, 1]), paddle.ones([2, 1]), paddle.to_tensor([[2.0], [3.0]])
    )
    assert table.tolist() == [[1], [6]]


def test_what_needs_other_ranks_or_kernels_is_refused():
    with pytest.raises(NotImplementedError, match="ranks"):
        incubate.nn.FusedFeedForward(4, 4, nranks=2, ring_id=0)
    with pytest.raises(NotImplementedError, match="beam_cache_offset"):
        fused.masked_multihead_attention(paddle.ones([1, 3]), beam_cache_offset=paddle.ones([1]))


def test_inference_serves_a_layer_without_gradients():
    layer, x = nn.Linear(2, 2), paddle.ones([1, 2])
    wanted = layer(x)
    out = incubate.inference(layer)(x)
    assert (out.allclose(wanted), out.stop_gradient, incubate.jit.is_inference_mode(layer)) == (True, True, True)
