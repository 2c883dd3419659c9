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
from yuloh.core import plugins

_FAILURE = re.compile(r"yuloh: rank \d+ .*, with status (\d+)")
_OWN_VARIABLES = re.compile(r"_|DISPLAY|HOSTNAME|(OLD)?PWD|(OMPI|PMIX?|PRTE|SLURM|SSH|XDG)_.*")  # of each machine


def python_command(*arguments: str) -> list[str]:
    """The command for a rank to run a script, or with `-m` a module."""
    return [sys.executable, "-u", "-c", "from yuloh.collectives.script import main; main()", *arguments]


def _mpiexec() -> str:
    found = shutil.which("mpiexec", path=os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]))
    if found is None:
        raise RuntimeError("a job of several ranks needs mpiexec; install yuloh with its extra `mpi`")
    return found


def _starter(count: int, per_host: int, hosts: Sequence[str], environment: Mapping[str, str]) -> list[str]:
    """MPICH passes the environment on, and leaves ranks free to use every core. Open MPI must be told to."""
    command = [_mpiexec(), "-n", str(count)]
    version = subprocess.run([command[0], "--version"], capture_output=True, text=True, errors="replace").stdout
    is_open = re.search("Open MPI|OpenRTE", version) is not None
    if len(hosts) > 1:
        command += ["-host", ",".join(f"{host}:{per_host}" for host in hosts)]
    elif count > per_host:
        command += ["-N" if is_open else "-ppn", str(per_host)]
    if is_open:
        command += ["--bind-to", "none", "--oversubscribe", "--allow-run-as-root"]
        names = [name for name in environment if name.isidentifier() and not _OWN_VARIABLES.fullmatch(name)]
        command += [word for name in names for word in ("-x", name)] if count > per_host else []
    return command


def assigned_devices(listed: str, count: int | None) -> list[str]:
    """The device of each of a machine's `count` ranks, by default one for each of `listed`, or else of the GPUs.

    As in Paddle, GPUs are listed by their names in CUDA_VISIBLE_DEVICES, and a rank knows its own by its position.
    """
    names, gpus = [name.strip() for name in listed.split(",") if listed], plugins.count("gpu")
    if not names:
        return [str(rank % gpus) for rank in range(count or gpus)] if gpus else []
    if count is not None and count > len(names):
        raise ValueError(f"{count} ranks need as many devices, not {listed}")
    visible = [name.strip() for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")][:gpus]
    if set(names) <= set(visible):
        return [str(visible.index(name)) for name in names[:count]]
    if not all(name.isdecimal() and (not gpus or int(name) < gpus) for name in names):
        known = ",".join(visible) or ",".join(map(str, range(gpus)))
        raise ValueError(
            f"there are no devices {listed}; {f'the visible GPUs are {known}' if gpus else 'give numbers'}"
        )
    return names[:count]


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
        # Scripts read these to count ranks and hosts. MPI finds its own ports, so a rank's number stands for one.
        names = [host for host in hosts or ["127.0.0.1"] * nodes for _ in range(per_host)]
        endpoints = ",".join(f"{host}:{6170 + rank}" for rank, host in enumerate(names))
        environment = {**os.environ, job.SUPERVISED: "1", "PADDLE_TRAINER_ENDPOINTS": endpoints, **(variables or {})}
        starter = _starter(count, per_host, hosts, environment) if count > 1 else []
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
