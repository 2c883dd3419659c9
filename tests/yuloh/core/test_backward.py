"""The walk over the tape, on nodes that only say when they are called."""

import numpy as np
import pytest

from yuloh.core import backward, tape
from yuloh.core.call import CALLS
from yuloh.core.errors import BackwardError
from yuloh.core.tensor import array_of, from_array
from yuloh.ops import elementwise as ew


def number(value):
    return from_array(np.array(value, "float64"))


def leaf(value=1):
    x = number(value)
    x.stop_gradient = False
    return x


def values(grads):
    return [None if grad is None else array_of(grad).item() for grad in grads]


class Sum(tape.Node):
    def backward(self, grads, needs):
        self.log.append((self.name, needs))
        return [grads[0] if need else None for need in needs]

    def release(self):
        self.log.append((self.name, "released"))


@pytest.fixture
def log():
    return []


@pytest.fixture
def summed(log):
    def summed(name, *operands):
        node, out = Sum([None if x.stop_gradient else tape.edge_of(x) for x in operands]), number(0)
        node.name, node.log = name, log
        tape.attach(out, (node, 0))
        return out

    return summed


def test_a_node_runs_once_after_all_that_read_it(summed, log):
    x = leaf()
    shared = summed("shared", x)
    top = summed("top", summed("left", shared), summed("right", shared, number(0)), shared)
    backward.backward([(top, number(2))], retain=True)
    assert log == [("top", (True,) * 3), ("right", (True, False)), ("left", (True,)), ("shared", (True,))]
    assert values([backward.grad_of(x), backward.grad_of(shared)]) == [6, None]


def test_a_pass_releases_what_it_has_used(summed, log):
    backward.backward([(summed("outer", summed("inner", leaf())), number(1))])
    assert [name for name, event in log if event == "released"] == ["outer", "inner"]


def test_gradients_visits_only_the_way_to_its_inputs(summed, log):
    x, y, unused = leaf(), leaf(), leaf()
    top = summed("top", summed("of x", x), summed("of y", y))
    assert values(backward.gradients([(top, number(1))], [x, unused], retain=True)) == [1, None]
    assert log == [("top", (True, False)), ("of x", (True,))]
    assert backward.grad_of(x) is None


@pytest.mark.parametrize(("option", "found"), [({}, [10, 11]), ({"sealed": True}, [1, 1]), ("blocked", [None, 1])])
def test_a_pass_can_end_at_a_tensor(summed, option, found):
    x = leaf()
    middle = summed("middle", x)
    backward.hooks_of(middle).append(lambda grad: grad * 10)
    options = {"blocked": [middle]} if option == "blocked" else option
    assert values(backward.gradients([(summed("top", middle, x), number(1))], [middle, x], **options)) == found


def test_hooks_run_in_order_on_the_whole_gradient(summed):
    x, seen = leaf(), []
    backward.hooks_of(x).extend([lambda grad: grad + 1, seen.append, lambda grad: grad * 10])
    backward.backward([(summed("twice", x, x), number(1))])
    assert values([*seen, backward.grad_of(x)]) == [3, 30]


def test_gradients_add_up_and_share_no_memory(summed):
    x, y, seed = leaf(), leaf(), number(1)
    out = summed("both", x, y)
    backward.retain_grad(out)
    backward.backward([(out, seed)], retain=True)
    assert len({tensor._storage for tensor in (seed, *map(backward.grad_of, (x, y, out)))}) == 4
    backward.backward([(out, seed), (x, seed)])
    assert values(map(backward.grad_of, (x, y, out))) == [3, 2, 2]


@pytest.mark.parametrize(("had_one", "to_zero", "after"), [(True, True, 0), (True, False, None), (False, True, None)])
def test_clearing(had_one, to_zero, after):
    x = leaf()
    backward.set_grad(x, number(5) if had_one else None)
    backward.clear_grad(x, to_zero)
    assert values([backward.grad_of(x)]) == [after]


def test_a_gradient_has_a_gradient_only_if_asked():
    x = leaf(3)
    cube = ew.multiply(ew.multiply(x, x), x)
    (slope,) = backward.gradients([(cube, number(1))], [x], retain=True, create_graph=True)
    (curvature,) = backward.gradients([(slope, number(1))], [x])
    assert values([slope, curvature]) == [27, 18] and curvature.stop_gradient


@pytest.mark.parametrize("earlier_calls", [0, 2], ids=["cold", "warm"])
def test_what_was_saved_must_be_there_and_unchanged(earlier_calls):
    x = leaf(3)
    CALLS.clear()
    for _ in range(earlier_calls + 1):
        square = ew.multiply(x, x)
        assert values(backward.gradients([(square, number(1))], [x])) == [6]
    with pytest.raises(BackwardError, match="retain_graph"):
        backward.gradients([(square, number(1))], [x])
    square = ew.multiply(x, x)
    x._storage.version += 1
    with pytest.raises(BackwardError, match="in-place"):
        backward.gradients([(square, number(1))], [x])
