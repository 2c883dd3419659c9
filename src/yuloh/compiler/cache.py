"""Compiled kernels on disk. The cache only saves time: a file that is missing, damaged or unwritable is no error."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import platformdirs

import yuloh

LIMIT_BYTES = 512 << 20
_BLOCK_BYTES = 4096  # a file takes whole blocks
_HOUR = 3600
_DRAFT = "yuloh-draft-"


def cache_folder() -> Path | None:
    """None for a process that has no home and was given no other place."""
    with contextlib.suppress(KeyError, RuntimeError):
        return Path(os.environ.get("YULOH_CACHE_DIR") or platformdirs.user_cache_dir("yuloh"), "kernels").expanduser()
    return None


def is_trusted(status: os.stat_result) -> bool:
    """Whether only this user and root can write a file or a folder. What is read from the cache gets run."""
    return os.name != "posix" or (status.st_uid in (0, os.geteuid()) and not status.st_mode & 0o022)


def cached(identity: tuple[Any, ...], compile: Callable[[], bytes]) -> bytes:
    """What `compile` returns. With the compiler's own source, the `repr` of `identity` must determine it."""
    name = hashlib.sha256(repr((_source_hash(), *identity)).encode()).hexdigest()
    folder = _usable_folder()
    if folder is None:
        return compile()
    path = folder / name[:40]
    with contextlib.suppress(OSError), path.open("rb") as file:
        status = os.fstat(file.fileno())
        stored = file.read() if is_trusted(status) else b""
        if stored[:32] == _checksum(name, stored[32:]):
            if time.time() - status.st_mtime > _HOUR:
                with contextlib.suppress(OSError):
                    os.utime(path)  # the time of its last use
            return stored[32:]
    code = compile()
    with contextlib.suppress(OSError):
        _write(path, _checksum(name, code) + code)
        # Listing the folder is slow. With the name as dice, it is done once in each 128th of the limit that is written.
        if int(name, 16) % (LIMIT_BYTES >> 7) < _on_disk(len(code) + 32):
            _trim(folder)
    return code


def _on_disk(size: int) -> int:
    return size + -size % _BLOCK_BYTES


def _trim(folder: Path) -> None:
    """Delete the least recently used kernels, down to 7/8 of the limit, and the drafts of killed processes."""
    kernels = []
    for entry in list(os.scandir(folder)):
        with contextlib.suppress(OSError):  # other processes trim too
            status = entry.stat(follow_symlinks=False)
            if re.fullmatch("[0-9a-f]{40}", entry.name):
                kernels.append((status.st_mtime, _on_disk(status.st_size), entry.path))
            elif entry.name.startswith(_DRAFT) and time.time() - status.st_mtime > _HOUR:
                shutil.rmtree(entry)
    room = LIMIT_BYTES * 7 // 8
    for _, size, path in sorted(kernels, reverse=True):
        room -= size
        if room < 0:
            with contextlib.suppress(OSError):
                os.unlink(path)


def _usable_folder() -> Path | None:
    if (folder := cache_folder()) is not None:
        with contextlib.suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            return folder if is_trusted(folder.stat()) else None
    return None


def _checksum(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest()


def _write(path: Path, content: bytes) -> None:
    with tempfile.TemporaryDirectory(prefix=_DRAFT, dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.touch(0o644)
        draft.write_bytes(content)
        draft.replace(path)


@functools.cache
def _source_hash() -> str:
    """Of the CPU's generators. A GPU's kernels are known by their source text instead."""
    digest, folder = hashlib.sha256(yuloh.__version__.encode()), Path(__file__).parent
    for path in sorted([*folder.glob("*.py"), *folder.glob("kernels/*.py")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()
