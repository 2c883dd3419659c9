"""CUDA C to machine code, through the disk cache. It needs no GPU."""

from __future__ import annotations

from cuda.bindings import nvrtc

from yuloh.compiler import cache


def compiled(source: str, architecture: int) -> bytes:
    """For a compute capability such as 90."""
    # A product and a sum round separately, so that a value is the same in every kernel that computes it.
    options = [f"--gpu-architecture=sm_{architecture}".encode(), b"--fmad=false"]
    return cache.cached((nvrtc.nvrtcVersion()[1:], options, source), lambda: _compile(source, options))


def _compile(source: str, options: list[bytes]) -> bytes:
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])
    try:
        if nvrtc.nvrtcCompileProgram(program, len(options), options)[0] != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
            nvrtc.nvrtcGetProgramLog(program, log)
            raise RuntimeError(f"NVRTC could not compile a kernel: {log.decode().strip()}")
        code = b" " * nvrtc.nvrtcGetCUBINSize(program)[1]
        nvrtc.nvrtcGetCUBIN(program, code)
        return code  # type: ignore[no-any-return]
    finally:
        nvrtc.nvrtcDestroyProgram(program)
