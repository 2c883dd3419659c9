"""Calls at which other frameworks crash, or give a wrong number. Each runs in NumPy and in generated code."""

import numpy as np
import pytest

import paddle

pytestmark = pytest.mark.parametrize("size", [7, 20_011])


def test_integers_divide_down(size):
    x = np.resize(np.int64([9, -9, 9, -9, -1, 2**60 + 1, -(2**60) - 1]), size)
    y = paddle.to_tensor(np.resize(np.int64([4, 4, -4, -4, 5, 3, 7]), size))
    np.testing.assert_array_equal([paddle.to_tensor(x) // y, paddle.to_tensor(x) % y], np.divmod(x, y.numpy()))
    with pytest.raises(ValueError, match="division by zero"):
        y // (y - 5)
    assert not (paddle.full_like(y, -(2**63)) % -1).any()


@pytest.mark.parametrize("lookup", [paddle.index_select, paddle.gather, paddle.Tensor.__getitem__])
@pytest.mark.parametrize("bad", [6, -7, 2**32 + 1])
def test_an_index_past_either_end(lookup, bad, size):
    with pytest.raises(IndexError, match="out of range"):
        lookup(paddle.ones([6, 4]), paddle.to_tensor([0] * size + [bad]))


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_casting_a_view_in_place_leaves_its_base(dtype, size):
    base = paddle.arange(size, dtype="int32")
    np.testing.assert_array_equal(base[3:].cast_(dtype), np.arange(3, size, dtype=dtype), strict=True)
    np.testing.assert_array_equal(base, np.arange(size, dtype="int32"), strict=True)


@pytest.mark.parametrize("static", [False, True])
def test_two_slices_rewritten_from_their_old_values(static, size):
    def decode(raw):
        boxes = raw * 0.5
        boxes[:, 0:2] = boxes[:, 0:2] * 3 + 1
        boxes[:, 2:4] = boxes[:, 2:4].exp()
        return boxes

    raw = paddle.full([size, 5], 2.0, requires_grad=True)
    boxes = (paddle.jit.to_static(decode, full_graph=True) if static else decode)(raw)
    np.testing.assert_allclose(boxes[-1], [4, 4, np.e, np.e, 1], 1e-6)
    np.testing.assert_allclose(paddle.grad(boxes, raw)[0][-1], [1.5, 1.5, np.e / 2, np.e / 2, 0.5], 1e-6)


def test_the_logarithm_of_a_complex_number_near_one(size):
    assert paddle.full([size], 1e-10 + 2e-10j, "complex64").log1p()[0].item() == pytest.approx(
        1e-10 + 2e-10j, abs=1e-16
    )
