"""The hidden file that a save writes before it renames it, and clearing away those of killed saves."""

from __future__ import annotations

import contextlib
import os
import platform
import re
import secrets
import shutil
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

_NAME = re.compile(r"\..*?\.(?:(?P<host>[0-9a-f]{8})-(?P<process>\d{1,7})-)?[0-9a-f]{8}\.partial", re.DOTALL)
_ABANDONED_AFTER = 6 * 3600  # seconds without a write, for a draft whose process cannot be asked after
_ENTRIES_FOR_EACH_SAVE = 256
_saves_until_sweep: dict[Path, int] = {}  # of crowded folders


def _host() -> str:
    """Equal for processes that know each other by the same numbers."""
    namespace = Path("/proc/self/ns/pid")
    return f"{zlib.crc32(f'{platform.node()} {namespace.exists() and namespace.stat().st_ino}'.encode()):08x}"


def path_for(target: Path) -> Path:
    return target.with_name(f".{target.name[:48]}.{_host()}-{os.getpid()}-{secrets.token_hex(4)}.partial")


@contextlib.contextmanager
def writing(draft: Path, target: Path) -> Iterator[IO[bytes]]:
    """A new file that nobody can read who cannot read `target`. It is on the disk when the block ends."""
    replaces = target.exists()
    with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600 if replaces else 0o666)) as stream:
        if replaces:
            _copy_access(target, draft)
        yield stream
        stream.flush()
        os.fsync(stream.fileno())


def _copy_access(target: Path, draft: Path) -> None:
    """The owner, the group, the mode and the access list, as far as this user may give them."""
    with contextlib.suppress(OSError):  # some file systems have none of these, and the draft then stays private
        old = target.stat()
        for owner in ((-1, old.st_gid), (old.st_uid, -1)) if hasattr(os, "chown") else ():
            with contextlib.suppress(OSError):
                os.chown(draft, *owner)
        if draft.stat().st_gid == old.st_gid:
            shutil.copystat(target, draft)
            os.utime(draft)
        else:  # another group must not gain what the old one was granted
            draft.chmod((old.st_mode & 0o707) | (old.st_mode & 0o7) << 3)


def sweep(folder: Path) -> None:
    """Delete the drafts that no running save owns. A crowded folder is listed less often, to keep saves cheap."""
    if skipped := _saves_until_sweep.pop(folder, 0):
        _saves_until_sweep[folder] = skipped - 1
        return
    with contextlib.suppress(OSError):
        names = os.listdir(folder)
        if len(names) >= _ENTRIES_FOR_EACH_SAVE:
            _saves_until_sweep[folder] = len(names) // _ENTRIES_FOR_EACH_SAVE
        for parts in filter(None, map(_NAME.fullmatch, names)):
            with contextlib.suppress(OSError):
                draft = folder / parts.string
                if _has_ended(parts) or time.time() - draft.stat().st_mtime > _ABANDONED_AFTER:
                    draft.unlink()


def _has_ended(parts: re.Match[str]) -> bool:
    if os.name != "posix" or parts["host"] != _host():
        return False
    try:
        os.kill(int(parts["process"]), 0)  # which sends nothing
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
