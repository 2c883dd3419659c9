"""Datasets of images."""

from paddle.vision.datasets.folder import DatasetFolder, ImageFolder
from paddle.vision.datasets.published import MNIST, VOC2012, Cifar10, Cifar100, FashionMNIST, Flowers

__all__ = ["MNIST", "VOC2012", "Cifar10", "Cifar100", "DatasetFolder", "FashionMNIST", "Flowers", "ImageFolder"]
