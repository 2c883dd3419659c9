"""The kernels that are written out by hand, against the host's."""

import numpy as np
import pytest
from op_cases import normal

import paddle
import paddle.nn.functional as F
from paddle import testing
from paddle.vision import ops
from yuloh.core import routing

pytestmark = [pytest.mark.usefixtures("gpu"), pytest.mark.filterwarnings("error:gpu has no kernel")]

BOXES = np.array([[1, 2, 9.5, 7], [-6, -3, 4, 30], [5, 5, 5, 5], [8, 3, 2, 1], [-900, 2, 700, 6], [40, 40, 50, 50]])
COUNTS = np.array([2, 0, 4], "int32")


def agree(function, x, *others):
    def with_gradient(x, *others):
        x.stop_gradient = False
        out = function(x, *others)
        return out, *paddle.grad(paddle.where(out.isfinite(), out, 0).sin().sum(), x)

    for found, wanted in zip(*[testing.run(with_gradient, [x, *others], "static", at) for at in ("gpu", "cpu")]):
        np.testing.assert_allclose(found, wanted, atol=2e-4 if x.dtype == "float32" else 1e-10)


@pytest.mark.parametrize(("ratio", "aligned", "dtype"), [(-1, True, "float32"), (2, True, "float32"), (0, False, "d")])
def test_roi_align(ratio, aligned, dtype):
    x = normal(3, 5, 9, 11, dtype=dtype)
    agree(lambda *given: ops.roi_align(*given, (3, 2), 0.8, ratio, aligned), x, BOXES.astype(dtype), COUNTS)


def test_roi_pool():
    x = normal(3, 5, 9, 11, dtype="float32")
    agree(lambda *given: ops.roi_pool(*given, (3, 2), 0.8), x, BOXES.astype("float32"), COUNTS)


@pytest.mark.parametrize(
    ("boxes", "counts", "message"), [(BOXES * np.nan, COUNTS, "NaN"), (BOXES, COUNTS + 1, "do not make up")]
)
def test_bad_boxes_are_reported(boxes, counts, message):
    x, boxes, counts = (paddle.to_tensor(x, place="gpu") for x in (normal(3, 5, 9, 11), boxes, counts))
    with pytest.raises(ValueError, match=message):
        ops.roi_align(x, boxes, counts, (3, 2), aligned=False).numpy()


@pytest.mark.parametrize("width", [4, 150])
def test_ctc(width):
    """The samples are whole, short, without labels, impossible and without frames. The wide ones outnumber a block."""
    time, labels = 2 * width + 3, np.random.default_rng(0).integers(1, 4, (5, width), "int32")
    labels[1, 2:] = -7
    frames, counts = np.array([time, time - 4, 3, 2, 0]), np.array([width, 2, 0, 4, 0])
    logits = normal(time, 5, 4, dtype="float64")
    agree(lambda *given: F.ctc_loss(*given, reduction="none"), logits, labels, frames, counts)


@pytest.mark.parametrize(("label", "frames", "message"), [(9, 5, "labels and the blank"), (1, 6, "lengths must be")])
def test_bad_alignments_are_reported(label, frames, message):
    given = [normal(5, 1, 4, dtype="float64"), np.array([[1, label]], "int32"), np.array([frames]), np.array([2])]
    with pytest.raises(ValueError, match=message):
        F.ctc_loss(*[paddle.to_tensor(x, place="gpu") for x in given]).numpy()


@pytest.fixture(params=["FLAGS_cudnn_deterministic", "FLAGS_embedding_deterministic"])
def repeatable(request):
    before = paddle.get_flags(request.param)
    yield lambda: paddle.set_flags({request.param: 1})
    paddle.set_flags(before)


def test_a_repeatable_lookup_adds_its_gradient_in_order_without_atomics(gpu, repeatable, monkeypatch):
    rng = np.random.default_rng(0)
    ids, grad = rng.integers(0, 3, (50, 40)), rng.standard_normal((50, 40, 5), "float32")
    wanted = np.zeros((4, 5), "float32")
    np.add.at(wanted, ids, grad)

    def gradient():
        with paddle.device_guard("gpu"):
            table = paddle.to_tensor(wanted * 0, stop_gradient=False)
            return paddle.grad(F.embedding(paddle.to_tensor(ids), table), table, paddle.to_tensor(grad))[0].numpy()

    np.testing.assert_allclose(gradient(), wanted, atol=1e-3)  # and its plan must not serve the next call
    names, launcher = [], gpu.launcher
    monkeypatch.setattr(gpu, "launcher", lambda kernel, x: names.append(x.program.name) or launcher(kernel, x))
    repeatable()
    np.testing.assert_array_equal(gradient(), wanted)
    assert "yuloh_in_order" in names


def test_repeatable_scatters_give_the_hosts_results(repeatable):
    repeatable()
    x, ids = normal(3, 4, 5, dtype="float32"), np.array([3, -1, 0, 3, 3])
    agree(lambda x, ids: paddle.index_select(x.transpose([2, 1, 0]), ids % 4, 1), x, ids)
    agree(lambda x, ids: x[:, ids, ids] + x[ids[2]].sum(), x, ids)
    agree(lambda x, ids: x.put_along_axis(ids[None, None] % 5, x, 2, "multiply"), x, ids)
    with pytest.warns(UserWarning, match="roi_unalign, so it runs on the host"):
        routing._warned.discard(("gpu", "roi_unalign"))
        agree(lambda *given: ops.roi_align(*given, 2), normal(3, 2, 9, 11), BOXES, COUNTS)
