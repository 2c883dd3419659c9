import numpy as np
from kernel_checks import scrambled

from yuloh.compiler.layout import Buffer, View, Walk
from yuloh.core import dtypes


def offsets(view):
    return Walk.over(view, *range(len(view.shape))).offsets() + view.offset


def test_a_reshape_is_a_view_exactly_where_numpy_needs_no_copy():
    rng = np.random.default_rng(0)
    shapes = [(24,), (2, 12), (6, 4), (2, 3, 4), (1, 4, 6, 1), (3, 2, 2, 2)]
    for _ in range(300):
        old, new = (shapes[i] for i in rng.integers(len(shapes), size=2))
        array = scrambled(rng, *old)
        view = View(Buffer(1, 0), dtypes.float32, old, tuple(stride // 4 for stride in array.strides))
        reshaped = view.reshaped(new)
        assert (reshaped is not None) == np.shares_memory(array, array.reshape(new))
        if reshaped is not None:
            np.testing.assert_array_equal(offsets(reshaped), offsets(view))
