"""GoogLeNet and InceptionV3 (Szegedy et al., 2014 and 2015)."""

from __future__ import annotations

import functools
from typing import Any

from paddle import nn
from paddle.nn import functional as F
from paddle.vision.models.parts import Classifier, conv_bn, named_chain, variant
from yuloh.core.tensor import Tensor
from yuloh.ops.movement import concat

_WIDE, _TALL = (1, 7), (7, 1)
_shrink = functools.partial(F.max_pool2d, kernel_size=3, stride=2)
_blur = functools.partial(F.avg_pool2d, kernel_size=3, stride=1, padding=1, exclusive=False)
_dropout = functools.partial(nn.Dropout, mode="downscale_in_infer")


class _Branches(nn.Layer):
    """Chains that read one input, and whose outputs are joined. A step is a function, or a dict of named layers."""

    def __init__(self, *chains: list[Any]) -> None:
        super().__init__()
        self._chains = [[step if callable(step) else tuple(step) for step in chain] for chain in chains]
        for step in (step for chain in chains for step in chain if not callable(step)):
            for name, layer in step.items():
                self.add_sublayer(name, layer)

    def _run(self, chain: list[Any], x: Tensor) -> Tensor:
        for step in chain:
            outputs = [step(x)] if callable(step) else [getattr(self, name)(x) for name in step]
            x = outputs[0] if len(outputs) == 1 else concat(*outputs, axis=1)
        return x

    def forward(self, x: Tensor) -> Tensor:
        return concat(*[self._run(chain, x) for chain in self._chains], axis=1)


def _bare(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> nn.Layer:
    return named_chain(_conv=nn.Conv2D(inputs, outputs, size, stride, size // 2, bias_attr=False))


def _inception(inputs: int, one: int, before3: int, three: int, before5: int, five: int, pooled: int) -> nn.Layer:
    return _Branches(
        [{"_conv1": _bare(inputs, one)}],
        [{"_conv3r": _bare(inputs, before3)}, {"_conv3": _bare(before3, three, 3)}],
        [{"_conv5r": _bare(inputs, before5)}, {"_conv5": _bare(before5, five, 5)}],
        [functools.partial(F.max_pool2d, kernel_size=3, stride=1, padding=1), {"_convprj": _bare(inputs, pooled)}],
    )


_GOOGLENET = {
    "3a": (192, 64, 96, 128, 16, 32, 32),
    "3b": (256, 128, 128, 192, 32, 96, 64),
    "4a": (480, 192, 96, 208, 16, 48, 64),
    "4b": (512, 160, 112, 224, 24, 64, 64),
    "4c": (512, 128, 128, 256, 24, 64, 64),
    "4d": (512, 112, 144, 288, 32, 64, 64),
    "4e": (528, 256, 160, 320, 32, 128, 128),
    "5a": (832, 256, 160, 320, 32, 128, 128),
    "5b": (832, 384, 192, 384, 48, 128, 128),
}


class GoogLeNet(nn.Layer):
    """For 224x224 images. Returns the main output and two auxiliary ones."""

    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.num_classes, self.with_pool = num_classes, with_pool
        self._conv, self._conv_1, self._conv_2 = _bare(3, 64, 7, 2), _bare(64, 64), _bare(64, 192, 3)
        for label, widths in _GOOGLENET.items():
            self.add_sublayer(f"_ince{label}", _inception(*widths))
        if num_classes > 0:
            self._drop, self._drop_aside, self._fc_out = _dropout(0.4), _dropout(0.7), nn.Linear(1024, num_classes)
            self._conv_o1 = _bare(512, 128)
            self._fc_o1 = nn.Linear(1152, 1024)
            self._out1 = nn.Linear(1024, num_classes)
            self._conv_o2 = _bare(528, 128)
            self._fc_o2 = nn.Linear(1152, 1024)
            self._out2 = nn.Linear(1024, num_classes)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, after = self._conv_2(self._conv_1(_shrink(self._conv(inputs)))), {}
        for label in _GOOGLENET:
            x = after[label] = F.relu(getattr(self, f"_ince{label}")(_shrink(x) if label.endswith("a") else x))
        first, second = after["4a"], after["4d"]
        if self.with_pool:
            x, first, second = F.adaptive_avg_pool2d(x, 1), F.avg_pool2d(first, 5, 3), F.avg_pool2d(second, 5, 3)
        if self.num_classes <= 0:
            return x, first, second
        first = F.relu(self._fc_o1(self._conv_o1(first).flatten(1)))
        second = self._fc_o2(self._conv_o2(second).flatten(1))
        return (
            self._fc_out(self._drop(x.flatten(1))),
            self._out1(self._drop_aside(first)),
            self._out2(self._drop_aside(second)),
        )


def _chain(name: str, inputs: int, *convs: tuple[Any, ...]) -> list[Any]:
    """Each convolution is its outputs, its window and perhaps its stride and padding."""
    widths = [inputs, *[conv[0] for conv in convs]]
    return [
        {f"{name}_{n}" if len(convs) > 1 else name: conv_bn(width, *conv)}
        for n, (width, conv) in enumerate(zip(widths, convs), 1)
    ]


def _pooled(inputs: int, outputs: int) -> list[Any]:
    return [_blur, *_chain("branch_pool_conv", inputs, (outputs, 1))]


def _fine(inputs: int, pooled: int) -> nn.Layer:
    return _Branches(
        _chain("branch1x1", inputs, (64, 1)),
        _chain("branch5x5", inputs, (48, 1), (64, 5)),
        _chain("branch3x3dbl", inputs, (64, 1), (96, 3), (96, 3)),
        _pooled(inputs, pooled),
    )


def _middle(width: int) -> nn.Layer:
    return _Branches(
        _chain("branch1x1", 768, (192, 1)),
        _chain("branch7x7", 768, (width, 1), (width, _WIDE), (192, _TALL)),
        _chain("branch7x7dbl", 768, (width, 1), (width, _TALL), (width, _WIDE), (width, _TALL), (192, _WIDE)),
        _pooled(768, 192),
    )


def _coarse(inputs: int) -> nn.Layer:
    def fork(name: str) -> dict[str, nn.Layer]:
        return {f"{name}a": conv_bn(384, 384, (1, 3)), f"{name}b": conv_bn(384, 384, (3, 1))}

    return _Branches(
        _chain("branch1x1", inputs, (320, 1)),
        [{"branch3x3_1": conv_bn(inputs, 384)}, fork("branch3x3_2")],
        [*_chain("branch3x3dbl", inputs, (448, 1), (384, 3)), fork("branch3x3dbl_3")],
        _pooled(inputs, 192),
    )


class InceptionV3(Classifier):
    """For 299x299 images."""

    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self.inception_stem = named_chain(
            conv_1a_3x3=conv_bn(3, 32, 3, 2, 0),
            conv_2a_3x3=conv_bn(32, 32, 3, 1, 0),
            conv_2b_3x3=conv_bn(32, 64, 3),
            pool_1=nn.MaxPool2D(3, 2),
            conv_3b_1x1=conv_bn(64, 80),
            conv_4a_3x3=conv_bn(80, 192, 3, 1, 0),
            pool_2=nn.MaxPool2D(3, 2),
        )
        self.inception_block_list = nn.Sequential(
            *map(_fine, (192, 256, 288), (32, 64, 64)),
            _Branches(
                _chain("branch3x3", 288, (384, 3, 2, 0)),
                _chain("branch3x3dbl", 288, (64, 1), (96, 3), (96, 3, 2, 0)),
                [_shrink],
            ),
            *map(_middle, (128, 160, 160, 192)),
            _Branches(
                _chain("branch3x3", 768, (192, 1), (320, 3, 2, 0)),
                _chain("branch7x7x3", 768, (192, 1), (192, _WIDE), (192, _TALL), (192, 3, 2, 0)),
                [_shrink],
            ),
            *map(_coarse, (1280, 2048)),
        )
        self._set_head("fc", lambda: _DroppedLinear(2048, num_classes))


class _DroppedLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(F.dropout(input, 0.2, training=self.training, mode="downscale_in_infer"))


googlenet = variant("googlenet", GoogLeNet)
inception_v3 = variant("inception_v3", InceptionV3)
