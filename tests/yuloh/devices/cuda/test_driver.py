"""Cards and drivers that the installed CUDA cannot use, as the driver would describe them."""

import pytest

driver = pytest.importorskip("yuloh.devices.cuda.driver", reason="needs CUDA, and NVIDIA's bindings")


def installed(monkeypatch, version, architecture):
    monkeypatch.setattr(driver, "count", lambda: 1)
    monkeypatch.setattr(driver, "_architecture", lambda index: architecture)
    monkeypatch.setattr(driver.driver, "cuDriverGetVersion", lambda: (driver.driver.CUresult.CUDA_SUCCESS, version))


@pytest.mark.parametrize(
    ("version", "architecture", "message"),
    [(13000, 70, "capability 7.0.*cuda12"), (12040, 86, "only runs CUDA 12.*cuda12"), (13000, 990, "newer CUDA")],
)
def test_the_cpu_is_used_and_the_reason_given(monkeypatch, version, architecture, message):
    installed(monkeypatch, version, architecture)
    with pytest.warns(UserWarning, match=f"runs on the CPU.*{message}"):
        assert driver.problem(0)


def test_a_supported_card_has_no_problem(monkeypatch):
    installed(monkeypatch, 13000, 75)
    assert driver.problem(0) is None
