import subprocess
import sys
from pathlib import Path

CHECK = "from write_stubs import stubs; print(*[at for at, text in stubs().items() if at.read_text('utf-8') != text])"


def test_the_stubs_are_current():
    """In a process of its own, as other tests patch `Tensor`."""
    tools = Path(__file__).parents[1] / "tools"
    stale = subprocess.run([sys.executable, "-c", CHECK], cwd=tools, capture_output=True, text=True, check=True).stdout
    assert not stale.strip(), "run python tools/write_stubs.py"
