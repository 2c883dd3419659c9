"""The modes of the calling thread."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from yuloh.core.op import Op
    from yuloh.core.sizes import Shape
    from yuloh.core.spec import Spec
    from yuloh.core.storage import Storage
    from yuloh.core.tensor import Tensor


class Recorder(Protocol):
    """Receives ops in place of a device."""

    def record(
        self, op: Op, operands: Sequence[Tensor | None], attrs: dict[str, Any], results: Sequence[Spec]
    ) -> list[Storage]:
        """Note one checked call, and return symbolic storage for its results."""

    def write(self, target: Tensor, value: Tensor) -> None:
        """Note that `target`, which holds real data, takes `value` when the graph runs."""

    def read_sizes(self, tensor: Tensor) -> Shape:
        """The elements of a small integer tensor, as sizes."""

    def expands(self, op: Op) -> bool:
        """Whether to record the parts of the composite `op` instead of `op` itself."""


class State(threading.local):
    grad_enabled = True
    recorder: Recorder | None = None
    # Mixed precision: returns the operands to use. It is off inside the op that it was asked about.
    autocast: Callable[[Op, tuple[Any, ...]], tuple[Any, ...]] | None = None
    pending_updates: list[Any] | None = None  # where `mutation.update` leaves its work, if it is being put off
    intercepted = False  # the next call has been through `Op.interceptors`
    # The functions that pack what the tape saves, and unpack it.
    saving: tuple[Callable[[Tensor], Any], Callable[[Any], Any]] | None = None


STATE = State()


@contextmanager
def using(**modes: Any) -> Iterator[None]:
    """Set fields of `STATE` for a block. One that followed the class's default, for all threads, does so again."""
    own = vars(STATE)
    before = {name: own[name] for name in modes if name in own}
    own.update(modes)
    try:
        yield
    finally:
        for name in modes:
            own.pop(name, None)
        own.update(before)
