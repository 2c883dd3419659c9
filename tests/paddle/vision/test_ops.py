"""Detection ops against what Paddle 3.3.1 computes. Running this file on that Paddle records `ops.npz` anew."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import paddle
from paddle.vision import ops

RECORDED = Path(__file__).with_name("ops.npz")


def uniform(*shape, low=-1.0):
    return paddle.to_tensor(np.random.RandomState(sum(shape)).uniform(low, 1, shape).astype("float32"))


def boxes(*shape, size=1.0):
    corners, sides = paddle.split(uniform(*shape, 4, low=0.1), 2, -1)
    return paddle.concat([corners * 0.6, corners * 0.6 + sides * 0.4], -1) * size


def ints(*values):
    return paddle.to_tensor(values, "int32")


def with_gradients(function, *inputs):
    for x in inputs:
        x.stop_gradient = False
    out = function(*inputs)
    return out, paddle.grad((out * uniform(*out.shape)).sum(), inputs)


def yolo_loss(x, count, *options):
    """The last of each image's boxes is padding."""
    truth = boxes(2, count) * (paddle.arange(count) < count - 1).astype("float32")[:, None]
    labels = paddle.arange(2 * count, dtype="int32").reshape([2, count]) % 3
    return ops.yolo_loss(x, truth, labels, [4, 5, 9, 16, 20, 18], [1, 2], 3, 0.3, 8, *options)


CASES = {
    "nms": lambda: ops.nms(boxes(30), 0.2, uniform(30), paddle.arange(30) % 3, [0, 2], 9),
    "matrix_nms": lambda: [
        ops.matrix_nms(boxes(2, 20), uniform(2, 3, 20), 0.1, 0.1, 8, 9, gaussian, return_index=True)
        for gaussian in (False, True)
    ],
    "multiclass_nms": lambda: [
        paddle._C_ops.multiclass_nms3(boxes(2, 20), uniform(2, 3, 20), None, 0.1, 8, 9, 0.3, True, 1.0, 0),
        paddle._C_ops.multiclass_nms3(
            boxes(9, 3, size=20), uniform(9, 3), ints(4, 5), 0.1, -1, -1, 0.7, False, 0.7, -1
        ),
    ],
    "yolo_box": lambda: [
        ops.yolo_box(uniform(1, 14, 2, 3), ints([40, 50]), [10, 13, 16, 30], 2, 0.4, 8, scale_x_y=1.05),
        ops.yolo_box(uniform(1, 16, 2, 3), ints([40, 50]), [10, 13, 16, 30], 2, 0.4, 8, False, iou_aware=True),
    ],
    "yolo_loss": lambda: [
        yolo_loss(uniform(2, 16, 4, 4), 5),
        yolo_loss(uniform(2, 16, 4, 4), 5, uniform(2, 5, low=0.1), False, None, 1.2),
        # Where two boxes share a cell, Paddle's gradient is that of the last alone.
        with_gradients(lambda x: yolo_loss(x, 2), uniform(2, 16, 4, 4)),
    ],
    "roi_pool": lambda: with_gradients(
        lambda x: ops.roi_pool(x, boxes(5, size=30) - 4, ints(2, 3), (2, 3), 0.5), uniform(2, 3, 9, 8)
    ),
    "psroi_pool": lambda: with_gradients(
        lambda x: ops.psroi_pool(x, boxes(5, size=30) - 4, ints(2, 3), (2, 3), 0.5), uniform(2, 12, 9, 8)
    ),
    "prior_box": lambda: ops.prior_box(
        uniform(1, 1, 2, 3), uniform(1, 1, 8, 9), [2.0], [5.0], [2.0], flip=True, clip=True
    ),
    "box_coder": lambda: [
        ops.box_coder(boxes(3), uniform(3, 4, low=0.1), boxes(2)),
        ops.box_coder(boxes(3), [0.1, 0.1, 0.2, 0.2], uniform(3, 2, 4), "decode_center_size", False, axis=1),
    ],
    "generate_proposals": lambda: ops.generate_proposals(
        *(uniform(2, 3, 2, 4), uniform(2, 12, 2, 4), ints([30, 40], [35, 32]).astype("float32")),
        *(boxes(2, 4, 3, size=30), uniform(2, 4, 3, 4, low=0.1), 15, 6, 0.5, 2.0),
        return_rois_num=True,
    ),
    "distribute": lambda: ops.distribute_fpn_proposals(boxes(9, size=1500), 2, 5, 4, 224, rois_num=ints(4, 5)),
    "roi_align": lambda: ops.RoIAlign((2, 3), 0.5)(uniform(2, 2, 5, 6), boxes(3, size=14), ints(1, 2)),
    "deform_conv2d": lambda: with_gradients(
        lambda x, offset, weight, mask: ops.deform_conv2d(x, offset, weight, uniform(2), 2, 1, 1, 2, 2, mask),
        *(uniform(1, 4, 4, 5), uniform(1, 16, 3, 3), uniform(2, 2, 2, 2), uniform(1, 8, 3, 3)),
    ),
}


def flat(value):
    return [x for item in value for x in flat(item)] if isinstance(value, (list, tuple)) else [value.numpy()]


@pytest.mark.parametrize("name", CASES)
def test_results_are_paddles(name):
    with np.load(RECORDED) as recorded:
        wanted = [recorded[key] for key in recorded if key.partition(".")[0] == name]
    for got, want in zip(flat(CASES[name]()), wanted, strict=True):
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


def test_the_gradient_of_roi_align_is_its_transpose_even_for_boxes_under_a_pixel():
    def pool(x):
        return ops.roi_align(x, boxes(3, size=14), ints(1, 2), (2, 3), 0.5)

    out, (grad,) = with_gradients(pool, uniform(2, 2, 5, 6))
    other = uniform(2, 2, 5, 6).flip([3])
    np.testing.assert_allclose((grad * other).sum(), (pool(other) * uniform(*out.shape)).sum(), rtol=1e-4)


def test_a_deformable_convolution_with_no_offsets_is_a_plain_one():
    layer, x = ops.DeformConv2D(2, 3, 3, padding=1), uniform(1, 2, 4, 5)
    want = paddle.nn.functional.conv2d(x, layer.weight, layer.bias, padding=1)
    np.testing.assert_allclose(layer(x, paddle.zeros([1, 18, 4, 5])), want, atol=1e-5)


def test_a_picture_is_read_and_decoded(tmp_path):
    Image.new("RGB", (4, 2), (255, 255, 255)).save(tmp_path / "white.jpg")
    data = ops.read_file(tmp_path / "white.jpg")
    assert (ops.decode_jpeg(data).shape, ops.decode_jpeg(data, "gray").tolist()) == ([3, 2, 4], [[[255] * 4] * 2])


if __name__ == "__main__":
    results = {f"{name}.{index}": x for name, case in CASES.items() for index, x in enumerate(flat(case()))}
    np.savez_compressed(RECORDED, **results)


def test_nms_keeps_categories_apart_without_scores():
    same, kinds = paddle.to_tensor([[0.0, 0, 2, 2]] * 3), paddle.to_tensor([1, 0, 1])
    assert ops.nms(same, category_idxs=kinds, categories=[0, 1]).tolist() == [0, 1]


def test_roi_align_names_counts_that_do_not_fit():
    with pytest.raises(ValueError, match="boxes_num"):
        ops.roi_align(paddle.ones([1, 1, 4, 4]), paddle.ones([2, 4]), paddle.to_tensor([1, 1]), 2)


def test_a_narrow_deformable_convolution_tells_far_pixels_apart():
    x = (paddle.arange(600) % 2).astype("bfloat16").reshape([1, 1, 1, 600])
    out = ops.deform_conv2d(x, paddle.zeros([1, 2, 1, 600], x.dtype), paddle.ones([1, 1, 1, 1], x.dtype))
    assert (out - x).abs().max().item() < 1e-3


def test_yolo_box_takes_anchors_that_are_tensors_of_one_element():
    boxes, _ = ops.yolo_box(paddle.zeros([1, 6, 1, 1]), ints([32, 32]), list(ints([8], [16])), 1, 0.1, 32)
    assert boxes.tolist() == [[[12, 8, 20, 24]]]
