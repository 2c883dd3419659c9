import ml_dtypes
import numpy as np
import pytest

import paddle
from paddle import static
from paddle.static import executor


@pytest.mark.parametrize(
    ("gains", "black", "is_narrow"), [(True, None, True), (False, None, False), (True, ["mul"], False)]
)
def test_forward_products_run_narrow_where_that_gains(gains, black, is_narrow, monkeypatch):
    monkeypatch.setattr(executor, "gains_by", lambda device, dtype: gains)
    x = np.float32([[1.001, 2.003]])
    with paddle.pir_utils.IrGuard(), static.scope_guard(static.Scope()):
        attr = paddle.ParamAttr("w", paddle.nn.initializer.Constant(1.0))
        loss = static.nn.fc(static.data("x", [1, 2]), 1, weight_attr=attr, bias_attr=False).sum()
        lists = static.amp.CustomOpLists(custom_black_list=black)
        static.amp.decorate(paddle.optimizer.SGD(1.0), lists, "O1", "bfloat16").minimize(loss)
        static.Executor().run(static.default_startup_program())
        (found,) = static.Executor().run(feed={"x": x}, fetch_list=[loss])
        weight = np.array(static.global_scope().find_var("w").get_tensor())
    np.testing.assert_allclose(found, x.astype(ml_dtypes.bfloat16 if is_narrow else "float32").astype("float32").sum())
    np.testing.assert_allclose(weight, 1 - x.T, atol=1e-6)
