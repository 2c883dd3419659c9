import pytest

import paddle
from paddle import _legacy_C_ops
from paddle.common_ops_import import LayerHelper


def test_a_legacy_op_takes_its_attributes_in_pairs():
    values, places = _legacy_C_ops.top_k_v2(paddle.to_tensor([3.0, 1.0, 2.0]), "k", 2, "largest", False)
    assert (values.tolist(), places.tolist()) == ([1, 2], [1, 2])
    with pytest.raises(TypeError, match="pairs of a name and a value"):
        _legacy_C_ops.top_k_v2(values, 2)


def test_an_appended_op_is_exported(tmp_path):
    def row_sums(x):
        helper = LayerHelper("reduce_sum", **locals())
        out = helper.create_variable_for_type_inference(helper.input_dtype("x"))
        helper.append_op(type="reduce_sum", inputs={"X": x}, outputs={"Out": out}, attrs={"dim": [1]})
        return out

    paddle.jit.save(row_sums, tmp_path / "model", [paddle.static.InputSpec([None, 2])])
    assert paddle.jit.load(tmp_path / "model")(paddle.ones([3, 2])).tolist() == [2, 2, 2]


def test_uniform_random_can_set_a_diagonal():
    attrs = "shape", [3, 4], "min", 0.0, "max", 1.0, "diag_num", 2, "diag_step", 4, "diag_val", 7.0
    drawn = _legacy_C_ops.uniform_random(*attrs)
    assert (drawn == 7).nonzero().tolist() == [[0, 0], [1, 1]] and (drawn < 1).sum() == 10


@pytest.mark.parametrize(("after", "wanted"), [(True, 7), (False, 8)])
def test_the_cores_scale(after, wanted):
    x = paddle.to_tensor(3.0, stop_gradient=False)
    out = paddle.base.core.eager.scale(x, 2.0, 1.0, after, after)
    assert (out.item(), out.stop_gradient) == (wanted, not after)
