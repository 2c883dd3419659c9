"""Each function must give under `full_graph=True` what it gives as plain Python, on inputs that take every path."""

import functools
import itertools
import traceback

import numpy as np
import pytest

import paddle

FUNCTIONS = []
INPUTS = [[[1.0, 2.0], [3.0, 4.0]], [[-1.0, -2.0]], [[0.5, 0.25], [-9.0, 1.0], [2.0, 2.0]]]
SCALE = 2


def case(function):
    FUNCTIONS.append(function)
    return function


@case
def branches(x):
    if x.sum() > 5:
        y = x * 2
    elif x.sum() > -3.1:
        y, unused = x - 1, "text"
    else:
        y, unused = -x, 3  # noqa: F841
    return y


@case
def early_returns(x):
    if x.mean() > 1:
        x = x.sum()
        return x.expand([2])
    if x.min() < -5:
        return x[0]
    return x[-1] * 3


@case
def python_numbers_become_tensors(x):
    count, total = 0, 0
    while count < x.shape[0]:
        total = total + x[count]
        count += 1
    return total * count


@case
def break_and_continue(x):
    total = paddle.zeros([2])
    for row in x:
        if row[0] < -5:
            break
        if row[0] == 1:
            continue
        total = total + row
    else:
        total = total * 100
    return total


@case
def return_from_nested_loops(x):
    for i in range(x.shape[0]):
        for j in range(2):
            if x[i, j] > 1.5:
                return x[i, j] * i
    return x.sum()


@case
def long_range_left_early(x):
    for _ in range(1000):
        x = x * 2
        if x.abs().sum() > 100:
            break
    return x


@case
def endless_loop(x):
    while True:
        x = x.abs() + 1
        if x.min() > 4:
            return x


@case
def growing_lists(x):
    rows, pieces = [], [x[:1]]
    for i, (row, other) in enumerate(zip(x, x * 2), 1):
        rows.append(row * i)
        if other.sum() > 0:
            pieces.append(x[:i])
    return paddle.stack(rows, axis=1), paddle.concat(pieces), rows[-1] * len(rows)


@case
def logic(x):
    inside = -4 < x.sum() < 5
    y = x if x.max() > 0 and not (x.min() > 0 or inside) else x * 0
    return y, (x.sum() > 0 or None is not None)


@case
def right_side_runs_only_if_needed(x):
    budget = x * 1

    def spend():
        budget[0] = 0
        return True

    if x.sum() > 0 and spend():
        x = x + 1
    return x + budget


@case
def closures_and_lambdas(x):
    gain = x.sum()

    def bump():
        nonlocal gain
        if gain > 0:
            gain = gain * SCALE

    bump()
    pick, other = lambda v: v if v.sum() > 0 else -v, lambda v: v * gain
    return other(pick(x))


@case
def containers(x):
    state = {"sum": x[0], "pair": [x[0], x[0]]}
    alias = state
    for row in x:
        state["sum"] = state["sum"] + row
        state["pair"][1] = row
    return alias["sum"] + alias["pair"][1]


@case
def shapes_compare(x):
    return x + 1 if x.shape == [2, 2] else x.reshape([x.shape[0] * 2]).unsqueeze(1) * max(x.shape[0], 2)


@case
def numbers_from_tensors(x):
    return x * float(x[0, 0]) + int(x.sum()) + x[0, 1].item()


def passing_on(function):
    @functools.wraps(function)
    def wrapper(*args):
        return function(*args)

    return wrapper


@passing_on
@paddle.enable_grad()
def absolute(x):
    return x if x.sum() > 0 else -x


@case
def decorated_callees(x):
    return functools.partial(absolute, x)()


class Base:
    def apply(self, x):
        return x * 2 if x.sum() > 0 else x


class Derived(Base):
    __offset = 1

    def apply(self, x):
        self.__last = x
        if x.max() > 1:
            self.__last = super().apply(x) + self.__offset
        return self.__last


@case
def methods_and_attributes(x):
    return Derived().apply(x)


@case
def state_that_starts_as_none(x):
    product = None
    for row in x:
        product = row * 10 if product is None else product * row
    return product


class Tally:
    def __init__(self, first):
        self.count, self.seen = 1, {"last": first}

    def note(self, row):
        parts = [row]
        parts.append(row * 2)
        self.count = self.count + 1
        self.seen["last"] = sum(parts)


@case
def callees_change_objects(x):
    tally = Tally(x[0])
    for row in x:
        if row.sum() > 0:
            tally.note(row)
            Tally(row * 3).note(row)
    return tally.seen["last"] * tally.count


def flat(value):
    return list(value) if isinstance(value, tuple) else [value]


def results_and_gradient(function, values):
    x = paddle.to_tensor(values, stop_gradient=False)
    results = flat(function(x))
    results[0].sum().backward()
    return [np.asarray(result) for result in results], x.grad.numpy()


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_one_graph_means_what_python_means(function, tmp_path):
    static = paddle.jit.to_static(function, [paddle.static.InputSpec([None, 2])], full_graph=True)
    paddle.jit.save(static, tmp_path / "model")
    loaded = paddle.jit.load(tmp_path / "model")
    for values in INPUTS:
        want, want_grad = results_and_gradient(function, values)
        got, got_grad = results_and_gradient(static, values)
        saved = loaded(paddle.to_tensor(values))
        for a, b, c in zip(got, saved if isinstance(saved, list) else [saved], want, strict=True):
            np.testing.assert_allclose(a, c, rtol=1e-6)
            np.testing.assert_allclose(b.numpy(), c, rtol=1e-6)
        if function is not numbers_from_tensors:  # there Python's numbers cut the gradient
            np.testing.assert_allclose(got_grad, want_grad, rtol=1e-6)
    assert static.get_traced_count() == 1


def captured(function):
    return paddle.jit.to_static(function, full_graph=True)


def test_assert_and_raise_fail_only_when_their_path_is_taken():
    @captured
    def checked(x):
        assert x < 10
        if x < 0:
            raise ValueError("negative")
        return x

    assert checked(paddle.to_tensor(1.0)).item() == 1
    with pytest.raises(AssertionError, match="assert x < 10"):
        checked(paddle.to_tensor(11.0))
    with pytest.raises(ValueError, match="negative"):
        checked(paddle.to_tensor(-1.0))


def test_print_shows_the_value_at_each_run(capsys):
    show = captured(lambda x: print("got", x, end="!"))
    for value in (1234, 5678):
        show(paddle.to_tensor(value))
        assert str(value) in capsys.readouterr().out


def test_what_no_graph_can_hold_is_reported_at_the_line_that_uses_it():
    @captured
    def ambiguous(x):
        mode = "up"
        if x > 0:
            mode = "down"
        return x * len(mode)

    with pytest.raises(ValueError, match=r"cannot hold `mode`.*'down' and the other 'up'") as caught:
        ambiguous.get_concrete_program(paddle.to_tensor(1.0))
    assert "return x * len(mode)" in [frame.line for frame in traceback.extract_tb(caught.tb)]
    assert [ambiguous(paddle.to_tensor(x)).item() for x in (1.0, -1.0)] == [4, -2]


def test_a_mistake_in_a_branch_raises_only_if_the_branch_is_taken():
    @paddle.jit.to_static(full_graph=True)
    def careless(x):
        if x.sum() < 0:
            return x @ paddle.ones([7])
        return x + 1

    assert careless(paddle.ones([2])).tolist() == [2, 2]
    with pytest.raises(ValueError, match="matmul"):
        careless(-paddle.ones([2]))


def test_a_list_that_grew_under_another_name_cannot_be_read():
    def stale(x):
        rows = same = [x[0]]
        for row in x:
            rows.append(row)
        return same

    with pytest.raises(ValueError, match="grew under another name"):
        paddle.jit.to_static(stale, [paddle.static.InputSpec([None])], full_graph=True).get_concrete_program(
            paddle.ones([2])
        )


def test_an_endless_iterator_is_refused():
    @captured
    def count_up(x):
        for step in itertools.count():
            if x < step:
                break
        return x

    with pytest.raises(TypeError, match="would never end"):
        count_up(paddle.to_tensor(1.0))


def test_a_marked_function_is_not_rewritten():
    @paddle.jit.not_to_static
    def plain(x):
        return x if x > 0 else -x

    with pytest.raises(TypeError, match="no value until the graph runs"):
        captured(lambda x: plain(x))(paddle.to_tensor(1.0))
