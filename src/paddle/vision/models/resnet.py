"""ResNet (He et al., 2015), with its grouped and its wide forms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle import nn
from paddle.vision.models.parts import Classifier, conv_bn, variant
from yuloh.core.tensor import Tensor

_DEPTHS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3)}


class _Residual(nn.Layer):
    def __init__(self, steps: Sequence[tuple[int, ...]], downsample: Any, norm_layer: Any) -> None:
        """Each step is a convolution's inputs, outputs, size, stride, dilation and groups."""
        super().__init__()
        self._count = len(steps)
        for number, (inputs, outputs, size, stride, dilation, groups) in enumerate(steps, 1):
            conv = nn.Conv2D(inputs, outputs, size, stride, size // 2 * dilation, dilation, groups, bias_attr=False)
            self.add_sublayer(f"conv{number}", conv)
            self.add_sublayer(f"bn{number}", (norm_layer or nn.BatchNorm2D)(outputs))
        self.relu, self.downsample = nn.ReLU(), downsample

    def forward(self, x: Tensor) -> Tensor:
        out = self.bn1(self.conv1(x))
        for number in range(2, self._count + 1):
            out = getattr(self, f"bn{number}")(getattr(self, f"conv{number}")(self.relu(out)))
        return self.relu(out + (x if self.downsample is None else self.downsample(x)))


class BasicBlock(_Residual):
    """Two 3x3 convolutions."""

    expansion = 1

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: Any = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Any = None,
    ) -> None:
        if (groups, base_width) != (1, 64):
            raise ValueError(
                f"BasicBlock: takes groups=1 and base_width=64, not {groups} and {base_width}; use BottleneckBlock"
            )
        super().__init__(
            [(inplanes, planes, 3, stride, dilation, 1), (planes, planes, 3, 1, dilation, 1)], downsample, norm_layer
        )


class BottleneckBlock(_Residual):
    """A narrow 3x3 convolution between two 1x1 ones."""

    expansion = 4

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: Any = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Any = None,
    ) -> None:
        width = planes * base_width // 64 * groups
        steps = [
            (inplanes, width, 1, 1, 1, 1),
            (width, width, 3, stride, dilation, groups),
            (width, planes * 4, 1, 1, 1, 1),
        ]
        super().__init__(steps, downsample, norm_layer)


class ResNet(Classifier):
    """Four stages of residual blocks.

    >>> list(paddle.vision.models.resnet18(num_classes=3)(paddle.ones([1, 3, 32, 32])).shape)
    [1, 3]
    """

    def __init__(
        self,
        block: Any,
        depth: int = 50,
        width: int = 64,
        num_classes: int = 1000,
        with_pool: bool = True,
        groups: int = 1,
    ) -> None:
        super().__init__(num_classes, with_pool)
        if depth not in _DEPTHS:
            raise ValueError(f"ResNet: depth must be one of {list(_DEPTHS)}, not {depth}")
        self.conv1, self.bn1, self.relu = conv_bn(3, 64, 7, 2)
        self.maxpool, self._norm_layer = nn.MaxPool2D(3, 2, 1), nn.BatchNorm2D
        self.inplanes, self.dilation, self.groups, self.base_width = 64, 1, groups, width
        for stage, count in enumerate(_DEPTHS[depth]):
            self.add_sublayer(f"layer{stage + 1}", self._make_layer(block, 64 << stage, count, 2 if stage else 1))
        vars(self)["avgpool"] = nn.AdaptiveAvgPool2D(1)  # for a subclass's own forward, and so not among the features
        self._set_head("fc", lambda: nn.Linear(self.inplanes, num_classes))

    def _make_layer(self, block: Any, planes: int, blocks: int, stride: int = 1, dilate: bool = False) -> nn.Layer:
        """The next stage, which takes `inplanes` channels. With `dilate`, it spreads its taps in place of striding."""
        inputs, first, self.inplanes, shortcut = self.inplanes, self.dilation, planes * block.expansion, None
        if dilate:
            self.dilation, stride = self.dilation * stride, 1
        if stride != 1 or inputs != self.inplanes:
            projection = nn.Conv2D(inputs, self.inplanes, 1, stride, bias_attr=False)
            shortcut = nn.Sequential(projection, self._norm_layer(self.inplanes))
        shape = self.groups, self.base_width
        return nn.Sequential(
            block(inputs, planes, stride, shortcut, *shape, first, self._norm_layer),
            *[block(self.inplanes, planes, 1, None, *shape, 1, self._norm_layer) for _ in range(blocks - 1)],
        )


resnet18 = variant("resnet18", ResNet, BasicBlock, 18)
resnet34 = variant("resnet34", ResNet, BasicBlock, 34)
resnet50 = variant("resnet50", ResNet, BottleneckBlock, 50)
resnext50_32x4d = variant("resnext50_32x4d", ResNet, BottleneckBlock, 50, width=4, groups=32)
resnext50_64x4d = variant("resnext50_64x4d", ResNet, BottleneckBlock, 50, width=4, groups=64)
resnet101 = variant("resnet101", ResNet, BottleneckBlock, 101)
resnext101_32x4d = variant("resnext101_32x4d", ResNet, BottleneckBlock, 101, width=4, groups=32)
resnext101_64x4d = variant("resnext101_64x4d", ResNet, BottleneckBlock, 101, width=4, groups=64)
resnet152 = variant("resnet152", ResNet, BottleneckBlock, 152)
resnext152_32x4d = variant("resnext152_32x4d", ResNet, BottleneckBlock, 152, width=4, groups=32)
resnext152_64x4d = variant("resnext152_64x4d", ResNet, BottleneckBlock, 152, width=4, groups=64)
wide_resnet50_2 = variant("wide_resnet50_2", ResNet, BottleneckBlock, 50, width=128)
wide_resnet101_2 = variant("wide_resnet101_2", ResNet, BottleneckBlock, 101, width=128)
