"""PyTorch's conventions."""

import builtins

import numpy as np
import pytest
from op_cases import Case, each, normal
from scipy import special

import paddle
from paddle import compat
from paddle.compat.nn import functional as F


@each(
    [
        Case("max-dim", compat.max, [normal(3, 4)], {"dim": 1}, lambda x: [x.max(1), x.argmax(1)]),
        Case("min-pair", compat.min, [normal(3), normal(3)], want=np.minimum),
        Case("median", compat.median, [normal(2, 4)], {"dim": 1}, lambda x: [np.sort(x)[:, 1], x.argsort()[:, 1]]),
        Case("sort", compat.sort, [normal(5)], want=lambda x: [np.sort(x), x.argsort()]),
        Case(
            "split", compat.split, [normal(5)], {"split_size_or_sections": 2}, lambda x: np.split(x, [2, 4]), 1, False
        ),
        Case("slogdet", compat.slogdet, [normal(3, 3)], want=lambda x: list(np.linalg.slogdet(x))),
        Case("linear", F.linear, [normal(2, 3), normal(4, 3), normal(4)], want=lambda x, w, b: x @ w.T + b),
        Case("pad", F.pad, [normal(2, 3)], {"pad": [1, -1, 0, 2]}, lambda x: np.pad(x, [(0, 2), (1, 0)])[:, :-1]),
        Case(
            "pad-reflect",
            F.pad,
            [normal(2, 3)],
            {"pad": [2, 1], "mode": "reflect"},
            lambda x: np.pad(x, [(0, 0), (2, 1)], "reflect"),
            symbolic=False,
        ),
    ]
)
def test_functions(case):
    case.check()


@pytest.mark.parametrize("need_weights", [True, False])
def test_attention_with_every_extra(need_weights):
    layer = compat.nn.MultiheadAttention(4, 2, add_bias_kv=True, add_zero_attn=True, batch_first=True, dtype="float64")
    x, hidden = normal(1, 3, 4), np.array([[False, True, False]])
    q, k, v = np.split(x[0] @ layer.in_proj_weight.numpy().T, 3, 1)
    k, v = (np.vstack([z, extra.numpy()[0], np.zeros(4)]) for z, extra in ((k, layer.bias_k), (v, layer.bias_v)))
    mask = np.pad(hidden | ~np.tri(3, dtype=bool), [(0, 0), (0, 2)])
    heads = [
        special.softmax(np.where(mask, -np.inf, q[:, h] @ k[:, h].T / 2**0.5), 1) @ v[:, h] for h in ([0, 1], [2, 3])
    ]
    out, weights = layer(*[paddle.to_tensor(x)] * 3, paddle.to_tensor(hidden), need_weights, is_causal=True)
    np.testing.assert_allclose(out[0], np.hstack(heads) @ layer.out_proj.weight.numpy().T)
    assert weights.shape == [1, 3, 5] if need_weights else weights is None


def test_the_proxy_serves_only_its_scope():
    def imported(importer):
        names = {"__name__": importer}
        try:
            exec("import torch.nn.functional as F; from torch.nn import Linear, ReLU", names)
        except ModuleNotFoundError:
            return False
        return (names["F"].pad, names["Linear"], names["ReLU"]) == (F.pad, compat.nn.Linear, paddle.nn.ReLU)

    before = builtins.__import__
    try:
        paddle.enable_compat(scope="kernels", blocked_modules="kernels.native")
        assert [imported(name) for name in ("kernels.a", "kernels.native", "kernelsmith")] == [True, False, False]
    finally:
        paddle.disable_compat()
    assert builtins.__import__ is before
