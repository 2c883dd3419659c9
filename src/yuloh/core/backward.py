"""The backward pass over the tape."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Collection, Sequence
from heapq import heappop, heappush, heapreplace

from yuloh.core import pending, views
from yuloh.core.partial_gradient import PartialGradient, settled
from yuloh.core.registry import OPS
from yuloh.core.sparse_gradient import SparseGradient, coalesced
from yuloh.core.state import using
from yuloh.core.storage import Storage
from yuloh.core.tape import Edge, Hook, Node, edge_of, zeros
from yuloh.core.tensor import Tensor, wrap

Seeds = Sequence[tuple[Tensor, Tensor]]  # outputs, each with its gradient


class _Pass(threading.local):
    last_steps: dict[Callable[[], None], None] | None = None  # of the outermost `backward` that is running


_PASS = _Pass()


def backward(seeds: Seeds, *, retain: bool = False, create_graph: bool = False) -> None:
    """Add to the gradient of every leaf, and of every tensor that retains one."""
    taken = {grad._storage.owner for _, grad in seeds}

    def deliver(node: Node, grads: dict[int, Tensor]) -> None:
        for index, keeper in (node.keepers or {}).items():
            tensor = keeper()
            if tensor is not None and grads:  # as in Paddle, a result whose sibling has a gradient gets zeros
                grad = grads[index] if index in grads else zeros(tensor._spec)
                _accumulate(tensor, grad, taken, shared=not node.is_leaf or node.hooks is not None)

    outer = _PASS.last_steps
    _PASS.last_steps = last_steps = {} if outer is None else outer
    try:
        with using(grad_enabled=create_graph, autocast=None):
            _walk(seeds, deliver, None, (), retain)
            for step in last_steps if outer is None else ():
                step()
    finally:
        _PASS.last_steps = outer
    pending.end_backward()


def end_with(step: Callable[[], None]) -> bool:
    """Have the `backward` that is running call `step` once, at its end. Returns whether one is running."""
    if _PASS.last_steps is not None:
        _PASS.last_steps[step] = None
    return _PASS.last_steps is not None


def gradients(
    seeds: Seeds,
    inputs: Sequence[Tensor],
    *,
    retain: bool = False,
    create_graph: bool = False,
    blocked: Sequence[Tensor] = (),
    sealed: bool = False,
) -> list[Tensor | None]:
    """The gradient of each input, or None for one that the outputs do not depend on. None passes through `blocked`.

    With `sealed` the pass ends at the inputs, and does not run their hooks.
    """
    edges = [_current_edge(x) for x in inputs]
    targets = {node for node, _ in edges}
    found: dict[Node, dict[int, Tensor]] = {}

    def deliver(node: Node, grads: dict[int, Tensor]) -> None:
        if node in targets:
            found[node] = {index: settled(grad) for index, grad in grads.items()}

    useful = _leading_to(targets, [_current_edge(out)[0] for out, _ in seeds])
    with using(grad_enabled=create_graph, autocast=None):
        _walk(seeds, deliver, useful, {edge_of(x) for x in blocked}, retain, targets if sealed else ())
    return [found.get(node, {}).get(index) for node, index in edges]


def _current_edge(x: Tensor) -> Edge:
    if x._origin is not None:
        views.refresh(x)
    return edge_of(x)


def _leading_to(targets: set[Node], roots: list[Node]) -> set[Node]:
    """The nodes through which a gradient can reach one of `targets`."""
    oldest = min((node.serial for node in targets), default=0)
    seen, stack = set(roots), list(roots)
    while stack:
        for edge in stack.pop().parents:
            if edge is not None and edge[0] not in seen and edge[0].serial >= oldest:
                seen.add(edge[0])
                stack.append(edge[0])
    useful = set(targets)
    for node in sorted(seen, key=lambda node: node.serial):
        if any(edge is not None and edge[0] in useful for edge in node.parents):
            useful.add(node)
    return useful


def _walk(
    seeds: Seeds,
    deliver: Callable[[Node, dict[int, Tensor]], None],
    useful: set[Node] | None,
    blocked: Collection[Edge],
    retain: bool,
    sealed: Collection[Node] = (),
) -> None:
    waiting: dict[Node, dict[int, Tensor]] = {}
    queue: list[tuple[int, Node]] = []
    following: Node | None = None  # one that waits outside `queue`, which a chain of ops then never enters
    summed: set[Edge] = set()  # where the gradient that waits is a sum made here, which nothing else can see
    edges: Sequence[Edge | None] = [_current_edge(out) for out, _ in seeds]
    found: Sequence[Tensor | None] = [seed for _, seed in seeds]
    while True:
        position = -1
        for grad in found:
            position += 1
            if grad is not None and (edge := edges[position]) is not None:
                node, index = edge
                if node not in waiting:
                    waiting[node] = {index: grad}
                    if following is None:
                        following = node
                    else:
                        heappush(queue, (-node.serial, node))
                elif index not in (grads := waiting[node]):
                    grads[index] = grad
                elif type(grad) is not Tensor and isinstance(grad, PartialGradient):
                    grads[index] = grad._added_to(grads[index], edge in summed)
                    summed.add(edge)
                else:
                    grads[index] = grads[index] + grad
        if following is None:
            if not queue:
                return
            node = heappop(queue)[1]
        elif queue and -queue[0][0] > following.serial:
            node = heapreplace(queue, (-following.serial, following))[1]
        else:
            node = following
        grads, edges, needs, found, following = waiting.pop(node), node.parents, node.needs, (), None
        if useful is not None or node.hooks is not None or node.keepers is not None:
            if node.hooks is not None and node not in sealed:
                _run_hooks(node.hooks, grads)
            deliver(node, grads)
            if node in sealed:
                continue
            if useful is not None:
                needs = tuple([edge is not None and edge[0] in useful and edge not in blocked for edge in edges])
        if True in needs:
            found = node.backward(grads, needs)
            if not retain:
                node.release()


def _run_hooks(hooks: dict[int, list[Hook]], grads: dict[int, Tensor]) -> None:
    for index in hooks.keys() & grads.keys():
        for hook in list(hooks[index]):
            replaced = hook(settled(grads[index]))
            if replaced is not None:
                grads[index] = replaced


def _adopted(grad: Tensor, taken: set[Storage], shared: bool) -> Tensor:
    """A first gradient needs no copy, unless another can reach it."""
    storage = grad._storage
    if not storage.symbolic:
        if shared or storage.owner in taken or not (storage.base is None or storage.is_row_major):
            grad = OPS["assign"](grad)
        taken.add(grad._storage.owner)
    return grad


def _accumulate(tensor: Tensor, grad: Tensor, taken: set[Storage], shared: bool) -> None:
    while True:
        before = tensor._grad
        if type(grad) is SparseGradient and (before is None or type(before) is SparseGradient):
            total = coalesced(grad if before is None else grad._added_to(before, False))
            total.stop_gradient = False
        else:
            total = _adopted(grad, taken, shared) if before is None else OPS["add"](before, grad)
        if total.stop_gradient:
            total = wrap(total._storage, total._spec)
            total.stop_gradient = False
        if tensor._grad is before:  # or else another thread's backward pass has added to it meanwhile
            tensor._grad = total
            break
    tensor._grad_is_zero = False
    run_after_hooks(tensor)


def add_after_hook(tensor: Tensor, hook: Callable[[], None]) -> None:
    """Call `hook` each time that a backward pass has added to the tensor's gradient."""
    tensor._after_grad = (*tensor._after_grad, hook)


def run_after_hooks(tensor: Tensor) -> None:
    for hook in tensor._after_grad:
        hook()


def held_grad(tensor: Tensor) -> Tensor | None:
    """The accumulated gradient, or None if it was cleared, even to zeros."""
    return tensor._grad


def grad_of(tensor: Tensor) -> Tensor | None:
    """The accumulated gradient."""
    if tensor._grad_is_zero:
        tensor._grad = zeros(tensor._spec)
        tensor._grad.stop_gradient = False
        tensor._grad_is_zero = False
    return tensor._grad


def set_grad(tensor: Tensor, grad: Tensor | None) -> None:
    tensor._grad = grad
    tensor._grad_is_zero = False


def clear_grad(tensor: Tensor, to_zero: bool) -> None:
    """Free the gradient. With `to_zero`, one that existed reads as zeros from now on, unless it is sparse."""
    to_zero = to_zero and not tensor._has_sparse_grad
    tensor._grad_is_zero = to_zero and (tensor._grad is not None or tensor._grad_is_zero)
    tensor._grad = None


def retain_grad(tensor: Tensor) -> None:
    """Make `backward` keep the gradient of a tensor that is no leaf."""
    node, index = _current_edge(tensor)
    node.keepers = {**(node.keepers or {}), index: weakref.ref(tensor)}


def hooks_of(tensor: Tensor) -> list[Hook]:
    """The functions that see, and may replace, the tensor's gradient. The list may be changed."""
    node, index = _current_edge(tensor)
    if node.hooks is None:
        node.hooks = {}
    return node.hooks.setdefault(index, [])
