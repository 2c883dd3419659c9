import numpy as np
import pytest
from op_cases import Case, normal

import paddle

MASK = np.array([[True, False, True], [False, False, True]])
INDICES = [
    1,
    -1,
    np.s_[:, 1:],
    np.s_[..., ::-2],
    np.s_[None, 0, :, None, -1],
    np.s_[5:1],
    np.s_[[1, 0, 1]],
    np.s_[:, [2, 0], [1, -1]],
    np.s_[[1, 0], :, [[3], [0]]],
    np.s_[0, :, [3, 1]],
    np.s_[:, 1, [3, 1]],
    np.s_[MASK],
    np.s_[MASK, 1:3],
    np.s_[:, MASK[0]],
    np.s_[[]],
    True,
    (),
]


@pytest.mark.parametrize("index", INDICES, ids=str)
def test_reading_follows_numpy(index):
    Case("getitem", lambda x: x[index], [normal(2, 3, 4)], want=lambda x: x[index]).check()


@pytest.mark.parametrize("index", INDICES, ids=str)
def test_writing_follows_numpy(index):
    def assign(x, value):
        out = x * 1
        out[index] = value
        return out

    x = normal(2, 3, 4)
    Case("setitem", assign, [x, normal(*x[index].shape)], want=assign, symbolic=False).check()


@pytest.mark.parametrize("index", [2, np.s_[0, 0, 0], [0, -3], np.s_[..., ...], 1.0, np.ones(3, bool)], ids=str)
def test_a_bad_index_raises_and_changes_nothing(index):
    x = paddle.zeros([2, 3])
    with pytest.raises(IndexError):
        x[index]
    with pytest.raises(IndexError):
        x[index] = 1
    assert not x.any()


def test_slices_alias_and_tensor_indices_copy():
    x = paddle.zeros([3])
    x[1:][0] = 1
    x[paddle.to_tensor([2])].fill_(5)
    assert x.tolist() == [0, 1, 0]
