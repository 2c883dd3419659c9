import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from loopback import serving

import paddle
from paddle.dataset.common import md5file
from paddle.utils import download
from paddle.vision.models import parts

MODELS = runpy.run_path(str(Path(__file__).with_name("recorded_models.py")))
RECORDED = json.loads(MODELS["RECORD"].read_text())


@pytest.mark.parametrize("call", MODELS["SHAPES"])
def test_has_paddles_keys_and_outputs(call):
    seen = MODELS["observe"](call)
    assert seen["keys"] == RECORDED[call]["keys"]
    np.testing.assert_allclose(seen["sums"], RECORDED[call]["sums"], rtol=1e-3, atol=1e-3)


def test_pretrained_weights_are_checked_and_cached(tmp_path, monkeypatch):
    trained = paddle.vision.models.squeezenet1_1()
    paddle.save(trained.state_dict(), str(tmp_path / "net.pdparams"))
    monkeypatch.setattr(download, "WEIGHTS_HOME", str(tmp_path / "cache"))
    with serving(tmp_path, monkeypatch) as address:
        source = [f"{address}/other.pdparams", md5file(tmp_path / "net.pdparams")]
        monkeypatch.setattr(parts, "_published", lambda arch: source)
        with pytest.raises(RuntimeError, match=r"other.pdparams.*put it in .*cache"):
            paddle.vision.models.squeezenet1_1(pretrained=True)
        source[0] = f"{address}/net.pdparams"
        paddle.vision.models.squeezenet1_1(pretrained=True)
    assert paddle.vision.models.squeezenet1_1(pretrained=True).parameters()[0].equal_all(trained.parameters()[0])


def test_unpublished_weights_are_refused():
    with pytest.raises(ValueError, match="publishes no weights"):
        paddle.vision.models.mobilenet_v1(pretrained=True, scale=0.25)


@pytest.mark.parametrize("name", ["LeNet", "shufflenet_v2_x0_25", "squeezenet1_1"])
def test_trains_saves_serves_and_exports(name, tmp_path):
    runpy.run_path(str(Path(__file__).with_name("round_trip.py")))["check"](name, tmp_path)
