"""A function that is exported, as a Paddle program or as ONNX, must compute what it does eagerly, at any size."""

import numpy as np
import pytest

import paddle
import paddle.nn.functional as F
from paddle import nn
from paddle.static import InputSpec
from yuloh.core.op import Op
from yuloh.core.registry import OPS

ROWS, IMAGES = [None, 4, 6], [None, 4, None, None]
WEIGHT = paddle.to_tensor(np.random.default_rng(1).normal(size=(4, 4, 3, 3)).astype("float32"))
PLACES = paddle.to_tensor([0, -1])


def assignments(x):
    y = x * 1
    y[:, 1] = 3
    y[0, :, ::2] = x[1, :, 1::2]
    y[:, PLACES] = x[:, :2] * 2
    y[y > 1] = -2
    return y


def loops(x):
    rows = []
    for i in range(x.shape[0]):
        rows.append(x[: i + 1] if x[i].sum() > 0 else -x[:1])
    return paddle.concat(rows)


def boxes(x):
    corners = x.reshape([-1, 2])
    return paddle.vision.ops.nms(paddle.concat([corners, corners + 1], 1), 0.3, x.flatten()[::2])


def detections(x):
    corners = x.reshape([-1, 12, 2])
    found, scores = paddle.concat([corners, corners + 2], 2), x.reshape([-1, 2, 12])
    rows, places, counts = paddle._C_ops.multiclass_nms3(found, scores, None, 0.1, 5, 4, 0.3, False, 1.0, -1)
    return rows, places, counts, paddle.vision.ops.roi_align(x.unsqueeze(1), rows[:, 2:], counts, 2)


def layer(make):
    made = make()
    made.eval()
    return made


CASES = {
    "indexing": (lambda x: (x[:, -1], x[::-1], x[..., None, 1:5:2], x[PLACES], x[:, PLACES, PLACES], x[x > 0]), ROWS),
    "assignments": (assignments, ROWS),
    "loops": (loops, ROWS),
    "boxes": (boxes, ROWS),
    "detections": (detections, ROWS),
    "diagonals": (
        lambda x: (x.diagonal(1, 1, 2), paddle.diag(x[0, 0]), x.unfold(2, 3, 2), (x > 0).astype("int64").unique()),
        ROWS,
    ),
    "movement": (lambda x: (x.flip([1]), x.roll(1), x.tile([2, 1, 2]), *x.split([1, -1], 2), x.tril(), x.T), ROWS),
    "reductions": (lambda x: (x.sum(), x.var(1), (x > 0).any(1), x.argmax(), x.cumsum(1), *x.topk(2), x.sort(1)), ROWS),
    "arithmetic": (lambda x: (x // 0.3, x % 0.3, x.clip(min=0), x.round(), (x * 9).astype("int64") // 2, x != 0), ROWS),
    "runs": (lambda x: (x > 0).astype("int64").unique_consecutive(True, True), ROWS),
    "divisors": (lambda x: paddle.lcm((x * 9).astype("int64"), F.relu((x[0] * 20).astype("int64"))), ROWS),
    "lines": (lambda x: (F.lp_pool1d(x.abs(), 2, 3, 2), F.local_response_norm(x, 2), x.sigmoid().logit()), ROWS),
    "activations": (lambda x: (F.relu6(x), F.gelu(x), F.mish(x), F.log_softmax(x, 1), F.hardswish(x)), ROWS),
    "sizes": (lambda x: (paddle.arange(x.shape[0] * 2), paddle.full([x.shape[0] // 2, 1], -np.inf)), ROWS),
    "pooling": (
        lambda x: (F.max_pool2d(x, 3, 2, 1), F.avg_pool2d(x, 2, ceil_mode=True), F.adaptive_avg_pool2d(x, [3, 2])),
        IMAGES,
    ),
    "resizing": (
        lambda x: (F.interpolate(x, scale_factor=2), F.interpolate(x, [x.shape[2] + 3, 5], mode="bilinear")),
        IMAGES,
    ),
    "one-row": (lambda x: [F.interpolate(x, [1, 3], mode=mode) for mode in ("nearest", "bilinear", "bicubic")], IMAGES),
    "convolution": (
        lambda x: (F.conv2d(x, WEIGHT, stride=2, padding="SAME"), F.conv2d_transpose(x, WEIGHT, stride=2, padding=1)),
        IMAGES,
    ),
    "norms": (layer(lambda: nn.Sequential(nn.BatchNorm2D(4), nn.GroupNorm(2, 4), nn.Pad2D(1, "reflect"))), IMAGES),
    "lstm": (layer(lambda: nn.LSTM(6, 5, 2, "bidirect")), [None, None, 6]),
    "gru": (layer(lambda: nn.GRU(6, 5)), [None, None, 6]),
    "attention": (layer(lambda: nn.TransformerEncoderLayer(6, 2, 8)), [None, None, 6]),
}


def flat(value):
    return [x for item in value for x in flat(item)] if isinstance(value, (list, tuple)) else [np.asarray(value)]


def through_paddle(function, spec, prefix):
    paddle.jit.save(function, prefix, [spec])
    loaded = paddle.jit.load(prefix)
    return lambda x: loaded(paddle.to_tensor(x))


def through_onnx(function, spec, prefix):
    runtime = pytest.importorskip("onnxruntime")
    paddle.onnx.export(function, prefix, [spec])
    session = runtime.InferenceSession(f"{prefix}.onnx")
    return lambda x: session.run(None, {"x": x})


@pytest.mark.parametrize("export", [through_paddle, through_onnx])
@pytest.mark.parametrize("name", CASES)
def test_an_export_computes_the_same(name, export, tmp_path):
    function, shape = CASES[name]
    run, rng = export(function, InputSpec(shape, name="x"), tmp_path / "model"), np.random.default_rng(0)
    for base in (2, 5):
        x = rng.normal(size=[size or base + 2 * axis for axis, size in enumerate(shape)]).astype("float32")
        for got, want in zip(flat(run(x)), flat(function(paddle.to_tensor(x))), strict=True):
            assert (got.shape, got.dtype) == (want.shape, want.dtype)
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4)


def factors(x):
    square, linalg = x[:, :, :4], paddle.linalg
    solved = linalg.triangular_solve(square, x, unitriangular=True)
    return solved, linalg.slogdet(square), linalg.lu_unpack(*linalg.lu(x.mT))


def integers(x):
    whole = (x * 9).astype("int64")
    return whole << whole.abs() % 5, whole >> 2, whole.cummax(1), x.cummin(2), whole.mode()


def others(x):
    pairs = paddle.as_complex(x.reshape([-1, 4, 3, 2]))
    norm = F.layer_norm(x[0, 0], [6], epsilon=0.1)
    return paddle.as_real(pairs * pairs), paddle.gammainc(x.abs(), x * x), paddle.linalg.cov(x[0]), norm


@pytest.mark.parametrize("function", [factors, integers, others])
def test_what_onnx_lacks_is_saved_as_a_paddle_program(function, tmp_path):
    run = through_paddle(function, InputSpec(ROWS), tmp_path / "model")
    x = np.random.default_rng(0).normal(size=(3, 4, 6)).astype("float32")
    for got, want in zip(flat(run(x)), flat(function(paddle.to_tensor(x))), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4, strict=True)


@pytest.mark.parametrize("export", [through_paddle, through_onnx])
def test_a_sum_to_open_sizes_is_along_the_axes_that_turn_out_to_be_one(export, tmp_path):
    run = export(lambda x: paddle.reduce_as(x, x[x[:, 0] > 0]), InputSpec([None, 2], name="x"), tmp_path / "model")
    assert flat(run(np.float32([[1, 2], [3, 4]])))[0].tolist() == [[1, 2], [3, 4]]
    assert flat(run(np.float32([[1, 2], [-3, 4]])))[0].tolist() == [[-2, 6]]


def test_a_grid_of_one_row_starts_at_the_corner_although_its_size_was_open(tmp_path):
    def grid(x):
        return F.affine_grid(paddle.eye(2, 3)[None], [1, 1, x.shape[0], 2])

    found = through_paddle(grid, InputSpec([None]), tmp_path / "model")(np.zeros(1, "float32"))
    assert found.tolist() == [[[[-1, -1], [1, -1]]]]


@pytest.mark.parametrize("export", [through_paddle, through_onnx])
def test_an_export_is_accurate_at_extreme_values(export, tmp_path):
    def formulas(m, x):
        return m.expm1(x), m.log1p(x), m.hypot(x, x), x % 0.1, x % -3, x // 0.1

    x = np.array([0, 1e-30, -1e-9, 1e-4, -0.7, -1, 1, 50, 1e6 + 1, 1e30, -200], "float32")
    run = export(lambda x: formulas(paddle, x), InputSpec([None], name="x"), tmp_path / "model")
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(flat(run(x)), formulas(np, x), rtol=2e-6)


@pytest.mark.parametrize("export", [through_paddle, through_onnx])
def test_a_new_op_needs_no_rule_to_be_exported(export, tmp_path):
    spec, prefix = InputSpec([None], name="x"), tmp_path / "model"
    try:
        parts = Op("new_composite", body=lambda x, *, power: x**power + 1)
        run = export(lambda x: parts(x, power=2), spec, prefix)
        assert flat(run(np.array([2, 3], "float32")))[0].tolist() == [5, 10]
        whole = Op("new_primitive", rule=lambda x: x)
        with pytest.raises(NotImplementedError, match=r"has no op for new_primitive\(float32\)"):
            export(lambda x: whole(x), spec, prefix)
    finally:
        OPS.pop("new_composite"), OPS.pop("new_primitive", None)


def test_an_op_that_onnx_lacks_is_named(tmp_path):
    pytest.importorskip("onnx")
    with pytest.raises(NotImplementedError, match="ONNX has no op for lgamma"):
        paddle.onnx.export(lambda x: paddle.lgamma(x), tmp_path / "model", [InputSpec([2])])
    assert not list(tmp_path.iterdir())


def test_a_detached_value_is_saved_as_a_copy(tmp_path):
    """Paddle would overwrite an alias of it in place."""
    function = paddle.jit.to_static(lambda x: x - x.detach(), [paddle.static.InputSpec([2])], full_graph=True)
    paddle.jit.save(function, str(tmp_path / "model"))
    text = (tmp_path / "model.json").read_text()
    assert 0 < text.find("1.assign") < text.find("1.share_data")
