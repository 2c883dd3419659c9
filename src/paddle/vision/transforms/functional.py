"""Functions of an image: a PIL one, an array [height, width, channels], or a tensor [channels, height, width].

Each returns the kind that it is given. Arrays are worked on as tensors, so OpenCV is not needed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageEnhance

import paddle
from paddle.nn import functional as F
from yuloh.core.errors import ArgumentError, DTypeError
from yuloh.core.state import using
from yuloh.core.tensor import Tensor
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import constant
from yuloh.ops.warp import sample_at

Picture = Any


def _is_pil_image(img: Picture) -> bool:
    return isinstance(img, Image.Image)


def _is_numpy_image(img: Picture) -> bool:
    return isinstance(img, np.ndarray) and img.ndim in (2, 3)


def _is_tensor_image(img: Picture) -> bool:
    return isinstance(img, Tensor) and img.ndim in (3, 4)


def size_of(img: Picture) -> tuple[int, int]:
    """The height and the width."""
    if _is_pil_image(img):
        return img.height, img.width
    if _is_numpy_image(img):
        return img.shape[0], img.shape[1]
    if _is_tensor_image(img):
        return img.dims[-2], img.dims[-1]
    raise DTypeError(
        f"an image must be a PIL image, an array of 2 or 3 axes or a tensor of 3 or 4, not {type(img).__name__}"
    )


def _is_16_bit(pixels: np.ndarray) -> bool:
    """Such pixels must not become a tensor as they are, since Paddle reads NumPy's uint16 as the bits of bfloat16."""
    return pixels.dtype.kind == "u" and pixels.dtype.itemsize == 2


def _in_mode_of(img: Image.Image, pixels: np.ndarray) -> Image.Image:
    """An image of `pixels`, which mean what those of `img` do. An array alone cannot tell CMYK from RGBA."""
    if img.mode == "1":
        return Image.fromarray(pixels)
    made = Image.frombytes(img.mode, pixels.shape[1::-1], pixels.tobytes())
    if img.palette is not None:
        made.putpalette(img.getpalette(None) or [], img.palette.mode)
    return made


def _on_planes(img: Picture, function: Callable[[Tensor], Tensor]) -> Picture:
    """Apply a function of floats [batch, channels, height, width] to any kind of image."""
    size_of(img)
    if isinstance(img, Image.Image):
        return _in_mode_of(img, _on_planes(np.asarray(img), function))
    if isinstance(img, np.ndarray):
        if _is_16_bit(img):
            return _on_planes(img.astype(np.float32), function).round().clip(0, 65535).astype(img.dtype)
        with using(recorder=None):
            pixels = _on_planes(constant(np.atleast_3d(img).transpose(2, 0, 1)), function).numpy().transpose(1, 2, 0)
        return np.ascontiguousarray(pixels[..., 0] if pixels.shape[2] == 1 and img.ndim == 2 else pixels)
    planes = img.reshape([-1, *img.dims[-3:]])
    if not img.dtype.is_floating_point:
        planes = planes.astype("float32" if img.dtype.itemsize < 4 else "float64")
    out = function(planes)
    if img.dtype.is_integer:
        out = out.round().clip(paddle.iinfo(img.dtype).min, paddle.iinfo(img.dtype).max)
    return ew.to(out if img.ndim == 4 else out[0], img.dtype)


def _per_channel(value: Any, like: Tensor) -> Tensor:
    return constant(np.reshape(value, (-1, 1, 1)), like.dtype)


def _filter(interpolation: str) -> Any:
    if interpolation.upper() not in Image.Resampling.__members__:
        raise ValueError(
            f"interpolation must be 'nearest', 'bilinear', 'bicubic' or another of PIL's, not {interpolation!r}"
        )
    return Image.Resampling[interpolation.upper()]


def to_tensor(pic: Picture, data_format: str = "CHW") -> Tensor:
    """A tensor in the order `data_format`, with bytes scaled to floats in [0, 1].

    >>> paddle.vision.transforms.to_tensor(np.full((1, 2), 255, "uint8")).tolist()
    [[[1.0, 1.0]]]
    """
    size_of(pic)
    if data_format not in ("CHW", "HWC"):
        raise ValueError(f"to_tensor: data_format must be 'CHW' or 'HWC', not {data_format!r}")
    if isinstance(pic, Tensor):
        return pic if data_format == "CHW" else pic.moveaxis(-3, -1)
    pixels = np.atleast_3d(pic.convert("L") if getattr(pic, "mode", "") == "1" else pic)
    if pixels.dtype == np.uint8:
        pixels = pixels.astype(np.float32) / 255
    elif _is_16_bit(pixels):
        pixels = pixels.astype(np.int32)
    return paddle.to_tensor(pixels.transpose(2, 0, 1) if data_format == "CHW" else pixels)


def normalize(img: Picture, mean: Any, std: Any, data_format: str = "CHW", to_rgb: bool = False) -> Any:
    """`(img - mean) / std` for each channel, as a tensor or a float32 array. `to_rgb` first reverses the channels."""
    shape, axis = ((-1, 1, 1), -3) if data_format.upper() == "CHW" else ((-1,), -1)
    center, spread = (np.reshape(value, shape).astype(np.float32) for value in (mean, std))
    if isinstance(img, Tensor):
        return ((img.flip(axis) if to_rgb else img) - center) / spread
    pixels = np.asarray(img, np.float32)
    return ((np.flip(pixels, axis) if to_rgb else pixels) - center) / spread


def resize(img: Picture, size: Any, interpolation: str = "bilinear") -> Picture:
    """To `size` (height, width); or, if it is one number, so that the shorter side has it."""
    if isinstance(size, int):
        size = [size if side == min(size_of(img)) else int(size * side / min(size_of(img))) for side in size_of(img)]
    if not isinstance(size, (list, tuple)) or len(size) != 2:
        raise TypeError(f"resize: size must be an integer or two of them, not {size!r}")
    if isinstance(img, Image.Image):
        return img.resize((size[1], size[0]), _filter(interpolation))
    return _on_planes(img, lambda x: F.interpolate(x, size, mode=interpolation))


def pad(img: Picture, padding: Any, fill: Any = 0, padding_mode: str = "constant") -> Picture:
    """`padding` is one width, (left and right, top and bottom), or (left, top, right, bottom)."""
    widths = [padding] if isinstance(padding, int) else padding
    if (
        not isinstance(widths, (list, tuple))
        or (len(widths) not in (2, 4) and widths is padding)
        or isinstance(fill, (str, dict))
    ):
        raise DTypeError(f"pad: padding must be 1, 2 or 4 integers and fill numbers, not {padding!r} and {fill!r}")
    if padding_mode not in ("constant", "edge", "reflect", "symmetric"):
        raise ArgumentError(
            f"pad: padding_mode must be 'constant', 'edge', 'reflect' or 'symmetric', not {padding_mode!r}"
        )
    left, top, right, bottom = list(widths) * (4 // len(widths))

    def grow(x: Tensor) -> Tensor:
        if padding_mode == "constant":
            inside = F.pad(paddle.ones(x.dims[2:], "bool"), [top, bottom, left, right])
            return ew.where(inside, F.pad(x, [left, right, top, bottom]), _per_channel(fill, x))
        for axis, pair in ((2, (top, bottom)), (3, (left, right))):
            x = x.index_select(constant(np.pad(np.arange(x.dims[axis]), pair, padding_mode)), axis)  # type: ignore[call-overload]
        return x

    return _on_planes(img, grow)


def crop(img: Picture, top: int, left: int, height: int, width: int) -> Picture:
    size_of(img)
    if isinstance(img, Image.Image):
        return img.crop((left, top, left + width, top + height))
    window = slice(top, top + height), slice(left, left + width)
    return img[(..., *window) if isinstance(img, Tensor) else window]


def center_crop(img: Picture, output_size: Any) -> Picture:
    """The middle of the image, with zeros around it if it is too small."""
    sizes = (int(output_size),) * 2 if isinstance(output_size, (int, float)) else output_size
    lack = [max(part - whole, 0) for whole, part in zip(size_of(img), sizes, strict=True)]
    if any(lack) and not _is_pil_image(img):  # whose `crop` pads by itself
        top, left = (round(width / 2) for width in lack)
        img = pad(img, [left, top, lack[1] - left, lack[0] - top])
    top, left = (round((whole - part) / 2) for whole, part in zip(size_of(img), sizes, strict=True))
    return crop(img, top, left, *sizes)


def _flip(img: Picture, axis: int) -> Picture:
    size_of(img)
    if isinstance(img, Image.Image):
        return img.transpose(Image.Transpose.FLIP_LEFT_RIGHT if axis else Image.Transpose.FLIP_TOP_BOTTOM)
    return img.flip(axis - 2) if isinstance(img, Tensor) else np.flip(img, axis).copy()


def hflip(img: Picture) -> Picture:
    return _flip(img, 1)


def vflip(img: Picture) -> Picture:
    return _flip(img, 0)


def erase(img: Picture, i: int, j: int, h: int, w: int, v: Any, inplace: bool = False) -> Picture:
    """Fill `h` rows from `i` and `w` columns from `j` with `v`."""
    if isinstance(img, Image.Image):
        return _in_mode_of(img, erase(np.array(img), i, j, h, w, v, True))
    out = img if inplace else img.clone() if isinstance(img, Tensor) else img.copy()
    window = slice(i, i + h), slice(j, j + w)
    out[(..., *window) if isinstance(img, Tensor) else window] = v
    return out


# Colour


def _grey(x: Tensor) -> Tensor:
    if x.dims[1] not in (1, 3):
        raise ValueError(f"an image must have 1 or 3 channels, not {x.dims[1]}")
    return x if x.dims[1] == 1 else (x * _per_channel([0.299, 0.587, 0.114], x)).sum(1, keepdim=True)


def to_grayscale(img: Picture, num_output_channels: int = 1) -> Picture:
    if num_output_channels not in (1, 3):
        raise ValueError(f"to_grayscale: num_output_channels must be 1 or 3, not {num_output_channels}")
    if isinstance(img, Image.Image):
        return img.convert("L").convert("L" if num_output_channels == 1 else "RGB")
    return _on_planes(img, lambda x: _grey(x).tile([num_output_channels, 1, 1]))


def _enhance(img: Picture, factor: float, enhancer: Any, neutral: Callable[[Tensor], Any]) -> Picture:
    if factor < 0:
        raise ArgumentError(f"the factor ({factor}) must not be negative")
    if isinstance(img, Image.Image):
        return enhancer(img).enhance(factor)
    size_of(img)
    top = 255
    if isinstance(img, Tensor) and img.dtype.is_floating_point:
        top = 1
    elif isinstance(img, np.ndarray) and _is_16_bit(img):
        top = 65535
    return _on_planes(img, lambda x: (x * factor + neutral(x) * (1 - factor)).clip(0, top))


def adjust_brightness(img: Picture, brightness_factor: float) -> Picture:
    """A factor of 0 gives black, and 1 no change."""
    return _enhance(img, brightness_factor, ImageEnhance.Brightness, lambda x: 0)


def adjust_contrast(img: Picture, contrast_factor: float) -> Picture:
    """A factor of 0 gives the mean grey, and 1 no change."""
    return _enhance(img, contrast_factor, ImageEnhance.Contrast, lambda x: _grey(x).mean([2, 3], keepdim=True))


def adjust_saturation(img: Picture, saturation_factor: float) -> Picture:
    """A factor of 0 gives greys, and 1 no change."""
    return _enhance(img, saturation_factor, ImageEnhance.Color, _grey)


def adjust_hue(img: Picture, hue_factor: float) -> Picture:
    """Turn each colour by a share of the colour wheel, from -0.5 to 0.5."""
    if not -0.5 <= hue_factor <= 0.5:
        raise ArgumentError(f"adjust_hue: hue_factor ({hue_factor}) must be between -0.5 and 0.5")
    if isinstance(img, Image.Image) and img.mode != "RGB":
        if Image.getmodebase(img.mode) == "L":  # greys have no hue
            return img.copy()
        turned = adjust_hue(img.convert("RGB"), hue_factor).convert(img.mode)
        if img.mode in ("RGBA", "PA"):
            turned.putalpha(img.getchannel("A"))
        return turned

    def turn(x: Tensor) -> Tensor:
        if _grey(x) is x:
            return x
        (red, green, blue), high = x.split(3, 1), x.max(1, keepdim=True)
        chroma = high - x.min(1, keepdim=True)
        lead = ew.where(
            high == red, green - blue, ew.where(high == green, blue - red + 2 * chroma, red - green + 4 * chroma)
        )
        sector = (lead / ew.where(chroma > 0, chroma, 1) + 6 * hue_factor + _per_channel([5, 3, 1], x)) % 6
        return high - chroma * ew.minimum(sector, 4 - sector).clip(0, 1)

    return _on_planes(img, turn)


# Geometry


def _warp(img: Picture, inverse: np.ndarray, size: Sequence[int], interpolation: str, fill: Any) -> Picture:
    """`inverse` takes the output's (x, y, 1), measured from its top left corner, to the input's."""
    if isinstance(img, Image.Image):
        colour = tuple(np.broadcast_to(fill, len(img.getbands())).astype(int).tolist())
        coefficients = (inverse / inverse[2, 2]).ravel()[:8].tolist()
        return img.transform(
            (size[1], size[0]), Image.Transform.PERSPECTIVE, coefficients, _filter(interpolation), fillcolor=colour
        )
    if interpolation not in ("nearest", "bilinear"):
        raise ValueError(f"arrays and tensors are warped by 'nearest' or 'bilinear', not {interpolation!r}")
    rows, columns = np.indices(size) + 0.5
    across, down, depth = np.tensordot(inverse, [columns, rows, np.ones(size)], 1)

    def read(x: Tensor) -> Tensor:
        places = [constant(place / depth - 0.5, x.dtype).expand([x.dims[0], *size]) for place in (down, across)]
        background = _per_channel(fill, x)
        return sample_at(x - background, places, interpolation == "nearest").moveaxis(-1, 1) + background

    return _on_planes(img, read)


def _shift(offset: Any) -> np.ndarray:
    return np.array([[1, 0, offset[0]], [0, 1, offset[1]], [0, 0, 1]], float)


def _about(img: Picture, center: Any, angle: float, scale: float = 1, shear: Sequence[float] = (0, 0)) -> np.ndarray:
    """The map that shears, scales and turns clockwise about `center`."""
    if center is not None and not isinstance(center, (list, tuple)):
        raise TypeError(f"center must be a pair (x, y), not {center!r}")
    pivot = np.array(size_of(img)[::-1]) / 2 if center is None else np.array(center)
    cos, sin = (scale * function(math.radians(angle)) for function in (math.cos, math.sin))
    across, down = (-math.tan(math.radians(degrees)) for degrees in shear)
    shearing = np.array([[1, 0, 0], [down, 1, 0], [0, 0, 1]]) @ [[1, across, 0], [0, 1, 0], [0, 0, 1]]
    return _shift(pivot) @ [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]] @ shearing @ _shift(-pivot)


def affine(
    img: Picture,
    angle: float,
    translate: Sequence[float],
    scale: float,
    shear: Any,
    interpolation: str = "nearest",
    fill: Any = 0,
    center: Any = None,
) -> Picture:
    """Shear, scale, turn clockwise by `angle` degrees, then move by `translate` (x, y).

    >>> row = paddle.to_tensor([[[1.0, 2.0, 3.0]]])
    >>> paddle.vision.transforms.affine(row, angle=0, translate=[1, 0], scale=1.0, shear=0).tolist()
    [[[0.0, 1.0, 2.0]]]
    """
    shears = [shear, 0] if isinstance(shear, (int, float)) else shear
    if not isinstance(angle, (int, float)) or not all(isinstance(x, (list, tuple)) for x in (translate, shears)):
        raise TypeError(
            f"affine: needs a number and two pairs as angle, translate and shear, not {(angle, translate, shear)}"
        )
    if len(translate) != 2 or len(shears) not in (1, 2) or scale <= 0:
        raise ValueError(f"affine: translate {translate} and shear {shear} must be pairs, and scale ({scale}) positive")
    forward = _shift(translate) @ _about(img, center, angle, scale, (shears[0], shears[-1]))
    return _warp(img, np.linalg.inv(forward), size_of(img), interpolation, fill)


def rotate(
    img: Picture, angle: float, interpolation: str = "nearest", expand: bool = False, center: Any = None, fill: Any = 0
) -> Picture:
    """Turn anticlockwise by `angle` degrees. With `expand`, the image grows to hold all of itself."""
    forward, size = _about(img, center, -angle), size_of(img)
    if expand:
        corners = (forward @ [[0, size[1], 0, size[1]], [0, 0, size[0], size[0]], [1] * 4])[:2].round(9)
        extent = np.ceil(corners.max(1)) - np.floor(corners.min(1))
        forward, size = _shift(extent / 2 - corners.mean(1)) @ forward, (int(extent[1]), int(extent[0]))
    return _warp(img, np.linalg.inv(forward), size, interpolation, fill)


def perspective(
    img: Picture, startpoints: Any, endpoints: Any, interpolation: str = "nearest", fill: Any = 0
) -> Picture:
    """The projective map that takes four points (x, y) to four others.

    >>> corners, mirrored = [[0, 0], [3, 0], [3, 1], [0, 1]], [[3, 0], [0, 0], [0, 1], [3, 1]]
    >>> paddle.vision.transforms.perspective(paddle.to_tensor([[[1.0, 2.0, 3.0]]]), corners, mirrored).tolist()
    [[[3.0, 2.0, 1.0]]]
    """
    pairs = list(zip(endpoints, startpoints, strict=True))
    equations = [
        row
        for (x, y), (u, v) in pairs
        for row in ([x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y])
    ]
    if not np.isfinite(np.array(equations, float)).all():
        raise ValueError(f"perspective: the points {startpoints} and {endpoints} must be finite")
    solved = np.linalg.lstsq(np.array(equations, float), np.ravel(startpoints), rcond=None)[0]
    return _warp(img, np.append(solved, 1).reshape(3, 3), size_of(img), interpolation, fill)
