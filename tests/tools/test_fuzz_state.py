"""The first few random sequences. `make fuzz` runs thousands."""

import importlib
from pathlib import Path

import pytest


@pytest.fixture
def fuzzer(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "tools")
    return importlib.import_module("fuzz_state")


@pytest.mark.parametrize("first", range(0, 100, 20))
def test_sequences_agree_with_the_model(fuzzer, first):
    for seed in range(first, first + 20):
        assert (report := fuzzer.failure(seed, recorded=True)) is None, report


@pytest.mark.parametrize(
    "safeguard", ["yuloh.capture.guards.Guards.failure", "yuloh.core.mutation._rewrite_base_history"]
)
def test_a_fault_that_is_planted_is_found(fuzzer, monkeypatch, safeguard):
    monkeypatch.setattr(safeguard, lambda *arguments: None)
    assert any("but should be" in (fuzzer.failure(seed) or "") for seed in range(500))
