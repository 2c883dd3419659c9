"""Fetching files into Paddle's cache folder."""

from __future__ import annotations

import hashlib
import os
import shutil
import tempfile
import urllib.parse
import urllib.request
from collections.abc import Iterable

from tqdm import tqdm

WEIGHTS_HOME = os.path.expanduser("~/.cache/paddle/hapi/weights")


def is_url(path: str) -> bool:
    return path.startswith(("http://", "https://"))


def _md5check(fullname: str, md5sum: str | None = None) -> bool:
    if md5sum is None:
        return True
    with open(fullname, "rb") as file:
        return hashlib.file_digest(file, "md5").hexdigest() == md5sum


def _get_unique_endpoints(trainer_endpoints: Iterable[str]) -> set[str]:
    """The first endpoint of each host."""
    return set({endpoint.partition(":")[0]: endpoint for endpoint in sorted(trainer_endpoints, reverse=True)}.values())


def _decompress(fname: str) -> str:
    """Unpack an archive beside itself. Returns its one top-level entry, or else a folder named after it."""
    folder = os.path.dirname(fname)
    with tempfile.TemporaryDirectory(dir=folder or ".") as staging:
        shutil.unpack_archive(fname, staging, **({} if fname.endswith(".zip") else {"filter": "data"}))  # type: ignore[arg-type]
        names = os.listdir(staging)
        shutil.copytree(
            staging,
            folder or "." if len(names) == 1 else os.path.splitext(fname)[0],
            dirs_exist_ok=True,
            copy_function=os.replace,
        )
    return os.path.join(folder, names[0]) if len(names) == 1 else os.path.splitext(fname)[0]


def get_path_from_url(
    url: str, root_dir: str, md5sum: str | None = None, check_exist: bool = True, decompress: bool = True
) -> str:
    """The path of the file in `root_dir`, downloaded unless a sound copy is there, and unpacked if it is an archive."""
    if not is_url(url):
        raise ValueError(f"{url!r} is not an http or https address")
    path = os.path.join(root_dir, os.path.basename(urllib.parse.urlsplit(url).path))
    if not (check_exist and os.path.isfile(path) and _md5check(path, md5sum)):
        os.makedirs(root_dir, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=root_dir) as staging, urllib.request.urlopen(url, timeout=60) as response:
            partial = os.path.join(staging, "download")
            with open(partial, "wb") as file, tqdm.wrapattr(file, "write", response.length) as watched:
                shutil.copyfileobj(response, watched)
            if response.length or not _md5check(partial, md5sum):
                raise RuntimeError(f"the download of {url} is cut short or has the wrong checksum; try again")
            os.replace(partial, path)
    is_archive = path.endswith((".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz"))
    return _decompress(path) if decompress and is_archive else path


def get_weights_path_from_url(url: str, md5sum: str | None = None) -> str:
    """`get_path_from_url`, in the folder of pretrained weights."""
    return get_path_from_url(url, WEIGHTS_HOME, md5sum)
