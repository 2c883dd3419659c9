"""One function through every way of calling it."""

import numpy as np
import pytest

import paddle
from paddle import static, testing

TYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128".split()
BLOCK = np.arange(24.0).reshape(2, 3, 4)


def size(value, dtype="int32"):
    return paddle.full([], value, dtype)


@pytest.mark.parametrize("mode", ["eager", "static"])
@pytest.mark.parametrize("dtype", TYPES)
def test_every_type(dtype, mode):
    def function(x):
        out = x.astype(dtype).reshape([4, -1])
        assert out.dtype == getattr(paddle, dtype)
        return out.astype("float64")

    testing.check_output(function, [BLOCK % 2], BLOCK.reshape(4, 6) % 2, modes=[mode])


@pytest.mark.parametrize(
    ("before", "shape", "after"),
    [
        ((2, 3, 4), lambda: [0, -1], (2, 12)),
        ((2, 3, 4), lambda: (-1, 0, 2, 2), (2, 3, 2, 2)),
        ((2, 3, 4), lambda: [size(6), -1], (6, 4)),
        ((2, 3, 4), lambda: [paddle.full([1], -1, "int64"), size(8, "int64")], (3, 8)),
        ((2, 3, 4), lambda: paddle.to_tensor([0, 12], "int32"), (2, 12)),
        ((), lambda: [], ()),
        ((), lambda: [-1, 1], (1, 1)),
        ((1, 1), lambda: [], ()),
        ((0, 2, 3), lambda: [0, 6], (0, 6)),
        ((2, 0), lambda: [-1], (0,)),
    ],
)
def test_sizes_and_the_gradient(before, shape, after):
    x = np.arange(float(np.prod(before))).reshape(before)
    testing.check_output(lambda x: paddle.reshape(x, shape()), [x], x.reshape(after), modes=["eager", "static"])
    tensor = paddle.to_tensor(x, stop_gradient=False)
    paddle.reshape(tensor, shape()).backward(paddle.to_tensor(x.reshape(after)))
    np.testing.assert_array_equal(tensor.grad.numpy(), x, strict=True)


def test_every_spelling():
    x = paddle.to_tensor(BLOCK)
    found = [x.reshape(4, 6), x.reshape(shape=(4, 6)), paddle.reshape(input=x, shape=[4, 6]), x.reshape_([4, 6])]
    assert [out.tolist() for out in found] == [BLOCK.reshape(4, 6).tolist()] * 4 and found[-1] is x


@pytest.mark.parametrize("in_program", [False, True])
@pytest.mark.parametrize("shape", [[-1, -1], [5, -1], [-2, 12], [2, 3, 4, 0], [25]])
def test_a_shape_that_does_not_fit_is_refused(shape, in_program):
    if in_program:
        paddle.enable_static()
    with static.program_guard(static.Program()), pytest.raises(ValueError, match="reshape"):
        paddle.reshape(paddle.ones([2, 3, 4]), shape)


def test_sizes_that_only_a_run_knows_and_a_programs_gradient():
    with paddle.pir_utils.IrGuard():
        x, rows = static.data("x", [None, 4], "float64"), static.data("rows", [], "int64")
        x.stop_gradient = False
        out = x.reshape([rows, 2, -1])
        assert out.shape == [-1, 2, -1]
        (grad,) = paddle.autograd.ir_backward.grad((out * out).sum(), x)
        found = static.Executor().run(feed={"x": BLOCK.reshape(6, 4), "rows": np.array(4)}, fetch_list=[out, grad])
    assert [x.tolist() for x in found] == [BLOCK.reshape(4, 2, 3).tolist(), (2 * BLOCK).reshape(6, 4).tolist()]
