import numpy as np
import pytest

from yuloh.ops import ordering

EDGES = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0]


def keys_of(kind, shape, dtype):
    rng = np.random.default_rng(0)
    keys = rng.normal(size=shape) * 3
    rare = rng.random(shape) < 0.01
    if kind == "ties":
        keys = keys.round()
    if kind == "filtered":
        keys = np.where(rare, keys, 0)
    if np.dtype(dtype).kind == "f" and kind != "distinct":
        keys = np.where(rng.random(shape) < (0.9 if kind == "edges" else 0.001), rng.choice(EDGES, shape), keys)
    return keys.astype(dtype)


def expected(keys, descending):
    missing = keys != keys
    values = np.where(missing, 0, keys).astype(np.float64)
    return np.lexsort([-values, ~missing] if descending else [values, missing])


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64", "bool"])
@pytest.mark.parametrize("kind", ["distinct", "ties", "filtered", "edges"])
def test_orders_are_stable_with_nan_largest(kind, dtype):
    for shape in [(7,), (40, 64), (2, 5, 300), (2, 9001), (0, 9001)]:
        keys = keys_of(kind, shape, dtype)
        for descending in (False, True):
            want = expected(keys, descending)
            np.testing.assert_array_equal(ordering.order(keys, descending), want)
            for k in (0, 1, 6, 70):
                np.testing.assert_array_equal(ordering.first(keys, k, descending), want[..., :k])
