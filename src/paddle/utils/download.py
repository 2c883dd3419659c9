"""Fetching files into Paddle's cache folder."""

from __future__ import annotations

import hashlib
import http.client
import os
import shutil
import sys
import tempfile
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import filelock
from tqdm import tqdm

from yuloh.formats import files

if sys.version_info >= (3, 11, 4):
    import tarfile
else:  # whose own module cannot keep an archive inside its folder
    from backports import tarfile  # type: ignore[no-redef]

WEIGHTS_HOME = os.path.expanduser("~/.cache/paddle/hapi/weights")
_PAUSES = (0.5, 2.0)  # seconds before each further attempt


class _DamagedError(RuntimeError):
    """A download that is not the whole of the right file."""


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


def lock_on(path: str | os.PathLike[str]) -> Any:
    """Held by the one process at a time that may fetch or unpack `path`. Its folder is made if need be."""
    target = Path(path)
    if target.parts[0].startswith("~"):
        raise RuntimeError(f"cannot keep a download at {target}, as this process has no home folder; set HOME")
    target.parent.mkdir(parents=True, exist_ok=True)
    return filelock.FileLock(target.with_name(f".{target.name[:48]}.lock"))


def _decompress(fname: str) -> str:
    """Unpack an archive beside itself. Returns its one top-level entry, or else a folder named after it."""
    folder = os.path.dirname(fname)
    with tempfile.TemporaryDirectory(dir=folder or ".") as staging:
        if fname.endswith(".zip"):
            shutil.unpack_archive(fname, staging)
        else:
            with tarfile.open(fname) as archive:
                archive.extractall(staging, filter="data")
        names = [name for name in os.listdir(staging) if not files.is_hidden(name)]
        shutil.copytree(
            staging,
            folder or "." if len(names) == 1 else os.path.splitext(fname)[0],
            dirs_exist_ok=True,
            copy_function=os.replace,
        )
    return os.path.join(folder, names[0]) if len(names) == 1 else os.path.splitext(fname)[0]


def _download(url: str, path: str, md5sum: str | None) -> None:
    def fetch(file: IO[bytes]) -> None:
        digest = hashlib.md5(usedforsecurity=False)
        with (
            urllib.request.urlopen(url, timeout=60) as response,
            tqdm.wrapattr(file, "write", response.length) as watched,
        ):
            while piece := response.read(1 << 16):
                digest.update(piece)
                watched.write(piece)
        if response.length or md5sum not in (None, digest.hexdigest()):
            raise _DamagedError(f"the download of {url} is cut short or has the wrong checksum")

    for pause in _PAUSES:
        try:
            return files.save({path: fetch})
        except urllib.error.HTTPError as error:
            if error.code < 500 and error.code not in (408, 429):
                raise
        except (urllib.error.URLError, http.client.HTTPException, ConnectionError, TimeoutError, _DamagedError):
            pass
        time.sleep(pause)
    files.save({path: fetch})


def _identity(path: str) -> int | None:
    """It changes when a download replaces the file."""
    return os.stat(path).st_ino if os.path.isfile(path) else None


def get_path_from_url(
    url: str, root_dir: str, md5sum: str | None = None, check_exist: bool = True, decompress: bool = True
) -> str:
    """The path of the file in `root_dir`, downloaded unless a sound copy is there, and unpacked if it is an archive.

    A download that may succeed later is tried three times. Of the processes that ask at once, one downloads.
    """
    if not is_url(url):
        raise ValueError(f"{url!r} is not an http or https address")
    path = os.path.join(os.path.expanduser(root_dir), os.path.basename(urllib.parse.urlsplit(url).path))
    found = _identity(path)
    if not (check_exist and found is not None and _md5check(path, md5sum)):
        with lock_on(path):
            if _identity(path) in (found, None) or not _md5check(path, md5sum):
                _download(url, path, md5sum)
    if not (decompress and path.endswith((".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz"))):
        return path
    with lock_on(path):
        return _decompress(path)


def get_weights_path_from_url(url: str, md5sum: str | None = None) -> str:
    """`get_path_from_url`, in the folder of pretrained weights."""
    return get_path_from_url(url, WEIGHTS_HOME, md5sum)
