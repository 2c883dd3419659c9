"""In-place writes to a few positions of a large tensor: right, and with no copy of the whole."""

import tracemalloc

import numpy as np
import pytest

import paddle
from paddle.nn import functional as F

SHAPE = (3000, 40)
ROWS = paddle.to_tensor([7, -1, 7, 3])
COLUMNS = paddle.to_tensor([1, 39, 1, -2])
ALONG = paddle.to_tensor([[7, 8] * 20, [7, -9] * 20])


def values(*shape):
    return paddle.to_tensor(np.random.default_rng(1).uniform(1, 2, shape).astype("float32"))


WRITES = [
    ("scatter", (ROWS, values(4, 40)), {}),
    ("scatter", (ROWS, values(4, 40)), {"overwrite": False}),
    ("scatter", (0, ALONG, values(2, 40)), {}),
    ("scatter_add", (0, ALONG, values(2, 40)), {}),
    ("index_add", (ROWS, 0, values(4, 40)), {"alpha": 2}),
    ("index_add", (COLUMNS[:2], 1, values(3000, 2)), {}),
    ("index_fill", (ROWS, 0, 5.0), {}),
    ("index_put", ((ROWS, COLUMNS), values(4)), {}),
    ("index_put", ((ROWS, COLUMNS), values(4)), {"accumulate": True}),
    *[
        ("put_along_axis", (ALONG, values(2, 40), 0, reduce, include_self), {})
        for reduce in ("assign", "add", "mul", "mean", "amin")
        for include_self in (True, False)
    ],
]


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("name", "args", "kwargs"), WRITES)
def test_a_write_gives_the_pure_result_and_copies_only_its_part(name, args, kwargs, transposed):
    base = paddle.rand(SHAPE[::-1] if transposed else SHAPE)
    x = base.T if transposed else base
    wanted, version = getattr(paddle, name)(x, *args, **kwargs).numpy(), x.inplace_version
    getattr(x.clone(), f"{name}_")(*args, **kwargs)  # loads what the write needs
    tracemalloc.start()
    try:
        assert getattr(x, f"{name}_")(*args, **kwargs) is x
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # Rows that meet may be added in another order.
    np.testing.assert_allclose(base.numpy(), wanted.T if transposed else wanted, rtol=3e-7 * (name == "index_add"))
    assert peak < wanted.nbytes / 2
    assert base.inplace_version == version + 1


def test_a_refused_write_changes_nothing_and_names_the_whole():
    x = paddle.ones(SHAPE)
    with pytest.raises(IndexError, match=r"index 3000 .* \[3000, 40\]"):
        x.scatter_(paddle.to_tensor([0, 3000]), values(2, 40), overwrite=False)
    with pytest.raises(TypeError, match="3000"):
        x.scatter_(ROWS, values(4, 40).astype("float64"), overwrite=False)
    assert (x.numpy() == 1).all()


def test_values_may_lie_in_the_rows_that_are_written():
    x = paddle.arange(3000 * 40).reshape(SHAPE)
    x.scatter_(paddle.to_tensor([1, 0]), x[:2])
    assert x[:3, 0].tolist() == [40, 0, 80]


def test_values_with_a_gradient_keep_it():
    x, rows = paddle.zeros(SHAPE), values(4, 40).requires_grad_()
    x.index_add_(ROWS, 0, rows)
    (3 * x).sum().backward()
    assert (rows.grad.numpy() == 3).all()
    np.testing.assert_allclose(x[7].numpy(), rows.numpy()[[0, 2]].sum(0))


def test_a_backward_pass_notices_a_write_to_what_it_saved():
    x, weight = paddle.ones(SHAPE), paddle.ones([40]).requires_grad_()
    loss = (x * weight).sum()
    x.index_fill_(ROWS, 0, 2.0)
    with pytest.raises(RuntimeError, match="in-place"):
        loss.backward()


@pytest.mark.parametrize("full_graph", [False, True])
def test_max_norm_shrinks_the_rows_that_are_read(full_graph):
    weight = paddle.to_tensor([[3.0, 4.0], [6.0, 8.0], [0.3, 0.4]], stop_gradient=False)
    lookup = paddle.jit.to_static(
        lambda ids: F.embedding(ids, weight, max_norm=1.0, scale_grad_by_freq=True), full_graph=full_graph
    )
    lookup(paddle.to_tensor([0, 2, 0])).sum().backward()
    np.testing.assert_allclose(weight.numpy(), [[0.6, 0.8], [6, 8], [0.3, 0.4]], 1e-6)
    assert weight.grad.tolist() == [[1, 1], [0, 0], [1, 1]]
