"""Ops written in C++, which run on the CPU."""

from paddle._lazy import lazy_attributes

# Packages import this whether or not they build anything, and setuptools is slow to load.
__getattr__ = lazy_attributes(
    __name__,
    {
        f"{__name__}.cpp_extension": "BuildExtension CUDAExtension CppExtension get_build_directory load setup",
        f"{__name__}.extension_utils": "load_op_meta_info_and_register_op",
    },
    unexported="lazy_attributes",
)
