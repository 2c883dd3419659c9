"""Branches and loops that depend on tensors. In eager mode they are Python's own."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from paddle.autograd import PyLayer
from paddle.static.callbacks import py_func
from yuloh.core.errors import DTypeError
from yuloh.core.sizes import provably_unequal
from yuloh.core.state import STATE, using
from yuloh.core.tensor import Tensor, storage_of
from yuloh.graph import control_flow
from yuloh.graph.regions import put_in
from yuloh.graph.tensor_array import TensorArray
from yuloh.ops import elementwise as ew

Branch = Callable[[], Any]


def _require_functions(name: str, *functions: Any) -> None:
    if not all(map(callable, functions)):
        raise TypeError(f"{name}: needs functions, not {[type(function).__name__ for function in functions]}")


def _require_condition(name: str, pred: Any) -> None:
    if not isinstance(pred, Tensor):
        raise DTypeError(f"{name}: a condition must be a Tensor, not {type(pred).__name__}")


def cond(
    pred: Tensor,
    true_fn: Branch | None = None,
    false_fn: Branch | None = None,
    name: str | None = None,
    return_names: Any = None,
) -> Any:
    """What `true_fn()` returns if `pred` holds, else what `false_fn()` does. Only that one runs.

    >>> paddle.static.nn.cond(paddle.to_tensor(True), lambda: 1, lambda: 2)
    1
    """
    branches = [(lambda: None) if branch is None else branch for branch in (true_fn, false_fn)]
    _require_condition("cond", pred)
    _require_functions("cond", *branches)
    if not isinstance(name, (str, type(None))):
        raise TypeError(f"cond: name must be a string, not {name!r}")
    return control_flow.cond(pred, *branches)


def case(pred_fn_pairs: Sequence[tuple[Tensor, Branch]], default: Branch | None = None, name: str | None = None) -> Any:
    """The result of the first function whose condition holds, or else of `default`, or else of the last one.

    >>> x = paddle.to_tensor(5)
    >>> paddle.static.nn.case([(x < 0, lambda: -x), (x > 3, lambda: x * 2)], default=lambda: x).item()
    10
    """
    if not isinstance(pred_fn_pairs, (list, tuple)) or not all(
        isinstance(p, tuple) and len(p) == 2 for p in pred_fn_pairs
    ):
        raise TypeError("case: needs a list of tuples, each a condition and a function")
    pairs = list(pred_fn_pairs)
    for pred, branch in pairs:
        _require_condition("case", pred)
        _require_functions("case", branch)
    otherwise = pairs.pop()[1] if default is None else default
    _require_functions("case", otherwise)
    for pred, branch in reversed(pairs):
        otherwise = functools.partial(control_flow.cond, pred, branch, otherwise)
    return otherwise()


def switch_case(branch_index: Tensor, branch_fns: Any, default: Branch | None = None, name: str | None = None) -> Any:
    """The result of the function at `branch_index`, or else of `default`, or else of the one with the highest index.

    >>> paddle.static.nn.switch_case(paddle.to_tensor(1), [lambda: paddle.zeros([]), lambda: paddle.ones([])]).item()
    1.0
    """
    _require_condition("switch_case", branch_index)
    ew.require_kinds("switch_case", branch_index.dtype, "iu")
    if not isinstance(branch_fns, (list, tuple, dict)):
        raise TypeError(f"switch_case: needs a list or dict of functions, not {type(branch_fns).__name__}")
    if isinstance(branch_fns, dict):
        pairs = list(branch_fns.items())
    else:
        pairs = list(enumerate(branch_fns) if all(map(callable, branch_fns)) else branch_fns)
    if not all(isinstance(pair, tuple) and len(pair) == 2 and isinstance(pair[0], int) for pair in pairs):
        raise TypeError("switch_case: each branch must be a function, or a tuple of an integer and a function")
    if len(dict(pairs)) < len(pairs):
        raise ValueError(f"switch_case: the indices {[index for index, _ in pairs]} must differ")
    return case([(ew.equal(branch_index, index), branch) for index, branch in sorted(dict(pairs).items())], default)


def _content(value: Any) -> Any:
    """What an in-place op on a graph's tensor or array replaces."""
    if isinstance(value, TensorArray):
        return value.data
    return storage_of(value) if isinstance(value, Tensor) else None


def _is_trained_input(value: Any) -> bool:
    """Such a value goes on standing for what was fed, so that its gradient can be asked for."""
    return isinstance(value, Tensor) and value.is_symbolic and value.is_leaf and not value.stop_gradient


def while_loop(
    cond: Callable[..., Tensor],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    is_test: bool = False,
    name: str | None = None,
) -> list[Any]:
    """`while cond(*loop_vars): loop_vars = body(*loop_vars)`.

    >>> paddle.static.nn.while_loop(lambda n: n < 3, lambda n: [n + 1], [paddle.to_tensor(0)])[0].item()
    3
    """
    _require_functions("while_loop", cond, body)
    if not isinstance(loop_vars, (list, tuple)):
        raise TypeError(f"while_loop: loop_vars must be a list, not {type(loop_vars).__name__}")
    if not loop_vars:
        raise ValueError("while_loop: loop_vars must not be empty")

    def test(*values: Any) -> Tensor:
        pred = cond(*values)
        _require_condition("while_loop", pred)
        if pred.dtype.kind != "b" or provably_unequal(pred.spec.size, 1):
            raise DTypeError(f"while_loop: the condition must be one boolean, not {pred.spec}")
        return pred

    if STATE.recorder is None:
        return control_flow.while_loop(test, body, loop_vars)
    changed: set[int] = set()

    def watched(*values: Any) -> Any:
        before = list(map(_content, values))
        returned = body(*values)
        for position, (value, after) in enumerate(
            zip(values, returned if isinstance(returned, (list, tuple)) else [returned])
        ):
            if after is value and _content(value) is not before[position]:
                changed.add(position)
        return returned

    # As in eager mode, a loop variable that the body changes in place is changed for the caller too.
    results = control_flow.while_loop(test, watched, loop_vars)
    for position in changed:
        if type(loop_vars[position]) is type(results[position]) and not _is_trained_input(loop_vars[position]):
            put_in(loop_vars[position], results[position])
            results[position] = loop_vars[position]
    return results


def Assert(cond: Tensor, data: Any = None, summarize: int = 20, name: str | None = None) -> None:
    """Raise when the program runs, showing `summarize` elements of each of `data`, unless `cond` holds."""
    _require_condition("Assert", cond)

    def check(holds: Any, *arrays: Any) -> None:
        if holds.size != 1 or not holds.item():
            shown = [array.ravel()[: summarize if summarize >= 0 else None].tolist() for array in arrays]
            raise ValueError(
                f"Assert {name or ''}: the condition {holds.tolist()} is not one True; the data are {shown}"
            )

    py_func(check, [cond, *(data or ())], None)


def static_pylayer(
    forward_fn: Callable[..., Any], inputs: list[Any], backward_fn: Any = None, name: str | None = None
) -> Any:
    """`forward_fn(*inputs)`, with `backward_fn` as its gradient, or with none."""
    _require_functions("static_pylayer", forward_fn)
    if backward_fn is None:
        with using(grad_enabled=False):
            return forward_fn(*inputs)
    methods = {"forward": lambda ctx, *args: forward_fn(*args), "backward": lambda ctx, *grads: backward_fn(*grads)}
    layer: Any = type(name or "static_pylayer", (PyLayer,), {key: staticmethod(f) for key, f in methods.items()})
    return layer.apply(*inputs)
