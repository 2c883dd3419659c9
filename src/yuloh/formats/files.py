"""Opening a stored file so that every fault names it, and saving so that a failure loses nothing."""

from __future__ import annotations

import errno
import filecmp
import io
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias

from yuloh.formats import background, drafts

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
    return (
        f". A save was interrupted: to go back, take `.previous` off the name of {found[0]} and of any beside it, "
        "and then delete those that are empty"
    )


def is_hidden(name: str) -> bool:
    """Whether an entry of a folder is what an editor, an archiver or the system left there."""
    return name.startswith(".") or name == "__MACOSX"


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
        background.wait_for(source)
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


def _replace_together(staged: Mapping[Path, Path], removed: Sequence[Path]) -> None:
    """Old and new files never stand side by side: where several change, the old first become `NAME.previous`.

    An empty `NAME.previous` says that there was no such file. The set that an interrupted save left stays as it is.
    """
    targets = [*staged, *removed]
    aside = [path for path in targets if len(targets) > 1 and _previous(path).exists()]
    if all(path.exists() for path in aside if path in staged):  # that save was complete
        while aside:
            _previous(aside.pop()).unlink(missing_ok=True)

    def changes(path: Path) -> bool:
        if path not in staged:
            return os.path.lexists(path)
        return not (len(targets) > 1 and path.exists() and filecmp.cmp(path, staged[path], False))

    changing = [path for path in targets if path in aside or changes(path)]
    if not aside and (len(changing) < 2 or not any(map(os.path.lexists, changing))):
        for target in targets:
            if target in staged:
                os.replace(staged[target], target)
            else:
                target.unlink(missing_ok=True)
        return
    try:
        for target in changing:
            if target not in aside and not os.path.lexists(target):
                _previous(target).touch()
        for target in reversed(changing):
            if _previous(target).exists():
                target.unlink(missing_ok=True)
            else:
                os.replace(target, _previous(target))
        for target, draft in staged.items():
            os.replace(draft, target)
    except BaseException:
        _go_back([target for target in changing if _previous(target).exists()])
        raise
    for target in changing:
        _previous(target).unlink(missing_ok=True)


def _go_back(targets: Sequence[Path]) -> None:
    for target in reversed(targets):
        target.unlink(missing_ok=True)
    for target in targets:
        previous = _previous(target)
        if previous.stat().st_size:
            os.replace(previous, target)
        else:
            previous.unlink()


def save(files: Mapping[Any, Content | None]) -> None:
    """Write every file beside its path, and only then move them all into place. None removes a file in that step.

    List last the file that a load cannot do without: it is the first to go and the last to come back.
    """
    targets = {Path(os.path.realpath(path)): content for path, content in files.items() if content is not None}
    for path in files:
        background.wait_for(path)
    for folder in {target.parent for target in targets}:
        drafts.sweep(folder)
    staged: dict[Path, Path] = {}
    try:
        for target, content in targets.items():
            if target.exists() and not target.is_file():  # a device or a pipe must not be replaced
                with open(target, "wb") as stream:
                    write(stream, content)
                continue
            if target.exists() and not os.access(target, os.W_OK):  # which a rename would disregard
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(target))
            target.parent.mkdir(parents=True, exist_ok=True)
            staged[target] = drafts.path_for(target)
            with drafts.writing(staged[target], target) as draft:
                write(draft, content)
        _replace_together(staged, [Path(path) for path, content in files.items() if content is None])
    finally:
        for partial in staged.values():
            partial.unlink(missing_ok=True)


def write(stream: IO[bytes], content: Content) -> None:
    if callable(content):
        content(stream)
    else:
        stream.write(content)
