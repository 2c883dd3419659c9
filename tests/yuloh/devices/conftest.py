import pytest

import paddle
from yuloh.core import plugins
from yuloh.core.op import Op
from yuloh.core.routing import route

_opened = {}


@pytest.fixture(scope="module")
def gpu():
    """An NVIDIA GPU, or else OpenCL under that name. Afterwards the host's ops take their usual, quicker way."""
    with pytest.MonkeyPatch.context() as patch:
        if plugins.cuda_problem():
            pytest.importorskip("pyopencl", reason="needs a GPU, or the opencl extra")
            patch.setenv("YULOH_DEVICES", "gpu=stand_in_gpu:StandIn")
            patch.setenv("POCL_WORK_GROUP_METHOD", "loops")
            patch.setattr(plugins, "_devices", _opened)
        patch.setattr(Op, "interceptors", (route,))
        plugins._registered.cache_clear()
        if not plugins.count("gpu"):
            pytest.skip("needs an OpenCL driver, such as PoCL")
        paddle.set_flags({"FLAGS_cudnn_allow_tf32": False})
        paddle.set_device("cpu")
        yield plugins.device("gpu", 0)
        paddle.set_flags({"FLAGS_cudnn_allow_tf32": True})
    plugins._registered.cache_clear()
