"""The three MobileNets (Howard et al., 2017; Sandler et al., 2018; Howard et al., 2019)."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from paddle import nn
from paddle.base.arguments import named
from paddle.nn import functional as F
from paddle.vision.models.parts import Classifier, conv_bn, divisible, named_chain, with_weights
from yuloh.core.tensor import Tensor


class MobileNetV1(Classifier):
    """Depthwise separable convolutions, `scale` times as wide as usual."""

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        inputs = int(32 * scale)
        self.conv1 = conv_bn(3, inputs, 3, 2)
        plan = [("2_1", 64, 1), ("2_2", 128, 2), ("3_1", 128, 1), ("3_2", 256, 2), ("4_1", 256, 1), ("4_2", 512, 2)]
        for label, width, stride in [
            *plan,
            *[(f"5_{n}", 512, 1) for n in range(1, 6)],
            ("5_6", 1024, 2),
            ("6", 1024, 1),
        ]:
            depthwise = conv_bn(inputs, inputs, 3, stride, groups=inputs)
            self.add_sublayer(
                f"conv{label}",
                named_chain(_depthwise_conv=depthwise, _pointwise_conv=conv_bn(inputs, int(width * scale))),
            )
            inputs = int(width * scale)
        self._set_head("fc", lambda: nn.Linear(inputs, num_classes))


class _Skipped(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input)


def _block(skipped: bool, layers: dict[str, Any]) -> nn.Layer:
    return (_Skipped if skipped else nn.Sequential)(*[item for item in layers.items() if item[1] is not None])


class MobileNetV2(Classifier):
    """Inverted residual blocks, `scale` times as wide as usual."""

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        conv, inputs = functools.partial(conv_bn, act=nn.ReLU6), divisible(32 * scale)
        self.features = nn.Sequential(conv(3, inputs, 3, 2))
        stages = [
            (1, 16, 1, 1),
            (6, 24, 2, 2),
            (6, 32, 3, 2),
            (6, 64, 4, 2),
            (6, 96, 3, 1),
            (6, 160, 3, 2),
            (6, 320, 1, 1),
        ]
        for growth, width, count, first_stride in stages:
            for stride in [first_stride] + [1] * (count - 1):
                wide, outputs = inputs * growth, divisible(width * scale)
                body = [*([conv(inputs, wide)] if growth > 1 else []), conv(wide, wide, 3, stride, groups=wide)]
                self.features.append(
                    _block(
                        stride == 1 and inputs == outputs,
                        {"conv": nn.Sequential(*body, *conv_bn(wide, outputs, act=None))},
                    )
                )
                inputs = outputs
        self.last_channel = divisible(1280 * max(scale, 1))
        self.features.append(conv(inputs, self.last_channel))
        self._set_head("classifier", lambda: nn.Sequential(nn.Dropout(0.2), nn.Linear(self.last_channel, num_classes)))


class _SqueezeExcitation(nn.Layer):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.fc1, self.fc2 = nn.Conv2D(width, divisible(width // 4), 1), nn.Conv2D(divisible(width // 4), width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x * F.hardsigmoid(self.fc2(F.relu(self.fc1(F.adaptive_avg_pool2d(x, 1)))))


class _MobileNetV3(Classifier):
    # For each block: its window, inner width, output width, whether it has a gate, and stride.
    _plan: list[tuple[int, int, int, int, int]]
    _relu_blocks: int
    _hidden: int

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        conv, inputs = functools.partial(conv_bn, act=nn.Hardswish, epsilon=0.001, momentum=0.99), divisible(16 * scale)
        self.conv, self.blocks = conv(3, inputs, 3, 2), nn.Sequential()
        for size, inner, width, gated, stride in self._plan:
            wide, outputs = divisible(inner * scale), divisible(width * scale)
            act = nn.ReLU if len(self.blocks) < self._relu_blocks else nn.Hardswish
            layers = {
                "expand_conv": conv(inputs, wide, act=act) if wide != inputs else None,
                "bottleneck_conv": conv(wide, wide, size, stride, groups=wide, act=act),
                "mid_se": _SqueezeExcitation(wide) if gated else None,
                "linear_conv": conv(wide, outputs, act=None),
            }
            self.blocks.append(_block(stride == 1 and inputs == outputs, layers))
            inputs = outputs
        last, hidden = 6 * divisible(self._plan[-2][2] * scale), divisible(self._hidden * scale)
        self.lastconv = conv(inputs, last)
        self._set_head(
            "classifier",
            lambda: nn.Sequential(
                nn.Linear(last, hidden), nn.Hardswish(), nn.Dropout(0.2), nn.Linear(hidden, num_classes)
            ),
        )


class MobileNetV3Small(_MobileNetV3):
    """The small MobileNetV3, `scale` times as wide as usual."""

    _plan = [(3, 16, 16, 1, 2), (3, 72, 24, 0, 2), (3, 88, 24, 0, 1), (5, 96, 40, 1, 2), *[(5, 240, 40, 1, 1)] * 2]
    _plan += [(5, 120, 48, 1, 1), (5, 144, 48, 1, 1), (5, 288, 96, 1, 2), *[(5, 576, 96, 1, 1)] * 2]
    _relu_blocks, _hidden = 3, 1024


class MobileNetV3Large(_MobileNetV3):
    """The large MobileNetV3, `scale` times as wide as usual."""

    _plan = [(3, 16, 16, 0, 1), (3, 64, 24, 0, 2), (3, 72, 24, 0, 1), (5, 72, 40, 1, 2), *[(5, 120, 40, 1, 1)] * 2]
    _plan += [(3, 240, 80, 0, 2), (3, 200, 80, 0, 1), *[(3, 184, 80, 0, 1)] * 2, (3, 480, 112, 1, 1)]
    _plan += [(3, 672, 112, 1, 1), (5, 672, 160, 1, 2), *[(5, 960, 160, 1, 1)] * 2]
    _relu_blocks, _hidden = 6, 1280


def _scaled(name: str, kind: Any, published_as: str) -> Callable[..., Any]:
    def build(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> Any:
        return with_weights(kind(scale, **kwargs), f"{published_as}{float(scale)}", pretrained)

    return named(build, name, f"`{kind.__name__}`, with ImageNet weights if `pretrained`.")


mobilenet_v1 = _scaled("mobilenet_v1", MobileNetV1, "mobilenetv1_")
mobilenet_v2 = _scaled("mobilenet_v2", MobileNetV2, "mobilenetv2_")
mobilenet_v3_small = _scaled("mobilenet_v3_small", MobileNetV3Small, "mobilenet_v3_small_x")
mobilenet_v3_large = _scaled("mobilenet_v3_large", MobileNetV3Large, "mobilenet_v3_large_x")
