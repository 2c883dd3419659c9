"""Expressions over the elements of a domain. Every view in one expression has the domain's shape."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, NamedTuple

from yuloh.compiler.layout import Buffer, View
from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.kinds import Elementwise
from yuloh.core.op import Op
from yuloh.core.strides import Ints, dense_strides
from yuloh.core.traced import Slack, typical
from yuloh.ops import elementwise as ew

NOWHERE = Buffer(-1, 0)  # of the views whose offsets are only counted


class Intrinsic:
    """An operation that expressions have beside the elementwise primitives."""

    def __init__(self, name: str, costly: bool = False) -> None:
        self.name = name
        self.kind = Elementwise(costly=costly, exact=True)

    def __repr__(self) -> str:
        return self.name


# The element of `view`. With operands, it is the first further on, and is read only if the second holds; `detail` then
# divides every such distance.
LOAD = Intrinsic("load")
INDEX = Intrinsic("index")  # the offset of the element in `view`
NUMBER = Intrinsic("number")  # `detail`
REDUCE = Intrinsic("reduce")  # its operand, combined over the reduced axes by the reduction `detail`
CHECK = Intrinsic("check")  # its second operand. Unless the first holds, it reports that, as fault `detail`, in `view`
QUOTIENT = Intrinsic("quotient")  # of integers that are not negative
TOP_BITS = Intrinsic("top_bits")  # so many, of an int64
DRAW = Intrinsic("draw", costly=True)  # `core.random.draw`
SCRAMBLE = Intrinsic("scramble", costly=True)  # `core.random.scramble`
AS_FACTOR = Intrinsic("as_factor")  # a cast to bfloat16 that may flush subnormal numbers, as a product will
AT_LEAST, AT_MOST = Intrinsic("at_least"), Intrinsic("at_most")  # `maximum` and `minimum`, whose first is no NaN

Operator = Op | Intrinsic


def is_costly(op: Operator) -> bool:
    return isinstance(op.kind, Elementwise) and op.kind.costly


def _binary(op: Operator, is_test: bool = False) -> Callable[[Term, Any], Term]:
    return lambda self, other: Term(op, dtypes.bool_ if is_test else self.dtype, (self, self.alike(other)))


class Term:
    """An elementwise primitive or an intrinsic, applied to other terms."""

    __slots__ = ("detail", "dtype", "op", "operands", "view")
    __match_args__ = ("op", "operands")

    def __init__(
        self, op: Operator, dtype: DType, operands: tuple[Term, ...] = (), view: Any = None, detail: Any = None
    ) -> None:
        self.op = op
        self.dtype = dtype
        self.operands = operands
        self.view: View = view  # of a load, an index or a check, and otherwise None
        self.detail = detail

    __add__, __sub__, __mul__ = _binary(ew.add), _binary(ew.subtract), _binary(ew.multiply)
    __truediv__, __floordiv__ = _binary(ew.divide), _binary(QUOTIENT)
    __and__, __or__ = _binary(ew.bitwise_and), _binary(ew.bitwise_or)
    __lt__, __ge__ = _binary(ew.less_than, True), _binary(ew.greater_equal, True)
    eq, ne = _binary(ew.equal, True), _binary(ew.not_equal, True)

    def alike(self, other: Any) -> Term:
        return other if isinstance(other, Term) else number(other, self.dtype)

    def to(self, dtype: DType) -> Term:
        return self if dtype is self.dtype else Term(ew.cast, dtype, (self,))

    def apply(self, op: Operator, *others: Any) -> Term:
        return Term(op, self.dtype, (self, *map(self.alike, others)))

    def within(self, size: int) -> Term:
        return (self >= 0) & (self < size)

    def moved(self, move: Callable[[View], View]) -> Term:
        """The term over another domain, to which `move` takes each view."""
        found = moved([self], move)
        assert found is not None
        return found[0]

    @property
    def is_plain_load(self) -> bool:
        return self.op is LOAD and not self.operands


def number(value: Any, dtype: DType) -> Term:
    return Term(NUMBER, dtype, detail=value)


TRUE = number(True, dtypes.bool_)


def load(view: View, shift: Term | None = None, guard: Term | None = None, multiple: int = 1) -> Term:
    if shift is None and guard is None:
        return Term(LOAD, view.dtype, view=view)
    return Term(LOAD, view.dtype, (shift or number(0, dtypes.int32), guard or TRUE), view, multiple if shift else 0)


def index(shape: Ints, steps: dict[int, int], start: int = 0, dtype: DType = dtypes.int32) -> Term:
    """`start`, plus for each axis in `steps` the element's coordinate times its step."""
    strides = tuple(steps.get(axis, 0) for axis in range(len(shape)))
    return Term(INDEX, dtype, view=View(NOWHERE, dtype, shape, strides, start))


def position(shape: Ints, dtype: DType = dtypes.int64) -> Term:
    """The element's place in row-major order."""
    return index(shape, dict(enumerate(dense_strides(shape))), dtype=dtype)


def where(condition: Term, x: Term, y: Any) -> Term:
    return Term(ew.where, x.dtype, (condition, x, x.alike(y)))


def parts(roots: Iterable[Term], known: Container[Term] = ()) -> list[Term]:
    """Each term once, after its operands, short of those that are `known`."""
    found: dict[Term, None] = {}

    def visit(terms: Iterable[Term]) -> None:
        for term in terms:
            if term not in found and term not in known:
                if term.operands:
                    visit(term.operands)
                found[term] = None

    visit(roots)
    return list(found)


def loads(roots: Iterable[Term]) -> list[Term]:
    return [part for part in parts(roots) if part.op is LOAD]


def rebuilt(roots: Sequence[Term], change: Callable[[Term], Term | None]) -> list[Term] | None:
    """The terms with `change` applied to every part, operands first; or None if it refuses one."""
    new: dict[Term, Term] = {}
    for term in parts(roots):
        operands = tuple([new[operand] for operand in term.operands])
        same = operands == term.operands
        changed = change(term if same else Term(term.op, term.dtype, operands, term.view, term.detail))
        if changed is None:
            return None
        new[term] = changed
    return [new[root] for root in roots]


def moved(roots: Sequence[Term], move: Callable[[View], View | None]) -> list[Term] | None:
    """The terms over another domain, to which `move` takes each view; or None if it cannot take one."""

    def change(term: Term) -> Term | None:
        if term.op is not LOAD and term.op is not INDEX:
            return term
        view = move(term.view)
        return view and Term(term.op, term.dtype, term.operands, view, term.detail)

    return rebuilt(roots, change)


def steps_of(view: View) -> Ints:
    """The strides, with 0 for an axis of one element."""
    return tuple([0 if size == 1 else stride for size, stride in zip(view.shape, view.strides)])


def is_same_place(a: View, b: View) -> bool:
    """Whether two views of one domain meet the same elements."""
    return a.buffer is b.buffer and a.dtype is b.dtype and a.offset == b.offset and steps_of(a) == steps_of(b)


def span(view: View) -> int:
    """How many elements the view meets, if it only repeats along axes."""
    count = 1
    for size, stride in zip(view.shape, view.strides):
        if stride:
            count *= size
    return count


def preferred_order(shape: Ints, roots: Iterable[Term], views: Sequence[View] = ()) -> Ints:
    """The order in memory of the most bytes, among the views that span the most of `shape`.

    A tie goes against row-major, since a convolution chose it; but a matrix was only transposed.
    """
    voters = [*views, *[part.view for part in loads(roots)]]
    spans = [typical(span(view), Slack.ROUNDING) for view in voters]
    widest, votes = max(spans, default=0), dict[Ints, int]()
    for view, count in zip(voters, spans):
        if count == widest:
            order = view.order
            votes[order] = votes.get(order, 0) + view.dtype.itemsize
    return max(
        votes,
        key=lambda order: (votes[order], order if len(order) > 2 else order[::-1]),
        default=tuple(range(len(shape))),
    )


class Store(NamedTuple):
    """Puts a value in `view`. With three `terms` it scatters: the others are a shift and a guard, as in a load.

    `combine` is the reduction by which it joins what is there.
    """

    view: View
    terms: list[Term]
    combine: Op | None = None

    @property
    def scatters(self) -> bool:
        return len(self.terms) > 1

    def moved(self, move: Callable[[View], View | None]) -> Store | None:
        view = move(self.view)
        terms = view and moved(self.terms, move)
        return None if view is None or terms is None else Store(view, terms, self.combine)


class Task(NamedTuple):
    """A store for each element of the view's shape, or with `axes` for each row along them.

    With `is_piece`, it fills a piece of its buffer that no other step writes, as an operand of `concat` does.
    """

    store: Store
    axes: Ints = ()
    is_piece: bool = False


class Call(NamedTuple):
    """Work that a library, NumPy or a kernel of its own does. What `run` takes is up to the target."""

    label: str
    reads: list[View]
    writes: list[View]
    run: Callable[..., None]
    is_foreign: bool = False  # it runs other ops, or waits for the device
    matrix: View | None = None  # its result, if it can run an epilogue on rows as it goes. The last axis is a row's
