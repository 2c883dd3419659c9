import runpy
from pathlib import Path


def test_the_demo_reaches_97_percent():
    demo = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "digits" / "train.py"))
    assert demo["main"]() >= 0.97
