"""Jobs of several ranks, started as users start them."""

import importlib.util
import os
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import pytest
from opencl_driver import require_opencl

from yuloh.collectives import launcher
from yuloh.core import plugins

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("mpi4py"), reason="needs MPI, from the extra `mpi`")
HERE = Path(__file__).parent
PRELUDE = "import os, sys, time, paddle, paddle.distributed as dist\nrank = dist.get_rank()\n"


def run(command, folder, **variables):
    environment = os.environ | {"PADDLE_PG_TIMEOUT": "120000"} | variables
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)


def launch(count, script, folder, **variables):
    if not isinstance(script, Path):
        (folder / "script.py").write_text(PRELUDE + script)
        script = "script.py"
    return run(
        [sys.executable, "-m", "paddle.distributed.launch", f"--nproc_per_node={count}", script], folder, **variables
    )


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state[:1] not in ("", "Z")


def test_every_call_on_three_ranks(tmp_path):
    done = launch(3, HERE / "calls.py", tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("passed") == (tmp_path / "log" / "workerlog.2").read_text().count("passed") == 17


def test_every_call_on_a_gpu_for_each_rank(tmp_path):
    """Three real GPUs, or else the stand-in, which the launcher counts as it does them."""
    variables = {}
    if plugins.count("gpu") < 3:
        require_opencl()
        variables = {"YULOH_DEVICES": "gpu=stand_in_nccl:Linked", "POCL_WORK_GROUP_METHOD": "loops"}
        variables["POCL_KERNEL_CACHE"] = "0"  # ranks that build one program at once trip over its files
        variables["PYTHONPATH"] = os.pathsep.join([str(HERE.parents[1]), *filter(None, [os.getenv("PYTHONPATH")])])
    command = [sys.executable, "-m", "paddle.distributed.launch", HERE / "on_gpus.py"]
    done = run(command, tmp_path, CUDA_VISIBLE_DEVICES="2,0,1", **variables)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "finished" in (tmp_path / "log" / "workerlog.2").read_text()


@pytest.mark.parametrize(
    ("visible", "gpus", "listed", "count", "expected"),
    [
        ("", 0, "", None, ""),
        ("", 0, "0,1", None, "0,1"),
        ("", 4, "", None, "0,1,2,3"),
        ("", 2, "", 3, "0,1,0"),
        ("4,6,5", 3, "5,4", None, "2,0"),
        ("1,0", 2, "0,1", 1, "1"),
        ("4,5", 2, "0,1", None, "0,1"),
        ("GPU-a1,GPU-b2", 2, "GPU-b2", None, "1"),
        ("4,5", 2, "5,6", None, ValueError("the visible GPUs are 4,5")),
        ("", 2, "0,2", None, ValueError("the visible GPUs are 0,1")),
        ("", 2, "0", 2, ValueError("2 ranks need as many")),
    ],
)
def test_the_device_of_each_rank(visible, gpus, listed, count, expected, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    monkeypatch.setattr(plugins, "count", lambda kind: gpus)
    if isinstance(expected, ValueError):
        with pytest.raises(ValueError, match=str(expected)):
            launcher.assigned_devices(listed, count)
    else:
        assert ",".join(launcher.assigned_devices(listed, count)) == expected


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs the affinity of a process")
def test_ranks_may_use_every_core_and_see_the_environment(tmp_path):
    done = launch(2, "dist.barrier(); print(len(os.sched_getaffinity(0)), os.environ['WORDS'])", tmp_path, WORDS="a b")
    assert done.stdout.strip() == f"{len(os.sched_getaffinity(0))} a b"


@pytest.mark.parametrize("count", [2, 4])
def test_each_strategy_reproduces_the_losses_of_one_process(count, tmp_path):
    done = launch(count, HERE / "strategies.py", tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    errors = {name: float(error) for name, _, error in (line.partition(": ") for line in done.stdout.splitlines())}
    assert len(errors) == 18
    assert all(error < 1e-5 for error in errors.values()), errors


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        ("dist.barrier(); raise KeyError('lost')", 1, "KeyError: 'lost'"),
        ("dist.barrier(); sys.exit(3)", 3, "rank 1 failed"),
        ("dist.barrier(); os.kill(os.getpid(), 9)", 137, "rank 1 was killed by SIGKILL"),
        ("raise KeyError('before MPI')", 1, "before MPI"),
    ],
)
def test_a_failed_rank_ends_the_job_and_is_named(fault, status, words, tmp_path):
    script = (
        f"open(f'{{os.getpid()}}.pid', 'w')\nif rank == 1: {fault}\ndist.barrier(); dist.barrier(); time.sleep(500)"
    )
    done = launch(2, script, tmp_path)
    assert done.returncode == status
    assert words in done.stderr
    assert "The job ended because rank 1" in done.stderr
    for path in tmp_path.glob("*.pid"):
        for _ in range(50):
            time.sleep(0.1 * is_running(path.stem))
        assert not is_running(path.stem)


def test_a_call_that_a_rank_never_joins_times_out_by_name(tmp_path):
    script = "dist.init_parallel_env()\ntime.sleep(500) if rank else dist.all_reduce(paddle.ones([3]))"
    done = launch(2, script, tmp_path, PADDLE_PG_TIMEOUT="500")
    assert done.returncode == 1
    assert "TimeoutError: all_reduce of float32[3]: rank 0 waited 0.5 s" in done.stdout


def test_plain_mpiexec_gives_paddles_variables_and_ends_on_an_error(tmp_path):
    mpiexec = Path(sysconfig.get_path("scripts"), "mpiexec")
    if not mpiexec.exists():
        pytest.skip("needs the mpiexec of the mpich wheel")
    script = PRELUDE + "dist.barrier()\nif rank: raise KeyError(os.environ['PADDLE_TRAINERS_NUM'])\ndist.barrier()"
    done = run([mpiexec, "-n", "2", sys.executable, "-c", script], tmp_path)
    assert done.returncode != 0
    assert "KeyError: '2'" in done.stderr
    assert "rank 1 raised an error" in done.stderr


def test_spawn_returns_results_and_raises_a_ranks_error(tmp_path):
    script = """
def total(scale):
    dist.all_reduce(x := paddle.to_tensor(rank + 1))
    return x.item() // (scale - rank)

if __name__ == "__main__":
    print(dist.spawn(total, (3,), nprocs=2).results)
    dist.spawn(total, (1,), nprocs=2)
"""
    (tmp_path / "script.py").write_text(PRELUDE + script)
    done = run([sys.executable, "script.py"], tmp_path)
    assert "[1, 1]" in done.stdout
    assert "RuntimeError: spawn: rank 1 failed" in done.stderr
    assert done.stderr.rstrip().splitlines()[-1].startswith("ZeroDivisionError: ")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_job_goes_on_when_its_log_cannot_be_written(tmp_path):
    (tmp_path / "log").mkdir()
    (tmp_path / "log" / "workerlog.0").symlink_to("/dev/full")
    done = launch(1, "print('x' * 500_000, 'finished')", tmp_path)
    assert (done.returncode, done.stdout.split()[-1]) == (0, "finished")
