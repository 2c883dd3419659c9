"""The form in which images are read: "pil" images, "cv2" arrays in BGR order, or "tensor"."""

from __future__ import annotations

from typing import Any

import numpy as np
from PIL import Image, ImageOps

from yuloh.core.tensor import from_array

_settings = {"backend": "pil"}


def checked_backend(backend: str | None) -> str:
    if backend not in (None, "pil", "cv2", "tensor"):
        raise ValueError(f"the image backend must be 'pil', 'cv2' or 'tensor', not {backend!r}")
    return backend or _settings["backend"]


def set_image_backend(backend: str) -> None:
    """Choose the form in which `image_load` and the datasets give images."""
    _settings["backend"] = checked_backend(backend)


def get_image_backend() -> str:
    return _settings["backend"]


def as_shown(image: Image.Image) -> Image.Image:
    """The picture as a viewer shows it: upright, and in 8-bit RGB."""
    upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith("I"):  # 16 bits of grey, which Pillow would clip
        upright = Image.fromarray((np.asarray(upright).clip(0, 65535) >> 8).astype(np.uint8))
    return upright.convert("RGB")


def image_load(path: Any, backend: str | None = None) -> Any:
    """The image in a file: for "pil" as it is stored, and otherwise upright and in 8 bits. Pillow decodes it."""
    backend, image = checked_backend(backend), Image.open(path)
    if backend == "pil":
        return image
    with image:
        pixels = np.asarray(as_shown(image))
    return pixels[..., ::-1].copy() if backend == "cv2" else from_array(pixels.transpose(2, 0, 1).copy())
