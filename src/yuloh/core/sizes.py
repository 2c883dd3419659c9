"""Sizes that may be unknown until a graph runs.

A `Sym` is a polynomial with integer coefficients over atoms, kept in one normal form, so `==` means "provably equal".
An atom is a `Symbol` or a `Call` of one of `FUNCTIONS`. Arithmetic that cancels every atom returns a plain int.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from yuloh.core.errors import UnknownValueError
from yuloh.core.traced import larger, smaller

Dim: TypeAlias = "int | Sym"
# Shape rules do arithmetic on ints and symbols alike, which a union would only obscure.
Shape: TypeAlias = tuple[Any, ...]

_serials = itertools.count()
_LONGEST_PRODUCT = 1024  # atoms by atoms; a longer one is not multiplied out, since a few in a row would never finish


class Symbol:
    """An unknown integer: a size, or, if `signed`, the content of a tensor."""

    def __init__(self, signed: bool) -> None:
        self.signed = signed
        self.serial = next(_serials)

    def __repr__(self) -> str:
        return f"s{self.serial}"


class Call(NamedTuple):
    function: str
    left: Any
    right: Any

    def __repr__(self) -> str:
        return f"{self.function}({self.left}, {self.right})"


Atom: TypeAlias = Symbol | Call
Terms: TypeAlias = dict[tuple[Atom, ...], int]


class Sym:
    """An integer expression. `terms` maps each product of atoms to its coefficient."""

    __slots__ = ("_hash", "terms")

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self._hash = hash(frozenset(terms.items()))

    @property
    def symbol(self) -> Symbol | None:
        """The symbol, if the expression is nothing more."""
        (atoms, factor), *others = self.terms.items()
        bare = not others and factor == 1 and len(atoms) == 1
        return atoms[0] if bare and isinstance(atoms[0], Symbol) else None

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Sym) and self._hash == other._hash and self.terms == other.terms)

    def __add__(self, other: Any) -> Any:
        if not isinstance(other, (int, Sym)):
            return NotImplemented
        terms = dict(self.terms)
        for atoms, factor in _terms(other).items():
            terms[atoms] = terms.get(atoms, 0) + factor
        return _normal(terms)

    def __mul__(self, other: Any) -> Any:
        if not isinstance(other, (int, Sym)):
            return NotImplemented
        if isinstance(other, Sym) and _length(self) * _length(other) > _LONGEST_PRODUCT:
            return _call("product", self, other)
        terms: Terms = {}
        for (left, a), (right, b) in itertools.product(self.terms.items(), _terms(other).items()):
            atoms = tuple(sorted(left + right, key=hash))
            terms[atoms] = terms.get(atoms, 0) + a * b
        return _normal(terms)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __floordiv__(self, other: Any) -> Any:
        return floordiv(self, other)

    def __rfloordiv__(self, other: Any) -> Any:
        return floordiv(other, self)

    def __mod__(self, other: Any) -> Any:
        return self - self // other * other

    def __rmod__(self, other: Any) -> Any:
        return other - other // self * self

    def _unknown(self, *_: object) -> Any:
        raise UnknownValueError(
            f"the size {self} is not known until the graph runs, so Python cannot test or convert it here; "
            "give that size in the InputSpec"
        )

    __bool__ = __index__ = __int__ = __float__ = __lt__ = __le__ = __gt__ = __ge__ = _unknown

    def __repr__(self) -> str:
        def term(atoms: tuple[Atom, ...], factor: int) -> str:
            return "*".join([str(factor)] * (factor != 1 or not atoms) + [repr(atom) for atom in atoms])

        return " + ".join(term(*item) for item in self.terms.items())


def _terms(size: Dim) -> Terms:
    return size.terms if isinstance(size, Sym) else {(): size}


def _length(size: Sym) -> int:
    return sum(len(atoms) or 1 for atoms in size.terms)


def _normal(terms: Terms) -> Any:
    terms = {atoms: factor for atoms, factor in terms.items() if factor}
    return Sym(terms) if any(terms) else terms.get((), 0)


# A size may hold one part many times over, so what walks it remembers, and equal calls are one object.
@functools.lru_cache(1 << 14)
def _call(function: str, left: Dim, right: Dim | float) -> Sym:
    return Sym({(Call(function, left, right),): 1})


def unknown(signed: bool = False) -> Sym:
    """A new symbol. A shape rule returns one for a size that depends on the data."""
    return Sym({(Symbol(signed),): 1})


def is_known(*sizes: Dim) -> bool:
    return Sym not in map(type, sizes)


def provably_nonnegative(size: Dim) -> bool:
    return _has_no_negative_term(size) if isinstance(size, Sym) else size >= 0


@functools.lru_cache(1 << 14)
def _has_no_negative_term(size: Sym) -> bool:
    def holds(atom: Atom) -> bool:
        if isinstance(atom, Symbol):
            return not atom.signed
        sides = provably_nonnegative(atom.left), provably_nonnegative(atom.right)
        return any(sides) if atom.function == "max" else all(sides)

    return all(factor >= 0 and all(map(holds, atoms)) for atoms, factor in _terms(size).items())


def provably_less(left: Dim, right: Dim) -> bool:
    gap = right - left - 1
    return gap >= 0 if isinstance(gap, int) else provably_nonnegative(gap)


def provably_unequal(left: Dim, right: Dim) -> bool:
    gap = left - right
    return isinstance(gap, int) and gap != 0


def floordiv(left: Dim, right: Dim) -> Any:
    """`left // right`, or 0 if `right` is 0: the op that receives the size reports what does not fit."""
    if isinstance(left, int) and isinstance(right, int):
        return left // right if right else 0
    if left == right:
        return 1
    if isinstance(right, Sym):
        atoms, factor = next(iter(right.terms.items()))
        if (ratio := _terms(left).get(atoms, 0) // factor) * right == left:
            return ratio
    if right == 0 or len(_terms(right)) > 1:
        return _call("floordiv", left, right)
    ((divisor, scale),) = _terms(right).items()
    whole: Terms = {}
    rest: Terms = {}
    for atoms, factor in _terms(left).items():
        if factor % scale == 0 and all(atoms.count(atom) >= divisor.count(atom) for atom in divisor):
            remaining = list(atoms)
            for atom in divisor:
                remaining.remove(atom)
            whole[tuple(remaining)] = factor // scale
        elif not atoms and not divisor and scale > 0:
            # So a convolution's (s - 1) // 4 + 1 is (s + 3) // 4: one atom, which is plainly not negative.
            whole[()], rest[()] = divmod(factor, scale)
        else:
            rest[atoms] = factor
    remainder = _normal(rest)
    if remainder == 0:
        return _normal(whole)
    return _normal(whole) + (remainder // right if is_known(remainder, right) else _call("floordiv", remainder, right))


def maximum(left: Dim, right: Dim) -> Any:
    if isinstance(left, int) and isinstance(right, int):
        return larger(left, right)
    if provably_nonnegative(left - right):
        return left
    return right if provably_nonnegative(right - left) else _call("max", left, right)


def minimum(left: Dim, right: Dim) -> Any:
    if isinstance(left, int) and isinstance(right, int):
        return smaller(left, right)
    if provably_nonnegative(left - right):
        return right
    return left if provably_nonnegative(right - left) else _call("min", left, right)


def stretch(left: Dim, right: Dim) -> Any:
    """The size of two axes broadcast together, given that they can be."""
    if left == right or right == 1:
        return left
    if left == 1 or isinstance(right, int):
        return right
    if isinstance(left, int) or _stretched(right) <= _stretched(left):
        return left
    return right if _stretched(left) <= _stretched(right) else _call("stretch", left, right)


@functools.lru_cache(1 << 14)
def _stretched(size: Sym) -> frozenset[Sym]:
    """The sizes that were broadcast together to give this one."""
    (atoms, factor), *others = size.terms.items()
    call = atoms[0] if not others and factor == 1 and len(atoms) == 1 else None
    if isinstance(call, Call) and call.function == "stretch":
        return _stretched(call.left) | _stretched(call.right)
    return frozenset([size])


def is_negative(size: Dim) -> Any:
    """1 or 0, as a size, so that a choice on an unknown sign can be written as arithmetic."""
    return minimum(maximum(-size, 0), 1)


def scaled(size: Dim, factor: float) -> Any:
    """`int(size * factor)`, rounded as float64 does it: by 0.7, 10 gives 7 but 90 gives 62."""
    if isinstance(size, int):
        return math.trunc(size * factor)
    numerator, denominator = float(factor).as_integer_ratio()
    return size * numerator // denominator if denominator <= 1024 else _call("scaled", size, float(factor))


FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "floordiv": floordiv,
    "max": maximum,
    "min": minimum,
    "stretch": stretch,
    "product": operator.mul,
    "scaled": scaled,
}


def numel(shape: Iterable[Dim]) -> Any:
    return math.prod(shape)


def substitute(value: Any, bound: Mapping[Symbol, Dim], done: dict[Atom, Any] | None = None) -> Any:
    """Replace the `bound` symbols in a size, or in nested tuples that hold sizes."""
    if isinstance(value, Sym):
        done = {} if done is None else done
        return sum(factor * numel(_atom(atom, bound, done) for atom in atoms) for atoms, factor in value.terms.items())
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [substitute(item, bound, done) for item in value])
    return value


def _atom(atom: Atom, bound: Mapping[Symbol, Dim], done: dict[Atom, Any]) -> Any:
    if isinstance(atom, Symbol):
        return bound[atom] if atom in bound else Sym({(atom,): 1})
    if atom not in done:
        done[atom] = FUNCTIONS[atom.function](substitute(atom.left, bound, done), substitute(atom.right, bound, done))
    return done[atom]


def symbols_in(value: Any) -> Iterator[Symbol]:
    """The symbols of a size, or of nested tuples that hold sizes, with repeats."""
    if isinstance(value, Symbol):
        yield value
    elif isinstance(value, Sym):
        yield from _symbols_of(value)
    elif isinstance(value, tuple):
        for item in value:
            yield from symbols_in(item)


@functools.lru_cache(1 << 14)
def _symbols_of(size: Sym) -> tuple[Symbol, ...]:
    return tuple(dict.fromkeys(symbols_in(tuple(size.terms))))
