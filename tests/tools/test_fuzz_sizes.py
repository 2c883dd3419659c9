"""The first few programs at changing sizes. `make fuzz` runs hundreds."""

import importlib
from pathlib import Path

import pytest


@pytest.mark.parametrize("seed", range(4))
def test_templates_agree_with_numpy(monkeypatch, seed):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "tools")
    assert (report := importlib.import_module("fuzz_sizes").failure(seed)) is None, report
