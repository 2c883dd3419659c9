"""Opening a stored file so that every fault names it, and saving so that a failure loses nothing."""

from __future__ import annotations

import filecmp
import io
import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias

Source: TypeAlias = "str | os.PathLike[str] | IO[bytes]"
Content: TypeAlias = bytes | Callable[[IO[bytes]], object]

_LFS_POINTER = b"version https://git-lfs"


class FormatError(ValueError, RuntimeError):
    """A file that is damaged, of another kind, or beyond what can be run."""


class MissingFileError(FileNotFoundError, ValueError):
    """Paddle raises `ValueError` for a path that does not exist."""


class Reader:
    """A stream that refuses a read longer than what is left, before it allocates."""

    def __init__(self, stream: IO[bytes], label: str) -> None:
        self.stream = stream
        self.label = label
        start = stream.tell()
        self.end = stream.seek(0, os.SEEK_END)
        stream.seek(start)
        self.readline = stream.readline

    @property
    def left(self) -> int:
        return self.end - self.stream.tell()

    def require(self, count: int) -> None:
        if not 0 <= count <= self.left:
            raise EOFError(f"it is truncated: {count} more bytes are needed, and {self.left} are left")

    def read(self, count: int) -> bytes:
        if not 0 <= count <= 4096:
            self.require(count)
        data = self.stream.read(count)
        if len(data) < count:
            raise EOFError(f"it is truncated: {count} more bytes are needed, and {len(data)} are left")
        return data

    def peek(self, count: int) -> bytes:
        data = self.stream.read(count)
        self.stream.seek(-len(data), os.SEEK_CUR)
        return data

    def fill(self, buffer: Any) -> None:
        self.require(len(buffer))
        rest = memoryview(buffer)
        while rest:  # an unbuffered stream may give a part at a time
            count = self.stream.readinto(rest)  # type: ignore[attr-defined]
            if not count:
                raise EOFError(f"it is truncated: {len(rest)} more bytes are needed")
            rest = rest[count:]


def note_on_previous(*paths: str | os.PathLike[str]) -> str:
    """What to add to the error for a missing file, if a save was killed while it had moved one of `paths` aside."""
    found = [previous for previous in map(_previous, paths) if previous.exists()]
    if not found:
        return ""
    return f". A save was interrupted: to go back, take `.previous` off the name of {found[0]} and of any beside it"


def in_memory(data: bytes, label: str) -> IO[bytes]:
    """A source for `reading`, which errors call `label`."""
    stream = io.BytesIO(data)
    stream.name = label
    return stream


@contextmanager
def blaming(label: str, doing: str) -> Iterator[None]:
    """Report whatever the block raises as a fault of the file."""
    try:
        yield
    except FormatError:
        raise
    except Exception as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error) or type(error).__name__
        raise FormatError(f"{label} {doing}: {cause}") from error


@contextmanager
def reading(source: Source, kind: str) -> Iterator[Reader]:
    """Open a path or an open stream, which should hold `kind`."""
    if isinstance(source, (str, os.PathLike)):
        if not os.path.isfile(source):
            problem = "is a folder, not a file" if os.path.isdir(source) else "does not exist"
            raise MissingFileError(f"{os.fspath(source)} {problem}{note_on_previous(source)}")
        with open(source, "rb") as stream, reading(stream, kind) as reader:
            yield reader
        return
    reader = Reader(source, str(getattr(source, "name", "the buffer")))
    with blaming(reader.label, f"cannot be read as {kind}"):
        if not reader.left:
            raise ValueError("it is empty")
        if reader.peek(len(_LFS_POINTER)) == _LFS_POINTER:
            raise ValueError("it is a Git LFS pointer; fetch the file itself with `git lfs pull`")
        yield reader


def _previous(path: str | os.PathLike[str]) -> Path:
    return Path(f"{os.fspath(path)}.previous")


def _replace_together(staged: Mapping[Path, Path]) -> None:
    """Old and new files never stand side by side: where several change, the old first become `NAME.previous`."""
    fresh = [path for path in staged if not path.exists()]
    old = [path for path in staged if len(staged) > 1 and path.exists() and not filecmp.cmp(path, staged[path], False)]
    aside = old if len(old) + len(fresh) > 1 else []
    for target in aside:
        _previous(target).unlink(missing_ok=True)
    try:
        for target in reversed(aside):
            os.replace(target, _previous(target))
        # A new program comes before its weights, which an old program under another name would otherwise take.
        for target in sorted(staged, key=aside.__contains__):
            os.replace(staged[target], target)
    except BaseException:
        moved = [target for target in aside if _previous(target).exists()]
        for target in (*reversed(moved), *fresh):
            target.unlink(missing_ok=True)
        for target in moved:
            os.replace(_previous(target), target)
        raise
    for target in aside:
        _previous(target).unlink()


def save(files: Mapping[Any, Content | None]) -> None:
    """Write every file beside its path, and only then move them all into place. None removes a file.

    List last the file that a load cannot do without: it is the first to go and the last to come back.
    """
    staged: dict[Path, Path] = {}
    try:
        for path, content in files.items():
            if content is None:
                continue
            target = Path(os.path.realpath(path))
            if target.exists() and not target.is_file():  # a device or a pipe must not be replaced
                with open(target, "wb") as stream:
                    write(stream, content)
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            staged[target] = target.with_name(f".{target.name[:48]}.{secrets.token_hex(4)}.partial")
            with open(staged[target], "xb") as stream:
                write(stream, content)
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, staged[target])
        _replace_together(staged)
    finally:
        for partial in staged.values():
            partial.unlink(missing_ok=True)
    for path, content in files.items():
        if content is None:
            Path(path).unlink(missing_ok=True)


def write(stream: IO[bytes], content: Content) -> None:
    if callable(content):
        content(stream)
    else:
        stream.write(content)
