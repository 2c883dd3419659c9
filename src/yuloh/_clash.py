"""yuloh and paddlepaddle both install the folder `paddle`, so they overwrite each other's files."""

from __future__ import annotations

import os
import sys

_DISTRIBUTIONS = "paddlepaddle paddlepaddle-gpu"


def is_command() -> bool:
    """Whether this process is the `yuloh` command, whose `doctor` must run in spite of a clash."""
    program = os.path.basename(sys.argv[0]).removesuffix(".exe") if sys.argv else ""
    started = sys.orig_argv[: len(sys.orig_argv) - len(sys.argv) + 1]
    return program == "yuloh" or (program == "-m" and started[-1] == "yuloh")


def refuse_clash(site: str = os.path.dirname(os.path.dirname(__file__))) -> None:
    """Raise if Paddle's C++ core is in the `paddle` folder beside this package, whichever was installed last."""
    if any(os.path.exists(os.path.join(site, "paddle", "base", core)) for core in ("libpaddle.so", "libpaddle.pyd")):
        raise ImportError(
            f"yuloh and paddlepaddle are both installed in {site}, and have overwritten each other's files in "
            f"`paddle`. Remove both with `pip uninstall {_DISTRIBUTIONS} yuloh`, then install the one you want. "
            "To keep both, give each a virtual environment."
        )
