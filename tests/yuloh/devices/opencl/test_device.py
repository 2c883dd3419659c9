import os
import subprocess
import sys
import warnings

import pytest
from op_cases import normal
from opencl_driver import require_opencl

import paddle
from paddle import testing
from paddle.testing.compat import get_test_cover_info
from yuloh.core import plugins


@pytest.fixture(scope="module", autouse=True)
def registered():
    require_opencl()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("YULOH_DEVICES", "xpu=opencl, plain=memory_only:MemoryOnly")
        patch.setattr(plugins, "_devices", {})
        plugins._registered.cache_clear()
        yield
    plugins._registered.cache_clear()


def everything(x, y):
    product = paddle.nn.functional.softmax(x @ y.T)
    joined = paddle.concat([product, x.flip(1)[:, ::2]], 1).tile([1, 2])
    return paddle.where(joined > 0.2, joined.exp(), joined * 2).mean(0), x.max(1)


@pytest.mark.parametrize("mode", ["eager", "static"])
def test_values_and_gradients_need_no_kernel_of_the_host(mode):
    inputs = [normal(3, 4, dtype="float32"), normal(2, 4, dtype="float32")]
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "xpu has no kernel")
        testing.check_output(everything, inputs, testing.run(everything, inputs), modes=[mode], place="xpu")
        testing.check_gradients(everything, inputs, modes=[mode], place="xpu", atol=1e-5)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "int32", "bool"])
def test_other_types_agree_with_the_host(dtype):
    def function(x):
        x = x.astype(dtype)
        return (x + x.T).sum(0).astype("float32")

    inputs = [normal(3, 3, dtype="float32") * 9]
    testing.check_output(function, inputs, testing.run(function, inputs), modes=["eager"], place="xpu")


@pytest.mark.filterwarnings("ignore:plain has no kernel")
@pytest.mark.parametrize("place", ["xpu", "plain"])
def test_views_alias_device_memory(place):
    x = paddle.zeros([2, 3], device=place)
    x.T[1:][0] = 5
    x[1].add_(1)
    assert str(x.place) == f"Place({place}:0)" and x.tolist() == [[0, 5, 0], [1, 6, 1]]


def test_an_op_that_is_missing_runs_on_the_host_with_one_warning():
    x = paddle.to_tensor([3.0, 1.0], place="xpu")
    with pytest.warns(UserWarning, match="cumprod") as caught:
        out = x.cumprod(0).cumprod(0)
    assert len(caught) == 1 and out.place == paddle.XPUPlace(0) and out.tolist() == [3, 9]


def test_gradients_cross_devices():
    x = paddle.ones([2], requires_grad=True)
    (x.to("xpu") * 3).sum().backward()
    assert x.grad.place.is_cpu_place() and x.grad.tolist() == [3, 3]


def test_a_compiled_layer_trains_on_a_device_that_is_no_gpu():
    with paddle.device_guard("xpu"):
        layer = paddle.jit.to_static(paddle.nn.Linear(2, 1), full_graph=True)
        layer(paddle.ones([3, 2])).sum().backward()
    assert layer.weight.grad.place == paddle.XPUPlace(0) and layer.weight.grad.tolist() == [[3], [3]]


def test_two_devices_in_one_op_are_named():
    with pytest.raises(ValueError, match=r"xpu:0.*cpu"):
        paddle.ones([2], device="xpu") + paddle.ones([2])


def test_what_is_registered_is_reported():
    assert paddle.is_compiled_with_xpu() and paddle.device.get_all_custom_device_type() == ["plain"]
    assert paddle.int32 not in paddle.base.core.get_xpu_device_op_support_types("exp")
    with pytest.raises(ValueError, match="no plug-in"):
        paddle.CustomPlace("other")


def test_the_harness_has_a_class_for_each_type_that_it_lists():
    listed = get_test_cover_info.get_xpu_op_support_types("unbind")
    assert {"float32", "int64"} <= set(listed) <= get_test_cover_info.type_dict_str_to_numpy.keys()


def test_mixed_precision_is_on_only_for_a_device():
    for place, dtype in [("cpu", paddle.float32), ("xpu", paddle.float16)]:
        with paddle.device_guard(place), paddle.amp.auto_cast():
            product = paddle.ones([2, 2]) @ paddle.ones([2, 2])
            assert (product.dtype, product.exp().dtype) == (dtype, paddle.float32)


def test_the_scaler_skips_a_step_that_overflows():
    with paddle.device_guard("xpu"):
        weight = paddle.create_parameter([1, 1], "float32", default_initializer=paddle.nn.initializer.Constant(1))
        optimizer, scaler = paddle.optimizer.SGD(0.5, [weight]), paddle.amp.GradScaler()
        seen = []
        for _ in range(2):
            with paddle.amp.auto_cast():
                loss = weight @ paddle.ones([1, 1])
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            optimizer.clear_grad()
            seen.append(weight.item())
    assert seen == [1, 0.5]


def test_a_gpu_tells_its_types_and_random_state_and_compiles_after_the_main_script_has_ended():
    script = """
import threading, paddle
paddle.set_device("gpu")
state, drawn = paddle.get_cuda_rng_state(), paddle.rand([3]).tolist()
paddle.set_cuda_rng_state(state)
print(paddle.amp.is_bfloat16_supported(), paddle.rand([3]).tolist() == drawn)
threading.Thread(target=lambda: (threading.main_thread().join(), print(paddle.ones([5]).cumsum().max().item()))).start()
"""
    environment = os.environ | {"YULOH_DEVICES": "gpu=opencl"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True, timeout=600)
    assert printed.split() == ["False", "True", "5.0"]
