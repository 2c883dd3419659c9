"""A pytest plugin for `tools/platforms/arm`: the host's LLVM compiles for the emulated processor, 30 times as fast.

Kernels are still generated, linked and run under emulation. The emulated LLVM compiles those of child processes, and
one in `CHECKED` of the rest, which must come out the same.
"""

import os
import pickle
import subprocess
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

import llvmlite.binding as llvm
import pytest

from yuloh.compiler import jit
from yuloh.compiler.target import Target

CHECKED = 100


@pytest.fixture(autouse=True, scope="session")
def _host_llvm() -> Iterator[None]:
    emulated, owner = jit.machine_code, os.getpid()

    def machine_code(target: Target, text: str, is_tight: bool) -> bytes:
        if os.getpid() != owner:
            return emulated(target, text, is_tight)
        pickle.dump((target, text, is_tight), server.stdin)
        server.stdin.flush()
        code = pickle.load(server.stdout)
        if code is None or zlib.crc32(text.encode()) % CHECKED == 0:
            assert emulated(target, text, is_tight) == code
        return code

    command = [Path(sys.executable).with_name("host-python"), __file__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        jit.machine_code = machine_code
        yield
        jit.machine_code = emulated
        server.kill()


def serve() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    while sys.stdin.buffer.peek():
        try:
            code = jit.machine_code(*pickle.load(sys.stdin.buffer))
        except RuntimeError:
            code = None  # the emulated LLVM will raise it again
        pickle.dump(code, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve()
