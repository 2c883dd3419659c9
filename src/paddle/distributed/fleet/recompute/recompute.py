"""Trading time for memory: what a function saves for backward is dropped, and computed again when it is needed."""

from __future__ import annotations

import contextvars
import random
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

import paddle
from paddle.distributed.fleet.layers.mpu.random import get_rng_state_tracker
from paddle.distributed.transfer import tensors_in
from yuloh.core.errors import BackwardError
from yuloh.core.state import STATE, using
from yuloh.core.tensor import Tensor


def _random_state() -> tuple[Any, ...]:
    return (
        paddle.get_rng_state(),
        get_rng_state_tracker().get_states_tracker(),
        np.random.get_state(),
        random.getstate(),
    )


def _set_random_state(own: Any, tracker: Any, numpy_state: Any, random_state: Any) -> None:
    get_rng_state_tracker().set_states_tracker(tracker)
    for state, restore in (
        (own, paddle.set_rng_state),
        (numpy_state, np.random.set_state),
        (random_state, random.setstate),
    ):
        if state:
            restore(state)


@contextmanager
def switch_rng_state_tracker(
    rng_state: Any, tracker: Any, numpy_state: Any = None, random_state: Any = None
) -> Iterator[None]:
    """Draw random numbers from these states inside the block."""
    before = _random_state()
    _set_random_state(rng_state, tracker, numpy_state, random_state)
    try:
        yield
    finally:
        _set_random_state(*before)


def check_recompute_necessary(inputs: Any) -> None:
    if all(x.stop_gradient for x in tensors_in(inputs)):
        warnings.warn("recompute: none of the inputs needs a gradient", stacklevel=2)


class _Slot:
    """Stands on the tape for a saved tensor, and holds it once it has been computed again."""

    value: Tensor | None = None

    def __init__(self, x: Tensor) -> None:
        self.spec = x.spec


def recompute(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """`function(*args, **kwargs)`, which runs again during backward in place of keeping its intermediate results.

    It draws the same random numbers both times, unless `preserve_rng_state=False`. Gradients reach all that it reads,
    whatever `use_reentrant` says.

    >>> x = paddle.to_tensor(3.0, stop_gradient=False)
    >>> paddle.distributed.fleet.utils.recompute(lambda x: x * x, x).backward()
    >>> x.grad.item()
    6.0
    """
    kwargs.pop("use_reentrant", None)
    kwargs.pop("offload_indices", None)
    state = _random_state() if kwargs.pop("preserve_rng_state", True) else None
    slots: list[weakref.ref[_Slot]] = []
    context, autocast = contextvars.copy_context(), STATE.autocast

    def pack(x: Tensor) -> _Slot:
        slots.append(weakref.ref(slot := _Slot(x)))
        return slot

    def unpack(slot: _Slot) -> Tensor | None:
        if slot.value is None:
            saved: list[Tensor] = []
            keeping = (lambda x: saved.append(x.detach()), lambda _: None)
            drawing = switch_rng_state_tracker(*state) if state else nullcontext()
            with drawing, using(grad_enabled=True, autocast=autocast, saving=keeping):
                context.run(function, *args, **kwargs)
            live = [(kept, x) for reference, x in zip(slots, saved) if (kept := reference()) is not None]
            if len(saved) != len(slots) or any(kept.spec != x.spec for kept, x in live):
                raise BackwardError("recompute: the function ran other ops the second time; it must be repeatable")
            for kept, x in live:
                kept.value = x
        return slot.value

    with using(saving=(pack, unpack)):
        return function(*args, **kwargs)


def recompute_sequential(ctx: dict[str, Any], functions: Any, *args: Any, **kwargs: Any) -> Any:
    """Run a sequence of layers in `ctx["segments"]` recomputed runs."""
    layers = list(functions._sub_layers.values() if hasattr(functions, "_sub_layers") else functions)
    length = -(-len(layers) // ctx.get("segments", 1))
    value: Any = args if len(args) != 1 else args[0]
    for start in range(0, len(layers), length):
        preserve = ctx.get("preserve_rng_state", True)
        value = recompute(_chained, layers[start : start + length], value, preserve_rng_state=preserve, **kwargs)
    return value


def _chained(layers: Sequence[Callable[..., Any]], value: Any) -> Any:
    for layer in layers:
        value = layer(*value) if isinstance(value, tuple) else layer(value)
    return value


def recompute_hybrid(ctx: dict[str, Any], function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """`recompute`. The inputs stay where they are, whatever `ctx` says of offloading and partitioning them."""
    return recompute(function, *args, **kwargs)
