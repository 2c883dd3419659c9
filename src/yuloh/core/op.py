"""Ops, and the one point through which each is run or recorded."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic, Literal, Protocol, TypeVar, overload

from yuloh.core import prepare, tape
from yuloh.core.call import CALLS, PreparedCall
from yuloh.core.kinds import OPAQUE, Elementwise, Kind
from yuloh.core.locks import fork_safe_lock
from yuloh.core.promotion import Promote
from yuloh.core.registry import OPS
from yuloh.core.shapes_only import SHAPES_ONLY, placeholder
from yuloh.core.spec import Spec
from yuloh.core.state import STATE, Mode, using
from yuloh.core.tensor import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])
if TYPE_CHECKING:
    import typing_extensions

    Results = typing_extensions.TypeVar("Results", covariant=True, default=Any)
else:
    Results = TypeVar("Results")
Returned = TypeVar("Returned")

_REGISTERING = fork_safe_lock()
_recent = CALLS.recent


class Op(Generic[Results]):
    """An operation on tensors. Operands are positional, and may be None; attributes are hashable keywords.

    A primitive has a shape rule and a NumPy kernel; a composite has a body that calls other ops. Options:
    - `kind`: what passes over a graph may assume of it.
    - `promote`: how operands of different types, and Python numbers, are converted.
    - `view`: the results alias the first operand where its strides allow, or with "always", always.
    - `widen`: the NumPy kernel receives narrow floats as float32.
    - `pure`: equal operands give equal results, so a call may be folded or dropped.
    - `fuse`: a large call of the composite is compiled whole, rather than run as its parts.
    - `derives`: even a small call of the composite is one step on the tape, as its gradient needs none of its results.
    """

    def __init__(
        self,
        name: str,
        *,
        rule: Callable[..., Any] | None = None,
        body: Callable[..., Any] | None = None,
        kind: Kind = OPAQUE,
        promote: Promote = Promote.NONE,
        view: bool | Literal["always"] = False,
        widen: bool = False,
        pure: bool = True,
        fuse: bool = True,
        derives: bool = False,
    ) -> None:
        assert name not in OPS, f"two ops are named {name}"
        OPS[name] = self
        self.name = name
        self.rule = rule
        self.body = body
        self.infer: Callable[..., Any] = rule or self._infer_from_body
        self.numpy: Callable[..., Any] = self._no_kernel
        self.staged: Callable[..., Callable[..., Any]] | None = None
        self.vjp: Callable[..., Any] | None = None
        self.on_tensors: Callable[..., list[Tensor]] | None = None  # of a primitive that runs other ops, as `if` does
        self.kind = kind
        self.promote = promote
        self.view, self.is_always_view = bool(view), view == "always"
        self.widen = widen
        self.pure = pure
        self.fuse = fuse and not view
        self.elementwise = isinstance(kind, Elementwise)
        # It rounds the same in NumPy and in generated code.
        self.is_exact = self.view or kind.copies or (isinstance(kind, Elementwise) and kind.exact)
        self.differentiable = body is not None
        self.derives = derives
        self.__doc__ = (rule or body).__doc__

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return _registered, (self.name,)

    def kernel(self, function: Function) -> Function:
        """Decorate the NumPy kernel, which takes arrays and the attributes, and never writes to its operands."""
        self.numpy = function
        return function

    def staged_kernel(self, function: Function) -> Function:
        """Decorate a function of the attributes that returns the NumPy kernel, which then takes only arrays.

        It is for ops that only move elements. Its result is a view or a new array, which is taken unchecked.
        """
        self.staged = function
        self.numpy = lambda *arrays, **attrs: function(**attrs)(*arrays)
        return function

    def gradient(self, function: Function) -> Function:
        """Decorate `vjp(grad, *operands, **attrs)`, which returns a gradient or None for each operand.

        An operand annotated `Spec` arrives as one, and is not kept alive. The keywords `out` (the results) and `needs`
        (which operands want a gradient) are passed if it names them. With several results, `grad` and `out` are tuples.
        The tape sums each gradient over broadcast axes and casts it to its operand's type.
        """
        self.vjp = function
        self.differentiable = True
        return function

    @functools.cached_property
    def reads(self) -> tape.Reads:
        """What the gradient needs saved."""
        return tape.Reads(None if self.vjp is None else inspect.signature(self.vjp))

    @functools.cached_property
    def grad(self) -> Op:
        """The gradient as one composite, which a Program shows and the compiler fuses."""
        with _REGISTERING:
            name = f"{self.name}_grad"
            return OPS.get(name) or Op(name, body=tape.gradient_body(self), fuse=self.fuse)

    @functools.cached_property
    def pullback(self) -> Callable[..., list[Tensor | None]]:
        """The gradient as a function like the body of `grad`, but with None for each operand that gets none."""
        return tape.pullback_of(self)

    def __call__(self, *operands: Any, **attrs: Any) -> Results:
        mode = STATE.mode
        if mode.diverts:
            return mode.divert(self, operands, attrs)  # type: ignore[no-any-return]
        return self.prepared(mode, operands, attrs).run(*operands)  # type: ignore[no-any-return]

    def prepared(self, mode: Mode, operands: Sequence[Any], attrs: dict[str, Any]) -> PreparedCall:
        """The eager call for operands like these."""
        parts: list[Any] = [self, mode]
        for x in operands:
            if isinstance(x, Tensor):
                parts += x._spec, x._storage.place
            else:
                parts.append(type(x))
        if attrs:
            parts += attrs.items()
            parts += map(type, attrs.values())  # 1 and 1.0 are equal, but promote differently
        key = tuple(parts)
        return _recent(key) or prepare.find(self, mode, key, operands, attrs)

    def record(self, operands: Sequence[Any], attrs: dict[str, Any]) -> Any:
        return prepare.recorded(self, operands, attrs)

    def _infer_from_body(self, *operands: Spec | None, **attrs: Any) -> Any:
        assert self.body is not None
        with using(recorder=SHAPES_ONLY, grad_enabled=False, autocast=None):
            returned = self.body(*[spec and placeholder(spec) for spec in operands], **attrs)
        return returned._spec if isinstance(returned, Tensor) else [out._spec for out in returned]

    def _no_kernel(self, *arrays: Any, **attrs: Any) -> Any:
        raise NotImplementedError(f"{self.name} only has a meaning inside a graph")


class _FromRule(Protocol):
    @overload
    def __call__(self, rule: Callable[..., Spec], /) -> Op[Tensor]: ...
    @overload
    def __call__(self, rule: Callable[..., Sequence[Spec]], /) -> Op[Any]: ...


def primitive(name: str | None = None, **options: Any) -> _FromRule:
    """Decorate a shape rule, which takes a `Spec` for each operand, validates, and returns one `Spec` or a list."""
    return lambda rule: Op(name or rule.__name__, rule=rule, **options)


def composite(name: str | None = None, **options: Any) -> Callable[[Callable[..., Returned]], Op[Returned]]:
    """Decorate a function of other ops. It must accept symbolic sizes, and take random keys as operands."""
    return lambda body: Op(name or body.__name__, body=body, **options)


def _registered(name: str) -> Op:
    return OPS[name]
