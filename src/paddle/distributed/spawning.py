"""Running a function on each rank of a new job."""

from __future__ import annotations

import atexit
import multiprocessing.spawn
import os
import pickle
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from yuloh.collectives import job
from yuloh.collectives.launcher import RunningJob, assigned_devices, python_command


class MultiprocessContext:
    """A job that `spawn` started. Once it is joined, `results` holds what each rank returned."""

    def __init__(self, running: RunningJob, folder: tempfile.TemporaryDirectory[str], count: int) -> None:
        self._running, self._folder, self._count = running, folder, count
        self.results: list[Any] = []

    def join(self, timeout: float | None = None) -> bool:
        """Whether the job ended within `timeout` seconds. If a rank failed, this raises."""
        try:
            status = self._running.wait(timeout)
        except subprocess.TimeoutExpired:
            return False
        except KeyboardInterrupt:
            self._running.stop()
            raise
        folder = Path(self._folder.name)
        if status:
            errors = "".join(f"\n{path.read_text('utf-8')}" for path in sorted(folder.glob("*.error")))
            raise RuntimeError(f"spawn: {self._running.failure or f'mpiexec ended with status {status}'}{errors}")
        paths = [folder / f"{rank}.result" for rank in range(self._count)]
        self.results = [pickle.loads(path.read_bytes()) if path.exists() else None for path in paths]
        return True


def spawn(
    func: Callable[..., Any],
    args: Sequence[Any] = (),
    nprocs: int = -1,
    join: bool = True,
    daemon: bool = False,
    **options: Any,
) -> MultiprocessContext:
    """Call `func(*args)` on `nprocs` new ranks: by default one for each GPU, or without any for each core.

    As with `multiprocessing`, both must pickle, and the main script must guard its work by `__name__ == "__main__"`.
    """
    if unknown := sorted(options.keys() - {"gpus", "xpus", "backend", "start_method", "log_dir"}):
        raise ValueError(f"spawn has no option {unknown[0]!r}; across machines, use paddle.distributed.launch")
    if job.SUPERVISED in os.environ:
        raise RuntimeError('spawn: this process is already a rank; guard the call by `if __name__ == "__main__"`')
    listed, is_on_cpu = options.get("gpus") or options.get("xpus") or "", options.get("backend") == "gloo"
    devices = [] if is_on_cpu and not listed else assigned_devices(listed, None if nprocs == -1 else nprocs)
    if nprocs == -1:
        nprocs = len(devices) or job.share_of_cores(1)
    preparation = multiprocessing.spawn.get_preparation_data("rank")
    del preparation["authkey"]
    folder = tempfile.TemporaryDirectory()
    Path(folder.name, "call").write_bytes(pickle.dumps(preparation) + pickle.dumps((func, tuple(args))))
    command = python_command("-m", __name__, folder.name)
    variables = {"PADDLE_WORLD_DEVICE_IDS": ",".join(devices)}
    running = RunningJob(command, nprocs, log_dir=options.get("log_dir", ""), variables=variables)
    atexit.register(running.stop if daemon else running.wait)
    context = MultiprocessContext(running, folder, nprocs)
    if join:
        context.join()
    return context


def _run_rank(folder: Path) -> None:
    rank = job.current().rank
    try:
        with open(folder / "call", "rb") as stream:
            multiprocessing.spawn.prepare(pickle.load(stream))
            func, args = pickle.load(stream)
        (folder / f"{rank}.result").write_bytes(pickle.dumps(func(*args)))
    except Exception:
        (folder / f"{rank}.error").write_text(f"Rank {rank}: {traceback.format_exc()}", "utf-8")
        raise


if __name__ == "__main__":
    _run_rank(Path(sys.argv[1]))
