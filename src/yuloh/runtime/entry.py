"""A plan with no Python around it, for an eager call that has come often enough."""

from __future__ import annotations

import array as typed
import ctypes
import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from yuloh.compiler import jit
from yuloh.compiler.kernels.entry import ANY_STRIDE, Entry, Shared, entry_kernel
from yuloh.compiler.target import SCRATCH_BYTES
from yuloh.core.pool import POOL, SMALLEST_POOLED, aligned
from yuloh.devices.cpu import builtins, host
from yuloh.devices.cpu.threads import THREADS
from yuloh.runtime import timeline
from yuloh.runtime.native import NativePlan

Compute = Callable[..., Any]  # from arrays to one array, or to a sequence of several

_WORKSPACE_BYTES = SCRATCH_BYTES + (1 << 20)  # a plan that needs more does not notice Python's time
_BRIEF = 64 << 10  # bytes of operands and results, below which a plan keeps the GIL
_API = "PyTuple_New", "PyTuple_SetItem", "Py_IncRef", "Py_DecRef", "PyObject_Vectorcall"


@functools.cache
def _common() -> tuple[Compute, int, int]:
    """The builtin, the address of the `Shared` words, and that of the workspace's array."""
    api = [builtins.address_of(getattr(ctypes.pythonapi, name)) for name in _API]
    fields = 0, id(timeline.LISTENERS), THREADS.walk_address, id(np.ndarray), builtins.new_array_address(), *api
    shared, workspace = builtins.immortal((typed.array("q", Shared(*fields)), aligned(_WORKSPACE_BYTES)))
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=functools.partial(shared.__setitem__, 0, 0))
    code = jit.load(host.targets()["host"], entry_kernel, builtins.BYTES_AT, builtins.FIELDS_AT)
    return builtins.builtin(code), shared.buffer_info()[0], id(workspace)


def as_builtin(
    plan: NativePlan, arrays: Sequence[np.ndarray], in_python: Compute, on_other_strides: Compute
) -> Compute | None:
    """The plan, for operands laid out like `arrays`, or None if it needs Python to run."""
    given, made, stretch = len(arrays), len(plan.fresh), plan.sole_stretch
    if stretch is None or plan.workspace_bytes > _WORKSPACE_BYTES or plan.returned != tuple(range(given, given + made)):
        return None
    builtin, shared, workspace = _common()
    arguments = typed.array("q", [0, *map(id, stretch), workspace, *[0] * (given + made), *map(id, plan.constants)])
    words, held, total = list[int](), [plan, arguments, in_python, on_other_strides], 0
    for array in arrays:
        words.append(array.ndim)
        words += [ANY_STRIDE if size == 1 else stride for size, stride in zip(array.shape, array.strides)]
        total += array.nbytes
    for nbytes, shape, dtype, strides in plan.allocations:
        held.append(allocate := functools.partial(POOL.array, nbytes, shape, dtype, strides))
        words += [0 if nbytes < SMALLEST_POOLED else id(allocate), len(shape), id(dtype), *shape, *strides]
        total += nbytes
    context = THREADS.standing_context(plan.is_shared, keeps_gil=total < _BRIEF)
    head = Entry(shared, given, made, context, arguments.buffer_info()[0], id(in_python), id(on_other_strides))
    description = _Description(typed.array("q", [*head, *words]))
    description.held = held
    return functools.partial(builtin, description)


class _Description(bytes):
    held: list[Any]  # the objects whose addresses it has
