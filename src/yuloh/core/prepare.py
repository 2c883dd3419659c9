"""Preparing a call: each decision that its key settles is taken once, and leaves a function that only does the work."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from yuloh.core import routing, views, wrappers
from yuloh.core.call import (
    CALLS,
    PreparedCall,
    as_operand,
    checked,
    converted,
    has_sequences,
    wants_gradient,
)
from yuloh.core.dtypes import as_dtype
from yuloh.core.kernels import Compiled, compile_call, deferring, is_huge, is_small, numpy_function, run_reference
from yuloh.core.sizes import is_known
from yuloh.core.spec import Spec
from yuloh.core.state import STATE, UNTAPED, Autocast, Interceptor, Mode, Substitutes, using
from yuloh.core.storage import Storage
from yuloh.core.tensor import Tensor

if TYPE_CHECKING:
    from yuloh.core.op import Op

_FLOATS = (float, complex, np.inexact)


def find(op: Op, mode: Mode, key: tuple[Hashable, ...], operands: Sequence[Any], attrs: dict[str, Any]) -> PreparedCall:
    """The call for a key that is not among the recent ones."""
    for value in attrs.values():
        if isinstance(value, Tensor):  # its value may change, so nothing is kept
            return _prepare(op, mode, operands, attrs)
        if isinstance(value, _FLOATS) and value == 0:  # -0.0 equals 0.0, but gives other results
            key += ("-" in str(value),)
    return CALLS.get(key) or CALLS.put(key, _prepare(op, mode, operands, attrs))


def _indirect(op: Op, attrs: dict[str, Any], run: Callable[..., Any], is_direct: bool = False) -> PreparedCall:
    """A call that hands its operands on to another."""
    call = PreparedCall(op, (), attrs)
    call.run, call.is_direct = run, is_direct
    return call


def _prepare(op: Op, mode: Mode, operands: Sequence[Any], attrs: dict[str, Any]) -> PreparedCall:
    settings = mode.settings
    if has_sequences(op, operands):
        return _indirect(op, attrs, lambda *given: op(*map(as_operand, given), **attrs))
    if isinstance(settings.autocast, Substitutes):
        call = settings.autocast.of(op).prepared(mode.but(autocast=None), operands, attrs)
        return call if call.is_direct else _indirect(op, attrs, functools.partial(_without_autocast, call))
    if settings.autocast is not None:
        return _under_autocast(op, mode.but(autocast=None), settings.autocast, attrs)
    if settings.interceptors:
        proceed = functools.partial(_intercepted, settings.interceptors, mode.but(interceptors=()))
        return _indirect(op, attrs, lambda *given: proceed(op, given, attrs))
    if not settings.has_devices:
        return on_device(op, mode, None, operands, attrs)
    device, is_mixed, is_free = routing.placement(op, operands, attrs)
    call = on_device(op, mode, device, operands, attrs)
    if is_mixed or is_free:
        call.run = routing.placing(call.run, device, is_mixed, is_free)
    return call


def _without_autocast(call: PreparedCall, *operands: Any) -> Any:
    with using(autocast=None):
        return call.run(*operands)


def _under_autocast(op: Op, plain: Mode, autocast: Autocast, attrs: dict[str, Any]) -> PreparedCall:
    def run(*operands: Any) -> Any:
        given = autocast(op, operands)
        if outer.inner is None:  # the key settles it, but only the converted operands can name it
            outer.inner = op.prepared(plain, given, attrs)
        return outer.inner.run(*given) if outer.inner.is_direct else _without_autocast(outer.inner, *given)

    outer = _indirect(op, attrs, run)
    return outer


def _intercepted(
    interceptors: Sequence[Interceptor], plain: Mode, op: Op, operands: Sequence[Any], attrs: dict[str, Any]
) -> Any:
    if not interceptors:
        return op.prepared(plain, operands, attrs).run(*operands)
    return interceptors[0](op, operands, attrs, functools.partial(_intercepted, interceptors[1:], plain))


def on_device(op: Op, mode: Mode, device: Any, operands: Sequence[Any], attrs: dict[str, Any]) -> PreparedCall:
    """The call on a device, or with None on the host, wherever its operands are."""
    specs, wanted = checked(op, operands)
    call = PreparedCall(op, specs, attrs, device)
    call.run = _runner(call, mode)
    if wanted is None:
        return call
    outer = _indirect(op, attrs, _converting(op, call.run, operands, wanted), call.is_direct)
    outer.inner = call
    return outer


def _converting(op: Op, run: Callable[..., Any], operands: Sequence[Any], wanted: list[Any]) -> Callable[..., Any]:
    """`run`, after promotion. Where a primitive meets the same number again, it keeps its tensor."""
    numbers = [position for position, x in enumerate(operands) if not isinstance(x, Tensor)]
    casts = any(isinstance(x, Tensor) and x.dtype is not dtype for x, dtype in zip(operands, wanted))
    if casts or len(numbers) != 1 or op.body is not None:
        return lambda *given: run(*converted(op, given, wanted))
    (position,), last = numbers, (None, None)

    def with_number(*given: Any) -> Any:
        nonlocal last
        number, tensor = last
        tensors = [*given]
        if (new := tensors[position]) is not number and not (type(new) is float and new == number != 0):  # -0.0 == 0.0
            last = number, tensor = given[position], converted(op, given, wanted)[position]
        tensors[position] = tensor
        return run(*tensors)

    return with_number


def _runner(call: PreparedCall, mode: Mode) -> Callable[..., Any]:
    op, settings = call.op, mode.settings
    is_constant = not any(isinstance(value, Tensor) for value in call.attrs.values())
    compiled = _compiled(call) if is_constant else None
    if compiled is not None:
        call.results, call.many, call.kernel = compiled.results, compiled.many, compiled.kernel
        call.pullbacks = None if settings.packs else {}
        if compiled.compute is not None or compiled.kernel is not None:
            # Only generated code gains by a derived gradient, which computes the results again.
            is_whole = op.body is None or op.vjp is not None or op.derives or compiled.kernel is not None
            if call.device is None and (settings.defers or _starts_recording(call, mode)):
                immediate, compiled = compiled, deferring((op, call.operands, call.attrs), compiled)
                call.kernel, call.defers = compiled.kernel, compiled is not immediate
            run = wrappers.forward(call, compiled.compute, settings.grad_enabled and is_whole)
            call.is_direct = op.on_tensors is None and (is_whole or not settings.grad_enabled)
            if is_whole or not settings.grad_enabled:
                return run
            return lambda *operands: call.run_parts(*operands) if wants_gradient(operands) else run(*operands)
    if op.body is not None:
        return call.run_parts
    if not call.results:
        call.infer()
    return functools.partial(_computed, call)


def _starts_recording(call: PreparedCall, mode: Mode) -> bool:
    """A recording may never have to hold a huge result, as attention's scores are. A gradient would keep it anyway."""
    return mode.is_plain and mode is not UNTAPED and is_huge(call.op, call.operands, call.results)


def _compiled(call: PreparedCall) -> Compiled | None:
    """What is known of the call before it runs: nothing, if a size depends on the data."""
    op, device = call.op, call.device
    if op.body is not None and op.staged is None:
        return compile_call(op, call.operands, call.attrs, device) if op.fuse and op.pure else None
    if device is None and op.pure and not op.view and not is_small(call.operands):
        compiled = compile_call(op, call.operands, call.attrs, None)
        if compiled is not None and compiled.kernel is not None:
            return compiled
    call.infer()
    results = call.results
    if not all(is_known(*spec.shape) for spec in results):
        return None
    if device is not None:
        compiled = compile_call(op, call.operands, call.attrs, device) if op.pure and op.body is None else None
        return compiled or Compiled(results, call.many)
    if op.pure and not op.view and any(call.operands) and is_small(call.operands) and not is_small(results):
        compiled = compile_call(op, call.operands, call.attrs, None)
        if compiled is not None and compiled.kernel is not None:
            return compiled
    if op.on_tensors is not None or not op.pure or (op.view and call.many):
        return Compiled(results, call.many)
    return Compiled(results, call.many, numpy_function(op, call.operands, call.attrs, results))


def _computed(call: PreparedCall, *operands: Any) -> Any:
    """Run a primitive with no prepared kernel: one with effects, with sizes that depend on data, or of a plug-in."""
    op, attrs, is_taped = call.op, call.attrs, wants_gradient(operands)
    if call.device is not None:
        outputs = routing.compute(call.device, op, operands, attrs, call.results)
        storages, specs = [out._storage for out in outputs], [out._spec for out in outputs]
    elif op.view:
        return call.finish(operands, views.take(op, operands[0], attrs, call.results), is_taped)
    else:
        arrays = run_reference(op, [x if x is None else x._storage.array for x in operands], attrs, call.results)
        storages, specs = list(map(Storage, arrays)), [Spec(array.shape, as_dtype(array.dtype)) for array in arrays]
    if not all(is_known(*spec.shape) for spec in call.results):
        call = call.with_results(specs, call.many)
    return call.finish(operands, storages, is_taped)


def recorded(op: Op, operands: Sequence[Any], attrs: dict[str, Any]) -> Any:
    """Check a call, and hand it to the thread's recorder."""
    recorder, autocast = STATE.recorder, STATE.autocast
    assert recorder is not None
    if autocast is not None:
        with using(autocast=None):
            if isinstance(autocast, Substitutes):
                return recorded(autocast.of(op), operands, attrs)
            return recorded(op, autocast(op, operands), attrs)
    if has_sequences(op, operands):
        operands = list(map(as_operand, operands))
    is_taped = wants_gradient(operands)
    specs, wanted = checked(op, operands)
    call = PreparedCall(op, specs, attrs)
    if wanted is not None:
        operands = converted(op, operands, wanted)
    if op.body is not None and recorder.expands(op):
        return call.run_parts(*operands)
    call.infer()
    return call.finish(operands, recorder.record(op, operands, attrs, call.results), is_taped)
