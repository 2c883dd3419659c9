"""This process's place in its job, as whatever started it says in the environment."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

# Rank, size, and the same two on this machine. Slurm's step variables are set by srun alone, not in a batch script.
_STARTERS = (
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    ("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"),
)
_PADDLE = ("PADDLE_TRAINER_ID", "PADDLE_TRAINERS_NUM", "PADDLE_RANK_IN_NODE", "PADDLE_LOCAL_SIZE")
SUPERVISED = "YULOH_SUPERVISED"
DEVICE = "FLAGS_selected_gpus"


class Job(NamedTuple):
    rank: int
    size: int
    local_rank: int
    local_size: int


def _number(names: list[str], default: int) -> int:
    """The first of the variables that holds one. Slurm writes counts as in `4(x2),3`."""
    found = filter(None, [re.match(r"\d+", os.environ.get(name, "")) for name in names])
    return next((int(match[0]) for match in found), default)


def current() -> Job:
    sources = [names for names in (*_STARTERS, _PADDLE) if names[1] in os.environ]
    columns = [[names[column] for names in sources] for column in range(4)]
    rank, size = _number(columns[0], 0), _number(columns[1], 1)
    return Job(rank, size, _number(columns[2], rank), _number(columns[3], size))


def share_of_cores(local_size: int) -> int:
    """How many threads each of a machine's ranks may run, so that together they fit its cores."""
    from yuloh.devices.cpu.host import usable_cores  # which loads LLVM

    cores = usable_cores()
    bound = hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) * local_size <= (os.cpu_count() or 1)
    return cores if bound and SUPERVISED not in os.environ else max(1, cores // local_size)


def export() -> None:
    """Give a rank Paddle's variables, and its share of the cores."""
    job = current()
    if job.size > 1:
        os.environ.update(zip(_PADDLE, map(str, job)))
        os.environ.update(
            PADDLE_GLOBAL_RANK=str(job.rank),
            PADDLE_GLOBAL_SIZE=str(job.size),
            PADDLE_LOCAL_RANK=str(job.local_rank),
            PADDLE_NNODES=str(-(-job.size // job.local_size)),
        )
        if "OMP_NUM_THREADS" not in os.environ:
            os.environ["OMP_NUM_THREADS"] = str(share_of_cores(job.local_size))


def timeout() -> float:
    """The seconds for which a rank waits for the others."""
    return int(os.environ.get("PADDLE_PG_TIMEOUT", "1800000")) / 1000


@contextlib.contextmanager
def limited(seconds: float) -> Iterator[None]:
    """For a library's calls that block: past the limit, print the stack and exit."""
    faulthandler.dump_traceback_later(seconds, exit=True, file=2)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
