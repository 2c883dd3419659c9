"""Printing tensors as Paddle does."""

from __future__ import annotations

from typing import Any

import numpy as np

from paddle.base.arguments import api
from paddle.base.places import place_of
from yuloh.core.sizes import is_known
from yuloh.core.tensor import Tensor, array_of

_OPTIONS: dict[str, Any] = {"precision": 8, "threshold": 1000, "edgeitems": 3, "sci_mode": False, "linewidth": 80}
_INDENT = len("Tensor(")


@api
def set_printoptions(
    precision: int | None = None,
    threshold: int | None = None,
    edgeitems: int | None = None,
    sci_mode: bool | None = None,
    linewidth: int | None = None,
) -> None:
    """Set how tensors print. One of more than `threshold` elements shows `edgeitems` at each end of an axis.

    >>> paddle.set_printoptions(precision=2)
    >>> print(paddle.to_tensor(paddle.pi))
    Tensor(shape=[], dtype=float32, place=Place(cpu), stop_gradient=True,
           3.14)
    >>> paddle.set_printoptions(precision=8)
    """
    given = dict(zip(_OPTIONS, (precision, threshold, edgeitems, sci_mode, linewidth)))
    for name, value in given.items():
        if value is not None and not isinstance(value, type(_OPTIONS[name])):
            raise TypeError(f"set_printoptions: {name} must be {type(_OPTIONS[name]).__name__}, not {value!r}")
    _OPTIONS.update({name: value for name, value in given.items() if value is not None})


def _number(value: Any) -> str:
    style = f".{_OPTIONS['precision']}{'e' if _OPTIONS['sci_mode'] else 'f'}"
    if isinstance(value, complex):
        return f"({value.real:{style}}{value.imag:+{style}}j)"
    if isinstance(value, float):
        return (
            f"{value:.0f}."
            if not _OPTIONS["sci_mode"] and (value.is_integer() or abs(value) == np.inf)
            else f"{value:{style}}"
        )
    return str(value)


def _lay_out(words: Any, cut: list[bool], width: int, indent: int) -> str:
    """`words` nests as the tensor does; `cut` says along which axes its middle is left out."""
    items = [word if len(cut) == 1 else _lay_out(word, cut[1:], width, indent + 1) for word in words]
    if cut[0]:
        items.insert(len(items) // 2, "...")
    if len(cut) > 1:
        return "[" + ("," + "\n" * (len(cut) - 1) + " " * (indent + 1)).join(items) + "]"
    count = max(1, (_OPTIONS["linewidth"] - indent) // (width + 2))
    lines = [", ".join(items[start : start + count]) for start in range(0, len(items), count)]
    return "[" + (",\n" + " " * (indent + 1)).join(lines) + "]"


def format_elements(array: np.ndarray, indent: int = _INDENT) -> str:
    edge = _OPTIONS["edgeitems"]
    cut = [array.size > _OPTIONS["threshold"] and size > 2 * edge for size in array.shape]
    for axis in np.flatnonzero(cut):
        array = array.take(np.r_[:edge, -edge:0], axis)
    values = (array.astype(np.float32) if array.itemsize < 4 and array.dtype.kind in "fV" else array).ravel().tolist()
    words = list(map(_number, values))
    if not array.ndim or not words:
        return words[0] if words else "[]"
    width = max(map(len, words))
    if any(word.startswith("-") for word in words):
        words = [word if word.startswith("-") or len(word) == width else f" {word}" for word in words]
    return _lay_out(np.reshape([word.ljust(width) for word in words], array.shape).tolist(), cut, width, indent)


def tensor_to_string(x: Tensor) -> str:
    head = f"Tensor(shape={[size if is_known(size) else -1 for size in x.dims]}, dtype={x.dtype.label}"
    if x.is_symbolic:
        return f"{head}, stop_gradient={x.stop_gradient})"
    return (
        f"{head}, place={place_of(x)}, stop_gradient={x.stop_gradient},\n{' ' * _INDENT}{format_elements(array_of(x))})"
    )
