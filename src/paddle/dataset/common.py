"""Where datasets are kept."""

from __future__ import annotations

import hashlib
import os
from typing import Any

from paddle.utils.download import get_path_from_url
from yuloh.core.errors import ArgumentError

DATA_HOME = os.path.expanduser("~/.cache/paddle/dataset")


def given_or_fetched(path: Any, may_fetch: bool, url: str, module_name: str, md5sum: str | None) -> Any:
    """The file that the user named, or else the published one."""
    if path is None and not may_fetch:
        raise ArgumentError(f"with download=False, give the path of {url}")
    return download(url, module_name, md5sum) if path is None else path


def md5file(fname: str) -> str:
    """The MD5 checksum of a file."""
    with open(fname, "rb") as file:
        return hashlib.file_digest(file, "md5").hexdigest()


def download(url: str, module_name: str, md5sum: str | None) -> str:
    """The path of the file in the dataset's folder, fetched unless a sound copy is there."""
    return fetched(url, os.path.join(DATA_HOME, module_name), md5sum)


def fetched(url: str, folder: str, md5sum: str | None) -> str:
    """The path of the file in `folder`, or an error that says how to get it there."""
    try:
        return get_path_from_url(url, folder, md5sum, decompress=False)
    except OSError as error:
        raise RuntimeError(f"cannot fetch {url} ({error}); download it elsewhere and put it in {folder}") from None
