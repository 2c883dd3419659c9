"""Each distribution against SciPy's."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import paddle
from paddle import distribution as D
from paddle import testing

COVARIANCE = np.array([[2.0, 0.6], [0.6, 1.0]])
# The class, two sets of parameters, SciPy's distribution, and a point.
TABLE = [
    (D.Normal, (0.5, 2.0), (-1.0, 1.5), stats.norm, 1.2),
    (D.LogNormal, (0.2, 0.5), (0.0, 0.7), lambda m, s: stats.lognorm(s, scale=np.exp(m)), 1.2),
    (D.Uniform, (0.0, 2.0), (-1.0, 3.0), lambda a, b: stats.uniform(a, b - a), 1.2),
    (D.Beta, (2.0, 3.0), (1.5, 1.2), stats.beta, 0.3),
    (D.Gamma, (2.5, 2.0), (1.5, 0.7), lambda a, r: stats.gamma(a, scale=1 / r), 1.2),
    (D.Chi2, (5.0,), (3.0,), stats.chi2, 1.2),
    (D.Exponential, (2.0,), (0.5,), lambda r: stats.expon(scale=1 / r), 1.2),
    (D.Laplace, (0.5, 2.0), (0.0, 1.0), stats.laplace, -1.2),
    (D.Cauchy, (0.5, 2.0), (0.0, 1.0), stats.cauchy, -1.2),
    (D.Gumbel, (0.5, 2.0), None, stats.gumbel_r, 1.2),
    (D.StudentT, (7.0, 0.5, 2.0), None, stats.t, 1.2),
    (
        D.ContinuousBernoulli,
        (0.2,),
        (0.4,),
        lambda p: stats.truncexpon(-special.logit(p), scale=-1 / special.logit(p)),
        0.3,
    ),
    (D.Bernoulli, (0.3,), (0.6,), stats.bernoulli, 1.0),
    (D.Binomial, (9.0, 0.3), (12.0, 0.6), stats.binom, 4.0),
    (D.Poisson, (3.5,), (2.0,), stats.poisson, 4.0),
    (D.Poisson, (150.0,), (140.0,), stats.poisson, 160.0),
    (D.Geometric, (0.3,), (0.6,), lambda p: stats.geom(p, loc=-1), 4.0),
]
each = pytest.mark.parametrize("kind, first, second, model, point", TABLE, ids=[row[0].__name__ for row in TABLE])


def wide(*values):
    return [paddle.to_tensor(np.asarray(value, "float64")) for value in values]


def log_density(frozen):
    return getattr(frozen, "logpmf" if hasattr(frozen.dist, "pmf") else "logpdf")


@each
def test_formulas_in_every_mode(kind, first, second, model, point):
    frozen, moments = model(*first), kind is not D.Cauchy

    def formulas(x, *parameters):
        d = kind(*parameters)
        return [d.log_prob(x), d.entropy(), *([d.mean, d.variance] if moments else [])]

    wanted = [log_density(frozen)(point), frozen.entropy(), *([frozen.mean(), frozen.var()] if moments else [])]
    for mode in ("eager", "static", "symbolic"):
        found = testing.run(formulas, [np.full(2, value) for value in (point, *first)], mode)
        np.testing.assert_allclose(found, np.repeat(np.array(wanted, float)[:, None], 2, 1), 1e-7)
    if hasattr(kind, "cdf"):
        np.testing.assert_allclose(kind(*wide(*first)).cdf(*wide(point)), frozen.cdf(point))


@pytest.mark.parametrize("kind, first, second, model, point", [row for row in TABLE if row[2]])
def test_divergence(kind, first, second, model, point):
    p, q = model(*first), model(*second)
    ends = {} if kind is D.Cauchy else {"lb": p.ppf(1e-12), "ub": p.ppf(1 - 1e-12)}
    wanted = p.expect(lambda x: log_density(p)(x) - log_density(q)(x), **ends)
    np.testing.assert_allclose(D.kl_divergence(kind(*wide(*first)), kind(*wide(*second))), wanted, 1e-5)


@each
def test_samples_have_the_right_quantiles(kind, first, second, model, point):
    drawn, frozen = kind(*first).sample([20000]).numpy().ravel(), model(*first)
    levels = frozen.ppf([0.05, 0.25, 0.5, 0.75, 0.95])
    np.testing.assert_allclose((drawn[:, None] <= levels).mean(0), frozen.cdf(levels), atol=0.015)


@pytest.mark.parametrize("make, slope", [(lambda a: D.Gamma(a, 2.0), 0.5), (lambda a: D.Beta(a, 2.0), 2 / 2.7**2)])
def test_rsample_has_the_gradient_of_the_mean(make, slope):
    alpha = paddle.to_tensor(0.7, stop_gradient=False)
    make(alpha).rsample([20000]).mean().backward()
    assert alpha.grad.item() == pytest.approx(slope, rel=0.03)


def test_tiny_concentrations_still_give_probabilities():
    drawn = D.Dirichlet(paddle.full([3], 1e-4)).sample([100])
    np.testing.assert_allclose(drawn.sum(-1), 1, 1e-5)


@pytest.mark.parametrize("probs", [0.4995, 0.5, 0.5011])
def test_continuous_bernoulli_near_one_half(probs):
    d, x = D.ContinuousBernoulli(*wide(probs)), np.linspace(0, 1, 101)
    density = d.prob(*wide(x)).numpy()
    assert integrate.simpson(density, x=x) == pytest.approx(1, abs=1e-10)
    assert integrate.simpson(density * x, x=x) == pytest.approx(d.mean.item(), abs=1e-10)
    np.testing.assert_allclose(d.icdf(d.cdf(*wide(x))), x, atol=1e-9)


@pytest.mark.parametrize(
    "make, frozen, point",
    [
        (lambda: D.Dirichlet(*wide([1.5, 2, 3])), stats.dirichlet([1.5, 2, 3]), [0.2, 0.3, 0.5]),
        (lambda: D.Multinomial(6, *wide([1, 1, 2])), stats.multinomial(6, [0.25, 0.25, 0.5]), [1, 2, 3]),
        *[
            (
                lambda k=key, m=matrix: D.MultivariateNormal(*wide([1, 2]), **{k: wide(m)[0]}),
                stats.multivariate_normal([1, 2], COVARIANCE),
                [0, 1],
            )
            for key, matrix in [
                ("covariance_matrix", COVARIANCE),
                ("precision_matrix", np.linalg.inv(COVARIANCE)),
                ("scale_tril", np.linalg.cholesky(COVARIANCE)),
            ]
        ],
    ],
)
def test_distributions_of_vectors(make, frozen, point):
    d = make()
    np.testing.assert_allclose(d.log_prob(*wide(point)), (getattr(frozen, "logpmf", None) or frozen.logpdf)(point))
    np.testing.assert_allclose(d.entropy(), frozen.entropy())
    drawn = d.sample([20000])
    np.testing.assert_allclose([drawn.mean(0), drawn.var(0)], [d.mean, d.variance], 0.05)


def test_categorical_draws_by_softmax():
    logits = np.array([[0.0, 1.0, 2.0], [1.0, -np.inf, 0.0]])
    d = D.Categorical(logits)
    shares = (d.sample([10000]).numpy()[..., None] == np.arange(3)).mean(0)
    np.testing.assert_allclose(shares, special.softmax(logits, 1), atol=0.02)
    np.testing.assert_allclose(d.entropy(), stats.entropy(special.softmax(logits, 1), axis=1))


@pytest.mark.parametrize("method", ["onion", "cvine"])
def test_lkj_correlations_have_their_beta_marginal(method):
    lower = D.LKJCholesky(4, 2.0, method).sample([10000]).numpy()
    matrices = lower @ lower.swapaxes(1, 2)
    np.testing.assert_allclose(np.diagonal(matrices, 0, 1, 2), 1, 1e-5)
    np.testing.assert_allclose(matrices.var(0)[np.tril_indices(4, -1)], 1 / 7, 0.06)


def test_lkj_density_of_one_correlation():
    found = D.LKJCholesky(2, *wide(2.5)).prob(*wide([[1, 0], [0.6, 0.8]]))
    np.testing.assert_allclose(found, stats.beta(2.5, 2.5).pdf(0.8) / 2)


def test_a_family_derives_entropy_and_divergence():
    class Waiting(D.ExponentialFamily):
        _mean_carrier_measure = 0
        _natural_parameters = property(lambda self: (-self.rate,))

        def __init__(self, rate):
            super().__init__(rate.shape)
            self.rate = rate

        def _log_normalizer(self, x):
            return -paddle.log(-x)

    p, q = map(Waiting, wide([2.0], [0.5]))
    np.testing.assert_allclose(p.entropy(), [stats.expon(scale=0.5).entropy()])
    np.testing.assert_allclose(D.kl_divergence(p, q), [np.log(4) - 0.75])


@pytest.mark.parametrize(
    "make",
    [
        D.ExpTransform,
        D.SigmoidTransform,
        D.TanhTransform,
        D.StickBreakingTransform,
        lambda: D.PowerTransform(*wide(3.0)),
        lambda: D.IndependentTransform(D.AffineTransform(*wide(1.0, -2.0)), 1),
        lambda: D.ChainTransform([D.TanhTransform(), D.StickBreakingTransform()]),
        lambda: D.StackTransform([D.ExpTransform(), D.TanhTransform(), D.SigmoidTransform()]),
    ],
)
def test_transforms_invert_and_stretch(make):
    transform, x = make(), np.array([0.3, 0.8, 1.1])
    np.testing.assert_allclose(transform.inverse(transform(*wide(x))), x)
    slopes = [(transform(*wide(x + step)) - transform(*wide(x - step))).numpy()[:3] / 2e-6 for step in 1e-6 * np.eye(3)]
    np.testing.assert_allclose(transform.forward_log_det_jacobian(*wide(x)).sum(), np.linalg.slogdet(slopes)[1], 1e-6)


def test_a_scalar_stretch_counts_for_each_element_of_an_event():
    base = D.Independent(D.Normal(np.zeros(3), 1.0), 1)
    d = D.TransformedDistribution(base, [D.AffineTransform(*wide(1.0, 2.0))])
    np.testing.assert_allclose(d.log_prob(*wide([0, 1, 2])), stats.norm(1, 2).logpdf([0, 1, 2]).sum())


@pytest.mark.parametrize(
    "call, error, words",
    [
        (lambda: D.Normal("0", 1), TypeError, "loc must be a number"),
        (lambda: D.Normal([0, 1], [1, 2, 3]), ValueError, "do not broadcast"),
        (lambda: D.Normal(0, 1).sample(3), TypeError, "must be a sequence"),
        (lambda: D.Chi2(-1.0), ValueError, "df must be positive"),
        (lambda: D.kl_divergence(D.Normal(0, 1), D.Beta(1, 1)), NotImplementedError, "register_kl"),
        (lambda: D.Poisson(1.0).rsample(), NotImplementedError, "reparameterized"),
    ],
)
def test_refusals(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_a_uniform_distribution_whose_bounds_cross_has_no_density():
    found = paddle.distribution.Uniform([0.0, 2.0], [1.0, 1.0]).log_prob(paddle.to_tensor(5.0))
    np.testing.assert_array_equal(found, [-np.inf, np.nan])
