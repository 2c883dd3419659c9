"""Operations and blocks: views of a graph's nodes, in Paddle's terms."""

from __future__ import annotations

from typing import Any, NamedTuple

from paddle.base.framework import EagerParamBase
from paddle.nn.parameters import blank
from paddle.pir.legacy import LegacyOperation
from paddle.utils import unique_name
from yuloh.core.dtypes import as_dtype
from yuloh.core.pending import call_site
from yuloh.core.sizes import is_known
from yuloh.core.tensor import Tensor, storage_of, wrap
from yuloh.graph import nest
from yuloh.graph.ir import Graph, Node, Var
from yuloh.ops.creation import full


def value_of(var: Any) -> Any:
    """The tensor through which users hold a variable, or None for an operand that is left out."""
    holder = getattr(var, "holder", None)
    if var is None or (holder is not None and (storage_of(holder) is var or not holder.is_symbolic)):
        return holder
    var.holder = wrap(var, var.spec)
    return var.holder


class OpOperand(NamedTuple):
    """One use of a value."""

    operation: Operation
    position: int

    def source(self) -> Any:
        return self.operation.operand_source(self.position)

    def owner(self) -> Operation:
        return self.operation


class Operation(LegacyOperation):
    """A node; or a variable that no node makes, shown as the operation that brings it in."""

    def __init__(self, program: Any, subject: Node | Var, graph: Graph | None = None) -> None:
        self._program, self._subject, self._graph = program, subject, graph

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Operation) and self._subject is other._subject

    def __hash__(self) -> int:
        return id(self._subject)

    @property
    def _inputs(self) -> list[Any]:
        node = self._subject
        if isinstance(node, Var):
            return []
        if "needs" not in node.attrs:
            return list(node.inputs)
        # A gradient takes the operands, the results that it reads, and their gradients.
        count, width = len(node.attrs["operands"]), len(node.attrs["results"])
        operands, results = node.inputs[:count], list(filter(None, node.inputs[count : count + width]))
        return [*(operands if any(operands) or not results else ()), *results, *node.inputs[count + width :]]

    @property
    def _outputs(self) -> tuple[Var, ...]:
        return (self._subject,) if isinstance(self._subject, Var) else self._subject.outputs

    def name(self) -> str:
        if isinstance(self._subject, Node):
            return f"pd_op.{self._subject.op.name}"
        tensor = self._program._builder.graph.captured.get(self._subject)
        if tensor is None:
            return "pd_op.data"
        return "builtin.parameter" if getattr(tensor, "persistable", False) else "builtin.constant"

    def attrs(self) -> dict[str, Any]:
        if isinstance(self._subject, Var):
            key = {"pd_op.data": "name", "builtin.parameter": "parameter_name"}.get(self.name())
            return {key: self.result(0).name} if key else {}
        attrs = dict(self._subject.attrs["attrs"] if "needs" in self._subject.attrs else self._subject.attrs)
        return {key: _plain(value) for key, value in attrs.items() if key != "regions"}

    def has_attr(self, name: str) -> bool:
        return name in self.attrs() or name in self.all_attrs()

    def attr(self, name: str) -> Any:
        return (self.all_attrs() | self.attrs())[name]

    def num_operands(self) -> int:
        return len(self._inputs)

    def num_results(self) -> int:
        return len(self._outputs)

    def operand_source(self, index: int) -> Any:
        return value_of(self._inputs[index])

    def operands_source(self) -> list[Any]:
        return list(map(value_of, self._inputs))

    def operand(self, index: int) -> OpOperand:
        return self.operands()[index]

    def operands(self) -> list[OpOperand]:
        return [OpOperand(self, position) for position in range(self.num_operands())]

    def result(self, index: int) -> Any:
        return value_of(self._outputs[index])

    def results(self) -> list[Any]:
        return list(map(value_of, self._outputs))

    def blocks(self) -> list[Block]:
        """The branches of an `if`, or the body of a `while`."""
        return [Block(self._program, region.graph) for region in getattr(self._subject, "attrs", {}).get("regions", ())]

    def get_parent_block(self) -> Block:
        return Block(self._program, self._graph)

    def __repr__(self) -> str:
        return "\n".join(_lines(self, {}))


def _plain(value: Any) -> Any:
    return list(map(_plain, value)) if type(value) is tuple else value if is_known(value) else -1


def _type(var: Any) -> str:
    return (
        "none"
        if var is None
        else f"tensor<{''.join(f'{size}x' for size in _plain(var.spec.shape))}{var.spec.dtype.label}>"
    )


def _lines(op: Operation, numbers: dict[Any, str]) -> list[str]:
    def listed(variables: Any) -> str:
        return ", ".join("none" if var is None else numbers.setdefault(var, f"%{len(numbers)}") for var in variables)

    operands, attrs = listed(op._inputs), ", ".join(f"{key}: {value!r}" for key, value in op.attrs().items())
    lines = [
        f'({listed(op._outputs)}) = "{op.name()}" ({operands}) {{{attrs}}} -> {", ".join(map(_type, op._outputs))}'
    ]
    for block in op.blocks():
        lines.append(f"  ^block({listed(block._graph.inputs)}):")
        lines += [f"    {line}" for inner in block.ops for line in _lines(inner, numbers)]
        lines.append(f"    yield {listed(block._graph.outputs)}")
    return lines


class Block:
    """The operations of a Program, or of one branch or loop in it."""

    def __init__(self, program: Any, graph: Graph | None = None) -> None:
        self.program, self._nested = program, graph
        self._graph = graph or program._builder.graph

    @property
    def ops(self) -> list[Operation]:
        inputs = self._graph.inputs if self.program._lists_inputs else []
        sources = [] if self._nested else [*self._graph.captured, *inputs]
        return [Operation(self.program, subject, self._nested) for subject in [*sources, *self._graph.nodes]]

    def __len__(self) -> int:
        return len(self.ops)

    def __iter__(self) -> Any:
        return iter(self.ops)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Block) and self._graph is other._graph

    def __hash__(self) -> int:
        return id(self._graph)

    @property
    def vars(self) -> dict[str, Tensor]:
        return {value.name: value for op in self.ops for value in op.results()}

    def _find(self, name: str) -> Tensor | None:
        if name in self.program._builder.state:
            return self.program._builder.state[name]
        found = self.program._builder.runs.setdefault("names", {})
        var = found.get((self._graph, name))
        if var is None or var.name != name:
            made = (var for node in self._graph.nodes for var in node.outputs)
            var = next((var for var in [*self._graph.inputs, *made][::-1] if var.name == name), None)
            found[self._graph, name] = var
        return value_of(var) if var else next((x for x in self._graph.captured.values() if x.name == name), None)

    def has_var(self, name: str) -> bool:
        return self._find(name) is not None

    def var(self, name: str) -> Tensor:
        """The value called `name`."""
        if (found := self._find(name)) is None:
            raise ValueError(f"the program has no value named {name!r}")
        return found

    def create_var(
        self, name: str | None = None, shape: Any = None, dtype: Any = None, persistable: bool = False, **attrs: Any
    ) -> Tensor:
        """Zeros, for `append_op` or `assign` to write to. A persistable one is the scope's tensor of its name."""
        if name is not None and self.has_var(name):
            return self.var(name)
        sizes = tuple(0 if size is None or size < 0 else size for size in shape or ())
        if persistable:
            made = blank(sizes, dtype or "float32")
            made.name, made.persistable = name or unique_name.generate("_generated_var"), True
            vars(storage_of(made)).update(site=call_site(), scoped=True)
            self.program._builder.capture(made)
        else:
            with self.program.building():
                made = full(shape=sizes, value=0, dtype=as_dtype(dtype or "float32"))
            made.name = name or made.name
        made.stop_gradient = attrs.get("stop_gradient", True)
        return made

    def append_op(self, type: str, inputs: Any = None, outputs: Any = None, attrs: Any = None) -> None:
        """Add an op by its legacy name. Slots hold values or their names."""
        from paddle.base.layer_helper import LayerHelper  # which loads the legacy ops

        def values(slots: Any) -> Any:
            return nest.map_leaves(lambda x: self.var(x) if isinstance(x, str) else x, slots)

        with self.program.building():
            LayerHelper(type).append_op(type, values(inputs), values(outputs), attrs)

    def all_parameters(self) -> list[Tensor]:
        return [x for x in self.program._builder.state.values() if isinstance(x, EagerParamBase)]

    def __repr__(self) -> str:
        numbers: dict[Any, str] = {}
        lines = [line for op in self.ops for line in _lines(op, numbers)]
        lines += [f"{numbers[target]} <- {numbers[value]}" for target, value in self._graph.writes.items()]
        return "{\n" + "".join(f"    {line}\n" for line in lines) + "}"
