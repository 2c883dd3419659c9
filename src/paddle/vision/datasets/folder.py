"""Datasets that are folders of images."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

from paddle.io import Dataset
from paddle.vision.image import as_shown, get_image_backend, image_load
from yuloh.formats.files import is_hidden

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")


def pil_loader(path: str) -> Any:
    with image_load(path, "pil") as image:
        return as_shown(image)


def cv2_loader(path: str) -> Any:
    return image_load(path, "cv2")[..., ::-1].copy()


def default_loader(path: str) -> Any:
    """An image, upright and in RGB order."""
    return {"pil": pil_loader, "cv2": cv2_loader, "tensor": image_load}[get_image_backend()](path)  # type: ignore[operator]


class ImageFolder(Dataset[Any]):
    """Every image under `root`, each in a list of its own. Hidden files and folders are passed over."""

    def __init__(
        self,
        root: Any,
        loader: Any = None,
        extensions: Sequence[str] | None = None,
        transform: Any = None,
        is_valid_file: Callable[[str], bool] | None = None,
    ) -> None:
        self.root, self.loader, self.transform = os.path.expanduser(root), loader or default_loader, transform
        self.extensions = tuple(extension.lower() for extension in extensions or IMG_EXTENSIONS)
        self.samples = self._find(is_valid_file or (lambda path: path.lower().endswith(self.extensions)))
        if not self.samples:
            raise RuntimeError(
                f"{root} holds no files of the kinds {', '.join(self.extensions)} where this dataset looks"
            )

    def _find(self, wanted: Callable[[str], bool]) -> list[Any]:
        return _files(self.root, wanted)

    def _read(self, path: str) -> Any:
        return self.loader(path) if self.transform is None else self.transform(self.loader(path))

    def __getitem__(self, index: int) -> Any:
        return [self._read(self.samples[index])]

    def __len__(self) -> int:
        return len(self.samples)


class DatasetFolder(ImageFolder):
    """Images and labels, from one folder for each class. Classes are numbered in order of name."""

    def _find(self, wanted: Callable[[str], bool]) -> list[Any]:
        self.classes = sorted(
            entry.name for entry in os.scandir(self.root) if entry.is_dir() and not is_hidden(entry.name)
        )
        self.class_to_idx = {name: label for label, name in enumerate(self.classes)}
        samples = [
            (path, label)
            for label, name in enumerate(self.classes)
            for path in _files(os.path.join(self.root, name), wanted)
        ]
        self.targets = [label for _, label in samples]
        return samples

    def __getitem__(self, index: int) -> Any:
        path, label = self.samples[index]
        return self._read(path), label


def _files(root: str, wanted: Callable[[str], bool]) -> list[str]:
    found = {}
    for folder, inner, names in os.walk(root, followlinks=True):
        inner[:] = [name for name in inner if not is_hidden(name)]
        found[folder] = sorted(name for name in names if not is_hidden(name))
    return list(filter(wanted, (os.path.join(folder, name) for folder in sorted(found) for name in found[folder])))
