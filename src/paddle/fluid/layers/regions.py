"""Region proposals and what follows them: Faster R-CNN (Ren et al., 2015), with FPN and cascades."""

from __future__ import annotations

from typing import Any

import paddle.jit.stored_ops  # noqa: F401
from paddle.static.input import current_builder
from paddle.static.nn.sequence_lod import with_lod
from yuloh.core.tensor import Tensor
from yuloh.formats import legacy_ops
from yuloh.formats.program import LENGTHS

Name = str | None


def _call(op_type: str, results: str, inputs: dict[str, Any], **attrs: Any) -> list[Any]:
    """The slots `results` of the op that a saved model would hold, with the sequences that it gives them."""
    slots = {slot: list(x) if isinstance(x, (list, tuple)) else [x] for slot, x in inputs.items() if x is not None}
    builder = current_builder(op_type)
    lengths = {
        slot + LENGTHS: [builder.lod_of(x)[-1] for x in xs]
        for slot, xs in slots.items()
        if all(map(builder.lod_of, xs))
    }
    found = legacy_ops.call(op_type, slots | lengths, attrs)
    outputs = []
    for slot in results.split():
        counts = found.get(slot + LENGTHS) or [None] * len(found[slot])
        outputs.append([x if each is None else with_lod(x, each) for x, each in zip(found[slot], counts)])
    return [each if slot.startswith("Multi") else each[0] for slot, each in zip(results.split(), outputs)]


def _floats(given: Any) -> tuple[float, ...]:
    return tuple(map(float, given if isinstance(given, (list, tuple)) else [given]))


def anchor_generator(
    input: Tensor,
    anchor_sizes: Any = None,
    aspect_ratios: Any = None,
    variance: Any = (0.1, 0.1, 0.2, 0.2),
    stride: Any = None,
    offset: float = 0.5,
    name: Name = None,
) -> tuple[Tensor, ...]:
    """The anchors of each cell in pixels, [height, width, ratios * sizes, 4], and their variances."""
    if anchor_sizes is None or aspect_ratios is None or stride is None or len(_floats(stride)) != 2:
        raise ValueError("anchor_generator: needs anchor_sizes, aspect_ratios, and a stride across and down")
    lists = {"anchor_sizes": anchor_sizes, "aspect_ratios": aspect_ratios, "variances": variance, "stride": stride}
    attrs = {key: _floats(value) for key, value in lists.items()}
    return tuple(_call("anchor_generator", "Anchors Variances", {"Input": input}, offset=offset, **attrs))


def generate_proposals(
    scores: Tensor,
    bbox_deltas: Tensor,
    im_info: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pre_nms_top_n: int = 6000,
    post_nms_top_n: int = 1000,
    nms_thresh: float = 0.5,
    min_size: float = 0.1,
    eta: float = 1.0,
    name: Name = None,
    return_rois_num: bool = False,
) -> tuple[Tensor, ...]:
    """Each image's best boxes and their scores; with `return_rois_num`, also where its boxes end."""
    inputs = {
        "Scores": scores,
        "BboxDeltas": bbox_deltas,
        "ImInfo": im_info,
        "Anchors": anchors,
        "Variances": variances,
    }
    limits = {"pre_nms_topN": pre_nms_top_n, "post_nms_topN": post_nms_top_n, "nms_thresh": nms_thresh}
    found = _call("generate_proposals", "RpnRois RpnRoiProbs RpnRoisLod", inputs, min_size=min_size, eta=eta, **limits)
    return tuple(found if return_rois_num else found[:2])


def roi_pool(
    input: Tensor,
    rois: Tensor,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
    rois_lod: Tensor | None = None,
) -> Tensor:
    grid = {"pooled_height": pooled_height, "pooled_width": pooled_width, "spatial_scale": spatial_scale}
    return _call("roi_pool", "Out", {"X": input, "ROIs": rois, "RoisLod": rois_lod}, **grid)[0]


def psroi_pool(
    input: Tensor,
    rois: Tensor,
    output_channels: int,
    spatial_scale: float,
    pooled_height: int,
    pooled_width: int,
    name: Name = None,
) -> Tensor:
    grid = {"pooled_height": pooled_height, "pooled_width": pooled_width, "spatial_scale": spatial_scale}
    return _call("psroi_pool", "Out", {"X": input, "ROIs": rois}, output_channels=output_channels, **grid)[0]


def box_clip(input: Tensor, im_info: Tensor, name: Name = None) -> Tensor:
    """The boxes, cut to their images as those were before they were resized."""
    return _call("box_clip", "Output", {"Input": input, "ImInfo": im_info})[0]


def box_decoder_and_assign(
    prior_box: Tensor, prior_box_var: Tensor, target_box: Tensor, box_score: Tensor, box_clip: float, name: Name = None
) -> tuple[Tensor, ...]:
    """Each prior moved by the offsets of every class; and by those of its best class other than the background."""
    inputs = {"PriorBox": prior_box, "PriorBoxVar": prior_box_var, "TargetBox": target_box, "BoxScore": box_score}
    found = _call("box_decoder_and_assign", "DecodeBox OutputAssignBox", inputs, box_clip=box_clip)
    return tuple(x.detach() for x in found)


def distribute_fpn_proposals(
    fpn_rois: Tensor, min_level: int, max_level: int, refer_level: int, refer_scale: int, name: Name = None
) -> tuple[Any, ...]:
    """The boxes of each level, and where each box is among those."""
    levels = {"min_level": min_level, "max_level": max_level, "refer_level": refer_level, "refer_scale": refer_scale}
    return tuple(_call("distribute_fpn_proposals", "MultiFpnRois RestoreIndex", {"FpnRois": fpn_rois}, **levels))


def collect_fpn_proposals(
    multi_rois: list[Tensor],
    multi_scores: list[Tensor],
    min_level: int,
    max_level: int,
    post_nms_top_n: int,
    name: Name = None,
) -> Tensor:
    """The best boxes of all levels and all images, by image and then by score."""
    levels = max_level - min_level + 1
    inputs = {"MultiLevelRois": multi_rois[:levels], "MultiLevelScores": multi_scores[:levels]}
    return _call("collect_fpn_proposals", "FpnRois", inputs, post_nms_topN=post_nms_top_n)[0]
