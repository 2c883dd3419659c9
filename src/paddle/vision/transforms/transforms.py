"""Transforms as objects, which datasets apply to each image. Python's `random` makes their choices."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import paddle
from paddle.vision.transforms import functional as F
from paddle.vision.transforms.functional import Picture
from yuloh.core.errors import ArgumentError, DTypeError
from yuloh.core.tensor import Tensor


def _pair(size: Any) -> tuple[int, int]:
    return (int(size), int(size)) if isinstance(size, (int, float)) else tuple(size)


def _span(
    name: str, value: Any, center: float = 0, low: float = -math.inf, high: float = math.inf
) -> tuple[float, float]:
    """A range, from itself or from how far it reaches around `center`."""
    if isinstance(value, (int, float)):
        value = (max(center - value, low) if center else -value, center + value)
    if not isinstance(value, (list, tuple)):
        raise DTypeError(f"{name} must be a number or a pair, not {value!r}")
    if len(value) != 2 or not low <= value[0] <= value[1] <= high:
        raise ArgumentError(f"{name} must give a range within [{low}, {high}], not {value!r}")
    return value[0], value[1]


def _check_input(
    value: Any, name: str, center: float = 1, bound: Any = (0, math.inf), clip_first_on_zero: bool = True
) -> Any:
    """`_span` as packages call it. None stands for a range that changes nothing."""
    if isinstance(value, (int, float)):
        value = (max(center - value, 0) if clip_first_on_zero else center - value, center + value)
    low, high = _span(name, value, center, *bound)
    return None if low == high == center else [low, high]


def _get_image_size(img: Picture) -> tuple[int, int]:
    """The width and the height."""
    return F.size_of(img)[::-1]


def _chance(name: str, value: float) -> float:
    if not 0 <= value <= 1:
        raise ArgumentError(f"{name} ({value}) must be between 0 and 1")
    return value


class Compose:
    """Transforms, one after another."""

    def __init__(self, transforms: Sequence[Callable[[Any], Any]]) -> None:
        self.transforms = transforms

    def __call__(self, data: Any) -> Any:
        for transform in self.transforms:
            data = transform(data)
        return data

    def __repr__(self) -> str:
        return "Compose(" + "".join(f"\n    {transform}" for transform in self.transforms) + "\n)"


class BaseTransform:
    """Applies `_apply_<key>` to the item at the place of each of `keys`, after `_get_params` has set `params`."""

    def __init__(self, keys: Sequence[str] | None = None) -> None:
        self.keys, self.params = ("image",) if keys is None else keys, None
        if not isinstance(self.keys, Sequence):
            raise ValueError(f"keys must be a sequence, not {keys!r}")
        if missing := [key for key in self.keys if not hasattr(self, f"_apply_{key}")]:
            raise NotImplementedError(f"{type(self).__name__} cannot transform {missing}")

    def _get_params(self, inputs: Any) -> Any:
        return None

    def _apply_image(self, image: Picture) -> Picture:
        raise NotImplementedError(f"{type(self).__name__} must define _apply_image")

    def __call__(self, inputs: Any) -> Any:
        items = inputs if isinstance(inputs, tuple) else (inputs,)
        self.params = self._get_params(items)
        outputs = (
            *[getattr(self, f"_apply_{key}")(item) for key, item in zip(self.keys, items)],
            *items[len(self.keys) :],
        )
        return outputs[0] if len(outputs) == 1 else outputs


class _Fixed(BaseTransform):
    """A function of `functional`, with its options."""

    def __init__(self, function: Any, keys: Any, **options: Any) -> None:
        super().__init__(keys)
        self._function, self._options = function, tuple(options)
        vars(self).update(options)

    def _apply_image(self, image: Picture) -> Picture:
        return self._function(image, *[getattr(self, name) for name in self._options])


class ToTensor(_Fixed):
    """`to_tensor`."""

    def __init__(self, data_format: str = "CHW", keys: Any = None) -> None:
        super().__init__(F.to_tensor, keys, data_format=data_format)


class Resize(_Fixed):
    """`resize`."""

    def __init__(self, size: Any, interpolation: str = "bilinear", keys: Any = None) -> None:
        super().__init__(F.resize, keys, size=size, interpolation=interpolation)


class CenterCrop(_Fixed):
    """`center_crop`."""

    def __init__(self, size: Any, keys: Any = None) -> None:
        super().__init__(F.center_crop, keys, size=_pair(size))


class Normalize(_Fixed):
    """`normalize`."""

    def __init__(
        self, mean: Any = 0.0, std: Any = 1.0, data_format: str = "CHW", to_rgb: bool = False, keys: Any = None
    ) -> None:
        super().__init__(F.normalize, keys, mean=mean, std=std, data_format=data_format, to_rgb=to_rgb)


class Pad(_Fixed):
    """`pad`."""

    def __init__(self, padding: Any, fill: Any = 0, padding_mode: str = "constant", keys: Any = None) -> None:
        super().__init__(F.pad, keys, padding=padding, fill=fill, padding_mode=padding_mode)


class Grayscale(_Fixed):
    """`to_grayscale`."""

    def __init__(self, num_output_channels: int = 1, keys: Any = None) -> None:
        super().__init__(F.to_grayscale, keys, num_output_channels=num_output_channels)


class Transpose(BaseTransform):
    """Reorders the axes, by default from channels last to channels first. A PIL image becomes an array."""

    def __init__(self, order: Sequence[int] = (2, 0, 1), keys: Any = None) -> None:
        super().__init__(keys)
        self.order = order

    def _apply_image(self, image: Picture) -> Picture:
        return (image if isinstance(image, Tensor) else np.atleast_3d(image)).transpose(self.order)


class _Sometimes(BaseTransform):
    def __init__(self, prob: float = 0.5, keys: Any = None) -> None:
        super().__init__(keys)
        self.prob = _chance("prob", prob)

    def _change(self, image: Picture) -> Picture:
        raise NotImplementedError

    def _apply_image(self, image: Picture) -> Picture:
        return self._change(image) if random.random() < self.prob else image


class RandomHorizontalFlip(_Sometimes):
    """`hflip`, with probability `prob`."""

    _change = staticmethod(F.hflip)  # type: ignore[assignment]


class RandomVerticalFlip(_Sometimes):
    """`vflip`, with probability `prob`."""

    _change = staticmethod(F.vflip)  # type: ignore[assignment]


def _random_box(image: Picture, scale: Sequence[float], ratio: Sequence[float]) -> tuple[int, int, int, int] | None:
    """The top, left, height and width of a box with a share of the area in `scale`, or None if ten tries find none."""
    height, width = F.size_of(image)
    for _ in range(10):
        area, shape = random.uniform(*scale) * height * width, math.exp(random.uniform(*map(math.log, ratio)))
        rows, columns = round(math.sqrt(area / shape)), round(math.sqrt(area * shape))
        if 0 < rows <= height and 0 < columns <= width:
            return random.randint(0, height - rows), random.randint(0, width - columns), rows, columns
    return None


class RandomResizedCrop(BaseTransform):
    """A random box, with a share of the area in `scale` and a width over height in `ratio`, resized to `size`."""

    def __init__(
        self,
        size: Any,
        scale: Any = (0.08, 1.0),
        ratio: Any = (3 / 4, 4 / 3),
        interpolation: str = "bilinear",
        keys: Any = None,
    ) -> None:
        super().__init__(keys)
        self.size = _pair(size)
        self.scale = _span("scale", scale)
        self.ratio = _span("ratio", ratio)
        self.interpolation = interpolation

    def _apply_image(self, image: Picture) -> Picture:
        (height, width), box = F.size_of(image), _random_box(image, self.scale, self.ratio)
        widest = min(height, round(width / self.ratio[0])), min(width, round(height * self.ratio[1]))
        return F.resize(F.crop(image, *box) if box else F.center_crop(image, widest), self.size, self.interpolation)


class RandomCrop(BaseTransform):
    """A box of `size` at a random place, after `padding`."""

    def __init__(
        self,
        size: Any,
        padding: Any = None,
        pad_if_needed: bool = False,
        fill: Any = 0,
        padding_mode: str = "constant",
        keys: Any = None,
    ) -> None:
        super().__init__(keys)
        self.size = _pair(size)
        self.padding = padding
        self.pad_if_needed = pad_if_needed
        self.fill = fill
        self.padding_mode = padding_mode

    def _apply_image(self, image: Picture) -> Picture:
        if self.padding is not None:
            image = F.pad(image, self.padding, self.fill, self.padding_mode)
        lack = [max(wanted - side, 0) for wanted, side in zip(self.size, F.size_of(image))]
        if any(lack):
            if not self.pad_if_needed:
                raise ValueError(
                    f"RandomCrop: an image {F.size_of(image)} is smaller than {self.size}; pass pad_if_needed=True"
                )
            image = F.pad(image, lack[::-1], self.fill, self.padding_mode)
        top, left = (random.randint(0, side - wanted) for wanted, side in zip(self.size, F.size_of(image)))
        return F.crop(image, top, left, *self.size)


class RandomErasing(_Sometimes):
    """With probability `prob`, fills a random box with `value`, or with normal noise if that is "random"."""

    def __init__(
        self,
        prob: float = 0.5,
        scale: Any = (0.02, 0.33),
        ratio: Any = (0.3, 3.3),
        value: Any = 0,
        inplace: bool = False,
        keys: Any = None,
    ) -> None:
        super().__init__(prob, keys)
        if isinstance(value, str) and value != "random":
            raise ValueError(f"RandomErasing: value must be numbers or 'random', not {value!r}")
        self.scale = _span("scale", scale, 0, 0, 1)
        self.ratio = _span("ratio", ratio, 0, 0)
        self.value = value
        self.inplace = inplace

    def _change(self, image: Picture) -> Picture:
        if (box := _random_box(image, self.scale, self.ratio)) is None:
            return image
        planar, shape = isinstance(image, Tensor), np.shape(F.crop(image, *box))
        if isinstance(self.value, str):
            value = np.random.normal(size=shape) * (1 if planar else 255)
        else:
            value = np.broadcast_to(np.reshape(self.value, (-1, 1, 1) if planar else -1), shape)
        return F.erase(image, *box, paddle.to_tensor(value, image.dtype) if planar else value, self.inplace)


class _Jitter(BaseTransform):
    _adjust: Any
    _limits: tuple[float, ...] = (1, 0)

    def __init__(self, value: Any, keys: Any = None) -> None:
        super().__init__(keys)
        self.value = _span(type(self).__name__, value, *self._limits)

    def _apply_image(self, image: Picture) -> Picture:
        return image if self.value == self._limits[:1] * 2 else self._adjust(image, random.uniform(*self.value))


class BrightnessTransform(_Jitter):
    """`adjust_brightness` by a factor within `value` of 1."""

    _adjust = staticmethod(F.adjust_brightness)


class ContrastTransform(_Jitter):
    """`adjust_contrast` by a factor within `value` of 1."""

    _adjust = staticmethod(F.adjust_contrast)


class SaturationTransform(_Jitter):
    """`adjust_saturation` by a factor within `value` of 1."""

    _adjust = staticmethod(F.adjust_saturation)


class HueTransform(_Jitter):
    """`adjust_hue` by up to `value` either way."""

    _adjust = staticmethod(F.adjust_hue)
    _limits = (0, -0.5, 0.5)


class ColorJitter(BaseTransform):
    """The four changes of colour, in a random order."""

    def __init__(
        self, brightness: Any = 0, contrast: Any = 0, saturation: Any = 0, hue: Any = 0, keys: Any = None
    ) -> None:
        super().__init__(keys)
        self._changes = [
            BrightnessTransform(brightness),
            ContrastTransform(contrast),
            SaturationTransform(saturation),
            HueTransform(hue),
        ]

    def _apply_image(self, image: Picture) -> Picture:
        return Compose(random.sample(self._changes, 4))(image)


class RandomRotation(BaseTransform):
    """`rotate` by a random angle in `degrees`."""

    def __init__(
        self,
        degrees: Any,
        interpolation: str = "nearest",
        expand: bool = False,
        center: Any = None,
        fill: Any = 0,
        keys: Any = None,
    ) -> None:
        super().__init__(keys)
        self.degrees, self._options = _span("degrees", degrees), (interpolation, expand, center, fill)

    def _apply_image(self, image: Picture) -> Picture:
        return F.rotate(image, random.uniform(*self.degrees), *self._options)


class RandomAffine(BaseTransform):
    """`affine` with random settings. `translate` holds the greatest shares of the width and the height to move by."""

    def __init__(
        self,
        degrees: Any,
        translate: Any = None,
        scale: Any = None,
        shear: Any = None,
        interpolation: str = "nearest",
        fill: Any = 0,
        center: Any = None,
        keys: Any = None,
    ) -> None:
        super().__init__(keys)
        self.degrees, self.scale = _span("degrees", degrees), _span("scale", scale or (1, 1), 0, 1e-9)
        self.translate = [_chance("translate", share) for share in translate or (0, 0)]
        both = isinstance(shear, (list, tuple)) and len(shear) == 4
        self.shear = [_span("shear", part) for part in ((shear[:2], shear[2:]) if both else (shear or 0, 0))]
        self._options = interpolation, fill, center

    def _apply_image(self, image: Picture) -> Picture:
        moves = [
            round(random.uniform(-1, 1) * share * side)
            for share, side in zip(self.translate, F.size_of(image)[::-1], strict=True)
        ]
        shears = [random.uniform(*span) for span in self.shear]
        return F.affine(
            image, random.uniform(*self.degrees), moves, random.uniform(*self.scale), shears, *self._options
        )


class RandomPerspective(_Sometimes):
    """With probability `prob`, moves each corner inwards by up to `distortion_scale` of half the image."""

    def __init__(
        self,
        prob: float = 0.5,
        distortion_scale: float = 0.5,
        interpolation: str = "nearest",
        fill: Any = 0,
        keys: Any = None,
    ) -> None:
        super().__init__(prob, keys)
        self.distortion_scale, self._options = _chance("distortion_scale", distortion_scale), (interpolation, fill)

    def _change(self, image: Picture) -> Picture:
        height, width = F.size_of(image)
        corners = [(0, 0), (width - 1, 0), (width - 1, height - 1), (0, height - 1)]
        moved = [
            [
                abs(at - random.randint(0, int(self.distortion_scale * (side // 2))))
                for at, side in zip(corner, (width, height))
            ]
            for corner in corners
        ]
        return F.perspective(image, corners, moved, *self._options)
