import itertools

import numpy as np
import pytest
from op_cases import Case, check_refusal, each, integers, normal, uniform
from scipy import integrate, linalg, special

import paddle


def case(name, want, *inputs, order=2, symbolic=True, **options):
    function = getattr(paddle, name.partition("-")[0])
    return Case(name, function, list(inputs) or [normal(2, 3, 4)], options, want, order, symbolic)


def listed(name, want, *inputs, **options):
    return Case(name, lambda *xs: getattr(paddle, name)(list(xs), **options), list(inputs), want=lambda *xs: want(xs))


def joined(ufunc, x, index, values):
    out = x.copy()
    ufunc.at(out, index, values)
    return out


def assigned(x, index, values):
    out = x.copy()
    out[index] = values
    return out


ROWS = np.array([2, 0, 2])
ALONG = np.array([[0, 0], [2, 1]])
AT_ALONG = (np.arange(2)[:, None], ALONG)
WITH_ZEROS = np.array([[2.0, 0.0, 3.0, 0.5], [0.0, 4.0, 0.0, 2.0]])
WITH_NAN = np.array([[1.0, np.nan, 3.0, 8.0], [4.0, 2.0, 7.0, 5.0]])
TIES = np.tile(np.array([3, 1, 3, 2], "float32"), 300)

CASES = [
    case("sum", lambda x: x.sum((0, 2)), axis=[0, -1]),
    case("sum-0d", np.sum, normal(), axis=0),
    case("sum-empty", lambda x: x.sum(0), normal(0, 3), axis=0),
    case("sum-half", lambda x: np.full(2, 4096, "float16"), np.ones((4096, 2), "float16"), axis=0, order=0),
    case("mean", lambda x: x.mean(1, keepdims=True), axis=1, keepdim=True),
    case("prod", lambda x: x.prod(1), WITH_ZEROS, axis=1),
    case("max", lambda x: x.max(1), axis=1),
    case("amin", np.min),
    case("logsumexp", lambda x: special.logsumexp(x, 1), axis=1),
    case("var", lambda x: x.var(1, ddof=1), axis=1),
    case("std", np.std, unbiased=False),
    case("nanmean", lambda x: np.nanmean(x, 1), WITH_NAN, axis=1, order=0),
    case("median", lambda x: np.median(x, 2), axis=2),
    case("median-nan", lambda x: np.median(x, 1), WITH_NAN, axis=1, order=0),
    case("nanmedian", lambda x: np.nanmedian(x, 1), WITH_NAN, axis=1, order=0),
    case("quantile", lambda x: np.quantile(x, [0.2, 0.7], (0, 2)), q=[0.2, 0.7], axis=[0, 2]),
    case("cumsum", lambda x: x.cumsum(1), axis=1),
    case("cumprod", lambda x: x.cumprod(1), dim=1),
    case("cumprod-zeros", lambda x: x.cumprod(1), WITH_ZEROS, dim=1, order=3),
    case("logcumsumexp", lambda x: np.logaddexp.accumulate(x, 1), axis=1),
    case("cummax", lambda x: [np.array([1.0, 3, 3]), np.array([0, 1, 1])], np.array([1.0, 3, 2])),
    case("diff", lambda x: np.diff(x, 2), n=2),
    case("trapezoid", lambda x: integrate.trapezoid(x, dx=0.5), dx=0.5),
    case("reshape", lambda x: x.reshape(2, 12), shape=[0, -1]),
    case("flatten", lambda x: x.reshape(6, 4), stop_axis=1),
    case("transpose", lambda x: x.transpose(2, 0, 1), perm=[2, 0, 1]),
    case("moveaxis", lambda x: np.moveaxis(x, (0, 1), (2, 0)), source=(0, 1), destination=(2, 0)),
    case("unsqueeze", lambda x: x[None, ..., None], axis=[0, -1]),
    case("squeeze", lambda x: x[0], normal(1, 3, 1), axis=[0, 1], symbolic=False),
    case("expand", lambda x: np.broadcast_to(x, (2, 3, 4)), normal(3, 1), shape=[2, -1, 4]),
    case("tile", lambda x: np.tile(x, (2, 1)), repeat_times=[2, 1]),
    case("flip", lambda x: x[:, ::-1], axis=1),
    case("roll", lambda x: np.roll(x, (1, -5), (0, 2)), shifts=(1, -5), axis=(0, 2)),
    case("rot90", lambda x: np.rot90(x, 3, (1, 2)), k=3, axes=(1, 2)),
    case("split", lambda x: np.split(x, [1], 2), num_or_sections=[1, -1], axis=2),
    case("tensor_split", lambda x: np.array_split(x, 3, 2), num_or_indices=3, axis=2),
    case("unbind", list, symbolic=False),
    case("strided_slice", lambda x: x[:, :, 3:0:-2], axes=[2], starts=[3], ends=[0], strides=[-2]),
    case("unfold", lambda x: np.stack([x[:3], x[2:]]), normal(5), axis=0, size=3, step=2),
    case("as_strided", lambda x: np.stack([x[1:3], x[2:4]]), normal(5), shape=[2, 2], stride=[1, 1], offset=8),
    case("as_complex", lambda x: x[:, 0] + 1j * x[:, 1], normal(3, 2), symbolic=False),
    case("repeat_interleave", lambda x, n: x.repeat(n, 1), normal(2, 3), ROWS, axis=1),
    case("tril", lambda x: np.tril(x, 1), diagonal=1),
    case("diagonal", lambda x: x.diagonal(-1, 1, 2), offset=-1, axis1=1, axis2=2),
    case("diag", lambda x: np.diag(x, 1), normal(3), offset=1),
    listed("concat", lambda xs: np.concatenate(xs, 1), normal(2, 1), normal(2, 3), axis=1),
    listed("stack", lambda xs: np.stack(xs, -1), normal(2), normal(2), axis=-1),
    listed("block_diag", lambda xs: linalg.block_diag(*xs), normal(2, 3), normal(2)),
    listed("meshgrid", lambda xs: list(np.meshgrid(*xs, indexing="ij")), normal(2), normal(3)),
    case("gather", lambda x, i: x[:, i], normal(2, 3), ROWS, axis=1),
    case("gather_nd", lambda x, i: x[i[:, 0], i[:, 1]], normal(3, 2, 4), ALONG, symbolic=False),
    case("take_along_axis", lambda x, i: np.take_along_axis(x, i, 1), normal(2, 3), ALONG, axis=1),
    case("masked_select", lambda x, m: x[m], normal(2, 3), normal(2, 3) > 0),
    case("masked_scatter", lambda x, m, v: assigned(x, m, v[:2]), normal(3), ROWS > 0, normal(4)),
    case("scatter", assigned, normal(4, 2), ROWS, normal(3, 2)),
    case("scatter_nd_add", lambda x, i, v: joined(np.add, x, ROWS, v), normal(4, 2), ROWS[:, None], normal(3, 2)),
    *[
        case(
            f"put_along_axis-{reduce}",
            lambda x, i, v, ufunc=ufunc: joined(ufunc, x, AT_ALONG, v),
            *(normal(2, 3), ALONG, normal(2, 2)),
            axis=1,
            reduce=reduce,
        )
        for reduce, ufunc in {"add": np.add, "mul": np.multiply, "amax": np.maximum}.items()
    ],
    Case(
        "index_add-long-rows",
        lambda x, i, v: x.index_add(i, 0, v),
        [normal(4, 16), integers(0, 3, 20), normal(20, 16)],
        want=lambda x, i, v: joined(np.add, x, i, v),
    ),
    case("argmax", lambda x: x.argmax(1), axis=1, order=0),
    case("sort", lambda x: -np.sort(-x, 1), axis=1, descending=True),
    case("argsort-ties", lambda x: np.argsort(-x, kind="stable"), TIES, descending=True, order=0),
    case("topk", lambda x: [np.sort(x)[:3], np.argsort(x)[:3]], normal(2000), k=3, largest=False, order=0),
    case("topk-ties", lambda x: [x[[0, 2]], np.array([0, 2])], TIES, k=2, order=0),
    case("mode", lambda x: [np.array(2), np.array(3)], np.array([5, 2, 5, 2, 1])),
    case("nonzero", np.argwhere, integers(0, 2, 3, 4)),
    case(
        "unique",
        lambda x: np.unique(x, True, True, True),
        integers(0, 5, 9),
        return_index=True,
        return_inverse=True,
        return_counts=True,
    ),
    case(
        "searchsorted",
        lambda s, v: np.stack([np.searchsorted(*pair, "right") for pair in zip(s, v)]),
        *(np.sort(integers(0, 9, 2, 5)), integers(0, 9, 2, 7)),
        right=True,
    ),
    case("histogram", lambda x: np.histogram(x, 4)[0], normal(50), bins=4, order=0),
    case("bincount", np.bincount, integers(0, 5, 9)),
    case("matmul", lambda x, y: x @ y.T, normal(2, 3, 4), normal(5, 4), transpose_y=True),
    case("inner", np.inner, normal(2, 3), normal(4, 3)),
    case("kron", np.kron, normal(2, 3), normal(2)),
    case("cross", np.cross, normal(2, 3), normal(2, 3), axis=1),
    case("vander", np.vander, uniform(1, 2, 3)),
    case(
        "tensordot",
        lambda x, y: np.tensordot(x, y, ([0, 2], [1, 0])),
        normal(2, 3, 4),
        normal(4, 2),
        axes=[[0, 2], [1, 0]],
    ),
    Case("einsum-spread", lambda x: paddle.einsum("i->ii", x), [normal(3)], want=np.diag),
    case("combinations", lambda x: np.array(list(itertools.combinations(x, 3))), normal(5), r=3),
    *[
        Case(
            f"einsum-{equation}",
            lambda *xs, equation=equation: paddle.einsum(equation, *xs),
            [normal(*shape) for shape in shapes],
            want=lambda *xs, equation=equation: np.einsum(equation, *xs),
        )
        for equation, shapes in {
            "ii": [(3, 3)],
            "...ij,...jk": [(2, 1, 3, 4), (5, 4, 2)],
            "ab,bc,cd,b->da": [(2, 3), (3, 4), (4, 2), (3,)],
            "ij,ij->j": [(1, 3), (2, 3)],
        }.items()
    ],
]


@each(CASES)
def test_function(case):
    case.check()


@each(CASES[::5])
def test_generated_kernels_agree(case):
    case.check_compiled()


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: x.reshape([4]), ValueError, "6 elements"),
        (lambda x: x.sum(2), ValueError, "axis 2"),
        (lambda x: x.split(2, 1), ValueError, "equal parts"),
        (lambda x: x.topk(4), ValueError, "k=4"),
        (lambda x: x.tensor_split(2**40), ValueError, "parts"),
        (lambda x: x.renorm(0, 0, 1.0), ValueError, "positive"),
        (lambda x: x[0].vander(1.5), TypeError, "integers"),
        (lambda x: x @ x, ValueError, "3 columns"),
        (lambda x: x.gather(paddle.to_tensor([2])), IndexError, "index 2"),
        (lambda x: x.as_strided([9], [1]), ValueError, "outside"),
        (lambda x: paddle.einsum("ij->k", x), ValueError, "label an operand"),
    ],
)
def test_bad_input(call, error, words):
    check_refusal(lambda: call(paddle.ones([2, 3])), error, words)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_a_program_can_be_fed_an_axis(axis):
    def function(x, axis):
        return x.cumsum(axis), paddle.concat([x, x], axis), x.unsqueeze(axis)

    x = normal(2, 3)
    expected = x.cumsum(axis), np.concatenate([x, x], axis), np.expand_dims(x, axis)
    paddle.testing.check_output(function, [x, np.array([axis])], expected, modes=["static"])


def test_a_fed_axis_that_is_out_of_range_raises():
    with pytest.raises(IndexError, match="axis of cumsum"):
        paddle.testing.run(paddle.cumsum, [normal(2, 3), np.array(2)], "static")
