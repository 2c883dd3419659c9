"""Computer vision: datasets, transforms, models and detection ops."""

from paddle._lazy import lazy_attributes

__getattr__ = lazy_attributes(
    __name__,
    {
        "paddle.vision.datasets": "Cifar10 Cifar100 DatasetFolder FashionMNIST Flowers ImageFolder MNIST VOC2012",
        "paddle.vision.image": "get_image_backend image_load set_image_backend",
        "paddle.vision.models": "LeNet ResNet VGG mobilenet_v1 mobilenet_v2 resnet18 resnet34 resnet50 resnet101 vgg16",
    },
)
__all__ = ["get_image_backend", "image_load", "set_image_backend"]
