import pytest
from opencl_driver import require_opencl

import paddle
from yuloh.core import plugins

_opened = {}


@pytest.fixture(scope="module")
def gpu():
    """An NVIDIA GPU, or else OpenCL under that name."""
    with pytest.MonkeyPatch.context() as patch:
        if plugins.cuda_problem():
            patch.setenv("YULOH_DEVICES", "gpu=stand_in_gpu:StandIn")
            patch.setenv("POCL_WORK_GROUP_METHOD", "loops")
            require_opencl()
            patch.setattr(plugins, "_devices", _opened)
        plugins._registered.cache_clear()
        paddle.set_flags({"FLAGS_cudnn_allow_tf32": False})
        paddle.set_device("cpu")
        yield plugins.device("gpu", 0)
        paddle.set_flags({"FLAGS_cudnn_allow_tf32": True})
    plugins._registered.cache_clear()
