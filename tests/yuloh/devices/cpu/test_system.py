import os
import struct

from yuloh.devices.cpu import system


def test_linux_lists_the_fast_cores_of_which_some_are_allowed(tmp_path, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: set(range(2, 20)), raising=False)
    assert system._allowed_of(tmp_path / "cpus") == 0
    (tmp_path / "cpus").write_text("0-7,16\n")
    assert system._allowed_of(tmp_path / "cpus") == 7


def test_windows_gives_each_processor_a_class():
    def records(*classes):
        return b"".join(struct.pack("<IIIHBBBBB13x", 32, 0, 256, 0, 0, 0, 0, 0, each) for each in classes)

    assert [system._in_fastest_class(each) for each in (records(1, 1, 0), records(0, 0), b"")] == [2, 0, 0]
    assert os.name != "nt" or len(system._cpu_sets()) == 32 * os.cpu_count()


def test_macos_is_asked_for_its_features_and_levels(monkeypatch):
    known = {"hw.optional.arm.FEAT_DotProd": 1, "hw.nperflevels": 2, "hw.perflevel0.logicalcpu": 6}
    monkeypatch.setattr(system, "_sysctl", lambda name: known.get(name, 0))
    monkeypatch.setattr("sys.platform", "darwin")
    assert (system.arm_features("arm64-apple-darwin24.1.0"), system.performance_cores()) == (["+dotprod"], 6)
