"""Declaring inputs."""

from __future__ import annotations

from typing import Any

from paddle import static
from paddle.base.stages import program_recorder
from paddle.pir.recorder import name_clash
from paddle.static.mode import enable_static
from yuloh.core.dtypes import as_dtype
from yuloh.core.sizes import is_known
from yuloh.core.spec import Spec
from yuloh.core.tensor import Tensor


def data(name: str, shape: Any, dtype: Any = "float32", lod_level: int = 0) -> Tensor:
    """`paddle.static.data`, which enters static mode, and gives the same value again for the same name and shape."""
    if program_recorder() is None:
        enable_static()
    block = static.default_main_program().global_block()
    if not block.has_var(name):
        return static.data(name, shape, dtype, lod_level)
    first, wanted = block.var(name), Spec(tuple(-1 if size is None else size for size in shape), as_dtype(dtype))
    if Spec(tuple(size if is_known(size) else -1 for size in first.dims), first.dtype) != wanted:
        raise name_clash(name, first, wanted)
    return first
