"""Public datasets, read from the files that their authors publish. No archive is unpacked."""

from __future__ import annotations

import gzip
import io
import tarfile
from typing import Any

import numpy as np
from PIL import Image

from paddle.dataset.common import given_or_fetched
from paddle.framework import get_default_dtype
from paddle.io import Dataset
from paddle.vision.image import checked_backend
from yuloh.core.errors import ArgumentError
from yuloh.formats import files
from yuloh.formats.pickles import read_pickle

_HOST = "https://dataset.bj.bcebos.com"


class _Published(Dataset[Any]):
    NAME: str
    labels: Any

    def _configure(self, mode: str, modes: Any, transform: Any, download: bool, backend: str | None) -> None:
        self.mode = mode.lower()
        self.transform = transform
        self._download = download
        self.backend = checked_backend(backend)
        if self.mode not in modes:
            raise ArgumentError(f"{type(self).__name__}: mode must be one of {list(modes)}, not {mode!r}")

    def _path(self, given: Any, url: str, md5: str) -> Any:
        return given_or_fetched(given, self._download, url, self.NAME, md5)

    def _shown(self, image: Any) -> Any:
        """An image in the backend's form, transformed."""
        if self.backend != "pil":
            image = np.array(image)
        elif isinstance(image, np.ndarray):
            image = Image.fromarray(image)
        image = image if self.transform is None else self.transform(image)
        return image if self.backend == "pil" else image.astype(get_default_dtype())

    def __len__(self) -> int:
        return len(self.labels)


def _idx(path: Any) -> np.ndarray:
    with gzip.open(path) as file:
        data = file.read()
    if data[:3] != b"\0\0\x08":
        raise ValueError(f"{path} is not an IDX file of bytes")
    return np.frombuffer(data, np.uint8, offset=4 + 4 * data[3]).reshape(np.frombuffer(data, ">u4", data[3], 4))


class MNIST(_Published):
    """Handwritten digits, 28x28, by LeCun, Cortes and Burges."""

    NAME, _FOLDER = "mnist", "mnist"
    _MD5 = {
        "train": ("f68b3c2dcbeaaa9fbdd348bbdeb94873", "d53e105ee54ea40749a09fcbcd1e9432"),
        "test": ("9fb629c4189551a2d022fa330f9573f3", "ec29112dd5afa0611ce80d1b7f02629c"),
    }

    def __init__(
        self,
        image_path: Any = None,
        label_path: Any = None,
        mode: str = "train",
        transform: Any = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        self._configure(mode, self._MD5, transform, download, backend)
        stem, sums = f"{_HOST}/{self._FOLDER}/{'train' if self.mode == 'train' else 't10k'}", self._MD5[self.mode]
        self.images = _idx(self._path(image_path, f"{stem}-images-idx3-ubyte.gz", sums[0]))
        self.labels = _idx(self._path(label_path, f"{stem}-labels-idx1-ubyte.gz", sums[1])).astype(np.int64)[:, None]

    def __getitem__(self, idx: int) -> tuple[Any, np.ndarray]:
        return self._shown(self.images[idx]), self.labels[idx]


class FashionMNIST(MNIST):
    """Pictures of clothes in MNIST's format, by Xiao, Rasul and Vollgraf."""

    NAME, _FOLDER = "fashion-mnist", "fashion_mnist"
    _MD5 = {
        "train": ("8d4fb7e6c68d591d4c3dfef9ec88bf0d", "25c81989df183df01b3e8a0aad5dffbe"),
        "test": ("bef4ecab320f06d8554ea6380940ec79", "bb300cfdad3c16e7a12a480ee83cd310"),
    }


def _cifar_batch(name: str, content: bytes) -> dict[str, Any]:
    with files.reading(files.in_memory(content, name), "a batch of CIFAR") as reader:
        # The published pickles are Python 2's, so copies that were saved again often have bytes for keys.
        return {key.decode() if isinstance(key, bytes) else key: x for key, x in read_pickle(reader).items()}


class Cifar10(_Published):
    """Colour pictures, 32x32, in 10 classes, by Krizhevsky, Nair and Hinton."""

    NAME = "cifar"
    _FILE, _MD5, _LABELS = "cifar-10-python.tar.gz", "c58f30108f718f92721af3b95e74349a", "labels"
    _PARTS = {"train": "data_batch", "test": "test_batch"}

    def __init__(
        self,
        data_file: Any = None,
        mode: str = "train",
        transform: Any = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        self._configure(mode, self._PARTS, transform, download, backend)
        with tarfile.open(self._path(data_file, f"{_HOST}/cifar/{self._FILE}", self._MD5)) as archive:
            parts = {
                member.name: _read(archive, member)
                for member in archive
                if member.isfile() and self._PARTS[self.mode] in member.name
            }
        batches = [_cifar_batch(name, parts[name]) for name in sorted(parts)]
        self.images = np.concatenate([batch["data"] for batch in batches]).reshape(-1, 3, 32, 32)
        self.labels = np.concatenate([batch[self._LABELS] for batch in batches]).astype(np.int64)

    def __getitem__(self, idx: int) -> tuple[Any, np.ndarray]:
        return self._shown(self.images[idx].transpose(1, 2, 0)), np.array(self.labels[idx])


class Cifar100(Cifar10):
    """As `Cifar10`, in 100 classes."""

    _FILE, _MD5, _LABELS = "cifar-100-python.tar.gz", "eb9058c3a382ffc7106e4002c42a8d85", "fine_labels"
    _PARTS = {"train": "train", "test": "test"}


def _read(archive: tarfile.TarFile, member: Any) -> bytes:
    return archive.extractfile(member).read()  # type: ignore[union-attr]


class Flowers(_Published):
    """The 102 Oxford flowers, by Nilsback and Zisserman, labelled from 1. As in Paddle, the larger split trains."""

    NAME = "flowers"
    _SPLITS = {"train": "tstid", "test": "trnid", "valid": "valid"}

    def __init__(
        self,
        data_file: Any = None,
        label_file: Any = None,
        setid_file: Any = None,
        mode: str = "train",
        transform: Any = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        from scipy.io import loadmat

        self._configure(mode, self._SPLITS, transform, download, backend)
        stem = "http://paddlemodels.bj.bcebos.com/flowers"
        splits = loadmat(self._path(setid_file, f"{stem}/setid.mat", "a5357ecc9cb78c4bef273ce3793fc85c"))
        table = loadmat(self._path(label_file, f"{stem}/imagelabels.mat", "e0620be6f572b9609742df49c70aed4d"))
        numbers, labels = splits[self._SPLITS[self.mode]][0], table["labels"][0]
        self.labels = labels[numbers - 1].astype(np.int64)[:, None]
        self._names = [f"jpg/image_{n:05}.jpg" for n in numbers]
        wanted = set(self._names)
        with tarfile.open(
            self._path(data_file, f"{stem}/102flowers.tgz", "52808999861908f626f3c1f4e79d11fa")
        ) as archive:
            self._encoded = {member.name: _read(archive, member) for member in archive if member.name in wanted}

    def __getitem__(self, idx: int) -> tuple[Any, np.ndarray]:
        return self._shown(Image.open(io.BytesIO(self._encoded[self._names[idx]]))), self.labels[idx]


class VOC2012(_Published):
    """Pictures and their segmentation masks, from the PASCAL VOC challenge of 2012."""

    NAME = "voc2012"
    _SPLITS = {"train": "trainval", "test": "train", "valid": "val"}

    def __init__(
        self,
        data_file: Any = None,
        mode: str = "train",
        transform: Any = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        self._configure(mode, self._SPLITS, transform, download, backend)
        root, url = "VOCdevkit/VOC2012", f"{_HOST}/voc/VOCtrainval_11-May-2012.tar"
        with tarfile.open(self._path(data_file, url, "6cd6e144f989b92b3379bac3b3de84fd")) as archive:
            members = {member.name: member for member in archive}
            names = (
                _read(archive, members[f"{root}/ImageSets/Segmentation/{self._SPLITS[self.mode]}.txt"]).decode().split()
            )
            self.data = [_read(archive, members[f"{root}/JPEGImages/{name}.jpg"]) for name in names]
            self.labels = [_read(archive, members[f"{root}/SegmentationClass/{name}.png"]) for name in names]

    def __getitem__(self, idx: int) -> tuple[Any, Any]:
        image, mask = (Image.open(io.BytesIO(encoded[idx])) for encoded in (self.data, self.labels))
        return self._shown(image), mask if self.backend == "pil" else np.array(mask, get_default_dtype())
