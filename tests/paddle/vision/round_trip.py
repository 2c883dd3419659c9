"""Train a model for a step, save it, and serve it in the predictor and in ONNX Runtime.

Run this file to do so for every model in `paddle.vision.models`, or for those that it is given.
"""

import sys
import tempfile

import numpy as np
import onnxruntime

import paddle
from paddle import inference
from paddle.vision import models

_SIDES = {"LeNet": 28, "alexnet": 224, "googlenet": 224, "inception_v3": 107}


def listed(outputs):
    return list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]


def check(name, folder):
    paddle.seed(0)
    model, side = getattr(models, name)(num_classes=10), _SIDES.get(name, 64)
    x, prefix = paddle.randn([2, 1 if name == "LeNet" else 3, side, side]), f"{folder}/{name}"
    for layer in model.sublayers():
        if hasattr(layer, "_momentum"):
            layer._momentum = 0.0  # so that one batch settles the statistics, and the outputs depend on the input
            layer.bias.set_value(paddle.ones_like(layer.bias))  # around 0, a deep random net amplifies every rounding
    first = model.parameters()[0]
    before = first.numpy()
    sum(paddle.nn.functional.cross_entropy(out, paddle.to_tensor([1, 7])) for out in listed(model(x))).backward()
    paddle.optimizer.SGD(1e-3, model.parameters(), grad_clip=paddle.nn.ClipGradByGlobalNorm(1.0)).step()
    assert np.isfinite(first.numpy()).all() and (first.numpy() != before).any()

    with paddle.no_grad():
        wanted = [out.numpy() for out in listed(model.eval()(x))]
    assert np.isfinite(wanted).all() and (wanted[0][0] != wanted[0][1]).any()
    specs = [paddle.static.InputSpec([None, *x.shape[1:]], name="x")]
    paddle.jit.save(model, prefix, specs)
    paddle.onnx.export(model, prefix, specs, 13)
    predictor = inference.create_predictor(inference.Config(f"{prefix}.json", f"{prefix}.pdiparams"))
    served = [out.numpy() for out in predictor.run([x])]
    exported = onnxruntime.InferenceSession(f"{prefix}.onnx").run(None, {"x": x.numpy()})
    gap = max(np.abs(np.subtract(found, wanted)).max() for found in (served, exported)) / np.abs(wanted).max()
    assert gap < 1e-3, f"{name}: the outputs differ by {gap:.1e} of their largest"
    return gap


if __name__ == "__main__":
    for each in sys.argv[1:] or ["LeNet", *filter(str.islower, models.__all__)]:
        with tempfile.TemporaryDirectory() as scratch:
            print(f"{each:24} {check(each, scratch):.1e}", flush=True)
