import functools
import gzip
import hashlib
import io
import pickle
import tarfile

import numpy as np
import pytest
from loopback import serving
from PIL import Image
from scipy.io import savemat

from paddle.dataset import common, imdb, uci_housing
from paddle.vision import datasets


def test_mnist_reads_idx_files(tmp_path):
    images = np.arange(2 * 28 * 28).astype(np.uint8).reshape(2, 28, 28)
    for name, array in (("images", images), ("labels", np.uint8([7, 2]))):
        header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
        (tmp_path / name).write_bytes(gzip.compress(header + array.tobytes()))
    image, label = datasets.MNIST(tmp_path / "images", tmp_path / "labels")[1]
    assert (np.asarray(image).tolist(), label.tolist()) == (images[1].tolist(), [2])


def cifar(tmp_path, batch):
    (tmp_path / "test_batch").write_bytes(batch if isinstance(batch, bytes) else pickle.dumps(batch, 2))
    with tarfile.open(tmp_path / "cifar.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "test_batch", "cifar/test_batch")
    return datasets.Cifar10(tmp_path / "cifar.tar.gz", "test", backend="cv2")


def test_cifar_reads_arrays_and_nothing_else(tmp_path):
    image, label = cifar(tmp_path, {b"data": np.uint8([[1, 2, 3]]).repeat(1024, 1), b"labels": [4]})[0]
    assert (image[5, 5].tolist(), label) == ([1, 2, 3], 4)
    with pytest.raises(ValueError, match="partial"):
        cifar(tmp_path, functools.partial(int))


def test_cifar_reads_the_pickles_of_python_2(tmp_path):
    """They hold text and pixels alike as strings of bytes."""

    class Python2(pickle._Pickler):
        def save_string(self, value):
            data = value if isinstance(value, bytes) else value.encode()
            self.write(pickle.BINSTRING + len(data).to_bytes(4, "little") + data)

        dispatch = pickle._Pickler.dispatch | {str: save_string, bytes: save_string}

    Python2(stream := io.BytesIO(), 2).dump({"data": np.uint8([[0, 128, 255]]).repeat(1024, 1), "labels": [4]})
    image, label = cifar(tmp_path, stream.getvalue())[0]
    assert (image[5, 5].tolist(), label) == ([0, 128, 255], 4)


def test_a_folder_is_labelled_in_order_of_name(tmp_path):
    for name in ("dog", "cat"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "notes.txt").touch()
        Image.new("L", (2, 2)).save(tmp_path / name / "a.PNG")
    folder = datasets.DatasetFolder(tmp_path, transform=lambda image: image.mode)
    assert (folder.classes, list(folder)) == (["cat", "dog"], [("RGB", 0), ("RGB", 1)])


def test_a_dataset_is_fetched_once_and_says_where_to_put_it(tmp_path, monkeypatch):
    np.savetxt(tmp_path / "housing.data", np.arange(70).reshape(5, 14))
    monkeypatch.setattr(common, "DATA_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(uci_housing, "MD5", hashlib.md5((tmp_path / "housing.data").read_bytes()).hexdigest())
    with serving(tmp_path, monkeypatch) as address:
        monkeypatch.setattr(uci_housing, "URL", f"{address}/housing.data")
        assert len(list(uci_housing.train()())) == 4
        (tmp_path / "housing.data").unlink()
        ((features, price),) = uci_housing.test()()
        with pytest.raises(RuntimeError, match=r"put it in .*other"):
            common.download(uci_housing.URL, "other", None)
    assert (features[0], price[0]) == (0.5, 69)


def packed(tmp_path, files):
    with tarfile.open(tmp_path / "all.tar", "w") as archive:
        for name, content in files.items():
            path = tmp_path / name.rpartition("/")[2]
            path.write_text(content) if isinstance(content, str) else content.save(path)
            archive.add(path, name)
    return tmp_path / "all.tar"


def test_flowers_follow_their_split(tmp_path):
    savemat(tmp_path / "labels.mat", {"labels": np.uint8([[7, 102, 9]])})
    savemat(tmp_path / "sets.mat", {"tstid": np.uint16([[3, 2]]), "trnid": np.uint16([[1]])})
    pictures = packed(tmp_path, {f"jpg/image_0000{n}.jpg": Image.new("RGB", (n, 1)) for n in (1, 2, 3)})
    flowers = datasets.Flowers(pictures, tmp_path / "labels.mat", tmp_path / "sets.mat")
    assert [(image.width, label.tolist()) for image, label in flowers] == [(3, [9]), (2, [102])]


def test_voc_pairs_pictures_with_masks(tmp_path):
    files = {
        "ImageSets/Segmentation/val.txt": "a\r\n",
        "JPEGImages/a.jpg": Image.new("RGB", (2, 1)),
        "SegmentationClass/a.png": Image.new("L", (2, 1), 15),
    }
    archive = packed(tmp_path, {f"VOCdevkit/VOC2012/{name}": content for name, content in files.items()})
    ((image, mask),) = datasets.VOC2012(archive, "valid", backend="cv2")
    assert (image.shape, mask.tolist()) == ((1, 2, 3), [[15, 15]])


def test_the_imdb_reader_numbers_words_by_frequency(tmp_path, monkeypatch):
    archive = packed(
        tmp_path, {"aclImdb/train/pos/0.txt": "Fine, fine film", "aclImdb/train/neg/1.txt": "No film. Fine!"}
    )
    monkeypatch.setattr(common, "DATA_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(imdb, "MD5", common.md5file(archive))
    with serving(tmp_path, monkeypatch) as address:
        monkeypatch.setattr(imdb, "URL", f"{address}/all.tar")
        assert list(imdb.train(imdb.word_dict(1))()) == [([0, 0, 1], 0), ([2, 1, 0], 1)]


def test_hidden_entries_are_neither_classes_nor_samples(tmp_path):
    for name in ("cat/a.JPG", "cat/._a.JPG", "cat/.thumbnails/a.png", ".ipynb_checkpoints/a.png", "__MACOSX/a.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (2, 2)).save(tmp_path / name, "png")
    assert datasets.DatasetFolder(tmp_path).classes == ["cat"]
    assert datasets.ImageFolder(tmp_path).samples == [str(tmp_path / "cat" / "a.JPG")]


@pytest.mark.parametrize("backend", ["pil", "cv2", "tensor"])
def test_photos_come_upright_and_deep_scans_scaled(tmp_path, monkeypatch, backend):
    monkeypatch.setattr("paddle.vision.image._settings", {"backend": backend})
    exif = Image.Exif()
    exif[0x112] = 6  # turned by a quarter
    Image.new("RGB", (8, 4)).save(tmp_path / "a.jpg", exif=exif)
    Image.fromarray(np.uint16([[0, 0x8000, 0xFFFF]])).save(tmp_path / "b.png")
    photo, scan = (np.asarray(datasets.ImageFolder(tmp_path)[index][0]) for index in range(2))
    assert photo.shape == ((3, 8, 4) if backend == "tensor" else (8, 4, 3))
    assert np.unique(scan).tolist() == [0, 128, 255]
