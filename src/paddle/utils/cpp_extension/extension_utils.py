"""The refusal that every way to build or load a C++ op ends in."""

from typing import Any, NoReturn


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError(
        "C++ and CUDA extensions link against Paddle's own core, which yuloh does not have; "
        "write the op as a paddle.autograd.PyLayer"
    )


BuildExtension = CppExtension = CUDAExtension = load = load_op_meta_info_and_register_op = setup = _refuse
