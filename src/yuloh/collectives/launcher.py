"""Starting a job through mpiexec, and ending all of it when a rank fails."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import threading
from collections.abc import Mapping, Sequence

from yuloh.collectives import job

_FAILURE = re.compile(r"yuloh: rank \d+ .*, with status (\d+)")


def python_command(*arguments: str) -> list[str]:
    """The command for a rank to run a script, or with `-m` a module."""
    return [sys.executable, "-u", "-c", "from yuloh.collectives.script import main; main()", *arguments]


def _mpiexec() -> str:
    found = shutil.which("mpiexec", path=os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]))
    if found is None:
        raise RuntimeError("a job of several ranks needs mpiexec; install yuloh with its extra `mpi`")
    return found


class RunningJob:
    """`command` on `per_host` ranks of each host. With no `hosts`, mpiexec chooses `nodes` of them."""

    def __init__(
        self,
        command: Sequence[str],
        per_host: int,
        *,
        hosts: Sequence[str] = (),
        nodes: int = 1,
        log_dir: str = "",
        variables: Mapping[str, str] | None = None,
    ) -> None:
        if per_host < 1:
            raise ValueError(f"a job needs at least one rank on each machine, not {per_host}")
        count = per_host * (len(hosts) or nodes)
        starter = [_mpiexec(), "-n", str(count)] if count > 1 else []
        if len(hosts) > 1:
            starter += ["-host", ",".join(f"{host}:{per_host}" for host in hosts)]
        # Scripts read these to count ranks and hosts. MPI finds its own ports, so a rank's number stands for one.
        names = [host for host in hosts or ["127.0.0.1"] * nodes for _ in range(per_host)]
        endpoints = ",".join(f"{host}:{6170 + rank}" for rank, host in enumerate(names))
        environment = {**os.environ, job.SUPERVISED: "1", "PADDLE_TRAINER_ENDPOINTS": endpoints, **(variables or {})}
        supervisor = [sys.executable, "-m", "yuloh.collectives.supervisor", log_dir and os.path.abspath(log_dir)]
        self.failure: str | None = None
        self._status = 0
        self.process = subprocess.Popen(
            [*starter, *supervisor, *command], env=environment, stderr=subprocess.PIPE, text=True, errors="replace"
        )
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def _watch(self) -> None:
        assert self.process.stderr is not None
        with self.process.stderr as lines:
            for line in lines:
                print(line, end="", file=sys.stderr, flush=True)
                if self.failure is None and (found := _FAILURE.match(line)):
                    self.failure, self._status = found[0].removeprefix("yuloh: "), int(found[1])
                    # mpiexec overlooks a rank that fails before it has joined MPI.
                    ending = threading.Timer(3, self.stop)
                    ending.daemon = True
                    ending.start()

    def stop(self) -> None:
        self.process.terminate()

    def wait(self, timeout: float | None = None) -> int:
        """The status of the first rank that failed, or else mpiexec's."""
        status = self.process.wait(timeout)
        self._watcher.join(5)
        return self._status or status
