"""A call of an op: what is settled once the specs of its operands and its attributes are known."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from yuloh.core import tape, views
from yuloh.core.cache import Cache
from yuloh.core.dtypes import DType
from yuloh.core.errors import DTypeError
from yuloh.core.kernels import Kernel, quietly
from yuloh.core.promotion import Promote, number_dtype, operand_dtypes
from yuloh.core.pullbacks import Pullback
from yuloh.core.registry import OPS
from yuloh.core.sizes import Sym
from yuloh.core.spec import Spec, results_of
from yuloh.core.state import STATE, using
from yuloh.core.storage import Storage
from yuloh.core.tensor import Tensor, from_array, wrap

if TYPE_CHECKING:
    from yuloh.core.op import Op

SEQUENCES = (np.ndarray, list, tuple)
_CALL_BYTES = 2048  # with its key and its function

Specs = tuple[Spec | None, ...]


class PreparedCall:
    """`run` takes the operands and returns the op's results. The tape reads the rest."""

    run: Callable[..., Any]

    def __init__(self, op: Op, operands: Specs, attrs: dict[str, Any], device: Any = None) -> None:
        self.op = op
        self.operands = operands
        self.attrs = attrs
        self.device = device
        self.results: tuple[Spec, ...] = ()  # left empty where only running tells
        self.many = False
        self.kernel: Kernel | None = None  # generated code, which takes the operands' storage as it is
        self.defers = False  # `kernel` only records it, on the host
        self.is_direct = False  # `run` calls no op that mixed precision would change
        self.pullbacks: dict[Hashable, Pullback] | None = None  # by the gradients that come and that are needed
        self.inner: PreparedCall | None = None  # which gets the operands once they are converted

    @property
    def nbytes(self) -> int:
        total = _CALL_BYTES + (self.kernel.nbytes if self.kernel else 0) + (self.inner.nbytes if self.inner else 0)
        for pullback in list(self.pullbacks.values()) if self.pullbacks else ():
            total += _CALL_BYTES + (pullback.kernel.nbytes if pullback.kernel else 0)
        return total

    def infer(self) -> None:
        for name, value in self.attrs.items():
            if isinstance(value, Tensor) and self.op.body is None and value._spec.size != 1:
                raise DTypeError(f"{self.op.name}: {name} must be a plain value, not a tensor {value._spec}")
        inferred = self.op.infer(*self.operands, **self.attrs)
        self.many = not isinstance(inferred, Spec)
        self.results = results_of(self.op.name, inferred)

    def with_results(self, results: Sequence[Spec], many: bool) -> PreparedCall:
        """For one run, whose data decided the sizes."""
        settled = PreparedCall(self.op, self.operands, self.attrs, self.device)
        settled.results, settled.many = tuple(results), many
        return settled

    def finish(self, operands: Sequence[Any], storages: Sequence[Storage], is_taped: bool) -> Any:
        """The results as tensors, with their history. `wrappers` writes the same steps out for one call."""
        op = self.op
        outputs = tuple(map(wrap, storages, self.results))
        if is_taped and op.differentiable:
            tape.record(self, operands, outputs)
        if op.view:
            views.mark(op, self.attrs, operands[0], outputs, self.many)
        return outputs if self.many else outputs[0]

    def run_parts(self, *operands: Any) -> Any:
        """Run a composite's body. If it has a gradient of its own, the tape sees it whole."""
        body = self.op.body
        assert body is not None
        if self.op.vjp is None or not wants_gradient(operands):
            return body(*operands, **self.attrs)
        with using(grad_enabled=False):
            returned = body(*operands, **self.attrs)
        many = not isinstance(returned, Tensor)
        outputs = returned if many else [returned]
        call = self if self.results else self.with_results([out._spec for out in outputs], many)
        return call.finish(operands, [out._storage for out in outputs], True)


# Every prepared call of every op, with the plans that it has made.
CALLS: Cache[PreparedCall] = Cache(64 << 20, lambda call: call.nbytes)


def wants_gradient(operands: Sequence[Any]) -> bool:
    """Whether a call on these goes on the tape. Views among them first catch up with writes to their bases."""
    wants = False
    for x in operands:
        if isinstance(x, Tensor):
            if x._origin is not None:
                views.refresh(x)
            wants = wants or not x.stop_gradient
    return wants and STATE.grad_enabled


def checked(op: Op, operands: Sequence[Any]) -> tuple[Specs, list[DType | None] | None]:
    """The specs with which `op` receives its operands, and their types if one must first be converted."""
    described: list[Any] = [
        x._spec if isinstance(x, Tensor) else _describe(op, x, position) for position, x in enumerate(operands)
    ]
    first = described[0] if described else None
    if op.promote is Promote.NONE or (
        op.promote is not Promote.BRANCHES
        and type(first) is Spec
        and first.dtype.is_inexact
        and all(x is None or (type(x) is Spec and x.dtype is first.dtype) for x in described)
    ):
        return tuple(described), None
    wanted = operand_dtypes(op.promote, described)
    specs: list[Any] = [
        dtype and Spec(x.shape if isinstance(x, Spec) else (), dtype) for x, dtype in zip(described, wanted)
    ]
    return tuple(specs), None if specs == described else wanted


def _describe(op: Op, operand: Any, position: int) -> DType | None:
    if operand is None and not op.elementwise:
        return None
    dtype = None if op.promote is Promote.NONE else number_dtype(operand)
    if dtype is None:
        raise DTypeError(
            f"{op.name}: operand {position} must be a Tensor, not {type(operand).__name__}; "
            "convert it with paddle.to_tensor"
        )
    return dtype


def converted(op: Op, operands: Sequence[Any], wanted: list[DType | None]) -> list[Any]:
    tensors = []
    for x, dtype in zip(operands, wanted):
        if isinstance(x, Tensor):
            x = x if x._spec.dtype is dtype else OPS["cast"](x, dtype=dtype)
        elif dtype is not None:
            x = _number(op.name, x, dtype)
        tensors.append(x)
    return tensors


def has_sequences(op: Op, operands: Sequence[Any]) -> bool:
    return op.promote is not Promote.NONE and any(isinstance(x, SEQUENCES) for x in operands)


def as_operand(value: Any) -> Any:
    if not isinstance(value, SEQUENCES):
        return value
    array = np.array(value)
    tensor = from_array(
        array if isinstance(value, np.ndarray) or array.dtype != np.float64 else array.astype(np.float32)
    )
    tensor._storage.unplaced = True
    return tensor


def _number(name: str, value: Any, dtype: DType) -> Tensor:
    if isinstance(value, Sym):
        return OPS["cast"](OPS["from_sizes"](sizes=(value,), shape=()), dtype=dtype)  # type: ignore[no-any-return]
    if dtype.is_integer:
        count = 1 << 8 * dtype.itemsize
        least = -count // 2 if dtype.kind == "i" else 0
        if not least <= value < least + count:
            if not -(1 << 63) <= value < 1 << 63:
                raise ValueError(f"{name}: {value} does not fit in {dtype.label}")
            value = np.array(value).astype(dtype.numpy).item()
    if STATE.recorder is not None:
        plain = value.item() if isinstance(value, np.generic) else value
        return OPS["full"](shape=(), value=plain, dtype=dtype)  # type: ignore[no-any-return]
    return wrap(Storage(quietly().run(np.array, value, dtype.numpy)), tuple.__new__(Spec, ((), dtype)))
