import concurrent.futures
import hashlib
import http.server
import io
import os
import shutil
import tarfile
import time
import urllib.error

import pytest
from loopback import serving

from paddle.utils import download


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A server of the folder `site`: its address, the paths asked for, and the faults that the next requests meet."""
    (tmp_path / "site" / "model").mkdir(parents=True)
    (tmp_path / "site" / "model" / "weights").write_text("1 2 3")
    asked, faults, answer = [], [], http.server.SimpleHTTPRequestHandler.do_GET

    def get(handler):
        asked.append(handler.path)
        match faults.pop(0) if faults else None:
            case None:
                answer(handler)
            case "slow":
                time.sleep(0.1)
                answer(handler)
            case "cut short":
                handler.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 5\r\n\r\n1 2")
            case int(code):
                handler.send_error(code)

    monkeypatch.setattr(http.server.SimpleHTTPRequestHandler, "do_GET", get)
    monkeypatch.setattr(download, "_PAUSES", (0, 0))
    with serving(tmp_path / "site", monkeypatch) as address:
        yield address, asked, faults


@pytest.mark.parametrize(("kind", "ending"), [("zip", "zip"), ("gztar", "tar.gz")])
def test_a_download_is_checked_and_unpacked(tmp_path, site, kind, ending):
    (tmp_path / "site" / "._model").touch()
    with open(shutil.make_archive(tmp_path / "made", kind, tmp_path / "site"), "rb") as archive:
        checksum = hashlib.file_digest(archive, "md5").hexdigest()
    shutil.move(archive.name, tmp_path / "site")
    url, cache = f"{site[0]}/made.{ending}", tmp_path / "cache"
    with pytest.raises(RuntimeError, match="checksum"):
        download.get_path_from_url(url, str(cache), "0" * 32)
    assert [path for path in cache.iterdir() if path.stat().st_size] == []
    assert download.get_path_from_url(url, str(cache), checksum) == str(cache / "model")
    assert (cache / "model" / "weights").read_text() == "1 2 3"


def test_an_archive_stays_inside_its_folder(tmp_path, site):
    with tarfile.open(tmp_path / "site" / "a.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("../../outside"), io.BytesIO())
    with pytest.raises(Exception, match="outside the destination"):
        download.get_path_from_url(f"{site[0]}/a.tar", str(tmp_path / "cache"))
    assert not (tmp_path / "outside").exists()


@pytest.mark.parametrize("fault", [503, 429, "cut short", "no answer"])
def test_a_passing_fault_is_tried_again(tmp_path, site, fault):
    address, asked, faults = site
    faults += [fault] * 2
    with open(download.get_path_from_url(f"{address}/model/weights", str(tmp_path))) as file:
        assert (file.read(), len(asked)) == ("1 2 3", 3)


def test_a_missing_file_is_asked_for_once(tmp_path, site):
    with pytest.raises(urllib.error.HTTPError, match="404"):
        download.get_path_from_url(f"{site[0]}/absent", str(tmp_path))
    assert len(site[1]) == 1


def test_of_those_that_ask_at_once_one_downloads(tmp_path, site):
    address, asked, faults = site
    faults.append("slow")
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        paths = set(pool.map(download.get_path_from_url, [f"{address}/model/weights"] * 4, [str(tmp_path)] * 4))
    assert (paths, len(asked)) == ({str(tmp_path / "weights")}, 1)


def test_without_a_home_no_folder_is_named_for_it(tmp_path, site, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os.path, "expanduser", lambda path: path)
    with pytest.raises(RuntimeError, match="set HOME"):
        download.get_path_from_url(f"{site[0]}/model/weights", "~/.cache")
    assert not os.path.exists("~")
