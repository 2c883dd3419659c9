"""The `pd_op` ops as functions: operands, then attributes, by position. A trailing underscore writes in place."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import paddle
import paddle.jit.stored_ops
from yuloh.core import mutation
from yuloh.core.dtypes import as_dtype
from yuloh.core.tensor import Tensor
from yuloh.formats import custom_ops, dialect
from yuloh.formats.signatures import Signature, signature
from yuloh.ops import custom

# The ops that take a size or a number, which a program holds as an operand, after some other attribute.
_ORDERS = {
    "slice": "input axes starts ends infer_flags decrease_axis",
    "strided_slice": "x axes starts ends strides",
    **dict.fromkeys(
        ("conv2d_transpose", "depthwise_conv2d_transpose"),
        "x filter strides paddings output_padding output_size padding_algorithm groups dilations data_format",
    ),
    "unpool": "x indices ksize strides padding output_size data_format",
    "split_with_num": "x num axis",
    "uniform": "shape dtype min max seed place",
    "randint": "low high shape dtype place",
}
# Results that only an op's gradient reads.
_INTERMEDIATE = ("residual", "xshape", "inner_cache", "dropout.mask", "roi_pool.arg_max")
# The ops that are called with a last argument beyond their signature, a count of threads.
_WITH_THREADS = ("warprnnt",)
# Results that Paddle does not name after the operand that they update.
_MISNAMED = {("adadelta", "moment_out"): "avg_squared_grad", ("adadelta", "inf_norm_out"): "avg_squared_update"}


def _write_back(declared: Signature, arguments: dict[str, Any], results: list[Any]) -> list[Any]:
    """Store each result in the operand that it is named after, or the only one in the first."""
    written = []
    for position, (result, value) in enumerate(zip(declared.results, results)):
        source = _MISNAMED.get((declared.name.rstrip("_"), result.name))
        target = arguments.get(source or result.name.removesuffix("s").removesuffix("_out"))
        if target is None and not position:
            value = mutation.write(f"{declared.name}_", arguments[declared.operands[0].name], value)
        elif target is not None and value is not None:
            for pair in zip(target, value) if isinstance(value, list) else [(target, value)]:
                mutation.store(*pair)
            value = target
        written.append(value)
    return written


def _function(name: str, declared: Signature) -> Callable[..., Any]:
    kinds = {each.name: each.type for each in (*declared.operands, *declared.attributes)}
    order = _ORDERS.get(declared.name, " ".join(kinds)).split()

    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) > len(order) + (declared.name in _WITH_THREADS) or not kwargs.keys() <= kinds.keys():
            raise TypeError(f"_C_ops.{name} takes ({', '.join(order)})")
        arguments = dict(zip(order, args)) | kwargs
        arguments |= {key: as_dtype(x) for key, x in arguments.items() if kinds[key] == "dtype" and x is not None}
        results = dialect.call(declared.name, arguments)
        if name.endswith("_"):
            results = _write_back(declared, arguments, results)
        names = [{result.name, f"{declared.name}.{result.name}"} for result in declared.results]
        results = [value for value, known_as in zip(results, names) if known_as.isdisjoint(_INTERMEDIATE)]
        return results[0] if len(results) == 1 else tuple(results)

    call.__name__ = name
    return call


def einsum(x: list[Tensor], equation: str) -> tuple[Tensor, list[Tensor], list[Tensor]]:
    """The result, and Paddle's two lists for its gradient, which here needs none."""
    return paddle.einsum(equation, *x), [], []


def _run_custom_op(name: str, *arguments: Any) -> list[Tensor | None]:
    """The outputs in a row, of a loaded op in C++. Its inputs come first, then its attributes."""
    op = custom_ops.require(name)
    attrs = dict(zip(op.attributes, arguments[len(op.inputs) :], strict=True))
    outputs = custom.call(op, arguments[: len(op.inputs)], attrs)
    return [x for group in outputs for x in group or [None]]  # type: ignore[list-item]


def _gradients(function: Callable[..., Tensor], grad: Tensor, *operands: Any) -> Any:
    with paddle.enable_grad():
        leaves = [x if x is None else x.detach().requires_grad_() for x in operands]
        found = iter(paddle.grad(function(*leaves), [x for x in leaves if x is not None], grad))
    grads = tuple(x if x is None else next(found) for x in leaves)
    return grads if len(grads) > 1 else grads[0]


def matmul_grad(x: Tensor, y: Tensor, out_grad: Tensor, transpose_x: bool = False, transpose_y: bool = False) -> Any:
    return _gradients(lambda x, y: paddle.matmul(x, y, transpose_x, transpose_y), out_grad, x, y)


def gather_grad(x: Tensor, index: Tensor, out_grad: Tensor, axis: int = 0) -> Tensor:
    return _gradients(lambda x: paddle.gather(x, index, axis), out_grad, x)


def reshape_grad(x: Tensor, out_grad: Tensor) -> Tensor:
    return out_grad.view_as(x)


def swiglu_grad(x: Tensor, y: Tensor | None, out_grad: Tensor) -> Any:
    return _gradients(paddle.nn.functional.swiglu, out_grad, x, y)


def topk_grad(x: Tensor, indices: Tensor, out_grad: Tensor, k: int, axis: int, largest: bool, sorted: bool) -> Tensor:
    return _gradients(lambda x: x.take_along_axis(indices, axis), out_grad, x)


def put_along_axis_grad(
    arr: Tensor,
    indices: Tensor,
    values: Tensor,
    out: Tensor,
    out_grad: Tensor,
    axis: int,
    reduce: str,
    include_self: bool,
) -> Any:
    return _gradients(lambda x, y: x.put_along_axis(indices, y, axis, reduce, include_self), out_grad, arr, values)


def __getattr__(name: str) -> Callable[..., Any]:
    declared = signature(name)
    if declared is not None and dialect.supports(name):
        return globals().setdefault(name, _function(name, declared))
    function = getattr(paddle, name, None) if declared is not None else None
    if declared is not None and callable(function):
        # An op that is only a composition here will do, if its function takes the same arguments.
        names = [each.name for each in (*declared.operands, *declared.attributes)]
        if list(inspect.signature(function).parameters)[: len(names)] == names:
            return function
    raise AttributeError(f"paddle._C_ops has no op {name!r}")
