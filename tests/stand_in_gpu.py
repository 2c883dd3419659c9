"""What the tests use as a GPU where there is none."""

import importlib.util

import pyopencl as cl

from yuloh.compiler.grid import c_text
from yuloh.devices.opencl.device import OpenCLDevice


def one_source(keys, dialect):
    """Several kernels in one text, since a compiler takes far longer to start than to compile one of them."""
    parts = []
    for number, (program, *counts) in enumerate(keys):
        *prelude, own = c_text.render(program, dialect, *counts).split("\n", dialect.prelude.count("\n") + 1)
        parts.append(own.replace(f" {program.name}(", f" kernel_{number}(", 1).replace("Arguments", f"Given{number}"))
    return "\n".join(prelude + parts)


class StandIn(OpenCLDevice):
    """OpenCL runs each kernel, and NVRTC compiles its CUDA form if it is installed. Recordings are Python's."""

    recorded_bytes = 1 << 30
    options = (*OpenCLDevice.options, "-cl-opt-disable")  # compiling is nearly all of these tests' time

    def launchers(self, launches):
        keys = dict.fromkeys((each.program, len(each.buffers), len(each.words)) for each in launches)
        if missing := [key for key in keys if key not in self._kernels]:
            if importlib.util.find_spec("cuda"):
                from yuloh.devices.cuda import nvrtc

                assert nvrtc.compiled(one_source(missing, c_text.CUDA), 90).startswith(b"\x7fELF")
            built = cl.Program(self._context, one_source(missing, self.dialect)).build(list(self.options))
            self._kernels.update({key: cl.Kernel(built, f"kernel_{n}") for n, key in enumerate(missing)})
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
