"""Reading at positions that tensors hold, and what scatters share with that. A bad position is never followed."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence

from yuloh.compiler.layout import View
from yuloh.compiler.lowering import Lowering, Rules, always
from yuloh.compiler.terms import Term, load, where
from yuloh.core import dtypes
from yuloh.core.errors import OutOfRangeError
from yuloh.core.spec import broadcast_shapes
from yuloh.core.strides import Ints
from yuloh.core.traced import is_traced
from yuloh.graph.ir import Node, Var
from yuloh.ops import reduce
from yuloh.ops.indexing import take_at
from yuloh.ops.lookup import take

RULES = Rules()
COMBINES = {"assign": None, "add": reduce.sum, "multiply": reduce.prod, "max": reduce.max, "min": reduce.min}


class Selection:
    """The elements of an array of `shape` that indices choose, from `axis` on. They span `domain`.

    An index out of range is an error of the op `name`. Without a name, an earlier op has checked them.
    """

    def __init__(self, low: Lowering, shape: Ints, indices: Sequence[Var], axis: int, name: str | None) -> None:
        self.axis, self.stop = axis, axis + len(indices)
        self.chosen = broadcast_shapes(name or "take", *[var.spec.shape for var in indices])
        self.domain = (*shape[:axis], *self.chosen, *shape[self.stop :])
        self.places = []
        for along, var in enumerate(indices, axis):
            place, size = low.term(var, self.chosen).to(dtypes.int64), shape[along]
            inside = (place >= -size) & (place < size)
            if name is not None:
                message = f"{name}: index {{}} is out of range for axis {along} of shape {list(shape)}"
                place = low.checked(inside, place, self.chosen, OutOfRangeError, message)
            self.places.append(where(inside, where(place < 0, place + size, place), 0))

    def spread(self, term: Term) -> Term:
        """A term over the chosen positions, over the whole domain."""
        after = len(self.domain) - self.axis - len(self.chosen)
        return term.moved(lambda view: view.restrided(self.domain, (0,) * self.axis + view.strides + (0,) * after))

    def shift(self, strides: Ints) -> Term:
        return functools.reduce(operator.add, [place * stride for place, stride in zip(self.places, strides)])

    def within(self, view: View) -> tuple[View, Term]:
        """The array over the domain, and how much further on each chosen element is."""
        strides = view.strides[: self.axis] + (0,) * len(self.chosen) + view.strides[self.stop :]
        return view.restrided(self.domain, strides), self.spread(self.shift(view.strides[self.axis : self.stop]))


def can_index(shape: Ints, indices: Sequence[Var]) -> bool:
    return 0 not in shape and not any(var.spec.dtype.kind == "u" and var.spec.dtype.itemsize > 1 for var in indices)


@RULES.on(take, addressed=slice(1))
@RULES.on(take_at, addressed=slice(1), checks=always)
def _take(low: Lowering, node: Node, *, axis: int, name: str | None = None) -> Term | View | None:
    x, *indices = node.inputs
    if not can_index(x.spec.shape, indices):
        return None
    table = low.memory(x)
    view, shift = Selection(low, table.shape, indices, axis, name).within(table)
    steps = table.strides[axis : axis + len(indices)]
    term = load(view, shift, multiple=1 if is_traced(steps) else math.gcd(*steps))
    if len(indices) == 1 == indices[0].spec.ndim and table.order != tuple(range(x.spec.ndim)):
        return low.stored(term, view.shape, table.order)  # an order that its strides no longer tell
    return term
