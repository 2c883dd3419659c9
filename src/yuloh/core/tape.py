"""The record of ops that gradients flow back through. It serves real and symbolic tensors alike."""

from __future__ import annotations

import functools
import inspect
import itertools
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from yuloh.core import pullbacks
from yuloh.core.dependence import depends_on
from yuloh.core.errors import BackwardError
from yuloh.core.registry import OPS
from yuloh.core.spec import Spec
from yuloh.core.state import STATE, using
from yuloh.core.storage import Past, Storage
from yuloh.core.tensor import Tensor, wrap

if TYPE_CHECKING:
    from yuloh.core.call import PreparedCall
    from yuloh.core.op import Op

Edge = tuple["Node", int]
Hook = Callable[[Tensor], Tensor | None]

SERIALS = itertools.count()


class Node:
    """One step of the record. A node is always younger than its parents, so age orders the backward pass."""

    is_leaf = False
    name = "leaf"
    parents: Sequence[Edge | None] = ()
    needs: tuple[bool, ...] = ()  # which of them are there
    hooks: dict[int, list[Hook]] | None = None  # by result
    keepers: dict[int, weakref.ref[Tensor]] | None = None  # by result: the tensors that retain their gradient

    def __init__(self, parents: Sequence[Edge | None]) -> None:
        self.set_parents(parents)
        self.serial = next(SERIALS)

    def set_parents(self, parents: Sequence[Edge | None]) -> None:
        self.parents, self.needs = parents, tuple([edge is not None for edge in parents])

    def backward(self, grads: dict[int, Tensor], needs: tuple[bool, ...]) -> Sequence[Tensor | None]:
        """From the gradients of the results that have one, by index, compute those of the parents in `needs`."""
        return ()

    @property
    def next_functions(self) -> list[Node]:
        """The parents, as users walk them from `Tensor.grad_fn`."""
        return [edge[0] for edge in self.parents if edge is not None]

    def release(self) -> None:
        """Drop what was saved for `backward`."""


class Leaf(Node):
    """Collects the gradient of a tensor that no op made."""

    is_leaf = True

    def __init__(self, tensor: Tensor) -> None:
        super().__init__(())
        self.keepers = {0: weakref.ref(tensor)}


def edge_of(x: Tensor) -> Edge:
    if x._node is None:
        x._node = Leaf(x)
    return x._node, x._index


def attach(x: Tensor, edge: Edge) -> None:
    x._node, x._index = edge
    x.stop_gradient = False


def node_of(x: Tensor) -> Node | None:
    """What made `x`, or what collects its gradient if it is a leaf that an op has read."""
    return x._node


def share_history(x: Tensor, source: Tensor) -> None:
    x._node, x._index, x.stop_gradient = source._node, source._index, source.stop_gradient


def drop_history(x: Tensor) -> None:
    x._node, x._index, x._origin = None, 0, None


class Reads:
    """What an op's gradient asks for. A derived gradient reruns the body, so it reads every operand."""

    def __init__(self, signature: inspect.Signature | None) -> None:
        parameters = {} if signature is None else signature.parameters
        operands = [p for p in parameters.values() if p.kind in (p.POSITIONAL_OR_KEYWORD, p.VAR_POSITIONAL)][1:]
        self._operands = ["Spec" not in str(p.annotation) for p in operands] or [True]
        self._by_count: dict[int, tuple[bool, ...]] = {}
        self.out = "out" in parameters
        self.needs = "needs" in parameters

    def operands(self, count: int) -> tuple[bool, ...]:
        if count not in self._by_count:
            self._by_count[count] = tuple(self._operands + self._operands[-1:] * count)[:count]
        return self._by_count[count]


class OpNode(Node):
    """One call of an op. It saves storage, not tensors, so later changes to a tensor's history do not reach it."""

    __init__ = object.__init__

    call: PreparedCall
    # For each tensor: its position among the operands then the results, its storage, its version and its `Past`.
    # They are laid end to end, which gives the garbage collector one object to visit.
    saved: Sequence[Any] | None

    def each_saved(self) -> Iterator[tuple[int, Any, int, Past]]:
        return zip(*[iter(self.saved or ())] * 4)

    def save(self, tensors: Iterable[tuple[int, Any, int, Past]]) -> None:
        self.saved = [field for fields in tensors for field in fields]

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.call.op.name

    def release(self) -> None:
        if self.saved:
            self.saved = None

    def backward(self, grads: dict[int, Tensor], needs: tuple[bool, ...]) -> Sequence[Tensor | None]:
        call, saved = self.call, self.saved
        prepared = call.pullbacks
        if prepared is not None and saved is not None and STATE.mode.is_plain:
            key = (needs, *grads) if call.many else needs
            pullback = prepared.get(key)
            if pullback is None:
                pullback = prepared[key] = pullbacks.prepare(call, saved[::4], list(grads), needs)
            found = pullback.run(saved, grads)
            if found is not None:
                return found
        op, operands, results = call.op, call.operands, call.results
        tensors = self._restore(needs)
        tensors += map(grads.get, range(len(results)))
        if STATE.recorder is None and (call.kernel is None or op.view):
            return pull_back(op, tensors, operands, results, call.many, needs, call.attrs)
        attrs = tuple(call.attrs.items())
        needed = iter(op.grad(*tensors, operands=operands, results=results, many=call.many, needs=needs, attrs=attrs))
        return [next(needed) if need else None for need in needs]

    def _reads(self, position: int, needs: tuple[bool, ...]) -> bool:
        """Whether the gradients in `needs` use a saved tensor. That of `x * 2`, say, does not use `x`."""
        call = self.call
        given = (call.operands, call.results, call.many, needs, call.attrs)
        kept = {at for at, *_ in self.each_saved()}
        specs = [*[spec if at in kept else None for at, spec in enumerate(call.operands + call.results)], *call.results]
        return depends_on(lambda tensors: pull_back(call.op, tensors, *given), specs, position)

    def _restore(self, needs: tuple[bool, ...]) -> list[Tensor | None]:
        if self.saved is None:
            raise BackwardError(
                f"backward: the tensors that {self.name} saved were freed by an earlier backward pass; "
                "pass retain_graph=True to that one"
            )
        specs: tuple[Any, ...] = self.call.operands + self.call.results
        count = len(self.parents)
        tensors: list[Tensor | None] = [None] * len(specs)
        for position, storage, version, past in self.each_saved():
            if (storage.base or storage).version != version and self._reads(position, needs):
                raise BackwardError(
                    f"backward: {self.name} needs a tensor {specs[position]} that an in-place op has changed since "
                    f"(version {storage.owner.version}, saved at {version}); change a clone of it instead"
                )
            if type(storage) is _Packed:
                storage = storage.unpacked()._storage
            tensor = tensors[position] = wrap(past.of(storage), specs[position])
            if STATE.grad_enabled:
                edge = self.parents[position] if position < count else (self, position - count)
                if edge is not None and tensor._spec.dtype.is_inexact:
                    attach(tensor, edge)
        return tensors


def record(call: PreparedCall, operands: Sequence[Any], outputs: Sequence[Tensor]) -> None:
    """Put a call on the tape, if it takes a gradient from a result to an operand."""
    reads = call.op.reads
    parents: list[Edge | None] = []
    saved = []
    connected = False
    position = 0
    for read in reads.operands(len(operands)):
        x = operands[position]
        if x is None or x.stop_gradient:
            parents.append(None)
        else:
            parents.append(edge_of(x) if x._node is None else (x._node, x._index))
            connected = True
        if read and x is not None:
            storage = x._storage
            saved.append((position, storage, (storage.base or storage).version, storage.past or storage.saved()))
        position += 1
    if not connected:
        return
    node = OpNode()
    node.set_parents(parents)
    node.serial = next(SERIALS)
    node.call = call
    index = 0
    for out in outputs:
        # As in Paddle, integers that ask for a gradient pass it on to integer results.
        if out._spec.dtype.is_inexact or any(edge and not x.dtype.is_inexact for edge, x in zip(parents, operands)):
            out._node = node
            out._index = index
            out.stop_gradient = False
        if reads.out:
            storage = out._storage
            saved.append(
                (position + index, storage, (storage.base or storage).version, storage.past or storage.saved())
            )
        index += 1  # noqa: SIM113
    if STATE.recorder is not None:  # a graph reads its captured tensors afresh on each run
        saved = [(at, storage, version, Past()) for at, storage, version, _ in saved]
    elif STATE.saving is not None:
        specs: tuple[Any, ...] = call.operands + call.results
        saved = [(at, _Packed(wrap(storage, specs[at]), *STATE.saving), 0, Past()) for at, storage, *_ in saved]
    node.save(saved)


class _Packed(Storage):
    """Stands for saved storage that a hook has packed."""

    def __init__(self, x: Tensor, pack: Callable[[Tensor], Any], unpack: Callable[[Any], Any]) -> None:
        with using(saving=None):
            self.unpacked = functools.partial(unpack, pack(x))


def zeros(spec: Spec) -> Tensor:
    return OPS["full"](shape=spec.shape, value=0, dtype=spec.dtype)  # type: ignore[no-any-return]


def pull_back(
    op: Op,
    tensors: Sequence[Tensor | None],
    operands: Sequence[Any],
    results: Sequence[Spec],
    many: bool,
    needs: tuple[bool, ...],
    attrs: dict[str, Any],
) -> list[Tensor | None]:
    """The gradients of one call. `tensors` holds its saved operands, its saved results, then their gradients."""
    count, width = len(operands), len(results)
    grads = tensors[count + width :]
    if op.vjp is None:
        return _derive(op, tensors[:count], grads, needs, attrs)
    reads = op.reads
    if reads.out:
        attrs = {**attrs, "out": tuple(tensors[count : count + width]) if many else tensors[count]}
    if reads.needs:
        attrs = {**attrs, "needs": needs}
    if many:
        pairs = zip(grads, results, strict=True)
        grad: Any = tuple(zeros(spec) if g is None else g for g, spec in pairs)
    else:
        grad = grads[0]
    given = [spec if x is None else x for x, spec in zip(tensors, operands, strict=False)]
    found = list(op.vjp(grad, *given, **attrs))
    for position, spec in enumerate(operands):
        part = found[position]
        if not needs[position]:
            found[position] = None
        elif part is not None and part._spec != spec:
            found[position] = _fit(part, spec)
    return found


def _fit(grad: Tensor, spec: Spec) -> Tensor:
    if grad.dims != spec.shape:
        grad = OPS["sum_to"](grad, shape=spec.shape)
    return grad if grad.dtype is spec.dtype else OPS["cast"](grad, dtype=spec.dtype)


def _derive(
    op: Op,
    operands: Sequence[Tensor | None],
    grads: Sequence[Tensor | None],
    needs: tuple[bool, ...],
    attrs: dict[str, Any],
) -> list[Tensor | None]:
    """Differentiate a composite by running its body again. The compiler drops what the gradients do not use."""
    from yuloh.core.backward import gradients  # the backward pass is built on this module

    assert op.body is not None
    again = STATE.grad_enabled
    with using(grad_enabled=True):
        twins = [twin(x, again) if need and x is not None else x for x, need in zip(operands, needs, strict=True)]
        returned = op.body(*twins, **attrs)
    outputs = [returned] if isinstance(returned, Tensor) else returned
    seeds = [(out, g) for out, g in zip(outputs, grads, strict=True) if g is not None and not out.stop_gradient]
    wanted = [x for x, need in zip(twins, needs, strict=True) if need and x is not None]
    found = iter(gradients(seeds, wanted, retain=again, create_graph=again))
    return [next(found) if need else None for need in needs]


class Identity(Node):
    name = "identity"

    def backward(self, grads: dict[int, Tensor], needs: tuple[bool, ...]) -> Sequence[Tensor | None]:
        return [grads[0]]


def twin(x: Tensor, connected: bool) -> Tensor:
    """`x` under a node of its own, so that one tensor passed as two operands has two gradients."""
    other = wrap(x._storage, x._spec)
    attach(other, (Identity([edge_of(x) if connected and not x.stop_gradient else None]), 0))
    return other


def pullback_of(op: Op) -> Callable[..., list[Tensor | None]]:
    """`pull_back`, with the call's description as hashable keywords."""

    def pullback(
        *tensors: Tensor | None,
        operands: tuple[Any, ...],
        results: tuple[Spec, ...],
        many: bool,
        needs: tuple[bool, ...],
        attrs: tuple[tuple[str, Any], ...],
    ) -> list[Tensor | None]:
        return pull_back(op, tensors, operands, results, many, needs, dict(attrs))

    return pullback


def gradient_body(op: Op) -> Callable[..., tuple[Tensor, ...]]:
    """The body of `<op>_grad`, which returns the gradients that are needed, and no others."""

    def body(*tensors: Tensor | None, **call: Any) -> tuple[Tensor, ...]:
        wanted = itertools.compress(zip(op.pullback(*tensors, **call), call["operands"], strict=True), call["needs"])
        return tuple(zeros(spec) if grad is None else grad for grad, spec in wanted)

    return body
