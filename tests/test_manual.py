import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["index", "adding-an-op", "distributed", "language-models"])
def test_the_code_on_a_page_runs(page, tmp_path):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / f"{page}.md").read_text("utf-8"), re.M | re.S)
    assert blocks
    (tmp_path / "page.py").write_text("\n".join(blocks), "utf-8")
    assert subprocess.run([sys.executable, "page.py"], cwd=tmp_path).returncode == 0


def test_the_manual_builds_with_its_derived_pages(tmp_path):
    pytest.importorskip("mkdocs")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-q", "-d", tmp_path], cwd=ROOT, check=True)
    assert "All devices share one generator" in (tmp_path / "differences" / "index.html").read_text("utf-8")
    assert "Linear(in" in (tmp_path / "reference" / "paddle.nn" / "index.html").read_text("utf-8")
