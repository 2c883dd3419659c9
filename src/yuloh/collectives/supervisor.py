"""What mpiexec starts for each rank: it runs the rank's command, keeps its log, and says how it ended."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections import deque
from pathlib import Path
from typing import IO

from yuloh.collectives import job


def _copy(source: IO[bytes], log: IO[bytes] | None, shown: bool, tail: deque[bytes]) -> None:
    while chunk := os.read(source.fileno(), 1 << 16):
        tail.extend(chunk.splitlines(keepends=True))
        for stream in filter(None, [log, sys.stdout.buffer if shown else None]):
            with contextlib.suppress(OSError):  # as on a full disk; a rank whose output is not taken would hang
                stream.write(chunk)
                stream.flush()


def main(log_dir: str, *command: str) -> int:
    place, log = job.current(), None
    os.environ.setdefault("PADDLE_TRAINER_ID", "0")
    os.environ.setdefault("PADDLE_TRAINERS_NUM", "1")
    if devices := os.environ.get("PADDLE_WORLD_DEVICE_IDS"):
        os.environ[job.DEVICE] = devices.split(",")[place.local_rank]
    if endpoints := os.environ.get("PADDLE_TRAINER_ENDPOINTS"):
        os.environ["PADDLE_CURRENT_ENDPOINT"] = endpoints.split(",")[place.rank]
    if log_dir:
        Path(log_dir).mkdir(parents=True, exist_ok=True)
        log = Path(log_dir, f"workerlog.{place.rank}").open("ab")  # noqa: SIM115
    shown = place.rank == 0 or log is None
    # The rank inherits the descriptor through which it reaches mpiexec.
    child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, close_fds=False)
    tail: deque[bytes] = deque(maxlen=40)
    copier = threading.Thread(target=_copy, args=(child.stdout, log, shown, tail), daemon=True)
    copier.start()
    status = child.wait()
    copier.join(2)  # the rank's own children may hold the pipe open
    if status:
        how = f"was killed by {signal.Signals(-status).name}" if status < 0 else "failed"
        status = 128 - status if status < 0 else status
        ending = "" if shown else b"".join(tail).decode(errors="replace")
        print(f"{ending}\nyuloh: rank {place.rank} {how}, with status {status}", file=sys.stderr, flush=True)
    return status


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))
