"""Running a scenario on several ranks. This file is also what each rank runs."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
needs_mpi = pytest.mark.skipif(not importlib.util.find_spec("mpi4py"), reason="needs yuloh's extra `mpi`")


def launch(count, script, *arguments, cwd, **variables):
    command = [sys.executable, "-m", "paddle.distributed.launch", f"--nproc_per_node={count}", script, *arguments]
    environment = os.environ | {"PADDLE_PG_TIMEOUT": "120000"} | variables
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=300)
