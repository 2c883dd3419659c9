"""What the tests use as a GPU where there is none."""

import importlib.util

import pyopencl as cl

from yuloh.compiler.grid import c_text
from yuloh.devices.opencl.device import OpenCLDevice


class StandIn(OpenCLDevice):
    """OpenCL runs each kernel, and NVRTC compiles its CUDA form if it is installed. Recordings are Python's."""

    recorded_bytes = 1 << 30
    options = (*OpenCLDevice.options, "-cl-opt-disable")  # compiling is nearly all of these tests' time

    def launchers(self, launches):
        if importlib.util.find_spec("cuda"):
            from yuloh.devices.cuda import nvrtc

            keys = {(each.program, len(each.buffers), len(each.words)) for each in launches}
            for program, *counts in keys - self._kernels.keys():
                assert nvrtc.compiled(c_text.render(program, c_text.CUDA, *counts), 90).startswith(b"\x7fELF")
        return super().launchers(launches)

    def record(self, steps, bases, prerequisites):
        """Each step runs as late as its prerequisites allow, so that one which is missing shows."""
        order = {}

        def visit(position):
            if position not in order:
                for earlier in prerequisites[position]:
                    visit(earlier)
                order[position] = steps[position]

        for position in reversed(range(len(steps))):
            visit(position)
        return lambda: [step(bases, 0) for step in order.values()]

    def copy_bytes(self, target, source, nbytes):
        (to, at), (whence, start) = self._place(target), self._place(source)
        cl.enqueue_copy(self._queue, to, whence, byte_count=nbytes, src_offset=start, dst_offset=at)
