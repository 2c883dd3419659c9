"""Attention in a device's library, against the op's parts. Without a GPU, NumPy stands in for cuDNN."""

import hidden_keys
import numpy as np
import pytest
from op_cases import normal
from scipy import special

import paddle
import paddle.nn.functional as F
from yuloh.compiler.terms import Call
from yuloh.core import plugins
from yuloh.core.spec import Spec
from yuloh.core.storage import Storage
from yuloh.ops.attention import attention

pytestmark = [pytest.mark.filterwarnings("error:gpu has no kernel"), pytest.mark.filterwarnings("ignore:invalid value")]


def in_numpy(gpu, views, scale, causal):
    """As a flash kernel does, it takes the gradient's probabilities from the rounded totals."""

    def run(addresses, stream):
        listed = [*views.reads, *views.writes]
        at = {id(x): gpu.lent(Spec(x.shape, x.dtype), x.strides, address) for x, address in zip(listed, addresses)}

        def read(view):
            return at[id(view)].array.astype("float32")

        q, (batch, heads, *rest) = read(views.q), views.k.shape
        k, v = (read(x).repeat(q.shape[1] // heads, 1) for x in (views.k, views.v))
        scores = q @ k.swapaxes(2, 3) * scale + (read(views.bias) if views.bias else 0)
        scores = np.where(np.tri(*scores.shape[2:], dtype=bool) | (not causal), scores, -np.inf)
        totals = read(views.totals) if views.grads else special.logsumexp(scores, 3, keepdims=True)
        chances, keep = np.exp(scores - totals), read(views.dropout[0]) * read(views.dropout[1]) if views.dropout else 1
        results = [chances * keep @ v, totals]
        if views.grads:
            grad = read(views.grads[0])
            by_scores = chances * (grad @ v.swapaxes(2, 3) * keep - (grad * read(views.out)).sum(3, keepdims=True))
            shared = by_scores.swapaxes(2, 3) @ q * scale, (chances * keep).swapaxes(2, 3) @ grad
            results = [by_scores @ k * scale, *[x.reshape(batch, heads, -1, *rest).sum(2) for x in shared]]
        for view, result in zip(views.writes, results):
            at[id(view)].fill(Storage(result.astype(view.dtype.numpy)))

    return Call("attention", views.reads, views.writes, run, is_foreign=True)


@pytest.fixture
def accepted(gpu, monkeypatch):
    seen, own = [], gpu.attention

    def noted(views, scale, causal, work):
        seen.append(in_numpy(gpu, views, scale, causal) if plugins.cuda_problem() else own(views, scale, causal, work))
        return seen[-1]

    monkeypatch.setattr(gpu, "attention", noted)
    return seen


def padding(length):
    """The first queries of the second sample see nothing, once the mask is causal."""
    return (np.arange(length) >= np.array([[0], [3]]))[:, None, None]


def far_offsets(length):
    return (normal(1, 4, length, length, dtype="float32") - 3e4 * (np.arange(length)[:, None] == 2)).astype("float32")


@pytest.mark.parametrize(
    ("length", "shared", "mask", "causal", "dropout"),
    [(21, 2, padding, True, 0.0), (24, 4, far_offsets, False, 0.25), (264, 1, None, True, 0.25)],
)
def test_it_agrees_with_the_parts(accepted, length, shared, mask, causal, dropout):
    arrays = [normal(2, length, heads, 32 if length < 256 else 8, dtype="float16") for heads in (4, shared, shared)]
    mask = mask and paddle.to_tensor(mask(length), place="gpu")

    def results(dtype):
        tensors = [paddle.to_tensor(x, dtype, "gpu", stop_gradient=False) for x in arrays]
        paddle.seed(3)
        out = F.scaled_dot_product_attention(*tensors, mask, dropout, causal)
        (out + 1).square().sum().backward()
        return [x.astype("float32").numpy() for x in (out, *[x.grad for x in tensors])]

    found = results("float16")
    assert len(accepted) >= 2 and all(accepted)
    for a, b in zip(found, results("float32"), strict=True):
        assert np.linalg.norm(a - b) < 5e-3 * np.linalg.norm(b)


@hidden_keys.each_mask
@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 2e-2), ("float32", 1e-5)])
def test_a_nan_reaches_only_what_sees_it(accepted, kind, dtype, tolerance):
    arrays, mask, seen = hidden_keys.spoiled(kind, 21, 24, dtype)
    *tensors, grad = [paddle.to_tensor(x, place="gpu", stop_gradient=False) for x in arrays]
    mask = mask if mask is None else paddle.to_tensor(mask, place="gpu")
    out = attention(*tensors, mask, None, scale=0.4, causal=mask is None, dropout=0.0)
    found = [x.numpy() for x in (out, *paddle.grad(out, tensors, grad))]
    assert bool(accepted) == (dtype == "float16") and all(accepted)
    hidden_keys.check(found, arrays, seen, 0.4, tolerance)
