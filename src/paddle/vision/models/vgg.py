"""VGG (Simonyan and Zisserman, 2014)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from paddle import nn
from paddle.base.arguments import named
from paddle.vision.models.parts import Classifier, with_weights

_DEPTHS = {"A": (1, 1, 2, 2, 2), "B": (2, 2, 2, 2, 2), "D": (2, 2, 3, 3, 3), "E": (2, 2, 4, 4, 4)}
# The paper's configurations: the width of each convolution, and "M" for a pooling.
cfgs = {
    letter: [part for depth, width in zip(depths, (64, 128, 256, 512, 512)) for part in (*[width] * depth, "M")]
    for letter, depths in _DEPTHS.items()
}


class VGG(Classifier):
    """`features`, which give 512 channels, and three linear layers."""

    _pooled_size = 7

    def __init__(self, features: nn.Layer, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self.features = features
        hidden = (part for inputs in (512 * 49, 4096) for part in (nn.Linear(inputs, 4096), nn.ReLU(), nn.Dropout()))
        self._set_head("classifier", lambda: nn.Sequential(*hidden, nn.Linear(4096, num_classes)))


def make_layers(cfg: Sequence[Any], batch_norm: bool = False) -> nn.Sequential:
    """The `features` of a configuration."""
    features, inputs = nn.Sequential(), 3
    for width in cfg:
        if width == "M":
            features.append(nn.MaxPool2D(2))
            continue
        features.append(nn.Conv2D(inputs, width, 3, padding=1))
        features.extend([nn.BatchNorm2D(width), nn.ReLU()] if batch_norm else [nn.ReLU()])
        inputs = width
    return features


def _variant(arch: str, letter: str) -> Callable[..., VGG]:
    def build(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
        model = VGG(make_layers(cfgs[letter], batch_norm), **kwargs)
        return with_weights(model, arch + "_bn" * batch_norm, pretrained)

    return named(build, arch, "That variant of `VGG`, with ImageNet weights if `pretrained`.")


vgg11, vgg13, vgg16, vgg19 = map(_variant, ("vgg11", "vgg13", "vgg16", "vgg19"), "ABDE")
