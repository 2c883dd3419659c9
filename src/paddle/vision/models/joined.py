"""Networks that join channels: DenseNet (Huang et al., 2016), ShuffleNetV2 (Ma et al., 2018) and SqueezeNet."""

from __future__ import annotations

from typing import Any

from paddle import nn
from paddle.nn import functional as F
from paddle.vision.models.parts import Classifier, conv_bn, named_chain, variant
from yuloh.core.errors import ArgumentError
from yuloh.core.tensor import Tensor
from yuloh.ops.movement import concat

# The first width, the growth, and the depths of the last two blocks.
_DENSE = {
    121: (64, 32, 24, 16),
    161: (96, 48, 36, 24),
    169: (64, 32, 32, 32),
    201: (64, 32, 48, 32),
    264: (64, 32, 64, 48),
}
# The widths of the three stages and of the last convolution.
_SHUFFLE = {
    0.25: (24, 48, 96, 512),
    0.33: (32, 64, 128, 512),
    0.5: (48, 96, 192, 1024),
    1.0: (116, 232, 464, 1024),
    1.5: (176, 352, 704, 1024),
    2.0: (224, 488, 976, 2048),
}


def _choice(name: str, table: dict[Any, Any], key: Any) -> Any:
    if key not in table:
        raise ArgumentError(f"{name} must be one of {list(table)}, not {key!r}")
    return table[key]


class _Growing(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        return concat(input, super().forward(input), axis=1)


def _bn_conv(inputs: int, outputs: int, size: int) -> nn.Layer:
    return named_chain(
        _batch_norm=nn.BatchNorm(inputs, "relu"),
        _conv=nn.Conv2D(inputs, outputs, size, padding=size // 2, bias_attr=False),
    )


class DenseNet(Classifier):
    """Within each of four blocks, every layer reads the outputs of all those before it."""

    def __init__(
        self, layers: int = 121, bn_size: int = 4, dropout: float = 0.0, num_classes: int = 1000, with_pool: bool = True
    ) -> None:
        super().__init__(num_classes, with_pool)
        width, growth, *depths = _choice("DenseNet: layers", _DENSE, layers)
        self.conv1_func = named_chain(
            _conv=nn.Conv2D(3, width, 7, 2, 3, bias_attr=False), _batch_norm=nn.BatchNorm(width, "relu")
        )
        self.pool2d_max = nn.MaxPool2D(3, 2, 1)
        for stage, depth in enumerate([6, 12, *depths], 2):
            block = self.add_sublayer(f"db_conv_{stage}", nn.Sequential())
            for number in range(1, depth + 1):
                body = (
                    ("bn_ac_func1", _bn_conv(width, bn_size * growth, 1)),
                    ("bn_ac_func2", _bn_conv(bn_size * growth, growth, 3)),
                )
                block.add_sublayer(
                    f"conv{stage}_{number}",
                    _Growing(*body, ("dropout_func", nn.Dropout(dropout, mode="downscale_in_infer"))),
                )
                width += growth
            if stage < 5:
                self.add_sublayer(
                    f"tr_conv{stage}_blk",
                    named_chain(conv_ac_func=_bn_conv(width, width // 2, 1), pool2d_avg=nn.AvgPool2D(2)),
                )
                width //= 2
        self.batch_norm = nn.BatchNorm(width, "relu")
        self._set_head("out", lambda: nn.Linear(width, num_classes))


class _Shuffled(nn.Layer):
    """Half the channels pass unchanged; or, if it is given `inputs`, both halves are made at half the size."""

    def __init__(self, half: int, act: Any, inputs: int | None = None) -> None:
        super().__init__()
        self._shrinks = inputs is not None
        suffix = "_2" if self._shrinks else ""
        if inputs is not None:
            self._conv_dw_1 = conv_bn(inputs, inputs, 3, 2, groups=inputs, act=None)
            self._conv_linear_1 = conv_bn(inputs, half, act=act)
        self.add_sublayer(f"_conv_pw{suffix}", conv_bn(inputs or half, half, act=act))
        self.add_sublayer(f"_conv_dw{suffix}", conv_bn(half, half, 3, 1 + self._shrinks, groups=half, act=None))
        self.add_sublayer(f"_conv_linear{suffix}", conv_bn(half, half, act=act))

    def forward(self, x: Tensor) -> Tensor:
        left, right = (self._conv_linear_1(self._conv_dw_1(x)), x) if self._shrinks else x.split(2, 1)
        for layer in list(self.children())[-3:]:
            right = layer(right)
        return F.channel_shuffle(concat(left, right, axis=1), 2)


class ShuffleNetV2(Classifier):
    """Blocks that work on half the channels, then shuffle them."""

    def __init__(
        self, scale: float = 1.0, act: str | None = "relu", num_classes: int = 1000, with_pool: bool = True
    ) -> None:
        super().__init__(num_classes, with_pool)
        *widths, last = _choice("ShuffleNetV2: scale", _SHUFFLE, scale)
        activation = _choice("ShuffleNetV2: act", {"relu": nn.ReLU, "swish": nn.Swish, None: None}, act)
        self._conv1, self._max_pool = conv_bn(3, 24, 3, 2, act=activation), nn.MaxPool2D(3, 2, 1)
        for stage, (inputs, width, depth) in enumerate(zip([24, *widths], widths, (4, 8, 4)), 2):
            for number in range(depth):
                self.add_sublayer(
                    f"{stage}_{number + 1}", _Shuffled(width // 2, activation, None if number else inputs)
                )
        self._last_conv = conv_bn(widths[-1], last, act=activation)
        self._set_head("_fc", lambda: nn.Linear(last, num_classes))


class _Fire(nn.Layer):
    def __init__(self, inputs: int, narrow: int) -> None:
        super().__init__()
        shapes = (inputs, narrow, 1), (narrow, 4 * narrow, 1), (narrow, 4 * narrow, 3, 1, 1)
        self._conv, self._conv_path1, self._conv_path2 = (
            named_chain(_conv=nn.Conv2D(*shape), relu=nn.ReLU()) for shape in shapes
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self._conv(x)
        return concat(self._conv_path1(x), self._conv_path2(x), axis=1)


class SqueezeNet(nn.Layer):
    """Iandola et al., 2016, in `version` "1.0" or "1.1"."""

    def __init__(self, version: str, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        stem, self._pooled_after = _choice(
            "SqueezeNet: version", {"1.0": ((96, 7, 2), (3, 7)), "1.1": ((64, 3, 2, 1), (2, 4))}, version
        )
        self.num_classes, self.with_pool, self._conv, inputs = num_classes, with_pool, nn.Conv2D(3, *stem), stem[0]
        for number, narrow in enumerate((16, 16, 32, 32, 48, 48, 64, 64), 1):
            self.add_sublayer(f"_conv{number}", _Fire(inputs, narrow))
            inputs = 8 * narrow
        if num_classes > 0:
            self._drop, self._conv9 = nn.Dropout(0.5, mode="downscale_in_infer"), nn.Conv2D(512, num_classes, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        x = F.max_pool2d(F.relu(self._conv(inputs)), 3, 2)
        for number in range(1, 9):
            x = getattr(self, f"_conv{number}")(x)
            if number in self._pooled_after:
                x = F.max_pool2d(x, 3, 2)
        if self.num_classes > 0:
            x = self._conv9(self._drop(x))
        return F.relu(x).mean([2, 3]) if self.with_pool else x


squeezenet1_0 = variant("squeezenet1_0", SqueezeNet, "1.0")
squeezenet1_1 = variant("squeezenet1_1", SqueezeNet, "1.1")
shufflenet_v2_swish = variant("shufflenet_v2_swish", ShuffleNetV2, act="swish")
shufflenet_v2_x0_25 = variant("shufflenet_v2_x0_25", ShuffleNetV2, 0.25)
shufflenet_v2_x0_33 = variant("shufflenet_v2_x0_33", ShuffleNetV2, 0.33)
shufflenet_v2_x0_5 = variant("shufflenet_v2_x0_5", ShuffleNetV2, 0.5)
shufflenet_v2_x1_0 = variant("shufflenet_v2_x1_0", ShuffleNetV2, 1.0)
shufflenet_v2_x1_5 = variant("shufflenet_v2_x1_5", ShuffleNetV2, 1.5)
shufflenet_v2_x2_0 = variant("shufflenet_v2_x2_0", ShuffleNetV2, 2.0)
densenet121 = variant("densenet121", DenseNet, 121)
densenet161 = variant("densenet161", DenseNet, 161)
densenet169 = variant("densenet169", DenseNet, 169)
densenet201 = variant("densenet201", DenseNet, 201)
densenet264 = variant("densenet264", DenseNet, 264)
