"""The recorders of traces: for a graph that runs in the place of its function, and for one that is exported."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

from yuloh.capture.calls import is_symbolic
from yuloh.capture.jumps import RESULT
from yuloh.capture.slots import ABSENT, Unrepeatable
from yuloh.core import mutation, views
from yuloh.core.dtypes import int64
from yuloh.core.op import Op
from yuloh.core.spec import Spec
from yuloh.core.state import STATE, using
from yuloh.core.storage import Storage
from yuloh.core.tape import edge_of
from yuloh.core.tensor import Tensor, wrap
from yuloh.graph import nest
from yuloh.graph.builder import Builder
from yuloh.graph.control_flow import MismatchError
from yuloh.graph.control_ops import without_gradient
from yuloh.graph.ir import Var
from yuloh.graph.regions import RegionBuilder, made_inside
from yuloh.ops import elementwise as ew
from yuloh.ops import movement as mv
from yuloh.ops.creation import iota
from yuloh.ops.indexing import put_at
from yuloh.ops.subscript import subscript


def _is_alias(op: Op) -> bool:
    return bool(op.view) or op is ew.detach


class Capture(Builder):
    """A graph has no memory to share, so this refuses a write that an alias would see in eager mode."""

    has_custom_gradient = False

    def __init__(self) -> None:
        super().__init__()
        self.unbound: dict[Any, Any] = {}  # see `places.Variable`
        self._assigned: dict[tuple[int, str], tuple[Any, str, Any]] = {}  # each owner and name, with the old value
        self._histories: dict[Tensor, tuple[Any, int, bool]] = {}  # of the real tensors that are written
        self._aliases: dict[Storage, list[Storage]] = {}  # by the variable that owns the memory
        self._stale: set[Storage] = set()

    def refuse(self, reason: str) -> NoReturn:
        raise Unrepeatable(reason)

    def on_outer_effect(self, reason: str) -> None:
        """The function changes something that outlives it, in a way that the graph does not hold."""
        self.refuse(reason)

    def custom_gradient(self, out: Tensor, inputs: Sequence[Tensor], layer: str) -> Tensor:
        """What stands for a result of a `PyLayer`. The tape keeps its gradient."""
        self.has_custom_gradient = True
        return out

    def input(self, spec: Spec, name: str | None = None, stop_gradient: bool = True) -> Tensor:
        tensor = super().input(spec, name)
        tensor.stop_gradient = stop_gradient or not spec.dtype.is_inexact
        return tensor

    def as_result(self, tensor: Tensor) -> Var:
        return self.var(tensor)

    def var(self, tensor: Tensor) -> Var:
        var = super().var(tensor)
        if var in self._stale:
            self.refuse("uses a tensor after an in-place op on another that shares its memory")
        return var

    def record(
        self, op: Op, operands: Sequence[Tensor | None], attrs: dict[str, Any], results: Sequence[Spec]
    ) -> list[Storage]:
        storages = super().record(op, operands, attrs, results)
        if _is_alias(op):
            self._aliases.setdefault(_owner(storages[0]), []).extend(storages)
        return storages

    def before_overwriting(self, target: Tensor) -> None:
        """Hear of an in-place op on a symbolic tensor."""
        written = target._storage
        owner = _owner(written)
        if owner is not written:
            is_outer = not owner.symbolic or owner in (*self.graph.inputs, *self.graph.captured)
            if is_outer or owner in self.graph.writes.values():
                self.on_outer_effect("writes through a view of an argument or of a tensor from outside")
            self._stale.add(owner if owner.symbolic else self._captures.get(owner, owner))
        if not isinstance(STATE.recorder, RegionBuilder):
            self._stale.update(alias for alias in self._aliases.pop(owner, ()) if alias is not written)

    def write(self, target: Tensor, value: Tensor) -> None:
        if not target.stop_gradient:
            edge_of(target)  # a leaf gets its node now, so that the one which later reads use is the one put back
        self._histories.setdefault(target, (target._node, target._index, target.stop_gradient))
        before = super().var(target)
        super().write(target, value)
        self._stale.update(self._aliases.pop(before, ()))

    def before_setting(self, owner: Any, name: str) -> None:
        self._assigned.setdefault((id(owner), name), (owner, name, getattr(owner, name, ABSENT)))

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Record a block, and leave no symbolic tensor in an attribute."""
        try:
            with using(recorder=self):
                yield
            if any(x._node is not old[0] and not x._node.is_leaf for x, old in self._histories.items() if x._node):
                self.on_outer_effect("writes a value that has a gradient into a tensor from outside")
        except NameError as error:
            name = next((name for name, why in self.unbound.items() if why and f"'{name}'" in str(error)), None)
            if name is None:
                raise
            what = "the function's result" if name == RESULT else f"`{name}`"
            message = (
                f"a graph cannot hold {what} after a branch or loop that a tensor decides, as {self.unbound[name]}"
            )
            raise MismatchError(message).with_traceback(error.__traceback__) from None
        finally:
            for tensor, history in self._histories.items():
                tensor._node, tensor._index, tensor.stop_gradient = history
            for owner, name, old in self._assigned.values():
                if any(map(is_symbolic, nest.leaves(getattr(owner, name, None)))):
                    delattr(owner, name) if old is ABSENT else setattr(owner, name, old)
            self._assigned.clear()


def _owner(storage: Any) -> Any:
    """What holds the memory that a variable would lie in, in eager mode."""
    recorder: Any = STATE.recorder
    while True:
        if (node := getattr(storage, "node", None)) is not None and _is_alias(node.op):
            storage = node.inputs[0]
        elif isinstance(recorder, RegionBuilder):
            storage = recorder.lifted[storage]._storage if storage in recorder.lifted else storage
            recorder = recorder.parent
        else:
            return storage


def _shares_memory(base: Tensor, steps: Sequence[views.Step]) -> bool:
    """`reshape` copies what is not in row-major order, as an argument, a slice or a transposition may not be."""
    in_order = getattr(base._storage, "node", None) is not None
    for step in steps:
        before, base = base, views.retrace(base, [step])
        if step[0] in (subscript, mv.strided_slice, mv.transpose, mv.unbind):
            in_order = False
            continue
        sizes = iter(before.dims)
        keeps_axes = all(size == 1 or size in sizes for size in base.dims)
        if step[0] not in (mv.squeeze, mv.unsqueeze, mv.reshape, mv.flatten) or not (in_order or keeps_axes):
            return False
    return True


class Export(Capture):
    """A saved model has no tape, so where the tape would stop a gradient, its graph gets a `detach`."""

    def __init__(self) -> None:
        super().__init__()
        self._with_gradient: set[Storage] = set()  # the variables that the graph alone would differentiate

    def refuse(self, reason: str) -> NoReturn:
        raise RuntimeError(f"a graph cannot hold this function, as it {reason}; clone the tensor first")

    def on_outer_effect(self, reason: str) -> None:
        """Only the results are exported."""

    def write_through(self, name: str, view: Tensor, value: Tensor) -> bool:
        """Give the base of a view its new elements too, if it is sure to share them in eager mode."""
        base, steps = view._origin[:2]  # type: ignore[index]
        is_local = not isinstance(STATE.recorder, RegionBuilder) or made_inside(view)
        if not is_local or not _shares_memory(base, steps):
            return False
        value, size = ew.assign(value), base._spec.size
        places = views.retrace(mv.reshape(iota(size=size, dtype=int64), shape=base.dims), steps)
        flat = put_at(mv.reshape(base, shape=(size,)), value, places, axis=0, combine="assign", name=name)
        mutation.rebind(view, value)
        mutation.write(name, base, ew.assign(mv.reshape(flat, shape=base.dims)))
        view._origin = views.origin_at(base, steps)
        return True

    def custom_gradient(self, out: Tensor, inputs: Sequence[Tensor], layer: str) -> Tensor:
        return without_gradient(out, *inputs, layer=layer)

    def as_result(self, tensor: Tensor) -> Var:
        return self.var(self._as_taped(tensor))

    def _as_taped(self, tensor: Tensor) -> Tensor:
        var = self.var(tensor)
        is_leaf = var.node is not None and (tensor._node is None or tensor._node.is_leaf)
        if var in self._with_gradient and (tensor.stop_gradient or is_leaf):
            return wrap(super().record(ew.detach, [tensor], {}, [tensor._spec])[0], tensor._spec)
        return tensor

    def record(
        self, op: Op, operands: Sequence[Tensor | None], attrs: dict[str, Any], results: Sequence[Spec]
    ) -> list[Storage]:
        if not op.differentiable:
            return super().record(op, operands, attrs, results)
        self._with_gradient.update(self.var(x) for x in operands if x is not None and not x.stop_gradient)
        if STATE.grad_enabled:  # what comes out of `no_grad` is detached once, where it is used
            operands = [x if x is None else self._as_taped(x) for x in operands]
        storages = super().record(op, operands, attrs, results)
        node = self.graph.nodes[-1]
        if not self._with_gradient.isdisjoint(node.inputs):
            self._with_gradient.update(var for var in node.outputs if var.spec.dtype.is_inexact)
        return storages

    def input(self, spec: Spec, name: str | None = None, stop_gradient: bool = True) -> Tensor:
        tensor = super().input(spec, name, stop_gradient)
        if not tensor.stop_gradient:
            self._with_gradient.add(tensor._storage)
        return tensor
