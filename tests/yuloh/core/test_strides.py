"""Against the strides that NumPy gives."""

import itertools

import numpy as np
import pytest

from yuloh.core import strides

BLOCK = np.arange(48, dtype="int8").reshape(2, 4, 6)
VIEWS = [BLOCK, BLOCK.transpose(2, 0, 1), BLOCK[:, ::2], BLOCK[..., ::-2], BLOCK[:, :1], BLOCK[:, :, 1:5]]


def offsets(shape, steps):
    return [int(np.dot(index, steps)) for index in np.ndindex(*shape)]


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_an_order_and_its_strides_give_each_other(order):
    laid_out = BLOCK.transpose(order).copy().transpose(np.argsort(order))
    assert strides.dense_strides(BLOCK.shape, order) == laid_out.strides
    assert strides.order_of(BLOCK.shape, laid_out.strides) == order
    assert strides.is_dense(BLOCK.shape, laid_out.strides) == laid_out.flags.c_contiguous


@pytest.mark.parametrize("view", VIEWS)
def test_merged_loops_visit_the_same_elements(view):
    sizes, steps = zip(*strides.merged(view.shape, [view.strides]))
    assert offsets(sizes, [step for (step,) in steps]) == offsets(view.shape, view.strides)
    assert (len(sizes) == 1) >= view.flags.c_contiguous


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("shape", [(-1,), (2, -1), (-1, 2), (2, 1, -1, 2), (-1, 4)])
def test_a_reshape_needs_a_copy_just_when_numpy_does(view, shape):
    reshaped = view.reshape(shape)
    found = strides.reshaped_strides(view.shape, view.strides, reshaped.shape)
    assert (found is not None) == np.shares_memory(reshaped, view)
    assert found is None or offsets(reshaped.shape, found) == offsets(view.shape, view.strides)
