"""paddledet builds PP-YOLOE from a config, detects through its NMS operator, and differentiates its losses."""

from pathlib import Path

import numpy as np
from _report import close, report
from _weights import fit_batch_norms, gradient_norms, normal, seed_weights
from ppdet.core.workspace import create, load_config

import paddle

CONFIG = """
architecture: YOLOv3
num_classes: 3
depth_mult: 0.33
width_mult: 0.25
YOLOv3: {backbone: CSPResNet, neck: CustomCSPPAN, yolo_head: PPYOLOEHead, post_process: null}
CSPResNet: {return_idx: [1, 2, 3], use_large_stem: true}
CustomCSPPAN: {out_channels: [768, 384, 192], act: swish, spp: true}
PPYOLOEHead:
  static_assigner_epoch: 1
  static_assigner: {name: ATSSAssigner}
  assigner: {name: TaskAlignedAssigner}
  nms: {name: MultiClassNMS, nms_top_k: 100, keep_top_k: 5, score_threshold: 0.05, nms_threshold: 0.5}
"""

Path("model.yml").write_text(CONFIG)
model = create(load_config("model.yml").architecture)
frozen = {name: weight.numpy() for name, weight in model.named_parameters() if "proj_conv" in name}
seed_weights(model)
model.set_state_dict(frozen)
batch = {
    "image": paddle.to_tensor(normal("images", 2, 3, 160, 160)),
    "gt_bbox": paddle.to_tensor([[[11.0, 21, 93, 118], [70, 62, 149, 141]], [[33, 17, 126, 103], [0, 0, 0, 0]]]),
    "gt_class": paddle.to_tensor([[[0], [2]], [[1], [0]]]),  # Its reader's int32 fails on Paddle 3.3.1.
    "pad_gt_mask": paddle.to_tensor([[[1.0], [1]], [[1], [0]]]),
    "im_shape": paddle.full([2, 2], 160.0),
    "scale_factor": paddle.ones([2, 2]),
}

fit_batch_norms(model, lambda: model(batch))
with paddle.no_grad():
    found = model(batch)
rows = found["bbox"].numpy()

model.train()
results = {}
for epoch, assigner in enumerate(["atss", "task_aligned"]):
    losses = model(batch | {"epoch_id": epoch})
    losses["loss"].backward()
    results |= {f"{assigner}.{name}": close(loss.item(), rtol=2e-3) for name, loss in losses.items()}
    results[f"{assigner}.gradient_norms"] = close(gradient_norms(model), rtol=2e-2)
    model.clear_gradients()

report(
    **results,
    counts=found["bbox_num"].tolist(),
    classes=rows[:, 0].astype(np.int64).tolist(),
    scores=close(rows[:, 1], rtol=2e-3),
    boxes=close(rows[:, 2:], rtol=0, atol=1),
)
