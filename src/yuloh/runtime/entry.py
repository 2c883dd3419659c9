"""A small plan with no Python around it."""

from __future__ import annotations

import array as typed
import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from yuloh.compiler import jit
from yuloh.compiler.kernels.entry import Entry, entry_kernel
from yuloh.compiler.target import SCRATCH_BYTES
from yuloh.core.pool import aligned
from yuloh.devices.cpu import builtins, host
from yuloh.runtime.native import NativePlan

_ARENA_BYTES = 1 << 18
_API = "PyTuple_New", "PyTuple_SetItem", "Py_IncRef", "Py_DecRef", "PyObject_Vectorcall"


@functools.cache
def _workspace() -> int:
    """One serves them all, since each holds the GIL while it runs."""
    return int(builtins.immortal(aligned(SCRATCH_BYTES + _ARENA_BYTES)).ctypes.data)


def as_builtin(plan: NativePlan, arrays: Sequence[np.ndarray], otherwise: Callable[..., Any]) -> Any:
    """The plan as a `Compiled.compute`, for operands laid out like `arrays`, or None if it needs Python to run."""
    given, made = len(arrays), len(plan.fresh)
    if not plan.is_all_generated or plan.workspace_bytes > SCRATCH_BYTES + _ARENA_BYTES:
        return None
    if plan.returned != tuple(range(given, given + made)):
        return None
    bases = [_workspace(), *[0] * (given + made), *[constant.ctypes.data for constant in plan.constants]]
    table = typed.array("q", [bases[number] + offset for number, offset in plan.slots])
    slot_of = {number - 1: slot for slot, (number, _) in enumerate(plan.slots)}
    launches = plan.launches
    head = given, made, len(launches), table.buffer_info()[0], _workspace(), id(otherwise), id(np.ndarray)
    functions = [builtins.address_of(getattr(ctypes.pythonapi, name)) for name in _API]
    words = typed.array("q", Entry(*head, builtins.new_array_address(), *functions))
    for number, array in enumerate(arrays):
        words.extend([slot_of[number], array.ndim, *array.strides])
    for number, result in enumerate(plan.fresh, given):
        _, shape, dtype, strides = result.allocation
        words.extend([slot_of[number], len(shape), id(dtype), *shape, *strides])
    for function, start, tasks in launches:
        words.extend([function, plan.program.buffer_info()[0] + 8 * start, tasks])
    code = jit.load(host.targets()["host"], entry_kernel, builtins.BYTES_AT, builtins.FIELDS_AT)
    return builtins.builtin(code, words.tobytes(), (plan, table, otherwise))
