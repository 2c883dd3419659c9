import pytest

import paddle


@pytest.mark.parametrize(
    ("left", "right", "result"),
    [
        ("float16", "float32", "float32"),
        ("float16", "bfloat16", "float32"),
        ("float64", "complex64", "complex128"),
        ("int64", "float16", "float16"),
        ("uint8", "int8", "int16"),
        ("bool", "int32", "int32"),
    ],
)
def test_tensors(left, right, result):
    x, y = paddle.ones([1], left), paddle.ones([1], right)
    assert (x + y).dtype is (y + x).dtype is getattr(paddle, result)


@pytest.mark.parametrize(
    ("dtype", "number", "result"),
    [("float16", 1.0, "float16"), ("int32", 1, "int32"), ("int64", 0.5, "float32"), ("float64", 1j, "complex128")],
)
def test_numbers(dtype, number, result):
    assert (paddle.ones([1], dtype) * number).dtype is getattr(paddle, result)


def test_a_scalar_tensor_yields_within_its_kind():
    assert (paddle.ones([2]) + paddle.ones([], "float64")).dtype is paddle.float32
    assert (paddle.ones([2], "int64") + paddle.ones([], "float64")).dtype is paddle.float64


def test_a_number_keeps_its_double_precision():
    assert (paddle.ones([], "float64") * 0.1).item() == 0.1
