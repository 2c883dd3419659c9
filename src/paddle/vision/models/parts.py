"""What the classifiers share. Their members keep Paddle's names, so that its published weights fit."""

from __future__ import annotations

from collections.abc import Callable
from importlib import resources
from typing import Any

import paddle
from paddle import nn
from paddle.base.arguments import named
from paddle.dataset.common import fetched
from paddle.nn import functional as F
from paddle.utils import download
from yuloh.core.errors import ArgumentError
from yuloh.core.tensor import Tensor


def _published(arch: str) -> list[str]:
    """The address of the weights, and their checksum."""
    for line in resources.files(__package__).joinpath("published.tsv").read_text().splitlines():
        if line.startswith(f"{arch}\t"):
            return line.split("\t")[1:]
    raise ArgumentError(f"Paddle publishes no weights for {arch}; pass pretrained=False")


def with_weights(model: Any, arch: str, pretrained: bool) -> Any:
    """`model`, holding Paddle's ImageNet weights for `arch` if `pretrained`."""
    if pretrained:
        url, md5sum = _published(arch)
        model.set_state_dict(paddle.load(fetched(url, download.WEIGHTS_HOME, md5sum)))
    return model


def variant(arch: str, kind: Any, *args: Any, **settings: Any) -> Callable[..., Any]:
    def build(pretrained: bool = False, **kwargs: Any) -> Any:
        return with_weights(kind(*args, **settings | kwargs), arch, pretrained)

    return named(build, arch, f"That variant of `{kind.__name__}`, with ImageNet weights if `pretrained`.")


def conv_bn(
    inputs: int,
    outputs: int,
    size: Any = 1,
    stride: int = 1,
    padding: Any = None,
    groups: int = 1,
    act: Any = nn.ReLU,
    **norm: Any,
) -> nn.Sequential:
    """By default the padding keeps the image's size."""
    if padding is None:
        padding = size // 2 if isinstance(size, int) else [taps // 2 for taps in size]
    conv = nn.Conv2D(inputs, outputs, size, stride, padding, groups=groups, bias_attr=False)
    return nn.Sequential(conv, nn.BatchNorm2D(outputs, **norm), *([act()] if act else []))


def named_chain(**layers: nn.Layer) -> nn.Sequential:
    return nn.Sequential(*layers.items())


def divisible(width: float) -> int:
    """The nearest multiple of 8 that is not more than a tenth lower."""
    rounded = max(8, int(width + 4) // 8 * 8)
    return rounded + 8 * (rounded < 0.9 * width)


class Classifier(nn.Layer):
    """Features, then pooling unless `with_pool` is False, then a head unless `num_classes` is 0 or less."""

    _pooled_size = 1

    def __init__(self, num_classes: int, with_pool: bool) -> None:
        super().__init__()
        self.num_classes, self.with_pool = num_classes, with_pool

    def _set_head(self, name: str, make: Callable[[], nn.Layer]) -> None:
        """Call this last: the sublayers before it, in order, are the features."""
        self._head = name
        if self.num_classes > 0:
            setattr(self, name, make())

    def _features(self, x: Tensor) -> Tensor:
        for name, layer in self._sub_layers.items():
            if name == self._head:
                break
            x = layer(x)
        return x

    def forward(self, x: Tensor) -> Any:
        x = self._features(x)
        if self.with_pool:
            x = F.adaptive_avg_pool2d(x, self._pooled_size)
        return getattr(self, self._head)(x.flatten(1)) if self.num_classes > 0 else x
