import hashlib
import shutil
import zipfile

import pytest
from loopback import serving

import paddle
from paddle import hub

CONF = '''
dependencies = ["numpy"]

def tiny(width=1):
    """A layer."""
    import paddle
    return paddle.nn.Linear(width, 1)
'''


def test_a_repository_is_fetched_once_and_stays_in_its_folder(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "me-nets-v1.zip", "w") as archive:
        archive.writestr("nets-v1/hubconf.py", CONF)
        archive.writestr("../../../escaped", "")
    monkeypatch.setattr(hub, "HUB_DIR", tmp_path / "cache")
    with serving(tmp_path, monkeypatch) as address:
        monkeypatch.setitem(hub._SOURCES, "github", (address + "/{}-{}-{}.zip", "main"))
        assert hub.list("me/nets:v1") == ["tiny"]
        with pytest.raises(RuntimeError, match=r"put it at .*me_nets_main"):
            hub.list("me/nets")
    assert (hub.help("me/nets:v1", "tiny"), hub.load("me/nets:v1", "tiny", width=3).weight.shape) == (
        "A layer.",
        [3, 1],
    )
    assert not list(tmp_path.rglob("escaped"))
    with pytest.raises(RuntimeError, match="only tiny"):
        hub.load(tmp_path / "cache/me_nets_v1", "huge", "local")


def test_weights_are_checked_before_they_are_kept(tmp_path, monkeypatch):
    paddle.save({"w": paddle.ones([2])}, str(tmp_path / "w-00000000.pdparams"))
    name = f"w-{hashlib.sha256((tmp_path / 'w-00000000.pdparams').read_bytes()).hexdigest()[:8]}.pdparams"
    shutil.copy(tmp_path / "w-00000000.pdparams", tmp_path / name)
    with serving(tmp_path, monkeypatch) as address:
        assert hub.load_state_dict_from_url(f"{address}/{name}", tmp_path / "cache", True, None, "cpu")[
            "w"
        ].tolist() == [1, 1]
        with pytest.raises(RuntimeError, match="SHA-256"):
            hub.load_state_dict_from_url(f"{address}/w-00000000.pdparams", tmp_path / "cache", True)
    assert [path.name for path in (tmp_path / "cache").glob("[!.]*")] == [name]
