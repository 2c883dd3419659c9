"""Networks that are one chain: LeNet, AlexNet (Krizhevsky et al., 2012) and VGG (Simonyan and Zisserman, 2014)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddle import nn
from paddle.base.arguments import named
from paddle.nn import functional as F
from paddle.vision.models.parts import Classifier, named_chain, variant, with_weights
from yuloh.core.tensor import Tensor


class LeNet(Classifier):
    """For 28x28 grey images."""

    def __init__(self, num_classes: int = 10) -> None:
        super().__init__(num_classes, False)
        self.features = nn.Sequential(
            nn.Conv2D(1, 6, 3, padding=1), nn.ReLU(), nn.MaxPool2D(2), nn.Conv2D(6, 16, 5), nn.ReLU(), nn.MaxPool2D(2)
        )
        self._set_head("fc", lambda: nn.Sequential(nn.Linear(400, 120), nn.Linear(120, 84), nn.Linear(84, num_classes)))


class AlexNet(nn.Layer):
    """For 224x224 images."""

    def __init__(self, num_classes: int = 1000) -> None:
        super().__init__()
        self.num_classes = num_classes

        def pooled(*conv: int) -> nn.Layer:
            return named_chain(_conv=nn.Conv2D(*conv), relu=nn.ReLU(), _pool=nn.MaxPool2D(3, 2))

        self._conv1, self._conv2 = pooled(3, 64, 11, 4, 2), pooled(64, 192, 5, 1, 2)
        self._conv3, self._conv4 = nn.Conv2D(192, 384, 3, 1, 1), nn.Conv2D(384, 256, 3, 1, 1)
        self._conv5 = pooled(256, 256, 3, 1, 1)
        if num_classes > 0:
            self._drop = nn.Dropout(0.5, mode="downscale_in_infer")
            self._fc6, self._fc7, self._fc8 = nn.Linear(9216, 4096), nn.Linear(4096, 4096), nn.Linear(4096, num_classes)

    def forward(self, inputs: Tensor) -> Tensor:
        x = self._conv5(F.relu(self._conv4(F.relu(self._conv3(self._conv2(self._conv1(inputs)))))))
        if self.num_classes <= 0:
            return x
        return self._fc8(F.relu(self._fc7(self._drop(F.relu(self._fc6(self._drop(x.flatten(1))))))))


class VGG(Classifier):
    """`features`, which give 512 channels, and three linear layers."""

    _pooled_size = 7

    def __init__(self, features: nn.Layer, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self.features = features
        hidden = (part for inputs in (512 * 49, 4096) for part in (nn.Linear(inputs, 4096), nn.ReLU(), nn.Dropout()))
        self._set_head("classifier", lambda: nn.Sequential(*hidden, nn.Linear(4096, num_classes)))


def _vgg(arch: str, *depths: int) -> Callable[..., VGG]:
    def build(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
        features, inputs = nn.Sequential(), 3
        for depth, width in zip(depths, (64, 128, 256, 512, 512)):
            for _ in range(depth):
                features.extend(
                    [
                        nn.Conv2D(inputs, width, 3, padding=1),
                        *([nn.BatchNorm2D(width)] if batch_norm else []),
                        nn.ReLU(),
                    ]
                )
                inputs = width
            features.append(nn.MaxPool2D(2))
        return with_weights(VGG(features, **kwargs), arch + "_bn" * batch_norm, pretrained)

    return named(build, arch, "That variant of `VGG`, with ImageNet weights if `pretrained`.")


alexnet = variant("alexnet", AlexNet)
vgg11 = _vgg("vgg11", 1, 1, 2, 2, 2)
vgg13 = _vgg("vgg13", 2, 2, 2, 2, 2)
vgg16 = _vgg("vgg16", 2, 2, 3, 3, 3)
vgg19 = _vgg("vgg19", 2, 2, 4, 4, 4)
