"""Sparse functions against their dense twins."""

import copy
import pickle

import numpy as np
import pytest
from op_cases import Case, check_refusal, each, normal, uniform
from scipy import special

import paddle
from paddle import sparse
from paddle.sparse.nn import functional as F

A, B, C = (uniform(0, 1, *shape) < 0.5 for shape in [(2, 3, 4), (2, 3, 4), (2, 4, 3)])
A[:, :, 0] = True
IMAGE = uniform(0, 1, 1, 3, 4, 4, 1) < 0.3


def thin(x, mask, csr=False):
    pattern = paddle.to_tensor(mask).to_sparse_csr() if csr else paddle.to_tensor(mask).to_sparse_coo(mask.ndim)
    return sparse.mask_as(x, pattern)


def cases(csr):
    def case(name, function, masks, want, extra=()):
        def call(*xs):
            return function(*[thin(x, mask, csr) for x, mask in zip(xs, masks)], *xs[len(masks) :]).to_dense()

        def wanted(*xs):
            return want(*[x * mask for x, mask in zip(xs, masks)], *xs[len(masks) :])

        return Case(
            f"{name}-{csr=}", call, [*[normal(*mask.shape) for mask in masks], *extra], want=wanted, symbolic=False
        )

    return [
        case("tanh", sparse.tanh, [A], np.tanh),
        case("add", sparse.add, [A, B], np.add),
        case("subtract", sparse.subtract, [A, B], np.subtract),
        case("multiply", sparse.multiply, [A, B], np.multiply),
        case("multiply-dense", sparse.multiply, [A], np.multiply, [normal(3, 1)]),
        case("transpose", lambda x: sparse.transpose(x, [2, 0, 1]), [A], lambda x: x.transpose(2, 0, 1)),
        case("reshape", lambda x: sparse.reshape(x, [-1, 6]), [A], lambda x: x.reshape(-1, 6)),
        case("slice", lambda x: sparse.slice(x, [1, -1], [-2, 1], [9, 3]), [A], lambda x: x[:, -2:, 1:3]),
        case("sum", lambda x: sparse.sum(x, 1), [A], lambda x: x.sum(1)),
        case("sum-all", lambda x: sparse.sum(x, keepdim=True), [A], lambda x: x.sum(keepdims=True)),
        case("matmul", sparse.matmul, [A], np.matmul, [normal(2, 4, 2)]),
        case("matmul-right", lambda y, x: sparse.matmul(x, y), [A], lambda y, x: x @ y, [normal(2, 2, 3)]),
        case("matmul-complex", sparse.matmul, [A], np.matmul, [normal(2, 4, 2, dtype="complex128")]),
        case("matmul-sparse", sparse.matmul, [A, C], np.matmul),
        case("mv", sparse.mv, [A[0]], np.matmul, [normal(4)]),
        case(
            "addmm",
            lambda x, y, z: sparse.addmm(z, x, y, 2, 3),
            [A, C],
            lambda x, y, z: 2 * z + 3 * x @ y,
            [normal(2, 3, 3)],
        ),
        case(
            "masked",
            lambda x, y: sparse.masked_matmul(x, y, thin(x @ y, A, csr)),
            [],
            lambda x, y: (x @ y) * A,
            [normal(2, 3, 2), normal(2, 2, 4)],
        ),
        case("softmax", F.softmax, [A], lambda x: special.softmax(np.where(A, x, -np.inf), -1)),
    ]


@each(cases(False) + cases(True)[:10:3])
def test_functions(case):
    case.check()


def voxels(x):
    pattern = paddle.to_tensor(np.repeat(IMAGE, 2, -1)).to_sparse_coo(4)
    return sparse.mask_as(x, pattern)


@pytest.mark.parametrize("options", [{}, {"stride": 2, "padding": 1}, {"dilation": [1, 2, 1], "padding": "SAME"}])
def test_convolution_and_its_gradients(options):
    x, weight = (paddle.to_tensor(z, stop_gradient=False) for z in (normal(1, 3, 4, 4, 2), normal(2, 2, 3, 2, 3)))
    if options.get("padding") == "SAME":
        options = options | {"padding": [0, 1, 1, 1, 1, 1]}
    found = F.conv3d(voxels(x), weight, **options).to_dense()
    wanted = paddle.nn.functional.conv3d(x * IMAGE, weight.transpose([4, 3, 0, 1, 2]), data_format="NDHWC", **options)
    np.testing.assert_allclose(found, wanted, atol=1e-12)
    for ours, theirs in zip(*[paddle.grad(out.square(), [x, weight]) for out in (found, wanted)]):
        np.testing.assert_allclose(ours, theirs, atol=1e-10)


def test_submanifold_convolution_keeps_the_pattern():
    x, layer = paddle.randn([1, 3, 4, 4, 2]), sparse.nn.SubmConv3D(2, 3, 3)
    weight = layer.weight.transpose([4, 3, 0, 1, 2])
    wanted = paddle.nn.functional.conv3d(x * IMAGE, weight, padding=1, data_format="NDHWC") * IMAGE
    np.testing.assert_allclose(layer(voxels(x)).to_dense(), wanted, atol=1e-5)


def test_pooling_and_normalization_see_only_entries():
    x = normal(1, 3, 4, 4, 2)
    windows = np.where(IMAGE, x, -np.inf).reshape(1, 1, 3, 2, 2, 2, 2, 2).max((2, 4, 6))
    found = sparse.nn.MaxPool3D([3, 2, 2])(voxels(paddle.to_tensor(x)))
    np.testing.assert_array_equal(found.to_dense(), np.where(np.isinf(windows), 0, windows))
    values = sparse.nn.BatchNorm(2)(voxels(paddle.to_tensor(x, "float32"))).values().numpy()
    np.testing.assert_allclose([values.mean(0), values.std(0)], [[0, 0], [1, 1]], atol=1e-4)


def test_attention():
    q, k, v = (normal(1, 2, 3, 5) for _ in range(3))
    mask, padding = A[:, :, :3], np.array([[1.0, 1.0, 0.0]])
    logits = np.where(mask & (padding != 0), q @ k.swapaxes(2, 3) / np.sqrt(5), -np.inf)
    tensors = map(paddle.to_tensor, (q, k, v))
    found = F.attention(*tensors, paddle.to_tensor(mask).to_sparse_csr(), paddle.to_tensor(padding))
    np.testing.assert_allclose(found, special.softmax(logits, -1) @ v)


def test_dense_axes_move_with_their_entries():
    dense = normal(2, 3, 4) * A[..., 1:2]
    x = paddle.to_tensor(dense).to_sparse_coo(2)
    np.testing.assert_array_equal(sparse.transpose(x, [2, 0, 1]).to_dense(), dense.transpose(2, 0, 1))
    np.testing.assert_array_equal(sparse.reshape(x, [3, 8]).to_dense(), dense.reshape(3, 8))
    assert sparse.reshape(x, [6, 4]).dense_dim() == 1
    np.testing.assert_allclose(sparse.sum(x, [0, 2]).to_dense(), dense.sum((0, 2)))
    np.testing.assert_array_equal((x + x.to_sparse_csr()).to_dense(), 2 * dense)


def test_repeated_entries_are_one_element():
    x = sparse.sparse_coo_tensor([[1, 0, 1]], [1.0, 2.0, 3.0], stop_gradient=False)
    squared = sparse.square(x)
    assert squared.to_dense().tolist() == [4.0, 16.0]
    assert paddle.grad(squared, x, retain_graph=True)[0].values().tolist() == [8.0, 4.0, 8.0]
    squared.backward(sparse.sparse_coo_tensor([[1]], [1.0], [2]))
    assert x.grad.values().tolist() == [8.0, 0.0, 8.0]


def test_a_huge_matrix_is_never_dense():
    size = 10**6
    x = sparse.sparse_coo_tensor([[0, size - 1], [size - 1, 5]], [2.0, 3.0], [size, size])
    product = sparse.matmul(sparse.add(x, sparse.transpose(x, [1, 0])).to_sparse_csr(), x)
    assert product.to_sparse_coo(2).indices().tolist() == [[0, 5, size - 1], [5, 5, size - 1]]
    assert sparse.mv(x, paddle.ones([size])).sum().item() == 5


def test_no_entries():
    x = paddle.zeros([2, 2]).to_sparse_csr()
    assert x.crows().tolist() == [0, 0, 0]
    for result in (x @ x, x * x, x + x, F.softmax(x), x @ paddle.ones([2, 2])):
        assert not result.to_dense().any()


def test_principal_components():
    dense = normal(12, 4) * (uniform(0, 1, 12, 4) < 0.6)
    u, s, v = sparse.pca_lowrank(paddle.to_tensor(dense).to_sparse_coo(2), 4)
    np.testing.assert_allclose((u * s) @ v.T, dense - dense.mean(0), atol=1e-10)


def test_batched_csr_copies_and_prints():
    x = sparse.sparse_csr_tensor([0, 1, 1, 0, 0, 1], [1, 0], [5, 7])
    for twin in (x, copy.deepcopy(x), pickle.loads(pickle.dumps(x))):
        assert twin.to_dense().tolist() == [[[0, 5], [0, 0]], [[0, 0], [7, 0]]]
    assert "crows=[0, 1, 1, 0, 0, 1]" in repr(x)


@pytest.mark.parametrize(
    "call, error, words",
    [
        (lambda: sparse.sparse_coo_tensor([[0, 5]], [1, 2], [3]).to_dense(), ValueError, r"entry at \[5\]"),
        (lambda: sparse.sparse_coo_tensor([[0.5]], [1]), TypeError, "integers"),
        (lambda: sparse.sparse_csr_tensor([0, 2, 1], [0], [1], [2, 2]).to_dense(), ValueError, "crows must rise"),
        (lambda: sparse.sin(paddle.ones([2])), TypeError, "takes a sparse tensor"),
        (lambda: paddle.sin(paddle.ones([2]).to_sparse_coo(1)), TypeError, "takes a dense tensor"),
        (lambda: paddle.eye(2).to_sparse_csr() @ paddle.ones([3, 1]), ValueError, "as many columns"),
    ],
)
def test_refusals(call, error, words):
    check_refusal(call, error, words)


def test_pooling_a_full_image_has_the_bits_of_the_dense_gradient():
    x = paddle.to_tensor(normal(2, 6, 7, 9, 3), "float32", stop_gradient=False)
    outputs = (
        F.max_pool3d(x.to_sparse_coo(4), 3, 1).to_dense(),
        paddle.nn.functional.max_pool3d(x, 3, 1, data_format="NDHWC"),
    )
    np.testing.assert_array_equal(*[paddle.grad(out, x, out.detach())[0] for out in outputs])
