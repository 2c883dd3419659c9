"""The functions that are a few lines over those of the other tables."""

import itertools
import operator

import numpy as np
import pytest
from op_cases import Case, each, integers, normal, uniform
from scipy import integrate, linalg, spatial, special, stats

import paddle

X, MATRIX, POSITIVE, WHOLE = normal(2, 3, 4), normal(3, 3) + 3 * np.eye(3), uniform(1.5, 3, 4), integers(0, 9, 6)
ODD = np.array([1, np.nan, np.inf, -np.inf])
LOWER, PICK = np.tril(MATRIX), np.array([[2], [0], [1]])
DIAGONAL = np.eye(3, dtype=bool)


def row(name, inputs, arguments, want, **options):
    """`arguments` follow the tensors. A name that ends in [] takes its tensors as one list."""
    function = operator.attrgetter(name.removesuffix("[]"))(paddle)

    def call(*tensors):
        return function(list(tensors), *arguments) if name.endswith("[]") else function(*tensors, *arguments)

    return Case(name, call, inputs, want=want, **{"order": 1} | options)


def like_numpy(names, inputs, *arguments, **options):
    """Each name may be followed by a colon and NumPy's."""
    for name, _, twin in (word.partition(":") for word in names.split()):
        function = operator.attrgetter(twin or name.removesuffix("[]"))(np)
        want = lambda *xs, f=function, many="[]" in name: f(xs, *arguments) if many else f(*xs, *arguments)  # noqa: E731
        yield row(name, inputs, arguments, want, **options)


def picked(x):
    return np.take_along_axis(x, PICK, 1)


CHOSEN = np.arange(3) == PICK
CASES = [
    *like_numpy("not_equal less_than:less less_equal greater_than:greater greater_equal", [WHOLE, WHOLE[::-1]]),
    *like_numpy("logical_and logical_or logical_xor bitwise_and bitwise_or", [WHOLE, WHOLE[::-1]]),
    *like_numpy("bitwise_left_shift:left_shift equal_all:array_equal", [WHOLE, WHOLE[::-1]]),
    *like_numpy("logical_not bitwise_not:invert count_nonzero all argmin numel:size", [WHOLE]),
    *like_numpy("isnan isinf isfinite isneginf isposinf isreal nansum", [ODD[:3]], order=0),
    *like_numpy("rad2deg acosh:arccosh sgn:sign clone:copy diagflat zeros_like ravel msort:sort", [POSITIVE]),
    *like_numpy("atleast_1d atleast_2d atleast_3d", [POSITIVE]),
    *like_numpy("true_divide dot vecdot:dot", [POSITIVE, normal(4)]),
    *like_numpy("nextafter allclose", [POSITIVE, normal(4)], order=0),
    *like_numpy("real", [normal(3, dtype="complex128")]),
    *like_numpy("triu trace t:transpose matrix_transpose:transpose inverse:linalg.inv", [MATRIX]),
    *like_numpy("linalg.cond", [MATRIX]),
    *like_numpy("mm:matmul", [MATRIX, normal(3, 2)]),
    *like_numpy("bmm:matmul", [X, normal(2, 4, 2)]),
    *like_numpy("mv:matmul", [MATRIX, normal(3)]),
    *like_numpy("hstack[] vstack[] dstack[] column_stack[]", [normal(3), normal(3)]),
    *like_numpy("hsplit vsplit dsplit", [X], [1]),
    *like_numpy("chunk:split", [X], 2),
    *like_numpy("permute:transpose", [X], [2, 0, 1]),
    *like_numpy("full_like", [X], 2.5, order=0),
    *like_numpy("nanquantile", [np.array([3, np.nan, 1, 2])], 0.3, order=0),
    *like_numpy("fft.fft2 fft.ifft fft.ifftn fft.rfftn fft.irfft2 fft.ihfft", [X]),
    row("isclose", [POSITIVE, POSITIVE + 0.1, np.array([0.05])], [], np.isclose, order=0, symbolic=False),
    row("ldexp", [POSITIVE, WHOLE[:4]], [], np.ldexp),
    row("gammainc", [POSITIVE, POSITIVE[::-1]], [], special.gammainc, order=0),
    row("gammaincc", [POSITIVE, POSITIVE[::-1]], [], special.gammaincc, order=0),
    row("multigammaln", [POSITIVE], [3], lambda x: special.multigammaln(x, 3)),
    row("stanh", [X], [2, 3], lambda x: 3 * np.tanh(2 * x)),
    row("softmax", [X], [1], lambda x: special.softmax(x, 1)),
    row("polar", [POSITIVE, normal(4)], [], lambda r, angle: r * np.exp(1j * angle)),
    row("as_real", [normal(3, dtype="complex128")], [], lambda z: np.stack([z.real, z.imag], 1)),
    row("add_n[]", [X, X**2], [], np.add),
    row("renorm", [MATRIX], [2, 0, 1.0], lambda x: x / np.linalg.norm(x, axis=1, keepdims=True).clip(1)),
    row("reduce_as", [X, normal(3, 1)], [], lambda x, like: x.sum((0, 2))[:, None], symbolic=False),
    row("cummin", [np.array([2.0, 1, 3])], [], lambda x: [np.array([2.0, 1, 1]), np.array([0, 1, 1])]),
    row("cumulative_trapezoid", [X], [], integrate.cumulative_trapezoid),
    row("kthvalue", [X], [2], lambda x: [np.sort(x)[..., 1], x.argsort()[..., 1]]),
    row("bucketize", [X, np.arange(3.0)], [], lambda x, edges: edges.searchsorted(x), order=0),
    row("unique_consecutive", [np.array([4, 4, 1, 4])], [], lambda x: x[1:]),
    row("histogram", [X], [5, -1, 1], lambda x: np.histogram(x, 5, (-1, 1))[0], order=0),
    row("diag_embed", [POSITIVE], [1], lambda x: np.diag(x, 1)),
    row("unflatten", [X], [2, [-1, 2]], lambda x: x.reshape(2, 3, 2, 2), symbolic=False),
    row("view_as", [X, normal(6, 4)], [], lambda x, like: x.reshape(6, 4)),
    row("expand_as", [normal(4), X], [], lambda x, like: np.broadcast_to(x, like.shape)),
    row("broadcast_tensors[]", [normal(2, 1), normal(3)], [], lambda *xs: list(np.broadcast_arrays(*xs))),
    row("cartesian_prod[]", [normal(2), normal(3)], [], lambda *xs: np.array(list(itertools.product(*xs)))),
    row("unstack", [X], [], list, symbolic=False),
    row("slice", [X], [[1, 2], [1, -3], [9, -1]], lambda x: x[:, 1:, -3:-1]),
    row("narrow", [X], [2, 1, 2], lambda x: x[..., 1:3]),
    row("crop", [X], [[1, -1, 2], [1, 1, 0]], lambda x: x[1:, 1:, :2]),
    row("shard_index", [WHOLE[:, None]], [10, 2, 1], lambda x: np.where(x >= 5, x - 5, -1)),
    row("index_select", [X, PICK[:, 0]], [1], lambda x, index: x[:, index]),
    row("index_sample", [MATRIX, PICK], [], lambda x, index: picked(x)),
    row("take_along_dim", [MATRIX, PICK], [1], lambda x, index: picked(x)),
    row("index_fill", [MATRIX, PICK[0]], [1, 9.0], lambda x, index: np.where(np.arange(3) == 2, 9, x)),
    row("masked_fill", [MATRIX, DIAGONAL], [9.0], lambda x, mask: np.where(mask, 9, x)),
    row("scatter_nd", [PICK, MATRIX], [[3, 3]], lambda index, x: x[[1, 2, 0]], symbolic=False),
    row("slice_scatter", [MATRIX, normal(1, 3)], [[0], [0], [1], [1]], lambda x, y: np.vstack([y, x[1:]])),
    row("select_scatter", [MATRIX, normal(3)], [0, 0], lambda x, y: np.vstack([y, x[1:]])),
    row("diagonal_scatter", [MATRIX, normal(3)], [], lambda x, y: np.where(DIAGONAL, y, x)),
    Case(
        "scatter_add",
        lambda x, i, y: x.scatter_add(1, i, y),
        [MATRIX, PICK, normal(3, 1)],
        want=lambda x, i, y: x + CHOSEN * y,
    ),
    Case(
        "scatter_reduce",
        lambda x, i, y: x.scatter_reduce(1, i, y, "prod"),
        [MATRIX, PICK, normal(3, 1)],
        want=lambda x, i, y: np.where(CHOSEN, x * y, x),
    ),
    Case(
        "index_put",
        lambda x, i, y: x.index_put([i, i], y),
        [MATRIX, np.arange(3), normal(3)],
        want=lambda x, i, y: np.where(DIAGONAL, y, x),
    ),
    Case(
        "multiplex",
        lambda x, y, i: paddle.multiplex([x, y], i),
        [MATRIX, LOWER, PICK % 2],
        want=lambda x, y, i: np.where(i, y, x),
    ),
    row("addmm", [normal(3), MATRIX, LOWER], [2, 3], lambda z, x, y: 2 * z + 3 * x @ y),
    row("baddbmm", [normal(3), X, normal(2, 4, 3)], [2, 3], lambda z, x, y: 2 * z + 3 * x @ y),
    row("dist", [X, normal(4)], [3], lambda x, y: np.linalg.norm((x - y).ravel(), 3)),
    row("cdist", [MATRIX, normal(2, 3)], [], spatial.distance.cdist),
    row("pdist", [MATRIX], [], spatial.distance.pdist),
    row("linalg.svdvals", [MATRIX], [], linalg.svdvals),
    row("linalg.eigvalsh", [MATRIX], [], np.linalg.eigvalsh, order=0),
    row("linalg.cholesky_solve", [normal(3, 2), LOWER], [], lambda b, x: linalg.cho_solve((x, True), b)),
    row("linalg.cholesky_inverse", [LOWER], [], lambda x: np.linalg.inv(x @ x.T)),
    row("signal.frame", [normal(7)], [3, 2, 0], lambda x: np.lib.stride_tricks.sliding_window_view(x, 3)[::2]),
    row("signal.overlap_add", [normal(2, 3)], [2, 0], lambda x: np.pad(x[0], (0, 2)) + np.pad(x[1], (2, 0))),
]


@each(CASES)
def test_function(case):
    case.check()


def test_many_long_rows_are_added_in_one_pass():
    x, index, rows = normal(50, 400), integers(-50, 50, 200), normal(200, 400)
    wanted = x.copy()
    np.add.at(wanted, index, rows)
    paddle.testing.check_output(lambda x, i, y: x.index_add(i, 0, y), [x, index, rows], wanted, modes=["eager"])


@pytest.mark.parametrize(
    "draw, model",
    [
        (lambda x: paddle.randn_like(x), stats.norm()),
        (lambda x: paddle.rand_like(x), stats.uniform()),
        (lambda x: x.normal_(2, 3), stats.norm(2, 3)),
        (lambda x: x.uniform_(2, 3), stats.uniform(2, 1)),
        (lambda x: x.log_normal_(0, 0.5), stats.lognorm(0.5)),
        (lambda x: x.bernoulli_(0.3), stats.bernoulli(0.3)),
        (lambda x: x.geometric_(0.3).ceil(), stats.geom(0.3)),
        (lambda x: x.random_(2, 9), stats.randint(2, 9)),
        (lambda x: paddle.randint_like(x, 5), stats.randint(0, 5)),
        (lambda x: paddle.poisson(x + 3), stats.poisson(3)),
        (lambda x: paddle.binomial(x + 9, x + 0.3), stats.binom(9, 0.3)),
    ],
)
def test_random_draws_have_the_right_quantiles(draw, model):
    drawn, levels = draw(paddle.zeros([20000])).numpy(), model.ppf([0.05, 0.25, 0.5, 0.75, 0.95])
    np.testing.assert_allclose((drawn[:, None] <= levels).mean(0), model.cdf(levels), atol=0.015)


def test_counts_beyond_the_data_give_nothing_at_once():
    x = paddle.ones([3])
    assert (x.diff(2**40).shape, x.combinations(2**40).shape) == ([0], [0, 2**40])


def test_a_histogram_over_an_empty_range_takes_that_of_the_data():
    assert paddle.to_tensor([0.0, 1, 2, 4]).histogram(4, 2, 2).tolist() == [1, 1, 1, 1]


def test_a_histogram_needs_a_finite_range():
    x = paddle.to_tensor([1, np.inf])
    assert x.histogram(2, 0, 4).tolist() == [1, 0]
    with pytest.raises(ValueError, match="no range"):
        x.histogram()
