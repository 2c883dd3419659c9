import numpy as np
import pytest

from yuloh.core import dtypes, mutation
from yuloh.core.backward import gradients
from yuloh.core.sizes import unknown
from yuloh.core.spec import Spec
from yuloh.core.state import using
from yuloh.core.tensor import from_array, to_array
from yuloh.graph.builder import Builder, trace
from yuloh.graph.control_flow import MismatchError, cond, while_loop
from yuloh.graph.control_ops import require
from yuloh.graph.replay import replay
from yuloh.graph.tensor_array import TensorArray, as_tensor
from yuloh.ops import elementwise as ew
from yuloh.ops import movement, random, reduce, subscript  # noqa: F401
from yuloh.ops.creation import filled
from yuloh.runtime.executable import Executable


def total(x):
    return reduce.sum(x, axis=tuple(range(x.ndim)), keepdim=False)


def compiled(function):
    """The function as a graph of one float64 vector of any length, which is traced with the tape on."""
    builder = Builder()
    with using(recorder=builder):
        x = builder.input(Spec((unknown(),), dtypes.float64))
        x.stop_gradient = False
        builder.graph.outputs = [builder.var(function(x))]
    executable = Executable(builder.graph)
    return lambda *values: to_array(executable.run([from_array(np.float64(values))])[0]).tolist()


def derivative(function):
    def differentiated(x):
        out = total(function(x))
        return gradients([(out, filled(out, 1))], [x], create_graph=True, retain=True)[0]

    return differentiated


def square_or_negate(x):
    return cond(total(x) > 0, lambda: x * x, lambda: -x)


def fourth_power(x):
    return while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * x), [0, x])[1]


def test_on_real_tensors_only_one_branch_runs():
    x = from_array(np.float64([2]))
    assert to_array(cond(x > 0, lambda: x * 3, lambda: 1 / 0)).tolist() == [6]
    assert to_array(fourth_power(x)).tolist() == [16]


def test_a_branch_is_chosen_at_each_run():
    run = compiled(square_or_negate)
    assert (run(1, 2), run(-1, -2, -3)) == ([1, 4], [1, 2, 3])


def test_gradients_of_any_order():
    assert compiled(derivative(square_or_negate))(3) == [6]
    assert compiled(derivative(square_or_negate))(-3) == [-1]
    assert compiled(derivative(fourth_power))(2, 3) == [32, 108]
    assert compiled(derivative(derivative(fourth_power)))(2, 3) == [48, 108]


def test_a_gradient_stops_inside_a_region_where_the_tape_would():
    def product(x):
        def branch():
            frozen = x * 1
            frozen.stop_gradient = True
            return frozen * x

        return cond(total(x) > 0, branch, lambda: x)

    assert compiled(derivative(product))(5) == [5]


def test_the_gradient_of_a_loop_sees_the_same_random_numbers():
    def noisy(x):
        def step(i, y):
            return i + 1, y * random.uniform(random.key(), shape=y.dims, min=1, max=2, dtype=y.dtype)

        out = while_loop(lambda i, y: i < 4, step, [0, x])[1]
        (grad,) = gradients([(out, filled(out, 1))], [x])
        return movement.stack(out, grad, axis=0)

    run = compiled(noisy)
    out, grad = run(1, 1)
    np.testing.assert_allclose(grad, out)
    assert run(1, 1)[0] != out


def test_a_carried_value_may_grow():
    run = compiled(lambda x: while_loop(lambda y: total(y) < 4, lambda y: movement.concat(y, y, axis=0), [x])[0])
    assert (run(1), run(5)) == ([1, 1, 1, 1], [5])


def test_a_region_may_use_the_sizes_of_outer_tensors():
    run = compiled(lambda x: cond(total(x) > 0, lambda: filled(x, 7), lambda: movement.concat(x, x, axis=0)))
    assert (run(1, 1), run(-1)) == ([7, 7], [-1, -1])


def test_writes_to_outer_tensors_happen_only_on_the_path_taken():
    passes = from_array(np.zeros(()))

    def function(x):
        y = x * 1

        def double(i):
            mutation.write("scale_", y, y * 2)
            mutation.store(passes, passes + 1)
            return i + 1

        cond(total(x) > 0, lambda: while_loop(lambda i: i < 3, double, [0]) and None, lambda: None)
        return y

    run = compiled(function)
    assert (run(1), run(-1), to_array(passes).item()) == ([8], [-1], 3)


def test_an_array_holds_tensors_of_different_sizes():
    def prefixes(x):
        array = TensorArray()
        while_loop(lambda i: i < as_tensor(x.dims[0]), lambda i: (array.append(x[: i + 1]), i + 1)[1], [0])
        array[0] = array.pop() * 10
        return array.concat(0)

    assert compiled(prefixes)(1, 2, 3) == [10, 20, 30, 1, 2]
    assert compiled(derivative(prefixes))(1, 2, 3) == [11, 11, 10]


def test_an_array_stacks_and_slices():
    array = TensorArray([from_array(np.float32([i, -i])) for i in range(3)])
    assert to_array(array[1:].stack(1)).tolist() == [[1, 2], [-1, -2]]
    assert to_array(array[-1]).tolist() == [2, -2]
    with pytest.raises(IndexError, match="outside an array of 3"):
        array[3]


def test_a_requirement_is_checked_although_nothing_reads_it():
    def function(x):
        cond(total(x) > 0, lambda: require(x < 5, "too large"), lambda: None)
        return x

    run = compiled(function)
    assert run(1) == [1]
    with pytest.raises(ValueError, match="too large"):
        run(9)


def test_paths_that_cannot_agree_are_refused():
    with pytest.raises(MismatchError, match=r"one path gives a tensor float64.* and the other 'text'"):
        compiled(lambda x: cond(total(x) > 0, lambda: x, lambda: "text"))
    with pytest.raises(ValueError, match="must have one element"):
        trace(lambda x: cond(x > 0, lambda: x, lambda: x), [Spec((2,), dtypes.float32)])


def test_a_tensor_cannot_leak_out_of_a_region():
    def function(x):
        leaked = []
        cond(total(x) > 0, lambda: leaked.append(ew.exp(x)), lambda: None)
        return leaked[0]

    with pytest.raises(RuntimeError, match="made in a branch or loop is used outside it"):
        compiled(function)


def test_replaying_under_a_recorder_keeps_the_regions():
    inner = trace(square_or_negate, [Spec((unknown(),), dtypes.float64)])
    assert compiled(lambda x: replay(inner, [movement.concat(x, x, axis=0)])[0])(3) == [9, 9]
