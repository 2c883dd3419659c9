import numpy as np
import pytest
from scipy import special

import paddle
from paddle.tensor import top_p_sampling
from yuloh.ops import nucleus, random


@pytest.mark.parametrize(
    ("mass", "least", "shares"),
    [
        (0.0, None, [0, 1, 0, 0, 0]),
        (0.6, None, [2, 4, 0, 0, 0]),
        (0.7, None, [2, 4, 0, 0, 0]),
        (0.75, None, [2, 4, 0, 0, 0]),
        (0.8, None, [2, 4, 1, 0, 0]),
        (1.5, None, [2, 4, 1, 0, 1]),
        (np.inf, None, [2, 4, 1, 0, 1]),
        (1.0, 0.2, [2, 4, 0, 0, 0]),
        (1.0, 0.9, [0, 1, 0, 0, 0]),
    ],
)
def test_draws_in_proportion_among_the_likeliest(mass, least, shares):
    paddle.seed(0)
    x = paddle.to_tensor([[2, 4, 1, 0, 1]], "float32").tile([1500, 1]) / 8
    found, ids = top_p_sampling(x, paddle.full([1], mass), least and paddle.full([1], least))
    counts = np.bincount(ids.numpy().ravel(), minlength=5)
    assert (counts > 0).tolist() == [share > 0 for share in shares]
    np.testing.assert_allclose(counts / 1500, np.divide(shares, sum(shares)), atol=0.05)
    assert found.tolist() == x[0][ids].tolist()


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
@pytest.mark.parametrize("spread", [0, 1, 6])
def test_sifting_draws_what_sorting_does(dtype, spread):
    rng = np.random.default_rng(spread)
    x = paddle.to_tensor(special.softmax(rng.normal(size=(40, 700)) * spread, 1)).astype(dtype)
    mass, least = [paddle.to_tensor(rng.uniform(0, top, (40, 1)), "float32") for top in (1.1, 0.002)]
    operands = random.key(7), x, mass, least
    assert nucleus.nucleus_sample(*operands).tolist() == nucleus.by_sorting(*operands).tolist()


def test_an_exported_model_samples_alike(tmp_path):
    x, ps = paddle.to_tensor([[0.1, 0.7, 0.2], [0.6, 0.1, 0.3]]), paddle.full([2], 0.5)
    specs = [paddle.static.InputSpec([None, 3]), paddle.static.InputSpec([None])]
    paddle.jit.save(paddle.jit.to_static(lambda x, ps: top_p_sampling(x, ps)[1], specs), str(tmp_path / "model"))
    assert paddle.jit.load(str(tmp_path / "model"))(x, ps).tolist() == [[1], [0]]


@pytest.mark.parametrize(
    ("x", "ps", "message"),
    [
        ([[0.5, np.nan]], [0.5], "must be finite"),
        ([[2.0, -1.0]], [0.5], "not negative"),
        ([[0.0, 0.0]], [0.5], "positive probability"),
        ([0.5, 0.5], [0.5], "batch, vocabulary"),
        ([[0.5, 0.5]], [0.5, 0.5], "one for each row"),
    ],
)
def test_bad_input(x, ps, message):
    with pytest.raises(ValueError, match=message):
        top_p_sampling(paddle.to_tensor(x), paddle.to_tensor(ps))
