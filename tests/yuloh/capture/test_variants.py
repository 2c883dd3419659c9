"""Under `full_graph=True` a sequence of calls gives what it gives as plain Python, whatever changes between them."""

import argparse
import collections
import cProfile
import functools
import gc
import itertools
import logging
import os
import random
import sys
import threading
import types
import weakref

import numpy as np
import pytest

import paddle
from paddle import nn

pytestmark = pytest.mark.filterwarnings("ignore:.*runs without a graph")
SCALE = 1.0
settings = types.ModuleType("settings")


def whole(function):
    return paddle.jit.to_static(function, full_graph=True)


class Holder(nn.Layer):
    gain = 1.0

    @property
    def twice(self):
        return 2 * self.gain

    def each(self):
        yield self.gain


class Slotted:
    __slots__ = ("gain",)


def reading(read, owner=None):
    """A function of `read(owner)`, and what sets the owner's gain."""
    owner = Holder() if owner is None else owner
    return lambda x: x * read(owner), functools.partial(setattr, owner, "gain")


def in_container(container, key):
    return lambda x: x * container[key], functools.partial(container.__setitem__, key)


def a_closure():
    cell = (lambda gain: lambda x: x * gain)(1.0)
    return cell, functools.partial(setattr, cell.__closure__[0], "cell_contents")


def a_class_attribute():
    kind = type("Kind", (Holder,), {})
    layer = kind()
    return lambda x: x * layer.gain, functools.partial(setattr, kind, "gain")


def without_source():
    names = {"__name__": "typed_in"}
    exec("def function(x): return x * gain", names)
    return names["function"], functools.partial(names.__setitem__, "gain")


def a_replaced_tensor():
    layer = Holder()
    return lambda x: x * layer.mask, lambda gain: setattr(layer, "mask", paddle.full([1], gain))


def a_tensors_value(read, dtype="float32"):
    held = paddle.ones([1], dtype)
    return lambda x: x * read(held), held.fill_


def a_sublayer():
    net = nn.Sequential(nn.Identity())
    return lambda x: net(x), lambda gain: net.add_sublayer("0", nn.LeakyReLU(gain))


def a_hook():
    net, handles = nn.Sequential(nn.Identity()), []

    def put(gain):
        while handles:
            handles.pop().remove()
        if gain != 1:
            handles.append(net[0].register_forward_post_hook(lambda layer, inputs, out: out * gain))

    return lambda x: net(x), put


def a_setting_of_a_library_layer():
    layer = nn.LeakyReLU()
    return lambda x: layer(x), functools.partial(setattr, layer, "_negative_slope")


READS = {
    "attribute": lambda: reading(lambda owner: owner.gain),
    "property": lambda: reading(lambda owner: owner.twice / 2),
    "generator": lambda: reading(lambda owner: sum(owner.each())),
    "computed name": lambda: reading(lambda owner: getattr(owner, "".join("gain"))),
    "vars": lambda: reading(lambda owner: vars(owner)["gain"], types.SimpleNamespace()),
    "namespace": lambda: reading(lambda owner: owner.gain, argparse.Namespace()),
    "slots": lambda: reading(lambda owner: owner.gain, Slotted()),
    "module": lambda: (lambda x: x * settings.gain, functools.partial(setattr, settings, "gain")),
    "global": lambda: (lambda x: x * SCALE, functools.partial(globals().__setitem__, "SCALE")),
    "dict": lambda: in_container({}, "gain"),
    "UserDict": lambda: in_container(collections.UserDict(), "gain"),
    "list": lambda: in_container([1.0], 0),
    "array": lambda: in_container(np.ones(1, "float32"), 0),
    "item": lambda: a_tensors_value(lambda held: held.item()),
    "size": lambda: a_tensors_value(lambda held: paddle.ones(held).sum(), "int64"),
    **{
        make.__name__: make
        for make in (
            *(a_closure, a_class_attribute, without_source, a_replaced_tensor),
            *(a_sublayer, a_hook, a_setting_of_a_library_layer),
        )
    },
}


@pytest.mark.parametrize("kind", READS)
def test_a_graph_follows_what_its_python_reads(kind):
    function, put = READS[kind]()
    function, x = whole(function), paddle.to_tensor([-1.0], stop_gradient=False)
    for gain in (1, 2, 3, 1):
        put(float(gain))
        for _ in range(2):
            out = function(x)
            assert out.item() == -gain
            assert out.grad_fn.name() == "RunProgramGradNode"


def test_the_environment_is_read_at_each_call(monkeypatch):
    function = whole(lambda x: x * int(os.getenv("GAIN", "1")))
    assert function(paddle.ones([])).item() == 1
    monkeypatch.setenv("GAIN", "2")
    assert function(paddle.ones([])).item() == 2


def test_an_attribute_that_appears_is_seen():
    layer = Holder()
    function = whole(lambda x: x * layer.gain + getattr(layer, "shift", 0))
    assert function(paddle.ones([])).item() == 1
    layer.gain = 2
    assert function(paddle.ones([])).item() == 2
    layer.shift = 5
    assert function(paddle.ones([])).item() == 7


def test_a_state_that_comes_back_or_is_not_read_costs_no_trace():
    net = nn.Sequential(nn.Dropout())
    function = whole(lambda x: net(x))
    for net.step in range(6):
        net.train(net.step % 2 == 0)
        assert (function(paddle.ones([99])).min().item() == 0) == net.training
    assert function.get_traced_count() == 2


def test_a_value_that_keeps_changing_ends_the_tracing_and_says_so():
    function, put = reading(lambda owner: owner.gain)
    function = whole(function)
    with pytest.warns(UserWarning, match="reads `gain`, which keeps changing"):
        for gain in range(25):
            put(gain)
            assert function(paddle.ones([])).item() == gain
    assert function.get_traced_count() < 8


def counting(log):
    log.count += 1


def in_a_generator(log):
    yield log.items.append(len(log.items))


EFFECTS = {
    "attribute": counting,
    "list": lambda log: log.items.append(len(log.items)),
    "generator": lambda log: [*in_a_generator(log)],
    "set": lambda log: log.seen.add(len(log.seen)),
    "dict": lambda log: log.table.update({len(log.table): 1}),
    "array": lambda log: np.add(log.array, 1, out=log.array),
    "iterator": lambda log: next(log.serials),
    "print": lambda log: print("called"),
    "write": lambda log: sys.stdout.write("called"),
    "logging": lambda log: logging.getLogger("effects").warning("called"),
    "random": lambda log: random.randrange(100),
    "NumPy's random": lambda log: np.random.randint(100),
    "a NumPy generator": lambda log: int(log.random.integers(100)),
    "set_value": lambda log: log.tensor.set_value(log.tensor.numpy() + 1),
    "a write that is read": lambda log: log.tensor.add_(paddle.ones([2])).numel() * 0 + log.tensor.tolist()[0],
    "a write through a view": lambda log: log.tensor[:1].add_(paddle.ones([1])).sum(),
    "a write through detach": lambda log: log.tensor.detach().add_(paddle.ones([2])).sum(),
}


@pytest.mark.parametrize("kind", EFFECTS)
def test_an_effect_happens_once_at_each_call(kind, capsys, caplog):
    def outcome(wrapper):
        random.seed(0)
        np.random.seed(0)
        caplog.clear()
        log = types.SimpleNamespace(count=0, items=[], seen=set(), table={}, array=np.zeros(1))
        log.serials, log.random, log.tensor = itertools.count(), np.random.default_rng(0), paddle.zeros([2])
        effect = EFFECTS[kind]

        @wrapper
        def function(x):
            found = effect(log)
            return x + found if isinstance(found, (int, paddle.Tensor)) else x + 0

        results = [function(paddle.zeros([])).item() for _ in range(7)]
        state = log.count, log.items, log.seen, log.table, log.array.tolist(), log.tensor.tolist()
        return results, state, capsys.readouterr().out, caplog.messages

    assert outcome(whole) == outcome(lambda function: function)


def test_what_is_set_up_by_the_first_call_leaves_the_later_ones_a_graph():
    class Lazy(nn.Layer):
        def __init__(self):
            super().__init__()
            self.mask = None

        def forward(self, x):
            if self.mask is None:
                self.mask = paddle.arange(2.0)
            return x * self.mask

    net, x = whole(Lazy()), paddle.ones([2], requires_grad=True)
    results = [net(x) for _ in range(3)]
    assert [out.tolist() for out in results] == [[0, 1]] * 3
    assert results[-1].grad_fn.name() == "RunProgramGradNode"


def test_states_are_rebound_and_carry_their_gradient():
    class Moments(nn.Layer):
        def forward(self, x):
            self.total = self.total + x
            self.pair = (self.pair[0] + x * x, self.pair[0])
            return self.total + self.pair[0]

    net, x = whole(Moments()), paddle.to_tensor(3.0, stop_gradient=False)
    for _ in range(2):
        net.total = start = paddle.zeros([])
        net.pair = (start, start)
        results = [net(x) for _ in range(4)]
        assert ([out.item() for out in results], start.item(), net.pair[1].item()) == ([12, 24, 36, 48], 0, 27)
        assert paddle.grad(results[-1], x)[0].item() == 4 + 8 * 3
    assert results[-1].grad_fn.name() == "RunProgramGradNode"


def test_a_container_that_is_passed_in_is_changed():
    function, past = whole(lambda x, past: past.update(last=x * 2)), {}
    for value in (1.0, 2.0, 3.0):
        function(paddle.to_tensor(value), past)
        assert past["last"].item() == 2 * value


def test_arguments_that_share_memory_see_each_others_writes():
    @whole
    def function(first, second):
        first[1] = 50.0
        return first + second

    x = paddle.zeros([4])
    assert function(x[:2], x[2:]).tolist() == [0, 50]
    assert function(x[1:3], x[2:]).tolist() == [100, 50]
    assert function(*[paddle.zeros([2])] * 2).tolist() == [0, 100]


def test_a_write_reaches_an_argument_and_an_alias():
    x = paddle.ones([2, 2])
    whole(lambda x: x[:, :1].scale_(3.0).sum())(x)
    assert x.tolist() == [[3, 1], [3, 1]]

    @whole
    def function(x):
        y = x * 1
        alias = y.detach()
        y.scale_(2.0)
        return alias

    assert function(paddle.ones([])).item() == 2


@pytest.mark.parametrize(("rebinds", "expected"), [(True, [1, 3]), (False, [3, 3])])
def test_a_loop_writes_a_tensor_under_all_its_names(rebinds, expected):
    @whole
    def count(x, n):
        first = y = x * 1
        for _ in range(n):
            y[0] = y[0] + 1
            y = y * 1 if rebinds else y
        return paddle.concat([first, y])

    assert count(paddle.zeros([1]), paddle.to_tensor(3)).tolist() == expected
    assert count(paddle.zeros([1]), paddle.to_tensor(0)).tolist() == [0, 0]


def test_a_whole_step_of_training_and_a_hook_act_at_each_call():
    layer, seen = nn.Linear(1, 1, nn.initializer.Constant(0), False), []
    optimizer = paddle.optimizer.SGD(1.0, layer.parameters())

    @whole
    def step(x):
        out = layer(x)
        out.register_hook(seen.append)
        out.sum().backward()
        optimizer.step()
        optimizer.clear_grad()

    for _ in range(3):
        step(paddle.ones([1]))
    assert (layer.weight.item(), len(seen)) == (-3, 3)


def test_what_a_pylayers_backward_reads_is_followed():
    class Reverse(paddle.autograd.PyLayer):
        forward = staticmethod(lambda ctx, x: x * 1)
        backward = staticmethod(lambda ctx, grad: grad * -Reverse.strength)

    function, x = whole(lambda x: Reverse.apply(x)), paddle.ones([], requires_grad=True)
    for Reverse.strength in (1, 2):
        assert paddle.grad(function(x), x)[0].item() == -Reverse.strength
    in_branch = whole(lambda x: Reverse.apply(x) if x > 0 else x)
    with pytest.raises(ValueError, match="no gradient can pass the PyLayer Reverse"):
        in_branch(x).backward()


def test_an_object_that_holds_results_can_be_returned():
    function = whole(lambda x: paddle.distribution.Normal(x * 2, 1.0))
    assert [function(paddle.to_tensor(x)).mean.item() for x in (1.0, 2.0)] == [2, 4]


def test_a_hook_runs_while_another_thread_traces():
    weight, seen = paddle.ones([], requires_grad=True), []
    weight.register_hook(seen.append)
    inside, done = threading.Event(), threading.Event()

    def pause():
        inside.set()
        done.wait(60)

    pause = types.FunctionType(pause.__code__, {"__name__": "yuloh"}, closure=pause.__closure__)  # which is unwatched

    class Pausing(paddle.autograd.PyLayer):
        forward = staticmethod(lambda ctx, x: x * 1)
        backward = staticmethod(lambda ctx, grad: pause() or grad)

    thread = threading.Thread(target=whole(lambda: Pausing.apply(weight)))
    thread.start()
    assert inside.wait(60)
    (weight * 2).backward()
    done.set()
    thread.join()
    assert len(seen) == 1


def test_a_profiler_goes_on_after_a_trace():
    with cProfile.Profile() as profiler:
        whole(lambda x: x + 1)(paddle.ones([]))
        sorted([])
    assert any("sorted" in str(entry.code) for entry in profiler.getstats())


def test_a_trace_leaves_the_finalizers_of_other_garbage_alone(tmp_path):
    class Journal:
        def __del__(self):
            (tmp_path / "closed").touch()

    def work(x):
        return x + len([[] for _ in range(20_000)])

    function = whole(work)
    function(paddle.ones([]))
    gc.collect(0)
    journal = Journal()
    journal.cycle = journal
    del journal
    assert function(paddle.ones([1])).tolist() == [20_001]
    gc.collect()
    assert (tmp_path / "closed").exists() and gc.isenabled() and function.get_traced_count() == 2


@pytest.mark.parametrize("full_graph", [False, True])
def test_the_last_arguments_are_not_kept_alive(full_graph):
    function, x = paddle.jit.to_static(lambda x: x["a"] * 2, full_graph=full_graph), paddle.ones([2])
    function({"a": x})
    reference = weakref.ref(x)
    del x
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("passed", [False, True], ids=["captured", "passed"])
def test_a_view_has_the_gradient_of_what_was_written_to_its_base(passed):
    x, base = paddle.ones([2], requires_grad=True), paddle.zeros([2])
    view = base[:1]
    function = functools.partial(whole(lambda view: view * 2), view) if passed else whole(lambda: view * 2)
    for writes in (1, 2, 3):
        base.add_(x)
        assert paddle.grad(function(), x, retain_graph=True)[0].tolist() == [2 * writes, 0]


def test_a_table_by_the_type_of_an_argument_costs_no_graph():
    backends = {}
    function = whole(lambda x: x * backends.setdefault(type(x), 2))
    out = function(paddle.ones([], requires_grad=True))
    assert (out.item(), out.grad_fn.name()) == (2, "RunProgramGradNode")
