"""Writes the files beside this one: `python recipes.py FOLDER`, with the Paddle or the yuloh that FOLDER is named for.

Every writer stores the same weights, so one set of results serves them all. Paddle 3.3.1 recorded it, with
`python recipes.py results.npz`. Format 1 is what yuloh 0.1.0 wrote, and is never written again: see `format_1.py`.
"""

import collections
import sys
import zlib
from pathlib import Path

import numpy as np

import paddle
from paddle import nn
from paddle.nn import functional as F
from paddle.static import InputSpec


def values(name, shape, dtype="float32"):
    """The same on every machine and with every NumPy."""
    count = np.arange(int(np.prod(shape)), dtype="int64") + zlib.crc32(name.encode()) % 997
    return ((count * count * 31 % 101 - 50) / 64).reshape(shape).astype(dtype)


def filled(layer):
    for key, tensor in layer.state_dict().items():
        data = values(key, tensor.shape)
        tensor.set_value(np.abs(data) + 0.5 if "variance" in key else data)
    return layer


class Convolutions(nn.Layer):
    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(nn.Conv2D(2, 4, 3, padding=1), nn.BatchNorm2D(4), nn.Hardswish(), nn.MaxPool2D(2))
        self.up, self.head = nn.Conv2DTranspose(4, 2, 2, 2), nn.Linear(2, 3)

    def forward(self, x):
        maps = F.interpolate(self.up(self.first(x)), scale_factor=2, mode="bilinear")
        return F.softmax(self.head(F.adaptive_avg_pool2d(maps, 1).flatten(1))), F.sigmoid(maps[:, :1, ::3])


class Text(nn.Layer):
    def __init__(self):
        super().__init__()
        self.table, self.lstm = nn.Embedding(7, 4), nn.LSTM(4, 2, direction="bidirect")
        self.encoder = nn.TransformerEncoderLayer(4, 2, 6, activation="gelu")

    def forward(self, x):
        return self.encoder(self.lstm(self.table(x))[0])


class Control(nn.Linear):
    def __init__(self):
        super().__init__(3, 3)

    def forward(self, x):
        y = x * self.bias if x.sum() > 0 else x - self.bias
        while y.abs().sum() < 20:
            y = y * 2 + paddle.matmul(x, self.weight).abs()
        return y


class Weightless(nn.Layer):
    def forward(self, x):
        best, places = paddle.topk(x, 2)
        return paddle.where(best > 0, best.exp(), best.clip(-0.1)), places


class Deep(nn.Sequential):
    """Its weights' names sort otherwise as text than as numbers."""

    def __init__(self):
        super().__init__(*[nn.Linear(2, 2) for _ in range(12)])


# Each with the shape that it declares, and two inputs.
MODELS = {
    "convolutions": (Convolutions, [None, 2, None, None], [values("a", [1, 2, 4, 6]), values("b", [2, 2, 6, 4])]),
    "text": (Text, [None, None], [np.int64([[1, 6, 0]]), np.int64([[2, 3], [5, 5]])]),
    "control": (Control, [None, 3], [np.float32([[1, 2, 3]]), np.float32([[-1, -2, 0], [0, 1, -1]])]),
    "weightless": (Weightless, [None, 4], [values("a", [1, 4]), values("b", [3, 4])]),
    "deep": (Deep, [None, 2], [values("a", [1, 2]), values("b", [3, 2])]),
}
OPTIMIZERS = {
    "adamw": lambda parameters: paddle.optimizer.AdamW(
        paddle.optimizer.lr.StepDecay(0.1, 2, 0.5), parameters=parameters
    ),
    "momentum": lambda parameters: paddle.optimizer.Momentum(0.1, parameters=parameters),
    "rmsprop": lambda parameters: paddle.optimizer.RMSProp(0.01, momentum=0.5, centered=True, parameters=parameters),
}
DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64".split()


def built(name):
    with paddle.utils.unique_name.guard():
        model = filled(MODELS[name][0]())
    model.eval()
    return model


def listed(outputs):
    return list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]


def trainee(name):
    with paddle.utils.unique_name.guard():
        model = filled(nn.Linear(3, 2))
        optimizer = OPTIMIZERS[name](model.parameters())
    return model, optimizer


def train(model, optimizer, steps):
    for step in steps:
        model(paddle.to_tensor(values(str(step), [4, 3]))).square().mean().backward()
        with paddle.utils.unique_name.guard():  # which names the optimizer's state
            optimizer.step()
        optimizer.clear_grad()
        if not isinstance(optimizer._learning_rate, float):
            optimizer._learning_rate.step()


def typed_tensors():
    tensors = {dtype: paddle.to_tensor([[0.0, 1.0, 3.0]]).astype(dtype) for dtype in DTYPES}
    return tensors | {"scalar": paddle.to_tensor(2.5), "empty": paddle.zeros([0, 3])}


def without_call_stacks(data):
    """Paddle 2 stores with each op the paths and the source lines that made it."""
    program = paddle.base.proto.framework_pb2.ProgramDesc.FromString(data)
    for attr in (attr for block in program.blocks for op in block.ops for attr in op.attrs):
        if attr.name == "op_callstack":
            del attr.strings[:]
    return program.SerializeToString()


def write(folder):
    for name, (_, shape, inputs) in MODELS.items():
        paddle.jit.save(built(name), str(folder / name), [InputSpec(shape, inputs[0].dtype.name, "x")])
        if (program := folder / f"{name}.pdmodel").exists():
            program.write_bytes(without_call_stacks(program.read_bytes()))
    for name in OPTIMIZERS:
        model, optimizer = trainee(name)
        train(model, optimizer, range(3))
        paddle.save(model.state_dict(), str(folder / f"{name}.pdparams"))
        paddle.save(optimizer.state_dict(), str(folder / f"{name}.pdopt"))
    for protocol in (2, 4):
        paddle.save(typed_tensors(), str(folder / f"types-{protocol}.pdparams"), protocol)
    nested = {"epoch": 3, "名": [paddle.ones([2]), None, "text"], "state": collections.OrderedDict(w=paddle.zeros([1]))}
    paddle.save(nested, str(folder / "nested.pdparams"))
    paddle.save(paddle.to_tensor(values("record", [2, 3])), str(folder / "record"), use_binary_format=True)


def record(path):
    results = {}
    for name, (_, _, inputs) in MODELS.items():
        for run, x in enumerate(inputs):
            outputs = listed(built(name)(paddle.to_tensor(x)))
            results |= {f"{name}.{run}.{index}": out.numpy() for index, out in enumerate(outputs)}
    for name in OPTIMIZERS:
        model, optimizer = trainee(name)
        train(model, optimizer, range(6))
        results[name] = model.weight.numpy()
    np.savez(path, **results)


if __name__ == "__main__":
    target = Path(sys.argv[1])
    record(target) if target.suffix == ".npz" else write(target)
