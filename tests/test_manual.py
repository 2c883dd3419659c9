import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


PAGES = """
    index adding-an-op capture devices distributed distributions files language-models libraries sparse static-graphs
    testing training
""".split()


@pytest.mark.parametrize("page", PAGES)
def test_the_code_on_a_page_runs(page, tmp_path):
    if page == "files":
        pytest.importorskip("onnx")
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / f"{page}.md").read_text("utf-8"), re.M | re.S)
    assert blocks
    (tmp_path / "page.py").write_text("\n".join(blocks), "utf-8")
    assert subprocess.run([sys.executable, "page.py"], cwd=tmp_path).returncode == 0


def test_the_tour_shows_what_the_stages_print(tmp_path):
    page = (ROOT / "docs" / "tour.md").read_text("utf-8")
    (code,), listings = [re.findall(rf"^```{kind}\n(.*?)^```", page, re.M | re.S) for kind in ("python", "text")]
    environment = os.environ | {"YULOH_PRINT_STAGES": "1"}
    printed = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True).stderr
    assert len(listings) == 3 and all(listing in printed for listing in listings)


def test_the_manual_builds_with_its_derived_pages(tmp_path):
    pytest.importorskip("mkdocs")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-q", "-d", tmp_path], cwd=ROOT, check=True)
    assert "All devices share one generator" in (tmp_path / "differences" / "index.html").read_text("utf-8")
    assert "Linear(in" in (tmp_path / "reference" / "paddle.nn" / "index.html").read_text("utf-8")
