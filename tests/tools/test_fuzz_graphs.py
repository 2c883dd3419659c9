"""The first few random graphs. `make fuzz` runs thousands."""

import importlib
from pathlib import Path

import pytest


@pytest.mark.filterwarnings("ignore:in a Program")
@pytest.mark.parametrize("seed", range(25))
def test_every_mode_agrees_with_numpy(seed, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "tools")
    assert list(importlib.import_module("fuzz_graphs").mismatches(seed)) == []
