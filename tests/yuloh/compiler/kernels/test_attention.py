import functools

import hidden_keys
import numpy as np
import pytest
from kernel_checks import check, every_target, generated, reference, scrambled
from ml_dtypes import bfloat16

from yuloh.devices.cpu import host
from yuloh.ops.attention import attend, attend_back


def both(q, k, v, grad, *rest, masked=False, **attrs):
    mask, key = rest[0] if masked else None, rest[-1] if attrs["dropout"] else None
    attrs |= {"scale": 0.4, "spares_blind": masked}
    return [attend(q, k, v, mask, key, **attrs), *attend_back(q, k, v, mask, key, grad, **attrs)]


def operands(rng, heads, own, queries, keys, size, value_size, dtype="float32"):
    shapes = (heads, queries, size), (own, keys, size), (own, keys, value_size), (heads, queries, value_size)
    return [rng.standard_normal((2, *shape)).astype(dtype) for shape in shapes]


def run(arrays, target=None, tolerance=2e-5, causal=False, dropout=0.0, masked=False):
    function = functools.partial(both, causal=causal, dropout=dropout, masked=masked)
    labels = check(function, arrays, target or host.target(), tolerance=tolerance)
    assert sum(label.startswith("attention") for label in labels) == 2


@every_target
def test_ragged_sizes_and_shared_heads(target):
    rng = np.random.default_rng(0)
    run(operands(rng, 4, 2, 61, 53, 13, 10), target)
    run(operands(rng, 2, 1, 317, 101, 13, 10), target, causal=True)


def test_operands_in_any_layout():
    rng = np.random.default_rng(1)
    run([scrambled(rng, *x.shape) for x in operands(rng, 3, 3, 61, 150, 13, 10)], causal=True)


@pytest.mark.parametrize("shape", [(2, 1, 61, 100), (100,), (3, 61, 1)])
def test_masks(shape):
    rng = np.random.default_rng(2)
    arrays, seen = operands(rng, 3, 3, 61, 100, 13, 10), rng.random(shape) < 0.7
    seen[..., :50] &= shape[-1] == 1  # the first block of keys is hidden, or else some queries are blind
    run([*arrays, seen], masked=True)
    run([*arrays, np.where(seen, rng.standard_normal(shape), -np.inf).astype("float32")], masked=True, causal=True)


@pytest.mark.parametrize(("queries", "causal"), [(317, False), (317, True), (201, True)])
def test_dropout_keeps_what_the_parts_keep(queries, causal):
    arrays = operands(np.random.default_rng(3), 2, 2, queries, 330, 13, 10)
    run([*arrays, np.array([5, 1 << 40])], causal=causal, dropout=0.3)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-13), ("float16", 1e-3), (bfloat16, 8e-3)])
def test_other_types(dtype, tolerance):
    run(operands(np.random.default_rng(4), 2, 1, 61, 100, 70, 33, dtype), tolerance=tolerance)


def test_scores_too_many_for_the_scratch_memory():
    run(operands(np.random.default_rng(5), 1, 1, 61, 30000, 3, 2))


@hidden_keys.each_mask
@pytest.mark.parametrize(("queries", "dtype", "tolerance"), [(5, "f", 1e-5), (5, "e", 1e-2), (130, "f", 1e-5)])
def test_a_nan_reaches_only_what_sees_it(kind, queries, dtype, tolerance):
    """Five queries run as the op's parts."""
    arrays, mask, seen = hidden_keys.spoiled(kind, queries, queries + 3, dtype)
    function = functools.partial(both, causal=mask is None, dropout=0.0, masked=mask is not None)
    given = arrays if mask is None else [*arrays, mask]
    found, labels = generated(function, given, host.target())
    assert None not in labels and ("mend" in labels) == (queries == 5)
    hidden_keys.check(found, arrays, seen, 0.4, tolerance)
    hidden_keys.check(reference(function, given), arrays, seen, 0.4, tolerance)
