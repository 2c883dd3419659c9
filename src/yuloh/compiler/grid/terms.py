"""Expressions over the elements of a domain. Every view in one expression has the domain's shape."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from yuloh.compiler.layout import Buffer, View
from yuloh.core import dtypes
from yuloh.core.dtypes import DType
from yuloh.core.strides import Ints

NOWHERE = Buffer(-1, 0)  # of the views whose offsets are only counted


def _binary(name: str, is_test: bool = False) -> Callable[[Term, Any], Term]:
    return lambda self, other: Term(name, dtypes.bool_ if is_test else self.dtype, (self, self.alike(other)))


class Term:
    """`name` is that of an elementwise primitive, or one of these:

    - "load": the element of `view`. With operands, it is the first further on, and is read only if the second holds;
      `detail` then divides every such distance.
    - "index": the offset of the element in `view`.
    - "number": `detail`.
    - "reduce": its operand, combined over the reduced axes by the reduction `detail`.
    - "check": its second operand. Unless the first holds, it reports that, as the fault `detail`, in `view`.
    """

    __slots__ = ("detail", "dtype", "name", "operands", "view")

    def __init__(
        self, name: str, dtype: DType, operands: tuple[Term, ...] = (), view: View | None = None, detail: Any = None
    ) -> None:
        self.name = name
        self.dtype = dtype
        self.operands = operands
        self.view = view
        self.detail = detail

    __add__, __sub__, __mul__ = _binary("add"), _binary("subtract"), _binary("multiply")
    __truediv__, __floordiv__ = _binary("divide"), _binary("quotient")  # the second, of what is not negative
    __and__, __or__ = _binary("bitwise_and"), _binary("bitwise_or")
    __lt__, __ge__, eq = _binary("less_than", True), _binary("greater_equal", True), _binary("equal", True)
    ne = _binary("not_equal", True)

    def alike(self, other: Any) -> Term:
        return other if isinstance(other, Term) else number(other, self.dtype)

    def to(self, dtype: DType) -> Term:
        return self if dtype is self.dtype else Term("cast", dtype, (self,))

    def apply(self, name: str, *others: Any) -> Term:
        return Term(name, self.dtype, (self, *map(self.alike, others)))

    def within(self, size: int) -> Term:
        return (self >= 0) & (self < size)

    @property
    def is_plain_load(self) -> bool:
        return self.name == "load" and not self.operands


def number(value: Any, dtype: DType) -> Term:
    return Term("number", dtype, detail=value)


TRUE = number(True, dtypes.bool_)


def load(view: View, shift: Term | None = None, guard: Term | None = None, multiple: int = 1) -> Term:
    if shift is None and guard is None:
        return Term("load", view.dtype, view=view)
    return Term("load", view.dtype, (shift or number(0, dtypes.int32), guard or TRUE), view, multiple if shift else 0)


def index(shape: Ints, steps: dict[int, int], start: int = 0, dtype: DType = dtypes.int32) -> Term:
    """`start`, plus for each axis in `steps` the element's coordinate times its step."""
    strides = tuple(steps.get(axis, 0) for axis in range(len(shape)))
    return Term("index", dtype, view=View(NOWHERE, dtype, shape, strides, start))


def where(condition: Term, x: Term, y: Any) -> Term:
    return Term("where", x.dtype, (condition, x, x.alike(y)))


def parts(roots: Iterable[Term]) -> list[Term]:
    """Each term once, after its operands."""
    found: dict[Term, None] = {}

    def visit(term: Term) -> None:
        if term not in found:
            for operand in term.operands:
                visit(operand)
            found[term] = None

    for root in roots:
        visit(root)
    return list(found)


def rebuilt(roots: list[Term], change: Callable[[Term], Term | None]) -> list[Term] | None:
    """The terms with `change` applied to every part, operands first; or None if it refuses one."""
    new: dict[Term, Term] = {}
    for term in parts(roots):
        operands = tuple([new[operand] for operand in term.operands])
        same = all(a is b for a, b in zip(operands, term.operands))
        changed = change(term if same else Term(term.name, term.dtype, operands, term.view, term.detail))
        if changed is None:
            return None
        new[term] = changed
    return [new[root] for root in roots]


def moved(roots: list[Term], move: Callable[[View], View | None]) -> list[Term] | None:
    """The terms over another domain, to which `move` takes each view; or None if it cannot take one."""

    def change(term: Term) -> Term | None:
        if term.view is None or term.name == "check":
            return term
        view = move(term.view)
        return view and Term(term.name, term.dtype, term.operands, view, term.detail)

    return rebuilt(roots, change)


class Store(NamedTuple):
    """Puts a value in `view`. With three `terms`, the others are a shift and a guard, as in a load.

    `combine` names the reduction by which it joins what is there, atomically.
    """

    view: View
    terms: list[Term]
    combine: str | None = None

    def moved(self, move: Callable[[View], View | None]) -> Store | None:
        view, terms = move(self.view), moved(self.terms, move)
        return None if view is None or terms is None else Store(view, terms, self.combine)


class Task(NamedTuple):
    """A store for each element of the view's shape, or with `axes` for each row along them."""

    store: Store
    axes: Ints = ()


class Call(NamedTuple):
    """Work that a library does. `run` takes the address of each view, first those that it reads, and a stream."""

    label: str
    reads: list[View]
    writes: list[View]
    run: Callable[[list[int], int], None]
    is_foreign: bool = False  # it runs other ops, or waits for the device


class AttentionViews(NamedTuple):
    """What a library's attention reads and writes, each [batch, heads, length, size]. Keys may have fewer heads."""

    q: View
    k: View
    v: View
    bias: View | None
    dropout: tuple[View, ...]  # none; or a mask of ones and zeros, the factor on what it keeps, and its reciprocal
    out: View
    totals: View | None  # the logarithm of each row's sum, which the gradient needs
    grads: tuple[View, ...] = ()  # for the gradient: that of `out`, then those to write for `q`, `k` and `v`

    @property
    def reads(self) -> list[View]:
        given = [self.q, self.k, self.v, self.bias]
        rest = [*self.dropout, self.out, self.totals, self.grads[0]] if self.grads else self.dropout[:2]
        return [view for view in (*given, *rest) if view is not None]

    @property
    def writes(self) -> list[View]:
        return [view for view in self.grads[1:] or (self.out, self.totals) if view is not None]
