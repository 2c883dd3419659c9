"""Five paddleclas backbones each predict, then take a Momentum step."""

from typing import Any

from _report import close, report
from _weights import fit_batch_norms, gradient_norms, normal, seed_weights
from paddleclas.ppcls.arch import build_model

import paddle

# Dropout, and stochastic depth below, are switched off, because they draw from Paddle's random stream.
ARCHITECTURES = {
    "ResNet18_vd": {},
    "PPLCNet_x1_0": {"dropout_prob": 0.0},
    "ShuffleNetV2_x0_5": {},
    "ViT_small_patch16_224": {},
    "SwinTransformer_tiny_patch4_window7_224": {},
}


def exercise(name: str, options: dict[str, Any]) -> dict[str, Any]:
    model = build_model({"Arch": {"name": name, "class_num": 10, **options}})
    for layer in model.sublayers():
        if hasattr(layer, "drop_prob"):
            layer.drop_prob = 0.0
    seed_weights(model)
    images = paddle.to_tensor(normal("images", 2, 3, 224, 224))
    labels = paddle.to_tensor([3, 7])
    optimizer = paddle.optimizer.Momentum(1e-4, parameters=model.parameters(), weight_decay=1e-4)

    fit_batch_norms(model, lambda: model(images))
    with paddle.no_grad():
        logits = model(images)
    model.train()
    loss = paddle.nn.functional.cross_entropy(model(images), labels, label_smoothing=0.1)
    loss.backward()
    norms = gradient_norms(model)
    optimizer.step()
    with paddle.no_grad():
        stepped = paddle.nn.functional.cross_entropy(model(images), labels, label_smoothing=0.1)
    return {
        f"{name}.logits": close(logits.numpy(), rtol=1e-3),
        f"{name}.losses": close([loss.item(), stepped.item()], rtol=2e-3),
        f"{name}.gradient_norms": close(norms, rtol=2e-2),
    }


report(**{key: check for name, options in ARCHITECTURES.items() for key, check in exercise(name, options).items()})
