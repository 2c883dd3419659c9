"""Writing to a tensor, in eager mode and in a graph. Every in-place form is a pure op followed by one of these."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from yuloh.core import pending, tape, views
from yuloh.core.op import Op
from yuloh.core.registry import OPS
from yuloh.core.shapes_only import SymbolicStorage
from yuloh.core.sizes import Shape, provably_unequal
from yuloh.core.state import DEFERRING, STATE, UNTAPED, using
from yuloh.core.storage import Past, Storage
from yuloh.core.tensor import Tensor, wrap


def read_sizes(tensor: Tensor) -> Shape:
    """The elements of a small tensor as sizes: ints, or in a graph symbols for those that are not known yet."""
    if not tensor._storage.symbolic:
        return tuple(int(size) for size in tensor._storage.array.flat)
    if STATE.recorder is None:
        return tuple(tensor._storage.array)  # raises, as there is no graph left to ask
    return STATE.recorder.read_sizes(tensor)


def store(target: Tensor, value: Tensor) -> None:
    """Overwrite the data with `value`, of the same spec, unseen by autograd: as `set_value` and optimizers do.

    A backward pass that has yet to run still gets the old value.
    """
    if STATE.recorder is None and not target._storage.symbolic and value._storage is not target._storage:
        target._storage.preserve()
    _overwrite(target, value)


def _overwrite(target: Tensor, value: Tensor) -> None:
    if target._storage.symbolic:
        if (tell := getattr(STATE.recorder, "before_overwriting", None)) is not None:
            tell(target)
        _part_from_base(target)
        target._storage = value._storage if value._storage.symbolic else OPS["assign"](value)._storage
    elif STATE.recorder is not None:
        STATE.recorder.write(target, value)
    elif value._storage is not target._storage:
        target._storage.write(value._storage)


def update(op: Op, operands: Sequence[Tensor | None], targets: Sequence[Tensor | None], **attrs: Any) -> None:
    """`store` each result of `op` in its target, with no copy where the kernel can write there itself."""
    for target in targets if STATE.recorder is None else ():
        if target is not None:
            target._storage.preserve()
    if STATE.pending_updates is not None:
        STATE.pending_updates.append((op, operands, targets, attrs))
        return
    mode = DEFERRING if STATE.mode.settings.defers else UNTAPED
    call = None if STATE.recorder is not None or STATE.interceptors else op.prepared(mode, operands, attrs)
    if call is not None and call.kernel is not None and all(map(_is_on_host, (*operands, *targets))):
        into = [x if x is None else x._storage for x in targets]
        if pending.ON_HOST and not call.defers:
            for storage in filter(None, into):
                pending.before_write(storage)
        storages = call.kernel([x if x is None else x._storage for x in operands], into)
        results: Sequence[Tensor] = list(map(wrap, storages, call.results))
    else:
        with using(grad_enabled=False, autocast=None):
            returned = op(*operands, **attrs)
        results = [returned] if isinstance(returned, Tensor) else returned
    for target, result in zip(targets, results, strict=True):
        if target is not None:
            store(target, result)


def _is_on_host(x: Tensor | None) -> bool:
    return x is None or x._storage.device is None


def in_place(name: str, target: Tensor, compute: Callable[[Tensor], Tensor]) -> Tensor:
    """Write `compute(target)` to `target`. A gradient that reads the old value gets a copy of it."""
    check_writable(name, target)
    if not STATE.grad_enabled or target._storage.symbolic or not target.dtype.is_inexact:
        return write(name, target, compute(target))
    value = compute(target)
    if not value.stop_gradient:
        _preserve(value, target)
    return write(name, target, value)


def _preserve(value: Tensor, target: Tensor) -> None:
    """Repoint what the newest nodes behind `value` saved of `target`'s memory at copies."""
    owner = target._storage.owner
    floor = -1 if target._node is None else target._node.serial
    stack, seen = [value._node], set()
    while stack:
        node = stack.pop()
        if node is None or node in seen or node.serial <= floor:
            continue
        seen.add(node)
        stack += [edge[0] for edge in node.parents if edge is not None]
        if isinstance(node, tape.OpNode) and node.saved:
            node.save(
                (position, past.of(storage).copy(), 0, Past())
                if storage.owner is owner and version == owner.version
                else (position, storage, version, past)
                for position, storage, version, past in node.each_saved()
            )


def write(name: str, target: Tensor, value: Tensor) -> Tensor:
    """Make `target` hold `value` and take over its history. Aliases see the data, and the base of a view its history.

    A value of another shape or type cannot go in the same memory, so `target` then parts from its aliases.
    """
    check_writable(name, target)
    shapes = zip(target.dims, value.dims, strict=False)
    if target.dtype is not value.dtype or target.ndim != value.ndim or any(provably_unequal(*pair) for pair in shapes):
        return rebind(target, OPS["assign"](value))
    _refresh(target, value)
    origin = target._origin
    if origin is not None and target._storage.symbolic:
        through = getattr(STATE.recorder, "write_through", None)
        if through is not None and through(name, target, value):
            return target
    tracked = STATE.grad_enabled and not (target.stop_gradient and value.stop_gradient)
    if target._storage.symbolic:
        _overwrite(target, value)
    else:
        if origin is not None and tracked and STATE.recorder is None:
            _rewrite_base_history(origin, value)
        _overwrite(target, value)
        target._storage.owner.version += STATE.recorder is None
    if tracked and target._origin is None:
        _adopt_history(target, value)
    elif tracked:
        views.refresh(target)
    return target


def _refresh(*tensors: Tensor) -> None:
    for x in tensors:
        if x._origin is not None:
            views.refresh(x)


def is_plain_write(target: Tensor, value: Tensor) -> bool:
    """Whether writing part of `target` concerns nothing but its host memory: no graph, and no gradient.

    If so, it is ready to be written.
    """
    _refresh(target, value)
    untracked = not STATE.grad_enabled or (target.stop_gradient and value.stop_gradient)
    is_plain = untracked and STATE.recorder is None and type(target._storage) is Storage
    if is_plain and pending.ON_HOST:
        pending.before_write(target._storage)
    return is_plain


def write_out(target: Tensor, value: Tensor) -> Tensor:
    """Make `target` hold `value`, as `out=` does. Unlike `write`, this accepts a leaf, whose history it replaces."""
    if target._node is None or target._node.is_leaf:
        target._node, target.stop_gradient = None, True
    return write("out", target, value)


def version_of(x: Tensor) -> int:
    """How many in-place ops `x` has been through, counting those on its aliases."""
    return x._storage.owner.version + x._version_offset


def reset_version(x: Tensor) -> None:
    x._version_offset -= version_of(x)


def rebind(target: Tensor, value: Tensor) -> Tensor:
    """Make the object `target` be `value`, leaving its old memory to its aliases: as `reshape_` and `cast_` do."""
    origin = value._origin
    if origin is not None and origin[0] is target:
        # A tensor cannot be its own base, so a stand-in takes over what it was.
        base = wrap(target._storage, target._spec)
        base._node, base._index, base.stop_gradient = target._node, target._index, target.stop_gradient
        origin = views.origin_at(base, origin[1])
    version = version_of(target)
    target._storage, target._spec, target._origin = value._storage, value._spec, origin
    target._version_offset = version + 1 - target._storage.owner.version
    if STATE.grad_enabled:
        _adopt_history(target, value)
    return target


def check_writable(name: str, target: Tensor) -> None:
    if STATE.grad_enabled and not target.stop_gradient and STATE.recorder is None:
        if target._node is None or target._node.is_leaf:
            raise ValueError(
                f"{name}: a leaf tensor with stop_gradient=False cannot be changed in place; "
                "do it under paddle.no_grad(), or to a clone"
            )


def _part_from_base(target: Tensor) -> None:
    """A graph has no memory to alias, so after a write to a view its base may not be used again."""
    if target._origin is not None:
        base = target._origin[0]._storage
        assert isinstance(base, SymbolicStorage)
        base.overwritten = True
        target._origin = None


def _adopt_history(target: Tensor, value: Tensor) -> None:
    """As in Paddle, hooks and a retained gradient stay with the value that they were set on."""
    node = target._node
    if not value.stop_gradient:
        # The target gets a node of its own, so that its hooks and retained gradient are not those of `value`.
        tape.attach(target, (tape.Identity([tape.edge_of(value)]), 0))
    elif not target.stop_gradient and target.dtype.is_inexact and node is not None:
        tape.attach(target, (_Overwritten((node, target._index), target), 0))
    elif not target.dtype.is_inexact:
        target._node, target._index, target.stop_gradient = None, 0, True


class _Overwritten(tape.Node):
    """A value that a constant replaced: what made it gets a gradient of zero."""

    name = "overwritten"

    def __init__(self, edge: tape.Edge, target: Tensor) -> None:
        super().__init__([edge])
        self.spec = target._spec

    def backward(self, grads: dict[int, Tensor], needs: tuple[bool, ...]) -> Sequence[Tensor | None]:
        return [tape.zeros(self.spec)]


class _ViewWritten(tape.Node):
    """A base after a write to one of its views: the view's elements come from the value, and the rest as before."""

    name = "view_written"

    def __init__(self, parents: Sequence[tape.Edge | None], steps: Sequence[views.Step]) -> None:
        super().__init__(parents)
        self.steps = steps

    def backward(self, grads: dict[int, Tensor], needs: tuple[bool, ...]) -> Sequence[Tensor | None]:
        outside = OPS["assign"](grads[0])
        window = views.retrace(outside, self.steps)
        inside = OPS["assign"](window)
        write(self.name, window, tape.zeros(window._spec))
        return [outside if needs[0] else None, inside if needs[1] else None]


def _rewrite_base_history(origin: views.Origin, value: Tensor) -> None:
    base, steps = origin[:2]
    check_writable("a write through a view", base)
    parents = [None if x.stop_gradient else tape.edge_of(x) for x in (base, value)]
    rewritten = wrap(base._storage, base._spec)
    tape.attach(rewritten, (_ViewWritten(parents, steps), 0))
    _adopt_history(base, rewritten)
