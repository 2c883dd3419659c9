import operator
import random

import pytest

from yuloh.core import sizes
from yuloh.core.errors import UnknownValueError
from yuloh.ops.movement import slice_length

OPERATIONS = [operator.add, operator.sub, operator.mul, sizes.floordiv, sizes.maximum, sizes.minimum]


def test_expressions_evaluate_as_integers_do():
    noise = random.Random(0)
    for _ in range(500):
        a, b = sizes.unknown(), sizes.unknown(signed=True)
        bound = {a.symbol: noise.randrange(1, 9), b.symbol: noise.choice([-7, -2, 3, 5])}
        pool = [(a, bound[a.symbol]), (b, bound[b.symbol]), (2, 2), (-3, -3)]
        for operation in noise.choices(OPERATIONS, k=4):
            (x, left), (y, right) = noise.choices(pool, k=2)
            if right:
                pool.append((operation(x, y), operation(left, right)))
        assert sizes.substitute(pool[-1][0], bound) == pool[-1][1]


def test_equal_expressions_are_equal():
    n = sizes.unknown()
    assert (n + 1) * 2 - n == n + 2
    assert (8 * n + 8) // (n + 1) == 8
    assert n - n == 0


@pytest.mark.parametrize("bounds", [(1, -1, 1), (-9, 3, 2), (4, -9, -1), (-2, 0, -2)])
def test_symbolic_slices_are_as_long_as_pythons(bounds):
    n = sizes.unknown()
    length = slice_length(n, *bounds)
    assert [sizes.substitute(length, {n.symbol: k}) for k in range(9)] == [
        len(range(k)[slice(*bounds)]) for k in range(9)
    ]


def test_python_cannot_branch_on_an_unknown_size():
    with pytest.raises(UnknownValueError):
        bool(sizes.unknown() > 1)


def test_a_size_that_repeats_its_parts_is_walked_once():
    symbol = size = sizes.unknown()
    for _ in range(60):
        size = sizes.maximum(size // 2 + 3, size // 3)
    assert sizes.substitute(size, {symbol.symbol: 100}) == 6
    assert list(sizes.symbols_in(size)) == [symbol.symbol]


def test_a_product_of_many_sums_is_not_multiplied_out():
    symbols = [sizes.unknown() for _ in range(60)]
    size = sizes.numel(x + 1 for x in symbols)
    assert sizes.substitute(size, {x.symbol: 1 for x in symbols}) == 2**60
    assert sizes.provably_nonnegative(size)
