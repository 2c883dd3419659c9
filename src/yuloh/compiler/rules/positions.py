"""Rules that find and check positions, for where a step in NumPy would cost most: on a GPU, and inside a loop."""

from __future__ import annotations

from yuloh.compiler.layout import View
from yuloh.compiler.lowering import Lowering, Rules, always
from yuloh.compiler.terms import Term, index, load, where
from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.errors import OutOfRangeError
from yuloh.graph.ir import Node
from yuloh.ops import reduce, search
from yuloh.ops.lookup import checked_ids

RULES = Rules()


@RULES.on(search.argmax, search.argmin, addressed=slice(1))
def _position_of_extreme(low: Lowering, node: Node, *, axis: int, keepdims: bool, dtype: DType) -> Term | View | None:
    domain = node.inputs[0].spec.shape
    if not low.computes(node) or not domain:
        return low.number(0, dtype, ()) if not domain else None
    x = load(low.memory(node.inputs[0]))
    peak = load(
        low.reduced(reduce.max if node.op is search.argmax else reduce.min, x, domain, (axis,)).broadcast(domain)
    )
    place = where(x.eq(peak) | x.ne(x), index(domain, {axis: 1}, dtype=dtype), domain[axis])
    return low.reduced(reduce.min, place, domain, (axis,)).reshaped(node.outputs[0].spec.shape)


@RULES.on(checked_ids, checks=always)
def _checked_ids(low: Lowering, node: Node, *, size: int, ignored: int | None, name: str) -> Term | None:
    if not low.computes(node):
        return None
    ids = low.term(node.inputs[0]).to(dtypes.int64)
    inside = ids.within(size)
    message = f"{name}: id {{}} is outside [0, {size}), the range of rows or classes"
    if ignored is None:
        return where(inside, low.checked(inside, ids, node.specs[0].shape, OutOfRangeError, message), 0)
    is_ignored = ids.eq(ignored)
    valid = where(inside, low.checked(inside | is_ignored, ids, node.specs[0].shape, OutOfRangeError, message), 0)
    return where(is_ignored, ids.alike(-1), valid)
