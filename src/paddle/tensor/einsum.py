"""Sums of products over labelled axes."""

from __future__ import annotations

import collections
import re
from collections.abc import Hashable, Sequence
from typing import Any

from paddle.base.arguments import Name, api, sizes_of, tensor_list
from yuloh.core.errors import ArgumentError, OutOfRangeError
from yuloh.core.sizes import is_known, numel, provably_unequal
from yuloh.core.spec import normalize_axes, normalize_axis
from yuloh.core.tensor import Tensor
from yuloh.ops import diagonals, movement, reduce
from yuloh.ops import elementwise as ew

Labels = Sequence[Hashable]
Term = tuple[Tensor, list[Any]]

_GUESSED_SIZE = 32  # of an unknown axis, in choosing an order


def _summed(term: Term, needed: set[Any]) -> Term:
    x, labels = term
    axes = tuple(i for i, label in enumerate(labels) if label not in needed)
    total = ew.to(reduce.sum(x, axis=axes, keepdim=False), x.dtype) if axes else x
    return total, [label for label in labels if label in needed]


def _grouped(term: Term, *groups: list[Any]) -> Tensor:
    """The tensor with one axis for each group of labels."""
    x, labels = term
    moved = movement.transpose(x, perm=tuple(labels.index(label) for group in groups for label in group))
    return movement.reshape(
        moved, shape=tuple(numel(x.dims[labels.index(label)] for label in group) for group in groups)
    )


def _product(left: Term, right: Term, needed: set[Any], sizes: dict[Any, Any]) -> Term:
    left, right = _summed(left, needed | {*right[1]}), _summed(right, needed | {*left[1]})
    batch = [label for label in left[1] if label in right[1] and label in needed]
    inner = [label for label in left[1] if label not in needed]
    rows, columns = (
        [label for label in one[1] if label not in other[1]] for one, other in ((left, right), (right, left))
    )
    x, y = _grouped(left, batch, rows, inner), _grouped(right, batch, inner, columns)
    labels = batch + rows + columns
    return movement.reshape(x @ y if inner else x * y, shape=tuple(sizes[label] for label in labels)), labels


def _without_repeats(x: Tensor, labels: list[Any]) -> Term:
    for first, label in enumerate(labels):
        if label in labels[first + 1 :]:
            second = labels.index(label, first + 1)
            if provably_unequal(x.dims[first], x.dims[second]):
                raise ArgumentError(f"einsum: the axes of {list(x.dims)} that are labelled {label!r} must be equal")
            rest = [each for i, each in enumerate(labels) if i not in (first, second)]
            return _without_repeats(diagonals.diagonal(x, offset=0, axis1=first, axis2=second), [*rest, label])
    return x, labels


def _order(terms: list[Term], output: Labels, sizes: dict[Any, Any]) -> Sequence[Sequence[int]]:
    if len(terms) < 3:
        return [range(len(terms))]
    from opt_einsum.paths import auto  # which is slow to import

    guessed = {label: size if is_known(size) else _GUESSED_SIZE for label, size in sizes.items()}
    return auto([frozenset(labels) for _, labels in terms], frozenset(output), guessed)  # type: ignore[arg-type]


def contract(tensors: Sequence[Tensor], labelled: Sequence[Labels], output: Labels) -> Tensor:
    """Multiply along equal labels, where a size of 1 broadcasts, and sum over those that `output` lacks."""
    terms = [_without_repeats(x, list(labels)) for x, labels in zip(tensors, labelled)]
    sizes: dict[Any, Any] = {}
    for x, labels in terms:
        for label, size in zip(labels, x.dims):
            if sizes.get(label, 1) == 1:
                sizes[label] = size
            elif size != 1 and provably_unequal(size, sizes[label]):
                raise ArgumentError(f"einsum: the axes labelled {label!r} have sizes {sizes[label]} and {size}")
    # An axis that would broadcast is dropped instead.
    terms = [
        _summed((x, labels), {a for a, size in zip(labels, x.dims) if size != 1 or sizes[a] == 1})
        for x, labels in terms
    ]
    for positions in _order(terms, output, sizes):
        first, *others = [terms.pop(position) for position in sorted(positions, reverse=True)][::-1]
        while others:
            second = others.pop(0)
            first = _product(first, second, {*output, *[a for _, labels in terms + others for a in labels]}, sizes)
        terms.append(first)
    x, labels = _summed(terms[0], set(output))
    return movement.transpose(x if len(tensors) > 1 else ew.assign(x), perm=tuple(map(labels.index, output)))


def _labels(term: str, spare: int) -> list[Any]:
    """The letters, with negative numbers for the `spare` axes that an ellipsis stands for."""
    before, dots, after = term.partition("...")
    return [*before, *range(-spare if dots else 0, 0), *after]


@api
def einsum(equation: str, *operands: Tensor) -> Tensor:
    """Einstein summation. With no "->", the result has the ellipsis and then the letters that come once, sorted.

    >>> paddle.einsum("ij,j->i", paddle.ones([2, 3]), paddle.ones([3])).tolist()
    [3.0, 3.0]
    """
    tensors = tensor_list(
        "einsum", operands[0] if len(operands) == 1 and isinstance(operands[0], (list, tuple)) else operands
    )
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(tensors) or not all(re.fullmatch(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*", t) for t in (*terms, right)):
        raise ArgumentError(f"einsum: {equation!r} must hold letters, and at most one ..., for {len(tensors)} operands")
    labelled = [_labels(term, x.ndim - len(term) + 3) for term, x in zip(terms, tensors)]
    if any(len(labels) != x.ndim for labels, x in zip(labelled, tensors)):
        raise ArgumentError(f"einsum: {equation!r} does not label the axes of {[list(x.dims) for x in tensors]}")
    counts = collections.Counter(label for labels in labelled for label in labels)
    right = right if arrow else "..." + "".join(sorted(a for a in counts if isinstance(a, str) and counts[a] == 1))
    output = _labels(right, sum(isinstance(label, int) for label in counts))
    if not set(output) <= counts.keys():
        raise ArgumentError(f"einsum: each letter of the result in {equation!r} must label an operand")
    out = contract(tensors, labelled, list(dict.fromkeys(output)))
    for position, label in enumerate(output):
        if (first := output.index(label)) < position:  # a letter that comes again spreads along a diagonal
            out = diagonals.diag_embed(movement.move_axis(out, first, -1), offset=0, axis1=first, axis2=position)
    return out


@api(a="x", b="y", dims="axes")
def tensordot(x: Tensor, y: Tensor, axes: Any = 2, name: Name = None) -> Tensor:
    """Sum products over the last `axes` axes of `x` and the first of `y`; or over a list for both, or one for each.

    If one of two lists is shorter, the rest of the other extends it.

    >>> paddle.tensordot(paddle.ones([2, 3]), paddle.ones([3, 4]), 1).shape
    paddle.Size([2, 4])
    """
    if isinstance(axes, Tensor):
        axes = axes.tolist()
    if isinstance(axes, int):
        if not 0 <= axes <= min(len(x.dims), len(y.dims)):
            raise OutOfRangeError(f"tensordot: cannot sum over {axes} axes of {list(x.dims)} and {list(y.dims)}")
        axes = [range(x.ndim - axes, x.ndim), range(axes)]
    elif not len(axes) or isinstance(axes[0], int):
        axes = [axes]
    first, second = sizes_of(axes[0]), sizes_of(axes[1] if len(axes) > 1 else ())
    left, right = ([f"{side}{axis}" for axis in range(len(z.dims))] for side, z in (("x", x), ("y", y)))
    first, second = first + second[len(first) :], second + first[len(second) :]
    for z, summed in ((x, first), (y, second)):
        normalize_axes("tensordot", summed, z.ndim)  # which refuses an axis that comes twice
    for a, b in zip(first, second):
        right[normalize_axis("tensordot", b, y.ndim)] = left[normalize_axis("tensordot", a, x.ndim)]
    return contract([x, y], [left, right], [label for label in left + right if (label in left) != (label in right)])
