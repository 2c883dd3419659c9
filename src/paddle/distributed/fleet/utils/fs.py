"""Local files, behind the interface that Paddle has for remote ones."""

from __future__ import annotations

import os
import shutil
from pathlib import Path


class FSFileExistsError(FileExistsError):
    """A path that is in the way."""


class FSFileNotExistsError(FileNotFoundError):
    """A path that should exist."""


class LocalFS:
    is_file = staticmethod(os.path.isfile)
    is_dir = staticmethod(os.path.isdir)
    is_exist = staticmethod(os.path.exists)

    def ls_dir(self, fs_path: str) -> tuple[list[str], list[str]]:
        """The names of the folders in a folder, and of its files."""
        _, folders, files = next(os.walk(fs_path), ("", [], []))
        return folders, files

    def list_dirs(self, fs_path: str) -> list[str]:
        return self.ls_dir(fs_path)[0]

    def mkdirs(self, fs_path: str) -> None:
        os.makedirs(fs_path, exist_ok=True)

    def rename(self, fs_src_path: str, fs_dst_path: str) -> None:
        os.rename(fs_src_path, fs_dst_path)

    def delete(self, fs_path: str) -> None:
        if os.path.isdir(fs_path):
            shutil.rmtree(fs_path)
        else:
            Path(fs_path).unlink(missing_ok=True)

    def need_upload_download(self) -> bool:
        return False

    def touch(self, fs_path: str, exist_ok: bool = True) -> None:
        if os.path.exists(fs_path) and not exist_ok:
            raise FSFileExistsError(fs_path)
        Path(fs_path).touch()

    def mv(self, src_path: str, dst_path: str, overwrite: bool = False, test_exists: bool = False) -> None:
        if not os.path.exists(src_path):
            raise FSFileNotExistsError(src_path)
        if os.path.exists(dst_path) and not overwrite:
            raise FSFileExistsError(dst_path)
        source, target = Path(src_path).resolve(), Path(dst_path).resolve()
        if target in source.parents and not os.path.islink(dst_path):
            raise ValueError(f"mv: {src_path} is inside {dst_path}, which would be deleted first")
        if source != target:
            self.delete(dst_path)
            shutil.move(src_path, dst_path)
