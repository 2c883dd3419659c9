"""The Python around a kernel, written out for one form of call, so that it has no loop and tests only what can vary.

It does what `PreparedCall.finish`, `tape.record` and `views.mark` do for any call. The source holds only names made
here: kernels, specs and attributes reach it as objects.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from yuloh.core import tape, views
from yuloh.core.call import PreparedCall, wants_gradient
from yuloh.core.kernels import Warming, computing, define, quietly
from yuloh.core.storage import Past, Storage
from yuloh.core.tensor import Tensor

_LONGEST = 16  # operands or results; a longer call is not worth compiling a function for
_SCOPE = {
    "new": object.__new__,
    "quietly": quietly,
    "Past": Past,
    "Tensor": Tensor,
    "Storage": Storage,
    "OpNode": tape.OpNode,
    "refresh": views.refresh,
    "edge_of": tape.edge_of,
    "serials": tape.SERIALS,
    "overlap": np.may_share_memory,
}


class _Form(NamedTuple):
    present: tuple[bool, ...]  # for each operand
    results: int
    many: bool
    on_host: bool
    is_quiet: bool  # NumPy has nothing to warn of
    view: bool
    is_always_view: bool
    marks: bool  # the result is a view that follows writes to its base
    saves: tuple[bool, ...] | None  # for each operand, then for the results; None if nothing is taped


def forward(call: PreparedCall, compute: Callable[..., Any] | None, tapes: bool) -> Callable[..., Any]:
    """A function of the call's operands. It runs `compute` on their arrays, or else the kernel on their storage."""
    op, count = call.op, len(call.operands)
    tapes = tapes and op.differentiable
    is_usual = not tapes or (call.pullbacks is not None and all(spec.dtype.is_inexact for spec in call.results))
    if not is_usual or count > _LONGEST or not 0 < len(call.results) <= _LONGEST:
        return functools.partial(_general, call, compute)
    present = tuple([spec is not None for spec in call.operands])
    saves = (*op.reads.operands(count), op.reads.out) if tapes else None
    marks = op.view and op.differentiable
    kernel = compute is not None, op.staged is not None, op.view, op.is_always_view
    form = present, len(call.results), call.many, *kernel, marks, saves
    steps = ((op, tuple(call.attrs.items()), None),) if op.view else ()
    warming = None if op.view or compute is None else Warming(op, call.operands, call.attrs, call.kernel)
    run = compute or call.kernel.__call__  # type: ignore[operator]  # a method is entered faster than its object
    return _forward_maker(form)(call, run, steps, warming, *call.results)  # type: ignore[no-any-return]


def _general(call: PreparedCall, compute: Callable[..., Any] | None, *operands: Any) -> Any:
    is_taped = wants_gradient(operands)
    if call.op.view and compute is not None:
        storages = views.take(call.op, operands[0], call.attrs, call.results)
    elif compute is not None:
        arrays = quietly().run(compute, *[x._storage.array for x in operands if x is not None])
        storages = list(map(Storage, [arrays] if len(call.results) == 1 else arrays))
    else:
        assert call.kernel is not None
        storages = call.kernel([x if x is None else x._storage for x in operands])
    return call.finish(operands, storages, is_taped)


@functools.lru_cache(1024)
def _forward_maker(fields: tuple[Any, ...]) -> Callable[..., Any]:
    form = _Form(*fields)
    given, made = [i for i, present in enumerate(form.present) if present], range(form.results)
    lines = [f"s{i} = x{i}._storage" for i in given]
    lines += (
        _on_device(form)
        if not form.on_host
        else _viewed(form.is_always_view)
        if form.view
        else _on_host(given, form.results, form.is_quiet)
    )
    for i in made:
        lines += [f"y{i} = new(Tensor)", f"y{i}._storage = r{i}", f"y{i}._spec = spec{i}"]
    if form.saves is not None:
        lines += _taped(form, given)
    if form.marks:
        lines += _marked()
    lines.append(f"return {_listed('y{}', made) if form.many else 'y0'}")
    # As defaults these are one object for the garbage collector to visit, where a closure has one for each.
    settled = f"call=call, compute=compute, steps=steps, warming=warming, {_listed('spec{0}=spec{0}', made)}"
    function = _function("run", _listed("x{}", range(len(form.present))) + settled, lines)
    source = _function(
        "make",
        f"call, compute, steps, warming, {_listed('spec{}', made)}",
        [*function, "return run"],
    )
    return define("\n".join(source), _SCOPE)["make"]  # type: ignore[no-any-return]


def _function(name: str, parameters: str, body: list[str]) -> list[str]:
    return [f"def {name}({parameters}):", *_indented(body)]


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _listed(pattern: str, numbers: Any) -> str:
    return "".join([f"{pattern.format(number)}, " for number in numbers])


def _on_host(given: list[int], results: int, is_quiet: bool) -> list[str]:
    targets = "r0.array" if results == 1 else _listed("r{}.array", range(results))
    return [
        *[f"r{i} = new(Storage)" for i in range(results)],
        *computing(targets, _listed("s{}.array", given), is_quiet),
    ]


def _viewed(is_always_view: bool) -> list[str]:
    """A view primitive may have had to copy, as `reshape` does on a transposed tensor."""
    lines = [
        "owner = s0.base",
        "source = s0.array if owner is not None or s0.pinned else s0.pin()",
        "r0 = new(Storage)",
        "r0.array = array = compute(source)",
    ]
    if is_always_view:
        return [*lines, "r0.base = owner = owner or s0"]
    return [
        *lines,
        "memory = array.base",
        "if memory is source or (memory is source.base and memory is not None) or overlap(array, source):",
        "    r0.base = owner = owner or s0",
        "else:",
        "    owner = None",
    ]


def _on_device(form: _Form) -> list[str]:
    operands = ", ".join([f"s{i}" if present else "None" for i, present in enumerate(form.present)])
    return [f"{_listed('r{}', range(form.results))} = compute([{operands}])", *["owner = r0.base"] * form.marks]


def _taped(form: _Form, given: list[int]) -> list[str]:
    assert form.saves is not None
    count = len(form.present)
    lines = []
    for i in given:
        lines += [f"if x{i}._origin is not None:", f"    refresh(x{i})"]
        lines += [f"if x{i}.stop_gradient:", f"    e{i} = None", "else:", f"    e{i} = x{i}._node"]
        lines += [f"    e{i} = edge_of(x{i}) if e{i} is None else (e{i}, x{i}._index)"]
    saved = [f"{i}, s{i}, (s{i}.base or s{i}).version, s{i}.past or s{i}.saved(), " for i in given if form.saves[i]]
    record = []
    for i in range(form.results * form.saves[-1]):
        is_new = form.on_host and not form.view
        record += [f"r{i}.past = past{i} = Past()" if is_new else f"past{i} = r{i}.saved()"]
        saved += [f"{count + i}, r{i}, {0 if is_new else f'r{i}.owner.version'}, past{i}, "]
    record += ["node = OpNode()", "node.call = call", "node.serial = next(serials)"]
    record += [f"node.parents = ({''.join([f'e{i}, ' if i in given else 'None, ' for i in range(count)])})"]
    needs = "".join([f"e{i} is not None, " if i in given else "False, " for i in range(count)])
    record += [f"node.needs = {form.present} if {' and '.join([f'e{i}' for i in given]) or 'True'} else ({needs})"]
    record += [f"node.saved = ({''.join(saved)})"]
    for i in range(form.results):
        record += [f"y{i}._node = node", f"y{i}.stop_gradient = False", *[f"y{i}._index = {i}"] * (i > 0)]
    return [*lines, f"if {' or '.join([f'e{i}' for i in given]) or 'False'}:", *_indented(record)]


def _marked() -> list[str]:
    return [
        "if owner is not None:",
        "    origin = x0._origin",
        "    if origin is not None and (origin[0]._storage is not origin[3] or origin[0]._node is not origin[2]):",
        "        refresh(x0)",
        "        origin = x0._origin",
        "    if origin is None:",
        "        y0._origin = x0, steps, x0._node, s0",
        "    else:",
        "        y0._origin = origin[0], origin[1] + steps, origin[2], origin[3]",
    ]
