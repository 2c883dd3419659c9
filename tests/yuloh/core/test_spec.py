import itertools

import numpy as np
import pytest

from yuloh.core import dtypes
from yuloh.core.sizes import unknown
from yuloh.core.spec import Spec, broadcast_shapes, normalize_axes, normalize_axis, results_of


def test_shapes_broadcast_as_in_numpy():
    shapes = [shape for rank in range(3) for shape in itertools.product((0, 1, 2, 3), repeat=rank)]
    for pair in itertools.product(shapes, repeat=2):
        try:
            wanted = np.broadcast_shapes(*pair)
        except ValueError:
            with pytest.raises(ValueError, match=r"add: shapes .* do not broadcast"):
                broadcast_shapes("add", *pair)
        else:
            assert broadcast_shapes("add", *pair) == wanted


def test_an_unknown_size_yields_to_a_known_one_but_for_1():
    size = unknown()
    assert broadcast_shapes("add", (size, size, size), (1, 3, size)) == (size, 3, size)


@pytest.mark.parametrize(
    ("axes", "rank", "found"),
    [(None, 2, (0, 1)), ([], 2, (0, 1)), ([-1, 0], 3, (0, 2)), (np.int64(1), 2, (1,)), (-1, 0, ())],
)
def test_axes_are_counted_from_the_front(axes, rank, found):
    assert normalize_axes("sum", axes, rank) == found


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: normalize_axis("sum", 2, 2), IndexError),
        (lambda: normalize_axis("sum", -3, 2), IndexError),
        (lambda: normalize_axis("sum", 1.0, 2), TypeError),
        (lambda: normalize_axes("sum", [1, -1], 2), ValueError),
        (lambda: results_of("sum", Spec((2, -1), dtypes.float32)), ValueError),
    ],
)
def test_an_error_names_the_op(call, error):
    with pytest.raises(error, match=r"^sum: "):
        call()
