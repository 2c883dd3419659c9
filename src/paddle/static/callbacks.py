"""Operations that run Python while a Program runs."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from paddle.base.arguments import listed
from yuloh.core import mutation
from yuloh.core.op import primitive
from yuloh.core.sizes import is_known, provably_unequal, unknown
from yuloh.core.spec import Spec
from yuloh.core.state import using
from yuloh.core.tensor import Tensor


@primitive("py_func", pure=False)
def _call(*operands: Spec, func: Callable[..., Any], results: tuple[Spec, ...], backward: Any) -> list[Spec]:
    return list(results)


@_call.kernel
def _call_numpy(*arrays: np.ndarray, func: Callable[..., Any], results: tuple[Spec, ...], backward: Any) -> Any:
    with using(recorder=None):
        returned = listed(func(*[array.copy() for array in arrays]))
    outputs = [np.zeros(spec.shape) if x is None else np.array(x) for x, spec in zip(returned, results)]
    shapes = [x.shape for x in outputs]
    if len(outputs) != len(results) or any(
        len(shape) != spec.ndim or any(map(provably_unequal, shape, spec.shape)) for shape, spec in zip(shapes, results)
    ):
        raise ValueError(f"py_func: the function returned shapes {shapes}, but its outputs are declared as {results}")
    return outputs


@_call.gradient
def _call_vjp(grads: Any, *operands: Tensor, out: Any, func: Any, results: Any, backward: Any) -> Any:
    if backward is None:
        return [None] * len(operands)
    function, kept = backward
    given = [*itertools.compress([*operands, *out], kept), *[grad for grad in grads if grad is not None]]
    return _call(*given, func=function, results=tuple(x.spec for x in operands), backward=None)


def py_func(
    func: Callable[..., Any], x: Any, out: Any, backward_func: Any = None, skip_vars_in_backward_input: Any = None
) -> Any:
    """Call `func` on the arrays of `x` in each run. The values `out` declare its results, and then hold them.

    `backward_func` takes the inputs and outputs that are not skipped, then the outputs' gradients.
    """
    inputs, outputs, skipped = listed(x), listed(out), listed(skip_vars_in_backward_input)
    if not callable(func) or not all(isinstance(value, Tensor) for value in inputs + outputs):
        raise TypeError("py_func: needs a function, and values or lists of them for x and out")
    kept = tuple(not any(value is other for other in skipped) for value in inputs + outputs)
    specs = tuple(
        Spec(tuple(size if is_known(size) else unknown() for size in value.dims), value.dtype) for value in outputs
    )
    results = _call(*inputs, func=func, results=specs, backward=backward_func and (backward_func, kept))
    for value, result in zip(outputs, results):
        mutation.rebind(value, result)
    return out


class _Printer:
    def __init__(self, heading: str, limit: int, summarize: int, typed: bool, shaped: bool) -> None:
        self.heading, self.left, self.summarize, self.typed, self.shaped = heading, limit, summarize, typed, shaped

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if self.left:
            self.left -= 1
            shown = x.ravel() if self.summarize < 0 else x.ravel()[: self.summarize]
            facts = [f"shape: {list(x.shape)}"] * self.shaped + [f"dtype: {x.dtype}"] * self.typed + [f"data: {shown}"]
            print("\n  - ".join([self.heading, *facts]))
        return x


def Print(
    input: Tensor,
    first_n: int = -1,
    message: str | None = None,
    summarize: int = 20,
    print_tensor_name: bool = True,
    print_tensor_type: bool = True,
    print_tensor_shape: bool = True,
    print_tensor_layout: bool = True,
    print_tensor_lod: bool = True,
    print_phase: str = "both",
) -> Tensor:
    """`input`, printed in the first `first_n` runs or in all. The phase "backward" prints its gradient."""
    if not isinstance(input, Tensor) or print_phase.lower() not in ("forward", "backward", "both"):
        raise TypeError(
            f"Print: needs a value and 'forward', 'backward' or 'both', not {type(input).__name__} and {print_phase!r}"
        )

    def printer(phase: str, suffix: str) -> Callable[[np.ndarray], np.ndarray]:
        heading = " ".join([message or "", f"Variable: {input.name}{suffix}" * print_tensor_name]).strip()
        limit = first_n if print_phase.lower() in (phase, "both") else 0
        return _Printer(heading, limit, summarize, print_tensor_type, print_tensor_shape)

    backward = printer("backward", "@GRAD"), (False, False)
    return _call(input, func=printer("forward", ""), results=(input.spec,), backward=backward)[0]
