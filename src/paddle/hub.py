"""Models from a repository's `hubconf.py`. That file is run, so name only repositories that you trust."""

from __future__ import annotations

import builtins
import hashlib
import importlib.util
import os
import re
import shutil
import sys
import tempfile
import urllib.parse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import paddle
from paddle.base.arguments import one_of
from paddle.utils.download import get_path_from_url, lock_on
from yuloh.core.tensor import Tensor
from yuloh.formats.files import is_hidden

__all__ = ["help", "list", "load", "load_state_dict_from_url"]

HUB_DIR = os.path.expanduser("~/.cache/paddle/hub")
# The address of a branch's archive, and the default branch.
_SOURCES = {
    "github": ("https://github.com/{}/{}/archive/{}.zip", "main"),
    "gitee": ("https://gitee.com/{}/{}/repository/archive/{}.zip", "master"),
}


@contextmanager
def _fetched(url: str, target: Path) -> Iterator[Path]:
    """The file or unpacked archive, in a folder beside `target` that lasts for the block."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as staging:
        try:
            path = get_path_from_url(url, staging, decompress=False)
        except OSError as error:
            raise RuntimeError(f"cannot fetch {url} ({error}); get it elsewhere and put it at {target}") from None
        yield Path(path)


def _only_entry(archive: Path, staging: Path) -> Path:
    shutil.unpack_archive(archive, staging, "zip")
    entries = [entry for entry in staging.iterdir() if not is_hidden(entry.name)]
    if len(entries) != 1:
        raise RuntimeError(f"{archive.name} must hold one file or folder, not {len(entries)}")
    return entries[0]


def _folder(repo: str, source: str, force_reload: bool) -> Path:
    if one_of("hub", "source", source, [*_SOURCES, "local"]) == "local":
        return Path(repo)
    parts = re.fullmatch(r"([\w.-]+)/([\w.-]+)(?::([\w./-]+))?", repo)
    if parts is None:
        raise ValueError(f"hub: a repository is named 'owner/name' or 'owner/name:branch', not {repo!r}")
    address, default = _SOURCES[source]
    names = parts.groups(default)
    folder = Path(HUB_DIR, "_".join(names).replace("/", "_"))
    if force_reload or not folder.is_dir():
        with lock_on(folder):
            if force_reload or not folder.is_dir():  # another rank may have fetched it meanwhile
                with _fetched(address.format(*names), folder) as archive:
                    unpacked = _only_entry(archive, archive.with_name("unpacked"))
                    shutil.rmtree(folder, ignore_errors=True)
                    unpacked.rename(folder)
    return folder


@contextmanager
def _entries(repo: str, source: str, force_reload: bool) -> Iterator[dict[str, Any]]:
    """The functions of `hubconf.py`, for a block in which its repository can be imported from."""
    folder = _folder(os.fspath(repo), source, force_reload)
    sys.path.insert(0, str(folder))
    try:
        spec: Any = importlib.util.spec_from_file_location("hubconf", folder / "hubconf.py")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        names = vars(module)
        if missing := [name for name in names.get("dependencies", ()) if importlib.util.find_spec(name) is None]:
            raise RuntimeError(f"{repo} needs {', '.join(missing)}; install that first")
        yield {name: value for name, value in sorted(names.items()) if callable(value) and not name.startswith("_")}
    finally:
        sys.path.remove(str(folder))


def _entry(entries: dict[str, Any], model: str) -> Any:
    if not isinstance(model, str):
        raise ValueError(f"hub: the model must be a name, not {model!r}")
    if model not in entries:
        raise RuntimeError(f"hubconf.py has no {model!r}, only {', '.join(entries)}")
    return entries[model]


def list(repo_dir: str, source: str = "github", force_reload: bool = False) -> builtins.list[str]:
    """The names of a repository's models. It is "owner/name[:branch]" on "github" or "gitee", or a "local" folder."""
    with _entries(repo_dir, source, force_reload) as entries:
        return [*entries]


def help(repo_dir: str, model: str, source: str = "github", force_reload: bool = False) -> str | None:
    """A model's docstring."""
    with _entries(repo_dir, source, force_reload) as entries:
        return _entry(entries, model).__doc__


def load(repo_dir: str, model: str, source: str = "github", force_reload: bool = False, **kwargs: Any) -> Any:
    """A model, built with `kwargs`."""
    with _entries(repo_dir, source, force_reload) as entries:
        return _entry(entries, model)(**kwargs)


def load_state_dict_from_url(
    url: str,
    model_dir: str | None = None,
    check_hash: bool = False,
    file_name: str | None = None,
    map_location: str | None = None,
) -> Any:
    """`paddle.load` of a file, or of a zip of one, that is fetched once.

    With `check_hash`, its name must be `<name>-<start of its SHA-256>.<ending>`. `map_location` is a device or "numpy".
    """
    name = file_name or os.path.basename(urllib.parse.urlsplit(url).path)
    path, digits = Path(model_dir or Path(HUB_DIR, "checkpoints"), name), re.search(r"-([a-f0-9]{8,})\.", name)

    def check(candidate: Path) -> Path:
        if check_hash:
            with open(candidate, "rb") as file:
                if digits is None or not hashlib.file_digest(file, "sha256").hexdigest().startswith(digits[1]):
                    raise RuntimeError(f"the name {name} does not hold the start of the file's SHA-256")
        return candidate

    if path.exists():
        check(path)
    else:
        with lock_on(path):
            if not path.exists():  # another rank may have fetched it meanwhile
                with _fetched(url, path) as fetched:
                    check(fetched).rename(path)
    as_arrays = map_location in ("numpy", "np")
    with tempfile.TemporaryDirectory() as staging:
        source = _only_entry(path, Path(staging)) if path.suffix == ".zip" else path
        state = paddle.load(str(source), return_numpy=as_arrays)
    if map_location is None or as_arrays:
        return state
    return paddle.utils.map_structure(lambda x: x.to(map_location) if isinstance(x, Tensor) else x, state)
