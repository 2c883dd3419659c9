"""`paddle.vision.datasets.Cifar10` and `Cifar100` as 3,072 floats in [0, 1], and a class."""

from __future__ import annotations

import itertools

from paddle.reader import Reader
from paddle.vision.datasets import Cifar10, Cifar100


def _reader(data: Cifar10, cycle: bool = False) -> Reader:
    order = itertools.cycle if cycle else iter
    return lambda: (
        (data.images[at].ravel().astype("float32") / 255, int(data.labels[at])) for at in order(range(len(data)))
    )


def train10(cycle: bool = False) -> Reader:
    return _reader(Cifar10(mode="train"), cycle)


def test10(cycle: bool = False) -> Reader:
    return _reader(Cifar10(mode="test"), cycle)


def train100() -> Reader:
    return _reader(Cifar100(mode="train"))


def test100() -> Reader:
    return _reader(Cifar100(mode="test"))
