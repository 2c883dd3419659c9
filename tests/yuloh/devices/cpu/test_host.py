import pytest

from yuloh.devices.cpu import host


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000\n"}, 8),
        ({"cpu.max": "250000 100000\n"}, 2),
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
        ({"own": "0::/a/b\n", "a/b/cpu.max": "max 100000\n", "a/cpu.max": "300000 100000\n"}, 3),
        ({"own": "0::/a/b\n", "a/b/cpu.max": "200000 100000\n", "a/cpu.max": "300000 100000\n"}, 2),
        ({"own": "4:cpu,cpuacct:/a\n", "cpu/a/cpu.cfs_quota_us": "400000", "cpu/a/cpu.cfs_period_us": "100000"}, 4),
    ],
)
def test_a_containers_quota_bounds_the_cores(tmp_path, monkeypatch, files, cores):
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: set(range(8)), raising=False)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert host.usable_cores(tmp_path, tmp_path / "own") == cores


def test_an_unknown_processor_is_refused_with_the_choices(monkeypatch):
    monkeypatch.setenv("YULOH_CPU", "z80")
    with pytest.raises(ValueError, match=r"z80.*host"):
        host.target()


@pytest.mark.parametrize(
    ("fast", "asked", "threads"), [(0, "", 12), (8, "", 8), (4, "", 12), (8, "10", 10), (0, "99", 12)]
)
def test_efficiency_cores_are_left_out_unless_they_are_most(monkeypatch, fast, asked, threads):
    monkeypatch.setattr(host, "usable_cores", lambda: 12)
    monkeypatch.setattr(host.system, "performance_cores", lambda: fast)
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert host.default_threads() == threads
