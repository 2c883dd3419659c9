import numpy as np
import pytest
import scipy.linalg
from op_cases import Case, check_refusal, each, normal

import paddle
from paddle import linalg, testing
from paddle.testing.checks import finite_differences


def system(*batch, dtype="float64"):
    return normal(*batch, 3, 3, dtype=dtype) + 3 * np.eye(3)


def gram(x):
    return x @ x.conj().swapaxes(-1, -2)


def qr_magnitudes(module):
    return lambda x: [abs(part) for part in module.qr(x)]


def svd_magnitudes(x, module=linalg):
    return [abs(part) for part in module.svd(x, full_matrices=False)]


def eigh_magnitudes(x, module=linalg):
    return [abs(part) for part in module.eigh(gram(x))]


REFLECTIONS, FACTORS = scipy.linalg.qr(normal(4, 3), mode="raw")[0]
SHAPES = {"tall": normal(4, 2), "wide": normal(2, 4), "complex": normal(3, 2, dtype="complex128")}

CASES = [
    Case("inv", linalg.inv, [system(2)], want=np.linalg.inv),
    Case("solve", linalg.solve, [system(dtype="complex128"), normal(3, dtype="complex128")], want=np.linalg.solve),
    Case("det", linalg.det, [system(2)], want=np.linalg.det),
    Case("det-singular", linalg.det, [np.array([[1.0, 2.0], [2.0, 4.0]])], want=np.linalg.det, order=3),
    Case("det-nearly-singular", linalg.det, [np.arange(1, 10).reshape(3, 3) / 10], want=np.linalg.det, order=3),
    Case("det-zero", linalg.det, [np.zeros((2, 3, 3))], want=np.linalg.det, order=3),
    Case("det-rank-2", linalg.det, [gram(normal(5, 2))], want=np.linalg.det, order=4),
    Case("det-rank-1", linalg.det, [np.outer([1, 2, 4], [1, 2j, 4])], want=np.linalg.det, order=3),
    Case("det-complex", linalg.det, [system(dtype="complex128")], want=np.linalg.det, order=3),
    Case("slogdet", linalg.slogdet, [system(dtype="complex128")], want=lambda x: np.stack(np.linalg.slogdet(x))),
    Case("cholesky", lambda x: linalg.cholesky(gram(x)), [system(2)], want=lambda x: np.linalg.cholesky(gram(x))),
    Case(
        "triangular_solve",
        linalg.triangular_solve,
        [system(2), normal(3, 2)],
        {"upper": False},
        want=lambda x, y: np.linalg.inv(np.tril(x)) @ y,
    ),
    Case("eigh", eigh_magnitudes, [system(dtype="complex128")], want=lambda x: eigh_magnitudes(x, np.linalg)),
    Case(
        "eig", lambda x: [abs(z) for z in linalg.eig(x)], [system()], want=lambda x: [abs(z) for z in np.linalg.eig(x)]
    ),
    *[Case(f"svd-{n}", svd_magnitudes, [x], want=lambda x: svd_magnitudes(x, np.linalg)) for n, x in SHAPES.items()],
    *[Case(f"qr-{n}", qr_magnitudes(linalg), [x], want=qr_magnitudes(np.linalg)) for n, x in SHAPES.items()],
    *[
        Case(f"lu-{n}", lambda x: linalg.lu(x)[0], [x], want=lambda x: scipy.linalg.lu_factor(x)[0])
        for n, x in SHAPES.items()
    ],
    Case(
        "lu_solve", lambda x, b: linalg.lu_solve(b, *linalg.lu(x)), [normal(3, 3), normal(3, 2)], want=np.linalg.solve
    ),
    Case("pinv", linalg.pinv, [normal(4, 2)], want=np.linalg.pinv),
    Case("pinv-wide", linalg.pinv, [normal(2, 2, 3, dtype="complex128")], want=np.linalg.pinv),
    Case("pinv-orthogonal", linalg.pinv, [np.eye(3, 2)], want=np.linalg.pinv),
    Case("pinv-hermitian", lambda x: linalg.pinv(x + x.T, hermitian=True), [np.eye(2) / 2], want=lambda x: 2 * x),
    *[
        Case(f"pinv-truncated-{name}", linalg.pinv, [x], {"rcond": 0.99}, want=lambda x: np.linalg.pinv(x, 0.99))
        for name, x in SHAPES.items()
    ],
    Case(
        "lstsq",
        lambda x, y: linalg.lstsq(x, y)[0],
        [normal(4, 2), normal(4, 3)],
        want=lambda x, y: np.linalg.pinv(x) @ y,
    ),
    Case("matrix_rank", linalg.matrix_rank, [gram(normal(4, 2))], want=lambda x: np.int64(2), order=0),
    Case("matrix_power", linalg.matrix_power, [system()], {"n": -5}, want=lambda x: np.linalg.matrix_power(x, -5)),
    Case("matrix_exp", linalg.matrix_exp, [normal(3, 3)], want=scipy.linalg.expm),
    Case(
        "multi_dot",
        lambda *xs: linalg.multi_dot(xs),
        [normal(3), normal(3, 4), normal(4, 2)],
        want=lambda *xs: np.linalg.multi_dot(xs),
    ),
    Case(
        "householder",
        linalg.householder_product,
        [REFLECTIONS, FACTORS],
        want=lambda x, tau: scipy.linalg.lapack.dorgqr(x, tau)[0],
        symbolic=False,
    ),
    Case("cov", linalg.cov, [normal(3, 5)], want=np.cov),
    Case("corrcoef", linalg.corrcoef, [normal(3, 5)], want=np.corrcoef),
    *[
        Case(
            f"norm-{p}-{axis}",
            linalg.norm,
            [normal(2, 3, 4)],
            {"p": p, "axis": axis},
            want=lambda x, p=p, axis=axis: np.linalg.norm(x, p, axis),
        )
        for p, axis in [(2, 1), (0.5, 1), (-np.inf, 0), (0, 2), ("nuc", (0, 2)), (1, (2, 1)), (-2, (0, 1))]
    ],
]


@each(CASES)
def test_function(case):
    case.check()


@pytest.mark.parametrize("scale", [1e-25, 1e25])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: svd_magnitudes(x)[0][0],
        lambda x: linalg.lstsq(x[:, :2], x[:, 2:])[0],
        lambda x: linalg.corrcoef(x)[0],
        lambda x: x.norm(-20, 1) / x.norm(1.5, 1),
    ],
)
def test_what_no_scale_changes_is_right_at_any(function, scale):
    x = np.array([[2, 0.5, -1], [0.3, 3, 1], [-0.7, 0.2, 5]])
    (value,) = testing.run(function, [x])
    (slope,) = finite_differences(function, [x], [np.ones_like(value)], [0], 1e-6)
    scaled = paddle.to_tensor(x * scale, "float32", stop_gradient=False)
    found = function(scaled)
    np.testing.assert_allclose(found, value, 1e-4)
    np.testing.assert_allclose(paddle.grad(found, scaled)[0].numpy() * scale, slope, 1e-3, 1e-5)


def test_the_norm_of_zero_has_a_zero_gradient():
    x = paddle.zeros([2], requires_grad=True)
    assert paddle.grad(x.norm(), x)[0].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: linalg.inv(paddle.ones([2, 3])), "square"),
        (lambda: linalg.inv(paddle.ones([2, 2])), "singular"),
        (lambda: linalg.svdvals(paddle.full([3, 3], np.inf)), "infinity"),
        (lambda: linalg.cholesky(-paddle.eye(2)), "positive definite"),
        (lambda: linalg.lu_unpack(paddle.eye(2), paddle.to_tensor([3, 1]))[0], "pivots"),
    ],
)
def test_bad_input(call, words):
    check_refusal(call, ValueError, words)
