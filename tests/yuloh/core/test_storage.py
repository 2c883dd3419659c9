import numpy as np

from yuloh.core.storage import Storage, unshared


def test_pinning_makes_memory_row_major_once():
    values = np.arange(6.0).reshape(2, 3).T
    storage = Storage(values)
    assert (storage.is_row_major, storage.strides, storage.address) == (False, (1, 3), values.ctypes.data)
    pinned = storage.pin()
    assert (storage.strides, storage.address, pinned.tolist()) == ((2, 1), pinned.ctypes.data, values.tolist())
    assert storage.pin() is pinned


def test_a_view_of_a_view_belongs_to_the_first_owner_and_never_moves():
    owner = Storage(np.zeros((2, 3)))
    view = owner.view(owner.pin().T)
    inner = view.view(view.pin()[1:])
    inner.write(Storage(np.ones((2, 2))))
    assert inner.owner is view.owner is owner.owner is owner
    assert owner.array.tolist() == [[0, 1, 1]] * 2
    assert not np.shares_memory(inner.copy().array, owner.array)


def test_a_result_may_overwrite_only_an_operand_without_aliases():
    alone, twice, viewed = (Storage(np.zeros(2)) for _ in range(3))
    assert unshared([twice, viewed, alone, twice, viewed.view(viewed.pin()[:1])]) == {alone: 2}
