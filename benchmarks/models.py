"""The benchmark's networks, written once for Paddle's API and PyTorch's, with equal weights."""

from __future__ import annotations

from typing import Any

import numpy as np


class Models:
    """Builds networks with `lib`, which is the `paddle` or the `torch` module."""

    def __init__(self, lib: Any) -> None:
        self.lib, self.nn = lib, lib.nn
        self.is_torch = lib.__name__ == "torch"
        self.base = self.nn.Module if self.is_torch else self.nn.Layer
        self.rng = np.random.default_rng(0)

    def tensor(self, array: np.ndarray) -> Any:
        return self.lib.as_tensor(array) if self.is_torch else self.lib.to_tensor(array)

    def _draw(self, parameter: Any, shape: Any, fan_in: int, transpose: bool = False) -> None:
        values = self.rng.standard_normal(tuple(shape), np.float32) / np.float32(np.sqrt(fan_in))
        if self.is_torch:
            parameter.data.copy_(self.tensor(values.T if transpose else values))
        else:
            parameter.set_value(values)

    def _permute(self, x: Any, order: list[int]) -> Any:
        return x.permute(order) if self.is_torch else x.transpose(order)

    def _joined(self, forward: Any, **children: Any) -> Any:
        layer = type("Block", (self.base,), {"forward": forward})()
        for name, child in children.items():
            setattr(layer, name, child)
        return layer

    def linear(self, inputs: int, outputs: int) -> Any:
        layer = self.nn.Linear(inputs, outputs)
        self._draw(layer.weight, (inputs, outputs), inputs, transpose=True)
        self._draw(layer.bias, (outputs,), inputs)
        return layer

    def conv_bn(self, inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> Any:
        nn = self.nn
        conv, norm = (nn.Conv2d, nn.BatchNorm2d) if self.is_torch else (nn.Conv2D, nn.BatchNorm2D)
        no_bias = {"bias" if self.is_torch else "bias_attr": False}
        layer = conv(inputs, outputs, size, stride, size // 2, groups=groups, **no_bias)
        self._draw(layer.weight, layer.weight.shape, inputs // groups * size * size)
        return nn.Sequential(layer, norm(outputs))

    def _residual(self, body: list[Any], skip: Any = None) -> Any:
        def forward(self: Any, x: Any) -> Any:
            return self.body(x) + self.skip(x)

        return self._joined(forward, body=self.nn.Sequential(*body), skip=skip or self.nn.Identity())

    def _classifier(self, layers: list[Any], width: int) -> Any:
        pool = self.nn.AdaptiveAvgPool2d if self.is_torch else self.nn.AdaptiveAvgPool2D
        return self.nn.Sequential(*layers, pool(1), self.nn.Flatten(), self.linear(width, 1000))

    def mlp(self) -> Any:
        relu = self.nn.ReLU
        return self.nn.Sequential(self.linear(784, 512), relu(), self.linear(512, 256), relu(), self.linear(256, 10))

    def resnet(self, depths: list[int], bottleneck: bool) -> Any:
        conv, relu = self.conv_bn, self.nn.ReLU
        pool = self.nn.MaxPool2d if self.is_torch else self.nn.MaxPool2D
        layers, inputs = [conv(3, 64, 7, 2), relu(), pool(3, 2, 1)], 64
        for stage, depth in enumerate(depths):
            width = 64 << stage
            outputs = width * 4 if bottleneck else width
            for index in range(depth):
                stride = 2 if stage and not index else 1
                if bottleneck:
                    body = [
                        conv(inputs, width, 1),
                        relu(),
                        conv(width, width, 3, stride),
                        relu(),
                        conv(width, outputs, 1),
                    ]
                else:
                    body = [conv(inputs, width, 3, stride), relu(), conv(width, width, 3)]
                skip = conv(inputs, outputs, 1, stride) if inputs != outputs else None
                layers += [self._residual(body, skip), relu()]
                inputs = outputs
        return self._classifier(layers, inputs)

    def mobilenet_v2(self) -> Any:
        conv, relu6 = self.conv_bn, self.nn.ReLU6
        layers, inputs = [conv(3, 32, 3, 2), relu6()], 32
        stages = [
            (1, 16, 1, 1),
            (6, 24, 2, 2),
            (6, 32, 3, 2),
            (6, 64, 4, 2),
            (6, 96, 3, 1),
            (6, 160, 3, 2),
            (6, 320, 1, 1),
        ]
        for expansion, outputs, depth, first_stride in stages:
            for index in range(depth):
                wide, stride = inputs * expansion, 1 if index else first_stride
                body = [conv(inputs, wide, 1), relu6()] if expansion > 1 else []
                body += [conv(wide, wide, 3, stride, groups=wide), relu6(), conv(wide, outputs, 1)]
                layers += [self._residual(body)] if index else body
                inputs = outputs
        return self._classifier([*layers, conv(inputs, 1280, 1), relu6()], 1280)

    def _attention(self, width: int, heads: int) -> Any:
        permute, softmax, size = self._permute, self.nn.functional.softmax, width // heads

        def forward(self: Any, x: Any) -> Any:
            split = [x.shape[0], x.shape[1], heads, size]
            q = permute(self.q(x).reshape(split), [0, 2, 1, 3])
            k = permute(self.k(x).reshape(split), [0, 2, 3, 1])
            v = permute(self.v(x).reshape(split), [0, 2, 1, 3])
            mixed = softmax(q @ k * size**-0.5, -1) @ v
            return self.out(permute(mixed, [0, 2, 1, 3]).reshape([x.shape[0], x.shape[1], width]))

        return self._joined(forward, **{name: self.linear(width, width) for name in ("q", "k", "v", "out")})

    def encoder(self, depth: int, width: int, heads: int) -> Any:
        layers = []
        for _ in range(depth):
            feed_forward = [self.linear(width, 4 * width), self.nn.GELU(), self.linear(4 * width, width)]
            layers += [self._residual([self._attention(width, heads)]), self.nn.LayerNorm(width)]
            layers += [self._residual(feed_forward), self.nn.LayerNorm(width)]
        return self.nn.Sequential(*layers, self._joined(lambda self, x: x.mean(1)), self.linear(width, 10))

    def lstm(self, width: int) -> Any:
        rnn = self.nn.LSTM(width, width, **({"batch_first": True} if self.is_torch else {}))
        for parameter in rnn.parameters():
            self._draw(parameter, parameter.shape, width)
        return self._joined(lambda self, x: self.head(self.rnn(x)[0][:, -1]), rnn=rnn, head=self.linear(width, 10))
