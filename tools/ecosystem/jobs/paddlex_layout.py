"""PaddleX's eager RT-DETR, its layout detector, finds boxes through deformable attention."""

import numpy as np
from _report import close, report
from _weights import fit_batch_norms, normal, seed_weights
from paddlex.inference.models.object_detection.modeling.rt_detr import RTDETR

import paddle

# At full depth, random weights would magnify rounding errors into other boxes.
config = RTDETR.config_class(
    num_labels=5,
    num_queries=12,
    decoder_layers=2,
    freeze_backbone_batch_norms=False,
    backbone_config={"stage_num_blocks": [1, 1, 1, 1], "stage_numb_of_layers": [1, 1, 1, 1]},
)
model = RTDETR(config)
seed_weights(model)
inputs = [np.float32([[128, 160]] * 2), normal("pages", 2, 3, 128, 160), np.float32([[0.5, 0.5]] * 2)]
fit_batch_norms(model, lambda: model(inputs))
with paddle.no_grad():
    found, counts = model(inputs)
best = found.numpy().reshape(2, 12, 6)[:, :2]
report(
    counts=counts.tolist(),
    classes=best[..., 0].astype(int).tolist(),
    scores=close(best[..., 1], rtol=2e-3),
    boxes=close(best[..., 2:], rtol=0, atol=1),
)
