"""Loaders where workers are new interpreters, as on Windows and macOS."""

import subprocess
import sys

import pytest

from paddle.io.dataloader import starting

PRELUDE = """
import multiprocessing, os, numpy as np, paddle
multiprocessing.set_start_method("spawn", force=True)

class Squares(paddle.io.Dataset):
    def __init__(self, offset=None):
        self.offset, self.row = offset, np.zeros(3, int)
    def __len__(self):
        return 3
    def __getitem__(self, index):
        self.row[:] = index**2 + (self.offset.value if self.offset else 0), os.getpid(), paddle.ones([]).element_size()
        return self.row

def letters():
    return iter("ab")

def show(data, **options):
    loader = paddle.io.DataLoader(data, batch_size=None, num_workers=1, **options)
    squares, pids, sizes = zip(*[row.tolist() for row in list(loader)])
    print(squares, "here" if os.getpid() in pids else "worker", sizes[0])
"""


def run(folder, script):
    (folder / "script.py").write_text(PRELUDE + script)
    done = subprocess.run([sys.executable, "script.py"], cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    return done.stdout.splitlines(), done.stderr


def test_a_script_with_no_guard_runs_once_and_reads_by_itself(tmp_path):
    script = "show(Squares())\nprint(*paddle.reader.multiprocess_reader([letters, lambda: range(3)])())"
    lines, warned = run(tmp_path, script)
    assert lines == ["(0, 1, 4) here 4", "a 0 b 1 2"]
    assert warned.count("does not guard its work") == 2


def test_a_guarded_script_has_workers_for_what_they_can_load(tmp_path):
    script = """
if __name__ == "__main__":
    class Hidden(Squares): ...
    paddle.set_default_dtype("float64")
    show(Squares(multiprocessing.Value("i", 10)))
    show(Squares(), collate_fn=lambda row: row)
    show(Hidden())
    print(*paddle.reader.multiprocess_reader([letters])())
"""
    lines, warned = run(tmp_path, script)
    assert lines == ["(10, 11, 14) worker 8", "(0, 1, 4) here 8", "(0, 1, 4) here 8", "a b"]
    assert "cannot be pickled" in warned and "cannot load" in warned and "multiprocess_reader" not in warned


@pytest.mark.parametrize(
    ("platform", "default", "chosen", "expected"),
    [
        ("linux", "forkserver", None, "fork"),
        ("linux", "forkserver", "forkserver", "fork"),
        ("linux", "fork", "spawn", "spawn"),
        ("darwin", "spawn", None, "spawn"),
        ("darwin", "spawn", "fork", "fork"),
    ],
)
def test_the_way_that_workers_start(monkeypatch, platform, default, chosen, expected):
    monkeypatch.setattr("sys.platform", platform)
    monkeypatch.setattr("multiprocessing.get_all_start_methods", lambda: [default])
    monkeypatch.setattr("multiprocessing.get_start_method", lambda allow_none: chosen)
    assert starting.start_method() == expected
