import functools
import gzip
import hashlib
import http.server
import pickle
import tarfile
import threading

import numpy as np
import pytest
from PIL import Image

from paddle.dataset import common, uci_housing
from paddle.vision import datasets


def test_mnist_reads_idx_files(tmp_path):
    images = np.arange(2 * 28 * 28).astype(np.uint8).reshape(2, 28, 28)
    for name, array in (("images", images), ("labels", np.uint8([7, 2]))):
        header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
        (tmp_path / name).write_bytes(gzip.compress(header + array.tobytes()))
    image, label = datasets.MNIST(tmp_path / "images", tmp_path / "labels")[1]
    assert (np.asarray(image).tolist(), label.tolist()) == (images[1].tolist(), [2])


def cifar(tmp_path, batch):
    (tmp_path / "test_batch").write_bytes(pickle.dumps(batch, 2))
    with tarfile.open(tmp_path / "cifar.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "test_batch", "cifar/test_batch")
    return datasets.Cifar10(tmp_path / "cifar.tar.gz", "test", backend="cv2")


def test_cifar_reads_arrays_and_nothing_else(tmp_path):
    image, label = cifar(tmp_path, {b"data": np.uint8([[1, 2, 3]]).repeat(1024, 1), b"labels": [4]})[0]
    assert (image[5, 5].tolist(), label) == ([1, 2, 3], 4)
    with pytest.raises(pickle.UnpicklingError, match="partial"):
        cifar(tmp_path, functools.partial(int))


def test_a_folder_is_labelled_in_order_of_name(tmp_path):
    for name in ("dog", "cat"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "notes.txt").touch()
        Image.new("L", (2, 2)).save(tmp_path / name / "a.PNG")
    folder = datasets.DatasetFolder(tmp_path, transform=lambda image: image.mode)
    assert (folder.classes, list(folder)) == (["cat", "dog"], [("RGB", 0), ("RGB", 1)])


def test_a_dataset_is_fetched_once_and_says_where_to_put_it(tmp_path, monkeypatch):
    np.savetxt(tmp_path / "housing.data", np.arange(70).reshape(5, 14))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(common, "DATA_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(uci_housing, "MD5", hashlib.md5((tmp_path / "housing.data").read_bytes()).hexdigest())
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setattr(uci_housing, "URL", f"http://127.0.0.1:{server.server_port}/housing.data")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        assert len(list(uci_housing.train()())) == 4
        (tmp_path / "housing.data").unlink()
        ((features, price),) = uci_housing.test()()
        with pytest.raises(RuntimeError, match=r"put it in .*other"):
            common.download(uci_housing.URL, "other", None)
        server.shutdown()
    assert (features[0], price[0]) == (0.5, 69)
