"""Ops written in C++, which yuloh cannot load. Packages import these names whether or not they use them."""

from paddle.utils.cpp_extension.extension_utils import (  # noqa: F401
    BuildExtension,
    CppExtension,
    CUDAExtension,
    load,
    load_op_meta_info_and_register_op,
    setup,
)
