"""Ops for detection, and for reading pictures."""

from __future__ import annotations

import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle.base.arguments import Name, one_of
from paddle.nn.functional.geometry import per_axis
from paddle.nn.initializer import Normal
from paddle.nn.layer.functional_layer import FunctionalLayer
from paddle.nn.layer.layers import Layer
from paddle.vision.yolo import yolo_loss
from yuloh.core.dtypes import int64, uint8
from yuloh.core.op import primitive
from yuloh.core.sizes import unknown
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor
from yuloh.ops import boxes as box_ops
from yuloh.ops import detection, indexing, roi, search
from yuloh.ops.creation import constant, iota
from yuloh.ops.movement import concat, reshape

__all__ = [
    "DeformConv2D",
    "PSRoIPool",
    "RoIAlign",
    "RoIPool",
    "box_coder",
    "decode_jpeg",
    "deform_conv2d",
    "distribute_fpn_proposals",
    "generate_proposals",
    "matrix_nms",
    "nms",
    "prior_box",
    "psroi_pool",
    "read_file",
    "roi_align",
    "roi_pool",
    "yolo_box",
    "yolo_loss",
]


def _floats(values: Any) -> tuple[float, ...]:
    return () if values is None else tuple(np.ravel(values).astype(float).tolist())


def _best_first(scores: Tensor) -> Tensor:
    return search.argsort(scores, axis=0, descending=True)[1]


def _rows(x: Tensor, positions: Tensor) -> Tensor:
    return indexing.gather(x, positions, axis=0)


def nms(
    boxes: Tensor,
    iou_threshold: float = 0.3,
    scores: Tensor | None = None,
    category_idxs: Tensor | None = None,
    categories: Sequence[int] | None = None,
    top_k: int | None = None,
) -> Tensor:
    """The positions of the boxes that no better box of their category overlaps too much, best first.

    Without `scores`, earlier boxes are better.

    >>> boxes = paddle.to_tensor([[0.0, 0, 2, 2], [0, 0, 2, 1.9], [5, 5, 6, 6]])
    >>> paddle.vision.ops.nms(boxes, 0.5, scores=paddle.to_tensor([0.2, 0.9, 0.5])).tolist()
    [1, 2]
    """
    if scores is None:
        if category_idxs is None or categories is None:
            return detection.nms(boxes, threshold=iou_threshold)[:top_k]
        scores = -iota(size=boxes.dims[0], dtype=int64)
    if category_idxs is None:
        order = _best_first(scores)
        return _rows(order, nms(_rows(boxes, order), iou_threshold))[:top_k]
    if categories is None:
        raise ValueError("nms: with category_idxs, categories must list the categories to keep")
    groups = [indexing.true_positions(category_idxs == category) for category in categories]
    kept = concat(*[_rows(own, nms(_rows(boxes, own), iou_threshold, _rows(scores, own))) for own in groups], axis=0)
    return _rows(kept, _best_first(_rows(scores, kept)))[:top_k]


def matrix_nms(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    post_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
    return_index: bool = False,
    return_rois_num: bool = True,
    name: Name = None,
) -> tuple[Any, ...]:
    """Rows of [class, score, *box], with scores lowered by overlap; each image's count; and the boxes' positions.

    >>> boxes, scores = paddle.to_tensor([[[0.0, 0, 2, 2], [0, 0, 2, 1]]]), paddle.to_tensor([[[1.0, 0.5]]])
    >>> rows, _, _ = paddle.vision.ops.matrix_nms(boxes, scores, 0.0, 0.0, -1, -1, background_label=-1)
    >>> rows[:, 1].tolist()
    [1.0, 0.25]
    """
    rows, positions, counts = detection.matrix_nms(
        bboxes,
        scores,
        score_threshold=score_threshold,
        nms_top_k=nms_top_k,
        keep_top_k=keep_top_k,
        post_threshold=post_threshold,
        use_gaussian=use_gaussian,
        gaussian_sigma=gaussian_sigma,
        background_label=background_label,
        normalized=normalized,
    )
    return rows, counts if return_rois_num else None, positions if return_index else None


def yolo_box(
    x: Tensor,
    img_size: Tensor,
    anchors: Sequence[int],
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool = True,
    name: Name = None,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
) -> tuple[Tensor, Tensor]:
    """The boxes, in pixels, and the class scores that a YOLO head predicts.

    >>> head, size = paddle.zeros([1, 6, 1, 1]), paddle.to_tensor([[32, 32]])  # one anchor and one class
    >>> boxes, scores = paddle.vision.ops.yolo_box(head, size, [8, 16], 1, conf_thresh=0.1, downsample_ratio=32)
    >>> boxes.tolist(), scores.tolist()
    ([[[12.0, 8.0, 20.0, 24.0]]], [[[0.25]]])
    """
    return box_ops.yolo_box(
        x,
        img_size,
        anchors=tuple(anchors),
        class_num=class_num,
        conf_thresh=conf_thresh,
        downsample_ratio=downsample_ratio,
        clip_bbox=clip_bbox,
        scale_x_y=scale_x_y,
        iou_aware=iou_aware,
        iou_aware_factor=iou_aware_factor,
    )


def prior_box(
    input: Tensor,
    image: Tensor,
    min_sizes: Any,
    max_sizes: Any = None,
    aspect_ratios: Any = [1.0],  # noqa: B006
    variance: Any = [0.1, 0.1, 0.2, 0.2],  # noqa: B006
    flip: bool = False,
    clip: bool = False,
    steps: Any = [0.0, 0.0],  # noqa: B006
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
    name: Name = None,
) -> tuple[Tensor, Tensor]:
    """SSD's default boxes for each cell of `input`, as fractions of `image`, and their variances."""
    if len(_floats(steps)) != 2:
        raise ValueError(f"prior_box: steps must be [width, height], not {steps}")
    if any(ratio <= 0 for ratio in _floats(aspect_ratios)):
        raise ValueError(f"prior_box: aspect_ratios {aspect_ratios} must be positive")
    return box_ops.prior_box(
        input,
        image,
        min_sizes=_floats(min_sizes),
        max_sizes=tuple(size for size in _floats(max_sizes) if size > 0),
        aspect_ratios=_floats(aspect_ratios),
        variances=_floats(variance),
        flip=flip,
        clip=clip,
        step_w=steps[0],
        step_h=steps[1],
        offset=offset,
        min_max_aspect_ratios_order=min_max_aspect_ratios_order,
    )


def box_coder(
    prior_box: Tensor,
    prior_box_var: Any,
    target_box: Tensor,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
    name: Name = None,
) -> Tensor:
    """Boxes as offsets from prior boxes, or with "decode_center_size" back. The variance is a tensor or 4 numbers.

    >>> prior, box = paddle.to_tensor([[0.0, 0.0, 2.0, 2.0]]), paddle.to_tensor([[1.0, 0.0, 3.0, 2.0]])
    >>> paddle.vision.ops.box_coder(prior, [1.0, 1.0, 1.0, 1.0], box).tolist()  # half a width to the right
    [[[0.5, 0.0, 0.0, 0.0]]]
    """
    if code_type not in ("encode_center_size", "decode_center_size"):
        raise ValueError(
            f"box_coder: code_type must be 'encode_center_size' or 'decode_center_size', not {code_type!r}"
        )
    held, variance = (prior_box_var, ()) if isinstance(prior_box_var, Tensor) else (None, _floats(prior_box_var))
    options = {"code_type": code_type, "box_normalized": box_normalized, "axis": axis, "variance": variance}
    return box_ops.box_coder(prior_box, held, target_box, **options)


def generate_proposals(
    scores: Tensor,
    bbox_deltas: Tensor,
    img_size: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pre_nms_top_n: int = 6000,
    post_nms_top_n: int = 1000,
    nms_thresh: float = 0.5,
    min_size: float = 0.1,
    eta: float = 1.0,
    pixel_offset: bool = False,
    return_rois_num: bool = False,
    name: Name = None,
) -> tuple[Any, ...]:
    """A region proposal network's best boxes, their scores, and how many each image has."""
    *found, counts = box_ops.generate_proposals(
        scores,
        bbox_deltas,
        img_size,
        anchors,
        variances,
        pre_nms_top_n=pre_nms_top_n,
        post_nms_top_n=post_nms_top_n,
        nms_thresh=nms_thresh,
        min_size=min_size,
        eta=eta,
        pixel_offset=pixel_offset,
    )
    return *found, counts if return_rois_num else None


def distribute_fpn_proposals(
    fpn_rois: Tensor,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool = False,
    rois_num: Tensor | None = None,
    name: Name = None,
) -> tuple[Any, ...]:
    """The boxes of each pyramid level; where each box is among those; and each level's count for each image."""
    if not 0 <= min_level <= max_level < 100:
        raise ValueError(f"distribute_fpn_proposals: the levels {min_level} to {max_level} must ascend within 0 to 99")
    levels, offset = max_level - min_level + 1, refer_level - min_level
    *parts, places = box_ops.fpn_levels(
        fpn_rois, rois_num, levels=levels, scale=refer_scale, offset=offset, pixel_offset=pixel_offset
    )
    return parts[:levels], places, None if rois_num is None else parts[levels:]


def roi_align(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: Any,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = True,
    name: Name = None,
) -> Tensor:
    """Each box's part of its image, averaged onto a grid. `boxes_num` counts the boxes of each image.

    >>> x, box = paddle.arange(4.0).reshape([1, 1, 2, 2]), paddle.to_tensor([[0.0, 0, 2, 2]])
    >>> paddle.vision.ops.roi_align(x, box, paddle.to_tensor([1]), 1).tolist()
    [[[[1.5]]]]
    """
    height, width = per_axis("output_size", output_size, 2)
    sampling = {"spatial_scale": spatial_scale, "sampling_ratio": sampling_ratio, "aligned": aligned}
    return roi.roi_align(x, boxes, boxes_num, pooled_height=height, pooled_width=width, **sampling)


class RoIAlign(Layer):
    """`roi_align` as a layer."""

    def __init__(self, output_size: Any, spatial_scale: float = 1.0) -> None:
        super().__init__()
        self._output_size, self._spatial_scale = output_size, spatial_scale

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor, aligned: bool = True) -> Tensor:
        return roi_align(x, boxes, boxes_num, self._output_size, self._spatial_scale, aligned=aligned)


def roi_pool(
    x: Tensor, boxes: Tensor, boxes_num: Tensor, output_size: Any, spatial_scale: float = 1.0, name: Name = None
) -> Tensor:
    """The maximum in each cell of a grid over each box, whose corners are rounded to pixels.

    >>> x, boxes = paddle.arange(16.0).reshape([1, 1, 4, 4]), paddle.to_tensor([[0.0, 0, 3, 3]])
    >>> paddle.vision.ops.roi_pool(x, boxes, paddle.to_tensor([1]), 2).tolist()
    [[[[5.0, 7.0], [13.0, 15.0]]]]
    """
    height, width = per_axis("output_size", output_size, 2)
    return roi.roi_pool(x, boxes, boxes_num, pooled_height=height, pooled_width=width, spatial_scale=spatial_scale)[0]


def psroi_pool(
    x: Tensor, boxes: Tensor, boxes_num: Tensor, output_size: Any, spatial_scale: float = 1.0, name: Name = None
) -> Tensor:
    """The mean in each cell of a grid over each box, where each cell reads channels of its own, as in R-FCN.

    >>> x, box = paddle.arange(4.0).reshape([1, 4, 1, 1]).tile([2, 2]), paddle.to_tensor([[0.0, 0, 1, 1]])
    >>> paddle.vision.ops.psroi_pool(x, box, paddle.to_tensor([1]), 2).tolist()
    [[[[0.0, 1.0], [2.0, 3.0]]]]
    """
    height, width = per_axis("output_size", output_size, 2)
    channels = x.dims[1] // max(height * width, 1) if x.ndim == 4 else 0
    grid = {"pooled_height": height, "pooled_width": width, "spatial_scale": spatial_scale}
    return roi.psroi_pool(x, boxes, boxes_num, output_channels=channels, **grid)


class RoIPool(FunctionalLayer, function=roi_pool, prefix="_"):
    """`roi_pool` as a layer."""

    def __init__(self, output_size: Any, spatial_scale: float = 1.0) -> None:
        super().__init__(output_size=output_size, spatial_scale=spatial_scale)


class PSRoIPool(FunctionalLayer, function=psroi_pool):
    """`psroi_pool` as a layer."""

    def __init__(self, output_size: Any, spatial_scale: float = 1.0) -> None:
        super().__init__(output_size=output_size, spatial_scale=spatial_scale)


def read_file(filename: Any, name: Name = None) -> Tensor:
    """The bytes of a file. In a graph, they are read once, as it is built."""
    return constant(np.fromfile(filename, np.uint8))


_COLOURS = {"unchanged": None, "gray": "L", "rgb": "RGB"}


@primitive("decode_jpeg")
def _decoded(x: Spec, *, mode: str) -> Spec:
    return Spec((unknown(), unknown(), unknown()), uint8)


@_decoded.kernel
def _decoded_numpy(x: np.ndarray, *, mode: str) -> np.ndarray:
    from PIL import Image

    with Image.open(io.BytesIO(x.tobytes())) as image:
        return np.ascontiguousarray(np.atleast_3d(np.array(image.convert(_COLOURS[mode]))).transpose(2, 0, 1))


def decode_jpeg(x: Tensor, mode: str = "unchanged", name: Name = None) -> Tensor:
    """The picture [channels, height, width] that the bytes `x` encode: as it is stored, in "gray" or in "rgb"."""
    return _decoded(x, mode=one_of("decode_jpeg", "mode", mode, list(_COLOURS)))


def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    deformable_groups: int = 1,
    groups: int = 1,
    mask: Tensor | None = None,
    name: Name = None,
) -> Tensor:
    """A convolution whose taps are each moved by `offset`, down and then across, and weighted by `mask`."""
    out = box_ops.deformable_conv(
        x,
        offset,
        weight,
        mask,
        strides=per_axis("stride", stride, 2),
        paddings=per_axis("padding", padding, 2),
        dilations=per_axis("dilation", dilation, 2),
        deformable_groups=deformable_groups,
        groups=groups,
        im2col_step=1,
    )
    return out if bias is None else out + reshape(bias, shape=(*bias.dims, 1, 1))


class DeformConv2D(Layer):
    """`deform_conv2d` with its own weight and bias."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        deformable_groups: int = 1,
        groups: int = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__()
        if groups == 0:
            raise ZeroDivisionError("DeformConv2D: groups must not be 0")
        if in_channels % groups or weight_attr is False:
            raise ValueError(f"DeformConv2D: needs a weight, and groups={groups} must divide {in_channels} channels")
        window = per_axis("kernel_size", kernel_size, 2)
        if min(in_channels, *window) < 1:
            raise ValueError(f"DeformConv2D: in_channels ({in_channels}) and kernel_size {window} must be positive")
        self._options = (stride, padding, dilation, deformable_groups, groups)
        spread = Normal(0.0, math.sqrt(2 / (math.prod(window) * in_channels)))
        shape = [out_channels, in_channels // groups, *window]
        self.weight = self.create_parameter(shape, weight_attr, default_initializer=spread)
        self.bias = self.create_parameter([out_channels], bias_attr, is_bias=True)

    def forward(self, x: Tensor, offset: Tensor, mask: Tensor | None = None) -> Tensor:
        return deform_conv2d(x, offset, self.weight, self.bias, *self._options, mask)
