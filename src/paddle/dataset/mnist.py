"""`paddle.vision.datasets.MNIST` as 784 floats in [-1, 1], and a digit."""

from __future__ import annotations

from paddle.reader import Reader
from paddle.vision.datasets import MNIST


def _split(mode: str) -> Reader:
    data = MNIST(mode=mode)
    return lambda: (
        (image.ravel().astype("float32") / 127.5 - 1, int(label[0])) for image, label in zip(data.images, data.labels)
    )


def train() -> Reader:
    return _split("train")


def test() -> Reader:
    return _split("test")
