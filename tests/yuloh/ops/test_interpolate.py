import numpy as np
import pytest

import paddle
from paddle.nn import functional as F


@pytest.mark.parametrize("side", [8, 96])
@pytest.mark.parametrize(
    ("dtype", "low", "high"), [("uint8", 0, 255), ("int8", -128, 127), ("int32", -(2**31), 2**31 - 1)]
)
def test_integers_round_and_saturate(side, dtype, low, high):
    taps, row = np.array([-9, 67, 225, -27]) / 256, np.where(np.arange(side) < side // 2, low, high)
    cells = np.lib.stride_tricks.sliding_window_view(np.pad(row, 2, "edge"), 4)
    wanted = np.stack([cells[:-1] @ taps, cells[1:] @ taps[::-1]], -1).ravel().round().clip(low, high)
    image = paddle.to_tensor(np.tile(row.astype(dtype), (1, 1, side, 1)))
    np.testing.assert_array_equal(F.interpolate(image, scale_factor=2, mode="bicubic")[0, 0, 3], wanted)
    assert (F.interpolate(image[..., -3:], [11, 7], mode="bilinear") == high).all()


@pytest.mark.parametrize("scale", [0.29, 0.7, 0.53, 1.15])
def test_exports_round_sizes_as_eager_mode_does(scale, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    layer, path = paddle.nn.Upsample(scale_factor=scale, mode="bilinear"), str(tmp_path / "model")
    specs = [paddle.static.InputSpec([1, 1, None, None], "float32", "x")]
    paddle.jit.save(layer, path, specs)
    paddle.onnx.export(layer, path, specs)
    loaded, session = paddle.jit.load(path), onnxruntime.InferenceSession(path + ".onnx")
    for height, width in [(10, 90), (100, 200)]:
        x = paddle.rand([1, 1, height, width])
        wanted = layer(x).numpy()
        assert wanted.shape[2:] == (int(height * scale), int(width * scale))
        np.testing.assert_allclose(loaded(x), wanted, atol=1e-6)
        np.testing.assert_allclose(session.run(None, {"x": x.numpy()})[0], wanted, atol=1e-4)
