"""Ops that users define in Python, with their gradients."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from yuloh.core import tape, views
from yuloh.core.errors import BackwardError, NoBackwardError
from yuloh.core.spec import Spec
from yuloh.core.state import STATE, using
from yuloh.core.storage import Past
from yuloh.core.tensor import Tensor, alias, storage_of, wrap
from yuloh.ops import elementwise as ew
from yuloh.ops.movement import reshape


def _as_saved(x: Any, past: Past) -> Any:
    if past.copy is None:
        return x
    old = wrap(past.of(storage_of(x)), x.spec)
    tape.share_history(old, x)
    return old


class saved_tensors_hooks:
    """Inside the block, what is saved for backward goes through `pack_hook`, and comes back through `unpack_hook`."""

    def __init__(self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Any]) -> None:
        self._hooks = pack_hook, unpack_hook

    def __enter__(self) -> None:
        self._before, STATE.saving = STATE.saving, self._hooks

    def __exit__(self, *error: object) -> None:
        STATE.saving = self._before


class PyLayerContext:
    """What `forward` leaves for `backward`. It takes any attribute."""

    materialize_grads = True
    grad_in_dtype_consistent = True
    non_differentiable: tuple[Tensor, ...] = ()
    _saved: Callable[[], tuple[Any, ...]] = staticmethod(tuple)

    def save_for_backward(self, *tensors: Any) -> None:
        if STATE.saving is None:
            pasts = [
                storage_of(x).saved() if isinstance(x, Tensor) and STATE.recorder is None else Past() for x in tensors
            ]
            self._saved = lambda: tuple(map(_as_saved, tensors, pasts))
            return
        pack, unpack = STATE.saving
        packed = [pack(x) if isinstance(x, Tensor) else x for x in tensors]
        is_tensor = [isinstance(x, Tensor) for x in tensors]
        self._saved = lambda: tuple(unpack(x) if was else x for x, was in zip(packed, is_tensor))

    def saved_tensor(self) -> tuple[Any, ...]:
        return self._saved()

    saved_tensors = property(saved_tensor)

    def mark_not_inplace(self, *args: Tensor) -> None:
        """Say that `forward` returns these inputs unchanged. Outputs are always new tensors, so that always holds."""
        self.not_inplace_tensors = args

    def mark_non_differentiable(self, *args: Tensor) -> None:
        """Let no gradient flow through these outputs."""
        self.non_differentiable = args

    def set_materialize_grads(self, value: bool) -> None:
        """Choose whether an output that nothing used gets zeros in `backward`, as by default, or None."""
        self.materialize_grads = value

    def set_grad_in_dtype_consistent(self, flag: bool) -> None:
        """Paddle's switch for casting incoming gradients. They always have their outputs' types here."""
        self.grad_in_dtype_consistent = flag


def _tensors(values: Sequence[Any]) -> list[Tensor]:
    """The tensors among `values`, and in those that are lists or tuples."""
    nested = [value if isinstance(value, (list, tuple)) else [value] for value in values]
    return [x for group in nested for x in group if isinstance(x, Tensor)]


def _like(sequence: Any, items: list[Any]) -> Any:
    return type(sequence)(*items) if hasattr(sequence, "_fields") else type(sequence)(items)


class _LayerNode(tape.Node):
    def __init__(self, layer: type[PyLayer], context: PyLayerContext, inputs: list[Tensor], groups: list[Any]) -> None:
        super().__init__([None if x.stop_gradient else tape.edge_of(x) for x in inputs])
        self.name = layer.__name__
        self.layer = layer
        self.context: PyLayerContext | None = context
        self.operands = [x.spec for x in inputs]
        # For each output that holds tensors: its spec, or a list of them.
        self.results = [x.spec if isinstance(x, Tensor) else [y.spec for y in _tensors(x)] for x in groups]

    def release(self) -> None:
        self.context = None

    def backward(self, grads: dict[int, Tensor], needs: tuple[bool, ...]) -> Sequence[Tensor | None]:
        context = self.context
        if context is None:
            raise BackwardError(f"backward: {self.name} was freed by an earlier pass; give that one retain_graph=True")
        positions = itertools.count()

        def incoming(spec: Any) -> Any:
            if not isinstance(spec, Spec):
                return [incoming(part) for part in spec]
            grad = grads.get(next(positions))
            return tape.zeros(spec) if grad is None and context.materialize_grads else grad

        returned = self.layer.backward(context, *map(incoming, self.results))
        groups = returned if isinstance(returned, (list, tuple)) else [returned]
        found = [x for group in groups for x in (group if isinstance(group, (list, tuple)) else [group])]
        if not any(needs[len(found) :]):  # as in Paddle, the last tensors may be left out if they want no gradient
            found += [None] * (len(self.operands) - len(found))
        if len(found) != len(self.operands) or not all(x is None or isinstance(x, Tensor) for x in found):
            raise ValueError(
                f"{self.name}.backward must return a Tensor or None for each of the {len(self.operands)} tensors "
                f"that forward took, but returned {[type(x).__name__ for x in found]}"
            )
        return [
            self._fitted(x, spec) if need and x is not None else None
            for x, spec, need in zip(found, self.operands, needs)
        ]

    def _fitted(self, grad: Tensor, spec: Spec) -> Tensor:
        if grad.spec.size != spec.size and not grad.is_symbolic:
            raise ValueError(f"{self.name}.backward returned a gradient {grad.spec} for an input {spec}")
        return ew.to(grad if grad.dims == spec.shape else reshape(grad, shape=spec.shape), spec.dtype)


class PyLayer:
    """An op of your own. Subclass it with static methods `forward` and `backward`, and call `apply`.

    >>> class Double(paddle.autograd.PyLayer):
    ...     forward = staticmethod(lambda ctx, x: x * 2)
    ...     backward = staticmethod(lambda ctx, grad: grad * 2)
    >>> x = paddle.to_tensor(1.0, stop_gradient=False)
    >>> paddle.grad(Double.apply(x), x)[0].item()
    2.0
    """

    @staticmethod
    def forward(ctx: PyLayerContext, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("a PyLayer must define forward")

    @staticmethod
    def backward(ctx: PyLayerContext, *args: Any) -> Any:
        """From a gradient for each tensor that `forward` returned, return one for each that it took."""
        raise NoBackwardError("a PyLayer must define backward")

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        context = PyLayerContext()
        inputs = _tensors([*args, *kwargs.values()])
        for x in inputs:
            views.catch_up(x)
        with using(grad_enabled=False):
            returned = cls.forward(context, *args, **kwargs)
        outputs = list(returned) if isinstance(returned, (list, tuple)) else [returned]
        groups = [group for group in outputs if _tensors([group])]
        if not groups:
            raise ValueError(f"{cls.__name__}.forward must return at least one Tensor")
        if not STATE.grad_enabled or all(x.stop_gradient for x in inputs):
            return returned
        node = _LayerNode(cls, context, inputs, groups)
        positions = itertools.count()

        def connected(value: Any, nested: bool = True) -> Any:
            if isinstance(value, (list, tuple)) and nested:
                return _like(value, [connected(item, False) for item in value])
            if not isinstance(value, Tensor):
                return value
            edge, is_differentiable = (node, next(positions)), not any(value is x for x in context.non_differentiable)
            if is_differentiable and (mark := getattr(STATE.recorder, "custom_gradient", None)) is not None:
                value = mark(value, inputs, cls.__name__)
            out = alias(value)
            if is_differentiable:
                tape.attach(out, edge)
            return out

        outputs = [connected(value) for value in outputs]
        return _like(returned, outputs) if isinstance(returned, (list, tuple)) else outputs[0]
