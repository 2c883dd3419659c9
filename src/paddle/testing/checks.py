"""Running a function of tensors in each mode, and holding its values and gradients to what is expected."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

import paddle
from paddle.base.places import as_place
from paddle.static.mode import _dygraph_guard
from yuloh.core import dtypes, random
from yuloh.core.sizes import unknown
from yuloh.core.spec import Spec
from yuloh.core.state import using
from yuloh.core.tensor import Tensor
from yuloh.graph.builder import Builder
from yuloh.graph.replay import decompose, replay
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import constant
from yuloh.runtime.executable import Executable

MODES = ("eager", "static", "decomposed", "symbolic", "compiled")
Function = Callable[..., Any]  # from tensors to a tensor or a sequence of them
Arrays = Sequence[np.ndarray]

_PROBES = 128  # the most elements of one input that finite differences visit
_TOLERANCES = {"float64": 1e-7, "complex128": 1e-7, "float16": 2e-3, "uint16": 2e-2}  # others: 1e-5


def widen(array: Any) -> np.ndarray:
    """bfloat16, which is carried as uint16, as float32. Other arrays stay as they are."""
    array = np.asarray(array)
    return np.asarray(array.astype(np.uint32) << 16, np.uint32).view(np.float32) if array.dtype == np.uint16 else array


def _listed(returned: Any) -> list[Any]:
    return [x for part in returned for x in _listed(part)] if isinstance(returned, (list, tuple)) else [returned]


@contextmanager
def _session(place: Any, *, eager: bool) -> Iterator[None]:
    with _dygraph_guard(True if eager else None), paddle.device.device_guard(as_place(place)), paddle.enable_grad():
        yield


def _run_static(function: Function, inputs: Arrays, place: Any) -> list[np.ndarray]:
    main, startup = paddle.static.Program(), paddle.static.Program()
    feed = {f"input_{i}": array for i, array in enumerate(inputs)}
    with _session(place, eager=False), paddle.static.scope_guard(paddle.static.Scope()):
        with paddle.static.program_guard(main, startup):
            outputs = _listed(function(*[paddle.static.data(name, x.shape, x.dtype) for name, x in feed.items()]))
        executor = paddle.static.Executor(as_place(place))
        executor.run(startup)
        return executor.run(main, feed=feed, fetch_list=outputs)


def _run_graph(function: Function, tensors: list[Tensor], mode: str) -> list[Tensor]:
    builder = Builder()
    specs = [x.spec for x in tensors]
    if mode == "symbolic":
        # Sizes of 0 and 1 decide what a program means, and a small integer vector may be a shape.
        is_shape = [spec.dtype.is_integer and spec.ndim < 2 for spec in specs]
        sizes = {
            size: unknown() for spec, known in zip(specs, is_shape) if not known for size in spec.shape if size > 1
        }
        specs = [
            spec if known else Spec(tuple(sizes.get(size, size) for size in spec.shape), spec.dtype)
            for spec, known in zip(specs, is_shape)
        ]
    with using(recorder=builder):
        builder.graph.outputs = [builder.var(x) for x in _listed(function(*map(builder.input, specs)))]
    graph = builder.graph.pruned()
    if mode == "compiled":
        from yuloh.devices.cpu.host import target  # which loads LLVM

        return Executable(graph, target=target()).run(tensors)
    return replay(decompose(graph), tensors)


def run(function: Function, inputs: Arrays, mode: str = "eager", place: Any = "cpu") -> list[np.ndarray]:
    """What `function` returns for these arrays, flattened to a list, in one of `MODES`.

    >>> paddle.testing.run(paddle.exp, [np.zeros(2)], "symbolic")
    [array([1., 1.])]
    """
    if mode not in MODES:
        raise ValueError(f"mode must be one of {MODES}, not {mode!r}")
    inputs = [np.asarray(array) for array in inputs]
    if mode == "static":
        return _run_static(function, inputs, place)
    with _session(place, eager=True):
        tensors = [paddle.to_tensor(array) for array in inputs]
        outputs = _listed(function(*tensors)) if mode == "eager" else _run_graph(function, tensors, mode)
        return [x.numpy() for x in outputs]


def assert_close(
    actual: Any, expected: Any, rtol: float | None = None, atol: float | None = None, what: str = "the result"
) -> None:
    """Fail unless the shapes and dtypes are equal and the values close; by default, as close as the dtype allows."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        raise AssertionError(
            f"{what} is {actual.dtype}{list(actual.shape)}, not {expected.dtype}{list(expected.shape)}"
        )
    usual = _TOLERANCES.get(actual.dtype.name, 1e-5) if widen(actual).dtype.kind in "fc" else 0
    rtol, atol = (usual if given is None else given for given in (rtol, atol))
    np.testing.assert_allclose(widen(actual), widen(expected), rtol, atol, err_msg=f"in {what}")


def check_output(
    function: Function,
    inputs: Arrays,
    expected: Any,
    *,
    modes: Sequence[str] = MODES,
    place: Any = "cpu",
    rtol: float | None = None,
    atol: float | None = None,
) -> None:
    """Fail unless `function` gives `expected`, an array or a list of them, in every mode."""
    for mode in modes:
        found, wanted = run(function, inputs, mode, place), _listed(expected)
        if len(found) != len(wanted):
            raise AssertionError(f"got {len(found)} results in {mode} mode, not {len(wanted)}")
        for position, pair in enumerate(zip(found, wanted)):
            assert_close(*pair, rtol, atol, f"result {position} in {mode} mode")


def gradient_of(function: Function, weights: Sequence[Any], wanted: Sequence[int]) -> Function:
    """The gradient of `sum(result * weight)`, for the inputs at `wanted`. A weight of None leaves its result out."""

    def gradient(*inputs: Tensor) -> list[Tensor]:
        for position in wanted:
            inputs[position].stop_gradient = False
        pairs = [(out, weight) for out, weight in zip(_listed(function(*inputs)), weights) if weight is not None]
        seeds = [ew.to(constant(weight), out.dtype) for out, weight in pairs]
        chosen = [inputs[position] for position in wanted]
        found = paddle.grad([out for out, _ in pairs], chosen, seeds, create_graph=True, allow_unused=True)
        return [paddle.zeros_like(x) if grad is None else grad for x, grad in zip(chosen, found)]

    return gradient


def finite_differences(
    function: Function, inputs: Arrays, weights: Sequence[Any], wanted: Sequence[int], delta: float
) -> list[np.ma.MaskedArray[Any, Any]]:
    """What `gradient_of` should give, by central differences in double precision, with a sample of a large input.

    A function that does not compute in double precision when given it is probed `delta` apart.
    """
    return _differences(function, inputs, weights, wanted, delta, may_refine=True)[0]


def _differences(
    function: Function, inputs: Arrays, weights: Sequence[Any], wanted: Sequence[int], delta: float, may_refine: bool
) -> tuple[list[np.ma.MaskedArray[Any, Any]], bool]:
    """The differences, and whether `function` was precise enough for a finer step than `delta`."""
    doubles = [
        np.asarray(widen(x), np.promote_types(widen(x).dtype, np.float64)) if is_inexact(x) or position in wanted else x
        for position, x in enumerate(inputs)
    ]

    drawn = random.DEFAULT.state

    def evaluate(arrays: Arrays) -> list[np.ndarray]:
        random.DEFAULT.state = drawn  # a random function must be the same function on both sides
        outputs = _listed(function(*[constant(x) for x in arrays]))
        return [widen(out.numpy()) for out, weight in zip(outputs, weights) if weight is not None]

    def slope(array: np.ndarray, index: int, step: complex) -> float:
        original, sides = array.flat[index], []
        for sign in (1, -1):
            array.flat[index] = original + sign * step
            sides.append(evaluate(doubles))
        array.flat[index] = original
        used = [weight for weight in weights if weight is not None]
        change = sum(np.vdot(w, np.where(up == down, 0, up - down)).real for w, up, down in zip(used, *sides))
        return change / abs(2 * step)

    with _session("cpu", eager=True), np.errstate(invalid="ignore"):
        # Results that are wide even for narrow inputs say nothing of the precision on the way.
        telling = all(map(_is_double, filter(is_inexact, inputs))) or not all(map(_is_double, evaluate(inputs)))
        if refined := may_refine and telling and all(map(_is_double, evaluate(doubles))):
            delta = 1e-6
        found = []
        for position in wanted:
            array = doubles[position] = np.array(doubles[position], order="C")
            grad = np.ma.masked_all(array.shape, array.dtype)
            for index in np.random.default_rng(0).permutation(array.size)[:_PROBES]:
                value = slope(array, index, delta)
                grad.put(index, value + 1j * slope(array, index, 1j * delta) if array.dtype.kind == "c" else value)
            found.append(grad)
    random.DEFAULT.state = drawn
    return found, refined


def _is_double(array: np.ndarray) -> bool:
    return dtypes.real_dtype(dtypes.as_dtype(array.dtype)) is dtypes.float64


def is_inexact(array: np.ndarray) -> bool:
    return widen(array).dtype.kind in "fc"


def assert_gradient_close(actual: np.ndarray, expected: Any, rtol: float, atol: float, what: str) -> None:
    """Errors count against each element, or a tenth of the largest. Masked elements of `expected` are not compared."""
    if actual.shape != np.shape(expected):
        raise AssertionError(f"{what} has shape {list(actual.shape)}, not {list(np.shape(expected))}")
    known = ~np.ma.getmaskarray(expected)
    values = widen(np.ma.getdata(expected))[known]
    floor = 0.1 * rtol * np.abs(values[np.isfinite(values)]).max(initial=0)
    np.testing.assert_allclose(widen(actual)[known], values, rtol, max(atol, floor), err_msg=f"in {what}")


def check_gradients(
    function: Function,
    inputs: Arrays,
    *,
    order: int = 1,
    modes: Sequence[str] = ("eager", "static"),
    place: Any = "cpu",
    rtol: float = 1e-4,
    atol: float = 1e-7,
    delta: float = 1e-3,
) -> None:
    """Fail unless the gradients, up to `order`, of all float and complex inputs agree with finite differences."""
    inputs = [np.asarray(array) for array in inputs]
    wanted = [position for position, array in enumerate(inputs) if is_inexact(array)]
    noise = np.random.default_rng(0)

    def weight(out: np.ndarray) -> Any:
        parts = noise.uniform(0.5, 1.5, (2, *out.shape))
        return None if not is_inexact(out) else parts[0] + 1j * parts[1] if out.dtype.kind == "c" else parts[0]

    # A gradient is as wide as its input, so only the function itself shows whether it narrows on the way.
    precise = True
    for level in range(1, order + 1):
        weights = [weight(out) for out in run(function, inputs)]
        expected, precise = _differences(function, inputs, weights, wanted, delta, precise)
        function = gradient_of(function, weights, wanted)
        for mode in modes:
            for position, found, slope in zip(wanted, run(function, inputs, mode, place), expected):
                what = f"gradient {level} of input {position} in {mode} mode"
                if found.dtype != inputs[position].dtype:
                    raise AssertionError(f"{what} is {found.dtype}, not {inputs[position].dtype}")
                assert_gradient_close(found, slope, rtol, atol, what)
