"""Recording ops into a Program."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from paddle.pir.operation import Operation
from yuloh.core.op import Op
from yuloh.core.pending import call_site
from yuloh.core.sizes import Shape, Sym, is_known, symbols_in
from yuloh.core.spec import Spec
from yuloh.core.state import using
from yuloh.core.storage import Storage
from yuloh.core.tensor import Tensor, repoint, storage_of
from yuloh.graph.builder import SIZE_ARITHMETIC, Builder
from yuloh.graph.ir import Graph, Node, Var
from yuloh.graph.replay import for_inference
from yuloh.ops.elementwise import scale

_COMPUTED = {*SIZE_ARITHMETIC, scale}


class Write(NamedTuple):
    target: Var
    value: Var
    role: str


def name_clash(name: str, first: Tensor, spec: Spec) -> ValueError:
    return ValueError(
        f"{name!r} cannot be {spec}: this program already has it as {first.spec}, defined at {storage_of(first).site}. "  # type: ignore[attr-defined]
        "Use another name, or build each network in programs of its own: with program_guard(Program(), Program())"
    )


class ProgramBuilder(Builder):
    """Beside the graph, keeps each node's role, the named state, and the sequences that rows belong to."""

    shows_unknown_as_minus_one = True

    def __init__(self, program: Any, graph: Graph | None = None) -> None:
        super().__init__(graph)
        self.program = program
        self.owned: set[Any] = set()
        self.roles: dict[Node, str] = {}
        self.log: list[Write] = []
        self.state: dict[str, Tensor] = {}  # parameters and whatever else lives in a scope
        self.lods: dict[Any, tuple[Tensor, ...]] = {}  # by the symbol that counts rows: the lengths at each level
        # What the executor has prepared and lookups have found, until the program changes.
        self.runs: dict[Any, Any] = {}
        self._role = "forward"
        self.adopt([*self.graph.inputs, *[var for node in self.graph.nodes for var in node.outputs]])
        self.log += [Write(*pair, "forward") for pair in self.graph.writes.items()]

    def adopt(self, variables: Sequence[Any]) -> None:
        self.runs.clear()
        self.owned.update(variables)
        for var in variables:
            vars(var).setdefault("program", self.program)

    def input(self, spec: Spec, name: str | None = None) -> Tensor:
        value = super().input(spec, name)
        vars(storage_of(value)).update(holder=value, site=call_site())
        self.adopt([storage_of(value)])
        return value

    def redeclare(self, value: Tensor, shape: Shape) -> bool:
        """Give an input another shape. False if `value` is no input, or if an op may have relied on its shape."""
        var: Any = storage_of(value)
        if var not in self.graph.inputs or not is_known(*var.spec.shape) or var in self.graph.uses():
            return False
        var.spec = Spec(shape, var.spec.dtype)
        repoint(value, var, var.spec)
        self.runs.clear()
        return True

    def var(self, tensor: Tensor) -> Var:
        var = super().var(tensor)
        if tensor.is_symbolic:
            if var not in self.owned:
                raise ValueError(
                    f"the value {var.name or tensor.spec!r} belongs to another program; "
                    "use it under the program_guard of the program that made it"
                )
            vars(var).setdefault("holder", tensor)
        return var

    def capture(self, tensor: Tensor) -> Var:
        if getattr(tensor, "persistable", False):
            self.state.setdefault(tensor.name, tensor)
        var = super().capture(tensor)
        vars(var).update(holder=self.graph.captured[var], program=self.program)
        return var

    def record(
        self, op: Op, operands: Sequence[Tensor | None], attrs: dict[str, Any], results: Sequence[Spec]
    ) -> list[Storage]:
        outputs = super().record(op, operands, attrs, results)
        self.roles[self.graph.nodes[-1]] = self._role
        self.adopt(outputs)
        return outputs

    def write(self, target: Tensor, value: Tensor) -> None:
        super().write(target, value)
        var = self.capture(target)
        self.log.append(Write(var, self.graph.writes[var], self._role))
        self.runs.clear()

    def _fold(self, var: Var) -> np.ndarray | None:
        """As in Paddle, arithmetic on constants does not make a size known."""
        content = super()._fold(var)
        computed = content is not None and var.node is not None and var.node.op in _COMPUTED
        return None if computed and is_known(*content.flat) else content  # type: ignore[union-attr]

    def declare(self, tensor: Tensor, initializer: Callable[[Tensor], Any]) -> Tensor:
        """Make `tensor` state of this program, which the startup program fills. A name that is taken is shared."""
        first = self.state.get(tensor.name)
        if first is not None:
            if first.spec != tensor.spec:
                raise name_clash(tensor.name, first, tensor.spec)
            return first
        startup = self.program.startup()._builder
        startup.forget(tensor.name)
        vars(storage_of(tensor)).update(site=call_site(), scoped=True)
        with using(recorder=startup):
            initializer(tensor)
        self.capture(tensor)
        return tensor

    def forget(self, name: str) -> None:
        """Stop writing the state `name`."""
        if (tensor := self.state.pop(name, None)) is not None:
            var = self._captures.get(storage_of(tensor))
            self.keep_writes(lambda write: write.target is not var)

    def keep_writes(self, wanted: Callable[[Write], bool]) -> None:
        self.log = list(filter(wanted, self.log))
        self.graph.writes = {write.target: write.value for write in self.log}
        self.runs.clear()

    def lod_of(self, value: Tensor) -> tuple[Tensor, ...]:
        """The lengths of the sequences that the rows of `value` form, at each level."""
        rows = value.dims[0] if value.ndim else 0
        if not isinstance(rows, Sym) or list(rows.terms.values()) != [1] or len(next(iter(rows.terms))) != 1:
            return ()
        return next((self.lods[symbol] for symbol in symbols_in(rows) if symbol in self.lods), ())

    @contextmanager
    def stage(self, role: str) -> Iterator[list[Operation]]:
        before, start = self._role, len(self.graph.nodes)
        added: list[Operation] = []
        self._role = role
        try:
            yield added
        finally:
            self._role = before
        added += [Operation(self.program, node) for node in self.graph.nodes[start:] if node.op.name.endswith("_")]

    @contextmanager
    def atomic(self) -> Iterator[None]:
        """Undo what a block adds to the program, if it fails."""
        graph = self.graph
        tables: list[Any] = [graph.inputs, graph.nodes, graph.captured, self._captures, self.state, self.log]
        lengths = list(map(len, tables))
        try:
            yield
        except BaseException:
            for table, length in zip(tables, lengths):
                while len(table) > length:
                    if isinstance(table, list):
                        table.pop()
                    else:
                        table.popitem()
            self.keep_writes(lambda write: write.target in graph.captured)
            raise

    def copied(self, program: Any, for_test: bool) -> ProgramBuilder:
        """A builder on the same variables, so that this program's values can be fetched from the copy."""
        graph = self.graph
        twin = ProgramBuilder(program, Graph(list(graph.inputs), [], [], dict(graph.captured)))
        twin.log, twin.state, twin.lods = list(self.log), dict(self.state), dict(self.lods)
        dropped: set[Any] = set()
        for node, copied in zip(graph.nodes, (for_inference(graph) if for_test else graph).nodes):
            role = self.roles.get(node, "forward")
            if for_test and (role != "forward" or not dropped.isdisjoint(node.inputs)):
                dropped.update(node.outputs)
                continue
            twin.graph.nodes.append(copied)
            twin.roles[copied] = role
            twin.adopt(node.outputs)
        dropped.update(var for node in graph.nodes if "is_test" in node.attrs for var in node.outputs)
        twin.keep_writes(lambda write: not for_test or (write.role == "forward" and write.value not in dropped))
        return twin
