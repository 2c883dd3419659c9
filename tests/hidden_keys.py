"""Attention on operands that hold a NaN or an infinity, worked out for one query at a time on the keys that it sees."""

import numpy as np
import pytest

each_mask = pytest.mark.parametrize("kind", ["causal", "bool", "float"])


def spoiled(kind, queries, keys, dtype):
    """The queries, keys, values and the result's gradient, each with flaws of its own; the mask; and what it shows."""
    rng = np.random.default_rng(0)
    shapes = (4, queries), (2, keys), (2, keys), (4, queries)
    q, k, v, grad = [rng.standard_normal((3, *shape, 16)).astype(dtype) for shape in shapes]
    late, seen = min(queries, keys) - 2, np.tri(queries, keys, dtype=bool)
    k[0, 0, late, 3] = v[0, 1, late, 5] = q[1, 0, 2, 1] = grad[1, 3, 2, 7] = np.nan
    k[2, :, -1], v[2, :, -1] = np.inf, -np.inf  # no query sees these
    if kind != "causal":
        seen = (rng.random(seen.shape) < 0.3) & (np.arange(queries)[:, None] != 1) & (np.arange(keys) < keys - 1)
        q[2, :, 1] = np.nan  # and this one sees nothing
    mask = {"bool": seen, "float": np.where(seen, 0, -np.inf).astype(dtype)}.get(kind)
    return [q, k, v, grad], mask, seen


def check(found, arrays, seen, scale, tolerance):
    """`found` is the result, then the gradients of the queries, keys and values."""
    q, k, v, grad = [x.astype("float64") for x in arrays]
    out, by_q, by_k, by_v = wanted = [np.zeros_like(x) for x in (grad, q, k, v)]
    for query in np.ndindex(q.shape[:3]):
        keys = query[0], query[1] // 2, seen[query[2]]
        weights = np.exp(k[keys] @ q[query] * scale)
        weights /= weights.sum()
        out[query] = weights @ v[keys]
        by_scores = weights * (v[keys] @ grad[query] - out[query] @ grad[query]) * scale
        by_q[query] = by_scores @ k[keys]
        by_k[keys] += np.outer(by_scores, q[query])
        by_v[keys] += np.outer(weights, grad[query])
    assert all(np.isnan(x).any() and np.isfinite(x[2]).all() for x in wanted)
    for a, b in zip(found, wanted, strict=True):
        np.testing.assert_allclose(a.astype("float64"), b, atol=tolerance)
