"""What dispatch needs from a kernel, and the NumPy kernels that every op can fall back on."""

from __future__ import annotations

import contextvars
import functools
import math
import pkgutil
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from yuloh.core.kinds import Product
from yuloh.core.pool import POOL
from yuloh.core.sizes import is_known
from yuloh.core.spec import Spec
from yuloh.core.storage import Into, Storage

if TYPE_CHECKING:
    from yuloh.core.op import Op


# No op on tensors smaller than this is large, so a primitive's small calls are settled without being traced.
_SMALL = 1 << 10
HUGE = 64 << 20  # bytes
HOT = 2048  # runs, after which a small call is worth loading a kernel for
WARM = 10  # runs of one that has a kernel, whose Python has by then cost as much as making a builtin
_ROOMY = 16 << 20  # bytes of results, for which NumPy's allocation should not come on top of the pool's idle blocks


class Kernel(Protocol):
    """Generated code for one op, made ready for operands of fixed specs."""

    @property
    def nbytes(self) -> int:
        """What its plans take."""

    def __call__(self, operands: list[Any], into: Into = None) -> list[Storage]:
        """Compute the results. Where it is safe, a result may be written straight to its storage in `into`."""


class Compiled(NamedTuple):
    """A function of tensors, at fixed specs. With neither `compute` nor `kernel`, it must run as its ops."""

    # Each is a spec. A gradient may also be None, or the position of the operand that it is: those are not computed.
    results: tuple[Any, ...]
    many: bool
    compute: Callable[..., Any] | None = None  # on the host: from the arrays to one array, or to a sequence of several
    kernel: Kernel | None = None


def compile_call(
    function: Callable[..., Any], operands: tuple[Spec | None, ...], attrs: dict[str, Any], device: Any
) -> Compiled | None:
    """Compile an op or its pullback. None says that data decides a size."""
    return _runtime("compile_call")(function, operands, attrs, device)  # type: ignore[no-any-return]


def deferring(call: tuple[Any, ...], compiled: Compiled) -> Compiled:
    """What records a call on the host, if it can wait. `call` is a function, its specs and attributes."""
    return _runtime("deferring")(*call, compiled) or compiled


class Warming:
    """Counts the runs of a call's `compute` on the host. After many, `hot` may hold a builtin to use instead."""

    __slots__ = ("attrs", "due", "function", "hot", "kernel", "operands")

    def __init__(self, function: Any, operands: tuple[Spec | None, ...], attrs: dict[str, Any], kernel: Any) -> None:
        self.function, self.operands, self.attrs, self.kernel = function, operands, attrs, kernel
        self.due = HOT if kernel is None else WARM
        self.hot: Callable[..., Any] | None = None

    def compile(self, compute: Callable[..., Any], *arrays: np.ndarray) -> None:
        if getattr(sys, "_is_gil_enabled", lambda: True)():
            call = self.function, self.operands, self.attrs, self.kernel
            self.hot = _runtime("compile_hot")(*call, lambda *arrays: quietly().run(compute, *arrays), *arrays)


def computing(targets: str, arrays: str, is_quiet: bool = False) -> list[str]:
    """Source that assigns what `compute` gives, and counts in a `Warming` that is named `warming`."""
    return [
        "hot = warming.hot",
        "if hot is None:",
        f"    {targets} = {'compute(' if is_quiet else 'quietly().run(compute, '}{arrays})",
        "    warming.due = due = warming.due - 1",
        "    if due == 0:",
        f"        warming.compile(compute, {arrays})",
        "else:",
        f"    {targets} = hot({arrays})",
    ]


@functools.cache
def _runtime(name: str) -> Callable[..., Any]:
    """The runtime is built on this layer, so it is found by name, when first needed."""
    return pkgutil.resolve_name(f"yuloh.runtime.eager:{name}")  # type: ignore[no-any-return]


def is_small(specs: Sequence[Spec | None]) -> bool:
    return all(spec is None or math.prod(spec.shape) < _SMALL for spec in specs)


def is_huge(op: Any, operands: Sequence[Spec | None], results: Sequence[Spec]) -> bool:
    """Whether a call multiplies stacks of matrices into one that is many times their size, and large."""
    if not isinstance(getattr(op, "kind", None), Product) or any(x is None or x.ndim < 3 for x in operands):
        return False
    size = results[0].size
    return bool(size * results[0].dtype.itemsize >= HUGE and size >= 4 * sum([x.size for x in operands if x]))


def define(source: str, scope: dict[str, Any]) -> dict[str, Any]:
    """Run Python that the engine has written, and return its names."""
    names = {"__name__": __name__, **scope}
    exec(compile(source, "<yuloh>", "exec"), names)
    return names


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
    return _held_to(op, quietly().run(op.numpy, *given, **attrs), arrays, results)


def _held_to(op: Op, returned: Any, arrays: Sequence[Any], results: Sequence[Spec]) -> list[np.ndarray]:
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


def numpy_function(
    op: Op, operands: Sequence[Spec | None], attrs: dict[str, Any], results: Sequence[Spec]
) -> Callable[..., Any]:
    """`run_reference` for one call, in the form of `Compiled.compute`, with only the checks that this call needs."""
    function = _checked_function(op, operands, attrs, results)
    nbytes = 0 if op.view else sum([math.prod(spec.shape) * spec.dtype.itemsize for spec in results])
    return function if nbytes < _ROOMY else functools.partial(_with_room, nbytes, function)


def _with_room(nbytes: int, function: Callable[..., Any], *arrays: np.ndarray) -> Any:
    POOL.make_room(nbytes)
    return function(*arrays)


def _checked_function(
    op: Op, operands: Sequence[Spec | None], attrs: dict[str, Any], results: Sequence[Spec]
) -> Callable[..., Any]:
    widens = op.widen and any(spec is not None and spec.dtype.is_narrow for spec in operands)
    if len(results) != 1 or None in operands or widens:
        return functools.partial(_with_gaps, op, operands, attrs, results)
    function = op.staged(**attrs) if op.staged else functools.partial(op.numpy, **attrs) if attrs else op.numpy
    shape, dtype = results[0].shape, results[0].dtype.numpy
    if op.view or op.staged or (shape and _is_plain_ufunc(op, operands, results[0])):
        return function

    def compute(*arrays: np.ndarray) -> np.ndarray:
        array = function(*arrays)
        if type(array) is np.ndarray and array.dtype is dtype and array.base is None and array.shape == shape:
            for x in arrays:
                if x is array:
                    return array.copy()
            return array
        return _held_to(op, array, arrays, results)[0]

    return compute


def _is_plain_ufunc(op: Op, operands: Sequence[Any], result: Spec) -> bool:
    """Whether the kernel is a ufunc that gives a new array of the shape rule's type, unless that is 0-d."""
    dtype = operands[0].dtype if operands else None
    if not isinstance(op.numpy, np.ufunc) or dtype is None or operands[-1].dtype is not dtype or dtype.is_narrow:
        return False
    return f"{dtype.numpy.char * len(operands)}->{result.dtype.numpy.char}" in _loops(op.numpy)


@functools.cache
def _loops(ufunc: np.ufunc) -> frozenset[str]:
    return frozenset(ufunc.types)


def _with_gaps(
    op: Op, operands: Sequence[Spec | None], attrs: dict[str, Any], results: Sequence[Spec], *arrays: np.ndarray
) -> Any:
    given = iter(arrays)
    outputs = run_reference(op, [spec and next(given) for spec in operands], attrs, results)
    return outputs[0] if len(outputs) == 1 else outputs


def _is_narrow(dtype: np.dtype[Any]) -> bool:
    return dtype.itemsize < 4 and dtype.kind in "fV"


def _is_borrowed(array: np.ndarray, operands: Sequence[Any]) -> bool:
    if array.base is None:
        return any(array is x for x in operands)
    return not array.flags.writeable or any(x is not None and np.may_share_memory(array, x) for x in operands)
