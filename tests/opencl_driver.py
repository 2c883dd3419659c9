"""Whether the tests that need OpenCL can run here."""

import functools
import os

import pytest


@functools.cache
def _problem():
    try:
        import pyopencl as cl
    except ImportError:
        return "needs an OpenCL driver, and pyopencl: pip install '.[opencl]'"
    try:
        # A driver that is older than the processor lists it, and then compiles nothing.
        first = [device for platform in cl.get_platforms() for device in platform.get_devices()][:1]
        cl.Program(cl.Context(first), "kernel void fill(global int *x) { *x = 1; }").build(cache_dir=False)
    except cl.Error:
        return "needs a working OpenCL driver: apt-get install pocl-opencl-icd, or conda-forge's pocl"
    return None


def require_opencl():
    """Skips the test if there is no working driver, or fails it if YULOH_REQUIRE_OPENCL is set."""
    if problem := _problem():
        (pytest.fail if os.environ.get("YULOH_REQUIRE_OPENCL") else pytest.skip)(problem)
