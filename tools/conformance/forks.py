"""Run jobs in forked children, so that a crash, hang or leak costs only that job."""

import os
import pickle
import resource
import shutil
import signal
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NoReturn, TypeVar

Job = TypeVar("Job")
ADDRESS_SPACE = 6 << 30


@dataclass
class Child(Generic[Job]):
    job: Job
    pid: int
    folder: Path
    deadline: float


@dataclass
class Finished(Generic[Job]):
    job: Job
    records: list[Any]  # All that the job yielded before it ended.
    accident: str  # Empty if the job ran to its end.


def run_forked(
    queue: deque[Job], work: Callable[[Job], Iterable[Any]], *, jobs: int, timeout: float
) -> Iterator[Finished[Job]]:
    """Drain `queue`, which the caller may extend meanwhile, with one child per job."""
    # Children have their own process groups, so a signal to ours does not reach them.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    running: list[Child[Job]] = []
    try:
        while queue or running:
            while queue and len(running) < jobs:
                running.append(_start(queue.popleft(), work, timeout))
            time.sleep(0.002)
            for child in list(running):
                pid, status = os.waitpid(child.pid, os.WNOHANG)
                if pid or time.monotonic() > child.deadline:
                    running.remove(child)
                    accident = _describe(status) if pid else f"Timeout: killed after {timeout:g} s"
                    yield Finished(child.job, _collect(child), accident)
    finally:
        for child in running:
            _collect(child)


def _start(job: Job, work: Callable[[Job], Iterable[Any]], timeout: float) -> Child[Job]:
    folder = Path(tempfile.mkdtemp(prefix="conformance-"))
    sys.stdout.flush()
    pid = os.fork()
    if pid == 0:
        _serve(job, work, folder)
    with suppress(OSError):
        os.setpgid(pid, pid)
    return Child(job, pid, folder, time.monotonic() + timeout)


def _serve(job: Job, work: Callable[[Job], Iterable[Any]], folder: Path) -> NoReturn:
    status = 1
    try:
        os.setpgid(0, 0)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError):  # The inherited cap is lower still.
            resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
        (folder / "cwd").mkdir()
        os.chdir(folder / "cwd")
        tempfile.tempdir = os.getcwd()
        for descriptor in (0, 1, 2):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        with open(folder / "records", "wb") as sink:
            for record in work(job):
                sink.write(pickle.dumps(record))
                sink.flush()
        status = 0
    finally:
        os._exit(status)


def _collect(child: Child[Job]) -> list[Any]:
    """End the child's process group, remove its folder and return its records."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    with suppress(ChildProcessError):
        os.waitpid(child.pid, 0)
    records = []
    with suppress(FileNotFoundError, EOFError, pickle.UnpicklingError), open(child.folder / "records", "rb") as source:
        while True:
            records.append(pickle.load(source))
    shutil.rmtree(child.folder, ignore_errors=True)
    return records


def _describe(status: int) -> str:
    code = os.waitstatus_to_exitcode(status)
    if code < 0:
        return f"Crash: {signal.Signals(-code).name}"
    return f"Crash: exit status {code}" if code else ""
