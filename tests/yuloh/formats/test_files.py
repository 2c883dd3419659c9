import contextlib
import io
import itertools
import json
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import paddle
from yuloh.formats import background, files, records

needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and modes")


def test_a_failed_save_changes_no_file(tmp_path):
    def fill_the_disk(stream):
        stream.write(b"half")
        raise OSError(28, "No space left on device")

    files.save({tmp_path / "a": b"old a", tmp_path / "b": b"old b"})
    with pytest.raises(OSError, match="No space"):
        files.save({tmp_path / "a": b"new a", tmp_path / "b": fill_the_disk})
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"old a", "b": b"old b"}


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_save_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_bytes(b"old")
    script = (
        "import os, sys; from yuloh.formats import files; "
        "files.save({sys.argv[1]: lambda s: (s.write(b'half'), s.flush(), os.kill(os.getpid(), 9))})"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "a"], check=False).returncode == -9
    assert (tmp_path / "a").read_bytes() == b"old"


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_a_save_follows_a_link_and_keeps_the_mode(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    files.save({tmp_path / "link": b"new"})
    assert (tmp_path / "real").read_bytes() == b"new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("stop", range(5))
def test_old_and_new_files_never_stand_side_by_side(stop, tmp_path, monkeypatch):
    paths, states, real = [tmp_path / "weights", tmp_path / "program"], [], files.os.replace
    files.save(dict.fromkeys(paths, b"old"))

    def replace(source, target):
        states.append({path.read_bytes() for path in paths if path.exists()})
        if len(states) == stop + 1:
            raise OSError("interrupted")
        real(source, target)

    monkeypatch.setattr(files.os, "replace", replace)
    with contextlib.suppress(OSError):
        files.save(dict.fromkeys(paths, b"new"))
    assert all(len(state) < 2 for state in states)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"new" if stop == 4 else b"old"] * 2


def killed_save(contents, step):
    """Save in a child that is killed before its rename number `step`. Returns whether it was."""
    if not (child := os.fork()):
        calls, replace = itertools.count(), os.replace
        os.replace = lambda *paths: os._exit(9) if next(calls) == step else replace(*paths)
        try:
            files.save(contents)
        finally:
            os._exit(0)
    return bool(os.waitpid(child, 0)[1])


@needs_posix
@pytest.mark.parametrize("first", [["weights", "program"], ["program"], ["weights", "old program"]], ids=" and ".join)
@pytest.mark.parametrize("steps", list(itertools.product(range(4), repeat=2)), ids=str)
def test_two_killed_saves_leave_one_whole_set_to_go_back_to(tmp_path, first, steps):
    names = ["weights", "program"]
    files.save({tmp_path / name: b"0" for name in first})
    for data, step in zip((b"1", b"2"), steps):
        killed_save({tmp_path / "old program": None} | {tmp_path / name: data for name in names}, step)
        assert len({path.read_bytes() for path in tmp_path.glob("[!.]*") if not path.suffix}) < 2
    for path in tmp_path.glob("*.previous"):
        path.replace(path.with_suffix(""))
    found = {path.name: path.read_bytes() for path in tmp_path.glob("[!.]*") if path.stat().st_size}
    assert found in [dict.fromkeys(first, b"0"), dict.fromkeys(names, b"1"), dict.fromkeys(names, b"2")]


@needs_posix
def test_a_draft_is_as_private_as_its_file_and_goes_with_the_next_save(tmp_path):
    (tmp_path / "a").touch(0o600)
    assert killed_save({tmp_path / "a": b"secret"}, 0)
    assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600] * 2
    files.save({tmp_path / "b": b"new"})
    assert sorted(os.listdir(tmp_path)) == ["a", "b"]


def test_the_draft_of_a_running_save_stays(tmp_path):
    elsewhere, abandoned = (tmp_path / f".c.00000000-1-0000000{digit}.partial" for digit in "01")
    elsewhere.touch()
    abandoned.touch()
    os.utime(abandoned, (0, 0))
    files.save({tmp_path / "a": lambda stream: files.save({tmp_path / "b": b"b"})})
    assert sorted(os.listdir(tmp_path)) == [elsewhere.name, "a", "b"]


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can give a file away")
def test_a_save_keeps_the_owner(tmp_path):
    (tmp_path / "a").touch()
    os.chown(tmp_path / "a", 1234, 5678)
    files.save({tmp_path / "a": b"new"})
    assert ((tmp_path / "a").stat().st_uid, (tmp_path / "a").stat().st_gid) == (1234, 5678)


def test_a_file_that_may_not_be_written_is_not_replaced(tmp_path, monkeypatch):
    (tmp_path / "a").write_bytes(b"old")
    monkeypatch.setattr(os, "access", lambda *arguments: False)  # root may write any
    with pytest.raises(PermissionError):
        files.save({tmp_path / "a": b"new"})
    assert (tmp_path / "a").read_bytes() == b"old"


def test_a_stream_may_fill_a_buffer_in_parts():
    class Slow(io.BytesIO):
        def readinto(self, buffer):
            return super().readinto(memoryview(buffer)[:2])

    files.Reader(Slow(b"abcde"), "slow").fill(buffer := bytearray(5))
    assert buffer == b"abcde"


def test_a_record_is_row_major_however_its_tensor_lies():
    values, stream = np.arange(6, dtype="float32").reshape(2, 3), io.BytesIO()
    records.write_records(stream, [paddle.to_tensor(values).T])
    assert stream.getvalue().endswith(values.T.tobytes())


def test_safetensors_that_overlap_are_refused(tmp_path):
    header = json.dumps(
        {name: {"dtype": "F32", "shape": [2], "data_offsets": [at, at + 8]} for name, at in (("a", 0), ("b", 4))}
    )
    (tmp_path / "a.safetensors").write_bytes(len(header).to_bytes(8, "little") + header.encode() + bytes(12))
    with pytest.raises(ValueError, match="the bytes 4 to 12 cannot be those of b"):
        paddle.load(str(tmp_path / "a.safetensors"))


def test_a_read_waits_for_a_save_in_the_background(tmp_path):
    path, release = tmp_path / "late", threading.Event()
    background.submit(lambda: release.wait() and path.write_bytes(b"done"), str(path))
    threading.Timer(0.2, release.set).start()
    with files.reading(path, "text") as reader:
        assert reader.read(4) == b"done"
