"""`python -m paddle.distributed.launch`, which is also the function `paddle.distributed.launch`."""

from __future__ import annotations

import argparse
import inspect
import os
import signal
import socket
import sys

from paddle._lazy import make_callable
from yuloh.collectives import job
from yuloh.collectives.launcher import RunningJob, assigned_devices, python_command


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m paddle.distributed.launch", description="Run a script on each rank.")
    add = parser.add_argument
    add("--nproc_per_node", type=int, help="ranks on each machine; by default one for each device, or without any 1")
    add(
        "--devices",
        "--gpus",
        "--xpus",
        "--npus",
        "--selected_gpus",
        help="each machine's devices, as in 0,1; by default all GPUs",
    )
    add("--ips", "--hosts", default="", help="the machines, which mpiexec reaches from the first")
    add("--nnodes", type=int, help="how many machines; without --ips, they are those of the Slurm allocation")
    add("--rank", type=int, default=-1, help="this machine's number; only machine 0 starts anything")
    add("--log_dir", default="log", help="where each rank writes workerlog.RANK; rank 0 also prints")
    add("--job_id", default="default", help="the value of PADDLE_JOB_ID")
    add("--run_mode", default="collective", choices=["collective"], help="parameter servers and RPC are out of scope")
    add("--master", help="accepted; MPI needs no rendezvous server")
    add("--log_level", help="accepted; the launcher only reports failures")
    for name in ("servers", "trainers", "server_num", "trainer_num", "worker_num", "workers"):
        add(f"--{name}", dest="parameter_server", help=argparse.SUPPRESS)
    add("-m", dest="module", action="store_true", help="the script is a module's name")
    add("training_script")
    add("training_script_args", nargs=argparse.REMAINDER)
    return parser


def _is_here(host: str) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind((host, 0))
        except OSError:
            return False
    return True


def launch() -> None:
    """Run the script that the command line names on every rank, and exit with the job's status."""
    parser = _parser()
    options = parser.parse_args()
    script, hosts = options.training_script, [host for host in options.ips.split(",") if host]
    try:
        devices = assigned_devices(options.devices or "", options.nproc_per_node)
    except ValueError as error:
        parser.error(str(error))
    per_host = options.nproc_per_node if options.nproc_per_node is not None else len(devices) or 1
    for faulty, message in [
        (options.parameter_server, "parameter-server mode is out of yuloh's scope; train in collective mode"),
        (job.current().size > 1, "this is already one rank of a job; let mpiexec or srun start the script itself"),
        (not options.module and not os.path.isfile(script), f"{script} does not exist"),
        (per_host < 1, "--nproc_per_node must be at least 1"),
        (hosts and options.nnodes not in (None, len(hosts)), f"--nnodes disagrees with the {len(hosts)} of --ips"),
        (
            not hosts and (options.nnodes or 1) > 1 and "SLURM_JOB_ID" not in os.environ,
            "name the machines with --ips: mpiexec starts their ranks from the first one",
        ),
    ]:
        if faulty:
            parser.error(message)
    if options.rank > 0 or any(map(_is_here, hosts[1:] if hosts and not _is_here(hosts[0]) else [])):
        print("The first machine's launcher starts this machine's ranks, so there is nothing to do.", file=sys.stderr)
        return
    arguments = [*["-m"] * options.module, script, *options.training_script_args]
    is_python = options.module or script.endswith((".py", ".pyc", ".pyz"))
    variables = {"PADDLE_JOB_ID": options.job_id, "PADDLE_WORLD_DEVICE_IDS": ",".join(devices)}
    try:
        running = RunningJob(
            python_command(*arguments) if is_python else [os.path.abspath(script), *arguments[1:]],
            per_host,
            hosts=hosts,
            nodes=options.nnodes or 1,
            log_dir=options.log_dir,
            variables=variables,
        )
    except RuntimeError as error:
        parser.error(str(error))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: running.stop())
    status = running.wait()
    if running.failure:
        print(f"The job ended because {running.failure}. The logs are in {options.log_dir}.", file=sys.stderr)
    sys.exit(status)


make_callable(__name__, launch)
__signature__ = inspect.signature(launch)
