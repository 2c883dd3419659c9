"""Programs that Paddle exported, each with an op that few models use, give its results."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax
from stored import operators
from stored.operators import X

import paddle

STORED = dict(np.load(Path(operators.__file__).with_suffix(".npz")))


def run(name, folder):
    STORED[name].tofile(folder / "model.json")
    out = paddle.jit.load(folder / "model")(paddle.to_tensor(X))
    return [x.numpy() for x in (out if isinstance(out, (list, tuple)) else [out])]


@pytest.mark.parametrize("name", operators.PROGRAMS)
def test_an_op_gives_paddles_results(name, tmp_path):
    wanted = [array for key, array in STORED.items() if key.startswith(f"{name}.")]
    for found, want in zip(run(name, tmp_path), wanted, strict=True):
        np.testing.assert_allclose(found, want, rtol=1e-4, atol=1e-5)
        assert (found.shape, found.dtype) == (want.shape, want.dtype)


def test_print_shows_its_message(tmp_path, capsys):
    run("print", tmp_path)
    assert "passing" in capsys.readouterr().out


def test_flash_attention():
    """Paddle for a CPU cannot export it, so this calls the rule that a loaded program would."""
    query, key, value = (x.reshape(4, 2, 2).transpose(1, 0, 2) for x in (X, X.T, -X))
    scores = np.where(np.tri(4), query @ key.transpose(0, 2, 1) / 2**0.5, -np.inf)
    want = (softmax(scores, -1) @ value).transpose(1, 0, 2)
    heads = [paddle.to_tensor(x.reshape(1, 4, 2, 2)) for x in (X, X.T, -X)]
    np.testing.assert_allclose(paddle._C_ops.flash_attn(*heads, causal=True, is_test=True)[0], want, atol=1e-6)


@pytest.mark.parametrize("name", ["interp_antialias", *operators.FUSED])
def test_an_op_gives_what_its_function_does(name, tmp_path):
    wanted = (operators.UNRECORDED | operators.FUSED)[name](paddle.to_tensor(X))
    for found, want in zip(run(name, tmp_path), [wanted] if paddle.is_tensor(wanted) else wanted, strict=True):
        np.testing.assert_allclose(found, want, atol=1e-6)


def test_choices_that_have_one_answer(tmp_path):
    np.testing.assert_allclose(run("gumbel_softmax", tmp_path)[0], np.eye(4), atol=1e-6)
    assert paddle._C_ops.top_p_sampling(paddle.to_tensor(softmax(X, 1)), paddle.full([4, 1], 0.01))[1].tolist() == [
        [0],
        [1],
        [2],
        [3],
    ]
    found = paddle._C_ops.max_with_index(paddle.to_tensor(X), 1)
    assert [x.tolist() for x in found] == [X.max(1).tolist(), [0, 1, 2, 3]]


def test_fused_ops_that_only_a_gpu_exports():
    x, fused, heads = paddle.to_tensor(X), paddle.incubate.nn.functional, paddle.to_tensor(X.reshape(1, 4, 1, 4))
    np.testing.assert_allclose(paddle._C_ops.fused_bias_act(x, x[0], act_method="relu"), np.maximum(X + X[0], 0))
    scaled = X / np.sqrt((X * X).mean(1, keepdims=True) + 0.1) * X[0]
    np.testing.assert_allclose(paddle._C_ops.fused_rms_norm_ext(x, x[0], 0.1)[0], scaled, atol=1e-6)
    turned = paddle._C_ops.fused_rotary_position_embedding(heads, rotary_emb_base=10.0)[0]
    np.testing.assert_array_equal(turned, fused.fused_rotary_position_embedding(heads, rotary_emb_base=10.0)[0])
