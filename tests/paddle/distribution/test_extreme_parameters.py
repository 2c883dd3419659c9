"""float32 distributions at extreme parameters and points, against SciPy's float64."""

import numpy as np
import pytest
from scipy import special, stats

import paddle
from paddle import distribution as D
from paddle import testing

HALF = np.full(2, 0.5)
# The call, its operands, and the true result.
TABLE = {
    "gamma": (lambda a, x: D.Gamma(a, 1.0).log_prob(x), [1e7, 1e7], stats.gamma.logpdf(1e7, 1e7)),
    "gamma-tiny": (lambda x: D.Gamma(2.0, x).log_prob(x), [1e-30], stats.gamma.logpdf(1e-30, 2, scale=1e30)),
    "gamma-entropy": (lambda a: D.Gamma(a, 1.0).entropy(), [1e7], stats.gamma.entropy(1e7)),
    "gamma-kl": (
        lambda a: D.Gamma(a, 1.0).kl_divergence(D.Gamma(a + 1000, 1.0)),
        [1e6],
        special.gammaln(1001000) - special.gammaln(1e6) - 1000 * special.digamma(1e6),
    ),
    "gamma-huge": (lambda a: D.Gamma(a, 1.0).log_prob(a), [2.0**70], stats.norm.logpdf(0, scale=2.0**35)),
    "gamma-huge-kl": (lambda a: D.Gamma(a, 1.0).kl_divergence(D.Gamma(2 * a, 2.0)), [2.0**70], 0.5 - np.log(2) / 2),
    "beta-huge": (lambda a: D.Beta(a, a).entropy(), [2.0**69], stats.norm.entropy(scale=2.0**-36)),
    "poisson-huge": (lambda k: D.Poisson(k).log_prob(k), [2.0**50], stats.norm.logpdf(0, scale=2.0**25)),
    "binomial-huge": (lambda k: D.Binomial(2 * k, 0.5).log_prob(k), [2.0**51], stats.norm.logpdf(0, scale=2.0**25)),
    "beta": (lambda a, x: D.Beta(a, a).log_prob(x), [1e6, 0.5], stats.beta.logpdf(0.5, 1e6, 1e6)),
    "beta-entropy": (lambda a: D.Beta(a, a).entropy(), [1e6], stats.beta.entropy(1e6, 1e6)),
    "beta-variance": (lambda a: D.Beta(a, a).variance, [1e15], stats.beta.var(1e15, 1e15)),
    "dirichlet": (lambda x: D.Dirichlet(2e6 * x).log_prob(x), [HALF], stats.dirichlet.logpdf(HALF, 2e6 * HALF)),
    "multinomial": (
        lambda x: D.Multinomial(10**7, x).log_prob(1e7 * x),
        [HALF],
        stats.multinomial.logpmf(1e7 * HALF, 10**7, HALF),
    ),
    "lkj": (
        lambda a, x: D.LKJCholesky(2, a).log_prob(x),
        [1e6, np.eye(2)],
        stats.beta.logpdf(0.5, 1e6, 1e6) - np.log(2),
    ),
    "cauchy": (lambda x: D.Cauchy(0.0, 1.0).log_prob(x), [1e30], stats.cauchy.logpdf(1e30)),
    "cauchy-kl": (lambda s: D.Cauchy(0.0, s).kl_divergence(D.Cauchy(2 * s, s)), [1e-30], np.log(2)),
    "t": (lambda x: D.StudentT(3.0, 0.0, 1.0).log_prob(x), [1e30], stats.t.logpdf(1e30, 3)),
    "t-normal": (lambda df, x: D.StudentT(df, 0.0, 1.0).log_prob(x), [1e20, 2], stats.norm.logpdf(2)),
    "t-entropy": (lambda df: D.StudentT(df, 0.0, 1.0).entropy(), [[1e4, 1e20]], stats.t.entropy([1e4, np.inf])),
    "normal-kl": (lambda s: D.Normal(0.0, s).kl_divergence(D.Normal(0.0, 1.0)), [1e-30], np.log(1e30) - 0.5),
    "lognormal": (lambda s: D.LogNormal(-100.0, s).variance, [10], 1),
    "geometric": (lambda p: D.Geometric(p).mean, [1 - 2.0**-24], 2.0**-24),
    "categorical": (lambda x: D.Categorical(x).entropy(), [[1e9, 1e9]], np.log(2)),
    "gumbel-slope": (lambda x: paddle.grad(D.Gumbel(0.0, 1.0).cdf(x.requires_grad_()), x), [-200], 0),
    "power": (lambda x: D.PowerTransform(x * 0 + 3).forward_log_det_jacobian(x), [1e-30], np.log(3e-60)),
    "stick": (lambda x: D.StickBreakingTransform().inverse(D.StickBreakingTransform()(x)), [[20, 3]], [20, 3]),
}


@pytest.mark.parametrize("name", TABLE)
def test_formula(name):
    function, operands, wanted = TABLE[name]
    (found,) = testing.run(function, [np.array(x, "float32") for x in operands])
    assert found.dtype == "float32"
    np.testing.assert_allclose(found, wanted, 3e-6)


@pytest.mark.parametrize("transform", [D.SigmoidTransform(), D.TanhTransform()], ids=["sigmoid", "tanh"])
def test_a_log_determinant_is_smooth_at_zero(transform):
    testing.check_gradients(transform.forward_log_det_jacobian, [np.zeros(1)], order=2, modes=["eager"])


# The call, its operands, the true result, and its slopes.
SLOPES = {
    "normal-prob": (lambda s, x: D.Normal(0.0, s).prob(x), [1e-20, 1e20], 0, [0, 0]),
    "normal-kl": (
        lambda s, t: D.Normal(0.0, s).kl_divergence(D.Normal(0.0, t)),
        [1e-30, 1e20],
        114.629,
        [-1e30, 1e-20],
    ),
    "laplace-cdf": (lambda s, x: D.Laplace(0.0, s).cdf(x), [1e-30, 1e20], 1, [0, 0]),
    "laplace-kl": (
        lambda s, t: D.Laplace(4.0, s).kl_divergence(D.Laplace(0.0, t)),
        [1e-20, 1e20],
        91.1034,
        [-1e20, 1e-20],
    ),
    "cauchy": (lambda s, x: D.Cauchy(0.0, s).log_prob(x), [1e-30, 1e20], -162.326, [1e30, -2e-20]),
    "gumbel-prob": (lambda s, x: D.Gumbel(0.0, s).prob(x), [1.0, -1e4], 0, [0, 0]),
    "exponential-kl": (
        lambda a, b: D.Exponential(a).kl_divergence(D.Exponential(b)),
        [1e30, 1e-30],
        137.155,
        [1e-30, -1e30],
    ),
    "t": (lambda s, x: D.StudentT(1.0, 0.0, s).log_prob(x), [1e-30, 1e20], -162.326, [1e30, -2e-20]),
}


@pytest.mark.parametrize("name", SLOPES)
def test_slopes(name):
    function, operands, wanted, slopes = SLOPES[name]
    leaves = [paddle.to_tensor(x, stop_gradient=False) for x in operands]
    found = function(*leaves)
    assert found.dtype == paddle.float32
    np.testing.assert_allclose([found, *paddle.grad(found, leaves)], [wanted, *slopes], 1e-5)


@pytest.mark.parametrize("make", [D.Normal, D.LogNormal, lambda loc, scale: D.StudentT(3.0, loc, scale)])
def test_samples_that_carry_a_gradient_in_paddle(make):
    loc = paddle.to_tensor([0.5, 0.2], stop_gradient=False)
    drawn = make(loc, paddle.ones([2])).sample([3])
    np.testing.assert_allclose(paddle.grad(drawn, loc)[0], drawn.sum(0) if make is D.LogNormal else 3, 1e-6)


def test_a_gamma_draw_has_a_second_derivative():
    a = paddle.to_tensor([0.3, 2.0, 50.0], "float64", stop_gradient=False)
    drawn = D.Gamma(a, 1.0).rsample()
    (first,) = paddle.grad(drawn, a, create_graph=True)
    quantile, step = special.gammainc(a.numpy(), drawn.numpy()), a.numpy() * 1e-3
    before, here, after = (special.gammaincinv(a.numpy() + i * step, quantile) for i in (-1, 0, 1))
    np.testing.assert_allclose(paddle.grad(first, a)[0], (before - 2 * here + after) / step**2, 1e-3, 1e-5)
