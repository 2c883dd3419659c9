"""PaddlePaddle 3.3's API, on the yuloh engine. Namespaces such as `nn` load on first use."""

from math import e, inf, nan, pi

import PIL as _PIL

import paddle
from paddle import autograd, version
from paddle._lazy import lazy_attributes as _lazy_attributes
from paddle._lazy import lazy_dir as _lazy_dir
from paddle.autograd import enable_grad, grad, is_grad_enabled, no_grad, set_grad_enabled
from paddle.base.flags import get_flags, set_flags  # at once, as it reads the environment
from paddle.base.framework import in_dynamic_mode
from paddle.base.places import CPUPlace, CUDAPinnedPlace, CUDAPlace, CustomPlace, XPUPinnedPlace, XPUPlace
from paddle.framework.dtype import finfo, get_default_dtype, iinfo, set_default_dtype
from paddle.framework.random import (
    Generator,
    get_cuda_rng_state,
    get_rng_state,
    manual_seed,
    seed,
    set_cuda_rng_state,
    set_rng_state,
)
from paddle.tensor import *
from paddle.tensor.attribute import Size
from yuloh.core.dtypes import DType as dtype
from yuloh.core.dtypes import (
    bfloat16,
    complex64,
    complex128,
    float8_e4m3fn,
    float8_e5m2,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint32,
    uint64,
)
from yuloh.core.dtypes import bool_ as bool
from yuloh.core.tensor import Tensor

__version__ = version.full_version
__git_commit__ = version.commit
newaxis = None
half, float, double, cfloat, cdouble = float16, float32, float64, complex64, complex128
short, int, long = int16, int32, int64
uint16 = bfloat16  # as which Paddle reads that name everywhere else

# Importing Paddle loads `PIL.Image` and its kin, so packages use them after a bare `import PIL`.
vars(_PIL).setdefault("__getattr__", _lazy_attributes("PIL"))

__getattr__ = _lazy_attributes(
    __name__,
    {
        "paddle.amp": "autocast get_autocast_cpu_dtype get_autocast_dtype get_autocast_gpu_dtype is_autocast_enabled",
        "paddle.base": "core",
        "paddle.base.data_feeder": "check_shape",
        "paddle.base.framework": "disable_signal_handler",
        "paddle.compat.proxy": "disable_compat enable_compat use_compat_guard",
        "paddle.device": """
            Event Stream device_guard get_cudnn_version get_default_device get_device is_compiled_with_cinn
            is_compiled_with_cuda is_compiled_with_custom_device is_compiled_with_distribute is_compiled_with_ipu
            get_device_module
            is_compiled_with_rocm is_compiled_with_xpu set_default_device set_device
        """,
        "paddle.distributed.parallel": "DataParallel",
        "paddle.framework.io": "async_save clear_async_save_task_queue load save",
        "paddle.hapi": "Model flops summary",
        "paddle.nn.functional": "adaptive_avg_pool1d conv1d conv2d conv3d group_norm layer_norm",
        "paddle.nn.param_attr": "ParamAttr",
        "paddle.nn.parameters": "LazyGuard create_parameter",
        "paddle.reader": "batch",
        "paddle.static.mode": "disable_static enable_static",
        "paddle.tensor.windows": "bartlett_window blackman_window hamming_window hann_window kaiser_window",
        "paddle.utils.dlpack": "from_dlpack to_dlpack",
    },
    unexported="core int paddle",  # as in Paddle, a star import leaves Python's `int` alone
)
__dir__ = _lazy_dir(__name__)
