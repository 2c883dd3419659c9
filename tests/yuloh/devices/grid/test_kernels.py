"""Generated kernels, at sizes that take each tiling, against NumPy on the host."""

import numpy as np
import pytest
from op_cases import integers, normal

import paddle
import paddle.nn.functional as F
from paddle import testing

pytestmark = [pytest.mark.usefixtures("gpu"), pytest.mark.filterwarnings("error:gpu has no kernel")]


def single(*shape):
    return normal(*shape, dtype="float32")


def agree(function, inputs, gradients=True, tolerance=2e-4, mode="static"):
    """The results, and as part of the same plan the gradients of their weighted sum."""

    def everything(*tensors):
        wanted = [x for x in tensors if x.is_floating_point() and gradients]
        for x in wanted:
            x.stop_gradient = False
        found = function(*tensors)
        found = list(found) if isinstance(found, (tuple, list)) else [found]
        total = sum(out.astype("float32").sin().sum() for out in found)
        return [*found, *(paddle.grad(total, wanted) if wanted else [])]

    for found, wanted in zip(
        testing.run(everything, inputs, mode, "gpu"), testing.run(everything, inputs), strict=True
    ):
        found, wanted = testing.checks.widen(found), testing.checks.widen(wanted)
        scale = np.abs(wanted[np.isfinite(wanted)].astype(float)).max(initial=1)
        testing.assert_close(found, wanted, *((tolerance, tolerance * scale) if wanted.dtype.kind == "f" else (0, 0)))


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((300, 40), 1), ((9, 1100), 1), ((2, 9001), 1), ((3, 40000), 1), ((70000,), 0), ((1200, 24), 0), ((60, 301), 0)],
)
def test_reductions(shape, axis):
    agree(lambda x: (x.sum(axis) / 100, (x * 2).max(axis), x.argmin(axis)), [single(*shape)], gradients=False)


def test_axes_that_are_not_adjacent():
    agree(lambda x: (x.mean([0, 2]), x.transpose([2, 0, 1]).prod(1), (x > 4).any([1, 2])), [single(6, 20, 100)], False)


@pytest.mark.parametrize("shape", [(70, 128), (12, 776), (3, 9000)])
def test_rows_that_are_gone_over_again(shape):
    agree(lambda x, w: F.softmax(F.layer_norm(x, shape[1], w, w)) * 50, [single(*shape), single(shape[1])])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64", "int8", "int64", "bool"])
def test_packed_elements_of_each_width(dtype):
    def function(x, row):
        x, row = x.astype(dtype), row.astype(dtype)
        return x * row, x[1:, 8:] + x[:-1, :-8], x[:, 1:-7] * x[::-1, 8:], x.T + x.T

    agree(function, [single(130, 72) * 3, single(72) * 3], gradients=False, tolerance=0)


def test_batch_statistics_of_narrow_floats_survive_a_large_mean_and_an_outlier():
    x = single(40, 8, 8, 16) + 50
    x[0, 0, 0] = x[10, 2, 2] = 3000

    def function(x, ones):
        return F.batch_norm(x.astype("float16"), ones * 0, ones * 1, ones, ones, True, data_format="NHWC")

    agree(function, [x, np.ones(16, "float32")], gradients=False, tolerance=1e-3)


def test_numbers_at_the_edges():
    edges = np.array([0, -0.0, 1, -1, 2.5, -2.5, 7, 1e30, np.inf, -np.inf, np.nan], "float32")

    def function(x, y):
        return x // y, x % y, x.maximum(y), x.abs() ** y, x.sigmoid(), x.sign(), x.argmax(0), x.min(0)

    agree(function, [edges[:, None], edges], gradients=False, tolerance=1e-6)


def test_integers_at_the_edges():
    x, y = np.array([[-(2**31)], [-7], [0], [1], [7]], "int32"), np.array([-3, -1, 2, 40], "int32")
    agree(lambda x, y: (x // y, x % y, x**y, x << y, x >> y, x.abs()), [x, y], gradients=False)


@pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])
def test_pooling(data_format):
    def function(x):
        return F.max_pool2d(x, 3, 2, 1, data_format=data_format), F.avg_pool2d(x, 2, 3, 1, data_format=data_format)

    agree(function, [single(5, 16, 15, 16).round()])


@pytest.mark.parametrize(
    "options", [{"padding": 1}, {"stride": 2, "dilation": 2, "groups": 2, "padding": [1, 0, 2, 1]}]
)
def test_convolution(options):
    agree(
        lambda x, w: F.conv2d(x, w, **options) / 8,
        [single(2, 8, 9, 10), single(8, 8 // options.get("groups", 1), 3, 3)],
    )


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16"])
def test_products(dtype):
    def function(x, w, b):
        x, w, b = (each.astype(dtype) / 4 for each in (x, w, b))
        heads = F.linear(x, w, b).reshape([3, 9, 2, 8]).transpose([0, 2, 1, 3])
        return heads @ heads.mT, w[1:, 3:] @ w[11:, 0], F.conv1d(x.mT, w.T[..., None])

    agree(function, [single(3, 9, 24), single(24, 16), single(16)], tolerance=2e-4 if dtype[-2:] != "16" else 3e-2)


def test_lookups_and_their_gradients():
    def function(table, ids):
        placed = paddle.put_along_axis(table, ids[:50, None] % 24, table[:, :1], 1)
        return (
            F.embedding(ids, table),
            table[ids - 50, ids % 24],
            paddle.scatter(table, ids[:50] // 2, table * 2),
            placed,
        )

    agree(function, [single(50, 24), integers(0, 50, 400)])


def test_joins_and_margins():
    def function(x):
        return paddle.concat([x * 2, x[:, ::2]], 1), F.pad(x, [1, 2, 8, 8], value=3), paddle.diag(x[0]), x.tril()

    agree(function, [single(100, 96)])


def test_random_numbers_have_their_distributions_and_follow_the_seed():
    def draw():
        paddle.seed(5)
        with paddle.device_guard("gpu"):
            count = [100_000]
            found = (
                paddle.rand(count),
                paddle.randn(count),
                paddle.randint(2, 5, count),
                F.dropout(paddle.ones(count), 0.3),
            )
        return np.stack([x.numpy() for x in found])

    drawn = draw()
    np.testing.assert_array_equal(drawn, draw())
    np.testing.assert_allclose(drawn.mean(1), [0.5, 0, 3, 1], atol=0.015)
    np.testing.assert_allclose(drawn.var(1), [1 / 12, 1, 2 / 3, 3 / 7], rtol=0.02)
    assert np.abs(np.corrcoef([*drawn, np.roll(drawn[0], 1)]) - np.eye(5)).max() < 0.015


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x, i: x[i], IndexError, "index 7 is out of range"),
        (lambda x, i: F.embedding(i, x), ValueError, r"id 7 is outside \[0, 3\)"),
        (lambda x, i: paddle.scatter(x, i, x[:2]), IndexError, "index 7"),
        (lambda x, i: i // (i - 7), ValueError, "division by zero"),
    ],
)
def test_a_fault_is_raised_when_a_value_is_read_and_the_device_goes_on(call, error, words):
    x, i = paddle.ones([3, 2]).cuda(), paddle.to_tensor([1, 7]).cuda()
    with pytest.raises(error, match=words):
        call(x, i).numpy()
    assert x.sum().item() == 6


def test_too_much_memory_and_a_wrong_number_are_named(gpu):
    with pytest.raises(MemoryError, match="smaller batch"):
        paddle.ones([1]).cuda().expand([1 << 40])
    with pytest.raises(ValueError, match="numbered from 0"):
        paddle.CUDAPlace(99)
    assert paddle.ones([2]).cuda().sum().item() == 2


def test_a_write_through_a_view_that_overlaps_its_source():
    x = paddle.arange(20000).cuda()
    x[1:] = x[:-1]
    np.testing.assert_array_equal(x.numpy(), np.maximum(np.arange(20000) - 1, 0))


def test_as_in_paddle_a_host_operand_joins_a_gpu_and_gets_its_gradient_back():
    x = paddle.ones([2], requires_grad=True)
    product = x * paddle.full([2], 3.0).cuda()
    product.sum().backward()
    assert product.place.is_gpu_place() and x.grad.place.is_cpu_place() and x.grad.tolist() == [3, 3]


def test_attention_that_no_library_takes():
    agree(lambda x: F.scaled_dot_product_attention(x, x * 2, x, is_causal=True), [single(2, 5, 2, 4)], mode="eager")


def test_a_loop_that_a_tensor_decides():
    def halve(x):
        while x.max() > 1:
            x = x / 2
        return x

    out = paddle.jit.to_static(halve, full_graph=True)(paddle.to_tensor([12.0, 1.0]).cuda())
    assert out.place.is_gpu_place() and out.tolist() == [0.75, 0.0625]


@pytest.mark.parametrize(("rows", "bits", "group"), [(1, 8, -1), (2, 4, 64), (5, 8, -1)])
def test_quantized_products(rows, bits, group):
    quant, x = paddle.nn.quant, paddle.to_tensor(single(rows, 128), place="cpu")
    weight = paddle.to_tensor(single(128, 32), place="cpu")
    packed, scales = quant.weight_quantize(weight, f"weight_only_int{bits}", group_size=group)
    options = {"weight_dtype": f"int{bits}", "group_size": group}
    found = quant.weight_only_linear(x.cuda(), packed.cuda(), weight_scale=scales.cuda(), **options)
    unpacked = quant.weight_dequantize(packed, scales, f"weight_only_int{bits}", "float32", group)
    assert found.place.is_gpu_place()
    np.testing.assert_allclose(found.numpy(), x.numpy() @ unpacked.numpy(), atol=1e-3)
