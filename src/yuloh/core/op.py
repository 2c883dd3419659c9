"""The op registry, and the one point through which every op is run or recorded."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar, TypeVar

import numpy as np

from yuloh.core import tape, views
from yuloh.core.dtypes import DType, as_dtype
from yuloh.core.errors import DTypeError
from yuloh.core.kernels import Kernel, Tuner, quietly, run_reference
from yuloh.core.kinds import OPAQUE, Elementwise, Kind
from yuloh.core.locks import fork_safe_lock
from yuloh.core.promotion import Promote, number_dtype, operand_dtypes
from yuloh.core.registry import OPS
from yuloh.core.shapes_only import SHAPES_ONLY, placeholder
from yuloh.core.sizes import Sym, is_known
from yuloh.core.spec import Spec, results_of
from yuloh.core.state import STATE, Recorder, using
from yuloh.core.storage import Storage
from yuloh.core.tensor import Tensor, from_array, wrap

Function = TypeVar("Function", bound=Callable[..., Any])
# An interceptor gets each eager call, and a `Proceed` to hand it on. Devices and the NaN check are interceptors.
Proceed = Callable[["Op", Sequence[Any], dict[str, Any]], Any]
Interceptor = Callable[["Op", Sequence[Any], dict[str, Any], Proceed], Any]

_REGISTERING = fork_safe_lock()
_CALLS_KEPT = 1024  # for each op
_SEQUENCES = (np.ndarray, list, tuple)
_new = object.__new__


class Call:
    """What is settled about an op once the specs of its operands and its attributes are known."""

    def __init__(self, op: Op, operands: tuple[Any, ...], conversions: list[DType | None] | None) -> None:
        self.op = op
        self.operands: tuple[Spec | None, ...] = operands
        self.conversions = conversions
        self.results: tuple[Spec, ...] = ()  # left empty for a composite that runs as its parts
        self.device: Any = None
        self.zeros: Sequence[str] = ()  # the attributes whose sign the key cannot tell
        self.many = False
        self.sized = True  # whether the shape rule knows every size
        self.kernel: Kernel | None = None
        self.ufunc: Callable[..., Any] | None = None  # set where NumPy's result needs no checking
        # A small call that recurs has its parts strung into one function, which gives the same bits sooner.
        self.count = 0
        self.shortcut: Kernel | None = None
        self.pullbacks: dict[tuple[Any, ...], Any] = {}  # the tape's shortcuts for the gradient

    def infer(self, attrs: dict[str, Any]) -> None:
        for name, value in attrs.items():
            if isinstance(value, Tensor) and self.op.body is None and value._spec.size != 1:
                raise DTypeError(f"{self.op.name}: {name} must be a plain value, not a tensor {value._spec}")
        inferred = self.op.infer(*self.operands, **attrs)
        self.many = not isinstance(inferred, Spec)
        self.results = results_of(self.op.name, inferred)
        self.sized = all(is_known(*spec.shape) for spec in self.results)


class Op:
    """An operation on tensors. Operands are positional, and may be None; attributes are hashable keywords.

    A primitive has a shape rule and a NumPy kernel; a composite has a body that calls other ops. Options:
    - `kind`: what passes over a graph may assume of it.
    - `promote`: how operands of different types, and Python numbers, are converted.
    - `view`: the results alias the first operand.
    - `widen`: the NumPy kernel receives narrow floats as float32.
    - `pure`: equal operands give equal results, so a call may be folded or dropped.
    - `fuse`: a large call of the composite is compiled whole, rather than run as its parts.
    """

    tuner: ClassVar[Tuner | None] = None
    device_tuner: ClassVar[Callable[..., Kernel | None] | None] = None
    shortener: ClassVar[tape.Shortener | None] = None
    interceptors: ClassVar[tuple[Interceptor, ...]] = ()

    def __init__(
        self,
        name: str,
        *,
        rule: Callable[..., Any] | None = None,
        body: Callable[..., Any] | None = None,
        kind: Kind = OPAQUE,
        promote: Promote = Promote.NONE,
        view: bool = False,
        widen: bool = False,
        pure: bool = True,
        fuse: bool = True,
    ) -> None:
        assert name not in OPS, f"two ops are named {name}"
        OPS[name] = self
        self.name = name
        self.rule = rule
        self.body = body
        self.infer: Callable[..., Any] = rule or self._infer_from_body
        self.numpy: Callable[..., Any] = self._no_kernel
        self.vjp: Callable[..., Any] | None = None
        self.on_tensors: Callable[..., list[Tensor]] | None = None  # of a primitive that runs other ops, as `if` does
        self.kind = kind
        self.promote = promote
        self.view = view
        self.widen = widen
        self.pure = pure
        self.fuse = fuse and not view
        self.elementwise = isinstance(kind, Elementwise)
        self.differentiable = body is not None
        self.calls: dict[tuple[Any, ...], Call] = {}
        self.__doc__ = (rule or body).__doc__

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return _registered, (self.name,)

    def kernel(self, function: Function) -> Function:
        """Decorate the NumPy kernel, which takes arrays and the attributes, and never writes to its operands."""
        self.numpy = function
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

    @cached_property
    def reads(self) -> tape.Reads:
        """What the gradient needs saved."""
        return tape.Reads(None if self.vjp is None else inspect.signature(self.vjp))

    @cached_property
    def grad(self) -> Op:
        """The gradient as one composite, which a Program shows and the compiler fuses."""
        with _REGISTERING:
            name = f"{self.name}_grad"
            return OPS.get(name) or Op(name, body=tape.gradient_body(self), fuse=self.fuse)

    def __call__(self, *operands: Any, **attrs: Any) -> Any:
        state = STATE
        if state.autocast is not None:
            policy = state.autocast
            state.autocast = None
            try:
                return self(*policy(self, operands), **attrs)
            finally:
                state.autocast = policy
        key: list[Any] = []
        taped = False
        for x in operands:
            if isinstance(x, Tensor):
                if x._origin is not None:
                    views.refresh(x)
                if not x.stop_gradient:
                    taped = state.grad_enabled
                key.append(x._spec)
            elif isinstance(x, _SEQUENCES) and self.promote is not Promote.NONE:
                return self(*map(_as_operand, operands), **attrs)
            else:
                key.append(type(x))
        if state.recorder is not None:
            return self._record(state.recorder, operands, attrs, taped)
        if Op.interceptors:
            if not state.intercepted:
                return Op.interceptors[0](self, operands, attrs, _AFTER_FIRST)
            state.intercepted = False
        if attrs:
            key += attrs.items()
            key += map(type, attrs.values())  # 1 and 1.0 are equal, but promote differently
        call = self.calls.get(tuple(key))
        if call is None or call.zeros:
            call = self._find(tuple(key), operands, attrs, None)
        if call.conversions is not None:
            operands = self._convert(operands, call.conversions)
        if call.ufunc is not None:
            storage = _new(Storage)
            if len(operands) == 2:
                storage.array = quietly().run(call.ufunc, operands[0]._storage.array, operands[1]._storage.array)
            else:
                storage.array = quietly().run(call.ufunc, operands[0]._storage.array)
            out = _new(Tensor)
            out._storage = storage
            out._spec = call.results[0]
            if taped and self.differentiable:
                tape.record(call, attrs, operands, (out,))
            return out
        if call.kernel is not None:
            storages = call.kernel([x if x is None else x._storage for x in operands])
            return self._finish(call, attrs, operands, storages, taped)
        if self.body is not None:
            if (not taped or self.vjp is not None) and not Op.interceptors:
                call.count += 1
                if call.count == tape.CALLS_BEFORE_SHORTCUT and call.results and call.sized and Op.shortener:
                    call.shortcut = Op.shortener(partial(self.body, **attrs), call.operands, call.many)
                if call.shortcut is not None:
                    storages = call.shortcut([x if x is None else x._storage for x in operands])
                    return self._finish(call, attrs, operands, storages, taped)
            return self._run_body(call, attrs, operands, taped)
        if self.view:
            return self._finish(call, attrs, operands, views.take(self, operands[0], attrs, call.results), taped)
        arrays = run_reference(self, [x if x is None else x._storage.array for x in operands], attrs, call.results)
        if not call.sized:
            call = _with_results(call, [Spec(array.shape, as_dtype(array.dtype)) for array in arrays], call.many)
        return self._finish(call, attrs, operands, [Storage(array) for array in arrays], taped)

    def on_pair(self, x: Tensor, y: Tensor) -> Tensor:
        """`self(x, y)`, with the commonest call of all taken first: plain arithmetic on two small tensors."""
        call, state = self.calls.get((x._spec, y._spec)), STATE
        if call is None or call.ufunc is None or call.conversions or x._origin or y._origin:
            return self(x, y)
        if state.recorder is not None or state.autocast is not None or Op.interceptors:
            return self(x, y)
        out = _new(Tensor)
        out._storage = storage = _new(Storage)
        out._spec = call.results[0]
        storage.array = quietly().run(call.ufunc, x._storage.array, y._storage.array)
        if state.grad_enabled and not (x.stop_gradient and y.stop_gradient) and self.differentiable:
            tape.record(call, {}, (x, y), (out,))
        return out

    def run_on(
        self, device: Any, compute: Callable[..., list[Tensor]], operands: Sequence[Any], attrs: dict[str, Any]
    ) -> Any:
        """Make an eager call on a device. A primitive that it has no plan for gets its results from `compute`."""
        taped = False
        for x in operands if STATE.grad_enabled else ():
            taped = taped or (isinstance(x, Tensor) and not x.stop_gradient)
        call = self.tuned_on(device, operands, attrs)
        if call.conversions is not None:
            operands = self._convert(operands, call.conversions)
        if call.kernel is not None:
            return self._finish(
                call, attrs, operands, call.kernel([x if x is None else x._storage for x in operands]), taped
            )
        if self.body is not None:
            return self._run_body(call, attrs, operands, taped)
        outputs = compute(device, self, operands, attrs, call.results)
        if not call.sized:
            call = _with_results(call, [out._spec for out in outputs], call.many)
        return self._finish(call, attrs, operands, [out._storage for out in outputs], taped)

    def tuned_on(self, device: Any, operands: Sequence[Any], attrs: dict[str, Any]) -> Call:
        """The cached call on a device, or with None on the host, when no recorder is active."""
        key: list[Any] = [] if device is None else [device]
        for x in operands:
            key.append(x._spec if isinstance(x, Tensor) else type(x))
        if attrs:
            key += attrs.items()
            key += map(type, attrs.values())
        call = self.calls.get(tuple(key))
        return self._find(tuple(key), operands, attrs, device) if call is None or call.zeros else call

    def tuned(self, operands: Sequence[Tensor | None], attrs: dict[str, Any]) -> Call:
        return self.tuned_on(None, operands, attrs)

    def _check(self, operands: Sequence[Any]) -> Call:
        described = [self._describe(x, position) for position, x in enumerate(operands)]
        if self.promote is Promote.NONE:
            return Call(self, tuple(described), None)
        wanted = operand_dtypes(self.promote, described)
        specs = tuple(
            None if dtype is None else Spec(x.shape if isinstance(x, Spec) else (), dtype)
            for x, dtype in zip(described, wanted, strict=True)
        )
        return Call(self, specs, None if list(specs) == described else wanted)

    def _describe(self, operand: Any, position: int) -> Spec | DType | None:
        if isinstance(operand, Tensor):
            return operand._spec
        if operand is None and not self.elementwise:
            return None
        dtype = None if self.promote is Promote.NONE else number_dtype(operand)
        if dtype is None:
            raise DTypeError(
                f"{self.name}: operand {position} must be a Tensor, not {type(operand).__name__}; "
                "convert it with paddle.to_tensor"
            )
        return dtype

    def _find(self, key: tuple[Any, ...], operands: Sequence[Any], attrs: dict[str, Any], device: Any) -> Call:
        """The call for a key that is new, or whose attributes hold a zero: -0.0 equals 0.0, but gives other results."""
        call = self.calls.get(key)
        zeros = [name for name, value in attrs.items() if _is_float_zero(value)] if call is None else call.zeros
        for name in zeros:
            if "-" in str(attrs[name]):
                key += (name,)
                call = self.calls.get(key)
        if call is not None:
            return call
        call = self._check(operands)
        if any(isinstance(value, Tensor) for value in attrs.values()):
            # Its value may change, so nothing is kept or compiled, and a composite runs as its parts.
            if self.body is None:
                call.infer(attrs)
            return call
        if self.body is None or self.fuse:
            call.infer(attrs)
            if call.sized and device is None and not self.view and Op.tuner is not None:
                call.kernel = Op.tuner(self, call.operands, attrs, call.results)
            elif call.sized and device is not None and device._plans and Op.device_tuner is not None:
                call.kernel = Op.device_tuner(device, self, call.operands, attrs)
        if device is None and self.elementwise and call.kernel is None and not attrs and _is_plain(self, call):
            call.ufunc = self.numpy
        call.zeros, call.device = zeros, device
        if len(self.calls) >= _CALLS_KEPT:
            self.calls.clear()
        self.calls[key] = call
        return call

    def _convert(self, operands: Sequence[Any], wanted: list[DType | None]) -> tuple[Any, ...]:
        converted = []
        for x, dtype in zip(operands, wanted, strict=True):
            if isinstance(x, Tensor):
                x = x if x._spec.dtype is dtype else OPS["cast"](x, dtype=dtype)
            elif dtype is not None:
                x = _number(self.name, x, dtype)
            converted.append(x)
        return tuple(converted)

    def _finish(
        self, call: Call, attrs: dict[str, Any], operands: Sequence[Any], storages: list[Storage], taped: bool
    ) -> Any:
        outputs = tuple(map(wrap, storages, call.results)) if call.many else (wrap(storages[0], call.results[0]),)
        if taped and self.differentiable:
            tape.record(call, attrs, operands, outputs)
        if self.view:
            views.mark(self, attrs, operands[0], outputs, call.many)
        return outputs if call.many else outputs[0]

    def _run_body(self, call: Call, attrs: dict[str, Any], operands: Sequence[Any], taped: bool) -> Any:
        assert self.body is not None
        if not taped or self.vjp is None:
            return self.body(*operands, **attrs)
        with using(grad_enabled=False):
            returned = self.body(*operands, **attrs)
        many = not isinstance(returned, Tensor)
        outputs = returned if many else [returned]
        if not (call.results and call.sized):
            call = _with_results(call, [out._spec for out in outputs], many)
        return self._finish(call, attrs, operands, [out._storage for out in outputs], taped)

    def _record(self, recorder: Recorder, operands: Sequence[Any], attrs: dict[str, Any], taped: bool) -> Any:
        call = self._check(operands)
        if call.conversions is not None:
            operands = self._convert(operands, call.conversions)
        if self.body is not None and recorder.expands(self):
            return self._run_body(call, attrs, operands, taped)
        call.infer(attrs)
        return self._finish(call, attrs, operands, recorder.record(self, operands, attrs, call.results), taped)

    def _infer_from_body(self, *operands: Spec | None, **attrs: Any) -> Any:
        assert self.body is not None
        with using(recorder=SHAPES_ONLY, grad_enabled=False, autocast=None):
            returned = self.body(*[spec and placeholder(spec) for spec in operands], **attrs)
        return returned._spec if isinstance(returned, Tensor) else [out._spec for out in returned]

    def _no_kernel(self, *arrays: Any, **attrs: Any) -> Any:
        raise NotImplementedError(f"{self.name} only has a meaning inside a graph")


def primitive(name: str | None = None, **options: Any) -> Callable[[Callable[..., Any]], Op]:
    """Decorate a shape rule, which takes a `Spec` for each operand, validates, and returns one `Spec` or a list."""
    return lambda rule: Op(name or rule.__name__, rule=rule, **options)


def composite(name: str | None = None, **options: Any) -> Callable[[Callable[..., Any]], Op]:
    """Decorate a function of other ops. It must accept symbolic sizes, and take random keys as operands."""
    return lambda body: Op(name or body.__name__, body=body, **options)


def _intercept(position: int, op: Op, operands: Sequence[Any], attrs: dict[str, Any]) -> Any:
    if position < len(Op.interceptors):
        return Op.interceptors[position](op, operands, attrs, partial(_intercept, position + 1))
    STATE.intercepted = True
    return op(*operands, **attrs)


_AFTER_FIRST = partial(_intercept, 1)


def _registered(name: str) -> Op:
    return OPS[name]


def _with_results(call: Call, results: list[Spec], many: bool) -> Call:
    settled = Call(call.op, call.operands, None)
    settled.results = tuple(results)
    settled.many = many
    return settled


def _is_float_zero(value: Any) -> bool:
    return isinstance(value, (float, complex, np.inexact)) and value == 0


def _is_plain(op: Op, call: Call) -> bool:
    """Whether a ufunc returns an array of the right type for these operands, as it does for wide floats."""
    result = call.results[0]
    wide = result.dtype.is_floating_point and not result.dtype.is_narrow
    same = all(spec is not None and spec.dtype is result.dtype for spec in call.operands)
    return isinstance(op.numpy, np.ufunc) and wide and same and result.ndim > 0


def _as_operand(value: Any) -> Any:
    if not isinstance(value, (np.ndarray, list, tuple)):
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
    if dtype.is_integer and not np.iinfo(dtype.numpy).min <= value <= np.iinfo(dtype.numpy).max:
        if not -(1 << 63) <= value < 1 << 63:
            raise ValueError(f"{name}: {value} does not fit in {dtype.label}")
        value = np.array(value).astype(dtype.numpy).item()
    if STATE.recorder is not None:
        plain = value.item() if isinstance(value, np.generic) else value
        return OPS["full"](shape=(), value=plain, dtype=dtype)  # type: ignore[no-any-return]
    return wrap(Storage(quietly().run(np.array, value, dtype.numpy)), Spec((), dtype))
