import subprocess
import sys

import pytest

from yuloh._clash import refuse_clash


def test_paddles_core_beside_yuloh_is_reported_with_the_way_out(tmp_path):
    (tmp_path / "paddle" / "base").mkdir(parents=True)
    refuse_clash(str(tmp_path))
    (tmp_path / "paddle" / "base" / "libpaddle.so").touch()
    with pytest.raises(ImportError, match="pip uninstall paddlepaddle"):
        refuse_clash(str(tmp_path))


def test_importing_paddle_and_small_ops_load_nothing_heavy():
    script = "import sys, paddle; (paddle.ones([3]) * 2).sum(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "paddle" in loaded
    assert {"llvmlite", "scipy", "ml_dtypes", "google.protobuf", "PIL.Image"}.isdisjoint(loaded)
