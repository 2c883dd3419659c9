import subprocess
import sys
from pathlib import Path

CHECK = "import write_stubs; print(*[path for path, text in write_stubs.stubs().items() if path.read_text() != text])"


def test_the_stubs_are_current():
    """In a process of its own, as other tests patch `Tensor`."""
    tools = Path(__file__).parents[1] / "tools"
    stale = subprocess.run([sys.executable, "-c", CHECK], cwd=tools, capture_output=True, text=True, check=True).stdout
    assert not stale.strip(), "run python tools/write_stubs.py"
