import contextlib
import io
import os
import subprocess
import sys

import pytest

from yuloh.formats import files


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


@pytest.mark.parametrize("stop", range(4))
def test_an_old_program_of_another_name_does_not_get_the_new_weights_alone(stop, tmp_path, monkeypatch):
    weights, program, states, real = tmp_path / "weights", tmp_path / "program", [], files.os.replace
    files.save({weights: b"old"})

    def replace(source, target):
        states.append((weights.exists() and weights.read_bytes(), program.exists()))
        if len(states) == stop + 1:
            raise OSError("interrupted")
        real(source, target)

    monkeypatch.setattr(files.os, "replace", replace)
    with contextlib.suppress(OSError):
        files.save({weights: b"new", program: b"new"})
    assert (b"new", False) not in states and (b"old", True) not in states
    assert [path.read_bytes() for path in tmp_path.iterdir()] == ([b"new"] * 2 if stop == 3 else [b"old"])


def test_a_stream_may_fill_a_buffer_in_parts():
    class Slow(io.BytesIO):
        def readinto(self, buffer):
            return super().readinto(memoryview(buffer)[:2])

    files.Reader(Slow(b"abcde"), "slow").fill(buffer := bytearray(5))
    assert buffer == b"abcde"
