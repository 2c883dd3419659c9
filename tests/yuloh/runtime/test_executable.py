import itertools
import weakref

import numpy as np
import pytest

from yuloh.compiler import jit
from yuloh.core import dtypes, mutation
from yuloh.core.sizes import unknown
from yuloh.core.spec import Spec
from yuloh.core.tensor import array_of, from_array
from yuloh.devices.cpu import host
from yuloh.graph.builder import trace
from yuloh.ops import creation, movement, reduce
from yuloh.ops import elementwise as ew
from yuloh.ops.matmul import gemm
from yuloh.runtime import planner
from yuloh.runtime.executable import Executable

both_paths = pytest.mark.parametrize("target", [None, host.target()], ids=["numpy", "generated"])


def floats(*shape):
    return Spec(tuple(unknown() if size is None else size for size in shape), dtypes.float32)


def run(executable, *arrays):
    return [array_of(x) for x in executable.run([from_array(array) for array in arrays])]


@both_paths
def test_one_graph_serves_every_size(target):
    def function(x):
        flat = movement.reshape(x, shape=movement.resolve_shape(x.dims, (-1,)))
        return reduce.mean(ew.sin(flat) * 2, axis=(0,), keepdim=False), creation.shape64(x) * 2

    executable = Executable(trace(function, [floats(None, None)]), target=target)
    for shape in [(2, 3), (1, 1), (300, 200), (2, 3)]:
        x = np.random.default_rng(0).random(shape, np.float32)
        mean, doubled = run(executable, x)
        np.testing.assert_allclose(mean, 2 * np.sin(x).mean(), rtol=1e-5)
        assert doubled.tolist() == [2 * size for size in shape]


def test_a_new_size_compiles_nothing_and_old_plans_make_room(monkeypatch):
    monkeypatch.setattr(planner, "_PLAN_BYTES", 10_000)
    executable = Executable(trace(lambda x: ew.exp(x) + 1, [floats(None)]))
    run(executable, np.zeros(20_000, np.float32))
    compiled = len(jit.RECENT.values())
    for size in range(20_001, 20_040):
        assert (run(executable, np.zeros(size, np.float32))[0] == 2).all()
    assert len(jit.RECENT.values()) == compiled
    assert 1 < len(executable._on_host.stages[0].planners[None].plans.values()) < 12


@both_paths
def test_a_size_read_from_data_is_planned_when_it_is_known(target):
    def function(x, shape):
        sizes = movement.resolve_shape(x.dims, mutation.read_sizes(shape + 1))
        return movement.reshape(x * 2, shape=sizes) + 1

    executable = Executable(trace(function, [floats(12), Spec((2,), dtypes.int64)]), target=target)
    x = np.arange(12, dtype=np.float32)
    for shape in [(3, 4), (-1, 2)]:
        np.testing.assert_array_equal(run(executable, x, np.int64(shape) - 1)[0], x.reshape(shape) * 2 + 1)


@both_paths
def test_outputs_share_memory_with_nothing(target):
    weight = from_array(np.ones(4, np.float32))

    def function(x):
        y = x + 1
        return x, ew.assign(x), y, y, movement.reshape(y, shape=(2, 2)), weight, creation.filled(x, 3)

    executable, x = Executable(trace(function, [floats(4)]), frozen=True, target=target), np.zeros(4, np.float32)
    arrays = [x, array_of(weight), *run(executable, x), *run(executable, x)]
    assert not any(np.shares_memory(*pair) for pair in itertools.combinations(arrays, 2))


@both_paths
def test_writes_land_together_and_later_runs_see_them(target):
    a, b = from_array(np.float32([1])), from_array(np.float32([2]))

    def function():
        old = ew.assign(a)
        mutation.store(a, ew.assign(b))
        mutation.store(b, old)
        return a - b

    executable = Executable(trace(function, []), frozen=True, target=target)
    assert [run(executable)[0].item() for _ in range(3)] == [1, -1, 1]


@both_paths
def test_sizes_that_turn_out_not_to_fit_are_reported(target):
    executable = Executable(trace(ew.add, [floats(None), floats(None)]), target=target)
    with pytest.raises(ValueError, match=r"add: shapes \[2\] and \[3\]"):
        run(executable, np.zeros(2, np.float32), np.zeros(3, np.float32))
    assert run(executable, np.zeros(0, np.float32), np.zeros(1, np.float32))[0].shape == (0,)


@pytest.mark.parametrize("shape", [(800, 70), (70, 200), (3, 90, 50)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_frozen_weight_is_kept_once_and_can_still_be_read(shape, order):
    rng = np.random.default_rng(0)
    wanted, x = rng.standard_normal(shape, np.float32), rng.standard_normal((30, shape[-2]), np.float32)
    array = np.array(wanted, order=order)
    weight, original = from_array(array), weakref.ref(array)
    del array
    executable = Executable(trace(lambda x: gemm(x, weight), [from_array(x)._spec]), frozen=True)
    for given in (x, np.asfortranarray(x)):  # the second needs another plan
        np.testing.assert_allclose(array_of(executable.run([from_array(given)])[0]), x @ wanted, atol=2e-4)
        assert original() is None and "array" not in vars(weight._storage)
    np.testing.assert_array_equal(array_of(weight), wanted)
