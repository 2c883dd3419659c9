"""A call's gradients as one prepared function, from what the tape saved to tensors, with no dispatch."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from yuloh.core.kernels import Kernel, Warming, compile_call, computing, deferring, define, quietly
from yuloh.core.spec import Spec
from yuloh.core.storage import Storage
from yuloh.core.tensor import Tensor

if TYPE_CHECKING:
    from yuloh.core.call import PreparedCall


def _as_transposed(array: np.ndarray) -> Storage:
    """The gradient of a transposed view is such a view too, so that it is transposed back with no copy."""
    owner = Storage(array.T)
    owner.pinned = True
    return owner.view(array)


_SCOPE = {"new": object.__new__, "quietly": quietly, "Tensor": Tensor, "Storage": Storage}
_SCOPE["as_transposed"] = _as_transposed
_LONGEST = 32  # operands or results; a longer call is not worth compiling a function for
_COMPUTED = -1


class Pullback(NamedTuple):
    """`run` takes a node's saved storage and its results' gradients. It returns None if ops must do the work."""

    run: Callable[[Any, dict[int, Tensor]], Sequence[Tensor | None] | None]
    kernel: Kernel | None = None


_BY_OPS = Pullback(lambda saved, grads: None)


def prepare(call: PreparedCall, saved: Sequence[int], given: Sequence[int], needs: tuple[bool, ...]) -> Pullback:
    """`saved` holds positions among the operands then the results, and `given` the results that have a gradient."""
    op, specs = call.op, (*call.operands, *call.results)
    if op.view or not op.fuse or not op.pure or op.on_tensors is not None or len(specs) > _LONGEST:
        return _BY_OPS
    given = sorted(given)
    tensors = [spec if position in saved else None for position, spec in enumerate(specs)]
    tensors += [spec if index in given else None for index, spec in enumerate(call.results)]
    attrs = {"operands": call.operands, "results": call.results, "many": call.many, "needs": needs}
    described = op.pullback, tuple(tensors), attrs | {"attrs": tuple(call.attrs.items())}
    compiled = compile_call(*described, call.device)
    if compiled is None or not (compiled.compute or compiled.kernel or Spec not in map(type, compiled.results)):
        return _BY_OPS
    if call.defers and (compiled.compute or compiled.kernel):
        compiled = deferring(described, compiled)
    sources = tuple([_COMPUTED if isinstance(result, Spec) else result for result in compiled.results])
    matrices = tuple([at for at in saved if at < len(sources) and compiled.kernel and specs[at].ndim == 2])  # type: ignore[union-attr]
    make = _maker(tuple(saved), tuple(given), len(specs), len(tensors), sources, compiled.compute is not None, matrices)
    run = make(compiled.compute or compiled.kernel, call.device, Warming(*described, compiled.kernel), *specs)
    return Pullback(run, compiled.kernel)


@functools.lru_cache(1024)
def _maker(
    saved: tuple[int, ...],
    given: tuple[int, ...],
    count: int,
    width: int,
    sources: tuple[Any, ...],
    on_host: bool,
    matrices: tuple[int, ...],
) -> Callable[..., Any]:
    """Each of `sources` is None for no gradient, `_COMPUTED`, or the position of the operand that passes through."""
    first_result, lines = len(sources), []
    if saved:
        lines.append("".join([f"_, s{at}, version{at}, past{at}, " for at in saved]) + "= saved")
    stale = [f"(s{at}.base or s{at}).version != version{at} or past{at}.copy is not None" for at in saved]
    for index in given:
        at, spec = count + index, f"spec{first_result + index}"
        lines += [f"x{at} = grads[{index}]", f"s{at} = x{at}._storage"]
        stale.append(f"x{at}._spec != {spec} or s{at}.device is not device")
    lines += [f"if {' or '.join(stale)}:", "    return None"]
    present = [*saved, *[count + index for index in given]]
    computed = [i for i, source in enumerate(sources) if source == _COMPUTED]
    if computed and on_host:
        lines += [f"r{i} = new(Storage)" for i in computed]
        arrays = ", ".join([f"s{at}.array" for at in present])
        lines += computing(", ".join([f"r{i}.array" for i in computed]), arrays)
        for i in [i for i in computed if i in matrices]:
            lines += [f"if s{i}.base is not None and r{i}.array.flags.fnc:", f"    r{i} = as_transposed(r{i}.array)"]
    elif computed:
        storages = ", ".join([f"s{at}" if at in present else "None" for at in range(width)])
        lines.append(f"[{', '.join([f'r{i}' for i in computed])}] = compute([{storages}])")
    returned = []
    for i, source in enumerate(sources):
        if source is None or source >= count:
            returned.append("None" if source is None else f"x{source}")
        else:
            storage = f"r{i}" if source == _COMPUTED else f"s{source}.copy()"
            lines += [f"y{i} = new(Tensor)", f"y{i}._storage = {storage}", f"y{i}._spec = spec{i}"]
            returned.append(f"y{i}")
    body = "\n        ".join([*lines, f"return ({', '.join(returned)},)"])
    parameters = ", ".join([f"spec{at}" for at in range(count)])
    head = f"def make(compute, device, warming, {parameters}):"
    names = ["compute", "device", "warming", *[f"spec{at}" for at in range(count) if f"spec{at}" in body]]
    settled = ", ".join([f"{name}={name}" for name in names])  # as in `wrappers`
    source = f"{head}\n    def run(saved, grads, {settled}):\n        {body}\n    return run"
    return define(source, _SCOPE)["make"]  # type: ignore[no-any-return]
