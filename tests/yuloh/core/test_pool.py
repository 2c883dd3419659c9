import numpy as np

from yuloh.core.pool import Pool


def floats(pool, count):
    return pool.array(count * 4, (count,), np.dtype("float32"), (4,))


def test_a_block_is_used_again_only_after_its_last_view_dies():
    pool = Pool()
    array = floats(pool, 100_000)
    address = array.ctypes.data
    assert address % 64 == 0
    views = [array[5:].reshape(-1, 5).T[1:], memoryview(array[1:]), np.from_dlpack(array.view("int32"))]
    del array
    others = []
    while views:
        others.append(floats(pool, 100_000))
        assert others[-1].ctypes.data != address
        views.pop(0)
    assert floats(pool, 100_000).ctypes.data == address


def test_many_sizes_do_not_pile_up():
    pool = Pool()
    for count in range(1_000_000, 10_000, -10_000):
        floats(pool, count)
    assert pool.idle_bytes <= 1.5 * 4_000_000


def test_idle_blocks_make_room_and_can_all_be_released():
    pool = Pool()
    arrays = [floats(pool, 1 << 18) for _ in range(8)]
    kept = arrays[0]
    del arrays
    pool.make_room(6 << 20)
    assert pool.idle_bytes == 3 << 20
    pool.workspaces.append(pool.workspace(1 << 20))
    assert (pool.release(), pool.idle_bytes, pool.workspaces) == (3 << 20, 0, [])  # it took an idle block's place
    kept[:] = 1


def test_a_growing_array_leaves_no_blocks_behind():
    pool = Pool()
    weights, cache = floats(pool, 1 << 22), None
    for count in range(10_000, 100_000, 100):
        cache = floats(pool, count)
    assert pool.idle_bytes <= 2 * cache.nbytes < weights.nbytes
