"""Networks that are one chain: LeNet, and AlexNet (Krizhevsky et al., 2012)."""

from __future__ import annotations

from paddle import nn
from paddle.nn import functional as F
from paddle.vision.models.parts import Classifier, named_chain, variant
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


alexnet = variant("alexnet", AlexNet)
