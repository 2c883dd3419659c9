"""Running a rank's script so that, at exit, it is known whether it failed."""

from __future__ import annotations

import os
import runpy
import sys

_statuses: list[object] = []


def failed() -> bool:
    """Whether the process is ending through an uncaught error, or `sys.exit` with one."""
    return any(_statuses) or hasattr(sys, "last_value")


def main() -> None:
    del sys.argv[0]
    try:
        if sys.argv[0] == "-m":
            del sys.argv[0]
            runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        else:
            sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
            runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as stop:
        _statuses.append(stop.code)
        raise
