"""Each family's state dict and output under fixed weights. To record them, run this file with paddlepaddle 3.3.1."""

import json
import zlib
from pathlib import Path

import numpy as np

import paddle

RECORD = Path(__file__).with_suffix(".json")
SHAPES = {
    "LeNet()": (1, 28),
    "alexnet(num_classes=0)": (3, 96),
    "vgg11(batch_norm=True, num_classes=0)": (3, 32),
    "resnet18()": (3, 64),
    "resnext50_32x4d()": (3, 32),
    "mobilenet_v1(scale=0.5)": (3, 64),
    "mobilenet_v2(scale=0.75)": (3, 64),
    "mobilenet_v3_small()": (3, 64),
    "mobilenet_v3_large(scale=0.75)": (3, 64),
    "densenet121()": (3, 32),
    "shufflenet_v2_x2_0()": (3, 32),
    "squeezenet1_0()": (3, 64),
    "squeezenet1_1()": (3, 64),
    "googlenet()": (3, 224),
    "inception_v3()": (3, 75),
}


def observe(call):
    model, rng = eval(call, vars(paddle.vision.models)), np.random.default_rng(0)
    state = model.state_dict()
    for key, tensor in sorted(state.items()):
        values = rng.standard_normal(tuple(tensor.shape), "float32")
        fan_in = tensor.shape[0] if tensor.ndim == 2 else np.prod(tensor.shape[1:])
        scaled = values / fan_in**0.5 if tensor.ndim > 1 else values / 10 + key.endswith(("weight", "variance"))
        tensor.set_value(scaled.astype("float32"))
    model.eval()
    channels, side = SHAPES[call]
    with paddle.no_grad():
        outputs = model(paddle.to_tensor(rng.standard_normal((1, channels, side, side), "float32")))
    flat = np.concatenate(
        [out.numpy().ravel() for out in (outputs if isinstance(outputs, (list, tuple)) else [outputs])]
    )
    keys = zlib.crc32(str(sorted((key, list(tensor.shape)) for key, tensor in state.items())).encode())
    return {"keys": keys, "sums": [float(part.sum()) for part in np.array_split(flat, 6)]}


if __name__ == "__main__":
    RECORD.write_text(
        "{\n" + ",\n".join(f"{json.dumps(call)}: {json.dumps(observe(call))}" for call in SHAPES) + "\n}\n"
    )
