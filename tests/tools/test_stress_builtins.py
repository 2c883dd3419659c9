"""A short run of each check. `make fuzz` runs them at full length."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc, fork and interval timers")
def test_builtins_neither_leak_nor_crash():
    script = Path(__file__).parents[2] / "tools" / "stress_builtins.py"
    subprocess.run([sys.executable, script, "--calls", "8000"], check=True)
