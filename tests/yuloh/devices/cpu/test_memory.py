import numpy as np

from yuloh.devices.cpu.memory import Pool


def floats(pool, count):
    return pool.array(count * 4, (count,), np.dtype("float32"), (4,))


def test_a_block_is_used_again_only_after_its_last_view_dies():
    pool = Pool()
    array, address = floats(pool, 100_000)
    assert address == array.ctypes.data
    assert address % 64 == 0
    view = array[5:].reshape(-1, 5)
    del array
    other, other_address = floats(pool, 100_000)
    assert other_address != address
    del view
    assert floats(pool, 100_000)[1] == address != other.ctypes.data


def test_many_sizes_do_not_pile_up():
    pool = Pool()
    for count in range(1_000_000, 10_000, -10_000):
        floats(pool, count)
    assert pool.idle_bytes <= 1.5 * 4_000_000
