"""`paddle.utils`, `paddle.base` and `paddle._C_ops`."""

import numpy as np
import pytest

import paddle
from paddle.base import core


def test_structures_keep_their_kind_and_order():
    assert paddle.utils.map_structure(lambda a, b: a + b, {"b": (1, 2), "a": 3}, {"a": 30, "b": (10, 20)}) == {
        "b": (11, 22),
        "a": 33,
    }
    with pytest.raises(ValueError, match="differ"):
        paddle.utils.assert_same_structure([1, [2]], [[1], 2])


def test_require_version():
    paddle.utils.require_version("2.6", "3.3.1")
    with pytest.raises(RuntimeError, match=r"3\.3\.1"):
        paddle.utils.require_version("3.4")


def test_legacy_type_codes_are_data_types():
    assert paddle.ones([1], core.VarDesc.VarType.BF16).dtype == core.VarDesc.VarType.BF16 == paddle.bfloat16


def test_a_dense_tensor_writes_through():
    x = paddle.zeros([2])
    x.get_tensor().set(np.ones(2, "float32"), paddle.CPUPlace())
    assert x.tolist() == [1, 1]


def test_raw_ops_take_arguments_by_position_and_write_in_place():
    x = paddle.arange(4.0)
    assert paddle._C_ops.cumsum(x, 0, False, True, True).tolist() == [6, 5, 3, 0]
    assert paddle._C_ops.scale_(x, 2.0, 1.0, True) is x and x.tolist() == [1, 3, 5, 7]
    assert not hasattr(paddle._C_ops, "no_such_op")


def test_adadelta_stores_its_state():
    param, squares, updates = paddle.ones([1]), paddle.zeros([1]), paddle.zeros([1])
    paddle._C_ops.adadelta_(param, paddle.full([1], 2.0), squares, updates, paddle.ones([1]), None, 0.5, 1.0, False)
    assert [squares.item(), updates.item()] == pytest.approx([2, 2 / 3])


def test_released_memory_raises_until_it_is_written():
    x = paddle.ones([2], requires_grad=True)
    y = x * 3
    y._clear_data()
    assert not y._is_initialized() and y.shape == [2]
    with pytest.raises(RuntimeError, match="released"):
        y.numpy()
    y.backward(paddle.ones([2]))
    y.set_value(x.grad)
    assert y._is_initialized() and y.tolist() == [3, 3]


def test_private_hooks_and_the_tracer():
    x, seen = paddle.ones([], requires_grad=True), []
    x._register_backward_hook(lambda: seen.append(x.grad.item()))
    doubling = x._register_grad_hook(lambda grad: grad * 2)
    (x * 3).backward()
    assert x._remove_grad_hook(doubling)
    (x * 3).backward()
    assert seen == [6, 9]
    with paddle.no_grad():
        tracer = paddle.framework._dygraph_tracer()
        assert not tracer._has_grad and tracer._amp_level == paddle.core.AmpLevel.O0


def test_raw_ops_store_their_state():
    param, grad, rate, squares, steps = paddle.ones([2]), paddle.full([2], 2.0), paddle.ones([1]), *paddle.zeros([2, 2])
    paddle._C_ops.adadelta_(param, grad, squares, steps, rate, None, 0.5, 2.0, False)
    np.testing.assert_allclose([param, squares, steps], [[1 - 2**0.5] * 2, [2, 2], [1, 1]], 1e-6)
    x, y = paddle.ones([2, 3]), paddle.full([3, 4], 2.0)
    assert [g.mean().item() for g in paddle._C_ops.matmul_grad(x, y, paddle.ones([2, 4]), False, False)] == [8, 2]


def test_a_star_import_and_dir_have_the_names_that_load_late():
    names, loaded = {}, paddle.nn
    exec("from paddle import *", names)
    assert names["nn"] is loaded
    assert names["save"] is paddle.save
    assert {"Model", "ParamAttr", "to_tensor", "float32"} <= names.keys()
    assert "int" not in names
    assert {"geometric", "flops", "int"} <= set(dir(paddle))
