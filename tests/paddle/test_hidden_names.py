"""Names outside any `__all__`, which packages use all the same."""

import subprocess
import sys

import numpy as np
import pytest

import paddle
from paddle import _legacy_C_ops
from paddle.base import framework
from paddle.nn.initializer.lazy_init import lazy_init_helper
from paddle.vision.models import vgg
from paddle.vision.transforms import transforms


def test_other_paths_to_a_name():
    assert paddle.paddle is paddle and paddle.vision.Compose is transforms.Compose
    assert paddle.vision.vgg19 is vgg.vgg19 and len(vgg.make_layers(vgg.cfgs["A"][:2], True)) == 4


def test_non_static_only():
    double = framework.non_static_only(lambda x: x * 2)
    assert paddle.jit.to_static(double, full_graph=True)(paddle.ones([])).item() == 2
    with paddle.pir_utils.IrGuard(), pytest.raises(AssertionError, match="Program"):
        double(1)


def test_a_layer_converts_only_its_own_tensors():
    outer = paddle.nn.Linear(1, 1)
    outer.inner = paddle.nn.Linear(1, 1)
    outer._to_impl(dtype="float64", include_sublayers=False)
    assert (outer.weight.dtype, outer.inner.weight.dtype) == (paddle.float64, paddle.float32)


def test_whether_parameters_are_lazy():
    with paddle.LazyGuard():
        assert lazy_init_helper().state
    assert not lazy_init_helper().state


def test_a_legacy_op_writes_to_the_tensors_that_it_is_given():
    x, out = paddle.to_tensor([[1.0, -4.0], [2.0, 0.5]]), framework._create_tensor(name="out")
    scale = paddle.create_parameter([2], "float32")
    _legacy_C_ops.fake_channel_wise_quantize_dequantize_abs_max(x, out, scale, "bit_length", 8, "quant_axis", 0)
    assert scale.tolist() == [4, 2]
    np.testing.assert_allclose(out, x, atol=0.02)


def test_the_helpers_of_transforms():
    assert transforms._get_image_size(np.zeros((2, 3, 1))) == (3, 2)
    assert [transforms._check_input(x, "brightness") for x in (0, 1.5)] == [None, [0, 2.5]]


@pytest.mark.parametrize(("declared", "fed"), [([None, 1], [3]), ([None], [3, 1])])
def test_a_feed_may_differ_by_last_axes_of_one(declared, fed):
    with paddle.pir_utils.IrGuard():
        out = paddle.static.data("x", declared) * 2
        (found,) = paddle.static.Executor().run(feed={"x": np.ones(fed, "float32")}, fetch_list=[out])
    assert found.shape == tuple(fed)


def test_calls_that_were_right_in_paddle_2():
    conv = paddle.nn.Conv2D(1, 1, 3, 1, 1, 1, 1, "reflect", None, False, "NHWC")
    assert (conv._padding_mode, conv.bias, conv._data_format) == ("reflect", None, "NHWC")
    norm = paddle.nn.LayerNorm(1, 1e-5, None, False)
    norm.weight.set_value(paddle.full([], 3.0))
    assert (norm.weight.tolist(), norm.bias) == ([3], None)


def test_the_predictor_of_paddle_1(tmp_path):
    core, specs = paddle.framework.core, [paddle.static.InputSpec([1], name=name) for name in "ab"]
    paddle.jit.save(lambda a, b: a - b, tmp_path / "model", specs)
    predictor = core.create_paddle_predictor(core.AnalysisConfig(str(tmp_path)))
    for names, want in ((("", ""), 2), ("ba", -2)):
        (out,) = predictor.run([core.PaddleTensor(np.float32([x]), name) for x, name in zip((3, 1), names)])
        assert out.as_ndarray().tolist() == [want]


def test_attention_with_masks_that_are_described():
    attend = paddle.incubate.nn.memory_efficient_attention.memory_efficient_attention
    masks, zeros = paddle.incubate.nn.attn_bias, paddle.zeros([1, 3, 1, 1])
    values = paddle.to_tensor([2.0, 4.0, 9.0]).reshape(zeros.shape)
    np.testing.assert_allclose(attend(zeros, zeros, values, masks.LowerTriangularMask()).flatten(), [2, 3, 5], 1e-6)
    blocks = masks.BlockDiagonalMask.from_seqlens([2, 1])
    np.testing.assert_allclose(attend(zeros, zeros, values, blocks).flatten(), [3, 3, 9], 1e-6)


def test_pillows_modules_are_there_after_a_bare_import():
    script = "import sys, paddle, PIL; print('PIL.Image' in sys.modules, PIL.Image.new('L', (2, 1)).size)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False (2, 1)\n"
