"""How an eager op reaches the device that its operands are on."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from yuloh.core import plugins
from yuloh.core.device_memory import DeviceStorage
from yuloh.core.kernels import run_reference
from yuloh.core.kinds import Source
from yuloh.core.plugins import Device, moved, storage_on
from yuloh.core.sizes import is_known
from yuloh.core.spec import Spec
from yuloh.core.state import using
from yuloh.core.tensor import Tensor, from_array, wrap

if TYPE_CHECKING:
    from yuloh.core.op import Op

# From this many elements, a source makes its result on the current device. Smaller results start on the host.
_LEAST_MADE = 4096

_warned: set[tuple[str, str]] = set()


def device_of(name: str, tensors: Sequence[Tensor]) -> Device | None:
    """A 0-d tensor on the host, like one that has no place yet, joins the others. As in Paddle, any joins a GPU's."""
    if len(found := {x._storage.device for x in tensors}) == 1:
        return found.pop()  # type: ignore[no-any-return]
    found = {x._storage.device for x in tensors if not x._storage.unplaced and (x.ndim or x._storage.device)}
    if len(found) == 2 and None in found and any(each and each.kind == "gpu" for each in found):
        found.remove(None)
    if len(found) > 1:
        listed = ", ".join(
            f"{x._spec} on {((d := x._storage.device) and f'{d.kind}:{d.index}') or 'cpu'}" for x in tensors
        )
        raise ValueError(f"{name}: the operands are on different devices ({listed}); move them with Tensor.to")
    return found.pop() if found else next((x._storage.device for x in tensors if x._storage.device), None)


def placement(op: Op, operands: Sequence[Any], attrs: dict[str, Any]) -> tuple[Device | None, bool, bool]:
    """Where a call runs, whether its operands are in several places, and whether they are all free to be anywhere."""
    tensors = [x for x in operands if isinstance(x, Tensor)]
    is_mixed = len({x._storage.device for x in tensors}) > 1
    chosen = device_of(op.name, tensors) if tensors else None
    if chosen is None and isinstance(op.kind, Source) and (current := plugins.current) is not None and current._plans:
        chosen = current if math.prod(attrs.get("shape", [attrs.get("size")])) >= _LEAST_MADE else None
    return chosen, is_mixed, all(x._storage.unplaced for x in tensors)


def placing(run: Callable[..., Any], device: Device | None, is_mixed: bool, is_free: bool) -> Callable[..., Any]:
    """`run`, with mixed operands first brought to `device`, and the results of free ones left free."""

    def placed(*operands: Any) -> Any:
        given: Sequence[Any] = operands
        if is_mixed:  # A gradient must find its way back, and the host reads only its own memory.
            given = [
                moved(x, device, keeps_free=True) if isinstance(x, Tensor) and not (device and x.stop_gradient) else x
                for x in operands
            ]
        returned = run(*given)
        if is_free:
            for out in [returned] if isinstance(returned, Tensor) else returned:
                out._storage.unplaced = True
        return returned

    return placed


def compute(on: Any, op: Op, operands: Sequence[Any], attrs: dict[str, Any], results: Sequence[Spec]) -> list[Tensor]:
    """The results of a primitive that a device has no plan for."""
    if not isinstance(on, Device):  # the meshes of several ranks
        return on.compute(op, operands, attrs, results)  # type: ignore[no-any-return]
    if op.view:
        return [wrap(operands[0]._storage.viewed(op, attrs, spec), spec) for spec in results]
    if not on._plans and all(is_known(*spec.shape) for spec in results):
        inputs: list[Any] = [x if x is None else storage_on(on, x) for x in operands]
        outputs = [DeviceStorage.empty(on, spec) for spec in results]
        if on.run(op.name, [x and x.memory for x in inputs], attrs, [x.memory for x in outputs]):
            return list(map(wrap, outputs, results))
    return without_kernel(on, op, operands, attrs, results)


def without_kernel(
    on: Device, op: Op, operands: Sequence[Any], attrs: dict[str, Any], results: Sequence[Spec]
) -> list[Tensor]:
    """A primitive's results: from the ops that it runs, from the device's array library, or else from the host."""
    if op.on_tensors is not None:
        with using(recorder=None, grad_enabled=False, autocast=None):
            return [wrap(storage_on(on, x).copy(), x._spec) for x in op.on_tensors(*operands, **attrs)]
    found = on._by_library(op, operands, attrs, results)
    if found is not None:
        return found
    if (on.kind, op.name) not in _warned:
        _warned.add((on.kind, op.name))
        warnings.warn(f"{on.kind} has no kernel for this call of {op.name}, so it runs on the host", stacklevel=2)
    arrays = run_reference(op, [x if x is None else np.array(x._storage.array) for x in operands], attrs, results)
    return [moved(from_array(array), on) for array in arrays]
