"""Programs, and which of them is being built."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from paddle.base.core import DenseTensor
from paddle.base.framework import EagerParamBase
from paddle.nn.param_attr import ParamAttr
from paddle.nn.parameters import blank, new_parameter
from paddle.pir import value as _value  # noqa: F401
from paddle.pir.operation import Block, Operation
from paddle.pir.recorder import ProgramBuilder
from paddle.pir.scope import ROOT, Scope, global_scope
from yuloh.core import mutation
from yuloh.core.dtypes import DType as DataType
from yuloh.core.sizes import symbols_in
from yuloh.core.state import STATE, State, set_defaults, using
from yuloh.core.tensor import Tensor, storage_of
from yuloh.graph.ir import Graph, Var
from yuloh.ops import elementwise as ew
from yuloh.ops.creation import constant


class UninitializedError(RuntimeError, ValueError):
    """State that a Program reads and its scope does not hold."""


class Rate:
    """A learning rate among a Program's state. What is loaded into it stays until its optimizer's rate changes."""

    def __init__(self, tensor: Tensor, optimizer: Any) -> None:
        self.name = tensor.name
        self._optimizer = optimizer
        self._first = optimizer.get_lr()

    def due(self) -> float | None:
        """The value to write before a run, if any."""
        value = self._optimizer.get_lr()
        if value == self._first and not callable(self._optimizer._learning_rate):
            return None
        self._first = None
        return value


class Program:
    """A computation that is built first and run later, by an `Executor`."""

    def __init__(self) -> None:
        self._builder = ProgramBuilder(self)
        self._rates: list[Rate] = []
        self._readers: list[Callable[[], dict[str, Any]]] = []  # each adds to the feed of every run
        self._narrowed: dict[Var, DataType] = {}  # by `static.amp`: results whose ops take narrow operands
        self._lists_inputs = True  # among its operations
        self.random_seed = 0

    def global_block(self) -> Block:
        return Block(self)

    current_block = global_block

    @property
    def blocks(self) -> list[Block]:
        """The global block, then those of branches and loops."""
        if "blocks" not in self._builder.runs:
            found = [self.global_block()]
            for block in found:
                found.extend(inner for op in block.ops for inner in op.blocks())
            self._builder.runs["blocks"] = found
        return list(self._builder.runs["blocks"])

    def block(self, index: int) -> Block:
        return self.blocks[index]

    @property
    def num_blocks(self) -> int:
        return len(self.blocks)

    def num_ops(self) -> int:
        return sum(map(len, self.blocks))

    def list_vars(self) -> list[Tensor]:
        return [value for op in self.global_block().ops for value in op.results()]

    def all_parameters(self) -> list[Tensor]:
        return self.global_block().all_parameters()

    get_all_parameter_values = all_parameters

    def get_parameter_value_by_name(self, name: str) -> Tensor:
        return self.global_block().var(name)

    def clone(self, for_test: bool = False) -> Program:
        """A copy that shares its values and state. `for_test` drops gradients and updates, and turns off training."""
        twin = Program()
        twin._builder, twin.random_seed = self._builder.copied(twin, for_test), self.random_seed
        twin._readers, twin._narrowed = list(self._readers), dict(self._narrowed)
        twin._rates = [] if for_test else list(self._rates)
        return twin

    def _prune(self, targets: Any) -> Program:
        """A copy with only the ops and inputs that `targets` depend on."""
        listed = targets if isinstance(targets, (list, tuple)) else [targets]
        whole = self._builder.graph
        graph = Graph(whole.inputs, whole.nodes, list(map(self.variable, listed)), whole.captured).pruned()
        read = {*graph.outputs, *[var for node in graph.nodes for var in node.inputs]}
        graph.inputs = [var for var in graph.inputs if var in read]
        pruned = Program.from_graph(graph, Scope())
        # Paddle 3 finds no inputs for the values of a clone's source, and PaddleDetection's export fails if it does.
        pruned._lists_inputs = all(getattr(var, "program", self) is self for var in graph.outputs)
        return pruned

    def state_dict(self, mode: str = "all", scope: Scope | None = None) -> dict[str, DenseTensor]:
        """What `scope` holds of the parameters ("param"), the optimizers' state ("opt"), or both."""
        if not isinstance(mode, str) or not isinstance(scope, (Scope, type(None))):
            raise TypeError(f"state_dict: needs a string and a Scope, not {mode!r} and {scope!r}")
        if mode not in ("all", "param", "opt"):
            raise ValueError(f"state_dict: mode must be 'all', 'param' or 'opt', not {mode!r}")
        kinds = {"all": (False, True), "param": (True,), "opt": (False,)}[mode]
        wanted = {name: x for name, x in self._builder.state.items() if isinstance(x, EagerParamBase) in kinds}
        return {name: DenseTensor(_bound(x, scope or global_scope(), False)) for name, x in wanted.items()}

    def set_state_dict(self, state_dict: dict[str, Any], scope: Scope | None = None) -> None:
        """Put values of this program's state in `scope`, by name. If one does not fit, none is put."""
        if not isinstance(state_dict, dict):
            raise TypeError(f"set_state_dict: needs a dict, not {type(state_dict).__name__}")
        with using(recorder=None, grad_enabled=False):
            state = self._builder.state
            values = {
                name: x if isinstance(x, Tensor) else constant(x) for name, x in state_dict.items() if name in state
            }
            misfits = [
                f"{name} is {x.spec}, not {state[name].spec}"
                for name, x in values.items()
                if x.dims != state[name].dims
            ]
            if misfits:
                raise UninitializedError(f"the values do not fit the program: {'; '.join(misfits)}")
            for name, value in values.items():
                mutation.store(_bound(state[name], scope or global_scope(), True), ew.to(value, state[name].dtype))

    def __repr__(self) -> str:
        return repr(self.global_block())

    def to_string(self, throw_on_error: bool = True, with_details: bool = False) -> str:
        return repr(self)

    # For layers, optimizers, the executor and files.

    def startup(self) -> Program:
        return default_startup_program()

    @contextmanager
    def building(self, startup: Program | None = None) -> Iterator[None]:
        recorder = STATE.recorder if getattr(STATE.recorder, "program", None) is self else self._builder
        with program_guard(self, startup), using(recorder=recorder):
            yield

    def follow_rate(self, rate: Tensor, optimizer: Any) -> None:
        """Before each run, set `rate` to the optimizer's learning rate."""
        self._rates.append(Rate(rate, optimizer))
        if callable(optimizer._learning_rate):
            self.lr_scheduler = optimizer._learning_rate

    def variable(self, value: Any) -> Var:
        """The variable that holds a tensor, or the one with a name, at the end of the program."""
        with using(recorder=self._builder):
            return self._builder.var(self.global_block().var(value) if isinstance(value, str) else value)

    def to_graph(
        self, fetches: Sequence[Any], scope: Scope | None = None, updates: Sequence[Operation] | None = None
    ) -> Graph:
        """What computes `fetches` and the writes, or only those of `updates`, on the tensors of `scope`.

        Its inputs are those of the program that it needs.
        """
        outputs, whole = list(map(self.variable, fetches)), self._builder.graph
        chosen = {var for op in updates or () for var in op._outputs}
        writes = {
            w.target: w.value for w in self._builder.log if updates is None or w.role == "forward" or w.value in chosen
        }
        graph = Graph(whole.inputs, whole.nodes, outputs, whole.captured, writes).pruned()
        read: set[Any] = {*outputs, *writes.values()}
        read.update(itertools.chain.from_iterable((*node.inputs, *node.symbols_read()) for node in graph.nodes))
        graph.inputs = [var for var in graph.inputs if var in read or not read.isdisjoint(symbols_in(var.spec.shape))]
        graph.captured = {var: _bound(x, scope or global_scope(), var not in read) for var, x in graph.captured.items()}
        return graph

    @classmethod
    def from_graph(cls, graph: Graph, scope: Scope | None = None) -> Program:
        """A program on `graph`, whose persistable tensors go in `scope`. `operation.value_of` gives its values."""
        program = cls()
        program._builder = ProgramBuilder(program, graph)
        for tensor in list(graph.captured.values()):
            program._builder.capture(tensor)
            if getattr(tensor, "persistable", False):
                vars(storage_of(tensor)).update(site="loading", scoped=True)
                (scope or global_scope())._hold(tensor.name, tensor)
        return program


def _bound(tensor: Tensor, scope: Scope, overwritten: bool) -> Tensor:
    """The tensor of `scope` that a program's state stands for. One that is about to be `overwritten` may be new."""
    if not getattr(storage_of(tensor), "scoped", False):
        return tensor
    held = scope._held(tensor.name)
    if overwritten and scope is ROOT:  # so that the parameter itself shows its values
        return scope._hold(tensor.name, tensor)
    if held is not None and held.spec == tensor.spec:
        return held
    if not overwritten:
        found = "has no value in this scope" if held is None else f"is {held.spec} in this scope"
        raise UninitializedError(
            f"{tensor.name} {tensor.spec}, defined at {storage_of(tensor).site}, {found}; "  # type: ignore[attr-defined]
            "run the startup program first, or load its value"
        )
    made = blank(tensor.dims, tensor.dtype)
    made.name, made.persistable = tensor.name, True
    return scope._hold(tensor.name, made)


_defaults = {"main": Program(), "startup": Program()}


def default_main_program() -> Program:
    """The program to which static mode adds operations."""
    return _defaults["main"]


def default_startup_program() -> Program:
    """The program that gives the parameters of the main one their first values."""
    return _defaults["startup"]


def create_parameter(dtype: Any, shape: Any, name: str | None = None, **attrs: Any) -> Tensor:
    """A parameter of the default program. The keywords are those of `ParamAttr`."""
    return new_parameter("parameter", shape, ParamAttr(name, **attrs), dtype, False, None)


def record_into(builder: ProgramBuilder | None) -> None:
    """Send the ops of every thread to `builder`, or with None run them."""
    set_defaults(recorder=builder)
    if "recorder" in vars(STATE):
        STATE.recorder = builder


def switch_main_program(program: Program) -> Program:
    """Make `program` the default, and return the one that was."""
    before, _defaults["main"] = _defaults["main"], program
    if State.recorder is not None:
        set_defaults(recorder=program._builder)
    if vars(STATE).get("recorder") is before._builder:
        STATE.recorder = program._builder
    return before


def switch_startup_program(program: Program) -> Program:
    """Make `program` the default startup program, and return the one that was."""
    before, _defaults["startup"] = _defaults["startup"], program
    return before


@contextmanager
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    """Make these the default programs for a block."""
    if not isinstance(main_program, Program) or not isinstance(startup_program, (Program, type(None))):
        raise TypeError(
            f"program_guard: needs Programs, not {type(main_program).__name__} and {type(startup_program).__name__}"
        )
    main = switch_main_program(main_program)
    startup = switch_startup_program(startup_program or default_startup_program())
    try:
        yield
    finally:
        switch_main_program(main)
        switch_startup_program(startup)
