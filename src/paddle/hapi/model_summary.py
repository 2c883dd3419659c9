"""A table of a network's layers."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import paddle
from paddle.nn import Layer, LayerList, Sequential
from paddle.static import InputSpec
from yuloh.core.state import using
from yuloh.core.tensor import Tensor


@contextlib.contextmanager
def watching(net: Layer, layers: Iterable[Layer], hook: Callable[..., Any]) -> Iterator[None]:
    """For a block, run `net` eagerly and for evaluation, with `hook` after each of `layers`."""
    modes = [(layer, layer.training) for layer in net.sublayers(include_self=True)]
    with contextlib.ExitStack() as stack, using(recorder=None, grad_enabled=False):
        for layer in layers:
            stack.callback(layer.register_forward_post_hook(hook).remove)
        for layer, training in modes:
            stack.callback(setattr, layer, "training", training)
        net.eval()
        yield


def shapes_of(value: Any) -> Any:
    if isinstance(value, (list, tuple, dict)):
        return [shapes_of(item) for item in (value.values() if isinstance(value, dict) else value)]
    return list(value.dims) if isinstance(value, Tensor) else []


def table(head: Sequence[str], rows: Sequence[Sequence[Any]], *footers: Sequence[str]) -> str:
    cells = [[str(cell) for cell in row] for row in (head, *rows)]
    widths = [max(map(len, column)) + 4 for column in zip(*cells)]
    lines = ["".join(cell.center(width) for cell, width in zip(row, widths)).rstrip() for row in cells]
    thin, thick = "-" * sum(widths), "=" * sum(widths)
    return "\n".join([thin, lines[0], thick, *lines[1:], thick, *[x for footer in footers for x in (*footer, thin)]])


def _examples(size: Any, dtypes: Iterator[Any]) -> Any:
    """Tensors for a shape, an `InputSpec`, or nested lists of them. An unknown size becomes 1."""
    if isinstance(size, InputSpec):
        return paddle.ones([1 if x is None or x < 0 else x for x in size.shape], next(dtypes) or size.dtype)
    items = size if isinstance(size, (list, tuple)) else [size]
    if any(isinstance(item, (list, tuple, InputSpec)) for item in items):
        return [_examples(item, dtypes) for item in items]
    if not all(item is None or hasattr(item, "__index__") for item in items):
        raise TypeError(f"summary: a shape holds integers, not {size!r}")
    if sum(item in (None, -1) for item in items) > 1 or any(
        item is not None and item < 1 and item != -1 for item in items
    ):
        raise ValueError(f"summary: the sizes in {size} must be positive, but for the batch's, which may be None or -1")
    return _examples(InputSpec(items, paddle.get_default_dtype()), dtypes)


def _size(value: Any) -> int:
    return sum(math.prod(x.dims) for x in paddle.utils.flatten(value) if isinstance(x, Tensor))


def summary(net: Layer, input_size: Any = None, dtypes: Any = None, input: Any = None) -> dict[str, int]:
    """Print each layer's shapes and parameters, for inputs of `input_size` or for the one argument `input`.

    >>> paddle.summary(paddle.nn.Linear(3, 2), (None, 3))
    ---...
    {'total_params': 8, 'trainable_params': 8}
    """
    if input_size is None and input is None:
        raise ValueError("summary: needs input_size or input")
    rows: list[Any] = []
    params, produced = {}, []

    def note(layer: Layer, inputs: Any, outputs: Any) -> None:
        own = layer.parameters(include_sublayers=False)
        params.update({id(param): param for param in own})
        produced.append(_size(outputs))
        number = layer.full_name().rpartition("_")[2]
        name = f"{type(layer).__name__}-{int(number) + 1 if number.isdigit() else len(rows) + 1}"
        rows.append((name, shapes_of(inputs), shapes_of(outputs), f"{_size(own):,}"))

    layers = [layer for layer in net.sublayers() if not isinstance(layer, (Sequential, LayerList))]
    with watching(net, [*layers, net] if net._parameters or not layers else layers, note):
        if input is None:
            made = _examples(input_size, itertools.cycle(dtypes if isinstance(dtypes, (list, tuple)) else [dtypes]))
            inputs = made if isinstance(made, list) else [made]
        else:
            inputs = [paddle.utils.map_structure(_concrete, input)]
        net(*inputs)
    total, trainable = _size(list(params.values())), _size([x for x in params.values() if not x.stop_gradient])
    megabytes = [count * 4 / 2**20 for count in (_size(inputs), 2 * sum(produced), total)]
    counts = zip(("Total", "Trainable", "Non-trainable"), (total, trainable, total - trainable))
    sizes = zip(
        ("Input size", "Forward/backward pass size", "Params size", "Estimated Total Size"),
        (*megabytes, sum(megabytes)),
    )
    footers = [f"{x} params: {count:,}" for x, count in counts], [f"{x} (MB): {size:.2f}" for x, size in sizes]
    print(table(["Layer (type)", "Input Shape", "Output Shape", "Param #"], rows, *footers), end="\n\n")
    return {"total_params": total, "trainable_params": trainable}


def _concrete(x: Any) -> Any:
    """A value of a Program has no data, so ones stand in for it."""
    if isinstance(x, Tensor) and x.is_symbolic:
        return paddle.ones([size if isinstance(size, int) else 1 for size in x.dims], x.dtype)
    return x
