"""Random sequences of views, writes, hooks, optimizer steps and `to_static` calls, against a model in NumPy.

The model holds each tensor's value, and its slope along one direction of the parameter. Both are NumPy arrays, and a
view is the same view of both, so aliases follow a write in their values and in their gradients alike. A failure prints
the lines that led to it.
"""

from __future__ import annotations

import argparse
import dataclasses
import random
import sys
import traceback
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import paddle
from yuloh.core.call import CALLS
from yuloh.core.errors import BackwardError

STEPS = 24
SMALL, LARGE = (4, 4), (130, 130)  # the second reaches the generated kernels
VIEWS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "{}[1:]": lambda x: x[1:],
    "{}[:-1]": lambda x: x[:-1],
    "{}[..., ::2]": lambda x: x[..., ::2],
    "{}[::-1]": lambda x: x[::-1],
    "{}[None][0]": lambda x: x[None][0],
    "{}.T": lambda x: x.T,
    "{}.reshape([-1])": lambda x: x.reshape(-1),
}
# Each gives a value and a slope from those of two operands.
FORMULAS: dict[str, Callable[..., tuple[Any, Any]]] = {
    "{0} + {1}": lambda x, dx, y, dy: (x + y, dx + dy),
    "{0} * {1}.tanh()": lambda x, dx, y, dy: (x * np.tanh(y), dx * np.tanh(y) + x * (1 - np.tanh(y) ** 2) * dy),
    "{0} - {1}.mean()": lambda x, dx, y, dy: (x - y.mean(), dx - dy.mean()),
    "{0}.clone()": lambda x, dx, y, dy: (x, dx),
    "{0}.flip(0)": lambda x, dx, y, dy: (x[::-1], dx[::-1]),
}
WRITES: dict[str, Callable[..., tuple[Any, Any]]] = {
    "{0}.add_({1})": lambda x, dx, y, dy: (x + y, dx + dy),
    "{0}.subtract_({1} * 0.5)": lambda x, dx, y, dy: (x - y / 2, dx - dy / 2),
    "{0}.scale_(-0.5, 1.0)": lambda x, dx, y, dy: (1 - x / 2, -dx / 2),
    "{0}.tanh_()": lambda x, dx, y, dy: (np.tanh(x), (1 - np.tanh(x) ** 2) * dx),
    "{0}.fill_(0.25)": lambda x, dx, y, dy: (np.full_like(x, 0.25), 0 * dx),
    "{0}[:] = {1}": lambda x, dx, y, dy: (y, dy),
    "{0}[:1] = {1}[-1:]": lambda x, dx, y, dy: (np.concatenate([y[-1:], x[1:]]), np.concatenate([dy[-1:], dx[1:]])),
}
SETTINGS = {"gain": (0.5, -1.0, 0.25), "writes": (False, True), "remembers": (False, True), "counts": (False, True)}
OPTIMIZERS = ("SGD(0.25, [p])", "Momentum(0.25, 0.5, [p])", "Adam(0.25, 0.5, 0.75, 1.0, [p])")


class Stateful(paddle.nn.Layer):
    def __init__(self, weight: paddle.Tensor) -> None:
        super().__init__()
        self.weight, self.total, self.calls = weight, paddle.zeros([]), 0
        for name, choices in SETTINGS.items():
            setattr(self, name, choices[0])

    def forward(self, x: paddle.Tensor, y: paddle.Tensor) -> paddle.Tensor:
        if self.writes:
            x.scale_(0.5)
        out = x * self.gain + y * self.weight.mean()
        if self.remembers:
            self.total = self.total * 0.5 + out.mean().detach()
            out = out + self.total
        if self.counts:
            self.calls += 1
        return out


@dataclasses.dataclass(eq=False)
class Memory:
    """What aliases share."""

    slope_is_known: bool = True  # not after a write that autograd does not see, to what it may have saved


@dataclasses.dataclass
class Modelled:
    value: np.ndarray
    slope: np.ndarray
    memory: Memory


class Sequence:
    def __init__(self, seed: int, place: str) -> None:
        self.random, self.lines = random.Random(seed), list[str]()
        self.names: dict[str, Any] = {"paddle": paddle, "np": np, "Stateful": Stateful}
        self.shape = LARGE if self.random.random() < 0.1 else SMALL
        self.tensors: dict[str, Modelled] = {}
        self.settings = {name: choices[0] for name, choices in SETTINGS.items()}
        self.total, self.calls, self.out_factor = 0.0, 0, 1.0
        self.hooks: list[tuple[str, float]] = []
        self.grad: np.ndarray | None = None
        self.moments, self.steps = np.zeros((2, *self.shape)), 0
        self.optimizer = self.random.choice(OPTIMIZERS)
        self.largest = 1.0  # of all values and slopes so far, to which rounding errors are in proportion
        self.run(f"paddle.set_device({place!r})")
        self.run(f"p = paddle.create_parameter({list(self.shape)}, 'float32'); p.set_value({(start := self.data())})")
        self.p = self.tensors["p"] = Modelled(self.numbers(start), self.numbers(self.data()), Memory())
        self.run(f"optimizer = paddle.optimizer.{self.optimizer}")
        self.run(f"net = paddle.jit.to_static(Stateful(p), full_graph={self.random.random() < 0.8})")
        self.create()

    def run(self, line: str) -> None:
        self.lines.append(line)
        exec(line, self.names)

    def data(self, shape: tuple[int, ...] | None = None) -> str:
        return f"np.random.default_rng({self.random.randrange(999)}).uniform(-1, 1, {shape or self.shape}).astype('f')"

    def numbers(self, source: str) -> np.ndarray:
        return eval(source, {"np": np}).astype("float64")

    def define(self, source: str, value: Any, slope: Any, *operands: Modelled) -> None:
        name, memory = f"t{len(self.lines)}", Memory(all(x.memory.slope_is_known for x in operands))
        self.run(f"{name} = {source}")
        self.tensors[name] = Modelled(np.array(value, order="C"), np.array(slope, order="C"), memory)

    def pick(self, writable: bool = False) -> tuple[str, str, Modelled, Modelled]:
        """Two tensors of one shape. Recent ones are likelier."""
        names = [name for name, x in self.tensors.items() if not (writable and x.memory is self.p.memory)]
        first = self.random.choice(names[-self.random.choice((3, 99)) :])
        x = self.tensors[first]
        second = self.random.choice([name for name, y in self.tensors.items() if y.value.shape == x.value.shape])
        return first, second, x, self.tensors[second]

    def forget_slopes(self) -> None:
        for name, x in self.tensors.items():
            if x.memory is not self.p.memory and (x.slope.any() or not self.names[name].stop_gradient):
                x.memory.slope_is_known = False

    # The steps.

    def create(self) -> None:
        self.define(f"paddle.to_tensor({(data := self.data())})", self.numbers(data), np.zeros(self.shape))

    def view(self) -> None:
        (name, _, x, _), (source, take) = self.pick(), self.random.choice([*VIEWS.items()])
        if take(x.value).size and (x.value.flags.c_contiguous or "reshape" not in source):
            self.run(f"{(new := f't{len(self.lines)}')} = {source.format(name)}")
            self.tensors[new] = Modelled(take(x.value), take(x.slope), x.memory)

    def compute(self) -> None:
        (*names, x, y), (source, formula) = self.pick(), self.random.choice([*FORMULAS.items()])
        self.define(source.format(*names), *formula(x.value, x.slope, y.value, y.slope), x, y)

    def write(self) -> None:
        (*names, x, y), (source, formula) = self.pick(writable=True), self.random.choice([*WRITES.items()])
        self.run(source.format(*names))
        x.value[...], x.slope[...] = map(np.array, formula(x.value, x.slope, y.value, y.slope))
        x.memory.slope_is_known &= y.memory.slope_is_known

    def write_unseen(self) -> None:
        target, source, x, y = self.pick()
        forms = ("{0}.set_value({1})", "with paddle.no_grad(): {0}[:] = {1}", "{0}.detach()[:] = {1}.detach()")
        self.run(self.random.choice(forms).format(target, source))
        x.value[...] = y.value.copy()
        self.forget_slopes()

    def drop(self) -> None:
        if len(self.tensors) > 3 and (name := self.pick()[0]) != "p":
            if sum(x.memory is not self.p.memory for x in self.tensors.values()) > 1:
                self.run(f"del {name}")
                del self.tensors[name]

    def hook(self) -> None:
        if self.hooks and self.random.random() < 0.5:
            self.run(f"{self.hooks.pop(self.random.randrange(len(self.hooks)))[0]}.remove()")
        else:
            self.hooks.append((f"h{len(self.lines)}", self.random.choice((0.5, -1.0))))
            self.run("{} = p.register_hook(lambda grad: grad * {})".format(*self.hooks[-1]))

    def backward(self) -> None:
        name, _, x, _ = self.pick()
        if not x.memory.slope_is_known:
            return
        weights = self.data(x.value.shape)
        self.run(f"loss = ({name} * paddle.to_tensor({weights})).sum()")
        for _ in range(self.random.choice((1, 1, 10))):  # a gradient that recurs takes a shorter way
            before = 0 if self.grad is None else self.grad
            try:
                self.run("if not loss.stop_gradient: loss.backward(retain_graph=True)")
            except BackwardError as error:
                if "in-place op has changed" not in str(error):
                    raise
                self.lines[-1] = f"# refused: {self.lines[-1]}"
                self.run("p.clear_gradient(False)")
                self.grad = None
                return
            if self.names["p"].grad is not None:
                self.grad = self.names["p"].grad.numpy().astype("float64")
            added = np.zeros(self.shape) if self.grad is None else self.grad - before
            wanted = (x.slope * self.numbers(weights)).sum() * np.prod([factor for _, factor in self.hooks])
            size = max(self.largest, np.abs(added + before).max()) * added.size**0.5
            self.compare(f"the gradient of {name}", (added * self.p.slope).sum(), wanted, size)

    def step(self) -> None:
        self.run("optimizer.step()")
        if self.grad is not None:
            first, second = self.moments
            self.steps += 1
            if self.optimizer.startswith("Adam"):
                first[...], second[...] = (first + self.grad) / 2, 0.75 * second + 0.25 * self.grad**2
                change = first / (1 - 0.5**self.steps) / (np.sqrt(second / (1 - 0.75**self.steps)) + 1)
            else:
                change = first[...] = self.grad + first / 2 * self.optimizer.startswith("Momentum")
            self.p.value -= change / 4
            self.forget_slopes()
        if self.random.random() < 0.7:
            self.run("optimizer.clear_grad(False)")
            self.grad = None

    def configure(self) -> None:
        name = self.random.choice([*SETTINGS, "total", "hook"])
        if name == "total":
            self.total = self.random.choice((0.0, 1.0))
            self.run(f"net.total = paddle.full([], {self.total})")
        elif name == "hook":
            adding = "outer = net.register_forward_post_hook(lambda layer, inputs, out: out * 0.5)"
            self.run(adding if self.out_factor == 1 else "outer.remove()")
            self.out_factor = 1.5 - self.out_factor
        else:
            self.settings[name] = self.random.choice(SETTINGS[name])
            self.run(f"net.{name} = {self.settings[name]}")

    def call(self) -> None:
        *names, x, y = self.pick(writable=bool(self.settings["writes"]))
        for _ in range(self.random.choice((1, 3))):  # the first call traces, and the later ones are guarded
            if self.settings["writes"]:
                x.value[...], x.slope[...] = x.value / 2, x.slope / 2
            gain, mean = self.settings["gain"], self.p.value.mean()
            value = x.value * gain + y.value * mean
            slope = x.slope * gain + y.slope * mean + y.value * self.p.slope.mean()
            if self.settings["remembers"]:
                self.total = self.total / 2 + value.mean()
                value = value + self.total
            self.calls += self.settings["counts"]
            self.define("net({}, {})".format(*names), value * self.out_factor, slope * self.out_factor, x, y)

    def cool(self) -> None:
        """Forget what dispatch has prepared, so that the next calls take the long way."""
        CALLS.clear()

    def compare(self, label: str, found: Any, wanted: Any, size: float) -> None:
        if np.shape(found) != np.shape(wanted) or not np.abs(found - wanted).max() <= 1e-4 * size:
            raise AssertionError(f"{label} is\n{found}\nbut should be\n{wanted}")

    def check(self) -> None:
        for name, x in self.tensors.items():
            self.compare(name, self.names[name].numpy(), x.value, self.largest)
        net = self.names["net"]
        self.compare(
            "the layer's state", np.array([net.total.item(), net.calls]), [self.total, self.calls], self.largest
        )

    def play(self) -> None:
        odds = {self.view: 5, self.write: 5, self.compute: 4, self.backward: 4, self.call: 3, self.configure: 3}
        odds |= {self.check: 3, self.step: 2, self.hook: 1, self.write_unseen: 1, self.create: 1, self.drop: 1}
        for step in self.random.choices([*odds, self.cool], [*odds.values(), 0.02], k=STEPS):
            step()
            sizes = [np.abs(part).max() for x in self.tensors.values() for part in (x.value, x.slope)]
            self.largest = max(self.largest, *sizes)
            if self.largest > 30:  # from here on the formulas magnify rounding
                break
        self.check()


def failure(seed: int, place: str = "cpu", recorded: bool = False) -> str | None:
    """What went wrong in the sequence of this seed, with its lines.

    If `recorded`, it is played again inside the default `to_static`, where it must refuse just what it refused before.
    Some are then played until they run as plans.
    """
    sequence = eager = Sequence(seed, place)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*runs without a graph")
            sequence.play()
            for _ in range(recorded * (1 if seed % 8 else 2)):
                sequence = Sequence(seed, place)
                paddle.jit.to_static(sequence.play, full_graph=False)()
                if sequence.lines != eager.lines:
                    raise AssertionError("\n".join(["in eager mode it went:", *eager.lines]))
    except Exception:
        return "\n".join([f"# seed {seed}", *sequence.lines, traceback.format_exc()])
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--place", default="cpu", help="such as gpu, or xpu with YULOH_DEVICES=xpu=opencl")
    parser.add_argument("--recorded", action="store_true", help="compare the default to_static with eager mode")
    arguments = parser.parse_args()
    failed = 0
    for seed in range(arguments.first, arguments.first + arguments.count):
        if (report := failure(seed, arguments.place, arguments.recorded)) is not None:
            failed += 1
            print(report, flush=True)
    print(f"{arguments.count} sequences, {failed} failed")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
