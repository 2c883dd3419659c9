"""What dispatch needs from a kernel, and the NumPy kernels that every op can fall back on."""

from __future__ import annotations

import contextvars
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from yuloh.core.sizes import is_known
from yuloh.core.spec import Spec
from yuloh.core.storage import Into, Storage

if TYPE_CHECKING:
    from yuloh.core.op import Op


class Kernel(Protocol):
    """One op, made ready for operands of fixed specs."""

    def __call__(self, operands: list[Any], into: Into = None) -> list[Storage]:
        """Compute the results. Where it is safe, a result may be written straight to its storage in `into`."""


# Given a checked call, returns a tuned kernel, or None where NumPy serves better. `yuloh.runtime` installs it.
Tuner = Callable[["Op", tuple[Spec | None, ...], dict[str, Any], tuple[Spec, ...]], Kernel | None]

# NumPy 2 keeps its error state in a context variable, and entering a context costs a tenth of an `errstate`.
# NumPy 1 does not, so there the warning is filtered.
with np.errstate(all="ignore"):
    _QUIET = contextvars.copy_context()
warnings.filterwarnings("ignore", category=RuntimeWarning, module=r"yuloh\.")
quietly = _QUIET.copy


def run_reference(op: Op, arrays: list[Any], attrs: dict[str, Any], results: Sequence[Spec]) -> list[np.ndarray]:
    """Run a primitive's NumPy kernel, and hold what it returns to the shape rule's types."""
    given = arrays
    if op.widen:
        given = [x.astype(np.float32) if x is not None and _is_narrow(x.dtype) else x for x in arrays]
    returned = quietly().run(op.numpy, *given, **attrs)
    outputs = []
    for output, spec in zip(returned if isinstance(returned, (tuple, list)) else [returned], results, strict=True):
        array = np.asarray(output)
        if array.dtype != spec.dtype.numpy:
            array = quietly().run(array.astype, spec.dtype.numpy)
        elif not op.view and _is_borrowed(array, arrays):
            array = array.copy()
        assert array.shape == spec.shape or not is_known(*spec.shape), f"{op.name} gave {array.shape}, not {spec}"
        outputs.append(array)
    return outputs


def _is_narrow(dtype: np.dtype[Any]) -> bool:
    return dtype.itemsize < 4 and dtype.kind in "fV"


def _is_borrowed(array: np.ndarray, operands: list[Any]) -> bool:
    if array.base is None:
        return any(array is x for x in operands)
    return not array.flags.writeable or any(x is not None and np.may_share_memory(array, x) for x in operands)
